-- A map in ply's text: its name on a line, and then `{ key }: value` for each row.

local rows = require "kprobe.printed.rows"

local NANOSECONDS = { ns = 1, us = 1e3, ms = 1e6, s = 1e9 }

---The bounds of a bucket are powers of two, and a time has only three digits of one.
---@param text string
---@return integer?
local function read_power(text)
  local digits, unit = text:match "^%s*([%d.]+) ?(%a*)$"
  local scale = NANOSECONDS[unit] or unit == "" and 1 or unit and #unit == 1 and 1024.0 ^ (("kMGTPZ"):find(unit) or 0)
  local number = scale and tonumber(digits) and tonumber(digits) * scale
  return number and (number < 2 and 0 or 1 << math.floor(math.log(number, 2) + 0.5))
end

---@param line string
---@return Bucket?
local function read_bucket(line)
  local label, count = line:match "^\t([^\t]+)\t *(%d+) "
  if not label then return nil end
  count = math.tointeger(tonumber(count))
  if label:find "< 0" then return { min = math.mininteger, max = -1, count = count } end
  local low = read_power(label:match "^%[(.-)," or "") or rows.refuse "has a bucket that cannot be read"
  return { min = low, max = math.max(2 * low - 1, 1), count = count }
end

---@param name string
---@param line string
---@param lines Lines
---@param sink RowSink
local function read_row(name, line, lines, sink)
  local parts = { line }
  while not parts[#parts]:find " }:" do
    parts[#parts + 1] = lines.take() or rows.refuse "ends within a stack"
  end
  local key, text = table.concat(parts, "\n"):match "^{ ?(.*) }:%s*(.-)%s*$"
  local row, listed, following = rows.key(key ~= "" and key or nil, ", "), {}, text == "" and lines.take() or nil
  while following and following:find "^\t" do
    listed[#listed + 1], following = read_bucket(following), lines.take()
  end
  if listed[1] then
    -- A blank line ends a histogram.
    lines.put_back(following ~= "" and following or nil)
    sink.add_histogram(name, row, listed)
  else
    lines.put_back(following)
    sink.add_text(name, row, text or "")
  end
end

---@param line string
---@param lines Lines
---@param sink RowSink
---@return boolean? was_map
return function(line, lines, sink)
  local name = line:match "^@?([%w_]*):$"
  local following = name and lines.take()
  while following and following:find "^{" and not following:find '^{"' do
    read_row(name, following, lines, sink)
    following = lines.take()
  end
  if name then lines.put_back(following) end
  return name ~= nil
end
