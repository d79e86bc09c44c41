/* Turns a value into another type: by a cast, or because of where it is used. */
#include "runtime/oneliner/check/checker.h"

const struct expr *boolean_as_integer(struct checker *c, const struct expr *value)
{
    if (value->type.kind != TYPE_BOOLEAN)
        return value;
    struct type type = integer_type(4, true);
    type.is_nonnegative = type.is_small = type.is_flag = true;
    return expr_wrap(c, EXPR_TO_INTEGER, type, value);
}

static bool is_number_literal(const struct expr *value)
{
    if (!value->is_constant || value->passed)
        return false;
    while (value->kind == EXPR_RETYPE)
        value = value->left;
    return value->kind == EXPR_NUMBER;
}

const struct expr *as_condition(struct checker *c, const struct expr *value,
                                const struct node *node)
{
    struct type type = value->type;
    if (type.kind == TYPE_BOOLEAN)
        return value;
    if (is_number_literal(value))
        return expr_new(
            c, (struct expr){ EXPR_BOOLEAN, BOOLEAN_TYPE, .number = value->number ? 1 : 0 });
    if (!type_is_number(type) && type.kind != TYPE_STRING && type.kind != TYPE_STACK)
        check_fail(c, node->where, NULL, "%s is neither true nor false", describe(c, type));
    return expr_wrap(c, EXPR_TO_BOOLEAN, BOOLEAN_TYPE, value);
}

static bool always_fits(const struct expr *value, unsigned size, bool is_signed)
{
    struct type from = value->type;
    if (value->is_constant && value->number >= 0) {
        unsigned value_bits = is_signed ? 8 * size - 1 : 8 * size;
        return value_bits >= 64 || value->number >> value_bits == 0;
    }
    if (size == 8)
        return !is_signed || !type_is_wide_unsigned(from);
    if (from.is_small && size == 4)
        return true;
    if (from.may_overflow)
        return false;
    if (from.is_unsigned && is_signed)
        return from.size < size;
    if (!from.is_unsigned && !is_signed)
        return false;
    return from.size <= size;
}

const struct expr *as_integer_type(struct checker *c, const struct expr *value, unsigned size,
                                   bool is_signed)
{
    struct type type = integer_type(size, is_signed);
    if (!always_fits(value, size, is_signed))
        return expr_wrap(c, EXPR_TRUNCATE, type, value);
    type.is_nonnegative = type.is_nonnegative || value->type.is_nonnegative;
    type.is_small = type.is_small || value->type.is_small;
    return expr_new(c, (struct expr){ EXPR_RETYPE, type, .left = value,
                                      .is_constant = value->is_constant, .number = value->number });
}

const struct expr *keep_pointer(struct checker *c, const struct expr *value)
{
    if (value->type.kind != TYPE_POINTER)
        return value;
    return expr_wrap(c, EXPR_KEEP_POINTER, value->type, value);
}

const struct expr *as_typed_pointer(struct checker *c, const struct expr *value)
{
    if (value->type.kind != TYPE_POINTER)
        return value;
    return expr_wrap(c, EXPR_TYPED, value->type, value);
}

static const struct expr *copy_of(struct checker *c, const struct expr *object)
{
    if (object->kind == EXPR_COPY || object->kind == EXPR_ROW)
        return object;
    return expr_wrap(c, EXPR_COPY, object->type, object);
}

void check_can_split(struct checker *c, const struct expr *tuple, const struct node *node)
{
    if (tuple->has_effects && (tuple->kind != EXPR_TUPLE || tuple->passed))
        check_fail(c, node->where, "assign it to a $variable first",
                   "this has effects, and would be evaluated for each of its parts");
}

