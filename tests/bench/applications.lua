-- What `tool strace` costs the program that it watches, and how long a large flame graph takes to open.

local browse = require "lib.browse"
local lab = require "bench.lab"
local shell = require "lib.shell"

local WORK = ("%s time %s varied 2000"):format(lab.METER, lab.WORKLOAD)

local function seconds_under(tracer) return tonumber(lab.run(tracer .. " " .. WORK).err:match("took ([%d.]+) s")) end

lab.report("Time added to a varied workload, with every call printed; goal: 0.1", "ms", lab.rounds({
  { name = "tool strace", command = "kprobe-lua --strict tool strace -o calls --" },
  { name = "strace -f -T", command = "strace -f -T -o calls", is_peer = true },
}, function(tracer)
  local untraced, traced = math.huge, math.huge
  for _ = 1, 3 do
    untraced, traced = math.min(untraced, seconds_under ""), math.min(traced, seconds_under(tracer.command))
  end
  return 1000 * (traced - untraced)
end))

-- Each stack has 20 frames, of 5,000 functions. It shares some with the one before.
shell.write("stacks.lua", [[
  local m, path = map("samples"), {}
  math.randomseed(1)
  for i = 1, 100000 do
    for depth = i == 1 and 1 or 21 - math.min(19, math.floor(-4 * math.log(math.random())) + 1), 20 do
      path[21 - depth] = "some_module_function_" .. math.random(5000)
    end
    m[make_stack(path)] = sum(math.random(10))
  end
  print(m)
  exit()]])
lab.run("kprobe-lua stacks.lua -o large.html")
lab.report("Opening a flame graph of 100,000 stacks in Chromium; goal: 3,000 ms", "ms", lab.rounds({ { name = "kprobe-lua" } },
  function()
    local found = browse [[
      await open("large.html");
      await found(`all().length`);
      await found(`new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))`);]]
    assert(found[1] > 100, "it drew nothing")
    return found[2]
  end))
