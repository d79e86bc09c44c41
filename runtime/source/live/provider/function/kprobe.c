/* Kprobes and kretprobes: a perf event for one function, or a link for many. */
#include "runtime/source/live/provider/function/function.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool has_kprobes(struct providers *providers)
{
    if (!providers->kprobe_source)
        providers->kprobe_source = perf_event_type("kprobe");
    return providers->kprobe_source >= 0;
}

/* The kernel checks the name first, and then refuses a kretprobe inside an instruction. */
static bool refuses_as_ambiguous(struct providers *providers, const char *name)
{
    struct perf_event_attr event = { .type = (unsigned)providers->kprobe_source,
                                     .size = sizeof event,
                                     .config = PERF_PROBE_RETURN,
                                     .kprobe_func = (uintptr_t)name,
                                     .probe_offset = 1 };
    int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd >= 0)
        close(fd);
    return fd < 0 && errno == EADDRNOTAVAIL;
}

/* Older kernels take the first of several namesakes, which shows with a name that procfs repeats.
 */
bool kprobe_name_is_unique(struct providers *providers, const char *name)
{
    return has_kprobes(providers) && !refuses_as_ambiguous(providers, name) &&
           refuses_as_ambiguous(providers, "m_start");
}

int kprobe_prepare(struct providers *providers, struct attach_point *point, struct kl_error *error)
{
    const struct function_probe *probe = point->detail;
    if (!has_kprobes(providers)) {
        if (blame_sysfs(error, "find the kernel's kprobes"))
            return -1;
        error_refused(error, "cannot attach to %s: this kernel has no kprobes", point->name);
        return error_hint(
            error, "use a tracepoint, or a kernel with CONFIG_KPROBES and CONFIG_KPROBE_EVENTS");
    }
    point->context = CONTEXT_REGISTERS;
    if (point->is_return)
        point->origin = STACK_FROM_RETURN;
    else
        point->origin = probe->offset ? STACK_FROM_REAL_REGS : STACK_FROM_ENTRY;
    return 0;
}

static int attach_at(struct providers *providers, const struct attach_point *point, uint64_t offset,
                     int program)
{
    struct function_probe *probe = point->detail;
    const struct function *function = &probe->function;
    const char *name =
        function->module ? arena_printf(providers->arena, "%s:%s", function->module, function->name)
                         : function->name;
    struct perf_event_attr event = { .type = (unsigned)providers->kprobe_source,
                                     .config = point->is_return ? PERF_PROBE_RETURN : 0,
                                     .kprobe_func = (uintptr_t)name,
                                     .probe_offset = offset };
    unsigned id;
    const char *place =
        offset ? arena_printf(providers->arena, "%s+%u", name, (unsigned)offset) : name;
    int refusal = function->follows_loads
                      ? kernel_define_kprobe(providers->kernel, place, point->is_return, &id)
                      : ENOTSUP;
    if (!refusal) {
        event = (struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT, .config = id };
    } else if (function->follows_loads && !function->address) {
        return refusal;
    } else if (function->has_namesake && function->address) {
        event.kprobe_func = 0;
        event.kprobe_addr = function->address + offset;
    }
    int link, problem = perf_attach_once(providers, event, (struct perf_target){ .link = &link },
                                         program);
    if (!problem && link >= 0)
        vec_push(providers->arena, &probe->links, link);
    return problem;
}

static int explain(struct providers *providers, const struct attach_point *point, int problem,
                   struct kl_error *error)
{
    const struct function_probe *probe = point->detail;
    switch (problem) {
    case ENOENT:
        return function_is_missing(providers, &probe->function, NULL, point->probe->where, error);
    case EADDRNOTAVAIL:
        error_refused(error,
                      "several functions are called `%s`, and the kernel hides their addresses",
                      point->function);
        return error_hint(error, "%s", kernel_how_to_show_addresses());
    case EILSEQ:
    case ERANGE:
    case EINVAL:
    case EOPNOTSUPP:
    case EBUSY:
        error_refused(error, "cannot attach to %s: the kernel allows no probe there", point->name);
        return error_hint(
            error,
            probe->offset
                ? "the offset must be the start of an instruction in the function; try the next one"
                : "it may be marked notrace or NOKPROBE; probe its caller, or see kprobe-lua -l "
                  "'kprobe:*'");
    default:
        return attach_refusal(providers, point, problem, error);
    }
}

