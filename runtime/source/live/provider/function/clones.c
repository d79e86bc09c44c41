/* The compiler copies a function for some of its callers, as `f.isra.0`, or splits off its tail as
 * `f.part.0`. Those callers never enter `f`. A copy takes other arguments, and `f` may call it too,
 * so probing it unasked would give wrong values and count calls twice. It is probed only where
 * there is no `f`. */
#include "runtime/source/live/provider/function/function.h"

bool function_has_clone(struct providers *providers, const char *name)
{
    static const char *const suffixes[] = {
        ".part.0",
        ".isra.0",
        ".constprop.0",
        ".constprop.1",
        ".part.0.isra.0",
        ".part.0.constprop.0",
        ".constprop.0.isra.0",
        ".part.0.constprop.0.isra.0",
        NULL,
    };
    for (const char *const *suffix = suffixes; *suffix; suffix++) {
        uint64_t address;
        const char *clone = arena_printf(providers->arena, "%s%s", name, *suffix);
        if (kernel_find_symbol(providers->kernel, clone, &address) && address)
            return true;
    }
    return false;
}

/* No call goes to a `.cold` part. */
const char *function_cloned_as(struct arena *arena, const char *symbol)
{
    static const char *const kinds[] = { ".part.", ".isra.",     ".constprop.",
                                         ".llvm.", ".lto_priv.", NULL };
    const char *dot = strchr(symbol, '.');
    for (const char *const *kind = kinds; dot && *kind; kind++)
        if (starts_with(dot, *kind) && !strstr(dot, ".cold"))
            return arena_strndup(arena, symbol, (size_t)(dot - symbol));
    return NULL;
}

static bool is_at(const struct attach_point *point, const char *function)
{
    for (size_t i = 0; i < point->member_count; i++)
        if (is_at(&point->members[i], function))
            return true;
    return point->function && same_string(point->function, function);
}

static bool is_probed(const struct image *image, const char *function)
{
    vec_each (program, &image->programs)
        if (is_at(program->point, function))
            return true;
    return false;
}

void function_warn_of_clones(struct providers *providers, const struct attach_point *point,
                             struct image *image)
{
    enum { MOST_NAMED = 4 };
    const struct function_probe *probe = first_probe_of(point);
    struct text names = { .arena = providers->arena };
    size_t count = 0;
    vec_each (clone, probe->clones)
        if (!is_probed(image, *clone) && ++count <= MOST_NAMED)
            text_printf(&names, "%s`%s`", names.length ? ", " : "", *clone);
    /* The spec's other attach points share the list, and need not say it again. */
    probe->clones->count = 0;
    if (count > MOST_NAMED)
        text_printf(&names, " and %zu more", count - MOST_NAMED);
    if (!count)
        return;
    const char *message =
        arena_printf(providers->arena, "%s misses the calls that the compiler sent straight to %s",
                     probe->spec, names.bytes);
    warnings_add(providers->arena, &image->warnings,
                 (struct warning){ point->probe->where, message,
                                   "such a copy can be probed by its name, but its arguments may "
                                   "differ, and the function may call it too" });
}
