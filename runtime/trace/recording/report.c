/* Prints recordings, and makes the stacks of different boots and hosts comparable. */
#include "runtime/trace/recording/recording.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

static const char several_builds[] = "several";

static void **build_of(struct reading *reading, const char *module, bool is_in_user_space)
{
    const uintptr_t key[] = { (uintptr_t)module, is_in_user_space };
    return table_slot(reading->builds, key, sizeof key);
}

void report_note_build(struct reading *reading, const struct recorded_image *image)
{
    void **build = reading->builds && image->build_id
                       ? build_of(reading, image->module, image->is_in_user_space)
                       : NULL;
    if (!build || *build == image->build_id || *build == several_builds)
        return;
    if (*build)
        tracer_notice(reading->tracer,
                      "the recordings are of different builds of %s, so its frames have no offsets",
                      image->module ? image->module : "the kernel");
    *build = (void *)(*build ? several_builds : image->build_id);
}

struct renaming {
    struct symbol_set *set;
    struct boot_module *module; /* that the frame was in, or NULL */
};

static struct kl_frame name_again(void *context, uint64_t address)
{
    const struct renaming *renaming = context;
    return renaming->module ? symbol_set_name_in(renaming->set, renaming->module, address)
                            : symbol_set_name(renaming->set, address);
}

/* A frame keeps the name that it was recorded with unless the files give it one. Only names show
 * which frames were interrupted. */
static void rename_frames(struct reading *reading, struct kl_frame *frames, size_t depth)
{
    struct names *names = &reading->tracer->names;
    struct renaming renaming = { &names->set, NULL };
    struct stack_resolver resolver = { NULL, reading->arch, name_again, &renaming, true };
    bool is_below_trap = false;
    for (struct kl_frame *old = frames; old < frames + depth; old++) {
        if (old->is_inlined)
            continue;
        renaming.module = old->module ? boot_module_named(&names->boot, old->module) : NULL;
        struct kl_frame frame =
            stack_name_frame(&resolver, old->addr, !old->follows_call || is_below_trap);
        if (frame.symbol && same_or_both_null(frame.module, old->module)) {
            old->symbol = table_intern(&names->strings, frame.symbol);
            old->offset = frame.offset;
            old->follows_call = frame.follows_call;
        }
        is_below_trap = stack_enters_trap(&resolver, old);
    }
}

static bool has_names(const struct kl_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++)
        if (stack->frames[i].symbol)
            return true;
    return false;
}

static bool has_lines(const struct kl_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++)
        if (stack->frames[i].file)
            return true;
    return false;
}

static void drop_lines(struct kl_stack *stack, struct kl_frame *frames)
{
    size_t depth = 0;
    for (size_t i = 0; i < stack->depth; i++) {
        frames[i].file = NULL;
        if (!frames[i].is_inlined)
            frames[depth++] = frames[i];
    }
    stack->depth = depth;
}

/* The tracer's own frames could not be told from the others while none had a name. */
static void rename_stack(struct reading *reading, struct kl_stack *stack, enum stack_origin origin)
{
    struct kl_frame *frames = (struct kl_frame *)stack->frames;
    bool was_trimmed = reading->has_raw_stacks || has_names(stack);
    rename_frames(reading, frames, stack->depth);
    size_t plumbing = was_trimmed ? 0 : stack_count_plumbing(origin, frames, stack->depth);
    plumbing = plumbing < stack->depth ? plumbing : 0;
    stack->frames += plumbing;
    stack->depth -= plumbing;
}

static void make_comparable(struct reading *reading, const struct kl_stack *stack)
{
    enum { LARGEST_KERNEL = 256 << 20 };
    for (size_t i = 0; reading->builds && i < stack->depth; i++) {
        struct kl_frame *frame = (struct kl_frame *)&stack->frames[i];
        uint64_t into_kernel = frame->addr - reading->boot.reference_address;
        if (frame->symbol &&
            *build_of(reading, frame->module, stack->in_user_space) == several_builds)
            frame->lacks_offset = true;
        else if (!frame->symbol && !frame->module && !stack->in_user_space &&
                 into_kernel < LARGEST_KERNEL)
            frame->offset = into_kernel;
    }
}

const struct kl_stack *report_adopt_stack(struct reading *reading, struct kl_stack stack,
                                          enum stack_origin origin)
{
    struct kl_tracer *tracer = reading->tracer;
    struct arena arena = api_arena(tracer);
    if (!tracer->options.lines)
        drop_lines(&stack, (struct kl_frame *)stack.frames);
    if (!stack.in_user_space && tracer->options.symbols && *tracer->options.symbols)
        rename_stack(reading, &stack, origin);
    if (!stack.in_user_space && !has_lines(&stack))
        stack = names_add_lines(tracer, &arena, stack);
    make_comparable(reading, &stack);
    const struct known_stack *known = stacks_intern(tracer, stack, origin);
    arena_free(&arena);
    return &known->stack;
}

