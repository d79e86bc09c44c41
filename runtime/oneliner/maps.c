/* A map's rows. An absent one reads as zero.
 *
 * A handler cannot read a reducer's map, and only a reducer's can be drained exactly. So a map that
 * only counts or sums is kept as whichever of the two its uses need; both print the same. */
#include "runtime/base/suggest.h"
#include "runtime/oneliner/translator.h"

static bool is_bare_map(const struct translator *t, const struct node *node)
{
    vec_each (name, &t->syntax.bare_maps)
        if (node->kind == NODE_NAME && same_string(*name, node->text) && !is_builtin(*name))
            return true;
    return node->is_bare;
}

struct binding *map_named(struct translator *t, const struct node *node)
{
    bool is_bare = is_bare_map(t, node);
    if (node->kind != NODE_MAP && !is_bare)
        return NULL;
    vec_each (map, &t->maps)
        if ((*map)->is_bare == is_bare && same_string((*map)->name, node->text))
            return *map;
    struct binding *map = binding_global(t, node->text, node->where);
    map->is_bare = is_bare;
    vec_push(t->arena, &t->maps, map);
    return map;
}

static const char *label(struct translator *t, const struct binding *map)
{
    return arena_printf(t->arena, "%s%s", map->is_bare ? "" : "@", map->name);
}

static struct binding *filled_map(struct translator *t, const struct node *node)
{
    struct binding *map = map_named(t, node);
    if (map->is_assigned || t->is_learning)
        return map;
    struct suggestion nearest = { .wanted = label(t, map) };
    vec_each (other, &t->maps)
        if ((*other)->is_assigned)
            suggestion_offer(&nearest, label(t, *other));
    translator_fail(t, node->where, did_you_mean(t, nearest.best, "check its spelling"),
                    "nothing is ever stored in %s", nearest.wanted);
}

struct binding *map_argument(struct translator *t, const struct node *call, const struct node *node)
{
    if (!map_named(t, node) || node->items.count)
        translator_fail(t, node->where, "name it without a key, as @bytes", "`%s` takes a map",
                        call->text);
    return filled_map(t, node);
}

static bool only_adds(struct type type)
{
    return type.kind == TYPE_REDUCTION &&
           (same_string(type.maker, "count") || same_string(type.maker, "sum"));
}

bool map_is_reduced(const struct binding *map)
{
    const struct map_use *use = &map->known.use;
    if (map->known.type.kind == TYPE_REDUCTION)
        return !only_adds(map->known.type) || !use->is_read_in_kernel;
    return use->is_drained && !use->is_overwritten && !use->is_read_in_kernel;
}

/* For whatever looks at a row, or deletes it. */
static void note_look(struct translator *t, struct binding *map, const struct node *node)
{
    struct type type = binding_type(t, map);
    bool in_kernel = !in_user_space(t);
    map->learnt.use.is_used_in_kernel |= in_kernel;
    map->learnt.use.is_read_in_kernel |= in_kernel;
    t->effects++;
    if (type.kind != TYPE_REDUCTION)
        return;
    t->handler->needs.prefers_user = true;
    t->handler->needs.user |= !only_adds(type);
    if (in_kernel && !only_adds(type) && !t->is_learning)
        translator_fail(t, node->where,
                        "use a plain map, or do this in an interval or END block that reads "
                        "nothing from the kernel",
                        "a probe can only add to %s, which holds %s", label(t, map),
                        type_name(t, type));
}

struct type map_value_type(struct translator *t, struct binding *map, const struct node *node)
{
    static const char *const without_number[] = { "hist",  "quantize",  "lhist",
                                                  "stats", "quantiles", NULL };
    struct type type = binding_type(t, map);
    if (type.kind != TYPE_REDUCTION)
        return type;
    if (is_listed(type.maker, without_number))
        translator_fail(t, node->where, "print() shows it", "%s holds %s, which is not a number",
                        label(t, map), type_name(t, type));
    return same_string(type.maker, "count") ? NATURAL_TYPE : SIGNED_TYPE;
}

/* Only the kernel keeps how a value prints. In user space, saying so would make it text. */
static struct code storable(struct translator *t, struct code code, const struct node *node)
{
    struct code printable = code_printable(t, code, node);
    t->handler->needs.prefers_kernel |=
        code.type.kind != TYPE_INTEGER || !same_string(code.text, printable.text);
    return in_user_space(t) ? code : printable;
}

