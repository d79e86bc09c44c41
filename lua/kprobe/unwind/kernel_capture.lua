-- Captures e.stack as an id.
--
-- Stored frames always come from a FrameWalker. The cached unwinder only computes an id, which is
-- believed if the FrameWalker has already given a stack with that id. So each new stack checks
-- the cached unwinder, and a wrong walk cannot put a wrong frame in the output. Only gaps.lua adds to them.

local attach_point = require "kprobe.unwind.attach_point"
local internal = require "kprobe.internal"
local layouts = require "kprobe.layouts"
local link_reader = require "kprobe.unwind.link"
local scratch = require "kprobe.support.scratch"
local stack_id = require "kprobe.unwind.stack_id"
local stack_map = require "kprobe.unwind.stack_map"
local data, lookup = internal.data, internal.lookup
local load, store, atomic_add = internal.load, internal.store, internal.atomic_add
local subprogram = internal.subprogram

local LINK, FRAMES = stack_map.LINK, stack_map.FRAMES
local FAILED, CACHED, KERNEL, MISMATCH = stack_map.FAILED, stack_map.CACHED, stack_map.KERNEL, stack_map.MISMATCH
local tally, is_stored, EBUSY = stack_map.tally, stack_map.is_stored, layouts.EBUSY
-- Masking an outcome with these shows the kernel's verifier an aligned offset among the counters.
local OUTCOME_BITS = FAILED | CACHED | KERNEL

---Not zero once the cached unwinder has been wrong.
---@type BpfMap
local distrust = { name = "distrust", type = "array", size = 8, entries = 1 }

