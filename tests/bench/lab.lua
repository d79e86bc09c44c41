-- What the benchmarks share: the tracers, a subject for them, and the rounds. docs/performance.md gives the method.

local shell = require "lib.shell"

local lab = { ROUNDS = tonumber(os.getenv("ROUNDS") or "5") }

-- A directory with another build of kprobe-lua, which then takes the place of the peers.
local BASELINE = os.getenv("BASELINE")
local is_baselines_turn = false

function lab.run(command, seconds)
  local path = is_baselines_turn and ("PATH=%s:$PATH; "):format(shell.quote(BASELINE)) or ""
  return shell.succeed(shell.with_tracefs(path .. command), seconds or 900)
end

local function first_line(command) return lab.run(command).out:match("[^\n]*") end

lab.METER, lab.WORKLOAD = first_line("command -v meter"), first_line("command -v workload")
lab.OPEN, lab.FLOOD = lab.METER .. " ask requests answers o", lab.METER .. " ask requests answers f"

function lab.peer(program, dialect)
  local version = first_line(program .. " --version"):match("^%a+ %a*%s?(%d+%.%d+)")
  return { name = dialect .. " " .. (version or "2.4"), program = program, dialect = dialect, is_peer = true }
end

local trixie = first_line(shell.quote(os.getenv("SOURCE_DIR") .. "/tests/lib/peers.sh"))
lab.ours = { name = "kprobe-lua", program = "kprobe-lua", dialect = "bpftrace" }
local newest = first_line(shell.quote(os.getenv("SOURCE_DIR") .. "/tests/bench/newest_bpftrace.sh"))
lab.bpftraces = {
  lab.peer("bpftrace", "bpftrace"),
  lab.peer(shell.quote(trixie .. "/bpftrace"), "bpftrace"),
  lab.peer(shell.quote(newest), "bpftrace"),
}
lab.ply, lab.perf = lab.peer(shell.quote(trixie .. "/ply"), "ply"), lab.peer("perf", "perf")
lab.tracers = { lab.ours, lab.bpftraces[1], lab.bpftraces[2], lab.bpftraces[3], lab.ply }

-- The command line that runs a program in bpftrace's language, and then `command` once that has attached.
function lab.invocation(tracer, program, command)
  if tracer.dialect == "ply" then
    program = program:gsub("(tracepoint:[%w_]+):", "%1/"):gsub("args%->", "data->")
      :gsub("kstack", "stack"):gsub("hist%(", "quantize("):gsub("@ =", "@[0] =")
  end
  local flag = tracer.dialect == "ply" and "-k " or "-e "
  return ("%s -c %s %s%s"):format(tracer.program, shell.quote(command), flag, shell.quote(program))
end

-- Its pid. It ends when the benchmark does.
function lab.subject()
  local pid = tonumber(first_line("mkfifo requests answers; meter serve requests answers >/dev/null 2>&1 & echo $!"))
  lab.cleanup = setmetatable({}, { __gc = function() os.execute("kill " .. pid) end })
  return pid
end

-- Seconds, MB, and the run.
function lab.time(command)
  local run = lab.run("meter time " .. command)
  local seconds, kibibytes = run.err:match("took ([%d.]+) s and (%d+) KiB[^\n]*\n$")
  return tonumber(seconds), tonumber(kibibytes) * 1024 / 1e6, run
end

-- Each of our own entrants, and then the same for the baseline. The first of those is the one peer.
local function beside_baseline(entrants)
  local paired = {}
  for _, entrant in ipairs(entrants) do
    if not entrant.is_peer then
      local is_first = #paired == 0
      table.insert(paired, entrant)
      table.insert(paired, { name = entrant.name .. ", baseline", is_peer = is_first, stands_for = entrant })
    end
  end
  return paired
end

-- The entrants take turns. Gives a list of { name, is_peer, figure... } for each figure that `sample` returns.
function lab.rounds(entrants, sample, rounds)
  local series = {}
  if BASELINE then entrants = beside_baseline(entrants) end
  for _ = 1, rounds or lab.ROUNDS do
    for place, entrant in ipairs(entrants) do
      is_baselines_turn = entrant.stands_for ~= nil
      for i, figure in ipairs { sample(entrant.stands_for or entrant) } do
        series[i] = series[i] or {}
        series[i][place] = series[i][place] or { name = entrant.name, is_peer = entrant.is_peer }
        table.insert(series[i][place], figure)
      end
    end
  end
  is_baselines_turn = false
  return table.unpack(series)
end

-- Noise only ever adds time, and on a shared machine it lasts for seconds. So a round is the fastest of turns that lie
-- far apart.
function lab.keep_fastest(rows)
  for _, row in ipairs(rows) do
    for i = #row, lab.ROUNDS + 1, -1 do
      row[i - lab.ROUNDS] = math.min(row[i - lab.ROUNDS], table.remove(row))
    end
  end
end

function lab.median(figures)
  table.sort(figures)
  return figures[(#figures + 1) // 2]
end

-- The ratios are to the best peer, or without one to the first row. `best` is math.min unless given.
function lab.report(title, unit, rows, best)
  local base
  for _, row in ipairs(rows) do
    if row.is_peer then base = (best or math.min)(base or lab.median(row), lab.median(row)) end
  end
  print("\n" .. title)
  for _, row in ipairs(rows) do
    local middle = lab.median(row)
    local form = middle < 100 and "%.3g" or "%.0f"
    local figures = (form .. " %s (" .. form .. " to " .. form .. ")"):format(middle, unit, row[1], row[#row])
    print(("  %-44s %-34s %6.2f"):format(row.name, figures, middle / (base or lab.median(rows[1]))))
  end
  io.stdout:flush()
end

return lab
