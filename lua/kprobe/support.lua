-- The parts of every BPF program that are written in Lua. The compiler asks for them by name.

local filter = require "kprobe.support.filter"
local scratch = require "kprobe.support.scratch"

---What the tracer knows of this run and this kernel. Only a source whose `stack_source` is "kernel" has
---the fields that ask the kernel, such as `has_jit`, `max_depth` and `symbol`.
---@class Host
---@field command_pid? integer trace only this process and its descendants, from its exec on
---@field selection { ids: integer[], has_children: boolean, comms: string[], cgroups: integer } as in runtime/source/selection.h
---@field pid_namespace? { device: integer, inode: integer } ours, unless it is the first one
---@field unwinder "auto"|"kernel"|"check"
---@field user_unwinder "auto"|"fp"|"check"
---@field max_user_depth integer of a walk from CFI
---@field raw_stacks boolean
---@field stack_source "kernel"|"recorded" whether stacks must be walked, or come with the events
---@field has_jit boolean
---@field max_keys integer
---@field max_depth integer of the kernel's own stacks
---@field arch? HostArch
---@field symbol fun(name: string): integer? a kernel symbol's address
---@field read fun(address: integer, size: integer): string? at most 3,072 bytes of kernel memory
---@field has_may_goto fun(): boolean without it, the verifier follows every round of a loop
---@field many_kprobes fun(): "session"|"links"|nil how the kernel attaches to many functions at once
---@field has_chosen_processes? boolean with -p
---@field is_at_least fun(major: integer, minor: integer): boolean the kernel's version, for what cannot be tried
---@field walks_by_frame_pointer fun(): boolean the kernel's unwinder does
---@field offset_of fun(struct: string, member: string): integer?
---@field fake_regs_failure fun(): integer? the id of every stack from fake registers, if they cannot be unwound
---@field cfi fun(): HostCfi?, string? or why user stacks cannot be unwound from CFI here
---@field may_meet_interpreters fun(): boolean
---@field use_interpreters fun(list: Interpreter[]) so that the tracer looks for them
---@field probe fun(spec: string, options: table, handler: fun(e: Event)) as `probe`, but at any time
---@field watch fun(spec: string, handler: fun(e: Event)) the same, for all tasks, and also while handlers are switched off
---@field track_mmaps fun() so that user addresses can be named
---@field update_map fun(name: string, key: string, value: string): true?, string? of a BpfMap, while tracing
---@field delete_from_map fun(name: string, key: string): true?, string? from a BpfMap, while tracing
---@field warn fun(message: string)

---@class HostArch
---@field name string
---@field word_size integer
---@field registers table<string, integer> offsets in struct pt_regs; also of `pc`, `sp`, and `link` if there is one
---@field needs_link_at_entry boolean the kernel's unwinder may get the caller wrong at a function's entry
---@field needs_link_within boolean and also further into it
---@field has_user_stack_hazard boolean the kernel must not be asked for a user stack
---@field signature_shift integer
---@field return_trampolines string[]

---@class HostCfi
---@field registers_depth? integer of struct pt_regs below the top of the kernel's stack, where no helper finds it
---@field page_size integer
---@field registers_size integer of struct pt_regs, as far as it is read
---@field sp integer an offset there
---@field fp integer an offset there
---@field address_mask integer the other bits of a return address may be a signature
---@field entry_rule integer for a function's first instruction
---@field frame_record integer where the saved fp lies, from fp. The return address is above it
---@field frame_pointer_loses_sp boolean as in plugin/unwind/arch.h
---@field thread_pointer_is_self boolean the C library's thread pointer points to a copy of itself
---@field signal { pc: integer, sp: integer, fp: integer, link?: integer } offsets from sp in a signal frame

---@param space AddressSpace
---@param point AttachPoint as the compiler describes it, without a space
---@return AttachPoint
local function in_space(space, point)
  point.space = space
  return point
end

---@param host Host
---@return table<string, any>
return function(host)
  local support = {}

  local builtin_modules = {}
  ---The bodies in lua/kprobe/builtins/NAME.lua, which is loaded when a handler first needs one.
  ---@param name string
  ---@return table<string, function>
  function support.builtin_module(name)
    if not builtin_modules[name] then
      local module = require("kprobe.builtins." .. name)
      -- One that also has bodies for user space keeps those for handlers apart.
      if type(module) == "table" then module = module.handler or module end
      builtin_modules[name] = type(module) == "function" and module(host) or module
    end
    return builtin_modules[name]
  end

  support.pid = support.builtin_module("task").pid
  support.scratch = scratch.map
  support.claim_scratch = scratch.claim_memory

  support.is_traced, support.thread_test = filter(host, support.builtin_module("task"))

  ---@param site CallSite
  ---@return fun(registers: Memory): boolean
  function support.return_test(site) return require("kprobe.support.returns")(host, site) end

  ---@param site CallSite
  ---@return fun(context: Memory): integer
  function support.frame_reader(site) return require("kprobe.support.calls").frame(host, site) end

  ---@param site CallSite
  ---@return fun(context: Memory): integer
  function support.goroutine_reader(site) return require("kprobe.support.calls").goroutine(host, site) end

  -- These run in plain Lua, when a handler needs a stack. Only then is unwinding set up.
  local unwinding
  ---@return Unwinding
  local function unwind()
    unwinding = unwinding or require("kprobe.unwind")(host, support.pid)
    return unwinding
  end

  ---@param point AttachPoint
  ---@return boolean
  function support.has_cached_unwinder(point) return unwind().is_cached(in_space("kernel", point)) end

  ---@param point AttachPoint
  ---@return Capture
  function support.stack_capture(point) return unwind().capture(in_space("kernel", point)) end

  ---@param point AttachPoint
  ---@return fun(task: integer): integer
  function support.task_stack_capture(point)
    return support.builtin_module("tasks").stack_capture(point.context == "iterator", unwind().of_task())
  end

  ---@param point AttachPoint
  ---@return Capture
  function support.user_stack_capture(point)
    host.track_mmaps()
    return unwind().capture(in_space("user", point))
  end

  ---@param point AttachPoint
  ---@return fun(address: integer): integer
  function support.user_symbol_capture(point)
    host.track_mmaps()
    return unwind().symbol(in_space("user", point))
  end

  return support
end
