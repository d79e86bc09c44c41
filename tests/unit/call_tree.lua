-- The tree of `tool graph`, where the kernel misses a return.

local tap = require "lib.tap"

local tree = dofile(os.getenv("SOURCE_DIR") .. "/lua/kprobe/calls/tree.lua")

-- `a:90` enters a at that frame, and `-a:90` leaves it. A call whose return was not seen ends in `?`.
local function build(steps)
  local calls, time = tree.new({ name = "root", start = 0, calls = {} }, {}), 0
  for sign, name, frame in steps:gmatch("(%-?)(%a+):(%d+)") do
    time = time + 1
    if sign == "" then
      tree.enter(calls, { name = name, frame = tonumber(frame), start = time, calls = {} })
    else
      tree.leave(calls, name, tonumber(frame), time, 0)
    end
  end
  tree.finish(calls, time + 1, 0)
  local function spell(call)
    local inner = {}
    for i, each in ipairs(call.calls) do
      inner[i] = spell(each)
    end
    return call.name .. (call.finish and "" or "?") .. (#inner > 0 and "(" .. table.concat(inner, " ") .. ")" or "")
  end
  return spell(calls.root)
end

for _, case in ipairs {
  { "a tail call is within its caller", "a:90 b:90 -b:90 -a:90", "root(a(b))" },
  { "a call after a missed return is its sibling", "a:90 x:50 -x:50 b:90 -b:90", "root(a?(x) b)" },
  { "a call further out ends those that were missed", "a:90 x:50 y:20 b:70 -b:70 -a:90", "root(a(x?(y?) b))" },
  { "a recursive function's return is matched by its frame", "a:90 a:50 -a:98", "root(a(a?))" },
  { "a return without an entry changes nothing", "-a:90 b:90 -b:90", "root(b)" },
} do
  tap.test(case[1], function() tap.equal(build(case[2]), case[3]) end)
end

tap.finish()
