/* The program's maps and variables, and what each pass learns about them. */
#include "runtime/oneliner/check/checker.h"

static struct binding *add_binding(struct checker *c, binding_list *list, const char *what,
                                   struct binding binding)
{
    if (list->count == MOST_NAMES)
        check_fail(c, binding.where, "use keys instead, or write it in Lua",
                   "a one-liner can have at most %d %s", MOST_NAMES, what);
    binding.index = c->program->binding_count++;
    struct binding *added = arena_copy(c->arena, &binding, sizeof binding);
    vec_push(c->arena, list, added);
    return added;
}

struct binding *add_global(struct checker *c, const char *prefix, const char *name,
                           struct location where)
{
    return add_binding(c, &c->program->globals, "maps, macros and statements that print them",
                       (struct binding){ .name = name,
                                         .prefix = prefix,
                                         .where = where,
                                         .is_in_table = c->program->globals.count >= MOST_LOCALS });
}

struct variable *add_variable(struct checker *c, const char *name, struct location where)
{
    struct variable *variable = arena_new(c->arena, struct variable);
    variable->value.binding = add_binding(
        c, &c->clause->typed->variables, "variables in a probe",
        (struct binding){ .name = name, .prefix = "$", .where = where, .is_local = true });
    vec_push(c->arena, &c->clause->variables, variable);
    return variable;
}

struct variable *variable_named(const struct checker *c, const struct node *node)
{
    assert(node->kind == NODE_VARIABLE && c->mentions[node->number].variable);
    return c->mentions[node->number].variable;
}

/* ply writes a map without an @, and so a whole map as a plain word. */
static bool is_bare_map(const struct checker *c, const struct node *node)
{
    if (node->kind != NODE_NAME)
        return node->is_bare;
    vec_each (name, &c->syntax->bare_maps)
        if (same_string(*name, node->text))
            return !is_reserved_word(node->text);
    return false;
}

static struct map_facts *find_map(const struct checker *c, const char *name, bool is_bare)
{
    vec_each (map, &c->maps)
        if ((*map)->is_bare == is_bare && same_string((*map)->value.binding->name, name))
            return *map;
    return NULL;
}

const struct binding *known_map_binding(const struct checker *c, const struct node *node)
{
    const struct map_facts *map = find_map(c, node->text, node->is_bare);
    return map ? map->value.binding : NULL;
}

struct map_facts *map_named(struct checker *c, const struct node *node)
{
    bool is_bare = is_bare_map(c, node);
    if (node->kind != NODE_MAP && !is_bare)
        return NULL;
    struct map_facts *map = find_map(c, node->text, is_bare);
    if (map)
        return map;
    map = arena_new(c->arena, struct map_facts);
    map->value.binding = add_global(c, is_bare ? "" : "@", node->text, node->where);
    map->is_bare = is_bare;
    apply_declaration(c, map->value.binding);
    vec_push(c->arena, &c->maps, map);
    vec_push(c->arena, &c->program->maps, map->value.binding);
    return map;
}

bool type_only_adds(struct type type)
{
    return type.kind == TYPE_REDUCTION &&
           (same_string(type.maker, "count") || same_string(type.maker, "sum"));
}

/* A handler cannot read a reducer's map, and only a reducer's map can be drained exactly. So a map
 * that only counts or sums is kept as whichever kind its uses need; both kinds print the same. */
bool map_is_reduced(const struct map_facts *map)
{
    struct type type = map->value.binding->type;
    if (type.kind == TYPE_REDUCTION)
        return !type_only_adds(type) || !map->use.is_read_in_kernel;
    return map->use.is_drained && !map->use.is_overwritten && !map->use.is_read_in_kernel;
}

const char *binding_label(struct checker *c, const struct binding *binding)
{
    return arena_printf(c->arena, "%s%s", binding->prefix, binding->name);
}

void learn_type(struct checker *c, struct inferred *value, struct type type, struct location where)
{
    struct type before = value->learnt;
    if (!type_join(c->arena, before, type, &value->learnt)) {
        bool are_tuples = type.kind == TYPE_TUPLE && before.kind == TYPE_TUPLE;
        check_fail(c, where,
                   are_tuples ? "their parts must have the same types"
                              : "use another name for the other type",
                   "%s gets %s here, but %s elsewhere", binding_label(c, value->binding),
                   describe(c, type), describe(c, before));
    }
    /* The statements that follow need not wait for the next pass. */
    struct type *known = &value->binding->type;
    bool is_news =
        known->kind == TYPE_UNKNOWN || (value->learnt.kind == TYPE_POINTER && !known->target);
    if (is_news && !c->is_final) {
        if (!type_same(*known, value->learnt))
            c->has_new_type = true;
        *known = value->learnt;
    }
}

static bool settle_type(struct inferred *value)
{
    if (value->learnt.kind == TYPE_UNKNOWN)
        return false;
    bool has_changed = !type_same(value->binding->type, value->learnt);
    value->binding->type = value->learnt;
    value->learnt = (struct type){ 0 };
    return has_changed;
}

static bool settle_map(struct map_facts *map)
{
    struct binding *binding = map->value.binding;
    bool has_changed = settle_type(&map->value) || !type_same(binding->key, map->learnt_key) ||
                       memcmp(&map->use, &map->learnt_use, sizeof map->use) != 0;
    binding->key = map->learnt_key;
    has_changed |= !type_same(map->written_key, map->learnt_written_key);
    map->written_key = map->learnt_written_key;
    map->learnt_written_key = (struct type){ 0 };
    map->use = map->learnt_use;
    map->learnt_key = (struct type){ 0 };
    map->learnt_use = (struct map_use){ 0 };
    /* The compiler sees only handlers, so it must be told what hooks will store for them. */
    binding->needs_shape =
        map->use.is_used_in_kernel && map->use.is_stored_in_user_space && !map_is_reduced(map);
    binding->is_scratch =
        map->use.is_overwritten && map->use.is_read_in_kernel && !map->use.is_printed;
    return has_changed;
}

bool settle_bindings(struct checker *c)
{
    bool has_changed = c->has_new_type;
    c->has_new_type = false;
    vec_each (map, &c->maps)
        if (settle_map(*map))
            has_changed = true;
    vec_each (clause, &c->clauses)
        vec_each (variable, &clause->variables)
            if (settle_type(&(*variable)->value))
                has_changed = true;
    return has_changed;
}
