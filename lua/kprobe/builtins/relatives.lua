-- The names of other tasks: the parent, the thread group's leader, and any by its id.

local internal = require "kprobe.internal"

local COMM_SIZE = 16

---@param task integer|Memory
---@return string
local function comm_at(task)
  local name, to = internal.new_text(COMM_SIZE)
  internal.helper("probe_read_kernel_str", to, COMM_SIZE, task + offsetof("struct task_struct", "comm"))
  return name
end

---@param member string
---@return integer
local function relative(member)
  return addr(cast("void **", internal.ask("get_current_task") + offsetof("struct task_struct", member))[0])
end

local relatives = {}

---@return string
function relatives.pcomm() return comm_at(relative "real_parent") end

---@return string
function relatives.leader_comm() return comm_at(relative "group_leader") end

---@param pid integer
---@return string
function relatives.comm_of(pid)
  local task = internal.acquire("bpf_task_from_pid", pid)
  if not task then return "" end
  local name = comm_at(task)
  internal.kfunc("bpf_task_release", task)
  return name
end

return relatives
