/* Blocks, branches and loops. */
#include "runtime/oneliner/check/checker.h"

/* Stands for a statement that must wait for a later pass. */
static struct stmt left_out(const struct checker *c, const struct node *node)
{
    assert(!c->is_final);
    return (struct stmt){ STMT_NOTHING, .where = node->where };
}

/* A test that must wait does not hold up the statements that it guards. */
const struct expr *check_test(struct checker *c, const struct node *test)
{
    return must_wait(c, test) ? NULL : check_condition(c, test);
}

static struct stmt check_arm(struct checker *c, const struct node *arm)
{
    struct stmt branch = { STMT_IF, arm->where, .test_where = arm->condition->where };
    branch.value = check_test(c, arm->condition);
    branch.body = check_block(c, arm->left);
    return branch;
}

static struct stmt check_if(struct checker *c, const struct node *node)
{
    struct stmt first = check_arm(c, node), *last = &first;
    vec_each (arm, &node->items) {
        struct stmt *next = stmt_new(c, check_arm(c, *arm));
        last->otherwise = next;
        last = next;
    }
    if (node->right) {
        last->has_else = true;
        last->else_where = node->right->where;
        last->otherwise = check_block(c, node->right);
    }
    return first;
}

static struct stmt check_loop(struct checker *c, enum stmt_kind kind, const struct node *node,
                              const struct expr *value)
{
    return (struct stmt){ kind,
                          node->where,
                          .test_where = node->condition->where,
                          .value = value,
                          .body = check_block(c, node->left),
                          .has_continue = node->has_continue };
}

static bool bounds_loop(enum node_operator op)
{
    return op == OPERATOR_AND || op == OPERATOR_UNEQUAL || op == OPERATOR_LESS ||
           op == OPERATOR_LESS_OR_EQUAL || op == OPERATOR_GREATER ||
           op == OPERATOR_GREATER_OR_EQUAL;
}

/* A handler's loop is stopped after a number of rounds, and its test shows how many it means. */
static void note_rounds(struct checker *c, const struct node *test)
{
    int64_t rounds = 0;
    if (test->kind == NODE_NUMBER || test->kind == NODE_PARAMETER) {
        rounds = check_expression(c, test)->number;
    } else if (test->kind == NODE_VARIABLE) {
        rounds = variable_named(c, test)->largest_constant;
    } else if (test->kind == NODE_ASSIGN) {
        note_rounds(c, test->left);
    } else if (test->kind == NODE_CHAIN && bounds_loop(test->op)) {
        note_rounds(c, test->left);
        vec_each (operation, &test->items)
            note_rounds(c, (*operation)->right);
    }
    if (rounds > c->clause->needs.rounds && rounds < MOST_ROUNDS)
        c->clause->needs.rounds = rounds;
}

static struct stmt check_while(struct checker *c, const struct node *node)
{
    note_rounds(c, node->condition);
    return check_loop(c, STMT_WHILE, node, check_test(c, node->condition));
}

static struct stmt check_unroll(struct checker *c, const struct node *node)
{
    if (must_wait(c, node->condition))
        return left_out(c, node);
    const struct expr *count = check_integer(c, node->condition);
    if (!count->is_constant || count->number < 1)
        check_fail(c, node->condition->where, "`while` takes any condition",
                   "`unroll` takes a constant above 0");
    return check_loop(c, STMT_UNROLL, node, count);
}

static const struct binding *open_loop_variable(struct checker *c, struct variable **variable,
                                                const struct node *pair, const char *role,
                                                struct type type)
{
    if (!*variable)
        *variable = add_variable(c, arena_printf(c->arena, "%s_%s", pair->text, role), pair->where);
    (*variable)->value.binding->type = type;
    (*variable)->owner = c->captures;
    return (*variable)->value.binding;
}

static struct stmt check_for_in_place(struct checker *c, const struct node *node)
{
    const struct map_facts *map = map_argument(c, node, node->condition);
    if (must_wait(c, node->condition))
        return left_out(c, node);
    const struct binding *binding = map->value.binding;
    struct type value = map_value_type(c, map, node->condition);
    struct type key = binding->key.kind == TYPE_UNKNOWN ? map->learnt_key : binding->key;
    if (key.part_count == 0 && c->is_final)
        check_fail(c, node->condition->where, "read its one value", "@%s has no keys",
                   binding->name);
    if (key.part_count == 0)
        return left_out(c, node);
    if (key.part_count == 1)
        key = key.parts[0];

    struct variable *pair = variable_named(c, node->right);
    const struct binding *loop_key =
        open_loop_variable(c, &pair->loop_key, node->right, "key", key);
    const struct binding *loop_value =
        open_loop_variable(c, &pair->loop_value, node->right, "value", value);
    struct stmt loop = check_loop(c, STMT_FOR, node, NULL);
    loop.binding = binding;
    loop.loop_key = loop_key;
    loop.loop_value = loop_value;
    return loop;
}

static struct stmt check_for_each(struct checker *c, const struct node *node)
{
    if (must_wait(c, node->condition))
        return left_out(c, node);
    const struct expr *iterator = check_list_entries(c, node->condition);
    struct variable *entry = variable_named(c, node->right);
    entry->owner = c->captures;
    learn_type(c, &entry->value, iterator->left->type, node->right->where);
    struct stmt loop = check_loop(c, STMT_FOR_EACH, node, iterator);
    loop.loop_value = entry->value.binding;
    return loop;
}

static struct stmt check_for(struct checker *c, const struct node *node)
{
    if (node->condition->kind != NODE_MAP && node->condition->kind != NODE_CALL)
        check_fail(c, node->condition->where, NULL, "`for` goes over a map or over list_entries()");
    if (node->condition->kind == NODE_CALL)
        return check_for_each(c, node);
    c->clause->needs.user = true;
    return check_in_user_space(c, node, "list", node->condition->text, check_for_in_place);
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
        return check_if(c, node);
    case NODE_WHILE:
        return check_while(c, node);
    case NODE_UNROLL:
        return check_unroll(c, node);
    case NODE_FOR:
        return check_for(c, node);
    case NODE_RETURN:
        refuse_in_stream(c, node);
        return (struct stmt){ STMT_RETURN, .where = node->where };
    case NODE_BREAK:
        return (struct stmt){ STMT_BREAK, .where = node->where };
    case NODE_CONTINUE:
        return (struct stmt){ STMT_CONTINUE, .where = node->where };
    default:
        return check_simple(c, node);
    }
}

const struct stmt *check_block(struct checker *c, const struct node *block)
{
    assert(block->kind == NODE_BLOCK);
    const struct node **partners = find_drains(c, block);
    const struct stmt *first = NULL, **link = &first;
    for (size_t i = 0; i < block->items.count; i++) {
        c->partner = partners ? partners[i] : NULL;
        struct stmt *statement = stmt_new(c, check_statement(c, block->items.items[i]));
        *link = statement;
        link = &statement->next;
    }
    return first;
}
