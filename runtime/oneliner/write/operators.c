/* C's operators and conversions, in Lua. Where the types show that Lua's operator gives the same
 * answer, that operator is used. In C a condition is a number, and in Lua it is not. */
#include "runtime/oneliner/write/writer.h"

static struct code call(struct writer *w, const char *function, struct code left, struct code right)
{
    return code_new(w, PREC_ATOM, "%s(%s, %s)", function, left.text, right.text);
}

/* The operand of a minus is an atom, because two minus signs would start a comment. */
struct code write_unary(struct writer *w, const struct expr *expr)
{
    struct code operand = write_expression(w, expr->left);
    if (expr->op == OPERATOR_NOT)
        return code_negation(w, operand);
    assert(expr->op == OPERATOR_MINUS || expr->op == OPERATOR_COMPLEMENT);
    return code_new(w, PREC_UNARY, "%s%s", expr->op == OPERATOR_MINUS ? "-" : "~",
                    code_within(w, operand, PREC_ATOM));
}

static bool are_nonnegative(const struct expr *expr)
{
    return expr->left->type.is_nonnegative && expr->right->type.is_nonnegative;
}

static bool has_unsigned_operand(const struct expr *expr)
{
    return type_is_wide_unsigned(expr->left->type) || type_is_wide_unsigned(expr->right->type);
}

static struct code write_division(struct writer *w, const struct expr *expr, struct code left,
                                  struct code right)
{
    bool is_remainder = expr->op == OPERATOR_REMAINDER;
    if (has_unsigned_operand(expr) && !are_nonnegative(expr))
        return call(w, is_remainder ? "umod" : "udiv", left, right);
    /* In user space, Lua's own division would raise an error in Lua's terms. */
    if (w->in_user_space && !expr->right->is_constant)
        right = code_new(w, PREC_ATOM, "nonzero(%s)", right.text);
    if (are_nonnegative(expr))
        return code_infix(w, PREC_MULTIPLY, left, is_remainder ? "%" : "//", right);
    return call(w, is_remainder ? "math.fmod" : "sdiv", left, right);
}

static struct code write_shift_right(struct writer *w, struct type type, struct code left,
                                     struct code count)
{
    if (type.is_nonnegative || type_is_wide_unsigned(type))
        return code_infix(w, PREC_SHIFT, left, ">>", count);
    return call(w, "sar", left, count);
}

static struct code write_order(struct writer *w, const struct expr *expr, struct code left,
                               const char *symbol, struct code right)
{
    if (!has_unsigned_operand(expr) || are_nonnegative(expr))
        return code_infix(w, PREC_COMPARE, left, symbol, right);
    switch (expr->op) {
    case OPERATOR_LESS:
        return call(w, "math.ult", left, right);
    case OPERATOR_GREATER:
        return call(w, "math.ult", right, left);
    case OPERATOR_LESS_OR_EQUAL:
        return code_negation(w, call(w, "math.ult", right, left));
    default:
        assert(expr->op == OPERATOR_GREATER_OR_EQUAL);
        return code_negation(w, call(w, "math.ult", left, right));
    }
}

/* A null pointer and an absent stack are nil in Lua. */
static struct code to_boolean(struct writer *w, struct code code, struct type type)
{
    if (code.truth)
        return (struct code){ code.truth, PREC_COMPARE, .truth = code.truth,
                              .falsity = code.falsity };
    if (code.pointer)
        return code_atom(code.pointer);
    if (type.kind == TYPE_STACK)
        return code;
    return code_negation(w, code_equality(w, code, code_atom(zero_of(w, type))));
}

static struct code write_equality(struct writer *w, const struct expr *expr, struct code left,
                                  struct code right)
{
    bool tests_zero = expr->right->is_constant && expr->right->number == 0;
    if (tests_zero && (left.truth || left.pointer))
        return code_negation(w, to_boolean(w, left, expr->left->type));
    return code_equality(w, left, right);
}

