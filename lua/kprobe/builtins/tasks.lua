-- Other tasks than the current one: those that an iterator comes to, and their stacks.

local internal = require "kprobe.internal"
local layouts = require "kprobe.layouts"
local stack_map = require "kprobe.unwind.stack_map"

-- In the context of each of our iterators, the task comes after the iterator's own state.
local ITERATED_TASK = 8

---@param host Host
---@return table<string, function>
return function(host)
  local is_narrow = host.arch ~= nil and host.arch.word_size == 4
  local pid_offset = host.offset_of("task_struct", "pid")

  ---@param context Memory
  ---@return integer
  local function iterated_task(context)
    local word = internal.buffer(8)
    internal.helper("probe_read_kernel", word, 8, context + ITERATED_TASK)
    return is_narrow and internal.load32(word) or internal.load(word)
  end

  ---The kernel ends each iteration with a call that has no task.
  ---@param context Memory
  ---@param wants_all boolean
  ---@return boolean
  local function is_wanted(context, wants_all)
    local task = iterated_task(context)
    return task ~= 0 and (wants_all or traced(internal.peek_int(task + pid_offset)))
  end

  ---The kernel's unwinder takes only a task that the verifier knows to exist. An iterator has one, and
  ---since Linux 6.2 any can be found by its id.
  ---@param is_iterator boolean
  ---@param capture Capture
  ---@return fun(task: integer): integer
  local function stack_capture(is_iterator, capture)
    local can_find = host.symbol("bpf_task_from_pid") ~= nil
    if not is_iterator and not can_find then
      error("before Linux 6.2, only an iterator can take another task's stack\nuse iter:task", 0)
    end
    return function(task)
      if is_iterator and task == iterated_task(internal.context()) then
        local own = internal.load_pointer(internal.context() + ITERATED_TASK)
        if own then return capture(own) end
      end
      local found = can_find and internal.acquire("bpf_task_from_pid", internal.peek_int(task + pid_offset))
      if not found then
        stack_map.tally(stack_map.FAILED)
        return layouts.ESRCH
      end
      local id = capture(found)
      internal.kfunc("bpf_task_release", found)
      return id
    end
  end

  return { is_wanted = is_wanted, stack_capture = stack_capture }
end
