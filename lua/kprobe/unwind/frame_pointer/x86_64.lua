-- The walk of an x86-64 kernel with CONFIG_UNWINDER_FRAME_POINTER, with what x86_64/get_stack.lua adds to it.

local internal = require "kprobe.internal"
local link = require "kprobe.unwind.x86_64.link"
local stack_id = require "kprobe.unwind.stack_id"
local trampolines = require "kprobe.unwind.x86_64.trampolines"
local load, peek = internal.load, internal.peek

-- No stack is larger.
local STACK_SIZE = 1 << 16

---@param setting WalkSetting
---@return FramePointerWalk
return function(setting)
  local host = setting.host
  local regs, text_end = host.arch.registers, host.symbol "_etext" or 0
  local may_be_jumped_to, read_link = trampolines.may_be_jumped_to(host), link.of_interrupted(host)

  ---@param saved integer the address of an interrupt's registers
  ---@return boolean they are the user's, or the zeros that end a kernel thread's stack
  local function are_last(saved) return peek(saved + regs.cs) & 3 ~= 0 or peek(saved + regs.ip) == 0 end

  ---@param saved integer
  ---@param hash integer
  ---@param gaps_index integer
  ---@return integer
  local function add_interrupted(saved, hash, gaps_index)
    if are_last(saved) then return hash end
    local ip = peek(saved + regs.ip)
    if setting.is_trampoline(ip) then return 0 end
    local caller = read_link(ip, peek(saved + regs.sp))
    return stack_id.add(caller ~= 0 and setting.add_gap(hash, gaps_index, ip, caller) or hash, ip)
  end

  ---@param bp integer with its low bit set, it points to registers
  ---@param hash integer
  ---@param gaps_index integer
  ---@return integer
  local function add_frame(bp, hash, gaps_index)
    if bp & 1 ~= 0 then return add_interrupted(bp - 1, hash, gaps_index) end
    local ip = peek(bp + 8)
    if setting.is_trampoline(ip) then
      ip = setting.unhide(ip, bp + 8)
      if ip == 0 then return 0 end
    end
    if ip < text_end then return stack_id.add(hash, ip) end
    if ip >= 0 then return hash end
    local own = peek(bp)
    if own < 0 and trampolines.is_waiting_for_exit(ip, peek(own + 8)) then
      hash = setting.add_gap(hash, gaps_index, peek(own + 8), peek(own + trampolines.CALLER))
    end
    return stack_id.add(hash, ip)
  end

  return {
    add_frame = add_frame,
    above = function(bp) return peek(bp + (-(bp & 1) & regs.bp - 1)) end,

    ends_at = function(bp)
      if bp & 1 ~= 0 then return bp >= 0 or are_last(bp - 1) end
    end,

    from_registers = function(registers, seed, go_on)
      if load(registers + regs.cs) & 3 ~= 0 then return stack_id.finish(seed) end
      local bp = load(registers + regs.bp)
      -- Entry code and a switch of stacks may be under way.
      if bp < 0 and not math.ult(bp - load(registers + regs.sp), STACK_SIZE) then return 0 end
      return go_on(bp, stack_id.add(seed, load(registers + regs.ip)))
    end,

    from_trampoline = function(context, bp, seed, go_on)
      local skipped = may_be_jumped_to and trampolines.skipped_function(context, bp) or 0
      if skipped ~= 0 then return go_on(bp, stack_id.add(seed, skipped)) end
      return go_on(peek(bp), stack_id.add(stack_id.add(seed, peek(bp + 8)), peek(bp + trampolines.CALLER)))
    end,

    fake_fp = regs.sp,
    record = 0,
    signature_mask = 0,
    jit_record_is_at_frame = true,
  }
end
