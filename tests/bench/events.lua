-- The time that a tracer adds to each event.

local lab = require "bench.lab"
local shell = require "lib.shell"

local pid = lab.subject()
local untraced = math.huge
local TURNS = 4

local function program(statement) return ("tracepoint:kmem:kmem_cache_alloc /pid == %d/ { %s; }"):format(pid, statement) end

local function time_per_open(run)
  local nanoseconds, opens = run.err:match("measured ([%d.]+) ns for each of (%d+)")
  return tonumber(nanoseconds), tonumber(opens)
end

-- In the rows or the buckets of a map, or in perf's count.
local function events_seen(run)
  local total = 0
  for _, pattern in ipairs { "[%]}@]: (%d+)\n", "[%])]%s+(%d+) [|\xe2]", "%((%d+) samples", "(%d+),,kmem" } do
    for count in (run.out .. run.err):gmatch(pattern) do
      total = total + tonumber(count)
    end
  end
  return total
end

local counted = lab.run(lab.invocation(lab.ours, program("@ = count()"), lab.OPEN))
local events_per_open = math.floor(events_seen(counted) / select(2, time_per_open(counted)) + 0.5)

local function compare(statement, entrants, goal)
  local rows = lab.rounds(entrants, function(tracer)
    if tracer == lab.ours then untraced = math.min(untraced, (time_per_open(lab.run(lab.OPEN)))) end
    local run = lab.run(tracer.command or lab.invocation(tracer, program(tracer.statement or statement), lab.OPEN))
    local traced, opens = time_per_open(run)
    assert(events_seen(run) >= 0.99 * opens * events_per_open, tracer.name .. " missed events:\n" .. run.out .. run.err)
    return traced
  end, TURNS * lab.ROUNDS)
  lab.keep_fastest(rows)
  -- The fastest untraced batch is the baseline for all.
  for _, row in ipairs(rows) do
    for i, traced in ipairs(row) do
      row[i] = (traced - untraced) / events_per_open
    end
  end
  lab.report(("Time added to each event by `%s`; goal: %s"):format(statement, goal), "ns", rows)
end

local function with(list, ...) return table.move({ ... }, 1, select("#", ...), #list + 1, { table.unpack(list) }) end

local function perf(verb, options)
  return { name = lab.perf.name .. " " .. verb, is_peer = true,
    command = ("perf %s %s -e kmem:kmem_cache_alloc -p %d -- %s"):format(verb, options, pid, lab.OPEN) }
end

local uncached = { name = "kprobe-lua --unwinder kernel", program = "kprobe-lua --unwinder kernel" }
compare("@[kstack] = count()", with(lab.tracers, perf("record -g", "-N -m 8192"), uncached), "0.12")
compare("@ = count()", with(lab.tracers, perf("stat", "-x,")), "0.9")
compare("@[comm] = hist(args->bytes_alloc)", lab.tracers, "0.9")

shell.write("own.lua", [[reducer { name = "tally", values = 0, init = function() return { seen = 0 } end,
  update = function(s) s.seen = s.seen + 1 end, merge = function(a, b) a.seen = a.seen + b.seen end,
  result = function(s) return s.seen end }]])
local own = { name = "kprobe-lua, with a user's reducer", program = "kprobe-lua -r own.lua", statement = "@[comm] = tally()" }
compare("@[comm] = count()", { lab.ours, own }, "1")
