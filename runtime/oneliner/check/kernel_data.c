/* The rules for the functions that go by the kernel's own types and names. */
#include "runtime/oneliner/check/checker.h"

static const struct expr *call_of(struct checker *c, enum builtin_id function, struct type type,
                                  const struct expr *const arguments[3])
{
    expr_list list = { 0 };
    for (size_t i = 0; i < 3 && arguments[i]; i++)
        vec_push(c->arena, &list, arguments[i]);
    return expr_new(c, (struct expr){ EXPR_CALL, type, .text = builtins[function].name,
                                      .items = list, .has_c_type = true });
}

static const struct expr *check_pointer(struct checker *c, const struct node *node)
{
    const struct expr *pointer = check_typed_result(c, node);
    if (!pointer)
        pointer = check_operand(c, node);
    if (!type_is_number(pointer->type) &&
        (pointer->type.kind != TYPE_OBJECT || pointer->type.array))
        check_fail(c, node->where, NULL, "expected a pointer, but this is %s",
                   describe(c, pointer->type));
    need_memory(c, node);
    return as_typed_pointer(c, pointer);
}

const struct expr *rule_path(struct checker *c, const struct node *call)
{
    const struct node *length = optional_argument(call, 1);
    const struct expr *file = check_pointer(c, argument_of(call, 0));
    return expr_call(c, BUILTIN_path, STRING_TYPE, file, length ? check_integer(c, length) : NULL);
}

const struct expr *rule_symbolic(struct checker *c, const struct node *call)
{
    const struct node *node = argument_of(call, 0), *type = optional_argument(call, 1);
    if (!type && node->kind == NODE_CAST)
        type = node->right;
    if (type && type->kind != NODE_TYPE && type->kind != NODE_STRING)
        check_fail(c, type->where, "for example: symbolic(arg2, enum pid_type)", "expected a type");
    const struct expr *number = type ? NULL : check_typed_result(c, node);
    if (!number)
        number = check_integer(c, node);
    return expr_call(c, BUILTIN_symbolic, result_type(c, &builtins[BUILTIN_symbolic]), number,
                     type ? expr_string(c, type->text) : NULL);
}

const struct expr *rule_kvar(struct checker *c, const struct node *call)
{
    const struct node *first = argument_of(call, 0), *cpu = optional_argument(call, 1);
    const char *name = first->kind == NODE_NAME
                           ? first->text
                           : literal_argument(c, call, 0, "kvar(\"runqueues\", 0)");
    bool is_per_cpu;
    const struct ctype *type = ctype_of_variable(c->request->types, name, &is_per_cpu);
    if (!type)
        type = lookup_spelling(c, "unsigned long", call);
    need_memory(c, call);
    return call_of(
        c, BUILTIN_kvar, type_of_value(c, type, false, call),
        (const struct expr *[]){ expr_string(c, name), cpu ? check_integer(c, cpu) : NULL, NULL });
}

/* (pointer, type, member) */
static const struct expr *call_on_member(struct checker *c, enum builtin_id function,
                                         const struct node *call)
{
    check_argument_count(c, call, 3, 3);
    const struct expr *pointer = check_pointer(c, argument_of(call, 0));
    const struct node *name = argument_of(call, 1);
    if (name->kind != NODE_TYPE && name->kind != NODE_NAME)
        check_fail(
            c, name->where,
            arena_printf(c->arena, "for example: %s($p, struct task_struct, sibling)", call->text),
            "expected a type");
    const struct ctype *holder = lookup_spelling(c, name->text, name);
    struct text path = { .arena = c->arena };
    follow_path(c, holder, argument_of(call, 2), &path);
    return call_of(
        c, function, pointer_type(holder, false),
        (const struct expr *[]){ pointer, expr_string(c, name->text), expr_string(c, path.bytes) });
}

const struct expr *rule_container_of(struct checker *c, const struct node *call)
{
    return call_on_member(c, BUILTIN_container_of, call);
}

const struct expr *check_list_entries(struct checker *c, const struct node *call)
{
    return expr_wrap(c, EXPR_KEEP_POINTER, pointer_type(NULL, false),
                     call_on_member(c, BUILTIN_list_entries, call));
}

const struct expr *rule_list_entries(struct checker *c, const struct node *call)
{
    check_fail(
        c, call->where,
        "for ($child : list_entries(&curtask->children, struct task_struct, sibling)) { ... }",
        "only `for` can go over a list");
}

struct stmt rule_print_event(struct checker *c, const struct node *call)
{
    check_argument_count(c, call, 0, 0);
    need_kernel(c, call);
    const struct expr *event = expr_new(c, (struct expr){ EXPR_GLOBAL, NOTHING_TYPE, .text = "e" });
    return stmt_call(call, expr_call(c, BUILTIN_print_event, NOTHING_TYPE, event, NULL));
}
