-- Adds up the time that threads sleep, by their stack and that of whoever woke them.
-- From the root, a stack reads: the sleeper, `--`, and the waker from its innermost frame to its name.
--
--   kprobe-lua tool wakeups -p 1234 --duration 10s -o wakeups.html
--
-- least=1       leave out sleeps of fewer microseconds
-- stacks=both   or `kernel`

local waits = require "kprobe.waits"

local least, has_user_stacks = waits.least(opt), waits.wants_user_stacks(opt)
local sleepers, usecs = map(), map()

---@param e Event
---@return { comm: string, stack: Stack, ustack: Stack|false }
local function place_of(e) return { comm = e.comm, stack = e.stack, ustack = has_user_stacks and e.ustack } end

-- A task can be woken before it has left the CPU. It then has not slept, and the next switch finds it still here.
---@param e Event
probe("tracepoint:sched:sched_switch", { all = true }, function(e)
  local leaving, state = e.args.prev_pid, e.args.prev_state
  sleepers[e.args.next_pid] = nil
  if leaving ~= 0 and state & waits.ASLEEP ~= 0 and state & waits.DEAD == 0 and traced(leaving) then
    sleepers[leaving] = { since = e.nsecs, place = place_of(e) }
  end
end)

---@param e Event
---@param tid integer
waits.on_wakeup("sched_waking", function(e, tid)
  local sleep = sleepers[tid]
  if not sleep then return end
  sleepers[tid] = nil
  local length = (e.nsecs - sleep.since) // 1000
  if length < least then return end
  local sleeper, waker = sleep.place, place_of(e)
  usecs[{ sleeper.comm, sleeper.stack, sleeper.ustack, waker.comm, waker.stack, waker.ustack }] = sum(length)
end)

---@param kernel Stack
---@param user Stack|false
---@return string[] from the innermost
local function names_of(kernel, user)
  local names = {}
  for _, stack in ipairs { kernel, user or nil } do
    for _, frame in ipairs(stack) do
      names[#names + 1] = frame.symbol or ("[%s]"):format((frame.module or "unknown"):match("[^/]*$"))
    end
    names[#names + 1] = stack.truncated and "<truncated>" or nil
  end
  return names
end

---@param key any[]
---@return any[]
local function joined(key)
  local frames, waker, sleeper = { key[4] }, names_of(key[5], key[6]), names_of(key[2], key[3])
  for i = #waker, 1, -1 do
    frames[#frames + 1] = waker[i]
  end
  frames[#frames + 1] = "--"
  return { key[1], make_stack(table.move(sleeper, 1, #sleeper, #frames + 1, frames)) }
end

---@return nil
finish(function() print(regroup(usecs, joined, "usecs")) end)
