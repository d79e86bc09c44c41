/* What two types have in common, and how an error names a type. */
#include "runtime/oneliner/check/type.h"

const char *type_describe(struct arena *arena, struct type type)
{
    switch (type.kind) {
    case TYPE_POINTER:
        return type.target ? arena_printf(arena, "a `%s *`", type.target->spelling) : "a pointer";
    case TYPE_OBJECT:
        return type.array || type.target->kind == CTYPE_ARRAY ? "an array" : "a struct";
    case TYPE_STRING:
        return "a string";
    case TYPE_STACK:
        return "a stack";
    case TYPE_LABEL:
        return arena_printf(arena, "what %s() gives", type.maker);
    case TYPE_TUPLE:
        if (type.names || type.is_array)
            return arena_printf(arena, "%s of %zu", type.names ? "a record" : "an array",
                                type.part_count);
        return type.part_count ? arena_printf(arena, "a tuple of %zu", type.part_count) : "nothing";
    case TYPE_REDUCTION:
        return arena_printf(arena, "the reducer `%s`", type.maker);
    case TYPE_NOTHING:
        return "nothing";
    case TYPE_UNKNOWN:
    case TYPE_INTEGER:
    case TYPE_BOOLEAN:
        break;
    }
    return "an integer";
}

/* The first type that can have the top bit set says what that bit means. */
static struct type join_integers(struct type a, struct type b)
{
    struct type joined = a.is_nonnegative ? b : a;
    if (a.size != b.size || a.is_unsigned != b.is_unsigned)
        joined = integer_type(8, !type_is_wide_unsigned(joined));
    joined.is_nonnegative = a.is_nonnegative && b.is_nonnegative;
    joined.is_small = a.is_small && b.is_small;
    joined.may_overflow = joined.size == 4 && (a.may_overflow || b.may_overflow);
    joined.may_be_untyped = a.may_be_untyped || b.may_be_untyped;
    joined.is_wall_time = a.is_wall_time && b.is_wall_time;
    joined.is_time = a.is_time && b.is_time;
    joined.width = a.width == b.width ? a.width : 0;
    joined.is_flag = a.is_flag && b.is_flag;
    joined.enumeration = a.enumeration ? a.enumeration : b.enumeration;
    return joined;
}

static unsigned join_string_sizes(unsigned a, unsigned b)
{
    if (a == 0 || b == 0)
        return 0;
    return a > b ? a : b;
}

int type_find_part(struct type record, const char *name)
{
    for (size_t i = 0; record.names && i < record.part_count; i++)
        if (same_string(record.names[i], name))
            return (int)i;
    return -1;
}

size_t type_rank_of_part(struct type tuple, size_t index)
{
    size_t rank = 0;
    for (size_t i = 0; tuple.names && i < tuple.part_count; i++)
        if (strcmp(tuple.names[i], tuple.names[index]) < 0)
            rank++;
    return tuple.names ? rank : index;
}

/* A record keeps the order that it first had. */
static bool join_parts(struct arena *arena, struct type a, struct type b, struct type *joined)
{
    if (a.part_count != b.part_count || !a.names != !b.names)
        return false;
    struct type *parts = arena_array(arena, struct type, a.part_count);
    for (size_t i = 0; i < a.part_count; i++) {
        int other = a.names ? type_find_part(b, a.names[i]) : (int)i;
        if (other < 0 || !type_join(arena, a.parts[i], b.parts[other], &parts[i]))
            return false;
    }
    joined->is_array = a.is_array && b.is_array;
    joined->parts = parts;
    return true;
}

bool type_join(struct arena *arena, struct type a, struct type b, struct type *joined)
{
    bool second_knows_more = a.kind == TYPE_UNKNOWN || (b.kind == TYPE_POINTER && !a.target);
    *joined = second_knows_more ? b : a;
    if (a.kind == TYPE_UNKNOWN || b.kind == TYPE_UNKNOWN)
        return true;
    if ((a.is_blank && b.kind == TYPE_STRING) || (b.is_blank && a.kind == TYPE_STRING)) {
        *joined = STRING_TYPE;
        return true;
    }
    joined->is_blank = a.is_blank && b.is_blank;
    /* An integer and a pointer give the pointer. */
    if (a.kind != b.kind)
        return type_is_number(a) && type_is_number(b);
    if (!same_or_both_null(a.maker, b.maker))
        return false;
    if (a.kind == TYPE_INTEGER)
        *joined = join_integers(a, b);
    if (a.kind == TYPE_REDUCTION)
        joined->is_unsigned = a.is_unsigned || b.is_unsigned;
    if (a.kind == TYPE_STRING)
        joined->size = join_string_sizes(a.size, b.size);
    joined->is_user = a.is_user && b.is_user;
    if (a.kind == TYPE_OBJECT)
        return a.array == b.array && ctype_same(a.target, b.target);
    return a.kind != TYPE_TUPLE || join_parts(arena, a, b, joined);
}

/* Of a pointer's target, only whether it is known counts. */
bool type_same(struct type a, struct type b)
{
    bool is_same = a.kind == b.kind && a.size == b.size && a.is_unsigned == b.is_unsigned &&
                   a.is_nonnegative == b.is_nonnegative && a.is_small == b.is_small &&
                   a.may_overflow == b.may_overflow && a.may_be_untyped == b.may_be_untyped &&
                   a.is_wall_time == b.is_wall_time && a.is_user == b.is_user &&
                   a.is_flag == b.is_flag && a.is_array == b.is_array && a.is_blank == b.is_blank &&
                   !a.enumeration == !b.enumeration && (a.target == NULL) == (b.target == NULL) &&
                   a.part_count == b.part_count;
    for (size_t i = 0; is_same && i < a.part_count; i++)
        is_same = type_same(a.parts[i], b.parts[i]);
    return is_same;
}

size_t type_count_values(struct type type)
{
    if (type.kind != TYPE_TUPLE)
        return 1;
    size_t count = 0;
    for (size_t i = 0; i < type.part_count; i++)
        count += type_count_values(type.parts[i]);
    return count;
}
