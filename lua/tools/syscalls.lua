-- Counts system calls, by process and name.
--
--   kprobe-lua tool syscalls -- ls /

local numbers = map()

-- A 32-bit program numbers its calls in another way than a 64-bit one. Only BTF can tell them apart.
local has_types = pcall(sizeof, "struct mm_struct")
local is_wide = string.packsize("T") == 8

---@param e Event
probe("rawtracepoint:sys_enter", { lenient = true }, function(e)
  local is_like_us = not has_types or (e.task.mm.task_size > 1 << 32) == is_wide
  numbers[{ e.comm, e.arg1, is_like_us }] = count()
end)

---@param key [string, integer, boolean]
---@return string[]
local function named(key) return { key[1], key[3] and syscall_name(key[2]) or "#" .. key[2] } end

---@return nil
finish(function() print(regroup(numbers, named, "calls")) end)
