/* bpftrace's macros. Each call gets a copy of the body, in which the arguments stand for the
 * parameters. */
#include "runtime/oneliner/syntax/parser.h"

bool is_formal(const struct parser *p, const char *name)
{
    for (size_t i = 0; p->definition && i < p->definition->items.count; i++)
        if (!*argument_of(p->definition, i)->label &&
            same_string(argument_of(p->definition, i)->text, name))
            return true;
    return false;
}

static struct node *parse_formal(struct parser *p, const struct node *macro)
{
    static const char *const sigils[TOKEN_SYMBOL + 1] = {
        [TOKEN_NAME] = "", [TOKEN_VARIABLE] = "$", [TOKEN_MAP] = "@"
    };
    const char *sigil = sigils[p->lexer.token.kind];
    if (!sigil)
        parser_unexpected(p, "a parameter",
                          "for example: macro add($total, @seen, amount) { ... }");
    struct node *formal = node_take(p, NODE_FORMAL);
    formal->label = sigil;
    vec_each (other, &macro->items)
        if (same_string((*other)->text, formal->text) && (*other)->label == sigil)
            parser_fail(p, formal->where, NULL, "this macro has two parameters called `%s%s`",
                        sigil, formal->text);
    return formal;
}

static bool have_same_formals(const struct node *a, const struct node *b)
{
    bool are_same = same_string(a->text, b->text) && a->items.count == b->items.count;
    for (size_t i = 0; are_same && i < a->items.count; i++)
        are_same = argument_of(a, i)->label == argument_of(b, i)->label;
    return are_same;
}

/* At its name. */
static struct node *parse_definition_of_macro(struct parser *p)
{
    enum { MOST_FORMALS = 32 };
    struct node *macro = node_take(p, NODE_EXPANSION);
    parser_expect(p, "(");
    if (!parser_is_at(p, ")")) {
        do
            vec_push(p->arena, &macro->items, parse_formal(p, macro));
        while (macro->items.count < MOST_FORMALS && parser_accept(p, ","));
    }
    parser_expect(p, ")");
    p->definition = macro;
    macro->left = parse_block(p);
    p->definition = NULL;
    return macro;
}

bool parse_macro(struct parser *p)
{
    if (!parser_accept(p, "macro"))
        return false;
    if (p->lexer.token.kind != TOKEN_NAME || p->definitions.count == MOST_NAMES)
        parser_unexpected(p, "a macro's name", "for example: macro twice(x) { 2 * x }");
    struct node *macro = parse_definition_of_macro(p);
    vec_each (other, &p->definitions)
        if (have_same_formals(*other, macro))
            parser_fail(p, macro->where, "give one of them another name",
                        "the macro `%s` is defined twice", macro->text);
    vec_push(p->arena, &p->definitions, macro);
    return true;
}

/* A call that is being replaced. */
struct call_site {
    const struct node *call;
    struct node *expansion;
    uint32_t passed_by_value; /* a bit for each argument */
};

/* -1 if the name is not a parameter's. */
static int find_formal(const struct call_site *site, const char *sigil, const char *name,
                       size_t length)
{
    for (size_t i = 0; site && i < site->expansion->items.count; i++) {
        const struct node *formal = argument_of(site->expansion, i);
        if (same_string(formal->label, sigil) && strlen(formal->text) == length &&
            !strncmp(formal->text, name, length))
            return (int)i;
    }
    return -1;
}

static struct node *copy_tree(struct parser *p, const struct call_site *site,
                              const struct node *node);

static struct node *copy_argument(struct parser *p, const struct call_site *site, int index,
                                  const struct node *use)
{
    struct node *copy = copy_tree(p, NULL, argument_of(site->call, (size_t)index));
    copy->label = use->label;
    if (site->passed_by_value >> index & 1) {
        struct passing passing = { argument_of(site->expansion, (size_t)index), copy->passing };
        copy->passing = arena_copy(p->arena, &passing, sizeof passing);
    }
    return copy;
}

/* As in `(t *)`. */
static void substitute_type(struct parser *p, const struct call_site *site, struct node *type)
{
    size_t length = strcspn(type->text, " ");
    int index = find_formal(site, "", type->text, length);
    if (index < 0)
        return;
    const struct node *given = argument_of(site->call, (size_t)index);
    if (given->kind != NODE_TYPE && given->kind != NODE_NAME)
        parser_fail(p, given->where, "for example: uint32, or struct file",
                    "the macro `%s` needs a type here", site->call->text);
    type->text = arena_printf(p->arena, "%s%s", given->text, type->text + length);
    type->left = copy_tree(p, NULL, given->left);
}

