-- Stacks on the running kernel.

local needs = require "lib.needs"
local shell = require "lib.shell"
local tap = require "lib.tap"
local trace = require "lib.trace"

local function symbols(row) return trace.names(row.key[1]) end

local BOTH = "@[stack] = count(); @n = count();"
local MECHANISMS = {
  { "from a raw tracepoint", "rawtracepoint:kmem_cache_alloc { " .. BOTH .. " }" },
  { "under a large frame", "tracepoint:kmem/kmem_cache_alloc { @big[comm, comm, comm, comm, comm] = count(); " .. BOTH .. " }" },
  { "from fake regs", "tracepoint:kmem/kmem_cache_alloc /args->bytes_alloc > 0/ { " .. BOTH .. " }" },
}

for _, mechanism in ipairs(MECHANISMS) do
  for _, unwinder in ipairs { "auto", "check", "kernel" } do
    tap.test(("varied stacks %s add up, with --unwinder %s"):format(mechanism[1], unwinder), function()
      if unwinder ~= "kernel" then needs "cached-unwinder" end
      local run = trace.json(("--unwinder %s '%s' -- workload varied 300"):format(unwinder, mechanism[2]))
      local events, stacks = run.maps["@n"][1].value, run.summary.stacks
      assert(#run.maps["@"] > 30, "the workload has too few stacks")
      tap.equal(trace.total(run.maps["@"]), events, "the rows' total")
      tap.equal(stacks.cached + stacks.kernel, events, "stacks counted")
      tap.equal(stacks.mismatch + stacks.failed, 0, "mismatches and failures")
      local share = stacks.cached / events
      assert(unwinder == "kernel" and share == 0 or unwinder ~= "kernel" and share >= 0.95,
        ("%.3f came from the cache"):format(share))
      for _, row in ipairs(run.maps["@"]) do
        assert(symbols(row):find("^[%w_]*kmem_cache_alloc"), "plumbing is left in " .. symbols(row))
      end
    end)
  end
end

tap.test("the cache follows interrupts and stack switches", function()
  needs "cached-unwinder"
  local program = "t:irq:softirq_entry, t:timer:hrtimer_expire_entry, t:sched:sched_switch { " .. BOTH .. " }"
  local run = trace.json(("--unwinder check '%s' -- sh -c 'workload varied 300; workload spin 200'"):format(program))
  local seen = ""
  for _, row in ipairs(run.maps["@"]) do
    seen = seen .. symbols(row) .. "\n"
  end
  tap.contains(seen, "asm_sysvec")
  tap.contains(seen, "do_softirq")
  tap.equal(run.summary.stacks.mismatch, 0, "mismatches")
  assert(run.summary.stacks.kernel <= 2 * #run.maps["@"], "stacks that were not new went to the kernel")
end)

tap.test("a cached unwinder that is wrong turns itself off, and the stacks stay right", function()
  needs "orc"
  shell.write("sabotage.lua", [[
    local orc_table = require "kprobe.unwind.orc_table"
    function orc_table.decode() return orc_table.flags.LAST end]])
  local program = "'tracepoint:kmem/kmem_cache_alloc { @[stack] = count() }' -- workload opens 500"
  local sabotaged, right = trace.json("-r sabotage.lua " .. program), trace.json("--unwinder kernel " .. program)
  tap.equal(sabotaged.summary.stacks.mismatch, 1, "mismatches")
  tap.equal(sabotaged.summary.stacks.cached, 0, "stacks from the cache")
  tap.contains(sabotaged.err, "was turned off")
  local hottest = sabotaged.maps["@"][#sabotaged.maps["@"]]
  tap.equal(hottest.value, 500)
  tap.equal(symbols(hottest), symbols(right.maps["@"][#right.maps["@"]]))
end)

tap.test("a stack is the same key from two places in a handler", function()
  local run = trace.json(("'rt:sys_enter /arg1 >= %d/ { if (arg1 & 1) { @[stack]++ } else { @[stack]++ } }' "
    .. "--unwinder kernel --max-keys 1 -- workload calls 10"):format(trace.MARKED_CALL))
  tap.equal(#run.maps["@"], 1, "rows")
  tap.equal(run.maps["@"][1].value, 10)
end)

tap.test("--raw-stacks keeps the tracer's frames", function()
  local run = trace.json("--raw-stacks 'rawtracepoint:kmem_cache_alloc { @[stack] = count() }' -- workload opens 100")
  tap.contains(symbols(run.maps["@"][1]), "bpf_trace_run")
end)

tap.test("a bare statement samples at 99 Hz, and user mode is one row", function()
  local run = trace.json("'@[stack]=count(); @p[probe]=count()' -- workload spin 500")
  local rows, samples = run.maps["@"], run.maps["@p"][1]
  tap.equal(samples.key[1], "profile:hz:99")
  tap.equal(trace.total(rows), samples.value, "the rows' total")
  tap.equal(rows[#rows].key[1].user, true, "the hottest row is user mode")
  assert(rows[#rows].value >= 10, "too few samples")
  tap.equal(run.summary.stacks.failed, 0, "failures")
end)

tap.test("samples in the kernel show the running system call", function()
  local run = trace.json("'profile:hz:2000 { @[stack]=count() }' -- workload opens 200000")
  local through_open = 0
  for _, row in ipairs(run.maps["@"]) do
    through_open = through_open + (symbols(row):find("sys_openat2 ") and row.value or 0)
  end
  assert(through_open > trace.total(run.maps["@"]) // 10, "too few samples are in openat2")
end)
tap.test("stacks keep their frames when a long run moves them out of the kernel", function()
  shell.write("long.lua", [[
    local all, recent = map("all"), map()
    probe("profile:hz:3000", function(e) all[e.stack] = count() recent[e.stack] = count() end)
    every(0.02, function() drain(recent) if #all > 1500 then exit() end end)]])
  local run = trace.json("long.lua -- workload varied 1000000")
  assert(#run.maps["@all"] > 1500, "there were too few stacks")
  tap.equal(run.summary.stacks.failed, 0, "failed stacks")
  for _, row in ipairs(run.maps["@all"]) do
    assert(row.key[1].user or #row.key[1].stack > 0, trace.names(row.key[1]))
  end
end)
tap.finish()
