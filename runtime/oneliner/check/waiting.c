/* A statement that reads a map or a variable without a type is left out of the pass, because a
 * later store may give it one. So the rules for expressions never meet an unknown type. */
#include "runtime/oneliner/check/checker.h"

static bool lacks_type(struct checker *c, struct binding *binding)
{
    if (binding->type.kind != TYPE_UNKNOWN)
        return false;
    if (!c->untyped)
        c->untyped = binding;
    return true;
}

static bool items_wait(struct checker *c, const struct node *node, size_t first)
{
    for (size_t i = first; i < node->items.count; i++)
        if (must_wait(c, node->items.items[i]))
            return true;
    return false;
}

/* Counting in a map needs no other store to show the map's type, as in `@n = @n + 1`. */
static bool integer_waits(struct checker *c, const struct node *node)
{
    if (node->kind == NODE_MAP) {
        struct map_facts *map = map_named(c, node);
        if (map->is_assigned && map->value.binding->type.kind == TYPE_UNKNOWN)
            map->value.binding->type = NATURAL_TYPE;
    }
    return must_wait(c, node);
}

static bool takes_integers(enum node_operator op)
{
    switch (op) {
    case OPERATOR_NONE:
    case OPERATOR_NOT:
    case OPERATOR_DEREFERENCE:
    case OPERATOR_ADDRESS:
    case OPERATOR_EQUAL:
    case OPERATOR_UNEQUAL:
    case OPERATOR_AND:
    case OPERATOR_OR:
        return false;
    default:
        return true;
    }
}

static bool operand_waits(struct checker *c, enum node_operator op, const struct node *operand)
{
    if (operand && takes_integers(op))
        return integer_waits(c, operand);
    return must_wait(c, operand);
}

static bool store_waits(struct checker *c, const struct node *node)
{
    const struct node *target = node->left;
    if (target->kind == NODE_MAP) {
        map_named(c, target)->is_assigned = true;
        if (items_wait(c, target, 0))
            return true;
    } else if (node->op != OPERATOR_NONE && must_wait(c, target)) {
        return true;
    }
    return must_wait(c, node->condition) || operand_waits(c, node->op, node->right);
}

static bool ignores_map_type(const struct builtin *function)
{
    return function && (function->id == BUILTIN_print || function->id == BUILTIN_clear ||
                        function->id == BUILTIN_zero);
}

/* Only a first argument can be a whole map, which ply writes as a plain word. */
static bool call_waits(struct checker *c, const struct node *call)
{
    const struct node *first = optional_argument(call, 0);
    const struct map_facts *map = first && !first->items.count ? map_named(c, first) : NULL;
    if (!map)
        return items_wait(c, call, 0);
    if (!ignores_map_type(lookup_function(c, call)) && lacks_type(c, map->value.binding))
        return true;
    return items_wait(c, call, 1);
}

bool must_wait(struct checker *c, const struct node *node)
{
    /* The pass before the final one left nothing out. */
    if (!node || c->is_final)
        return false;
    switch (node->kind) {
    case NODE_VARIABLE: {
        const struct variable *variable = variable_named(c, node);
        return !variable->loop_key && lacks_type(c, variable->value.binding);
    }
    case NODE_MAP:
        return lacks_type(c, map_named(c, node)->value.binding) || items_wait(c, node, 0);
    case NODE_ASSIGN:
    case NODE_LET:
        return store_waits(c, node);
    case NODE_CALL:
        return call_waits(c, node);
    case NODE_BLOCK:
    case NODE_EXPANSION:
        /* Its own statements may give the types. check_value_block() asks again after them. */
        return false;
    case NODE_INDEX:
        return must_wait(c, node->left) || integer_waits(c, node->right);
    default:
        return must_wait(c, node->condition) || operand_waits(c, node->op, node->left) ||
               items_wait(c, node, 0) || operand_waits(c, node->op, node->right);
    }
}
