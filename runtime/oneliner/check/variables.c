/* Reading and assigning $variables. */
#include "runtime/oneliner/check/checker.h"

static const struct expr *read_variable(struct checker *c, const struct variable *variable)
{
    const struct binding *binding = variable->value.binding;
    capture_variable(c, variable);
    return expr_new(c, (struct expr){ EXPR_VARIABLE, binding->type, .binding = binding });
}

/* Puts a key's parts together again, from part `*next` on. */
static const struct expr *rebuild_key(struct checker *c, const struct expr *key,
                                      struct type written, size_t *next)
{
    if (written.kind != TYPE_TUPLE)
        return key->type.kind == TYPE_TUPLE ? expr_part(c, key, (*next)++) : key;
    expr_list parts = { 0 };
    vec_reserve(c->arena, &parts, written.part_count);
    for (; parts.count < written.part_count; parts.count++)
        for (size_t i = 0; i < written.part_count; i++)
            if (type_rank_of_part(written, i) == parts.count)
                parts.items[i] = rebuild_key(c, key, written.parts[i], next);
    return expr_tuple_like(c, written, parts);
}

static bool is_flat(struct type written)
{
    return written.kind != TYPE_TUPLE ||
           (!written.names && !written.is_array && written.part_count > 1 &&
            type_count_values(written) == written.part_count);
}

const struct expr *check_variable(struct checker *c, const struct node *node)
{
    const struct variable *variable = variable_named(c, node);
    if (!variable->loop_key)
        return read_variable(c, variable);
    expr_list pair = { 0 };
    const struct expr *key = read_variable(c, variable->loop_key);
    bool is_same = is_flat(variable->written_key) ||
                   type_count_values(variable->written_key) != type_count_values(key->type);
    vec_push(c->arena, &pair,
             is_same ? key : rebuild_key(c, key, variable->written_key, &(size_t){ 0 }));
    vec_push(c->arena, &pair, read_variable(c, variable->loop_value));
    return expr_tuple(c, pair);
}

static bool targets_agree(const struct ctype *held, const struct ctype *given)
{
    if (!held || !given || ctype_same(held, given))
        return true;
    return held->kind == CTYPE_INTEGER && held->size == given->size &&
           held->is_signed == given->is_signed;
}

static const struct expr *as_held(struct checker *c, struct type held, const struct expr *value,
                                  const struct node *target)
{
    if (held.kind == TYPE_POINTER && !targets_agree(held.target, value->type.target))
        check_fail(c, target->where, "cast it, or use another name for the other type",
                   "$%s gets %s here, but %s elsewhere", target->text, describe(c, value->type),
                   describe(c, held));
    if (held.kind == TYPE_STRING && value->type.is_blank)
        return expr_string(c, "0x0");
    bool is_signed = held.kind == TYPE_INTEGER && !type_is_wide_unsigned(held);
    if (is_signed && type_is_wide_unsigned(value->type))
        return as_integer_type(c, value, 8, true);
    return value;
}

static const struct expr *check_new_value(struct checker *c, const struct node *node)
{
    if (node->op == OPERATOR_NONE)
        return check_operand(c, node->right);
    const struct expr *old = check_integer(c, node->left);
    return apply_arithmetic(c, old, node->op, check_integer(c, node->right), node->right);
}

static struct stmt check_assignment(struct checker *c, const struct node *node)
{
    const struct node *target = node->left;
    struct variable *variable = variable_named(c, target);
    bool declares = c->mentions[target->number].declares;
    if (variable->loop_key)
        check_fail(c, target->where, "copy it to another variable",
                   "$%s belongs to its loop, and cannot change", target->text);
    if (declares)
        variable->owner = c->captures;
    if (variable->owner != c->captures)
        refuse_in_stream(c, node);
    if (!declares)
        c->effects++;

    const struct expr *value = check_new_value(c, node);
    if (variable->declared_type)
        value = cast_to(c, value, variable->declared_type);
    if (value->is_constant && value->number > variable->largest_constant)
        variable->largest_constant = value->number;
    learn_type(c, &variable->value, value->type, target->where);
    const struct binding *binding = variable->value.binding;
    return (struct stmt){ STMT_ASSIGN, node->where, .binding = binding, .declares = declares,
                          .value = as_held(c, binding->type, value, target) };
}

struct stmt declare_variable(struct checker *c, struct variable *variable)
{
    const struct binding *binding = variable->value.binding;
    variable->owner = c->captures;
    return (struct stmt){ STMT_DECLARE, binding->where, .binding = binding };
}

struct stmt check_variable_store(struct checker *c, const struct node *node)
{
    const struct node *target = node->left;
    struct variable *variable = variable_named(c, target);
    if (node->right)
        return check_assignment(c, node);

    if (variable->declared_type)
        learn_type(c, &variable->value, declared_type_of(c, variable->declared_type),
                   target->where);
    if (c->mentions[target->number].declares)
        return declare_variable(c, variable);
    return (struct stmt){ STMT_NOTHING, .where = node->where };
}

const struct expr *check_variable_step(struct checker *c, const struct node *node)
{
    const struct expr *read = check_integer(c, node->left);
    struct stmt store = check_assignment(c, node);
    return expr_new(c, (struct expr){ EXPR_STEP_VARIABLE, read->type, .binding = store.binding,
                                      .left = read, .right = store.value,
                                      .gives_old = node->gives_old });
}
