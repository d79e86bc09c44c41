-- Runs a reducer's functions in user space.

local native = require "kprobe.native"

local states, udiv = {}, udiv

---@param facts MapFacts
---@return any ...
local function parameters(facts) return table.unpack(facts.parameters, 1, facts.parameters.n) end

---@param facts MapFacts
---@return table
local function new_state(facts)
  local state = facts.reducer.init(parameters(facts))
  if type(state) ~= "table" then native.blame(facts.reducer, "init", "no table", "a table, which `update` then changes") end
  return state
end
states.new = new_state

---An array as the kernel has it: its indexes are checked, and its elements wrap.
---@param array integer[]
---@param width integer
---@return table
local function as_in_kernel(array, width)
  ---@param index integer
  ---@return integer
  local function checked(index)
    if not math.ult(index - 1, #array) then error(("an index is outside 1 to %d"):format(#array), 0) end
    return index
  end
  return setmetatable({}, {
    ---@return integer
    __len = function() return #array end,
    ---@param _ table
    ---@param index integer
    ---@return integer
    __index = function(_, index) return array[checked(index)] end,
    ---@param _ table
    ---@param index integer
    ---@param value integer
    __newindex = function(_, index, value) array[checked(index)] = value & -1 >> 64 - 8 * width end,
  })
end

---@param facts MapFacts
---@param state? table
---@param ... any the reducer's values
---@return table
function states.update(facts, state, ...)
  state = state or new_state(facts)
  local reducer, view = assert(facts.reducer), state
  if reducer.where ~= "user" then
    view = setmetatable({}, { __index = state, __newindex = state })
    for name, field in pairs(state) do
      if native.width(field) then rawset(view, name, as_in_kernel(field, native.width(field))) end
    end
  end
  local arguments = table.move(facts.parameters, 1, facts.parameters.n, reducer.values + 1, { ... })
  for i = 1, view ~= state and reducer.values or 0 do
    if math.type(arguments[i]) == "float" then
      arguments[i] = math.tointeger(arguments[i])
        or error(("the reducer `%s` cannot take a fraction\nscale it, and round with math.floor"):format(reducer.name), 0)
    end
  end
  local returned = reducer.update(view, table.unpack(arguments, 1, reducer.values + facts.parameters.n))
  if type(returned) == "table" and returned ~= view then
    native.blame(reducer, "update", "a new state, which would be ignored", "nothing, and change the state that it is given")
  end
  return state
end

---Leaves `from` as it is. A `merge` may also return a new state.
---@param facts MapFacts
---@param into? table
---@param from table
---@return table
function states.merge(facts, into, from)
  into = into or new_state(facts)
  local merged = facts.reducer.merge(into, from, parameters(facts))
  return type(merged) == "table" and merged or into
end

---A function that returns nothing gives false, which is then refused with the reducer's line.
---@param facts MapFacts
---@param row Row
function states.finish(facts, row)
  local reducer = assert(facts.reducer)
  row.value = reducer.result(row.state, parameters(facts))
  if row.is_zeroed and math.type(row.value) then row.value = 0 end
  row.weight = reducer.weight and (reducer.weight(row.state, parameters(facts)) or false)
  row.text = reducer.format and (reducer.format(row.state, parameters(facts)) or false)
end

---A copy that prints in larger units. It keeps its place among the rows.
---@param facts MapFacts
---@param row Row
---@param divisor integer
---@return Row
function states.divide(facts, row, divisor)
  local divided = table.move(row, 1, #row, 1, { key_kinds = row.key_kinds, value_kinds = row.value_kinds })
  divided.value, divided.text, divided.weight = row.value, row.text, row.weight or tonumber(row.value)
  if math.type(row.value) == "integer" and not row.text then
    divided.value = row.value_kinds and udiv(row.value, divisor) or (row.value - math.fmod(row.value, divisor)) // divisor
  elseif math.type(row.value) == "float" and not row.text then
    divided.value = row.value / divisor
  elseif facts.reducer and facts.reducer.kind == "histogram" and row.state.counts then
    divided.state = states.merge(facts, nil, row.state)
    for i, count in next, divided.state.counts do
      divided.state.counts[i] = count // divisor
    end
    states.finish(facts, divided)
    divided.weight = row.weight
  end
  return divided
end

return states
