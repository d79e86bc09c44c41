/* Writes an expression, by the kind of its node. */
#include "runtime/oneliner/write/writer.h"

#include <ctype.h>
#include <inttypes.h>

const char *write_arguments(struct writer *w, const struct expr *call)
{
    struct text list = { .arena = w->arena };
    vec_each (item, &call->items)
        list_add(&list, write_expression(w, *item).text);
    return text_string(&list);
}

/* For Lua that gives a pointer with its type. */
static struct code typed_value(struct writer *w, const struct expr *expr, const char *lua)
{
    return expr->type.kind == TYPE_POINTER ? code_pointer(w, lua) : code_atom(lua);
}

static struct code write_call(struct writer *w, const struct expr *call)
{
    const char *lua = arena_printf(w->arena, "%s(%s)", call->text, write_arguments(w, call));
    return call->has_c_type ? typed_value(w, call, lua) : code_atom(lua);
}

static struct code write_register(struct writer *w, const char *name)
{
    bool is_word = *name && !isdigit((unsigned char)*name) &&
                   name[strspn(name, "abcdefghijklmnopqrstuvwxyz_0123456789")] == '\0';
    if (is_word)
        return code_atom(lua_field(w, "e.regs", name));
    return code_new(w, PREC_ATOM, "e.regs[%s]", code_string(w, name).text);
}

/* Neither a number nor a string is false in Lua, so `and` with `or` is exact. */
static struct code write_choice(struct writer *w, const struct expr *expr)
{
    struct text arms = { .arena = w->arena };
    for (; expr->kind == EXPR_CHOICE; expr = expr->right) {
        text_add(&arms, code_within(w, write_expression(w, expr->condition), PREC_AND));
        text_printf(&arms, " and %s or ",
                    code_within(w, write_expression(w, expr->left), PREC_COMPARE));
    }
    text_add(&arms, write_expression(w, expr).text);
    return (struct code){ .text = arms.bytes, .precedence = PREC_OR };
}

static struct code write_strcmp(struct writer *w, const struct expr *expr)
{
    struct code left = write_expression(w, expr->left), right = write_expression(w, expr->right);
    struct code same = code_equality(w, left, right);
    struct code code = code_new(w, PREC_OR, "%s and 0 or %s and -1 or 1", same.truth,
                                code_infix(w, PREC_COMPARE, left, "<", right).text);
    code.truth = same.falsity;
    code.falsity = same.truth;
    return code;
}

static const char *write_prefix(struct writer *w, const struct expr *expr)
{
    return code_prefix(w, write_expression(w, expr));
}

/* Lua counts from 1. */
static struct code write_position(struct writer *w, const struct expr *index)
{
    if (index->is_constant && index->number >= 0 && !index->passed)
        return code_number(w, (uint64_t)index->number + 1, false);
    return code_infix(w, PREC_ADD, write_expression(w, index), "+", code_atom("1"));
}

static struct code write_character(struct writer *w, const struct expr *expr)
{
    return code_new(w, PREC_OR, "%s:byte(%s) or 0", write_prefix(w, expr->left),
                    write_position(w, expr->right).text);
}

static struct code write_tuple(struct writer *w, const struct expr *tuple)
{
    struct text fields = { .arena = w->arena };
    for (size_t i = 0; i < tuple->items.count; i++) {
        list_add(&fields, tuple->type.names
                              ? arena_printf(w->arena, "%s = ", lua_key(w, tuple->type.names[i]))
                              : "");
        text_add(&fields, write_expression(w, tuple->items.items[i]).text);
    }
    return tuple->items.count ? code_new(w, PREC_ATOM, "{ %s }", fields.bytes) : code_atom("{}");
}

static struct code write_part(struct writer *w, const struct expr *part)
{
    const char *tuple = write_prefix(w, part->left), *const *names = part->left->type.names;
    if (names)
        return code_atom(lua_field(w, tuple, names[part->number]));
    return code_new(w, PREC_ATOM, "%s[%" PRId64 "]", tuple, part->number + 1);
}

