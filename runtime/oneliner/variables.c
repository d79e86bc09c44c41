/* $variables, and the program's arguments. In a handler a pointer keeps its type in the variable,
 * and in user space it is only an address. */
#include "runtime/oneliner/translator.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

struct binding *variable_binding(struct translator *t, struct variable *variable)
{
    if (!variable->binding)
        variable->binding = binding_local(t, variable->first->text, variable->first->where);
    return variable->binding;
}

static struct code read_binding(struct translator *t, struct binding *binding)
{
    struct type type = binding_type(t, binding);
    struct code code = code_new(t, PREC_ATOM, type, "%s", binding->lua_name);
    struct code typed = type.kind == TYPE_POINTER ? code_pointer(t, type, code.text) : code;
    capture_value(t, binding, typed.text);
    return in_user_space(t) ? code : typed;
}

struct code variable_read(struct translator *t, const struct node *node)
{
    struct binding *binding = variable_binding(t, node->variable);
    if (!binding->key)
        return read_binding(t, binding);
    struct code *parts = arena_array(t->arena, struct code, 2);
    parts[0] = read_binding(t, binding->key);
    parts[1] = read_binding(t, binding->row);
    return code_tuple(t, parts, 2);
}

static void check_pointers_agree(struct translator *t, struct type held, struct type given,
                                 const struct node *target)
{
    if (held.target && given.target && !ctype_same(held.target, given.target) &&
        !(held.target->kind == CTYPE_INTEGER && held.target->size == given.target->size &&
          held.target->is_signed == given.target->is_signed))
        translator_fail(t, target->where, "cast it, or use another name for the other type",
                        "$%s gets %s here, but %s elsewhere", target->text, type_name(t, given),
                        type_name(t, held));
}

static const char *stored_text(struct translator *t, struct type held, struct code value,
                               const struct node *target)
{
    if (held.kind == TYPE_INTEGER && !is_wide_unsigned(held) && is_wide_unsigned(value.type))
        return code_narrow(t, value, 8, true).text;
    if (held.kind != TYPE_POINTER)
        return value.text;
    check_pointers_agree(t, held, value.type, target);
    if (in_user_space(t))
        return value.text;
    value.pointer = value.type.target || !held.target ? value.pointer : NULL;
    value.type = held;
    return value.pointer ? value.pointer : cast_text(t, value);
}

const char *variable_store(struct translator *t, const struct node *node)
{
    const struct node *target = node->left;
    struct binding *binding = variable_binding(t, target->variable);
    if (binding->key)
        translator_fail(t, target->where, "copy it to another variable",
                        "$%s belongs to its loop, and cannot change", target->text);
    if (target->declares)
        binding->owner = t->capture;
    if (binding->owner != t->capture)
        refuse_in_stream(t, node);
    if (node->kind == NODE_LET)
        binding->declared = node->condition;

    struct code value =
        node->kind == NODE_ASSIGN && node->text
            ? translate_arithmetic(t, node->text, translate_integer(t, target), node->right)
            : translate_operand(t, node->right);
    if (binding->declared)
        value = code_cast(t, value, binding->declared);
    if (value.is_constant && value.number > binding->largest_constant)
        binding->largest_constant = value.number;
    binding_learn(t, binding, value.type, target);
    return arena_printf(t->arena, "%s%s = %s", target->declares ? "local " : "", binding->lua_name,
                        stored_text(t, binding->known.type, value, target));
}

void variable_declare(struct translator *t, struct variable *variable)
{
    struct binding *binding = variable_binding(t, variable);
    struct type type = binding->known.type;
    const char *zero = type.kind == TYPE_POINTER && !in_user_space(t) ? NULL : type_zero(t, type);
    binding->owner = t->capture;
    write_line(t, binding->where, zero ? "local %s = %s" : "local %s", binding->lua_name, zero);
}

void variable_let(struct translator *t, const struct node *node)
{
    struct binding *binding = variable_binding(t, node->left->variable);
    binding->declared = node->condition;
    if (binding->declared)
        binding_learn(t, binding, code_cast(t, code_number(t, 0, "0"), binding->declared).type,
                      node->left);
    if (node->left->declares)
        variable_declare(t, node->left->variable);
}

/* As in bpftrace, a number stands for itself, and a missing argument for 0. */
struct code translate_parameter(struct translator *t, const struct node *node)
{
    char *const *arguments = t->request->arguments;
    uint64_t number = 0;
    if (!node->number) {
        while (arguments && arguments[number])
            number++;
        return code_number(t, number, "");
    }
    const char *text = syntax_argument(arguments, node->number);
    text = text ? text : "0";
    const char *digits = text + (*text == '-');
    char *end;
    errno = 0;
    number = strtoull(digits, &end, 0);
    if (!isdigit((unsigned char)*digits) || *end || errno)
        return code_string(t, text);
    struct code code = code_number(t, number, digits);
    return digits == text ? code : code_minus(t, code);
}
