-- Writes a call with its arguments and its result, by their types.

local native = require "kprobe.native"
local symbolic = require "kprobe.symbolic"
local narrow = require("kprobe.ftrace.functions").narrow

local spell = {}

---@type table<KernelFunction, Arguments|false>
local signatures = {}

---@param fn KernelFunction
---@return Arguments?
local function signature_of(fn)
  if signatures[fn] == nil then signatures[fn] = fn.can_fail ~= nil and native.describe_function(fn.name, fn.module) or false end
  return signatures[fn] or nil
end

---@param text string
---@return string
function spell.escaped(text)
  ---@param character string
  ---@return string
  local function escape(character) return ("\\x%02x"):format(character:byte()) end
  return (text:gsub('[%c"\\]', escape))
end

---@param word integer
---@param field Argument
---@return integer
local function typed(word, field)
  if field.kind == "pointer" then return narrow(word, field.size, is_err(word)) end
  return narrow(word, math.min(field.size, 8), field.is_signed)
end

---@param word integer
---@param field Argument
---@return string
local function spell_value(word, field)
  local type, value = assert(field.type), typed(word, field)
  if field.kind == "pointer" then return value == 0 and "NULL" or tostring(hex(value)) end
  if type.spelling == "_Bool" then return tostring(value ~= 0) end
  local is_mask = field.name:find("flags") or field.name:find("mask") or type.kind == "struct"
  if field.namer == nil then field.namer = symbolic.of_type(type) or false end
  if field.namer then return field.namer(value) end
  if field.is_signed and not is_mask then return tostring(value) end
  return tostring((is_mask or math.ult(0xffffff, value)) and value ~= 0 and hex(narrow(value, field.size)) or u64(value))
end

---@param fn KernelFunction
---@param call Call
---@return integer? errno that it failed with
function spell.errno(fn, call)
  local signature = fn.can_fail and call.result and signature_of(fn)
  local value = signature and typed(call.result, assert(signature.result))
  return value and is_err(value) and -value or nil
end

---@param fn KernelFunction
---@param call Call
---@return string
local function spell_arguments(fn, call)
  local signature, words = signature_of(fn), {}
  for i, field in ipairs(signature or {}) do
    local word, text = call.words[field.position], "?"
    if field.position == fn.string_position and call.text ~= "" then
      text = '"' .. spell.escaped(call.text) .. '"'
    elseif word and (field.kind == "integer" or field.kind == "pointer") then
      text = spell_value(word, field)
    elseif field.kind == "struct" then
      text = ("{%s, %s}"):format(hex(word), hex(call.words[field.position + 1]))
    end
    words[i] = field.name .. "=" .. text
  end
  return signature and table.concat(words, ", ") or "..."
end

---@param fn KernelFunction
---@param call Call
---@return string
local function spell_result(fn, call)
  local signature, errno = signature_of(fn), spell.errno(fn, call)
  if not call.finish then return " <no return was seen>" end
  if errno then return " = -" .. errno_name(errno) end
  local result = signature and signature.result
  if not result then return "" end
  return " = " .. (result.kind == "opaque" and "{...}" or spell_value(call.result, result))
end

---@param fn KernelFunction
---@param call Call
---@param depth integer
---@return string
function spell.line(fn, call, depth)
  local time = call.finish and ("%.1f us"):format((call.finish - call.start) / 1000) or ""
  local module = fn.module and " [" .. fn.module .. "]" or ""
  local indent = ("  "):rep(depth)
  return ("%12s  %s%s(%s)%s%s"):format(time, indent, call.name, spell_arguments(fn, call), spell_result(fn, call), module)
end

return spell
