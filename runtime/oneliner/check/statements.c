/* Statements, by the kind of their node, and branches. */
#include "runtime/oneliner/check/checker.h"

struct stmt left_out(const struct checker *c, const struct node *node)
{
    assert(!c->is_final);
    return (struct stmt){ STMT_NOTHING, .where = node->where };
}

/* Whether a block's value can be typed shows only in the middle of its statement. */
static struct stmt check_or_postpone(struct checker *c, const struct node *node,
                                     statement_rule *rule)
{
    jmp_buf postponed, *outer = c->postponed;
    struct captures *captures = c->captures;
    bool was_in_macro = c->is_in_macro;
    if (setjmp(postponed)) {
        c->postponed = outer;
        c->captures = captures;
        c->is_in_macro = was_in_macro;
        return left_out(c, node);
    }
    c->postponed = &postponed;
    struct stmt checked = rule(c, node);
    c->postponed = outer;
    return checked;
}

static struct stmt check_test_now(struct checker *c, const struct node *test)
{
    return (struct stmt){ .value = must_wait(c, test) ? NULL : check_condition(c, test) };
}

/* A test that must wait does not hold up the statements that it guards. */
const struct expr *check_test(struct checker *c, const struct node *test)
{
    return check_or_postpone(c, test, check_test_now).value;
}

static struct stmt check_statement(struct checker *c, const struct node *node);

/* An arm of `c ? print(a) : print(b)` is no block. */
static const struct stmt *check_body(struct checker *c, const struct node *node)
{
    if (node->kind == NODE_BLOCK)
        return check_block(c, node);
    c->partner = NULL;
    return stmt_new(c, check_or_postpone(c, node, check_statement));
}

static struct stmt check_if(struct checker *c, const struct node *node)
{
    struct stmt first = { STMT_NOTHING, .where = node->where }, *last = NULL;
    const struct node *otherwise = node->right;
    for (size_t i = 0; i <= node->items.count; i++) {
        const struct node *arm = arm_of(node, i);
        struct stmt branch = { STMT_IF, arm->where, .test_where = arm->condition->where };
        branch.value = check_test(c, arm->condition);
        int outcome = decide_test(node, arm->condition, branch.value);
        if (outcome == 0)
            continue;
        if (outcome == 1) {
            otherwise = branch.value ? arm->left : NULL;
            break;
        }
        branch.body = check_body(c, arm->left);
        struct stmt *next = last ? stmt_new(c, branch) : &first;
        *next = branch;
        if (last)
            last->otherwise = next;
        last = next;
    }
    if (otherwise && !last)
        return (struct stmt){ STMT_BLOCK, otherwise->where, .body = check_body(c, otherwise) };
    if (otherwise) {
        last->has_else = true;
        last->else_where = otherwise->where;
        last->otherwise = check_body(c, otherwise);
    }
    return first;
}

static struct stmt check_discard(struct checker *c, const struct node *node)
{
    if (must_wait(c, node))
        return left_out(c, node);
    const struct expr *value = check_operand(c, node);
    return (struct stmt){ value->has_effects ? STMT_DISCARD : STMT_NOTHING, node->where,
                          .value = value };
}

/* A value that is not used is mostly a slip, but a macro may serve both as a value and as a
 * statement. */
static struct stmt check_unused(struct checker *c, const struct node *node)
{
    if (c->is_in_macro || is_as_bpftrace(c))
        return check_discard(c, node);
    if (node->kind != NODE_CALL)
        check_fail(c, node->where, "for example: @[comm] = count()",
                   "a statement assigns to a @map or a $variable, or calls a function");
    if (must_wait(c, node))
        return left_out(c, node);
    check_operand(c, node);
    check_fail(c, node->where, "assign it to a @map or a $variable",
               "the result of `%s` is not used", node->text);
}

static struct stmt check_simple(struct checker *c, const struct node *node)
{
    /* The type that a `let` gives holds for later assignments, even if its own value must wait. */
    if (node->kind == NODE_LET)
        variable_named(c, node->left)->declared_type = node->condition;
    if (must_wait(c, node))
        return left_out(c, node);
    if (node->kind == NODE_CALL)
        return check_call_statement(c, node);
    assert(node->kind == NODE_ASSIGN || node->kind == NODE_LET);
    if (node->left->kind == NODE_MAP)
        return check_row_store(c, node);
    return check_variable_store(c, node);
}

static struct stmt check_statement(struct checker *c, const struct node *node)
{
    switch (node->kind) {
    case NODE_IF:
    case NODE_CHOICE:
        return check_if(c, node);
    case NODE_WHILE:
        return check_while(c, node);
    case NODE_UNROLL:
        return check_unroll(c, node);
    case NODE_FOR:
        return check_for(c, node);
    case NODE_BLOCK:
    case NODE_EXPANSION:
        return check_block_statement(c, node);
    case NODE_DISCARD:
        if (node->left->kind == NODE_EXPANSION || is_call_of(node->left, "delete"))
            return check_statement(c, node->left);
        return check_discard(c, node->left);
    case NODE_RETURN:
        refuse_in_stream(c, node);
        return (struct stmt){ STMT_RETURN, .where = node->where };
    case NODE_BREAK:
        return (struct stmt){ STMT_BREAK, .where = node->where };
    case NODE_CONTINUE:
        return (struct stmt){ STMT_CONTINUE, .where = node->where };
    case NODE_CALL:
        return gives_value(c, node) ? check_unused(c, node) : check_simple(c, node);
    case NODE_ASSIGN:
    case NODE_LET:
        return check_simple(c, node);
    default:
        return check_unused(c, node);
    }
}

const struct stmt *check_block(struct checker *c, const struct node *block)
{
    return check_statements(c, block, block->items.count);
}

const struct stmt *check_statements(struct checker *c, const struct node *block, size_t count)
{
    assert(block->kind == NODE_BLOCK);
    const struct node **partners = find_drains(c, block);
    const struct stmt *first = NULL, **link = &first;
    for (size_t i = 0; i < count; i++) {
        c->partner = partners ? partners[i] : NULL;
        struct stmt *statement =
            stmt_new(c, check_or_postpone(c, block->items.items[i], check_statement));
        *link = statement;
        link = &statement->next;
    }
    return first;
}
