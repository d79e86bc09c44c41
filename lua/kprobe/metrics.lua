-- Adds to the reducers' states what Prometheus needs. No other format does, so no other pays for it. A histogram gets the sum
-- of its values. `sum` counts its negative values, and a map that has had any is a gauge: a counter that falls reads
-- as restarted.

local maps = require "kprobe.maps"

for _, histogram in ipairs((require "kprobe.reducers.histograms")) do
  local own = histogram(0).reducer
  local init, update, merge, result = own.init, own.update, own.merge, own.result

  ---@param ... any
  ---@return table
  function own.init(...)
    local s = init(...)
    s.total = 0
    return s
  end

  ---A state that the script's top level made has no total, and what it is merged into then has none either.
  ---@param s table
  ---@param v integer
  ---@param ... any
  function own.update(s, v, ...)
    update(s, v, ...)
    if s.total then s.total = s.total + v end
  end

  ---@param a table
  ---@param b table
  function own.merge(a, b)
    merge(a, b)
    a.total = a.total and b.total and a.total + b.total
  end

  ---@param s table
  ---@param ... any
  ---@return Bucket[]
  function own.result(s, ...)
    local listed = result(s, ...)
    if listed[1] then listed[1].sum_of_all = s.total end
    return listed
  end
end

---@class FallingSumState: SumState
---@field falls? integer absent in a state that the script's top level made

local definition = require("kprobe.reducers.sum")(0).reducer
local update, merge, emit = definition.update, definition.merge, maps.emit

---@return FallingSumState
function definition.init() return { total = 0, falls = 0 } end

---@param s FallingSumState
---@param v integer
function definition.update(s, v)
  update(s, v)
  if v < 0 then s.falls = (s.falls or 0) + 1 end
end

---@param a FallingSumState
---@param b FallingSumState
function definition.merge(a, b)
  merge(a, b)
  a.falls = (a.falls or 0) + (b.falls or 0)
end

---@param rows Row[]
---@return boolean
local function has_fallen(rows)
  for _, row in ipairs(rows) do
    if (row.state.falls or 0) > 0 then return true end
  end
  return false
end

local gauge = setmetatable({ kind = "gauge" }, { __index = definition })

---@param facts MapFacts
---@param rows Row[]
---@param ... any
---@diagnostic disable-next-line: duplicate-set-field
function maps.emit(facts, rows, ...)
  if facts.reducer == definition and has_fallen(rows) then facts = setmetatable({ reducer = gauge }, { __index = facts }) end
  emit(facts, rows, ...)
end
