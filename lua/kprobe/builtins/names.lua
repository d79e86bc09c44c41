-- The builtins that print a number as its name. Each body serves both user space and handlers.

local internal = require "kprobe.internal"
local native = require "kprobe.native"

local names = {}

---@param number integer
---@return string
local function spell_errno(number)
  local code = math.abs(cast("s32", number))
  return native.errno_name(code) or tostring(code)
end

---@param number integer
---@return string
function names.errno_name(number) return internal.label(number, spell_errno) end

---@param declaration Declaration
---@param type_name? string
---@return fun(number: integer): string
local function choose_namer(declaration, type_name) return require("kprobe.symbolic").choose(declaration, type_name) end

---@param number integer
---@param type_name? string
---@return string
function names.symbolic(number, type_name)
  return internal.label(number, internal.at_compile_time(choose_namer, internal.declaration_of(number), type_name))
end

return names