typedef VEC(struct code) code_list;

static void add_key_part(struct translator *t, code_list *parts, struct code code, bool stores,
                         const struct node *node)
{
    code = code.type.kind == TYPE_OBJECT ? code_printable(t, code, node) : code;
    if (code.type.kind == TYPE_TUPLE) {
        for (size_t i = 0; i < code.type.part_count; i++)
            add_key_part(t, parts, code_part(t, code, i), stores, node);
        return;
    }
    if (stores)
        code = storable(t, code, node);
    else if (code.pointer)
        code = code_new(t, PREC_ATOM, code.type, "%s", code.pointer);
    vec_push(t->arena, parts, code);
}

static void learn_key(struct translator *t, struct binding *map, struct type key,
                      const struct node *node)
{
    struct type before = map->learnt.key;
    if (type_join(t, before, key, &map->learnt.key))
        return;
    if (key.part_count != before.part_count)
        translator_fail(t, node->where, "all keys of a map have one length; use another map",
                        "this key of %s has %zu part%s, but another has %zu", label(t, map),
                        key.part_count, key.part_count == 1 ? "" : "s", before.part_count);
    size_t i = 0;
    for (struct type joined; type_join(t, before.parts[i], key.parts[i], &joined);)
        i++;
    translator_fail(t, node->where, "use another map for the other type",
                    "this key of %s has %s where another has %s", label(t, map),
                    type_name(t, key.parts[i]), type_name(t, before.parts[i]));
}

/* The key is in the map's brackets, or in the arguments of `call` that follow the map. */
static const char *translate_key(struct translator *t, const struct node *node,
                                 const struct node *call, bool stores)
{
    code_list parts = { 0 };
    bool is_in_call = call && call->items.count > 1;
    const struct node *holder = is_in_call ? call : node;
    if (is_in_call)
        map_argument(t, call, node);
    for (size_t i = is_in_call; i < holder->items.count; i++)
        add_key_part(t, &parts, translate_operand(t, holder->items.items[i]), stores,
                     holder->items.items[i]);
    struct code key = code_tuple(t, parts.items, parts.count);
    learn_key(t, map_named(t, node), key.type, node);
    return parts.count == 1 ? parts.items[0].text : key.text;
}

static struct code read_row(struct translator *t, const struct binding *map, const char *key,
                            struct type type)
{
    const char *zero = type_zero(t, type);
    return code_new(t, zero ? PREC_OR : PREC_ATOM, type, zero ? "%s[%s] or %s" : "%s[%s]",
                    map->lua_name, key, zero);
}

struct code map_read(struct translator *t, const struct node *node)
{
    struct binding *map = filled_map(t, node);
    note_look(t, map, node);
    return read_row(t, map, translate_key(t, node, NULL, false), map_value_type(t, map, node));
}

static struct binding *begin_store(struct translator *t, const struct node *node)
{
    struct binding *map = map_named(t, node->left);
    refuse_in_stream(t, node);
    map->is_assigned = true;
    map->learnt.use.is_used_in_kernel |= !in_user_space(t);
    map->learnt.use.is_stored_in_user_space |= in_user_space(t);
    return map;
}

/* What the row holds before a compound assignment. Sums do not wrap at the width of their terms. */
static struct code old_value(struct translator *t, struct binding *map, const char *key,
                             const struct node *node)
{
    struct type type = map->known.type;
    if (type.kind && type.kind != TYPE_INTEGER && type.kind != TYPE_POINTER)
        translator_fail(t, node->where, NULL, "`%s=` needs an integer, but %s holds %s", node->text,
                        label(t, map), type_name(t, type));
    if (type.kind != TYPE_POINTER)
        type = !type.kind || type.is_nonnegative ? NATURAL_TYPE
                                                 : integer_type(8, !is_wide_unsigned(type));
    return read_row(t, map, key, type);
}

