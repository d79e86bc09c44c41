/* Decides which of a process's files to believe, and when to read them. */
#include "plugin/symbols/jit.h"

#include "plugin/symbols/user_file.h"
#include "runtime/base/clock.h"
#include "runtime/base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MILLISECOND = 1000000 };
/* Bytes: of one program's files, and of the memory of all programs. */
enum { MOST_READ_AHEAD = 64 << 20, MOST_HELD_AHEAD = 128 << 20, MOST_HELD = 1 << 30 };

/* Their lives */

struct jit *jit_new(struct jits *jits, uint32_t pid, uint64_t began)
{
    vec_reserve(jits->arena, &jits->all, jits->all.count + 1);
    struct jit *jit = calloc(1, sizeof *jit);
    if (!jit)
        arena_exhausted(jits->arena);
    jit->jits = jits;
    jit->pid = pid;
    jit->began = began;
    jit->home = jit_home_of(pid);
    jit->may_have_changed = true;
    jit->memory.escape = jits->arena->escape;
    jit->map.file = (struct jit_file){ .fd = -1, .index.buckets.arena = &jit->memory };
    jit->dump.file = jit->map.file;
    jits->bytes += sizeof *jit;
    return jits->all.items[jits->all.count++] = jit;
}

static void close_map(struct jit *jit)
{
    if (jit->map.file.fd >= 0)
        close(jit->map.file.fd);
    jit->map.file.fd = -1;
}

void jit_rest(struct jit *jit)
{
    if (!jit->may_have_changed)
        close_map(jit);
}

void jit_seal(struct jit *jit)
{
    jit->is_sealed = jit->has_ended = true;
    close_map(jit);
    jit_home_close(&jit->home);
}

static bool lacks_map(const struct jit *jit)
{
    return !jit->map.file.index.count && !jit->dump.file.index.count && !jit->has_said_why;
}

static void free_jit(struct jit *jit)
{
    struct jits *jits = jit->jits;
    if (jit->unnamed_stacks && lacks_map(jit)) {
        jits->unnamed_stacks += jit->unnamed_stacks;
        jits->unnamed_pid = jit->pid;
    }
    jit_seal(jit);
    jits->bytes -= sizeof *jit + jit->memory.total;
    arena_free(&jit->memory);
    free(jit);
}

void jits_prune(struct jits *jits)
{
    size_t kept = 0;
    vec_each (jit, &jits->all) {
        if ((*jit)->is_kept)
            jits->all.items[kept++] = *jit;
        else
            free_jit(*jit);
    }
    jits->all.count = kept;
}

void jits_close(struct jits *jits)
{
    while (jits->all.count)
        free_jit(jits->all.items[--jits->all.count]);
}

void jits_report(const struct jits *jits)
{
    enum { TOLERATED_ONE_IN = 20 };
    uint64_t total = jits->unnamed_stacks, most = 0;
    uint32_t pid = jits->unnamed_pid;
    vec_each (each, &jits->all) {
        uint64_t stacks = lacks_map(*each) ? (*each)->unnamed_stacks : 0;
        total += stacks;
        if (stacks > most) {
            most = stacks;
            pid = (*each)->pid;
        }
    }
    if (total > jits->stacks / TOLERATED_ONE_IN)
        notices_say(jits->notices,
                    "process %" PRIu32 " ran generated code, but wrote no perf map to name it; "
                    "start node with --perf-basic-prof, or Java with -XX:+PreserveFramePointer "
                    "and run `jcmd PID Compiler.perfmap` while it is traced",
                    pid);
}

/* Their files */

bool is_jitdump_path(const char *path)
{
    return starts_with(base_name(path), "jit-") && ends_with(path, ".dump");
}

void jit_use_dump(struct jit *jit, int fd)
{
    struct stat old, new;
    if (jit->dump.file.fd >= 0 && !fstat(jit->dump.file.fd, &old) && !fstat(fd, &new) &&
        old.st_dev == new.st_dev && old.st_ino == new.st_ino)
        return;
    jit->dump = (struct jitdump){ .file = { .fd = fd, .index = jit->dump.file.index } };
    if (fd < 0)
        jit->dump.file.problem = "was not found, so its names are left out";
    jit->dump_size = 0;
    jit->may_have_changed = true;
}

static bool is_same_home(const struct jit_home *a, const struct jit_home *b)
{
    return a->pid == b->pid && a->device == b->device && a->inode == b->inode;
}

void jit_take_up_home(struct jit *jit, uint64_t began)
{
    jit->has_home = jit->may_have_changed = true;
    vec_each (each, &jit->jits->all) {
        struct jit *earlier = *each;
        if (earlier == jit || !earlier->has_home || !is_same_home(&earlier->home, &jit->home))
            continue;
        jit_seal(earlier);
        if (earlier->map_state.inode && earlier->map_state.modified < began) {
            jit->map_state = earlier->map_state;
            jit->map.file.position = earlier->map.file.position;
            jit->map.lines = earlier->map.lines;
        }
    }
}

static const char *const foreign = "belongs to another user than the process";

