-- Prints each system call, with its arguments, its result and its time in seconds.
--
--   kprobe-lua tool strace -- ls /
--   kprobe-lua tool strace failed=yes calls='open*,connect' -p 1234 --children
--
-- calls=*       names with commas between them; `*` matches any text
-- failed=no     with `yes`, only the calls that fail
-- least=0       leave out calls of fewer microseconds

local arch = require("kprobe.native").arch
local capture = require "kprobe.syscalls.capture"
local compat = require "kprobe.compat"
local signature_of = require "kprobe.syscalls.signatures"
local spell = require "kprobe.syscalls.spell"

assert(opt.failed == nil or opt.failed == "yes" or opt.failed == "no", "`failed` is yes or no")
local least = math.floor(1000 * assert(tonumber(opt.least or 0), "`least` is a number of microseconds"))
local HIGHEST_CALL, LONGEST_COMMAND, DIVIDER = (arch or ""):find "^mips" and 7000 or 1023, 1000, "\31"

---@type table<string, boolean> whether each has matched
local patterns = {}
for word in (opt.calls or "*"):gmatch "[^,]+" do
  patterns[word] = false
end

---@param name string
---@return boolean
local function is_wanted(name)
  local is_matched = false
  for word in pairs(patterns) do
    if name:find("^" .. word:gsub("%p", "%%%0"):gsub("%%%*", ".*") .. "$") then patterns[word], is_matched = true, true end
  end
  return is_matched
end

-- A call's id is twice its number, plus 1 if the program is not as wide as kprobe-lua.
---@type table<integer, { name: string, kinds: string[] }>
local known = {}
---@type table<integer, integer> the position of each exec's path
local exec_paths = {}
local plans, open = map(), map()
for id = 0, 2 * HIGHEST_CALL do
  local is_like_us = id & 1 == 0
  local name = compat.name_of(id >> 1, is_like_us)
  if name and is_wanted(name) then
    known[id] = { name = name, kinds = signature_of(name, is_like_us and arch or compat.arch, is_like_us == compat.is_wide) }
    exec_paths[id] = name == "execve" and 1 or name == "execveat" and 2 or nil
    plans[id] = capture.plan(known[id].kinds)
  end
end
for word, has_matched in pairs(patterns) do
  assert(has_matched, "no system call is named " .. word)
end

---@class OpenCall
---@field since integer
---@field id integer
---@field pid integer
---@field tid integer
---@field words integer[]

---@type table<integer, string> by task, the arguments of an exec
local commands = {}

---@param task integer
---@param call OpenCall
---@param now integer
---@param result? integer|string
---@param comm? string
local function report(task, call, now, result, comm)
  local texts = capture.take(task, call.since)
  local which = known[call.id] or not opt.calls and { name = "syscall_" .. (call.id >> 1), kinds = signature_of() }
  if not which then return end
  if exec_paths[call.id] then texts[exec_paths[call.id] + 1], commands[task] = commands[task], nil end
  local arguments = spell.arguments(which.kinds, call.words, texts)
  local outcome = math.type(result) and spell.result(which.name, result --[[@as integer]]) or result or "?"
  if output_format == "timeline" then
    span(which.name, call.since, now, { pid = call.pid, tid = call.tid, comm = comm, arguments = arguments, result = outcome })
  elseif math.type(result) then
    printf("%-7d %s(%s) = %s <%.6f>\n", call.tid, which.name, arguments, outcome, (now - call.since) / 1e9)
  else
    printf("%-7d %s(%s) = %s\n", call.tid, which.name, arguments, outcome)
  end
end
local send, send_last = stream(report), stream(report)

---@param task integer
---@param joined string
local send_command = stream(function(task, joined)
  local words = {}
  for word in (joined .. DIVIDER):gmatch("(.-)" .. DIVIDER) do
    words[#words + 1] = spell.quoted(word)
  end
  commands[task] = "[" .. table.concat(words, ", ") .. (#joined >= LONGEST_COMMAND and "...]" or "]")
end)

---@param e Event
---@param number integer
---@param is_like_us boolean
---@param words integer[]
compat.on_any_enter(function(e, number, is_like_us, words)
  local id = number << 1 | (is_like_us and 0 or 1)
  open[e.task] = { since = e.nsecs, id = id, pid = e.pid, tid = e.tid, words = words }
  -- An exec takes the memory with it.
  local list = exec_paths[id] and words[exec_paths[id] + 1]
  if not list then return end
  send_command(addr(e.task), is_like_us and join(list, DIVIDER) or compat.join(list, DIVIDER))
end)

---@param e Event
probe("tracepoint:sched:sched_process_exec", function(e)
  local call = open[e.task]
  if call and exec_paths[call.id] then capture.send_path(addr(e.task), call.since, exec_paths[call.id], e.args.filename) end
end)

---@param e Event
probe("rawtracepoint:sys_exit", { lenient = true }, function(e)
  local call, result = open[e.task], cast("long", e.arg1)
  if not call then return end
  open[e.task] = nil
  if e.nsecs - call.since < least or opt.failed == "yes" and not is_err(result) then return end
  local plan = plans[call.id]
  if opt.calls and not plan then return end
  if plan and not (result == 0 and exec_paths[call.id]) then capture.send(addr(e.task), call.since, plan, call.words, result) end
  send(addr(e.task), call, e.nsecs, result, output_format == "timeline" and e.comm or nil)
end)

---@param e Event
probe("tracepoint:sched:sched_process_exit", function(e)
  local call = open[e.task]
  open[e.task] = nil
  if call and opt.failed ~= "yes" and least == 0 then send_last(addr(e.task), call, e.nsecs) end
end)

---@param e Event
finish(function(e)
  for task, call in pairs(open) do
    if opt.failed ~= "yes" and e.nsecs - call.since >= least then report(task, call, e.nsecs, "? <unfinished>") end
  end
end)
