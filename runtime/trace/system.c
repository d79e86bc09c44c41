/* The library's entry points for facts about the system. */
#include "plugin/arch/arch.h"
#include "plugin/registry.h"
#include "runtime/trace/trace.h"

#include <fcntl.h>
#include <kprobe-lua/system.h>
#include <stdlib.h>
#include <unistd.h>

const struct kl_arch *kl_arch_at(size_t index)
{
    return registry_arch_at(index);
}

const struct kl_arch *kl_arch_named(const char *name)
{
    return registry_arch(name);
}

const struct kl_register *kl_arch_register(const struct kl_arch *arch, const char *name)
{
    return arch_register(arch, name);
}

/* Kernels that can be dumped say it in a note, near the start of /proc/kcore. */
static bool read_offset_note(struct kernel *kernel, uint64_t *offset)
{
    enum { NOTES_SIZE = 32768 };
    static const char key[] = "\nKERNELOFFSET=";
    char *notes = arena_array(kernel->arena, char, NOTES_SIZE + 1);
    int core = kernel_own(kernel, open("/proc/kcore", O_RDONLY | O_CLOEXEC));
    ssize_t size = core < 0 ? -1 : read(core, notes, NOTES_SIZE);
    const char *line = size > 0 ? memmem(notes, (size_t)size, key, strlen(key)) : NULL;
    if (line)
        *offset = strtoull(line + strlen(key), NULL, 16);
    return line;
}

bool system_kaslr_offset(struct kernel *kernel, uint64_t text_start, uint64_t *offset)
{
    const struct kl_arch *arch = kernel->arch;
    *offset = 0;
    if ((arch && !arch->has_kaslr) || read_offset_note(kernel, offset))
        return true;
    if (!arch || !arch->unmoved_text || !text_start)
        return false;
    *offset = text_start - arch->unmoved_text;
    return true;
}

static void examine(struct kernel *kernel, struct kl_system *system)
{
    *system = (struct kl_system){ .machine = kernel->machine, .arch = kernel->arch };
    if (kernel_check_privileges(kernel, &system->refusal))
        return;
    system->fake_regs = kernel_fake_regs(kernel);
    system->has_btf = kernel_types_exist();
    system->has_jit = kernel_has_jit();
    system->has_multi_kprobes = kernel_has(kernel, FEATURE_MULTI_KPROBES);
    system->text_start = kernel_symbol(kernel, "_stext");
    system->knows_kaslr_offset =
        system_kaslr_offset(kernel, system->text_start, &system->kaslr_offset);
}

int kl_tracer_examine(struct kl_tracer *tracer, struct kl_system *system, struct kl_error *error)
{
    if (setjmp(tracer->out_of_memory))
        return error_out_of_memory(error);
    examine(&tracer->kernel, system);
    return 0;
}
