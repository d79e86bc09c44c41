/* Says whether something is missing because its module is not loaded. */
#include "runtime/kernel/kernel.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { LARGEST_INDEX = 64 << 20 };

static bool exists_in_sysfs(struct kernel *kernel, const char *module, const char *file)
{
    return !access(arena_printf(kernel->arena, "/sys/module/%s/%s", module, file), F_OK);
}

/* One of depmod's files. Empty if the kernel's modules are not installed. */
static const char *read_index(struct kernel *kernel, const char *name)
{
    struct utsname system = { 0 };
    struct text index = { .arena = kernel->arena };
    uname(&system);
    text_read_file(&index, AT_FDCWD,
                   arena_printf(kernel->arena, "/lib/modules/%s/%s", system.release, name),
                   LARGEST_INDEX);
    /* A file's name may have a dash where the module's has an underscore. */
    for (char *dash = index.bytes; dash && (dash = strchr(dash, '-'));)
        *dash = '_';
    return text_string(&index);
}

static bool is_in_index(struct kernel *kernel, const char *index, const char *module)
{
    return strstr(read_index(kernel, index), arena_printf(kernel->arena, "/%s.ko", module));
}

bool kernel_has_modules(void)
{
    return access("/proc/modules", F_OK) == 0;
}

enum module_state kernel_module_state(struct kernel *kernel, const char *module)
{
    if (exists_in_sysfs(kernel, module, "initstate"))
        return MODULE_LOADED;
    if (exists_in_sysfs(kernel, module, "") || is_in_index(kernel, "modules.builtin", module))
        return MODULE_BUILT_IN;
    return is_in_index(kernel, "modules.dep", module) ? MODULE_INSTALLED : MODULE_UNKNOWN;
}

bool kernel_module_is_out_of_tree(struct kernel *kernel, const char *module)
{
    struct text taint = { .arena = kernel->arena };
    text_read_file(&taint, AT_FDCWD, arena_printf(kernel->arena, "/sys/module/%s/taint", module),
                   SETTING_SIZE);
    return strchr(text_string(&taint), 'O');
}

const char *kernel_unloaded_exporter(struct kernel *kernel, const char *symbol)
{
    const char *alias = arena_printf(kernel->arena, "symbol:%s ", symbol);
    const char *found = strstr(read_index(kernel, "modules.symbols"), alias);
    if (!found)
        return NULL;
    found += strlen(alias);
    const char *module = arena_strndup(kernel->arena, found, strcspn(found, "\n"));
    return exists_in_sysfs(kernel, module, "initstate") ? NULL : module;
}

int hint_to_load_module(struct kl_error *error, const char *module)
{
    return error_hint(error, "the module %s is not loaded; run `modprobe %s` first", module,
                      module);
}
