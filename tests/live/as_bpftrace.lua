-- Through a link called `bpftrace`, each program of tests/data/bpftrace prints what bpftrace 0.27 printed.

local json = require "dkjson"
local programs = require "lib.bpftrace_programs"
local shell = require "lib.shell"
local tap = require "lib.tap"

local recorded = programs.recorded()
shell.succeed 'ln -s "$(command -v kprobe-lua)" bpftrace'

-- In JSON, bpftrace has a map's keys in the order of the kernel's hash table. So they are sorted, and the length counts too.
local function without_key_order(output)
  return (output:gsub('{"type": "%a+", "data": {"@[^\n]*', function(line) return #line .. tap.spell(json.decode(line)) end))
end

local count = 0
for _, section in ipairs(programs.read()) do
  count = count + #section
  tap.test(("%s: %d programs print what bpftrace prints"):format(section.title, #section), function()
    tap.needs_root()
    local wrong = {}
    for _, line in ipairs(section) do
      local wanted = assert(recorded[line], "tests/lib/record_bpftrace.lua has not recorded " .. line)
      for _, way in ipairs(programs.WAYS) do
        local run = programs.run("./bpftrace", line, way)
        if run.status ~= (wanted.status or 0) or without_key_order(run.out) ~= without_key_order(wanted[way]) then
          wrong[#wrong + 1] = ("%s (%s, status %d)\n  got    %s\n  wanted %s\n%s"):format(line, way, run.status,
            json.encode(run.out), json.encode(wanted[way]), run.err:gsub("Attached.-\n", ""))
          break
        end
      end
    end
    assert(not wrong[1], "\n" .. table.concat(wrong))
  end)
end
tap.test("they are at least 300", function() assert(count >= 300, count) end)
tap.finish()
