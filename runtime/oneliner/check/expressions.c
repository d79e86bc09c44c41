/* Types an expression, by the kind of its node. */
#include "runtime/oneliner/check/checker.h"

static const struct expr *as_operand(struct checker *c, const struct expr *value,
                                     const struct node *node)
{
    if (value->type.kind == TYPE_REDUCTION)
        check_fail(c, node->where,
                   arena_printf(c->arena, "for example: @[comm] = %s(%s)", value->type.maker,
                                node->items.count ? "..." : ""),
                   "a reducer's call can only be assigned to a map");
    return boolean_as_integer(c, value);
}

const struct expr *check_operand(struct checker *c, const struct node *node)
{
    return as_operand(c, check_expression(c, node), node);
}

static const struct expr *as_integer(struct checker *c, const struct expr *value,
                                     const struct node *node)
{
    value = as_operand(c, value, node);
    struct type type = value->type;
    if (type_is_number(type))
        return value;
    if (type.kind == TYPE_OBJECT && !type.array && type.target->kind == CTYPE_ARRAY)
        return decay_array(c, value);
    const char *hint = NULL;
    if (type.kind == TYPE_STRING)
        hint = "strings can be keys and values, and compared with == and !=";
    check_fail(c, node->where, hint, "expected an integer, but this is %s", describe(c, type));
}

const struct expr *check_integer(struct checker *c, const struct node *node)
{
    return as_integer(c, check_expression(c, node), node);
}

const struct expr *check_condition(struct checker *c, const struct node *node)
{
    return as_condition(c, check_expression(c, node), node);
}

static const struct expr *check_unary(struct checker *c, const struct node *node)
{
    switch (node->op) {
    case OPERATOR_NOT:
        return expr_not(c, check_condition(c, node->left));
    case OPERATOR_DEREFERENCE:
        return read_target(c, check_operand(c, node->left), node);
    case OPERATOR_ADDRESS:
        return take_address(c, check_operand(c, node->left), node);
    default:
        return apply_unary(c, node->op, check_integer(c, node->left));
    }
}

/* `left` is the value of the chain so far, which starts at `first`. */
static const struct expr *check_operation(struct checker *c, const struct expr *left,
                                          const struct node *first, const struct node *node)
{
    const struct expr *right;
    switch (node->op) {
    case OPERATOR_AND:
    case OPERATOR_OR:
        c->volatile_reads++;
        left = as_condition(c, left, first);
        return expr_binary(c, BOOLEAN_TYPE, left, node->op, check_condition(c, node->right));
    case OPERATOR_EQUAL:
    case OPERATOR_UNEQUAL: {
        left = as_operand(c, left, first);
        right = check_operand(c, node->right);
        const struct expr *is_equal = apply_equality(c, left, right, node);
        warn_if_decided(c, left, right, first, node);
        return node->op == OPERATOR_EQUAL ? is_equal : expr_not(c, is_equal);
    }
    case OPERATOR_LESS:
    case OPERATOR_LESS_OR_EQUAL:
    case OPERATOR_GREATER:
    case OPERATOR_GREATER_OR_EQUAL:
        left = as_integer(c, left, first);
        right = check_integer(c, node->right);
        warn_if_decided(c, left, right, first, node);
        return apply_order(c, left, node->op, right);
    default:
        left = as_integer(c, left, first);
        return apply_arithmetic(c, left, node->op, check_integer(c, node->right), node->right);
    }
}

static const struct expr *check_chain(struct checker *c, const struct node *node)
{
    const struct expr *value = check_expression(c, node->left);
    vec_each (operation, &node->items)
        value = check_operation(c, value, node->left, *operation);
    return value;
}

