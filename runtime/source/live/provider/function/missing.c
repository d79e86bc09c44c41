/* Says why the kernel has no function of a name, and what to try in its place. */
#include "runtime/base/suggest.h"
#include "runtime/source/live/provider/function/function.h"

#include <unistd.h>

struct alternatives {
    struct suggestion nearest;
    const char *clone;
};

static void offer(void *context, const struct kl_symbol *symbol)
{
    struct alternatives *found = context;
    size_t length = strlen(found->nearest.wanted);
    if (!strncmp(symbol->name, found->nearest.wanted, length) && !strstr(symbol->name, ".cold") &&
        (symbol->name[length] == '.' || same_string(symbol->name + length, "_noprof")))
        found->clone = symbol->name;
    suggestion_offer(&found->nearest, symbol->name);
}

/* False if the module is loaded, so that only its function is missing. */
static bool blame_module(struct kernel *kernel, const char *module, struct location where,
                         struct kl_error *error)
{
    enum module_state state = kernel_module_state(kernel, module);
    if (state == MODULE_LOADED)
        return false;
    if (state == MODULE_BUILT_IN) {
        error_usage(error, where, "%s is built into this kernel, and is no module", module);
        error_hint(error, "leave out `%s:`", module);
        return true;
    }
    error_usage(error, where, "the module %s is not loaded", module);
    error_hint(error, "run `modprobe %s` first%s", module,
               state == MODULE_UNKNOWN ? ", or see `lsmod` for those that are" : "");
    return true;
}

int function_is_missing(struct providers *providers, const struct function *wanted,
                        const struct function *elsewhere, struct location where,
                        struct kl_error *error)
{
    struct kernel *kernel = providers->kernel;
    const char *module = wanted->module, *pattern = wanted->name;
    if (names_one_module(module) && blame_module(kernel, module, where, error))
        return -1;
    const char *owner =
        module ? arena_printf(providers->arena, "the module %s", module) : "this kernel";
    error_usage(error, where, "%s has no function %s`%s`", owner,
                has_wildcard(pattern) ? "that can be probed and matches " : "", pattern);
    if (elsewhere)
        return error_hint(error, "`%s` is in %s", elsewhere->name,
                          elsewhere->module ? elsewhere->module : "vmlinux");
    const char *exporter = kernel_unloaded_exporter(kernel, pattern);
    if (exporter)
        return hint_to_load_module(error, exporter);

    struct alternatives found = { .nearest.wanted = pattern };
    if (!has_wildcard(pattern))
        symtab_each_function(kernel_symbols(kernel), offer, &found);
    if (found.clone)
        return error_hint(error, "it was built as `%s`", found.clone);
    if (found.nearest.best && !same_string(found.nearest.best, pattern))
        return error_hint(error, "did you mean `%s`?", found.nearest.best);
    return error_hint(error, "kprobe-lua -l 'kprobe:*' lists those that were not inlined%s",
                      !kernel_has_modules() ? "" : ", but none of a module that is not loaded");
}
