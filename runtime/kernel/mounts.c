/* The kernel's own file systems. Where one is not mounted, we mount it onto nothing: such a mount
 * is only a descriptor, appears in no mount table, and goes away with us. */
#include "runtime/kernel/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

int mount_detached(const char *type)
{
    int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
    if (context < 0)
        return -errno;
    int root = -1;
    if (!syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
        root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
    int problem = errno;
    close(context);
    return root < 0 ? -problem : root;
}

static bool read_line_in(const char *type, const char *place, unsigned magic, const char *path,
                         char line[SETTING_SIZE])
{
    struct statfs system;
    bool is_mounted = !statfs(place, &system) && (unsigned)system.f_type == magic;
    int root = is_mounted ? open(place, O_PATH | O_DIRECTORY | O_CLOEXEC) : mount_detached(type);
    if (root < 0)
        return false;
    int file = openat(root, path, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? -1 : read(file, line, SETTING_SIZE - 1);
    if (file >= 0)
        close(file);
    close(root);
    if (size < 0)
        return false;
    line[size] = '\0';
    line[strcspn(line, "\n")] = '\0';
    return true;
}

bool debugfs_read_line(const char *path, char line[SETTING_SIZE])
{
    return read_line_in("debugfs", "/sys/kernel/debug", DEBUGFS_MAGIC, path, line);
}

bool securityfs_read_line(const char *path, char line[SETTING_SIZE])
{
    return read_line_in("securityfs", "/sys/kernel/security", SECURITYFS_MAGIC, path, line);
}
