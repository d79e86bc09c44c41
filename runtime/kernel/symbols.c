/* The running kernel's symbols before tracing begins. Asking the kernel for one is quickest;
 * /proc/kallsyms serves where it cannot be asked, and for wildcards. */
#include "plugin/arch/arch.h"
#include "plugin/registry.h"
#include "runtime/kernel/kernel.h"

const struct symtab *kernel_symbols(struct kernel *kernel)
{
    struct kl_error ignored;
    if (!kernel->symbols) {
        kernel->symbols = symtab_new(kernel->arena);
        symtab_read(kernel->symbols, registry_symbol_source("kallsyms"), -1, "/proc/kallsyms",
                    &ignored);
    }
    return kernel->symbols;
}

uint64_t kernel_symbol(struct kernel *kernel, const char *name)
{
    uint64_t address = 0;
    if (!kernel_has(kernel, FEATURE_TRACING) || kernel_find_symbol(kernel, name, &address))
        return address;
    return symtab_address(kernel_symbols(kernel), name);
}

bool kernel_hides_addresses(struct kernel *kernel)
{
    return !kernel_symbol(kernel, "_stext");
}

int kernel_lacks_symbol(struct kernel *kernel, const char *name, struct kl_error *error)
{
    if (kernel_check_privileges(kernel, error))
        return -1;
    if (kernel_hides_addresses(kernel)) {
        error_refused(error, "cannot find `%s`: the kernel hides its addresses", name);
        return error_hint(error, "%s", kernel_how_to_show_addresses());
    }
    const char *module = kernel_unloaded_exporter(kernel, name);
    error_usage(error, NOWHERE, "this kernel shows no symbol `%s`", name);
    if (module)
        return hint_to_load_module(error, module);
    if (!kernel_symbol(kernel, "init_task"))
        return error_hint(error, "it lists no variables, which needs CONFIG_KALLSYMS_ALL");
    return error_hint(error, "look for it in /proc/kallsyms");
}

/* x86-64's unwinder shows in what only it has; `unwind_init` is ORC's. On riscv, perf events select
 * frame pointers. */
bool kernel_walks_by_frame_pointer(struct kernel *kernel)
{
    if (kernel->arch == &arch_x86_64)
        return !kernel_symbol(kernel, "unwind_init") &&
               (kernel_symbol(kernel, "update_stack_state") ||
                kernel_types_offset(&kernel->types, "unwind_state", "next_bp") >= 0);
    return kernel->arch == &arch_arm64 || kernel->arch == &arch_riscv64;
}
