/* Cuts a sample's chain into its kernel and user stacks, and gives each an id. */
#include "plugin/arch/arch.h"
#include "runtime/trace/replay/replay.h"

#include <errno.h>

enum { KERNEL, USER_SPACE, SYMBOL };
/* Words before the frames in `chain`, which make it a key. */
enum { ORIGIN, CONTEXT, KEY_WORDS };

void replay_forget_chains(struct replay *replay)
{
    arena_free(&replay->chain_arena);
    replay->ids_by_chain = (struct table){ .arena = &replay->chain_arena };
}

/* Appends the frames of one mode, and says whether they were cut. Frames before any marker are in
 * the sample's own mode. powerpc repeats the kernel's marker at each interrupt. */
static bool take_frames(struct kl_tracer *tracer, unsigned wanted)
{
    struct replay *replay = tracer->replay;
    const struct perf_sample *sample = &replay->record->sample;
    unsigned mode = replay->record->mode, last = mode;
    size_t depth = 0;
    for (const uint64_t *word = sample->chain; word && word < sample->chain + sample->chain_length;
         word++) {
        if (*word >= PERF_CONTEXT_MAX) {
            mode = *word == PERF_CONTEXT_KERNEL ? PERF_RECORD_MISC_KERNEL
                   : *word == PERF_CONTEXT_USER ? PERF_RECORD_MISC_USER
                                                : PERF_RECORD_MISC_CPUMODE_UNKNOWN;
            continue;
        }
        if (mode == wanted)
            replay->chain.items[replay->chain.count++] = *word;
        last = mode;
        depth++;
    }
    if (replay->chain.count > KEY_WORDS || replay->record->mode != wanted || !sample->ip)
        return last == wanted && depth >= sample->event->max_depth;

    replay->chain.items[replay->chain.count++] = sample->ip;
    if (!sample->chain && !replay->has_noted_no_chains)
        tracer_notice(tracer,
                      "%s was recorded without -g, so a stack is only the sampled instruction",
                      replay->file.path);
    replay->has_noted_no_chains |= !sample->chain;
    return sample->chain;
}

/* As lua/kprobe/support/origins.lua does in the kernel. */
static uint64_t read_link(const struct kl_tracer *tracer, enum stack_origin origin)
{
    const struct kl_arch *arch = tracer->kernel.arch;
    uint64_t link, pc = tracer->replay->record->sample.ip;
    if (!arch || !arch->link || tracer->options.raw_stacks ||
        (origin != STACK_FROM_ENTRY && origin != STACK_FROM_REAL_REGS) ||
        !arch_needs_link(arch, origin == STACK_FROM_ENTRY) ||
        !replay_register(tracer->replay, arch, arch_register(arch, arch->link), &link))
        return 0;
    unsigned spare = 64 - arch->stacks.signature_shift;
    if (!arch->stacks.signature_shift || link >> 48 == 0xffff)
        return link;
    return pc + (uint64_t)((int64_t)((link - pc) << spare) >> spare);
}

/* The file does not say which fake registers its kernel made, but each stack shows it. */
static int fake_regs_failure(const struct kl_tracer *tracer, const struct raw_stack *raw)
{
    const struct kl_arch *arch = tracer->kernel.arch;
    if (!raw->depth)
        return STACK_NO_FAKE_REGS;
    bool is_doubled = raw->depth > 1 && raw->addrs[0] == raw->addrs[1];
    bool is_lost = arch && arch_fake_regs(arch, KL_FAKE_LOST) && !is_doubled &&
                   tracer->replay->record->sample.chain && !tracer->options.raw_stacks;
    return is_lost ? STACK_LOST_AFTER_FAKE_REGS : 0;
}

