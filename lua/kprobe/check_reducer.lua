-- --check-reducer: tries a reducer on random values that are split among CPUs, and merges their states in several orders.

local native = require "kprobe.native"
local spell = require("kprobe.builtins.items").spell
local states = require "kprobe.states"

local TRIES, MOST_CPUS, MOST_CALLS = 300, 4, 8

---@alias Split any[][][] for each CPU, the values of each of its calls

---@param a any
---@param b any
---@return boolean
local function agree(a, b)
  if math.type(a) == "float" or math.type(b) == "float" then
    return math.type(a) ~= nil and math.type(b) ~= nil and (a == b or a ~= a and b ~= b or math.abs(a - b) <= 1e-9 * math.abs(a))
  end
  if type(a) ~= "table" or type(b) ~= "table" then return a == b end
  for _, side in ipairs { a, b } do
    for name in pairs(side) do
      if not agree(a[name], b[name]) then return false end
    end
  end
  return true
end

---@param facts MapFacts
---@param calls any[][]
---@return table
local function state_after(facts, calls)
  local state = states.new(facts)
  for _, values in ipairs(calls) do
    states.update(facts, state, table.unpack(values))
  end
  return state
end

---@param facts MapFacts
---@param split Split
---@param first integer
---@param last integer
---@param groups_right boolean
---@return table state
---@return string order
local function merge_range(facts, split, first, last, groups_right)
  if first == last then return state_after(facts, split[first]), "cpu" .. first - 1 end
  local step = last > first and 1 or -1
  local middle = groups_right and first or last - step
  local left, left_order = merge_range(facts, split, first, middle, groups_right)
  local right, right_order = merge_range(facts, split, middle + step, last, groups_right)
  return states.merge(facts, left, right), ("merge(%s, %s)"):format(left_order, right_order)
end

---@param facts MapFacts
---@param split Split
---@return { way: string, result: any }[] outcomes the first is without any merge
local function list_outcomes(facts, split)
  local outcomes, all = {}, {}
  ---@param state table
  ---@param way string
  local function add(state, way)
    outcomes[#outcomes + 1] = { way = way, result = facts.reducer.result(state, table.unpack(facts.parameters)) }
  end
  for _, calls in ipairs(split) do
    table.move(calls, 1, #calls, #all + 1, all)
  end
  add(state_after(facts, all), "all on one CPU")
  add(states.merge(facts, states.new(facts), state_after(facts, all)), "merge(the empty state, all)")
  add(states.merge(facts, state_after(facts, all), states.new(facts)), "merge(all, the empty state)")
  for _, groups_right in ipairs { false, true } do
    add(merge_range(facts, split, 1, #split, groups_right))
    add(merge_range(facts, split, #split, 1, groups_right))
  end
  return outcomes
end

---@param reducer ReducerDefinition
---@param count integer
---@return Split
local function random_split(reducer, count)
  local split, largest = {}, ({ 3, 10, 1000, 1 << 40 })[math.random(4)]
  for cpu = 1, math.min(count, math.random(2, MOST_CPUS)) do
    split[cpu] = {}
  end
  for i = 1, count do
    local values = {}
    for v = 1, reducer.values do
      values[v] = math.random(largest > 10 and -largest or 0, largest)
    end
    table.insert(split[i <= #split and i or math.random(#split)], values)
  end
  return split
end

---@param name string
---@param split Split
---@param ... { way: string, result: any }
local function show(name, split, ...)
  printf("the result of `%s` depends on how its states are merged\n", name)
  for cpu, calls in ipairs(split) do
    local texts = {}
    for i, values in ipairs(calls) do
      texts[i] = ("%s(%s)"):format(name, table.concat(values, ", "))
    end
    printf("  cpu%d has %s\n", cpu - 1, table.concat(texts, ", "))
  end
  for _, outcome in ipairs { ... } do
    printf("  %s gives %s\n", outcome.way, spell(outcome.result))
  end
end

---The examples grow, so the first that fails is a small one.
---@param name string
---@param words string[] its parameters
return function(name, words)
  local reducer = native.reducer(name) or error(("there is no reducer `%s`\nload its file with -r FILE.lua"):format(name), 0)
  local facts = { reducer = reducer, parameters = { n = #words }, max_keys = 0, rows = {}, count = 0 }
  for i, word in ipairs(words) do
    facts.parameters[i] = tonumber(word) or word
  end
  math.randomseed(1)
  for try = 0, MOST_CALLS * TRIES - 1 do
    local split = random_split(reducer, try // TRIES + 1)
    local outcomes = list_outcomes(facts, split)
    for _, outcome in ipairs(outcomes) do
      if not agree(outcomes[1].result, outcome.result) then
        show(name, split, outcomes[1], outcome)
        exit(1)
      end
    end
  end
  printf("`%s` gave one result in every order, for %d random splits of up to %d calls\n", name, MOST_CALLS * TRIES, MOST_CALLS)
  exit(0)
end
