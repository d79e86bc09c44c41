/* Variables and rows. In a handler a variable keeps a pointer's type, and in user space only its
 * address. Lua's assignments are statements, so `++` inside an expression takes a function. */
#include "runtime/oneliner/write/writer.h"

static bool holds_typed_pointer(const struct writer *w, const struct binding *variable)
{
    return variable->type.kind == TYPE_POINTER && !w->in_user_space;
}

struct code write_variable(struct writer *w, const struct binding *variable)
{
    const char *name = name_of(w, variable);
    return holds_typed_pointer(w, variable) ? code_pointer(w, name) : code_atom(name);
}

static const char *write_assigned(struct writer *w, const struct binding *variable,
                                  const struct expr *value)
{
    struct code code = write_expression(w, value);
    if (!holds_typed_pointer(w, variable))
        return code.text;
    if (variable->type.target && !value->type.target)
        code.pointer = NULL;
    return code.pointer ? code.pointer : code_cast(w, code, variable->type);
}

const char *write_assignment(struct writer *w, const struct binding *variable,
                             const struct expr *value)
{
    return arena_printf(w->arena, "%s = %s", name_to_assign(w, variable),
                        write_assigned(w, variable, value));
}

struct code write_variable_step(struct writer *w, const struct expr *expr)
{
    const char *read = write_expression(w, expr->left).text;
    const char *store = write_assignment(w, expr->binding, expr->right);
    if (expr->gives_old)
        return code_new(w, PREC_ATOM, "(function() local old = %s; %s; return old end)()", read,
                        store);
    return code_new(w, PREC_ATOM, "(function() %s; return %s end)()", store, read);
}

const char *write_key(struct writer *w, const struct expr *key)
{
    assert(key->kind == EXPR_TUPLE);
    return write_expression(w, key->items.count == 1 ? key->items.items[0] : key).text;
}

struct code write_row(struct writer *w, const struct binding *map, const char *key,
                      struct type type)
{
    const char *zero = zero_of(w, type);
    if (!zero)
        return code_new(w, PREC_ATOM, "%s[%s]", name_of(w, map), key);
    return code_new(w, PREC_OR, "%s[%s] or %s", name_of(w, map), key, zero);
}

const char *write_new_value(struct writer *w, const struct expr *value, struct code old)
{
    struct code outer = w->old_value;
    w->old_value = old;
    const char *text = write_expression(w, value).text;
    w->old_value = outer;
    return text;
}

struct code write_row_step(struct writer *w, const struct expr *expr)
{
    const char *old = write_row(w, expr->binding, "key", SIGNED_TYPE).text;
    const char *value = write_new_value(w, expr->right, code_atom("old"));
    return code_new(w, PREC_ATOM, "(function(key) local old = %s; %s[key] = %s; return %s end)(%s)",
                    old, name_of(w, expr->binding), value, expr->gives_old ? "old" : value,
                    write_key(w, expr->left));
}
