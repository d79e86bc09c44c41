-- Finds the names of a number's values: an enum's, or those in a tracepoint's `print fmt`.

local native = require "kprobe.native"

local symbolic = {}

---The kernel's flags are macros, so only a tracepoint that prints them knows their names.
local PRINTED_BY = { gfp_t = { "tracepoint:kmem:kmalloc", "gfp_flags" } }

---A handler is compiled several times, and must get the same function each time.
---@type table<string, fun(number: integer): string>
local namers = {}

---Three single bits are no accident, as 0, 1 and 2 would be.
---@param enumerators { name: string, value: integer }[]
---@return boolean
local function are_flags(enumerators)
  local bits = 0
  for _, enumerator in ipairs(enumerators) do
    if enumerator.value & enumerator.value - 1 ~= 0 then return false end
    if enumerator.value ~= 0 then bits = bits + 1 end
  end
  return bits >= 3
end

---@param type CType
---@return fun(number: integer): string
function symbolic.of_enum(type)
  local enumerators = assert(type.enumerators)
  local key = ("%s %s %d"):format(type.spelling, enumerators[1].name, #enumerators)
  if namers[key] then return namers[key] end

  -- Older BTF does not say whether an enum is signed.
  local mask = type.size < 8 and (1 << 8 * type.size) - 1 or -1
  local by_value, has_flags = {}, are_flags(enumerators)
  for _, enumerator in ipairs(enumerators) do
    by_value[enumerator.value & mask] = by_value[enumerator.value & mask] or enumerator.name
  end
  ---@param number integer
  ---@return string
  namers[key] = function(number)
    if by_value[number & mask] then return by_value[number & mask] end
    if not has_flags or number == 0 then return tostring(number) end
    return require("kprobe.ftrace.functions").join_flags(number & mask, "|", enumerators)
  end
  return namers[key]
end

---@param arguments? Arguments
---@param name string
---@return (fun(number: integer): string)?
local function of_field(arguments, name)
  if not arguments or not arguments.print_format then return nil end
  local key = name .. " " .. arguments.print_format
  namers[key] = namers[key] or require("kprobe.ftrace.format").namer(arguments, name)
  return namers[key]
end

---@param type? CType
---@return (fun(number: integer): string)?
function symbolic.of_type(type)
  if type and type.enumerators then return symbolic.of_enum(type) end
  local printer = type and PRINTED_BY[type.typedef]
  return printer and of_field(native.arguments_of(printer[1]), printer[2])
end

---@param declaration Declaration
---@param type_name? string
---@return fun(number: integer): string
function symbolic.choose(declaration, type_name)
  if type_name then
    local printer = PRINTED_BY[type_name]
    local namer = printer and of_field(native.arguments_of(printer[1]), printer[2])
      or symbolic.of_type(native.describe_type(type_name))
    return namer or error(("the values of `%s` have no names\ngive an enum, or gfp_t"):format(type_name), 0)
  end

  local namer = declaration.name and of_field(declaration.arguments, declaration.name) or symbolic.of_type(declaration.type)
  if not namer and declaration.spelling then
    local is_known, type = pcall(native.describe_type, declaration.spelling)
    namer = is_known and symbolic.of_type(type) or nil
  end
  if namer then return namer end
  error(("`symbolic` knows no names for %s\n"):format(declaration.name and "`" .. declaration.name .. "`" or "this value")
    .. 'give it an enum or a tracepoint\'s flags as they were read, or say the type: symbolic(x, "enum NAME")', 0)
end

return symbolic