struct code write_expression(struct writer *w, const struct expr *expr)
{
    struct code parameter;
    if (write_parameter(w, expr, &parameter))
        return parameter;
    switch (expr->kind) {
    case EXPR_NUMBER:
        return code_number(w, (uint64_t)expr->number, expr->is_hex);
    case EXPR_FRACTION:
        return code_atom(expr->text);
    case EXPR_BOOLEAN:
        return code_atom(expr->number ? "true" : "false");
    case EXPR_STRING:
        return code_string(w, expr->text);
    case EXPR_MACRO:
    case EXPR_MAP:
        return code_atom(name_of(w, expr->binding));
    case EXPR_C_CONSTANT:
        return code_atom(lua_field(w, "const", expr->text));
    case EXPR_OFFSETOF:
        return write_offset(w, expr);
    case EXPR_GLOBAL:
        return typed_value(w, expr, expr->text);
    case EXPR_EVENT:
        return typed_value(w, expr, lua_field(w, "e", expr->text));
    case EXPR_ARGUMENT:
        return typed_value(w, expr, lua_field(w, "e.args", expr->text));
    case EXPR_REGISTER:
        return write_register(w, expr->text);
    case EXPR_VARIABLE:
        return write_variable(w, expr->binding);
    case EXPR_ROW:
        return write_row(w, expr->binding, write_key(w, expr->left), expr->type);
    case EXPR_HAS_KEY:
        return code_new(w, PREC_ATOM, "%s[%s]", name_of(w, expr->binding),
                        write_key(w, expr->left));
    case EXPR_LENGTH:
        return code_new(w, PREC_UNARY, "#%s", name_of(w, expr->binding));
    case EXPR_OLD_VALUE:
        assert(w->old_value.text);
        return w->old_value;
    case EXPR_STEP_ROW:
        return write_row_step(w, expr);
    case EXPR_STEP_VARIABLE:
        return write_variable_step(w, expr);
    case EXPR_CALL:
        return write_call(w, expr);
    case EXPR_TUPLE:
        return write_tuple(w, expr);
    case EXPR_PART:
        return write_part(w, expr);
    case EXPR_PICK:
        return code_new(w, PREC_ATOM, "(assert(%s[%s], \"an index is outside its array\"))",
                        write_prefix(w, expr->left), write_position(w, expr->right).text);
    case EXPR_BLOCK:
        return write_value_block(w, expr);
    case EXPR_STRLEN:
        return code_new(w, PREC_UNARY, "#%s",
                        code_within(w, write_expression(w, expr->left), PREC_ATOM));
    case EXPR_POSITION:
        return code_new(w, PREC_ADD, "(%s:find(%s, 1, true) or 0) - 1", write_prefix(w, expr->left),
                        write_expression(w, expr->right).text);
    case EXPR_OTHERWISE:
        return code_infix(w, PREC_OR, write_expression(w, expr->left), "or",
                          write_expression(w, expr->right));
    case EXPR_UNARY:
        return write_unary(w, expr);
    case EXPR_BINARY:
        return write_binary(w, expr);
    case EXPR_CHOICE:
        return write_choice(w, expr);
    case EXPR_STRCMP:
        return write_strcmp(w, expr);
    case EXPR_CONTAINS:
        return code_new(w, PREC_ATOM, "%s:find(%s, 1, true)", write_prefix(w, expr->left),
                        write_expression(w, expr->right).text);
    case EXPR_PREFIX:
        return code_new(w, PREC_ATOM, "%s:sub(1, %s)", write_prefix(w, expr->left),
                        write_expression(w, expr->right).text);
    case EXPR_CHARACTER:
        return write_character(w, expr);
    case EXPR_MEMBER:
    case EXPR_ELEMENT:
    case EXPR_STRUCT_AT:
        return typed_value(w, expr, write_read(w, expr));
    case EXPR_ADDRESS:
        return write_address(w, expr);
    case EXPR_RETYPE:
    case EXPR_TRUNCATE:
    case EXPR_WHOLE_WORD:
    case EXPR_TO_INTEGER:
    case EXPR_TO_BOOLEAN:
    case EXPR_DECAY:
    case EXPR_POINTER_CAST:
    case EXPR_KEEP_POINTER:
    case EXPR_TYPED:
    case EXPR_COPY:
    case EXPR_PRINTABLE:
        break;
    }
    return write_conversion(w, expr);
}
