/* Finds the file behind a running process's mapping, in whatever container that is. */
#include "runtime/kernel/follower.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

/* The process may be gone already, but its ancestors often have the same root. The inode shows
 * whether a path leads to the same file. */
static int open_mapped(const struct processes *processes, uint32_t *pid,
                       const struct perf_mapping *mapping, struct stat *status)
{
    enum { MOST_ANCESTORS = 8 };
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, *pid,
             mapping->start, mapping->start + mapping->size);
    int fd = user_file_try(path, mapping->inode, status);
    for (int i = 0; fd < 0 && *pid && i < MOST_ANCESTORS; i++) {
        snprintf(path, sizeof path, "/proc/%" PRIu32 "/root%s", *pid, mapping->path);
        if ((fd = user_file_try(path, mapping->inode, status)) < 0)
            *pid = processes_parent(processes, *pid);
    }
    return fd < 0 ? user_file_try(mapping->path, mapping->inode, status) : fd;
}

/* Ours is the same, unless only one of the two processes has 32 bits. */
static int copy_vdso(const struct perf_mapping *mapping, struct stat *status)
{
    unsigned long own = getauxval(AT_SYSINFO_EHDR);
    if (!own || (mapping->start > UINT32_MAX) != (own > UINT32_MAX))
        return -1;
    int fd = memfd_create("vdso", MFD_CLOEXEC);
    const void *image = (const void *)own; /* NOLINT(performance-no-int-to-ptr) */
    if (fd < 0 || (write(fd, image, (size_t)mapping->size) > 0 && !fstat(fd, status)))
        return fd;
    close(fd);
    return -1;
}

static struct user_file *vdso_file(struct processes *processes, const struct perf_mapping *mapping)
{
    bool is_wide = mapping->start > UINT32_MAX;
    struct user_file *file = processes_file(processes, &is_wide, sizeof is_wide);
    if (!file->path) {
        file->path = "[vdso]";
        file->fd = copy_vdso(mapping, &file->status);
    }
    return file;
}

static struct user_file *find_file(struct processes *processes, uint32_t pid,
                                   const struct perf_mapping *mapping)
{
    static const char deleted[] = " (deleted)";
    struct stat status;
    int fd = open_mapped(processes, &pid, mapping, &status);
    size_t length =
        strlen(mapping->path) - (ends_with(mapping->path, deleted) ? strlen(deleted) : 0);
    uint64_t identity[5] = { mapping->inode, hash_bytes(mapping->path, length) };
    if (fd >= 0) {
        identity[2] = status.st_dev;
        identity[3] = (uint64_t)status.st_mtim.tv_sec;
        identity[4] = (uint64_t)status.st_mtim.tv_nsec;
    }
    struct user_file *file = processes_file(processes, identity, sizeof identity);
    file->pid = (int)pid;
    if (file->path && fd >= 0)
        close(fd);
    if (file->path)
        return file;
    if (fd >= 0)
        file->status = status;
    file->fd = fd;
    file->path = arena_strndup(processes->arena, mapping->path, length);
    return file;
}

void mappings_add(struct processes *processes, uint32_t pid, uint64_t time,
                  const struct perf_mapping *mapping)
{
    struct mapping added = {
        mapping->start, mapping->start + mapping->size, mapping->offset, time, NULL, NULL
    };
    if (same_string(mapping->path, "[vdso]")) {
        added.file = vdso_file(processes, mapping);
        added.offset = 0;
    } else if (mapping->inode) {
        added.file = find_file(processes, pid, mapping);
    }
    processes_map(processes, pid, added);
}

/* A line reads `start-end r-xp offset major:minor inode path`. */
static void read_process(struct processes *processes, pid_t pid, uint64_t time)
{
    enum { LARGEST_LISTING = 256 << 20 };
    struct arena arena = { .escape = processes->arena->escape };
    struct text listing = { .arena = &arena };
    text_read_file(&listing, AT_FDCWD, arena_printf(&arena, "/proc/%d/maps", (int)pid),
                   LARGEST_LISTING);
    if (time && listing.length)
        processes_exec(processes, (uint32_t)pid, time);
    for (char *rest = listing.bytes, *line; (line = strsep(&rest, "\n"));) {
        struct perf_mapping mapping;
        uint64_t end;
        char is_code;
        int path = 0;
        sscanf(line, "%" SCNx64 "-%" SCNx64 " %*c%*c%c%*c %" SCNx64 " %*s %" SCNu64 " %n",
               &mapping.start, &end, &is_code, &mapping.offset, &mapping.inode, &path);
        if (!path || is_code != 'x')
            continue;
        mapping.size = end - mapping.start;
        mapping.path = line + path;
        mappings_add(processes, (uint32_t)pid, time, &mapping);
    }
    arena_free(&arena);
}

void mappings_read(struct processes *processes, pid_t pid, uint64_t time)
{
    DIR *all = pid ? NULL : opendir("/proc");
    if (pid)
        read_process(processes, pid, time);
    for (const struct dirent *entry; all && (entry = readdir(all));)
        if ((pid = (pid_t)strtol(entry->d_name, NULL, 10)))
            read_process(processes, pid, time);
    if (all)
        closedir(all);
}
