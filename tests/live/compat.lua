-- The tools on system calls see a 32-bit program, for which the tracepoints in `syscalls` do not fire.

local needs = require "lib.needs"
local shell = require "lib.shell"
local tap = require "lib.tap"
local trace = require "lib.trace"

for _, case in ipairs {
  { "opens", "old FD /dev/null\nold No such file or directory /no/such/file\n" },
  { "execs", "old /bin/true from i386\n" },
  { "syscalls times=no", "old, open]: 1\nold, openat]: 1\nold, execve]: 2\n" },
  { "strace", 'open("/dev/null"\nopenat(AT_FDCWD, "/no/such/file"\nexecve("/no/such/program"\nexecve("/bin/true"\n',
    [[head -n 4 | grep -o '[a-z]*([^"]*"[^"]*"']] },
} do
  local tool, lines, filter = table.unpack(case)
  filter = filter or "grep -o 'old[ ,].*' | tr -s ' ' | sed 's/ [0-9]* / FD /'"
  tap.test(tool .. " sees an i386 program", function()
    needs "x86_64"
    needs "cc"
    shell.succeed("cc -m32 -nostdlib -static -fno-pie -fno-stack-protector -e start -o old $SOURCE_DIR/tests/data/calls32.c")
    if shell.run("./old").status ~= 0 then tap.skip("this kernel runs no 32-bit programs") end
    trace.expect(("kprobe-lua tool %s -- ./old | %s"):format(tool, filter), lines)
  end)
end
tap.finish()
