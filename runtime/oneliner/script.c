/* The script's top level: its declarations, and then its clauses. */
#include "runtime/oneliner/translator.h"

#include <stdlib.h>

static void write_definitions(struct translator *t)
{
    if (!t->syntax.definitions.count)
        return;
    struct location where = t->syntax.definitions.items[0].where;
    write_line(t, where, "%s", "");
    write_line(t, where, "cdef [[");
    vec_each (line, &t->syntax.definitions)
        write_line(t, line->where, "%s", line->text);
    write_line(t, where, "]]");
}

static bool is_only_integers(struct type type)
{
    for (size_t i = 0; i < type.part_count; i++)
        if (!is_only_integers(type.parts[i]))
            return false;
    return type.kind != TYPE_STRING;
}

/* The compiler sees only handlers, so it must be told what hooks will store for them. */
static const char *map_options(struct translator *t, const struct binding *map)
{
    const struct knowledge *known = &map->known;
    struct text options = { .arena = t->arena };
    if (t->settings.max_keys)
        text_printf(&options, "max_keys = %llu", (unsigned long long)t->settings.max_keys);
    if (known->use.is_used_in_kernel && known->use.is_stored_in_user_space &&
        !map_is_reduced(map)) {
        if (!is_only_integers(known->key))
            list_add(&options, arena_printf(t->arena, "key = %s", type_shape(t, known->key)));
        if (known->type.kind == TYPE_STRING || known->type.kind == TYPE_TUPLE)
            list_add(&options, arena_printf(t->arena, "value = %s", type_shape(t, known->type)));
    }
    return options.length ? arena_printf(t->arena, ", { %s }", options.bytes) : "";
}

static int by_name(const void *left, const void *right)
{
    const struct binding *a = *(struct binding *const *)left, *b = *(struct binding *const *)right;
    return same_string(a->name, b->name) ? a->is_bare - b->is_bare : strcmp(a->name, b->name);
}

/* Maps print in the order that they are declared in, and bpftrace prints them by name. To ply, `m`
 * and `@m` are two maps. */
static void write_maps(struct translator *t)
{
    if (t->maps.count)
        qsort(t->maps.items, t->maps.count, sizeof(struct binding *), by_name);
    const char *previous = NULL;
    vec_each (each, &t->maps) {
        const struct binding *map = *each;
        write_line(t, map->where, "local %s = map(\"%s%s\"%s)", map->lua_name, map->name,
                   same_or_both_null(previous, map->name) ? "'" : "", map_options(t, map));
        previous = map->name;
    }
}

void write_declarations(struct translator *t)
{
    write_definitions(t);
    if (t->constants.count || t->maps.count)
        write_line(t, t->globals.items[0]->where, "%s", "");
    vec_each (constant, &t->constants)
        write_line(t, (*constant)->where, "local %s = %s", (*constant)->lua_name,
                   (*constant)->value);
    write_maps(t);
}

void write_clauses(struct translator *t)
{
    vec_each (handler, &t->handlers)
        handler_write(t, handler);
    if (!t->settings.hides_maps || !t->maps.count)
        return;
    struct location where = t->syntax.settings.items[0]->where;
    write_line(t, where, "%s", "");
    write_line(t, where, "finish(function()");
    vec_each (map, &t->maps)
        write_line(t, where, "  clear(%s)", (*map)->lua_name);
    write_line(t, where, "end)");
}
