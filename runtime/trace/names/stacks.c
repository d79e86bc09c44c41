/* Keeps one copy of each stack, so that rows whose stacks read the same are joined. */
#include "runtime/trace/trace.h"

/* Names are interned. A program lies at another address in each process, and a kernel in each boot,
 * so their frames are told apart by where they are within it. */
static void add_to_key(struct kl_tracer *tracer, const struct kl_frame *frame, bool goes_by_name)
{
    bool is_placed = goes_by_name && (frame->symbol || frame->module || frame->offset);
    const uint64_t words[] = { (uintptr_t)frame->symbol, (uintptr_t)frame->module,
                               is_placed && !frame->symbol ? (uintptr_t)frame->build_id : 0,
                               !is_placed            ? frame->addr
                               : frame->lacks_offset ? UINT64_MAX
                                                     : frame->offset };
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        if (goes_by_name || i % 3 == 0)
            vec_push(&tracer->arena, &tracer->stacks.key, words[i]);
}

struct known_stack *stacks_intern(struct kl_tracer *tracer, struct kl_stack stack,
                                  enum stack_origin origin)
{
    struct stacks *stacks = &tracer->stacks;
    stack.reason = table_intern(&tracer->names.strings, stack.reason);
    stacks->key.count = 0;
    vec_push(&tracer->arena, &stacks->key, (uintptr_t)stack.reason);
    vec_push(&tracer->arena, &stacks->key,
             stack.user + 2u * stack.truncated + 4u * stack.in_user_space +
                 8u * (origin == STACK_OF_SYMBOL) + 16u * stack.mode);
    for (size_t i = 0; i < stack.depth; i++)
        if (!stack.frames[i].is_inlined)
            add_to_key(tracer, &stack.frames[i], stack.in_user_space || stacks->go_by_name);

    void **slot =
        table_slot(&stacks->by_frames, stacks->key.items, stacks->key.count * sizeof(uint64_t));
    if (!*slot) {
        stack.frames =
            arena_copy(&stacks->memory, stack.frames, stack.depth * sizeof *stack.frames);
        *slot =
            arena_copy(&stacks->memory, &(struct known_stack){ .stack = stack, .origin = origin },
                       sizeof(struct known_stack));
    }
    return *slot;
}

void stacks_renew(struct kl_tracer *tracer)
{
    struct stacks *stacks = &tracer->stacks;
    stacks->memory = (struct arena){ .escape = &tracer->out_of_memory };
    stacks->by_frames = stacks->by_id = stacks->idle = (struct table){ .arena = &stacks->memory };
    stacks->renewals++;
}

struct known_stack *stacks_carry(struct kl_tracer *tracer, const struct known_stack *old)
{
    struct known_stack *carried = stacks_intern(tracer, old->stack, old->origin);
    carried->recorded_as = old->recorded_as;
    return carried;
}

struct known_stack *stacks_resolve(struct kl_tracer *tracer, const struct raw_stack *raw)
{
    enum { MOST_GARBAGE = 256 << 10 };
    struct arena *scratch = &tracer->stacks.scratch;
    if (scratch->total > MOST_GARBAGE)
        arena_free(scratch);
    return stacks_intern(tracer, names_resolve(tracer, scratch, raw), raw->origin);
}

const struct kl_stack *stacks_top(struct kl_tracer *tracer, const struct kl_stack *stack,
                                  unsigned depth)
{
    size_t kept = 0, calls = 0;
    while (kept < stack->depth && calls < depth)
        calls += !stack->frames[kept++].is_inlined;
    if (!depth || calls < depth)
        return stack;
    struct kl_stack top = { .frames = stack->frames,
                            .depth = kept,
                            .in_user_space = stack->in_user_space,
                            .mode = stack->mode };
    return &stacks_intern(tracer, top, ((const struct known_stack *)stack)->origin)->stack;
}

const struct kl_stack *stacks_in_mode(struct kl_tracer *tracer, const struct kl_stack *stack,
                                      enum kl_stack_mode mode)
{
    struct kl_stack changed = *stack;
    changed.mode = mode;
    return stack->mode == mode
               ? stack
               : &stacks_intern(tracer, changed, ((const struct known_stack *)stack)->origin)
                      ->stack;
}
