/* Which provider serves each type of probe, and the life of what they keep. */
#include "runtime/source/live/provider/internal.h"

const struct provider *provider_of(const struct probe_type *type)
{
    static const struct provider *const by_type[PROBE_TYPE_COUNT] = {
        [PROBE_TRACEPOINT] = &provider_tracepoint,
        [PROBE_RAWTRACEPOINT] = &provider_rawtracepoint,
        [PROBE_KPROBE] = &provider_kprobe,
        [PROBE_KRETPROBE] = &provider_kretprobe,
        [PROBE_FENTRY] = &provider_fentry,
        [PROBE_FEXIT] = &provider_fexit,
        [PROBE_UPROBE] = &provider_uprobe,
        [PROBE_URETPROBE] = &provider_uprobe,
        [PROBE_USDT] = &provider_usdt,
        [PROBE_ITER] = &provider_iter,
        [PROBE_PROFILE] = &provider_profile,
        [PROBE_SOFTWARE] = &provider_software,
        [PROBE_HARDWARE] = &provider_hardware,
        [PROBE_WATCHPOINT] = &provider_watchpoint,
    };
    return by_type[type->id];
}

void providers_open(struct providers *providers, struct kernel *kernel)
{
    *providers = (struct providers){ .arena = kernel->arena,
                                     .kernel = kernel,
                                     .user.binaries_by_name.arena = kernel->arena,
                                     .user.calls.arena = kernel->arena,
                                     .user.copies.arena = kernel->arena,
                                     .traceable.arena = kernel->arena,
                                     .refusals.arena = kernel->arena };
}

void providers_reset(struct providers *providers)
{
    providers->cpu_events.count = providers->iterators.count = 0;
    providers->has_ruled_out = false;
    providers->user.descriptors = 0;
    providers_forget_hazards(providers);
}

void providers_close(struct providers *providers)
{
    vec_each (binary, &providers->user.binaries)
        binary_close(*binary);
    kernel_source_close(providers->kernel_source);
}
