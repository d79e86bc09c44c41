-- Shows why a kernel function fails: the calls that failed below it, down to where the errno arose.
--
--   kprobe-lua tool errors path_mount -- mount -t tmpfs -o size=banana none /mnt
--   kprobe-lua tool errors do_sys_openat2 errno=EACCES -p 1234
--
-- FUNCTION      a kernel function that returns an errno
-- PATTERN...    the functions to look at below it. Without one, all that can fail
-- errno=any     only the calls of FUNCTION that fail with that one

local calls = require "kprobe.calls"
local spell = require "kprobe.calls.spell"

local wanted = opt.errno ~= "any" and opt.errno and opt.errno:upper():gsub("^%-", "")
local is_known = not wanted
for number = 1, const.MAX_ERRNO do
  is_known = is_known or errno_name(number) == wanted
end
assert(is_known, "`errno` is a name such as ENOENT")

---@param tree CallTree
---@param functions table<string, KernelFunction>
local function report(tree, functions)
  ---@param call Call
  ---@return integer?
  local function errno_of(call) return spell.errno(functions[call.name], call) end

  ---A call passes on the errno of its last callee that failed with it.
  ---@param call Call
  ---@param depth integer
  ---@param is_cause boolean
  local function show(call, depth, is_cause)
    local cause
    for _, inner in ipairs(call.calls) do
      if is_cause and errno_of(inner) == errno_of(call) then cause = inner end
    end
    printf("%s%s\n", spell.line(functions[call.name], call, depth), is_cause and not cause and "  <-- arose here" or "")
    for _, inner in ipairs(call.calls) do
      if errno_of(inner) or not inner.finish then show(inner, depth + 1, inner == cause) end
    end
  end

  local errno = errno_of(tree.root)
  if not errno or wanted and errno_name(errno) ~= wanted then return end
  printf("%s %d, from:%s", spell.escaped(tree.comm), tree.tid, tree.stack)
  show(tree.root, 0, true)
  printf("\n")
end

local root, all = calls.choose(arg)
if not root.can_fail then
  error(("%s cannot return an errno, as far as BTF says\nname its caller, or use `tool graph`"):format(root.name), 0)
end
local fallible = {}
for _, fn in ipairs(all) do
  if fn.can_fail then table.insert(fallible, fn) end
end
calls.follow { root = root, functions = fallible, takes_stack = true, report = report }
