#include "runtime/model/repr.h"

#include <assert.h>
#include <stdlib.h>

#define INTEGER(name, tag)                                                                         \
    [name] = { .kind = REPR_INTEGER, .style = name, .size = REPR_WORD, .style_tag = tag }

const struct repr *repr_integer(enum repr_style style)
{
    static const struct repr integers[STYLE_COUNT] = {
        INTEGER(STYLE_OPEN, PLAIN_STYLE_TAG),
        INTEGER(STYLE_ZERO, PLAIN_STYLE_TAG),
        INTEGER(STYLE_NATURAL, PLAIN_STYLE_TAG),
        INTEGER(STYLE_SIGNED, PLAIN_STYLE_TAG),
        INTEGER(STYLE_UNSIGNED, STYLE_UNSIGNED),
        INTEGER(STYLE_HEX, STYLE_HEX),
        INTEGER(STYLE_KSYM, STYLE_KSYM),
        INTEGER(STYLE_ERRNO, STYLE_ERRNO),
        INTEGER(STYLE_KSYM_OFFSET, STYLE_KSYM_OFFSET),
    };
    assert(integers[style].size == REPR_WORD);
    return &integers[style];
}

const struct repr *repr_of_number(int64_t number)
{
    if (number == 0)
        return repr_integer(STYLE_ZERO);
    return repr_integer(number > 0 ? STYLE_NATURAL : STYLE_SIGNED);
}

const struct repr *repr_boolean(void)
{
    static const struct repr boolean = { .kind = REPR_BOOLEAN, .size = REPR_WORD };
    return &boolean;
}

static void describe_string(struct text *description, const char *string)
{
    text_add(description, string ? "+" : "-");
    if (string)
        text_append(description, string, strlen(string) + 1);
}

/* The fields' reprs are interned already, so their addresses stand for them. */
static void **find_slot(struct reprs *reprs, const struct repr *repr)
{
    const uint32_t numbers[] = { repr->kind,
                                 repr->style,
                                 repr->size,
                                 repr->mode,
                                 repr->depth,
                                 (uint32_t)repr->formatter,
                                 repr->ctype ? ctype_layout_hash(repr->ctype) : 0 };
    if (!repr->time_format && repr->field_count == 0)
        return table_slot(&reprs->interned, numbers, sizeof numbers);

    struct text *description = &reprs->description;
    description->arena = reprs->interned.arena;
    description->length = 0;
    text_append(description, (const char *)numbers, sizeof numbers);
    describe_string(description, repr->time_format);
    for (size_t i = 0; i < repr->field_count; i++) {
        const struct repr_field *field = &repr->fields[i];
        const uint64_t words[] = { (uint64_t)field->index, (uintptr_t)field->repr };
        text_append(description, (const char *)words, sizeof words);
        describe_string(description, field->name);
    }
    return table_slot(&reprs->interned, description->bytes, description->length);
}

static const struct repr *intern(struct reprs *reprs, struct repr wanted)
{
    struct arena *arena = reprs->interned.arena;
    assert(wanted.size % REPR_WORD == 0);
    void **slot = find_slot(reprs, &wanted);
    if (*slot)
        return *slot;

    struct repr_field *fields = arena_array(arena, struct repr_field, wanted.field_count);
    for (size_t i = 0; i < wanted.field_count; i++) {
        fields[i] = wanted.fields[i];
        if (fields[i].name)
            fields[i].name = arena_strdup(arena, fields[i].name);
    }
    wanted.fields = fields;
    if (wanted.time_format)
        wanted.time_format = arena_strdup(arena, wanted.time_format);
    if (wanted.time_format || wanted.formatter)
        wanted.style_tag = STYLE_COUNT + reprs->own_style_tags++;
    *slot = arena_copy(arena, &wanted, sizeof wanted);
    return *slot;
}

const struct repr *repr_time(struct reprs *reprs, const char *format)
{
    return intern(reprs, (struct repr){ .kind = REPR_INTEGER,
                                        .style = STYLE_TIME,
                                        .size = REPR_WORD,
                                        .time_format = format });
}

const struct repr *repr_string(struct reprs *reprs, unsigned size)
{
    return intern(reprs, (struct repr){ .kind = REPR_STRING, .size = size });
}

const struct repr *repr_bytes(struct reprs *reprs, enum repr_style style, unsigned size)
{
    assert(style == STYLE_BUFFER || style == STYLE_MAC || style == STYLE_IP);
    return intern(reprs, (struct repr){ .kind = REPR_BYTES, .style = style, .size = size });
}

const struct repr *repr_formatted(struct reprs *reprs, const struct repr *value, int formatter)
{
    struct repr_field field = { .repr = value };
    struct repr formatted = {
        .kind = REPR_INTEGER, .style = STYLE_FORMATTED, .size = REPR_WORD, .formatter = formatter
    };
    if (value->kind != REPR_INTEGER) {
        formatted.kind = REPR_BYTES;
        formatted.size += value->size;
        formatted.fields = &field;
        formatted.field_count = 1;
    }
    return intern(reprs, formatted);
}

