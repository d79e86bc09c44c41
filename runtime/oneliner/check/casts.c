/* Casts by the form of their type: to an array, from one, and to typeof(). */
#include "runtime/oneliner/check/checker.h"

/* As Lua's cast() spells it. */
static const struct expr *element_spelling(struct checker *c, struct type element)
{
    return expr_string(
        c, arena_printf(c->arena, "%c%u", element.is_unsigned ? 'u' : 's', 8 * element.size));
}

static struct type array_of(struct checker *c, struct type element, size_t count)
{
    struct type *parts = arena_array(c->arena, struct type, count);
    for (size_t i = 0; i < count; i++)
        parts[i] = element;
    return (struct type){ TYPE_TUPLE, (unsigned)count * element.size, .is_array = true,
                          .parts = parts, .part_count = count };
}

static struct type element_of(struct checker *c, const struct node *type)
{
    struct type element = type_of_value(c, lookup_spelling(c, type->text, type), false, type);
    if (element.kind != TYPE_INTEGER)
        check_fail(c, type->where, NULL, "only an array of integers can be cast to");
    return element;
}

static struct type check_length(struct checker *c, struct type element, uint64_t count,
                                const struct node *type)
{
    enum { LONGEST = 64 };
    if (!count || count > LONGEST)
        check_fail(c, type->where, "give a length, as in (uint8[4])",
                   "such an array has from 1 to %d elements", LONGEST);
    return array_of(c, element, (size_t)count);
}

/* A literal has no width of its own, so it fills any array. */
static const struct expr *cast_to_array(struct checker *c, const struct expr *value,
                                        struct type element, uint64_t count,
                                        const struct node *type)
{
    struct type from = value->type;
    if (from.kind != TYPE_INTEGER && (from.kind != TYPE_STRING || element.size != 1))
        check_fail(c, type->where,
                   "an integer can be cast to any array of its size, and a string to one of bytes",
                   "cannot cast %s to this array", describe(c, from));
    struct type array = check_length(c, element, count ? count : from.size / element.size, type);
    bool is_too_large = from.kind == TYPE_INTEGER && array.size > sizeof(int64_t);
    if (is_too_large ||
        (from.kind == TYPE_INTEGER && array.size < from.size && !value->is_constant))
        check_fail(c, type->where, "cast the integer to the array's size first",
                   "this array has %u bytes, and the integer %u", array.size, from.size);
    expr_list arguments = { 0 };
    vec_push(c->arena, &arguments, value);
    vec_push(c->arena, &arguments, element_spelling(c, element));
    vec_push(c->arena, &arguments, expr_number(c, array.part_count));
    return expr_call_list(c, builtins[BUILTIN_to_array].name, array, arguments);
}

static bool is_integer_array(struct type type)
{
    return type.is_array && type.parts[0].kind == TYPE_INTEGER;
}

/* Any other value stays as it is. */
static const struct expr *array_as_integer(struct checker *c, const struct expr *value,
                                           const struct node *type)
{
    bool is_in_memory = value->type.kind == TYPE_OBJECT &&
                        (value->type.array || value->type.target->kind == CTYPE_ARRAY);
    const struct expr *array =
        is_in_memory && value->type.size ? as_printable(c, value, type) : value;
    if (!is_integer_array(array->type))
        return value;
    struct type element = array->type.parts[0];
    if (array->type.part_count * element.size > sizeof(int64_t))
        check_fail(c, type->where, "take its elements one by one",
                   "this array is larger than any integer");
    return expr_call(c, BUILTIN_from_array, UNSIGNED_TYPE, array, element_spelling(c, element));
}

static const struct expr *cast_like(struct checker *c, const struct expr *value, struct type model,
                                    const struct node *type)
{
    struct type joined;
    if (model.kind == TYPE_POINTER && type_is_number(value->type))
        return expr_wrap(c, EXPR_POINTER_CAST, model, value);
    if (model.is_flag)
        return boolean_as_integer(c, as_condition(c, value, type));
    if (model.kind == TYPE_INTEGER && type_is_number(value->type))
        return as_integer_type(c, value, model.size, !model.is_unsigned);
    if (is_integer_array(model) && value->type.kind != TYPE_TUPLE)
        return cast_to_array(c, value, model.parts[0], model.part_count, type);
    if (!type_join(c->arena, model, value->type, &joined))
        check_fail(c, type->where, NULL, "cannot cast %s to %s", describe(c, value->type),
                   describe(c, model));
    return value;
}

/* typeof(TYPE) is that type. */
static const struct node *without_typeof(const struct node *type)
{
    while (type->left && type->left->kind == NODE_TYPE)
        type = type->left;
    return type;
}

const struct expr *cast_to(struct checker *c, const struct expr *value, const struct node *type)
{
    type = without_typeof(type);
    if (type->left)
        return cast_like(c, value, type_of_expression(c, type->left), type);
    if ((type->is_array && is_integer_array(value->type)) || same_string(type->text, "string"))
        return cast_like(c, value, declared_type_of(c, type), type);
    if (type->is_array)
        return cast_to_array(c, value, element_of(c, type), type->number, type);
    return cast_to_spelling(
        c, ends_with(type->text, "*") ? value : array_as_integer(c, value, type), type);
}

struct type declared_type_of(struct checker *c, const struct node *type)
{
    type = without_typeof(type);
    if (type->left)
        return type_of_expression(c, type->left);
    if (type->is_array)
        return check_length(c, element_of(c, type), type->number, type);
    if (same_string(type->text, "string"))
        return STRING_TYPE;
    return cast_to_spelling(c, expr_number(c, 0), type)->type;
}
