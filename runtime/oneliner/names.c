/* Lua's spellings for the user's names and strings. */
#include "runtime/oneliner/translator.h"

#include <ctype.h>

static const char *const keywords[] = {
    "and",      "break",  "do",   "else", "elseif", "end",   "false", "for",
    "function", "goto",   "if",   "in",   "local",  "nil",   "not",   "or",
    "repeat",   "return", "then", "true", "until",  "while", NULL,
};

/* All that translated code can mention, apart from reducers. */
static const char *const vocabulary[] = {
    "e",    "key", "_ENV", "math", "probe", "map", "cpid", "addr", "u64",    "hex", "ksym",
    "usym", "top", "str",  "udiv", "umod",  "div", "sar",  "exit", "printf", NULL,
};

struct binding *binding_find(const binding_list *list, const char *name)
{
    vec_each (binding, list)
        if (same_string((*binding)->name, name))
            return *binding;
    return NULL;
}

static bool is_used_in(const binding_list *list, const char *lua_name)
{
    vec_each (binding, list)
        if (same_string((*binding)->lua_name, lua_name))
            return true;
    return false;
}

static bool is_taken(const struct translator *t, const char *name)
{
    return is_listed(name, keywords) || is_listed(name, vocabulary) || is_used_in(&t->maps, name) ||
           is_used_in(&t->variables, name) || t->request->is_reducer(t->request->context, name);
}

struct binding *binding_add(struct translator *t, binding_list *list, const struct node *node)
{
    /* A Lua function has 200 locals. */
    enum { MOST_NAMES = 180 };
    if (list->count == MOST_NAMES)
        translator_fail(t, node->where, "use keys instead, or write it in Lua",
                        "a one-liner can have at most %d %s", MOST_NAMES,
                        list == &t->maps ? "maps" : "variables in a probe");
    const char *name = node->text;
    if (!*name || isdigit((unsigned char)*name))
        name = arena_printf(t->arena, "m%s", name);
    while (is_taken(t, name))
        name = arena_printf(t->arena, "%s_", name);

    struct binding *binding = arena_new(t->arena, struct binding);
    *binding = (struct binding){ .name = node->text, .lua_name = name, .where = node->where };
    vec_push(t->arena, list, binding);
    return binding;
}

const char *lua_string(struct translator *t, const char *string)
{
    struct text quoted = { .arena = t->arena };
    text_add(&quoted, "\"");
    for (const unsigned char *c = (const unsigned char *)string; *c; c++)
        text_printf(&quoted,
                    *c == '"' || *c == '\\'  ? "\\%c"
                    : *c < ' ' || *c == 0x7f ? "\\x%02x"
                                             : "%c",
                    *c);
    text_add(&quoted, "\"");
    return quoted.bytes;
}

const char *lua_field(struct translator *t, const char *object, const char *name)
{
    return arena_printf(t->arena, is_listed(name, keywords) ? "%s[\"%s\"]" : "%s.%s", object, name);
}