static const char *distrust(const struct jit *jit, const struct stat *status)
{
    if (S_ISLNK(status->st_mode) || (S_ISREG(status->st_mode) && status->st_nlink > 1))
        return "is a link";
    if (!S_ISREG(status->st_mode))
        return "is not a regular file";
    return jit_home_has_user(&jit->home, status->st_uid) ? NULL : foreign;
}

/* Anyone can write to /tmp, so the file is judged by a handle that opens nothing. A map that is
 * open stays so if it is deleted, or if what takes its place cannot be believed. */
static void open_map(struct jit *jit)
{
    char path[JIT_PATH_SIZE];
    struct stat status, old;
    int handle = open(jit_home_map(&jit->home, path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (handle < 0)
        return;
    if (fstat(handle, &status) || (jit->map.file.fd >= 0 && !fstat(jit->map.file.fd, &old) &&
                                   old.st_dev == status.st_dev && old.st_ino == status.st_ino)) {
        close(handle);
        return;
    }
    snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
    jit->refusal = distrust(jit, &status);
    int fd = jit->refusal ? -1 : user_file_try(path, 0, &status);
    close(handle);
    if (fd >= 0) {
        close_map(jit);
        jit->map.file.fd = fd;
    } else if (!jit->refusal) {
        jit->refusal = "cannot be read";
    }
}

/* Of the first and the last bytes before the position. */
static uint64_t take_fingerprint(const struct jit_file *file)
{
    enum { PART = 4096 };
    char bytes[PART];
    size_t size = file->position < PART ? (size_t)file->position : PART;
    uint64_t starts[] = { 0, file->position - size }, fingerprint = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(starts); i++) {
        ssize_t length = pread(file->fd, bytes, size, (off_t)starts[i]);
        fingerprint = fingerprint << 32 | hash_bytes(bytes, length > 0 ? (size_t)length : 0);
    }
    return fingerprint;
}

/* A file's time tells when its new functions came, as nearly as it is read in time. */
static struct jit_reading begin_reading(struct jit *jit, const struct stat *status)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC), wall = clock_ns(CLOCK_REALTIME);
    uint64_t age = wall > modified_at(status) ? wall - modified_at(status) : 0;
    uint64_t written_at = age < now ? now - age : 0;
    jit->last_written_at =
        written_at > jit->last_written_at ? written_at : jit->last_written_at + 1;
    return (struct jit_reading){ .size = (uint64_t)status->st_size,
                                 .written_at = jit->last_written_at,
                                 .now = jit->jits->is_of_this_boot ? now : UINT64_MAX,
                                 .wants_lines = jit->jits->wants_lines };
}

/* The times of files come from a clock that lags by up to a tick. */
static bool is_older_than_process(const struct jit *jit, const struct stat *status)
{
    enum { LONGEST_TICK = 10 * MILLISECOND };
    /* Some file systems keep only seconds. */
    uint64_t lag = LONGEST_TICK + (status->st_mtim.tv_nsec ? 0 : 1000 * (uint64_t)MILLISECOND);
    return modified_at(status) + lag < jit->home.started;
}

/* Of a map that an earlier process left, only what is added later is believed. */
static void read_map(struct jit *jit, const struct stat *status)
{
    struct jit_file *file = &jit->map.file;
    const struct map_state *old = &jit->map_state;
    struct map_state new = { status->st_dev, status->st_ino, (uint64_t)status->st_size,
                             modified_at(status), take_fingerprint(file) };
    if (!memcmp(old, &new, sizeof new))
        return;
    bool was_appended_to = new.device == old->device &&new.inode ==
                           old->inode &&new.size > old->size &&new.fingerprint == old->fingerprint;
    if (!was_appended_to)
        perf_map_rewind(&jit->map);
    if (is_older_than_process(jit, status)) {
        file->position = new.size;
        jit->refusal = "is older than the process";
    } else {
        jit->refusal = NULL;
        jit->bytes_read += new.size - file->position;
        perf_map_read(&jit->map, begin_reading(jit, status));
    }
    new.fingerprint = take_fingerprint(file);
    jit->map_state = new;
}

static void read_dump(struct jit *jit, const struct stat *status)
{
    struct jit_file *file = &jit->dump.file;
    uint64_t size = (uint64_t)status->st_size;
    /* A jitdump that shrinks has become that of another process. */
    file->is_given_up |= size < jit->dump_size;
    jit->dump_size = size;
    if (file->is_given_up || size <= file->position)
        return;
    if (!jit_home_has_user(&jit->home, status->st_uid)) {
        file->problem = "is not used, because it belongs to another user than the process";
        return;
    }
    uint64_t before = file->position;
    if (!before)
        file->problem = NULL;
    jitdump_read(&jit->dump, begin_reading(jit, status));
    jit->bytes_read += file->position - before;
}

static uint64_t unread_bytes(const struct jit_file *file, const struct stat *status)
{
    uint64_t size = (uint64_t)status->st_size;
    return size >= file->position ? size - file->position : size;
}

