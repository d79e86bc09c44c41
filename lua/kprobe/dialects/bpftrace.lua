-- The text and the JSON of bpftrace 0.27, for --as bpftrace.

local layout = require "kprobe.dialects.layout"
local maps = require "kprobe.maps"
local native = require "kprobe.native"
local output = require "kprobe.builtins.output"

local spell = native.spell

local CLOSING = { ["("] = ")", ["["] = "]", ["{"] = "}" }
local JSON_TYPES = { hist = "hist", quantize = "hist", lhist = "hist", buckets = "hist", avg = "stats", stats = "stats",
  tseries = "tseries" }
local STATS = layout.parse "{count = any, average = any, total = any}"
local UNSIGNED_STATS = layout.parse "{count = any, average = u64, total = u64}"

local bpftrace = { lay_out = layout.lay_out }

-- With any other format than text and JSON, a message is a plain one.
local is_in_charge, is_json, longest_string, cut_mark = false, false, nil, ".."

---@param longest integer
---@param mark string
function bpftrace.mark_cuts(longest, mark)
  longest_string, cut_mark = longest, mark
  native.set_cut_mark(mark)
end

function bpftrace.print_no_maps() maps.are_hidden = true end

---@param bytes string
---@return string
local function spell_bytes(bytes) return (bytes:gsub("[^ -~]", function(byte) return ("\\x%02x"):format(byte:byte()) end)) end

