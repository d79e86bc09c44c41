/* Names each address, and hands the frames on to be corrected. */
#include "plugin/stack/stack.h"

#include "runtime/base/text.h"

#include <errno.h>

/* powerpc zeroes frames that it doubts, and marks interrupts as perf marks contexts. */
static bool is_filler(uint64_t word)
{
    return !word || word >= (uint64_t)-4095;
}

static const struct kl_stack_quirks *quirks_of(const struct stack_resolver *resolver)
{
    static const struct kl_stack_quirks no_quirks;
    return resolver->arch ? &resolver->arch->stacks : &no_quirks;
}

bool stack_enters_trap(const struct stack_resolver *resolver, const struct kl_frame *frame)
{
    for (const char *const *prefix = quirks_of(resolver)->trap_entries; prefix && *prefix; prefix++)
        if (frame->symbol && starts_with(frame->symbol, *prefix))
            return true;
    return false;
}

/* A call can end its function, and then returns to the first byte of the next. */
struct kl_frame stack_name_frame(const struct stack_resolver *resolver, uint64_t word,
                                 bool was_interrupted)
{
    const struct kl_stack_quirks *quirks = quirks_of(resolver);
    uint64_t addr = resolver->is_raw ? word : word & ~quirks->mode_bits;
    struct kl_frame frame = resolver->name(resolver->context, addr);
    bool is_at_start = frame.symbol && !frame.offset;
    if (was_interrupted || quirks->frames_are_calls ||
        (is_at_start && (is_listed(frame.symbol, quirks->return_labels) ||
                         is_listed(frame.symbol, quirks->return_trampolines))))
        return frame;
    if (!frame.symbol || is_at_start) {
        frame = resolver->name(resolver->context, addr - 1);
        frame.addr = addr;
        if (frame.symbol || frame.module)
            frame.offset++;
    }
    frame.follows_call = true;
    return frame;
}

/* A link register that holds a function's own address is scratch, and no return address. */
static struct kl_frame name_link(const struct stack_resolver *resolver, uint64_t word,
                                 bool may_be_scratch)
{
    if (!word)
        return (struct kl_frame){ 0 };
    struct kl_frame link = stack_name_frame(resolver, word, may_be_scratch);
    link.follows_call = true;
    return link;
}

static void fill_gap(const struct stack_resolver *resolver, const struct stack_gap *gap,
                     uint64_t next, struct frames *frames)
{
    struct kl_frame caller = name_link(resolver, gap->caller, true);
    if (stack_lacks_caller(quirks_of(resolver), &frames->items[frames->depth - 1], &caller, next))
        frames->items[frames->depth++] = caller;
}

struct kl_stack stack_resolve(const struct stack_resolver *resolver, const struct raw_stack *raw)
{
    const struct kl_stack_quirks *quirks = quirks_of(resolver);
    if (raw->error)
        return stack_failure(resolver->arch, resolver->arena, raw->error);
    if (!raw->depth && raw->origin == STACK_FROM_REAL_REGS)
        return (struct kl_stack){ .user = true };

    struct frames frames = { .items = arena_array(resolver->arena, struct kl_frame,
                                                  raw->depth + raw->gap_count + 1),
                             .truncated = raw->truncated };
    bool was_interrupted = raw->origin == STACK_FROM_REAL_REGS || raw->origin == STACK_FROM_ENTRY;
    for (size_t i = 0, gap = 0; i < raw->depth; i++) {
        if (is_filler(raw->addrs[i]) && !resolver->is_raw)
            continue;
        struct kl_frame *frame = &frames.items[frames.depth++];
        *frame = stack_name_frame(resolver, raw->addrs[i], was_interrupted);
        was_interrupted = stack_enters_trap(resolver, frame);
        if (i && gap < raw->gap_count && raw->gaps[gap].after == raw->addrs[i])
            fill_gap(resolver, &raw->gaps[gap++], i + 1 < raw->depth ? raw->addrs[i + 1] : 0,
                     &frames);
    }
    if (!resolver->is_raw)
        stack_correct(quirks, raw->origin,
                      name_link(resolver, raw->link, raw->origin != STACK_FROM_ENTRY), &frames);
    if (!frames.depth)
        return stack_failure(resolver->arch, resolver->arena, frames.truncated ? ELOOP : ENODATA);
    return (struct kl_stack){ .frames = frames.items,
                              .depth = frames.depth,
                              .truncated = frames.truncated };
}
