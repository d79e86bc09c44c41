-- Maps in user space. A map's rows are those in the kernel, and those kept here: what the top level,
-- hooks and streams store, and the states of reducers that run in user space. A snapshot has only the
-- second kind. So a handler that plain Lua calls works as it does in the kernel.

local native = require "kprobe.native"
local states = require "kprobe.states"

local DEEPEST_TABLE = require("kprobe.layouts").DEEPEST_TABLE

---Its key's parts are its elements. A stack is a handle there, which `native.expose` makes a list.
---@class Row
---@field state? table of a reducer
---@field value? any
---@field is_zeroed? boolean and not updated since, so an empty state such as min's reads as 0
---@field text? any
---@field weight? any
---@field key_kinds? string how the parts print, where Lua's types cannot say
---@field value_kinds? string

---@class MapFacts
---@field name? string
---@field options? table
---@field max_keys integer
---@field is_in_kernel? boolean
---@field is_being_compiled? boolean
---@field key_length? integer
---@field key_names? string[] of the event's fields that a handler makes the key of
---@field reducer? ReducerDefinition
---@field parameters table a list with its length in `n`
---@field rows table<string, Row> the rows kept here, by their key's identity
---@field count integer of the rows kept here
---@field is_counter? boolean handlers add to its plain values
---@field source? MapFacts of a snapshot: the map that its rows first came from
---@field draining? table stands for the drain that took a snapshot's rows out of that map
---@field is_regrouped? boolean
---@field labels? string[] for a recording
---@field is_scratch? boolean the same
---@field layouts? { key?: Layout, value?: Layout } under --as
---@field has_no_sign? boolean it is one of ply's without an @

local maps = {}

---The ledgers that follow what is printed: one for --record, and one for a document.
---@type Ledger[]
maps.ledgers = {}
---Whether a print waits for the document.
maps.is_gathered = false

---Whether the end of the run prints none.
maps.are_hidden = false

---Prints a map's rows in the layout of --as.
---@type fun(facts: MapFacts, rows: Row[], name: string, is_at_exit?: boolean)?
maps.print_in_dialect = nil

---@type table<any, MapFacts>
local facts_of = setmetatable({}, { __mode = "k" })

---@param problem string
---@param hint string
local function fail(problem, hint) error(problem .. "\n" .. hint, 0) end

---@param m any
---@return boolean
function maps.is_map(m) return facts_of[m] ~= nil or getmetatable(m) == native.map_metatable end

---Asks again what the compiler has learnt of a map.
---@param m any
---@return MapFacts
function maps.refresh(m)
  local facts = facts_of[m] or { rows = {}, count = 0 }
  for name, fact in pairs(native.describe(m)) do
    facts[name] = fact
  end
  facts_of[m] = facts
  return facts
end

---@param m any
---@param caller? string
---@return MapFacts
function maps.facts(m, caller)
  if not maps.is_map(m) then fail(("`%s` needs a map, and not a %s"):format(caller, type(m)), "give it what map() returned") end
  return facts_of[m] or maps.refresh(m)
end

---@param facts MapFacts
---@return string[]?
function maps.labels_of(facts)
  local source = not facts.is_regrouped and (facts.source or facts) or {}
  return (source.options or {}).labels or source.key_names
end

---@param facts MapFacts
---@return boolean
function maps.is_scratch(facts) return not facts.is_regrouped and ((facts.source or facts).options or {}).export == false end

---@param facts MapFacts
---@return string
local function label(facts) return facts.name and "@" .. facts.name or "an unnamed map" end

---The compiler calls a function such as tostring on constants, and that can call the script's own Lua.
---@param facts MapFacts
local function check_not_compiling(facts)
  if facts.is_being_compiled then
    fail(("this would use %s only once, while the handler is compiled"):format(label(facts)),
      "let the handler itself call the function that uses the map")
  end
end

---Each part ends itself, and a float keeps all its digits, so different keys never spell alike.
---@param key any[]
---@return string
local function identity(key)
  local parts = {}
  for i, part in ipairs(key) do
    if type(part) == "string" then
      parts[i] = #part .. ":" .. part
    elseif math.type(part) == "float" then
      parts[i] = ("~%a;"):format(part)
    elseif type(part) == "userdata" then
      parts[i] = ("@%p;"):format(part)
    else
      parts[i] = "=" .. tostring(part) .. ";"
    end
  end
  return table.concat(parts)