---A leaf's text, before anything is escaped.
---@param tree Tree
---@return string
local function plain_text(tree)
  local value, style = tree.value, tree.style
  if tree.name then return tree.name end
  if style == "stack" then return (spell(value):gsub("\n    ", "\n        ")) end
  if math.type(value) == "integer" then
    return tostring(style == "hex" and hex(value) or style == "u64" and u64(value) or value)
  end
  if type(value) ~= "string" then return tostring(value) end
  if style == "bytes" then return spell_bytes(value) end
  return (style == "cut" or #value == longest_string) and value .. cut_mark or value
end

---@param tree Tree
---@param spell_leaf fun(tree: Tree): string
---@return string
local function spell_tree(tree, spell_leaf)
  if not tree.bracket then return spell_leaf(tree) end
  local parts = {}
  for i, part in ipairs(tree) do
    parts[i] = (tree.names and (".%s = "):format(tree.names[i]) or "") .. spell_tree(part, spell_leaf)
  end
  if tree.names then return ("{ %s }"):format(table.concat(parts, ", ")) end
  return tree.bracket .. table.concat(parts, tree.bracket == "[" and "," or ", ") .. CLOSING[tree.bracket]
end

---@param tree Tree
---@return string
local function text_of(tree) return spell(spell_tree(tree, plain_text)) end

---It is in quotes unless a double holds it exactly.
---@param number integer
---@param is_unsigned boolean
---@return string
local function json_of_integer(number, is_unsigned)
  local is_large = is_unsigned and number < 0
  local half = is_large and number >> 1 or number
  local is_exact = half + 0.0 == half and not (is_large and number & 1 == 1)
  return (is_exact and "%s" or '"%s"'):format(is_large and u64(number) or number)
end

---@param tree Tree
---@return string
local function json_of(tree)
  local value, parts = tree.value, {}
  if tree.style == "bytes" and type(value) == "string" then return "[" .. table.concat({ value:byte(1, -1) }, ",") .. "]" end
  if math.type(value) == "integer" then return json_of_integer(value, tree.style == "u64" or tree.style == "hex") end
  if type(value) == "boolean" or math.type(value) then return tostring(value) end
  if not tree.bracket then return value == nil and "null" or spell(plain_text(tree), true) end
  for i, part in ipairs(tree) do
    parts[i] = (tree.names and spell(tree.names[i], true) .. ": " or "") .. json_of(part)
  end
  return tree.names and "{" .. table.concat(parts, ", ") .. "}" or "[" .. table.concat(parts, ",") .. "]"
end

---@param type string
---@param data string
local function write_json(type, data) native.write_bytes(('{"type": "%s", "data": %s}\n'):format(type, data)) end

---@param key Tree
---@return string
local function key_text(key)
  local text = spell_tree(key, plain_text)
  return key.bracket == "(" and text:sub(2, -2) or text
end

---@param buckets Bucket[]
---@return string
local function json_of_buckets(buckets)
  local parts = {}
  for i, bucket in ipairs(buckets) do
    local low = bucket.min ~= math.mininteger and ('"min": %d, '):format(bucket.min) or ""
    local high = bucket.max ~= math.maxinteger and ('"max": %d, '):format(bucket.max) or ""
    parts[i] = ('{%s%s"count": %d}'):format(low, high, bucket.count)
  end
  return "[" .. table.concat(parts, ",") .. "]"
end

---@param intervals { start: integer, value?: integer }[]
---@return string
local function json_of_series(intervals)
  local parts = {}
  for _, each in ipairs(intervals) do
    local start = ("%s.%09d"):format(os.date("%Y-%m-%d %H:%M:%S", each.start // 1000000000), each.start % 1000000000)
    if each.value then parts[#parts + 1] = ('{"interval_start":"%s","value":%d}'):format(start, each.value) end
  end
  return "[" .. table.concat(parts, ",") .. "]"
end

---@param row Row
---@param reducer? string
---@param own? Layout
---@return Tree
local function value_tree(row, reducer, own)
  if reducer == "stats" then own = own and UNSIGNED_STATS or STATS end
  return layout.tree(row.value, own, row.value_kinds)
end

---@param rows Row[]
---@param name string
---@param reducer? string
---@param layouts { key?: Layout, value?: Layout }
local function write_map_as_json(rows, name, reducer, layouts)
  local type, entries = JSON_TYPES[reducer] or "map", {}
  for i, row in ipairs(rows) do
    local key = layout.key_tree(row, layouts.key)
    local value
    if type == "hist" or type == "tseries" then
      value = (type == "hist" and json_of_buckets or json_of_series)(row.value)
    else
      value = json_of(value_tree(row, reducer, layouts.value))
    end
    -- bpftrace takes the blanks out of a key.
    entries[i] = key and spell(key_text(key):gsub(" ", ""), true) .. ": " .. value or value
  end
  local contents = #rows[1] > 0 and "{" .. table.concat(entries, ", ") .. "}" or entries[1]
  write_json(type, ("{%s: %s}"):format(spell(name, true), contents))
end

---@param facts MapFacts
---@param rows Row[]
---@param name string
local function print_map(facts, rows, name)
  local reducer, layouts = facts.reducer and facts.reducer.name, layout.of_map(facts)
  if not rows[1] and layouts.key and layouts.key.bracket and #layouts.key == 0 and JSON_TYPES[reducer] ~= "hist" then
    rows = { { value = reducer == "stats" and { count = 0, average = 0, total = 0 } or 0 } }
  end
  if not rows[1] then return end
  name = "@" .. name
  if reducer or math.type(rows[1].value) then
    rows = native.order(rows, facts.reducer, nil, { is_shown = true })
  else
    -- Values that are no numbers go by their keys.
    local keys = {}
    for i, row in ipairs(rows) do
      keys[i] = table.move(row, 1, #row, 1, { key_kinds = row.key_kinds, value = 0, row = row })
    end
    rows = {}
    for i, key in ipairs(native.order(keys, nil, nil, { is_shown = true })) do
      rows[i] = key.row
    end
  end
  if is_json then write_map_as_json(rows, name, reducer, layouts) end
  for _, row in ipairs(is_json and {} or rows) do
    local key = layout.key_tree(row, layouts.key)
    local text = reducer ~= "stats" and row.text and spell(row.text) or text_of(value_tree(row, reducer, layouts.value))
    local gap = row.text and (text:find "^\n") and "" or " "
    native.write_bytes(("%s%s:%s%s\n"):format(spell(name), key and "[" .. spell(key_text(key)) .. "]" or "", gap, text))
  end
end

---@param type string
---@param text string
local function say(type, text)
  if is_json then
    write_json(type, spell(text, true))
  else
    printf((type == "join" or type == "syscall") and "%s\n" or "%s", text)
  end
end

---@param as_json boolean
function bpftrace.take_over(as_json)
  is_in_charge, is_json, maps.print_in_dialect, output.say = true, as_json, print_map, say
end

---@param type string
---@return fun(text: string)
function bpftrace.sayer(type) return function(text) say(type, text) end end

bpftrace.printer = layout.maker(function(own)
  return function(value)
    local tree = layout.tree(value, own)
    if is_json then return write_json("value", json_of(tree)) end
    printf("%s\n", spell_tree(tree, plain_text))
  end
end)
bpftrace.list_printer = bpftrace.printer

---The program's own text may have colours.
---@return fun(text: string)
function bpftrace.literal_printer()
  return function(text)
    if is_json then return write_json("value", spell(text, true)) end
    if is_in_charge then native.write_bytes(text .. "\n") else printf("%s\n", text) end
  end
end

bpftrace.speller = layout.speller(function(tree) return spell_tree(tree, plain_text) end)

return bpftrace
