/* Turns the verifier's log into one sentence at a line of Lua. */
#include "runtime/backend/kernel/backend.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

static bool lacks_helper(const char *complaint)
{
    return starts_with(complaint, "unknown func") || starts_with(complaint, "invalid func") ||
           strstr(complaint, "cannot use helper");
}

/* The compiler is at fault only if this kernel has all that the handler uses. */
static void give_hint(int problem, const char *complaint, struct kl_error *error)
{
    if (blame_old_kernel(error))
        return;
    if (lacks_helper(complaint))
        error_hint(error, "this kernel does not offer that helper to this type of probe");
    else if (problem == KERNEL_ENOTSUPP)
        error_hint(error, "this kernel's JIT cannot translate the handler");
    else
        error_hint(error,
                   "this is a bug in kprobe-lua: please report it with the output of --emit bpf");
}

int verifier_explain(const struct image_program *program, int problem, char *log,
                     struct kl_error *error)
{
    struct location where = program->point->probe->where;
    const char *complaint = NULL;
    for (char *line; (line = strsep(&log, "\n"));) {
        char *end;
        unsigned long insn = strtoul(line, &end, 10);
        if (isdigit((unsigned char)*line) && *end == ':') {
            complaint = NULL;
            if (insn < program->lines.count &&
                !starts_with(program->lines.items[insn].file, EMBEDDED_PREFIX))
                where = program->lines.items[insn];
        } else if (*line && !starts_with(line, "processed ") &&
                   !starts_with(line, "verification time")) {
            complaint = line;
        }
    }

    if (problem == E2BIG || (complaint && strstr(complaint, "too complex"))) {
        error_usage(error, where,
                    "the handler for %s has more paths than the kernel's verifier will follow",
                    program->point->name);
        return error_hint(error, "shorten its loops, or split it between several probes");
    }
    if (complaint && strstr(complaint, "bpf_task_from_pid is not allowed")) {
        error_refused(error, "this kernel does not let %s take another task's stack",
                      program->point->name);
        error_hint(error, "use fentry or iter:task");
        return error_place(error, where);
    }
    if (!complaint || problem == ENOMEM)
        return kernel_refusal_to_create(error, problem, "load the program");
    if (lacks_helper(complaint) && strstr(complaint, "bpf_probe_read") &&
        blame_lockdown(error, "read the kernel's memory"))
        return -1;
    error_refused(error, "the kernel refused the handler for %s: %s", program->point->name,
                  complaint);
    give_hint(problem, complaint, error);
    return error_place(error, where);
}
