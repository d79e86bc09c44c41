/* The architecture tables. All are compiled in, and the running kernel picks one. */
#ifndef PLUGIN_ARCH_H
#define PLUGIN_ARCH_H

#include "runtime/base/arena.h"

#include <kprobe-lua/arch.h>

extern const struct kl_arch arch_x86_64, arch_i386, arch_arm64, arch_arm, arch_riscv64,
    arch_riscv32, arch_powerpc64, arch_s390x, arch_sparc64, arch_loongarch64, arch_mips,
    arch_mips64;

/* By its name or an alias, or as pc, sp or fp. NULL if there is none. */
const struct kl_register *arch_register(const struct kl_arch *arch, const char *name);
/* NULL if no kernel of the architecture has such fake registers. */
const struct kl_fake_regs *arch_fake_regs(const struct kl_arch *arch, enum kl_fake_walk walk);
/* Whether the unwinder may get the caller wrong, so that the link register must be read too. */
bool arch_needs_link(const struct kl_arch *arch, bool is_at_entry);

/* For the tables. */
#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define VARIANTS(...) ((const struct kl_fake_regs *const[]){ __VA_ARGS__, NULL })
#define VARIANT(...) (&(const struct kl_fake_regs){ __VA_ARGS__ })
#define REGISTERS(table) .registers = table, .register_count = ARRAY_LENGTH(table)
#define NO_PERF KL_NO_PERF_NUMBER
#define RETURN_TRAMPOLINES                                                                         \
    NAMES("arch_rethook_trampoline", "__kretprobe_trampoline", "kretprobe_trampoline",             \
          "return_to_handler")

#endif
