/* Opens a plugin's file, and checks what it offers. */
#include "plugin/registry.h"
#include "runtime/base/library.h"

#include <dlfcn.h>
#include <kprobe-lua/tracer.h>
#include <limits.h>
#include <string.h>

static const char *find_fault(const struct kl_plugin *plugin)
{
    for (const struct kl_format *const *format = plugin->formats; format && *format; format++)
        if (!(*format)->name || (!(*format)->write_table && !(*format)->write_document))
            return "a format needs a name, and write_table or write_document";
    for (const struct kl_symbol_source *const *source = plugin->symbol_sources; source && *source;
         source++)
        if (!(*source)->name || !(*source)->recognises || !(*source)->read)
            return "a symbol source needs a name, recognises and read";
    for (const struct kl_arch *const *arch = plugin->architectures; arch && *arch; arch++)
        if (!(*arch)->name || !(*arch)->machines || !(*arch)->registers)
            return "an architecture needs a name, machines and registers";
    return NULL;
}

int kl_plugin_load(const char *path, struct kl_error *error)
{
    if (!CAN_LOAD_LIBRARIES)
        return library_missing(error, "--plugin", "the dynamic loader");
    /* Without a slash, dlopen would search the system's folders and not this one. */
    char file[PATH_MAX + sizeof "./"];
    snprintf(file, sizeof file, "%s%s", strchr(path, '/') ? "" : "./", path);
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        error_refused(error, "cannot load the plugin %s", dlerror());
        return error_hint(error,
                          "give a shared object for this machine, as cc -shared -fPIC makes it");
    }
    const struct kl_plugin *plugin = dlsym(library, "kprobe_lua_plugin");
    if (!plugin) {
        error_refused(error, "%s is no plugin of kprobe-lua", path);
        return error_hint(error, "it must define `const struct kl_plugin kprobe_lua_plugin`");
    }
    if (plugin->abi != KL_PLUGIN_ABI) {
        error_refused(error,
                      "%s is for version %u of the plugin ABI, and this kprobe-lua has version %d",
                      path, plugin->abi, KL_PLUGIN_ABI);
        return error_hint(error, "build it again with this kprobe-lua's headers");
    }
    const char *fault = find_fault(plugin);
    if (fault) {
        error_refused(error, "the plugin %s is incomplete", path);
        return error_hint(error, "%s", fault);
    }
    return registry_add(plugin)
               ? 0
               : error_refused(error, "there are too many plugins to load %s", path);
}
