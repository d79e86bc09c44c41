-- Prints each file that is opened, with the result.
--
--   kprobe-lua tool opens -- ls /
--
-- failed=no     with `yes`, only the opens that fail

assert(opt.failed == nil or opt.failed == "yes" or opt.failed == "no", "`failed` is yes or no")
local paths = map()

---@return nil
begin(function() printf("%-7s %-16s %-26s %s\n", "PID", "COMM", "RESULT", "PATH") end)

-- The name may not be in memory until the kernel has read it, so it is read on the way out.
---@param e Event
probe({ "t:syscalls:sys_enter_open", "t:syscalls:sys_enter_openat*" }, { missing = "ignore" }, function(e)
  paths[e.task] = e.args.filename
end)

---@param e Event
probe({ "t:syscalls:sys_exit_open", "t:syscalls:sys_exit_openat*" }, { missing = "ignore", lenient = true }, function(e)
  local path, result = paths[e.task], e.args.ret
  paths[e.task] = nil
  if path and result < 0 then
    printf("%-7d %-16s %-26s %s\n", e.pid, e.comm, strerror(-result), ustr(path))
  elseif path and opt.failed ~= "yes" then
    printf("%-7d %-16s %-26d %s\n", e.pid, e.comm, result, ustr(path))
  end
end)
