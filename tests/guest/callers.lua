-- A sample's caller, against the kernel's own code and against ftrace.

local needs = require "lib.needs"
local shell = require "lib.shell"
local tap = require "lib.tap"
local trace = require "lib.trace"

shell.write("work", "dd if=/dev/zero of=/dev/null bs=64 count=$((2000 * $1)) 2>&-; workload varied $1")

-- For each function, the starts of those that ftrace saw it call.
local function calls_by_ftrace(code)
  local run = shell.succeed([[mount -t tracefs none /sys/kernel/tracing; T=/sys/kernel/tracing
    echo 8192 >$T/buffer_size_kb; echo raw >$T/trace_options; echo nocontext-info >$T/trace_options
    echo function >$T/current_tracer; sh work 1; echo 0 >$T/tracing_on
    awk '!seen[$0]++' $T/trace
    echo nop >$T/current_tracer; echo 1 >$T/tracing_on; echo noraw >$T/trace_options; echo context-info >$T/trace_options
    umount $T]], 600)
  local callees, was_seen = {}, {}
  for callee, caller in run.out:gmatch("(ff%x+) (ff%x+)") do
    callee, caller = code.function_at(tonumber(callee, 16)), code.function_at(tonumber(caller, 16) - 1)
    callees[caller] = callees[caller] or {}
    callees[caller][callee], was_seen[callee] = true, true
  end
  return callees, was_seen
end

local function build_judge()
  local code = require "lib.kernel_code"
  local callees, was_seen = calls_by_ftrace(code)

  return function(address, return_address)
    local callee, target = code.function_at(address), code.called_before(return_address)
    local is_through_thunk = target and code.name(target):find("^__x86_indirect")
    if target and code.leads_to(code.function_at(target), callee, 3) then return true end
    if target and not is_through_thunk then return false end
    -- The call is indirect. ftrace cannot see some functions, and those must not belong below one that it did see.
    local is_further_down = false
    for seen in pairs(callees[code.function_at(return_address - 1)] or {}) do
      if code.leads_to(seen, callee, 2) then return true end
      is_further_down = is_further_down or code.transfers(seen)[callee]
    end
    return not was_seen[callee] and not is_further_down
  end
end

-- Of the samples that have two frames in the kernel's own code.
local function share_of_real_calls(is_real, options)
  local real, all, others = 0, 0, {}
  for _, row in ipairs(trace.json(options .. " 'profile:hz:1999 { @[stack] = count() }' -- sh work 40").maps["@"]) do
    local first, second = table.unpack(row.key[1].stack or {})
    if second and first.symbol and not first.module then
      all = all + row.value
      if is_real(tonumber(first.addr), tonumber(second.addr)) then
        real = real + row.value
      else
        others[#others + 1] = ("%d of %s"):format(row.value, table.concat(trace.frames(row.key[1]), " ", 1, 2))
      end
    end
  end
  assert(all >= 300, "there are too few samples")
  print(("# %d of %d samples have a real call, with the options '%s'"):format(real, all, options))
  return real / all, table.concat(others, "\n")
end

tap.test("99% of a profile's first two frames are a real call, which is not so of the kernel's own", function()
  needs "frame-pointers"
  local is_real = build_judge()
  local share, others = share_of_real_calls(is_real, "")
  assert(share >= 0.99, others)
  assert(share_of_real_calls(is_real, "--raw-stacks") < 0.99, "the test cannot see a missing caller")
end)

local function only_stack(program)
  local rows = trace.json(("'%s { @[stack] = count() }' -- workload files 3"):format(program)).maps["@"]
  tap.equal(#rows, 1, "stacks of " .. program)
  return trace.names(rows[1].key[1])
end

tap.test("every kind of probe on a function has the callers that its kprobe has, whatever else is attached", function()
  needs "trampolines"
  local wanted = only_stack "kprobe:vfs_write"
  tap.equal(wanted:match("%S+ %S+"), "vfs_write ksys_write")
  for _, program in ipairs { "kprobe:vfs_writ*", "fentry:vfs_write", "fexit:vfs_write", "fentry:vfs_write, fexit:vfs_write",
    "fexit:ksys_write { @n = count() } fentry:vfs_write" } do
    tap.equal(only_stack(program), wanted, program)
  end
  for _, program in ipairs { "kretprobe:vfs_write", "kretprobe:vfs_writ*" } do
    tap.equal("vfs_write " .. only_stack(program), wanted, program)
  end
end)

tap.test("doctor finds those callers too", function()
  needs "trampolines"
  local report = shell.succeed("kprobe-lua doctor").out
  for _, type in ipairs { "kprobe", "fentry", "fexit" } do
    assert(report:find("\n" .. type .. " stack +ok +vfs_write, ksys_write, "), report)
  end
end)

tap.test("a system call's tracepoint does not begin in perf's own functions", function()
  needs "fake-stacks"
  for _, row in ipairs(trace.json("'t:syscalls:sys_*_write { @[stack] = count() }' -- workload files 3").maps["@"]) do
    assert(not trace.names(row.key[1]):find("perf_"), trace.names(row.key[1]))
  end
end)
tap.finish()