static void read_files(struct jit *jit, bool is_ahead, uint64_t until)
{
    struct jits *jits = jit->jits;
    struct stat map = { 0 }, dump = { 0 };
    if (!jit->has_home || jit->is_sealed)
        return;
    open_map(jit);
    bool has_map = jit->map.file.fd >= 0 && !fstat(jit->map.file.fd, &map);
    bool has_dump = jit->dump.file.fd >= 0 && !fstat(jit->dump.file.fd, &dump);
    uint64_t unread = unread_bytes(&jit->map.file, &map) + unread_bytes(&jit->dump.file, &dump);
    jit->may_have_changed =
        is_ahead && (jit->bytes_read + unread > MOST_READ_AHEAD || jits->bytes > MOST_HELD_AHEAD ||
                     (has_map && modified_at(&map) > until));
    if (jit->may_have_changed)
        return;
    jit->checked_at = clock_ns(CLOCK_MONOTONIC);
    if (jits->bytes > MOST_HELD && unread) {
        jit->refusal = "would not fit in memory beside those of other processes";
        return;
    }
    size_t bytes = jit->memory.total;
    if (has_map)
        read_map(jit, &map);
    if (has_dump)
        read_dump(jit, &dump);
    jits->bytes += jit->memory.total - bytes;
}

void jit_read_ahead(struct jit *jit, uint64_t until)
{
    read_files(jit, true, until);
}

/* Not every write is told of. A process that rewrites a large map is looked at less often, so that
 * it cannot take all of the tracer's time. */
static void catch_up(struct jit *jit)
{
    enum { PERIOD = 10 * MILLISECOND, BUSY_PERIOD = 1000 * MILLISECOND };
    uint64_t waited = clock_ns(CLOCK_MONOTONIC) - jit->checked_at;
    bool is_busy =
        jit->bytes_read > (uint64_t)MOST_READ_AHEAD + jit->map_state.size + jit->dump_size;
    if (is_busy && !jit->has_ended && waited < BUSY_PERIOD)
        return;
    if (!jit->may_have_changed && waited < PERIOD)
        return;
    read_files(jit, false, UINT64_MAX);
    jit->checked_at = clock_ns(CLOCK_MONOTONIC);
    if (jit->has_ended)
        jit_rest(jit);
}

/* Their names */

static void say_problem(struct jit *jit)
{
    const struct notices *notices = jit->jits->notices;
    const struct jit_file *dump = &jit->dump.file;
    const char *hint = jit->refusal == foreign ? jit->distrust_hint : NULL;
    if (jit->has_said_why)
        return;
    jit->has_said_why = true;
    if (dump->problem)
        notices_say(notices, "the jitdump of process %" PRIu32 " %s", jit->pid, dump->problem);
    else if (jit->refusal && !dump->index.count)
        notices_say(notices,
                    "/tmp/perf-%" PRIu32 ".map of process %" PRIu32 " is not used, because it %s",
                    jit->home.pid, jit->pid, hint ? hint : jit->refusal);
    else if (jit->map.file.problem)
        notices_say(notices, "/tmp/perf-%" PRIu32 ".map of process %" PRIu32 " %s", jit->home.pid,
                    jit->pid, jit->map.file.problem);
    else
        jit->has_said_why = false;
}

static const struct jit_function *find_own(const struct jit *jit, uint64_t address, uint64_t time)
{
    const struct jit_function *function = jit_index_find(&jit->dump.file.index, address, time);
    return function ? function : jit_index_find(&jit->map.file.index, address, time);
}

static uint64_t time_in_parent(const struct jit *jit, uint64_t time)
{
    return jit->began && jit->began < time ? jit->began : time;
}

const struct jit_function *jit_find(struct jit *jit, uint64_t address, uint64_t time)
{
    for (; jit; time = time_in_parent(jit, time), jit = jit->parent) {
        catch_up(jit);
        say_problem(jit);
        const struct jit_function *function = find_own(jit, address, time);
        if (function)
            return function;
    }
    return NULL;
}

const struct jit_function *jit_find_python(struct jit *jit, uint64_t address, uint64_t time)
{
    bool has_python = false;
    for (struct jit *each = jit; each && !has_python; each = each->parent) {
        catch_up(each);
        has_python = each->map.file.index.has_python || each->dump.file.index.has_python;
    }
    const struct jit_function *function = has_python ? jit_find(jit, address, time) : NULL;
    return function && jit_function_is_python(function) ? function : NULL;
}

uint64_t jit_epoch(struct jit *jit, uint64_t time)
{
    const uint64_t multiplier = 0x9e3779b97f4a7c15;
    uint64_t epoch = (uintptr_t)jit;
    for (; jit; time = time_in_parent(jit, time), jit = jit->parent) {
        const struct jit_index *indexes[] = { &jit->map.file.index, &jit->dump.file.index };
        catch_up(jit);
        for (size_t i = 0; i < ARRAY_LENGTH(indexes); i++)
            epoch = (epoch * multiplier + indexes[i]->count) * multiplier +
                    jit_index_epoch(indexes[i], time);
    }
    return epoch;
}
