-- Files that this machine's perf writes, and the plugin inside it.

local shell = require "lib.shell"
local tap = require "lib.tap"
local trace = require "lib.trace"

local PLUGIN = shell.succeed("dirname $(command -v workload)").out:gsub("\n", "") .. "/../.libs/kprobe-lua.so"
local KMEM = "-g -e kmem:kmem_cache_alloc --intr-regs"

local function record(options, command)
  tap.needs_root()
  tap.needs_program "perf"
  return shell.succeed(shell.with_tracefs(("perf record -q -N -m 1024 %s -- %s"):format(options, command)))
end

-- A plugin that was built with a sanitizer needs its library first.
local function with_plugin(options, arguments)
  local asan = shell.run(("ldd %s | grep -o '/[^ ]*libasan[^ ]*'"):format(PLUGIN)).out:gsub("\n", "")
  return ("LD_PRELOAD=%s ASAN_OPTIONS=detect_leaks=0 perf script %s --dlfilter %s %s"):format(asan, options, PLUGIN, arguments)
end

for _, options in ipairs { "-o perf.data", "-z -o perf.data", "-o - >perf.data" } do
  tap.test("the stacks are those of perf script, named without --symbols: " .. options, function()
    record(KMEM .. " " .. options, "workload varied 20")
    local counts, wanted = {}, {}
    for text in shell.succeed("perf script -i perf.data -F ip").out:gmatch("(.-)\n\n") do
      local chain = ""
      for address in text:gmatch("\t(ffff" .. ("%x"):rep(12) .. ")") do
        chain = chain .. "0x" .. address .. " "
      end
      counts[chain] = (counts[chain] or 0) + 1
    end
    local run = trace.offline("-i perf.data --raw-stacks '@[stack] = count()'")
    for _, row in ipairs(run.maps["@"]) do
      local chain = ""
      for _, frame in ipairs(row.key[1].stack) do
        chain = chain .. (frame.symbol and frame.addr or "nameless") .. " "
      end
      wanted[chain] = true
      tap.equal(row.value, counts[chain], chain)
    end
    for chain in pairs(counts) do
      assert(wanted[chain], chain)
    end
    assert(#run.maps["@"] > 30 and run.err == "", run.err)
  end)
end

tap.test("a replay gives the rows of a live run", function()
  local program = "'tracepoint:kmem:kmem_cache_alloc { @[comm, stack, args->bytes_alloc] = count() }'"
  record(KMEM .. " -o perf.data", "workload opens 500")
  local live = trace.json(program .. " --record live -- workload opens 500")
  tap.contains(trace.lines(trace.offline("-i perf.data " .. program).maps["@"]), trace.lines { live.maps["@"][#live.maps["@"]] })
  tap.equal(trace.lines(trace.offline("report live").maps["@"]), trace.lines(live.maps["@"]))
end)

tap.test("user frames are named from the file's mappings", function()
  record("-g -e syscalls:sys_enter_close -o perf.data", "sh -c 'workload opens 7; workload opens 7'")
  local rows = trace.offline([[-i perf.data 'sample /comm == "workload"/ { @[stack, ustack(1)] = count() }']]).maps["@"]
  assert(trace.lines { rows[#rows] }:find("^<user>, [_%w]*close%+%d+: 14$"), trace.lines(rows))
end)

tap.test("the plugin gives the rows of -i, for a one-liner, a script and a reducer of one's own", function()
  record(KMEM .. " -e cpu-clock -o perf.data", "workload varied 20")
  shell.write("own.lua", [[
    reducer { name = "squares", init = function() return { n = 0 } end, update = function(s, v) s.n = s.n + v * v end,
      merge = function(a, b) a.n = a.n + b.n end, result = function(s) return s.n end }
    local m = map("own")
    probe("tracepoint:kmem:*", function(e) m[{ e.comm, e.stack, e.ustack }] = squares(e.args.bytes_req) end)]])
  for _, words in ipairs { { "@[stack]=count()" }, { "own.lua", "-f", "json" },
    { "-r", "own.lua", "@[probe] = squares(tid)" } } do
    local plain, marked = "", ""
    for _, word in ipairs(words) do
      plain, marked = plain .. " " .. shell.quote(word), marked .. " --dlarg " .. shell.quote(word)
    end
    local wanted = shell.succeed("kprobe-lua -i perf.data" .. plain).out
    tap.contains(wanted, "kmem_cache_alloc")
    tap.equal(shell.succeed(with_plugin("--input=perf.data", marked)).out, wanted)
  end
end)

tap.test("perf's filters choose the plugin's samples", function()
  record(KMEM .. " -o perf.data", "sh -c 'workload opens 7; true'")
  tap.equal(shell.succeed(with_plugin("--comms workload", "--dlarg '@[comm] = count()'")).out,
    shell.succeed([[kprobe-lua -i perf.data 'sample /comm == "workload"/ { @[comm] = count() }']]).out)
end)

tap.test("the plugin says what it cannot do", function()
  record(KMEM .. " -o - >perf.data", "true")
  tap.refused(shell.run(with_plugin("", "")), 2, "no program was given")
  tap.refused(shell.run(with_plugin("", "--dlarg '@[stak] = 1'")), 2, "did you mean `stack`?")
end)

tap.test("the plugin reads a pipe along with perf, also where perf drops most samples", function()
  record(KMEM .. " -m 4096 -o - >perf.data", "sh -c 'workload opens 20000; ls /'")
  for filter, predicate in pairs { [""] = "", ["--comms ls"] = '/comm == "ls"/' } do
    local wanted = shell.succeed(("kprobe-lua -i perf.data 'sample %s { @[stack] = count() }'"):format(predicate)).out
    tap.contains(wanted, "kmem_cache_alloc")
    tap.equal(shell.succeed("cat perf.data | " .. with_plugin(filter, "--dlarg '@[stack] = count()'")).out, wanted)
  end
end)

tap.test("the plugin's handlers have the samples' registers", function()
  record("-e cpu-clock --intr-regs -o perf.data", "workload spin 100")
  local wanted = shell.succeed("kprobe-lua -i perf.data '@[regs->sp] = count()'").out
  assert(wanted:find "@%[[1-9]%d+%]", wanted)
  tap.equal(shell.succeed(with_plugin("", "--dlarg '@[regs->sp] = count()'")).out, wanted)
end)
tap.finish()
