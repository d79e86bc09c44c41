/* The functions of a module that is not loaded yet. Only its file can list them. */
#include "plugin/stack/symbolizer.h"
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

static void add_match(void *context, const struct kl_symbol *symbol)
{
    static const char *const aliases[] = { "init_module", "cleanup_module", NULL };
    struct search *search = context;
    bool is_doubled = has_wildcard(search->pattern) &&
                      (is_listed(symbol->name, aliases) || strstr(symbol->name, ".cold"));
    suggestion_offer(&search->nearest, symbol->name);
    if (!is_doubled && !fnmatch(search->pattern, symbol->name, 0))
        vec_push(search->arena, search->found,
                 (struct function){ symbol->name, search->module, .follows_loads = true });
}

int functions_find_awaited(struct providers *providers, const char *module, const char *pattern,
                           struct location where, function_list *found, struct kl_error *error)
{
    struct search search = { providers->arena, module, pattern, found, { .wanted = pattern } };
    const struct symbol_file *file = find_file(providers, module);
    if (file)
        symtab_each_function(file->table, add_match, &search);
    else if (!has_wildcard(pattern))
        add_match(&search, &(struct kl_symbol){ .name = pattern });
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
