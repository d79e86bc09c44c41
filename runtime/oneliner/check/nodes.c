/* Makes the typed tree's nodes. */
#include "runtime/oneliner/check/checker.h"

static void *take_node(struct checker *c, struct node_pool *pool, size_t size)
{
    if (pool->used == pool->nodes.count)
        vec_push(c->arena, &pool->nodes, arena_alloc(c->arena, 1, size));
    return pool->nodes.items[pool->used++];
}

static size_t length_of(const struct expr *operand)
{
    return operand ? operand->length : 0;
}

static bool has_effects(const struct expr *operand)
{
    return operand && operand->has_effects;
}

static size_t estimate_length(const struct expr *expr)
{
    enum { NODE_LENGTH = 3, BLOCK_LENGTH = 200 };
    size_t length =
        NODE_LENGTH + length_of(expr->condition) + length_of(expr->left) + length_of(expr->right);
    if (expr->body)
        length += BLOCK_LENGTH;
    vec_each (item, &expr->items)
        length += length_of(*item);
    if (expr->text)
        length += strlen(expr->text);
    if (expr->binding)
        length += strlen(expr->binding->name);
    /* Lua has no three-way comparison, so both strings are written twice. */
    return expr->kind == EXPR_STRCMP ? 2 * length : length;
}

/* Shared operands can double an expression's Lua at each level of nesting. */
const struct expr *expr_new(struct checker *c, struct expr expr)
{
    enum { LONGEST_EXPRESSION = 1 << 18 };
    assert(expr.type.kind != TYPE_UNKNOWN);
    size_t length = estimate_length(&expr);
    if (length > LONGEST_EXPRESSION)
        check_fail(c, c->clause->syntax->where, "keep parts of it in $variables",
                   "an expression in this probe is too large");
    struct expr *node = take_node(c, &c->exprs, sizeof *node);
    *node = expr;
    node->length = (unsigned)length;
    node->has_effects |=
        has_effects(expr.condition) || has_effects(expr.left) || has_effects(expr.right);
    vec_each (item, &expr.items)
        node->has_effects |= has_effects(*item);
    return node;
}

struct stmt *stmt_new(struct checker *c, struct stmt stmt)
{
    struct stmt *node = take_node(c, &c->stmts, sizeof *node);
    *node = stmt;
    return node;
}

struct expr number_literal(uint64_t number)
{
    struct type type = number > INT64_MAX ? UNSIGNED_TYPE : NATURAL_TYPE;
    type.is_small = number <= INT32_MAX;
    return (struct expr){ EXPR_NUMBER, type, .is_constant = true, .number = (int64_t)number };
}

const struct expr *expr_number(struct checker *c, uint64_t number)
{
    return expr_new(c, number_literal(number));
}

const struct expr *expr_string(struct checker *c, const char *string)
{
    struct type type = { TYPE_STRING, .size = (unsigned)strlen(string) + 1 };
    return expr_new(c, (struct expr){ EXPR_STRING, type, .text = string });
}

const struct expr *expr_wrap(struct checker *c, enum expr_kind kind, struct type type,
                             const struct expr *operand)
{
    return expr_new(c, (struct expr){ kind, type, .left = operand });
}

const struct expr *expr_pair(struct checker *c, enum expr_kind kind, struct type type,
                             const struct expr *left, const struct expr *right)
{
    return expr_new(c, (struct expr){ kind, type, .left = left, .right = right });
}

const struct expr *expr_binary(struct checker *c, struct type type, const struct expr *left,
                               enum node_operator op, const struct expr *right)
{
    return expr_new(c, (struct expr){ EXPR_BINARY, type, op, .left = left, .right = right });
}

const struct expr *expr_minus(struct checker *c, const struct expr *operand)
{
    struct expr minus = { EXPR_UNARY, SIGNED_TYPE, OPERATOR_MINUS, .left = operand };
    if (operand->is_constant) {
        minus.is_constant = true;
        minus.number = (int64_t)(0 - (uint64_t)operand->number);
    }
    return expr_new(c, minus);
}

const struct expr *expr_not(struct checker *c, const struct expr *condition)
{
    assert(condition->type.kind == TYPE_BOOLEAN);
    return expr_new(c, (struct expr){ EXPR_UNARY, BOOLEAN_TYPE, OPERATOR_NOT, .left = condition });
}

const struct expr *expr_call_list(struct checker *c, const char *function, struct type type,
                                  expr_list arguments)
{
    return expr_new(c, (struct expr){ EXPR_CALL, type, .text = function, .items = arguments });
}

const struct expr *expr_call(struct checker *c, enum builtin_id function, struct type type,
                             const struct expr *first, const struct expr *second)
{
    assert(first || !second);
    assert(!builtins[function].is_oneliner_only);
    expr_list arguments = { 0 };
    if (first)
        vec_push(c->arena, &arguments, first);
    if (second)
        vec_push(c->arena, &arguments, second);
    return expr_call_list(c, builtins[function].name, type, arguments);
}

const struct expr *expr_flag(struct checker *c, bool is_true)
{
    struct expr flag = number_literal(is_true ? 1 : 0);
    flag.type.is_flag = true;
    return expr_new(c, flag);
}

const struct expr *expr_tuple(struct checker *c, expr_list parts)
{
    return expr_tuple_like(c, NOTHING_TYPE, parts);
}

const struct expr *expr_tuple_like(struct checker *c, struct type like, expr_list parts)
{
    struct type *types = arena_array(c->arena, struct type, parts.count);
    for (size_t i = 0; i < parts.count; i++)
        types[i] = parts.items[i]->type;
    struct type type = { TYPE_TUPLE, .parts = types, .part_count = parts.count, .names = like.names,
                         .is_array = like.is_array };
    return expr_new(c, (struct expr){ EXPR_TUPLE, type, .items = parts });
}

const struct expr *expr_part(struct checker *c, const struct expr *tuple, size_t index)
{
    assert(index < tuple->type.part_count);
    if (tuple->kind == EXPR_TUPLE && !tuple->passed)
        return tuple->items.items[index];
    return expr_new(c, (struct expr){ EXPR_PART, tuple->type.parts[index], .left = tuple,
                                      .number = (int64_t)index });
}

struct stmt stmt_call(const struct node *node, const struct expr *call)
{
    assert(call->kind == EXPR_CALL);
    return (struct stmt){ STMT_CALL, node->where, .value = call };
}
