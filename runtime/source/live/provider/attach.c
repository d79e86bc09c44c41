/* Loads and attaches every attach point's program, and decides what a refusal means for the run. */
#include "runtime/source/live/provider/internal.h"

#include <poll.h>

/* The other attach points are still tried, so that one more attempt can mend them all. */
static bool is_fatal(struct providers *providers, const struct attach_point *point,
                     const struct kl_error *error)
{
    struct wildcard *wildcard = point->members ? NULL : point->wildcard;
    if (wildcard)
        wildcard_refuse(providers, wildcard, error);
    if (wildcard && (wildcard->is_optional || wildcard->refused < wildcard->matches))
        return false;
    if (point->provider->rule_out)
        point->provider->rule_out(providers, point, error);
    return !providers->has_ruled_out;
}

int providers_load(struct providers *providers, struct kernel_backend *backend,
                   struct kl_error *error)
{
    if (kernel_backend_load_programs(backend, error))
        return -1;
    for (size_t i = 0; i < backend->base.image->programs.count; i++) {
        const struct attach_point *point = backend->base.image->programs.items[i].point;
        int problem;
        if (!kernel_backend_check_program(backend, i, &problem, error))
            continue;
        if (point->next_block) {
            providers->has_ruled_out = providers->refused_shared_program = true;
            return -1;
        }
        if (!point->provider || !point->provider->blame_mechanism ||
            !point->provider->blame_mechanism(point, problem, error) ||
            is_fatal(providers, point, error))
            return -1;
    }
    vec_each (program, &backend->base.image->programs)
        if (program->point->provider && program->point->provider->warn)
            program->point->provider->warn(providers, program->point, backend->base.image);
    return providers->has_ruled_out ? -1 : 0;
}

/* Whether, of two programs at one place, the kernel runs the one that was attached later first. */
static bool runs_newest_first(struct providers *providers, const struct attach_point *point)
{
    if (point->probe->is_internal)
        return false;
    if (point->context == CONTEXT_TRAMPOLINE || point->context == CONTEXT_SAMPLE ||
        point->type->is_in_user_space)
        return true;
    if (point->context != CONTEXT_REGISTERS)
        return false;
    if (!point->is_return)
        return true;
    /* Each kretprobe hooks the return on entry, newest first, and the last hook is the first to
     * run. So did a link for many functions, until Linux 6.14 rewrote it and dropped this symbol.
     */
    return point->members && !kernel_symbol(providers->kernel, "fprobe_exit_handler");
}

struct attaching {
    struct providers *providers;
    const struct kernel_backend *backend;
    int stop;
    bool are_returns;
};

static int attach_range(const struct attaching *job, size_t first, size_t end,
                        bool are_newest_first, struct kl_error *error)
{
    for (size_t i = first; i < end; i++) {
        const struct attach_point *point = job->backend->base.image->programs.items[i].point;
        int program = job->backend->objects.programs[i];
        if (point->trigger != ON_EVENT || point->is_return != job->are_returns || program < 0 ||
            runs_newest_first(job->providers, point) != are_newest_first)
            continue;
        if (poll(&(struct pollfd){ .fd = job->stop, .events = POLLIN }, 1, 0) > 0)
            return 0;
        if (point->provider->attach(job->providers, point, program, error) &&
            is_fatal(job->providers, point, error))
            return -1;
    }
    return 0;
}

/* Blocks run in the order written. So where the newest runs first, the last probe attaches first.
 */
static int attach_some(struct providers *providers, const struct kernel_backend *backend,
                       bool are_returns, int stop, struct kl_error *error)
{
    const struct attaching job = { providers, backend, stop, are_returns };
    const struct image_program *programs = backend->base.image->programs.items;
    size_t count = backend->base.image->programs.count;
    if (attach_range(&job, 0, count, false, error))
        return -1;
    for (size_t end = count, first; end > 0; end = first) {
        first = end - 1;
        while (first > 0 && programs[first - 1].point->probe == programs[first].point->probe)
            first--;
        if (attach_range(&job, first, end, true, error))
            return -1;
    }
    return 0;
}

/* Of the probes on one instruction the newest runs first. So entry probes attach last, and see the
 * true return address before a return probe replaces it. */
int providers_attach(struct providers *providers, const struct kernel_backend *backend, int stop,
                     struct kl_error *error)
{
    if (attach_some(providers, backend, true, stop, error) ||
        attach_some(providers, backend, false, stop, error))
        return -1;
    if (providers->has_ruled_out)
        return -1;
    /* No handler is switched on yet, so what was skipped until now is no loss. */
    for (size_t i = 0; i < backend->base.image->programs.count; i++)
        backend->objects.earlier_misses[i] = providers_misses(backend, i, NULL);
    return 0;
}

uint64_t providers_misses(const struct kernel_backend *backend, size_t program, bool *is_exact)
{
    const struct attach_point *point = backend->base.image->programs.items[program].point;
    uint64_t misses = kernel_backend_misses(backend, program, is_exact);
    if (point->provider && point->provider->count_misses)
        misses += point->provider->count_misses(point);
    return misses - backend->objects.earlier_misses[program];
}
