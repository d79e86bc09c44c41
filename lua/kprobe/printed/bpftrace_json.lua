-- A line of bpftrace's JSON.

local rows = require "kprobe.printed.rows"

---@param listed any
---@return Bucket[]
local function read_buckets(listed)
  local buckets = {}
  for i, bucket in ipairs(type(listed) == "table" and listed or {}) do
    if type(bucket) ~= "table" or not math.type(bucket.count) then rows.refuse "has a bucket that cannot be read" end
    buckets[i] = { min = math.tointeger(bucket.min or false) or math.mininteger,
      max = math.tointeger(bucket.max or false) or math.maxinteger, count = bucket.count }
  end
  return buckets
end

---@param kind string
---@param value any
---@return boolean
local function is_stats(kind, value)
  if kind ~= "stats" or type(value) ~= "table" then return false end
  return math.type(value.count) == "integer" and math.type(value.total) == "integer"
end

---@param object table
---@param sink RowSink
---@return integer lost events
return function(object, sink)
  local kind, data = object.type, type(object.data) == "table" and object.data or {}
  if kind == "lost_events" then return math.tointeger(data.events or false) or 0 end
  for name, contents in pairs((kind == "map" or kind == "hist" or kind == "stats") and data or {}) do
    local has_keys = type(contents) == "table" and contents[1] == nil and not is_stats(kind, contents)
    for key, value in pairs(has_keys and contents or { [false] = contents }) do
      -- Release 0.23 escapes a stack's line ends twice.
      local own, row = tostring(name):gsub("^@", ""), rows.key(key and key:gsub("\\n", "\n") or nil, ",")
      if kind == "hist" then
        sink.add_histogram(own, row, read_buckets(value))
      elseif is_stats(kind, value) then
        sink.add_stats(own, row, value.count, value.total)
      else
        sink.add(own, row, value, kind == "map" and math.type(value) == "integer")
      end
    end
  end
  return 0
end
