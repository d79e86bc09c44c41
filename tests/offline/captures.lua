-- Real perf.data files of five architectures, against what each guest's own `perf script` printed.

local shell = require "lib.shell"
local tap = require "lib.tap"
local trace = require "lib.trace"

local DATA = os.getenv("SOURCE_DIR") .. "/tests/data/captures/"
local RISCV = "epc ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6"

-- Where perf takes a label or a marker for a function, or names a return address after the next one.
local CORRECTED = {
  ["^%.L0"] = "^[%a_]",
  ["^__noinstr_text_start"] = "^__do_pgm_check",
  ["^pid_child_should_wake%+0x0"] = "^__riscv_sys_exit_group",
}

local CAPTURES = {
  { "x86_64-kmem", "x86_64.kallsyms", faked = "ip sp cs" },
  { "x86_64-kmem", "x86_64.System.map", faked = "ip sp cs", lacks_modules = true },
  { "x86_64-second-boot", "x86_64.System.map", faked = "ip sp cs", lacks_modules = true },
  { "x86_64-second-boot", "x86_64.kallsyms", faked = "ip sp cs" },
  { "arm64-kmem", "arm64.kallsyms", faked = "pc sp x29", plumbing = 2 },
  { "arm64-clock", "arm64.kallsyms", lacks_modules = true },
  { "riscv64-kmem", "riscv64.kallsyms", faked = "epc sp s0", plumbing = 2, registers = RISCV },
  { "s390x-kmem", "s390x.kallsyms", faked = "pc r15", plumbing = 1 },
  { "arm-kmem", "arm.kallsyms", faked = "pc sp fp", error = "EOPNOTSUPP" },
}

