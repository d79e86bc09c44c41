#include "plugin/registry.h"

#include "plugin/arch/arch.h"
#include "plugin/format/format.h"
#include "plugin/symbols/sources.h"
#include "runtime/base/text.h"

#include <fnmatch.h>

static const struct kl_plugin builtin = {
    .abi = KL_PLUGIN_ABI,
    .architectures =
        (const struct kl_arch *const[]){ &arch_x86_64, &arch_i386, &arch_arm64, &arch_arm,
                                         &arch_riscv64, &arch_riscv32, &arch_powerpc64, &arch_s390x,
                                         &arch_sparc64, &arch_loongarch64, &arch_mips, &arch_mips64,
                                         NULL },
    .symbol_sources =
        (const struct kl_symbol_source *const[]){ &symbols_kernel_elf, &symbols_kallsyms, NULL },
    .formats = (const struct kl_format *const[]){ &format_text, &format_json, &format_folded,
                                                  &format_flamegraph, &format_pprof,
                                                  &format_prometheus, NULL },
};

const struct kl_arch *registry_arch(const char *name)
{
    for (const struct kl_arch *const *arch = builtin.architectures; *arch; arch++)
        for (const char *const *machine = (*arch)->machines; *machine; machine++)
            if (same_string(name, (*arch)->name) || !fnmatch(*machine, name, 0))
                return *arch;
    return NULL;
}

const struct kl_arch *registry_arch_at(size_t index)
{
    const struct kl_arch *const *arch = builtin.architectures;
    for (; *arch && index; index--)
        arch++;
    return *arch;
}

const struct kl_symbol_source *registry_symbol_source(const char *name)
{
    for (const struct kl_symbol_source *const *source = builtin.symbol_sources; *source; source++)
        if (same_string(name, (*source)->name))
            return *source;
    return NULL;
}

const struct kl_symbol_source *registry_symbol_source_for(const char *head, size_t length)
{
    const struct kl_symbol_source *const *source = builtin.symbol_sources;
    while (*source && !(*source)->recognises(head, length))
        source++;
    return *source;
}

const struct kl_format *registry_format_at(size_t index)
{
    const struct kl_format *const *format = builtin.formats;
    for (; *format && index; index--)
        format++;
    return *format;
}

const struct kl_format *registry_format(const char *name)
{
    for (const struct kl_format *const *format = builtin.formats; *format; format++)
        if (same_string(name, (*format)->name))
            return *format;
    return NULL;
}

const struct kl_format *registry_format_for_path(const char *path)
{
    for (const struct kl_format *const *format = builtin.formats; *format; format++)
        if ((*format)->extension && ends_with(path, (*format)->extension))
            return *format;
    return NULL;
}
