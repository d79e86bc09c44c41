/* C's operators, in Lua. Where the types show that Lua's operator gives the same answer, that is
 * the one used. A literal has 64 bits, as in bpftrace. A signed result that C leaves undefined is
 * exact in 64 bits, so only a uint32 wraps sooner. */
#include "runtime/oneliner/translator.h"

static struct code call(struct translator *t, struct type type, const char *function,
                        struct code left, struct code right)
{
    return code_new(t, PREC_ATOM, type, "%s(%s, %s)", function, left.text, right.text);
}

static bool fits(struct code code, unsigned size, bool is_signed)
{
    struct type from = code.type;
    if (code.is_constant && code.number >= 0)
        return !(code.number >> (8 * size - is_signed - (size == 8 && !is_signed)));
    if (size == 8)
        return !is_signed || !is_wide_unsigned(from);
    if (from.is_small && size == 4)
        return true;
    return from.is_unsigned ? from.size + is_signed <= size : is_signed && from.size <= size;
}

struct code code_narrow(struct translator *t, struct code code, unsigned size, bool is_signed)
{
    struct type type = integer_type(size, is_signed);
    if (fits(code, size, is_signed)) {
        type.is_nonnegative |= code.type.is_nonnegative;
        type.is_small |= code.type.is_small;
        return (struct code){ code.text, code.precedence, type, .is_constant = code.is_constant,
                              .number = code.number };
    }
    if (is_signed)
        return code_new(t, PREC_ATOM, type, "cast(\"s%u\", %s)", 8 * size, code.text);
    return code_infix(t, PREC_BAND, type, code, "&", code_number(t, (1ull << 8 * size) - 1, "0x"));
}

static bool is_uint32(struct type type)
{
    return type.kind == TYPE_INTEGER && type.is_unsigned && type.size == 4;
}

/* C's usual conversions. True if they end in a uint32. */
static bool convert(struct translator *t, struct code *left, struct code *right)
{
    if (left->type.size > 4 || right->type.size > 4 ||
        !(is_uint32(left->type) || is_uint32(right->type)))
        return false;
    *left = code_narrow(t, *left, 4, false);
    *right = code_narrow(t, *right, 4, false);
    return true;
}

/* Two minus signs would start a comment. */
struct code code_minus(struct translator *t, struct code operand)
{
    struct code code =
        code_new(t, PREC_UNARY, SIGNED_TYPE, "-%s", code_within(t, operand, PREC_ATOM));
    code.is_constant = operand.is_constant;
    code.number = (int64_t)(0 - (uint64_t)operand.number);
    return code;
}

struct code translate_unary(struct translator *t, const struct node *node)
{
    if (*node->text == '!')
        return code_negation(t, translate_condition(t, node->left));
    if (*node->text == '*')
        return translate_dereference(t, node);
    if (*node->text == '&')
        return translate_address(t, node);
    struct code operand = translate_integer(t, node->left);
    if (*node->text == '+')
        return operand;
    struct code code = *node->text == '-' ? code_minus(t, operand)
                                          : code_new(t, PREC_UNARY, SIGNED_TYPE, "~%s",
                                                     code_within(t, operand, PREC_ATOM));
    code.type.is_unsigned = is_wide_unsigned(operand.type) && !operand.is_constant;
    return is_uint32(operand.type) ? code_narrow(t, code, 4, false) : code;
}

static struct code divide(struct translator *t, bool wants_remainder, struct type type,
                          struct code left, struct code right, struct location where)
{
    if (right.is_constant && !right.number)
        translator_fail(t, where, NULL, "this divides by zero");
    /* There a division by zero costs one event, and not the run. */
    t->handler->needs.prefers_kernel |= !right.is_constant;
    if (left.type.is_nonnegative && right.type.is_nonnegative) {
        type.is_nonnegative = true;
        return code_infix(t, PREC_MULTIPLY, type, left, wants_remainder ? "%" : "//", right);
    }
    if (!type.is_unsigned)
        return call(t, type, wants_remainder ? "math.fmod" : "sdiv", left, right);
    type.is_nonnegative = wants_remainder
                              ? right.type.is_nonnegative
                              : left.type.is_nonnegative || (right.is_constant && right.number > 1);
    return call(t, type, wants_remainder ? "umod" : "udiv", left, right);
}

