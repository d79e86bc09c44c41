-- A row in bpftrace's text: `@name[key]: value`, where a stack in the key and a histogram have lines of their own.

local rows = require "kprobe.printed.rows"

---@param text string such as 16K
---@return integer?
local function read_bound(text)
  local digits, unit = text:match "^(%-?%d+)([KMGTPE]?)$"
  local number = digits and math.tointeger(tonumber(digits))
  return number and number << (unit == "" and 0 or 10 * ("KMGTPE"):find(unit))
end

---@param line? string
---@return Bucket?
local function read_bucket(line)
  local label, count = (line or ""):match "^([[(][^])]*[])])%s*(%d+) |[@ ]*|%s*$"
  if not label then return nil end
  local low, high = label:match "^.(.-), (.-).$"
  local min = low == "..." and math.mininteger or read_bound(low or label:sub(2, -2))
  local after = high == "..." and math.mininteger or high and read_bound(high) or not high and min and min + 1
  if not min or not after then rows.refuse "has a bucket that cannot be read" end
  return { min = min, max = after - 1, count = math.tointeger(tonumber(count)) }
end

---@param line string
---@param lines Lines
---@param sink RowSink
---@return boolean? was_row
return function(line, lines, sink)
  local name, rest = line:match "^@([%w_]*)([[:].*)"
  if not name then return end
  -- A stack's lines follow a `[` or a `, `.
  local parts = { rest }
  local is_open = rest == "[" or rest:find "^%[.*,$" and not rest:find "%]: "
  while is_open do
    parts[#parts + 1] = lines.take() or rows.refuse "ends within a stack"
    is_open = not parts[#parts]:find "^%]:" and not parts[#parts]:find "^, .*%]:"
  end
  -- The lines have lost the spaces at their ends.
  rest = table.concat(parts, "\n"):gsub(",\n", ", \n")
  local key, text = rest:match "^%[(.*)%]:$", ""
  if not key then key, text = rest:match "^%[(.*)%]: (.*)" end
  if not key then text = rest:match "^: ?(.*)" end
  if not text then return end
  local row = rows.key(key, ", ")

  local listed, following = {}, not text:find "%S" and lines.take() or nil
  while read_bucket(following) do
    listed[#listed + 1], following = read_bucket(following), lines.take()
  end
  if following and following:find "^[[(]%S+, " then rows.refuse "ends within a histogram" end
  lines.put_back(following)
  -- That was the heading of one of ply's maps.
  if not key and following and following:find "^{" then return end

  local count, total = text:match "count =? ?(%d+), %.?average =? ?%-?%d+, %.?total =? ?(%-?%d+)"
  if listed[1] then
    sink.add_histogram(name, row, listed)
  elseif count and math.tointeger(tonumber(total)) then
    sink.add_stats(name, row, math.tointeger(tonumber(count)) or 0, math.tointeger(tonumber(total)) or 0)
  else
    sink.add_text(name, row, text)
  end
  return true
end
