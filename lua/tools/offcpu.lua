-- Adds up the time that threads spend off the CPU, by the stack on which they left it.
-- A wait that is still open at the end counts until then.
--
--   kprobe-lua tool offcpu -o waits.html -- make
--
-- least=1       leave out waits of fewer microseconds
-- stacks=both   or `kernel`
-- state=any     or `S` for sleeps, `D` for those that no signal can end, `R` for threads that were preempted

local native = require "kprobe.native"
local waits = require "kprobe.waits"

local least, has_user_stacks, wanted = waits.least(opt), waits.wants_user_stacks(opt), opt.state or "any"
assert(wanted == "any" or wanted:find "^[SDR]$", "`state` is any, S, D or R")
local open, usecs = map(), map("usecs")

---@param state integer
---@return string
local function letter_of(state)
  return state & waits.UNINTERRUPTIBLE ~= 0 and "D" or state & waits.ASLEEP ~= 0 and "S" or "R"
end

---@param wait { since: integer, state: string, pid: integer, tid: integer, comm: string, stack: Stack, ustack: Stack }
---@param now integer
local function add(wait, now)
  local length = (now - wait.since) // 1000
  if length < least then return end
  if output_format == "timeline" then
    span(wait.state == "R" and "preempted" or wait.state == "D" and "blocked" or "asleep", wait.since, now,
      { pid = wait.pid, tid = wait.tid, comm = wait.comm, stack = wait.stack, ustack = has_user_stacks and wait.ustack or nil })
  else
    usecs[has_user_stacks and { wait.comm, wait.ustack, wait.stack } or { wait.comm, wait.stack }] = sum(length)
  end
end

-- A thread of -p may be asleep already, and perhaps for good. Only its kernel stack can be had then.
local sees_sleepers = native.running_kernel().has_chosen_processes and native.arguments_of("iter:task") ~= nil
local sleepers, woken = map(), map()
if sees_sleepers then
  local state_field = waits.state_field()
  ---@param e Event
  probe("iter:task", function(e)
    local task = e.args.task
    local state = letter_of(task[state_field])
    if state ~= "R" and (wanted == "any" or state == wanted) and not open[task.pid] then
      sleepers[task.pid] = { since = e.nsecs, state = state, pid = task.tgid, tid = task.pid, comm = task.comm,
        stack = kstack(task) }
    end
  end)
end

-- The current task is the one that leaves, so the filters cannot speak for the one that comes.
---@param e Event
probe("tracepoint:sched:sched_switch", { all = true }, function(e)
  local leaving, coming = e.args.prev_pid, e.args.next_pid
  if leaving ~= 0 and e.args.prev_state & waits.DEAD == 0 and traced(leaving) then
    local state = letter_of(e.args.prev_state)
    if wanted == "any" or state == wanted then
      open[leaving] = { since = e.nsecs, state = state, pid = e.pid, tid = e.tid, comm = e.comm, stack = e.stack,
        ustack = has_user_stacks and e.ustack }
    end
    -- It may have been about to sleep when the iterator saw it.
    if sees_sleepers and sleepers[leaving] and not woken[leaving] then sleepers[leaving] = nil end
  end

  if sees_sleepers and sleepers[coming] and not woken[coming] then woken[coming] = e.nsecs end
  local wait = open[coming]
  if not wait then return end
  open[coming] = nil
  add(wait, e.nsecs)
end)

---@param e Event
finish(function(e)
  for _, wait in pairs(open) do
    add(wait, e.nsecs)
  end
  for tid, wait in pairs(sleepers) do
    wait.ustack = make_stack {}
    add(wait, woken[tid] or e.nsecs)
  end
end)
