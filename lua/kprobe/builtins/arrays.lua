-- Arrays that are not in memory, which are lists, and the joining of strings.

local internal = require "kprobe.internal"
local native = require "kprobe.native"

local at_compile_time = internal.at_compile_time

local IS_BIG_ENDIAN = string.pack("=I2", 1) == "\0\1"

local handler, user = {}, {}

---@param element string
---@return integer
local function bits_of(element)
  return tonumber(element:match("^[su](%d+)$")) --[[@as integer?]]
    or error(("`%s` is not an element's type\nwrite it as u8, s16 and so on"):format(element), 0)
end

---@param index integer from 1
---@param count integer
---@return integer
local function significance(index, count) return IS_BIG_ENDIAN and count - index or index - 1 end

---@param value integer|string
---@param element string
---@param count integer
---@return integer[]
local function to_array(value, element, count)
  local bits, array = at_compile_time(bits_of, element), {}
  for i = 1, count do
    array[i] = cast(element, type(value) == "string" and (value:byte(i) or 0) or value >> bits * significance(i, count))
  end
  return array
end

---@param array integer[]
---@param element string
---@return integer
local function from_array(array, element)
  local bits, number = at_compile_time(bits_of, element), 0
  for i, each in ipairs(array) do
    number = number | (each & (1 << bits) - 1) << bits * significance(i, #array)
  end
  return number
end

handler.to_array, user.to_array, handler.from_array, user.from_array = to_array, to_array, from_array, from_array

---@param text string
---@return integer ...
local function bytes_of(text)
  local bytes = native.parse_address(text)
  if not bytes then error(("`%s` is not an IP address\nfor example: 10.0.0.1, or ::1"):format(text), 0) end
  return bytes:byte(1, -1)
end

---@param text string
---@return integer[]
function user.pton(text) return { at_compile_time(bytes_of, text) } end
handler.pton = user.pton

---@param array integer[]
---@return string
function user.address_text(array)
  local bytes = {}
  for i, byte in ipairs(array) do
    bytes[i] = byte & 0xff
  end
  if #bytes == 6 then return ("%02X:%02X:%02X:%02X:%02X:%02X"):format(table.unpack(bytes)) end
  return ntop(string.char(table.unpack(bytes)))
end

---@param array integer[]
---@return string
function handler.address_text(array) return internal.label(array, user.address_text) end

---@param first string
---@param second string
---@return string
function user.str_concat(first, second) return first .. second end

---@param first string
---@param second string
---@return string
function handler.str_concat(first, second)
  local from, first_size = internal.text(first)
  local rest, second_size = internal.text(second)
  local joined, to = internal.new_text(first_size + second_size)
  local length = internal.helper("probe_read_kernel_str", to, first_size, from) - 1
  internal.helper("probe_read_kernel_str", to + internal.clamp(length, first_size - 1), second_size, rest)
  return joined
end

return { handler = handler, user = user }
