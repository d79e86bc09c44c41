#include "runtime/source/live/symbols/module_tracker.h"

#include "plugin/symbols/symtab.h"
#include "runtime/base/clock.h"

#include <fcntl.h>
#include <unistd.h>

static const char added[] = "add@/module/", removed[] = "remove@/module/";

void module_tracker_start(struct module_tracker *tracker, struct kernel *kernel)
{
    tracker->arrivals.arena = kernel->arena;
    tracker->socket = kernel_has_modules() ? uevents_open(kernel, UEVENTS_OF_MODULES) : -1;
}

/* The first module to come takes addresses that no other has had during the run. */
static void note_arrival(struct module_tracker *tracker, const char *module, uint64_t now)
{
    uint64_t since = tracker->last_change ? now : 0;
    uint64_t *copy = arena_copy(tracker->arrivals.arena, &since, sizeof since);
    *table_slot(&tracker->arrivals, module, strlen(module)) = copy;
}

bool module_tracker_update(struct module_tracker *tracker)
{
    char uevent[UEVENT_SIZE];
    bool has_changed = false;
    while (uevents_read(tracker->socket, uevent)) {
        uint64_t now = clock_ns(CLOCK_MONOTONIC);
        if (!*uevent)
            tracker->last_overflow = now;
        else if (starts_with(uevent, added))
            note_arrival(tracker, uevent + strlen(added), now);
        else if (!starts_with(uevent, removed))
            continue;
        tracker->last_change = now;
        has_changed = true;
    }
    return has_changed;
}

/* The kernel sends a module's uevent only once the module has started. */
static bool is_starting(const struct module_tracker *tracker, const char *module)
{
    struct arena arena = { .escape = tracker->arrivals.arena->escape };
    struct text state = { .arena = &arena };
    text_read_file(&state, AT_FDCWD, arena_printf(&arena, "/sys/module/%s/initstate", module), 64);
    bool is_coming = starts_with(text_string(&state), "coming");
    arena_free(&arena);
    return is_coming;
}

bool module_tracker_trusts(const struct module_tracker *tracker, const char *module, uint64_t time)
{
    if (!tracker->last_change)
        return true;
    if (is_generated_code(module))
        return time > tracker->last_change;
    const uint64_t *since = table_get(&tracker->arrivals, module, strlen(module));
    if (time < tracker->last_overflow || (since && time < *since))
        return false;
    return !is_starting(tracker, module);
}
