-- Turns the keys and values that another tracer printed into the rows of a report.

local buckets = require "kprobe.buckets"
local maps = require "kprobe.maps"
local native = require "kprobe.native"
local report = require "kprobe.report"
local states = require "kprobe.states"

-- The text does not say whose a stack is. One of the kernel has a function at which the kernel is entered, or a thread starts.
local KERNEL_FRAMES = { "^entry_SYS", "^do_syscall_", "^asm_", "^ret_from_", "^kthread$", "^cpu_startup_entry$", "^el[01][ht]?_",
  "^handle_exception$", "^system_call", "^syscall_trace_", "^__x64_sys_", "^__arm64_sys_", "^ksys_", "^vfs_", "^__?do_softirq$" }

local rows = {}

---@param problem string
function rows.refuse(problem) error(("this output %s\ncopy it again, whole"):format(problem), 0) end

---@param text string
---@return integer|string value
---@return string kind
local function read_scalar(text)
  local number = text:find "^%-?%d+$" and math.tointeger(tonumber(text))
  if number and tostring(number) == text then return number, "-" end
  if text:find "^0x%x+$" and #text <= #"0x" + 16 then return math.tointeger(tonumber(text)) or text, "x" end
  return text, "-"
end

---@param line string
---@return table frame for make_stack
local function read_frame(line)
  local text = line:match "^%s*(.-)%s*$"
  local named, file = text:match "^%x+ (%S.-) %((.*)%)$"
  text = named or line:match "^\t%x%x%x%x%x%x+ (%S+)$" or text
  local bare = text:match "^0x(%x+)$" or text:match "^<(%x+)>$" or text:match "^%x%x%x%x%x%x%x%x+$"
  if bare then return { addr = tonumber(bare, 16), module = file } end
  local inlined = text:match "^%[inlined%] ?(.+)"
  local placed, source, number = (inlined or text):match "^(.+)@([^@]+):(%d+)$"
  text = placed or inlined or text
  local symbol, offset = text:match "^(.+)%+(%d+)$"
  return { symbol = symbol or text, offset = offset and math.tointeger(tonumber(offset)), module = file ~= "" and file or nil,
    file = source, line = number and math.tointeger(tonumber(number)), inlined = inlined ~= nil }
end

---@param text string a frame on each line
---@return any handle
local function read_stack(text)
  local frames = {}
  for line in text:gmatch "[^\n]*%S[^\n]*" do
    local frame = read_frame(line)
    frames[#frames + 1], frames.kernel = frame, frames.kernel or (frame.addr or 0) < 0
    for _, pattern in ipairs(frames.kernel and {} or KERNEL_FRAMES) do
      frames.kernel = frames.kernel or (frame.symbol or ""):find(pattern) ~= nil
    end
  end
  return native.conceal(native.restore_stack(frames))
end

---A stack starts and ends with a line's end, and may hold the separator.
---@param text? string
---@param separator string
---@return Row
function rows.key(text, separator)
  local row, kinds, at = {}, {}, 1
  while text and at <= #text + 1 do
    local is_stack = text:find("^\n", at)
    local stop = text:find(is_stack and "\n" .. separator or separator, at, true) or #text + (is_stack and 0 or 1)
    if is_stack then
      row[#row + 1], kinds[#row + 1], at = read_stack(text:sub(at, stop)), "-", stop + 1 + #separator
    else
      row[#row + 1], kinds[#row + 1] = read_scalar(text:sub(at, stop - 1):match "^%s*(.-)%s*$")
      at = stop + #separator
    end
  end
  row.key_kinds = table.concat(kinds)
  return row
end

---@param s { counts: table<integer, Bucket> }
---@return Bucket[]
local function list_buckets(s)
  local listed = {}
  for _, bucket in pairs(s.counts) do
    listed[#listed + 1] = bucket
  end
  table.sort(listed, function(a, b) return a.min < b.min or a.min == b.min and a.max < b.max end)
  return listed
end

-- A histogram whose parameters are not known, by its buckets' bounds.
local HISTOGRAM = {
  name = "buckets",
  kind = "histogram",
  where = "user",
  ---@return table
  init = function() return { counts = {} } end,
  ---@param a table
  ---@param b table
  merge = function(a, b)
    for bounds, bucket in pairs(b.counts) do
      local own = a.counts[bounds]
      a.counts[bounds] = { min = bucket.min, max = bucket.max, count = bucket.count + (own and own.count or 0) }
    end
  end,
  result = list_buckets,
  ---@param s table
  ---@return integer
  weight = function(s)
    local total = 0
    for _, bucket in pairs(s.counts) do
      total = total + bucket.count
    end
    return total
  end,
  ---@param s table
  ---@return string
  format = function(s)
    local listed = list_buckets(s)
    return buckets.draw(listed, (not listed[1] or listed[#listed].max ~= math.maxinteger) and 0 or nil)
  end,
}

---@class RowSink
---@field add fun(name: string, row: Row, value: any, is_counter: boolean)
---@field add_text fun(name: string, row: Row, text: string)
---@field add_histogram fun(name: string, row: Row, listed: Bucket[])
---@field add_stats fun(name: string, row: Row, count: integer, total: integer)
---@field close fun(): integer

---@param path string
---@param is_base boolean
---@return RowSink
function rows.open(path, is_base)
  local count, seen, repeated = 0, {}, {}

  ---@param name string
  ---@param row Row
  ---@param map table
  local function add(name, row, map)
    map.name, map.key_length, map.parameters = name, #row, { n = 0 }
    if map.definition then
      map.reducer = map.definition.name
      states.finish({ reducer = map.definition, parameters = map.parameters, max_keys = 0, rows = {}, count = 0 }, row)
    end
    local id = maps.identity { name } .. maps.identity(row)
    if seen[id] and not repeated[name] and (map.is_counter or map.reducer) then
      native.notice(("%s has a row of @%s more than once; they are added up, which is right if the map was cleared in between")
        :format(path, name))
      repeated[name] = true
    end
    count, seen[id] = count + 1, true
    report.map(map, path, is_base)
    report.row(row)
  end

  return {
    add = function(name, row, value, is_counter)
      row.value = value
      add(name, row, { is_counter = is_counter })
    end,
    add_text = function(name, row, text)
      row.value, row.value_kinds = read_scalar(text)
      add(name, row, { is_counter = row.value_kinds == "-" and math.type(row.value) ~= nil })
    end,
    add_histogram = function(name, row, listed)
      row.state = HISTOGRAM.init()
      for _, bucket in ipairs(listed) do
        HISTOGRAM.merge(row.state, { counts = { [bucket.min .. " " .. bucket.max] = bucket } })
      end
      add(name, row, { definition = HISTOGRAM })
    end,
    add_stats = function(name, row, samples, total)
      row.state = { count = samples, low = total, high = 0 }
      add(name, row, { definition = native.reducer "stats" })
    end,
    close = function() return count end,
  }
end

return rows
