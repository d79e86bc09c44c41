/* Where a clause runs. BEGIN, END and an interval are hooks in user space if they have no need of
 * the kernel. Every other clause is a handler. */
#include "runtime/model/probe_type.h"
#include "runtime/oneliner/check/checker.h"

/* False if only a handler can serve the probe spec. */
static bool find_hook(struct checker *c, const char *spec, struct hook *hook)
{
    enum { SHORTEST_HOOK_NS = 1000000 };
    const struct probe_type *type = probe_type_of_spec(spec);
    if (!type || type->trigger == ON_EVENT || type->trigger == AT_SIGNAL)
        return false;
    const struct oneliner_request *request = c->request;
    struct location where = c->clause->syntax->where;
    struct attach_point point = { 0 };
    if (request->describe_probe(request->context, spec, NEED_NOTHING, where, &point, c->error))
        check_pass_on(c, where);
    *hook = (struct hook){ .trigger = type->trigger, .period_ns = point.period_ns };
    bool is_too_fast = type->trigger == AT_INTERVALS && point.period_ns < SHORTEST_HOOK_NS;
    /* --on can give a list of probe specs as one string. */
    return !is_too_fast && !strchr(spec, ',');
}

void find_hooks(struct checker *c)
{
    struct typed_clause *clause = c->clause->typed;
    vec_each (spec, &clause->specs) {
        struct hook hook;
        if (!find_hook(c, *spec, &hook)) {
            clause->hooks.count = 0;
            return;
        }
        vec_push(c->arena, &clause->hooks, hook);
    }
}

static bool has_interval(const struct typed_clause *clause)
{
    vec_each (hook, &clause->hooks)
        if (hook->trigger == AT_INTERVALS)
            return true;
    return false;
}

static bool is_best_as_hook(const struct typed_clause *clause, const struct needs *needs)
{
    if (!clause->hooks.count || needs->kernel)
        return false;
    if (needs->user)
        return true;
    if (needs->prefers_kernel)
        return false;
    /* An interval's handler makes up for late periods, and costs the other handlers nothing. */
    return needs->prefers_user || !has_interval(clause);
}

bool settle_placement(struct clause_facts *clause)
{
    bool was_hook = clause->typed->is_hook;
    clause->typed->is_hook = is_best_as_hook(clause->typed, &clause->needs);
    return clause->typed->is_hook != was_hook;
}

bool runs_after_tracing(const struct checker *c)
{
    const struct typed_clause *clause = c->clause->typed;
    return clause->hooks.count == 1 && clause->hooks.items[0].trigger == AT_END;
}

void need_kernel(struct checker *c, const struct node *node)
{
    c->clause->needs.kernel = true;
    if (c->captures && !move_loop_to_kernel(c) && c->is_final)
        check_fail(c, node->where, "keep it in a $variable first",
                   "this needs the kernel, and a map is printed in user space");
}

void need_memory(struct checker *c, const struct node *node)
{
    need_kernel(c, node);
    c->clause->needs.reads_memory = true;
    c->volatile_reads++;
}
