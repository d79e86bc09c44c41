/* Reading, storing and deleting a map's rows, and what that shows about the map. */
#include "runtime/oneliner/check/checker.h"

static const char *label(struct checker *c, const struct map_facts *map)
{
    return binding_label(c, map->value.binding);
}

static struct map_facts *filled_map(struct checker *c, const struct node *node)
{
    struct map_facts *map = map_named(c, node);
    if (map->is_assigned || !c->is_final)
        return map;
    struct suggestion nearest = { .wanted = label(c, map) };
    vec_each (other, &c->maps)
        if ((*other)->is_assigned)
            suggestion_offer(&nearest, label(c, *other));
    check_fail(c, node->where, did_you_mean(c, nearest.best, "check its spelling"),
               "nothing is ever stored in %s", nearest.wanted);
}

struct map_facts *map_argument(struct checker *c, const struct node *call, const struct node *node)
{
    if (!map_named(c, node) || node->items.count)
        check_fail(c, node->where, "name it without a key, as @bytes", "`%s` takes a map",
                   call->text);
    return filled_map(c, node);
}

void note_read(struct checker *c, struct map_facts *map)
{
    struct type type = map->value.binding->type;
    assert(type.kind != TYPE_UNKNOWN);
    if (!in_user_space(c)) {
        map->learnt_use.is_used_in_kernel = true;
        map->learnt_use.is_read_in_kernel = true;
    }
    c->volatile_reads++;
    if (type.kind != TYPE_REDUCTION)
        return;
    c->clause->needs.prefers_user = true;
    if (!type_only_adds(type))
        c->clause->needs.user = true;
}

struct type map_value_type(struct checker *c, const struct map_facts *map, const struct node *node)
{
    static const char *const without_number[] = { "hist",      "quantize", "lhist", "stats",
                                                  "quantiles", "tseries",  "topk",  "exemplars",
                                                  "columns",   NULL };
    struct type type = map->value.binding->type;
    type.may_be_untyped = false;
    if (type.kind != TYPE_REDUCTION)
        return type;
    if (is_listed(type.maker, without_number))
        check_fail(c, node->where, "print() shows it", "%s holds %s, which is not a number",
                   label(c, map), describe(c, type));
    if (same_string(type.maker, "count"))
        return NATURAL_TYPE;
    return type.is_unsigned ? UNSIGNED_TYPE : SIGNED_TYPE;
}

/* Only the kernel keeps how a value prints. In user space, a mark would make the value text. */
static const struct expr *as_storable(struct checker *c, const struct expr *value,
                                      const struct node *node)
{
    const struct expr *printable = as_printable(c, value, node);
    if (value->type.kind != TYPE_INTEGER || printable != value)
        c->clause->needs.prefers_kernel = true;
    return in_user_space(c) ? value : printable;
}

enum key_use { KEY_LOOKS_UP, KEY_STORES };

/* A tuple or a short array in a key becomes several parts. Gives its type as it was written. */
static struct type add_key_part(struct checker *c, expr_list *parts, const struct expr *value,
                                enum key_use use, const struct node *node)
{
    if (value->type.kind == TYPE_OBJECT)
        value = as_printable(c, value, node);
    struct type written = value->type;
    if (written.kind != TYPE_TUPLE) {
        vec_push(c->arena, parts,
                 use == KEY_STORES ? as_storable(c, value, node) : keep_pointer(c, value));
        return written;
    }
    check_can_split(c, value, node);
    struct type *types = arena_array(c->arena, struct type, written.part_count);
    for (size_t rank = 0; rank < written.part_count; rank++)
        for (size_t i = 0; i < written.part_count; i++)
            if (type_rank_of_part(written, i) == rank)
                types[i] = add_key_part(c, parts, expr_part(c, value, i), use, node);
    written.parts = types;
    return written;
}

