/* `while`, `unroll`, and each kind of `for`. */
#include "runtime/oneliner/check/checker.h"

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

static void note_most_rounds(struct checker *c, int64_t rounds)
{
    if (rounds > c->clause->needs.rounds && rounds < MOST_ROUNDS)
        c->clause->needs.rounds = rounds;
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
    note_most_rounds(c, rounds);
}

struct stmt check_while(struct checker *c, const struct node *node)
{
    note_rounds(c, node->condition);
    return check_loop(c, STMT_WHILE, node, check_test(c, node->condition));
}

struct stmt check_unroll(struct checker *c, const struct node *node)
{
    if (must_wait(c, node->condition))
        return left_out(c, node);
    const struct expr *count = check_integer(c, node->condition);
    int64_t rounds;
    if (!fold_number(count, &rounds) || rounds < 1)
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
    (*variable)->value.binding->scope = pair->scope;
    (*variable)->owner = c->captures;
    return (*variable)->value.binding;
}

/* The flat key of a program that has no records or arrays in it is as the first release gave it. */
static bool has_structure(struct type type)
{
    for (size_t i = 0; i < type.part_count; i++)
        if (has_structure(type.parts[i]))
            return true;
    return type.names || type.is_array;
}

static struct stmt check_for_in_place(struct checker *c, const struct node *node)
{
    struct map_facts *map = map_argument(c, node, node->condition);
    if (must_wait(c, node->condition))
        return left_out(c, node);
    const struct binding *binding = map->value.binding;
    struct type value = map_value_type(c, map, node->condition);
    bool has_key = binding->key.kind != TYPE_UNKNOWN;
    struct type key = has_key ? binding->key : map->learnt_key;
    if (key.part_count == 0 && c->is_final)
        check_fail(c, node->condition->where, "read its one value", "@%s has no keys",
                   binding->name);
    if (key.part_count == 0)
        return left_out(c, node);
    if (key.part_count == 1)
        key = key.parts[0];
    if (!in_user_space(c)) {
        note_read(c, map);
        note_most_rounds(c, MOST_LISTED_ROWS);
    }

    struct variable *pair = variable_named(c, node->right);
    struct type written = has_key ? map->written_key : map->learnt_written_key;
    pair->written_key = has_structure(written) || is_as_bpftrace(c) ? written : key;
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

/* A loop that only prints is left to user space, which has the rows in order. */
static struct stmt check_for_rows(struct checker *c, const struct node *node)
{
    struct variable *pair = variable_named(c, node->right);
    c->clause->needs.user = true;
    if (pair->loop_computes || in_user_space(c))
        return check_for_in_place(c, node);
    c->streamed_loop = pair;
    struct stmt send =
        check_in_user_space(c, node, "list", node->condition->text, check_for_in_place);
    c->streamed_loop = NULL;
    return send;
}

static struct stmt check_counted(struct checker *c, enum stmt_kind kind, const struct node *node,
                                 const struct expr *value, struct type type)
{
    struct variable *variable = variable_named(c, node->right);
    variable->owner = c->captures;
    learn_type(c, &variable->value, type, node->right->where);
    struct stmt loop = check_loop(c, kind, node, value);
    loop.loop_value = variable->value.binding;
    return loop;
}

static struct stmt check_range(struct checker *c, const struct node *node)
{
    const struct node *range = node->condition;
    const struct expr *first = check_integer(c, range->left), *end = check_integer(c, range->right);
    struct type type = SIGNED_TYPE;
    type.is_nonnegative = first->type.is_nonnegative;
    note_rounds(c, range->right);
    const struct expr *last =
        end->kind == EXPR_NUMBER && !end->passed && end->number > 0
            ? expr_number(c, (uint64_t)end->number - 1)
            : expr_binary(c, SIGNED_TYPE, end, OPERATOR_SUBTRACT, expr_number(c, 1));
    struct stmt loop = check_counted(c, STMT_RANGE, node, first, type);
    loop.key = last;
    return loop;
}

struct stmt check_for(struct checker *c, const struct node *node)
{
    const struct node *subject = node->condition;
    if (subject->kind == NODE_MAP)
        return check_for_rows(c, node);
    if (subject->kind != NODE_RANGE && !is_call_of(subject, "list_entries"))
        check_fail(c, subject->where, "for example: for ($kv : @bytes), or for ($i : 0..10)",
                   "`for` goes over a map, a range or list_entries()");
    if (must_wait(c, subject))
        return left_out(c, node);
    if (subject->kind == NODE_RANGE)
        return check_range(c, node);
    const struct expr *iterator = check_list_entries(c, subject);
    return check_counted(c, STMT_FOR_EACH, node, iterator, iterator->left->type);
}
