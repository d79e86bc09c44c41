-- Where a stack's walk begins. The numbers are those of plugin/stack/stack.h.

local internal = require "kprobe.internal"

---What a program is called with: a raw tracepoint's arguments, a tracepoint's record, a perf event's
---sample, a probe's registers, or a trampoline's copy of the arguments.
---@alias Context "raw"|"record"|"sample"|"registers"|"trampoline"

local origins = { REAL_REGS = 3, ENTRY = 4, RETURN = 5, USER_SPACE = 8, SYMBOL = 9 }

---@param origin integer
---@return boolean
function origins.are_regs_fake(origin) return origin < origins.REAL_REGS or origin > origins.RETURN end

---A signature depends on sp, so it would make one stack many. The code that calls is near the code
---that is called, which therefore has the right upper bits.
---@param link integer
---@param pc integer
---@param shift integer
---@return integer
local function strip_signature(link, pc, shift)
  if link >> 48 == 0xffff then return link end
  return pc + (link - pc << 64 - shift) // (1 << 64 - shift)
end

---@param address integer
---@return integer
local function peek_user(address)
  local word = internal.buffer(8)
  internal.helper("probe_read_user", word, 8, address)
  return internal.load(word)
end

---Where the kernel's unwinder may skip the probed function's caller, reads its address.
---@param host Host
---@param origin integer
---@param is_in_user_space? boolean
---@return (fun(registers: Memory): integer)?
function origins.link_reader(host, origin, is_in_user_space)
  local arch = host.arch
  if not arch or host.raw_stacks then return nil end
  local is_needed = { [origins.ENTRY] = arch.needs_link_at_entry, [origins.REAL_REGS] = arch.needs_link_within }
  if not is_needed[origin] then return nil end
  local at, load = arch.registers, arch.word_size == 8 and internal.load or internal.load32
  local peek = is_in_user_space and peek_user or internal.peek

  ---@param registers Memory
  ---@return integer
  return function(registers)
    if not at.link then return peek(load(registers + at.sp)) & -1 >> 64 - 8 * arch.word_size end
    local link = load(registers + at.link)
    if is_in_user_space then return link end
    return arch.signature_shift == 0 and link or strip_signature(link, load(registers + at.pc), arch.signature_shift)
  end
end

return origins