static void describe_kernel_stack(struct kl_tracer *tracer, struct raw_stack *raw)
{
    enum { LONGEST_ENTRY = 16 };
    const struct replay *replay = tracer->replay;
    unsigned mode = replay->record->mode;
    raw->origin = replay->origin;
    raw->truncated = take_frames(tracer, PERF_RECORD_MISC_KERNEL);
    raw->depth = replay->chain.count - KEY_WORDS;
    /* `perf probe` can also put a probe further into a function. */
    if (raw->origin == STACK_FROM_ENTRY && raw->depth &&
        names_find_address(tracer, raw->addrs[0]).offset > LONGEST_ENTRY)
        raw->origin = STACK_FROM_REAL_REGS;
    raw->link = raw->depth ? read_link(tracer, raw->origin) : 0;
    if (raw->origin == STACK_FROM_FAKE_REGS)
        raw->error = fake_regs_failure(tracer, raw);
    else if (!raw->depth && mode != PERF_RECORD_MISC_USER)
        raw->error = mode > PERF_RECORD_MISC_USER ? STACK_IN_GUEST : ENODATA;
}

static uint64_t number_stack(struct kl_tracer *tracer, const struct raw_stack *raw)
{
    struct replay *replay = tracer->replay;
    uint64_t most =
        tracer->options.max_keys > DEFAULT_ROWS ? tracer->options.max_keys : DEFAULT_ROWS;
    if (replay->stack_count >= most)
        return E2BIG;
    struct known_stack *known = stacks_resolve(tracer, raw);
    if (!known->id) {
        known->id = ++replay->stack_count | UINT64_C(1) << 63;
        stack_table_add(tracer, &tracer->stacks.by_id, known->id,
                        (struct stored_stack){ .known = known });
    }
    return known->id;
}

static const struct known_stack *find_stack(struct kl_tracer *tracer, uint64_t kind,
                                            uint64_t address)
{
    enum { MOST_REMEMBERED = 64 << 20 };
    struct replay *replay = tracer->replay;
    const struct perf_record *record = replay->record;
    vec_reserve(&tracer->arena, &replay->chain, KEY_WORDS + 1 + record->sample.chain_length);
    replay->chain.count = KEY_WORDS;
    uint64_t *key = replay->chain.items;
    struct raw_stack raw = { .origin = kind == SYMBOL ? STACK_OF_SYMBOL : STACK_IN_USER_SPACE,
                             .addrs = key + KEY_WORDS,
                             .pid = record->pid,
                             .time = UINT64_MAX };
    if (kind == KERNEL)
        describe_kernel_stack(tracer, &raw);
    else if (kind == USER_SPACE)
        raw.truncated = take_frames(tracer, PERF_RECORD_MISC_USER);
    else
        key[replay->chain.count++] = address;
    raw.depth = replay->chain.count - KEY_WORDS;
    key[ORIGIN] = raw.origin | raw.truncated << 8 | (unsigned)raw.error << 16;
    key[CONTEXT] = kind == KERNEL
                       ? raw.link
                       : (uintptr_t)processes_mappings(&tracer->names.processes, raw.pid, raw.time);

    size_t size = replay->chain.count * sizeof *key;
    const struct known_stack *known = table_get(&replay->ids_by_chain, key, size);
    if (known)
        return known;
    uint64_t id = number_stack(tracer, &raw);
    known = stack_table_get(tracer, id);
    if (id != E2BIG && replay->chain_arena.total > MOST_REMEMBERED)
        replay_forget_chains(replay);
    if (id != E2BIG)
        *table_slot(&replay->ids_by_chain, key, size) = (void *)known;
    return known;
}

uint64_t replay_stack_id(struct kl_tracer *tracer, uint64_t kind, uint64_t address)
{
    struct replay *replay = tracer->replay;
    if (kind < SYMBOL && replay->stack_ids[kind])
        return replay->stack_ids[kind];
    const struct known_stack *known = find_stack(tracer, kind, address);
    uint64_t id = known->id ? known->id : E2BIG;
    bool has_failed = known->stack.error && (kind == KERNEL || id == E2BIG);
    replay->summary.stacks.failed += has_failed;
    replay->summary.stacks.kernel += !has_failed && kind < SYMBOL;
    return kind < SYMBOL ? replay->stack_ids[kind] = id : id;
}
