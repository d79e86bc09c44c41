-- Prints arch_macros.def: each architecture's macros, errnos and system calls, as clang computes them
-- from Debian's headers for cross builds. Run it after adding a header or an architecture below. On Debian 13:
--
--   apt-get download $(lua5.4 arch_macros.lua --packages)
--   for package in *.deb; do dpkg-deb -x $package root; done
--   lua5.4 arch_macros.lua root >arch_macros.def

-- The first release had these, so they come before the kernel's enums and a program's. No name may be added.
local MACROS = [[
  AF_UNSPEC AF_UNIX AF_LOCAL AF_INET AF_INET6 AF_NETLINK AF_PACKET AF_VSOCK PF_UNIX PF_INET PF_INET6 SOCK_STREAM
  SOCK_DGRAM SOCK_RAW SOCK_SEQPACKET SOCK_NONBLOCK SOCK_CLOEXEC SOL_SOCKET IPPROTO_IP IPPROTO_ICMP IPPROTO_TCP
  IPPROTO_UDP IPPROTO_IPV6 IPPROTO_ICMPV6 ETH_P_IP ETH_P_ARP ETH_P_IPV6 ETH_ALEN ETH_HLEN MSG_PEEK MSG_DONTWAIT

  O_ACCMODE O_RDONLY O_WRONLY O_RDWR O_CREAT O_EXCL O_TRUNC O_APPEND O_NONBLOCK O_SYNC O_DSYNC O_DIRECT O_DIRECTORY
  O_NOFOLLOW O_CLOEXEC O_PATH AT_FDCWD SEEK_SET SEEK_CUR SEEK_END S_IFMT S_IFREG S_IFDIR S_IFLNK S_IFCHR S_IFBLK
  S_IFIFO S_IFSOCK PATH_MAX NAME_MAX

  PROT_NONE PROT_READ PROT_WRITE PROT_EXEC MAP_SHARED MAP_PRIVATE MAP_FIXED MAP_ANONYMOUS CLONE_VM CLONE_THREAD
  CLONE_VFORK CLONE_NEWNS CLONE_NEWPID CLONE_NEWNET CLONE_NEWUSER

  SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGUSR1 SIGSEGV SIGUSR2 SIGPIPE SIGALRM SIGTERM
  SIGCHLD SIGCONT SIGSTOP

  EPERM ENOENT ESRCH EINTR EIO ENXIO E2BIG ENOEXEC EBADF ECHILD EAGAIN ENOMEM EACCES EFAULT EBUSY EEXIST EXDEV
  ENODEV ENOTDIR EISDIR EINVAL ENFILE EMFILE ENOTTY ENOSPC EROFS EPIPE ERANGE ENOSYS ENOTEMPTY ELOOP EOPNOTSUPP
  EADDRINUSE ENETUNREACH ECONNRESET ETIMEDOUT ECONNREFUSED EHOSTUNREACH EINPROGRESS
]]

local HEADERS = "errno.h fcntl.h limits.h linux/if_ether.h netinet/in.h sched.h signal.h sys/mman.h sys/stat.h sys/syscall.h"

-- Each macro of these that is an integer gets a row. They are read one at a time, because some of them clash.
local SEARCHED = [[
  dirent.h errno.h fcntl.h netdb.h netinet/in.h poll.h sched.h signal.h sys/epoll.h sys/eventfd.h sys/file.h sys/inotify.h
  sys/ioctl.h sys/ipc.h sys/mman.h sys/resource.h sys/socket.h sys/stat.h sys/timerfd.h sys/wait.h sys/xattr.h time.h
  linux/capability.h linux/falloc.h linux/fs.h linux/futex.h linux/icmp.h linux/icmpv6.h linux/if.h linux/if_arp.h
  linux/if_ether.h linux/if_packet.h linux/io_uring.h linux/ip.h linux/limits.h linux/magic.h linux/memfd.h linux/mount.h
  linux/netfilter.h linux/netlink.h linux/openat2.h linux/prctl.h linux/ptrace.h linux/sched.h linux/seccomp.h
  linux/tcp.h linux/udp.h
]]

local ROW_KINDS = { "ARCH", "INT64_ALIGNMENT", "MACRO", "ERRNO", "SYSCALL", "UNIVERSAL", "VARYING" }

---@class Port
---@field arch? string as plugin/arch names it. A port without one only helps to show what is universal
---@field port string Debian's name
---@field triplet string
---@field target? string for clang, if not the triplet. One with the same types stands in where clang has none
---@field flags? string

