/* The functions of a module that is not loaded yet. Only its file can list them. */
#include "plugin/stack/symbolizer.h"
#include "plugin/symbols/sources.h"
#include "runtime/base/suggest.h"
#include "runtime/source/live/provider/function/function.h"

#include <fnmatch.h>

struct search {
    struct arena *arena;
    const char *module, *pattern;
    function_list *found;
    struct suggestion nearest;
};

bool module_is_awaited(struct providers *providers, const char *module)
{
    if (!names_one_module(module) || !kernel_has_modules())
        return false;
    enum module_state state = kernel_module_state(providers->kernel, module);
    return state == MODULE_INSTALLED || state == MODULE_UNKNOWN;
}

/* One that --symbols gives, or else the one that is installed. */
static const struct symbol_file *find_file(struct providers *providers, const char *module)
{
    struct symbol_set *files = symbolizer_files(providers->symbolizer);
    for (int tries = 0; tries < 2; tries++) {
        vec_each (file, &files->files)
            if (same_string((*file)->origin->module, module))
                return *file;
        if (tries == 0 && !function_know_boot(providers))
            symbol_set_find_ko(files, &(struct boot_module){ .name = module });
    }
    return NULL;
}

/* The kernel allows no probe on an __exit function, and the others of these are second names. */
static bool is_for_wildcards(const char *name, const char *section)
{
    return !starts_with(section, ".exit") && !same_string(name, "init_module") &&
           !starts_with(name, "__pfx_") && !strstr(name, ".cold");
}

static void add_match(void *context, const char *name, const char *section)
{
    struct search *search = context;
    name = arena_strdup(search->arena, name);
    suggestion_offer(&search->nearest, name);
    if (!fnmatch(search->pattern, name, 0) &&
        (!has_wildcard(search->pattern) || is_for_wildcards(name, section)))
        vec_push(search->arena, search->found,
                 (struct function){ name, search->module, .follows_loads = true });
}

int functions_find_awaited(struct providers *providers, const char *module, const char *pattern,
                           struct location where, function_list *found, struct kl_error *error)
{
    struct search search = { providers->arena, module, pattern, found, { .wanted = pattern } };
    const struct symbol_file *file = find_file(providers, module);
    if (file && ko_each_function(file->path, add_match, &search, error))
        return error_place(error, where);
    if (!file && !has_wildcard(pattern))
        add_match(&search, pattern, "");
    if (found->count)
        return 0;
    if (!file) {
        error_usage(error, where,
                    "the module %s is not loaded, so only its file can tell what matches `%s`",
                    module, pattern);
        return error_hint(error, "give it with --symbols %s.ko", module);
    }
    error_usage(error, where, "%s has no function `%s`", file->path, pattern);
    if (search.nearest.best)
        return error_hint(error, "did you mean `%s`?", search.nearest.best);
    return error_hint(error, "it may have been inlined; `nm` lists those that were not");
}
