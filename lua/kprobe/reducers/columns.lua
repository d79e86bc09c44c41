-- columns(values, name, reducer, count, parameter..., ...): what `m[k] = { n = count(), bytes = sum(x) }` becomes.
-- Its functions are loaded when it is first used.

local at_compile_time = require("kprobe.internal").at_compile_time

---@type table<string, any>
local definition = { name = "columns", kind = "columns" }
for _, name in ipairs { "init", "update", "merge", "result", "format", "weight" } do
  ---@param ... any
  ---@return any
  definition[name] = function(...) return at_compile_time(require, "kprobe.builtins.columns")[name](...) end
end

return reducer(definition)
