-- The walk of a riscv64 kernel with CONFIG_FRAME_POINTER.

local internal = require "kprobe.internal"
local stack_id = require "kprobe.unwind.stack_id"
local load, peek = internal.load, internal.peek

local RECORD = -16
local STACK_SIZE = 1 << 14

---The kernel's walk ends where the frames leave a stack.
---@param fp integer
---@param sp integer
---@return boolean
local function is_above(fp, sp) return math.ult(fp + RECORD - sp, STACK_SIZE + RECORD + 1) end

---@param setting WalkSetting
---@return FramePointerWalk
return function(setting)
  local host = setting.host
  local regs = host.arch.registers
  -- Below a return into this code lie the registers that an exception saved.
  local entry, entry_end = host.symbol "handle_exception", host.symbol "ret_from_exception_end"
  if not (entry and entry_end) then
    entry = host.symbol "ret_from_exception" or 0
    entry_end = entry + 1
  end

  local text = host.symbol "_stext"
  local image = host.symbol "_start" or text

  ---The first idle task returns to code that the kernel does not count as text.
  ---@param pc integer
  ---@return boolean
  local function is_boot_code(pc) return math.ult(pc - image, text - image) end

  ---@param pc integer
  ---@return boolean
  local function is_exception(pc) return math.ult(pc - entry, entry_end - entry) end

  ---@param fp integer
  ---@param hash integer
  ---@param gaps_index integer
  ---@return integer
  local function add_frame(fp, hash, gaps_index)
    local pc = peek(fp + RECORD + 8)
    if setting.is_trampoline(pc) then
      pc = setting.unhide(pc, fp + RECORD + 8)
      if pc == 0 or is_exception(pc) then return 0 end
    end
    if pc >= 0 or is_boot_code(pc) then return hash end
    hash = stack_id.add(hash, pc)
    local interrupted = is_exception(pc) and peek(fp + regs.pc) or 0
    if interrupted >= 0 then return hash end
    return setting.add_gap(stack_id.add(hash, interrupted), gaps_index, interrupted, peek(fp + regs.link))
  end

  return {
    add_frame = add_frame,

    above = function(fp)
      local above, pc = internal.peek_pair(fp + RECORD)
      if is_exception(pc) then above = peek(fp + regs.s0) end
      return is_above(above, fp) and above or 0
    end,

    from_registers = function(registers, seed, go_on)
      local pc, fp = load(registers + regs.pc), load(registers + regs.s0)
      if pc >= 0 then return stack_id.finish(seed) end
      local hash = stack_id.add(seed, pc)
      if not is_above(fp, load(registers + regs.sp)) then return stack_id.finish(hash) end
      -- A leaf saves only its caller's frame pointer, where the return address would be.
      local saved = peek(fp + RECORD + 8)
      if is_above(saved, fp) then return go_on(saved, stack_id.add(hash, load(registers + regs.link))) end
      return go_on(fp, hash)
    end,

    -- An exception puts the interrupted stack pointer in s0. The words below it are stale, and may be zeros.
    ends_in_user_space = true,
    fake_fp = regs.s0,
    record = RECORD,
    signature_mask = 0,
    jit_record_is_at_frame = false,
  }
end
