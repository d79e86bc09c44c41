-- Programs over perf.data files of every layout.

local P = require "lib.perf_data"
local shell = require "lib.shell"
local tap = require "lib.tap"
local trace = require "lib.trace"

local TEXT, FIRST, SECOND = 0xffffffff98000000, 0xffffffff98000400, 0xffffffff98000500
shell.write("System.map", [[
ffffffff81000000 T _text
ffffffff810001c8 T _stext
ffffffff81000400 T first
ffffffff81000500 T second
ffffffff81000600 T _etext
ffffffff82000000 D jiffies
]])

local function rows(program, options)
  local run = trace.offline(("-i perf.data --symbols System.map %s %s"):format(options or "", shell.quote(program)))
  return trace.lines(run.maps["@"]), run
end

local function printed(program, options)
  return shell.succeed(("kprobe-lua -i perf.data --symbols System.map %s %s"):format(options or "", shell.quote(program))).out
end

local function new(file)
  file.arch = file.arch or "x86_64"
  return P.new(file):kernel("_text", TEXT)
end

tap.test("a kernel mapping of 2014, whose start is junk, gives the offset by _stext", function()
  local file = P.new { events = { { fields = P.IP | P.TID | P.TIME | P.PERIOD } } }
  file:mapping { start = 0x17000000, size = 0xffffffffa8ffffff, offset = TEXT + 0x1c8, path = "[kernel.kallsyms]_stext" }
  file:sample { ip = FIRST + 16 }:sample { ip = FIRST + 16 }:sample { ip = FIRST + 16 }
    :sample { ip = SECOND + 32 }:write("perf.data")
  tap.equal(shell.succeed("kprobe-lua symbolize --show-offset -i perf.data --symbols System.map").out, "0x17000000\n")
  local lines, run = rows("@[stack] = count()")
  tap.equal(lines, "first+16: 3\nsecond+32: 1")
  tap.contains(run.err, "recorded without -g")
  tap.equal(rows("@[func] = count()"), "first: 3\nsecond: 1")
end)

local function format(long)
  return ([[
name: specimen
ID: 42
format:
	field:unsigned short common_type;	offset:0;	size:2;	signed:0;
	field:short small;	offset:8;	size:2;	signed:1;
	field:__data_loc char[] name;	offset:12;	size:4;	signed:0;
	field:s64 large;	offset:16;	size:8;	signed:1;
	field:void * pointer;	offset:24;	size:%d;	signed:0;
	field:u16 pair[2];	offset:32;	size:4;	signed:0;
	field:char tag[4];	offset:36;	size:4;	signed:0;
	field:__rel_loc u32[] list;	offset:40;	size:4;	signed:0;

print fmt: ""
]]):format(long)
end

local function specimen(file)
  return file:pack("i8i2i2I4i8", 0, -2, 0, 3 << 16 | 52, -5 << 40) .. file:pack("c8", file:pack("I" .. file.long, 0xc0001234))
    .. file:pack("I2I2c4I4I4I4z", 258, 772, "abcd", 8 << 16, 70000, 80000, "hi")
end

local EVERY_FIELD = (1 << 19) - 1
for _, layout in ipairs {
  { "<", 8 }, { ">", 8 }, { "<", 4 }, { ">", 4 },
  { "<", 8, pipe = true }, { ">", 4, pipe = true },
  { "<", 8, compressed = 81 }, { ">", 8, compressed = 83 }, { "<", 8, compressed = 81, pipe = true },
} do
  local title = ("%s-endian, %d bits%s%s"):format(layout[1] == "<" and "little" or "big", 8 * layout[2],
    layout.pipe and ", pipe" or "", layout.compressed and ", zstd in records of type " .. layout.compressed or "")
  tap.test("every field of a sample and of a record is found: " .. title, function()
    if layout.compressed then tap.needs_program "zstd" end
    local file = P.new { order = layout[1], long = layout[2], arch = layout[2] == 4 and "armv7l" or "x86_64", events = {
      { fields = EVERY_FIELD, regs = 3 }, { type = 2, config = 42, group = "test", format = format(layout[2]) },
    } }
    file.events[2].fields = P.USUAL | P.RAW
    file:comm(7, "seven")
    for i = 1, 100 do
      file:sample { tid = 7, pid = 6, cpu = 3, time = 2 * i, chain = { P.KERNEL, 0x1234 }, regs = { 11, 22 } }
      file:sample { event = 2, time = 2 * i + 1, raw = specimen(file) }
    end
    file:write("perf.data", layout)
    local program = ([=[profile:hz:99 { @[comm, pid, tid, cpu, regs->%s, stack] = sum(nsecs) }
      tracepoint:test:specimen { @fields[args->small, args->name, args->large, args->pointer, args->pair[1], args->tag,
        args->list[1]] = count() }]=]):format(layout[2] == 4 and "r1" or "bx")
    for _, input in ipairs { "-i perf.data", "-i - <perf.data", "-i <(cat perf.data)" } do
      local run = trace.offline(input .. " " .. shell.quote(program))
      tap.equal(trace.lines(run.maps["@"]), "seven, 6, 7, 3, 22, 0x1234: 10100")
      tap.equal(trace.lines(run.maps["@fields"]), "-2, hi, -5497558138880, 0xc0001234, 772, abcd, 80000: 100")
    end
  end)
