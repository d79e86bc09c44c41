/* From DWARF's types to C types. A struct's members are read only when one is asked for. */
#include "runtime/dwarf/internal.h"

enum { MOST_MEMBERS = 1 << 16, MOST_DIMENSIONS = 16 };

static struct dw_reader *reader_of(const struct ctype *type)
{
    return (struct dw_reader *)type->source;
}

static struct ctype *ctype_new(struct dw_reader *reader, struct ctype type)
{
    type.source = &reader->source;
    return arena_copy(reader->arena, &type, sizeof type);
}

static const struct ctype *unreadable(struct dw_reader *reader, const char *spelling, uint64_t size)
{
    return ctype_new(reader, (struct ctype){ .kind = CTYPE_OPAQUE,
                                             .spelling = spelling,
                                             .size = size <= LARGEST_OBJECT ? (unsigned)size : 0 });
}

static const char *spell_named(struct dw_reader *reader, Dwarf_Die *type)
{
    const char *name = qualified_name(reader, type), *keyword = keyword_of(type);
    if (!keyword)
        return name ? name : "unnamed type";
    /* dwz's shared units have no language. */
    enum language language = unit_of(reader, type)->language;
    bool is_c =
        language == LANGUAGE_C || (language == LANGUAGE_OTHER && name && !strchr(name, ':'));
    if (name && !is_c)
        return name;
    return arena_printf(reader->arena, "%s%s", keyword, name ? name : "{...}");
}

static const char *spell_type_of(struct dw_reader *reader, Dwarf_Die *die, int depth)
{
    Dwarf_Die type;
    if (!die_follow(die, DW_AT_type, &type))
        return "void";
    if (die_has(&type, DW_AT_signature))
        die_follow(&type, DW_AT_signature, &type);
    int tag = die_tag(&type);
    if (tag == DW_TAG_subroutine_type && !die_name(&type))
        return "function";
    /* Go names a type parameter `.param0`. */
    bool has_name = die_name(&type) && *die_name(&type) != '.';
    if (has_name || depth > DEEPEST_DIE || (keyword_of(&type) && tag != DW_TAG_typedef))
        return spell_named(reader, &type);

    const char *inner = spell_type_of(reader, &type, depth + 1);
    const char *space = ends_with(inner, "*") ? "" : " ";
    switch (tag) {
    case DW_TAG_pointer_type:
        return arena_printf(reader->arena, "%s%s*", inner, space);
    case DW_TAG_reference_type:
        return arena_printf(reader->arena, "%s%s&", inner, space);
    case DW_TAG_rvalue_reference_type:
        return arena_printf(reader->arena, "%s%s&&", inner, space);
    case DW_TAG_array_type:
        return arena_printf(reader->arena, "%s[]", inner);
    case DW_TAG_const_type:
        return *space ? arena_printf(reader->arena, "const %s", inner) : inner;
    default:
        return inner;
    }
}

const char *declaration_of(struct dw_reader *reader, Dwarf_Die *die, const char *name)
{
    const char *type = spell_type_of(reader, die, 0);
    bool is_joined = ends_with(type, "*") || ends_with(type, "&");
    return arena_printf(reader->arena, "%s%s%s", type, is_joined ? "" : " ", name);
}

static bool member_offset(Dwarf_Die *member, uint64_t *offset)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;
    *offset = 0;
    if (!libdw.dwarf_attr(member, DW_AT_data_member_location, &attribute) ||
        !libdw.dwarf_formudata(&attribute, offset))
        return true;
    /* A virtual base has a longer expression. */
    if (libdw.dwarf_getlocation(&attribute, &ops, &count) || count != 1 ||
        ops->atom != DW_OP_plus_uconst)
        return false;
    *offset = ops->number;
    return true;
}

