-- topk(item [, k]): the commonest items, by the Space-Saving algorithm. A new item takes over the slot with the least count.

local DEFAULT, MOST, FEWEST_SLOTS = 10, 100, 64

---An item came at most `counts` times, and at least `errors` fewer. One without a slot came at most `floor` times.
---@class TopState
---@field items any[]
---@field prints integer[]
---@field counts integer[]
---@field errors integer[]
---@field floor integer

---@class Commonest
---@field item any
---@field count integer at least
---@field error integer and at most this many more

---@param s TopState
---@return table<string, { item: any, count: integer, error: integer }> by their text, which joins stacks that read the same
local function by_text(s)
  local spell, found = require("kprobe.builtins.items").spell, {}
  for i = 1, #s.items do
    if s.counts[i] > 0 then
      local text = spell(s.items[i])
      local own = found[text] or { item = s.items[i], count = 0, error = 0 }
      found[text], own.count, own.error = own, own.count + s.counts[i], own.error + s.errors[i]
    end
  end
  return found
end

---@param s TopState
---@param k? integer
---@return Commonest[]
local function list(s, k)
  local found, texts, listed = by_text(s), {}, {}
  for text, own in pairs(found) do
    texts[#texts + 1], own.count = text, own.count - own.error
  end
  table.sort(texts, function(a, b) return found[a].count > found[b].count or found[a].count == found[b].count and a < b end)
  for i = 1, math.min(#texts, k or DEFAULT) do
    listed[i] = found[texts[i]]
  end
  return listed
end

reducer {
  name = "topk",

  ---@param k? integer
  ---@return TopState
  init = function(k)
    k = k or DEFAULT
    if math.type(k) ~= "integer" or k < 1 or k > MOST then
      error(("`topk` takes an item, and perhaps how many to show, up to %d\nfor example: topk(comm, 5)"):format(MOST), 0)
    end
    local slots = math.max(FEWEST_SLOTS, 2 * k)
    return { items = array(slots, "any"), prints = array(slots), counts = array(slots), errors = array(slots), floor = 0 }
  end,

  ---The search for the least has no branch, so that the verifier follows one path.
  ---@param s TopState
  ---@param item any
  update = function(s, item)
    local own = fingerprint(item) | 1
    for i = 1, #s.prints do
      if s.prints[i] == own then
        s.counts[i] = s.counts[i] + 1
        return
      end
    end
    local least = math.maxinteger
    for i = 1, #s.counts do
      local difference = (s.counts[i] << 16 | i) - least
      least = least + (difference & sar(difference, 63))
    end
    local slot, count = least & 0xffff, least >> 16
    s.items[slot], s.prints[slot], s.counts[slot], s.errors[slot], s.floor = item, own, count + 1, count, count
  end,

  ---Nothing is dropped, so that the order of merging cannot matter.
  ---@param a TopState
  ---@param b TopState
  merge = function(a, b)
    local ours, theirs, used = by_text(a), by_text(b), 0
    for text, other in pairs(theirs) do
      ours[text] = ours[text] or { item = other.item, count = a.floor, error = a.floor }
    end
    local items, prints, counts, errors = {}, {}, {}, {}
    for text, own in pairs(ours) do
      local other = theirs[text] or { count = b.floor, error = b.floor }
      used = used + 1
      items[used], prints[used] = own.item, fingerprint(own.item) | 1
      counts[used], errors[used] = own.count + other.count, own.error + other.error
    end
    for i = used + 1, #a.items do
      items[i], prints[i], counts[i], errors[i] = false, 0, 0, 0
    end
    a.items, a.prints, a.counts, a.errors, a.floor = items, prints, counts, errors, a.floor + b.floor
  end,

  result = list,

  ---@param s TopState
  ---@return integer
  weight = function(s) return (list(s, 1)[1] or { count = 0 }).count end,

  ---@param s TopState
  ---@param k? integer
  ---@return string
  format = function(s, k)
    local lines = {}
    for i, each in ipairs(list(s, k)) do
      local count = each.error > 0 and ("%d to %d"):format(each.count, each.count + each.error) or each.count
      lines[i] = require("kprobe.builtins.items").line(("%12s"):format(count), each.item)
    end
    return table.concat(lines) .. "\n"
  end,
}
