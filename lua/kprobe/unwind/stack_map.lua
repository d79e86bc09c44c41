-- Stores each stack's frames once, under its id. runtime/model/layouts.def describes the record.

local internal = require "kprobe.internal"
local layouts = require "kprobe.layouts"
local scratch = require "kprobe.support.scratch"
local stack_id = require "kprobe.unwind.stack_id"
local data, lookup, insert = internal.data, internal.lookup, internal.insert
local load, store, atomic_add = internal.load, internal.store, internal.atomic_add

local MAX_FRAMES, RECENT_IDS = layouts.STACK_MAX_FRAMES, layouts.RECENT_STACK_IDS
local EBUSY, EEXIST, E2BIG = layouts.EBUSY, layouts.EEXIST, layouts.E2BIG

-- A record is put together in a scratch slot. These are offsets in the slot.
local RECORD = layouts.SCRATCH_HEADER_SIZE

local stack_map = {
  HEADER = RECORD + layouts.STACK_RECORD_HEADER,
  LINK = RECORD + layouts.STACK_RECORD_LINK,
  FRAMES = RECORD + layouts.STACK_RECORD_FRAMES,
  -- The counters' offsets, for `tally`.
  FAILED = 8 * layouts.STACK_COUNT_FAILED,
  CACHED = 8 * layouts.STACK_COUNT_CACHED,
  KERNEL = 8 * layouts.STACK_COUNT_KERNEL,
  MISMATCH = 8 * layouts.STACK_COUNT_MISMATCH,
  ADDED = 8 * layouts.STACK_COUNT_ADDED,
}

---@type BpfMap
local counts = { name = layouts.STACK_COUNTS_MAP, type = "percpu_array", size = 8 * layouts.STACK_COUNTS, entries = 1 }
---@type BpfMap
local stacks = {
  name = layouts.STACKS_MAP, type = "hash", size = layouts.STACK_RECORD_SIZE, entries = 131072, grows_on_use = true,
}
---For when the kernel cannot allocate, as in a burst with interrupts off.
---@type BpfMap
local reserve = { name = layouts.STACKS_RESERVE_MAP, type = "hash", size = stacks.size, entries = 128 }
---Ids known to be stored, here or by now in user space, which spare most events a hash lookup.
---@type BpfMap
local recent = { name = layouts.RECENT_STACKS_MAP, type = "array", size = 8 * RECENT_IDS, entries = 1 }

---@param host Host
function stack_map.set_up(host) stacks.entries = math.max(stacks.entries, host.max_keys) end

---@param host Host
---@return integer depth at which a stack is truncated
function stack_map.max_depth(host) return math.min(host.max_depth, MAX_FRAMES) end

---@param counter integer
function stack_map.tally(counter)
  local counters = lookup(counts, 0)
  if counters then atomic_add(counters + counter, 1) end
end

---@param id integer
---@return Memory
local function recent_slot(id) return data(recent) + (id & 8 * (RECENT_IDS - 1)) end
stack_map.recent_slot = recent_slot

---@param id integer
---@return Memory? record
function stack_map.find(id) return lookup(stacks, id) or lookup(reserve, id) end

---@param id integer
---@return integer found 1 or 0
local function look_for(id)
  if not lookup(stacks, id) and not lookup(reserve, id) then return 0 end
  store(recent_slot(id), id)
  return 1
end
local find_stored = internal.subprogram("find_stack", look_for)

---@param id integer
---@return boolean
function stack_map.is_stored(id) return load(recent_slot(id)) == id or find_stored(id) == 1 end

---@param depth integer
---@param origin integer
---@param is_truncated boolean
---@param pid integer of a user stack, or 0
---@return integer
function stack_map.header(depth, origin, is_truncated, pid)
  return depth | origin << layouts.STACK_HEADER_ORIGIN_SHIFT
    | (is_truncated and 1 or 0) << layouts.STACK_HEADER_TRUNCATED_SHIFT | pid << layouts.STACK_HEADER_PID_SHIFT
end

---@param index integer of the scratch slot with the frames
---@param first integer
---@param depth integer
---@param hash integer
---@return integer
local function hash_frames(index, first, depth, hash)
  local slot = lookup(scratch.map, index)
  if not slot then return hash end
  for i = 0, MAX_FRAMES - 1 do
    if first + i >= depth then break end
    hash = stack_id.add(hash, load(slot + stack_map.FRAMES + 8 * internal.clamp(first + i, MAX_FRAMES - 1)))
  end
  return hash
end
stack_map.hash = internal.subprogram("hash_frames", hash_frames)

---@param name string of the subprogram
---@param slots BpfMap
---@param record integer the offset of the stack record in a slot
---@return fun(id: integer, index: integer, header: integer): integer
function stack_map.keeper(name, slots, record)
  ---@param id integer
  ---@param index integer of the slot with the link and the frames
  ---@param header integer
  ---@return integer id or the errno that stands for the stack
  local function keep(id, index, header)
    local slot = lookup(slots, index)
    if not slot then return EBUSY end
    if stack_map.is_stored(id) then return id end
    stack_map.tally(stack_map.ADDED)
    store(slot + record + layouts.STACK_RECORD_HEADER, header)
    store(slot + record + layouts.STACK_RECORD_TIME, internal.helper("ktime_get_ns"))
    local status = insert(stacks, id, slot + record)
    if status == 0 or status == -EEXIST then return id end
    if status == -E2BIG then return E2BIG end
    local second = insert(reserve, id, slot + record)
    if second == 0 or second == -EEXIST then return id end
    return -status
  end
  return internal.subprogram(name, keep)
end
stack_map.keep = stack_map.keeper("keep_stack", scratch.map, RECORD)

return stack_map
