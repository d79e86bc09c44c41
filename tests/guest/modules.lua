-- The cycle of insmod and rmmod, and the ways of naming a place in the kernel that need no DWARF.

local needs = require "lib.needs"
local shell = require "lib.shell"
local tap = require "lib.tap"
local trace = require "lib.trace"

local succeed, quote = shell.succeed, shell.quote
local CYCLE = "insmod /binfmt_misc.ko; rmmod binfmt_misc; "
local INIT = "kprobe:binfmt_misc:init_misc_binfmt"

shell.run("umount /misc; rmmod binfmt_misc")

local function definitions() return succeed(shell.with_tracefs("cat /sys/kernel/tracing/kprobe_events")).out end

tap.test("a probe waits for its module, fires in its init function, and follows each load", function()
  needs "kprobes"
  local run = succeed(("kprobe-lua '%s { @[func] = count() }"
    .. " kretprobe:binfmt_misc:init_misc_binfmt { @r[(int32)retval] = count() }'"
    .. " -- sh -ec %s"):format(INIT, quote(CYCLE:rep(3))))
  tap.equal(run.out, "@[init_misc_binfmt]: 3\n\n@r[0]: 3\n\n")
  tap.contains(run.err, "the module binfmt_misc is not loaded")
  tap.equal(definitions(), "", "what is left in tracefs")
end)

tap.test("its file gives a wildcard's matches, and shows a misspelt name", function()
  needs "kprobes"
  local run = succeed("kprobe-lua --symbols /binfmt_misc.ko 'kprobe:binfmt_misc:*_misc_binfmt { @[func] = count() }' -- sh -ec "
    .. quote(CYCLE))
  tap.contains(run.out, "@[init_misc_binfmt]: 1")
  tap.refused(shell.run("kprobe-lua --symbols /binfmt_misc.ko 'kprobe:binfmt_misc:init_misc_binfnt { exit() }'"), 2,
    "did you mean `init_misc_binfmt`?")
  tap.refused(shell.run("kprobe-lua 'kprobe:binfmt_misc:bm_* { exit() }'"), 2, "--symbols binfmt_misc.ko")
end)

tap.test("what a killed tracer left in tracefs is removed by the next", function()
  needs "kprobes"
  shell.run(("kprobe-lua '%s { @ = count() }' -- sh -c 'kill -9 $PPID; sleep 1'"):format(INIT))
  tap.contains(definitions(), "init_misc_binfmt")
  succeed(("sleep 1.5; kprobe-lua '%s { @ = count() }' -- true"):format(INIT))
  tap.equal(definitions(), "")
end)

tap.test("frames of a module that has gone keep their names, in a recording too", function()
  needs "kprobes"
  needs "gone-modules"
  local run = trace.json("--record gone.rec 'kprobe:register_filesystem { @[kstack(2)] = count() }' -- sh -ec "
    .. quote(CYCLE .. "insmod /overlay.ko; rmmod overlay"))
  local callers = {}
  for i, row in ipairs(run.maps["@"]) do
    callers[i] = ("%s %s"):format(row.key[1].stack[2].symbol, row.key[1].stack[2].module)
  end
  table.sort(callers)
  tap.equal(table.concat(callers, ", "), "init_misc_binfmt binfmt_misc, ovl_init overlay")
  tap.contains(shell.read(shell.directory .. "/gone.rec"), '"symbol":"ovl_init"')
end)

tap.test("a frame is probed as an oops writes it, unless it is of another build", function()
  needs "kprobes"
  local listing = succeed("kprobe-lua --offsets hex 'kprobe:vfs_write { @[kstack(2)] = count() }' -- sh -c 'echo > x'").out
  local frame = listing:match("ksys_write%+0x%x+/0x%x+")
  tap.equal(succeed(("kprobe-lua 'kprobe:%s /pid/ { @ = count() }' -- sh -c 'echo > x'"):format(frame)).out, "@: 1\n\n")
  if shell.run("grep -q ' bpf_snprintf$' /proc/kallsyms").status ~= 0 then return end
  tap.refused(shell.run(("kprobe-lua 'kprobe:%s0 { exit() }'"):format(frame)), 2, "of another build")
end)

tap.test("a name that exists only as a clone is attached, with a note", function()
  needs "kprobes"
  local symbols = shell.read("/proc/kallsyms")
  for name, suffix in symbols:gmatch(" t (%a[%w_]*)(%.isra%.0)\n") do
    local run = not symbols:find(" " .. name .. "\n", 1, true)
      and shell.run(("kprobe-lua 'kprobe:%s { @ = count() }' -- true"):format(name))
    if run and run.status == 0 then
      return tap.contains(run.err, ("`%s` exists only as the compiler's copy `%s%s`"):format(name, name, suffix))
    end
  end
  error("no clone could be probed")
end)

tap.test("--btf gives the types that the kernel hides, and a file of no kernel is refused", function()
  needs "kprobes"
  needs "btf"
  local function without_btf(command)
    return shell.with_own_mounts("cp /sys/kernel/btf/vmlinux kernel.btf; mount -t tmpfs none /sys/kernel/btf; " .. command)
  end
  local program = "'kprobe:vfs_write { printf(\"%d %s\\n\", args.count, curtask->comm) }' -- sh -c 'echo abc > x'"
  tap.equal(succeed(without_btf("kprobe-lua --btf kernel.btf " .. program)).out, "4 sh\n")
  tap.refused(shell.run(without_btf("kprobe-lua " .. program)), 2, "--btf FILE")
  tap.refused(shell.run(without_btf("kprobe-lua --btf /init " .. program)), 2, "holds no kernel's BTF")
  tap.contains(succeed("kprobe-lua --btf kernel.btf " .. program).err, "has BTF of its own")
end)

tap.finish()
