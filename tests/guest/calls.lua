-- `tool graph` and `tool errors`, against ftrace's function_graph.

local needs = require "lib.needs"
local shell = require "lib.shell"
local tap = require "lib.tap"

local succeed, quote = shell.succeed, shell.quote

local function needs_probes()
  needs "kprobes"
  needs "btf"
end

-- A line for each call: its depth and its name.
local function ours(root, functions, work, options)
  local command = ("kprobe-lua tool graph %s %s %s -- %s"):format(root, table.concat(functions, " "), options or "", work)
  local run = succeed(command, 300)
  local calls = {}
  for indent, name in run.out:gmatch("%d us  ( *)([%w_.]+)%(") do
    table.insert(calls, #indent // 2 .. " " .. name)
  end
  assert(not run.out:find("no return was seen"), run.out)
  return table.concat(calls, "\n"), run
end

local function ftraces(root, functions, work)
  local script = ([[set -e; cd /sys/kernel/tracing
    echo %s %s > set_ftrace_filter; echo %s > set_graph_function; echo 0 > options/funcgraph-irqs
    echo 0 > tracing_on; echo function_graph > current_tracer; echo 0 > options/funcgraph-duration; echo 0 > options/funcgraph-cpu
    (cd "$OLDPWD"; echo $BASHPID > /sys/kernel/tracing/set_ftrace_pid
    exec sh -c 'echo 1 > /sys/kernel/tracing/tracing_on; exec "$@"' sh %s)
    echo 0 > tracing_on; cat trace
    echo nop > current_tracer; echo > set_ftrace_filter; echo > set_graph_function; echo > set_ftrace_pid; echo 1 > tracing_on]])
    :format(root, table.concat(functions, " "), root, work)
  local calls, margin = {}, nil
  for indent, name in succeed(shell.with_tracefs(script), 300).out:gmatch("\n( *)([%w_.]+)%b()") do
    -- ftrace is switched on in the middle of the shell's own calls.
    margin = margin or name == root and #indent
    if margin then table.insert(calls, (#indent - margin) // 2 .. " " .. name) end
  end
  return table.concat(calls, "\n")
end

local function traceable(names)
  local listed, found = succeed(shell.with_tracefs("cat /sys/kernel/tracing/available_filter_functions")).out, {}
  for name in names:gmatch("%S+") do
    if listed:find("\n" .. name .. "\n", 1, true) then table.insert(found, name) end
  end
  return found
end

tap.test("the calls below a function are those of function_graph, nested alike", function()
  needs_probes()
  succeed("mkdir -p a/b/c && ln -s b a/link && : > a/b/c/file")
  local functions = traceable("path_openat path_init walk_component lookup_fast step_into inode_permission may_open vfs_open "
    .. "do_dentry_open security_file_open terminate_walk alloc_empty_file getname_flags")
  local work = "cat a/link/c/file a/b/../b/c/file"
  local wanted = ftraces("do_sys_openat2", functions, work)
  assert(select(2, wanted:gsub("\n", "")) > 20 and wanted:find("\n3 "), wanted)
  tap.equal(ours("do_sys_openat2", functions, work), wanted)
end)

tap.test("in a timeline, a call's span lies within its caller's", function()
  needs_probes()
  local text = succeed("kprobe-lua tool graph ksys_write vfs_write -f timeline -- workload files 1").out
  local spans = {}
  for _, event in ipairs(require("dkjson").decode(text).traceEvents) do
    spans[event.name] = event
  end
  local outer, inner = spans.ksys_write, spans.vfs_write
  assert(outer.ts < inner.ts and inner.ts + inner.dur < outer.ts + outer.dur and outer.tid == inner.tid, text)
  tap.contains(inner.args.call, "count=7")
end)

tap.test("a recursive function is nested within itself, as the root and below it", function()
  needs_probes()
  needs "module-btf"
  succeed("insmod /overlay.ko && mkdir -p low up spare merged && echo text > low/file"
    .. " && mount -t overlay none -o lowerdir=low,upperdir=up,workdir=spare merged")
  local below, run = ours("ksys_read", { "rw_verify_area", "vfs_read", "vfs_iter_read" }, "dd if=merged/file of=/dev/null", "")
  local within = ours("inode_permission", { "generic_permission" }, "sh -c ': < merged/file'")
  succeed("umount merged && rmmod overlay")
  tap.contains(run.out, "vfs_iter_read(file=0x")
  assert(within:find("0 inode_permission\n1 generic_permission\n1 inode_permission")
    or within:find("0 inode_permission\n1 inode_permission"), within)
  assert(not below:find("\n[4-9] "), below)
end)

tap.test("an interrupt's calls are not the task's, and its own tree is whole", function()
  needs_probes()
  local work = "dd if=/dev/zero of=/dev/null bs=4M count=40 status=none"
  local calls = ours("vfs_read", { "update_process_times", "read_zero" }, work)
  tap.equal(select(2, calls:gsub("1 read_zero", "")), 40, "reads")
  assert(not calls:find("update_process_times"), calls)
  tap.contains(ours("update_process_times", { "account_process_tick", "read_zero" }, work),
    "0 update_process_times\n1 account_process_tick")
end)

tap.test("the filters by depth and by time leave calls out", function()
  needs_probes()
  local functions = { "path_openat", "vfs_open" }
  tap.equal(ours("do_sys_openat2", functions, "sh -c ': < /init'", "depth=1"):find("vfs_open"), nil)
  tap.equal(ours("do_sys_openat2", functions, "sh -c ': < /init'", "least=60000000"), "")
  tap.equal(ours("do_sys_openat2", { quote "path_[oi][pn][ei][nt]*" }, "sh -c ': < /init'", "--exclude path_openat")
    :find("path_openat"), nil)
end)

tap.test("only the failed calls are shown, with the errno's origin, a string and the stack", function()
  needs_probes()
  local command = "kprobe-lua tool errors path_mount 'shmem_parse*' 'vfs_parse_fs_*' %s -- sh -c "
    .. quote "mkdir -p m; mount -t tmpfs -o size=1M none m && umount m; ! mount -t tmpfs -o size=banana none m"
  local out = succeed(command:format(""), 300).out
  tap.equal(select(2, out:gsub("path_mount%(", "")), 1, "failed mounts")
  assert(out:find("shmem_parse_one%b() = %-EINVAL  <%-%- arose here"), out)
  tap.contains(out, 'path_mount(dev_name="none"')
  assert(out:find("sys_mount%+%d"), out)
  tap.equal(succeed(command:format("errno=ENOENT"), 300).out, "")
end)

tap.finish()
