/* Runs the checker's passes. */
#include "runtime/oneliner/check/checker.h"

static void open_clauses(struct checker *c)
{
    vec_each (clause, &c->syntax->clauses)
        vec_push(c->arena, &c->program->clauses, (struct typed_clause){ .where = clause->where });
    for (size_t i = 0; i < c->syntax->clauses.count; i++)
        vec_push(c->arena, &c->clauses,
                 (struct clause_facts){ .syntax = &c->syntax->clauses.items[i],
                                        .typed = &c->program->clauses.items[i] });
    c->mentions = arena_array(c->arena, struct mention, c->syntax->variable_mentions);
}

static const char *default_spec(const struct oneliner_request *request)
{
    if (request->default_probe)
        return request->default_probe;
    return request->source_default_probe ? request->source_default_probe : DEFAULT_PROBE;
}

static void give_specs(struct checker *c)
{
    bool uses_default = false;
    vec_each (clause, &c->clauses) {
        vec_each (spec, &clause->syntax->specs)
            vec_push(c->arena, &clause->typed->specs, *spec);
        clause->typed->sees_all_tasks = clause->syntax->sees_all_tasks;
        if (!clause->typed->specs.count) {
            const char *spec = default_spec(c->request);
            clause->typed->sees_all_tasks = starts_with(spec, "all:");
            if (clause->typed->sees_all_tasks)
                spec += strlen("all:");
            vec_push(c->arena, &clause->typed->specs, spec);
            uses_default = true;
        }
    }
    if (c->request->default_probe && !uses_default)
        check_fail(c, c->syntax->clauses.items[0].where,
                   "leave out --on, or this probe's name and braces",
                   "--on is for statements outside any probe, and there are none");
}

static const struct stmt *declare_hoisted_variables(struct checker *c)
{
    const struct stmt *first = NULL, **link = &first;
    vec_each (variable, &c->clause->variables) {
        if (!(*variable)->is_hoisted)
            continue;
        struct stmt *declaration = stmt_new(c, declare_variable(c, *variable));
        *link = declaration;
        link = &declaration->next;
    }
    return first;
}

/* As a tracepoint with an empty block does. */
static bool prints_events(const struct checker *c)
{
    vec_each (spec, &c->clause->typed->specs)
        if (probe_type_of_spec(*spec) != &probe_types[PROBE_TRACEPOINT])
            return false;
    return !c->clause->syntax->body->items.count && c->request->dialect == KL_DIALECT_OWN;
}

static const struct stmt *print_event(struct checker *c)
{
    return stmt_new(c, rule_print_event(c, c->clause->syntax->body));
}

static void check_clause(struct checker *c)
{
    const struct clause *syntax = c->clause->syntax;
    struct typed_clause *typed = c->clause->typed;
    struct needs *needs = &c->clause->needs;
    *needs = (struct needs){ 0 };
    c->request->types->scope = typed->scope;
    typed->declarations = declare_hoisted_variables(c);
    if (syntax->predicate) {
        typed->predicate = check_test(c, syntax->predicate);
        typed->predicate_where = syntax->predicate->where;
    }
    typed->body = prints_events(c) ? print_event(c) : check_block(c, syntax->body);
    c->request->types->scope = NULL;
    typed->reads_event = !typed->is_hook || needs->reads_event;
    typed->reads_memory = needs->reads_memory;
    typed->rounds = needs->rounds;
    if (c->is_final && typed->is_hook && typed->hooks.count > 1)
        typed->function = add_global(c, "", "report", syntax->where);
}

static void each_clause(struct checker *c, void (*step)(struct checker *))
{
    vec_each (clause, &c->clauses) {
        c->clause = clause;
        step(c);
    }
    c->clause = NULL;
}

static void run_pass(struct checker *c)
{
    c->untyped = NULL;
    c->exprs.used = 0;
    c->stmts.used = 0;
    each_clause(c, check_clause);
    assert(!c->captures);
}

/* True if the pass learnt anything. */
static bool settle(struct checker *c)
{
    bool has_changed = settle_bindings(c);
    vec_each (clause, &c->clauses)
        if (settle_placement(clause))
            has_changed = true;
    if (has_changed || !c->untyped)
        return has_changed;
    /* This map or variable gets only its own value, or that of another untyped one. */
    c->untyped->type = NATURAL_TYPE;
    return true;
}

/* A chain of maps can teach one type in each pass. */
static void find_fixed_point(struct checker *c)
{
    enum { MOST_PASSES = 2000, MOST_MEMORY = 256 << 20 };
    size_t memory_before = c->arena->total;
    for (int pass = 0; pass < MOST_PASSES && c->arena->total - memory_before <= MOST_MEMORY;
         pass++) {
        run_pass(c);
        if (!settle(c))
            return;
    }
    check_fail(c, c->syntax->clauses.items[0].where, "give them one with a cast",
               "the types of this program's values depend on each other");
}

static void check_all(struct checker *c)
{
    open_clauses(c);
    each_clause(c, resolve_variables);
    give_specs(c);
    check_settings(c);
    define_types(c);
    each_clause(c, give_program_scope);
    each_clause(c, find_hooks);
    find_fixed_point(c);
    c->is_final = true;
    run_pass(c);
    if (c->request->dialect != KL_DIALECT_OWN)
        give_layouts(c);
}

int check_program(struct arena *arena, const struct oneliner_request *request,
                  const struct syntax *syntax, struct typed_program *program,
                  struct kl_error *error)
{
    assert(syntax->clauses.count > 0);
    *program = (struct typed_program){ .types = request->types, .dialect = request->dialect };
    struct checker checker = {
        .arena = arena, .request = request, .syntax = syntax, .program = program, .error = error
    };
    if (setjmp(checker.failed)) {
        request->types->scope = NULL;
        return -1;
    }
    check_all(&checker);
    return 0;
}
