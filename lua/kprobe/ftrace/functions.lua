-- The functions that a tracepoint's `print fmt` can call. Each takes Operands, and gives one.

local functions = {}

---@param number integer
---@param size integer
---@param is_signed? boolean
---@return integer
function functions.narrow(number, size, is_signed)
  if size == 8 then return number end
  local sign = is_signed and 1 << 8 * size - 1 or 0
  return (number & (1 << 8 * size) - 1 ~ sign) - sign
end

---Bits without a name come last, in hex.
---@param number integer
---@param separator string
---@param flags { name: string, value: integer }[]
---@return string
function functions.join_flags(number, separator, flags)
  local names = {}
  for _, flag in ipairs(flags) do
    if number ~= 0 and number & flag.value == flag.value and flag.value ~= 0 then
      table.insert(names, flag.name)
      number = number & ~flag.value
    end
  end
  if number ~= 0 then table.insert(names, ("0x%x"):format(number)) end
  return table.concat(names, separator)
end

---A pair without a name ends the list.
---@param ... Operand
---@return { name: string, value: integer }[]
local function read_pairs(...)
  local list = {}
  for _, pair in ipairs { ... } do
    local name = pair.items[2] and pair.items[2].get("")
    if type(name) ~= "string" then break end
    table.insert(list, { value = pair.items[1].get(""), name = name })
  end
  return list
end

---@param bytes string
---@param separator string
---@return string
function functions.hex_bytes(bytes, separator)
  local digits = {}
  for i = 1, #bytes do
    digits[i] = ("%02x"):format(bytes:byte(i))
  end
  return table.concat(digits, separator)
end

---@type table<string, fun(...: Operand): Operand>
local calls = {}
functions.calls = calls

---@param number Operand
---@param ... Operand
---@return Operand
function calls.__print_symbolic(number, ...)
  local names = {}
  for _, pair in ipairs(read_pairs(...)) do
    names[pair.value] = names[pair.value] or pair.name
  end
  return { get = function(record) return names[number.get(record)] or ("0x%x"):format(number.get(record)) end }
end

---@param number Operand
---@param separator Operand
---@param ... Operand
---@return Operand
function calls.__print_flags(number, separator, ...)
  local flags, between = read_pairs(...), separator.get("")
  return { get = function(record) return functions.join_flags(number.get(record), between, flags) end }
end

---@param separator string
---@return fun(array: Operand, length: Operand): Operand
local function hex_printer(separator)
  return function(array, length)
    return { get = function(record) return functions.hex_bytes(array.get(record):sub(1, length.get(record)), separator) end }
  end
end

---@param array Operand
---@param count Operand
---@param size Operand
---@return Operand
function calls.__print_array(array, count, size)
  ---@param record string
  ---@return string
  local function get(record)
    local bytes, step, words = array.get(record), size.get(record), {}
    for i = 1, count.get(record) do
      words[i] = ("0x%x"):format((("=I" .. step):unpack(bytes, 1 + (i - 1) * step)))
    end
    return "{" .. table.concat(words, ",") .. "}"
  end
  return { get = get }
end

---In groups of 32 bits, from the highest.
---@param mask Operand
---@return Operand
function calls.__get_bitmask(mask)
  ---@param record string
  ---@return string
  local function get(record)
    local bytes, groups, size = mask.get(record), {}, require("kprobe.native").word_size
    for at = 1, #bytes - size + 1, size do
      local word = ("=I" .. size):unpack(bytes, at)
      for shift = 0, 8 * size - 32, 32 do
        table.insert(groups, 1, ("%08x"):format(word >> shift & 0xffffffff))
      end
    end
    return table.concat(groups, ",")
  end
  return { get = get }
end

---@param array Operand
---@return Operand
function calls.__get_dynamic_array_len(array) return { get = function(record) return #array.get(record) end, size = 4 } end

---@param operand Operand
---@return Operand
local function same(operand) return operand end

---@return Operand
function calls.__builtin_constant_p() return { get = function() return 0 end, size = 4, is_signed = true } end

for _, bits in ipairs { 16, 32, 64 } do
  ---@param number Operand
  ---@return Operand
  local function swap(number)
    return { get = function(record) return bswap(number.get(record), bits // 8) end, size = bits // 8 }
  end
  calls["__fswab" .. bits], calls["__builtin_bswap" .. bits] = swap, swap
end

calls.__print_symbolic_u64, calls.__print_flags_u64 = calls.__print_symbolic, calls.__print_flags
calls.__print_hex, calls.__print_hex_str = hex_printer(" "), hex_printer("")
for _, name in ipairs { "__get_cpumask", "__get_rel_bitmask", "__get_rel_cpumask" } do calls[name] = calls.__get_bitmask end
calls.__get_rel_dynamic_array_len = calls.__get_dynamic_array_len
for _, name in ipairs { "str", "dynamic_array", "sockaddr" } do
  calls["__get_" .. name], calls["__get_rel_" .. name] = same, same
end
calls.__builtin_expect = same

return functions
