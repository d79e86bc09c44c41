/* The kernel tells of each fork, exec and mapping of code in the rings of an event that counts
 * nothing. */
#include "runtime/kernel/follower.h"

#include "runtime/base/clock.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { RING_SIZE = 256 << 10 };

static size_t mapped_size(void)
{
    return (size_t)getpagesize() + round_up(RING_SIZE, (size_t)getpagesize());
}

/* Returns 0 or an errno. */
static int open_ring(struct follower *follower, int cpu)
{
    pid_t root = follower->root;
    struct kernel *kernel = follower->kernel;
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof event,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .inherit = root != 0,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = 1,
    };
    int fd = kernel_own(kernel, (int)syscall(SYS_perf_event_open, &event, root ? root : -1, cpu, -1,
                                             PERF_FLAG_FD_CLOEXEC));
    if (fd < 0)
        return fd == -ENODEV ? 0 : -fd;
    vec_reserve(kernel->arena, &follower->rings, follower->rings.count + 1);
    void *ring = mmap(NULL, mapped_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED)
        return errno;
    vec_push(kernel->arena, &follower->rings, ring);
    struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };
    return epoll_ctl(follower->news, EPOLL_CTL_ADD, fd, &wanted) ? errno : 0;
}

void follower_start(struct follower *follower, pid_t root, bool has_descendants)
{
    static struct perf_event timed = { .sample_type = PERF_SAMPLE_TIME, .ends_in_id = true };
    struct kernel *kernel = follower->kernel;
    int problem = 0;
    follower->only = has_descendants ? 0 : root;
    follower->layout.arena = kernel->arena;
    vec_push(kernel->arena, &follower->layout.events, &timed);
    follower->news = kernel_own(kernel, epoll_create1(EPOLL_CLOEXEC));
    /* Only a process that has no other thread yet can hand its event on to all of them. */
    follower->root = has_descendants ? root : 0;
    for (int cpu = 0; !problem && cpu < libbpf_num_possible_cpus(); cpu++)
        problem = open_ring(follower, cpu);
    if (problem)
        notices_say(follower->notices,
                    "user frames of new programs will have no names: the kernel does not tell what "
                    "they map (%s); that needs CAP_PERFMON, and room under `ulimit -l`",
                    strerror(problem));
    mappings_read(follower->processes, root, 0);
}

struct news {
    uint64_t time;
    const uint8_t *bytes;
};

typedef VEC(struct news) news_list;

static void copy_out(const struct perf_event_mmap_page *ring, uint64_t position, void *to,
                     size_t size)
{
    const uint8_t *data = (const uint8_t *)ring + ring->data_offset;
    size_t start = (size_t)(position % ring->data_size), first = (size_t)ring->data_size - start;
    first = first < size ? first : size;
    memcpy(to, data + start, first);
    memcpy((uint8_t *)to + first, data, size - first);
}

/* What came after `now` is left, since its cause may be in a ring that has been read already. */
static void empty_ring(struct perf_event_mmap_page *ring, uint64_t now, struct arena *arena,
                       news_list *list)
{
    uint64_t head = *(volatile __u64 *)&ring->data_head, tail = ring->data_tail, time;
    struct perf_event_header header;
    __sync_synchronize();
    for (; tail < head; tail += header.size) {
        copy_out(ring, tail, &header, sizeof header);
        copy_out(ring, tail + header.size - sizeof time, &time, sizeof time);
        if (time > now)
            break;
        uint8_t *bytes = arena_alloc(arena, 1, header.size);
        copy_out(ring, tail, bytes, header.size);
        vec_push(arena, list, (struct news){ time, bytes });
    }
    __sync_synchronize();
    *(volatile __u64 *)&ring->data_tail = tail;
}

static int by_time(const void *left, const void *right)
{
    const struct news *a = left, *b = right;
    return (a->time > b->time) - (a->time < b->time);
}

static void recover(struct follower *follower, uint64_t time)
{
    if (!follower->has_lost)
        notices_say(follower->notices, "programs started faster than they could be followed, so "
                                       "some user frames may have no name; trace fewer processes");
    follower->has_lost = true;
    mappings_read(follower->processes, follower->only, time);
}

void follower_update(struct follower *follower)
{
    struct epoll_event ignored[64];
    struct arena arena = { .escape = follower->processes->arena->escape };
    news_list list = { 0 };
    while (epoll_wait(follower->news, ignored, ARRAY_LENGTH(ignored), 0) == ARRAY_LENGTH(ignored))
        ;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    vec_each (ring, &follower->rings)
        empty_ring(*ring, now, &arena, &list);
    if (list.count)
        qsort(list.items, list.count, sizeof *list.items, by_time);
    vec_each (news, &list) {
        struct perf_record record = { .time = news->time };
        if (!perf_parse(&follower->layout, news->bytes, &record))
            continue;
        if (record.kind == PERF_LOSS)
            recover(follower, record.time);
        else if (follower->only && record.pid != (uint32_t)follower->only)
            continue;
        if (record.kind == PERF_MAPPING)
            mappings_add(follower->processes, record.pid, record.time, &record.mapping);
        else if (record.kind == PERF_NAME && record.name.is_exec)
            processes_exec(follower->processes, record.pid, record.time);
        else if (record.kind == PERF_FORK && record.pid != record.parent.pid)
            processes_fork(follower->processes, record.parent.pid, record.pid, record.time);
    }
    arena_free(&arena);
}

/* A task's events outlast a CPU's absence, and a CPU's own do not. */
void follower_add_cpu(struct follower *follower, int cpu)
{
    if (!follower->kernel || follower->root || open_ring(follower, cpu))
        return;
    follower_update(follower);
    mappings_read(follower->processes, follower->only, clock_ns(CLOCK_MONOTONIC));
}

void follower_close(struct follower *follower)
{
    while (follower->rings.count)
        munmap(follower->rings.items[--follower->rings.count], mapped_size());
}
