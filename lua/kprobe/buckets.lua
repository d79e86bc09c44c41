-- What the reducers that count values in buckets share. It uses only the public API.

local buckets = {}

---@class BucketState
---@field counts integer[]

---Without a branch, which keeps the handler small and the verifier quick.
---@param v integer taken as unsigned
---@return integer position of its highest bit, and 0 for 0
function buckets.log2(v)
  local position = 0
  for _, step in ipairs { 32, 16, 8, 4 } do
    local shift = (-(v >> step) >> 63) * step
    v, position = v >> shift, position + shift
  end
  local of_nibbles = 0xffffaa50 -- two bits each
  return position + (of_nibbles >> 2 * (v & 15) & 3)
end

---A long array holds only the elements that were set, and `next` visits only those.
---@param a BucketState
---@param b BucketState
function buckets.merge(a, b)
  for i, count in next, b.counts do
    a.counts[i] = a.counts[i] + count
  end
end

---@param s BucketState
---@return integer
function buckets.total(s)
  local total = 0
  for _, count in next, s.counts do
    total = total + count
  end
  return total
end

return buckets