/* The arms are checked as they are written, and typed from the last, as `?:` groups. */
static const struct expr *check_choice(struct checker *c, const struct node *node)
{
    struct {
        const struct node *node;
        const struct expr *condition, *value;
    } *arms = arena_alloc(c->arena, node->items.count + 1, sizeof *arms);
    const struct node *otherwise = node->right;
    size_t count = 0;
    for (size_t i = 0; i <= node->items.count; i++) {
        const struct node *arm = arms[count].node = arm_of(node, i);
        arms[count].condition = check_condition(c, arm->condition);
        int outcome = decide_test(node, arm->condition, arms[count].condition);
        if (outcome == 1) {
            otherwise = arm->left;
            break;
        }
        if (outcome != 0)
            arms[count++].value = check_operand(c, arm->left);
    }
    if (!otherwise)
        check_fail(c, node->where, "add an `else`", "this `if` does not always give a value");
    const struct expr *rest = check_operand(c, otherwise);
    while (count--)
        rest = apply_choice(c, arms[count].condition, arms[count].value, rest, arms[count].node);
    c->volatile_reads++;
    return rest;
}

static const struct expr *check_member(struct checker *c, const struct node *node)
{
    const struct expr *field = check_record_field(c, node);
    if (!field)
        field = check_setting(c, node);
    if (field)
        return field;
    const struct expr *object = check_typed_result(c, node->left);
    if (!object)
        object = check_operand(c, node->left);
    if (object->type.names)
        return read_named_part(c, object, node);
    return read_member(c, without_text_read(object), node);
}

static const struct expr *check_index(struct checker *c, const struct node *node)
{
    const struct expr *object = check_sequence_result(c, node->left);
    if (!object)
        object = check_operand(c, node->left);
    if (object->type.kind == TYPE_TUPLE)
        return pick_part(c, object, check_integer(c, node->right), node);
    return read_element(c, object, check_integer(c, node->right), node);
}

/* The only assignments inside an expression are `++` and `--`. */
static const struct expr *check_step(struct checker *c, const struct node *node)
{
    assert(node->op == OPERATOR_ADD || node->op == OPERATOR_SUBTRACT);
    c->volatile_reads++;
    struct expr step =
        node->left->kind == NODE_MAP ? *check_row_step(c, node) : *check_variable_step(c, node);
    step.has_effects = true;
    return expr_new(c, step);
}

static const struct expr *check_by_kind(struct checker *c, const struct node *node)
{
    switch (node->kind) {
    case NODE_NUMBER:
    case NODE_STRING:
        return check_literal(c, node);
    case NODE_FRACTION:
        check_fail(c, node->where, "scale it to a whole number",
                   "a one-liner has no floats, except as a reducer's setting");
    case NODE_NAME:
        return check_name(c, node);
    case NODE_PARAMETER:
        return check_parameter(c, node);
    case NODE_VARIABLE:
        return check_variable(c, node);
    case NODE_MAP:
        return check_row(c, node);
    case NODE_CALL:
        return check_call(c, node);
    case NODE_TUPLE:
        return check_tuple(c, node);
    case NODE_PART:
        return read_part(c, check_operand(c, node->left), node->number, node);
    case NODE_FIELD:
        return check_member(c, node);
    case NODE_INDEX:
        return check_index(c, node);
    case NODE_CAST:
        return cast_to(c, check_operand(c, node->left), node->right);
    case NODE_UNARY:
        return check_unary(c, node);
    case NODE_CHAIN:
        return check_chain(c, node);
    case NODE_CHOICE:
    case NODE_IF:
        return check_choice(c, node);
    case NODE_BLOCK:
    case NODE_EXPANSION:
        return check_value_block(c, node);
    case NODE_COMPTIME:
        return check_comptime(c, node);
    case NODE_ASSIGN:
        return check_step(c, node);
    default:
        assert(node->kind == NODE_TYPE);
        check_fail(c, node->where, NULL, "expected a value, but found the type `%s`", node->text);
    }
}

const struct expr *check_expression(struct checker *c, const struct node *node)
{
    return note_passing(c, check_by_kind(c, node), node->passing);
}
