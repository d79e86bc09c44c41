/* The rules for the rest of bpftrace's standard library. */
#include "runtime/oneliner/check/checker.h"

#include <arpa/inet.h>

const struct expr *rule_strlen(struct checker *c, const struct node *call)
{
    return expr_wrap(c, EXPR_STRLEN, NATURAL_TYPE, check_string(c, argument_of(call, 0)));
}

const struct expr *rule_strstr(struct checker *c, const struct node *call)
{
    const struct expr *whole = check_string(c, argument_of(call, 0));
    return expr_pair(c, EXPR_POSITION, SIGNED_TYPE, whole, check_string(c, argument_of(call, 1)));
}

const struct expr *rule_strcap(struct checker *c, const struct node *call)
{
    struct type type = type_of_expression(c, argument_of(call, 0));
    uint64_t longest =
        c->program->settings.max_string ? c->program->settings.max_string : MAX_STRING;
    return expr_number(c, type.size && !type_is_number(type) ? type.size : longest + 1);
}

const struct expr *rule_syscall_name(struct checker *c, const struct node *call)
{
    const struct expr *name = expr_call(c, BUILTIN_syscall_name, STRING_TYPE,
                                        check_integer(c, argument_of(call, 0)), NULL);
    return expr_pair(c, EXPR_OTHERWISE, STRING_TYPE, name, expr_string(c, "Unknown syscall"));
}

const struct expr *rule_pton(struct checker *c, const struct node *call)
{
    const char *text = literal_argument(c, call, 0, "pton(\"10.0.0.1\")");
    uint8_t bytes[sizeof(struct in6_addr)];
    bool is_ipv6 = strchr(text, ':') != NULL;
    if (inet_pton(is_ipv6 ? AF_INET6 : AF_INET, text, bytes) != 1)
        check_fail(c, call->where, "for example: 10.0.0.1, or ::1", "`%s` is not an IP address",
                   text_printable(c->arena, text));
    struct node type = { NODE_TYPE, call->where, "u8",
                         is_ipv6 ? sizeof bytes : sizeof(struct in_addr), .is_array = true };
    return expr_call(c, BUILTIN_pton, declared_type_of(c, &type), expr_string(c, text), NULL);
}

const struct expr *spell_array(struct checker *c, const struct expr *array, const struct node *node)
{
    size_t count = array->type.part_count;
    if (array->type.parts[0].size != 1 || (count != 4 && count != 6 && count != 16))
        check_fail(c, node->where, NULL, "an address is an array of 4, 6 or 16 bytes");
    if (count == 4) {
        const struct expr *number =
            expr_call(c, BUILTIN_from_array, UNSIGNED_TYPE, array, expr_string(c, "u8"));
        return expr_call(c, BUILTIN_ntop, result_type(c, &builtins[BUILTIN_ntop]), number, NULL);
    }
    return expr_call(c, BUILTIN_address_text, result_type(c, &builtins[BUILTIN_address_text]),
                     array, NULL);
}

const struct expr *rule_macaddr(struct checker *c, const struct node *call)
{
    const struct node *node = argument_of(call, 0);
    const struct expr *address = check_operand(c, node);
    if (address->type.is_array)
        return spell_array(c, address, node);
    need_kernel(c, call);
    return expr_call(c, BUILTIN_macaddr, result_type(c, &builtins[BUILTIN_macaddr]),
                     as_readable(c, address, node), NULL);
}

const struct expr *rule_percpu_kaddr(struct checker *c, const struct node *call)
{
    const struct expr *name =
        expr_string(c, literal_argument(c, call, 0, "percpu_kaddr(\"process_counts\", 0)"));
    const struct node *cpu = optional_argument(call, 1);
    need_memory(c, call);
    return expr_call(c, BUILTIN_percpu_kaddr, pointer_type(lookup_spelling(c, "u64", call), false),
                     name, cpu ? check_integer(c, cpu) : NULL);
}

/* It points to an integer of the symbol's size. */
const struct expr *rule_uaddr(struct checker *c, const struct node *call)
{
    const char *name = literal_argument(c, call, 0, "uaddr(\"environ\")");
    struct type_scope *scope = c->clause->typed->scope;
    struct program_symbol symbol;
    if (!scope)
        check_fail(c, call->where, "kaddr() finds the kernel's symbols",
                   "`uaddr` is for uprobes and USDT");
    if (scope->find_symbol(scope, name, &symbol, c->error))
        check_pass_on(c, call->where);
    bool is_integer = symbol.size == 1 || symbol.size == 2 || symbol.size == 4;
    const char *target = arena_printf(c->arena, "u%u", is_integer ? 8 * (unsigned)symbol.size : 64);
    need_kernel(c, call);
    return expr_call(c, BUILTIN_uaddr, pointer_type(lookup_spelling(c, target, call), true),
                     expr_string(c, name), NULL);
}

const struct expr *rule_pid(struct checker *c, const struct node *call)
{
    const struct node *space = argument_of(call, 0);
    bool is_initial = space->kind == NODE_NAME && same_string(space->text, "init");
    if (!is_initial && (space->kind != NODE_NAME || !same_string(space->text, "curr_ns")))
        check_fail(c, space->where, NULL, "the pid namespace is `init` or `curr_ns`");
    if (is_call_of(call, "pid"))
        return read_event_field(c, is_initial ? EVENT_initial_pid : EVENT_pid);
    return read_event_field(c, is_initial ? EVENT_initial_tid : EVENT_tid);
}

const struct expr *rule_comm(struct checker *c, const struct node *call)
{
    need_kernel(c, call);
    return expr_call(c, BUILTIN_comm_of, result_type(c, &builtins[BUILTIN_comm_of]),
                     check_integer(c, argument_of(call, 0)), NULL);
}
