-- Adds up what a run prints into one table for each map, for the output that is one document.

local ledger = require "kprobe.ledger"
local maps = require "kprobe.maps"
local native = require "kprobe.native"
local states = require "kprobe.states"

local MOST_BUCKETS = 128

-- In a host's Lua the API is no global, and a script may use the name.
local output_format = output_format

---@class Total
---@field facts MapFacts
---@field rows table<string, Row> by identity

---@alias Totals table<string|integer, Total> by identity, and in order

---@param totals Totals
---@param facts MapFacts
---@param rows table<any, Row>
local function add(totals, facts, rows)
  local _, first = next(rows)
  if not first then return end
  local parts = { facts.name or false, #first, facts.is_regrouped or false, facts.reducer or false }
  if facts.reducer then table.move(facts.parameters, 1, facts.parameters.n, #parts + 1, parts) end
  local id = maps.identity(parts)
  if not totals[id] then
    totals[id] = { facts = facts, rows = {} }
    totals[#totals + 1] = totals[id]
  end
  local kept = totals[id].rows
  for _, row in pairs(rows) do
    local key = maps.exact_identity(row)
    local old, sum = kept[key], table.move(row, 1, #row, 1, { key_kinds = row.key_kinds, value_kinds = row.value_kinds })
    sum.value, sum.is_zeroed = row.value, row.is_zeroed and (not old or old.is_zeroed)
    if facts.reducer then
      sum.state = states.merge(facts, old and old.state, row.state)
    elseif old and facts.is_counter and math.type(old.value) and math.type(row.value) then
      sum.value = old.value + row.value
    end
    kept[key] = sum
  end
end

---A result lists only the buckets from the first that has a value to the last. A full state has all.
---@param facts MapFacts
---@return table?
local function all_buckets(facts)
  local full = facts.reducer and facts.reducer.kind == "histogram" and states.new(facts)
  if not full or type(full.counts) ~= "table" or #full.counts > MOST_BUCKETS then return nil end
  for i = 1, #full.counts do
    full.counts[i] = 1
  end
  local has_result, result = pcall(facts.reducer.result, full, table.unpack(facts.parameters, 1, facts.parameters.n))
  return has_result and type(result) == "table" and result or nil
end

---@type Totals
local settled = {}
local book = ledger(function(facts, rows) add(settled, facts, rows) end)
maps.is_gathered = true

---@param facts MapFacts
---@param rows Row[]
---@param name string
---@param is_comparison? boolean
---@diagnostic disable-next-line: duplicate-set-field
function maps.emit(facts, rows, name, is_comparison)
  if maps.is_scratch(facts) and output_format ~= "text" and output_format ~= "json" then return end
  native.order(rows, facts.reducer, name,
    { is_comparison = is_comparison, labels = maps.labels_of(facts), buckets = all_buckets(facts) })
end

local emit_series = output_format == "flamegraph" and require "kprobe.series"

---Hands the tables to the tracer, and changes nothing.
---@param live any[] the maps whose rows count as they are now, in place of their last print
return function(live)
  local totals, is_live = {}, {}
  for _, total in ipairs(settled) do
    add(totals, total.facts, total.rows)
  end
  for _, m in ipairs(live) do
    is_live[maps.facts(m)] = true
    add(totals, maps.facts(m), maps.collect(m))
  end
  for _, print in ipairs(book.held()) do
    if print.is_final or not is_live[print.facts] then add(totals, print.facts, print.rows) end
  end
  for _, total in ipairs(totals) do
    local rows = {}
    for _, row in pairs(total.rows) do
      if total.facts.reducer then states.finish(total.facts, row) end
      rows[#rows + 1] = row
    end
    maps.emit(total.facts, rows, total.facts.name or "")
  end
  if emit_series then emit_series() end
end
