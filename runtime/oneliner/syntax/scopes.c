/* Says which variable each `$name` is. In bpftrace 0.23 one lasts to the end of its block, and in
 * 0.17 to the end of its probe. So a name that is read outside its block is one variable for the
 * whole probe, and any other belongs to its block. */
#include "runtime/base/suggest.h"
#include "runtime/oneliner/syntax/parser.h"

typedef VEC(struct variable *) variable_list;

struct scopes {
    struct parser *p;
    struct clause *clause;
    variable_list visible, hoisted;
};

static struct variable *find(struct variable *const *list, size_t count, const char *name)
{
    while (count--)
        if (same_string(list[count]->first->text, name))
            return list[count];
    return NULL;
}

static void declare(struct scopes *s, struct node *node)
{
    if (s->clause->variables.count == MOST_NAMES)
        parser_fail(s->p, node->where, "use a map's keys instead, or write it in Lua",
                    "a probe can have at most %d variables", MOST_NAMES);
    node->variable = arena_new(s->p->arena, struct variable);
    node->variable->first = node;
    vec_push(s->p->arena, &s->clause->variables, node->variable);
    vec_push(s->p->arena, &s->visible, node->variable);
}

static void assign(struct scopes *s, struct node *node, bool is_always_new)
{
    node->variable = find(s->hoisted.items, s->hoisted.count, node->text);
    if (!node->variable && !is_always_new)
        node->variable = find(s->visible.items, s->visible.count, node->text);
    node->declares = !node->variable;
    if (node->declares)
        declare(s, node);
}

static void read_variable(struct scopes *s, struct node *node)
{
    node->variable = find(s->hoisted.items, s->hoisted.count, node->text);
    if (node->variable || (node->variable = find(s->visible.items, s->visible.count, node->text)))
        return;
    node->variable = find(s->clause->variables.items, s->clause->variables.count, node->text);
    if (node->variable) {
        node->variable->is_hoisted = true;
        vec_push(s->p->arena, &s->hoisted, node->variable);
        return;
    }
    struct suggestion nearest = { .wanted = node->text };
    vec_each (variable, &s->clause->variables)
        suggestion_offer(&nearest, (*variable)->first->text);
    parser_fail(s->p, node->where,
                nearest.best ? arena_printf(s->p->arena, "did you mean `$%s`?", nearest.best)
                             : "assign to it earlier in the same probe",
                "$%s has no value yet", node->text);
}

static void visit(struct scopes *s, struct node *node)
{
    if (!node)
        return;
    size_t visible = s->visible.count;
    if (node->kind == NODE_VARIABLE) {
        read_variable(s, node);
    } else if (node->kind == NODE_LET ||
               (node->kind == NODE_ASSIGN && !node->text && node->left->kind == NODE_VARIABLE)) {
        visit(s, node->right);
        assign(s, node->left, node->kind == NODE_LET);
    } else if (node->kind == NODE_FOR) {
        declare(s, node->right);
        visit(s, node->left);
    } else {
        visit(s, node->condition);
        visit(s, node->left);
        visit(s, node->right);
        vec_each (item, &node->items)
            visit(s, *item);
    }
    if (node->kind == NODE_BLOCK || node->kind == NODE_FOR)
        s->visible.count = visible;
}

/* The first walk only finds the names that outlive their blocks. */
void resolve_variables(struct parser *p, struct clause *clause)
{
    struct scopes scopes = { .p = p, .clause = clause };
    visit(&scopes, clause->predicate);
    visit(&scopes, clause->body);
    clause->variables.count = 0;
    vec_each (variable, &scopes.hoisted)
        vec_push(p->arena, &clause->variables, *variable);
    visit(&scopes, clause->body);
}
