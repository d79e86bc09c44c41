-- What an unwinder knows of an attach point.

local internal = require "kprobe.internal"
local layouts = require "kprobe.layouts"

---What a program is called with: a raw tracepoint's arguments, a tracepoint's record, a perf event's
---sample, a probe's registers, or a trampoline's copy of the arguments.
---@alias Context "raw"|"record"|"sample"|"registers"|"trampoline"

---@class AttachPoint
---@field space AddressSpace of the stack that is wanted
---@field context? Context nil in BEGIN and END
---@field origin integer where the kernel's walk begins: one of the layouts' STACK_FROM_*
---@field is_user_entry boolean it is the first instruction of a function in user space
---@field is_at_return boolean a function there is about to return, and the stack is wanted as it will be then
---@field instruction? ProbedInstruction of a kprobe with an offset
---@field meets_return_probes boolean the run has kretprobes or fexit programs, whose trampolines get into stacks

---@class ProbedInstruction
---@field name string of its function
---@field start? integer the function's address, if that has been looked up
---@field offset integer

local attach_point = {}

-- The subprogram `stack`, the handler, and its trampoline.
local OWN_FRAMES = { raw = 2, trampoline = 3 }
local DEPTH_MARGIN = 8
-- Where the verifier follows every round of a walk, each frame makes the start longer.
local MOST_FOLLOWED_FRAMES = internal.FEWEST_ROLLED

---@param point AttachPoint
---@return integer count of our own frames, with which the kernel's stack begins
function attach_point.own_frames(point) return OWN_FRAMES[point.context] or 0 end

---@param point AttachPoint
---@return boolean it is a kprobe on a function's entry, or a kretprobe
function attach_point.is_function_boundary(point)
  return point.origin == layouts.STACK_FROM_ENTRY or point.origin == layouts.STACK_FROM_RETURN
end

---@param point AttachPoint
---@return boolean
function attach_point.has_fake_regs(point)
  return point.origin ~= layouts.STACK_FROM_REAL_REGS and not attach_point.is_function_boundary(point)
end

---Our own frames count towards the kernel's limit, and a stack near it is left to the kernel.
---@param host Host
---@return integer
function attach_point.most_cached_frames(host)
  local most = math.min(host.max_depth, layouts.STACK_MAX_FRAMES) - DEPTH_MARGIN
  return host.has_may_goto() and most or math.min(most, MOST_FOLLOWED_FRAMES)
end

---@param host Host
---@param point AttachPoint
---@return boolean
---@return string? why_not
function attach_point.can_be_cached(host, point)
  if host.raw_stacks and attach_point.own_frames(point) > 0 then return false, "--raw-stacks needs the tracer's own frames" end
  return point.context ~= nil
end

return attach_point
