/* The helpers that do not depend on the event. */
#include "runtime/machine/machine.h"

#include <errno.h>
#include <string.h>

/* An address may come from the event's own data, so only the machine's memory can be read. */
static size_t readable_bytes(const struct machine *machine, uint64_t address)
{
    uint64_t in_context = address - (uintptr_t)machine->context;
    uint64_t in_stack = address - (uintptr_t)machine->stack;
    if (in_context < machine->context_size)
        return machine->context_size - (size_t)in_context;
    if (in_stack < sizeof machine->stack)
        return sizeof machine->stack - (size_t)in_stack;
    return machine_array_bytes(machine, address);
}

static int64_t read_memory(char *to, size_t size, const char *from, size_t readable)
{
    if (size > readable) {
        memset(to, 0, size);
        return -EFAULT;
    }
    if (size)
        memmove(to, from, size);
    return 0;
}

static int64_t read_string(char *to, size_t size, const char *from, size_t readable)
{
    if (!size)
        return 0;
    size_t length = readable ? strnlen(from, readable < size ? readable : size - 1) : 0;
    if (length == readable && length < size - 1)
        return read_memory(to, size, from, 0);
    read_memory(to, length, from, readable);
    to[length] = '\0';
    return (int64_t)length + 1;
}

static void *reserve_message(struct machine *machine, uint64_t size)
{
    size_t taken = sizeof size + round_up((size_t)size, 8);
    if (taken > MESSAGES_SIZE - machine->message_bytes)
        return NULL;
    uint8_t *message = memcpy(machine->messages + machine->message_bytes, &size, sizeof size);
    machine->message_bytes += taken;
    return message + sizeof size;
}

void machine_take_messages(struct machine *machine,
                           int (*take)(void *context, void *message, size_t size), void *context)
{
    uint64_t size;
    for (size_t at = 0; at < machine->message_bytes;
         at += sizeof size + round_up((size_t)size, 8)) {
        memcpy(&size, machine->messages + at, sizeof size);
        take(context, machine->messages + at + sizeof size, (size_t)size);
    }
    machine->message_bytes = 0;
}

uint64_t machine_call(struct machine *machine, int id, const uint64_t arguments[MACHINE_ARGUMENTS])
{
    int store = (int)arguments[0];
    void *first = machine_pointer(arguments[0]), *second = machine_pointer(arguments[1]),
         *third = machine_pointer(arguments[2]);
    switch (id) {
    case BPF_FUNC_map_lookup_elem:
        return (uintptr_t)machine_look_up(machine, store, second);
    case BPF_FUNC_map_update_elem:
        return (uint64_t)-machine_update(machine, store, second, third, arguments[3]);
    case BPF_FUNC_map_delete_elem:
        return (uint64_t)-machine_delete(machine, store, second);
    case BPF_FUNC_probe_read_kernel:
    case BPF_FUNC_probe_read_user:
        return (uint64_t)read_memory(first, (size_t)arguments[1], third,
                                     readable_bytes(machine, arguments[2]));
    case BPF_FUNC_probe_read_kernel_str:
    case BPF_FUNC_probe_read_user_str:
        return (uint64_t)read_string(first, (size_t)arguments[1], third,
                                     readable_bytes(machine, arguments[2]));
    case BPF_FUNC_ringbuf_reserve:
        return (uintptr_t)reserve_message(machine, arguments[1]);
    case BPF_FUNC_ringbuf_submit:
        return 0;
    default:
        return machine->helper(machine->owner, id, arguments);
    }
}
