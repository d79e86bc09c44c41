/* What is known of a frame beyond struct kl_frame, which cannot grow. A fact is worked out when it
 * is asked for, so it costs nothing to a run that does not ask. */
#include "plugin/format/language.h"
#include "plugin/stack/internal.h"
#include "plugin/stack/places.h"
#include "runtime/base/text.h"

/* Places are cached in the symbolizer, which is no change that a caller could see. */
static struct frame_place place_of(const struct symbolizer *symbolizer,
                                   const struct kl_stack *stack, const struct kl_frame *frame)
{
    if (!stack->in_user_space)
        return (struct frame_place){ 0 };
    /* An inlined frame has the address of the frame that it was inlined into. */
    while (frame->is_inlined && frame + 1 < stack->frames + stack->depth)
        frame++;
    return symbolizer_place((struct symbolizer *)symbolizer, frame);
}

static bool find_file_address(const struct symbolizer *symbolizer, const struct kl_stack *stack,
                              const struct kl_frame *frame, struct kl_value *value)
{
    struct frame_place place = place_of(symbolizer, stack, frame);
    *value = (struct kl_value){ .kind = KL_VALUE_ADDRESS, .integer = (int64_t)place.address };
    return place.has_address;
}

static bool find_function_address(const struct symbolizer *symbolizer, const struct kl_stack *stack,
                                  const struct kl_frame *frame, struct kl_value *value)
{
    struct frame_place place = place_of(symbolizer, stack, frame);
    *value = (struct kl_value){ .kind = KL_VALUE_ADDRESS, .integer = (int64_t)place.function };
    return place.has_function;
}

static bool find_language(const struct symbolizer *symbolizer, const struct kl_stack *stack,
                          const struct kl_frame *frame, struct kl_value *value)
{
    (void)symbolizer;
    (void)stack;
    if (!frame_is_interpreted(frame))
        return false;
    *value = frame_language(frame);
    return true;
}

static bool find_function_size(const struct symbolizer *symbolizer, const struct kl_stack *stack,
                               const struct kl_frame *frame, struct kl_value *value)
{
    if (stack->in_user_space || !frame->symbol || frame->lacks_offset)
        return false;
    uint64_t size = symbolizer->function_size((struct symbolizer *)symbolizer, frame);
    *value = (struct kl_value){ .kind = KL_VALUE_UNSIGNED, .integer = (int64_t)size };
    return size != 0;
}

static bool find_offset_base(const struct symbolizer *symbolizer, const struct kl_stack *stack,
                             const struct kl_frame *frame, struct kl_value *value)
{
    (void)stack;
    (void)frame;
    *value = (struct kl_value){ .kind = KL_VALUE_UNSIGNED,
                                .integer = symbolizer->options.hex_offsets ? 16 : 10 };
    return true;
}

static const struct {
    const char *name;
    bool (*find)(const struct symbolizer *symbolizer, const struct kl_stack *stack,
                 const struct kl_frame *frame, struct kl_value *value);
} facts[] = {
    { "file_addr", find_file_address },      { "function_addr", find_function_address },
    { "function_size", find_function_size }, { "offset_base", find_offset_base },
    { "language", find_language },
};

bool kl_frame_fact(const struct kl_stack *stack, size_t index, const char *name,
                   struct kl_value *value)
{
    const struct symbolizer *symbolizer = ((const struct owned_stack *)stack)->symbolizer;
    if (index >= stack->depth)
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(facts); i++)
        if (same_string(facts[i].name, name))
            return facts[i].find(symbolizer, stack, &stack->frames[index], value);
    return false;
}
