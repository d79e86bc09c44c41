-- The walk of an x86-64 kernel with CONFIG_UNWINDER_FRAME_POINTER, with what x86_64/get_stack.lua adds to it.

local internal = require "kprobe.internal"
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
  local may_be_jumped_to = trampolines.may_be_jumped_to(host)

  ---The chain ends in a bp that is zero or the user's, or in registers that are.
  ---@param bp integer with its low bit set, it points to the registers that an interrupt saved
  ---@param hash integer
  ---@return integer
  local function walk(bp, hash)
    for _ = 1, setting.most_frames do
      if bp >= 0 then return stack_id.finish(hash) end
      local slot = bp + 8
      if bp & 1 == 0 then
        bp = peek(bp)
      else
        slot, bp = bp - 1 + regs.ip, peek(bp - 1 + regs.bp)
      end
      local ip = peek(slot)
      if ip >= text_end then
        if ip >= 0 then return stack_id.finish(hash) end
        if not host.raw_stacks and bp < 0 and trampolines.is_waiting_for_exit(ip, peek(bp + 8)) then
          hash = stack_id.add(hash, 0)
          ip, bp = peek(bp + trampolines.CALLER), peek(bp)
        end
      elseif setting.is_trampoline(ip) then
        ip = setting.unhide(ip, slot)
        if ip == 0 then return 0 end
      end
      hash = stack_id.add(hash, ip)
    end
    return 0
  end
  local from_frame = internal.subprogram("walk_stack", walk)

  return {
    from_frame = from_frame,

    from_registers = function(registers, seed)
      if load(registers + regs.cs) & 3 ~= 0 then return stack_id.finish(seed) end
      local bp = load(registers + regs.bp)
      -- Entry code and a switch of stacks may be under way.
      if bp < 0 and not math.ult(bp - load(registers + regs.sp), STACK_SIZE) then return 0 end
      return from_frame(bp, stack_id.add(seed, load(registers + regs.ip)))
    end,

    from_trampoline = function(context, bp, seed)
      local skipped = may_be_jumped_to and trampolines.skipped_function(context, bp) or 0
      if skipped ~= 0 then return from_frame(bp, stack_id.add(seed, skipped)) end
      return from_frame(peek(bp), stack_id.add(stack_id.add(seed, peek(bp + 8)), peek(bp + trampolines.CALLER)))
    end,

    fake_fp = regs.sp,
    record = 0,
    signature_mask = 0,
    jit_record_is_at_frame = true,
  }
end
