-- Keeps what each print of a histogram added, for the heat maps on a flame graph's page.

local maps = require "kprobe.maps"
local native = require "kprobe.native"
local spell = require("kprobe.builtins.items").spell

local MOST_PRINTS = 1000
local SERIES = { kind = "series" }

---@class Series
---@field name string
---@field prints Row[][]
---@field counted table<string, table<integer, integer>> by a row's name and a bucket's start, what the last print had

---@type table<MapFacts|integer, Series> by their map, and in order
local all = {}
local start

---@param series Series
---@param row Row
---@param is_drained boolean
---@return string name
---@return Bucket[] added
local function take_news(series, row, is_drained)
  local parts, added = {}, {}
  for i, part in ipairs(row) do
    parts[i] = spell(native.expose(part))
  end
  local name = "@" .. series.name .. (parts[1] and "[" .. table.concat(parts, ", ") .. "]" or "")
  local before, now = not is_drained and series.counted[name] or {}, {}
  for _, bucket in ipairs(type(row.value) == "table" and row.value or {}) do
    if type(bucket) ~= "table" or not (bucket.min and bucket.count) then break end
    local count = bucket.count - (before[bucket.min] or 0)
    now[bucket.min], added[#added + 1] = bucket.count, count > 0 and { min = bucket.min, max = bucket.max, count = count } or nil
  end
  series.counted[name] = not is_drained and now or nil
  return name, added
end

table.insert(maps.ledgers, {
  ---@param facts MapFacts
  ---@param rows Row[]
  printed = function(facts, rows)
    if not facts.reducer or facts.reducer.kind ~= "histogram" or facts.is_regrouped then return end
    local map = facts.source or facts
    if not all[map] then
      all[map] = { name = facts.name or "", prints = {}, counted = {} }
      all[#all + 1] = all[map]
    end
    start = start or native.now()
    local series, news, millisecond = all[map], {}, (native.now() - start) // 1000000
    for i, row in ipairs(rows) do
      local name, added = take_news(series, row, facts.draining ~= nil)
      news[i] = { millisecond, name, value = added }
    end
    table.insert(series.prints, news)
    if #series.prints > MOST_PRINTS then table.remove(series.prints, 1) end
  end,

  ---@param facts MapFacts
  emptied = function(facts)
    if all[facts] then all[facts].counted = {} end
  end,
})

---One print and the last are no series yet.
return function()
  for _, series in ipairs(all) do
    local rows = {}
    for _, news in ipairs(#series.prints > 2 and series.prints or {}) do
      table.move(news, 1, #news, #rows + 1, rows)
    end
    if rows[1] then native.order(rows, SERIES, series.name, {}) end
  end
end
