-- How fast messages and rows reach a pipe.

local lab = require "bench.lab"

local pid = lab.subject()

local function tally(command, mark)
  local run = lab.run(("set -o pipefail; %s | meter tally '%s'"):format(command, mark))
  local lines, first, last = run.out:match("(%d+) lines from ([%d.]+) to ([%d.]+)")
  return tonumber(lines), tonumber(first), tonumber(last), run
end

local flood = ([[tracepoint:syscalls:sys_enter_getpgid /pid == %d/ { printf("> %%s %%d %%d\n", comm, pid, args->pid); }]])
  :format(pid)
local perf = ("sh -c 'perf record -q -N -e syscalls:sys_enter_getpgid -p %d -o - -- %s | perf script -F comm,pid,trace'")
  :format(pid, lab.FLOOD)
lab.report("`printf` events delivered; goal: 3", "thousand a second", lab.rounds({ lab.perf, table.unpack(lab.tracers) },
  function(tracer)
    local lines, first, last = tally(tracer == lab.perf and perf or lab.invocation(tracer, flood, lab.FLOOD),
      tracer == lab.perf and " " or ">")
    return lines / (last - first) / 1000
  end), math.max)

-- From the end of the command to the last row.
local function print_rows(tracer, key, rows)
  local program = ("tracepoint:signal:signal_generate /pid == cpid && args->errno > 0/ { @[%s] = count(); }"):format(key)
  local lines, _, last, run = tally("BPFTRACE_MAP_KEYS_MAX=131072 BPFTRACE_MAX_MAP_KEYS=131072 "
    .. lab.invocation(tracer, program, lab.METER .. " signal " .. rows), "@")
  assert(lines == rows, tracer.name .. " printed " .. lines .. " rows")
  return last - tonumber(run.err:match("until ([%d.]+)"))
end

for _, key in ipairs { "args->errno, kstack", "args->errno" } do
  lab.report(("Reading, naming and printing 100,000 rows of `@[%s]`; goal: 0.33"):format(key), "ms",
    lab.rounds({ lab.ours, table.unpack(lab.bpftraces) }, function(tracer)
      return 1000 * (print_rows(tracer, key, 100001) - print_rows(tracer, key, 1))
    end))
end
