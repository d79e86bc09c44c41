/* Hands each question about an attach point to the provider of its probe type. */
#include "plugin/arch/arch.h"
#include "runtime/source/live/internal.h"
#include "runtime/source/live/unwind/support.h"

static struct providers *providers_of(const struct source *source)
{
    return &live_of(source)->providers;
}

static enum expansion expand(struct source *source, const char *pattern, struct attach_point model,
                             attach_point_list *points, struct kl_error *error)
{
    const struct provider *provider = provider_of(model.type);
    if (!provider) {
        error_usage(error, model.probe->where, "`%s` is for the events of a perf.data file",
                    model.type->name);
        error_hint(error, "give one with -i, or sample this kernel with profile:hz:99");
        return SPEC_MISSING;
    }
    model.provider = provider;
    model.is_return = model.type->is_return;
    if (!provider->expand(providers_of(source), pattern, model, points, error))
        return EXPANDED;
    /* A wrong period is wrong on every kernel. */
    return model.type->is_timer ? SPEC_INVALID : SPEC_MISSING;
}

static bool merge(struct source *source, struct attach_point *group)
{
    return group->provider->merge && group->provider->merge(providers_of(source), group);
}

/* NULL if the type's attach points cannot be listed. */
static const char *spec_for_all(struct source *source, const struct probe_type *type)
{
    const struct provider *provider = provider_of(type);
    if (!provider || !provider->everything)
        return NULL;
    return arena_printf(source->arena, "%s:%s", type->name, provider->everything);
}

/* A type that this kernel lacks has nothing to list, and one that stands in for it would only
 * repeat its own. */
static int list_all_types(struct source *source, const char *pattern, attach_point_list *points,
                          struct kl_error *error)
{
    if (kernel_check_privileges(live_of(source)->kernel, error))
        return -1;
    for (size_t id = 0; id < PROBE_TYPE_COUNT; id++) {
        attach_point_list all = { 0 };
        const char *spec = spec_for_all(source, &probe_types[id]);
        if (spec)
            source_query(source, spec, NOWHERE, &all, error);
        vec_each (point, &all)
            if (!point->stand_in && point_matches(point, pattern))
                vec_push(source->arena, points, *point);
    }
    if (points->count)
        return 0;
    error_usage(error, NOWHERE, "no probe matches `%s`", pattern);
    return error_hint(
        error, "try a wider pattern, such as '*open*', or uprobe:PATH:* for a program's functions");
}

static int list(struct source *source, const char *pattern, attach_point_list *points,
                struct kl_error *error)
{
    const struct probe_type *type = probe_type_of_spec(pattern);
    const char *colon = strchr(pattern, ':');
    if (!type || !colon)
        return list_all_types(source, pattern, points, error);
    const char *all = same_string(colon, ":*") ? spec_for_all(source, type) : NULL;
    return source_query(source, all ? all : pattern, NOWHERE, points, error);
}

static void describe(struct source *source, struct attach_point *point, struct text *lines)
{
    if (point->provider->describe)
        point->provider->describe(providers_of(source), point, lines);
}

/* The hazard is in the kernel's walk. A walk from CFI makes only reads that cannot fault. */
static int check_user_stack(struct source *source, struct kl_error *error)
{
    const struct kl_arch *arch = source->arch;
    if (!arch || !arch->stacks.user_stack_hazard)
        return 0;
    if (source->options->user_unwinder != KL_USER_UNWINDER_FP &&
        !cfi_why_unsupported(live_of(source)->kernel))
        return 0;
    error_usage(error, NOWHERE, "a user stack is not safe to take on %s: %s", arch->name,
                arch->stacks.user_stack_hazard);
    return error_hint(error, "`stack` is the kernel's");
}

static int adapt(struct source *source, struct attach_point *point, enum point_need need,
                 struct kl_error *error)
{
    const struct provider *provider = point->provider;
    if (provider->provide && provider->provide(providers_of(source), point, need, error))
        return -1;
    if (need == NEED_RECORD && !point->record)
        return point_lacks(point, "named arguments",
                           provider->locate ? "read arg0, arg1 and so on" : HINT_NAMED_ARGUMENTS,
                           error);
    bool has_registers = point->context == CONTEXT_RECORD || point->context == CONTEXT_SAMPLE ||
                         point->context == CONTEXT_REGISTERS;
    if (need == NEED_REGISTERS && !has_registers)
        return point_lacks(point, "registers", HINT_REGISTERS, error);
    return 0;
}