---@type Port[]
local PORTS = {
  { arch = "x86_64", port = "amd64", triplet = "x86_64-linux-gnu" },
  { arch = "i386", port = "i386", triplet = "i686-linux-gnu" },
  { arch = "arm64", port = "arm64", triplet = "aarch64-linux-gnu" },
  { arch = "arm", port = "armhf", triplet = "arm-linux-gnueabihf" },
  { arch = "riscv64", port = "riscv64", triplet = "riscv64-linux-gnu" },
  -- riscv64's headers serve both, but for the list of unimplemented functions.
  { arch = "riscv32", port = "riscv64", triplet = "riscv64-linux-gnu", target = "riscv32-linux-gnu" },
  { arch = "powerpc64", port = "ppc64el", triplet = "powerpc64le-linux-gnu" },
  { arch = "s390x", port = "s390x", triplet = "s390x-linux-gnu" },
  { arch = "sparc64", port = "sparc64", triplet = "sparc64-linux-gnu" },
  { arch = "loongarch64", port = "loong64", triplet = "loongarch64-linux-gnu", target = "riscv64-linux-gnu",
    flags = "-U__riscv -D__loongarch__ -D__loongarch_lp64 -D__loongarch_grlen=64" },
  { arch = "mips", port = "mips", triplet = "mips-linux-gnu" },
  { arch = "mips64", port = "mips64el", triplet = "mips64el-linux-gnuabi64" },
  { port = "alpha", triplet = "alpha-linux-gnu", target = "riscv64-linux-gnu", flags = "-U__riscv -D__alpha__" },
  { port = "hppa", triplet = "hppa-linux-gnu", target = "riscv32-linux-gnu", flags = "-U__riscv -D__hppa__" },
}

---@param command string
---@return string output
local function run(command)
  local pipe = assert(io.popen(command))
  local output = pipe:read "a"
  assert(pipe:close(), "failed: " .. command)
  return output
end

---@param path string
---@param text string
local function write_file(path, text) assert(assert(io.open(path, "w")):write(text)):close() end

---@alias Clang fun(options: string, source: string): string

---@param root string
---@param scratch string a directory
---@param port Port
---@return Clang
local function clang_for(root, scratch, port)
  return function(options, source)
    write_file(scratch .. "/input.c", source)
    return run(("clang --target=%s %s -D_GNU_SOURCE -nostdlibinc -isystem '%s' -isystem '%s/usr/%s/include' '%s/input.c' %s")
      :format(port.target or port.triplet, port.flags or "", scratch, root, port.triplet, scratch, options))
  end
end

---@param clang Clang
---@param source string[]
---@return fun(): string, string names and values
local function compute(clang, source)
  return clang("-w -S -emit-llvm -o -", table.concat(source)):gmatch "@value_([%w_]+) = [^\n]- i64 (%-?%d+)"
end

