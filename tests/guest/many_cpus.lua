-- A machine on which many CPUs could exist.

local needs = require "lib.needs"
local shell = require "lib.shell"
local tap = require "lib.tap"
local trace = require "lib.trace"

-- A state for each of 100,000 keys on one CPU takes the room of 50,000 on two.
tap.test("a histogram's rows take memory only on the CPUs that use them", function()
  needs "many-cpus"
  shell.write("rows.lua", [[
    local rows = map()
    probe("tracepoint:signal:signal_generate", function(e)
      if e.args.errno > 0 then rows[e.args.errno] = hist(e.args.errno) end
    end)
    finish(function() print(#rows) end)]])
  local run = trace.json("--strict rows.lua -- workload signals 100000", 600)
  tap.contains(run.out, "100000")
end)
tap.finish()
