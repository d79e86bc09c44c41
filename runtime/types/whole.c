/* A type with all that it holds by value, for printing the type or a value of it. */
#include "runtime/types/ctype.h"

#include <bpf/btf.h>
#include <inttypes.h>

struct reading {
    struct kernel_types *types;
    struct kl_error *error;
    int fuel; /* a program's damaged struct may hold itself */
};

static void read_from_btf(struct kernel_types *types, struct ctype *type)
{
    const struct btf_type *from = btf__type_by_id(type->btf, type->id);
    types->has_own_types = true;
    for (unsigned i = (unsigned)type->enumerators.count;
         btf_is_any_enum(from) && i < btf_vlen(from); i++)
        vec_push(types->arena, &type->enumerators, btf_enumerator(type->btf, from, i));
    for (unsigned i = (unsigned)type->members.count; btf_is_composite(from) && i < btf_vlen(from);
         i++) {
        const struct btf_member *member = &btf_members(from)[i];
        vec_push(types->arena, &type->members,
                 (struct cmember){ .name = btf__name_by_offset(type->btf, member->name_off),
                                   .type = ctype_from_btf(types, type->btf, member->type),
                                   .bit_offset = btf_member_bit_offset(from, i),
                                   .bits = btf_member_bitfield_size(from, i) });
    }
}

/* What is filled in was known all along, so this is no change that a holder of the type could see.
 */
static const struct ctype *read_whole(struct reading *reading, const struct ctype *named, int depth)
{
    enum { DEEPEST = 24 };
    struct ctype *type = (struct ctype *)ctype_resolve(reading->types, named, reading->error);
    if (!type)
        return NULL;
    if (depth > DEEPEST || --reading->fuel < 0) {
        error_usage(reading->error, NOWHERE, "`%s` is nested too deeply", type->spelling);
        error_hint(reading->error, "take its fields one by one");
        return NULL;
    }
    if (type->btf)
        read_from_btf(reading->types, type);
    if (type->source && type->kind == CTYPE_STRUCT)
        type->source->read_members(type);
    if (type->kind == CTYPE_ARRAY) {
        const struct ctype *element = read_whole(reading, type->target, depth + 1);
        if (!element)
            return NULL;
        type->target = element;
    }
    vec_each (member, &type->members) {
        const struct ctype *whole = read_whole(reading, member->type, depth + 1);
        if (!whole)
            return NULL;
        member->type = whole;
    }
    return type;
}

const struct ctype *ctype_read_whole(struct kernel_types *types, const struct ctype *type,
                                     struct kl_error *error)
{
    return read_whole(&(struct reading){ types, error, .fuel = 1 << 16 }, type, 0);
}

bool ctype_has_member_at(const struct ctype *type, uint64_t offset)
{
    vec_each (member, &type->members) {
        uint64_t start = member->bit_offset / 8;
        if (offset >= start && ctype_has_member_at(member->type, offset - start))
            return true;
    }
    return type->kind != CTYPE_STRUCT && offset < type->size;
}

static uint32_t mix(uint32_t hash, const char *name, uint64_t number)
{
    const uint64_t words[] = { hash, hash_bytes(name, strlen(name)), number };
    return hash_bytes(words, sizeof words);
}

uint32_t ctype_layout_hash(const struct ctype *type)
{
    uint32_t hash = mix(type->is_signed ? 1 : 0, type->spelling, type->size);
    if (type->kind == CTYPE_ARRAY)
        hash = mix(hash, "", ctype_layout_hash(type->target));
    vec_each (member, &type->members) {
        hash = mix(hash, member->name, member->bit_offset);
        hash = mix(hash, "", (uint64_t)member->bits << 32 | ctype_layout_hash(member->type));
    }
    vec_each (enumerator, &type->enumerators)
        hash = mix(hash, enumerator->name, (uint64_t)enumerator->value);
    return hash;
}

enum { INDENT = 4, COMMENT_COLUMN = 60 };

static bool is_anonymous(const struct ctype *type)
{
    return type->kind == CTYPE_STRUCT && !type->typedef_name && ends_with(type->spelling, " ");
}

static void write_members(const struct ctype *type, uint64_t start, int indent, struct text *lines);

static void write_member(const struct cmember *member, uint64_t start, int indent,
                         struct text *lines)
{
    const struct ctype *base = member->type;
    uint64_t bit_offset = start + member->bit_offset;
    while (base->kind == CTYPE_ARRAY && !base->typedef_name)
        base = base->target;
    const char *spelling = base->typedef_name ? base->typedef_name : base->spelling;
    if (is_anonymous(base)) {
        text_printf(lines, "%*s%s{\n", indent, "", spelling);
        write_members(base, bit_offset, indent + INDENT, lines);
        spelling = "}";
    }
    size_t line = lines->length;
    bool needs_space = *member->name && !ends_with(spelling, "*") && !ends_with(spelling, " ");
    text_printf(lines, "%*s%s%s%s", indent, "", spelling, needs_space ? " " : "", member->name);
    for (const struct ctype *array = member->type; array != base; array = array->target)
        text_printf(lines, array->count ? "[%u]" : "[]", array->count);
    if (member->bits)
        text_printf(lines, ":%u", member->bits);
    int padding = COMMENT_COLUMN - (int)(lines->length - line);
    text_printf(lines, ";%*s/* offset %" PRIu64, padding > 0 ? padding : 1, "", bit_offset / 8);
    if (member->bits)
        text_printf(lines, ", bit %u */\n", (unsigned)(bit_offset % 8));
    else
        text_printf(lines, ", size %u */\n", member->type->size);
}

static void write_members(const struct ctype *type, uint64_t start, int indent, struct text *lines)
{
    vec_each (member, &type->members)
        write_member(member, start, indent, lines);
}

void ctype_write_declaration(const struct ctype *type, struct text *lines)
{
    text_add(lines, type->spelling);
    if (type->kind == CTYPE_STRUCT || type->enumerators.count) {
        text_add(lines, ends_with(type->spelling, " ") ? "{\n" : " {\n");
        write_members(type, 0, INDENT, lines);
        vec_each (enumerator, &type->enumerators)
            text_printf(lines, "%*s%s = %" PRId64 ",\n", INDENT, "", enumerator->name,
                        enumerator->value);
        text_add(lines, "}");
    }
    text_printf(lines, "; /* size %u */\n", type->size);
}
