-- Every unwinder, and what one must provide.
--
-- An unwinder is a module in this directory. It returns a function that takes the Host and the reader of
-- `pid`, and gives an Unwinder, or nil and the reason why this machine cannot use it. It is loaded only
-- when a handler needs a stack that it is listed for.

---@class Unwinder
---@field supports fun(point: AttachPoint): boolean, string? and if not, why
---@field walker fun(point: AttachPoint): FrameWalker|CachedWalker|IdWalker compiled into the handler
---@field finds_caller? boolean stacks are whole wherever it works, so the link register is not read
---@field finds_gaps? boolean its CachedWalker takes a `gaps_index` for gaps.lua, and is first tried without one
---@field symbol? fun(address: integer): integer with kind "id" in user space, the id for `usym`

---Writes return addresses, innermost first. Gives their size in bytes, or a negative errno. The
---capture hashes and stores them.
---@alias FrameWalker fun(context: Memory, frames: Memory, size: integer): integer

---Runs in front of a FrameWalker, and gives an id, or 0 to leave the stack to that walker.
---For a kernel stack it adds that walker's frames to `seed` with stack_id, and the id is believed only
---if it is already stored. For a user stack there is no seed, and it stores the frames itself.
---@alias CachedWalker fun(context: Memory, seed?: integer, gaps_index?: integer): integer

---Gives an id that the tracer already knows, so nothing is stored.
---@alias IdWalker fun(context: Memory): integer

---@alias WalkerKind "frames"|"cached"|"id"
---@alias AddressSpace "kernel"|"user"

---@class UnwinderListing
---@field module string
---@field kind WalkerKind
---@field source "kernel"|"recorded" the Host's `stack_source`
---@field space AddressSpace
---@field arches? table<string, true> all, if this is absent

local FRAME_POINTER_ARCHES = { x86_64 = true, arm64 = true, riscv64 = true }

---The order is that of preference. A stack gets the first unwinder that supports its attach point,
---and if that one is cached, also the next that is not.
---@type UnwinderListing[]
return {
  { module = "orc", kind = "cached", source = "kernel", space = "kernel", arches = { x86_64 = true } },
  { module = "frame_pointer", kind = "cached", source = "kernel", space = "kernel", arches = FRAME_POINTER_ARCHES },
  { module = "x86_64.get_stack", kind = "frames", source = "kernel", space = "kernel", arches = { x86_64 = true } },
  { module = "get_stack", kind = "frames", source = "kernel", space = "kernel" },
  { module = "cfi", kind = "cached", source = "kernel", space = "user" },
  { module = "user_frame_pointer", kind = "frames", source = "kernel", space = "user" },
  { module = "recorded", kind = "id", source = "recorded", space = "kernel" },
  { module = "recorded", kind = "id", source = "recorded", space = "user" },
}
