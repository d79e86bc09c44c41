-- Samples the kernel's CPU time, and gives it to the innermost module on each stack.
--
--   kprobe-lua tool modules --duration 10s
--
-- hz=99         samples a second, on each CPU

local stacks = map()

---@param e Event
probe("profile:hz:" .. (opt.hz or 99), function(e)
  if e.comm:sub(1, 8) ~= "swapper/" or e.tid ~= 0 then stacks[e.stack] = count() end
end)

---@param stack Stack
---@return string? name nil drops the samples of user space
local function module_of(stack)
  for _, frame in ipairs(stack) do
    if frame.module then return frame.module end
  end
  return stack.error and "<no stack>" or not stack.user and "vmlinux" or nil
end

---@return nil
finish(function() print(regroup(stacks, module_of, "samples")) end)
