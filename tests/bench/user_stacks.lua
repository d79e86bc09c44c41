-- What a user stack costs: for each event, and for a whole run.

local lab = require "bench.lab"
local shell = require "lib.shell"

local DEPTH, TURNS = 24, 3

-- The same subject, built without and with frame pointers.
---@param name string
---@param flag string
---@return { pid: integer, ask: string, untraced: number }
local function subject(name, flag)
  lab.run(("cc -O2 -D_GNU_SOURCE %s -o %s %s/tests/bench/meter.c"):format(flag, name, shell.quote(os.getenv("SOURCE_DIR"))))
  local fifos = ("%s.requests %s.answers"):format(name, name)
  local pid = tonumber(lab.run(("mkfifo %s; ./%s serve %s >/dev/null 2>&1 & echo $!"):format(fifos, name, fifos)).out)
  return setmetatable({ pid = pid, ask = ("%s ask %s d"):format(lab.METER, fifos), untraced = math.huge },
    { __gc = function() os.execute("kill " .. pid) end })
end

local without, with = subject("without", "-fomit-frame-pointer"), subject("with", "-fno-omit-frame-pointer")

---@param tracer table
---@param target table a subject
---@param extra? { name: string?, options: string?, stack: string? }
---@return table
local function entrant(tracer, target, extra)
  extra = extra or {}
  local program = ("tracepoint:syscalls:sys_enter_getpgid /pid == %d/ { @[%s] = count(); }")
    :format(target.pid, extra.stack or "ustack")
  local invoked = { program = ("%s %s"):format(tracer.program, extra.options or ""), dialect = tracer.dialect }
  return { name = tracer.name .. (extra.name or ""), is_peer = tracer.is_peer, subject = target,
    command = lab.invocation(invoked, program, target.ask) }
end

---@param run table
---@return number nanoseconds
---@return number calls
local function time_per_call(run)
  local nanoseconds, calls = run.err:match("measured ([%d.]+) ns for each of (%d+)")
  return assert(tonumber(nanoseconds)), assert(tonumber(calls))
end

-- A tracer that does less must not look faster, so nearly every event must have come with all of its frames.
---@param out string
---@return integer
local function whole_stacks(out)
  local total = 0
  for frames, count in out:gmatch("@%[(.-)%]: (%d+)\n") do
    if select(2, frames:gsub("descend", "")) >= DEPTH - 1 then total = total + tonumber(count) end
  end
  return total
end

---@param title string
---@param entrants table[]
local function compare(title, entrants)
  local rows = lab.rounds(entrants, function(each)
    each.subject.untraced = math.min(each.subject.untraced, (time_per_call(lab.run(each.subject.ask))))
    local run = lab.run(each.command)
    local traced, calls = time_per_call(run)
    assert(whole_stacks(run.out) >= 0.99 * calls, each.name .. " missed events or frames:\n" .. run.out .. run.err)
    return traced
  end, TURNS * lab.ROUNDS)
  lab.keep_fastest(rows)
  for _, row in ipairs(rows) do
    for i, traced in ipairs(row) do
      row[i] = traced - math.min(without.untraced, with.untraced)
    end
  end
  lab.report(title, "ns", rows)
end

local newest = lab.bpftraces[3]
local ours = entrant(lab.ours, without, { name = ", no frame pointers" })

compare(("Time added by `@[ustack] = count()`, %d frames deep; the peers have frame pointers; goal: 0.5"):format(DEPTH), {
  ours,
  entrant(lab.ours, with, { name = " --user-unwinder fp", options = "--user-unwinder fp" }),
  entrant(lab.bpftraces[1], with), entrant(lab.bpftraces[2], with), entrant(newest, with),
})
compare("The same, and no tracer has frame pointers; goal: 0.1", {
  ours,
  entrant(newest, without, { name = ", dw_ustack", options = "--dwarf-pid " .. without.pid, stack = "dw_ustack" }),
})

local time, memory = lab.rounds({
  { name = "kprobe-lua tool profile", options = "" },
  { name = "kprobe-lua tool profile stacks=kernel", options = "stacks=kernel", is_peer = not os.getenv("BASELINE") },
}, function(each)
  lab.run("sleep 0.3")
  local seconds, megabytes = lab.time(("kprobe-lua tool profile %s -- /bin/true"):format(each.options))
  return 1000 * seconds, megabytes
end)
lab.report("`tool profile -- /bin/true`; goal: 2, and 24 MB", "ms", time)
lab.report("Its peak memory", "MB", memory)
