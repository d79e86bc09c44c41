-- The frames that BPF's trampolines hide from x86-64's unwinders.
--
-- A function's first instruction calls its trampoline, before the function has a frame. So a walk by
-- frame pointer skips the function's caller. In newer kernels, a function with an fexit program jumps to its
-- trampoline instead. The caller is then there, and the function is not.

local internal = require "kprobe.internal"
local peek = internal.peek

local trampolines = {}

local CALL, JUMP, CALL_SIZE, ENDBR_SIZE = 0xe8, 0xe9, 5, 4

---From a trampoline's frame to the return address of the function that called it.
trampolines.CALLER = 16

---This cannot be tried without attaching. A kernel with may_goto may do it, and has the helper that is needed to tell.
---@param host Host
---@return boolean
function trampolines.may_be_jumped_to(host) return host.has_may_goto() end

---@param context Memory
---@param frame integer the trampoline's
---@return integer address that a call would have pushed, or 0 if the trampoline was called
function trampolines.skipped_function(context, frame)
  local start = internal.helper("get_func_ip", context)
  if math.ult(peek(frame + 8) - start - 1, ENDBR_SIZE + CALL_SIZE) then return 0 end
  return start + CALL_SIZE + (peek(start) & 0xff == JUMP and 0 or ENDBR_SIZE)
end

---Only a trampoline with an fexit program calls the very address that it will return to.
---@param address integer a return address
---@param above integer the next one
---@return boolean
function trampolines.is_waiting_for_exit(address, above)
  local call = peek(address - 8) >> 24
  return call & 0xff == CALL and address + (call << 24) // (1 << 32) == above
end

return trampolines
