-- exemplars(value, item [, n]): the largest values, each with its item.

local DEFAULT, MOST = 10, 200

---@class ExemplarState
---@field values integer[]
---@field items any[]
---@field used integer
---@field least integer the slot of the smallest value, once all are used

---@param s ExemplarState
---@return { value: integer, item: any }[] from the largest
local function list(s)
  local spell, listed, texts = require("kprobe.builtins.items").spell, {}, {}
  for i = 1, s.used do
    listed[i] = { value = s.values[i], item = s.items[i] }
    texts[listed[i]] = spell(s.items[i])
  end
  table.sort(listed, function(a, b) return a.value > b.value or a.value == b.value and texts[a] < texts[b] end)
  return listed
end

---@param a integer
---@param b integer
---@return integer mask all ones if `a` is less, without a branch
local function is_less(a, b) return sar(a - b ~ (a ~ b) & (a - b ~ a), 63) end

reducer {
  name = "exemplars",
  values = 2,

  ---@param n? integer
  ---@return ExemplarState
  init = function(n)
    n = n or DEFAULT
    if math.type(n) ~= "integer" or n < 1 or n > MOST then
      error(("`exemplars` takes a value, an item, and perhaps how many to keep, up to %d\n"):format(MOST)
        .. "for example: exemplars(args.count, comm, 5)", 0)
    end
    return { values = array(n), items = array(n, "any"), used = 0, least = 0 }
  end,

  ---@param s ExemplarState
  ---@param value integer
  ---@param item any
  update = function(s, value, item)
    local slot = s.least
    if s.used < #s.values then
      slot = s.used + 1
      s.used = slot
    elseif value <= s.values[slot] then
      return
    end
    s.values[slot], s.items[slot] = value, item
    local least, lowest = 1, s.values[1]
    for i = 2, #s.values do
      local mask = is_less(s.values[i], lowest)
      least, lowest = least ~ (least ~ i) & mask, lowest ~ (lowest ~ s.values[i]) & mask
    end
    s.least = least
  end,

  ---@param a ExemplarState
  ---@param b ExemplarState
  merge = function(a, b)
    local both = { used = a.used + b.used, values = table.move(a.values, 1, a.used, 1, {}), least = 0,
      items = table.move(a.items, 1, a.used, 1, {}) }
    table.move(b.values, 1, b.used, a.used + 1, both.values)
    table.move(b.items, 1, b.used, a.used + 1, both.items)
    local listed = list(both)
    a.used = math.min(#listed, #a.values)
    for i = 1, a.used do
      a.values[i], a.items[i] = listed[i].value, listed[i].item
    end
    a.least = a.used
  end,

  result = list,

  ---@param s ExemplarState
  ---@return integer
  weight = function(s) return (list(s)[1] or { value = 0 }).value end,

  ---@param s ExemplarState
  ---@return string
  format = function(s)
    local lines = {}
    for i, each in ipairs(list(s)) do
      lines[i] = require("kprobe.builtins.items").line(("%12d"):format(each.value), each.item)
    end
    return table.concat(lines) .. "\n"
  end,
}
