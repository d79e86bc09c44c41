-- In a replay the tracer has the sample's frames, and runtime/trace/replay/stacks.c gives their id.

local helper = require("kprobe.internal").helper

local KERNEL, USER_SPACE, SYMBOL = 0, 1, 2

---@return integer
local function kernel_stack() return helper("get_stackid", KERNEL) end

---@return integer
local function user_stack() return helper("get_stackid", USER_SPACE) end

---@return table
return function()
  return {
    ---@return fun(): integer
    capture_for = function() return kernel_stack end,
    ---@return fun(): integer
    user_capture_for = function() return user_stack end,
    ---@param address integer
    ---@return integer
    symbol = function(address) return helper("get_stackid", SYMBOL, address) end,
  }
end
