/* Calls of builtins and reducers. A plain builtin is checked by its row in builtins.def. Only one
 * with special syntax or typing has a rule here. */
#include "runtime/oneliner/check/checker.h"

static value_rule *const value_rules[BUILTIN_COUNT] = {
    [BUILTIN_str] = rule_str,
    [BUILTIN_buf] = rule_buf,
    [BUILTIN_strcmp] = rule_strcmp,
    [BUILTIN_strncmp] = rule_strncmp,
    [BUILTIN_strcontains] = rule_strcontains,
    [BUILTIN_ntop] = rule_ntop,
    [BUILTIN_kstack] = rule_kstack,
    [BUILTIN_ustack] = rule_ustack,
    [BUILTIN_dw_ustack] = rule_ustack,
    [BUILTIN_reg] = rule_reg,
    [BUILTIN_nsecs] = rule_nsecs,
    [BUILTIN_cgroupid] = rule_cgroupid,
    [BUILTIN_bswap] = rule_bswap,
    [BUILTIN_sizeof] = rule_sizeof,
    [BUILTIN_offsetof] = rule_offsetof,
    [BUILTIN_kptr] = rule_kptr,
    [BUILTIN_uptr] = rule_uptr,
    [BUILTIN_has_key] = rule_has_key,
    [BUILTIN_len] = rule_len,
    [BUILTIN_path] = rule_path,
    [BUILTIN_symbolic] = rule_symbolic,
    [BUILTIN_kvar] = rule_kvar,
    [BUILTIN_container_of] = rule_container_of,
    [BUILTIN_list_entries] = rule_list_entries,
    [BUILTIN_delete] = rule_delete_value,
    [BUILTIN_getopt] = rule_getopt,
    [BUILTIN_is_str] = rule_is_of_kind,
    [BUILTIN_is_ptr] = rule_is_of_kind,
    [BUILTIN_is_array] = rule_is_of_kind,
    [BUILTIN_is_integer] = rule_is_of_kind,
    [BUILTIN_is_unsigned_integer] = rule_is_of_kind,
    [BUILTIN_is_literal] = rule_is_literal,
    [BUILTIN_strlen] = rule_strlen,
    [BUILTIN_strstr] = rule_strstr,
    [BUILTIN_strcap] = rule_strcap,
    [BUILTIN_syscall_name] = rule_syscall_name,
    [BUILTIN_pton] = rule_pton,
    [BUILTIN_macaddr] = rule_macaddr,
    [BUILTIN_percpu_kaddr] = rule_percpu_kaddr,
    [BUILTIN_uaddr] = rule_uaddr,
    [BUILTIN_pid] = rule_pid,
    [BUILTIN_tid] = rule_pid,
    [BUILTIN_comm] = rule_comm,
};

static statement_rule *const statement_rules[BUILTIN_COUNT] = {
    [BUILTIN_printf] = rule_printf,
    [BUILTIN_errorf] = rule_printf,
    [BUILTIN_warnf] = rule_printf,
    [BUILTIN_fail] = rule_fail,
    [BUILTIN_system] = rule_system,
    [BUILTIN_print] = rule_print,
    [BUILTIN_print_event] = rule_print_event,
    [BUILTIN_time] = rule_time,
    [BUILTIN_join] = rule_join,
    [BUILTIN_cat] = rule_cat,
    [BUILTIN_clear] = rule_clear_or_zero,
    [BUILTIN_zero] = rule_clear_or_zero,
    [BUILTIN_delete] = rule_delete,
};

/* bpftrace has these. A row in builtins.def takes precedence. */
static const struct {
    const char *name, *hint;
} refused[] = {
    { "unwatch", "a predicate can stop a watchpoint's clause" },
    { "skboutput", "buf() reads a packet's bytes" },
    { "debugf", "use printf()" },
    { "write_user", "kprobe-lua changes no program's memory" },
    { "socket_cookie", "the socket's address tells it apart while it lives" },
    { "memcmp", "compare with ==, strncmp(), or element by element" },
    { "typeinfo", "use is_str(), is_integer() and their kin" },
    { "kfunc_exist", "a program cannot call the kernel's functions" },
    { "kfunc_allowed", "a program cannot call the kernel's functions" },
};

