/* Types an expression and writes it in Lua. In C a condition is a number; in Lua it is not, and the
 * conversions here spell out the difference. */
#include "runtime/oneliner/translator.h"

#include <ctype.h>

struct code code_as_number(struct translator *t, struct code code)
{
    if (code.type.kind != TYPE_BOOLEAN)
        return code;
    struct code number = code_new(t, PREC_OR, code_number(t, 1, "1").type, "%s and 1 or 0",
                                  code_within(t, code, PREC_AND));
    number.truth = code_within(t, code, PREC_COMPARE);
    number.falsity = code_negation(t, code).text;
    return number;
}

struct code translate_operand(struct translator *t, const struct node *node)
{
    struct code code = code_as_number(t, translate_expression(t, node));
    if (code.type.kind == TYPE_REDUCTION)
        translator_fail(t, node->where,
                        arena_printf(t->arena, "for example: @[comm] = %s(%s)", code.type.maker,
                                     node->items.count ? "..." : ""),
                        "a reducer's call can only be assigned to a map");
    return code;
}

struct code translate_integer(struct translator *t, const struct node *node)
{
    /* Counting in a map needs no other store to show its type. */
    struct binding *map = node->kind == NODE_MAP ? map_named(t, node) : NULL;
    if (map && t->is_learning && !map->known.type.kind && map->is_assigned)
        map->known.type = NATURAL_TYPE;
    struct code code = translate_operand(t, node);
    if (code.type.kind == TYPE_OBJECT && !code.type.array && code.type.target->kind == CTYPE_ARRAY)
        return code_decayed(t, code);
    if (code.type.kind != TYPE_INTEGER && code.type.kind != TYPE_POINTER)
        translator_fail(t, node->where,
                        code.type.kind == TYPE_STRING
                            ? "strings can be keys and values, and compared with == and !="
                            : NULL,
                        "expected an integer, but this is %s", type_name(t, code.type));
    return code;
}

struct code code_condition(struct translator *t, struct code code, const struct node *node)
{
    if (code.type.kind == TYPE_BOOLEAN)
        return code;
    if (code.is_constant && isdigit((unsigned char)*code.text) && !strchr(code.text, ' '))
        return code_new(t, PREC_ATOM, BOOLEAN_TYPE, "%s", code.number ? "true" : "false");
    if (code.truth)
        return (struct code){ code.truth, PREC_COMPARE, BOOLEAN_TYPE, .truth = code.truth,
                              .falsity = code.falsity };
    if (code.pointer || code.type.kind == TYPE_STACK)
        return code_new(t, code.pointer ? PREC_ATOM : code.precedence, BOOLEAN_TYPE, "%s",
                        code.pointer ? code.pointer : code.text);
    if (code.type.kind == TYPE_STRING)
        return code_equality(t, code, false, code_string(t, ""));
    if (code.type.kind != TYPE_INTEGER && code.type.kind != TYPE_POINTER)
        translator_fail(t, node->where, NULL, "%s is neither true nor false",
                        type_name(t, code.type));
    return code_equality(t, code, false, code_number(t, 0, "0"));
}

struct code translate_condition(struct translator *t, const struct node *node)
{
    return code_condition(t, translate_expression(t, node), node);
}

static struct code array_as_tuple(struct translator *t, struct code object, const struct node *node)
{
    const struct ctype *type = object.type.target;
    unsigned count = object.type.array ? object.type.array->count : type->count;
    if (!count || count > MAX_KEY_PARTS)
        translator_fail(t, node->where,
                        "take its fields or elements one by one, or its bytes with buf()",
                        "%s cannot be stored or printed whole",
                        count ? "so long an array" : type_name(t, object.type));
    struct code *parts = arena_array(t->arena, struct code, count);
    for (unsigned i = 0; i < count; i++)
        parts[i] = code_printable(t, code_element(t, object, code_number(t, i, ""), node), node);
    return code_tuple(t, parts, count);
}

static struct code printable_tuple(struct translator *t, struct code tuple, const struct node *node)
{
    struct code *parts = arena_array(t->arena, struct code, tuple.type.part_count);
    bool is_same = true;
    for (size_t i = 0; i < tuple.type.part_count; i++) {
        struct code part = code_part(t, tuple, i);
        parts[i] = code_printable(t, part, node);
        is_same &= same_string(part.text, parts[i].text);
    }
    return is_same ? tuple : code_tuple(t, parts, tuple.type.part_count);
}

