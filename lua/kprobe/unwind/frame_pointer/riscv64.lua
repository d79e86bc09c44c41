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

  ---@param fp integer
  ---@param hash integer
  ---@param gaps_index integer
  ---@return integer
  local function walk(fp, hash, gaps_index)
    for _ = 1, setting.most_frames do
      local above, pc = internal.peek_pair(fp + RECORD)
      if setting.is_trampoline(pc) then
        pc = setting.unhide(pc, fp + RECORD + 8)
        if pc == 0 then return 0 end
      end
      if math.ult(pc - entry, entry_end - entry) then
        hash = stack_id.add(hash, pc)
        above, pc = peek(fp + regs.s0), peek(fp + regs.pc)
        if pc < 0 then hash = setting.add_gap(hash, gaps_index, pc, peek(fp + regs.link)) end
      end
      if pc >= 0 then return stack_id.finish(hash) end
      if not is_above(above, fp) then return stack_id.finish(is_boot_code(pc) and hash or stack_id.add(hash, pc)) end
      fp, hash = above, stack_id.add(hash, pc)
    end
    return 0
  end

  return {
    from_frame = internal.subprogram("walk_stack", walk),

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

    fake_fp = regs.s0,
    record = RECORD,
    signature_mask = 0,
    jit_record_is_at_frame = false,
  }
end
