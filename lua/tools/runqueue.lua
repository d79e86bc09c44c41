-- Measures how long threads that could run wait for a CPU.
--
--   kprobe-lua tool runqueue --duration 10s

local waits = require "kprobe.waits"

local ready, percentiles, histogram = map(), map("usecs"), map("histogram_usecs")

-- These events are about other tasks than the current one, so each asks `traced`.
---@param e Event
---@param tid integer
local function wake(e, tid)
  if traced(tid) then ready[tid] = e.nsecs end
end

waits.on_wakeup("sched_wakeup", wake)
waits.on_wakeup("sched_wakeup_new", wake)

---@param e Event
probe("t:sched:sched_switch", { all = true }, function(e)
  local leaving, since = e.args.prev_pid, ready[e.args.next_pid]
  ready[leaving] = leaving ~= 0 and e.args.prev_state & waits.ASLEEP == 0 and traced(leaving) and e.nsecs or nil
  if not since then return end
  ready[e.args.next_pid] = nil
  percentiles[{}] = quantiles((e.nsecs - since) // 1000)
  histogram[{}] = hist((e.nsecs - since) // 1000)
end)
