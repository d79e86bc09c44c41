/* The types that C's operators take and give. A literal has 64 bits, as in bpftrace. A signed
 * result that C leaves undefined is exact in 64 bits, so only a uint32 wraps sooner. Such a result
 * is still an `int` to the conversions that follow. */
#include "runtime/oneliner/check/checker.h"

static bool is_uint32(struct type type)
{
    return type.kind == TYPE_INTEGER && type.is_unsigned && type.size == 4;
}

static const struct expr *as_uint32(struct checker *c, const struct expr *value)
{
    return is_uint32(value->type) ? value : as_integer_type(c, value, 4, false);
}

static bool promotes_to_int(struct type type)
{
    return type.kind == TYPE_INTEGER && type.size <= 4 && !is_uint32(type);
}

/* Of a signed result whose operands were promoted to `int`. */
static void make_int(struct type *type)
{
    type->size = 4;
    type->may_overflow = true;
}

static bool may_be_negative(struct type type)
{
    return type.kind == TYPE_INTEGER && !type.is_unsigned && !type.is_nonnegative;
}

/* bpftrace computes in 64 bits, and with a sign if either operand has one. */
static void convert_as_bpftrace(struct checker *c, const struct expr **left,
                                const struct expr **right)
{
    bool is_signed = may_be_negative((*left)->type) || may_be_negative((*right)->type);
    for (const struct expr **side = left; side; side = side == left ? right : NULL) {
        struct type type = (*side)->type;
        if (type.kind == TYPE_INTEGER && (type.size < 8 || (is_signed && type.is_unsigned)))
            *side =
                expr_new(c, (struct expr){ EXPR_RETYPE,
                                           { TYPE_INTEGER, 8, .is_nonnegative = type.is_nonnegative,
                                             .is_small = type.is_small, .is_flag = type.is_flag,
                                             .enumeration = type.enumeration },
                                           .left = *side,
                                           .is_constant = (*side)->is_constant,
                                           .number = (*side)->number });
    }
}

bool convert_operands(struct checker *c, const struct expr **left, const struct expr **right)
{
    struct type a = (*left)->type, b = (*right)->type;
    if (is_as_bpftrace(c))
        convert_as_bpftrace(c, left, right);
    if (is_as_bpftrace(c) || a.size > 4 || b.size > 4 || (!is_uint32(a) && !is_uint32(b)))
        return false;
    *left = as_uint32(c, *left);
    *right = as_uint32(c, *right);
    return true;
}

const struct expr *apply_unary(struct checker *c, enum node_operator op, const struct expr *operand)
{
    if (op == OPERATOR_PLUS)
        return operand;
    assert(op == OPERATOR_MINUS || op == OPERATOR_COMPLEMENT);
    /* The digits of the least int64 are, by themselves, a uint64. */
    bool is_negative_literal =
        op == OPERATOR_MINUS && (operand->kind == EXPR_NUMBER || operand->kind == EXPR_MACRO);
    struct type type =
        integer_type(8, is_negative_literal || !type_is_wide_unsigned(operand->type));
    if (promotes_to_int(operand->type))
        make_int(&type);
    struct expr result = { EXPR_UNARY, type, op, .left = operand };
    if (op == OPERATOR_MINUS && operand->is_constant) {
        result.is_constant = true;
        result.number = (int64_t)(0 - (uint64_t)operand->number);
    }
    struct type own = operand->type;
    if (is_uint32(own) ||
        (is_as_bpftrace(c) && own.kind == TYPE_INTEGER && own.is_unsigned && own.size < 4))
        return as_integer_type(c, expr_new(c, result), own.size, false);
    return expr_new(c, result);
}

static bool is_shift(enum node_operator op)
{
    return op == OPERATOR_SHIFT_LEFT || op == OPERATOR_SHIFT_RIGHT;
}

/* C has no result for `pid << 32`, which is written to fill 64 bits. */
static bool shifts_past_32_bits(const struct expr *count)
{
    return count->is_constant && (count->number & 63) >= 32;
}

static bool is_valid_count(const struct expr *count)
{
    return count->is_constant && (uint64_t)count->number < 64;
}

static bool gives_unsigned(const struct expr *left, enum node_operator op, const struct expr *right)
{
    return type_is_wide_unsigned(left->type) ||
           (!is_shift(op) && type_is_wide_unsigned(right->type));
}

static bool gives_nonnegative(const struct expr *left, enum node_operator op,
                              const struct expr *right)
{
    bool is_left = left->type.is_nonnegative, is_right = right->type.is_nonnegative;
    bool is_unsigned = gives_unsigned(left, op, right);
    switch (op) {
    case OPERATOR_DIVIDE:
        if (is_unsigned)
            return is_left || (right->is_constant && right->number > 1);
        return is_left && is_right;
    case OPERATOR_REMAINDER:
        return is_right && (is_left || is_unsigned);
    case OPERATOR_BIT_AND:
        return is_left || is_right;
    case OPERATOR_BIT_OR:
    case OPERATOR_BIT_XOR:
        return is_left && is_right;
    case OPERATOR_SHIFT_RIGHT:
        return is_left || (is_unsigned && is_valid_count(right) && right->number > 0);
    default:
        return false;
    }
}

