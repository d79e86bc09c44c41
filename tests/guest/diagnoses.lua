-- Each setting of the kernel that stops a run is applied, and must be named. Lockdown lasts until the
-- next boot, so this file runs last.

local kernel = require "lib.kernel"
local needs = require "lib.needs"
local refused = require "lib.diagnosis"
local shell = require "lib.shell"
local tap = require "lib.tap"

local succeed = shell.succeed

local function counting(probe, value)
  return (" kprobe-lua '%s { @ = %s }' -- workload files 3"):format(probe, value or "count()")
end
local RECORD = counting("t:syscalls:sys_enter_write", "sum(args.count)")
local CAPABLE = "confine --nobody --only bpf,perfmon"

-- Gives a value that puts the old setting back when it is closed.
local function set(path, value)
  local old = shell.read(path)
  succeed(("echo %s >%s"):format(value, path))
  return setmetatable({}, { __close = function() succeed(("echo %s >%s"):format(old:match("%S+"), path)) end })
end

succeed("chmod 755 .")

tap.test("only a user without capabilities is told to use sudo", function()
  refused("confine --nobody --only none" .. RECORD, "run this with sudo")
end)

tap.test("tracefs that is not mounted, or that only root can read; and the hint works", function()
  refused(CAPABLE .. RECORD, "tracefs is not mounted")
  succeed("mount -t tracefs none /sys/kernel/tracing")
  refused(CAPABLE .. RECORD, "this user may not read tracefs")
  succeed("mount -o remount,mode=750,gid=65534 /sys/kernel/tracing")
  local _ <close> = set("/proc/sys/kernel/perf_event_paranoid", 2)
  tap.equal(succeed(CAPABLE .. RECORD).out, "@: 21\n\n")
end)

tap.test("perf_event_paranoid=3", function()
  local _ <close> = set("/proc/sys/kernel/perf_event_paranoid", 3)
  refused(CAPABLE .. counting("profile:hz:99"), "kernel.perf_event_paranoid is 3")
end)

tap.test("hidden addresses are put down to kptr_restrict=2 or to a lack of CAP_SYSLOG, whichever it is", function()
  local address = counting("BEGIN", 'kaddr("vfs_write")')
  local _ <close> = set("/proc/sys/kernel/perf_event_paranoid", 2)
  refused(CAPABLE .. address, "hides its addresses", "CAP_SYSLOG")
  local _ <close> = set("/proc/sys/kernel/kptr_restrict", 2)
  refused(address, "hides its addresses", "kptr_restrict")
  refused(counting("kprobe:m_start"), "several functions", "kptr_restrict")
end)

tap.test("a module that is not loaded", function()
  succeed("umount /misc; rmmod binfmt_misc; mkdir -p /lib/modules/$(uname -r) && cd /lib/modules/$(uname -r) && "
    .. "echo kernel/fs/nfs/nfs.ko.xz: >modules.dep && echo alias symbol:nfs_getattr nfs >modules.symbols")
  tap.contains(shell.run(counting("fentry:binfmt_misc:bm_status_read")).err,
    "the module binfmt_misc is not loaded; its probes start when it is")
  refused(counting("kprobe:nfs_getattr"), "modprobe nfs")
  refused(counting("tracepoint:nfs:nfs_getattr_enter"), "modprobe nfs")
  refused(counting("kprobe:printk:vprintk"), "printk is built into this kernel")
end)

tap.test("with ftrace_enabled=0, nothing is attached, and probes work again afterwards", function()
  needs "x86_64"
  do
    local _ <close> = set("/proc/sys/kernel/ftrace_enabled", 0)
    for _, probe in ipairs { "kprobe:vfs_write", "kretprobe:vfs_wri*", "fentry:vfs_write" } do
      refused(counting(probe), "kernel.ftrace_enabled is 0")
    end
  end
  tap.equal(succeed(counting("kprobe:vfs_write, fentry:vfs_write")).out, "@: 6\n\n")
end)

tap.test("kprobes that are switched off are refused, even if debugfs is not mounted, and fentry works", function()
  needs "trampolines"
  succeed("mkdir /debug && mount -t debugfs none /debug")
  local _ <close> = set("/debug/kprobes/enabled", 0)
  refused(counting("kprobe:vfs_write"), "kprobes are switched off")
  tap.equal(succeed(counting("fentry:vfs_write")).out, "@: 3\n\n")
end)

-- Later kernels charge BPF's memory to the cgroup.
if kernel.guest:find("5%.10$") then
  tap.test("a limit on locked memory", function()
    refused("ulimit -l 64; " .. CAPABLE .. counting("rt:sys_enter", "hist(arg1)"), "ulimit -l")
  end)
end

tap.test("lockdown for integrity allows tracing, and one for confidentiality is named", function()
  succeed("mkdir /security && mount -t securityfs none /security && echo integrity >/security/lockdown")
  tap.equal(succeed(counting("kprobe:vfs_write")).out, "@: 3\n\n")
  succeed("echo confidentiality >/security/lockdown")
  refused(counting("kprobe:vfs_write", 'reg("sp")'), "lockdown for confidentiality")
  refused(counting("fentry:vfs_write", "sum(curtask->pid)"), "lockdown for confidentiality")
  local report = shell.run("kprobe-lua doctor").out
  assert(report:find("\nkprobe [^\n]*through fentry") or report:find("\nkprobe [^\n]*lockdown"), report)
  assert(not report:find("bug in") and not report:find("5%.10"), report)
end)
tap.finish()
