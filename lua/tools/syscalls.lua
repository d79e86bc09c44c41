-- Counts system calls by process and name, with their errors and their time.
--
--   kprobe-lua tool syscalls -- ls /
--
-- times=yes     with `no` it only counts, which costs less

local compat = require "kprobe.compat"

assert(opt.times == nil or opt.times == "yes" or opt.times == "no", "`times` is yes or no")
-- A graph or a profile has room for one map.
local has_times = opt.times ~= "no" and (output_format == "text" or output_format == "json" or output_format == "prometheus")
local numbers, open, errors, nsecs = map(), map(), map(), map()

---@param e Event
probe("rawtracepoint:sys_enter", { lenient = true }, function(e)
  local is_like_us = compat.is_like_us(e)
  numbers[{ e.comm, e.arg1, is_like_us }] = count()
  if has_times then open[e.task] = { since = e.nsecs, comm = e.comm, number = e.arg1, is_like_us = is_like_us } end
end)

if has_times then
  ---@param e Event
  probe("rawtracepoint:sys_exit", function(e)
    local call = open[e.task]
    if not call then return end
    open[e.task] = nil
    nsecs[{ call.comm, call.number, call.is_like_us }] = sum(e.nsecs - call.since)
    local result = cast("long", e.arg1)
    if is_err(result) then errors[{ call.comm, call.number, call.is_like_us, -result }] = count() end
  end)

  ---@param e Event
  probe("rawtracepoint:sched_process_exit", function(e) open[e.task] = nil end)
end

---@param key [string, integer, boolean, integer?]
---@return string[]
local function named(key)
  local comm, number, is_like_us, errno = table.unpack(key)
  return { comm, compat.name_of(number, is_like_us) or ("#" .. number), errno and errno_name(errno) }
end

---@return nil
finish(function()
  print(regroup(numbers, named, "calls"))
  if not has_times then return end
  print(regroup(nsecs, named, "nsecs"))
  print(regroup(errors, named, "errors"))
end)
