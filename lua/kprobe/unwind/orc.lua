-- The cached unwinder for x86-64.
--
-- The kernel's unwinder searches the ORC table again for each frame of each event. But an address
-- always has the same rule, so this walks the stack in BPF and remembers the rules.

local attach_point = require "kprobe.unwind.attach_point"
local hidden_returns = require "kprobe.unwind.hidden_returns"
local internal = require "kprobe.internal"
local layouts = require "kprobe.layouts"
local orc_rules = require "kprobe.unwind.orc_rules"
local orc_table = require "kprobe.unwind.orc_table"
local stack_id = require "kprobe.unwind.stack_id"
local trampolines = require "kprobe.unwind.x86_64.trampolines"
local load, peek = internal.load, internal.peek
local flags = orc_table.flags

local ANY_FLAG = 0xff << 32

---@param rule integer
---@return integer
local function sp_offset(rule) return rule // (1 << 48) end

---Few frames need bp, so the walk follows where it was saved and loads it only then.
---@param rule integer
---@param caller_sp integer
---@param bp_at integer
---@return integer
local function follow_bp(rule, caller_sp, bp_at)
  local words = (rule << 16) // (1 << 56)
  return words ~= 0 and caller_sp + 8 * words or bp_at
end

---@param rule integer
---@param sp integer
---@param bp fun(): integer
---@return integer
local function find_caller_sp(rule, sp, bp)
  if rule & flags.FROM_BP == 0 then return (rule & flags.INDIRECT == 0 and sp or peek(sp)) + sp_offset(rule) end
  local place = bp() + sp_offset(rule)
  return rule & flags.INDIRECT == 0 and place or peek(place)
end

---@param host Host
---@param rules OrcRules
---@param unhide? ReturnFinder
---@return fun(address: integer, sp: integer, bp_at: integer, hash: integer, first_bp?: integer): integer
local function build_walk(host, rules, unhide)
  local regs = host.arch.registers
  local most_frames = attach_point.most_cached_frames(host)

  ---@param address integer in the innermost frame, which is hashed already
  ---@param sp integer
  ---@param bp_at integer where bp is saved, or 0 while it is `first_bp`
  ---@param hash integer
  ---@param first_bp? integer
  ---@return integer id 0 if only the kernel can unwind this stack
  return function(address, sp, bp_at, hash, first_bp)
    ---@return integer
    local function bp() return first_bp and bp_at == 0 and first_bp or peek(bp_at) end

    for _ = 1, most_frames do
      local rule = rules.in_kernel(address)
      local ip
      if rule & ANY_FLAG == 0 then
        sp = sp + sp_offset(rule)
        bp_at = follow_bp(rule, sp, bp_at)
        ip = peek(sp - 8)
        -- A call can end its function, so a return address is looked up one byte earlier.
        address = ip - 1
      else
        if rule & flags.UNKNOWN ~= 0 then
          local hidden = unhide and unhide(address + 1, sp - 8) or 0
          if hidden ~= 0 then
            hash, ip, address = stack_id.remove(hash, address + 1), hidden, hidden - 1
            goto add_frame
          end
          if not rules.elsewhere then return 0 end
          rule = rules.elsewhere(address)
          if rule & flags.UNKNOWN ~= 0 then return 0 end
        end
        if rule & flags.LAST ~= 0 then return stack_id.finish(hash) end
        sp = find_caller_sp(rule, sp, bp)
        local is_full = rule & flags.FULL_REGS ~= 0
        if rule & flags.BP_AT_BP ~= 0 then
          bp_at = bp()
        else
          bp_at = follow_bp(rule, sp, is_full and sp + regs.bp or bp_at)
        end
        if rule & (flags.FULL_REGS | flags.IRET_REGS) == 0 then
          ip = peek(sp - 8)
        else
          local saved = is_full and sp or sp - regs.ip
          local came_from_user = peek(saved + regs.cs) & 3 ~= 0
          if came_from_user then return stack_id.finish(hash) end
          ip, sp = peek(saved + regs.ip), peek(saved + regs.sp)
        end
        address = rule & flags.INTERRUPTED ~= 0 and ip or ip - 1
      end
      ::add_frame::
      hash = stack_id.add(hash, ip)
    end
    return 0
  end
