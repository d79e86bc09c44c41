/* Chooses how a function is probed. Trying a mechanism beforehand would cost as much as using it,
 * so one is assumed to work until the kernel, or what a handler needs, rules it out. */
#include "runtime/source/live/provider/function/function.h"

struct refusal {
    enum kl_fault fault;
    const char *message, *hint;
    bool is_for_need; /* the mechanism works, but cannot give what a handler reads */
};

static const char *refusal_key(struct providers *providers, const struct attach_point *point,
                               enum mechanism mechanism)
{
    const struct function_probe *probe = point->detail;
    return arena_printf(providers->arena, "%d %s", mechanism, probe->spec);
}

static struct refusal *find_refusal(struct providers *providers, const struct attach_point *point,
                                    enum mechanism mechanism)
{
    const char *key = providers->refusals.count ? refusal_key(providers, point, mechanism) : NULL;
    return key ? table_get(&providers->refusals, key, strlen(key)) : NULL;
}

static int was_ruled_out(struct providers *providers, const struct attach_point *point,
                         enum mechanism mechanism, struct kl_error *error)
{
    const struct refusal *refusal = find_refusal(providers, point, mechanism);
    if (!refusal)
        return 0;
    error_usage(error, refusal->fault == KL_FAULT_MISTAKE ? point->probe->where : NOWHERE, "%s",
                refusal->message);
    error->fault = refusal->fault;
    return error_hint(error, "%s", refusal->hint);
}

void function_rule_out(struct providers *providers, const struct attach_point *point,
                       const struct kl_error *error)
{
    const struct function_probe *probe = point->detail;
    providers->has_ruled_out = true;
    struct refusal refusal = { error->fault, arena_strdup(providers->arena, error->message),
                               arena_strdup(providers->arena, error->hint), false };
    const char *key = refusal_key(providers, point, probe->mechanism);
    void *copy = arena_copy(providers->arena, &refusal, sizeof refusal);
    *table_slot(&providers->refusals, key, strlen(key)) = copy;
}

static int prepare(struct providers *providers, struct attach_point *point,
                   enum mechanism mechanism, struct kl_error *error)
{
    struct function_probe *probe = point->detail;
    probe->mechanism = mechanism;
    if (was_ruled_out(providers, point, mechanism, error) ||
        function_check_switches(providers, point, mechanism, error))
        return -1;
    return mechanism == MECHANISM_KPROBE ? kprobe_prepare(providers, point, error)
                                         : trampoline_prepare(providers, point, error);
}

/* A kretprobe misses returns once a few calls are under way, and fexit never does. That decides it
 * where the kernel would not count the misses. */
static bool prefers_fexit(struct providers *providers, const struct attach_point *point)
{
    return is_named_kretprobe(point) && !point->probe->is_query &&
           !first_probe_of(point)->function.follows_loads &&
           !kernel_counts_probe_misses(providers->kernel) && kernel_types_exist();
}

int function_choose_mechanism(struct providers *providers, struct attach_point *point,
                              struct kl_error *error)
{
    struct function_probe *probe = point->detail;
    const struct function_variant *variant = variant_of(point);
    const char *stand_in = probe_types[variant->stand_in].name;
    struct kl_error ignored;
    if (function_check_switches(providers, point, variant->named, error))
        return -1;
    if (prefers_fexit(providers, point) &&
        !prepare(providers, point, MECHANISM_TRAMPOLINE, &ignored)) {
        point->stand_in = stand_in;
        return 0;
    }
    if (!prepare(providers, point, variant->named, error))
        return 0;
    if (probe->offset || probe->site)
        return -1;

    /* If both fail, the error is the named one's, unless the other was ruled out for a need. */
    enum mechanism other = is_named_kprobe(point) ? MECHANISM_TRAMPOLINE : MECHANISM_KPROBE;
    const struct refusal *refusal = find_refusal(providers, point, other);
    point->stand_in = stand_in;
    probe->why_stand_in = arena_strdup(providers->arena, error->message);
    return prepare(providers, point, other, refusal && refusal->is_for_need ? error : &ignored);
}

