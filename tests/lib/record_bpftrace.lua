-- Usage: record_bpftrace.lua [PART PARTS] >new.jsonl
-- Prints tests/data/bpftrace/printed.jsonl, and runs Debian testing's bpftrace on each program that is not in it yet.

local json = require "dkjson"
local programs = require "lib.bpftrace_programs"
local shell = require "lib.shell"

local bpftrace = shell.succeed("$SOURCE_DIR/tests/bench/newest_bpftrace.sh", 1800).out:match "[^\n]+"
local part, parts = tonumber(arg[1] or 1), tonumber(arg[2] or 1)
local recorded, count = programs.recorded(), 0

local function record(line)
  local entry = { program = line }
  for _, way in ipairs(programs.WAYS) do
    local run = programs.run(bpftrace, line, way, shell.with_tracefs)
    if run.status ~= 0 and run.out == "" then return io.stderr:write("bpftrace refuses: ", line, "\n", run.err) and nil end
    entry[way], entry.status = run.out, run.status ~= 0 and run.status or nil
  end
  return entry
end

for _, section in ipairs(programs.read()) do
  for _, line in ipairs(section) do
    count = count + 1
    local entry = count % parts == part % parts and (recorded[line] or record(line))
    if entry then print(json.encode(entry, { keyorder = { "program", "status", table.unpack(programs.WAYS) } })) end
  end
end
