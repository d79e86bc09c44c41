/* Why no event came from the traced tasks. A reason is given only if it was seen to hold. */
#include "runtime/base/suggest.h"
#include "runtime/source/live/internal.h"

#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <time.h>
#include <unistd.h>

/* The event is about one task, but mostly fires in another or in an interrupt. */
static const char *const foreign_events[] = {
    "sched_waking",     "sched_wakeup",        "sched_migrate_task",     "sched_stat_wait",
    "sched_stat_sleep", "sched_stat_iowait",   "sched_stat_blocked",     "sched_process_free",
    "try_to_wake_up",   "ttwu_do_*",           "block_*_complete",       "block_io_done",
    "block_rq_error",   "blk_account_io_done", "blk_mq_end_request",     "blk_update_request",
    "bio_endio",        "nvme_complete_rq",    "scsi_dispatch_cmd_done", "mmc_request_done",
    "*timer_expire_*",  "tcp_retransmit_skb",
};

bool live_fires_in_other_tasks(const struct attach_point *point)
{
    /* A script that has picked its functions knows where they run. */
    if (point->probe->only)
        return false;
    const char *colon = strrchr(point->name, ':');
    if (point->type->is_in_user_space || !colon)
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(foreign_events); i++)
        if (!fnmatch(foreign_events[i], colon + 1, 0))
            return true;
    return false;
}

static struct work_done measure_work(const struct scope *scope)
{
    struct work_done work = { .is_known = true };
    vec_each (task, &scope->chosen) {
        struct process_facts facts;
        struct timespec time;
        clockid_t clock;
        if (!procfs_facts(task->process, &facts) || clock_getcpuclockid(task->process, &clock) ||
            clock_gettime(clock, &time))
            return (struct work_done){ 0 };
        work.cpu_ns += (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
        work.faults_of_children += facts.faults_of_children;
    }
    return work;
}

void live_note_work(struct live_source *live)
{
    live->work_before = measure_work(&live->scope);
}

static bool have_common_id(const pid_list *some, const pid_list *others)
{
    vec_each (id, some)
        if (pid_list_has(others, *id))
            return true;
    return false;
}

/* A command starts in our own cgroup. */
static const char *blame_cgroups(struct live_source *live)
{
    struct arena *arena = live->base.arena;
    const struct scope *scope = &live->scope;
    if (!scope->cgroups.count)
        return NULL;
    pid_list members = scope_cgroup_threads(scope, arena);
    if (scope->has_command) {
        return pid_list_has(&members, getpid()) ? NULL
                                                : "the command did not start in that cgroup; to "
                                                  "trace the cgroup while a command "
                                                  "runs, give -c 'COMMAND' in place of `--`";
    }
    if (!members.count)
        return "that cgroup has no process";
    pid_list family = scope_family_threads(scope, arena);
    if (family.count && !have_common_id(&family, &members))
        return "no thread that -p chooses is in that cgroup; leave out -p or --cgroup";
    return NULL;
}

static const char *blame_comms(struct live_source *live)
{
    struct arena *arena = live->base.arena;
    const struct selection *selection = &live->base.selection;
    if (!selection->comms.count || live->scope.has_command)
        return NULL;
    struct suggestion nearest = { .wanted = selection->comms.items[0] };
    pid_list all = procfs_processes(arena);
    vec_each (process, &all) {
        struct process_facts *facts = arena_new(arena, struct process_facts);
        if (!procfs_facts(*process, facts))
            continue;
        if (selection_has_comm(selection, facts->comm))
            return scope_threads(&live->scope, arena).count
                       ? NULL
                       : "the other options choose no process of that name";
        suggestion_offer(&nearest, facts->comm);
    }
    if (nearest.best)
        return arena_printf(arena, "no running process has that name; did you mean `%s`?",
                            nearest.best);
    return "no running process has that name; `ps -eo comm` lists the names";
}

static const char *blame_children(struct live_source *live, const struct work_done *work)
{
    struct arena *arena = live->base.arena;
    pid_list chosen = scope_chosen_processes(&live->scope, arena);
    pid_list descendants = procfs_descendants(arena, &chosen);
    size_t count = descendants.count;
    if (pid_list_has(&descendants, getpid()))
        count--;
    if (count)
        return arena_printf(arena, "-p leaves out %s; add --children",
                            count_with_noun(arena, count, "descendant"));
    if (work->is_known && work->faults_of_children != live->work_before.faults_of_children)
        return "-p leaves out the children that ran meanwhile; add --children";
    return NULL;
}

static const char *blame_threads(struct live_source *live)
{
    vec_each (task, &live->scope.chosen)
        if (task->id != task->process)
            return arena_printf(live->base.arena,
                                "%d is one thread; -p %d traces all of its process", (int)task->id,
                                (int)task->process);
    return NULL;
}

static const char *blame_chosen(struct live_source *live, bool may_fire_elsewhere)
{
    if (!live->scope.chosen.count)
        return NULL;
    bool is_one = live->scope.chosen.count == 1, has_children = live->base.selection.has_children;
    struct work_done work = measure_work(&live->scope);
    work.is_known = work.is_known && live->work_before.is_known;
    const char *reason = may_fire_elsewhere ? blame_threads(live) : NULL;
    if (!reason && may_fire_elsewhere && !has_children)
        reason = blame_children(live, &work);
    if (reason)
        return reason;
    if (scope_has_ended(&live->scope))
        return arena_printf(live->base.arena, "%s ended first%s", is_one ? "it" : "they",
                            may_fire_elsewhere && !has_children
                                ? ", and children are traced only with --children"
                                : "");
    if (work.is_known && work.cpu_ns == live->work_before.cpu_ns && !has_children)
        return is_one ? "it was idle, and used no CPU time"
                      : "they were idle, and used no CPU time";
    return NULL;
}

static bool is_32_bit_program(const char *path)
{
    unsigned char identity[EI_NIDENT];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_read = read(fd, identity, sizeof identity) == sizeof identity;
    close(fd);
    return is_read && !memcmp(identity, ELFMAG, SELFMAG) && identity[EI_CLASS] == ELFCLASS32;
}

static bool has_point(const struct live_source *live,
                      bool (*is_wanted)(const struct attach_point *))
{
    vec_each (program, &live->backend.base.image->programs)
        if (!program->point->probe->is_internal && is_wanted(program->point))
            return true;
    return false;
}

static bool is_system_call(const struct attach_point *point)
{
    return starts_with(point->name, "tracepoint:syscalls:");
}

static bool is_breakpoint(const struct attach_point *point)
{
    return point->type->is_in_user_space;
}

static const char *blame_word_size(struct live_source *live)
{
    const char *program = live->scope.has_command ? live->command.program : NULL;
    if (live->scope.chosen.count && live->base.traced_pid)
        program = arena_printf(live->base.arena, "/proc/%d/exe",
                               (int)procfs_live_thread(live->base.traced_pid));
    if (program && kernel_word_size(live->kernel) == 8 && has_point(live, is_system_call) &&
        is_32_bit_program(program))
        return "it is a 32-bit program, whose calls tracepoint:syscalls does not see; "
               "tracepoint:raw_syscalls:sys_enter does";
    return NULL;
}

const char *live_explain_silence(struct source *source, bool has_fired_elsewhere)
{
    struct live_source *live = live_of(source);
    const char *reason = blame_cgroups(live);
    reason = reason ? reason : blame_comms(live);
    reason = reason ? reason : blame_word_size(live);
    /* Other processes may have had no breakpoint to hit. */
    return reason ? reason
                  : blame_chosen(live, has_fired_elsewhere || has_point(live, is_breakpoint));
}
