-- The event's fields `pid` and `tid`, which the task filters use too.

local internal = require "kprobe.internal"
local ask, helper, buffer, load32 = internal.ask, internal.helper, internal.buffer, internal.load32

local LOW_HALF = 0xffffffff

---@return integer ids the process id above the thread id
local function global_ids() return ask("get_current_pid_tgid") end

---Ids as `ps` shows them beside us, and zeros for a task that it does not show. Runs in plain Lua.
---@param host Host
---@return fun(): integer
local function ids_within_namespace(host)
  local namespace, leader = host.pid_namespace, host.offset_of("task_struct", "group_leader")
  ---@cast namespace -?
  local memory = require("kprobe.support.task_memory")(host)
  local id_of = leader and memory.id_reader(namespace.inode)

  ---The helper knows only the tasks of our own namespace, and not of those nested in it.
  ---@return integer
  local function ids()
    local answer = buffer(8)
    if helper("get_ns_current_pid_tgid", namespace.device, namespace.inode, answer, 8) == 0 or not id_of then
      return load32(answer + 4) << 32 | load32(answer)
    end
    local tid = id_of(memory.current())
    return tid ~= 0 and id_of(memory.pointer(memory.current() + leader)) << 32 | tid or 0
  end
  return internal.subprogram("namespace_ids", ids, true)
end

---@param host Host
---@return table<string, any>
return function(host)
  local namespace_ids
  ---That reads BTF, so it waits until a handler needs an id.
  ---@return fun(): integer
  local function set_up_namespace_ids()
    namespace_ids = namespace_ids or ids_within_namespace(host)
    return namespace_ids
  end
  local ids = host.pid_namespace and function() return internal.at_compile_time(set_up_namespace_ids)() end or global_ids
  return {
    ---@return integer
    pid = function() return ids() >> 32 end,
    ---@return integer
    tid = function() return ids() & LOW_HALF end,
    ---@return integer
    leader_tid = function() return ids() >> 32 end,
    ---@return integer
    initial_pid = function() return global_ids() >> 32 end,
    ---@return integer
    initial_tid = function() return global_ids() & LOW_HALF end,
  }
end
