-- Chooses the unwinders for a stack from unwind/list.lua, and gives the code that captures it.

local list = require "kprobe.unwind.list"

---@class Choice
---@field kind WalkerKind of `unwinder`
---@field unwinder Unwinder
---@field cached? Unwinder
---@field why_uncached string

---Compiled into a handler. It gives a stack's id.
---@alias Capture fun(context: Memory): integer

---What turns a FrameWalker's frames into an id, for one address space.
---@class Capturer
---@field build fun(point: AttachPoint, choice: Choice): Capture
---@field symbol? fun(address: integer): integer
---@field of_task? fun(): Capture

---@class Unwinding
---@field is_cached fun(point: AttachPoint): boolean
---@field capture fun(point: AttachPoint): Capture
---@field of_task fun(): Capture
---@field symbol fun(point: AttachPoint): fun(address: integer): integer

---@param listing UnwinderListing
---@param host Host
---@param space AddressSpace
---@return boolean
local function is_listed_for(listing, host, space)
  if listing.source ~= host.stack_source or listing.space ~= space then return false end
  return not listing.arches or (host.arch ~= nil and listing.arches[host.arch.name] == true)
end

---@param host Host
---@param pid fun(): integer
---@return Unwinding
return function(host, pid)
  local opened, capturers, captures = {}, {}, {}

  ---@param name string
  ---@param point AttachPoint
  ---@return Unwinder? unwinder if it supports the attach point
  ---@return string? why_not
  local function try(name, point)
    opened[name] = opened[name] or { require("kprobe.unwind." .. name)(host, pid) }
    local unwinder, why_not = opened[name][1], opened[name][2]
    if not unwinder then return nil, why_not end
    local is_supported, reason = unwinder.supports(point)
    if not is_supported then return nil, reason end
    return unwinder
  end

  ---@param point AttachPoint
  ---@param is_for_symbol? boolean no stack is wanted
  ---@return Choice
  local function choose(point, is_for_symbol)
    local cached, why_uncached = nil, "this architecture has no cached unwinder"
    local option = point.space == "user" and host.user_unwinder or host.unwinder
    local wants_cached = not is_for_symbol and option ~= "kernel" and option ~= "fp"
    for _, listing in ipairs(list) do
      local is_wanted = listing.kind ~= "cached" or (wants_cached and not cached)
      if is_wanted and is_listed_for(listing, host, point.space) then
        local unwinder, why_not = try(listing.module, point)
        if listing.kind == "cached" then
          cached, why_uncached = unwinder, why_not or why_uncached
        elseif unwinder then
          return { kind = listing.kind, unwinder = unwinder, cached = cached, why_uncached = why_uncached }
        end
      end
    end
    error(("no unwinder is listed for %s stacks here"):format(point.space))
  end

  ---@param space AddressSpace
  ---@return Capturer
  local function capturer(space)
    capturers[space] = capturers[space] or require(("kprobe.unwind.%s_capture"):format(space))(host, pid)
    return capturers[space]
  end

  ---@param point AttachPoint
  ---@return Capture
  local function build_capture(point)
    local choice = choose(point)
    if choice.kind == "id" then return choice.unwinder.walker(point) end
    return capturer(point.space).build(point, choice)
  end

  return {
    ---@param point AttachPoint
    ---@return boolean
    is_cached = function(point) return choose(point).cached ~= nil end,

    ---@param point AttachPoint
    ---@return Capture
    capture = function(point)
      local key = ("%s %s %d %s %s"):format(point.space, point.context, point.origin, point.is_user_entry, point.is_at_return)
      local probed = point.space == "kernel" and point.instruction
      if probed then key = ("%s %s %s %d"):format(key, probed.name, probed.start, probed.offset) end
      captures[key] = captures[key] or build_capture(point)
      return captures[key]
    end,

    ---@return Capture capture that takes a task, as a pointer that the verifier trusts
    of_task = function()
      captures.of_task = captures.of_task or capturer("kernel").of_task()
      return captures.of_task
    end,

    ---@param point AttachPoint
    ---@return fun(address: integer): integer
    symbol = function(point) return choose(point, true).unwinder.symbol or assert(capturer("user").symbol) end,
  }
end
