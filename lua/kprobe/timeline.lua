-- Spells spans as Chrome's trace events. It is loaded only for the format `timeline`.

local native = require "kprobe.native"
local spell = require("kprobe.builtins.items").spell

---@class Thread
---@field pid integer
---@field tid integer
---@field comm? string

---@type table<integer, string>
local thread_names = {}

---@param text string
---@return string
local function quote(text) return native.spell(text, true) end

---@param nanoseconds integer
---@return string
local function microseconds(nanoseconds) return ("%d.%03d"):format(nanoseconds // 1000, nanoseconds % 1000) end

---@param details any
---@param thread Thread which they may replace
---@return string
local function take_arguments(details, thread)
  local arguments = {}
  local has_names = type(details) == "table" and details[1] == nil and not getmetatable(details)
  for name, value in pairs(has_names and details or { details = details }) do
    if (name == "pid" or name == "tid") and math.type(value) == "integer" or name == "comm" and type(value) == "string" then
      thread[name] = value
    else
      local is_exact = math.type(value) == "integer" and -1 << 53 <= value and value <= 1 << 53
      local text = is_exact and value or quote(type(value) == "string" and value or spell(value))
      arguments[#arguments + 1] = quote(tostring(name)) .. ":" .. text
    end
  end
  table.sort(arguments)
  return table.concat(arguments, ",")
end

---@param name string
---@param start integer
---@param finish integer
---@param details any
---@param thread Thread
local function add(name, start, finish, details, thread)
  if math.type(start) ~= "integer" or math.type(finish) ~= "integer" or finish < start then
    error("a span has a start and a later end, in nanoseconds\nfor example: span(\"read\", started[e.tid], e.nsecs)", 0)
  end
  local arguments = take_arguments(details, thread)
  local place = ('"pid":%d,"tid":%d'):format(thread.pid, thread.tid)
  if thread.comm and thread_names[thread.tid] ~= thread.comm then
    thread_names[thread.tid] = thread.comm
    for _, what in ipairs { "thread_name", thread.pid == thread.tid and "process_name" or nil } do
      native.keep_spans(('{"ph":"M","name":"%s",%s,"args":{"name":%s}},\n'):format(what, place, quote(thread.comm)))
    end
  end
  native.keep_spans(('{"ph":"X","name":%s,"ts":%s,"dur":%s,%s,"args":{%s}},\n')
    :format(quote(tostring(name)), microseconds(start), microseconds(finish - start), place, arguments))
end

---@class Timeline
local timeline = { add = add, send = stream(add) }

return timeline
