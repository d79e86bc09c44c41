-- The walk of an arm64 kernel.

local internal = require "kprobe.internal"
local stack_id = require "kprobe.unwind.stack_id"
local load, peek = internal.load, internal.peek

local EXCEPTION_LEVEL = 0xc -- in pstate
-- Since Linux 6.13 a record of two zeros has a type after it, and this one lies in an exception's registers.
local TYPE, IN_REGISTERS = 16, 2

---Code lies in the upper half of the kernel's addresses, of which there are 2^39, 2^42 or at least 2^47.
---@param text integer
---@return integer
local function signature_mask(text)
  for _, bits in ipairs { 38, 41 } do
    if ~text >> bits == 0 then return -1 << bits end
  end
  return -1 << 47
end

---@param setting WalkSetting
---@return FramePointerWalk
return function(setting)
  local host = setting.host
  local regs, mask = host.arch.registers, signature_mask(assert(host.symbol "_stext"))
  local record_at = host.offset_of("pt_regs", "stackframe")
  local has_types = record_at and host.offset_of("frame_record_meta", "type") == TYPE

  ---Before there were types, an exception's record was a copy of its x29 and pc.
  ---@param fp integer
  ---@param pc integer from the record
  ---@return boolean
  local function is_exception(fp, pc)
    if has_types then return pc == 0 and peek(fp + TYPE) == IN_REGISTERS end
    return record_at ~= nil and peek(fp - record_at + regs.pc) == pc and pc ~= 0 and peek(fp - record_at + regs.x29) == peek(fp)
  end

  ---@param fp integer
  ---@param hash integer
  ---@param gaps_index integer
  ---@return integer
  local function add_frame(fp, hash, gaps_index)
    local above, pc = internal.peek_pair(fp)
    if is_exception(fp, pc) then
      pc = peek(fp - record_at + regs.pc)
      if setting.is_trampoline(pc) then return 0 end
      return setting.add_gap(stack_id.add(hash, pc), gaps_index, pc, peek(fp - record_at + regs.link) | mask)
    end
    if pc == 0 then return hash end
    if setting.is_trampoline(pc | mask) then
      pc = setting.unhide(pc | mask, above)
      if pc == 0 then return 0 end
    end
    return stack_id.add(hash, pc | mask)
  end

  return {
    add_frame = add_frame,

    above = function(fp)
      local above = peek(fp)
      return has_types and above == 0 and peek(fp + TYPE) == IN_REGISTERS and peek(fp - record_at + regs.x29) or above
    end,

    from_registers = function(registers, seed, go_on)
      if load(registers + regs.pstate) & EXCEPTION_LEVEL == 0 then return stack_id.finish(seed) end
      local pc, fp = load(registers + regs.pc), load(registers + regs.x29)
      if fp >= 0 or setting.is_trampoline(pc) then return 0 end
      return go_on(fp, stack_id.add(seed, pc))
    end,

    fake_fp = regs.x29,
    record = 0,
    signature_mask = mask,
    jit_record_is_at_frame = false,
  }
end