static struct code write_operation(struct writer *w, const struct expr *expr, struct code left)
{
    struct code right = write_expression(w, expr->right);
    switch (expr->op) {
    case OPERATOR_ADD:
        return code_infix(w, PREC_ADD, left, "+", right);
    case OPERATOR_SUBTRACT:
        return code_infix(w, PREC_ADD, left, "-", right);
    case OPERATOR_MULTIPLY:
        return code_infix(w, PREC_MULTIPLY, left, "*", right);
    case OPERATOR_DIVIDE:
    case OPERATOR_REMAINDER:
        return write_division(w, expr, left, right);
    case OPERATOR_BIT_AND:
        return code_infix(w, PREC_BAND, left, "&", right);
    case OPERATOR_BIT_OR:
        return code_infix(w, PREC_BOR, left, "|", right);
    case OPERATOR_BIT_XOR:
        return code_infix(w, PREC_BXOR, left, "~", right);
    case OPERATOR_SHIFT_LEFT:
        return code_infix(w, PREC_SHIFT, left, "<<", right);
    case OPERATOR_SHIFT_RIGHT:
        return write_shift_right(w, expr->left->type, left, right);
    case OPERATOR_EQUAL:
        return write_equality(w, expr, left, right);
    case OPERATOR_LESS:
        return write_order(w, expr, left, "<", right);
    case OPERATOR_LESS_OR_EQUAL:
        return write_order(w, expr, left, "<=", right);
    case OPERATOR_GREATER:
        return write_order(w, expr, left, ">", right);
    case OPERATOR_GREATER_OR_EQUAL:
        return write_order(w, expr, left, ">=", right);
    case OPERATOR_AND:
        return code_infix(w, PREC_AND, left, "and", right);
    default:
        assert(expr->op == OPERATOR_OR);
        return code_infix(w, PREC_OR, left, "or", right);
    }
}

/* A chain of operators leans to the left, and may be too long for recursion. */
struct code write_binary(struct writer *w, const struct expr *expr)
{
    expr_list operations = { 0 };
    for (; expr->kind == EXPR_BINARY && (!expr->passed || !operations.count); expr = expr->left)
        vec_push(w->arena, &operations, expr);
    struct code code = write_expression(w, expr);
    while (operations.count)
        code = write_operation(w, operations.items[--operations.count], code);
    return code;
}

static struct code truncated(struct writer *w, struct code code, struct type type)
{
    unsigned bits = 8 * type.size;
    if (!type.is_unsigned)
        return code_new(w, PREC_ATOM, "cast(\"s%u\", %s)", bits, code.text);
    assert(bits < 64);
    return code_infix(w, PREC_BAND, code, "&", code_number(w, (UINT64_C(1) << bits) - 1, true));
}

static struct code to_integer(struct writer *w, struct code condition)
{
    struct code number = code_new(w, PREC_OR, "%s and 1 or 0", code_within(w, condition, PREC_AND));
    number.truth = code_within(w, condition, PREC_COMPARE);
    number.falsity = code_negation(w, condition).text;
    return number;
}

/* An address stays a number until something reads through it. */
static struct code to_pointer(struct writer *w, struct code code, struct type from, struct type to)
{
    if (from.may_be_untyped && !w->in_user_space)
        return code_pointer(w, code_cast(w, code, to));
    struct code cast = { code.text, code.precedence, .pointer = code.pointer };
    if (code.pointer && (from.is_user != to.is_user || !ctype_same(from.target, to.target)))
        cast.pointer = code_cast(w, code, to);
    return cast;
}

static struct code kept_pointer(struct writer *w, struct code code, const struct expr *expr)
{
    if (code.pointer)
        return code_atom(code.pointer);
    return expr->needs_space ? code_atom(code_cast(w, code, expr->type)) : code;
}

static struct code printable(struct writer *w, struct code code, struct type type)
{
    if (code.pointer)
        return code_atom(code.pointer);
    if (type.kind == TYPE_POINTER)
        return code_new(w, PREC_ATOM, "hex(%s)", code.text);
    if (type.is_wall_time)
        return code_new(w, PREC_ATOM, "strftime(\"%%H:%%M:%%S.%%f\", %s)", code.text);
    assert(type_is_wide_unsigned(type));
    return code_new(w, PREC_ATOM, "u64(%s)", code.text);
}

struct code write_conversion(struct writer *w, const struct expr *expr)
{
    struct code code = write_expression(w, expr->left);
    switch (expr->kind) {
    case EXPR_RETYPE:
        return (
            struct code){ .text = code.text, .precedence = code.precedence, .chain = code.chain };
    case EXPR_TRUNCATE:
        return truncated(w, code, expr->type);
    case EXPR_WHOLE_WORD:
        return code_new(w, PREC_ATOM, "cast(\"%s\", %s)", expr->type.is_unsigned ? "u64" : "s64",
                        code.text);
    case EXPR_TO_INTEGER:
        return to_integer(w, code);
    case EXPR_TO_BOOLEAN:
        return to_boolean(w, code, expr->left->type);
    case EXPR_DECAY:
        return code_new(w, PREC_ATOM, "addr(%s)", code.text);
    case EXPR_POINTER_CAST:
        return to_pointer(w, code, expr->left->type, expr->type);
    case EXPR_TYPED:
        return code_atom(code.pointer ? code.pointer : code_cast(w, code, expr->type));
    case EXPR_COPY:
        return code_new(w, PREC_ATOM, "deref(%s)", code.text);
    case EXPR_KEEP_POINTER:
        return kept_pointer(w, code, expr);
    default:
        assert(expr->kind == EXPR_PRINTABLE);
        return printable(w, code, expr->type);
    }
}
