/* Says why there is no stack. */
#include "plugin/arch/arch.h"
#include "plugin/stack/stack.h"

#include <errno.h>

static struct kl_stack blame_fake_regs(const struct kl_arch *arch, struct arena *arena,
                                       bool are_absent)
{
    struct kl_stack stack = { .error = "EOPNOTSUPP" };
    enum kl_fake_walk walk = KL_FAKE_LOST;
    const char *cause = "cannot unwind from a tracepoint's fake registers";
    if (are_absent) {
        stack.error = "EFAULT";
        walk = KL_FAKE_ABSENT;
        cause = "makes no fake registers to unwind a tracepoint from";
    }
    const struct kl_fake_regs *variant = arch ? arch_fake_regs(arch, walk) : NULL;
    const char *hint = variant ? variant->cure : "use a kprobe";
    if (arch)
        stack.reason = arena_printf(arena, "this %s kernel %s; %s", arch->name, cause, hint);
    else
        stack.reason = arena_printf(arena, "this kernel %s; %s", cause, hint);
    return stack;
}

struct kl_stack stack_failure(const struct kl_arch *arch, struct arena *arena, int error)
{
    static const struct {
        int error;
        const char *name, *reason;
    } failures[] = {
        { ENODATA, "ENODATA", "the kernel gives this probe no kernel frames" },
        { ELOOP, "ELOOP",
          "this kernel cannot unwind through a return probe's trampoline; Linux 5.16 can" },
        { ESRCH, "ESRCH", "that task has ended, or is an idle task" },
        { EBUSY, "EBUSY", "too many probes were nested on one CPU" },
        { E2BIG, "E2BIG", "the table of stacks is full; raise --max-keys" },
        { STACK_NO_USER_FRAMES, "ENODATA",
          "the kernel gave no user frames, as for its own threads" },
        { STACK_IN_GUEST, "EREMOTE", "the sample was taken in a guest or a hypervisor" },
        { ENOMEM, "ENOMEM", "the kernel had no memory to store it" },
        { EFAULT, "EFAULT", "the kernel's unwinder failed" },
    };
    if (error == STACK_NO_FAKE_REGS || error == STACK_LOST_AFTER_FAKE_REGS)
        return blame_fake_regs(arch, arena, error == STACK_NO_FAKE_REGS);
    for (size_t i = 0; i < ARRAY_LENGTH(failures); i++)
        if (failures[i].error == error)
            return (struct kl_stack){ .error = failures[i].name, .reason = failures[i].reason };
    return (struct kl_stack){ .error = "EINVAL", .reason = "the kernel refused to unwind" };
}
