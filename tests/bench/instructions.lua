-- The instructions that tracing adds to each event. This runs in a guest whose clock counts a nanosecond for each.

local shell = require "lib.shell"

local PROBES = { "tracepoint:kmem:kmem_cache_alloc", "kprobe:vfs_open", "fentry:vfs_open" }
local WORK = "meter opens 8"

shell.succeed "echo 1 >/proc/sys/net/core/bpf_jit_enable"

local function per_open(run)
  local instructions, opens = run.err:match("measured ([%d.]+) ns for each of (%d+)")
  return tonumber(instructions), tonumber(opens)
end

local untraced = per_open(shell.succeed(WORK))

local function added(options, probe, statement)
  local run, events = shell.succeed(("kprobe-lua %s '%s { %s }' -- %s"):format(options, probe, statement, WORK)), 0
  for count in run.out:gmatch(": (%d+)\n") do
    events = events + tonumber(count)
  end
  local traced, opens = per_open(run)
  assert(events >= opens, probe .. " missed events")
  return (traced - untraced) / (events // opens)
end

local function whole_run(options)
  local command = ("meter time kprobe-lua %s '%s { @[stack] = count() }' -- true"):format(options, PROBES[1])
  return 1000 * tonumber(shell.succeed(command).err:match("took ([%d.]+) s"))
end

print(("\nInstructions added to each event in %s; goal for the ratio: 0.4"):format(os.getenv("KPROBE_LUA_GUEST")))
print(("  %-12s %8s %8s %18s %6s"):format("", "count()", "stack", "--unwinder kernel", "ratio"))
for _, probe in ipairs(PROBES) do
  local cached, uncached = added("", probe, "@[stack] = count()"), added("--unwinder kernel", probe, "@[stack] = count()")
  print(("  %-12s %8.0f %8.0f %18.0f %6.2f"):format(probe:match("%a+"), added("", probe, "@ = count()"), cached, uncached,
    cached / uncached))
end
print(("  A whole run takes %.0f million, and %.0f with --unwinder kernel"):format(whole_run "", whole_run "--unwinder kernel"))
