-- The system calls of 32-bit programs on a 64-bit kernel, for the shipped tools. The tracepoints in
-- the group `syscalls` do not fire for them, so they are taken from the raw ones.

local native = require "kprobe.native"
local strings = require "kprobe.builtins.strings"

local LOW_HALF = 0xffffffff
local HIGHEST_CALL = 1023
local LONGEST_JOINED = 1000

---Offsets are in struct pt_regs.
---@class CompatAbi
---@field arch string whose numbers the calls have
---@field mode { offset: integer, mask: integer, value: integer } what marks a 32-bit program
---@field arguments integer[]
---@field wide_arguments integer[] those of a 64-bit program

---@type table<string, CompatAbi>
local ABIS = {
  x86_64 = { arch = "i386", mode = { offset = 136, mask = 0xffff, value = 0x23 }, arguments = { 40, 88, 96, 104, 112, 32 },
    wide_arguments = { 112, 104, 96, 56, 72, 64 } },
  arm64 = { arch = "arm", mode = { offset = 264, mask = 0x10, value = 0x10 }, arguments = { 0, 8, 16, 24, 32, 40 },
    wide_arguments = { 0, 8, 16, 24, 32, 40 } },
}

local abi = ABIS[native.arch]

---`arch` is nil where this module knows of no 32-bit programs. It then declares no probes.
local compat = { arch = abi and abi.arch }

---@param e Event of rawtracepoint:sys_enter or sys_exit
---@param offset integer
---@return integer
local function register(e, offset) return cast("u64 *", e.arg0)[offset // 8] end

---@param e Event of rawtracepoint:sys_enter or sys_exit
---@return boolean
function compat.is_32_bit(e) return register(e, abi.mode.offset) & abi.mode.mask == abi.mode.value end

-- Where this module does not know the architecture, only BTF can tell programs apart.
local has_types = not abi and pcall(sizeof, "struct mm_struct")
compat.is_wide = string.packsize("T") == 8

---Whether the task is as wide as kprobe-lua, and so numbers its calls in the same way.
---@param e Event of rawtracepoint:sys_enter
---@return boolean
function compat.is_like_us(e)
  if abi then return compat.is_32_bit(e) ~= compat.is_wide end
  return not has_types or (e.task.mm.task_size > 1 << 32) == compat.is_wide
end

---@param number integer
---@param is_like_us boolean
---@return string?
function compat.name_of(number, is_like_us)
  if is_like_us then return syscall_name(number) end
  return compat.is_wide and abi and syscall_name(number, abi.arch) or nil
end

---@param name string
---@return integer
local function number_of(name)
  for number = 0, HIGHEST_CALL do
    if syscall_name(number, abi.arch) == name then return number end
  end
  error(("%s has no system call %s"):format(abi.arch, name))
end

---@param calls [string, integer, integer?][] each a name, and which one or two arguments, from 0, the handler gets
---@param handler fun(e: Event, first: integer, second: integer)
function compat.on_enter(calls, handler)
  if not abi then return end
  local wanted = {}
  for i, call in ipairs(calls) do
    wanted[i] = { number = number_of(call[1]), abi.arguments[call[2] + 1], abi.arguments[(call[3] or call[2]) + 1] }
  end
  ---@param e Event
  probe("rawtracepoint:sys_enter", { lenient = true }, function(e)
    local first, second
    for _, call in ipairs(wanted) do
      if e.arg1 == call.number and compat.is_32_bit(e) then first, second = register(e, call[1]), register(e, call[2]) end
    end
    if first then handler(e, first & LOW_HALF, second & LOW_HALF) end
  end)
end

---@param handler fun(e: Event, number: integer, is_like_us: boolean, arguments: integer[]) for every call of every program
function compat.on_any_enter(handler)
  ---@param e Event
  probe(abi and "rawtracepoint:sys_enter" or "tracepoint:raw_syscalls:sys_enter", { lenient = true }, function(e)
    local words, is_32_bit = {}, abi and compat.is_32_bit(e)
    for i = 1, 6 do
      words[i] = not abi and e.args.args[i - 1] or is_32_bit and register(e, abi.arguments[i]) & LOW_HALF
        or register(e, abi.wide_arguments[i])
    end
    handler(e, abi and e.arg1 or e.args.id, compat.is_like_us(e), words)
  end)
end

---@param handler fun(e: Event, result: integer) for every call of a 32-bit program
function compat.on_exit(handler)
  if not abi then return end
  ---@param e Event
  probe("rawtracepoint:sys_exit", { lenient = true }, function(e)
    if compat.is_32_bit(e) then handler(e, e.arg1) end
  end)
end

---As `join`, for a list of 32-bit pointers.
---@param list integer
---@param separator? string
---@return string
function compat.join(list, separator)
  ---@param index integer
  ---@return integer?
  local function word_at(index)
    local address = cast("u32 *", list)[index]
    if address ~= 0 then return address end
  end
  return strings.join_words(word_at, separator or " ", LONGEST_JOINED):sub(1, LONGEST_JOINED)
end

return compat
