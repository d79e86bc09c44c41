-- The text of ply 2.4, for --as ply.

local layout = require "kprobe.dialects.layout"
local maps = require "kprobe.maps"
local native = require "kprobe.native"

local spell = native.spell

local BAR_CELLS, EIGHTHS = 32, { "▏", "▎", "▍", "▌", "▋", "▊", "▉" }

local ply = { lay_out = layout.lay_out }

---@param m any
function ply.drop_sign(m) maps.facts(m).has_no_sign = true end

---Three digits and a unit.
---@param nanoseconds integer
---@return string
local function spell_time(nanoseconds)
  local unit, scale = "ns", 1
  for _, larger in ipairs { "us", "ms", " s" } do
    if nanoseconds // scale >= 1000 then unit, scale = larger, scale * 1000 end
  end
  local whole = nanoseconds // scale
  if scale == 1 or whole >= 100 then return ("%4d%s"):format(whole, unit) end
  return ("%d.%03d"):format(whole, nanoseconds % scale * 1000 // scale):sub(1, 4) .. unit
end

---@param tree Tree
---@return string
local function text_of(tree)
  local value, width = tree.value, tonumber((tree.style or ""):match "^width (%d+)") or 0
  if tree.bracket then
    local parts = {}
    for i, part in ipairs(tree) do
      parts[i] = text_of(part)
    end
    return table.concat(parts, ", ")
  end
  if tree.style == "stack" then return (spell(value):gsub("\n    ", "\n\t")) end
  if type(value) == "boolean" then return value and "1" or "0" end
  if math.type(value) ~= "integer" then return spell(tostring(value) .. (" "):rep(width - #tostring(value))) end
  if tree.style == "time" then return spell_time(value) end
  -- What looks like an address in the kernel is in hex.
  if value >> 48 == 0xffff and value >> 32 ~= 0xffffffff or value < 0 and (tree.style == "hex" or tree.style == "u64") then
    return tostring(hex(value))
  end
  return (" "):rep(width - #tostring(value)) .. value
end

---@param power integer of two
---@return string
local function spell_power(power)
  return ("%4s"):format((1 << power % 10) .. ("kMGTPZ"):sub(power // 10, power // 10))
end

---@param power integer of the bucket's lowest value, but the first has 0 too
---@param is_time boolean
---@return string
local function label_of(power, is_time)
  local low, high = power > 0 and 1 << power or 0, (1 << power + 1) - 1
  if is_time then return ("[%s, %s]"):format(spell_time(low), spell_time(high)) end
  if high < 1023 then return ("[%4d, %4d]"):format(low, high) end
  return ("[%s, %s)"):format(spell_power(power), spell_power(power + 1))
end

---@param buckets Bucket[]
---@param is_time boolean
---@return string
local function draw(buckets, is_time)
  local counts, total, lines, previous = {}, 0, { "" }, nil
  for _, bucket in ipairs(buckets) do
    local power = bucket.min < 0 and -1 or require("kprobe.buckets").log2(bucket.min)
    counts[power], total = (counts[power] or 0) + bucket.count, total + bucket.count
  end
  for power = -1, 63 do
    if (counts[power] or 0) > 0 then
      if previous and previous < power - 1 then lines[#lines + 1] = "\t..." end
      local eighths = math.floor(counts[power] / total * 8 * BAR_CELLS + 0.5)
      local bar = ("█"):rep(eighths // 8) .. (EIGHTHS[eighths % 8] or "")
      local label = power < 0 and "         < 0" or label_of(power, is_time)
      lines[#lines + 1] = ("\t%s\t%8d ┤%s%s│"):format(label, counts[power], bar, (" "):rep(BAR_CELLS - utf8.len(bar)))
      previous = power
    end
  end
  return table.concat(lines, "\n") .. "\n"
end

---@param facts MapFacts
---@param rows Row[]
---@param name string
---@param is_at_exit? boolean
local function print_map(facts, rows, name, is_at_exit)
  local layouts, reducer = layout.of_map(facts), facts.reducer and facts.reducer.name
  native.write_bytes(("\n%s%s:\n"):format((facts.source or facts).has_no_sign and "" or "@", spell((name:gsub("'$", "")))))
  for _, row in ipairs(native.order(rows, facts.reducer, nil, { is_shown = true })) do
    local key, text = layout.key_tree(row, layouts.key), row.text and spell(row.text)
    if reducer == "quantize" then text = draw(row.value, layouts.value ~= nil and layouts.value.word == "time") end
    text = text or text_of(layout.tree(row.value, layouts.value, row.value_kinds))
    native.write_bytes(("{ %s }: %s\n"):format(key and text_of(key) or "", text))
  end
  if not is_at_exit then native.write_bytes "\n" end
end

function ply.take_over() maps.print_in_dialect = print_map end

ply.printer = layout.maker(function(own)
  return function(value) printf("%s\n", text_of(layout.tree(value, own))) end
end)
ply.list_printer, ply.literal_printer = ply.printer, ply.printer

ply.speller = layout.speller(text_of)

return ply
