-- Samples what the CPUs run, by process and stack.
--
--   kprobe-lua tool profile -o cpu.html -- make
--   kprobe-lua tool profile hz=999 stacks=kernel --duration 10s
--
-- hz=99         samples a second, on each CPU
-- stacks=both   or `kernel`, or `user`

local stacks = opt.stacks or "both"
assert(stacks == "both" or stacks == "kernel" or stacks == "user", "`stacks` is both, kernel or user")
local samples = map("samples")

---@param e Event
probe("profile:hz:" .. (opt.hz or 99), function(e)
  if e.comm:sub(1, 8) == "swapper/" and e.tid == 0 then return end
  if stacks == "both" then
    samples[{ e.comm, e.ustack, e.stack }] = count()
  else
    samples[{ e.comm, stacks == "user" and e.ustack or e.stack }] = count()
  end
end)
