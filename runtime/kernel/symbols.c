/* The running kernel's symbols before tracing begins. Asking the kernel for one is quickest;
 * /proc/kallsyms serves where it cannot be asked, and for wildcards. */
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
