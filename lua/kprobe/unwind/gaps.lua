-- The callers that a walk by frame pointer skips in the middle of a stack: that of a function which was
-- interrupted without a frame, or which a trampoline has called. Only our own walk can find them.
--
-- It adds them to its hash. For a new stack it runs again, now hashing only what the kernel's unwinder sees, and
-- writes the gaps after the kernel's frames. They are kept if the two then agree.

local internal = require "kprobe.internal"
local layouts = require "kprobe.layouts"
local scratch = require "kprobe.support.scratch"
local stack_id = require "kprobe.unwind.stack_id"
local stack_map = require "kprobe.unwind.stack_map"
local load, store = internal.load, internal.store

local gaps = {
  ---What a walk is given in place of a scratch slot's index, when it only hashes.
  NOT_WRITTEN = -1,
}

-- Until the record has its header, that word counts the words of frames and gaps.
local USED, MAX_FRAMES = stack_map.HEADER, layouts.STACK_MAX_FRAMES

---@param hash integer
---@param index integer of the scratch slot, or NOT_WRITTEN
---@param frame integer the address after which the caller belongs
---@param caller integer
---@return integer hash
local function add(hash, index, frame, caller)
  local slot = index ~= gaps.NOT_WRITTEN and internal.lookup(scratch.map, index)
  if not slot then return stack_id.add(hash, caller) end
  local used = load(slot + USED)
  store(slot + USED, used + 2)
  if used + 2 > MAX_FRAMES then return hash end
  local gap = slot + stack_map.FRAMES + 8 * internal.clamp(used, MAX_FRAMES - 2)
  store(gap, frame)
  store(gap + 8, caller)
  return hash
end
gaps.add = internal.subprogram("add_gap", add)

---@param slot Memory
---@param depth integer
function gaps.begin(slot, depth) store(slot + USED, depth) end

---@param slot Memory
---@param depth integer
---@return integer count negative if they did not all fit
function gaps.count(slot, depth)
  local used = load(slot + USED)
  return used <= MAX_FRAMES and used - depth >> 1 or -1
end

return gaps
