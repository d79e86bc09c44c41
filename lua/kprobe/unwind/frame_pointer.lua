-- The cached unwinder for kernels that unwind by frame pointer.
--
-- The kernel's unwinder checks each frame against the bounds of every stack, and calls back for it. A walk in
-- BPF needs no such care, since its loads cannot fault and its hash is believed only if the kernel has given
-- it. Each architecture's module in frame_pointer/ mimics its kernel's walk.

local attach_point = require "kprobe.unwind.attach_point"
local gaps = require "kprobe.unwind.gaps"
local hidden_returns = require "kprobe.unwind.hidden_returns"
local internal = require "kprobe.internal"
local stack_id = require "kprobe.unwind.stack_id"
local data, load, store, peek = internal.data, internal.load, internal.store, internal.peek

---What an architecture's module is given.
---@class WalkSetting
---@field host Host
---@field is_trampoline fun(address: integer): boolean of a return probe
---@field unhide ReturnFinder
---@field add_gap fun(hash: integer, gaps_index: integer, frame: integer, caller: integer): integer

---@alias FrameFollower fun(fp: integer, hash: integer): integer

---What it gives back. A hash or an id is 0 if only the kernel can unwind the stack.
---@class FramePointerWalk
---@field add_frame fun(fp: integer, hash: integer, gaps_index: integer): integer hash with that record's frames, if it has any
---@field above fun(fp: integer): integer the next frame pointer. One that is not the kernel's ends the walk
---@field ends_at? fun(fp: integer): boolean? whether the stack ends there; nil if that is a plain record
---@field ends_in_user_space? boolean a record in the kernel's memory that has no return address is not the last
---@field from_registers fun(registers: Memory, seed: integer, go_on: FrameFollower): integer
---@field from_trampoline? fun(context: Memory, fp: integer, seed: integer, go_on: FrameFollower): integer if it is not plain
---@field fake_fp integer the offset of the fake register that has the frame pointer
---@field record integer from a frame pointer to its record: the caller's frame pointer, and then the return address
---@field signature_mask integer the bits of a return address that may hold a signature, and are otherwise set
---@field jit_record_is_at_frame boolean a BPF function's record is where BPF's frame pointer points

-- A JIT saves at most this much between BPF's frame and the record.
local MOST_SAVED = 160
local ORIGINS = 8
local FRAMES_IN_ROUND = 4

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
    for at = 0, 24, 8 do
      store(frames + at, 0)
    end
    if internal.helper("get_stack", context, frames, 32, 0) ~= 32 then return 0 end
    -- They return into this subprogram, perhaps twice, into `stack`, and into the handler.
    local wanted = load(frames) == load(frames + 8) and load(frames + 24) or load(frames + 16)
    for word = 1, internal.FEWEST_ROLLED do
      local distance = 8 * word
      if distance > MOST_SAVED then break end
      if peek(frame + internal.clamp(distance, MOST_SAVED)) | walk.signature_mask == wanted then return distance end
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

---The work is in a subprogram, because some verifiers follow every round of this loop.
---@param walk FramePointerWalk
---@param most_frames integer
---@return fun(fp: integer, hash: integer, gaps_index: integer): integer
local function build_careful_walk(walk, most_frames)
  local add_frame = internal.subprogram("add_frame", walk.add_frame)

  ---@param fp integer
  ---@param hash integer
  ---@param gaps_index integer
  ---@return integer
  local function follow(fp, hash, gaps_index)
    for _ = 1, most_frames do
      if fp >= 0 then return stack_id.finish(hash) end
      local before = hash
      hash = add_frame(fp, hash, gaps_index)
      if hash == before then return stack_id.finish(hash) end
      if hash == 0 then break end
      fp = walk.above(fp)
    end
    return 0
  end
  return internal.subprogram("walk_stack", follow)
end