static const struct expr *array_as_tuple(struct checker *c, const struct expr *object,
                                         const struct node *node)
{
    struct type type = object->type;
    unsigned count = type.array ? type.array->count : type.target->count;
    if (!count && !type.array && type.target->kind == CTYPE_ARRAY)
        check_fail(c, node->where, "take its elements one by one, or its bytes with buf()",
                   "an array without a length cannot be stored or printed whole");
    if (!count || count > MAX_KEY_PARTS)
        return copy_of(c, object);
    expr_list parts = { 0 };
    for (unsigned i = 0; i < count; i++) {
        const struct expr *element = read_element(c, object, expr_number(c, i), node);
        vec_push(c->arena, &parts, as_printable(c, element, node));
    }
    check_can_split(c, object, node);
    return expr_tuple_like(c, (struct type){ .is_array = true }, parts);
}

static const struct expr *printable_tuple(struct checker *c, const struct expr *tuple,
                                          const struct node *node)
{
    expr_list parts = { 0 };
    bool has_changed = false;
    for (size_t i = 0; i < tuple->type.part_count; i++) {
        const struct expr *part = expr_part(c, tuple, i), *printable = as_printable(c, part, node);
        if (printable != part)
            has_changed = true;
        vec_push(c->arena, &parts, printable);
    }
    if (has_changed)
        check_can_split(c, tuple, node);
    return has_changed ? expr_tuple_like(c, tuple->type, parts) : tuple;
}

/* Without a mark, a number prints as a signed integer. */
static bool needs_mark(const struct expr *value)
{
    struct type type = value->type;
    if (value->kind == EXPR_PRINTABLE)
        return false;
    if (type.kind == TYPE_POINTER)
        return true;
    if (value->has_c_type)
        return false;
    return type.is_wall_time || (type_is_wide_unsigned(type) && !type.is_nonnegative);
}

/* Gives the value itself if it needs nothing. */
const struct expr *as_printable(struct checker *c, const struct expr *value,
                                const struct node *node)
{
    if (value->type.kind == TYPE_OBJECT)
        return array_as_tuple(c, value, node);
    if (value->type.kind == TYPE_TUPLE)
        return printable_tuple(c, value, node);
    return needs_mark(value) ? expr_wrap(c, EXPR_PRINTABLE, value->type, value) : value;
}

static bool is_in_memory(const struct expr *value)
{
    if (value->type.kind == TYPE_OBJECT)
        return !value->type.array;
    return value->held != NULL;
}

/* Its cast is to the kernel's type, even if the probed program has one of that name. */
static bool is_kernel_pointer(const struct expr *value)
{
    const struct ctype *known = value->type.target ? value->type.target : value->holder;
    return !value->type.is_user && known && ctype_is_kernels(known);
}

const struct expr *cast_to_spelling(struct checker *c, const struct expr *value,
                                    const struct node *type)
{
    struct kernel_types *types = c->request->types;
    struct type_scope *scope = types->scope;
    if (is_kernel_pointer(value))
        types->scope = NULL;
    const struct ctype *wanted = lookup_spelling(c, type->text, type);
    types->scope = scope;
    bool is_number = type_is_number(value->type);
    if (wanted->kind == CTYPE_POINTER && (is_number || is_in_memory(value))) {
        lookup_ctype(c, wanted->target, type);
        return cast_to_pointer(c, value, wanted);
    }
    if (wanted->kind != CTYPE_INTEGER && wanted->kind != CTYPE_POINTER)
        check_fail(c, type->where, arena_printf(c->arena, "did you mean `(%s *)`?", type->text),
                   "a cast is to a pointer or an integer");
    if (same_string(type->text, "bool") && (is_number || value->type.kind == TYPE_STRING))
        return boolean_as_integer(c, as_condition(c, value, type));
    if (!is_number)
        check_fail(c, type->where, NULL, "cannot cast %s to `%s`", describe(c, value->type),
                   type->text);
    if (value->type.may_be_untyped && wanted->size == 8 && !in_user_space(c))
        return expr_wrap(c, EXPR_WHOLE_WORD, integer_type(8, wanted->is_signed), value);
    struct expr number = *as_integer_type(c, value, wanted->size, wanted->is_signed);
    number.type.enumeration = starts_with(wanted->spelling, "enum ") ? wanted : NULL;
    return expr_new(c, number);
}
