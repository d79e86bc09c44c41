/* The architectures, symbol sources and formats that are compiled in, as a plugin. */
#include "plugin/arch/arch.h"
#include "plugin/format/format.h"
#include "plugin/registry.h"
#include "plugin/symbols/sources.h"

const struct kl_plugin2 builtin_plugin = {
    .size = sizeof builtin_plugin,
    .architectures =
        (const struct kl_arch *const[]){ &arch_x86_64, &arch_i386, &arch_arm64, &arch_arm,
                                         &arch_riscv64, &arch_riscv32, &arch_powerpc64, &arch_s390x,
                                         &arch_sparc64, &arch_loongarch64, &arch_mips, &arch_mips64,
                                         NULL },
    .symbol_sources =
        (const struct kl_symbol_source *const[]){ &symbols_kernel_elf, &symbols_kallsyms, NULL },
    .formats =
        (const struct kl_format *const[]){ &format_text, &format_json, &format_folded,
                                           &format_flamegraph, &format_pprof, &format_prometheus,
                                           &format_top, &format_timeline, NULL },
};
