/* Only a kprobe that is defined in tracefs can wait for its module, and be set again each time that
 * is loaded. No descriptor owns such a definition. One that a killed tracer leaves does nothing,
 * and the next tracer that makes one removes it. */
#include "runtime/kernel/kernel.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define GROUP_PREFIX "kprobe_lua_"

/* Makes no allocation, since it also runs while the kernel's handle is closed. */
static void remove_event(struct kernel *kernel, const char *event, int length)
{
    char line[128];
    snprintf(line, sizeof line, "-:%.*s\n", length, event);
    tracefs_append(kernel, "kprobe_events", line);
}

static void remove_leftovers(struct kernel *kernel)
{
    struct text listing = { .arena = kernel->arena };
    tracefs_read(kernel, "kprobe_events", &listing);
    for (const char *at = text_string(&listing); (at = strstr(at, ":" GROUP_PREFIX));) {
        at += strlen(":");
        pid_t owner = (pid_t)strtol(at + strlen(GROUP_PREFIX), NULL, 10);
        if (owner > 0 && kill(owner, 0) && errno == ESRCH)
            remove_event(kernel, at, (int)strcspn(at, " \n"));
    }
}

static void remove_all(struct kernel *kernel)
{
    vec_each (event, &kernel->kprobe_events)
        remove_event(kernel, *event, (int)strlen(*event));
    kernel->kprobe_events.count = 0;
}

int kernel_define_kprobe(struct kernel *kernel, const char *place, bool is_return, unsigned *id)
{
    if (!kernel->kprobe_events.count)
        remove_leftovers(kernel);
    kernel->remove_kprobes = remove_all;
    const char *event = arena_printf(kernel->arena, GROUP_PREFIX "%d/probe_%zu", (int)getpid(),
                                     kernel->kprobe_events.count);
    vec_push(kernel->arena, &kernel->kprobe_events, event);
    int problem = tracefs_append(
        kernel, "kprobe_events",
        arena_printf(kernel->arena, "%c:%s %s\n", is_return ? 'r' : 'p', event, place));
    struct text number = { .arena = kernel->arena };
    if (!problem)
        problem = tracefs_read(kernel, arena_printf(kernel->arena, "events/%s/id", event), &number);
    *id = (unsigned)strtoul(text_string(&number), NULL, 10);
    return problem;
}