struct code code_printable(struct translator *t, struct code code, const struct node *node)
{
    struct type type = code.type;
    if (type.kind == TYPE_OBJECT)
        return array_as_tuple(t, code, node);
    if (type.kind == TYPE_TUPLE)
        return printable_tuple(t, code, node);
    if (code.prints_as_its_type)
        return code;
    if (code.pointer)
        code = code_new(t, PREC_ATOM, type, "%s", code.pointer);
    else if (type.kind == TYPE_POINTER)
        code = code_new(t, PREC_ATOM, type, "hex(%s)", code.text);
    else if (type.is_wall_time)
        code = code_new(t, PREC_ATOM, type, "strftime(\"%%H:%%M:%%S.%%f\", %s)", code.text);
    else if (is_wide_unsigned(type) && !type.is_nonnegative)
        code = code_new(t, PREC_ATOM, type, "u64(%s)", code.text);
    code.prints_as_its_type = true;
    return code;
}

/* Neither a number nor a string is false in Lua, so `and` with `or` is exact. */
static struct code translate_choice(struct translator *t, const struct node *node)
{
    struct code condition = translate_condition(t, node->condition);
    struct code left = translate_operand(t, node->left), right = translate_operand(t, node->right);
    struct type type;
    if (!type_join(t, left.type, right.type, &type))
        translator_fail(t, node->where, NULL, "one side of `:` is %s, and the other %s",
                        type_name(t, left.type), type_name(t, right.type));
    if (type.kind == TYPE_INTEGER && is_wide_unsigned(right.type)) {
        type.is_unsigned = true;
        type.size = 8;
    }
    t->effects++;
    return code_new(t, PREC_OR, type, "%s and %s or %s", code_within(t, condition, PREC_AND),
                    code_within(t, left, PREC_COMPARE), right.text);
}

static struct code translate_tuple(struct translator *t, const struct node *node)
{
    enum { MOST_PARTS = 64 };
    struct code *parts = arena_array(t->arena, struct code, node->items.count);
    for (size_t i = 0; i < node->items.count; i++)
        parts[i] = translate_operand(t, node->items.items[i]);
    struct code tuple = code_tuple(t, parts, node->items.count);
    if (type_weight(tuple.type) > MOST_PARTS)
        translator_fail(t, node->where, "use a map", "a tuple can hold at most %d values",
                        MOST_PARTS);
    return tuple;
}

static struct code translate_part(struct translator *t, const struct node *node)
{
    struct code tuple = translate_operand(t, node->left);
    if (node->number >= tuple.type.part_count)
        translator_fail(t, node->where, "a tuple's parts count from 0", "%s has no part %s",
                        type_name(t, tuple.type), node->text);
    return code_part(t, tuple, (size_t)node->number);
}

/* Lua's assignments are statements, so one inside an expression takes a function. */
static struct code translate_step(struct translator *t, const struct node *node)
{
    t->effects++;
    if (node->left->kind == NODE_MAP)
        return map_step(t, node);
    struct code value = translate_integer(t, node->left);
    return code_new(t, PREC_ATOM, value.type,
                    node->gives_old ? "(function() local old = %2$s; %1$s; return old end)()"
                                    : "(function() %1$s; return %2$s end)()",
                    variable_store(t, node), value.text);
}

/* A macro for one literal keeps its name. */
static struct code translate_literal(struct translator *t, const struct node *node)
{
    struct code code = node->kind == NODE_NUMBER ? code_number(t, node->number, node->text)
                                                 : code_string(t, node->text);
    struct binding *constant = NULL;
    vec_each (known, &t->constants)
        constant = (*known)->name == node->macro ? *known : constant;
    if (node->macro && !constant && t->constants.count < MOST_NAMES / 2) {
        constant = binding_global(t, node->macro, node->where);
        constant->value = code.text;
        vec_push(t->arena, &t->constants, constant);
    }
    code.text = constant ? constant->lua_name : code.text;
    return code;
}

struct code translate_expression(struct translator *t, const struct node *node)
{
    switch (node->kind) {
    case NODE_NUMBER:
    case NODE_STRING:
        return translate_literal(t, node);
    case NODE_NAME:
        return translate_name(t, node);
    case NODE_PARAMETER:
        return translate_parameter(t, node);
    case NODE_VARIABLE:
        return variable_read(t, node);
    case NODE_MAP:
        return map_read(t, node);
    case NODE_CALL:
        return translate_call(t, node);
    case NODE_TUPLE:
        return translate_tuple(t, node);
    case NODE_PART:
        return translate_part(t, node);
    case NODE_FIELD:
        return translate_field(t, node);
    case NODE_INDEX: {
        struct code object = translate_operand(t, node->left);
        return code_element(t, object, translate_integer(t, node->right), node);
    }
    case NODE_CAST:
        return code_cast(t, translate_operand(t, node->left), node->right);
    case NODE_UNARY:
        return translate_unary(t, node);
    case NODE_BINARY:
        return translate_binary(t, node);
    case NODE_CHOICE:
        return translate_choice(t, node);
    case NODE_ASSIGN:
        return translate_step(t, node);
    default:
        translator_fail(t, node->where, NULL, "expected a value, but found the type `%s`",
                        node->text);
    }
}
