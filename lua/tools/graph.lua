-- Prints the calls below a kernel function, with their arguments, results and times.
--
--   kprobe-lua tool graph vfs_write -- sh -c 'echo > /tmp/x'
--   kprobe-lua tool graph do_sys_openat2 'ext4_*' '*lookup*' least=10 -p 1234
--
-- FUNCTION      a kernel function
-- PATTERN...    the functions to show below it. Without one, all but locks and the like
-- least=0       leave out calls of fewer microseconds
-- depth=100     leave out calls that are nested deeper

local calls = require "kprobe.calls"
local spell = require "kprobe.calls.spell"

local least = 1000 * assert(tonumber(opt.least or 0), "`least` is a number of microseconds")
local deepest = assert(math.tointeger(tonumber(opt.depth or 100)), "`depth` is a whole number")
local is_timeline = output_format == "timeline"

---@param call Call
---@return boolean
local function is_long_enough(call) return not call.finish or call.finish - call.start >= least end

---@param tree CallTree
---@param functions table<string, KernelFunction>
local function report(tree, functions)
  ---@param call Call
  ---@param depth integer
  local function show(call, depth)
    if depth > deepest or not is_long_enough(call) then return end
    local line = spell.line(functions[call.name], call, depth)
    if is_timeline then
      span(call.name, call.start, call.finish or call.start,
        { pid = tree.pid, tid = tree.tid, comm = tree.comm, call = line:sub(line:find(call.name, 1, true) or 1) })
    else
      printf("%s\n", line)
    end
    for _, inner in ipairs(call.calls) do
      show(inner, depth + 1)
    end
  end

  if not is_long_enough(tree.root) then return end
  if is_timeline then
    if tree.left_out > 0 then warnf("%d more calls below a %s are left out\n", tree.left_out, tree.root.name) end
    show(tree.root, 0)
    return
  end
  printf("%s %d\n", spell.escaped(tree.comm), tree.tid)
  show(tree.root, 0)
  if tree.left_out > 0 then printf("%14s<%d more calls>\n", "", tree.left_out) end
  printf("\n")
end

local root, functions = calls.choose(arg)
calls.follow { root = root, functions = functions, report = report }
