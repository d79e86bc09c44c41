/* What the types of a one-liner have in common, and how they are spelt. */
#include "runtime/oneliner/translator.h"

const char *type_name(struct translator *t, struct type type)
{
    switch (type.kind) {
    case TYPE_POINTER:
        return type.target ? arena_printf(t->arena, "a `%s *`", type.target->spelling)
                           : "a pointer";
    case TYPE_OBJECT:
        return type.array || type.target->kind == CTYPE_ARRAY ? "an array" : "a struct";
    case TYPE_STRING:
        return "a string";
    case TYPE_STACK:
        return "a stack";
    case TYPE_LABEL:
        return arena_printf(t->arena, "what %s() gives", type.maker);
    case TYPE_TUPLE:
        return type.part_count ? arena_printf(t->arena, "a tuple of %zu", type.part_count)
                               : "nothing";
    case TYPE_REDUCTION:
        return arena_printf(t->arena, "the reducer `%s`", type.maker);
    default:
        return "an integer";
    }
}

/* The first type that can have the top bit set says what that bit means. */
static struct type join_integers(struct type a, struct type b)
{
    struct type joined = a.is_nonnegative ? b : a;
    if (a.size != b.size || a.is_unsigned != b.is_unsigned)
        joined = integer_type(8, !is_wide_unsigned(joined));
    joined.is_nonnegative = a.is_nonnegative && b.is_nonnegative;
    joined.is_small = a.is_small && b.is_small;
    joined.is_wall_time = a.is_wall_time && b.is_wall_time;
    return joined;
}

static bool join_parts(struct translator *t, struct type a, struct type b, struct type *joined)
{
    struct type *parts = arena_array(t->arena, struct type, a.part_count);
    for (size_t i = 0; i < a.part_count && i < b.part_count; i++)
        if (!type_join(t, a.parts[i], b.parts[i], &parts[i]))
            return false;
    joined->parts = parts;
    return a.part_count == b.part_count;
}

bool type_join(struct translator *t, struct type a, struct type b, struct type *joined)
{
    bool mixes_address = (a.kind == TYPE_POINTER && b.kind == TYPE_INTEGER) ||
                         (a.kind == TYPE_INTEGER && b.kind == TYPE_POINTER);
    *joined = !a.kind || (b.kind == TYPE_POINTER && !a.target) ? b : a;
    if (!a.kind || !b.kind || mixes_address)
        return true;
    if (a.kind != b.kind || !same_or_both_null(a.maker, b.maker))
        return false;
    if (a.kind == TYPE_INTEGER)
        *joined = join_integers(a, b);
    if (a.kind == TYPE_STRING)
        joined->size = !a.size || !b.size ? 0 : a.size > b.size ? a.size : b.size;
    joined->is_user = a.is_user && b.is_user;
    if (a.kind == TYPE_OBJECT)
        return a.array == b.array && ctype_same(a.target, b.target);
    return a.kind != TYPE_TUPLE || join_parts(t, a, b, joined);
}

bool type_same(struct type a, struct type b)
{
    bool is_same = a.kind == b.kind && a.size == b.size && a.is_unsigned == b.is_unsigned &&
                   a.is_nonnegative == b.is_nonnegative && a.is_small == b.is_small &&
                   a.is_wall_time == b.is_wall_time && a.is_user == b.is_user &&
                   !a.target == !b.target && a.part_count == b.part_count;
    for (size_t i = 0; is_same && i < a.part_count; i++)
        is_same = type_same(a.parts[i], b.parts[i]);
    return is_same;
}

static const char *spell_parts(struct translator *t, struct type tuple,
                               const char *(*spell)(struct translator *, struct type))
{
    struct text list = { .arena = t->arena };
    for (size_t i = 0; i < tuple.part_count; i++) {
        const char *part = spell(t, tuple.parts[i]);
        list_add(&list, part ? part : "nil");
    }
    return arena_printf(t->arena, "{ %s }", text_string(&list));
}

const char *type_zero(struct translator *t, struct type type)
{
    static const char *const of_numbers[] = { "ksym", "ntop", "strerror", NULL };
    switch (type.kind) {
    case TYPE_STRING:
        return "\"\"";
    case TYPE_LABEL:
        return is_listed(type.maker, of_numbers) ? arena_printf(t->arena, "%s(0)", type.maker)
                                                 : NULL;
    case TYPE_TUPLE:
        return spell_parts(t, type, type_zero);
    case TYPE_STACK:
    case TYPE_OBJECT:
        return NULL;
    default:
        return "0";
    }
}

const char *type_shape(struct translator *t, struct type type)
{
    return type.kind == TYPE_TUPLE    ? spell_parts(t, type, type_shape)
           : type.kind == TYPE_STRING ? "\"string\""
           : type.kind == TYPE_STACK  ? "\"stack\""
                                      : "\"integer\"";
}

size_t type_weight(struct type type)
{
    size_t weight = type.kind != TYPE_TUPLE;
    for (size_t i = 0; i < type.part_count; i++)
        weight += type_weight(type.parts[i]);
    return weight;
}
