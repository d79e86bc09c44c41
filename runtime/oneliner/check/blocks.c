/* Blocks within a clause, as values and as statements. The body of a macro's call is one. */
#include "runtime/oneliner/check/checker.h"

static const struct binding *formal_binding(const struct checker *c, const struct node *formal)
{
    return c->mentions[formal->number].variable->value.binding;
}

const struct expr *note_passing(struct checker *c, const struct expr *value,
                                const struct passing *passing)
{
    if (!passing)
        return value;
    struct expr noted = *note_passing(c, value, passing->outer);
    struct passed passed = { formal_binding(c, passing->formal), noted.passed };
    noted.passed = c->is_final ? arena_copy(c->arena, &passed, sizeof passed) : NULL;
    return expr_new(c, noted);
}

/* NULL for a plain block. Only the writer needs them, so only the final pass has them. */
static const struct expansion_facts *facts_of(struct checker *c, const struct node *node)
{
    if (node->kind != NODE_EXPANSION || !c->is_final)
        return NULL;
    struct expansion_facts *facts = arena_new(c->arena, struct expansion_facts);
    facts->name = node->text;
    facts->scope = node->scope;
    facts->where = node->left->where;
    facts->jumps_out = node_jumps_out(node->left);
    vec_each (each, &node->items) {
        const struct node *given = (*each)->left;
        struct formal formal = { formal_binding(c, *each), NULL };
        if (given)
            formal.given = given->kind == NODE_MAP ? known_map_binding(c, given)
                                                   : variable_named(c, given)->value.binding;
        vec_push(c->arena, &facts->formals, formal);
    }
    return facts;
}

static const struct node *enter(struct checker *c, const struct node *node)
{
    c->is_in_macro |= node->kind == NODE_EXPANSION;
    return node->kind == NODE_EXPANSION ? node->left : node;
}

struct stmt check_block_statement(struct checker *c, const struct node *node)
{
    bool was_in_macro = c->is_in_macro;
    const struct stmt *body = check_block(c, enter(c, node));
    c->is_in_macro = was_in_macro;
    return (struct stmt){ STMT_BLOCK, node->where, .body = body, .expansion = facts_of(c, node) };
}

static void check_gives_value(struct checker *c, const struct node *node, const struct node *block)
{
    if (!block->ends_in_value && node != block)
        check_fail(c, node->where, "end its body in a value, without a `;`",
                   "the macro `%s` gives no value", node->text);
    if (!block->ends_in_value)
        check_fail(c, node->where, "end it in a value, without a `;`", "this block gives no value");
    if (node_jumps_out(block))
        check_fail(c, node->where, "assign the value in an `if` statement",
                   "what gives a value cannot also `return`, `break` or `continue`");
}

const struct expr *check_value_block(struct checker *c, const struct node *node)
{
    bool was_in_macro = c->is_in_macro;
    unsigned effects = c->effects;
    const struct node *block = enter(c, node);
    check_gives_value(c, node, block);
    const struct node *last = argument_of(block, block->items.count - 1);
    const struct stmt *body = check_statements(c, block, block->items.count - 1);
    if (must_wait(c, last))
        longjmp(*c->postponed, 1);
    const struct expr *value = check_operand(c, last);
    c->is_in_macro = was_in_macro;
    if (!body && node == block)
        return value;

    c->volatile_reads++;
    struct expr whole = { EXPR_BLOCK,
                          value->type,
                          .left = value,
                          .body = body,
                          .expansion = facts_of(c, node),
                          .has_c_type = value->has_c_type,
                          .has_effects = c->effects != effects };
    whole.is_constant = value->is_constant && !body;
    whole.number = value->number;
    return expr_new(c, whole);
}
