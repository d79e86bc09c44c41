-- Captures e.ustack and usym(address) as ids. An address means something only in one process between
-- two execs, so that is part of the id.

local internal = require "kprobe.internal"
local origins = require "kprobe.support.origins"
local scratch = require "kprobe.support.scratch"
local stack_id = require "kprobe.support.stack_id"
local stack_store = require "kprobe.support.stack_store"
local lookup, store, peek = internal.lookup, internal.store, internal.peek
local LINK, FRAMES, MOST_FRAMES, EBUSY = stack_store.LINK, stack_store.FRAMES, stack_store.MOST_FRAMES, stack_store.EBUSY

local BPF_F_USER_STACK = 256

---Tells apart the programs that one pid has run. Without BTF, only their addresses can.
---@param host Host
---@return fun(): integer
local function life_reader(host)
  local execs = host.offset_of("task_struct", "self_exec_id")
  local leader, start = host.offset_of("task_struct", "group_leader"), host.offset_of("task_struct", "start_time")
  local word_size = host.arch and host.arch.word_size

  ---@return integer
  return function()
    if not execs or not leader or not start then return 0 end
    local task = internal.ask("get_current_task")
    return peek(task + execs) + (word_size == 8 and peek(peek(task + leader) + start) or 0)
  end
end

---@param host Host
---@param pid fun(): integer
---@return table
return function(host, pid)
  stack_store.set_up(host)
  local life, deepest = life_reader(host), math.min(host.max_depth, MOST_FRAMES)

  ---Stores what is in a scratch slot, and gives the slot back.
  ---@param index integer
  ---@param bytes integer or a negative errno
  ---@param link integer
  ---@param origin integer
  ---@return integer
  local function adopt(index, bytes, link, origin)
    local slot = lookup(scratch.store, index)
    if not slot then return EBUSY end
    local id = -bytes
    if bytes >= 0 then
      local depth, process = bytes >> 3, bytes > 0 and pid() or 0
      local hash = stack_id.add(stack_id.add(origin << 32 | process, bytes > 0 and life() or 0), link)
      hash = stack_store.hash(index, 0, depth, hash)
      store(slot + LINK, link)
      id = stack_store.keep(stack_id.finish(hash), index, stack_store.header(depth, origin, depth == deepest) | process << 32)
    end
    internal.atomic_add(slot, -1)
    return id
  end
  local adopt_stack = internal.routine("adopt_user_stack", adopt)

  ---@param read_link? fun(registers: Memory): integer
  ---@return fun(context: Memory): integer
  local function build(read_link)
    ---@param ctx Memory
    ---@return integer
    local function capture(ctx)
      local index, id = scratch.claim(), EBUSY
      local slot = lookup(scratch.store, index)
      if slot then
        local bytes = internal.helper("get_stack", ctx, slot + FRAMES, 8 * deepest, BPF_F_USER_STACK)
        id = adopt_stack(index, bytes, read_link and read_link(ctx) or 0, origins.USER_SPACE)
      end
      if id < 0 then stack_store.tally(stack_store.KERNEL) else stack_store.tally(stack_store.FAILED) end
      return id
    end
    return internal.routine("user_stack", capture, true)
  end

  ---@param address integer
  ---@return integer
  local function symbol(address)
    local index, id = scratch.claim(), EBUSY
    local slot = lookup(scratch.store, index)
    if slot then
      store(slot + FRAMES, address)
      id = adopt_stack(index, 8, 0, origins.SYMBOL)
    end
    if id > 0 then stack_store.tally(stack_store.FAILED) end
    return id
  end

  local captures = { [false] = build(), [true] = build(origins.link_reader(host, origins.ENTRY, true)) }
  return {
    ---@param is_at_entry boolean
    ---@return fun(context: Memory): integer
    user_capture_for = function(is_at_entry) return captures[is_at_entry] end,
    symbol = internal.routine("user_symbol", symbol),
  }
end
