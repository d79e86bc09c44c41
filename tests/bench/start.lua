-- A whole run around /bin/true.

local lab = require "bench.lab"

local CALLS = "read write close lseek ioctl pread64 pwrite64 readv writev fsync fdatasync ftruncate fchdir fchmod fchown "
  .. "flock fcntl getdents64 newfstat fstatfs"

-- ply cannot name its command's pid, so it waits for an idle process, and has nothing to print.
local idle = lab.subject()

local function command(tracer, probes, statement)
  if tracer == lab.perf then
    local events = table.concat(probes, " -e "):gsub("tracepoint:", "")
    return ("sh -c 'perf record -q -N -g -e %s /bin/true && perf report --stdio --no-children'"):format(events)
  end
  local predicate = tracer == lab.ours and "" or ("/pid == %s/"):format(tracer == lab.ply and idle or "cpid")
  local clause = (" %s { %s; } "):format(predicate, statement)
  local program = table.concat(probes, clause) .. clause
  return tracer == lab.ours and ("kprobe-lua '%s' -- /bin/true"):format(program) or lab.invocation(tracer, program, "/bin/true")
end

local function compare(title, entrants, probes, statement, printed)
  local time, memory = lab.rounds(entrants, function(tracer)
    -- The kernel may still be detaching what the last tracer left to it.
    lab.run("sleep " .. 0.2 * #probes + 0.3)
    local seconds, megabytes, run = lab.time(command(tracer, probes, statement))
    assert(tracer == lab.ply or run.out:find(tracer == lab.perf and "Samples" or printed), tracer.name .. " printed nothing")
    return 1000 * seconds, megabytes
  end)
  lab.report(title, "ms", time)
  lab.report("Its peak memory", "MB", memory)
end

compare("`@[kstack] = count()` on one tracepoint; goal: 0.2 of ply, and 16 MB", { lab.perf, table.unpack(lab.tracers) },
  { "tracepoint:kmem:kmem_cache_alloc" }, "@[kstack] = count()", "\n +kmem_cache_alloc[%w_]*%+%d+\n")

local probes = {}
for call in CALLS:gmatch("%S+") do
  table.insert(probes, "tracepoint:syscalls:sys_enter_" .. call)
end
-- ply 2.4 aborts on a program with so many.
compare("`@[args->fd] = count()` on 20 tracepoints; goal: 0.1", { lab.perf, lab.ours, table.unpack(lab.bpftraces) }, probes,
  "@[args->fd] = count()", "@%[%d+%]: %d")
