-- Stacks, against what the guest's own kernel says: kallsyms, and ftrace's stack traces.

local needs = require "lib.needs"
local shell = require "lib.shell"
local tap = require "lib.tap"
local trace = require "lib.trace"

local KMEM = "'tracepoint:kmem/kmem_cache_alloc { @[stack]=count(); }'"
local GUEST = os.getenv("KPROBE_LUA_GUEST")

local symbols, has_symbol
local function read_symbols()
  symbols, has_symbol = {}, {}
  for address, name in shell.read("/proc/kallsyms"):gmatch("(%x+) %a (%S+)") do
    symbols[name] = tonumber(address, 16)
    has_symbol[symbols[name] .. name] = true
  end
end

-- A sample can also land in code that the kernel made at run time, outside its text.
local function check_names(rows, may_leave_text)
  if not symbols then read_symbols() end
  for _, row in ipairs(rows) do
    for _, frame in ipairs(row.key[1].stack) do
      local address = tonumber(frame.addr)
      local is_excused = may_leave_text and not math.ult(address - symbols._stext, symbols._etext - symbols._stext)
      assert(is_excused or frame.symbol and has_symbol[address - frame.offset .. frame.symbol],
        frame.addr .. " is misnamed in " .. trace.names(row.key[1]))
    end
  end
end

