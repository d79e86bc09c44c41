-- The conversions of the kernel's printk. Pointers are not hashed. Whatever it does not know raises an error.

local functions = require "kprobe.ftrace.functions"
local native = require "kprobe.native"

local SIZES = { hh = 1, h = 2, [""] = 4, l = native.word_size, z = native.word_size, t = native.word_size, ll = 8, L = 8 }

---@class Conversion
---@field flags string
---@field width? integer
---@field precision? integer

---@param text string
---@param how Conversion
---@return string
local function pad(text, how)
  local spaces = (" "):rep(math.abs(how.width or 0) - #text)
  return (how.flags:find("-", 1, true) or (how.width or 0) < 0) and text .. spaces or spaces .. text
end

---Unlike C's, this gives 0 its 0x, and lets zeros pad a number that has a precision.
---@param number integer
---@param letter string
---@param how Conversion
---@return string
local function spell_number(number, letter, how)
  local is_signed, prefix = letter == "d" or letter == "i", ""
  local digits
  if is_signed or letter == "u" then
    prefix = is_signed and (number < 0 and "-" or how.flags:match("%+") or how.flags:match(" ")) or ""
    digits = tostring(u64(prefix == "-" and -number or number))
  else
    digits = ("%" .. letter):format(number)
    if how.flags:find("#", 1, true) then prefix = letter ~= "o" and "0" .. letter or number ~= 0 and "0" or "" end
  end
  local least = how.precision or 0
  if how.flags:find("0", 1, true) and not how.flags:find("-", 1, true) then
    least = math.max(least, (how.width or 0) - #prefix)
  end
  return pad(prefix .. ("0"):rep(least - #digits) .. digits, how)
end

---@param bytes string
---@param is_compressed boolean
---@return string
local function spell_ipv6(bytes, is_compressed)
  if is_compressed then return ntop(bytes:sub(1, 16)) end
  return (("%04x:"):rep(8):format((">I2"):rep(8):unpack(bytes)):sub(1, -2))
end

---@param bytes string
---@param kind string
---@return string
local function spell_socket_address(bytes, kind)
  local family, port = ("=I2>I2"):unpack(bytes)
  local suffix = kind:find("p") and ":" .. port or ""
  if family == const.AF_INET then return ntop(bytes:sub(5, 8)) .. suffix end
  if family ~= const.AF_INET6 then return "(einval)" end
  local address = spell_ipv6(bytes:sub(9), kind:find("c") ~= nil)
  return suffix == "" and address or "[" .. address .. "]" .. suffix
end

---@param value any
---@param kind string what follows %p
---@param how Conversion
---@return string
local function spell_pointer(value, kind, how)
  if kind == "" or kind == "x" or kind == "K" then
    return spell_number(value, "x", how.width and how or { flags = "0", width = 2 * native.word_size })
  end
  if kind:find("^h[CDN]?$") then
    return functions.hex_bytes(value:sub(1, how.width or 1), ({ hC = ":", hD = "-", hN = "" })[kind] or " ")
  end
  local text
  if kind:find("^[SsFf]$") then
    text = native.symbol_offset(value) or ("0x%x"):format(value)
    if kind:find("%l") then text = text:gsub("%+0x%S*", "") end
  elseif kind == "I4" then
    text = ntop(value:sub(1, 4))
  elseif kind == "I6" or kind == "I6c" then
    text = spell_ipv6(value, kind == "I6c")
  elseif kind:find("^IS[pc]*$") then
    text = spell_socket_address(value, kind)
  elseif kind == "M" then
    text = functions.hex_bytes(value:sub(1, 6), ":")
  elseif kind == "U" or kind == "Ub" then
    text = functions.hex_bytes(value:sub(1, 16), ""):gsub("(........)(....)(....)(....)", "%1-%2-%3-%4-", 1)
  end
  return pad(assert(text, kind), how)
end

---@param read_string fun(address: integer): string from the kernel's memory
---@param format string
---@param values any[]
---@return string
return function(read_string, format, values)
  local used = 0
  ---@return any
  local function take()
    used = used + 1
    return (assert(values[used]))
  end

  local pieces, at = {}, 1
  for start in format:gmatch("()%%") do
    if start >= at then
      local flags, width, precision, length, letter, after =
        format:match("^%%([-+ #0]*)([%d*]*)(%.?[%d*]*)([hlLzt]*)(.)()", start --[[@as integer]])
      local how = { flags = flags, width = width == "*" and take() or tonumber(width) }
      if precision ~= "" then how.precision = precision == ".*" and take() or tonumber(precision:sub(2)) or 0 end
      local text
      if letter == "%" then
        text = "%"
      elseif letter == "c" then
        text = pad(string.char(take() & 0xff), how)
      elseif letter == "s" then
        local value = take()
        value = type(value) == "string" and value or value == 0 and "(null)" or read_string(value)
        text = pad(value:match("^[^%z]*"):sub(1, how.precision), how)
      elseif letter == "p" then
        local kind = format:match("^%w*", after)
        text, after = spell_pointer(take(), kind, how), after + #kind
      else
        local number = functions.narrow(take(), SIZES[length], letter:find("[di]") ~= nil)
        text = spell_number(number, assert(letter:match("[diuxXo]")), how)
      end
      table.insert(pieces, format:sub(at, start - 1) .. text)
      at = after
    end
  end
  return table.concat(pieces) .. format:sub(at)
end