end
maps.identity = identity

---Also tells a string that was cut from one that just fits.
---@param row Row
---@return string
function maps.exact_identity(row) return identity(row) .. (row.key_kinds or ""):gsub("[^c]", "-"):gsub("%-+$", "") end

---@param facts MapFacts
---@param key any one value, or a list
---@return Row
local function list_key(facts, key)
  key = native.conceal(key)
  local given, parts, count = type(key) == "table" and key or { key }, {}, 0
  for position, part in pairs(given) do
    part = native.conceal(math.type(part) == "float" and math.tointeger(part) or part)
    if math.type(position) ~= "integer" or type(part) == "table" or type(part) == "function" then
      fail("a key must be one value or a list, without named fields or tables in it", "write it as m[{ a, b }]")
    end
    parts[position], count = part, count + 1
  end
  for position = 1, key == nil and 1 or count do
    if parts[position] == nil then fail("cannot make a key of a nil value", "m[{}] is the row without a key") end
  end
  if facts.key_length and #parts ~= facts.key_length then
    fail(("this key of %s has %d part%s, but another has %d"):format(label(facts), #parts, #parts == 1 and "" or "s",
      facts.key_length), "all keys of a map have one length; use another map")
  end
  return parts
end

---A copy, with each stack in it as `convert` gives it.
---@param value any
---@param convert fun(value: any): any
---@param depth? integer
---@return any
local function copy(value, convert, depth)
  if type(value) ~= "table" or native.conceal(value) ~= value or depth == DEEPEST_TABLE then return convert(value) end
  local fields = {}
  for name, field in pairs(value) do
    fields[name] = copy(field, convert, (depth or 0) + 1)
  end
  return fields
end

---@param m any
---@param facts MapFacts
---@param key Row
---@return Row? row nil if the map is full, which is counted
local function find_or_add(m, facts, key)
  local id = identity(key)
  if not facts.rows[id] then
    if facts.count >= facts.max_keys then return native.lose(m) end
    facts.rows[id], facts.count, facts.key_length = key, facts.count + 1, #key
  end
  return facts.rows[id]
end

---@param facts MapFacts
---@param reducer ReducerDefinition
---@param parameters table
function maps.check_reducer(facts, reducer, parameters)
  local is_same = facts.reducer == reducer and facts.parameters.n == parameters.n
  for i = 1, is_same and parameters.n or 0 do
    is_same = is_same and facts.parameters[i] == parameters[i]
  end
  if not is_same then
    fail(("%s gets the reducer `%s` outside its handlers, but something else elsewhere"):format(label(facts), reducer.name),
      "a map holds one reducer with one set of parameters; use another map")
  end
end

---@param facts MapFacts
---@param call table
local function bind(facts, call)
  local parameters = table.pack(table.unpack(call, call.reducer.values + 1, call.n))
  if not facts.reducer and facts.count == 0 and not facts.is_in_kernel then
    facts.reducer, facts.parameters = call.reducer, parameters
  end
  maps.check_reducer(facts, call.reducer, parameters)
end

---@param m any
---@param key Row
---@param ... any the reducer's values
function maps.update(m, key, ...)
  local facts = facts_of[m]
  local row = find_or_add(m, facts, key)
  if row then row.state, row.is_zeroed = states.update(facts, row.state, ...), nil end
end

---A table of reducers' calls becomes one call, and any other value stays as it is.
---@param value any
---@return any
local function as_one_call(value)
  for _, field in next, type(value) == "table" and not getmetatable(value) and value or {} do
    if getmetatable(field) == native.reduction_metatable then return require("kprobe.builtins.columns").join(value) end
  end
  return value
end

