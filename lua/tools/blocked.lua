-- Shows where threads are waiting now, by state, name and kernel stack.
--
--   kprobe-lua tool blocked state=D
--   kprobe-lua tool blocked -p 1234
--
-- state=any     or `D`, for waits that no signal can end; or `S`, for the others

local INTERRUPTIBLE, UNINTERRUPTIBLE, NO_LOAD = 1, 2, 0x400
local wanted = opt.state or "any"
assert(wanted == "any" or wanted == "D" or wanted == "S", "`state` is any, D or S")

local state_field = require("kprobe.waits").state_field()
local threads = map("threads")

-- A kernel thread that has no work sleeps without adding to the load.
---@param e Event
probe("iter:task", function(e)
  local task = e.args.task
  local state = task[state_field]
  if state & (INTERRUPTIBLE | UNINTERRUPTIBLE) == 0 or state & NO_LOAD ~= 0 then return end
  local letter = state & UNINTERRUPTIBLE ~= 0 and "D" or "S"
  if wanted == "any" or letter == wanted then threads[{ letter, task.comm, kstack(task) }] = count() end
end)
