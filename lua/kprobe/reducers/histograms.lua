-- hist(v [, k]), also called quantize, counts in 2^k steps for each power of two, and lhist(v, low, high, step)
-- in equal steps. They print as bpftrace's do.

local buckets = require "kprobe.buckets"

local MOST_STEPS, MOST_BITS = 10000, 5

---@class Bucket
---@field min integer
---@field max integer
---@field count integer
---@field sum_of_all? integer in the first one, for Prometheus

---From the first bucket that has a value to the last.
---@param s BucketState
---@param bounds fun(index: integer): integer, integer
---@return Bucket[]
local function list(s, bounds)
  local first, last, listed = math.maxinteger, 0, {}
  for i, count in next, s.counts do
    if count ~= 0 then first, last = math.min(first, i), math.max(last, i) end
  end
  for i = first, last do
    local low, high = bounds(i)
    listed[#listed + 1] = { min = low, max = high, count = s.counts[i] }
  end
  return listed
end

---Negative values, each value below 2^bits, and then 2^bits buckets for each higher power.
---@param s BucketState
---@param bits? integer
---@return Bucket[]
local function list_powers(s, bits)
  bits = bits or 0
  ---@param i integer
  ---@return integer low
  ---@return integer high
  return list(s, function(i)
    if i == 1 then return math.mininteger, -1 end
    local shift = math.max((i - 2 >> bits) - 1, 0)
    local low = i - 2 - (shift << bits) << shift
    return low, low + (1 << shift) - 1
  end)
end

local histograms = {}

for i, name in ipairs { "hist", "quantize" } do
  histograms[i] = reducer {
    name = name,
    kind = "histogram",

    ---@param bits? integer
    ---@return BucketState
    init = function(bits)
      bits = bits or 0
      if math.type(bits) ~= "integer" or bits < 0 or bits > MOST_BITS then
        error(("`%s` takes a value, and perhaps a k from 0 to %d\n"):format(name, MOST_BITS)
          .. "each power of two then has 2^k buckets", 0)
      end
      return { counts = array((64 - bits << bits) + 1) }
    end,

    ---@param s BucketState
    ---@param v integer
    ---@param bits? integer
    update = function(s, v, bits)
      local at = 1
      if v >= 0 then
        local shift = buckets.log2(v >> (bits or 0))
        at = (shift << (bits or 0)) + (v >> shift) + 2
      end
      s.counts[at] = s.counts[at] + 1
    end,

    merge = buckets.merge,
    weight = buckets.total,
    result = list_powers,
    ---@param s BucketState
    ---@param bits? integer
    ---@return string
    format = function(s, bits) return buckets.draw(list_powers(s, bits), bits or 0) end,
  }
end

---@param low integer
---@param high integer
---@param step integer
---@return integer
local function count_steps(low, high, step) return udiv(high - low - 1, step) + 1 end

---One bucket below `low`, the steps, and one from `high` on. The last step ends at `high`.
---@param s BucketState
---@param low integer
---@param high integer
---@param step integer
---@return Bucket[]
local function list_steps(s, low, high, step)
  ---@param i integer
  ---@return integer low
  ---@return integer high
  return list(s, function(i)
    if i == 1 then return math.mininteger, low - 1 end
    if i == #s.counts then return high, math.maxinteger end
    return low + (i - 2) * step, i == #s.counts - 1 and high - 1 or low + (i - 1) * step - 1
  end)
end

histograms[#histograms + 1] = reducer {
  name = "lhist",
  kind = "histogram",

  ---@param low integer
  ---@param high integer
  ---@param step integer
  ---@return BucketState
  init = function(low, high, step)
    local are_integers = math.type(low) == "integer" and math.type(high) == "integer" and math.type(step) == "integer"
    if not are_integers or low >= high or step < 1 then
      error("`lhist` takes a value, a lower bound, a higher one and a step above 0\nfor example: lhist(v, 0, 100, 10)", 0)
    end
    if not math.ult(count_steps(low, high, step) - 1, MOST_STEPS) then
      error(("`lhist` can have at most %d steps\nmake them larger, or use hist or quantiles"):format(MOST_STEPS), 0)
    end
    return { counts = array(count_steps(low, high, step) + 2) }
  end,

  ---@param s BucketState
  ---@param v integer
  ---@param low integer
  ---@param high integer
  ---@param step integer
  update = function(s, v, low, high, step)
    local i = v < low and 1 or v >= high and #s.counts or udiv(v - low, step) + 2
    s.counts[i] = s.counts[i] + 1
  end,

  merge = buckets.merge,
  weight = buckets.total,
  result = list_steps,
  ---@param s BucketState
  ---@param ... integer
  ---@return string
  format = function(s, ...) return buckets.draw(list_steps(s, ...)) end,
}

return histograms