bool member_place(const struct dw_reader *reader, Dwarf_Die *member, uint64_t *bit_offset,
                  unsigned *bits)
{
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    uint64_t offset, width = die_number(member, DW_AT_bit_size, 0);
    int64_t from_top;
    int tag = die_tag(member);
    if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || die_has(member, DW_AT_declaration) ||
        !member_offset(member, &offset) || offset > LARGEST_OBJECT || width > 128)
        return false;
    *bits = (unsigned)width;
    *bit_offset = die_number(member, DW_AT_data_bit_offset, 8 * offset);
    /* The older form counts from the most significant bit of a whole integer. */
    if (attribute_constant(libdw.dwarf_attr(member, DW_AT_bit_offset, &attribute), &from_top)) {
        uint64_t size = die_type(member, &type) ? die_number(&type, DW_AT_byte_size, 0) : 0;
        size = die_number(member, DW_AT_byte_size, size);
        *bit_offset += reader->program.file->is_big_endian ? (uint64_t)from_top
                                                           : 8 * size - width - (uint64_t)from_top;
    }
    return *bit_offset / 8 <= LARGEST_OBJECT;
}

static unsigned mix(unsigned hash, const char *name, uint64_t number)
{
    return (hash * 31 + (name ? hash_bytes(name, strnlen(name, 256)) : 0)) * 31 +
           hash_bytes(&number, sizeof number);
}

/* Each unit repeats the structs that it uses, but two units may also mean different ones by a name.
 */
static unsigned fingerprint(const struct dw_reader *reader, Dwarf_Die *record)
{
    unsigned hash = 0, bits;
    uint64_t offset;
    Dwarf_Die type;
    die_each_child(member, record)
    {
        if (!member_place(reader, &member, &offset, &bits))
            continue;
        hash = mix(hash, die_name(&member), offset << 8 | bits);
        if (die_type(&member, &type))
            hash = mix(hash, NULL, die_number(&type, DW_AT_encoding, 0));
        if (die_type(&member, &type) && die_is_pointer(&type) && die_type(&type, &type))
            hash = mix(hash, die_name(&type), 0);
    }
    return hash;
}

static const struct ctype *convert(struct dw_reader *reader, Dwarf_Die *type, int depth);

static const struct ctype *convert_type_of(struct dw_reader *reader, Dwarf_Die *die, int depth)
{
    Dwarf_Die type;
    if (!die_type(die, &type))
        return ctype_new(reader, (struct ctype){ .kind = CTYPE_VOID, .spelling = "void" });
    return convert(reader, &type, depth + 1);
}

static void add_enumerators(struct dw_reader *reader, struct ctype *integer, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    int64_t value;
    die_each_child(each, type)
    {
        if (integer->enumerators.count < MOST_MEMBERS && die_name(&each) &&
            attribute_constant(libdw.dwarf_attr(&each, DW_AT_const_value, &attribute), &value))
            vec_push(reader->arena, &integer->enumerators,
                     (struct cenumerator){ arena_strdup(reader->arena, die_name(&each)), value });
    }
}

static const struct ctype *convert_integer(struct dw_reader *reader, Dwarf_Die *type)
{
    Dwarf_Die underlying;
    Dwarf_Attribute attribute;
    int64_t value;
    const char *spelling = spell_named(reader, type);
    uint64_t size = die_number(type, DW_AT_byte_size, 0);
    uint64_t encoding = die_number(type, DW_AT_encoding, 0);
    if (die_tag(type) == DW_TAG_enumeration_type && die_type(type, &underlying)) {
        size = size ? size : die_number(&underlying, DW_AT_byte_size, 0);
        encoding = die_number(&underlying, DW_AT_encoding, 0);
    } else if (die_tag(type) == DW_TAG_enumeration_type && !encoding) {
        encoding = DW_ATE_unsigned;
        die_each_child(each, type) if (attribute_constant(
                                           libdw.dwarf_attr(&each, DW_AT_const_value, &attribute),
                                           &value) &&
                                       value < 0) encoding = DW_ATE_signed;
    }
    bool is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    bool is_unsigned = encoding == DW_ATE_unsigned || encoding == DW_ATE_unsigned_char ||
                       encoding == DW_ATE_boolean || encoding == DW_ATE_UTF;
    if ((!is_signed && !is_unsigned) || !size || size > 8 || size & (size - 1))
        return unreadable(reader, spelling, size);
    struct ctype integer = { .kind = CTYPE_INTEGER,
                             .spelling = spelling,
                             .size = (unsigned)size,
                             .is_signed = is_signed,
                             .is_char = size == 1 && same_string(spelling, "char") };
    if (die_tag(type) == DW_TAG_enumeration_type)
        add_enumerators(reader, &integer, type);
    return ctype_new(reader, integer);
}

