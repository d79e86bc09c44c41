-- Chooses the kernel functions whose calls a tool follows.

local native = require "kprobe.native"

---@class KernelFunction
---@field name string
---@field module? string
---@field address integer
---@field has_namesake? boolean
---@field can_fail? boolean its result can hold an errno. Nil if BTF does not describe it
---@field string_position? integer of its first argument that is a string, from 1; or 0

-- A probe on one of these would run within our own handlers, or where the CPU is idle or between two tasks.
local UNSAFE = { "^_*bpf_", "^_*htab_", "_map_lookup_", "^lookup_.*elem_raw", "^array_map_", "^percpu_array_", "^_*rcu_read_",
  "^migrate_[de]", "^preempt_count_", "^_*ftrace_", "kprobe", "kretprobe", "^_*fprobe", "rethook", "^_*fgraph", "^_*trace_",
  "^_*traceiter_", "^ktime_get_mono_fast", "_clock_read$", "^read_tsc$", "^arch_counter_", "^arch_timer_read", "_nofault",
  "^is_vmalloc_addr$", "^_*check_object_size", "idle", "^_*switch_to", "^finish_task_switch", "^_*sys_select$", "^_R" }
-- These run on an interrupt's way in or out, where it cannot yet or no longer be told from the task.
local IN_BETWEEN = { "^_*irq_e[nx]", "^irqentry_", "^irqtime_", "^tick_irq_", "^tick_nohz_irq_", "^handle_softirqs$",
  "^_*do_softirq",
  "^wake_timersd$", "^raw_irqentry_", "^do_interrupt_handler$", "^gic_handle_irq$", "^set_irq_regs$" }
-- Without a pattern these are left out too. They are called from everywhere, and tell little.
local NOISE = { "^_*raw_[srw]", "^_*mutex_", "^down_[rw]", "^up_[rw]", "^_*rcu_", "^_*srcu_", "^_*cond_resched", "^_*might_",
  "^_*local_bh_", "memcg", "mem_cgroup", "obj_cgroup", "lruvec", "^should_fail", "^_*mod_node_page", "^_*mod_zone_page",
  "^_*psi_", "^_*update_load_avg", "^_*perf_", "^_*sched_clock", "^_*audit_", "^_*slab_", "^_*unwind_" }

---A kernel that attaches one function at a time takes some milliseconds for each.
local MOST_CALLEES = 200

local choose = {}

---@param name string
---@param patterns string[]
---@return boolean
local function matches_any(name, patterns)
  for _, pattern in ipairs(patterns) do
    if name:find(pattern) then return true end
  end
  return false
end

---Each gives the addresses that some code may call. An address counts only if a function starts there.
---@type table<string, fun(code: string, start: integer): integer[]>
local CALL_FINDERS = {
  x86_64 = function(code, start)
    local targets = {}
    for at in code:sub(1, -5):gmatch("[\xe8\xe9]()") do
      table.insert(targets, start + at + 3 + ("<i4"):unpack(code, at --[[@as integer]]))
    end
    return targets
  end,
  arm64 = function(code, start)
    local targets = {}
    for at = 0, #code - 4, 4 do
      local word = ("<I4"):unpack(code, at + 1)
      if word >> 26 & 0x1f == 5 then table.insert(targets, start + at + sar(word << 38, 36)) end
    end
    return targets
  end,
  riscv64 = function(code, start)
    local targets = {}
    for at = 0, #code - 8, 2 do
      local first, second = ("<i4i4"):unpack(code, at + 1)
      if first & 0x7f == 0x17 and second & 0x7f == 0x67 then
        table.insert(targets, start + at + (first & ~0xfff) + sar(second, 20))
      end
    end
    return targets
  end,
}

---The functions that the root calls by name, and then those that they call, as far as there is room.
---@param root KernelFunction
---@param all KernelFunction[]
---@param kernel Host
---@return KernelFunction[]
local function find_callees(root, all, kernel)
  local find_calls = CALL_FINDERS[native.arch]
  if not find_calls then error("this kernel attaches to functions one by one\nname those to follow, as 'vfs_*'", 0) end
  local by_address, found = {}, { root }
  for _, fn in ipairs(all) do
    by_address[fn.address] = fn
  end
  for _, caller in ipairs(found) do
    local size = tonumber((native.symbol_offset(caller.address) or ""):match("/(0x%x+)") or 0) --[[@as integer]]
    for _, target in ipairs(find_calls(kernel.read(caller.address, math.min(size, 3072)) or "", caller.address)) do
      if by_address[target] and #found <= MOST_CALLEES then table.insert(found, by_address[target]) end
      by_address[target] = nil
    end
  end
  native.notice(("this kernel attaches to functions one by one, so only the %d nearest that %s calls by name are followed; "
    .. "give patterns for others"):format(#found - 1, root.name))
  return table.move(found, 2, #found, 1, {})
end

---@param name string
---@return KernelFunction
function choose.root(name)
  if name:find("[*?[]") then error("the first function cannot be a wildcard\nname one, and give patterns after it", 0) end
  return native.functions("kprobe:" .. name)[1]
end

---@param root KernelFunction
---@param patterns string[]
---@param kernel Host
---@return KernelFunction[]
function choose.below(root, patterns, kernel)
  local chosen, is_chosen = {}, { [root.name] = true }
  for _, pattern in ipairs(#patterns > 0 and patterns or { "*" }) do
    local matches = native.functions("kprobe:" .. pattern)
    for i, fn in ipairs(matches) do
      -- The list is sorted. Namesakes have no types, and some refuse a probe, which is slow to find out.
      fn.has_namesake = matches[i + 1] and matches[i + 1].name == fn.name
      local is_unwanted = matches_any(fn.name, UNSAFE) or matches_any(fn.name, IN_BETWEEN)
        or #patterns == 0 and (matches_any(fn.name, NOISE) or fn.has_namesake)
      if not is_chosen[fn.name] and not is_unwanted then table.insert(chosen, fn) end
      is_chosen[fn.name] = true
    end
  end
  return (#patterns > 0 or kernel.many_kprobes()) and chosen or find_callees(root, chosen, kernel)
end

return choose
