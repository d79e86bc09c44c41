-- Sends what a system call's pointers lead to. It is read on the way out, since a page may not be in memory until the
-- kernel has used it. What cannot be read is not sent, and its address is shown.

local internal = require "kprobe.internal"
local spell = require "kprobe.syscalls.spell"

local SHORT_PATH, LONG_PATH, PREVIEW, LONGEST_ADDRESS = 128, 2000, 32, 112
local PATH, PATH_OUT, IN, OUT, ADDRESS, ADDRESS_OUT, PAIR = 1, 2, 3, 4, 5, 6, 7
local CODES = { path = PATH, path_out = PATH_OUT, ["in"] = IN, out = OUT, address = ADDRESS, address_out = ADDRESS_OUT,
  pair = PAIR }
local MOST_POINTERS = 3

local capture = {}

---By task: the call that they belong to, and the texts by position.
---@type table<integer, { since: integer, [integer]: string }>
local waiting = {}

---@param task integer
---@param since integer
---@param position integer
---@param text? string
local function keep(task, since, position, text)
  if not waiting[task] or waiting[task].since ~= since then waiting[task] = { since = since } end
  waiting[task][position] = text
end

---@param task integer
---@param since integer
---@return table<integer, string>
function capture.take(task, since)
  local texts = waiting[task]
  waiting[task] = nil
  return texts and texts.since == since and texts or {}
end

---@param task integer
---@param since integer
---@param position integer
---@param path string
local function keep_path(task, since, position, path) keep(task, since, position, spell.quoted(path, #path >= LONG_PATH)) end

---@param task integer
---@param since integer
---@param position integer
---@param code integer
---@param length integer of all that is there
---@param ... integer the first bytes
local function keep_bytes(task, since, position, code, length, ...)
  local bytes = string.pack(("=i8"):rep(select("#", ...)), ...):sub(1, length)
  local text = code == PAIR and ("[%d, %d]"):format(string.unpack("=i4i4", bytes)) or code >= ADDRESS and spell.address(bytes)
  keep(task, since, position, text or spell.quoted(bytes, length > #bytes))
end

-- A stream's messages all have one size.
local send_short_path, send_long_path, send_result_path = stream(keep_path), stream(keep_path), stream(keep_path)
local send_preview, send_address = stream(keep_bytes), stream(keep_bytes)
capture.send_path = stream(keep_path)

---@param from integer
---@param length integer
---@param room integer
---@return integer[]? words
local function read(from, length, room)
  local _, to = internal.new_text(room)
  if internal.helper("probe_read_user", to, internal.clamp(length, room), from) ~= 0 then return nil end
  local words = {}
  for i = 1, room // 8 do
    words[i] = internal.load(to + 8 * (i - 1))
  end
  return words
end

---@param task integer
---@param since integer
---@param position integer
---@param from integer
local function send_readable_path(task, since, position, from)
  if internal.helper("probe_read_user", internal.buffer(8), 1, from) ~= 0 then return end
  local path = ustr(from, SHORT_PATH)
  if #path < SHORT_PATH - 1 then
    send_short_path(task, since, position, path)
  else
    send_long_path(task, since, position, ustr(from, LONG_PATH))
  end
end

---@param kinds string[]
---@return integer plan a byte for each pointer: its position, and what it leads to
function capture.plan(kinds)
  local plan = 0
  for position, kind in ipairs(kinds) do
    if CODES[kind] then plan = plan << 8 | position << 4 | CODES[kind] end
  end
  return plan
end

---@param task integer
---@param since integer
---@param step integer
---@param words integer[]
---@param result integer
local function send_one(task, since, step, words, result)
  local position, code = step >> 4, step & 0xf
  local from, length = words[position] or 0, words[position + 1] or 0
  if from == 0 or result < 0 and code ~= PATH and code ~= IN and code ~= ADDRESS then return end
  if code == OUT then length = math.min(length, result) end
  if code == PAIR then length = 8 end
  if code == ADDRESS_OUT then length = cast("u32 *", length)[0] end

  if code == PATH then
    send_readable_path(task, since, position, from)
  elseif code == PATH_OUT then
    send_result_path(task, since, position, strn(from, result, LONG_PATH))
  elseif code == ADDRESS or code == ADDRESS_OUT then
    local bytes = read(from, length & 0xffff, LONGEST_ADDRESS)
    if bytes then send_address(task, since, position, code, length & 0xffff, table.unpack(bytes)) end
  else
    local bytes = read(from, length, PREVIEW)
    if bytes then send_preview(task, since, position, code, length, table.unpack(bytes)) end
  end
end

---@param task integer
---@param since integer
---@param plan integer
---@param words integer[]
---@param result integer
function capture.send(task, since, plan, words, result)
  for i = 0, MOST_POINTERS - 1 do
    local step = plan >> 8 * i & 0xff
    if step == 0 then return end
    send_one(task, since, step, words, result)
  end
end

return capture
