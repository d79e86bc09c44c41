/* Reading and comparing strings and bytes. */
#include "runtime/oneliner/translator.h"

static struct code read_string(struct translator *t, struct code source, const struct node *node)
{
    const char *pointer = any_pointer(t, source, node);
    if (source.type.array)
        translator_fail(t, node->where, "buf() reads its bytes", "this array is not of characters");
    return code_new(t, PREC_ATOM, STRING_TYPE, t->settings.max_string ? "str(%s, %u)" : "str(%s)",
                    pointer, (unsigned)t->settings.max_string);
}

static struct code first_characters(struct translator *t, struct code string, struct code count)
{
    if (count.is_constant && string.type.size && count.number >= string.type.size - 1)
        return string;
    return code_new(t, PREC_ATOM, STRING_TYPE, "%s:sub(1, %s)", code_prefix(t, string), count.text);
}

static struct code default_length(struct translator *t)
{
    enum { PLY_LENGTH = 64 };
    return code_number(t, PLY_LENGTH, "");
}

struct code translate_string(struct translator *t, const struct node *node)
{
    if (is_call_of(node, "mem"))
        return call_str(t, node);
    struct code code = translate_operand(t, node);
    return code.type.kind == TYPE_STRING ? code : read_string(t, code, node);
}

/* `str($1)` is the argument's own text, and `str($1 + 1)` that without its first character. */
static const char *argument_text(struct translator *t, const struct node *node)
{
    uint64_t skipped = 0;
    if (node->kind == NODE_BINARY && *node->text == '+' && node->right->kind == NODE_NUMBER) {
        skipped = node->right->number;
        node = node->left;
    }
    if (node->kind != NODE_PARAMETER)
        return NULL;
    const char *text = node->number ? syntax_argument(t->request->arguments, node->number)
                                    : translate_parameter(t, node).text;
    return text && skipped < strlen(text) ? text + skipped : "";
}

struct code call_str(struct translator *t, const struct node *call)
{
    const struct node *node = argument_of(call, 0), *length = optional_argument(call, 1);
    const char *text = argument_text(t, node);
    struct code source = text ? code_string(t, text) : translate_operand(t, node);
    if (!length)
        return source.type.kind == TYPE_STRING ? source : read_string(t, source, node);
    struct code count = translate_integer(t, length);
    if (source.type.kind == TYPE_STRING)
        return first_characters(t, source, count);
    return code_new(t, PREC_ATOM, STRING_TYPE, "strn(%s, %s)", any_pointer(t, source, node),
                    count.text);
}

struct code call_buf(struct translator *t, const struct node *call)
{
    const struct type type = { TYPE_LABEL, .maker = "buf" };
    const struct node *node = argument_of(call, 0), *length = optional_argument(call, 1);
    struct code source = translate_operand(t, node);
    if (source.type.kind == TYPE_STRING && !source.address)
        return length ? first_characters(t, source, translate_integer(t, length)) : source;
    const char *pointer = any_pointer(t, source, node);
    if (!length && source.type.kind == TYPE_OBJECT)
        return code_new(t, PREC_ATOM, type, "buf(%s)", pointer);
    if (!length && source.type.kind != TYPE_STRING && is_call_of(call, "buf"))
        translator_fail(t, call->where, "for example: buf(arg1, 16)",
                        "`buf` needs a length for a pointer");
    struct code count = length                            ? translate_integer(t, length)
                        : source.type.kind == TYPE_STRING ? code_number(t, source.type.size, "")
                                                          : default_length(t);
    return code_new(t, PREC_ATOM, type, "buf(%s, %s)", pointer, count.text);
}

struct code call_strcmp(struct translator *t, const struct node *call)
{
    struct code a = translate_string(t, argument_of(call, 0)),
                b = translate_string(t, argument_of(call, 1));
    struct code differs = code_equality(t, a, false, b);
    struct code code =
        code_new(t, PREC_OR, SIGNED_TYPE, "%s and 0 or %s and -1 or 1", differs.falsity,
                 code_infix(t, PREC_COMPARE, BOOLEAN_TYPE, a, "<", b).text);
    code.truth = differs.truth;
    code.falsity = differs.falsity;
    return code;
}

/* As in bpftrace, it gives only 0 or 1. */
struct code call_strncmp(struct translator *t, const struct node *call)
{
    struct code a = translate_string(t, argument_of(call, 0)),
                b = translate_string(t, argument_of(call, 1));
    struct code count = translate_integer(t, argument_of(call, 2));
    return code_equality(t, first_characters(t, a, count), false, first_characters(t, b, count));
}

struct code call_strcontains(struct translator *t, const struct node *call)
{
    struct code haystack = translate_string(t, argument_of(call, 0));
    return code_new(t, PREC_ATOM, BOOLEAN_TYPE, "%s:find(%s, 1, true)", code_prefix(t, haystack),
                    translate_string(t, argument_of(call, 1)).text);
}