static _Noreturn void refuse_function(struct checker *c, const struct node *call)
{
    for (size_t i = 0; i < ARRAY_LENGTH(refused); i++)
        if (same_string(call->text, refused[i].name))
            check_fail(c, call->where, refused[i].hint, "`%s` is not supported", call->text);
    struct suggestion nearest = { .wanted = call->text };
    builtins_each (row)
        if (row->kind == BUILTIN_FUNCTION || row->kind == BUILTIN_REDUCER)
            offer_builtin(&nearest, row);
    const char *hint = "the manual's page on one-liners lists the functions";
    if (call == c->stored_value)
        hint = "if it is a reducer of your own, load its file with -r FILE.lua";
    check_fail(c, call->where, did_you_mean(c, nearest.best, hint), "there is no function `%s`",
               call->text);
}

/* NULL for a reducer. */
static const struct builtin *check_callee(struct checker *c, const struct node *call)
{
    const struct builtin *row = lookup_function(c, call);
    if (row) {
        struct arity arity = builtin_oneliner_arity(row);
        check_argument_count(c, call, (size_t)arity.least, (size_t)arity.most);
    } else if (!is_reducer_call(c, call)) {
        refuse_function(c, call);
    }
    return row;
}

static bool gives_no_value(const struct builtin *row)
{
    return row->result == RESULT_NOTHING || statement_rules[row->id];
}

/* bpftrace's builtins can be written as calls: `comm()` is `comm`. */
static bool calls_value(struct checker *c, const struct node *call)
{
    return !call->items.count && lookup_value(c, call->text) && !is_reducer_call(c, call) &&
           !is_call_of(call, "time");
}

bool gives_value(struct checker *c, const struct node *call)
{
    const struct builtin *row = lookup_function(c, call);
    return row ? !gives_no_value(row) : calls_value(c, call) || is_reducer_call(c, call);
}

static void check_is_allowed(struct checker *c, const struct builtin *row, const struct node *call)
{
    if (row->is_unsafe && !c->request->is_unsafe)
        check_fail(c, call->where, "add --unsafe if that is what you want",
                   "`%s` acts on the system, and does not only watch it", call->text);
}

/* The last letter also stands for any further parameters. */
static char parameter_letter(const struct builtin *row, size_t index)
{
    assert(row->parameters && *row->parameters && "a builtin needs parameters or a rule");
    size_t last = strlen(row->parameters) - 1;
    return row->parameters[index < last ? index : last];
}

static const struct expr *check_argument(struct checker *c, const struct builtin *row,
                                         const struct node *call, size_t index)
{
    const struct node *node = argument_of(call, index);
    switch (parameter_letter(row, index)) {
    case 'i':
        return check_integer(c, node);
    case 'a':
        return keep_pointer(c, check_integer(c, node));
    case 'm':
        return as_readable(c, check_operand(c, node), node);
    case 's':
        return check_string(c, node);
    case 'l':
        if (node->kind == NODE_STRING)
            return check_literal(c, node);
        return expr_string(c, literal_argument(c, call, index, row->example));
    default:
        assert(parameter_letter(row, index) == '*');
        return check_operand(c, node);
    }
}

static const struct expr *check_plain_call(struct checker *c, const struct builtin *row,
                                           const struct node *call)
{
    assert(!row->is_oneliner_only && "a function that Lua lacks needs a rule");
    expr_list arguments = { 0 };
    for (size_t i = 0; i < call->items.count; i++)
        vec_push(c->arena, &arguments, check_argument(c, row, call, i));
    if (row->need != NEED_NOTHING || row->user.kind == BODY_NONE)
        need_kernel(c, call);
    if (row->handler.kind == BODY_NONE)
        c->clause->needs.user = true;
    if (row->is_volatile)
        c->volatile_reads++;
    struct type type = result_type(c, row);
    type.is_blank = row->id == BUILTIN_ksym && argument_of(call, 0)->kind == NODE_NUMBER &&
                    !argument_of(call, 0)->number;
    return expr_new(c, (struct expr){ EXPR_CALL, type, .text = row->name, .items = arguments,
                                      .has_c_type = row->result == RESULT_POINTER });
}

