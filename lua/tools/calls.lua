-- Counts the calls of functions.
--
--   kprobe-lua tool calls 'vfs_*' --duration 10s
--   kprobe-lua tool calls 'u:libc:*alloc' -- ls /
--
-- FUNCTION      a kernel function, or u:FILE:FUNCTION for a program's; wildcards work

local name = assert(arg[1], "name a function, such as 'vfs_*'")
local calls = map("calls")

---@param e Event
probe(name:find("^u:") and name or "kprobe:" .. name, function(e)
  calls[e.func] = count()
end)