/* Without a site, it is a plain copy. */
static struct node *copy_tree(struct parser *p, const struct call_site *site,
                              const struct node *node)
{
    enum { MOST_NODES = 200000 };
    if (!node)
        return NULL;
    if (++p->copied_nodes > MOST_NODES)
        parser_fail(p, node->where, "keep values in $variables",
                    "these macros stand for too much text");
    const char *sigil = node->kind == NODE_NAME ? "" : NULL;
    if (node->kind == NODE_VARIABLE || (node->kind == NODE_MAP && !node->is_bare))
        sigil = node->kind == NODE_MAP ? "@" : "$";
    int index =
        sigil && !node->scope ? find_formal(site, sigil, node->text, strlen(node->text)) : -1;
    if (index >= 0 && node->kind == NODE_NAME)
        return copy_argument(p, site, index, node);

    struct node *copy = node_copy(p, *node);
    copy->condition = copy_tree(p, site, node->condition);
    copy->left = copy_tree(p, site, node->left);
    copy->right = copy_tree(p, site, node->right);
    copy->items.count = copy->items.capacity = 0;
    copy->items.items = NULL;
    vec_each (item, &node->items)
        vec_push(p->arena, &copy->items, copy_tree(p, site, *item));

    if (node->kind == NODE_VARIABLE)
        copy->number = p->syntax->variable_mentions++;
    if (index >= 0) {
        const struct node *given = argument_of(site->call, (size_t)index);
        copy->text = given->text;
        copy->scope = given->scope;
    } else if (site && node->kind == NODE_VARIABLE && !node->scope) {
        copy->scope = site->expansion->scope;
    } else if (node->kind == NODE_TYPE) {
        substitute_type(p, site, copy);
    }
    return copy;
}

static bool suits(const struct node *formal, const struct node *argument)
{
    if (*formal->label == '$')
        return argument->kind == NODE_VARIABLE;
    return *formal->label != '@' || (argument->kind == NODE_MAP && !argument->items.count);
}

/* NULL if no macro has that name. Of those that suit the call, it is the one with the most $ and @
 * parameters. */
static const struct node *find_definition(struct parser *p, const struct node *call)
{
    const struct node *namesake = NULL, *best = NULL;
    size_t most_sigils = 0;
    vec_each (macro, &p->definitions) {
        if (!same_string((*macro)->text, call->text))
            continue;
        namesake = *macro;
        size_t suited = 0, sigils = 0;
        for (; namesake->items.count == call->items.count && suited < call->items.count &&
               suits(argument_of(namesake, suited), argument_of(call, suited));
             suited++)
            sigils += strlen(argument_of(namesake, suited)->label);
        if (suited == namesake->items.count && suited == call->items.count &&
            (!best || sigils > most_sigils)) {
            best = namesake;
            most_sigils = sigils;
        }
    }
    if (best || !namesake || call->kind == NODE_NAME)
        return best;
    struct text formals = { .arena = p->arena };
    vec_each (formal, &namesake->items)
        text_printf(&formals, "%s%s%s", formals.length ? ", " : "", (*formal)->label,
                    (*formal)->text);
    parser_fail(p, call->where,
                "a $parameter takes a variable, and a @parameter a map without a key",
                "these arguments do not suit the macro %s(%s)", call->text, text_string(&formals));
}

/* The part of bpftrace's library that is made of the rest. NULL unless the call suits one of these.
 * All of its text counts as standing at the call. */
static const struct node *find_in_library(struct parser *p, const struct node *call)
{
    static const struct macro library[] = {
        { .name = "assert",
          .body = "assert(test, text) { if (!test) { errorf(\"assert failed: %s\", text); exit(1); "
                  "} }" },
        { .name = "static_assert",
          .body = "static_assert(test, text) { if comptime (!test) { fail(\"%s\", text); } }" },
        { .name = "find",
          .body = "find(@map, key, $value) { let $key = key; if has_key(@map, $key) { $value = "
                  "@map[$key]; true } else { false } }" },
        { .name = "ppid", .body = "ppid(task) { task->real_parent->tgid }" },
        { .name = "pcomm", .body = "pcomm(task) { task->real_parent->comm }" },
        { .name = "leader_tid", .body = "leader_tid(task) { task->group_leader->pid }" },
        { .name = "leader_comm", .body = "leader_comm(task) { task->group_leader->comm }" },
    };
    for (const struct macro *row = library;
         call->kind == NODE_CALL && row < library + ARRAY_LENGTH(library); row++) {
        if (!same_string(row->name, call->text))
            continue;
        struct expansion at_call = { row, "", call->where, NULL };
        p->lexer = (struct lexer){ .at = row->body, .expansion = &at_call };
        lexer_advance(p);
        const struct node *macro = parse_definition_of_macro(p);
        bool is_suited = macro->items.count == call->items.count;
        for (size_t i = 0; is_suited && i < call->items.count; i++)
            is_suited = suits(argument_of(macro, i), argument_of(call, i));
        return is_suited ? macro : NULL;
    }
    return NULL;
}