/* A count is taken modulo 64, as the CPU and BPF take it. */
static struct code shift(struct translator *t, const char *symbol, struct code left,
                         struct code count)
{
    struct type type = integer_type(8, !is_wide_unsigned(left.type));
    bool is_right = *symbol == '>', is_constant = count.is_constant && (uint64_t)count.number < 64;
    if (!is_constant)
        count = code_infix(t, PREC_BAND, count.type, count, "&", code_number(t, 63, "63"));
    if (is_right && !type.is_unsigned && !left.type.is_nonnegative)
        return call(t, type, "sar", left, count);
    type.is_nonnegative = is_right && (left.type.is_nonnegative || (is_constant && count.number));
    return code_infix(t, PREC_SHIFT, type, left, symbol, count);
}

static struct code integer_arithmetic(struct translator *t, const char *symbol, struct code left,
                                      struct code right, struct location where)
{
    struct type type =
        integer_type(8, !is_wide_unsigned(left.type) && !is_wide_unsigned(right.type));
    switch (*symbol) {
    case '+':
    case '-':
        return code_infix(t, PREC_ADD, type, left, symbol, right);
    case '*':
        return code_infix(t, PREC_MULTIPLY, type, left, symbol, right);
    case '/':
    case '%':
        return divide(t, *symbol == '%', type, left, right, where);
    case '&':
        type.is_nonnegative = left.type.is_nonnegative || right.type.is_nonnegative;
        return code_infix(t, PREC_BAND, type, left, symbol, right);
    case '|':
    case '^':
        type.is_nonnegative = left.type.is_nonnegative && right.type.is_nonnegative;
        return *symbol == '|' ? code_infix(t, PREC_BOR, type, left, "|", right)
                              : code_infix(t, PREC_BXOR, type, left, "~", right);
    default:
        return shift(t, symbol, left, right);
    }
}

static struct code pointer_arithmetic(struct translator *t, const char *symbol, struct code left,
                                      struct code right, const struct node *node)
{
    bool is_left = left.type.kind == TYPE_POINTER;
    struct type pointer = is_left ? left.type : right.type;
    struct code size = code_number(t, target_size(t, pointer, node), "");
    if (is_left && right.type.kind == TYPE_POINTER) {
        struct code bytes = code_infix(t, PREC_ADD, SIGNED_TYPE, left, symbol, right);
        return size.number == 1 ? bytes : divide(t, false, SIGNED_TYPE, bytes, size, node->where);
    }
    struct code *count = is_left ? &right : &left;
    if (size.number != 1)
        *count = code_infix(t, PREC_MULTIPLY, count->type, *count, "*", size);
    return code_infix(t, PREC_ADD, pointer, left, symbol, right);
}

/* So that `-1` and `1 << 20` serve wherever a constant must. */
static void fold(struct code *code, const char *symbol, struct code left, struct code right)
{
    uint64_t x = (uint64_t)left.number, y = (uint64_t)right.number;
    if (!left.is_constant || !right.is_constant || !strchr("+-*<|", *symbol))
        return;
    code->is_constant = true;
    code->number = (int64_t)(*symbol == '+'   ? x + y
                             : *symbol == '-' ? x - y
                             : *symbol == '*' ? x * y
                             : *symbol == '|' ? x | y
                                              : x << (y & 63));
    code->type.is_nonnegative = code->number >= 0;
}

