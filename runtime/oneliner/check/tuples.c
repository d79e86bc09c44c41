/* Tuples, records, and the arrays that are not in memory. Each is a table in Lua. */
#include "runtime/oneliner/check/checker.h"

#include <inttypes.h>

const struct expr *check_tuple(struct checker *c, const struct node *node)
{
    enum { MOST_VALUES = 64 };
    expr_list parts = { 0 };
    const char **names =
        argument_of(node, 0)->label ? arena_array(c->arena, const char *, node->items.count) : NULL;
    vec_each (item, &node->items) {
        if (names)
            names[parts.count] = (*item)->label;
        vec_push(c->arena, &parts, check_operand(c, *item));
    }
    const struct expr *tuple = expr_tuple_like(c, (struct type){ .names = names }, parts);
    if (type_count_values(tuple->type) > MOST_VALUES)
        check_fail(c, node->where, "use a map", "a tuple can hold at most %d values", MOST_VALUES);
    return tuple;
}

const struct expr *read_part(struct checker *c, const struct expr *tuple, uint64_t index,
                             const struct node *node)
{
    if (index >= tuple->type.part_count)
        check_fail(c, node->where, "a tuple's parts count from 0", "%s has no part %" PRIu64,
                   describe(c, tuple->type), index);
    if (tuple->has_effects && tuple->kind == EXPR_TUPLE)
        return expr_new(c, (struct expr){ EXPR_PART, tuple->type.parts[index], .left = tuple,
                                          .number = (int64_t)index });
    return expr_part(c, tuple, (size_t)index);
}

const struct expr *read_named_part(struct checker *c, const struct expr *record,
                                   const struct node *node)
{
    int index = type_find_part(record->type, node->text);
    if (index >= 0)
        return read_part(c, record, (uint64_t)index, node);
    struct suggestion nearest = { .wanted = node->text };
    for (size_t i = 0; i < record->type.part_count; i++)
        suggestion_offer(&nearest, record->type.names[i]);
    check_fail(c, node->where, did_you_mean(c, nearest.best, NULL), "this record has no field `%s`",
               node->text);
}

const struct expr *pick_part(struct checker *c, const struct expr *tuple, const struct expr *index,
                             const struct node *node)
{
    int64_t position;
    if (fold_number(index, &position))
        return read_part(c, tuple, (uint64_t)position, node);
    if (!tuple->type.is_array)
        check_fail(c, node->where, "its parts can have different types, so write $t.0",
                   "a tuple's index is a constant");
    /* In the kernel an index outside it costs one event, and not the run. */
    c->clause->needs.prefers_kernel = true;
    return expr_pair(c, EXPR_PICK, tuple->type.parts[0], tuple, index);
}
