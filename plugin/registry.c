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

/* Loaded code belongs to the process, and so does this list. The newest comes first, so that it can
 * replace a built-in of the same name. */
enum { MOST_PLUGINS = 64 };
static const struct kl_plugin *plugins[MOST_PLUGINS + 1] = { &builtin };

bool registry_add(const struct kl_plugin *plugin)
{
    size_t count = 0;
    for (; plugins[count]; count++)
        if (plugins[count] == plugin)
            return true;
    if (count == MOST_PLUGINS)
        return false;
    for (; count; count--)
        plugins[count] = plugins[count - 1];
    plugins[0] = plugin;
    return true;
}

#define each_offered(item, list)                                                                   \
    for (const struct kl_plugin **plugin = plugins; *plugin; plugin++)                             \
        for (__typeof__(*(*plugin)->list) *item = (*plugin)->list; item && *item; item++)

const struct kl_arch *registry_arch(const char *name)
{
    each_offered (arch, architectures)
        for (const char *const *machine = (*arch)->machines; *machine; machine++)
            if (same_string(name, (*arch)->name) || !fnmatch(*machine, name, 0))
                return *arch;
    return NULL;
}

const struct kl_arch *registry_arch_at(size_t index)
{
    each_offered (arch, architectures)
        if (!index--)
            return *arch;
    return NULL;
}

const struct kl_symbol_source *registry_symbol_source(const char *name)
{
    each_offered (source, symbol_sources)
        if (same_string(name, (*source)->name))
            return *source;
    return NULL;
}

const struct kl_symbol_source *registry_symbol_source_for(const char *head, size_t length)
{
    each_offered (source, symbol_sources)
        if ((*source)->recognises(head, length))
            return *source;
    return NULL;
}

const struct kl_format *registry_format_at(size_t index)
{
    each_offered (format, formats)
        if (!index--)
            return *format;
    return NULL;
}

const struct kl_format *registry_format(const char *name)
{
    each_offered (format, formats)
        if (same_string(name, (*format)->name))
            return *format;
    return NULL;
}

const struct kl_format *registry_format_for_path(const char *path)
{
    each_offered (format, formats)
        if ((*format)->extension && ends_with(path, (*format)->extension))
            return *format;
    return NULL;
}