local function read_script(capture)
  local samples = {}
  for line in shell.read(DATA .. capture[1] .. ".script"):gmatch("[^\n]+") do
    local sample = samples[#samples]
    if line:find("^\t") then
      table.insert(sample.frames, { line:match("(%x+) (.*)") })
    elseif line:find("^ ABI") then
      local own_names = (capture.registers or ""):gmatch("%S+")
      for name, value in line:gmatch(" (%w+):(0x%x+)") do
        name = own_names() or name:lower():gsub("^mask$", "psw.mask")
        if not name:find("^fp%d") and name ~= "vg" then sample.registers[name] = tonumber(value) end
      end
    else
      samples[#samples + 1] = { task = line:match("^%S+ %d+"), frames = {}, registers = {} }
    end
  end
  return samples
end

local function replay(capture, options, handler)
  shell.write("each.lua", ([[
    local samples, count = map("samples"), map()
    probe("sample", function(e)
      count[{}] = (count[{}] or 0) + 1
      local number = count[{}] or 0
      %s
    end)]]):format(handler))
  return trace.offline(("-i %s.data --symbols %s %s each.lua"):format(DATA .. capture[1], DATA .. capture[2], options))
end

local function in_order(run)
  table.sort(run.maps["@samples"], function(a, b) return a.key[1] < b.key[1] end)
  return run.maps["@samples"]
end

local function check_name(capture, frame, theirs)
  local ours = frame.symbol and ("%s+0x%x"):format(frame.symbol, frame.offset) or "[unknown]"
  if capture.lacks_modules and frame.module then return tap.equal(ours, "[unknown]") end
  for wrong, right in pairs(CORRECTED) do
    if theirs:find(wrong) then return assert(ours:find(right) and not ours:find("+0x0$"), ours .. " for " .. theirs) end
  end
  tap.equal(ours, theirs)
end

local STACKS = "samples[{ number, e.comm, e.tid, e.stack, e.ustack }] = 1"

for _, capture in ipairs(CAPTURES) do
  local title, samples = capture[1] .. " with " .. capture[2], read_script(capture)

  tap.test(title .. ": the samples, their tasks and their raw frames are perf's", function()
    local rows = in_order(replay(capture, "--raw-stacks", STACKS))
    tap.equal(#rows, #samples, "samples")
    for i, sample in ipairs(samples) do
      local _, comm, tid, kernel, user = table.unpack(rows[i].key)
      tap.equal(comm .. " " .. tid, sample.task)
      for depth, frame in ipairs(kernel.stack) do
        tap.equal(frame.addr, "0x" .. sample.frames[depth][1])
        check_name(capture, frame, sample.frames[depth][2])
      end
      -- perf shows a user frame as an offset into its file, if it knows that.
      local function in_page(address) return address and tonumber(address:sub(-3), 16) & ~1 end
      tap.equal(in_page((user.stack[1] or {}).addr), in_page((sample.frames[#kernel.stack + 1] or {})[1]), "the first user frame")
    end
  end)

  tap.test(title .. ": the registers are perf's, and nil where they are fake and unset", function()
    local names, reads = {}, {}
    for name in pairs(samples[1].registers) do
      names[#names + 1] = name
      reads[#reads + 1] = ("do local r = e.regs[%q]; if r then samples[{ number, %q }] = hex(r) end end"):format(name, name)
    end
    local ours = {}
    for _, row in ipairs(replay(capture, "", table.concat(reads, "\n")).maps["@samples"]) do
      ours[row.key[1] .. row.key[2]] = tonumber(row.value)
    end
    for i, sample in ipairs(samples) do
      for _, name in ipairs(names) do
        local is_set = not capture.faked or (" " .. capture.faked .. " "):find(" " .. name .. " ", 1, true)
        tap.equal(ours[i .. name], is_set and sample.registers[name] or nil, name)
      end
    end
  end)

  if capture.faked then
    tap.test(title .. ": a stack starts in the traced function, or says why there is none", function()
      local raw, run = in_order(replay(capture, "--raw-stacks", STACKS)), replay(capture, "", STACKS)
      for i, row in ipairs(in_order(run)) do
        local rest = { table.unpack(trace.frames(raw[i].key[4]), 1 + (capture.plumbing or 0)) }
        tap.equal(row.key[4].error, capture.error)
        tap.equal(table.concat(trace.frames(row.key[4]), " "), capture.error and "" or table.concat(rest, " "))
        assert(capture.error or rest[1]:find("^kmem_cache_alloc"), rest[1])
      end
      tap.equal(run.summary.stacks.failed, capture.error and #samples or 0, "failed stacks")
    end)

    tap.test(title .. ": a tracepoint's fields are read by the file's own format", function()
      local rows = replay(capture, "", "samples[{ number, e.args.bytes_req, e.args.bytes_alloc, e.args.node, "
        .. "ksym(e.args.call_site), e.stack }] = 1").maps["@samples"]
      for _, row in ipairs(rows) do
        local _, wanted, given, node, caller, stack = table.unpack(row.key)
        assert(wanted > 0 and wanted <= given and given <= 16384 and node == -1, trace.lines { row })
        if not capture.error then tap.equal(caller, stack.stack[2].symbol) end
      end
    end)
  end
end

for _, case in ipairs {
  { "x86_64-kmem", "x86_64.System.map", "0x24600000" },
  { "arm64-kmem", "arm64.kallsyms", "0x489594e00000" },
  { "s390x-kmem", "s390x.kallsyms", "0x1e7f8000" },
  { "arm-kmem", "arm.kallsyms", "0x0" },
} do
  tap.test(case[1] .. " has the offset " .. case[3], function()
    tap.equal(shell.succeed(("kprobe-lua symbolize --show-offset -i %s.data --symbols %s"):format(DATA .. case[1],
      DATA .. case[2])).out,
      case[3] .. "\n")
  end)
end

tap.test("without symbols, frames stay in hex and one line says what to give", function()
  local run = trace.offline(("-i %ss390x-kmem.data '@[stack] = count()'"):format(DATA))
  assert(trace.lines(run.maps["@"]):find("^0x3fff"))
  tap.equal(select(2, run.err:gsub("\n", "")), 1, "lines")
  tap.contains(run.err, "no symbols for 6.12.107+deb13-s390x; give its kallsyms, System.map or vmlinux with --symbols")
end)
tap.finish()
