-- Puts a value together with its type in the one-liner, which Lua has lost, into a tree that a dialect prints.
--
-- The translator writes a type as: any, bool, hex, u64, time, bytes, struct, `width N`, `names of TYPE`,
-- (a, b), [a, b] or {x = a, y = b}.

local internal = require "kprobe.internal"
local maps = require "kprobe.maps"
local native = require "kprobe.native"

---@class Layout
---@field [integer] Layout
---@field word? string
---@field namer? fun(number: integer): string
---@field bracket? "("|"["|"{"
---@field names? string[]

---A leaf has `value`, and a group has parts.
---@class Tree
---@field [integer] Tree
---@field bracket? "("|"["|"{"
---@field names? string[]
---@field value? any
---@field style? string a layout's word, or "stack", "word" or "cut"
---@field name? string of an enum's value

local layout = {}

---@param text string
---@param at integer
---@return Layout
---@return integer
local function parse_at(text, at)
  local bracket = text:match("^[([{]", at)
  if not bracket then
    local word, after = text:match("^([^],)}]*)()", at)
    local enum = word:match "^names of (.*)"
    return { word = word, namer = enum and require("kprobe.symbolic").choose({}, enum) }, after
  end
  local group = { bracket = bracket, names = bracket == "{" and {} or nil }
  at = at + 1
  while not text:find("^[])}]", at) do
    at = text:match("^,? ?()", at)
    if group.names then group.names[#group + 1], at = text:match("^([%w_]+) = ()", at) end
    group[#group + 1], at = parse_at(text, at)
  end
  return group, at + 1
end

---@param text? string
---@return Layout?
function layout.parse(text) return text and (parse_at(text, 1)) end

---@param text string as plugin/format/composite.h describes it
---@param at integer
---@return Tree
---@return integer
local function parse_composite(text, at)
  local bracket = text:match("^[[{]", at)
  if not bracket then
    local quoted, after = text:match('^"([^"]*)"()', at)
    if quoted then return { value = quoted:gsub("\\x22", '"'):gsub("\\x5c", "\\") }, after end
    local word, rest = text:match("^([^], }]*)()", at)
    local number = word:find "^%-?%d" and math.tointeger(tonumber(word))
    if word == "true" or word == "false" then return { value = word == "true" }, rest end
    return { value = number or word, style = not number and "word" or word:find "^0x" and "hex" or nil }, rest
  end
  local group = { bracket = bracket, names = bracket == "{" and {} or nil }
  at = at + 1
  while at <= #text and not text:find("^ ?[]}]", at) do
    at = text:match("^,?()", at)
    if group.names then group.names[#group + 1], at = text:match("^ %.(%S*) = ()", at) end
    group[#group + 1], at = parse_composite(text, at)
  end
  return group, text:match("^ ?.?()", at)
end

local STYLES = { u = "u64", x = "hex", c = "cut", s = "struct" }

---@param names string[]
---@return integer[] positions in the order of the names, which is that of a row's kinds and of a key's parts
local function by_name(names)
  local positions = {}
  for i = 1, #names do
    positions[i] = i
  end
  table.sort(positions, function(a, b) return names[a] < names[b] end)
  return positions
end

---@param value any
---@param own? Layout
---@param kind? string
---@return Tree
local function leaf(value, own, kind)
  local style = own and own.word ~= "any" and own.word or STYLES[kind]
  if type(native.conceal(value)) == "userdata" then return { value = value, style = "stack" } end
  if style == "struct" and type(value) == "string" and value:find "^[[{]" then return (parse_composite(value, 1)) end
  if style == "bool" and math.type(value) then return { value = value ~= 0 } end
  local name = own and own.namer and math.type(value) and own.namer(value)
  return { value = value, style = style, name = name or nil }
end

---@param value any
---@param own? Layout
---@param next_kind fun(): string?
---@return Tree
local function tree_of(value, own, next_kind)
  if type(value) ~= "table" or native.conceal(value) ~= value then return leaf(value, own, next_kind()) end
  local names = own and own.names
  if not names and next(value) ~= nil and value[1] == nil then
    names = {}
    for name in pairs(value) do
      names[#names + 1] = tostring(name)
    end
    table.sort(names)
  end
  local group = { bracket = names and "{" or own and own.bracket or "(", names = names }
  local order = names and by_name(names)
  for rank = 1, #(order or value) do
    local i = order and order[rank] or rank
    group[i] = tree_of(value[names and names[i] or i], own and own[i], next_kind)
  end
  return group
end

---@param value any
---@param own? Layout
---@param kinds? string
---@return Tree
function layout.tree(value, own, kinds) return tree_of(value, own, (kinds or ""):gmatch ".") end

---Nil for a map without a key. A key of several parts is a tuple.
---@param row Row
---@param own? Layout
---@return Tree?
function layout.key_tree(row, own)
  local used = 0
  ---@param part? Layout
  ---@return Tree
  local function take(part)
    if not part or not part.bracket then
      used = used + 1
      return leaf(row[used], part, (row.key_kinds or ""):sub(used, used))
    end
    local group, order = { bracket = part.bracket, names = part.names }, part.names and by_name(part.names)
    for rank = 1, #part do
      local i = order and order[rank] or rank
      group[i] = take(part[i])
    end
    return group
  end
  if #row == 0 then return nil end
  if own or #row == 1 then return take(own) end
  local tuple = { bracket = "(" }
  for i = 1, #row do
    tuple[i] = take()
  end
  return tuple
end

---@param m any
---@param key? string
---@param value? string
function layout.lay_out(m, key, value) maps.facts(m).layouts = { key = layout.parse(key), value = layout.parse(value) } end

---@param facts MapFacts
---@return { key?: Layout, value?: Layout }
function layout.of_map(facts) return not facts.is_regrouped and (facts.source or facts).layouts or {} end

---Makes each function once for each layout, since a handler must get the same one whenever it is compiled.
---@param make fun(own?: Layout): function
---@return fun(text: string): function
function layout.maker(make)
  local made = {}
  return function(text)
    made[text] = made[text] or make(layout.parse(text))
    return made[text]
  end
end

---For printf's %s, on either side.
---@param text_of fun(tree: Tree): string
---@return fun(text: string): fun(value: any): string
function layout.speller(text_of)
  local formatter_for = layout.maker(function(own)
    return function(value) return text_of(layout.tree(value, own)) end
  end)
  return function(text)
    return function(value) return internal.label(value, internal.at_compile_time(formatter_for, text)) end
  end
end

return layout
