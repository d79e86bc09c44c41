-- Builds the tree of calls below a function, from its entries and returns. The kernel may miss a return, so calls are
-- also nested by their frames.

---@class Call
---@field name string
---@field start integer in nanoseconds
---@field finish? integer nil if its return was not seen
---@field frame? integer
---@field words integer[] of its arguments
---@field text string of its string argument
---@field result? integer
---@field calls Call[]

---@class CallTree
---@field root Call
---@field open Call[] the calls that have not returned, from the outermost
---@field count integer
---@field left_out integer calls for which there was no room
---@field comm string
---@field tid integer
---@field pid integer
---@field stack? Stack above the root

local MOST_CALLS = 100000
---On x86-64 a return has taken its address off the stack.
local RETURN_ADDRESS = 8

local tree = {}

---@param root Call
---@param facts table comm, tid, pid and stack
---@return CallTree
function tree.new(root, facts)
  facts.root, facts.open, facts.count, facts.left_out = root, { root }, 1, 0
  return facts
end

---What was called at the frame of a call that never returned came after it, and not within it.
---@param calls CallTree
local function abandon_innermost(calls)
  local call = table.remove(calls.open)
  local caller, own = calls.open[#calls.open], {}
  for _, inner in ipairs(call.calls) do
    table.insert(call.frame and inner.frame == call.frame and caller.calls or own, inner)
  end
  call.calls = own
end

---A tail call has the frame of its caller, and any other call a lower one.
---@param calls CallTree
---@param call Call
function tree.enter(calls, call)
  local open = calls.open
  while #open > 1 and call.frame and open[#open].frame and math.ult(open[#open].frame, call.frame) do
    abandon_innermost(calls)
  end
  if calls.count < MOST_CALLS then table.insert(open[#open].calls, call) else calls.left_out = calls.left_out + 1 end
  calls.count = calls.count + 1
  table.insert(open, call)
end

---@param open Call[]
---@param name string
---@param frame? integer
---@return integer?
local function find_open(open, name, frame)
  local innermost
  for depth = #open, 2, -1 do
    local call = open[depth]
    if call.name == name and frame and (call.frame == frame or call.frame == frame - RETURN_ADDRESS) then return depth end
    innermost = innermost or call.name == name and depth or nil
  end
  return innermost
end

---@param calls CallTree
---@param depth integer
---@param time? integer
---@param result? integer
local function close(calls, depth, time, result)
  while #calls.open > depth do
    abandon_innermost(calls)
  end
  local call = table.remove(calls.open)
  call.finish, call.result = time, result
  -- The handler that saw the return has made these.
  while time and #call.calls > 0 and call.calls[#call.calls].start >= time do
    table.remove(call.calls)
  end
end

---@param calls CallTree
---@param name string
---@param frame? integer
---@param time integer
---@param result integer
function tree.leave(calls, name, frame, time, result)
  local depth = find_open(calls.open, name, frame)
  if depth then close(calls, depth, time, result) end
end

---@param calls CallTree
---@param time? integer nil if the root's return was not seen
---@param result? integer
function tree.finish(calls, time, result) close(calls, 1, time, result) end

return tree
