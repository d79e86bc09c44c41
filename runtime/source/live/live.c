/* The live source's beginning and end, and the loading and attaching of its programs. */
#include "runtime/model/layouts.h"
#include "runtime/source/live/internal.h"

static bool loads_programs(const struct source *source)
{
    return source->options->goal == KL_GOAL_TRACE || source->options->goal == KL_GOAL_VERIFY;
}

/* The command is forked first: its pid is then a constant, and it inherits nothing of ours. */
static int configure(struct source *source, struct kl_error *error)
{
    struct live_source *live = live_of(source);
    const struct kl_options *options = source->options;
    if ((options->command || options->command_line) && options->goal == KL_GOAL_TRACE &&
        command_prepare(&live->command, source->arena, options->command, options->command_line,
                        error))
        return -1;
    source->selection = selection_of(source->arena, options);
    if (scope_open(&live->scope, live->kernel, &source->selection, options->command != NULL,
                   loads_programs(source), error))
        return -1;
    source->command_pid = source->traced_pid = live->command.pid;
    pid_list processes = scope_chosen_processes(&live->scope, source->arena);
    if (processes.count)
        source->traced_pid = processes.count == 1 ? processes.items[0] : 0;
    live->backend.is_scoped = options->command || !selection_is_empty(&source->selection);
    live->providers.user.command_pid = live->command.pid;
    live->providers.user.command_path = live->command.program;
    return 0;
}

/* Another build's BTF would give wrong values without any error. The first task's name shows it. */
static int check_btf_file(struct live_source *live, struct kl_error *error)
{
    static const char wanted[] = "swapper";
    char name[sizeof wanted - 1];
    if (!live->kernel->types.file.is_borrowed)
        return 0;
    uint64_t task = kernel_symbol(live->kernel, "init_task");
    int comm = kernel_types_offset(&live->kernel->types, "task_struct", "comm");
    if (!task || comm < 0 || !kernel_read(live->kernel, task + (uint64_t)comm, name, sizeof name) ||
        !memcmp(name, wanted, sizeof name))
        return 0;
    error_usage(error, NOWHERE, "%s is of another build than this kernel",
                live->base.options->btf_path);
    return error_hint(error, "make it from the vmlinux that was booted");
}

static int prepare(struct source *source, struct kl_error *error)
{
    struct live_source *live = live_of(source);
    if (check_btf_file(live, error))
        return -1;
    if (loads_programs(source))
        live_symbols_watch_modules(live->symbols);
    return live_symbols_use_boot(live->symbols, source->options->record_path != NULL, error);
}

static int check_privileges(struct source *source, struct kl_error *error)
{
    return kernel_check_privileges(live_of(source)->kernel, error);
}

static int load(struct source *source, struct kl_error *error)
{
    struct live_source *live = live_of(source);
    live_symbols_use_backend(live->symbols, &live->backend.base);
    int remaps = backend_map_named(&live->backend.base, REMAPS_MAP);
    if (remaps >= 0 &&
        live_symbols_share_remaps(live->symbols, live->backend.objects.maps[remaps], error))
        return -1;
    if (live_load_filter(live, error) || walks_open(&live->walks, &live->backend, &live->stacks,
                                                    live->symbols, live->interpreters, error))
        return -1;
    providers_say_hazards(&live->providers, source->notices);
    return providers_load(&live->providers, &live->backend, error);
}

static int attach(struct source *source, struct kl_error *error)
{
    struct live_source *live = live_of(source);
    fflush(stdout);
    source_listen_for_stop(source);
    if (providers_attach(&live->providers, &live->backend, source->stop, error))
        return -1;
    return live_mark_threads(live, error);
}

/* Each failure that teaches something rules out a mechanism, and those are few. */
static bool retry(struct source *source)
{
    struct live_source *live = live_of(source);
    if (!live->providers.has_ruled_out)
        return false;
    source->keeps_blocks_apart = live->providers.refused_shared_program;
    walks_close(live->walks);
    providers_reset(&live->providers);
    kernel_drop_image(live->kernel);
    return true;
}

static void end_command(struct source *source)
{
    command_terminate(&live_of(source)->command, live_is_interrupted(source));
}

static void stop(struct source *source, bool is_cut_short, struct kl_outcome *outcome)
{
    (void)is_cut_short;
    struct live_source *live = live_of(source);
    live->kernel->lingers = source->options->detaches_in_background;
    live_read_misses(live);
    vec_each (program, &live->backend.base.image->programs)
        if (program->point->stand_in)
            outcome->stand_in = program->point->stand_in;
    end_command(source);
    command_report_leftovers(&live->command, source->notices);
    int command_status = command_end(&live->command);
    if (live->saw_command_end && !live->command.was_cut_short)
        outcome->command_status = command_status;
}

static void close_source(struct source *source)
{
    struct live_source *live = live_of(source);
    command_end(&live->command);
    walks_close(live->walks);
    interpreters_close(live->interpreters);
    kernel_backend_close(&live->backend);
    live_symbols_close(live->symbols);
    kernel_drop_image(live->kernel);
    providers_close(&live->providers);
    stack_table_close(&live->stacks);
}

static const struct source_run live_run = {
    .configure = configure,
    .prepare = prepare,
    .check_privileges = check_privileges,
    .load = load,
    .attach = attach,
    .retry = retry,
    .next = live_next,
    .release = live_release,
    .is_interrupted = live_is_interrupted,
    .descriptors = live_descriptors,
    .end_command = end_command,
    .stop = stop,
    .count_missed = live_count_missed,
    .report_losses = live_report_losses,
    .explain_silence = live_explain_silence,
    .close = close_source,
};

struct source *live_source_new(const struct source_setting *setting, struct kernel *kernel)
{
    struct live_source *live = arena_new(setting->arena, struct live_source);
    struct source *source = &live->base;
    source_init(source, setting);
    source->points = &live_points;
    source->target = &live_target;
    source->run = &live_run;
    source->backend = &live->backend.base;
    source->arch = kernel->arch;
    source->machine = kernel->machine;
    source->types = &kernel->types;
    source->stack_source = "kernel";
    source->most_periods_at_once = UINT64_MAX;

    live->kernel = kernel;
    live->scope.endings = live->cpu_uevents = -1;
    kernel_backend_open(&live->backend, kernel);
    providers_open(&live->providers, kernel);
    live->providers.scope = &live->scope;
    live->providers.symbolizer = source->symbolizer;
    stack_table_open(&live->stacks, source);
    live->symbols = live_symbols_new(kernel, source->symbolizer, source->notices);
    return source;
}
