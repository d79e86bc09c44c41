-- Merges the maps of recordings, and compares them. runtime/results/recording/read.c gives their lines.

local maps = require "kprobe.maps"
local native = require "kprobe.native"
local states = require "kprobe.states"

---A map as recordings have it. Maps of one name that differ in any of this stay apart.
---@class RecordedMap
---@field name? string
---@field reducer? string
---@field definition? table of its reducer, if that is not one that scripts have
---@field parameters table a list with its length in `n`
---@field key_length? integer unless it has no rows
---@field is_counter? boolean
---@field is_regrouped? boolean
---@field is_scratch? boolean
---@field labels? string[]

---@class Group
---@field map RecordedMap
---@field facts table what states.lua needs
---@field path? string of the first file that has rows of it
---@field sides table<string, Row>[] the rows by identity: the rows to show, and the base's
---@field merged table<Row, boolean>
---@field replaced integer plain values that a later file had too

local report = {}

---@type table<string|integer, Group> by identity, and in order
local groups = {}
---@type table<string, "empty"|"filled">
local names = {}
---@type Group, table<string, Row>
local group, rows

---The same text for equal values, even if they are tables.
---@param value any
---@return string
local function spell(value)
  if type(value) ~= "table" then return maps.identity { value } end
  local fields = {}
  for name, field in pairs(value) do
    fields[#fields + 1] = spell(name) .. "=" .. spell(field)
  end
  table.sort(fields)
  return "{" .. table.concat(fields, ",") .. "}"
end

---@param map RecordedMap
---@param path? string
---@return Group
local function add_group(map, path)
  groups[#groups + 1] = { map = map, path = path, sides = { {}, {} }, merged = {}, replaced = 0,
    facts = { reducer = map.definition or map.reducer and native.reducer(map.reducer), parameters = map.parameters,
      options = { labels = map.labels, export = not map.is_scratch } } }
  return groups[#groups]
end

---@param map RecordedMap
---@param path string
---@param is_base boolean
function report.map(map, path, is_base)
  map.name, map.is_regrouped = map.name or "", map.is_regrouped or false
  if not map.key_length then
    if not names[map.name] then add_group(map) end
    names[map.name] = names[map.name] or "empty"
    return
  end
  names[map.name] = "filled"
  local parts = { map.name, map.reducer or "", map.key_length, map.is_regrouped }
  for i = 1, map.parameters.n do
    parts[4 + i] = spell(map.parameters[i])
  end
  local id = maps.identity(parts)
  if not groups[id] then
    for _, other in ipairs(groups) do
      if other.map.name == map.name and other.map.is_regrouped == map.is_regrouped and other.path and other.path ~= path then
        native.notice(("@%s has other keys or another reducer in %s than in %s, so it is shown twice"):format(map.name, path,
          other.path))
        break
      end
    end
    groups[id] = add_group(map, path)
  end
  group = groups[id]
  rows = group.sides[is_base and 2 or 1]
end

---Whether a state has the fields that the reducer here would give it.
---@param state any
---@return boolean
local function fits(state)
  if type(state) ~= "table" then return false end
  if group.facts.reducer.where == "user" then return true end
  local empty, count, is_longer, can_grow = states.new(group.facts), 0, false, false
  for name, field in pairs(empty) do
    local own = state[name]
    if type(own) ~= type(field) or (type(field) == "table" and #own < #field) then return false end
    count = count + 1
    is_longer = is_longer or type(field) == "table" and #own > #field
    can_grow = can_grow or type(field) == "table" and not native.width(field)
  end
  -- Merging may lengthen the arrays of a state that holds items.
  if is_longer and not can_grow then return false end
  for _ in pairs(state) do
    count = count - 1
  end
  return count == 0
end

---@param kept Row
---@param row Row
local function merge(kept, row)
  local name = group.map.reducer
  if not group.facts.reducer then
    error(("merging the rows of @%s needs its reducer `%s`\nload the Lua that defines it, with -r FILE.lua"):format(
      group.map.name, name), 0)
  end
  if not fits(row.state) or not (group.merged[kept] or fits(kept.state)) then
    error(("the states of @%s do not fit the reducer `%s`\nload the version that recorded them, with -r FILE.lua"):format(
      group.map.name, name), 0)
  end
  kept.state, group.merged[kept] = states.merge(group.facts, kept.state, row.state), true
end

---@param row Row
function report.row(row)
  local id = maps.exact_identity(row)
  local kept = rows[id]
  if not kept then
    rows[id] = row
  elseif group.map.reducer then
    merge(kept, row)
  elseif group.map.is_counter and math.type(kept.value) and math.type(row.value) then
    kept.value = kept.value + row.value
  else
    rows[id], group.replaced = row, group.replaced + (spell(kept.value) == spell(row.value) and 0 or 1)
  end
end

---@param row? Row
---@return number? weight 0 without a row, and nil if the row has none
local function weight_of(row)
  if not row then return 0 end
  return row.weight or (math.type(row.value) and row.value)
end

---@param side table<string, Row>
---@return number
local function total_of(side)
  local total = 0.0
  for _, row in pairs(side) do
    total = total + (weight_of(row) or 0)
  end
  return total
end

---@param new? Row
---@param old? Row
---@param scale? number of the old weight
---@return Row
local function compare(new, old, scale)
  local either = assert(new or old)
  local row = table.move(either, 1, #either, 1, { key_kinds = either.key_kinds, value_kinds = either.value_kinds })
  row.value, row.base = new and new.value, old and old.value
  row.base_weight = scale and weight_of(old) and weight_of(old) * scale or weight_of(old)
  row.weight = weight_of(new) and row.base_weight and weight_of(new) - row.base_weight
  if either.text then
    row.text = ("\n  before: %s\n  after: %s"):format(old and old.text or "none", new and new.text or "none")
  end
  return row
end

---@param is_comparison boolean
---@param normalizes boolean
function report.print(is_comparison, normalizes)
  for _, each in ipairs(groups) do
    for row in pairs(each.merged) do
      states.finish(each.facts, row)
    end
    local new, old, list = each.sides[1], each.sides[2], {}
    local scale = normalizes and total_of(old) > 0 and total_of(new) > 0 and total_of(new) / total_of(old) or nil
    for id, row in pairs(new) do
      list[#list + 1] = is_comparison and compare(row, old[id], scale) or row
    end
    for id, row in pairs(old) do
      if not new[id] then list[#list + 1] = compare(nil, row, scale) end
    end
    if each.path or names[each.map.name] == "empty" then maps.emit(each.facts, list, each.map.name, is_comparison) end
    if each.replaced > 0 then
      native.notice(("@%s holds plain values, which cannot be merged: for %d keys the last one is shown; "
        .. "a reducer would keep all"):format(each.map.name, each.replaced))
    end
  end
end

return report