static const struct ctype *pointer_to(struct dw_reader *reader, const struct ctype *target,
                                      bool is_reference)
{
    struct ctype pointer = *ctype_pointer(reader->types, target, !reader->program.is_kernel);
    pointer.is_reference =
        is_reference && (target->kind == CTYPE_INTEGER || target->kind == CTYPE_POINTER);
    return ctype_new(reader, pointer);
}

/* 0 if it is flexible, or varies. */
static uint64_t dimension(Dwarf_Die *subrange)
{
    return die_number(subrange, DW_AT_count,
                      die_number(subrange, DW_AT_upper_bound, UINT64_MAX) + 1);
}

static const struct ctype *convert_array(struct dw_reader *reader, Dwarf_Die *type, int depth)
{
    struct kl_error ignored;
    uint64_t counts[MOST_DIMENSIONS];
    size_t dimensions = 0;
    Dwarf_Die element;
    die_each_child(subrange, type)
    {
        if (dimensions == MOST_DIMENSIONS)
            return unreadable(reader, "array of too many dimensions", 0);
        counts[dimensions++] = dimension(&subrange);
    }
    if (!die_type(type, &element) || find_definition(reader, &element, &ignored) || !dimensions)
        return unreadable(reader, "array of an unknown type", 0);
    const struct ctype *array = convert(reader, &element, depth + 1);
    while (dimensions--) {
        uint64_t count = counts[dimensions];
        if (array->kind == CTYPE_ARRAY && !array->count)
            return unreadable(reader, "array of varying size", 0);
        if (count > LARGEST_OBJECT || count * array->size > LARGEST_OBJECT)
            return unreadable(reader, "array of more than 1 GiB", 0);
        array = ctype_new(
            reader, (struct ctype){ .kind = CTYPE_ARRAY,
                                    .spelling = arena_printf(reader->arena, "%s[%u]",
                                                             array->spelling, (unsigned)count),
                                    .size = (unsigned)count * array->size,
                                    .count = (unsigned)count,
                                    .target = array });
    }
    return array;
}

/* Go's and Rust's strings and slices start with a pointer and a length. */
static enum sequence sequence_of(struct dw_reader *reader, Dwarf_Die *record)
{
    enum { GO_KIND = 0x2900, GO_SLICE = 23, GO_STRING = 24 };
    enum language language = unit_of(reader, record)->language;
    const char *name = die_name(record);
    Dwarf_Die first;
    if (language == LANGUAGE_GO && die_number(record, GO_KIND, 0) == GO_STRING)
        return SEQUENCE_STRING;
    if (language == LANGUAGE_GO && die_number(record, GO_KIND, 0) == GO_SLICE)
        return SEQUENCE_SLICE;
    if (language == LANGUAGE_GO || !name || *name != '&' || libdw.dwarf_child(record, &first) ||
        !same_or_both_null(die_name(&first), "data_ptr"))
        return SEQUENCE_NONE;
    name += starts_with(name, "&mut ") ? strlen("&mut ") : 1;
    if (same_string(name, "str"))
        return SEQUENCE_STRING;
    return *name == '[' ? SEQUENCE_SLICE : SEQUENCE_NONE;
}

static const struct ctype *convert_record(struct dw_reader *reader, Dwarf_Die *type)
{
    uint64_t size = die_number(type, DW_AT_byte_size, 0);
    struct ctype record = { .kind = CTYPE_NAMED,
                            .spelling = spell_named(reader, type),
                            .origin = arena_copy(reader->arena, type, sizeof *type) };
    if (die_has(type, DW_AT_declaration))
        return ctype_new(reader, record);
    if (size > LARGEST_OBJECT)
        return unreadable(reader, "struct of more than 1 GiB", 0);
    record.kind = CTYPE_STRUCT;
    record.size = (unsigned)size;
    record.id = fingerprint(reader, type);
    return ctype_new(reader, record);
}

