/* The values that are known before tracing. */
#include "runtime/oneliner/check/checker.h"

const char *fold_string(const struct expr *value)
{
    if (value->kind == EXPR_MACRO)
        return fold_string(value->binding->value);
    if (value->kind == EXPR_BLOCK && !value->body)
        return fold_string(value->left);
    return value->kind == EXPR_STRING ? value->text : NULL;
}

static bool is_less(const struct expr *comparison, int64_t a, int64_t b)
{
    bool is_unsigned = type_is_wide_unsigned(comparison->left->type) ||
                       type_is_wide_unsigned(comparison->right->type);
    return is_unsigned ? (uint64_t)a < (uint64_t)b : a < b;
}

static bool fold_operation(const struct expr *value, int64_t a, int64_t b, int64_t *result)
{
    bool are_natural = a >= 0 && b >= 0;
    switch (value->op) {
    case OPERATOR_ADD:
        return !__builtin_add_overflow(a, b, result);
    case OPERATOR_SUBTRACT:
        return !__builtin_sub_overflow(a, b, result);
    case OPERATOR_MULTIPLY:
        return !__builtin_mul_overflow(a, b, result);
    case OPERATOR_DIVIDE:
    case OPERATOR_REMAINDER:
        if (b <= 0 || (a < 0 && type_is_wide_unsigned(value->type)))
            return false;
        *result = value->op == OPERATOR_DIVIDE ? a / b : a % b;
        return true;
    case OPERATOR_SHIFT_LEFT:
        *result = (int64_t)((uint64_t)a << (b & 63));
        return true;
    case OPERATOR_SHIFT_RIGHT:
        *result = a >> (b & 63);
        return are_natural || !type_is_wide_unsigned(value->type);
    case OPERATOR_BIT_AND:
    case OPERATOR_AND:
        *result = a & b;
        return true;
    case OPERATOR_BIT_OR:
    case OPERATOR_OR:
        *result = a | b;
        return true;
    case OPERATOR_BIT_XOR:
        *result = a ^ b;
        return true;
    case OPERATOR_EQUAL:
        *result = a == b;
        return true;
    case OPERATOR_LESS:
    case OPERATOR_GREATER_OR_EQUAL:
        *result = is_less(value, a, b) == (value->op == OPERATOR_LESS);
        return true;
    default:
        assert(value->op == OPERATOR_GREATER || value->op == OPERATOR_LESS_OR_EQUAL);
        *result = is_less(value, b, a) == (value->op == OPERATOR_GREATER);
        return true;
    }
}

static bool fold_within(const struct expr *value, int64_t *number, int depth);

static bool fold_binary(const struct expr *value, int64_t *number, int depth)
{
    const char *left = fold_string(value->left), *right = fold_string(value->right);
    int64_t a, b;
    if (left && right) {
        *number = same_string(left, right);
        return true;
    }
    if (!fold_within(value->left, &a, depth))
        return false;
    if ((value->op == OPERATOR_AND && !a) || (value->op == OPERATOR_OR && a)) {
        *number = a;
        return true;
    }
    return fold_within(value->right, &b, depth) && fold_operation(value, a, b, number);
}

static int64_t truncated(int64_t number, struct type type)
{
    unsigned unused = 64 - 8 * type.size;
    uint64_t raised = (uint64_t)number << unused;
    return type.is_unsigned ? (int64_t)(raised >> unused) : (int64_t)raised >> unused;
}

/* A chain of operators can be too long for recursion. */
static bool fold_within(const struct expr *value, int64_t *number, int depth)
{
    enum { DEEPEST = 200 };
    *number = value->number;
    if (value->is_constant || value->kind == EXPR_BOOLEAN)
        return true;
    if (++depth > DEEPEST)
        return false;
    if (value->kind == EXPR_BINARY)
        return fold_binary(value, number, depth);
    if (value->kind == EXPR_CHOICE)
        return fold_within(value->condition, number, depth) &&
               fold_within(*number ? value->left : value->right, number, depth);
    if (!value->left || value->body || !fold_within(value->left, number, depth))
        return false;
    if (value->kind == EXPR_TO_BOOLEAN)
        *number = *number != 0;
    else if (value->kind == EXPR_TRUNCATE)
        *number = truncated(*number, value->type);
    else if (value->kind == EXPR_UNARY && value->op == OPERATOR_NOT)
        *number = !*number;
    else if (value->kind == EXPR_UNARY)
        *number = value->op == OPERATOR_MINUS ? (int64_t)(0 - (uint64_t)*number) : ~*number;
    else
        return value->kind == EXPR_RETYPE || value->kind == EXPR_TO_INTEGER ||
               value->kind == EXPR_BLOCK;
    return true;
}

bool fold_number(const struct expr *value, int64_t *number)
{
    return fold_within(value, number, 0);
}
