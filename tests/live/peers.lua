-- The same questions, put to bpftrace, perf and the C compiler.

local shell = require "lib.shell"
local tap = require "lib.tap"
local trace = require "lib.trace"

local OPENS = 1000
local WORKLOAD = shell.run("command -v workload").out:gsub("\n", "")

local function output_of(command)
  tap.needs_root()
  local run = shell.run(command)
  tap.equal(run.status, 0, "status, after " .. run.err)
  return run.out
end

local function bpftrace(program, workload)
  tap.needs_root()
  tap.needs_program("bpftrace")
  return output_of(shell.with_tracefs(("bpftrace -e '%s' -c '%s %s'"):format(program, WORKLOAD, workload)))
end

local function sorted_rows(output, pattern, least)
  local rows = {}
  for row, value in output:gmatch(pattern) do
    if not least or tonumber(value) >= least then rows[#rows + 1] = row end
  end
  table.sort(rows)
  assert(#rows > 0, "there are no rows in:\n" .. output)
  return table.concat(rows, "\n")
end

local function hot_stacks(output) return sorted_rows(output, "(@%[\n[^%]]*%]: (%d+))", OPENS // 2) end

shell.write("twin.lua", [[
local stacks = map("")
probe("tracepoint:kmem:kmem_cache_alloc", function(e) stacks[e.stack] = count() end)
]])

local expected
for _, program in ipairs { "'tracepoint:kmem/kmem_cache_alloc { @[stack]=count(); }'", "twin.lua" } do
  for _, unwinder in ipairs { "auto", "kernel" } do
    tap.test(("%s with --unwinder %s has bpftrace's hot stacks"):format(program, unwinder), function()
      expected = expected
        or hot_stacks(bpftrace("tracepoint:kmem:kmem_cache_alloc /pid == cpid/ { @[kstack] = count(); }", "opens " .. OPENS))
      tap.contains(expected, "]: " .. OPENS)
      local ours = output_of(("kprobe-lua --unwinder %s %s -- workload opens %d"):format(unwinder, program, OPENS))
      tap.equal(hot_stacks(ours), expected)
    end)
  end
end

local MARKED = ("tracepoint:raw_syscalls:sys_enter /pid == cpid && args->id >= %d/ "):format(trace.MARKED_CALL)
tap.test("integer expressions mean what they mean in C", function()
  tap.needs_program("cc")
  local expressions = { "S / 3", "S % 3", "7 / (S - 1)", "-7 % (S - 1)", "U / 3", "U % 1000", "S >> 1", "U >> 60", "1L << S * -9",
    "S < 0", "U < 1", "S <= U", "U >= 5", "U > -3", "S & 6 == 6", "S | 1 ^ 3 & 5", "!S + !!U", "~S - -S", "S - 1 - 2",
    "S * 2 + 3 * 4", "S && U || 0", "S < -2 ? U : S == -1 ? 5 : 6", "(S < 0) == (U > 0)", "010 + 0x10",
    "(uint32_t)S - (uint32_t)U * (uint8_t)3", "(int32_t)S < (uint32_t)5", "(int16_t)S < (uint16_t)5", "(int32_t)S == (uint32_t)U",
    "(uint8_t)S + (uint8_t)U", "-(uint32_t)S", "~(uint32_t)S", "~(uint8_t)S", "(uint32_t)S / (int32_t)-3", "(int8_t)(S * 50) / 7",
    "(uint32_t)S << (uint8_t)4", "(int32_t)S >> 1", "(uint32_t)S | (int8_t)S", "(int64_t)U / 2", "(uint64_t)S % 7",
    "(uint16_t)S * -1", "(uint32_t)S + S", "(unsigned char)S - (short)S", "(long)((char *)U + 3)",
    "(long)((int *)U - 3)", "(int *)(U * 8) - (int *)8" }
  local statements, prints = {}, {}
  for i, text in ipairs(expressions) do
    local own = text:gsub("S", "$s"):gsub("U", "args->args[1]")
    statements[i] = ("@[%d, -$s] = (%s) & 0x7fffffffffff;"):format(i, own)
    prints[i] = ('printf("@[%d, %%lld]: %%lld\\n", -S, (long long)((%s) & 0x7fffffffffff));'):format(i, text)
  end
  shell.write("oracle.c", "#include <stdint.h>\n#include <stdio.h>\n"
    .. "int main(void) { for (long long S = 0; S > -7; S--) { unsigned long long U = S;\n"
    .. table.concat(prints, "\n") .. "} }\n")
  shell.write("sums.bt", ("%s{ $s = %d - args->id; %s }"):format(MARKED, trace.MARKED_CALL, table.concat(statements, "\n")))
  tap.equal(sorted_rows(output_of("kprobe-lua sums.bt -- workload calls 7"), "(@[^\n]*)"),
    sorted_rows(output_of("cc -w oracle.c -o oracle && ./oracle"), "(@[^\n]*)"))
end)

tap.test("another tracer on the same tracepoint still gets every event", function()
  tap.needs_program("perf")
  local event = "syscalls:sys_enter_openat2"
  local output = output_of(shell.with_tracefs(
    ("kprobe-lua 't:%s { @ = count() }' -- perf stat -x, -o /dev/stdout -e %s workload opens 77 | cat"):format(event, event)))
  tap.contains(output, "77,," .. event)
  tap.contains(output, "@: 77")
end)
tap.finish()