static int provide(struct source *source, struct attach_point *point, enum point_need need,
                   struct kl_error *error)
{
    switch (need) {
    case NEED_RECORD:
    case NEED_REGISTERS:
    case NEED_STACK:
    case NEED_UNCACHED_STACK:
    case NEED_PROGRAM_TYPES:
    case NEED_SESSION:
        return point->trigger == ON_EVENT ? adapt(source, point, need, error) : 0;
    case NEED_USER_STACK:
        return point->context == CONTEXT_ITERATOR ? adapt(source, point, need, error)
                                                  : check_user_stack(source, error);
    case NEED_TASK_IDS:
        return point->context == CONTEXT_ITERATOR ? adapt(source, point, need, error) : 0;
    default:
        return 0;
    }
}

static int locate_argument(struct source *source, struct attach_point *point, int argument,
                           struct place *place, struct kl_error *error)
{
    const struct provider *provider = point->provider;
    if (argument == RETURN_VALUE && !point->is_return && !point->is_session)
        return point_lacks_argument(point, argument, HINT_RETURN_VALUE, error);
    if (provider->locate)
        return provider->locate(providers_of(source), point, argument, place, error);
    return point_lacks_argument(point, argument,
                                provider->argument_hint ? provider->argument_hint : "", error);
}

static int check_faked(struct source *source, const struct attach_point *point,
                       const struct kl_register *reg, struct kl_error *error)
{
    const char *const *valid = kernel_fake_regs(live_of(source)->kernel)->valid;
    if (is_listed(reg->name, valid))
        return 0;
    struct text all = { .arena = source->arena };
    for (; valid && *valid; valid++)
        text_printf(&all, "%s%s", all.length ? ", " : "", *valid);
    error_usage(error, NOWHERE, "%s has fake registers, which leave `%s` unset", point->name,
                reg->name);
    return error_hint(error, "the kernel sets %s; a kprobe has them all",
                      all.length ? all.bytes : "none");
}

/* A uretprobe shows the registers as they will be once the function has returned. */
static void finish_return(struct source *source, const struct kl_register *reg, struct place *place)
{
    const struct kl_arch *arch = source->arch;
    const struct kl_register *sp = arch_register(arch, "sp");
    if (reg == sp && !arch->link) {
        place->number = arch->word_size;
    } else if (reg == arch_register(arch, "pc")) {
        *place = place_of_register(live_of(source)->kernel,
                                   arch->link ? arch_register(arch, arch->link) : sp);
        place->kind = arch->link ? PLACE_CONTEXT : PLACE_USER_MEMORY;
    }
}

static int locate_register(struct source *source, struct attach_point *point, const char *name,
                           struct place *place, struct kl_error *error)
{
    const struct kl_register *reg = source_register(source, name, error);
    if (!reg || (point->origin == STACK_FROM_FAKE_REGS && check_faked(source, point, reg, error)))
        return -1;
    unsigned shown_to_samples = source->arch->sample_regs_size;
    if (point->context == CONTEXT_SAMPLE && shown_to_samples && reg->offset >= shown_to_samples)
        return point_lacks(point, arena_printf(source->arena, "register `%s`", name),
                           "the kernel hides it from samples, but a kprobe has it", error);

    *place = place_of_register(live_of(source)->kernel, reg);
    if (point->is_at_return)
        finish_return(source, reg, place);
    /* A record starts with a pointer to the registers, which the verifier forbids to load. */
    if (point->context == CONTEXT_RECORD) {
        place->kind = PLACE_KERNEL_MEMORY;
        place->needs_copy = true;
        place->number = place->offset;
        place->offset = 0;
    }
    return 0;
}

static const struct signature *signature(struct source *source, const struct attach_point *point,
                                         const char **module)
{
    return point->provider->signature
               ? point->provider->signature(providers_of(source), point, module)
               : NULL;
}

const struct source_points live_points = {
    .expand = expand,
    .merge = merge,
    .list = list,
    .describe = describe,
    .provide = provide,
    .locate_argument = locate_argument,
    .locate_register = locate_register,
    .signature = signature,
    .fires_in_other_tasks = live_fires_in_other_tasks,
};
