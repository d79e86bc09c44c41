-- Reads the address that the probed function returns to, where an unwinder may skip its caller. The
-- address is part of the stack's id and is stored with it, and the symbolizer puts the caller back.

local internal = require "kprobe.internal"
local layouts = require "kprobe.layouts"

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

---@param arch HostArch
---@param point AttachPoint
---@return boolean
local function is_within_x86_function(arch, point)
  return arch.name == "x86_64" and point.space == "kernel" and point.origin == layouts.STACK_FROM_REAL_REGS
    and not arch.needs_link_within
end

---@param arch HostArch
---@param point AttachPoint
---@return boolean
local function is_needed(arch, point)
  if point.space == "user" then return point.is_user_entry and arch.needs_link_at_entry end
  if point.origin == layouts.STACK_FROM_ENTRY then return arch.needs_link_at_entry end
  return point.origin == layouts.STACK_FROM_REAL_REGS and arch.needs_link_within
end

---@param host Host
---@param point AttachPoint
---@param choice Choice
---@return (fun(registers: Memory): integer)? read_link nil if the stack is whole without it
return function(host, point, choice)
  local arch = host.arch
  if not arch or host.raw_stacks then return nil end
  if choice.unwinder.finds_caller or (choice.cached and choice.cached.finds_caller) then return nil end
  if is_within_x86_function(arch, point) then
    return host.walks_by_frame_pointer() and require("kprobe.unwind.x86_64.link").reader(host, point) or nil
  end
  if not is_needed(arch, point) then return nil end
  local is_in_user_space = point.space == "user"
  local at, load = arch.registers, arch.word_size == 8 and internal.load or internal.load32
  local peek = is_in_user_space and peek_user or internal.peek

  ---@param registers Memory
  ---@return integer
  return function(registers)
    if not at.link then return peek(load(registers + at.sp)) & -1 >> 64 - 8 * arch.word_size end
    local link = load(registers + at.link)
    if is_in_user_space or arch.signature_shift == 0 then return link end
    return strip_signature(link, load(registers + at.pc), arch.signature_shift)
  end
end
