-- Adds the builtins that are written in Lua, and gives the tracer its steps for each map.

local layouts = require "kprobe.layouts"
local maps = require "kprobe.maps"
local native = require "kprobe.native"

require "kprobe.builtins"
_G.const = setmetatable({}, { __index = const })

-- A float stands for an integer of any style, and a function for a stack.
local EXAMPLES = { integer = 0.0, boolean = false, string = ("x"):rep(layouts.MAX_STRING + 1), stack = print }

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
  facts.is_being_compiled = true
end

---Once it is loaded: the top level's values move to where handlers can read them.
---@param m any
function steps.move_to_kernel(m)
  local reducer, parameters = maps.facts(m).reducer, maps.facts(m).parameters
  local facts = maps.refresh(m)
  facts.is_being_compiled = false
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
  if maps.are_hidden or not maps.facts(m).name then return end
  -- The other tracers print an empty map only when they are asked to.
  if not maps.print_in_dialect or #m > 0 then maps.print(m, nil, true) end
end

return steps