tap.test("the kmem one-liner's stacks begin at the traced function, once, and every frame has its name", function()
  needs "fake-stacks"
  for _, program in ipairs { KMEM, "'rawtracepoint:kmem_cache_alloc { @[stack]=count(); }'" } do
    local run = trace.json(program .. " -- workload varied 3")
    assert(#run.maps["@"] > 20, "the workload has too few stacks")
    for _, row in ipairs(run.maps["@"]) do
      local frames = trace.frames(row.key[1])
      -- riscv's unwinder does not leave the interrupt's own stack.
      local is_cut = GUEST:find("^riscv") and frames[#frames]:find("^call_on_irq_stack")
      assert(frames[1]:find("^kmem_cache_alloc") and frames[1] ~= frames[2] and not row.key[1].truncated == not is_cut,
        "this is not clean: " .. table.concat(frames, " "))
    end
    check_names(run.maps["@"])
    tap.equal(run.summary.stacks.failed, 0, "failures")
  end
end)

tap.test("they are the stacks that ftrace gives, frame for frame, while it is attached too", function()
  needs "fake-stacks"
  local run = shell.run([[mount -t tracefs none /sys/kernel/tracing; cd /sys/kernel/tracing; echo sym-offset >trace_options
    echo 'stacktrace if comm == "workload"' >events/kmem/kmem_cache_alloc/trigger
    kprobe-lua -f json ]] .. KMEM .. [[ -- workload opens 50
    echo '!stacktrace' >events/kmem/kmem_cache_alloc/trigger; cat trace; echo >trace; cd /; umount /sys/kernel/tracing]])
  tap.equal(run.err, "", "error output")
  local theirs = run.out:gsub("\n => (%S-)%+0x(%x+)/%S+", function(name, offset)
    return " " .. name .. "+" .. tonumber(offset, 16)
  end)
  local hot = 0
  for _, row in ipairs(require("dkjson").decode(run.out:match("[^\n]+")).rows) do
    if row.value == 50 then
      hot = hot + 1
      -- ftrace skips a fixed number of frames, which on s390x takes the traced function too.
      local ours = table.concat(trace.frames(row.key[1]), " ", GUEST:find("^s390x") and 2 or 1)
      assert(theirs:find(" " .. ours .. "\n", 1, true), ours .. "\nis not in\n" .. theirs:sub(-3000))
    end
  end
  assert(hot >= 2, "too few stacks were compared")
end)

tap.test("a kernel without fake regs says so, and never shows a number", function()
  needs "mips64"
  for _, probe in ipairs { "tracepoint:kmem/kmem_cache_alloc", "rawtracepoint:kmem_cache_alloc", "software:cs:1" } do
    local run = shell.run(("kprobe-lua '%s { @[stack]=count(); }' -- workload naps 20"):format(probe))
    tap.equal(run.out:gsub("%d+\n", "N\n"), "@[\n    <no stack: this mips64 kernel makes no fake registers to unwind a "
      .. "tracepoint from; no version of Linux has them, so use a kprobe>\n]: N\n\n")
  end
end)

tap.test("--raw-stacks shows what the corrections removed", function()
  local run = trace.json("--raw-stacks " .. KMEM .. " -- workload opens 20")
  local frames = trace.frames(run.maps["@"][#run.maps["@"]].key[1])
  local walk
  for _, variant in ipairs(require("dkjson").decode(shell.run("kprobe-lua arch -f json").out).fake_regs) do
    walk = variant.running and variant.walk or walk
  end
  tap.equal(#frames > 1 and frames[1] == frames[2], walk == "doubled", "whether the first frame is doubled, with " .. walk)
  tap.equal(#frames <= 2, walk == "lost" or walk == "absent", "whether the walk was lost")
end)

tap.test("a kernel that cannot unwind from fake regs says so, and prints no junk", function()
  needs "arm"
  local run = shell.run("kprobe-lua " .. KMEM .. " -- workload opens 20")
  tap.equal(run.out:gsub("%d+\n", "N\n"), "@[\n    <no stack: this arm kernel cannot unwind from a tracepoint's fake registers; "
    .. "use a kprobe, or a kernel with CONFIG_UNWINDER_FRAME_POINTER>\n]: N\n\n")
  tap.contains(run.err, "could not be captured")
end)

-- These cover the prologue, where the frame is half built and the return address may be signed.
tap.test("a kprobe has the same callers at each instruction of a function's start", function()
  needs "prologue-stacks"
  local ALIGNMENTS = { x86_64 = 1, arm64 = 4, riscv64 = 2, s390x = 2 }
  local step = ALIGNMENTS[GUEST:match("[^-]+")]
  local entry = trace.json("'kprobe:vfs_write { @[stack] = count() }' -- workload files 1").maps["@"]
  local callers, compared = table.concat(trace.frames(entry[1].key[1]), " ", 2), 0
  -- s390x moves sp one or two instructions before it links the new frame, and nothing can unwind then.
  local astray, allowed = 0, GUEST:find("^s390x") and 2 or 0
  for offset = step, (step == 1 and 10 or 12) * step, step do
    local run = shell.run(("kprobe-lua -f json 'kprobe:vfs_write+%d { @[stack] = count() }' -- workload files 1"):format(offset))
    if run.status == 0 then
      local stack = require("dkjson").decode(run.out).rows[1].key[1]
      local found = table.concat(trace.frames(stack), " ", 2)
      astray = astray + (found == callers and 0 or 1)
      assert(astray <= allowed, ("at +%d the callers are %s, and not %s"):format(offset, found, callers))
      compared = compared + 1
    else
      tap.contains(run.err, "must be the start of an instruction")
    end
  end
  assert(compared >= 2, "too few offsets were probed")
end)

tap.test("every frame of a profile has its name", function()
  local run = trace.json("'profile:hz:499 { @[stack] = count() }' -- workload varied 40")
  assert(#run.maps["@"] > 5, "there are too few samples")
  check_names(run.maps["@"], true)
end)

tap.test("a sample in a BPF program names it", function()
  needs "jit-symbols"
  shell.write("busy.lua", [[
    local m, sink = map("m"), map()
    probe("rawtracepoint:sys_enter", function(e)
      local n = e.arg1
      for _ = 1, 200 do n = n * 3 ~ n >> 7 end
      sink[{}] = sum(n)
    end)
    probe("profile:hz:999", function(e) m[{ e.func, e.stack }] = count() end)]])
  local seen = false
  for _, row in ipairs(trace.json("busy.lua -- workload opens 3000").maps["@m"]) do
    if row.key[1]:find("^bpf_prog_%x+_") then
      seen = true
      tap.equal(row.key[2].stack[1].symbol, row.key[1])
      tap.equal(row.key[2].stack[1].module, "bpf")
    end
  end
  assert(seen, "no sample has the name of a BPF program")
end)
tap.finish()
