-- The return addresses that a return probe has replaced with its trampoline's. The kernel's unwinder puts
-- them back from the task's records, and so must a walk that predicts it.

local internal = require "kprobe.internal"
local peek = internal.peek

local hidden_returns = {}

-- Beyond these the stack is left to the kernel.
local MOST_NODES, MOST_WORDS = 80, 256

---Gives the address that is recorded under a key, or 0.
---@alias ReturnFinder fun(trampoline: integer, key: integer): integer

---@param host Host
---@param head string the list's member in task_struct
---@param node string its nodes' struct
---@param key_member string
---@return ReturnFinder?
local function list_finder(host, head, node, key_member)
  local first, link = host.offset_of("task_struct", head), host.offset_of(node, "llist")
  if not (first and link) then return nil end
  local key_at, address_at = host.offset_of(node, key_member) - link, host.offset_of(node, "ret_addr") - link
  return function(trampoline, key)
    local at = internal.ask "get_current_task" + first
    for _ = 1, MOST_NODES do
      at = peek(at)
      if at == 0 then break end
      if peek(at + key_at) == key and peek(at + address_at) ~= trampoline then return peek(at + address_at) end
    end
    return 0
  end
end

---The function graph tracer, which serves a link for many kretprobes since Linux 6.14. Its records lie on a
---stack of words, among other data.
---@param host Host
---@return ReturnFinder?
local function graph_finder(host)
  if not host.symbol "fprobe_return" then return nil end
  local words, top = host.offset_of("task_struct", "ret_stack"), host.offset_of("task_struct", "curr_ret_stack")
  local key_at, address_at = host.offset_of("ftrace_ret_stack", "retp"), host.offset_of("ftrace_ret_stack", "ret")
  if not (words and top and key_at and address_at) then return nil end
  return function(trampoline, key)
    local task = internal.ask "get_current_task"
    local first = peek(task + words)
    local record = first + 8 * internal.peek_int(task + top) - key_at
    for _ = 1, MOST_WORDS do
      record = record - 8
      if record < first then break end
      if peek(record + key_at) == key and peek(record + address_at) ~= trampoline then return peek(record + address_at) end
    end
    return 0
  end
end

---riscv's unwinder leaves a rethook's trampoline in the stack.
---@type table<string, fun(host: Host): ReturnFinder?>
local FINDERS = {
  arch_rethook_trampoline = function(host)
    return host.arch.name == "x86_64" and list_finder(host, "rethooks", "rethook_node", "frame") or nil
  end,
  __kretprobe_trampoline = function(host) return list_finder(host, "kretprobe_instances", "kretprobe_instance", "fp") end,
  return_to_handler = graph_finder,
}

---@param host Host
---@return integer[] addresses of the trampolines that this kernel has
function hidden_returns.trampolines(host)
  local addresses = {}
  for _, name in ipairs(host.arch.return_trampolines) do
    addresses[#addresses + 1] = host.symbol(name)
  end
  return addresses
end

---The key is where the address lay on the stack, or on arm64 the caller's frame pointer.
---@param host Host
---@return ReturnFinder? find which gives 0 for any address that is no trampoline
function hidden_returns.finder(host)
  local finders = {}
  for _, name in ipairs(host.arch.return_trampolines) do
    local trampoline = FINDERS[name] and host.symbol(name)
    local find = trampoline and FINDERS[name](host)
    if find then finders[#finders + 1] = { trampoline = trampoline, find = find } end
  end
  if #finders == 0 then return nil end

  ---@type ReturnFinder
  local function find(address, key)
    for _, finder in ipairs(finders) do
      if address == finder.trampoline then return finder.find(address, key) end
    end
    return 0
  end
  return internal.subprogram("hidden_return", find)
end

return hidden_returns
