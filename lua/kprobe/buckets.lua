-- What the reducers that count values in buckets share. It uses only the public API.

local BAR_WIDTH = 52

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

---@param number integer
---@param bits integer a unit is used only where a step is a multiple of it
---@return string
local function abbreviate(number, bits)
  if number == math.mininteger then return "8E" end
  for power = 6, 1, -1 do
    if math.abs(number) >> bits >= 1 << 10 * power and number % (1 << 10 * power) == 0 then
      return (number // (1 << 10 * power)) .. ("KMGTPE"):sub(power, power)
    end
  end
  return tostring(number)
end

---As bpftrace does.
---@param listed Bucket[]
---@param bits? integer of a histogram by powers
---@return string
function buckets.draw(listed, bits)
  local lines, most, is_linear = { "" }, 1, not bits
  for _, bucket in ipairs(listed) do
    most = math.max(most, bucket.count)
  end
  for _, bucket in ipairs(listed) do
    local low, high = abbreviate(bucket.min, bits or 0), abbreviate(bucket.max + 1, bits or 0)
    local label = ("[%s, %s)"):format(low, high)
    if bucket.min == math.mininteger then
      label = ("(..., %s)"):format(high)
    elseif is_linear and bucket.max == math.maxinteger then
      label = ("[%s, ...)"):format(low)
    elseif not is_linear and bucket.min == bucket.max then
      label = ("[%d]"):format(bucket.min)
    end
    lines[#lines + 1] = ("%-16s%8d |%-52s|"):format(label, bucket.count, ("@"):rep(bucket.count * BAR_WIDTH // most))
  end
  return table.concat(lines, "\n") .. "\n"
end

return buckets