/* Only nops lie in ftrace's patch site, so just after it is still the function's entry. */
int kprobe_attach(struct providers *providers, const struct attach_point *point, int program,
                  struct kl_error *error)
{
    const struct function_probe *probe = point->detail;
    unsigned skip = providers->kernel->arch ? providers->kernel->arch->ftrace_site_size : 0;
    /* The kernel would refuse these only once the module loads, and only in its log. */
    bool awaits_module = probe->function.follows_loads && !probe->function.address;
    int problem = awaits_module && skip && !probe->offset
                      ? EINVAL
                      : attach_at(providers, point, probe->offset, program);
    if (problem == EINVAL && skip && point->origin == STACK_FROM_ENTRY)
        problem = attach_at(providers, point, skip, program);
    return problem ? explain(providers, point, problem, error) : 0;
}

struct batch {
    struct providers *providers;
    const struct attach_point *group;
    int program;
    unsigned long *addresses;
    __u64 *cookies;
};

/* Debian 12's libbpf does not know sessions, whose attributes are those of any such link. */
static int create_link(const struct batch *batch, const struct bpf_link_create_opts *options)
{
    union bpf_attr attributes;
    memset(&attributes, 0, sizeof attributes);
    attributes.link_create.prog_fd = (__u32)batch->program;
    attributes.link_create.attach_type = (__u32)batch->group->attach.type;
    attributes.link_create.kprobe_multi.flags = options->kprobe_multi.flags;
    attributes.link_create.kprobe_multi.cnt = options->kprobe_multi.cnt;
    attributes.link_create.kprobe_multi.addrs = (uintptr_t)options->kprobe_multi.addrs;
    attributes.link_create.kprobe_multi.cookies = (uintptr_t)options->kprobe_multi.cookies;
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof attributes);
}

/* One bad function fails a whole link without saying which, so a refused range is halved. */
static int link_range(const struct batch *batch, size_t first, size_t count, struct kl_error *error)
{
    const struct attach_point *group = batch->group;
    struct function_probe *whole = group->detail;
    LIBBPF_OPTS(bpf_link_create_opts, options,
                .kprobe_multi = { .flags = group->is_return ? BPF_F_KPROBE_MULTI_RETURN : 0,
                                  .cnt = (__u32)count,
                                  .addrs = batch->addresses + first,
                                  .cookies = batch->cookies + first });
    int link = kernel_hold(batch->providers->kernel, create_link(batch, &options));
    if (link >= 0) {
        vec_push(batch->providers->arena, &whole->links, link);
        return 0;
    }
    if (link != -EINVAL && link != -ENOENT && link != -EBUSY)
        return attach_refusal(batch->providers, group, -link, error);
    if (count > 1) {
        if (link_range(batch, first, count / 2, error))
            return -1;
        return link_range(batch, first + count / 2, count - count / 2, error);
    }
    explain(batch->providers, &group->members[first], EINVAL, error);
    wildcard_refuse(batch->providers, group->wildcard, error);
    return 0;
}

int kprobe_attach_group(struct providers *providers, const struct attach_point *group, int program,
                        struct kl_error *error)
{
    struct batch batch = { providers, group, program,
                           arena_array(providers->arena, unsigned long, group->member_count),
                           arena_array(providers->arena, __u64, group->member_count) };
    for (size_t i = 0; i < group->member_count; i++) {
        const struct function_probe *member = group->members[i].detail;
        batch.addresses[i] = (unsigned long)member->function.address;
        batch.cookies[i] = member->cookie;
    }
    if (link_range(&batch, 0, group->member_count, error))
        return -1;
    return group->wildcard->refused < group->member_count ? 0 : -1;
}

/* Hits inside another probe, and returns for which the kernel had no room. Linux 6.7 added them to
 * struct bpf_link_info; earlier kernels leave zeros there. */
uint64_t kprobe_misses(const struct attach_point *point)
{
    enum { MULTI_MISSED = 32 / 8, EVENT_MISSED = 48 / 8 };
    const struct function_probe *probe = point->detail;
    uint64_t misses = 0;
    vec_each (link, &probe->links) {
        uint64_t info[EVENT_MISSED + 1] = { 0 };
        __u32 size = sizeof info;
        if (!bpf_obj_get_info_by_fd(*link, info, &size))
            misses += info[point->members ? MULTI_MISSED : EVENT_MISSED];
    }
    return misses;
}