static const struct ctype *convert_anew(struct dw_reader *reader, Dwarf_Die *type, int depth)
{
    if (die_is_record(type))
        return convert_record(reader, type);
    if (die_is_pointer(type))
        return pointer_to(reader, convert_type_of(reader, type, depth),
                          die_tag(type) != DW_TAG_pointer_type);
    switch (die_tag(type)) {
    case DW_TAG_base_type:
    case DW_TAG_enumeration_type:
        return convert_integer(reader, type);
    case DW_TAG_array_type:
        return convert_array(reader, type, depth);
    case DW_TAG_subroutine_type:
        /* In Go this is a pointer to a closure. */
        if (die_has(type, DW_AT_byte_size))
            return pointer_to(reader, unreadable(reader, "function", 0), false);
        return unreadable(reader, "function", 0);
    default:
        return unreadable(reader, spell_named(reader, type), die_number(type, DW_AT_byte_size, 0));
    }
}

static void add_member(struct dw_reader *reader, struct ctype *record, Dwarf_Die *die, int depth)
{
    enum { GO_EMBEDDED_FIELD = 0x2903 };
    Dwarf_Die base;
    struct cmember member = { .name = die_name(die) ? die_name(die) : "" };
    if (!member_place(reader, die, &member.bit_offset, &member.bits))
        return;
    member.type = convert_type_of(reader, die, depth);
    if (member.bits && (member.type->kind != CTYPE_INTEGER || member.bits > 64)) {
        member.type = unreadable(reader, "bitfield of that type", 0);
        member.bits = 0;
    }
    member.is_base = die_tag(die) == DW_TAG_inheritance || die_flag(die, GO_EMBEDDED_FIELD);
    if (die_tag(die) == DW_TAG_inheritance && die_type(die, &base) && die_name(&base))
        member.name = die_name(&base);
    vec_push(reader->arena, &record->members, member);
}

static void add_members(struct dw_reader *reader, struct ctype *record, int depth)
{
    Dwarf_Die *die = record->origin;
    record->origin = NULL;
    die_each_child(member, die) if (record->members.count < MOST_MEMBERS)
        add_member(reader, record, &member, depth);
}

/* The Lua that a one-liner becomes may hold these names. */
static bool is_plain_word(const char *name)
{
    return *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz_")];
}

static bool has_pointer_and_length(const struct ctype *record)
{
    const struct cmember *members = record->members.items;
    return record->members.count >= 2 && members[0].type->kind == CTYPE_POINTER &&
           members[1].type->kind == CTYPE_INTEGER && is_plain_word(members[0].name) &&
           is_plain_word(members[1].name) && !members[0].type->is_reference &&
           !same_string(members[0].name, members[1].name);
}

static const struct ctype *convert(struct dw_reader *reader, Dwarf_Die *type, int depth)
{
    const struct ctype *known = table_get(&reader->ctypes, &type->addr, sizeof type->addr);
    if (known)
        return known;
    if (depth > DEEPEST_DIE)
        return unreadable(reader, "type that holds itself", 0);
    known = convert_anew(reader, type, depth);
    /* A chain that was cut grows no further by being met again. */
    if (strlen(known->spelling) > 8192)
        known = unreadable(reader, "type that is nested too deeply", 0);
    *table_slot(&reader->ctypes, &type->addr, sizeof type->addr) = (void *)known;
    /* A sequence has its members from the start, and they may lead back to it. */
    if (known->kind == CTYPE_STRUCT && sequence_of(reader, type) != SEQUENCE_NONE) {
        struct ctype *record = (struct ctype *)known;
        add_members(reader, record, depth);
        record->sequence =
            has_pointer_and_length(record) ? sequence_of(reader, type) : SEQUENCE_NONE;
    }
    return known;
}

const struct ctype *ctype_of_type(struct dw_reader *reader, Dwarf_Die *type)
{
    return convert(reader, type, 0);
}

const struct ctype *ctype_of(struct dw_reader *reader, Dwarf_Die *die)
{
    return convert_type_of(reader, die, 0);
}

static void read_members(const struct ctype *type)
{
    if (type->origin)
        add_members(reader_of(type), (struct ctype *)type, 0);
}

