-- A tracepoint's empty block, against what ftrace prints for the same events in a busy guest.

local shell = require "lib.shell"
local tap = require "lib.tap"

local GROUPS = "kmem sched signal task timer irq filemap pagemap mmap mmap_lock maple_tree net skb sock tcp udp fib "
  .. "workqueue writeback "
  .. "filelock exceptions module rcu ipi tlb percpu vmscan cgroup printk raw_syscalls notifier lock oom rseq"

shell.write("work", [[
dd if=/dev/zero of=big bs=64k count=4 status=none; cat big > /dev/null; ln -s big link; flock big true; rm big link
nc -l -p 7000 > /dev/null & sleep 0.3; echo text | nc 127.0.0.1 7000; wait
bash -c 'echo > /dev/udp/127.0.0.1/9'; ping -c 1 127.0.0.1 > /dev/null
sleep 5 & kill $!; wait
insmod /binfmt_misc.ko; rmmod binfmt_misc; echo 0 > /proc/self/oom_score_adj; sync
]])

-- Each event's texts, as a set. A tab is escaped as in any traced text.
local function read_events(text)
  local events = {}
  for line in text:gmatch("[^\n]+") do
    local rest = line:match(" %d+%.%d%d%d%d%d%d: (.*)")
    local name = rest and (rest:match("^sys_[%w_]+[( ]") or rest:match("^[%w_]+:"))
    name = name and name:gsub("^sys_enter_(.*):", "sys_%1(")
    if name then
      events[name] = events[name] or {}
      events[name][rest:gsub("%s+$", ""):gsub("\t", "\\t")] = true
    end
  end
  return events
end

tap.test("at least 95% of the tracepoints print what ftrace prints, and the others plain fields", function()
  local specs, enable = { "t:syscalls:sys_*_openat", "t:syscalls:sys_*_dup?", "t:syscalls:sys_*_kill" }, ""
  for group in GROUPS:gmatch("%S+") do
    if shell.run(shell.with_tracefs("test -d /sys/kernel/tracing/events/" .. group)).status == 0 then
      table.insert(specs, "t:" .. group .. ":*")
    end
  end
  for _, spec in ipairs(specs) do
    enable = enable .. ("for e in $t/events/%s/enable; do echo 1 > $e; done; "):format(spec:sub(3):gsub(":", "/"))
  end
  shell.write("traced", "t=/sys/kernel/tracing; echo 1 > $t/options/event-fork; echo $$ > $t/set_event_pid\n"
    .. "echo 1 > $t/tracing_on\n"
    .. "sh work")
  shell.succeed(shell.with_tracefs(([[t=/sys/kernel/tracing; echo 0 > $t/tracing_on; echo 0 > $t/options/hash-ptr
    echo 30000 > $t/buffer_size_kb; %s
    kprobe-lua --ring-size 64M -o ours %s -- sh traced || exit
    echo 0 > $t/events/enable; cat $t/trace > theirs; echo > $t/set_event_pid; echo 7 > $t/buffer_size_kb]])
    :format(enable, shell.quote(table.concat(specs, ",") .. " {}"))), 900)

  local ours = read_events(shell.read(shell.directory .. "/ours"))
  local theirs = read_events(shell.read(shell.directory .. "/theirs"))
  local fired, equal, wrong = 0, 0, {}
  for name, texts in pairs(ours) do
    -- Some events of ours come before ftrace is switched on, so one equal text shows the format.
    local is_equal, example = false, next(texts)
    for text in pairs(texts) do
      is_equal = is_equal or (theirs[name] or {})[text] == true
    end
    if theirs[name] then
      fired = fired + 1
      if is_equal then equal = equal + 1 else print(("# ours:   %s\n# ftrace: %s"):format(example, next(theirs[name]))) end
      if not is_equal and example:gsub("^%S+ ", " "):gsub(" [%w_]+=%S*", "") ~= "" then table.insert(wrong, name) end
    end
  end
  print(("# %d of %d tracepoints are equal"):format(equal, fired))
  tap.equal(table.concat(wrong, " "), "", "neither equal nor plain")
  assert(fired >= 80 and equal >= 0.95 * fired, "too few are equal")
end)

tap.finish()
