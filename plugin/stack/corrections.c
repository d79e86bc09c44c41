/* Removes the frames that tracing added, and puts back the one that an unwinder skipped. */
#include "plugin/stack/stack.h"
#include "runtime/base/text.h"

#include <assert.h>

enum {
    MOST_OWN_FRAMES = 12,
    LONGEST_FTRACE_SITE = 16, /* from a function's start to where its trampoline returns */
};

static bool is_named(const struct kl_frame *frame, const char *prefix)
{
    return frame->symbol && starts_with(frame->symbol, prefix);
}

static bool same_function(const struct kl_frame *a, const struct kl_frame *b)
{
    return a->symbol && b->symbol && a->addr - a->offset == b->addr - b->offset;
}

static bool is_return_trampoline(const struct kl_stack_quirks *quirks, const struct kl_frame *frame)
{
    return frame->symbol && is_listed(frame->symbol, quirks->return_trampolines);
}

static void drop(struct frames *frames, size_t first, size_t count)
{
    assert(first + count <= frames->depth);
    frames->depth -= count;
    memmove(frames->items + first, frames->items + first + count,
            (frames->depth - first) * sizeof *frames->items);
}

/* What stands between a traced function and its tracepoint's probe. */
static bool is_dispatcher(const struct kl_frame *frame)
{
    return is_named(frame, "__bpf_trace_") || is_named(frame, "__traceiter_") ||
           is_named(frame, "perf_trace_") || is_named(frame, "perf_syscall_") ||
           is_named(frame, "perf_call_bpf_");
}

/* The frames down to the first one of this name; 0 if there is none near the top. */
static size_t count_through(const struct frames *frames, const char *prefix)
{
    for (size_t i = 0; i < frames->depth && i < MOST_OWN_FRAMES; i++)
        if (is_named(&frames->items[i], prefix))
            return i + 1;
    return 0;
}

/* A trampoline has no name unless the sysctl bpf_jit_kallsyms is set. Above it are only JIT code,
 * which then has none either, and the interpreter. */
static size_t count_unnamed_program(const struct frames *frames)
{
    for (size_t i = 0; i < frames->depth && i < MOST_OWN_FRAMES; i++) {
        const struct kl_frame *frame = &frames->items[i];
        if (frame->symbol && !is_named(frame, "___bpf_prog_run") &&
            !is_named(frame, "__bpf_prog_run"))
            return i;
    }
    return 0;
}

/* The number of the tracer's own frames varies with the kernel and with other tracers, so they are
 * found by name and not counted. */
size_t stack_count_own_frames(enum stack_origin origin, const struct kl_frame *items, size_t depth)
{
    const struct frames *frames = &(struct frames){ (struct kl_frame *)items, depth, false };
    size_t count;
    if (origin == STACK_FROM_TRAMPOLINE || origin == STACK_FROM_EXIT_STAND_IN) {
        count = count_through(frames, "bpf_trampoline_");
        if (!count)
            count = count_unnamed_program(frames);
        /* A kretprobe's stack starts in the caller, so the probed function goes too. */
        if (origin == STACK_FROM_EXIT_STAND_IN && count && count < frames->depth)
            count++;
        return count;
    }
    if (origin == STACK_FROM_PROGRAM)
        count = count_through(frames, "bpf_trace_run");
    else if (origin == STACK_FROM_FAKE_REGS)
        count = frames->depth > 1 && frames->items[0].addr == frames->items[1].addr ? 1 : 0;
    else
        return 0;
    while (count < frames->depth && is_dispatcher(&frames->items[count]))
        count++;
    return count;
}

/* The save area holds the return address of the last call that was made with this sp: one that this
 * function made, one that its caller made, or one from long before. */
static bool is_second_stale(const struct kl_frame *link, const struct frames *frames)
{
    const struct kl_frame *first = frames->items, *second = first + 1;
    if (frames->depth < 2 || second->addr == first->addr)
        return false;
    if (same_function(first, second))
        return true;
    if (!link->symbol || same_function(link, first) || second->addr == link->addr)
        return false;
    return same_function(link, second) || (frames->depth > 2 && first[2].addr == link->addr);
}

static bool may_be_new_caller(const struct kl_stack_quirks *quirks, const struct kl_frame *link,
                              uint64_t next)
{
    return link->symbol && link->offset && !is_return_trampoline(quirks, link) &&
           link->addr != next;
}

/* Past a function's entry the link register may be stale. It then points into that function, after
 * its last call, or it holds something that is no return address. */
bool stack_lacks_caller(const struct kl_stack_quirks *quirks, const struct kl_frame *interrupted,
                        const struct kl_frame *link, uint64_t next)
{
    return may_be_new_caller(quirks, link, next) && interrupted->symbol &&
           !same_function(link, interrupted);
}

static bool was_skipped(const struct kl_stack_quirks *quirks, enum stack_origin origin,
                        const struct kl_frame *link, const struct frames *frames)
{
    uint64_t next = frames->depth > 1 ? frames->items[1].addr : 0;
    if (origin != STACK_FROM_ENTRY)
        return stack_lacks_caller(quirks, frames->items, link, next);
    if (quirks->entry == KL_ENTRY_SKIPS_CALLER)
        return link->addr != 0;
    return may_be_new_caller(quirks, link, next);
}

/* A function with an fexit program is called by its trampoline, which it had called first. */
static void drop_exit_trampolines(struct frames *frames)
{
    for (size_t i = 1; i + 1 < frames->depth; i++) {
        const struct kl_frame *frame = &frames->items[i];
        bool is_repeated =
            same_function(frame - 1, frame + 1) && frame[1].offset <= LONGEST_FTRACE_SITE;
        if (is_named(frame, "bpf_trampoline_") || (!frame->symbol && is_repeated))
            drop(frames, i, is_repeated ? 2 : 1);
    }
}

/* A trampoline that the unwinder left in stands for a frame that nobody knows. */
static void cut_unknown_end(const struct kl_stack_quirks *quirks, enum stack_origin origin,
                            struct frames *frames)
{
    /* An interrupted instruction may really be in a trampoline. */
    size_t depth = origin == STACK_FROM_REAL_REGS && frames->depth ? 1 : 0;
    while (depth < frames->depth && !is_return_trampoline(quirks, &frames->items[depth]))
        depth++;
    size_t named = depth;
    while (quirks->may_end_in_junk && named && !frames->items[named - 1].symbol)
        named--;
    depth = named ? named : depth;
    /* riscv's unwinder does not leave the interrupt's stack. */
    bool ends_at_switch = depth && is_named(&frames->items[depth - 1], "call_on_irq_stack");
    frames->truncated |= depth < frames->depth || ends_at_switch;
    frames->depth = depth;
}

void stack_correct(const struct kl_stack_quirks *quirks, enum stack_origin origin,
                   struct kl_frame link, struct frames *frames)
{
    if (origin == STACK_FROM_REAL_REGS && quirks->second_frame_may_be_stale &&
        is_second_stale(&link, frames))
        drop(frames, 1, 1);
    if (frames->depth && was_skipped(quirks, origin, &link, frames)) {
        memmove(frames->items + 2, frames->items + 1, (frames->depth++ - 1) * sizeof link);
        frames->items[1] = link;
    }
    drop(frames, 0, stack_count_own_frames(origin, frames->items, frames->depth));
    drop_exit_trampolines(frames);
    cut_unknown_end(quirks, origin, frames);
}