end

tap.test("events without an identifier are told apart by their id", function()
  local fields = P.IP | P.TID | P.TIME | P.ID | P.CPU
  new { events = { { fields = fields }, { config = 2, fields = fields } } }
    :comm(1, "one"):sample {}:sample { event = 2 }:sample { event = 2 }:write("perf.data")
  tap.equal(rows("@[probe, comm] = count()"), "sample:cpu-clock, one: 1\nsample:page-faults, one: 2")
  tap.equal(rows("software:faults:1 { @ = count() }"), ": 2")
  tap.equal(rows("@ = count()", "--on 'sample:cpu*'"), ": 1")
  tap.equal(shell.succeed("kprobe-lua -i perf.data -l").out, "sample:cpu-clock\nsample:page-faults\n")
  tap.refused(shell.run("kprobe-lua -i perf.data 'kprobe:vfs_read { @ = count() }'"), 2,
    "perf.data has no event for `kprobe:vfs_read`", "it has sample:cpu-clock, sample:page-faults, and `sample`")
end)

tap.test("handlers see records in the order of time, across CPUs and rounds", function()
  new {}:sample { time = 10 }:sample { time = 40 }:comm(1, "old", 5):sample { time = 20 }:round()
    :sample { time = 60 }:sample { time = 30 }:comm(1, "new", 35):round():sample { time = 50 }:write("perf.data")
  tap.equal(printed([[printf("%s%d ", comm, nsecs)]]), "old10 old20 old30 new40 new50 new60 ")
end)

