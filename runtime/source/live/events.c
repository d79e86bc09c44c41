/* The kernel runs the handlers by itself. This starts the command, keeps up with modules, processes
 * and CPUs, and watches for a reason to stop. */
#include "runtime/base/clock.h"
#include "runtime/source/live/internal.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

enum { STOP_REQUESTED, COMMAND_ENDED, PROCESS_ENDED, MODULES, MMAPS, WALKS, CPUS, WATCHED };

/* -1 stands for one that is not in use. */
static void list_watched(const struct live_source *live, int fds[WATCHED])
{
    fds[STOP_REQUESTED] = live->base.stop;
    fds[COMMAND_ENDED] = live->command.pid ? live->command.ended : -1;
    fds[PROCESS_ENDED] = live->scope.endings;
    fds[MODULES] = live_symbols_module_descriptor(live->symbols);
    fds[MMAPS] = live_symbols_mmap_descriptor(live->symbols);
    fds[WALKS] = walks_descriptor(live->walks);
    fds[CPUS] = live->cpu_uevents;
}

size_t live_descriptors(const struct source *source, int fds[MOST_SOURCE_DESCRIPTORS])
{
    int watched[WATCHED];
    size_t count = 0;
    list_watched(live_of(source), watched);
    for (size_t i = 0; i < WATCHED; i++)
        if (watched[i] >= 0)
            fds[count++] = watched[i];
    return count;
}

bool live_is_interrupted(const struct source *source)
{
    return poll(&(struct pollfd){ .fd = source->stop, .events = POLLIN }, 1, 0) > 0;
}

int live_release(struct source *source, bool has_work, struct kl_error *error)
{
    struct live_source *live = live_of(source);
    live->is_released = true;
    live->has_nothing_to_do = !has_work && !live->command.pid;
    if (providers_iterate(&live->providers, error))
        return -1;
    if (live->has_nothing_to_do)
        return 0;
    if (live->providers.cpu_events.count || live_symbols_mmap_descriptor(live->symbols) >= 0)
        live->cpu_uevents = uevents_open(live->kernel, UEVENTS_OF_CPUS);
    live_note_work(live);
    if (command_start(&live->command, error))
        return -1;
    if (source->options->started)
        source->options->started(source->options->context);
    return 0;
}

static void resume_cpu(struct live_source *live, int cpu)
{
    int problem = providers_resume(&live->providers, cpu);
    live_symbols_add_cpu(live->symbols, cpu);
    if (problem && problem != ENODEV)
        notices_say(live->base.notices,
                    "CPU %d came online, but cannot be sampled (%s); start again to include it",
                    cpu, strerror(problem));
    else if (!problem && live->providers.cpu_events.count)
        notices_say(live->base.notices, "CPU %d came online, and is sampled from now on", cpu);
}

static void resume_cpus(struct live_source *live)
{
    static const char online[] = "online@/devices/system/cpu/cpu";
    char line[UEVENT_SIZE];
    while (uevents_read(live->cpu_uevents, line)) {
        if (starts_with(line, online))
            resume_cpu(live, (int)strtol(line + strlen(online), NULL, 10));
        else if (!*line)
            notices_say(
                live->base.notices,
                "CPUs came online faster than they could be followed, so some may not be sampled");
    }
}

static enum source_step check_watched(struct live_source *live, struct kl_error *error)
{
    int fds[WATCHED];
    struct pollfd watched[WATCHED];
    list_watched(live, fds);
    for (size_t i = 0; i < WATCHED; i++)
        watched[i] = (struct pollfd){ .fd = fds[i], .events = POLLIN };
    if (poll(watched, WATCHED, 0) < 0 && errno != EINTR) {
        kernel_refusal(error, errno, "wait");
        return SOURCE_FAILED;
    }
    /* A perf ring is readable only to the first poll, which was the one that woke us. */
    live_symbols_update(live->symbols);
    walks_update(live->walks);
    if (watched[CPUS].revents)
        resume_cpus(live);
    live_drop_ended(live);
    live->saw_command_end = watched[COMMAND_ENDED].revents != 0;
    if (live->saw_command_end || watched[STOP_REQUESTED].revents || scope_has_ended(&live->scope))
        return SOURCE_ENDED;
    return SOURCE_IDLE;
}

enum source_step live_next(struct source *source, uint64_t *time, struct kl_error *error)
{
    struct live_source *live = live_of(source);
    enum source_step step = SOURCE_ENDED;
    /* Asked to stop while attaching, we do not start at all. */
    if (!live->is_released)
        step = live_is_interrupted(source) ? SOURCE_CANCELLED : SOURCE_IDLE;
    else if (!live->has_nothing_to_do)
        step = check_watched(live, error);
    *time = clock_ns(CLOCK_MONOTONIC);
    return step;
}
