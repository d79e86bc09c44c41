/* The rules for stacks, registers, clocks, cgroups, byte order and IP addresses. */
#include "plugin/format/format.h"
#include "runtime/oneliner/check/checker.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* NULL if the node, which may be NULL, is a stack's mode or depth. */
static const struct expr *check_task(struct checker *c, const struct node *node)
{
    if (!node || (node->kind == NODE_NAME && !lookup_value(c, node->text)))
        return NULL;
    const struct expr *task = check_operand(c, node);
    if (task->type.kind != TYPE_POINTER)
        return NULL;
    need_kernel(c, node);
    return keep_pointer(c, task);
}

static const struct expr *check_stack(struct checker *c, const struct node *call,
                                      enum builtin_id field)
{
    const char *mode = c->program->settings.stack_mode;
    const struct expr *task =
        field == EVENT_stack ? check_task(c, optional_argument(call, 0)) : NULL;
    size_t skipped = task ? 1 : 0;
    check_argument_count(c, call, 0, skipped + 2);
    const struct node *first = optional_argument(call, skipped), *depth = first;
    if (first && first->kind == NODE_NAME && format_stack_mode(first->text) >= 0) {
        mode = first->text;
        depth = optional_argument(call, skipped + 1);
    } else if (first && (first->kind == NODE_NAME || call->items.count > skipped + 1)) {
        check_fail(c, first->where, "for example: kstack(perf, 5)",
                   "a stack's mode is bpftrace, perf or raw, and its depth a number");
    }
    const struct expr *stack =
        task ? expr_call(c, BUILTIN_kstack, STACK_TYPE, task, NULL) : read_event_field(c, field);
    if (depth)
        stack = expr_call(c, BUILTIN_top, STACK_TYPE, stack, check_integer(c, depth));
    return with_stack_mode(c, stack, mode);
}

const struct expr *rule_kstack(struct checker *c, const struct node *call)
{
    return check_stack(c, call, EVENT_stack);
}

const struct expr *rule_ustack(struct checker *c, const struct node *call)
{
    return check_stack(c, call, EVENT_ustack);
}

const struct expr *rule_reg(struct checker *c, const struct node *call)
{
    return read_register(c, literal_argument(c, call, 0, "reg(\"sp\")"), call);
}

const struct expr *rule_nsecs(struct checker *c, const struct node *call)
{
    const struct node *clock = optional_argument(call, 0);
    if (clock && !same_string(clock->text, "monotonic") && !same_string(clock->text, "boot"))
        check_fail(c, clock->where, "strftime() prints nsecs as the time of day",
                   "the clock `%s` is not supported", clock->text);
    return read_event_field(c, EVENT_nsecs);
}

/* A cgroup's id is the inode number of its directory. */
const struct expr *rule_cgroupid(struct checker *c, const struct node *call)
{
    const char *path = literal_argument(c, call, 0, "cgroupid(\"/sys/fs/cgroup/system.slice\")");
    struct stat status;
    if (stat(path, &status))
        check_fail(c, call->where, "give a directory of the cgroup2 file system",
                   "cannot find the cgroup %s: %s", path, strerror(errno));
    return expr_number(c, status.st_ino);
}

const struct expr *rule_bswap(struct checker *c, const struct node *call)
{
    const struct expr *number = check_integer(c, argument_of(call, 0));
    unsigned size = number->type.size;
    return expr_call(c, BUILTIN_bswap, integer_type(size, false), number,
                     size == 8 ? NULL : expr_number(c, size));
}

static const struct expr *call_ntop(struct checker *c, const struct expr *address)
{
    return expr_call(c, BUILTIN_ntop, result_type(c, &builtins[BUILTIN_ntop]), address, NULL);
}

/* Lua's ntop() takes the address's family from the size of what it is given. */
static const struct expr *ntop_of_bytes(struct checker *c, const struct expr *address,
                                        unsigned size, const struct node *node)
{
    const struct expr *bytes = as_readable(c, address, node);
    if (address->type.kind == TYPE_OBJECT && address->type.size == size)
        return call_ntop(c, bytes);
    const struct expr *type = expr_string(c, size == 4 ? "u32 *" : "struct { u8 bytes[16]; } *");
    return call_ntop(c, expr_call(c, BUILTIN_cast, pointer_type(NULL, false), type, bytes));
}

const struct expr *rule_ntop(struct checker *c, const struct node *call)
{
    const struct node *node = argument_of(call, call->items.count - 1);
    const struct expr *address = check_operand(c, node);
    unsigned size = address->type.size;
    if (address->type.is_array)
        return spell_array(c, address, node);
    if (address->type.kind == TYPE_INTEGER)
        return call_ntop(c, address);
    if (size != 4 && size != 16)
        check_fail(c, node->where, NULL,
                   "an IP address is an integer, or an array of 4 or 16 bytes");
    const struct expr *whole = ntop_of_bytes(c, address, size, node);
    if (call->items.count == 1 || size == 4 || address->type.array)
        return whole;

    const struct expr *family = check_integer(c, argument_of(call, 0));
    const struct expr *start = ntop_of_bytes(c, address, 4, node);
    if (family->is_constant)
        return family->number == AF_INET ? start : whole;
    const struct expr *ipv4 =
        expr_new(c, (struct expr){ EXPR_C_CONSTANT, NATURAL_TYPE, .text = "AF_INET" });
    const struct expr *is_ipv4 = expr_binary(c, BOOLEAN_TYPE, family, OPERATOR_EQUAL, ipv4);
    return expr_new(c, (struct expr){ EXPR_CHOICE, whole->type, .condition = is_ipv4, .left = start,
                                      .right = whole });
}
