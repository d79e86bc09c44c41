/* Takes a script's probes as far as the goal needs: compiled, loaded, or attached. */
#include "runtime/compiler/compiler.h"
#include "runtime/session/blocks.h"
#include "runtime/session/host.h"
#include "runtime/session/session.h"

/* One try at all of that. */
struct attempt {
    struct session *session;
    int support;                /* a registry reference to what lua/kprobe/support.lua builds */
    VEC(const char *) left_out; /* a line for each list of probe specs that lacks some */
};

/* The compiler's questions, for which the context is the source. */

static bool has_may_goto(void *context)
{
    struct backend *backend = ((struct source *)context)->backend;
    return backend->ops->has_may_goto(backend);
}

static bool has_direct_loads(void *context, struct direct_loads *ids)
{
    struct backend *backend = ((struct source *)context)->backend;
    return backend->ops->has_direct_loads(backend, &ids->cast_function, &ids->word_struct);
}

static int provide(void *source, struct attach_point *point, enum point_need need,
                   struct kl_error *error)
{
    return source_provide(source, point, need, error);
}

static int locate_argument(void *source, struct attach_point *point, int argument,
                           struct place *place, struct kl_error *error)
{
    return source_locate_argument(source, point, argument, place, error);
}

static int locate_register(void *context, struct attach_point *point, const char *name,
                           struct place *place, struct kl_error *error)
{
    struct source *source = context;
    return source->points->locate_register(source, point, name, place, error);
}

static bool traces_events(const attach_point_list *points)
{
    vec_each (point, points)
        if (!point->probe->is_internal && point->trigger == ON_EVENT)
            return true;
    return false;
}

/* A user's probe whose specs are all missing is left out, and `first_missing` says why. */
static int expand_probes(struct attempt *attempt, bool are_internal, struct kl_error *first_missing,
                         struct kl_error *error)
{
    struct session *session = attempt->session;
    vec_each (probe, &session->script.program.probes) {
        const char *left_out = NULL;
        if ((*probe)->is_internal != are_internal)
            continue;
        int status = source_expand(session->source, *probe, &session->points, &left_out, error);
        if (status && (status != PROBE_ALL_MISSING || are_internal))
            return -1;
        if (status && !first_missing->fault)
            *first_missing = *error;
        if (left_out)
            vec_push(session->arena, &attempt->left_out, left_out);
    }
    return 0;
}

/* As bpftrace does, if the program lets its probes be missing. */
static bool runs_without_events(const struct session *session)
{
    bool has_other_work = session->points.count || session->script.program.hooks.count;
    vec_each (probe, &session->script.program.probes)
        if ((*probe)->missing == MISSING_ERROR)
            return false;
    return has_other_work && session->options->dialect == KL_DIALECT_BPFTRACE;
}

/* The tracer's own probes attach first, so that a command is traced from its first event. */
static int find_points(struct attempt *attempt, struct kl_error *error)
{
    struct kl_error first_missing = { 0 };
    attempt->session->points = (attach_point_list){ 0 };
    attempt->left_out.count = 0;
    if (expand_probes(attempt, true, &first_missing, error) ||
        expand_probes(attempt, false, &first_missing, error))
        return -1;
    *error = traces_events(&attempt->session->points) ? (struct kl_error){ 0 } : first_missing;
    if (!error->fault || !runs_without_events(attempt->session))
        return error->fault ? -1 : 0;
    vec_push(attempt->session->arena, &attempt->left_out,
             arena_printf(attempt->session->arena, "no event is traced: %s", error->message));
    *error = (struct kl_error){ 0 };
    return 0;
}

static int compile_points(struct session *session, const struct compilation *job,
                          struct kl_error *error)
{
    int status = compile_program(job, &session->image, error);
    arena_free(&session->handler_arena);
    arena_free(&session->compiler_arena);
    return status;
}

static int compile(struct attempt *attempt, struct kl_error *error)
{
    struct session *session = attempt->session;
    struct source *source = session->source;
    struct target target = { .types = source->types,
                             .has_separate_spaces =
                                 source->arch && source->arch->has_separate_spaces,
                             .runs_in_parallel = source->run->attach != NULL,
                             .possible_cpus = (unsigned)source->backend->cpus,
                             .context = source,
                             .has_may_goto = has_may_goto,
                             .has_direct_loads = has_direct_loads,
                             .provide = provide,
                             .locate_argument = locate_argument,
                             .locate_register = locate_register };
    struct compilation job = {
        .L = session->script.L,
        .arena = session->arena,
        .scratch = &session->compiler_arena,
        .handler_scratch = &session->handler_arena,
        .target = &target,
        .support = attempt->support,
        .program = &session->script.program,
        .points = &session->points,
        .is_translated = session->translations.count > 0,
        .has_max_keys = session->options->max_keys != 0,
        .keep_ir = session->options->goal == KL_GOAL_EMIT_IR,
    };
    /* What a handler uses may need another probe of our own, and then all is compiled again. */
    size_t probes;
    do {
        probes = job.program->probes.count;
        if (find_points(attempt, error) || compile_points(session, &job, error))
            return -1;
        bool has_changed = false;
        if (job.program->probes.count == probes &&
            blocks_arrange(source, &session->image, &session->points, &has_changed, error))
            return -1;
        if (has_changed && compile_points(session, &job, error))
            return -1;
    } while (job.program->probes.count > probes);
    return 0;
}

