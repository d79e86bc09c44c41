-- Follows the calls below a kernel function, for the tools `graph` and `errors`. Handlers send each entry and return that
-- happens within that function, and the tree is put together here.

local choose = require "kprobe.calls.choose"
local internal = require "kprobe.internal"
local native = require "kprobe.native"
local tree = require "kprobe.calls.tree"

local MOST_WORDS, LONGEST_TEXT = 6, 63

---@class CallFollower
---@field root KernelFunction
---@field functions KernelFunction[] to follow below it
---@field takes_stack? boolean
---@field report fun(calls: CallTree, functions: table<string, KernelFunction>)

---@param e Event
---@param count integer
---@return integer[]
local function read_words(e, count)
  local words = {}
  for i = 1, count do
    words[i] = cast("s64", e["arg" .. i - 1])
  end
  return words
end

---BTF does not say which pointers are a user's, but the kernel's own lie high.
---@param words integer[]
---@param position? integer
---@return string
local function read_text(words, position)
  local address = position and words[position] or 0
  local is_readable = address >> 8 * native.word_size - 1 & 1 == 1 and not is_err(address)
  return is_readable and kstr(address, LONGEST_TEXT) or ""
end

---Gives the streams. A task has one tree, and one more for each interrupt that it is in.
---@param follower CallFollower
---@return table<string, function>
local function receive(follower)
  local trees, functions, root = {}, { [follower.root.name] = follower.root }, follower.root.name
  for _, fn in ipairs(follower.functions) do
    functions[fn.name] = fn
  end

  ---@param id integer
  ---@param time? integer
  ---@param result? integer
  local function finish_tree(id, time, result)
    local calls = trees[id]
    if not calls then return end
    trees[id] = nil
    tree.finish(calls, time, result)
    follower.report(calls, functions)
  end

  ---@param id integer
  ---@param call Call
  ---@param facts table
  local function start_tree(id, call, facts)
    finish_tree(id)
    call.name, call.calls = root, {}
    trees[id] = tree.new(call, facts)
  end

  ---@param id integer
  ---@param call Call
  local function enter(id, call)
    call.calls = {}
    if trees[id] then tree.enter(trees[id], call) end
  end

  ---@param id integer
  ---@param name string
  ---@param frame? integer
  ---@param time integer
  ---@param result integer
  local function leave(id, name, frame, time, result)
    if trees[id] then tree.leave(trees[id], name, frame, time, result) end
  end

  ---@return nil
  finish(function()
    for id in pairs(trees) do
      finish_tree(id)
    end
  end)
  return { start = stream(start_tree), finish = stream(finish_tree), enter = stream(enter), leave = stream(leave) }
end

---A trampoline misses no return. Its frames cannot be compared with those of kprobes, so they are not sent.
---@param follower CallFollower
---@param within Map
---@param id_of fun(e: Event): integer
---@param send table<string, function>
local function follow_root(follower, within, id_of, send)
  local root = follower.root
  local name = root.module and root.module .. ":" .. root.name or root.name
  local signature = root.can_fail ~= nil and native.describe_function(root.name, root.module) or nil
  local last = signature and signature[#signature]
  local count = last and math.min(last.position + (last.kind == "struct" and 1 or 0), MOST_WORDS) or 0

  -- What these two handlers call in the kernel is no call of the root's. So the first ends in an addition, which calls
  -- nothing, and the second starts by taking the time.
  ---@param e Event
  probe("fentry:" .. name, { lenient = true }, function(e)
    local id, words = id_of(e), read_words(e, count)
    local call = { start = e.nsecs, words = words, text = read_text(words, root.string_position) }
    if math.ult(e.frame, within[id] or 0) then
      call.name = root.name
      send.enter(id, call)
      return
    end
    within[id] = nil
    send.start(id, call, { comm = e.comm, tid = e.tid, pid = e.pid, stack = follower.takes_stack and e.stack or nil })
    within[id] = (within[id] or 0) + 0
    within[id] = (within[id] or 0) + e.frame
  end)

  ---@param e Event
  probe("fexit:" .. name, function(e)
    local now, id = e.nsecs, id_of(e)
    local result = signature and signature.result and cast("s64", e.retval) or 0
    if math.ult(e.frame, within[id] or 0) then
      send.leave(id, root.name, nil, now, result)
    else
      within[id] = nil
      send.finish(id, now, result)
    end
  end)
end

---@param follower CallFollower
---@param within Map
---@param id_of fun(e: Event): integer
---@param send table<string, function>
---@param kernel Host
local function follow_callees(follower, within, id_of, send, kernel)
  local names, string_positions = {}, map(nil, { key = "string" })
  for i, fn in ipairs(follower.functions) do
    names[i] = fn.name
    if (fn.string_position or 0) > 0 then string_positions[fn.name] = fn.string_position end
  end

  ---@param e Event
  ---@return boolean
  local function enter(e)
    local id = id_of(e)
    if (within[id] or 0) == 0 then return false end
    local words = read_words(e, MOST_WORDS)
    local text = read_text(words, string_positions[e.func])
    send.enter(id, { name = e.func, frame = e.frame, start = e.nsecs, words = words, text = text })
    return true
  end

  ---@param e Event
  local function leave(e)
    local id = id_of(e)
    if (within[id] or 0) ~= 0 then send.leave(id, e.func, e.frame, e.nsecs, cast("s64", e.retval)) end
  end

  ---@param e Event
  local function enter_or_leave(e)
    if internal.is_returning() then
      leave(e)
    elseif enter(e) then
      internal.await_return()
    end
  end

  local options = { only = names, lenient = true }
  if #names > 1 and kernel.many_kprobes() == "session" then
    probe("kprobe:*", options, enter_or_leave)
  elseif #names > 0 then
    probe("kprobe:*", options, enter)
    probe("kretprobe:*", options, leave)
  end
end

local calls = {}

---@return Host
local function running_kernel()
  local kernel = native.running_kernel()
  if not kernel.many_kprobes then error("this tool follows calls in the running kernel\nleave out -i", 0) end
  if not pcall(sizeof, "struct task_struct") then
    error("this tool needs the kernel's types\ngive --btf FILE, or use a kernel with CONFIG_DEBUG_INFO_BTF", 0)
  end
  return kernel
end

---@param words string[] a tool's: the function, and then patterns. Options are skipped
---@return KernelFunction root
---@return KernelFunction[] functions
function calls.choose(words)
  local patterns = {}
  for _, word in ipairs(words) do
    if not word:find("=") then table.insert(patterns, word) end
  end
  local name = table.remove(patterns, 1) or error("the tool needs a function\nname one, such as vfs_write", 0)
  local kernel = running_kernel()
  local root = choose.root(name)
  return root, choose.below(root, patterns, kernel)
end

---@param follower CallFollower
function calls.follow(follower)
  local kernel = running_kernel()
  local context_of = require("kprobe.calls.context")(kernel)
  ---A struct task_struct is larger than any context's number.
  ---@param e Event
  ---@return integer
  local function id_of(e) return addr(e.task) + context_of(e) end
  -- The frame of the root's outermost call, in each context that is within one.
  local within, send = map(), receive(follower)
  follow_root(follower, within, id_of, send)
  follow_callees(follower, within, id_of, send, kernel)
end

return calls