static void learn_key(struct checker *c, struct map_facts *map, struct type key,
                      const struct node *node)
{
    struct type before = map->learnt_key, joined;
    if (type_join(c->arena, before, key, &map->learnt_key))
        return;
    if (key.part_count != before.part_count)
        check_fail(c, node->where, "all keys of a map have one length; use another map",
                   "this key of %s has %zu part%s, but another has %zu", label(c, map),
                   key.part_count, key.part_count == 1 ? "" : "s", before.part_count);
    size_t i = 0;
    while (type_join(c->arena, before.parts[i], key.parts[i], &joined))
        i++;
    assert(i < key.part_count);
    check_fail(c, node->where, "use another map for the other type",
               "this key of %s has %s where another has %s", label(c, map),
               describe(c, key.parts[i]), describe(c, before.parts[i]));
}

/* The key is the items of `holder`, from `first` on. */
static const struct expr *check_key_in(struct checker *c, const struct node *map,
                                       const struct node *holder, size_t first, enum key_use use)
{
    expr_list parts = { 0 };
    size_t count = holder->items.count - first;
    struct type *types = arena_array(c->arena, struct type, count + 1), joined;
    for (size_t i = 0; i < count; i++) {
        const struct node *item = argument_of(holder, first + i);
        types[i] = add_key_part(c, &parts, check_operand(c, item), use, item);
    }
    const struct expr *key = expr_tuple(c, parts);
    struct map_facts *facts = map_named(c, map);
    learn_key(c, facts, key->type, map);
    struct type written =
        count == 1 ? types[0] : (struct type){ TYPE_TUPLE, .parts = types, .part_count = count };
    if (type_join(c->arena, facts->learnt_written_key, written, &joined))
        facts->learnt_written_key = joined;
    return key;
}

static const struct expr *check_key(struct checker *c, const struct node *map, enum key_use use)
{
    return check_key_in(c, map, map, 0, use);
}

const struct expr *check_row(struct checker *c, const struct node *node)
{
    struct map_facts *map = filled_map(c, node);
    note_read(c, map);
    struct type type = map_value_type(c, map, node);
    /* An absent struct is read from NULL, which gives zeros. */
    if (type.kind == TYPE_OBJECT)
        c->clause->needs.reads_memory = true;
    return expr_new(c, (struct expr){ EXPR_ROW, type, .binding = map->value.binding,
                                      .left = check_key(c, node, KEY_LOOKS_UP) });
}

static struct map_facts *note_store(struct checker *c, const struct node *node)
{
    struct map_facts *map = map_named(c, node->left);
    refuse_in_stream(c, node);
    map->is_assigned = true;
    /* A handler sees only the states that handlers have made. */
    if (map->use.is_read_in_kernel && map_is_reduced(map)) {
        c->clause->needs.prefers_kernel = true;
        if (in_user_space(c) && c->is_final)
            check_fail(c, node->where, "move this to a clause of its own",
                       "a probe reads %s, and this clause would add to it in user space",
                       label(c, map));
    }
    if (in_user_space(c))
        map->learnt_use.is_stored_in_user_space = true;
    else
        map->learnt_use.is_used_in_kernel = true;
    return map;
}

/* What the row holds before a compound assignment. Sums do not wrap at the width of their terms. */
static const struct expr *old_value(struct checker *c, const struct map_facts *map,
                                    const struct node *node)
{
    struct type type = map->value.binding->type;
    if (type.kind == TYPE_UNKNOWN || (type.kind == TYPE_INTEGER && type.is_nonnegative))
        type = NATURAL_TYPE;
    else if (type.kind == TYPE_INTEGER)
        type = integer_type(8, !type_is_wide_unsigned(type));
    else if (type.kind != TYPE_POINTER)
        check_fail(c, node->where, NULL, "`%s=` needs an integer, but %s holds %s", node->text,
                   label(c, map), describe(c, type));
    return expr_wrap(c, EXPR_OLD_VALUE, type, NULL);
}

