-- The kernel's own unwinder on x86-64, with the frames put back that it skips beside a tracer's code.

local attach_point = require "kprobe.unwind.attach_point"
local internal = require "kprobe.internal"
local layouts = require "kprobe.layouts"
local trampolines = require "kprobe.unwind.x86_64.trampolines"
local helper, load, store, peek = internal.helper, internal.load, internal.store, internal.peek

local MAX_FRAMES = layouts.STACK_MAX_FRAMES
-- A subprogram, perhaps twice, the handler, the trampoline and the function.
local MOST_BEFORE_GAP = 5

---@type FrameWalker
local function walk_plainly(context, frames, size) return helper("get_stack", context, frames, size, 0) end

---From Linux 6.14 to 6.19, the walk from a link for many kprobes leaves out its first frame.
---@param host Host
---@return FrameWalker
local function from_registers(host)
  return function(registers, frames, size)
    local bytes, ip = walk_plainly(registers, frames, size), load(registers + host.arch.registers.ip)
    if bytes <= 0 or load(frames) == ip then return bytes end
    store(frames, ip)
    bytes = walk_plainly(registers, frames + 8, size - 8)
    return bytes < 0 and bytes or bytes + 8
  end
end

---@param may_be_jumped_to boolean
---@param skips_caller boolean
---@return FrameWalker
local function from_trampoline(may_be_jumped_to, skips_caller)
  return function(context, frames, size)
    local handler = peek(internal.frame())
    local trampoline = peek(handler)
    local before, skipped = peek(handler + 8), may_be_jumped_to and trampolines.skipped_function(context, trampoline) or 0
    if skips_caller and skipped == 0 then before, skipped = peek(trampoline + 8), peek(trampoline + trampolines.CALLER) end
    if skipped == 0 then return walk_plainly(context, frames, size) end

    local bytes = walk_plainly(context, frames + 8, size - 8)
    for at = 8, 8 * MOST_BEFORE_GAP, 8 do
      if at > bytes then break end
      store(frames + (at - 8), load(frames + at))
      if load(frames + at) == before then
        store(frames + at, skipped)
        return bytes + 8
      end
    end
    return walk_plainly(context, frames, size)
  end
end

---@param host Host
---@param walk FrameWalker
---@return FrameWalker
local function with_callers_of_exits(host, walk)
  local saved_bp, text_end = host.arch.registers.bp, host.symbol "_etext" or 0

  ---@param frame integer
  ---@param address integer
  ---@return integer frame the next one above that returns to the address, or 0
  local function find(frame, address)
    for _ = 1, MAX_FRAMES do
      frame = peek(frame & 1 == 0 and frame or frame - 1 + saved_bp)
      if frame >= 0 then break end
      if frame & 1 == 0 and peek(frame + 8) == address then return frame end
    end
    return 0
  end

  ---@param frame integer
  ---@param address integer
  ---@param above integer
  ---@return integer frame of the trampoline that the address is in, or 0
  local function find_exit(frame, address, above)
    return trampolines.is_waiting_for_exit(address, above) and peek(find(frame, address)) or 0
  end
  local find_trampoline = internal.subprogram("find_trampoline", find_exit)

  ---A trampoline becomes a zero, which is no frame, and the repeated function becomes its caller.
  ---@param frames Memory
  ---@param bytes integer
  ---@param frame integer one of ours
  local function restore(frames, bytes, frame)
    for at = 0, 8 * (MAX_FRAMES - 2), 8 do
      if at + 8 >= bytes then break end
      local pair = frames + internal.clamp(at, 8 * (MAX_FRAMES - 2))
      local trampoline = load(pair) >= text_end and find_trampoline(frame, load(pair), load(pair + 8)) or 0
      if trampoline ~= 0 then
        frame = trampoline
        store(pair, 0)
        store(pair + 8, peek(frame + trampolines.CALLER))
      end
    end
  end
  local restore_callers = internal.subprogram("restore_callers", restore)

  return function(context, frames, size)
    local bytes = walk(context, frames, size)
    restore_callers(frames, bytes, peek(internal.frame()))
    return bytes
  end
end

---@param host Host
---@return Unwinder?
---@return string? why_not
return function(host)
  if host.raw_stacks then return nil, "--raw-stacks shows what the kernel gives" end
  local by_frame_pointer = host.has_jit and host.walks_by_frame_pointer()

  return {
    ---@return boolean
    supports = function() return true end,

    ---@param point AttachPoint
    ---@return FrameWalker
    walker = function(point)
      local walk = walk_plainly
      if point.context == "trampoline" then
        walk = from_trampoline(trampolines.may_be_jumped_to(host), by_frame_pointer)
      elseif attach_point.is_function_boundary(point) then
        walk = from_registers(host)
      end
      return by_frame_pointer and with_callers_of_exits(host, walk) or walk
    end,
  }
end
