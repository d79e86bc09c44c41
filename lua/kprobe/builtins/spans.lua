-- span(name, start, end [, details]), which does nothing unless the format is `timeline`.

local internal = require "kprobe.internal"

local COMM_SIZE = 16

---@return Timeline?
local function find_timeline() return output_format == "timeline" and require "kprobe.timeline" or nil end

---@param host Host
---@return table
local function handler(host)
  local task = require "kprobe.builtins.task"(host)
  return {
    ---@param name string
    ---@param start integer
    ---@param finish integer
    ---@param details? any
    span = function(name, start, finish, details)
      local timeline = internal.at_compile_time(find_timeline)
      if not timeline then return end
      local comm, to = internal.new_text(COMM_SIZE)
      internal.helper("get_current_comm", to, COMM_SIZE)
      timeline.send(name, start, finish, details, { pid = task.pid(), tid = task.tid(), comm = comm })
    end,
  }
end

local user = {}

---@param name string
---@param start integer
---@param finish integer
---@param details? any
function user.span(name, start, finish, details)
  local timeline = find_timeline()
  if timeline then timeline.add(name, start, finish, details, { pid = 0, tid = 0 }) end
end

return { handler = handler, user = user }
