#include "plugin/registry.h"

#include "runtime/base/text.h"

#include <assert.h>
#include <fnmatch.h>

/* Loaded code belongs to the process, and so does this list. */
enum { MOST_LOADED = 63 };
static struct {
    const void *identity;
    struct kl_plugin2 plugin;
} loaded[MOST_LOADED];
static size_t loaded_count;

bool registry_has(const void *identity)
{
    for (size_t i = 0; i < loaded_count; i++)
        if (loaded[i].identity == identity)
            return true;
    return false;
}

bool registry_is_full(void)
{
    return loaded_count == MOST_LOADED;
}

void registry_add(const void *identity, const struct kl_plugin2 *plugin)
{
    assert(!registry_is_full() && !registry_has(identity));
    loaded[loaded_count].identity = identity;
    loaded[loaded_count].plugin = *plugin;
    loaded_count++;
}

size_t registry_plugin_count(void)
{
    return 1 + loaded_count;
}

const struct kl_plugin2 *registry_plugin_at(size_t index)
{
    assert(index < registry_plugin_count());
    return index == 0 ? &builtin_plugin : &loaded[index - 1].plugin;
}

/* The newest plugin comes first, so that it can replace an item of the same name. */
#define each_offered(item, list)                                                                   \
    for (size_t plugin = registry_plugin_count(); plugin--;)                                       \
        for (__typeof__(*builtin_plugin.list) *item = registry_plugin_at(plugin)->list;            \
             item && *item; item++)

const struct kl_arch *registry_arch(const char *name)
{
    each_offered (arch, architectures)
        for (const char *const *machine = (*arch)->machines; *machine; machine++)
            if (same_string(name, (*arch)->name) || !fnmatch(*machine, name, 0))
                return *arch;
    return NULL;
}

const struct kl_arch *registry_arch_at(size_t index)
{
    each_offered (arch, architectures)
        if (!index--)
            return *arch;
    return NULL;
}

const struct kl_symbol_source *registry_symbol_source(const char *name)
{
    each_offered (source, symbol_sources)
        if (same_string(name, (*source)->name))
            return *source;
    return NULL;
}

const struct kl_symbol_source *registry_symbol_source_for(const char *head, size_t length)
{
    each_offered (source, symbol_sources)
        if ((*source)->recognises(head, length))
            return *source;
    return NULL;
}

const struct kl_format *registry_format_at(size_t index)
{
    each_offered (format, formats)
        if (!index--)
            return *format;
    return NULL;
}

const struct kl_format *registry_format(const char *name)
{
    each_offered (format, formats)
        if (same_string(name, (*format)->name))
            return *format;
    return NULL;
}

const struct kl_format *registry_format_for_path(const char *path)
{
    const struct kl_format *best = NULL;
    each_offered (format, formats)
        if ((*format)->extension && ends_with(path, (*format)->extension) &&
            (!best || strlen((*format)->extension) > strlen(best->extension)))
            best = *format;
    return best;
}