---@param host Host
---@param point AttachPoint
---@param choice Choice
---@return Capture
local function build_capture(host, point, choice)
  local walk, walk_cached = choice.unwinder.walker(point), choice.cached and choice.cached.walker(point)
  local read_link = link_reader(host, point, choice)
  local gaps = choice.cached and choice.cached.finds_gaps and require "kprobe.unwind.gaps" or nil
  local origin, has_fake_regs = point.origin, attach_point.has_fake_regs(point)
  local seed = stack_id.start(origin)
  local deepest = stack_map.max_depth(host)
  -- The cached unwinder does not see the frames that only we added, so they stay out of the id.
  local own_frames = host.raw_stacks and 0 or attach_point.own_frames(point)
  local name_modules = require("kprobe.unwind.module_names")(host)
  local compares_always = host.unwinder == "check"

  ---The link goes in last, so a cached unwinder need not know of it.
  ---@param hash integer of the frames
  ---@param link integer
  ---@return integer
  local function id_of(hash, link)
    if not read_link then return stack_id.finish(hash) end
    -- A cached unwinder's hash is already finished, and the two must agree.
    if walk_cached then hash = stack_id.finish(hash) end
    return stack_id.finish(stack_id.add(hash, link))
  end

  ---@param ctx Memory
  ---@param gaps_index? integer
  ---@return integer id or 0
  local function predict(ctx, gaps_index)
    local walked = walk_cached and walk_cached(ctx, seed, gaps_index) or 0
    if not read_link or walked == 0 then return walked end
    return id_of(walked, walked ~= stack_id.finish(seed) and read_link(ctx) or 0)
  end

  ---@param ctx Memory
  ---@param gaps_index? integer
  ---@return integer id
  ---@return boolean is_stored
  local function look_up(ctx, gaps_index)
    local walked = predict(ctx, gaps_index)
    return walked, walked ~= 0 and is_stored(walked)
  end

  ---Takes in what the walker wrote to a scratch slot, and gives the slot back.
  ---@param index integer
  ---@param bytes integer or a negative errno
  ---@param walked integer the cached unwinder's id, or 0
  ---@param without_gaps integer the same, as the kernel's unwinder sees the stack
  ---@param link integer
  ---@return integer
  local function adopt(index, bytes, walked, without_gaps, link)
    local slot = lookup(scratch.map, index)
    if not slot then return EBUSY end
    local id, outcome = -bytes, FAILED
    if bytes >= 0 then
      local depth = bytes >> 3
      local is_doubled = has_fake_regs and load(slot + FRAMES) == load(slot + FRAMES + 8)
      local first = own_frames + (is_doubled and 1 or 0)
      local hash = stack_map.hash(index, first, depth, seed)
      link = read_link and depth > 0 and link or 0
      id = id_of(hash, link)
      local header = stack_map.header(depth, origin, depth == deepest, 0)
      local gap_count = gaps and walked ~= 0 and gaps.count(slot, depth) or 0
      if walked ~= 0 and (without_gaps ~= id or gap_count == 0 and walked ~= id) then
        tally(MISMATCH)
        if not compares_always then store(data(distrust), 1) end
      elseif gap_count > 0 then
        id, header = walked, header | gap_count << layouts.STACK_HEADER_GAPS_SHIFT
      end
      outcome = compares_always and walked == id and is_stored(id) and CACHED or KERNEL
      store(slot + LINK, link)
      if name_modules and not is_stored(id) then
        name_modules(index, depth + 2 * (header >> layouts.STACK_HEADER_GAPS_SHIFT & 63))
      end
      id = stack_map.keep(id, index, header)
      if id > 0 or (depth == 0 and origin ~= layouts.STACK_FROM_REAL_REGS) then outcome = FAILED end
    end
    atomic_add(slot, -1)
    tally(internal.clamp(outcome, OUTCOME_BITS) & OUTCOME_BITS)
    return id
  end
  local adopt_stack = subprogram("adopt_stack", adopt)

  ---@param ctx Memory
  ---@return integer
  local function capture(ctx)
    local walked, is_known = 0, false
    if walk_cached and load(data(distrust)) == 0 then
      walked, is_known = look_up(ctx)
      if gaps and not is_known then walked, is_known = look_up(ctx, gaps.NOT_WRITTEN) end
    end
    if is_known and not compares_always then
      tally(CACHED)
      return walked
    end

    local index = scratch.claim()
    local slot = lookup(scratch.map, index)
    if not slot then
      tally(FAILED)
      return EBUSY
    end
    local bytes = walk(ctx, slot + FRAMES, 8 * deepest)
    local without_gaps = walked
    if gaps and walked ~= 0 then
      gaps.begin(slot, bytes >> 3)
      without_gaps = predict(ctx, index)
    end
    return adopt_stack(index, bytes, walked, without_gaps, read_link and read_link(ctx) or 0)
  end
  return subprogram("stack", capture, true)
end

---@param id integer
---@return fun(): integer
local function build_failure(id)
  ---@return integer
  local function fail()
    tally(FAILED)
    return id
  end
  local no_stack = subprogram("no_stack", fail, true)
  ---@return integer
  return function() return no_stack() end
end

---@param host Host
---@return Capturer
return function(host)
  stack_map.set_up(host)
  local has_warned = false

  ---@param point AttachPoint
  ---@param choice Choice
  ---@return Capture
  local function build(point, choice)
    local failure = attach_point.has_fake_regs(point) and host.fake_regs_failure()
    if failure then return build_failure(failure) end
    if host.unwinder == "check" and not choice.cached and not has_warned then
      host.warn("--unwinder check has nothing to compare: " .. choice.why_uncached)
      has_warned = true
    end
    return build_capture(host, point, choice)
  end

  ---Every frame of a task that is not running is a return address.
  ---@return Capture
  local function of_task()
    ---@type FrameWalker
    local function walk(task, frames, size) return internal.helper("get_task_stack", task, frames, size, 0) end
    local point = { space = "kernel", origin = layouts.STACK_FROM_RETURN, context = "task" }
    local unwinder = { supports = function() return true end, walker = function() return walk end }
    return build_capture(host, point, { kind = "frames", unwinder = unwinder, why_uncached = "the task is not running" })
  end

  return { build = build, of_task = of_task }
end