/* So that `-1` and `1 << 20` serve wherever a constant must. */
static void fold(struct expr *result, uint64_t left, uint64_t right)
{
    uint64_t value;
    switch (result->op) {
    case OPERATOR_ADD:
        value = left + right;
        break;
    case OPERATOR_SUBTRACT:
        value = left - right;
        break;
    case OPERATOR_MULTIPLY:
        value = left * right;
        break;
    case OPERATOR_BIT_OR:
        value = left | right;
        break;
    case OPERATOR_SHIFT_LEFT:
        value = left << (right & 63);
        break;
    default:
        return;
    }
    result->is_constant = true;
    result->number = (int64_t)value;
    result->type.is_nonnegative = result->number >= 0;
}

static void check_divisor(struct checker *c, const struct expr *divisor, const struct node *node)
{
    if (divisor->is_constant && divisor->number == 0)
        check_fail(c, node->where, NULL, "this divides by zero");
    /* In the kernel a division by zero costs one event, and not the run. */
    if (!divisor->is_constant)
        c->clause->needs.prefers_kernel = true;
}

static bool can_overflow(enum node_operator op)
{
    return op == OPERATOR_ADD || op == OPERATOR_SUBTRACT || op == OPERATOR_MULTIPLY ||
           op == OPERATOR_SHIFT_LEFT;
}

/* The low 32 bits of a sum or a product depend on no others, so one mask at the end will do. */
static const struct expr *without_mask(const struct expr *value)
{
    bool is_conversion = value->kind == EXPR_TRUNCATE || value->kind == EXPR_RETYPE;
    return is_conversion && value->left->kind == EXPR_BINARY ? value->left : value;
}

static const struct expr *integer_arithmetic(struct checker *c, const struct expr *left,
                                             enum node_operator op, const struct expr *right,
                                             const struct node *right_node)
{
    bool gives_uint32, gives_int;
    if (is_shift(op)) {
        gives_uint32 = is_uint32(left->type) && !shifts_past_32_bits(right);
        gives_int = promotes_to_int(left->type) && !shifts_past_32_bits(right);
    } else {
        gives_uint32 = convert_operands(c, &left, &right);
        gives_int = promotes_to_int(left->type) && promotes_to_int(right->type);
    }
    if (gives_uint32 && can_overflow(op))
        left = without_mask(left);
    if (op == OPERATOR_DIVIDE || op == OPERATOR_REMAINDER)
        check_divisor(c, right, right_node);

    struct type type = integer_type(8, !gives_unsigned(left, op, right));
    type.is_nonnegative = gives_nonnegative(left, op, right);
    type.is_time = left->type.is_time && right->type.is_time &&
                   (op == OPERATOR_ADD || op == OPERATOR_SUBTRACT);
    if (gives_int)
        make_int(&type);
    struct expr result = { EXPR_BINARY, type, op, .left = left, .right = right };
    /* A shift's count is taken modulo 64, as the CPU and BPF take it. */
    if (is_shift(op) && !is_valid_count(right))
        result.right = expr_binary(c, right->type, right, OPERATOR_BIT_AND, expr_number(c, 63));
    if (left->is_constant && right->is_constant)
        fold(&result, (uint64_t)left->number, (uint64_t)right->number);
    if (!gives_uint32)
        return expr_new(c, result);
    if (can_overflow(op))
        return as_uint32(c, expr_new(c, result));
    result.type = integer_type(4, false);
    return expr_new(c, result);
}

/* It divides and shifts without a sign, but for constants, and a difference always has one. */
static const struct expr *arithmetic_as_bpftrace(struct checker *c, const struct expr *left,
                                                 enum node_operator op, const struct expr *right,
                                                 const struct node *right_node)
{
    int64_t ignored;
    bool is_flag = left->type.is_flag && right->type.is_flag &&
                   (op == OPERATOR_BIT_AND || op == OPERATOR_BIT_OR || op == OPERATOR_BIT_XOR);
    convert_as_bpftrace(c, &left, &right);
    bool is_signed = may_be_negative(left->type) || may_be_negative(right->type);
    bool drops_sign =
        is_signed &&
        (op == OPERATOR_DIVIDE || op == OPERATOR_REMAINDER || op == OPERATOR_SHIFT_RIGHT) &&
        !(fold_number(left, &ignored) && fold_number(right, &ignored));
    if (drops_sign)
        left = expr_wrap(c, EXPR_RETYPE, UNSIGNED_TYPE, left);
    const struct expr *exact = integer_arithmetic(c, left, op, right, right_node);
    struct type type = exact->type;
    type.is_flag = is_flag;
    if (op == OPERATOR_SUBTRACT || drops_sign)
        type.is_unsigned = false;
    return expr_new(c, (struct expr){ EXPR_RETYPE, type, .left = exact,
                                      .is_constant = exact->is_constant, .number = exact->number });
}

