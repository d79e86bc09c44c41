/* Names from the running kernel. Asking it for each one is quickest; /proc/kallsyms serves where it
 * cannot be asked, and where so many are needed that reading them all is cheaper. */
#include "plugin/registry.h"
#include "runtime/trace/trace.h"

enum { MOST_QUESTIONS = 16384 };

/* The file is read late, while our programs are still loaded, so that they and new modules have
 * names. */
struct kl_frame live_name(struct kl_tracer *tracer, uint64_t address)
{
    struct names *names = &tracer->names;
    struct kl_frame frame;
    bool prefers_file = names->frames_by_address.count > MOST_QUESTIONS;
    if (!prefers_file && kernel_name_address(&tracer->kernel, address, &frame))
        return frame;

    struct kl_error problem = { .fault = KL_FAULT_NONE };
    bool is_first = !names->kallsyms;
    if (is_first)
        symtab_read(names->kallsyms = symtab_new(&tracer->arena),
                    registry_symbol_source("kallsyms"), -1, "/proc/kallsyms", &problem);
    frame = symtab_name(names->kallsyms, address);
    if (frame.symbol || (prefers_file && kernel_name_address(&tracer->kernel, address, &frame)) ||
        names->set.files.count)
        return frame;
    if (problem.fault)
        tracer_notice(tracer, "frames have no names: %s", problem.message);
    else if (is_first && symtab_is_hidden(names->kallsyms))
        tracer_notice(tracer, "frames have no names, because the kernel hides its addresses; "
                              "they need CAP_SYSLOG, and the sysctl kernel.kptr_restrict below 2");
    return frame;
}

static bool is_between(struct kl_tracer *tracer, uint64_t address, const char *first,
                       const char *end, uint64_t bounds[2])
{
    if (!bounds[0]) {
        bounds[0] = kernel_symbol(&tracer->kernel, first);
        bounds[1] = kernel_symbol(&tracer->kernel, end);
    }
    return !bounds[0] || (address >= bounds[0] && address < bounds[1]);
}

/* The kernel's own lookup also names data, where /proc/kallsyms says which is which. */
static struct kl_frame keep_if_code(struct kl_tracer *tracer, struct kl_frame frame)
{
    struct names *names = &tracer->names;
    if (!frame.symbol || frame.module || tracer->kernel.address_query < 0 ||
        is_between(tracer, frame.addr, "_stext", "_etext", names->text) ||
        is_between(tracer, frame.addr, "_sinittext", "_einittext", names->init_text))
        return frame;
    /* It gives BPF programs no module, where the file has `[bpf]`. */
    if (!starts_with(frame.symbol, "bpf_") ||
        is_between(tracer, frame.addr, "_stext", "_end", names->image_bounds))
        return (struct kl_frame){ .addr = frame.addr };
    frame.module = "bpf";
    frame.build_id = NULL;
    return frame;
}

struct kl_frame live_check_frame(struct kl_tracer *tracer, struct kl_frame frame, uint64_t time,
                                 bool must_be_code)
{
    struct names *names = &tracer->names;
    frame = must_be_code ? keep_if_code(tracer, frame) : frame;
    if (!frame.module || module_watch_trusts(&names->modules, frame.module, time))
        return frame;
    if (!names->has_doubted && !is_generated_code(frame.module))
        tracer_notice(tracer,
                      "some addresses in %s stay in hex: modules came and went, so they may "
                      "have been another's; load it before tracing",
                      frame.module);
    names->has_doubted |= !is_generated_code(frame.module);
    return (struct kl_frame){ .addr = frame.addr };
}

void live_follow_processes(struct kl_tracer *tracer)
{
    struct names *names = &tracer->names;
    if (names->follower.kernel || tracer->kernel.file || tracer->options.goal != KL_GOAL_TRACE)
        return;
    bool sees_all = false;
    vec_each (probe, &tracer->script.program.probes)
        sees_all |= (*probe)->all_tasks && !(*probe)->is_internal;
    pid_t root = sees_all || tracer->options.command_line ? 0 : tracer->traced_pid;
    names->follower = (struct follower){ .kernel = &tracer->kernel,
                                         .processes = &names->processes,
                                         .notices = &tracer->notices };
    follower_start(&names->follower, root, root && tracer->options.command);
}

void live_update(struct kl_tracer *tracer)
{
    struct names *names = &tracer->names;
    if (names->follower.kernel)
        follower_update(&names->follower);
    if (!module_watch_update(&names->modules))
        return;
    symtab_free(names->kallsyms);
    names->kallsyms = NULL;
    names->boot.modules.count = 0;
    names->frames_by_address = (struct table){ .arena = &tracer->arena };
}
