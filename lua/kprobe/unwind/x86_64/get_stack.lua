-- The kernel's own unwinder on x86-64, with the frames put back that it skips beside a tracer's code.

local attach_point = require "kprobe.unwind.attach_point"
local internal = require "kprobe.internal"
local trampolines = require "kprobe.unwind.x86_64.trampolines"
local helper, load, store, peek = internal.helper, internal.load, internal.store, internal.peek

-- A subprogram, perhaps twice, the handler, the trampoline and the function.
local MOST_BEFORE_GAP = 5

---@type FrameWalker
local function walk_plainly(context, frames, size) return helper("get_stack", context, frames, size, 0) end

---In some kernels since Linux 6.14, the walk from a link for many kprobes leaves out its first frame.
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
---@return Unwinder?
---@return string? why_not
return function(host)
  if host.raw_stacks then return nil, "--raw-stacks shows what the kernel gives" end

  return {
    ---@return boolean
    supports = function() return true end,

    ---@param point AttachPoint
    ---@return FrameWalker
    walker = function(point)
      if attach_point.is_function_boundary(point) then return from_registers(host) end
      if point.context ~= "trampoline" then return walk_plainly end
      return from_trampoline(trampolines.may_be_jumped_to(host), host.has_jit and host.walks_by_frame_pointer())
    end,
  }
end
