/* The rules for reading and comparing strings and bytes. */
#include "runtime/oneliner/check/checker.h"

#include <inttypes.h>

/* A tracepoint's string of any length, of which a plain read takes MAX_STRING characters. */
static bool is_long_argument(const struct expr *value)
{
    return value->kind == EXPR_ARGUMENT && value->type.kind == TYPE_STRING && !value->type.size;
}

/* `max_strlen` limits a length that is not a constant. `length` may be NULL. */
static const struct expr *read_with_length(struct checker *c, enum builtin_id function,
                                           const struct expr *pointer, const struct expr *length)
{
    uint64_t longest = c->program->settings.max_string;
    expr_list arguments = { 0 };
    vec_push(c->arena, &arguments, pointer);
    if (length)
        vec_push(c->arena, &arguments, length);
    if (length && !length->is_constant && longest > MAX_STRING)
        vec_push(c->arena, &arguments, expr_number(c, longest));
    struct type type = result_type(c, &builtins[function]);
    if (is_as_ply(c) && length && length->is_constant)
        type.size = (unsigned)length->number;
    return expr_call_list(c, builtins[function].name, type, arguments);
}

const struct expr *as_string(struct checker *c, const struct expr *value, const struct node *node)
{
    uint64_t longest = c->program->settings.max_string;
    if (is_long_argument(value) && longest > MAX_STRING)
        return expr_call(c, BUILTIN_str, STRING_TYPE, value, expr_number(c, longest));
    if (value->type.kind == TYPE_STRING)
        return value;
    const struct expr *pointer = as_readable(c, value, node);
    if (value->type.array)
        check_fail(c, node->where, "buf() reads its bytes", "this array is not of characters");
    return expr_call(c, BUILTIN_str, STRING_TYPE, pointer,
                     longest ? expr_number(c, longest) : NULL);
}

/* Where a string is wanted, ply's mem() reads one. */
const struct expr *check_string(struct checker *c, const struct node *node)
{
    if (is_call_of(node, "mem") && node->items.count > 0)
        return rule_str(c, node);
    return as_string(c, check_operand(c, node), node);
}

static const struct expr *first_characters(struct checker *c, const struct expr *string,
                                           const struct expr *count)
{
    unsigned size = string->type.size;
    if (count->is_constant && size && count->number >= size - 1)
        return string;
    return expr_pair(c, EXPR_PREFIX, STRING_TYPE, string, count);
}

/* `str($1)` is the argument's own text, and `str($1 + 1)` is that text without its first character.
 * NULL if the node has neither form. */
static const char *argument_text(struct checker *c, const struct node *node)
{
    uint64_t skipped = 0;
    bool is_sum = node->kind == NODE_CHAIN && node->op == OPERATOR_ADD && node->items.count == 1;
    if (is_sum && node->items.items[0]->right->kind == NODE_NUMBER) {
        skipped = node->items.items[0]->right->number;
        node = node->left;
    }
    if (node->kind != NODE_PARAMETER)
        return NULL;
    const char *text = syntax_argument(c->request->arguments, node->number);
    if (node->number == 0)
        text = arena_printf(c->arena, "%" PRId64, check_parameter(c, node)->number);
    return text && skipped < strlen(text) ? text + skipped : "";
}

const struct expr *rule_str(struct checker *c, const struct node *call)
{
    const struct node *node = argument_of(call, 0), *length = optional_argument(call, 1);
    const char *text = argument_text(c, node);
    const struct expr *source = text ? expr_string(c, text) : check_sequence_result(c, node);
    if (!source)
        source = check_operand(c, node);
    if (!length)
        return as_string(c, source, node);
    const struct expr *count = check_integer(c, length);
    if (is_long_argument(source) && count->is_constant && count->number > MAX_STRING)
        return expr_call(c, BUILTIN_str, STRING_TYPE, source, count);
    if (source->type.kind == TYPE_STRING)
        return first_characters(c, source, count);
    return read_with_length(c, BUILTIN_strn, as_readable(c, source, node), count);
}

/* NULL if Lua's buf() can take the length from the source's type. */
static const struct expr *buf_length(struct checker *c, const struct node *call, struct type source)
{
    enum { PLY_LENGTH = 64 };
    const struct node *length = optional_argument(call, 1);
    if (length)
        return check_integer(c, length);
    if (source.kind == TYPE_OBJECT)
        return NULL;
    if (source.kind == TYPE_STRING)
        return expr_number(c, source.size);
    if (!is_call_of(call, "mem"))
        check_fail(c, call->where, "for example: buf(arg1, 16)",
                   "`buf` needs a length for a pointer");
    return expr_number(c, PLY_LENGTH);
}

const struct expr *rule_buf(struct checker *c, const struct node *call)
{
    const struct node *node = argument_of(call, 0), *length = optional_argument(call, 1);
    const struct expr *source = check_sequence_result(c, node);
    source = without_text_read(source ? source : check_operand(c, node));
    if (source->type.kind == TYPE_STRING && !source->held) {
        const struct expr *text =
            length ? first_characters(c, source, check_integer(c, length)) : source;
        return is_as_bpftrace(c)
                   ? expr_wrap(c, EXPR_RETYPE, result_type(c, &builtins[BUILTIN_buf]), text)
                   : text;
    }
    const struct expr *pointer = as_readable(c, source, node);
    return read_with_length(c, BUILTIN_buf, pointer, buf_length(c, call, source->type));
}

const struct expr *rule_strcmp(struct checker *c, const struct node *call)
{
    const struct expr *left = check_string(c, argument_of(call, 0));
    return expr_pair(c, EXPR_STRCMP, SIGNED_TYPE, left, check_string(c, argument_of(call, 1)));
}

/* As in bpftrace, strncmp() gives only 0 or 1. */
const struct expr *rule_strncmp(struct checker *c, const struct node *call)
{
    const struct expr *left = check_string(c, argument_of(call, 0));
    const struct expr *right = check_string(c, argument_of(call, 1));
    const struct expr *count = check_integer(c, argument_of(call, 2));
    left = first_characters(c, left, count);
    right = first_characters(c, right, count);
    const struct expr *differ =
        expr_not(c, expr_binary(c, BOOLEAN_TYPE, left, OPERATOR_EQUAL, right));
    return is_as_bpftrace(c) ? as_integer_type(c, boolean_as_integer(c, differ), 8, true) : differ;
}

const struct expr *rule_strcontains(struct checker *c, const struct node *call)
{
    const struct expr *whole = check_string(c, argument_of(call, 0));
    return expr_pair(c, EXPR_CONTAINS, BOOLEAN_TYPE, whole, check_string(c, argument_of(call, 1)));
}
