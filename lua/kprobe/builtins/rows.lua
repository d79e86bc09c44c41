-- What a handler does with more than one row: it goes over a plain map, or over the CPUs' parts of a reducer's row.

local internal = require "kprobe.internal"
local layouts = require "kprobe.layouts"

local at_compile_time, load, store, lookup = internal.at_compile_time, internal.load, internal.store, internal.lookup

local MOST_ROWS, LIVE, LAST_HOME = layouts.MOST_LISTED_ROWS, layouts.ROW_LIVE, 2

local handler, user = {}, {}

---@param m Map
---@param key any
---@return boolean
function user.has_key(m, key) return m[key] ~= nil end

---@param m Map
---@param key any
---@return boolean
function user.delete(m, key)
  local had_key = m[key] ~= nil
  m[key] = nil
  return had_key
end

---@param m Map
---@return fun(): integer?, any, any
function user.each_row(m)
  local next_row, count = pairs(m), 0
  return function()
    local key, value = next_row(m)
    count = count + 1
    if key ~= nil then return count, key, value end
  end
end

---@param layout MapLayout
---@param verb "read"|"delete from"|"search"
local function check_reach(layout, verb)
  local is_out_of_reach = layout.is_in_user_space or verb == "delete from" and layout.has_chunks
  for _, field in ipairs(layout.fields) do
    is_out_of_reach = is_out_of_reach or verb == "read" and field.count > 0
  end
  if is_out_of_reach then
    error(("a handler cannot %s %s, which holds the reducer `%s`\n"):format(verb, layout.label, layout.reducer.name)
      .. "do it in a hook, or keep what a handler needs in a plain map", 0)
  end
end

---@param m Map
---@param key any
---@param layout MapLayout
---@param visit fun(row: Memory, cpu: integer, home: integer)
---@return boolean has_any
local function each_state(m, key, layout, visit)
  local found = 0
  for cpu = 0, math.max(layout.cpus, internal.FEWEST_ROLLED) do
    if cpu >= layout.cpus then break end
    for home = 0, LAST_HOME do
      local row = internal.find_state(m, key, cpu, home)
      if row and internal.load32(row + LIVE) ~= 0 then
        found = 1
        visit(row, cpu, home)
      end
    end
  end
  return found == 1
end

---@param m Map
---@param key any
---@return any
function handler.read(m, key)
  local layout = assert(internal.describe_map(m))
  at_compile_time(check_reach, layout, "read")
  local reducer, parameters = assert(layout.reducer), layout.parameters
  local total = reducer.init(at_compile_time(table.unpack, parameters, 1, parameters.n))
  local has_any = each_state(m, key, layout, function(row)
    local part = {}
    for _, field in ipairs(layout.fields) do
      part[field.name] = load(row + field.offset)
    end
    reducer.merge(total, part, at_compile_time(table.unpack, parameters, 1, parameters.n))
  end)
  if has_any then return reducer.result(total, at_compile_time(table.unpack, parameters, 1, parameters.n)) end
end

---@param m Map
---@param key any
---@return boolean
function handler.has_key(m, key)
  local layout = internal.describe_map(m)
  if not layout or not layout.reducer then return m[key] ~= nil end
  at_compile_time(check_reach, layout, "search")
  return each_state(m, key, layout, function() end)
end

---A map without a key is an array, whose rows can only be zeroed. A read of NULL does that.
---@param m Map
---@param key any
---@return boolean
function handler.delete(m, key)
  local layout = assert(internal.describe_map(m))
  at_compile_time(check_reach, layout, "delete from")
  return each_state(m, key, layout, function(row, cpu, home)
    if layout.key_size > 0 then return internal.delete_state(m, key, cpu, home) end
    internal.helper("probe_read_kernel", row, layout.row_size, 0)
  end)
end

-- The kernel goes over a map only with a callback, which cannot see the handler's values. So that copies the rows to another map,
-- under a ticket and a number. What a loop leaves there by ending early is evicted.
---@type table<Map, table<string, Lister>>
local listers = {}

---@class Lister
---@field copies BpfMap
---@field list fun(ticket: integer): integer

---@param m Map
---@param layout MapLayout
---@return Lister
local function lister_for(m, layout)
  if layout.reducer then
    error(("a handler cannot go over %s, which holds the reducer `%s`\n"):format(layout.label, layout.reducer.name)
      .. "do it in a hook, or use a plain map", 0)
  end
  local key_size, row_size = layout.key_size, layout.row_size
  listers[m] = listers[m] or {}
  local known = listers[m][key_size .. " " .. row_size]
  if known then return known end

  local copies = { name = "listed_rows", type = "lru_hash", key_size = 16, size = key_size + row_size, entries = 4 * MOST_ROWS }
  local blank = { name = "blank_row", type = "array", size = copies.size, entries = 1 }
  ---@param _ Memory
  ---@param key Memory
  ---@param row Memory
  ---@param place Memory the ticket and the number
  ---@return integer
  local function copy_row(_, key, row, place)
    internal.insert(copies, place, internal.data(blank))
    local copy = lookup(copies, place)
    if copy then
      internal.helper("probe_read_kernel", copy, key_size, key)
      internal.helper("probe_read_kernel", copy + key_size, row_size, row)
    end
    store(place + 8, load(place + 8) + 1)
    if load(place + 8) > MOST_ROWS then return 1 end
    return 0
  end
  ---@param ticket integer
  ---@return integer count
  local function list(ticket)
    local place = internal.buffer(16)
    store(place, ticket)
    store(place + 8, internal.peek(0))
    internal.visit_rows(m, copy_row, place)
    return load(place + 8)
  end
  listers[m][key_size .. " " .. row_size] = { copies = copies, list = internal.subprogram("list_rows", list) }
  return listers[m][key_size .. " " .. row_size]
end

local TOO_MANY = ("a handler can go over at most %d rows"):format(MOST_ROWS)

---@param m Map
---@return fun(_: nil, index: integer): integer?, any, any
---@return nil
---@return integer
function handler.each_row(m)
  local layout = internal.describe_map(m)
  if not layout then return function() end, nil, 0 end
  local lister = at_compile_time(lister_for, m, layout)
  local ticket = internal.helper("ktime_get_ns") ~ internal.helper("get_prandom_u32") << 32
  local count = lister.list(ticket)
  if count > MOST_ROWS then error(TOO_MANY) end
  local place = internal.buffer(16)
  ---@param _ nil
  ---@param index integer
  ---@return integer?, any, any
  local function next_row(_, index)
    if index >= count then return nil end
    store(place, ticket)
    store(place + 8, index)
    local copy = lookup(lister.copies, place)
    if not copy then error("too many loops went over maps at once") end
    local key, value = internal.read_row(m, copy)
    internal.helper("map_delete_elem", lister.copies, place)
    return index + 1, key, value
  end
  return next_row, nil, 0
end

return { handler = handler, user = user }