static const struct expr *check_compound_value(struct checker *c, struct map_facts *map,
                                               const struct node *node)
{
    const struct expr *old = old_value(c, map, node), *amount = check_integer(c, node->right);
    const struct expr *value = apply_arithmetic(c, old, node->op, amount, node->right);
    bool subtracts = node->op == OPERATOR_SUBTRACT, adds = node->op == OPERATOR_ADD || subtracts;
    /* A balance can go below zero. */
    if (subtracts && value->type.is_unsigned) {
        struct type balance = value->type;
        balance.is_unsigned = false;
        value = expr_wrap(c, EXPR_RETYPE, balance, value);
    }
    if (!adds || value->type.kind != TYPE_INTEGER)
        map->learnt_use.is_overwritten = true;
    if (node->op != OPERATOR_ADD || node->right->kind != NODE_NUMBER || node->right->number != 1)
        map->learnt_use.adds_amounts = true;

    if (!adds || !map_is_reduced(map))
        return as_storable(c, value, node);
    if (!map->use.adds_amounts)
        return expr_call(c, BUILTIN_count, value->type, NULL, NULL);
    return expr_call(c, BUILTIN_sum, value->type, subtracts ? expr_minus(c, amount) : amount, NULL);
}

/* A count or a sum that a handler reads is kept as a plain map. */
static const struct expr *check_reduced_value(struct checker *c, const struct map_facts *map,
                                              const struct node *call)
{
    const struct expr *reduction = check_call(c, call);
    if (!type_only_adds(reduction->type) || !map->use.is_read_in_kernel)
        return reduction;
    size_t arity = is_call_of(call, "sum") ? 1 : 0;
    check_argument_count(c, call, arity, arity);
    const struct expr *amount =
        arity == 1 ? check_integer(c, argument_of(call, 0)) : expr_number(c, 1);
    const struct expr *old = expr_wrap(c, EXPR_OLD_VALUE, SIGNED_TYPE, NULL);
    return expr_binary(c, reduction->type, old, OPERATOR_ADD, amount);
}

/* As in C, a signed value that is stored in an unsigned map is converted. The compiler would print
 * it as itself. */
static const struct expr *as_value_of(struct checker *c, const struct map_facts *map,
                                      const struct expr *value)
{
    struct type held = map->value.binding->type;
    if (held.kind == TYPE_STRING && value->type.is_blank)
        return expr_string(c, "0x0");
    bool may_be_negative = value->type.kind == TYPE_INTEGER && !value->type.is_nonnegative;
    bool is_marked =
        value->kind == EXPR_PRINTABLE || (value->has_c_type && type_is_wide_unsigned(value->type));
    if (!may_be_negative || is_marked || !type_is_wide_unsigned(held) || in_user_space(c) ||
        map_is_reduced(map))
        return value;
    return expr_wrap(c, EXPR_PRINTABLE, held, value);
}

static bool is_row_of_reducers(const struct checker *c, const struct node *node)
{
    return node->kind == NODE_TUPLE && argument_of(node, 0)->label &&
           is_reducer_call(c, argument_of(node, 0));
}

static const struct expr *check_columns(struct checker *c, const struct node *record)
{
    expr_list calls = { 0 };
    const char **names = arena_array(c->arena, const char *, record->items.count);
    vec_each (item, &record->items) {
        if (!is_reducer_call(c, *item))
            check_fail(c, (*item)->where, "for example: (n = count(), bytes = sum(args.count))",
                       "in a row of reducers, each field is a reducer's call");
        names[calls.count] = (*item)->label;
        vec_push(c->arena, &calls, check_call(c, *item));
    }
    return expr_wrap(c, EXPR_RETYPE,
                     (struct type){ TYPE_REDUCTION, .maker = builtins[BUILTIN_columns].name },
                     expr_tuple_like(c, (struct type){ .names = names }, calls));
}

struct stmt check_row_store(struct checker *c, const struct node *node)
{
    struct map_facts *map = note_store(c, node);
    bool is_compound = node->op != OPERATOR_NONE;
    bool reduces = !is_compound && is_reducer_call(c, node->right);
    struct stmt store = { STMT_STORE, node->where, .binding = map->value.binding };
    unsigned volatile_reads = c->volatile_reads;
    store.key = check_key(c, node->left, KEY_STORES);
    /* The compiler makes an update atomic only if it sees the same key twice. */
    store.evaluates_key_once =
        (is_compound || reduces) && !map_is_reduced(map) && c->volatile_reads != volatile_reads;
    if (is_compound) {
        store.value = check_compound_value(c, map, node);
    } else if (is_row_of_reducers(c, node->right)) {
        store.value = check_columns(c, node->right);
    } else if (reduces) {
        store.value = check_reduced_value(c, map, node->right);
    } else {
        map->learnt_use.is_overwritten = true;
        c->stored_value = node->right;
        store.value = as_storable(c, check_operand(c, node->right), node->right);
    }
    learn_type(c, &map->value, store.value->type, node->left->where);
    if (!reduces)
        store.value = as_value_of(c, map, store.value);
    return store;
}

