#include "runtime/results/repr/source_decoder.h"

#include "runtime/types/macros.h"

static const struct kl_stack *find_stack(void *context, uint64_t id, unsigned depth,
                                         enum kl_stack_mode mode, bool *is_symbol)
{
    struct source *source = context;
    const struct kl_stack *stack = source->target->stack_of_id(source, id);
    *is_symbol = stack_notes(stack)->origin == STACK_OF_SYMBOL && stack->depth > 0;
    if (*is_symbol)
        return stack;
    return symbolizer_in_mode(source->symbolizer, symbolizer_top(source->symbolizer, stack, depth),
                              mode);
}

static struct kl_frame find_kernel_frame(void *context, uint64_t address)
{
    struct source *source = context;
    return symbolizer_name_address(source->symbolizer, address);
}

static uint64_t find_function_size(void *context, const struct kl_frame *frame)
{
    struct source *source = context;
    return symbolizer_function_size(source->symbolizer, frame);
}

static int64_t find_boot_time(void *context)
{
    struct source *source = context;
    return source->target->boot_time(source);
}

static const char *find_errno_text(void *context, struct arena *arena, int number)
{
    struct source *source = context;
    return macros_strerror(source->types->arch, arena, number);
}

struct decoder decoder_for_source(struct source *source)
{
    return (struct decoder){ .context = source,
                             .stack = find_stack,
                             .kernel_frame = find_kernel_frame,
                             .function_size = find_function_size,
                             .boot_time = find_boot_time,
                             .errno_text = find_errno_text };
}
