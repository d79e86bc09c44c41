-- The builtins on integers. Each body serves both user space and handlers.

local native = require "kprobe.native"
local fmod = math.fmod

-- A perf.data file can have another byte order than this machine.
local is_machine_big_endian = string.pack("=I2", 1) == "\0\1"
local is_big_endian = is_machine_big_endian ~= native.is_target_swapped

local integers = {}

---Divides as C does, towards zero.
---@param dividend integer
---@param divisor integer
---@return integer
function integers.sdiv(dividend, divisor) return (dividend - fmod(dividend, divisor)) // divisor end

---Shifts right and keeps the sign.
---@param number integer
---@param count integer
---@return integer
function integers.sar(number, count) return number < 0 and ~(~number >> count) or number >> count end

---@param number integer
---@param size? integer in bytes; 8 unless given
---@return integer
local function bswap(number, size)
  local swapped = 0
  for i = 0, (size or 8) - 1 do
    swapped = swapped << 8 | number >> 8 * i & 0xff
  end
  return swapped
end
integers.bswap = bswap

---@param number integer
---@return integer
function integers.ntohs(number) return is_big_endian and number & 0xffff or bswap(number, 2) end

---@param number integer
---@return integer
function integers.ntohl(number) return is_big_endian and number & 0xffffffff or bswap(number, 4) end

local LARGEST_ERRNO = 4095

---As the kernel's IS_ERR.
---@param pointer Pointer|integer|nil
---@return boolean
function integers.is_err(pointer)
  local number = math.type(pointer) == "integer" and pointer or addr(pointer)
  if native.word_size == 4 then number = cast("s32", number) end
  return math.ult(-LARGEST_ERRNO - 1, number --[[@as integer]])
end

return integers
