/* Keeps the names of the code that handlers have sent, and turns their entries into frames. */
#include "runtime/base/search.h"
#include "runtime/source/live/interpreters/internal.h"

static const uint64_t positions = (UINT64_C(1) << ENTRY_POSITION_BITS) - 1;

static void begin_period(struct interpreters *interpreters, uint64_t period)
{
    struct code_table *codes = &interpreters->codes, *older = &interpreters->older_codes;
    arena_free(&older->memory);
    *older = *codes;
    *codes = (struct code_table){ .memory.escape = interpreters->source->arena->escape,
                                  .by_id.arena = &codes->memory };
    interpreters->period = period;
}

void interpreters_take_code(struct interpreters *interpreters, const struct sent_code *sent)
{
    struct code_table *codes = &interpreters->codes;
    uint64_t period = sent->time >> CODE_PERIOD_SHIFT;
    if (period > interpreters->period || !codes->by_id.arena)
        begin_period(interpreters, period);
    if (sent->build >= interpreters->builds.count ||
        table_get(&codes->by_id, &sent->id, sizeof sent->id))
        return;
    struct named_code code = build_describe(interpreters, sent, &codes->memory);
    *table_slot(&codes->by_id, &sent->id, sizeof sent->id) =
        arena_copy(&codes->memory, &code, sizeof code);
}

static const struct named_code *find_code(const struct interpreters *interpreters, uint64_t id)
{
    const struct named_code *code = table_get(&interpreters->codes.by_id, &id, sizeof id);
    return code ? code : table_get(&interpreters->older_codes.by_id, &id, sizeof id);
}

/* 0 if it is not known. */
static uint32_t line_at(const struct named_code *code, uint64_t position)
{
    size_t low;
    COUNT_LEADING(low, code->line_count, code->lines[middle].end <= position);
    return low < code->line_count && position != positions ? code->lines[low].line : 0;
}

/* The native frame whose part of the stack has that address; the depth if it was cut off. */
static size_t find_host(const struct interpreted_walk *walk, size_t first, size_t depth,
                        uint64_t address)
{
    for (size_t i = first; i + 1 < depth; i++)
        if (walk->stack_pointers[i] <= address && address < walk->stack_pointers[i + 1])
            return i;
    return depth;
}

void interpreters_add_frames(struct interpreters *interpreters, struct interpreted_walk walk,
                             struct raw_stack *stack)
{
    size_t hosted = 0, host = 0;
    interpreters->frames.count = 0;
    for (size_t i = 0; i < walk.entry_count; i++) {
        uint64_t entry = walk.entries[i];
        if (!(entry >> STACK_ID_BIT)) {
            host = find_host(&walk, host, stack->depth, entry);
            for (; hosted < interpreters->frames.count; hosted++)
                interpreters->frames.items[hosted].host = (uint32_t)host;
            continue;
        }
        const struct named_code *code = find_code(interpreters, entry & ~positions);
        if (!code) {
            walk.ending = UNWIND_BAD_INTERPRETED;
            break;
        }
        uint32_t line = line_at(code, entry & positions);
        if (line != HIDDEN_LINE)
            vec_push(interpreters->source->arena, &interpreters->frames,
                     (struct interpreted_frame){ code->name, code->file, code->module, line, 0 });
    }
    stack->interpreted = interpreters->frames.items;
    stack->interpreted_count = hosted;
    stack->ends_in_interpreted = hosted && walk.ending != UNWIND_NOT_WALKED;
    if (stack->ending == UNWIND_COMPLETE && walk.ending != UNWIND_NOT_WALKED)
        stack->ending = walk.ending;
}
