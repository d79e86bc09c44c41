-- What the shipped tools about the scheduler share.

local waits = {
  ---In sched_switch's prev_state. A thread that was preempted has none of these.
  ASLEEP = 0xff,
  INTERRUPTIBLE = 1,
  UNINTERRUPTIBLE = 2,
  DEAD = 0x30,
}

---Linux 5.14 renamed it.
---@return string
function waits.state_field() return pcall(offsetof, "struct task_struct", "__state") and "__state" or "state" end

---@param options table<string, string>
---@return integer microseconds
function waits.least(options)
  return math.tointeger(tonumber(options.least or 1)) or error("`least` is a whole number of microseconds", 2)
end

---@param options table<string, string>
---@return boolean
function waits.wants_user_stacks(options)
  local stacks = options.stacks or "both"
  if stacks ~= "both" and stacks ~= "kernel" then error("`stacks` is both or kernel", 2) end
  return stacks == "both"
end

---Interrupts wake tasks, and the kernel skips a tracepoint's `args` handler in one that has interrupted
---any tracer. It does not skip a raw one, which needs BTF.
---@param event string of the group `sched`
---@param handler fun(e: Event, tid: integer) for every task, traced or not
function waits.on_wakeup(event, handler)
  if pcall(sizeof, "struct task_struct") then
    ---@param e Event
    probe("rt:" .. event, { all = true }, function(e) handler(e, cast("struct task_struct *", e.arg0).pid) end)
  else
    ---@param e Event
    probe("t:sched:" .. event, { all = true }, function(e) handler(e, e.args.pid) end)
  end
end

return waits
