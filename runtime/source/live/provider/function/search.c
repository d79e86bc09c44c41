/* Finds the kernel's functions by name or by wildcard. */
#include "runtime/source/live/provider/function/function.h"

#include <fnmatch.h>
#include <stdlib.h>

struct search {
    struct providers *providers;
    const char *module, *pattern;
    bool only_traceable;
    function_list matches;
    name_list *clones;
    function_list copies; /* the same clones */
};

/* Lines read `name` or `name [module]`. Other functions refuse probes, in all but rare kernels. */
static void each_traceable(struct providers *providers, kl_symbol_sink *sink, void *context)
{
    struct text listing = { .arena = providers->arena };
    tracefs_read(providers->kernel, "available_filter_functions", &listing);
    for (char *rest = listing.bytes, *line; (line = strsep(&rest, "\n"));) {
        struct kl_symbol symbol = { .name = strsep(&line, " ") };
        if (line && *line++ == '[')
            symbol.module = strsep(&line, "]");
        if (*symbol.name && !starts_with(symbol.name, "__ftrace_invalid_address__"))
            sink(context, &symbol);
    }
}

static void note_traceable(void *context, const struct kl_symbol *symbol)
{
    struct providers *providers = context;
    *table_slot(&providers->traceable, symbol->name, strlen(symbol->name)) = providers;
}

static bool is_traceable(const struct providers *providers, const char *name)
{
    if (providers->traceable.count)
        return table_get(&providers->traceable, name, strlen(name));
    return !strstr(name, ".cold");
}

static bool is_in_module(const char *owner, const char *module)
{
    return !module || !fnmatch(module, owner ? owner : "vmlinux", 0);
}

static void add_match(void *context, const struct kl_symbol *symbol)
{
    struct search *search = context;
    struct arena *arena = search->providers->arena;
    bool is_match = !fnmatch(search->pattern, symbol->name, 0);
    const char *original = is_match ? NULL : function_cloned_as(arena, symbol->name);
    bool is_clone = original && !fnmatch(search->pattern, original, 0);
    if ((!is_match && !is_clone) ||
        (search->only_traceable && !is_traceable(search->providers, symbol->name)))
        return;
    struct function function = { .name = symbol->name,
                                 .module = symbol->module,
                                 .address = symbol->addr };
    if (is_match) {
        vec_push(arena, &search->matches, function);
    } else if (is_in_module(symbol->module, search->module)) {
        vec_push(arena, search->clones, symbol->name);
        vec_push(arena, &search->copies, function);
    }
}

static int by_name(const void *left, const void *right)
{
    const struct function *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : (a->address > b->address) - (a->address < b->address);
}

/* The functions are sorted by name. */
static void mark_namesakes(function_list *functions)
{
    const struct function *end = functions->items + functions->count;
    vec_each (one, functions) {
        for (struct function *other = one + 1; other < end && same_string(one->name, other->name);
             other++) {
            one->has_namesake = other->has_namesake = true;
            if (same_or_both_null(one->module, other->module))
                one->has_twin = other->has_twin = true;
        }
    }
}

static void search_all(struct search *search, function_list *found)
{
    struct providers *providers = search->providers;
    const struct symtab *symbols = kernel_symbols(providers->kernel);
    if (search->only_traceable && !providers->traceable.count)
        each_traceable(providers, note_traceable, providers);
    if (!symtab_core_start(symbols))
        each_traceable(providers, add_match, search);
    else
        symtab_each_function(symbols, add_match, search);

    function_list *matches = &search->matches;
    if (!matches->count && !has_wildcard(search->pattern))
        matches = &search->copies;
    if (!matches->count)
        return;
    qsort(matches->items, matches->count, sizeof *matches->items, by_name);
    mark_namesakes(matches);
    vec_each (match, matches)
        if (is_in_module(match->module, search->module))
            vec_push(providers->arena, found, *match);
}

/* This spares reading /proc/kallsyms, for a function that has no namesake and no clone. */
static bool ask_kernel(const struct search *search, struct function *function)
{
    struct providers *providers = search->providers;
    struct kl_frame frame;
    *function = (struct function){ .name = search->pattern };
    if (providers->kernel->symbols ||
        !kernel_find_symbol(providers->kernel, function->name, &function->address) ||
        !function->address || !kernel_name_address(providers->kernel, function->address, &frame))
        return false;
    function->module = frame.module;
    return is_in_module(function->module, search->module) &&
           kprobe_name_is_unique(providers, function->name) &&
           !function_has_clone(providers, function->name);
}

static int no_match(const struct search *search, struct location where, struct kl_error *error)
{
    struct function wanted = { .name = search->pattern, .module = search->module };
    return function_is_missing(search->providers, &wanted, search->matches.items, where, error);
}

/* The list of traceable functions stands in for hidden symbols, so both have failed. */
static int cannot_list(struct providers *providers, const char *pattern, struct kl_error *error)
{
    if (kernel_check_privileges(providers->kernel, error) ||
        blame_lockdown(error, "list the kernel's functions"))
        return -1;
    error_refused(error, "cannot find the matches of `%s`: the kernel hides its symbols", pattern);
    return error_hint(error, "%s", kernel_how_to_show_addresses());
}

int functions_find(struct providers *providers, const char *module, const char *pattern,
                   struct location where, function_list *found, name_list *clones,
                   struct kl_error *error)
{
    struct search search = { .providers = providers,
                             .clones = clones,
                             .module = module,
                             .pattern = pattern,
                             .only_traceable = has_wildcard(pattern) };
    struct function function;
    if (!search.only_traceable && ask_kernel(&search, &function)) {
        vec_push(providers->arena, found, function);
        return 0;
    }
    search_all(&search, found);
    if (found->count)
        return 0;
    if (symtab_core_start(kernel_symbols(providers->kernel)))
        return no_match(&search, where, error);
    if (search.only_traceable)
        return providers->traceable.count ? no_match(&search, where, error)
                                          : cannot_list(providers, pattern, error);

    /* Taken on trust, so that the program's own errors are still found. */
    vec_push(
        providers->arena, found,
        (struct function){ .name = pattern, .module = names_one_module(module) ? module : NULL });
    return 0;
}

struct kl_frame function_name_address(struct providers *providers, uint64_t address)
{
    struct kl_frame frame;
    return kernel_name_address(providers->kernel, address, &frame)
               ? frame
               : symtab_name(kernel_symbols(providers->kernel), address);
}