tap.test("intervals, hooks, elapsed and --duration follow the file's clock", function()
  local file = new {}
  for i = 0, 9 do
    file:sample { time = 5000000000 + i * 400000000 }
  end
  file:write("perf.data")
  shell.write("clock.lua", [[
    local m = map()
    probe("BEGIN", function() printf("begin ") end)
    probe("sample", function(e) m[{}] = max(e.elapsed // 1000000) end)
    probe("interval:s:2", function(e) printf("at %d ", e.nsecs // 1000000000) end)
    every(1, function() printf("%d ", drain(m)[{}]) end)
    finish(function() printf("last %d", m[{}]) end)]])
  tap.equal(printed("clock.lua"), "begin 800 at 7 1600 2800 last 3600")
  tap.equal(printed("clock.lua", "--duration 1300ms"), "begin 800 last 1200")
  tap.refused(shell.run([[kprobe-lua -i perf.data '@n++; if (@n == 3) { exit(7) }' >out; s=$?; cat out >&2; exit $s]]), 7,
    "@n: 3")
end)

tap.test("reducers, streams, eviction and a full map work as they do live", function()
  local file = new {}
  for i = 1, 100 do
    file:sample { tid = i, time = i }
  end
  file:write("perf.data")
  shell.write("own.lua", [[
    reducer { name = "spread", init = function() return { lo = math.maxinteger, hi = 0 } end,
      update = function(s, v) s.lo = math.min(s.lo, v); s.hi = math.max(s.hi, v) end,
      merge = function(a, b) a.lo = math.min(a.lo, b.lo); a.hi = math.max(a.hi, b.hi) end,
      result = function(s) return s.hi - s.lo end }
    local recent = map("recent", { max_keys = 2, evict = true })
    local seen = stream(function(tid) print("saw " .. tid) end)
    probe("sample", function(e) recent[e.tid] = 1; if e.tid == 50 then seen(e.tid) end end)]])
  local lines, run = rows("@[tid % 2] = spread(tid); @all[tid] = count(); @q = 100 / (tid - 1)", "-r own.lua --max-keys 10")
  tap.equal(lines .. " " .. trace.lines(run.maps["@recent"]), "0: 98\n1: 98 100: 1\n99: 1")
  tap.equal(run.objects[1].text, "saw 50\n")
  tap.equal(("%d %d"):format(run.summary.lost.map_full, run.summary.lost.error), "90 1")
end)

tap.test("a user-mode sample, a deep stack, a depth limit and a call that ends its function", function()
  local deep = { P.KERNEL }
  for i = 1, 127 do
    deep[i + 1] = FIRST + i
  end
  new {}:sample { mode = 2, chain = { P.USER, 0x1000 } }:sample { mode = 2, chain = { P.USER, 0x2000 } }
    :sample { chain = { P.KERNEL, FIRST + 1, FIRST + 2, SECOND, P.USER, 0x1000 } }:sample { chain = deep }
    :sample { mode = 4, chain = { -2176, FIRST } }:write("perf.data")
  local lines = rows("@[stack] = count()")
  assert(lines:find("^<user>: 2\nEREMOTE: 1\nfirst%+1 first%+2 first%+256: 1\nfirst%+1 .* first%+127 <truncated>: 1$"), lines)
  tap.contains(rows("@[kstack(2)] = count()"), "first+1 first+2: 2")
end)

tap.test("a kernel without fake registers is recognised by its samples", function()
  new { arch = "riscv64", events = { { type = 2, config = 42, group = "test", format = format(8),
    fields = P.USUAL | P.REGS_INTR, regs = 5 } } }
    :sample { mode = 2, ip = 0, chain = { P.USER, 0x1000 }, regs = { 0, 0 } }:write("perf.data")
  tap.contains(printed("@[stack] = count()"),
    "<no stack: this riscv64 kernel makes no fake registers to unwind a tracepoint from; Linux 6.4")
  shell.write("sp.lua", [[probe("sample", function(e) printf("%s", e.regs.sp) end)]])
  tap.equal(printed("sp.lua"), "nil")
end)

tap.test("the events of `perf probe` stand for kprobes, and arm64's missing caller is put back", function()
  local function event(id, name, field)
    return { type = 2, config = id, group = "probe", fields = P.USUAL | P.REGS_INTR, regs = 1 << 30,
      format = ("name: %s\nID: %d\nformat:\n\tfield:unsigned long %s;\toffset:8;\tsize:8;\tsigned:0;\n"):format(name, id, field) }
  end
  new { arch = "aarch64", events = { event(1, "first", "__probe_ip"), event(2, "first__return", "__probe_ret_ip") } }
    :sample { chain = { P.KERNEL, FIRST, SECOND + 80 }, regs = { SECOND + 8 } }
    :sample { event = 2, chain = { P.KERNEL, SECOND + 8 }, regs = { 0 } }:write("perf.data")
  tap.equal(rows("kprobe:fir* { @[func, stack] = count() }"), "first, first+0 second+8 second+80: 1")
  tap.equal(rows("kretprobe:first { @[func, stack] = count() }"), "first, second+8: 1")
end)

tap.test("a BPF program has the name that it had at the time", function()
  local file, code = new {}, 0xffffffffc0000000
  local function note(name, flags, time) file:record(17, 0, file:pack("i8I4I2I2z", code, 64, 1, flags, name), time) end
  note("bpf_prog_old", 0, 1)
  note("bpf_prog_old", 1, 3)
  note("bpf_prog_new", 0, 5)
  for time = 2, 6, 2 do
    file:sample { time = time, chain = { P.KERNEL, code + 4 } }
  end
  file:write("perf.data")
  tap.equal(rows("@[nsecs, stack] = count()"), "2, bpf_prog_old+4: 1\n4, 0xffffffffc0000004: 1\n6, bpf_prog_new+4: 1")
end)

tap.test("what perf lost is reported once, though perf tells of it twice", function()
  local file = new {}:sample {}
  file:record(2, 0, file:words { 1, 5 }, 2):record(13, 0, file:words { 5 }, 0):write("perf.data")
  local _, run = rows("@ = count()")
  tap.equal(run.summary.lost.missed, 5)
  tap.refused(shell.run("kprobe-lua -i perf.data --strict '@ = count()'"), 3, "perf lost 5 events")
end)

tap.test("a kernel that hid its address is not named by guessing", function()
  P.new { arch = "x86_64" }:kernel("_text", 0):sample { chain = { P.KERNEL, 0xffffffff81000410 } }:write("perf.data")
  local lines, run = rows("@[stack] = count()")
  tap.equal(lines, "0xffffffff81000410: 1")
  tap.contains(run.err, "kptr_restrict")
  tap.equal(rows("@[stack] = count()", "--offset 0"), "first+16: 1")
end)

tap.test("kaddr is relocated, and what a file cannot give is refused before anything runs", function()
  new { events = { { fields = P.IP | P.TID } } }:sample {}:write("perf.data")
  shell.write("where.lua", [[probe("sample", function() printf("%x", kaddr("jiffies")) end)]])
  tap.equal(printed("where.lua"), "ffffffff99000000")
  for program, said in pairs {
    ["@[cpu] = 1"] = "1:1: perf.data was recorded without CPUs\n    @[cpu] = 1\n    ^\n"
      .. "  hint: record with `perf record --sample-cpu`",
    ["@ = nsecs"] = "recorded without times",
    ["@ = regs->ax"] = "--intr-regs",
    ["@ = uid"] = "this needs the running kernel",
    ["@ = str(1)"] = "holds no memory",
    ["@ = args->x"] = "sample:cpu-clock has no named arguments",
    ["@ = arg0"] = "has no `arg0`",
  } do
    tap.refused(shell.run("kprobe-lua -i perf.data " .. shell.quote(program)), 2, said)
  end
  tap.refused(shell.run("kprobe-lua -i perf.data @=1 -- true"), 2, "-i reads a file")
  tap.refused(shell.run("kprobe-lua -i perf.data @=1 --record ./perf.data"), 2, "would replace perf.data")
  tap.refused(shell.run("kprobe-lua 'sample { @ = 1 }'"), 2, "give one with -i")
end)

tap.test("it needs no privileges", function()
  tap.needs_root()
  tap.needs_program "setpriv"
  new {}:sample { chain = { P.KERNEL, FIRST } }:write("perf.data")
  tap.contains(shell.succeed("setpriv --bounding-set=-all --inh-caps=-all "
    .. "kprobe-lua -i perf.data --symbols System.map '@[stack] = count()'").out, "first+0")
end)

tap.test("memory does not grow with the samples", function()
  local file = new {}
  local start = file:write("start", { pipe = true })
  file.records = {}
  for _ = 1, 1000 do
    file:sample { time = 1, chain = { P.KERNEL, FIRST, SECOND + 8 } }
  end
  shell.write("block", table.concat(file:round().records):rep(50))
  shell.write("start", start)
  shell.write("peak.lua", [[finish(function() print(io.open("/proc/self/status"):read("a"):match("VmHWM:%s*(%d+)")) end)]])
  local function peak(blocks)
    local out = shell.succeed(("cat start %s | ASAN_OPTIONS=quarantine_size_mb=0 "
      .. "kprobe-lua -i - -r peak.lua '@[stack] = count()'"):format(("block "):rep(blocks))).out
    tap.contains(out, "]: " .. blocks * 50000)
    return tonumber(out:match("%d+"))
  end
  local few, many = peak(1), peak(10)
  assert(many < few + 2048, ("%d kB for 50,000 samples, and %d kB for 500,000"):format(few, many))
end)

tap.test("progress shows on a terminal and nowhere else, and Ctrl-C prints what was read", function()
  tap.needs_program "script"
  new {}:sample {}:write("perf.data", { pipe = true })
  shell.write("slow", [[(head -c 100 perf.data; sleep 0.5; tail -c +101 perf.data) | kprobe-lua -i - '@ = count()']])
  assert(shell.succeed("script -qec 'sh slow' /dev/null").out:find("kprobe%-lua: read 0%.0 MB\r\27%[K@: 1"))
  tap.equal(shell.succeed("sh slow").err, "")
  local run = shell.succeed([[mkfifo pipe; exec 3<>pipe; cat perf.data >&3
    kprobe-lua -i pipe -r <(echo 'io.open("ready", "w"):close()') '@ = count()' &
    until [ -e ready ]; do sleep 0.01; done; kill -TERM $!; wait $!]])
  tap.contains(run.out .. run.err, "@: 1\n\nkprobe-lua: stopped at byte")
end)
tap.finish()
