-- Several reducers in one row. The state has each one's fields as `column.field`. The parameters list the columns by name:
-- each with its reducer's name, the number of its own parameters, and those.

local internal = require "kprobe.internal"
local native = require "kprobe.native"

local at_compile_time = internal.at_compile_time

---@class Column
---@field name string
---@field reducer ReducerDefinition
---@field parameters table
---@field fields table<string, string> their names in the whole state

local columns = {}

---The reducers that calls have shown. A report has only those that are globals.
---@type table<string, ReducerDefinition>
local definitions = {}
---@type table<string, Column[]>
local parsed = {}

---@param ... any
---@return Column[]
local function parse(...)
  local words, listed, at = table.pack(...), {}, 1
  local id = require("kprobe.maps").identity(words)
  while not parsed[id] and at <= words.n do
    local name, called, count = table.unpack(words, at, at + 2)
    local column = { name = name, reducer = definitions[called] or native.reducer(called), fields = {} }
    if not column.reducer then error(("a column needs the reducer `%s`\nload it with -r FILE.lua"):format(called), 0) end
    column.parameters = table.pack(table.unpack(words, at + 3, at + 2 + count))
    for field in pairs(column.reducer.init(table.unpack(column.parameters))) do
      column.fields[field] = name .. "." .. field
    end
    listed[#listed + 1], at = column, at + 3 + count
  end
  parsed[id] = parsed[id] or listed
  return parsed[id]
end

---@param name any
---@param definition? ReducerDefinition
local function check_column(name, definition)
  if type(name) ~= "string" or not name:find "^[%w_]+$" or not definition then
    error("in a row of reducers, each field has a name and is a reducer's call\nfor example: { n = count(), bytes = sum(x) }", 0)
  end
  if definition.where == "user" or definition.kind == "columns" then
    error(("the reducer `%s` cannot be a column\ngive it a map of its own"):format(definition.name), 0)
  end
  definitions[definition.name] = definition
end

---@param ... string
---@return string ...
local function in_order(...)
  local names = { ... }
  table.sort(names)
  return table.unpack(names)
end

local joined = require "kprobe.reducers.columns"

---@param calls table<string, any>
---@return Reduction
function columns.join(calls)
  local names, values, words = {}, {}, {}
  for name, call in pairs(calls) do
    at_compile_time(check_column, name, (internal.open_call(call)))
    names[#names + 1] = name
  end
  for _, name in ipairs { at_compile_time(in_order, table.unpack(names)) } do
    local opened = { internal.open_call(calls[name]) }
    local definition, count = opened[1] --[[@as ReducerDefinition]], select("#", internal.open_call(calls[name])) - 1
    values[name] = { table.unpack(opened, 2, definition.values + 1) }
    for _, word in ipairs { name, definition.name, count - definition.values } do
      words[#words + 1] = word
    end
    for i = definition.values + 1, count do
      words[#words + 1] = opened[i + 1]
    end
  end
  return joined(values, table.unpack(words))
end

---@param ... any
---@return table
function columns.init(...)
  local state = {}
  for _, column in ipairs(parse(...)) do
    for field, value in pairs(column.reducer.init(table.unpack(column.parameters))) do
      -- metrics.lua adds fields after the top level has run.
      column.fields[field] = column.name .. "." .. field
      state[column.fields[field]] = value
    end
  end
  return state
end

---@param s table
---@param values table<string, any[]>
---@param ... any
function columns.update(s, values, ...)
  for _, column in ipairs(at_compile_time(parse, ...)) do
    local own = setmetatable({}, {
      __index = function(_, field) return s[column.fields[field] or field] end,
      __newindex = function(_, field, value) s[column.fields[field] or field] = value end,
    })
    local arguments, count = { table.unpack(values[column.name], 1, column.reducer.values) }, column.reducer.values
    for i = 1, column.parameters.n do
      arguments[count + i] = column.parameters[i]
    end
    column.reducer.update(own, table.unpack(arguments, 1, count + column.parameters.n))
  end
end

---@param s table
---@param column Column
---@return table
local function state_of(s, column)
  local own = {}
  for field, whole in pairs(column.fields) do
    own[field] = s[whole]
  end
  return own
end

---@param a table
---@param b table
---@param ... any
function columns.merge(a, b, ...)
  for _, column in ipairs(parse(...)) do
    local own = state_of(a, column)
    local merged = column.reducer.merge(own, state_of(b, column), table.unpack(column.parameters))
    for field, whole in pairs(column.fields) do
      a[whole] = (type(merged) == "table" and merged or own)[field]
    end
  end
end

---@param s table
---@param column Column
---@param question "result"|"format"|"weight"
---@return any
local function ask(s, column, question)
  return (column.reducer[question] or column.reducer.result)(state_of(s, column), table.unpack(column.parameters))
end

---@param s table
---@param ... any
---@return table<string, any>
function columns.result(s, ...)
  local result = {}
  for _, column in ipairs(parse(...)) do
    result[column.name] = ask(s, column, "result")
  end
  return result
end

---@param s table
---@param ... any
---@return number
function columns.weight(s, ...)
  for _, column in ipairs(parse(...)) do
    local weight = ask(s, column, "weight")
    if math.type(weight) then return weight end
  end
  return 0
end

---Tabs divide the cells. A column of several lines has an empty cell, and follows below.
---@param s table
---@param ... any
---@return string
function columns.format(s, ...)
  local cells, below = {}, {}
  for i, column in ipairs(parse(...)) do
    local answer = ask(s, column, "format")
    local text = column.reducer.format and answer or require("kprobe.builtins.items").spell(answer)
    cells[i] = text:find "\n" and "" or text:gsub("\t", " ")
    if text:find "\n" then below[#below + 1] = ("\n  %s:%s"):format(column.name, (text:gsub("\n$", ""))) end
  end
  return table.concat(cells, "\t") .. table.concat(below)
end

return columns