---The compiler says which of a header's macros are integers: it refuses the lines of the others.
---@param clang Clang
---@param header string
---@param values table<string, integer> an earlier header's stay
local function search_header(clang, header, values)
  local source = { ("#include <%s>\n"):format(header) }
  for name in clang("-E -dM", source[1]):gmatch "#define (%u[%u%d_][%u%d_]+) [^\n{;]" do
    source[#source + 1] = ("const long long value_%s = (%s) | 0;\n"):format(name, name)
  end
  for line in clang("-w -fsyntax-only -ferror-limit=0 2>&1 || true", table.concat(source)):gmatch "input%.c:(%d+):%d+: error" do
    source[tonumber(line)] = "\n"
  end
  for name, value in compute(clang, source) do
    values[name] = values[name] or math.tointeger(value)
  end
end

---@param clang Clang
---@return table<string, integer> values of MACROS, of each errno and each SYS_*, and INT64_ALIGNMENT
---@return table<string, true> errnos
local function read_port(clang)
  local includes = HEADERS:gsub("(%S+) ?", "#include <%1>\n")
  local source = { includes, "struct pair { char c; long long n; };\n#define INT64_ALIGNMENT _Alignof(struct pair)\n" }
  ---@param name string
  local function ask(name) source[#source + 1] = ("const long long value_%s = %s;\n"):format(name, name) end
  local wanted, errnos = { INT64_ALIGNMENT = true }, {}
  for name in MACROS:gmatch "%S+" do wanted[name] = true end
  for name in clang("-E -dM", includes):gmatch "#define (SYS_[%l%d_]+) " do wanted[name] = true end
  for name in clang("-E -dM", "#include <errno.h>\n"):gmatch "#define (E[%u%d]+) " do
    wanted[name], errnos[name] = true, true
  end
  for name in pairs(wanted) do ask(name) end

  local values = {}
  for name, value in compute(clang, source) do
    values[name] = math.tointeger(value)
  end
  for name in pairs(wanted) do assert(values[name], name) end
  return values, errnos
end

---@param set table<string, any>
---@return string[]
local function sorted_keys(set)
  local keys = {}
  for key in pairs(set) do keys[#keys + 1] = key end
  table.sort(keys)
  return keys
end

---@param values table<Port, table<string, integer>>
---@param name string
---@return string columns
local function format_columns(values, name)
  local columns, is_universal = {}, true
  for _, port in ipairs(PORTS) do
    if port.arch then columns[#columns + 1] = values[port][name] or "NONE" end
    if values[port][name] ~= values[PORTS[1]][name] then is_universal = false end
  end
  if is_universal then return ("EVERYWHERE(%d)"):format(columns[1]) end
  return table.concat(columns, ", ") .. ", NONE"
end

---A macro that x86-64 lacks is one architecture's own business, and is left out.
---@param found table<Port, table<string, integer>>
---@param listed table<string, integer> those that have rows already
local function print_searched(found, listed)
  for _, name in ipairs(sorted_keys(found[PORTS[1]])) do
    local columns = format_columns(found, name)
    local value = columns:match "^EVERYWHERE%((.*)%)"
    local row = ("%s(%s, %s)"):format(value and "UNIVERSAL" or "VARYING", name, value or columns)
    -- C has no literal for that number.
    if not listed[name] then print((row:gsub("%" .. math.mininteger, "INT64_MIN"))) end
  end
end

---@param root string
local function print_table(root)
  local scratch = run("mktemp -d"):match "[^\n]+"
  run(("mkdir '%s/gnu' && : >'%s/gnu/stubs.h'"):format(scratch, scratch))
  local values, found, arches, syscalls, errno_ports = {}, {}, {}, {}, {}
  for _, port in ipairs(PORTS) do
    local clang = clang_for(root, scratch, port)
    local errnos
    values[port], errnos = read_port(clang)
    found[port] = {}
    for header in SEARCHED:gmatch "%S+" do search_header(clang, header, found[port]) end
    for name in pairs(errnos) do errno_ports[name] = (errno_ports[name] or 0) + 1 end
    if port.arch then
      arches[#arches + 1] = port.arch
      for name in pairs(values[port]) do
        if name:find "^SYS_" then syscalls[name] = true end
      end
    end
  end
  run(("rm -r '%s'"):format(scratch))

  print "/* Made by arch_macros.lua. Do not edit. A row has a column for each ARCH, and a last one for any"
  print " * other architecture. Define one kind of row, and include this. */"
  for _, kind in ipairs(ROW_KINDS) do print(("#ifndef %s\n#define %s(...)\n#endif"):format(kind, kind)) end
  print(("#define EVERYWHERE(x) x%s"):format((", x"):rep(#arches)))
  for _, arch in ipairs(arches) do print(("ARCH(%s)"):format(arch)) end
  print(("INT64_ALIGNMENT(%s)"):format(format_columns(values, "INT64_ALIGNMENT")))
  for name in MACROS:gmatch "%S+" do print(("MACRO(%s, %s)"):format(name, format_columns(values, name))) end
  for _, name in ipairs(sorted_keys(errno_ports)) do
    -- Any C library must be able to compile the row.
    if errno_ports[name] == #PORTS then print(("ERRNO(%s, %s)"):format(name, format_columns(values, name))) end
  end
  for _, name in ipairs(sorted_keys(syscalls)) do
    print(("SYSCALL(%s, %s)"):format(name:sub(#"SYS_" + 1), format_columns(values, name)))
  end
  print_searched(found, values[PORTS[1]])
  for _, kind in ipairs(ROW_KINDS) do print("#undef " .. kind) end
end

if arg[1] == "--packages" then
  local packages = {}
  for _, port in ipairs(PORTS) do
    packages[("libc6%s-dev-%s-cross"):format(port.port == "alpha" and ".1" or "", port.port)] = true
    packages[("linux-libc-dev-%s-cross"):format(port.port)] = true
  end
  print(table.concat(sorted_keys(packages), "\n"))
else
  print_table(assert(arg[1], "usage: arch_macros.lua ROOT | --packages"))
end
