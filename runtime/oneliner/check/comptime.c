/* What is decided before tracing: `comptime`, the questions about a type, fail() and getopt(). */
#include "plugin/format/printf.h"
#include "runtime/oneliner/check/checker.h"

#include <inttypes.h>

const struct expr *check_comptime(struct checker *c, const struct node *node)
{
    const struct expr *value = check_expression(c, node->left);
    int64_t number;
    if (!fold_number(value, &number) && !fold_string(value))
        check_fail(c, node->where,
                   "it can use literals, the program's arguments, and questions such as is_str()",
                   "this is not known before tracing, so it cannot follow `comptime`");
    return value;
}

static bool is_failure(const struct node *node)
{
    return is_call_of(node, "fail");
}

/* A test that must wait gives 1, so that nothing after it is checked either. */
int decide_test(const struct node *branch, const struct node *test, const struct expr *value)
{
    int64_t number = 1;
    if (test->kind != NODE_COMPTIME && !node_contains(branch, is_failure))
        return -1;
    if (value && !fold_number(value, &number))
        return -1;
    return number ? 1 : 0;
}

struct stmt rule_fail(struct checker *c, const struct node *call)
{
    const char *rest = literal_argument(c, call, 0, "fail(\"give a pid\")");
    struct text message = { .arena = c->arena };
    struct printf_conversion next;
    for (size_t i = 1; i < call->items.count && (next = printf_next(rest)).start;
         i++, rest = next.end) {
        const struct expr *value = check_operand(c, argument_of(call, i));
        int64_t number;
        text_append(&message, rest, (size_t)(next.start - rest));
        if (fold_number(value, &number))
            text_printf(&message, "%" PRId64, number);
        else
            text_add(&message, fold_string(value) ? fold_string(value) : "?");
    }
    text_append(&message, rest, strcspn(rest, "\n"));
    check_fail(c, call->where, NULL, "%s", text_printable(c->arena, message.bytes));
}

const struct expr *rule_is_of_kind(struct checker *c, const struct node *call)
{
    struct type type = type_of_expression(c, argument_of(call, 0));
    bool is_integer = type.kind == TYPE_INTEGER && !type.is_flag;
    if (is_call_of(call, "is_str"))
        return expr_flag(c, type.kind == TYPE_STRING);
    if (is_call_of(call, "is_ptr"))
        return expr_flag(c, type.kind == TYPE_POINTER);
    if (is_call_of(call, "is_array"))
        return expr_flag(c, type.is_array || (type.kind == TYPE_OBJECT &&
                                              (type.array || type.target->kind == CTYPE_ARRAY)));
    return expr_flag(c, is_integer && (type.is_unsigned || is_call_of(call, "is_integer")));
}

const struct expr *rule_is_literal(struct checker *c, const struct node *call)
{
    struct needs needs = c->clause->needs;
    const struct expr *value = check_operand(c, argument_of(call, 0));
    int64_t number;
    c->clause->needs = needs;
    return expr_flag(c, fold_number(value, &number) || fold_string(value));
}

static const struct expr *flag_of_text(struct checker *c, const char *text, const struct node *call)
{
    static const char *const truths[] = { "true", "1", NULL }, *const lies[] = { "false", "0",
                                                                                 NULL };
    if (text && !is_listed(text, truths) && !is_listed(text, lies))
        check_fail(c, call->where, "it is true, false, 1 or 0", "the option `%s` cannot be `%s`",
                   argument_of(call, 0)->text, text);
    return expr_flag(c, !text || is_listed(text, truths));
}

/* The default gives the option its type. */
const struct expr *rule_getopt(struct checker *c, const struct node *call)
{
    const char *name = literal_argument(c, call, 0, "getopt(\"depth\", 10)"), *text = NULL;
    const struct node *given_default = optional_argument(call, 1);
    const struct expr *fallback =
        given_default ? check_operand(c, given_default) : expr_flag(c, false);
    int64_t number;
    if (given_default && !fold_number(fallback, &number) && !fold_string(fallback))
        check_fail(c, given_default->where, NULL, "an option's default is a literal");
    bool is_given = false;
    for (char *const *option = c->request->options; option && *option; option++)
        is_given |= syntax_names_option(*option, name, &text);
    if (!is_given)
        return fallback;
    if (fallback->type.is_flag)
        return flag_of_text(c, text, call);
    if (!text)
        check_fail(c, call->where, arena_printf(c->arena, "write --%s=VALUE", name),
                   "the option `%s` needs a value", name);
    if (fallback->type.kind == TYPE_STRING)
        return expr_string(c, text);
    const struct expr *value = value_of_text(c, text);
    if (value->type.kind != TYPE_INTEGER)
        check_fail(c, call->where, "give a whole number", "the option `%s` cannot be `%s`", name,
                   text);
    return value;
}