end

---@param host Host
---@param rules OrcRules
---@param unhide? ReturnFinder
---@return table<Context, CachedWalker>
local function build_walkers(host, rules, unhide)
  local walk, regs = build_walk(host, rules, unhide), host.arch.registers
  local may_be_jumped_to = trampolines.may_be_jumped_to(host)

  ---@param frame integer where a saved bp lies, under a return address
  ---@param seed integer
  ---@return integer
  local function from_frame(frame, seed)
    local ip = peek(frame + 8)
    return walk(ip - 1, frame + 16, frame, stack_id.add(seed, ip))
  end
  local walk_frame = internal.subprogram("walk_stack", from_frame)

  ---@param ip integer
  ---@param sp integer
  ---@param bp integer
  ---@param seed integer
  ---@return integer
  local function from_trap(ip, sp, bp, seed) return walk(ip, sp, 0, stack_id.add(seed, ip), bp) end
  local walk_trap = internal.subprogram("walk_trap", from_trap)

  ---Some system call events have the user's registers in place of fake ones, and their sp does not
  ---point at a kernel frame.
  ---@param ip integer
  ---@param sp integer
  ---@param seed integer
  ---@return integer
  local function walk_fake(ip, sp, seed) return peek(sp + 8) == ip and walk_frame(sp, seed) or 0 end

  return {
    ---JIT code keeps frame pointers. This runs in a subprogram that the handler called, so the frame
    ---above is the handler's own, which returns into the kernel.
    ---@param _ Memory
    ---@param seed integer
    ---@return integer
    raw = function(_, seed) return walk_frame(peek(internal.frame()), seed) end,

    ---@param context Memory
    ---@param seed integer
    ---@return integer
    trampoline = function(context, seed)
      local frame = peek(peek(internal.frame()))
      local skipped = may_be_jumped_to and trampolines.skipped_function(context, frame) or 0
      return walk_frame(frame, skipped ~= 0 and stack_id.add(seed, skipped) or seed)
    end,

    ---A record starts with a pointer to the fake regs.
    ---@param record Memory
    ---@param seed integer
    ---@return integer
    record = function(record, seed)
      local fake = peek(record)
      return walk_fake(peek(fake + regs.ip), peek(fake + regs.sp), seed)
    end,

    ---@param fake Memory
    ---@param seed integer
    ---@return integer
    sample = function(fake, seed) return walk_fake(load(fake + regs.ip), load(fake + regs.sp), seed) end,

    ---@param real Memory
    ---@param seed integer
    ---@return integer
    registers = function(real, seed)
      if load(real + regs.cs) & 3 ~= 0 then return stack_id.finish(seed) end
      return walk_trap(load(real + regs.ip), load(real + regs.sp), load(real + regs.bp), seed)
    end,
  }
end

---@param host Host
---@return Unwinder?
---@return string? why_not
return function(host)
  if not host.has_jit then return nil, "the BPF JIT is off" end
  local build_rules, why_not = orc_rules(host)
  if not build_rules then return nil, why_not end
  local walkers

  return {
    -- ORC has a rule for every instruction, a function's first included.
    finds_caller = true,

    ---@param point AttachPoint
    ---@return boolean
    ---@return string? why_not
    supports = function(point) return attach_point.can_be_cached(host, point) end,

    ---@param point AttachPoint
    ---@return CachedWalker
    walker = function(point)
      local meets_returns = point.meets_return_probes
      walkers = walkers or build_walkers(host, build_rules(meets_returns), meets_returns and hidden_returns.finder(host) or nil)
      local is_interrupt = point.context == "sample" and point.origin == layouts.STACK_FROM_REAL_REGS
      return walkers[is_interrupt and "registers" or point.context]
    end,
  }
end