---Most stacks are a plain chain of records. Any other gets a hash here that the kernel never gives, and
---then the careful walk. So this one has no checks, which are half of that one's work.
---@param walk FramePointerWalk
---@param most_frames integer
---@return fun(fp: integer, hash: integer): integer
local function build_quick_walk(walk, most_frames)
  ---@param fp integer
  ---@param hash integer
  ---@return integer
  local function follow(fp, hash)
    -- Each round of a loop costs almost as much as a frame.
    for round = 1, internal.FEWEST_ROLLED do
      for _ = 1, FRAMES_IN_ROUND do
        local is_at_end = walk.ends_at and walk.ends_at(fp)
        if is_at_end ~= nil then return is_at_end and stack_id.finish(hash) or 0 end
        local above, pc = internal.peek_pair(fp + walk.record)
        if pc == 0 then return (fp >= 0 or not walk.ends_in_user_space) and stack_id.finish(hash) or 0 end
        fp, hash = above, stack_id.add(hash, pc | walk.signature_mask)
      end
      if round == most_frames // FRAMES_IN_ROUND then break end
    end
    return 0
  end
  return internal.subprogram("walk_quickly", follow)
end

---@param host Host
---@param walk FramePointerWalk
---@return fun(point: AttachPoint): CachedWalker
local function build_walkers(host, walk)
  local pc, handler_fp = host.arch.registers.pc, build_handler_fp(walk)
  local most_frames = attach_point.most_cached_frames(host)
  local walk_carefully, walk_quickly = build_careful_walk(walk, most_frames), build_quick_walk(walk, most_frames)

  ---Some system call events have the user's registers in place of fake ones.
  ---@param address integer
  ---@param fp integer
  ---@param seed integer
  ---@param go_on FrameFollower
  ---@return integer
  local function from_fake(address, fp, seed, go_on)
    if fp >= 0 or peek(fp + walk.record + 8) | walk.signature_mask ~= address then return 0 end
    return go_on(fp, seed)
  end

  return function(point)
    return function(context, seed, gaps_index)
      ---@type FrameFollower
      local function go_on(fp, hash) return gaps_index and walk_carefully(fp, hash, gaps_index) or walk_quickly(fp, hash) end

      if not attach_point.has_fake_regs(point) then return walk.from_registers(context, seed, go_on) end
      if point.context == "sample" then return from_fake(load(context + pc), load(context + walk.fake_fp), seed, go_on) end
      if point.context == "record" then
        -- A record starts with a pointer to the fake regs.
        local fake = peek(context)
        return from_fake(peek(fake + pc), peek(fake + walk.fake_fp), seed, go_on)
      end
      local fp = handler_fp(context, point.origin)
      if fp == 0 then return 0 end
      if point.context == "raw" then return go_on(fp, seed) end
      fp = peek(fp + walk.record)
      return walk.from_trampoline and walk.from_trampoline(context, fp, seed, go_on) or go_on(fp, seed)
    end
  end
end

---@param host Host
---@param meets_return_probes boolean
---@return WalkSetting
local function build_setting(host, meets_return_probes)
  local trampolines = hidden_returns.trampolines(host)
  return {
    host = host,
    is_trampoline = function(address)
      for _, trampoline in ipairs(trampolines) do
        if address == trampoline then return true end
      end
      return false
    end,
    unhide = meets_return_probes and hidden_returns.finder(host) or function() return 0 end,
    add_gap = host.raw_stacks and function(hash) return hash end or gaps.add,
  }
end

---@param host Host
---@return Unwinder?
---@return string? why_not
return function(host)
  if not host.has_jit then return nil, "the BPF JIT is off" end
  if not host.symbol "_stext" then return nil, "the kernel hides its addresses" end
  if not host.walks_by_frame_pointer() then return nil end
  local walker_for

  return {
    finds_gaps = true,

    ---@param point AttachPoint
    ---@return boolean
    ---@return string? why_not
    supports = function(point) return attach_point.can_be_cached(host, point) end,

    ---@param point AttachPoint
    ---@return CachedWalker
    walker = function(point)
      local build_walk = require("kprobe.unwind.frame_pointer." .. host.arch.name)
      walker_for = walker_for or build_walkers(host, build_walk(build_setting(host, point.meets_return_probes)))
      return walker_for(point)
    end,
  }
end
