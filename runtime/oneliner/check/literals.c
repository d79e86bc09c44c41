/* Numbers, strings, the macros that stand for one, and the program's arguments. */
#include "runtime/oneliner/check/checker.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

static const struct expr *number_as_spelt(struct checker *c, uint64_t number, const char *spelling)
{
    struct expr literal = number_literal(number);
    literal.is_hex = starts_with(spelling, "0x") || starts_with(spelling, "0X");
    return expr_new(c, literal);
}

/* NULL if too many of the script's locals are macros already. */
static const struct binding *macro_binding(struct checker *c, const struct node *node,
                                           const struct expr *value)
{
    /* The addresses are compared, because a name can be defined again with another value. */
    vec_each (macro, &c->program->macros)
        if ((*macro)->name == node->macro)
            return *macro;
    if (c->program->macros.count == MOST_LOCALS / 2)
        return NULL;
    struct binding *macro = add_global(c, "", node->macro, node->where);
    macro->type = value->type;
    /* The next pass reuses the node itself. */
    macro->value = arena_copy(c->arena, value, sizeof *value);
    vec_push(c->arena, &c->program->macros, macro);
    return macro;
}

/* A macro for one literal keeps its name. */
const struct expr *check_literal(struct checker *c, const struct node *node)
{
    const struct expr *value = node->kind == NODE_NUMBER
                                   ? number_as_spelt(c, node->number, node->text)
                                   : expr_string(c, node->text);
    const struct binding *macro = node->macro ? macro_binding(c, node, value) : NULL;
    if (!macro)
        return value;
    return expr_new(c, (struct expr){ EXPR_MACRO, value->type, .binding = macro,
                                      .is_constant = value->is_constant, .number = value->number });
}

/* As in bpftrace, a number stands for itself, and a missing argument for 0. */
const struct expr *check_parameter(struct checker *c, const struct node *node)
{
    char *const *arguments = c->request->arguments;
    if (node->number == 0) {
        uint64_t count = 0;
        while (arguments && arguments[count])
            count++;
        return expr_number(c, count);
    }
    const char *text = syntax_argument(arguments, node->number);
    return text ? value_of_text(c, text) : expr_number(c, 0);
}

const struct expr *value_of_text(struct checker *c, const char *text)
{
    bool is_negative = *text == '-';
    const char *digits = is_negative ? text + 1 : text;
    char *end;
    errno = 0;
    uint64_t number = strtoull(digits, &end, 0);
    if (!isdigit((unsigned char)*digits) || *end || errno)
        return expr_string(c, text);
    const struct expr *magnitude = number_as_spelt(c, number, digits);
    return is_negative ? expr_minus(c, magnitude) : magnitude;
}

const char *literal_argument(struct checker *c, const struct node *call, size_t index,
                             const char *example)
{
    const struct node *node = argument_of(call, index);
    if (is_call_of(node, "str") && node->items.count == 1)
        node = argument_of(node, 0);
    /* A macro that gives a literal. */
    while (node->kind == NODE_EXPANSION && node->left->ends_in_value &&
           node->left->items.count == 1)
        node = argument_of(node->left, 0);
    const char *text = NULL;
    if (node->kind == NODE_STRING)
        text = node->text;
    else if (node->kind == NODE_PARAMETER)
        text = syntax_argument(c->request->arguments, node->number);
    if (!text)
        check_fail(c, node->where, for_example(c, example), "`%s` takes a string in quotes here",
                   call->text);
    return text;
}