/* A plain file is opened again, so that thousands need not be open at once. */
static int read_once(struct reading *reading, bool scans, struct kl_error *error)
{
    struct stat status;
    int result = recording_read(reading, scans, error);
    if (reading->fd >= 0 &&
        (result || !scans || (!stat(reading->path, &status) && S_ISREG(status.st_mode)))) {
        close(reading->fd);
        reading->fd = -1;
    }
    return result;
}

static void add_summary(struct reading *reading, struct kl_outcome *outcome)
{
    const struct kl_summary *own = &reading->summary;
    struct kl_summary *all = &outcome->summary;
    const struct {
        uint64_t count, *total;
        const char *what;
    } counts[] = {
        { own->lost.map_full, &all->lost.map_full, "updates that found a map full" },
        { own->lost.stream, &all->lost.stream, "messages that came too fast" },
        { own->lost.busy, &all->lost.busy, "updates that interrupted another" },
        { own->lost.error, &all->lost.error, "events on which a handler stopped early" },
        { own->lost.missed, &all->lost.missed, "events that were skipped" },
        { own->stacks.failed, &all->stacks.failed, "stacks that could not be captured" },
        { own->stacks.cached, &all->stacks.cached, NULL },
        { own->stacks.kernel, &all->stacks.kernel, NULL },
        { own->stacks.mismatch, &all->stacks.mismatch, NULL },
    };
    for (size_t i = 0; i < ARRAY_LENGTH(counts); i++) {
        *counts[i].total += counts[i].count;
        if (counts[i].count && counts[i].what)
            tracer_notice(reading->tracer, "%s lacks %s: %" PRIu64, reading->path, counts[i].what,
                          counts[i].count);
    }
    all->lost.missed_known &= own->lost.missed_known;
    outcome->is_incomplete |= reading->is_incomplete;
    if (reading->is_incomplete)
        tracer_notice(reading->tracer, "%s was made from only a part of its perf.data file",
                      reading->path);
}

static int read_all(struct kl_tracer *tracer, struct reading *readings, size_t count,
                    struct kl_outcome *outcome, struct kl_error *error)
{
    for (size_t i = 0; i < count; i++)
        if (read_once(&readings[i], true, error))
            return -1;
    outcome->summary.lost.missed_known = true;
    for (struct reading *reading = readings; reading < readings + count; reading++) {
        tracer->kernel.arch = reading->arch;
        if (names_use_boot(tracer, reading->boot, error))
            return error_place(error, (struct location){ .file = reading->path });
        if (tracer->options.symbols && *tracer->options.symbols)
            names_search(tracer);
        if (read_once(reading, false, error))
            return -1;
        add_summary(reading, outcome);
    }
    outcome->summary.lost.missed_known |= outcome->summary.lost.missed > 0;
    return 0;
}

int report_run(struct kl_tracer *tracer, char *const *paths, const char *base,
               struct kl_outcome *outcome, struct kl_error *error)
{
    lua_State *L = tracer->script.L;
    const char *first = *paths;
    VEC(struct reading) readings = { 0 };
    struct table builds = { .arena = &tracer->arena };
    struct reading model = { .tracer = tracer,
                             .fd = -1,
                             .builds = base || paths[1] ? &builds : NULL };
    for (; (model.path = *paths); paths++)
        vec_push(&tracer->arena, &readings, model);
    model.is_base = true;
    if ((model.path = base))
        vec_push(&tracer->arena, &readings, model);

    tracer->document.title = base ? arena_printf(&tracer->arena, "%s → %s", base, first)
                             : readings.count > 1 ? arena_printf(&tracer->arena, "%s and %zu more",
                                                                 first, readings.count - 1)
                                                  : first;
    tracer->stacks.go_by_name = tracer->names.is_of_other_boot = true;
    if (output_check(tracer->options.output_path, error) ||
        script_require(&tracer->script, EMBEDDED_PREFIX "report", error) ||
        read_all(tracer, readings.items, readings.count, outcome, error) ||
        tracer_open_output(tracer, error))
        return -1;
    lua_getfield(L, -1, "print");
    lua_pushboolean(L, base != NULL);
    if (api_call(tracer, 1, error))
        return starts_with(error->file, EMBEDDED_PREFIX) ? error_place(error, NOWHERE) : -1;
    return results_close(tracer, outcome, error);
}
