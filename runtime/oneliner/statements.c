/* Blocks, branches and loops. */
#include "runtime/oneliner/translator.h"

static void write_condition(struct translator *t, struct node *test)
{
    write_line(t, test->where, "%s", translate_condition(t, test).text);
}

/* A test that must wait for a later pass does not hold up the statements that it guards. */
void write_test(struct translator *t, const char *before, struct node *test, const char *after)
{
    size_t position = t->out->count;
    attempt(t, write_condition, test);
    struct line *line = t->out->count > position ? &t->out->items[position] : NULL;
    if (line)
        line->text = arena_printf(t->arena, "%s %s %s", before, line->text, after);
}

static void write_if(struct translator *t, struct node *node)
{
    for (const char *keyword = "if";; keyword = "elseif") {
        write_test(t, keyword, node->condition, "then");
        write_block(t, node->left);
        const struct node *rest = node->right;
        if (!rest || rest->items.count != 1 || rest->items.items[0]->kind != NODE_IF)
            break;
        node = rest->items.items[0];
    }
    if (node->right) {
        write_line(t, node->right->where, "else");
        write_block(t, node->right);
    }
    write_line(t, node->where, "end");
}

static void write_loop_body(struct translator *t, const struct node *loop)
{
    loop->left->has_continue = loop->has_continue;
    write_block(t, loop->left);
    if (loop->has_continue)
        write_line(t, loop->where, "  ::continue::");
    write_line(t, loop->where, "end");
}

/* A handler's loop is stopped after a number of rounds, and its test shows how many it means. */
static void note_rounds(struct translator *t, const struct node *test)
{
    bool is_constant = test->kind == NODE_NUMBER || test->kind == NODE_PARAMETER;
    int64_t rounds = is_constant ? translate_expression(t, test).number
                     : test->kind == NODE_VARIABLE
                         ? variable_binding(t, test->variable)->largest_constant
                         : 0;
    if (rounds > t->handler->needs.rounds && rounds < MOST_ROUNDS)
        t->handler->needs.rounds = rounds;
    if (test->kind == NODE_ASSIGN)
        note_rounds(t, test->left);
    if (test->kind == NODE_BINARY &&
        is_listed(test->text, (const char *[]){ "&&", "<", "<=", ">", ">=", "!=", NULL })) {
        note_rounds(t, test->left);
        note_rounds(t, test->right);
    }
}

static void write_unroll(struct translator *t, const struct node *node)
{
    struct code count = translate_integer(t, node->condition);
    if (!count.is_constant || count.number < 1)
        translator_fail(t, node->condition->where, "`while` takes any condition",
                        "`unroll` takes a constant above 0");
    write_line(t, node->where, "for _ = 1, %s do", count.text);
    write_loop_body(t, node);
}

static struct binding *loop_variable(struct translator *t, const struct node *variable,
                                     struct binding *binding, const char *role, struct type type)
{
    if (!binding)
        binding = binding_local(t, arena_printf(t->arena, "%s_%s", variable->text, role),
                                variable->where);
    binding->known.type = binding->learnt.type = type;
    binding->owner = t->capture;
    return binding;
}

static void write_for(struct translator *t, struct node *node)
{
    struct binding *map = map_argument(t, node, node->condition);
    struct binding *pair = variable_binding(t, node->right->variable);
    struct type value = map_value_type(t, map, node->condition);
    struct type key = map->known.key.kind ? map->known.key : map->learnt.key;
    if (!key.part_count && !t->is_learning)
        translator_fail(t, node->condition->where, "read its one value", "@%s has no keys",
                        map->name);
    if (!key.part_count)
        return;
    pair->key =
        loop_variable(t, node->right, pair->key, "key", key.part_count > 1 ? key : *key.parts);
    pair->row = loop_variable(t, node->right, pair->row, "value", value);
    write_line(t, node->where, "for %s, %s in pairs(%s) do", pair->key->lua_name,
               pair->row->lua_name, map->lua_name);
    write_loop_body(t, node);
}

static void write_jump(struct translator *t, const struct node *node)
{
    if (same_string(node->text, "return"))
        refuse_in_stream(t, node);
    write_line(t, node->where, "%s",
               same_string(node->text, "continue")                      ? "goto continue"
               : node->is_followed && same_string(node->text, "return") ? "do return end"
                                                                        : node->text);
}

static void write_statement(struct translator *t, struct node *node)
{
    switch (node->kind) {
    case NODE_IF:
        write_if(t, node);
        break;
    case NODE_WHILE:
        note_rounds(t, node->condition);
        write_test(t, "while", node->condition, "do");
        write_loop_body(t, node);
        break;
    case NODE_UNROLL:
        write_unroll(t, node);
        break;
    case NODE_FOR:
        t->handler->needs.user = true;
        write_in_user_space(t, node, arena_printf(t->arena, "list_%s", node->condition->text),
                            write_for);
        break;
    case NODE_JUMP:
        write_jump(t, node);
        break;
    case NODE_CALL:
        write_call(t, node);
        break;
    default:
        if (node->left->kind == NODE_MAP)
            map_assign(t, node);
        else if (node->kind != NODE_LET || node->right)
            write_line(t, node->where, "%s", variable_store(t, node));
        else
            variable_let(t, node);
    }
}

void write_block(struct translator *t, struct node *block)
{
    bool had_key = t->has_key;
    t->has_key = false;
    t->indent++;
    find_drains(t, block);
    for (size_t i = 0; i < block->items.count; i++) {
        struct node *statement = block->items.items[i];
        statement->is_followed = i + 1 < block->items.count || block->has_continue;
        attempt(t, write_statement, statement);
    }
    t->indent--;
    t->has_key = had_key;
}
