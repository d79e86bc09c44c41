-- Adds up the time that threads spend off the CPU, by the stack on which they left it.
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

-- The current task is the one that leaves, so the filters cannot speak for the one that comes.
---@param e Event
probe("tracepoint:sched:sched_switch", { all = true }, function(e)
  local leaving, coming = e.args.prev_pid, e.args.next_pid
  if leaving ~= 0 and e.args.prev_state & DEAD == 0 and traced(leaving) then
    waits[leaving] = { since = e.nsecs, comm = e.comm, stack = e.stack, ustack = stacks == "both" and e.ustack }
  end
  local wait = waits[coming]
  if not wait then return end
  waits[coming] = nil
  local length = (e.nsecs - wait.since) // 1000
  if length >= least then
    usecs[stacks == "both" and { wait.comm, wait.ustack, wait.stack } or { wait.comm, wait.stack }] = sum(length)
  end
end)