---@param m any
---@param key any
---@param value any
local function set(m, key, value)
  local facts = maps.facts(m)
  check_not_compiling(facts)
  key = list_key(facts, key)
  value = as_one_call(value)
  if getmetatable(value) == native.reduction_metatable then
    bind(facts, value)
    maps.update(m, key, table.unpack(value, 1, value.reducer.values))
  elseif value == nil then
    if facts.is_in_kernel then native.read(m, true, key) end
    local id = identity(key)
    facts.rows[id], facts.count = nil, facts.count - (facts.rows[id] and 1 or 0)
  elseif facts.reducer then
    fail(("%s holds the reducer `%s`, so it cannot store a value"):format(label(facts), facts.reducer.name), "use another map")
  elseif facts.is_in_kernel then
    native.write(m, key, value)
  else
    local row = find_or_add(m, facts, key)
    if row then row.value, row.value_kinds = copy(value, native.conceal), nil end
  end
end

---The rows of both kinds, with their results, in no order.
---@param m any
---@param takes? boolean and empties the map
---@param key? Row only that one's
---@return Row[]
local function collect(m, takes, key)
  local facts = facts_of[m]
  check_not_compiling(facts)
  local rows, kept = facts.is_in_kernel and native.read(m, takes, key) or {}, facts.rows
  if key then kept = { [identity(key)] = kept[identity(key)] } end
  if takes then facts.rows, facts.count = {}, 0 end
  for _, ledger in ipairs(takes and maps.ledgers or {}) do
    ledger.emptied(facts)
  end

  local is_joined = {}
  for _, row in ipairs(next(kept) and rows or {}) do
    local own = kept[identity(row)]
    if own then row.state, is_joined[own] = facts.reducer and states.merge(facts, row.state, own.state), true end
  end
  for _, row in pairs(kept) do
    if not is_joined[row] then rows[#rows + 1] = row end
  end
  for _, row in ipairs(facts.reducer and rows or {}) do
    states.finish(facts, row)
  end
  return rows
end
maps.collect = collect

---@param facts MapFacts
---@param row Row
---@return any key
---@return any value
local function expose(facts, row)
  local key = {}
  for i, part in ipairs(row) do
    key[i] = native.expose(part)
  end
  if #key == 1 then key = key[1] end
  return key, facts.reducer and row.value or copy(row.value, native.expose)
end

local methods = native.map_metatable
methods.__newindex = set

---@param m any
---@param key any
---@return any
function methods.__index(m, key)
  local facts = maps.facts(m)
  local row = collect(m, false, list_key(facts, key))[1]
  return row and (select(2, expose(facts, row)))
end

---@param m any
---@return integer
function methods.__len(m)
  local facts = maps.facts(m)
  check_not_compiling(facts)
  return facts.is_in_kernel and #collect(m) or facts.count
end

---@param m any
---@return fun(): any, any
function methods.__pairs(m)
  local facts = maps.facts(m)
  local rows, at = native.order(collect(m), facts.reducer), 0
  ---@return any key
  ---@return any value
  return function()
    at = at + 1
    if rows[at] then return expose(facts, rows[at]) end
  end
end

local Snapshot = { __name = "kprobe.snapshot", __index = methods.__index, __newindex = set, __len = methods.__len,
  __pairs = methods.__pairs }

---@param name? string
---@param source MapFacts
---@return table
---@return MapFacts
local function new_snapshot(name, source)
  local snapshot = setmetatable({}, Snapshot)
  facts_of[snapshot] = { name = name, max_keys = math.maxinteger, rows = {}, count = 0,
    parameters = { n = 0 }, source = source.source or source, draining = source.draining,
    is_regrouped = source.is_regrouped }
  return snapshot, facts_of[snapshot]
end

---@param facts MapFacts
---@param rows Row[]
---@param name string
---@param is_comparison? boolean
function maps.emit(facts, rows, name, is_comparison)
  native.order(rows, facts.reducer, name, { is_comparison = is_comparison })
end

---@param options table<string, any>
local function check_print_options(options)
  for name, number in pairs(options) do
    if name ~= "top" and name ~= "divisor" or math.type(number) ~= "integer" or number < 0 then
      fail("`print` takes the options `top` and `divisor`, each an integer from 0 up", "for example: print(m, { top = 10 })")
    end
  end
end

---@param m any
---@param options? { top?: integer, divisor?: integer } 0 is as good as none
---@param is_at_exit? boolean
function maps.print(m, options, is_at_exit)
  local facts = maps.facts(m)
  if facts.is_in_kernel and not (options or next(facts.rows) or maps.ledgers[1] or maps.print_in_dialect) then
    native.print(m, facts.reducer, facts.name or "")
    return
  end
  local rows = collect(m)
  local shown = rows
  if options then
    check_print_options(options)
    shown = native.order(rows, facts.reducer)
    if (options.top or 0) > 0 then shown = table.move(shown, math.max(#shown - options.top, 0) + 1, #shown, 1, {}) end
    for i, row in ipairs((options.divisor or 0) > 1 and shown or {}) do
      shown[i] = states.divide(facts, row, options.divisor)
    end
  end
  if maps.print_in_dialect then
    maps.print_in_dialect(facts, shown, facts.name or "", is_at_exit)
  elseif not maps.is_gathered then
    maps.emit(facts, shown, facts.name or "")
  end
  for _, ledger in ipairs(maps.ledgers) do
    ledger.printed(facts, rows)
  end
end

---@param m any
function maps.clear(m)
  maps.facts(m, "clear")
  collect(m, true)
end

---@param m any
---@return table
function maps.drain(m)
  local source = maps.facts(m, "drain")
  if not source.reducer and source.is_in_kernel then
    fail(("%s holds plain values, which cannot be drained exactly"):format(label(source)),
      "use a reducer such as count() or sum(), or print() and clear() it")
  end
  local snapshot, facts = new_snapshot(source.name, source)
  facts.reducer, facts.parameters, facts.draining = source.reducer, source.parameters, source.draining or {}
  source.draining = source.draining and {}
  for _, row in ipairs(collect(m, true)) do
    -- Two rows can differ only in which strings were cut.
    local id = identity(row)
    facts.rows[facts.rows[id] and id .. "#" .. facts.count or id], facts.count, facts.key_length = row, facts.count + 1, #row
  end
  return snapshot
end

---@param value any
---@return any
local function zero_of(value) return math.type(value) and 0 or type(value) == "string" and "" or value end

---A key that user space cannot write, such as a stack, keeps its zero here.
---@param m any
---@return table? snapshot of a reducer's rows as they were
function maps.zero(m)
  local facts = maps.facts(m, "zero")
  local snapshot = facts.reducer and maps.drain(m)
  for _, old in pairs(snapshot and facts_of[snapshot].rows or collect(m, true)) do
    local key = table.move(old, 1, #old, 1, { key_kinds = old.key_kinds })
    local value = not snapshot and copy(old.value, zero_of) or nil
    local row = not (facts.is_in_kernel and not snapshot and pcall(native.write, m, key, value)) and find_or_add(m, facts, key)
    if row then row.value, row.state, row.is_zeroed = value, snapshot and states.new(facts), true end
  end
  return snapshot
end

---A part that is carried over prints as it did.
---@param key Row
---@param old Row
local function inherit_kinds(key, old)
  local kinds = {}
  for i, part in ipairs(old.key_kinds and key or {}) do
    kinds[i] = "-"
    for j, old_part in ipairs(old) do
      if part == old_part then kinds[i] = old.key_kinds:sub(j, j) end
    end
  end
  key.key_kinds = old.key_kinds and table.concat(kinds)
end

---@param m any
---@param choose fun(key: any, value: any): any, any
---@param name? string
---@return table
function maps.regroup(m, choose, name)
  local source = maps.facts(m, "regroup")
  local snapshot, facts = new_snapshot(name and name:gsub("^@", "") or source.name, source)
  facts.is_regrouped = true
  for _, old in ipairs(native.order(collect(m), source.reducer)) do
    local key, call = choose(expose(source, old))
    if key ~= nil then
      key = list_key(facts, key)
      inherit_kinds(key, old)
      call = as_one_call(call)
      if getmetatable(call) == native.reduction_metatable then
        bind(facts, call)
        maps.update(snapshot, key, table.unpack(call, 1, call.reducer.values))
      elseif source.reducer then
        facts.reducer, facts.parameters = source.reducer, source.parameters
        local row = assert(find_or_add(snapshot, facts, key))
        row.state = states.merge(facts, row.state, old.state)
      else
        fail("to regroup a plain map, the function must also return a reducer's call", "for example: return key[1], sum(value)")
      end
    end
  end
  return snapshot
end

return maps