static bool is_map(const struct node *node)
{
    return node->kind == NODE_MAP;
}

static bool is_variable(const struct node *node)
{
    return node->kind == NODE_VARIABLE;
}

/* Evaluating it can change something, fail, or give another value each time. */
static bool is_unsteady(const struct node *node)
{
    static const char *const names[] = { "rand", "jiffies", "delete", "find", NULL };
    if (node->kind == NODE_NAME || node->kind == NODE_CALL)
        return is_listed(node->text, names);
    if (node->kind == NODE_OPERATION &&
        (node->op == OPERATOR_DIVIDE || node->op == OPERATOR_REMAINDER))
        return node->right->kind != NODE_NUMBER;
    return node->kind == NODE_ASSIGN || node->kind == NODE_BLOCK || node->kind == NODE_INDEX;
}

static bool calls_macro(const struct parser *p, const struct node *node)
{
    if (!node)
        return false;
    vec_each (macro, &p->definitions)
        if ((node->kind == NODE_CALL || node->kind == NODE_NAME) &&
            same_string((*macro)->text, node->text))
            return true;
    vec_each (item, &node->items)
        if (calls_macro(p, *item))
            return true;
    return calls_macro(p, node->condition) || calls_macro(p, node->left) ||
           calls_macro(p, node->right);
}

/* An argument is evaluated wherever its parameter stands. These are the ones for which that makes
 * no difference. */
static uint32_t choose_by_value(const struct parser *p, const struct node *macro,
                                const struct node *call)
{
    bool variables_change = false,
         maps_change = node_contains(macro->left, is_map) || calls_macro(p, macro->left);
    uint32_t chosen = 0;
    for (size_t i = 0; i < call->items.count; i++) {
        bool has_effects = node_contains(argument_of(call, i), is_unsteady) ||
                           calls_macro(p, argument_of(call, i));
        variables_change |= has_effects || *argument_of(macro, i)->label == '$';
        maps_change |= has_effects;
        chosen |= has_effects ? 0 : UINT32_C(1) << i;
    }
    for (size_t i = 0; i < call->items.count; i++)
        if ((variables_change && node_contains(argument_of(call, i), is_variable)) ||
            (maps_change && node_contains(argument_of(call, i), is_map)))
            chosen &= ~(UINT32_C(1) << i);
    return chosen;
}

static struct node *instantiate(struct parser *p, const struct node *macro, const struct node *call)
{
    struct node *expansion =
        node_copy(p, (struct node){ NODE_EXPANSION, call->where, macro->text, .label = call->label,
                                    .scope = ++p->scopes });
    for (size_t i = 0; i < call->items.count; i++) {
        struct node *formal = node_copy(p, *argument_of(macro, i));
        formal->number = p->syntax->variable_mentions++;
        formal->scope = expansion->scope;
        formal->left = *formal->label ? copy_tree(p, NULL, argument_of(call, i)) : NULL;
        vec_push(p->arena, &expansion->items, formal);
    }
    struct call_site site = { call, expansion, choose_by_value(p, macro, call) };
    expansion->left = copy_tree(p, &site, macro->left);
    return expansion;
}

/* The later stages recurse as deep as the tree is, and Lua's parser stops at 200 levels. */
static void expand(struct parser *p, struct node **link, int depth, const struct node *caller)
{
    enum { DEEPEST = 120 };
    struct node *node = *link;
    if (!node)
        return;
    if (caller && depth > DEEPEST)
        parser_fail(p, caller->where, "a macro cannot call itself; use a loop",
                    "the macro `%s` nests too deep", caller->text);
    const struct node *macro =
        node->kind == NODE_CALL || node->kind == NODE_NAME ? find_definition(p, node) : NULL;
    if (!macro)
        macro = find_in_library(p, node);
    if (macro)
        caller = node = *link = instantiate(p, macro, node);
    expand(p, &node->condition, depth + 1, caller);
    expand(p, &node->left, depth + 1, caller);
    expand(p, &node->right, depth + 1, caller);
    vec_each (item, &node->items)
        expand(p, item, depth + 1, caller);
}

void expand_macros(struct parser *p, struct clause *clause)
{
    expand(p, &clause->predicate, 0, NULL);
    expand(p, &clause->body, 0, NULL);
}
