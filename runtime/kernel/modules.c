#include "runtime/kernel/modules.h"

#include "runtime/base/clock.h"

#include <fcntl.h>
#include <unistd.h>

static const char added[] = "add@/module/", removed[] = "remove@/module/";

void module_watch_start(struct module_watch *watch, struct kernel *kernel)
{
    int news = access("/proc/modules", F_OK) ? -1 : device_news_open(kernel, NEWS_OF_MODULES);
    *watch =
        (struct module_watch){ .kernel = kernel, .socket = news, .arrivals.arena = kernel->arena };
}

bool module_watch_update(struct module_watch *watch)
{
    char news[DEVICE_NEWS_SIZE];
    uint64_t before = watch->last_news;
    while (watch->kernel && device_news_read(watch->socket, news)) {
        uint64_t now = clock_ns(CLOCK_MONOTONIC), since = watch->last_news ? now : 0;
        const char *name = news + strlen(added);
        if (!*news)
            watch->last_overflow = now;
        else if (starts_with(news, added))
            *table_slot(&watch->arrivals, name, strlen(name)) =
                arena_copy(watch->kernel->arena, &since, sizeof since);
        else if (!starts_with(news, removed))
            continue;
        watch->last_news = now;
    }
    return watch->last_news != before;
}

/* The kernel tells of a module only once it has started. */
static bool is_starting(const struct module_watch *watch, const char *module)
{
    struct arena arena = { .escape = watch->kernel->arena->escape };
    struct text state = { .arena = &arena };
    text_read_file(&state, AT_FDCWD, arena_printf(&arena, "/sys/module/%s/initstate", module), 64);
    bool is_coming = starts_with(text_string(&state), "coming");
    arena_free(&arena);
    return is_coming;
}

bool module_watch_trusts(const struct module_watch *watch, const char *module, uint64_t time)
{
    if (!watch->last_news)
        return true;
    if (is_generated_code(module))
        return time > watch->last_news;
    const uint64_t *since = table_get(&watch->arrivals, module, strlen(module));
    return time >= watch->last_overflow && (!since || time >= *since) &&
           !is_starting(watch, module);
}