/* The kernel takes only a power of two. A replay empties its ring after each event. */
static void size_ring(struct session *session)
{
    uint32_t size = KL_LEAST_RING_SIZE;
    while (size < session->options->ring_size)
        size *= 2;
    vec_each (map, &session->image.bpf_maps)
        if (session->options->ring_size && !session->options->input &&
            same_string(map->name, MESSAGES_MAP))
            map->entries = size;
}

static int load(struct session *session, struct kl_error *error)
{
    const struct kl_options *options = session->options;
    struct source *source = session->source;
    struct map_limits limits = { options->max_keys, options->max_memory };
    size_ring(session);
    if ((source->run->check_privileges && source->run->check_privileges(source, error)) ||
        output_check(options->output_path, error) || output_check(options->record_path, error) ||
        backend_load(source->backend, &session->image, limits, error))
        return -1;
    return source->run->load(source, error);
}

static bool goal_loads(enum kl_goal goal)
{
    return goal == KL_GOAL_TRACE || goal == KL_GOAL_VERIFY;
}

static int make_attempt(struct attempt *attempt, struct kl_error *error)
{
    struct session *session = attempt->session;
    struct source *source = session->source;
    enum kl_goal goal = session->options->goal;
    source->backend->image = NULL;
    if (compile(attempt, error) || (goal_loads(goal) && load(session, error)))
        return -1;
    return goal == KL_GOAL_TRACE && source->run->attach ? source->run->attach(source, error) : 0;
}

static void report_left_out(const struct attempt *attempt)
{
    const struct notices *notices = attempt->session->source->notices;
    const struct wildcard *previous = NULL;
    vec_each (line, &attempt->left_out)
        notices_say(notices, "%s", *line);
    vec_each (point, &attempt->session->points) {
        const struct wildcard *wildcard = point->wildcard;
        if (wildcard && wildcard != previous && wildcard->first_refusal)
            notices_say(notices, "%s leaves out %zu of its %zu matches; the first: %s",
                        wildcard->spec, wildcard->refused + wildcard->unserved,
                        wildcard->matches + wildcard->unserved, wildcard->first_refusal);
        previous = wildcard;
    }
}

static void report_warnings(struct session *session, const warning_list *warnings)
{
    if (session->options->no_warnings)
        return;
    vec_each (warning, warnings)
        notices_say(session->source->notices, "%s: warning: %s; %s",
                    location_text(session->arena, session_locate(session, warning->where)),
                    warning->message, warning->hint);
}

int session_compile(struct session *session, struct kl_error *error)
{
    struct source *source = session->source;
    struct program *program = &session->script.program;
    struct lua_view *view = &session->results.view;
    struct attempt attempt = { .session = session };
    if (!program->probes.count && !program->hooks.count) {
        error_usage(error, (struct location){ .file = session->program_name },
                    "the program has no probe");
        return error_hint(error, "add one: probe(\"profile:hz:99\", function(e) ... end)");
    }
    if ((source->run->prepare && source->run->prepare(source, error)) ||
        view_each_map(view, "give_shape", error) ||
        host_build_support(view, &attempt.support, error))
        return -1;
    session->script.is_sealed = true;
    /* A hook may ask for a name when the process has gone. */
    if (program->names_user_addresses && source->traced_pid)
        source->target->track_mmaps(source, program);

    int status;
    do
        status = make_attempt(&attempt, error);
    while (status && source->run->retry && source->run->retry(source));
    if (!source->types->has_own_types)
        kernel_types_release(source->types);
    if (status)
        return -1;
    report_warnings(session, &program->warnings);
    report_warnings(session, &session->image.warnings);
    report_left_out(&attempt);
    if (source->keeps_blocks_apart)
        notices_say(source->notices, "the kernel refused one program for all blocks on a probe, so "
                                     "blocks on samples each take their own, in no order");
    view->is_loaded = goal_loads(session->options->goal);
    if (session->options->goal == KL_GOAL_TRACE && results_start(&session->results, error))
        return -1;
    return view_each_map(view, "move_to_kernel", error);
}
