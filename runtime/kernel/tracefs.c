/* Reads tracefs, whether or not it is mounted. */
#include "runtime/kernel/kernel.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { LARGEST_FILE = 16 << 20 };

#define USUAL_PLACE "/sys/kernel/tracing"

static int mount_tracefs(struct kernel *kernel)
{
    int root = mount_detached("tracefs");
    return root < 0 ? root : kernel_own(kernel, root);
}

/* The older place, under debugfs, comes last, because looking at it makes the kernel mount it. */
static int open_tracefs(struct kernel *kernel)
{
    static const char *const places[] = { USUAL_PLACE, "/sys/kernel/debug/tracing" };
    int detached = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(places) && detached <= 0; i++) {
        int fd = kernel_own(kernel, open(places[i], O_PATH | O_DIRECTORY | O_CLOEXEC));
        if (fd >= 0 && !faccessat(fd, "events", R_OK, AT_EACCESS))
            return fd;
        if (!detached)
            detached = mount_tracefs(kernel);
    }
    return detached == -ENOENT ? -ENODEV : detached;
}

static int tracefs_root(struct kernel *kernel)
{
    if (!kernel->tracefs)
        kernel->tracefs = open_tracefs(kernel);
    return kernel->tracefs;
}

int tracefs_read(struct kernel *kernel, const char *path, struct text *text)
{
    int root = tracefs_root(kernel);
    return root < 0 ? -root : text_read_file(text, root, path, LARGEST_FILE);
}

int tracefs_append(struct kernel *kernel, const char *path, const char *line)
{
    int root = tracefs_root(kernel);
    if (root < 0)
        return -root;
    int fd = openat(root, path, O_WRONLY | O_APPEND | O_CLOEXEC);
    int problem = fd < 0 || write(fd, line, strlen(line)) < 0 ? errno : 0;
    if (fd >= 0)
        close(fd);
    return problem;
}

int tracefs_find(struct kernel *kernel, const char *path)
{
    int root = tracefs_root(kernel);
    if (root < 0)
        return -root;
    return faccessat(root, path, F_OK, AT_EACCESS) ? errno : 0;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

int tracefs_list(struct kernel *kernel, const char *path, name_list *names)
{
    int root = tracefs_root(kernel);
    if (root < 0)
        return -root;
    int fd = openat(root, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        int problem = errno;
        if (fd >= 0)
            close(fd);
        return problem;
    }
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
            vec_push(kernel->arena, names, arena_strdup(kernel->arena, entry->d_name));
    closedir(directory);
    if (names->count)
        qsort(names->items, names->count, sizeof *names->items, by_name);
    return 0;
}

static bool blame_access(struct kl_error *error)
{
    struct statfs system;
    bool is_mounted = !statfs(USUAL_PLACE, &system) && system.f_type == TRACEFS_MAGIC;
    if (holds_capability(CAP_SYS_ADMIN) && (geteuid() == 0 || holds_capability(CAP_DAC_OVERRIDE)))
        return false;
    if (is_mounted) {
        error_refused(error,
                      "cannot read the kernel's tracepoints: this user may not read tracefs");
        error_hint(error, "let a group of yours read it: mount -o remount,mode=750,gid=GROUP %s",
                   USUAL_PLACE);
    } else {
        error_refused(error, "cannot read the kernel's tracepoints: tracefs is not mounted");
        error_hint(error, "have it mounted where this user can read it: mount -t tracefs "
                          "-o mode=750,gid=GROUP none " USUAL_PLACE);
    }
    return true;
}

int tracefs_refusal(struct kl_error *error, int problem)
{
    static const char what[] = "read the kernel's tracepoints in tracefs";
    bool is_denied = problem == EPERM || problem == EACCES;
    if ((is_denied && blame_privileges(error)) || blame_lockdown(error, what) ||
        (is_denied && blame_access(error)))
        return -1;
    if (problem != ENODEV)
        return kernel_refusal(error, problem, what);
    error_refused(error, "this kernel has no tracefs");
    return error_hint(error, "use one with CONFIG_FTRACE");
}
