/* Says which variable each `$name` is. In bpftrace 0.23 one lasts to the end of its block, and in
 * 0.17 to the end of its probe. So a name that is read outside its block is one variable for the
 * whole probe, and any other belongs to its block. */
#include "runtime/oneliner/check/checker.h"

struct scopes {
    struct checker *c;
    variable_list visible, hoisted;
};

/* The last one of that name, or NULL. */
static struct variable *find(const variable_list *list, const char *name)
{
    for (size_t i = list->count; i > 0; i--)
        if (same_string(list->items[i - 1]->value.binding->name, name))
            return list->items[i - 1];
    return NULL;
}

static void declare(struct scopes *s, const struct node *node)
{
    struct checker *c = s->c;
    struct variable *variable = add_variable(c, node->text, node->where);
    variable->value.binding->is_in_table = s->visible.count + s->hoisted.count >= MOST_LOCALS;
    c->mentions[node->number] = (struct mention){ variable, .declares = true };
    vec_push(c->arena, &s->visible, variable);
}

static void assign(struct scopes *s, const struct node *node, bool is_let)
{
    struct variable *variable = find(&s->hoisted, node->text);
    if (!variable && !is_let)
        variable = find(&s->visible, node->text);
    if (variable)
        s->c->mentions[node->number] = (struct mention){ .variable = variable };
    else
        declare(s, node);
}

static struct variable *hoist(struct scopes *s, const struct node *node)
{
    struct checker *c = s->c;
    struct variable *variable = find(&c->clause->variables, node->text);
    if (variable) {
        variable->is_hoisted = true;
        vec_push(c->arena, &s->hoisted, variable);
        return variable;
    }
    struct suggestion nearest = { .wanted = node->text };
    vec_each (other, &c->clause->variables)
        suggestion_offer(&nearest, (*other)->value.binding->name);
    check_fail(c, node->where,
               nearest.best ? arena_printf(c->arena, "did you mean `$%s`?", nearest.best)
                            : "assign to it earlier in the same probe",
               "$%s has no value yet", node->text);
}

static void read_variable(struct scopes *s, const struct node *node)
{
    struct variable *variable = find(&s->hoisted, node->text);
    if (!variable)
        variable = find(&s->visible, node->text);
    if (!variable)
        variable = hoist(s, node);
    s->c->mentions[node->number] = (struct mention){ .variable = variable };
}

static bool replaces_variable(const struct node *node)
{
    return node->kind == NODE_ASSIGN && node->op == OPERATOR_NONE &&
           node->left->kind == NODE_VARIABLE;
}

static void visit(struct scopes *s, const struct node *node)
{
    if (!node)
        return;
    size_t visible = s->visible.count;
    if (node->kind == NODE_VARIABLE) {
        read_variable(s, node);
    } else if (node->kind == NODE_LET || replaces_variable(node)) {
        visit(s, node->right);
        assign(s, node->left, node->kind == NODE_LET);
    } else if (node->kind == NODE_FOR) {
        visit(s, node->condition);
        declare(s, node->right);
        visit(s, node->left);
    } else {
        visit(s, node->condition);
        visit(s, node->left);
        vec_each (item, &node->items)
            visit(s, *item);
        visit(s, node->right);
    }
    if (node->kind == NODE_BLOCK || node->kind == NODE_FOR)
        s->visible.count = visible;
}

/* If the first walk finds names that outlive their blocks, a second walk starts from them. */
void resolve_variables(struct checker *c)
{
    struct clause_facts *clause = c->clause;
    struct scopes scopes = { .c = c };
    visit(&scopes, clause->syntax->predicate);
    visit(&scopes, clause->syntax->body);
    if (!scopes.hoisted.count)
        return;
    clause->variables.count = 0;
    clause->typed->variables.count = 0;
    vec_each (variable, &scopes.hoisted) {
        (*variable)->value.binding->is_in_table = clause->variables.count >= MOST_LOCALS;
        vec_push(c->arena, &clause->variables, *variable);
        vec_push(c->arena, &clause->typed->variables, (*variable)->value.binding);
    }
    visit(&scopes, clause->syntax->body);
}
