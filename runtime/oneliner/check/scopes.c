/* Says which variable each `$name` is. In bpftrace 0.23 one lasts to the end of its block, and in
 * 0.17 to the end of its probe. So a name that is read outside its block is one variable for the
 * whole probe, and any other belongs to its block. */
#include "runtime/oneliner/check/checker.h"

struct scopes {
    struct checker *c;
    variable_list visible, hoisted;
};

/* The last one of that name, or NULL. */
static struct variable *find(const variable_list *list, const struct node *node)
{
    for (size_t i = list->count; i > 0; i--) {
        const struct binding *binding = list->items[i - 1]->value.binding;
        if (same_string(binding->name, node->text) && binding->scope == node->scope &&
            *binding->prefix)
            return list->items[i - 1];
    }
    return NULL;
}

static void declare(struct scopes *s, const struct node *node)
{
    struct checker *c = s->c;
    struct variable *variable = add_variable(c, node->text, node->where);
    variable->value.binding->is_in_table = s->visible.count + s->hoisted.count >= MOST_LOCALS;
    variable->value.binding->scope = node->scope;
    c->mentions[node->number] = (struct mention){ variable, .declares = true };
    vec_push(c->arena, &s->visible, variable);
}

/* It only gives a name to a parameter of the Lua function, so no mention finds it. */
static void declare_formal(struct checker *c, const struct node *node)
{
    struct variable *variable = add_variable(c, node->text, node->where);
    variable->value.binding->prefix = "";
    variable->value.binding->scope = node->scope;
    c->mentions[node->number] = (struct mention){ .variable = variable };
}

static void assign(struct scopes *s, const struct node *node, bool is_let)
{
    struct variable *variable = find(&s->hoisted, node);
    if (!variable && !is_let)
        variable = find(&s->visible, node);
    if (variable)
        s->c->mentions[node->number] = (struct mention){ .variable = variable };
    else
        declare(s, node);
}

static struct variable *hoist(struct scopes *s, const struct node *node)
{
    struct checker *c = s->c;
    struct variable *variable = find(&c->clause->variables, node);
    if (variable) {
        variable->is_hoisted = true;
        vec_push(c->arena, &s->hoisted, variable);
        return variable;
    }
    struct suggestion nearest = { .wanted = node->text };
    vec_each (other, &c->clause->variables)
        if ((*other)->value.binding->scope == node->scope)
            suggestion_offer(&nearest, (*other)->value.binding->name);
    const char *hint = node->scope ? "a macro has only its own variables, and its parameters"
                                   : "assign to it earlier in the same probe";
    check_fail(c, node->where,
               nearest.best ? arena_printf(c->arena, "did you mean `$%s`?", nearest.best) : hint,
               "$%s has no value yet", node->text);
}

static void read_variable(struct scopes *s, const struct node *node)
{
    struct variable *variable = find(&s->hoisted, node);
    if (!variable)
        variable = find(&s->visible, node);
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
        visit(s, node->condition);
        visit(s, node->right);
        assign(s, node->left, node->kind == NODE_LET);
    } else if (node->kind == NODE_FORMAL) {
        visit(s, node->left);
        declare_formal(s->c, node);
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
    visit(&scopes, clause->syntax->predicate);
    visit(&scopes, clause->syntax->body);
}