bool function_merge(struct providers *providers, struct attach_point *group)
{
    for (size_t i = 0; i < group->member_count; i++) {
        struct function_probe *member = group->members[i].detail;
        if (member->mechanism != MECHANISM_KPROBE || !member->function.address || member->offset ||
            member->site || member->function.follows_loads)
            return false;
        member->cookie = i + 1;
    }
    if (find_refusal(providers, group, MECHANISM_MULTI) || ftrace_is_off(providers) ||
        !kernel_has(providers->kernel, FEATURE_MULTI_KPROBES))
        return false;
    struct function_probe whole = { .mechanism = MECHANISM_MULTI, .spec = group->wildcard->spec };
    group->detail = arena_copy(providers->arena, &whole, sizeof whole);
    group->name = whole.spec;
    group->attach.type = BPF_TRACE_KPROBE_MULTI;
    return true;
}

/* The error is filled in. It stands only if no other mechanism can serve. */
static int try_another(struct providers *providers, const struct attach_point *point,
                       const struct kl_error *error)
{
    const struct function_probe *probe = point->detail;
    function_rule_out(providers, point, error);
    find_refusal(providers, point, probe->mechanism)->is_for_need = true;
    return -1;
}

static int provide_return_state(struct providers *providers, const struct attach_point *point,
                                enum point_need need, struct kl_error *error)
{
    const char *hazard =
        providers->kernel->arch ? providers->kernel->arch->stacks.return_probe_hazard : NULL;
    if (hazard) {
        error_refused(error, "%s cannot have %s on %s: %s", point->name,
                      need == NEED_STACK ? "a stack" : "registers", providers->kernel->arch->name,
                      hazard);
        error_hint(error,
                   "take %s in a kprobe on the function's entry, and keep it in a map by tid",
                   need == NEED_STACK ? "the stack" : "what you need");
        return try_another(providers, point, error);
    }
    /* The change that taught the unwinder about this trampoline also renamed it. */
    if (need == NEED_STACK && kernel_symbol(providers->kernel, "kretprobe_trampoline")) {
        error_refused(error, "this kernel cannot unwind from %s", point->name);
        error_hint(error,
                   "Linux 5.16 can, and so can fexit in a kernel with CONFIG_DEBUG_INFO_BTF");
        return try_another(providers, point, error);
    }
    return 0;
}

int function_provide(struct providers *providers, struct attach_point *point, enum point_need need,
                     struct kl_error *error)
{
    if (need == NEED_SESSION && point->members && !point->is_return &&
        kernel_has(providers->kernel, FEATURE_KPROBE_SESSIONS)) {
        point->is_session = true;
        point->attach.type = ATTACH_KPROBE_SESSION;
    }
    if (need == NEED_RECORD && first_probe_of(point)->site)
        return source_provide_variables(providers, point, error);
    /* The members' arguments have other names, and newer kernels give them only some registers. */
    if (point->members && (need == NEED_RECORD || need == NEED_REGISTERS)) {
        error_refused(error, "%s needs a kprobe for each function", point->name);
        return try_another(providers, point, error);
    }
    /* Where the function graph tracer serves such a link, its stacks are empty before Linux 6.18.
     */
    if (point->members && point->is_return && need == NEED_STACK && !kernel_is_at_least(6, 18) &&
        kernel_symbol(providers->kernel, "fprobe_return")) {
        error_refused(error, "%s needs a kretprobe for each function", point->name);
        return try_another(providers, point, error);
    }
    if (point->context == CONTEXT_TRAMPOLINE && need == NEED_REGISTERS) {
        const char *why_no_kprobe = first_probe_of(point)->why_stand_in;
        if (why_no_kprobe)
            error_refused(error, "%s, and a trampoline in its place has no registers",
                          why_no_kprobe);
        else
            error_refused(error, "%s has no registers, and this kernel cannot put a kprobe there",
                          point->name);
        error_hint(error, "read arg0, arg1 and so on, or retval");
        return try_another(providers, point, error);
    }
    if (point->origin == STACK_FROM_RETURN && (need == NEED_STACK || need == NEED_REGISTERS))
        return provide_return_state(providers, point, need, error);
    if (need != NEED_RECORD)
        return 0;

    const struct signature *signature = function_signature(providers, point);
    if (!signature) {
        error_usage(error, NOWHERE, "the arguments of %s have no names: %s", point->name,
                    function_why_untyped(providers, point));
        return error_hint(error, "read arg0, arg1 and so on%s",
                          kernel_types_exist()
                              ? ""
                              : ", give --btf FILE, or use a kernel with CONFIG_DEBUG_INFO_BTF");
    }
    point->record = &signature->parameters;
    return 0;
}
