/* Learns what processes map while they run, and opens those files before they can go away. */
#ifndef KERNEL_FOLLOWER_H
#define KERNEL_FOLLOWER_H

#include "plugin/symbols/processes.h"
#include "runtime/kernel/kernel.h"

struct follower {
    struct kernel *kernel; /* NULL until it is started */
    struct processes *processes;
    const struct notices *notices;
    int news;   /* readable when there is some, or -1 */
    pid_t root; /* whose events its descendants inherit, or 0 if the rings see every task */
    pid_t only; /* the one process that matters, or 0 */
    VEC(struct perf_event_mmap_page *) rings;
    struct perf_file layout; /* of the records */
    bool has_lost;
};

/* Set the first three fields before. With `root`, only that process is followed, and with
 * `has_descendants` those too. */
void follower_start(struct follower *follower, pid_t root, bool has_descendants);
/* For one that has come online. Does nothing unless it was started. */
void follower_add_cpu(struct follower *follower, int cpu);
/* Takes in all that has happened until now. */
void follower_update(struct follower *follower);
void follower_close(struct follower *follower);

/* mappings.c */
void mappings_add(struct processes *processes, uint32_t pid, uint64_t time,
                  const struct perf_mapping *mapping);
/* From /proc, for one process, or with 0 for all. */
void mappings_read(struct processes *processes, pid_t pid, uint64_t time);

#endif
