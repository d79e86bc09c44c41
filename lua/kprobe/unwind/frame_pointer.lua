-- The cached unwinder for kernels that unwind by frame pointer.
--
-- The kernel's unwinder checks each frame against the bounds of every stack, and calls back for it. A walk in
-- BPF needs no such care, since its loads cannot fault and its hash is believed only if the kernel has given
-- it. Each architecture's module in frame_pointer/ mimics its kernel's walk.

local attach_point = require "kprobe.unwind.attach_point"
local hidden_returns = require "kprobe.unwind.hidden_returns"
local internal = require "kprobe.internal"
local layouts = require "kprobe.layouts"
local data, load, store, peek = internal.data, internal.load, internal.store, internal.peek

---What an architecture's module is given.
---@class WalkSetting
---@field host Host
---@field most_frames integer
---@field is_trampoline fun(address: integer): boolean of a return probe
---@field unhide ReturnFinder

---What it gives back. Each function gives an id, or 0 if only the kernel can unwind the stack.
---@class FramePointerWalk
---@field from_frame fun(fp: integer, hash: integer): integer the first frame is that frame's return address
---@field from_registers fun(registers: Memory, seed: integer): integer
---@field from_trampoline? fun(context: Memory, fp: integer, seed: integer): integer if it differs from `from_frame`
---@field fake_fp integer the offset of the fake register that has the frame pointer
---@field record integer from a frame pointer to its record: the caller's frame pointer, and then the return address
---@field signature_mask integer the bits of a return address that may hold a signature, and are otherwise set
---@field jit_record_is_at_frame boolean a BPF function's record is where BPF's frame pointer points

-- A JIT saves at most this much between BPF's frame and the record.
local MOST_SAVED = 160
local ORIGINS = 8

---For each origin, the distance from the frame of its subprogram `stack` to the return address there.
---@type BpfMap
local distances = { name = "frame_distances", type = "array", size = 8 * ORIGINS, entries = 1 }

---Which registers a JIT saves depends on the kernel and on the code. So the kernel's unwinder is asked
---once for the return address, which is then looked for.
---@param walk FramePointerWalk
---@return fun(context: Memory, origin: integer): integer handler_fp or 0. It is compiled into the subprogram `stack`
local function build_handler_fp(walk)
  if walk.jit_record_is_at_frame then return function() return peek(internal.frame()) end end

  ---@param context Memory
  ---@param frame Memory
  ---@return integer
  local function measure(context, frame)
    local frames = internal.buffer(32)
    if internal.helper("get_stack", context, frames, 32, 0) ~= 32 then return 0 end
    -- They return into this subprogram, perhaps twice, into `stack`, and into the handler.
    local wanted = load(frames) == load(frames + 8) and load(frames + 24) or load(frames + 16)
    for distance = 8, MOST_SAVED, 8 do
      if peek(frame + distance) | walk.signature_mask == wanted then return distance end
    end
    return 0
  end
  local measure_frame = internal.subprogram("measure_frame", measure)

  return function(context, origin)
    local known = data(distances) + 8 * origin
    local distance = load(known)
    if distance == 0 then
      distance = measure_frame(context, internal.frame())
      if distance == 0 then return 0 end
      store(known, distance)
    end
    return peek(internal.frame() + internal.clamp(distance - 8, MOST_SAVED))
  end
end

---@param host Host
---@param walk FramePointerWalk
---@return table<Context, fun(point: AttachPoint): CachedWalker>
local function build_walkers(host, walk)
  local pc, handler_fp = host.arch.registers.pc, build_handler_fp(walk)

  ---Some system call events have the user's registers in place of fake ones.
  ---@param address integer
  ---@param fp integer
  ---@param seed integer
  ---@return integer
  local function from_fake(address, fp, seed)
    if fp >= 0 or peek(fp + walk.record + 8) | walk.signature_mask ~= address then return 0 end
    return walk.from_frame(fp, seed)
  end

  return {
    raw = function(point)
      return function(context, seed)
        local fp = handler_fp(context, point.origin)
        return fp ~= 0 and walk.from_frame(fp, seed) or 0
      end
    end,

    trampoline = function(point)
      return function(context, seed)
        local fp = handler_fp(context, point.origin)
        if fp == 0 then return 0 end
        fp = peek(fp + walk.record)
        return walk.from_trampoline and walk.from_trampoline(context, fp, seed) or walk.from_frame(fp, seed)
      end
    end,

    -- A record starts with a pointer to the fake regs.
    record = function()
      return function(record, seed)
        local fake = peek(record)
        return from_fake(peek(fake + pc), peek(fake + walk.fake_fp), seed)
      end
    end,

    sample = function(point)
      if point.origin == layouts.STACK_FROM_REAL_REGS then return walk.from_registers end
      return function(fake, seed) return from_fake(load(fake + pc), load(fake + walk.fake_fp), seed) end
    end,

    registers = function() return walk.from_registers end,
  }
end

---@param host Host
---@param meets_return_probes boolean
---@return WalkSetting
local function build_setting(host, meets_return_probes)
  local trampolines = hidden_returns.trampolines(host)
  return {
    host = host,
    most_frames = attach_point.most_cached_frames(host),
    is_trampoline = function(address)
      for _, trampoline in ipairs(trampolines) do
        if address == trampoline then return true end
      end
      return false
    end,
    unhide = meets_return_probes and hidden_returns.finder(host) or function() return 0 end,
  }
end

---@param host Host
---@return Unwinder?
---@return string? why_not
return function(host)
  if not host.has_jit then return nil, "the BPF JIT is off" end
  if not host.symbol "_stext" then return nil, "the kernel hides its addresses" end
  if not host.walks_by_frame_pointer() then return nil end
  -- With a helper's call for each word, the walk would be no quicker than the kernel's.
  if not host.has_direct_loads() then return nil, "a walk by frame pointer needs Linux 6.2 and BTF" end
  local walkers

  return {
    ---@param point AttachPoint
    ---@return boolean
    ---@return string? why_not
    supports = function(point) return attach_point.can_be_cached(host, point) end,

    ---@param point AttachPoint
    ---@return CachedWalker
    walker = function(point)
      local build_walk = require("kprobe.unwind.frame_pointer." .. host.arch.name)
      walkers = walkers or build_walkers(host, build_walk(build_setting(host, point.meets_return_probes)))
      return walkers[point.context](point)
    end,
  }
end