const struct repr *repr_copy(struct reprs *reprs, const struct ctype *whole)
{
    return intern(reprs,
                  (struct repr){ .kind = REPR_BYTES,
                                 .style = STYLE_COPY,
                                 .size = REPR_WORD + (unsigned)round_up(whole->size, REPR_WORD),
                                 .ctype = whole });
}

const struct repr *repr_packed(struct reprs *reprs, const struct repr_field *fields, size_t count)
{
    struct repr packed = { .kind = REPR_BYTES,
                           .style = STYLE_PACKED,
                           .size = REPR_WORD,
                           .fields = fields,
                           .field_count = count };
    for (size_t i = 0; i < count; i++)
        packed.size += fields[i].repr->size;
    return intern(reprs, packed);
}

const struct repr *repr_stack(struct reprs *reprs, enum kl_stack_mode mode, unsigned depth)
{
    return intern(reprs, (struct repr){ .kind = REPR_STACK,
                                        .style = STYLE_FRAMES,
                                        .size = REPR_WORD,
                                        .mode = mode,
                                        .depth = depth });
}

static int compare_fields(const void *left, const void *right)
{
    const struct repr_field *a = left, *b = right;
    if (a->name && b->name)
        return strcmp(a->name, b->name);
    if (a->name || b->name)
        return a->name ? 1 : -1;
    if (a->index == b->index)
        return 0;
    return a->index < b->index ? -1 : 1;
}

const struct repr *repr_table(struct reprs *reprs, struct repr_field *fields, size_t count)
{
    struct repr table = { .kind = REPR_TABLE, .fields = fields, .field_count = count };
    if (count > 0)
        qsort(fields, count, sizeof *fields, compare_fields);
    for (size_t i = 0; i < count; i++)
        table.size += fields[i].repr->size;
    return intern(reprs, table);
}

const struct repr *repr_optional(struct reprs *reprs, const struct repr *payload)
{
    struct repr_field field = { .repr = payload };
    struct repr optional = { .kind = REPR_OPTIONAL, .size = REPR_WORD, .fields = &field };
    if (payload) {
        optional.size += payload->size;
        optional.field_count = 1;
    }
    return intern(reprs, optional);
}

static bool is_integer(const struct repr *repr)
{
    return repr->kind == REPR_INTEGER || repr->kind == REPR_MIXED;
}

static bool is_plain(const struct repr *repr)
{
    return repr->kind == REPR_INTEGER && repr->style_tag == PLAIN_STYLE_TAG;
}

const struct repr *repr_without_style(struct reprs *reprs, const struct repr *repr)
{
    if (is_integer(repr))
        return repr_integer(STYLE_OPEN);
    if (repr->kind == REPR_STACK)
        return intern(reprs,
                      (struct repr){ .kind = REPR_STACK, .size = REPR_WORD, .depth = repr->depth });
    return repr;
}

static struct repr_field *copy_fields(struct reprs *reprs, const struct repr *table)
{
    return arena_copy(reprs->interned.arena, table->fields,
                      table->field_count * sizeof *table->fields);
}

const struct repr *repr_widened(struct reprs *reprs, const struct repr *repr)
{
    if (is_plain(repr))
        return repr_integer(STYLE_SIGNED);
    if (repr->kind != REPR_TABLE)
        return repr;
    struct repr_field *fields = copy_fields(reprs, repr);
    for (size_t i = 0; i < repr->field_count; i++)
        fields[i].repr = repr_widened(reprs, fields[i].repr);
    return repr_table(reprs, fields, repr->field_count);
}

/* Whether `wide` prints every integer of `narrow` as that does. 0x0 counts as 0. */
static bool covers(const struct repr *wide, const struct repr *narrow)
{
    if (narrow->kind != REPR_INTEGER)
        return false;
    bool is_decimal = wide->style == STYLE_SIGNED || wide->style == STYLE_UNSIGNED;
    switch (narrow->style) {
    case STYLE_OPEN:
        return true;
    case STYLE_ZERO:
        return is_decimal || wide->style == STYLE_NATURAL || wide->style == STYLE_HEX;
    case STYLE_NATURAL:
        return is_decimal;
    default:
        return false;
    }
}

typedef VEC(struct repr_field) variant_list;

static void add_variants(struct arena *arena, variant_list *variants, const struct repr *integer)
{
    for (size_t i = 0; i < integer->field_count; i++)
        add_variants(arena, variants, integer->fields[i].repr);
    if (integer->kind == REPR_MIXED || is_plain(integer))
        return;
    vec_each (variant, variants)
        if (variant->repr == integer)
            return;
    vec_push(arena, variants, (struct repr_field){ .index = integer->style_tag, .repr = integer });
}

