#include "runtime/api/options.h"

#include "runtime/model/program.h"

#include <string.h>

static int check_scope(const struct kl_options *options, struct kl_error *error)
{
    bool has_pids = options->pid || (options->pids && *options->pids);
    bool has_cgroups = options->cgroup || (options->cgroups && *options->cgroups);
    if (options->command && (options->command_line || has_pids)) {
        error_usage(error, NOWHERE, "`-- COMMAND` cannot be used with %s", has_pids ? "-p" : "-c");
        return error_hint(error, "`--` traces only the command, -c traces everything while it "
                                 "runs, and -p traces processes that are running");
    }
    if (options->children && !has_pids) {
        error_usage(error, NOWHERE, "--children needs -p, to say whose");
        return error_hint(error, options->command
                                     ? "leave it out: `--` traces the command's descendants"
                                     : "add -p PID");
    }
    if (options->input && (options->command || options->command_line || has_cgroups)) {
        error_usage(error, NOWHERE, "-i reads a file, so there is no command or cgroup to trace");
        return error_hint(error, "choose samples with -p, --comm or a predicate");
    }
    for (char *const *comm = options->comms; comm && *comm; comm++) {
        if (!**comm) {
            error_usage(error, NOWHERE, "--comm cannot be empty");
            return error_hint(error, "give a process's name, as `ps -eo comm` shows it");
        }
    }
    return 0;
}

int options_take(struct kl_options *to, const struct kl_options *from, struct kl_error *error)
{
    for (size_t i = sizeof *to; i < from->size; i++)
        if (((const char *)from)[i])
            return error_usage(
                error, NOWHERE,
                "the caller sets options that this version of the library does not have");
    memcpy(to, from, from->size < sizeof *to ? from->size : sizeof *to);
    if (check_scope(to, error))
        return -1;
    if (to->reference && to->has_offset)
        return error_usage(error, NOWHERE,
                           "--ref and --offset say the same thing; give one of them");
    if (to->every_ns && to->input) {
        error_usage(error, NOWHERE, "--every shows the results while the kernel is traced");
        return error_hint(error, "leave it out with -i");
    }
    if (to->max_keys > MAX_ROWS)
        return error_usage(error, NOWHERE, "--max-keys can be at most %d", MAX_ROWS);
    if (to->ring_size && (to->ring_size < KL_LEAST_RING_SIZE || to->ring_size > KL_MOST_RING_SIZE))
        return error_usage(error, NOWHERE, "--ring-size is from 64K to 1G");
    if (to->max_depth > KL_MOST_MAX_DEPTH)
        return error_usage(error, NOWHERE, "--max-depth can be at most %d", KL_MOST_MAX_DEPTH);
    return 0;
}