struct code translate_arithmetic(struct translator *t, const char *symbol, struct code left,
                                 const struct node *right_node)
{
    struct code right = translate_integer(t, right_node);
    bool is_left = left.type.kind == TYPE_POINTER, is_right = right.type.kind == TYPE_POINTER;
    if ((*symbol == '+' && is_left != is_right) || (*symbol == '-' && is_left))
        return pointer_arithmetic(t, symbol, left, right, right_node);

    bool wraps = strchr("<>", *symbol) ? is_uint32(left.type) && right.type.size <= 4
                                       : convert(t, &left, &right);
    struct code code = integer_arithmetic(t, symbol, left, right, right_node->where);
    fold(&code, symbol, left, right);
    if (wraps && !strchr("+-*<", *symbol))
        code.type = integer_type(4, false);
    return wraps ? code_narrow(t, code, 4, false) : code;
}

static bool is_number(struct type type)
{
    return type.kind == TYPE_INTEGER || type.kind == TYPE_POINTER;
}

static struct code equal(struct translator *t, struct code left, struct code right,
                         const struct node *node)
{
    struct type joined;
    left = left.type.kind == TYPE_OBJECT ? code_printable(t, left, node) : left;
    right = right.type.kind == TYPE_OBJECT ? code_printable(t, right, node) : right;
    if (left.type.kind == TYPE_STACK || !type_join(t, left.type, right.type, &joined))
        translator_fail(
            t, node->where,
            left.type.kind == TYPE_STRING || right.type.kind == TYPE_STRING
                ? "write a string in double quotes, and read one from a pointer with str()"
                : NULL,
            "cannot compare %s with %s", type_name(t, left.type), type_name(t, right.type));
    if (right.is_constant && !right.number && (left.truth || left.pointer))
        return code_negation(t, code_condition(t, left, node));
    if (is_number(left.type))
        convert(t, &left, &right);
    if (joined.kind != TYPE_TUPLE)
        return code_equality(t, left, true, right);

    struct code all = equal(t, code_part(t, left, 0), code_part(t, right, 0), node);
    for (size_t i = 1; i < joined.part_count; i++)
        all = code_infix(t, PREC_AND, BOOLEAN_TYPE, all, "and",
                         equal(t, code_part(t, left, i), code_part(t, right, i), node));
    return all;
}

static struct code order(struct translator *t, const struct node *node)
{
    struct code left = translate_integer(t, node->left), right = translate_integer(t, node->right);
    convert(t, &left, &right);
    if (!(is_wide_unsigned(left.type) || is_wide_unsigned(right.type)) ||
        (left.type.is_nonnegative && right.type.is_nonnegative))
        return code_infix(t, PREC_COMPARE, BOOLEAN_TYPE, left, node->text, right);

    bool or_equal = node->text[1] == '=', is_swapped = (node->text[0] == '>') != or_equal;
    struct code below = is_swapped ? call(t, BOOLEAN_TYPE, "math.ult", right, left)
                                   : call(t, BOOLEAN_TYPE, "math.ult", left, right);
    return or_equal ? code_negation(t, below) : below;
}

struct code translate_binary(struct translator *t, const struct node *node)
{
    static const char *const orders[] = { "<", "<=", ">", ">=", NULL };
    bool is_and = same_string(node->text, "&&");
    if (is_and || same_string(node->text, "||")) {
        struct code left = translate_condition(t, node->left);
        t->effects++;
        return code_infix(t, is_and ? PREC_AND : PREC_OR, BOOLEAN_TYPE, left, is_and ? "and" : "or",
                          translate_condition(t, node->right));
    }
    if (same_string(node->text, "==") || same_string(node->text, "!=")) {
        struct code left = translate_operand(t, node->left);
        struct code code = equal(t, left, translate_operand(t, node->right), node);
        return *node->text == '=' ? code : code_negation(t, code);
    }
    if (is_listed(node->text, orders))
        return order(t, node);
    return translate_arithmetic(t, node->text, translate_integer(t, node->left), node->right);
}