static struct code compound_value(struct translator *t, struct binding *map, const char *key,
                                  const struct node *node)
{
    struct map_use *use = &map->learnt.use;
    bool adds = strchr("+-", *node->text);
    bool counts =
        *node->text == '+' && node->right->kind == NODE_NUMBER && node->right->number == 1;
    struct code value =
        translate_arithmetic(t, node->text, old_value(t, map, key, node), node->right);
    value.type.is_unsigned &= *node->text != '-';
    use->is_overwritten |= !adds || value.type.kind != TYPE_INTEGER;
    use->adds_amounts |= !counts;
    if (!map_is_reduced(map) || !adds)
        return storable(t, value, node);
    struct code amount = translate_integer(t, node->right);
    return code_new(t, PREC_ATOM, value.type, map->known.use.adds_amounts ? "sum(%s)" : "count()",
                    (*node->text == '-' ? code_minus(t, amount) : amount).text);
}

static struct code reduced_value(struct translator *t, struct binding *map, const char *key,
                                 const struct node *call)
{
    struct code value = translate_call(t, call);
    if (!only_adds(value.type) || !map->known.use.is_read_in_kernel)
        return value;
    check_argument_count(t, call, is_call_of(call, "sum"), is_call_of(call, "sum"));
    struct code amount =
        call->items.count ? translate_integer(t, argument_of(call, 0)) : code_number(t, 1, "1");
    return code_infix(t, PREC_ADD, value.type, read_row(t, map, key, SIGNED_TYPE), "+", amount);
}

void map_assign(struct translator *t, const struct node *node)
{
    struct binding *map = begin_store(t, node);
    bool reduces = !node->text && is_reducer_call(t, node->right);
    unsigned effects = t->effects;
    const char *key = translate_key(t, node->left, NULL, true);
    /* The compiler makes an update atomic if it sees one key twice, so that key is read once. */
    if ((node->text || reduces) && !map_is_reduced(map) && t->effects != effects) {
        write_line(t, node->where, "%skey = %s", t->has_key ? "" : "local ", key);
        t->has_key = true;
        key = "key";
    }
    map->learnt.use.is_overwritten |= !node->text && !reduces;
    struct code value = node->text ? compound_value(t, map, key, node)
                        : reduces  ? reduced_value(t, map, key, node->right)
                                   : storable(t, translate_operand(t, node->right), node->right);
    binding_learn(t, map, value.type, node->left);
    write_line(t, node->where, "%s[%s] = %s", map->lua_name, key, value.text);
}

struct code map_step(struct translator *t, const struct node *node)
{
    struct binding *map = begin_store(t, node);
    const char *key = translate_key(t, node->left, NULL, true);
    struct code old = old_value(t, map, "key", node);
    struct code named = code_new(t, PREC_ATOM, old.type, "old");
    struct code value = translate_arithmetic(t, node->text, named, node->right);
    map->learnt.use.is_overwritten = true;
    binding_learn(t, map, value.type, node->left);
    return code_new(t, PREC_ATOM, value.type,
                    "(function(key) local old = %s; %s[key] = %s; return %s end)(%s)", old.text,
                    map->lua_name, value.text, node->gives_old ? "old" : value.text, key);
}

static struct binding *map_of_row(struct translator *t, const struct node *call)
{
    const struct node *node = argument_of(call, 0);
    if (!map_named(t, node))
        translator_fail(t, node->where,
                        arena_printf(t->arena, "for example: %s(@start, tid)", call->text),
                        "`%s` takes a map and a key", call->text);
    struct binding *map = filled_map(t, node);
    note_look(t, map, node);
    return map;
}

struct code call_has_key(struct translator *t, const struct node *call)
{
    const struct binding *map = map_of_row(t, call);
    return code_new(t, PREC_ATOM, BOOLEAN_TYPE, "%s[%s]", map->lua_name,
                    translate_key(t, argument_of(call, 0), call, false));
}

void write_delete(struct translator *t, struct node *call)
{
    const struct binding *map = map_of_row(t, call);
    refuse_in_stream(t, call);
    write_line(t, call->where, "%s[%s] = nil", map->lua_name,
               translate_key(t, argument_of(call, 0), call, false));
}

struct code call_len(struct translator *t, const struct node *call)
{
    struct binding *map = map_argument(t, call, argument_of(call, 0));
    note_look(t, map, call);
    return code_new(t, PREC_UNARY, NATURAL_TYPE, "#%s", map->lua_name);
}
