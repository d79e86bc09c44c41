-- The arguments of system calls, by the kinds that spell.lua knows. `in` and `address` have their length after them,
-- `address_out` a pointer to it, and for `out` and `path_out` it is the call's result.

local BY_SIGNATURE = {
  [""] = "fork getegid geteuid getgid getpgrp getpid getppid gettid getuid inotify_init munlockall pause restart_syscall "
    .. "rt_sigreturn sched_yield setsid sync vfork vhangup getegid32 geteuid32 getgid32 getuid32 sigreturn",
  ["int"] = "alarm close dup epoll_create eventfd exit exit_group fchdir fdatasync fsync getpgid getsid nice setfsgid setfsuid "
    .. "setgid setuid syncfs sched_get_priority_max sched_get_priority_min sched_getscheduler timer_delete timer_getoverrun",
  ["int int"] = "dup2 flock getpriority inotify_rm_watch ioprio_get listen setpgid setregid setreuid shutdown",
  ["int int int"] = "fchown fchown32 ioprio_set setpriority setresgid setresuid pidfd_getfd shmget semget",
  ["int hex"] = "fstat fstat64 fstatfs getgroups setgroups getitimer getrusage sched_getparam sched_setparam setns "
    .. "timer_gettime timerfd_gettime pidfd_open arch_prctl fanotify_init io_uring_setup",
  ["int int hex"] = "close_range sched_setscheduler shmctl msgctl",
  ["int hex hex"] = "ioctl setitimer",
  ["int hex size"] = "getdents getdents64 readv writev bpf",
  ["int size hex"] = "sched_getaffinity sched_setaffinity",
  ["int hex int int"] = "epoll_wait",
  ["int hex int int hex size"] = "epoll_pwait",
  ["int hex int hex hex size"] = "epoll_pwait2",
  ["int hex hex hex hex"] = "select _newselect prctl waitid",
  ["int hex hex hex hex hex"] = "pselect6 pselect6_time64",
  ["int hex int hex size hex"] = "copy_file_range splice",
  ["int int hex size"] = "sendfile sendfile64",
  ["int int hex hex"] = "timerfd_settime timer_settime",
  ["int epoll int hex"] = "epoll_ctl",
  ["int fcntl hex"] = "fcntl fcntl64",
  ["int mode"] = "fchmod",
  ["int offset"] = "ftruncate ftruncate64",
  ["int offset offset int"] = "fadvise64",
  ["int hex offset offset"] = "fallocate",
  ["int long seek"] = "lseek",
  ["int in size"] = "write",
  ["int out size"] = "read",
  ["int in size offset"] = "pwrite64",
  ["int out size offset"] = "pread64",
  ["int hex size offset"] = "preadv pwritev",
  ["int int descriptor"] = "dup3",
  ["int descriptor"] = "eventfd2",
  ["descriptor"] = "epoll_create1 inotify_init1",
  ["pair"] = "pipe",
  ["pair descriptor"] = "pipe2",
  ["mode"] = "umask",
  ["hex"] = "brk set_tid_address set_thread_area sysinfo time times uname unshare mlockall personality adjtimex shmdt",
  ["hex hex"] = "capget capset gettimeofday settimeofday nanosleep sigaltstack",
  ["hex hex hex"] = "getcpu getresgid getresuid",
  ["hex size"] = "clone3 mlock munlock munmap set_robust_list rt_sigpending rt_sigsuspend",
  ["hex size hex"] = "getrandom mincore msync mlock2",
  ["hex size int"] = "poll",
  ["hex size hex hex"] = "rseq",
  ["hex size hex hex size"] = "ppoll ppoll_time64",
  ["hex size size hex hex"] = "mremap",
  ["hex size protection"] = "mprotect",
  ["hex size advice"] = "madvise",
  ["hex size protection mapping int hex"] = "mmap mmap2",
  ["hex futex int hex hex hex"] = "futex futex_time64",
  ["clone hex hex hex hex"] = "clone",
  ["int hex wait hex"] = "wait4",
  ["clock hex"] = "clock_getres clock_gettime clock_settime clock_gettime64",
  ["clock descriptor"] = "timerfd_create",
  ["clock hex hex hex"] = "clock_nanosleep clock_nanosleep_time64",
  ["limit hex"] = "getrlimit setrlimit ugetrlimit",
  ["int limit hex hex"] = "prlimit64",
  ["int signal"] = "kill tkill",
  ["int int signal"] = "tgkill",
  ["int signal hex hex"] = "pidfd_send_signal",
  ["signal hex hex size"] = "rt_sigaction",
  ["how hex hex size"] = "rt_sigprocmask",
  ["hex hex hex size"] = "rt_sigtimedwait",

  ["family socket int"] = "socket",
  ["family socket int pair"] = "socketpair",
  ["int address size"] = "bind connect",
  ["int address_out hex"] = "accept getpeername getsockname",
  ["int address_out hex accept"] = "accept4",
  ["int in size message address size"] = "sendto",
  ["int out size message address_out hex"] = "recvfrom",
  ["int hex message"] = "recvmsg sendmsg",
  ["int hex size message"] = "sendmmsg",
  ["int hex size message hex"] = "recvmmsg",
  ["int level int hex size"] = "setsockopt",
  ["int level int hex hex"] = "getsockopt",

  ["path_out size"] = "getcwd",
  ["path"] = "acct chdir chroot rmdir swapoff unlink uselib mq_unlink",
  ["path path"] = "link pivot_root rename symlink removexattr lremovexattr",
  ["path hex"] = "lstat lstat64 stat stat64 statfs utime utimes umount2 swapon memfd_create delete_module fsopen",
  ["path mode"] = "chmod creat mkdir",
  ["path mode hex"] = "mknod",
  ["path access"] = "access",
  ["path offset"] = "truncate truncate64",
  ["path int int"] = "chown lchown chown32 lchown32",
  ["path open new_mode"] = "open",
  ["path open mode hex"] = "mq_open",
  ["path path_out size"] = "readlink",
  ["path out size"] = "listxattr llistxattr",
  ["path size hex"] = "statfs64",
  ["path path out size"] = "getxattr lgetxattr",
  ["path path in size hex"] = "setxattr lsetxattr",
  ["path path path hex hex"] = "mount",
  ["path words hex"] = "execve",
  ["path directory path"] = "symlinkat",
  ["int path"] = "fremovexattr",
  ["int path hex"] = "inotify_add_watch finit_module",
  ["int path out size"] = "fgetxattr",
  ["int path in size hex"] = "fsetxattr",
  ["directory path hex"] = "futimesat open_tree fspick",
  ["directory path mode"] = "fchmodat mkdirat",
  ["directory path mode at"] = "fchmodat2",
  ["directory path mode hex"] = "mknodat",
  ["directory path unlink"] = "unlinkat",
  ["directory path access"] = "faccessat",
  ["directory path access access_at"] = "faccessat2",
  ["directory path open new_mode"] = "openat",
  ["directory path hex size"] = "openat2",
  ["directory path path_out size"] = "readlinkat",
  ["directory path hex at"] = "newfstatat fstatat64 utimensat utimensat_time64",
  ["directory path at hex hex"] = "statx",
  ["directory path at hex size"] = "mount_setattr",
  ["directory path int int at"] = "fchownat",
  ["directory path hex hex at"] = "name_to_handle_at",
  ["directory path words hex at"] = "execveat",
  ["directory path directory path"] = "renameat",
  ["directory path directory path hex"] = "renameat2 move_mount",
  ["directory path directory path at"] = "linkat",
}

---These take their arguments in another order, or in a struct.
local IRREGULAR = { i386 = { mmap = true, select = true }, s390x = { mmap = true, clone = true } }
local UNKNOWN = { "hex", "hex", "hex", "hex", "hex", "hex" }

---@type table<string, string[]>
local by_name = {}
for signature, names in pairs(BY_SIGNATURE) do
  local kinds = {}
  for kind in signature:gmatch "%S+" do
    kinds[#kinds + 1] = kind
  end
  for name in names:gmatch "%S+" do
    by_name[name] = kinds
  end
end

---@param name? string
---@param arch? string
---@param is_wide? boolean or else an offset takes two registers, whose places differ between architectures
---@return string[]
return function(name, arch, is_wide)
  local kinds = not (IRREGULAR[arch] or {})[name] and by_name[name] or UNKNOWN
  for position, kind in ipairs(kinds) do
    if kind == "offset" and not is_wide then return table.move(kinds, 1, position - 1, 1, { table.unpack(UNKNOWN) }) end
  end
  return kinds
end