static const struct repr *join_integers(struct reprs *reprs, const struct repr *a,
                                        const struct repr *b)
{
    if (covers(a, b))
        return a;
    if (covers(b, a))
        return b;
    variant_list variants = { 0 };
    add_variants(reprs->interned.arena, &variants, a);
    add_variants(reprs->interned.arena, &variants, b);
    assert(variants.count > 0);
    qsort(variants.items, variants.count, sizeof *variants.items, compare_fields);
    return intern(reprs, (struct repr){ .kind = REPR_MIXED,
                                        .size = 2 * REPR_WORD,
                                        .fields = variants.items,
                                        .field_count = variants.count });
}

static bool have_same_fields(const struct repr *a, const struct repr *b)
{
    if (a->field_count != b->field_count)
        return false;
    for (size_t i = 0; i < a->field_count; i++)
        if (compare_fields(&a->fields[i], &b->fields[i]) != 0)
            return false;
    return true;
}

static const struct repr *join_tables(struct reprs *reprs, const struct repr *a,
                                      const struct repr *b, struct repr_conflict *conflict)
{
    struct repr_field *fields = copy_fields(reprs, a);
    for (size_t i = 0; i < a->field_count; i++) {
        fields[i].repr = repr_join(reprs, a->fields[i].repr, b->fields[i].repr, conflict);
        if (fields[i].repr)
            continue;
        if (conflict && !conflict->field)
            conflict->field = &a->fields[i];
        return NULL;
    }
    return repr_table(reprs, fields, a->field_count);
}

static const struct repr *join_optionals(struct reprs *reprs, const struct repr *a,
                                         const struct repr *b, struct repr_conflict *conflict)
{
    if (a->field_count == 0 || b->field_count == 0)
        return a->field_count > 0 ? a : b;
    const struct repr *payload = repr_join(reprs, a->fields->repr, b->fields->repr, conflict);
    return payload ? repr_optional(reprs, payload) : NULL;
}

const struct repr *repr_join(struct reprs *reprs, const struct repr *first,
                             const struct repr *second, struct repr_conflict *conflict)
{
    if (first == second)
        return first;
    if (is_integer(first) && is_integer(second))
        return join_integers(reprs, first, second);
    if (conflict)
        *conflict = (struct repr_conflict){ first, second, NULL };
    if (first->kind != second->kind)
        return NULL;

    switch (first->kind) {
    case REPR_STRING:
    case REPR_BYTES:
        if (first->style != second->style || first->ctype || first->field_count)
            return NULL;
        return first->size > second->size ? first : second;
    case REPR_STACK:
        if (first->depth != second->depth || first->style == second->style)
            return NULL;
        return first->style == STYLE_OPEN ? second : first;
    case REPR_TABLE:
        return have_same_fields(first, second) ? join_tables(reprs, first, second, conflict) : NULL;
    case REPR_OPTIONAL:
        return join_optionals(reprs, first, second, conflict);
    default:
        return NULL;
    }
}

const struct repr *repr_variant(const struct repr *mixed, uint64_t style_tag)
{
    assert(mixed->kind == REPR_MIXED);
    for (size_t i = 0; i < mixed->field_count; i++)
        if (mixed->fields[i].repr->style_tag == style_tag)
            return mixed->fields[i].repr;
    return repr_integer(STYLE_SIGNED);
}

bool repr_may_be_label(const struct repr *repr)
{
    for (size_t i = 0; repr->kind == REPR_MIXED && i < repr->field_count; i++)
        if (repr_may_be_label(repr->fields[i].repr))
            return true;
    return repr->style == STYLE_KSYM || repr->style == STYLE_KSYM_OFFSET ||
           repr->style == STYLE_ERRNO || repr->style == STYLE_TIME ||
           repr->style == STYLE_FORMATTED;
}

const char *repr_type_name(const struct repr *repr)
{
    static const char *const names[] = {
        [REPR_INTEGER] = "an integer", [REPR_MIXED] = "an integer",
        [REPR_BOOLEAN] = "a boolean",  [REPR_STRING] = "a string",
        [REPR_BYTES] = "a string",     [REPR_STACK] = "a stack",
        [REPR_TABLE] = "a table",      [REPR_OPTIONAL] = "a value that may be nil",
    };
    return repr->style == STYLE_COPY || repr->style == STYLE_PACKED ? "a struct or an array"
                                                                    : names[repr->kind];
}

bool repr_has_stacks(const struct repr *repr)
{
    for (size_t i = 0; i < repr->field_count; i++)
        if (repr_has_stacks(repr->fields[i].repr))
            return true;
    return repr->kind == REPR_STACK;
}

void repr_each_stack_id(const struct repr *repr, const uint8_t *bytes, stack_id_visitor *visit,
                        void *context)
{
    if (!repr_has_stacks(repr))
        return;
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    if (repr->kind == REPR_STACK)
        visit(context, word);
    if (repr->kind == REPR_OPTIONAL && word == TAG_PAYLOAD)
        repr_each_stack_id(repr->fields->repr, bytes + REPR_WORD, visit, context);
    for (size_t i = 0; repr->kind == REPR_TABLE && i < repr->field_count; i++) {
        repr_each_stack_id(repr->fields[i].repr, bytes, visit, context);
        bytes += repr->fields[i].repr->size;
    }
}