const struct expr *check_row_step(struct checker *c, const struct node *node)
{
    struct map_facts *map = note_store(c, node);
    const struct expr *key = check_key(c, node->left, KEY_STORES);
    const struct expr *old = old_value(c, map, node);
    const struct expr *value = apply_arithmetic(c, old, node->op, expr_number(c, 1), node->right);
    map->learnt_use.is_overwritten = true;
    learn_type(c, &map->value, value->type, node->left->where);
    return expr_new(c, (struct expr){ EXPR_STEP_ROW, value->type, .binding = map->value.binding,
                                      .left = key, .right = as_value_of(c, map, value),
                                      .gives_old = node->gives_old });
}

static const struct binding *map_of_row(struct checker *c, const struct node *call)
{
    const struct node *node = argument_of(call, 0);
    if (!map_named(c, node))
        check_fail(c, node->where,
                   arena_printf(c->arena, "for example: %s(@start, tid)", call->text),
                   "`%s` takes a map and a key", call->text);
    struct map_facts *map = filled_map(c, node);
    note_read(c, map);
    return map->value.binding;
}

/* The key is in the map's brackets, or in the arguments that follow the map. */
static const struct expr *check_key_of_row(struct checker *c, const struct node *call)
{
    const struct node *map = argument_of(call, 0);
    if (call->items.count == 1)
        return check_key(c, map, KEY_LOOKS_UP);
    map_argument(c, call, map);
    return check_key_in(c, map, call, 1, KEY_LOOKS_UP);
}

static const struct expr *call_on_row(struct checker *c, enum builtin_id function,
                                      const struct binding *map, const struct node *call)
{
    const struct expr *key = check_key_of_row(c, call);
    return expr_call(c, function, BOOLEAN_TYPE,
                     expr_new(c, (struct expr){ EXPR_MAP, NOTHING_TYPE, .binding = map }),
                     key->items.count == 1 ? key->items.items[0] : key);
}

const struct expr *rule_delete_value(struct checker *c, const struct node *call)
{
    refuse_in_stream(c, call);
    struct expr removal = *call_on_row(c, BUILTIN_delete, map_of_row(c, call), call);
    removal.has_effects = true;
    return expr_new(c, removal);
}

const struct expr *rule_has_key(struct checker *c, const struct node *call)
{
    const struct binding *map = map_of_row(c, call);
    if (map_is_reduced(map_named(c, argument_of(call, 0))) && !in_user_space(c))
        return call_on_row(c, BUILTIN_has_key, map, call);
    return expr_new(c, (struct expr){ EXPR_HAS_KEY, BOOLEAN_TYPE, .binding = map,
                                      .left = check_key_of_row(c, call) });
}

struct stmt rule_delete(struct checker *c, const struct node *call)
{
    const struct binding *map = map_of_row(c, call);
    refuse_in_stream(c, call);
    return (struct stmt){ STMT_DELETE, call->where, .binding = map,
                          .key = check_key_of_row(c, call) };
}

const struct expr *rule_len(struct checker *c, const struct node *call)
{
    const struct node *node = argument_of(call, 0);
    const struct expr *sequence = check_sequence_result(c, node);
    if (!sequence && (!map_named(c, node) || node->items.count))
        sequence = check_operand(c, node);
    if (sequence && sequence->type.kind == TYPE_STACK)
        return expr_call(c, BUILTIN_depth_of, NATURAL_TYPE, sequence, NULL);
    const struct expr *length = sequence ? read_sequence_length(c, sequence, node) : NULL;
    if (length)
        return length;
    struct map_facts *map = map_argument(c, call, node);
    note_read(c, map);
    return expr_new(c, (struct expr){ EXPR_LENGTH, NATURAL_TYPE, .binding = map->value.binding });
}