/* Gives 1 if there is a definition, which all that count agree on. */
static int choose_definition(struct dw_reader *reader, const char *key, bool only_preferred,
                             Dwarf_Die *found, struct kl_error *error)
{
    const struct ctype *chosen = NULL;
    for (struct definition *each = table_get(&reader->definitions, key, strlen(key)); each;
         each = each->next) {
        Dwarf_Die die = each->die;
        if ((only_preferred && each->unit->mark != reader->mark) || !die_peel(&die))
            continue;
        /* An array's element may lead back here, so only a struct is converted at once. */
        const struct ctype *type =
            die_is_record(&die) ? convert_record(reader, &die) : ctype_of_type(reader, &die);
        if (chosen && !ctype_same(chosen, type)) {
            error_usage(error, NOWHERE, "%s has several types named `%s`, which differ",
                        reader->program.file->path, key + starts_with(key, SHORT_NAME_PREFIX));
            return error_hint(error, "declare the one that you mean, and cast to that");
        }
        if (!chosen || chosen->kind == CTYPE_NAMED) {
            chosen = type;
            *found = die;
        }
    }
    return chosen != NULL;
}

int find_definition(struct dw_reader *reader, Dwarf_Die *type, struct kl_error *error)
{
    if (!die_is_record(type) || !die_has(type, DW_AT_declaration))
        return 0;
    const char *name = qualified_name(reader, type);
    index_all_units(reader);
    const char *key = arena_printf(reader->arena, "%s%s", keyword_of(type), name ? name : "");
    /* A damaged typedef's name could pass for the key. */
    for (struct definition *each = table_get(&reader->definitions, key, strlen(key)); each;
         each = each->next)
        if (!die_is_record(&each->die))
            key = "";
    int status = choose_definition(reader, key, false, type, error);
    if (status)
        return status < 0 ? -1 : 0;
    error_usage(error, NOWHERE, "the DWARF of %s only declares `%s`", reader->program.file->path,
                spell_named(reader, type));
    return error_hint(error, "declare its fields in the script, and cast the pointer to that");
}

static const struct ctype *define_declared(const struct ctype *type, struct kl_error *error)
{
    struct dw_reader *reader = reader_of(type);
    Dwarf_Die die = *(Dwarf_Die *)type->origin;
    if (!type->target && !find_definition(reader, &die, error))
        ((struct ctype *)type)->target = ctype_of_type(reader, &die);
    return type->target;
}

const struct type_source dw_type_source = { define_declared, read_members };

/* In C++, Rust and Go, a struct's name needs no keyword. */
static int choose_by_name(struct dw_reader *reader, const char *name, bool only_preferred,
                          Dwarf_Die *found, struct kl_error *error)
{
    static const char *const prefixes[] = { "", SHORT_NAME_PREFIX };
    static const char *const keywords[] = { "", "struct ", "union ", "enum " };
    size_t keyword_count = strchr(name, ' ') ? 1 : ARRAY_LENGTH(keywords);
    for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++) {
        for (size_t k = 0; k < keyword_count; k++) {
            const char *key = arena_printf(reader->arena, "%s%s%s", prefixes[i], keywords[k], name);
            int status = choose_definition(reader, key, only_preferred, found, error);
            if (status)
                return status;
        }
    }
    return 0;
}

int dw_find_type(struct dw_reader *reader, const uint64_t *addresses, size_t count,
                 const char *name, const struct ctype **type, struct kl_error *error)
{
    Dwarf_Die die;
    prefer_units(reader, addresses, count);
    int status = choose_by_name(reader, name, true, &die, error);
    if (!status) {
        index_all_units(reader);
        status = choose_by_name(reader, name, false, &die, error);
    }
    *type = status > 0 ? ctype_of_type(reader, &die) : NULL;
    return status < 0 ? -1 : 0;
}

bool dw_find_constant(struct dw_reader *reader, const uint64_t *addresses, size_t count,
                      const char *name, int64_t *value)
{
    const char *key = arena_printf(reader->arena, ENUMERATOR_PREFIX "%s", name);
    bool is_found = false;
    prefer_units(reader, addresses, count);
    for (struct definition *each = table_get(&reader->definitions, key, strlen(key)); each;
         each = each->next) {
        Dwarf_Attribute attribute;
        int64_t own;
        if (each->unit->mark != reader->mark ||
            !attribute_constant(libdw.dwarf_attr(&each->die, DW_AT_const_value, &attribute), &own))
            continue;
        if (is_found && own != *value)
            return false;
        is_found = true;
        *value = own;
    }
    return is_found;
}
