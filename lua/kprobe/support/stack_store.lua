-- Stores each stack's frames once, under its id. runtime/trace/names/stack_table.c reads them.
--
-- A stored stack is a header word, its link word, the time when it was first seen, and then its
-- frames. The header has the depth, the origin and whether it was cut, a byte each from the lowest,
-- and in its upper half the process of a user stack.

local internal = require "kprobe.internal"
local scratch = require "kprobe.support.scratch"
local stack_id = require "kprobe.support.stack_id"
local data, lookup, insert = internal.data, internal.lookup, internal.insert
local load, store, atomic_add = internal.load, internal.store, internal.atomic_add

local MOST_FRAMES = 127
local RECORD, TIME, ADDED = 8, 24, 32
local EEXIST, E2BIG = 17, 7
local RECENT_IDS = 8192

local stack_store = {
  MOST_FRAMES = MOST_FRAMES, EBUSY = 16,
  LINK = 16, FRAMES = 32, -- in a scratch slot
  FAILED = 0, CACHED = 8, KERNEL = 16, MISMATCH = 24, -- the counters
}

---@type Store
local counts = { name = "stack_counts", type = "percpu_array", size = 40, entries = 1 }
---@type Store
local stacks = { name = "stacks", type = "hash", size = 24 + 8 * MOST_FRAMES, entries = 131072, grows_on_use = true }
---For when the kernel cannot allocate, as in a burst with interrupts off.
---@type Store
local reserve = { name = "stacks.reserve", type = "hash", size = stacks.size, entries = 128 }
---Ids known to be stored, here or by now in user space, which spare most events a hash lookup.
---@type Store
local recent = { name = "recent_stacks", type = "array", size = 8 * RECENT_IDS, entries = 1 }

---@param host Host
function stack_store.set_up(host) stacks.entries = math.max(stacks.entries, host.max_keys) end

---@param counter integer
function stack_store.tally(counter)
  local counters = lookup(counts, 0)
  if counters then atomic_add(counters + counter, 1) end
end

---@param id integer
---@return Memory
local function recent_slot(id) return data(recent) + (id & 8 * (RECENT_IDS - 1)) end

---@param id integer
---@return integer found 1 or 0
local function look_for(id)
  if not lookup(stacks, id) and not lookup(reserve, id) then return 0 end
  store(recent_slot(id), id)
  return 1
end
local find_stored = internal.routine("find_stack", look_for)

---@param id integer
---@return boolean
function stack_store.is_stored(id) return load(recent_slot(id)) == id or find_stored(id) == 1 end

---@param depth integer
---@param origin integer
---@param is_cut boolean
---@return integer
function stack_store.header(depth, origin, is_cut) return depth | origin << 8 | (is_cut and 1 or 0) << 16 end

---@param index integer of the scratch slot with the frames
---@param first integer
---@param depth integer
---@param hash integer
---@return integer
local function hash_frames(index, first, depth, hash)
  local slot = lookup(scratch.store, index)
  if not slot then return hash end
  for i = 0, MOST_FRAMES - 1 do
    if first + i >= depth then break end
    hash = stack_id.add(hash, load(slot + stack_store.FRAMES + 8 * internal.clamp(first + i, MOST_FRAMES - 1)))
  end
  return hash
end
stack_store.hash = internal.routine("hash_frames", hash_frames)

---@param id integer
---@param index integer of the scratch slot with the link and the frames
---@param header integer
---@return integer id or the errno that stands for the stack
local function keep(id, index, header)
  local slot = lookup(scratch.store, index)
  if not slot then return stack_store.EBUSY end
  if stack_store.is_stored(id) then return id end
  stack_store.tally(ADDED)
  store(slot + RECORD, header)
  store(slot + TIME, internal.helper("ktime_get_ns"))
  local status = insert(stacks, id, slot + RECORD)
  if status == 0 or status == -EEXIST then return id end
  if status == -E2BIG then return E2BIG end
  local second = insert(reserve, id, slot + RECORD)
  return (second == 0 or second == -EEXIST) and id or -status
end
stack_store.keep = internal.routine("keep_stack", keep)

return stack_store
