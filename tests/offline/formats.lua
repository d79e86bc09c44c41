-- The formats that are one document, read back by their real consumers, from real captures.

local browse = require "lib.browse"
local json = require "dkjson"
local shell = require "lib.shell"
local tap = require "lib.tap"
local trace = require "lib.trace"

local succeed = shell.succeed
local CAPTURES = os.getenv("SOURCE_DIR") .. "/tests/data/captures/"
local function input(name) return ("-i %s%s.data --symbols %sx86_64.System.map "):format(CAPTURES, name, CAPTURES) end
local KMEM, SECOND = input "x86_64-kmem", input "x86_64-second-boot"
local BYTES = "'@bytes[stack, comm] = sum(args->bytes_alloc)'"

local function text_total(arguments) return trace.total(trace.offline(arguments).maps["@bytes"]) end
local TOTAL = text_total(KMEM .. BYTES)

local function add_up(text, pattern)
  local total = 0
  for number in text:gmatch(pattern) do
    total = total + tonumber((number:gsub(",", "")))
  end
  return total
end

-- Text that means something to one format or another.
local HOSTILE = { "a;b", 'q"uote\\', "two\nlines", "</script><script>document.title='run'</script>",
  "ends in 12", "\xff\0", "" }
local SPELT = { "a;b", 'q"uote\\\\', "two\\nlines", HOSTILE[4], "ends in 12", "\\xff\\x00", "<empty>" }
local stores = {}
for i, text in ipairs(HOSTILE) do
  stores[i] = ("m[%q] = sum(%d)"):format(text, 1 << i - 1)
end
shell.write("hostile.lua", 'local m = map("names", { labels = { "name" } })\n'
  .. table.concat(stores, "\n") .. "\nprint(m) exit()")

tap.test("flamegraph.pl draws the folded stacks, with the text's total", function()
  tap.needs_program("flamegraph.pl")
  local folded = succeed("kprobe-lua -f folded " .. KMEM .. BYTES).out
  tap.equal(add_up(folded, " (%d+)\n"), TOTAL)
  assert(folded:find("^%w+;[%w_]+_%[k%];"), folded)
  shell.write("a.folded", folded)
  local drawn = succeed("flamegraph.pl a.folded")
  tap.equal(drawn.err, "", "its complaints")
  tap.equal(add_up(drawn.out, "<title>all %(([%d,]+) samples"), TOTAL)
end)

