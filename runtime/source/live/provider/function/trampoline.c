/* fentry and fexit: a BPF trampoline, which the function's ftrace site calls. */
#include "runtime/source/live/provider/function/function.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <unistd.h>

static bool is_btf_of(int fd, const char *module)
{
    char name[64] = "";
    struct bpf_btf_info info = { .name = (uintptr_t)name, .name_len = sizeof name };
    __u32 size = sizeof info;
    return !bpf_obj_get_info_by_fd(fd, &info, &size) && info.kernel_btf &&
           same_string(name, module);
}

/* A descriptor for the kernel's own copy of a module's types, or -1. */
static int open_module_types(struct providers *providers, const char *module)
{
    for (__u32 id = 0; !bpf_btf_get_next_id(id, &id);) {
        int fd = bpf_btf_get_fd_by_id(id);
        if (fd >= 0 && is_btf_of(fd, module))
            return kernel_hold(providers->kernel, fd);
        if (fd >= 0)
            close(fd);
    }
    return -1;
}

/* Before Linux 6.4, a trampoline goes to the first function of its name, in whichever module. */
static bool is_first_of_name(struct providers *providers, const struct function *function)
{
    return !function->has_namesake || !function->module || kernel_is_at_least(6, 4) ||
           (function->address &&
            kernel_symbol(providers->kernel, function->name) == function->address);
}

static int refuse(const struct attach_point *point, const char *reason, struct kl_error *error)
{
    error_refused(error, "cannot attach to %s: %s", point->name, reason);
    return error_hint(error, "use a tracepoint, or a kernel with %sCONFIG_KPROBE_EVENTS",
                      kernel_types_exist() ? "" : "CONFIG_DEBUG_INFO_BTF, or with ");
}

int trampoline_prepare(struct providers *providers, struct attach_point *point,
                       struct kl_error *error)
{
    const struct function_probe *probe = point->detail;
    const struct signature *signature = function_signature(providers, point);
    if (probe->function.follows_loads && !probe->function.address)
        return refuse(point, "its module is not loaded", error);
    if (!signature && blame_sysfs(error, "read the kernel's BTF"))
        return -1;
    if (!signature)
        return refuse(point, function_why_untyped(providers, point), error);
    if (!kernel_types_exist())
        return refuse(point, "a trampoline needs BTF in the kernel itself", error);
    if (!is_first_of_name(providers, &probe->function))
        return refuse(point, "this kernel would take another module's function of that name",
                      error);
    const char *module = point->probe->is_query ? NULL : probe->function.module;
    int types = module ? open_module_types(providers, module) : 0;
    if (types < 0 && !holds_capability(CAP_SYS_ADMIN))
        return refuse(point, "opening a module's BTF needs CAP_SYS_ADMIN", error);
    if (types < 0)
        return refuse(point, "the kernel does not hand out that module's BTF", error);
    point->context = CONTEXT_TRAMPOLINE;
    point->origin = is_named_kretprobe(point) ? STACK_FROM_EXIT_STAND_IN : STACK_FROM_TRAMPOLINE;
    point->attach.type = point->is_return ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY;
    point->attach.btf_id = signature->btf_id;
    point->attach.btf_fd = types;
    return 0;
}

/* The verifier also judges the function: its arguments, and whether it may be traced at all. */
bool trampoline_blame(const struct attach_point *point, int problem, struct kl_error *error)
{
    if (point->context != CONTEXT_TRAMPOLINE || problem == E2BIG || problem == EMFILE ||
        problem == ENFILE || problem == ENOMEM)
        return false;
    if (blame_privileges(error) || blame_lockdown(error, "trace the kernel's functions"))
        return true;
    error_refused(error, "cannot attach to %s: this kernel puts no BPF trampoline there",
                  point->name);
    error_hint(error, "use a tracepoint, or a kernel with %sCONFIG_KPROBE_EVENTS",
               access("/proc/sys/kernel/ftrace_enabled", F_OK) ? "CONFIG_FUNCTION_TRACER, or with "
                                                               : "");
    return true;
}

int trampoline_attach(struct providers *providers, const struct attach_point *point, int program,
                      struct kl_error *error)
{
    int link = kernel_hold(providers->kernel, bpf_raw_tracepoint_open(NULL, program));
    if (link >= 0)
        return 0;
    return trampoline_blame(point, -link, error) ? -1
                                                 : attach_refusal(providers, point, -link, error);
}