/* A setting may be a fraction, as a percentile is. */
static const struct expr *check_reducer_argument(struct checker *c, const struct node *node)
{
    if (node->kind == NODE_FRACTION)
        return expr_new(c, (struct expr){ EXPR_FRACTION, SIGNED_TYPE, .text = node->text });
    if (node->kind == NODE_UNARY && node->op == OPERATOR_MINUS && node->left->kind == NODE_FRACTION)
        return expr_minus(c, check_reducer_argument(c, node->left));
    return check_operand(c, node);
}

/* Its linear histogram has only whole steps, and an unsigned value gives an unsigned result. */
static void reduce_as_bpftrace(struct checker *c, const struct node *call, expr_list *arguments,
                               struct type *type)
{
    int64_t low, high, step;
    type->is_unsigned = arguments->count && type_is_wide_unsigned(arguments->items[0]->type);
    if (is_call_of(call, "lhist") && arguments->count == 4 &&
        fold_number(arguments->items[1], &low) && fold_number(arguments->items[2], &high) &&
        fold_number(arguments->items[3], &step) && low >= 0 && step > 0 && high > low &&
        high - low >= step)
        arguments->items[2] = expr_number(c, (uint64_t)(high - (high - low) % step));
}

/* The reducer itself checks its arguments, when the Lua runs. */
static const struct expr *check_reducer_call(struct checker *c, const struct node *call)
{
    expr_list arguments = { 0 };
    vec_each (argument, &call->items)
        vec_push(c->arena, &arguments, check_reducer_argument(c, *argument));
    struct type type = { TYPE_REDUCTION, .maker = call->text };
    /* Their last value is an item, which prints by its type. */
    size_t item = is_call_of(call, "exemplars") ? 1 : 0;
    if ((item || is_call_of(call, "topk")) && item < arguments.count &&
        c->request->is_shipped_reducer(c->request->context, call->text))
        arguments.items[item] = as_printable(c, arguments.items[item], call);
    type.is_time = arguments.count && arguments.items[0]->type.is_time;
    if (is_as_bpftrace(c))
        reduce_as_bpftrace(c, call, &arguments, &type);
    /* Lua's takes the time as its second value. */
    if (is_call_of(call, "tseries") && arguments.count &&
        c->request->is_shipped_reducer(c->request->context, call->text)) {
        vec_push(c->arena, &arguments, NULL);
        memmove(arguments.items + 2, arguments.items + 1,
                (arguments.count - 2) * sizeof *arguments.items);
        arguments.items[1] = read_event_field(c, EVENT_nsecs);
    }
    return expr_call_list(c, call->text, type, arguments);
}

const struct expr *check_call(struct checker *c, const struct node *call)
{
    if (calls_value(c, call))
        return check_name(c, call);
    const struct builtin *row = check_callee(c, call);
    if (!row)
        return check_reducer_call(c, call);
    if (gives_no_value(row) && !value_rules[row->id])
        check_fail(c, call->where, "write it as a statement of its own", "`%s` gives no value",
                   call->text);
    if (value_rules[row->id])
        return value_rules[row->id](c, call);
    return check_plain_call(c, row, call);
}

struct stmt check_call_statement(struct checker *c, const struct node *call)
{
    const struct builtin *row = check_callee(c, call);
    assert(row && gives_no_value(row));
    check_is_allowed(c, row, call);
    c->effects++;
    if (statement_rules[row->id])
        return statement_rules[row->id](c, call);
    const struct expr *checked = check_plain_call(c, row, call);
    if (row->handler.kind == BODY_NONE)
        return call_in_user_space(c, call, "run", row->name, checked);
    return stmt_call(call, checked);
}
