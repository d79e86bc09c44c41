/* Names kernel addresses, by the target's answer or else by the files, and caches each name. */
#include "plugin/stack/internal.h"
#include "runtime/base/text.h"

static const char *build_id_of(struct symbolizer *symbolizer, const char *module)
{
    if (!module)
        return symbolizer->boot.build_id;
    const struct boot_module *loaded = symbolizer_module(symbolizer, module);
    return loaded ? loaded->build_id : NULL;
}

static struct kl_frame look_up(struct symbolizer *symbolizer, uint64_t address)
{
    const struct symbolizer_target *target = &symbolizer->target;
    struct kl_frame frame = { .addr = address };
    if (target->ops)
        frame = target->ops->name_address(target->context, address);
    if (!frame.symbol) {
        symbolizer_search(symbolizer);
        frame = symbol_set_name(&symbolizer->files, address);
        /* A saved list of modules says nothing of the modules that a running kernel has. */
        if (frame.module && target->ops)
            frame = (struct kl_frame){ .addr = address };
    }
    frame.symbol = symbolizer_string(symbolizer, frame.symbol);
    frame.module = symbolizer_string(symbolizer, frame.module);
    frame.build_id = build_id_of(symbolizer, frame.module);
    return frame;
}

static struct kl_frame find(struct symbolizer *symbolizer, uint64_t address)
{
    /* A 32-bit kernel's pointer may have been read as a signed number. */
    if (symbolizer->target.word_size == sizeof(uint32_t))
        address = (uint32_t)address;
    vec_each (code, &symbolizer->generated)
        if (address - code->start < code->size)
            return (struct kl_frame){ .addr = address,
                                      .symbol = code->name,
                                      .module = code->module,
                                      .offset = address - code->start };
    const struct kl_frame *cached =
        table_get(&symbolizer->frames_by_address, &address, sizeof address);
    if (cached)
        return *cached;
    struct kl_frame frame = look_up(symbolizer, address);
    struct kl_frame *copy = arena_copy(symbolizer->arena, &frame, sizeof frame);
    *table_slot(&symbolizer->frames_by_address, &address, sizeof address) = copy;
    return frame;
}

struct kl_frame symbolizer_name_address(struct symbolizer *symbolizer, uint64_t address)
{
    const struct symbolizer_target *target = &symbolizer->target;
    struct kl_frame frame = find(symbolizer, address);
    if (target->ops && frame.module) {
        /* The address may have been seen at any time since the run began. */
        target->ops->update(target->context);
        frame = target->ops->keep_if_loaded(target->context, find(symbolizer, address), 0);
    }
    plugins_name_frame(symbolizer, (struct kl_address_space){ .in_user_space = false }, &frame);
    return frame;
}

struct kl_frame symbolizer_name_code(struct symbolizer *symbolizer, uint64_t address, uint64_t time)
{
    const struct symbolizer_target *target = &symbolizer->target;
    struct kl_frame frame = find(symbolizer, address);
    if (!target->ops)
        return frame;
    frame = target->ops->keep_if_code(target->context, frame);
    if (target->ops->name_as_captured(target->context, time, &frame)) {
        frame.symbol = symbolizer_string(symbolizer, frame.symbol);
        frame.module = symbolizer_string(symbolizer, frame.module);
        return frame;
    }
    return frame.module ? target->ops->keep_if_loaded(target->context, frame, time) : frame;
}

uint64_t symbolizer_function_size(struct symbolizer *symbolizer, const struct kl_frame *frame)
{
    const struct symbolizer_target *target = &symbolizer->target;
    uint64_t start = frame->addr - frame->offset;
    /* Another module may be there by now. */
    if (target->ops && same_or_both_null(find(symbolizer, start).symbol, frame->symbol))
        return target->ops->function_size(target->context, start);
    return symbol_set_function_size(&symbolizer->files, frame);
}

uint64_t symbolizer_find_symbol(struct symbolizer *symbolizer, const char *name)
{
    const struct symbolizer_target *target = &symbolizer->target;
    if (target->ops)
        return target->ops->find_symbol(target->context, name);
    symbolizer_search(symbolizer);
    return symbol_set_address(&symbolizer->files, name);
}

static void note_missing_lines(struct symbolizer *symbolizer)
{
    if (!symbolizer->has_noted_missing_lines)
        notices_say(symbolizer->notices,
                    "kernel frames have no lines, because no vmlinux with DWARF was found for %s; "
                    "install its debug package, or give the file with --symbols",
                    boot_name(&symbolizer->boot));
    symbolizer->has_noted_missing_lines = true;
}

/* The calls that were inlined at the frame, and then the frame with its line. */
static const frame_list *lines_of(struct symbolizer *symbolizer, const struct kl_frame *frame)
{
    const uint64_t key[] = { frame->addr, frame->follows_call, (uintptr_t)frame->symbol };
    frame_list *lines = table_get(&symbolizer->lines_by_frame, key, sizeof key);
    if (lines)
        return lines;
    lines = arena_new(symbolizer->arena, frame_list);
    if (!symbol_set_lines(&symbolizer->files, *frame, lines) && frame->symbol && !frame->module)
        note_missing_lines(symbolizer);
    *table_slot(&symbolizer->lines_by_frame, key, sizeof key) = lines;
    return lines;
}

struct kl_stack symbolizer_add_lines(struct symbolizer *symbolizer, struct arena *arena,
                                     struct kl_stack stack)
{
    frame_list all = { 0 };
    if (!symbolizer->options.lines || !stack.depth)
        return stack;
    symbolizer_search(symbolizer);
    for (size_t i = 0; i < stack.depth; i++) {
        if (frame_is_edited(&stack.frames[i])) {
            vec_push(arena, &all, stack.frames[i]);
            continue;
        }
        const frame_list *lines = lines_of(symbolizer, &stack.frames[i]);
        vec_each (line, lines)
            vec_push(arena, &all, *line);
    }
    stack.frames = all.items;
    stack.depth = all.count;
    return stack;
}
