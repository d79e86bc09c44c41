-- Tells an interrupt from the task that it came in, so that its calls are not taken for the task's.

local internal = require "kprobe.internal"
local native = require "kprobe.native"

-- In the kernel's preempt_count.
local SERVING_SOFTIRQ, IN_HARDIRQ_OR_NMI = 0x100, 0xff0000
local LARGEST_TASK_STACK = 32768

---@param kernel Host
---@return (fun(e: Event): integer)? reader of the preempt_count
local function count_reader(kernel)
  if pcall(offsetof, "struct task_struct", "thread_info.preempt_count") then
    return function(e) return e.task.thread_info.preempt_count end
  end
  if pcall(offsetof, "struct task_struct", "thread_info.preempt.count") then
    return function(e) return e.task.thread_info.preempt.count end
  end
  local offsets, count = kernel.symbol "__per_cpu_offset", kernel.symbol "__preempt_count"
  local hot = not count and kernel.symbol "pcpu_hot"
  if hot then count = hot + offsetof("struct pcpu_hot", "preempt_count") end
  if not (offsets and count and native.word_size == 8) then return nil end
  return function(e) return internal.peek_int(count + internal.peek(offsets + 8 * e.cpu)) end
end

---@param kernel Host
---@return fun(e: Event): integer reader of a number below 512, which is the same for a call and all that it calls
return function(kernel)
  -- On riscv a kprobe's own trap counts as an NMI.
  local read_count = native.arch ~= "riscv64" and count_reader(kernel)
  ---@param e Event
  ---@return integer
  local function by_count(e)
    local count = (read_count --[[@as function]])(e)
    return (count & IN_HARDIRQ_OR_NMI) >> 15 | (count & SERVING_SOFTIRQ) >> 8
  end
  ---Interrupts have stacks of their own.
  ---@param e Event
  ---@return integer
  local function by_stack(e) return math.ult(e.frame - addr(e.task.stack), LARGEST_TASK_STACK) and 0 or 1 end
  return read_count and by_count or by_stack
end
