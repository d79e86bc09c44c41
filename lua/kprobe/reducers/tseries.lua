-- tseries(v, nsecs, interval, count [, how]): a value for each of the last intervals. It prints as bpftrace's does.

local MOST_INTERVALS, WIDTH, SECOND = 256, 53, 1000000000

---Each interval has a slot, which a later one takes over. Epoch 0 is none.
---@class SeriesState
---@field epochs integer[]
---@field values integer[]
---@field extras integer[] how many values an average is of, or the time of the last value

-- Intervals start on the wall clock's round times.
local boot_time = 0

---@type table<string, fun(value: integer, extra: integer, new: integer, new_extra: integer): integer, integer>
local COMBINE = {
  last = function(value, time, new, new_time)
    if new_time < time then return value, time end
    return new, new_time
  end,
  sum = function(value, _, new) return value + new, 0 end,
  min = function(value, _, new) return math.min(value, new), 0 end,
  max = function(value, _, new) return math.max(value, new), 0 end,
  avg = function(value, count, new, new_count) return value + new, count + new_count end,
}

---@param s SeriesState
---@param slot integer
---@param epoch integer
---@param value integer
---@param extra integer
---@param how? string
local function add(s, slot, epoch, value, extra, how)
  if s.epochs[slot] == epoch then
    s.values[slot], s.extras[slot] = COMBINE[how or "last"](s.values[slot], s.extras[slot], value, extra)
  elseif s.epochs[slot] < epoch then
    s.epochs[slot], s.values[slot], s.extras[slot] = epoch, value, extra
  end
end

---@param s SeriesState
---@param interval integer
---@param count integer
---@param how? string
---@return { start: integer, value?: integer }[] intervals from the first with a value, in nanoseconds since 1970
local function list(s, interval, count, how)
  local last, listed = 0, {}
  for slot = 1, count do
    last = math.max(last, s.epochs[slot])
  end
  for epoch = math.max(last - count + 1, 1), last do
    local slot = epoch % count + 1
    local value = s.epochs[slot] == epoch and s.values[slot] or nil
    if value and how == "avg" then value = sdiv(value, s.extras[slot]) end
    if value or listed[1] then listed[#listed + 1] = { start = epoch * interval, value = value } end
  end
  return listed
end

---@param s SeriesState
---@param interval integer
---@param ... any
---@return string
local function draw(s, interval, ...)
  local listed, low, high = list(s, interval, ...), math.maxinteger, math.mininteger
  if not listed[1] then return "\n" end
  for _, each in ipairs(listed) do
    low, high = math.min(low, each.value or low), math.max(high, each.value or high)
  end
  if low == high then low, high = low - 1, high + 1 end
  local digits = #listed == 1 and 9 or 0
  while digits < 9 and interval % (SECOND // math.tointeger(10 ^ digits)) ~= 0 do digits = digits + 3 end
  local heading = "hh:mm:ss" .. ({ [0] = "", [3] = ".ms", [6] = ".us", [9] = ".ns" })[digits]
  local indent = (" "):rep(#"hh:mm:ss " + (digits > 0 and digits + 1 or 0))

  ---@param value integer
  ---@return integer
  local function column(value) return math.floor((value + 0.0 - low) / (high + 0.0 - low) * (WIDTH - 1)) + 1 end
  local scale = ("%s%d%" .. WIDTH - #tostring(low) .. "d"):format(indent, low, high)
  local rule = ("_"):rep(WIDTH - 2)
  local lines = { "", scale, heading .. indent:sub(#heading + 1) .. "|" .. rule .. "|" }
  for _, each in ipairs(listed) do
    local row = "|" .. (" "):rep(WIDTH - 2) .. "|"
    if low < 0 and high > 0 then row = row:sub(1, column(0) - 1) .. "." .. row:sub(column(0) + 1) end
    if each.value then row = row:sub(1, column(each.value) - 1) .. "*" .. row:sub(column(each.value) + 1) end
    local fraction = (".%09d"):format(each.start % SECOND):sub(1, digits > 0 and digits + 1 or 0)
    lines[#lines + 1] = ("%s%s %s %s"):format(os.date("%H:%M:%S", each.start // SECOND), fraction, row, each.value or "-")
  end
  return ("%s\n%sv%sv\n%s\n"):format(table.concat(lines, "\n"), indent, rule, scale)
end

reducer {
  name = "tseries",
  values = 2,

  ---@param interval integer
  ---@param count integer
  ---@param how? string
  ---@return SeriesState
  init = function(interval, count, how)
    local are_integers = math.type(interval) == "integer" and math.type(count) == "integer"
    if not are_integers or interval < 1 or count < 1 or count > MOST_INTERVALS or not COMBINE[how or "last"] then
      error(("`tseries` takes an interval, a number of them up to %d, and perhaps avg, max, min or sum\n"):format(MOST_INTERVALS)
        .. 'for example: tseries(v, 100ms, 20, "max")', 0)
    end
    if boot_time == 0 then boot_time = require("kprobe.native").boot_time() end
    return { epochs = array(count), values = array(count), extras = array(count) }
  end,

  ---@param s SeriesState
  ---@param v integer
  ---@param nsecs integer
  ---@param interval integer
  ---@param count integer
  ---@param how? string
  update = function(s, v, nsecs, interval, count, how)
    local epoch = udiv(boot_time + nsecs, interval)
    add(s, umod(epoch, count) + 1, epoch, v, how == "avg" and 1 or nsecs, how)
  end,

  ---@param a SeriesState
  ---@param b SeriesState
  ---@param _ integer
  ---@param count integer
  ---@param how? string
  merge = function(a, b, _, count, how)
    for slot = 1, count do
      if b.epochs[slot] ~= 0 then add(a, slot, b.epochs[slot], b.values[slot], b.extras[slot], how) end
    end
  end,

  result = list,
  format = draw,
}
