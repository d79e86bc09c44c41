/* Where a call's arguments lie, by the architecture's table, and how wide they are. */
#include "plugin/arch/arch.h"
#include "runtime/source/live/provider/internal.h"

struct place place_of_register(const struct kernel *kernel, const struct kl_register *reg)
{
    unsigned word_size = kernel_word_size(kernel);
    return (struct place){ .kind = PLACE_CONTEXT,
                           .offset = (int)reg->offset,
                           .word_size = word_size,
                           .index_offset = NO_INDEX,
                           .memory_size = word_size,
                           .fit = fit_of(word_size, false) };
}

int fit_untyped(const struct kernel *kernel)
{
    if (kernel_word_size(kernel) == 4 || (kernel->arch && kernel->arch->calls.extends_integers))
        return fit_of(kernel_word_size(kernel), true);
    return FIT_GUESS;
}

int fit_in_signature(const struct signature *signature, int argument)
{
    const struct field *found = NULL;
    if (signature && argument == RETURN_VALUE && signature->has_result)
        found = &signature->result;
    else if (signature && argument >= 0)
        found = signature_field(signature, argument);
    if (found && found->kind == FIELD_STRUCT)
        return -1;
    return found && found->kind != FIELD_OPAQUE ? fit_of(found->width, found->is_signed) : -1;
}

int place_in_call(const struct kernel *kernel, const struct attach_point *point, int argument,
                  bool is_user, struct place *place, struct kl_error *error)
{
    const struct kl_arch *arch = kernel->arch;
    if (!arch)
        return lacks_architecture(kernel->machine, error);
    if (argument != RETURN_VALUE && point->is_return) {
        error_usage(error, NOWHERE, "the arguments are gone by the time of %s", point->name);
        return error_hint(error, "save them in a map by tid, from a probe on the function's entry");
    }

    const struct kl_calling_convention *calls = &arch->calls;
    int in_registers = 0;
    while (calls->arguments[in_registers] && !(is_user && calls->user_arguments_on_stack))
        in_registers++;
    const char *name = arch->sp;
    if (argument == RETURN_VALUE)
        name = calls->result;
    else if (argument < in_registers)
        name = calls->arguments[argument];
    *place = place_of_register(kernel, arch_register(arch, name));
    place->fit = fit_untyped(kernel);
    place->points_to_user = is_user;
    if (argument >= in_registers) {
        place->kind = is_user ? PLACE_USER_MEMORY : PLACE_KERNEL_MEMORY;
        place->number = calls->stack_offset + arch->word_size * (unsigned)(argument - in_registers);
    }
    return 0;
}