/* As in GNU C, a step of a `void *` is one byte. */
static unsigned step_size(struct checker *c, struct type pointer, const struct node *node)
{
    unsigned size = pointer.target ? lookup_ctype(c, pointer.target, node)->size : 0;
    return size ? size : 1;
}

static const struct expr *scale(struct checker *c, const struct expr *count, enum node_operator op,
                                unsigned size)
{
    return size == 1 ? count : expr_binary(c, count->type, count, op, expr_number(c, size));
}

const struct expr *apply_arithmetic(struct checker *c, const struct expr *left,
                                    enum node_operator op, const struct expr *right,
                                    const struct node *right_node)
{
    assert(type_is_number(left->type) && type_is_number(right->type));
    bool left_points = left->type.kind == TYPE_POINTER;
    bool right_points = right->type.kind == TYPE_POINTER;
    if (op == OPERATOR_SUBTRACT && left_points && right_points) {
        unsigned size = step_size(c, left->type, right_node);
        return scale(c, expr_binary(c, SIGNED_TYPE, left, op, right), OPERATOR_DIVIDE, size);
    }
    if ((op == OPERATOR_ADD || op == OPERATOR_SUBTRACT) && left_points && !right_points) {
        unsigned size = step_size(c, left->type, right_node);
        return expr_binary(c, left->type, left, op, scale(c, right, OPERATOR_MULTIPLY, size));
    }
    if (op == OPERATOR_ADD && !left_points && right_points) {
        unsigned size = step_size(c, right->type, right_node);
        return expr_binary(c, right->type, scale(c, left, OPERATOR_MULTIPLY, size), op, right);
    }
    if (is_as_bpftrace(c))
        return arithmetic_as_bpftrace(c, left, op, right, right_node);
    return integer_arithmetic(c, left, op, right, right_node);
}

const struct expr *apply_order(struct checker *c, const struct expr *left, enum node_operator op,
                               const struct expr *right)
{
    convert_operands(c, &left, &right);
    return expr_binary(c, BOOLEAN_TYPE, left, op, right);
}

const struct expr *apply_choice(struct checker *c, const struct expr *condition,
                                const struct expr *left, const struct expr *right,
                                const struct node *node)
{
    bool are_integers = left->type.kind == TYPE_INTEGER && right->type.kind == TYPE_INTEGER;
    if (are_integers)
        convert_operands(c, &left, &right);
    struct type a = left->type, b = right->type, type;
    if (!type_join(c->arena, a, b, &type))
        check_fail(c, node->where, NULL, "one side of `:` is %s, and the other %s", describe(c, a),
                   describe(c, b));
    if (are_integers && type.size == 8) {
        type.is_unsigned = type_is_wide_unsigned(a) || type_is_wide_unsigned(b);
        if (promotes_to_int(a) && promotes_to_int(b))
            make_int(&type);
    }
    return expr_new(c, (struct expr){ EXPR_CHOICE, type, .condition = condition, .left = left,
                                      .right = right });
}

static void check_comparable(struct checker *c, struct type left, struct type right,
                             const struct node *node)
{
    struct type joined;
    if (left.kind != TYPE_STACK && type_join(c->arena, left, right, &joined))
        return;
    const char *hint = NULL;
    if (left.kind == TYPE_STRING || right.kind == TYPE_STRING)
        hint = "write a string in double quotes, and read one from a pointer with str()";
    check_fail(c, node->where, hint, "cannot compare %s with %s", describe(c, left),
               describe(c, right));
}

/* Tuples and short arrays are compared part by part. */
const struct expr *apply_equality(struct checker *c, const struct expr *left,
                                  const struct expr *right, const struct node *node)
{
    if (left->type.kind == TYPE_OBJECT)
        left = as_printable(c, left, node);
    if (right->type.kind == TYPE_OBJECT)
        right = as_printable(c, right, node);
    check_comparable(c, left->type, right->type, node);
    if (type_is_number(left->type))
        convert_operands(c, &left, &right);
    if (left->type.kind != TYPE_TUPLE)
        return expr_binary(c, BOOLEAN_TYPE, left, OPERATOR_EQUAL, right);

    const struct expr *all = NULL;
    check_can_split(c, left, node);
    check_can_split(c, right, node);
    for (size_t i = 0; i < left->type.part_count; i++) {
        size_t other =
            left->type.names ? (size_t)type_find_part(right->type, left->type.names[i]) : i;
        const struct expr *same =
            apply_equality(c, expr_part(c, left, i), expr_part(c, right, other), node);
        all = all ? expr_binary(c, BOOLEAN_TYPE, all, OPERATOR_AND, same) : same;
    }
    assert(all);
    return all;
}
