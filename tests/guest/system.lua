-- What changes the whole system, or could harm its kernel.

local kernel = require "lib.kernel"
local needs = require "lib.needs"
local shell = require "lib.shell"
local tap = require "lib.tap"
local trace = require "lib.trace"

local succeed = shell.succeed

succeed("insmod /binfmt_misc.ko && mkdir /misc && mount -t binfmt_misc none /misc")
local USE_MODULE = "sh -c 'for i in 1 2 3; do echo :n$i:E::x$i::/bin/sh: >/misc/register; echo -1 >/misc/n$i; done'"

tap.test("a module's functions are probed by each mechanism, and its frames are named", function()
  local run = trace.json("'kprobe:binfmt_misc:bm_register_write, fentry:bm_register_write "
    .. "{ @[stack, probe, arg2] = count() }' -- " .. USE_MODULE)
  tap.equal(#run.maps["@"], 2, "rows")
  for _, row in ipairs(run.maps["@"]) do
    tap.equal(trace.names(row.key[1]):match("%S+ %S+"), "bm_register_write vfs_write")
    tap.equal(("%s %d %d"):format(row.key[1].stack[1].module, row.key[3], row.value), "binfmt_misc 20 3")
  end
  tap.contains(succeed("kprobe-lua -l 'kprobe:binfmt_misc:*'").out, "kprobe:binfmt_misc:bm_status_read\n")
end)

tap.test("a module's types and enums are known", function()
  needs "module-btf"
  shell.write("node.lua", [[
    probe("kprobe:bm_entry_write", function(e)
      local node = cast("Node *", cast("struct file *", e.arg0).f_inode.i_private)
      printf("%s %s %d\n", str(node.name), str(node.interpreter), node.flags >> const.Enabled & 1)
    end)]])
  tap.equal(succeed("kprobe-lua node.lua -- " .. USE_MODULE).out, "n1 /bin/sh 1\nn2 /bin/sh 1\nn3 /bin/sh 1\n")
end)

tap.test("a module that is unloaded under its probe leaves the counts so far", function()
  local run = succeed("kprobe-lua 'kprobe:bm_register_write { @[func] = count() }' -- sh -ec "
    .. shell.quote(USE_MODULE .. "; umount /misc; rmmod binfmt_misc"))
  succeed("insmod /binfmt_misc.ko && mount -t binfmt_misc none /misc")
  tap.equal(run.out, "@[bm_register_write]: 3\n\n")
end)

tap.test("two functions of one name are both probed", function()
  local run = trace.json("'kprobe:m_show { @[stack] = count() }' -- sh -c 'cat /proc/modules /proc/self/mounts >listing'")
  local starts = {}
  for _, row in ipairs(run.maps["@"]) do
    starts[row.key[1].stack[1].addr] = true
  end
  assert(next(starts, (next(starts))), "only one was hit")
end)

tap.test("in the whole system, the rows that a handler adds are not counted as events that it missed", function()
  local run = trace.json("'t:kmem:kmalloc { @[nsecs] = count() }' -c 'workload varied 30'")
  -- An interrupt's allocation is a true loss, but those are far fewer than the rows.
  local rows, missed = #run.maps["@"], run.summary.lost.missed or 0
  assert(rows > 200 and missed < rows // 10, ("%d rows, and %d misses"):format(rows, missed))
end)

tap.test("a wide wildcard is one link where the kernel has them, and Ctrl-C stops it where not", function()
  local tracer = [[kprobe-lua 'kprobe:tcp_* { @[func] = count() }' -- sh -c 'ls -l /proc/$PPID/fd >fds; workload varied 1']]
  if kernel.has("multi-kprobes") then
    tap.contains(succeed(tracer).out, "@[tcp_sendmsg]: 10\n")
    local _, links = shell.read(shell.directory .. "/fds"):gsub("bpf.link", "")
    tap.equal(links, 3, "links, with the two that follow the command")
  else
    -- It catches SIGTERM from its first attachment on. Only builtins are quick enough to see that in time.
    succeed(tracer .. [=[ &
      program=$(command -v kprobe-lua)
      until [ /proc/$!/exe -ef $program ]; do :; done
      until [[ $(</proc/$!/status) =~ SigCgt:.([0-9a-f]+) ]] && ((0x${BASH_REMATCH[1]} >> 14 & 1)); do :; done
      kill -TERM $!; wait $!]=])
    tap.equal(shell.run("test -e fds").status, 1, "the command ran")
  end
end)

tap.test("--cgroup traces the tasks in it and below it, and no others", function()
  succeed("mount -t cgroup2 none /sys/fs/cgroup && mkdir -p /sys/fs/cgroup/inside/below /sys/fs/cgroup/outside")
  shell.write("move", "for step in inside:1 inside/below:10 outside:100; do\n"
    .. "echo $$ >/sys/fs/cgroup/${step%:*}/cgroup.procs; workload files ${step#*:}; done")
  for _, path in ipairs { "/sys/fs/cgroup/inside", "/inside" } do
    local program = [['t:syscalls:sys_enter_write /comm == "workload"/ { @ = count() }']]
    tap.equal(succeed(("kprobe-lua --cgroup %s %s -c 'sh move'"):format(path, program)).out, "@: 11\n\n")
  end
end)

tap.test("a CPU that comes and goes is sampled each time, and its counts stay", function()
  needs "spare-cpu"
  shell.write("hotplug", [[
    for name in first second; do
      echo 1 >/sys/devices/system/cpu/cpu1/online; sleep 0.5
      cp $(command -v workload) $name; taskset 2 ./$name spin 300; taskset 2 workload signals 5
      echo 0 >/sys/devices/system/cpu/cpu1/online
    done]])
  local run = trace.json([['profile:hz:99 /cpu == 1 && (comm == "first" || comm == "second")/ { @seen[comm] = max(1) }
    t:signal:signal_generate /args->sig == 23/ { @sent[cpu] = count() }' -- sh -e hotplug]])
  tap.equal(trace.lines(run.maps["@seen"]), "first: 1\nsecond: 1")
  tap.equal(trace.lines(run.maps["@sent"]), "1: 10")
  tap.contains(run.err, "CPU 1 came online, and is sampled from now on")
end)

tap.test("with hidden addresses, probes still work and frames stay in hex", function()
  local run = succeed("echo 2 >/proc/sys/kernel/kptr_restrict; "
    .. "kprobe-lua 'kprobe:vfs_wri* { @[func, stack] = count() }' -- workload files 3; "
    .. "status=$?; echo 0 >/proc/sys/kernel/kptr_restrict; exit $status")
  tap.contains(run.out, "@[vfs_write, \n")
  tap.contains(run.out, "]: 3")
  assert(run.out:find("ksys_write") or run.err:find("kptr_restrict"), "nothing says why frames have no names")
end)

tap.test("a kretprobe's stack, which would oops arm, is refused; a stack below a kretprobe is safe", function()
  needs "arm"
  for _, probe in ipairs { "kretprobe:vfs_write", "kretprobe:vfs_wri*", "fexit:vfs_write" } do
    local run = shell.run(("kprobe-lua --raw-stacks '%s { @[stack] = count() }' -- workload files 3"):format(probe))
    tap.equal(run.status, 1, "status")
    tap.contains(run.err, "oopses when it unwinds")
  end
  local run = trace.json("'kretprobe:ksys_write { @n = count() } kprobe:vfs_write { @[stack] = count() }' -- workload files 3")
  tap.equal(trace.names(run.maps["@"][1].key[1]), "vfs_write ksys_write <truncated> ")
end)

tap.test("the kernel's walk of a user stack, which can hang a task on riscv, is refused, and ours is safe", function()
  needs "riscv64"
  local arguments = "'t:kmem:kmem_cache_alloc { @[ustack] = count() }' -- sh -c 'subject; subject'"
  assert(trace.json(arguments).summary.stacks.user_complete > 0)
  local run = shell.run("kprobe-lua --user-unwinder fp " .. arguments)
  tap.equal(run.status, 2, "status")
  tap.contains(run.err, "can fault under the mmap lock")
end)
tap.finish()
