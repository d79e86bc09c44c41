-- Measures kprobe-lua beside bpftrace and ply. docs/performance.md gives the method.

local median = require "bench.median"
local shell = require "lib.shell"

local ROUNDS = tonumber(os.getenv("ROUNDS") or "7")
local GOAL = 0.25
local MEASURE = shell.run("command -v workload").out:gsub("\n", "") .. " measure requests answers"

local function succeed(command) return shell.succeed(command, 900) end

local function find_tracers()
  local tracers = {
    { name = "kprobe-lua", command = "kprobe-lua", stack = "stack" },
    { name = "kprobe-lua --unwinder kernel", command = "kprobe-lua --unwinder kernel", stack = "stack" },
  }
  local function add_peer(name, program, is_ply)
    local version = succeed(program .. " --version").out:match("^%a+ v?(%d+%.%d+)")
    tracers[#tracers + 1] = { name = version and name .. " " .. version or name, command = program,
      is_peer = true, is_ply = is_ply, stack = is_ply and "stack" or "kstack" }
  end
  if shell.has("bpftrace") then add_peer("bpftrace", "bpftrace") end
  local unpacked = shell.run(shell.quote(arg[1]), 900)
  io.stderr:write(unpacked.err)
  if unpacked.status == 0 then
    local folder = unpacked.out:gsub("\n", "")
    add_peer("bpftrace", shell.quote(folder .. "/bpftrace"))
    add_peer("ply (Debian 13)", shell.quote(folder .. "/ply"), true)
  end
  assert(#tracers > 2, "there is no peer to compare with: install bpftrace and mmdebstrap")
  return tracers
end

-- Every tracer gets the same predicate, and runs `command` once it has attached.
local function invocation(tracer, pid, statement, command)
  local program = ("tracepoint:kmem%skmem_cache_alloc /pid == %d/ { %s; }"):format(tracer.is_ply and "/" or ":", pid, statement)
  return ("%s -c %s %s%s"):format(tracer.command, shell.quote(command), tracer.is_ply and "" or "-e ", shell.quote(program))
end

local function time_per_open(output)
  local nanoseconds, opens = output:match("measured ([%d.]+) ns for each of (%d+)")
  return tonumber(nanoseconds), tonumber(opens)
end

-- A tracer that saw nothing would look fast.
local function events_seen(output)
  local total = 0
  for count in output:gmatch("[%]}@]: (%d+)") do
    total = total + tonumber(count)
  end
  return total
end

-- Noise only ever adds time, so the fastest untraced measurement is the baseline for all.
local untraced = math.huge

local function sample(tracer, pid, events_per_open)
  local statement = ("@[%s] = count()"):format(tracer.stack)
  local output = succeed(shell.with_tracefs(invocation(tracer, pid, statement, MEASURE))).out
  local traced, opens = time_per_open(output)
  assert(events_seen(output) >= 0.99 * opens * events_per_open, tracer.name .. " missed the events:\n" .. output)
  table.insert(tracer.traced, traced)

  -- The subject opens a file while the tracer runs, so there are stacks to name.
  local brief = invocation(tracer, pid, statement, "/bin/cp poke requests")
  local timed = succeed(shell.with_tracefs("TIMEFORMAT='took %R'; time " .. brief))
  table.insert(tracer.whole, 1000 * tonumber(timed.err:match("took ([%d.]+)")))
end

local function report(title, unit, tracers, field)
  local best = math.huge
  for _, tracer in ipairs(tracers) do
    if tracer.is_peer then best = math.min(best, (median(tracer[field]))) end
  end
  print(("\n%-32s %10s %16s %14s"):format(title, "median", "range", "to best peer"))
  for _, tracer in ipairs(tracers) do
    local middle, least, most = median(tracer[field])
    local range = ("%.0f to %.0f"):format(least, most)
    print(("%-32s %7.0f %s %16s %14.2f"):format(tracer.name, middle, unit, range, middle / best))
  end
  return median(tracers[1][field]) / best
end

local tracers = find_tracers()
shell.write("poke", "p")
local pid = tonumber(succeed("mkfifo requests answers; workload serve requests answers >/dev/null 2>&1 & echo $!").out)
local _ <close> = setmetatable({}, { __close = function() os.execute("kill " .. pid) end })

local counted = succeed(invocation(tracers[1], pid, "@ = count()", MEASURE)).out
local events_per_open = math.floor(events_seen(counted) / select(2, time_per_open(counted)) + 0.5)
print(("@[stack]=count() on kmem:kmem_cache_alloc, %d events an open, %d rounds, Linux %s"):format(
  events_per_open, ROUNDS, succeed("uname -rm").out:gsub("\n", "")))
for _, tracer in ipairs(tracers) do
  tracer.traced, tracer.added, tracer.whole = {}, {}, {}
end
for _ = 1, ROUNDS do
  untraced = math.min(untraced, (time_per_open(succeed(MEASURE).out)))
  for _, tracer in ipairs(tracers) do
    sample(tracer, pid, events_per_open)
  end
end

for _, tracer in ipairs(tracers) do
  for i, traced in ipairs(tracer.traced) do
    tracer.added[i] = (traced - untraced) / events_per_open
  end
end

local ratio = report("Time added to each event", "ns", tracers, "added")
report("A brief run, start to exit", "ms", tracers, "whole")
print(("\nkprobe-lua adds %.2f of what the best peer adds; the goal is at most %.2f."):format(ratio, GOAL))
