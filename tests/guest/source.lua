-- Probes on source lines and inlined functions, in the guest that has its vmlinux.

local shell = require "lib.shell"
local tap = require "lib.tap"

local WORK = " -- sh -c 'echo abc > x; echo abcdef > x'"

local function run(program, options)
  return shell.run("kprobe-lua --symbols /vmlinux " .. (options or "") .. shell.quote(program) .. WORK, 600)
end

-- The line in vfs_write that writes, as the stack's own lines give it.
local line = run("kprobe:generic_perform_write { @[kstack(9)] = count() }", "--lines ").out
  :match("vfs_write%+%d+ %S*fs/read_write.c:(%d+)")

tap.test("a line fires once for each pass, and has its variables", function()
  local program = 'kprobe:fs/read_write.c:%d /pid/ { printf("%%s %%d %%s\\n", func, args.count, path(args.file)) }'
  tap.equal(run(program:format(line)).out,
    ("vfs_write 4 %s/x\nvfs_write 7 %s/x\n"):format(shell.directory, shell.directory))
end)

tap.test("a function that was inlined everywhere fires as often as its caller calls it", function()
  assert(not shell.read("/proc/kallsyms"):find(" new_sync_write\n"), "new_sync_write is not inlined")
  tap.equal(run("kprobe:new_sync_write { @[func, args.len] = count() }").out,
    "@[new_sync_write, 4]: 1\n@[new_sync_write, 7]: 1\n\n")
end)

tap.test("a wrong place says what is wrong", function()
  tap.refused(run("kprobe:fs/read_write.c:1 { exit() }"), 2, "no statement", "the nearest line")
  tap.refused(run("kprobe:fs/read_wirte.c:1 { exit() }"), 2, "did you mean `read_write.c`?")
  tap.refused(run(("kretprobe:fs/read_write.c:%d { exit() }"):format(line)), 2, "only a kprobe")
  tap.refused(shell.run("kprobe-lua 'kprobe:fs/read_write.c:1 { exit() }'"), 2, "vmlinux with DWARF")
end)

tap.test("/proc/PID/stack gets its lines", function()
  local out = shell.succeed("sleep 60 & sleep 1; kprobe-lua symbolize --symbols /vmlinux < /proc/$!/stack; kill $!", 600).out
  assert(out:find("hrtimer_nanosleep%+0x%x+/0x%x+ %S*kernel/time/hrtimer.c:%d+"), out)
end)

tap.finish()
