-- Captures e.stack as an id.
--
-- Stored frames always come from the kernel's unwinder. The cached unwinder only computes an id,
-- which is believed if the kernel has already given a stack with that id. So each new stack checks
-- the cached unwinder, and a wrong walk cannot put a wrong frame in the output.

local internal = require "kprobe.internal"
local origins = require "kprobe.support.origins"
local scratch = require "kprobe.support.scratch"
local stack_id = require "kprobe.support.stack_id"
local stack_store = require "kprobe.support.stack_store"
local data, lookup = internal.data, internal.lookup
local load, store, atomic_add = internal.load, internal.store, internal.atomic_add
local routine = internal.routine

---A cached unwinder. It gives the id of the current stack, or 0 if it is not sure.
---@alias Walker fun(context: Memory, seed: integer): integer

local LINK, FRAMES, MOST_FRAMES = stack_store.LINK, stack_store.FRAMES, stack_store.MOST_FRAMES
local FAILED, CACHED, KERNEL, MISMATCH = stack_store.FAILED, stack_store.CACHED, stack_store.KERNEL, stack_store.MISMATCH
local tally, is_stored, EBUSY = stack_store.tally, stack_store.is_stored, stack_store.EBUSY

-- The routine `stack`, the handler, and its trampoline.
local OWN_FRAMES = { raw = 2, trampoline = 3 }

---Not zero once the cached unwinder has been wrong.
---@type Store
local distrust = { name = "distrust", type = "array", size = 8, entries = 1 }

---@param host Host
---@param context Context
---@param origin integer
---@param walk? Walker
---@return fun(context: Memory): integer
local function build_capture(host, context, origin, walk)
  local read_link = not walk and origins.link_reader(host, origin)
  local deepest = math.min(host.max_depth, MOST_FRAMES)
  -- The cached unwinder does not see the frames that only we added, so they stay out of the id.
  local own_frames = not host.raw_stacks and OWN_FRAMES[context] or 0
  local compares_always = host.unwinder == "check"

  ---Takes in what the kernel wrote to a scratch slot, and gives the slot back.
  ---@param index integer
  ---@param bytes integer or a negative errno
  ---@param walked integer
  ---@param link integer
  ---@return integer
  local function adopt(index, bytes, walked, link)
    local slot = lookup(scratch.store, index)
    if not slot then return EBUSY end
    local id, outcome = -bytes, FAILED
    if bytes >= 0 then
      local depth = bytes >> 3
      local is_doubled = origins.are_regs_fake(origin) and load(slot + FRAMES) == load(slot + FRAMES + 8)
      local hash = stack_store.hash(index, own_frames + (is_doubled and 1 or 0), depth, origin)
      link = read_link and depth > 0 and link or 0
      id = stack_id.finish(read_link and stack_id.add(hash, link) or hash)
      if walked ~= 0 and walked ~= id then
        tally(MISMATCH)
        if not compares_always then store(data(distrust), 1) end
      end
      outcome = compares_always and walked == id and is_stored(id) and CACHED or KERNEL
      store(slot + LINK, link)
      id = stack_store.keep(id, index, stack_store.header(depth, origin, depth == deepest))
      if id > 0 or (depth == 0 and origin ~= origins.REAL_REGS) then outcome = FAILED end
    end
    atomic_add(slot, -1)
    tally(internal.clamp(outcome, MISMATCH) & MISMATCH)
    return id
  end
  local adopt_stack = routine("adopt_stack", adopt)

  ---@param ctx Memory
  ---@return integer
  local function capture(ctx)
    local walked = 0
    if walk and load(data(distrust)) == 0 then walked = walk(ctx, origin) end
    if walked ~= 0 and not compares_always and is_stored(walked) then
      tally(CACHED)
      return walked
    end

    local index = scratch.claim()
    local slot = lookup(scratch.store, index)
    if not slot then
      tally(FAILED)
      return EBUSY
    end
    local bytes = internal.helper("get_stack", ctx, slot + FRAMES, 8 * deepest, 0)
    return adopt_stack(index, bytes, walked, read_link and read_link(ctx) or 0)
  end
  return routine("stack", capture, true)
end

---@param id integer
---@return fun(): integer
local function build_failure(id)
  ---@return integer
  local function fail()
    tally(FAILED)
    return id
  end
  local no_stack = routine("no_stack", fail, true)
  ---@return integer
  return function() return no_stack() end
end

---@class Stacks
---@field walker_for fun(context: Context, origin: integer): Walker?
---@field capture_for fun(context: Context, origin: integer): fun(context: Memory): integer

---@param host Host
---@return Stacks
return function(host)
  stack_store.set_up(host)
  local captures = {}
  local walkers, why_not, has_warned

  ---@param context Context
  ---@param origin integer
  ---@return Walker?
  ---@return string? why_not
  local function walker_for(context, origin)
    if host.unwinder == "kernel" then return nil end
    if OWN_FRAMES[context] and host.raw_stacks then return nil, "--raw-stacks needs the tracer's own frames" end
    if not walkers and not why_not then walkers, why_not = require("kprobe.support.orc")(host) end
    local is_trap = context == "registers" or (context == "sample" and origin == origins.REAL_REGS)
    return walkers and walkers[is_trap and "registers" or context], why_not
  end

  ---@param context Context
  ---@param origin integer
  ---@return fun(context: Memory): integer
  local function build(context, origin)
    local failure = origins.are_regs_fake(origin) and host.fake_regs_failure()
    if failure then return build_failure(failure) end
    local walk, reason = walker_for(context, origin)
    if host.unwinder == "check" and not walk and not has_warned then
      host.warn("--unwinder check has nothing to compare: " .. reason)
      has_warned = true
    end
    return build_capture(host, context, origin, walk)
  end

  ---@param context Context
  ---@param origin integer
  ---@return fun(context: Memory): integer
  local function capture_for(context, origin)
    local key = context .. origin
    captures[key] = captures[key] or build(context, origin)
    return captures[key]
  end

  return { walker_for = walker_for, capture_for = capture_for }
end