tap.test("traced text is one frame in folded stacks", function()
  tap.needs_program("flamegraph.pl")
  local drawn = succeed("kprobe-lua hostile.lua -o hostile.folded && flamegraph.pl hostile.folded").out
  tap.equal(select(2, drawn:gsub("<title>", "")), #HOSTILE + 1, "frames")
  tap.contains(drawn, "<title>all (127 samples")
  tap.contains(drawn, "<title>a\\x3bb (1 samples")
  tap.contains(drawn, "<title>ends in\\x2012 (16 samples")
end)

local OTHER = SECOND .. "'@bytes[stack, comm] = sum(args->bytes_alloc / 2 + 100)'"
succeed("kprobe-lua --record old.rec " .. KMEM .. BYTES .. "; kprobe-lua --record new.rec " .. OTHER)
local NEW_TOTAL = text_total(OTHER)

tap.test("a comparison is folded with the old and the new weight", function()
  local folded = succeed("kprobe-lua report new.rec --diff old.rec -f folded").out
  tap.equal(add_up(folded, " (%d+) %d+\n") .. " " .. add_up(folded, " (%d+)\n"), TOTAL .. " " .. NEW_TOTAL)
end)

local function with_commas(number) return (tostring(number):reverse():gsub("%d%d%d", "%0,"):gsub(",$", ""):reverse()) end

tap.test("the flame graph has the text's totals, and its tooltips, search and zoom work in Chromium", function()
  succeed("kprobe-lua -o kmem.html " .. KMEM .. BYTES)
  local through = 0
  for _, row in ipairs(trace.offline(KMEM .. BYTES).maps["@bytes"]) do
    through = through + (trace.names(row.key[1]):find("do_syscall_64 ", 1, true) and row.value or 0)
  end
  local found = browse [[
    await open("kmem.html");
    await found(`window.whole = width(all("all")[0]); hover(all("all")[0])`);
    await press("/", ..."^do_syscall_6.$");
    await until(`text("matched").includes("matched")`);
    await found(`text("matched")`);
    await found(`all("", ".match").every(frame => frame.node.name === "do_syscall_64")`);
    await found(`window.narrow = all("do_syscall_64").sort((a, b) => width(a) - width(b))[0]; width(narrow) < whole`);
    await found(`narrow.click();
      width(all().find(frame => frame.node === narrow.node)) === whole && all("", ".outer").length === narrow.node.depth`);
    await press("Escape");
    await found(`all("", ".outer").length === 0 && text("matched") === ""`);]]
  tap.contains(found[1], " = " .. with_commas(TOTAL) .. " (100%)")
  tap.contains(found[2], (" matched, %s%%"):format(("%.2f"):format(100 * through / TOTAL):gsub("%.?0+$", "")))
  tap.equal(json.encode { table.unpack(found, 3) }, "[true,true,true,true]")
end)

tap.test("traced text stays text in the flame graph", function()
  succeed("kprobe-lua hostile.lua -o hostile.html")
  local found = browse [[
    await open("hostile.html");
    await found("document.title");
    answers.push(...await see(`all().sort((a, b) => a.node.total[0] - b.node.total[0]).map(f => hover(f).split("\\n")[0])`));]]
  tap.equal(table.concat(found, "|"), "hostile.lua|" .. table.concat(SPELT, "|") .. "|all")
end)

tap.test("the differential flame graph shows either side, and colours the change", function()
  succeed("kprobe-lua report new.rec --diff old.rec -o diff.html")
  local found = browse [[
    await open("diff.html");
    await found(`hover(all("all")[0])`);
    await found(`const redness = f => { const [r, , b] = getComputedStyle(f).backgroundColor.match(/\\d+/g); return r - b; };
      all().every(frame => redness(frame) * (frame.node.total[0] - frame.node.total[1]) >= 0) && all().some(redness)`);
    await found(`document.getElementById("side").click(); hover(all("all")[0])`);]]
  tap.contains(found[1], ("%s (100%%)"):format(with_commas(NEW_TOTAL)))
  tap.contains(found[1], ("%.2f KiB → %.2f KiB"):format(TOTAL / 1024, NEW_TOTAL / 1024))
  tap.equal(found[2], true, "the colours")
  tap.contains(found[3], ("%s (100%%)"):format(with_commas(TOTAL)))
end)

local function pprof(arguments)
  tap.needs_program("go")
  local run = succeed("HOME=$PWD go tool pprof " .. arguments)
  tap.equal(run.err, "", "its complaints")
  return run.out
end

tap.test("go tool pprof reads each map as a sample type, with the text's totals and the keys as labels", function()
  local both = "'@bytes[stack, comm] = sum(args->bytes_alloc); @calls[stack] = count()'"
  succeed("kprobe-lua -o kmem.pb.gz " .. KMEM .. both .. " && gzip -t kmem.pb.gz")
  tap.contains(pprof("-top -unit=B kmem.pb.gz"), ("of %dB total"):format(TOTAL))
  local calls = trace.total(trace.offline(KMEM .. both).maps["@calls"])
  local top = pprof("-top -sample_index=calls kmem.pb.gz")
  tap.equal(add_up(top, "\n +(%d+) [^\n]* kmem_cache_alloc"), calls, "the innermost frames' own")
  tap.contains(pprof("-tags kmem.pb.gz"), " comm: Total")
  assert(pprof("-raw kmem.pb.gz"):find("%[kernel%.kallsyms%] %x+ %[FN%]"), "the kernel's mapping lacks its build id")
end)

tap.test("pprof has a comparison's change, traced text, and an empty run", function()
  succeed("kprobe-lua report new.rec --diff old.rec -o diff.pb.gz; kprobe-lua hostile.lua -o hostile.pb.gz")
  tap.equal(add_up(pprof("-raw diff.pb.gz"), "\n +(%-?%d+): [%d ]+\n +comm"), NEW_TOTAL - TOTAL)
  local top = pprof("-top -nodefraction=0 hostile.pb.gz")
  tap.contains(top, "of 127 total")
  tap.contains(top, "two\\nlines")
  succeed("kprobe-lua -o empty.pb.gz " .. KMEM .. "'/pid == -1/ { @ = count() }'")
  tap.contains(pprof("-raw empty.pb.gz"), "samples/count")
end)

local function metrics(arguments)
  tap.needs_program("promtool")
  local text = succeed("kprobe-lua -f prometheus " .. arguments .. " | tee metrics").out
  succeed("promtool check metrics <metrics")
  return text
end

tap.test("promtool accepts counters, gauges and histograms, which have the text's totals", function()
  local program = "'$n = args->bytes_alloc; @bytes[stack, comm] = sum($n); @size[comm] = hist($n); @fine = hist($n, 3); "
    .. "@most = max($n); @spread = quantiles($n, 50); @last[comm] = comm; @seen++'"
  local text, maps = metrics(KMEM .. program), trace.offline(KMEM .. program).maps
  local events = maps["@seen"][1].value
  tap.equal(add_up(text, '\nkprobe_bytes_total{stack="[^"]+",comm="[^"]+"} (%d+)'), TOTAL)
  tap.equal(add_up(text, '\nkprobe_size_bucket{comm="[^"]+",le="%+Inf"} (%d+)'), events)
  tap.contains(text, "\nkprobe_fine_count " .. events .. "\n")
  tap.contains(text, "# TYPE kprobe_most gauge\nkprobe_most " .. maps["@most"][1].value .. "\n")
  tap.contains(text, '\nkprobe_spread{field="p50"} ')
  tap.contains(text, '\nkprobe_lua_lost_total{reason="map_full"} 0\n')
  local row, below = maps["@size"][1], 0
  for _, bucket in ipairs(row.value) do
    below = below + bucket.count
    tap.contains(text, ('\nkprobe_size_bucket{comm="%s",le="%d"} %d\n'):format(row.key[1], bucket.max, below))
  end
  tap.contains(text, ('\nkprobe_size_bucket{comm="%s",le="4294967295"} %d\n'):format(row.key[1], below))
end)

tap.test("traced text stays a label's value, and a loss is a metric", function()
  local text = metrics("hostile.lua")
  tap.contains(text, [[kprobe_names_total{name="q\"uote\\\\"} 2]])
  tap.contains(text, [[kprobe_names_total{name="two\\nlines"} 4]])
  tap.equal(add_up(text, "\nkprobe_names_total%b{} (%d+)"), 127)
  text = metrics("--max-keys 1 " .. KMEM .. "'@[stack] = count(); @all = count()'")
  tap.equal(add_up(text, "\nkprobe_events_total%b{} (%d+)") + add_up(text, 'reason="map_full"} (%d+)'),
    add_up(text, "\nkprobe_all_total (%d+)"))
end)

-- node_exporter refuses a series that comes twice, though promtool does not.
local function assert_distinct_series(text)
  local seen = {}
  for series in text:gmatch("\n([^#\n][^\n]*) %S+") do
    assert(not seen[series], series .. " comes twice in:\n" .. text)
    seen[series] = true
  end
end

tap.test("metrics have distinct names, whatever the maps are called", function()
  local program = "'$n = args->bytes_alloc; @size = hist($n); @size_count = 1; @size_sum = 2; @size_count_2 = 3; "
    .. "@size_bucket = hist($n); @n = count(); @n_total = count(); @lua_lost = count()'"
  local text = metrics(KMEM .. program)
  assert_distinct_series(text)
  for _, line in ipairs { "# TYPE kprobe_size histogram", "kprobe_size_count_3 1", "kprobe_size_sum_2 2", "kprobe_size_count_2 3",
    "# TYPE kprobe_size_bucket_2 histogram", "# TYPE kprobe_n_2_total counter", "# TYPE kprobe_lua_lost_2_total counter" } do
    tap.contains(text, "\n" .. line .. "\n")
  end
  tap.contains(succeed("kprobe-lua -f prometheus " .. KMEM .. program).err, "@size_sum is the metric kprobe_size_sum_2")
end)

tap.test("keys that read the same are distinct series, and no label is one of Prometheus's own", function()
  shell.write("alike.lua", [[
    local m = map("alike", { labels = { "__name__" } })
    begin(function() m[1] = 10; m["1"] = 20 end)]])
  local text = metrics(KMEM .. "alike.lua")
  assert_distinct_series(text)
  tap.equal(add_up(text, '\nkprobe_alike{key1="1[ #2]*"} (%d+)'), 30)
end)

tap.test("a sum that has fallen is a gauge, even if its total is positive", function()
  local program = "'BEGIN { @up = sum(5); @both = sum(5); @both = sum(-3); @down = sum(-1) }'"
  local text = metrics(KMEM .. program)
  tap.contains(text, "# TYPE kprobe_up_total counter\nkprobe_up_total 5\n")
  tap.contains(text, "# TYPE kprobe_both gauge\nkprobe_both 2\n")
  metrics("--record sums.rec " .. KMEM .. program)
  tap.contains(metrics("report sums.rec"), "# TYPE kprobe_down gauge\nkprobe_down -1\n")
end)

tap.test("prints add up into one document, with no update twice, and messages go to standard error", function()
  for _, hook in ipairs { "print(@bytes); clear(@bytes)", "print(@bytes)", "print(@bytes, 1); zero(@bytes)" } do
    local run = succeed(("kprobe-lua -f folded %s'sample { @bytes[stack, comm] = sum(args->bytes_alloc) } "
      .. "i:ms:1 { printf(\"tick\\n\"); %s }'"):format(KMEM, hook))
    tap.equal(add_up(run.out, " (%d+)\n"), TOTAL, hook)
    tap.contains(run.err, "tick\ntick\n")
  end
end)

tap.test("snapshots that a script regroups add up too", function()
  shell.write("regroup.lua", [[
    local m = map()
    probe("sample", function(e) m[{ e.comm, e.stack }] = sum(e.args.bytes_alloc) end)
    local function show() print(regroup(drain(m), function(_, bytes) return "all", sum(bytes) end, "bytes")) end
    every(0.001, show)
    finish(show)]])
  tap.contains(succeed("kprobe-lua -f prometheus regroup.lua " .. KMEM).out,
    ('\nkprobe_bytes_total{key1="all"} %d\n'):format(TOTAL))
end)

tap.test("rows that a format cannot show are counted aloud", function()
  local run = succeed("kprobe-lua -f folded " .. KMEM .. "'@name = comm; @less = -1; @fine = 3'")
  tap.equal(run.out, "@fine 3\n")
  tap.contains(run.err, "leaves out 1 row of @name")
  tap.contains(run.err, "leaves out 1 row of @less")
end)

tap.test("--every needs a kernel, and a file for a document, and pprof is not written to a terminal", function()
  tap.refused(shell.run("kprobe-lua --every 1s -f flamegraph '@ = count()' -- true"), 2, "name a file with -o")
  tap.refused(shell.run("kprobe-lua --every 1s -o x " .. KMEM .. BYTES), 2, "leave it out with -i")
  tap.needs_program("script")
  tap.contains(shell.run("script -qec 'kprobe-lua -f pprof hostile.lua' /dev/null").out, "write it to a file: -o profile.pb.gz")
end)
tap.finish()
