/* The script's locals: what each pass learns of their types, and their names in Lua. */
#include "runtime/oneliner/translator.h"

#include <ctype.h>

bool is_lua_keyword(const char *name)
{
    static const char *const keywords[] = {
        "and",      "break",  "do",   "else", "elseif", "end",   "false", "for",
        "function", "goto",   "if",   "in",   "local",  "nil",   "not",   "or",
        "repeat",   "return", "then", "true", "until",  "while", NULL,
    };
    return is_listed(name, keywords);
}

static struct binding *add(struct translator *t, binding_list *list, const char *name,
                           struct location where)
{
    if (list->count == MOST_NAMES)
        translator_fail(t, where, "use keys instead, or write it in Lua",
                        "a one-liner can have at most %d %s", MOST_NAMES,
                        list == &t->globals ? "maps, macros and statements that print them"
                                            : "variables in a probe");
    struct binding *binding = arena_new(t->arena, struct binding);
    *binding = (struct binding){ .name = name, .lua_name = "_", .where = where };
    vec_push(t->arena, list, binding);
    return binding;
}

struct binding *binding_global(struct translator *t, const char *name, struct location where)
{
    return add(t, &t->globals, name, where);
}

struct binding *binding_local(struct translator *t, const char *name, struct location where)
{
    return add(t, &t->handler->locals, name, where);
}

struct type binding_type(struct translator *t, struct binding *binding)
{
    if (binding->known.type.kind)
        return binding->known.type;
    if (!t->is_learning)
        return SIGNED_TYPE;
    t->untyped = t->untyped ? t->untyped : binding;
    longjmp(*t->postponed, 1);
}

void attempt(struct translator *t, void (*step)(struct translator *, struct node *),
             struct node *node)
{
    const struct translator before = *t;
    jmp_buf postponed;
    t->postponed = &postponed;
    if (!setjmp(postponed))
        step(t, node);
    t->postponed = before.postponed;
    t->out = before.out;
    t->indent = before.indent;
    t->capture = before.capture;
}

void binding_learn(struct translator *t, struct binding *binding, struct type type,
                   const struct node *target)
{
    struct type *learnt = &binding->learnt.type, before = *learnt;
    if (!type_join(t, before, type, learnt))
        translator_fail(t, target->where,
                        type.kind == TYPE_TUPLE && before.kind == TYPE_TUPLE
                            ? "their parts must have the same types"
                            : "use another name for the other type",
                        "%s%s gets %s here, but %s elsewhere",
                        target->kind == NODE_VARIABLE ? "$"
                        : binding->is_bare            ? ""
                                                      : "@",
                        target->text, type_name(t, type), type_name(t, before));
    /* The statements that follow need not wait for the next pass. */
    struct type *known = &binding->known.type;
    if (t->is_learning && (!known->kind || (learnt->kind == TYPE_POINTER && !known->target))) {
        t->has_new_type |= !type_same(*known, *learnt);
        *known = *learnt;
    }
}

static bool settle(binding_list *list)
{
    bool has_changed = false;
    vec_each (each, list) {
        struct knowledge *known = &(*each)->known, *learnt = &(*each)->learnt;
        learnt->type = learnt->type.kind ? learnt->type : known->type;
        has_changed |= !type_same(known->type, learnt->type) ||
                       !type_same(known->key, learnt->key) ||
                       memcmp(&known->use, &learnt->use, sizeof known->use) != 0;
        *known = *learnt;
        *learnt = (struct knowledge){ 0 };
    }
    return has_changed;
}

bool bindings_settle(struct translator *t)
{
    bool has_changed = settle(&t->maps) || t->has_new_type;
    vec_each (handler, &t->handlers)
        has_changed |= settle(&handler->locals);
    t->has_new_type = false;
    return has_changed;
}

static void take(struct table *taken, const char *word, size_t length)
{
    *table_slot(taken, word, length) = taken;
}

/* Those of globals and of the translator's own locals, but not of fields or in strings. */
static void take_words(struct table *taken, const char *line)
{
    for (const char *at = line, *end; *at; at = end) {
        end = at + 1;
        if (*at == '"') {
            while (*end != '"')
                end += 1 + (*end == '\\');
            end++;
        } else if (isalnum((unsigned char)*at) || *at == '_') {
            while (isalnum((unsigned char)*end) || *end == '_')
                end++;
            if (at == line || !strchr(".:", at[-1]))
                take(taken, at, (size_t)(end - at));
        }
    }
}

static bool is_used_in(const binding_list *list, const struct binding *binding, const char *name)
{
    vec_each (other, list)
        if (same_string((*other)->lua_name, name) && !same_string((*other)->name, binding->name))
            return true;
    return false;
}

/* Variables of one name lie in different blocks, or hide each other as they do in Lua. */
static void choose_name(struct translator *t, struct binding *binding, const struct table *taken,
                        const binding_list *neighbours)
{
    const char *name = binding->name;
    if (!*name || isdigit((unsigned char)*name))
        name = arena_printf(t->arena, "m%s", name);
    const char *stem = name;
    for (int tries = 1; is_lua_keyword(name) || table_get(taken, name, strlen(name)) ||
                        is_used_in(neighbours, binding, name);
         tries++)
        name = tries == 1 ? arena_printf(t->arena, "%s_", stem)
                          : arena_printf(t->arena, "%s_%d", stem, tries);
    binding->lua_name = name;
}

void bindings_name(struct translator *t, const line_list *lines)
{
    struct table taken = { .arena = t->arena };
    take_words(&taken, "map e _ENV");
    vec_each (line, lines)
        take_words(&taken, line->text);
    vec_each (global, &t->globals) {
        choose_name(t, *global, &taken, &(binding_list){ 0 });
        take_words(&taken, (*global)->lua_name);
    }
    vec_each (handler, &t->handlers)
        vec_each (local, &handler->locals)
            choose_name(t, *local, &taken, &handler->locals);
}
