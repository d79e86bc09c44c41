/* A function's arguments and result: where they lie, and their types from BTF. */
#include "runtime/source/live/provider/function/function.h"

#include <unistd.h>

/* The result and this many arguments have their types in a member's cookie. */
enum { TYPED_IN_COOKIE = (64 - COOKIE_MEMBER_BITS) / FIT_BITS - 1 };

/* BTF has no addresses, so it cannot tell apart the namesakes in one module. */
const struct signature *function_signature(struct providers *providers,
                                           const struct attach_point *point)
{
    struct function_probe *probe = point->detail;
    if (!probe->has_asked_signature && !probe->function.has_twin)
        probe->signature = kernel_types_signature(&providers->kernel->types, probe->function.module,
                                                  probe->function.name);
    probe->has_asked_signature = true;
    return probe->signature;
}

const char *function_why_untyped(struct providers *providers, const struct attach_point *point)
{
    const struct function *function = &((const struct function_probe *)point->detail)->function;
    if (!kernel_types_exist() && !providers->kernel->types.file.is_borrowed)
        return "this kernel has no BTF";
    if (function->has_twin)
        return "several functions have that name, and BTF does not tell them apart";
    if (function->module &&
        access(arena_printf(providers->arena, "/sys/kernel/btf/%s", function->module), F_OK))
        return arena_printf(providers->arena, "the module %s has no BTF", function->module);
    return "the kernel's BTF does not describe that function";
}

static int fit_for(struct providers *providers, const struct attach_point *point, int argument)
{
    const struct signature *signature = function_signature(providers, point);
    const struct function_probe *probe = point->detail;
    int fit = probe->offset ? -1 : fit_in_signature(signature, argument);
    if (signature && argument == RETURN_VALUE && !signature->has_result)
        return FIT_ABSENT;
    return fit < 0 ? fit_untyped(providers->kernel) : fit;
}

static void type_members(struct providers *providers, const struct attach_point *group,
                         int argument, struct place *place)
{
    if (argument >= TYPED_IN_COOKIE)
        return;
    place->cookie_shift = COOKIE_MEMBER_BITS + FIT_BITS * (argument - RETURN_VALUE);
    for (size_t i = 0; i < group->member_count; i++) {
        struct function_probe *member = group->members[i].detail;
        member->cookie |= (uint64_t)fit_for(providers, &group->members[i], argument)
                          << place->cookie_shift;
    }
}

/* The verifier knows the arguments' types, and forbids arithmetic on a pointer. */
static struct place place_in_trampoline(const struct signature *signature, int argument)
{
    const struct field *field =
        argument == RETURN_VALUE ? &signature->result : signature_field(signature, argument);
    return (struct place){
        .kind = PLACE_CONTEXT,
        .offset = 8 * (argument == RETURN_VALUE ? signature->words : argument),
        .word_size = 8,
        .needs_copy = !field || field->kind != FIELD_INTEGER || field->holds_struct,
    };
}

static int check_stand_in(const struct attach_point *point, int argument, struct kl_error *error)
{
    if (is_named_kprobe(point) || !point->is_return || point->context == CONTEXT_TRAMPOLINE ||
        argument == RETURN_VALUE)
        return 0;
    error_refused(error, "%s, and a kretprobe in its place has no arguments",
                  first_probe_of(point)->why_stand_in);
    return error_hint(error, "save them by tid at the function's entry");
}

/* One match of a wildcard that lacks the value is no error, and reads it as 0. */
static int absent(const struct attach_point *point, int argument, struct place *place,
                  struct kl_error *error)
{
    *place = (struct place){ .kind = PLACE_CONSTANT, .fit = FIT_ABSENT };
    if (point->wildcard)
        return 0;
    if (argument == RETURN_VALUE)
        error_usage(error, NOWHERE, "`%s` returns nothing", point->function);
    else
        error_usage(error, NOWHERE, "`%s` has no `arg%d`", point->function, argument);
    return error_hint(error, "kprobe-lua -lv %s shows its types", point->name);
}

int function_locate(struct providers *providers, struct attach_point *point, int argument,
                    struct place *place, struct kl_error *error)
{
    /* A kretprobe has no arguments, whichever mechanism serves it. */
    bool is_in_call = point->context != CONTEXT_TRAMPOLINE ||
                      (is_named_kretprobe(point) && argument != RETURN_VALUE);
    if (check_stand_in(point, argument, error) ||
        (is_in_call && place_in_call(providers->kernel, point, argument, false, place, error)))
        return -1;
    if (point->members) {
        type_members(providers, point, argument, place);
        return 0;
    }

    const struct signature *signature = function_signature(providers, point);
    int fit = fit_for(providers, point, argument);
    if (fit == FIT_ABSENT || (!is_in_call && argument >= signature->words))
        return absent(point, argument, place, error);
    if (!is_in_call)
        *place = place_in_trampoline(signature, argument);
    place->fit = fit;
    return 0;
}

void function_describe(struct providers *providers, struct attach_point *point, struct text *lines)
{
    const struct signature *signature = function_signature(providers, point);
    if (signature && !is_named_kretprobe(point))
        describe_fields(&signature->parameters, lines);
    if (signature && signature->has_result)
        text_printf(lines, "    %s\n", signature->result.declaration);
}
