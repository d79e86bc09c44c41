-- Adds up the time that threads spend off the CPU, by the stack on which they left it.
-- A wait that is still open at the end counts until then.
--
--   kprobe-lua tool offcpu -o waits.html -- make
--
-- least=1       leave out waits of fewer microseconds
-- stacks=both   or `kernel`

local least = assert(math.tointeger(tonumber(opt.least or 1)), "`least` is a whole number of microseconds")
local stacks = opt.stacks or "both"
assert(stacks == "both" or stacks == "kernel", "`stacks` is both or kernel")
local DEAD = 0x30 -- in prev_state: a thread that will not run again
local waits, usecs = map(), map("usecs")

---@param wait { since: integer, comm: string, stack: Stack, ustack: Stack }
---@param now integer
local function add(wait, now)
  local length = (now - wait.since) // 1000
  if length >= least then
    usecs[stacks == "both" and { wait.comm, wait.ustack, wait.stack } or { wait.comm, wait.stack }] = sum(length)
  end
end

-- A thread of -p may be asleep already, and perhaps for good. Only its kernel stack can be had then.
local native = require "kprobe.native"
local sees_sleepers = native.running_kernel().has_chosen_processes and native.arguments_of("iter:task") ~= nil
local sleepers, woken = map(), map()
if sees_sleepers then
  local state_field = pcall(offsetof, "struct task_struct", "__state") and "__state" or "state"
  ---@param e Event
  probe("iter:task", function(e)
    local task = e.args.task
    if task[state_field] ~= 0 and not waits[task.pid] then
      sleepers[task.pid] = { since = e.nsecs, comm = task.comm, stack = kstack(task) }
    end
  end)
end

-- The current task is the one that leaves, so the filters cannot speak for the one that comes.
---@param e Event
probe("tracepoint:sched:sched_switch", { all = true }, function(e)
  local leaving, coming = e.args.prev_pid, e.args.next_pid
  if leaving ~= 0 and e.args.prev_state & DEAD == 0 and traced(leaving) then
    waits[leaving] = { since = e.nsecs, comm = e.comm, stack = e.stack, ustack = stacks == "both" and e.ustack }
    -- It may have been about to sleep when the iterator saw it.
    if sees_sleepers and sleepers[leaving] and not woken[leaving] then sleepers[leaving] = nil end
  end

  if sees_sleepers and sleepers[coming] and not woken[coming] then woken[coming] = e.nsecs end
  local wait = waits[coming]
  if not wait then return end
  waits[coming] = nil
  add(wait, e.nsecs)
end)

---@param e Event
finish(function(e)
  for _, wait in pairs(waits) do
    add(wait, e.nsecs)
  end
  for tid, wait in pairs(sleepers) do
    wait.ustack = make_stack {}
    add(wait, woken[tid] or e.nsecs)
  end
end)
