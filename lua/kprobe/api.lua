-- Adds the globals that are written in Lua, and gives the tracer its steps for each map.

local maps = require "kprobe.maps"
local native = require "kprobe.native"

local IS_BIG_ENDIAN = string.pack("=I2", 1) == "\0\1"
local LONGEST_FILE = 1 << 20
local printf, fmod = printf, math.fmod

_G.drain, _G.clear, _G.zero, _G.regroup = maps.drain, maps.clear, maps.zero, maps.regroup
_G.const = setmetatable({}, { __index = const })

---Everything goes through the output's format, so that JSON stays valid.
---@param ... any
function _G.print(...)
  local words = table.pack(...)
  if maps.is_map(words[1]) and (words.n == 1 or words.n == 2 and type(words[2]) == "table" and not getmetatable(words[2])) then
    maps.print(words[1], words[2])
    return
  end
  for i = 1, words.n do
    words[i] = tostring(words[i])
  end
  printf("%s\n", table.concat(words, "\t"))
end

---A file can be endless, so only its start is read.
---@param format string of its path
---@param ... any
function _G.cat(format, ...)
  local path = format:format(...)
  local file <close>, problem = io.open(path)
  local text
  if file then text, problem = file:read(LONGEST_FILE + 1) end
  printf("%s", (text or ""):sub(1, LONGEST_FILE))
  if problem then native.notice(("cat cannot read %s: %s"):format(path, problem:match("[^:]*$"):match("%S.*"))) end
  if text and #text > LONGEST_FILE then native.notice(("cat printed only the first MiB of %s"):format(path)) end
end

---Divides as C does, towards zero.
---@param dividend integer
---@param divisor integer
---@return integer
function _G.sdiv(dividend, divisor) return (dividend - fmod(dividend, divisor)) // divisor end

---Shifts right and keeps the sign.
---@param number integer
---@param count integer
---@return integer
function _G.sar(number, count) return number < 0 and ~(~number >> count) or number >> count end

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
_G.bswap = bswap

---@param number integer
---@return integer
function _G.ntohs(number) return IS_BIG_ENDIAN and number & 0xffff or bswap(number, 2) end

---@param number integer
---@return integer
function _G.ntohl(number) return IS_BIG_ENDIAN and number & 0xffffffff or bswap(number, 4) end

local EXAMPLES = { integer = 0, boolean = false, string = ("x"):rep(257), stack = print }

---@param shape any a type's name, or a table of them
---@return any
local function example_of(shape)
  if type(shape) ~= "table" then
    if EXAMPLES[shape] ~= nil then return EXAMPLES[shape] end
    error(("`%s` is not a shape for a map's key or value\n"):format(shape)
      .. 'write "integer", "string", "boolean" or "stack", or a table of those', 0)
  end
  local example = {}
  for name, field in pairs(shape) do
    example[name] = example_of(field)
  end
  return example
end

local steps = {}

---Before compiling: what the options and the top level show of its shape.
---@param m any
function steps.give_shape(m)
  local facts = maps.facts(m)
  local key, value = (facts.options or {}).key, (facts.options or {}).value
  native.give_shape(m, key and example_of(type(key) == "table" and key or { key }), value and example_of(value))
  for _, row in pairs(facts.reducer and {} or facts.rows) do
    native.give_shape(m, row, row.value)
  end
end

---Once it is loaded: the top level's values move to where handlers can read them.
---@param m any
function steps.move_to_kernel(m)
  local reducer, parameters = maps.facts(m).reducer, maps.facts(m).parameters
  local facts = maps.refresh(m)
  if facts.is_in_kernel and not native.describe(m).reducer then facts.reducer = nil end
  if reducer then maps.check_reducer(facts, reducer, parameters) end
  if facts.reducer or not facts.is_in_kernel then return end
  for _, row in pairs(facts.rows) do
    native.write(m, row, row.value)
  end
  facts.rows, facts.count = {}, 0
end

---A handler's call of a reducer that runs in user space.
---@param m any
---@param key Row
---@param kinds string
---@param ... any
function steps.update(m, key, kinds, ...)
  key.key_kinds = kinds
  maps.update(m, key, ...)
end

---@param m any
function steps.print_if_named(m)
  if maps.facts(m).name then maps.print(m) end
end

return steps
