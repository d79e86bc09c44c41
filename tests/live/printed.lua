-- `report` reads what the real bpftrace printed, and what ply's layout has.

local shell = require "lib.shell"
local tap = require "lib.tap"
local trace = require "lib.trace"

local PROGRAM = "tracepoint:raw_syscalls:sys_enter /pid == cpid && args->id >= 1000000/ { $i = (int64)args->args[0]; "
  .. '@s[kstack, comm, ustack] = count(); @h[$i & 1] = hist($i * 300); @l = lhist($i, 2, 8, 2); '
  .. '@t["a"] = stats($i); @n = sum($i); }'

local function report(arguments) return trace.offline("report " .. arguments) end

for _, peer in ipairs { "bpftrace", "bpftrace-0.23" } do
  for _, format in ipairs { "text", "json" } do
    tap.test(("%s's %s has the same maps as our own run, and they merge"):format(peer, format), function()
      tap.needs_root()
      tap.needs_program(peer)
      local command = ([[%s -f %s -e '%s' -c "$(command -v workload) calls 10" >theirs]]):format(peer, format, PROGRAM)
      shell.succeed(shell.with_tracefs(command))
      local ours, theirs = trace.json(("'%s' -c 'workload calls 10'"):format(PROGRAM)).maps, report "theirs".maps
      for _, name in ipairs { "@h", "@l", "@t", "@n" } do
        tap.equal(#theirs[name], #ours[name], name)
        for i, row in ipairs(ours[name]) do
          tap.equal(tap.spell(theirs[name][i]), tap.spell(row), name)
        end
      end
      for _, edit in ipairs { "s/$/  /", "s/ *$//" } do
        shell.succeed(("sed '%s' theirs >edited"):format(edit))
        tap.equal(tap.spell(report "edited".maps), tap.spell(theirs), edit)
      end
      tap.contains(trace.names(theirs["@s"][1].key[1]), "do_syscall_64")
      tap.equal(theirs["@s"][1].key[2], "workload")
      tap.equal(trace.total(report "theirs theirs".maps["@s"]), 20)
      tap.equal(report "theirs theirs".maps["@t"][1].value.total, 90)
      tap.equal(report "theirs --diff theirs".maps["@n"][1].change, 0)
      assert(shell.succeed "kprobe-lua report theirs -f folded".out:find "\n?@s;workload;[^\n]*;do_syscall_64_%[k%][^\n]* 10\n")
    end)
  end
end

local PLY = "\n@:\n{ \n\tvfs_write+5\n\tksys_write+109\n, workload        }: 3\n"
  .. "\n@q:\n{ 1 }: \n\t         < 0\t       1 ┤█│\n\t...\n"
  .. "\t[  4k,   8k)\t       2 ┤█│\n\n{ 2 }: \n\t[1.04ms, 2.09ms]\t       4 ┤█│\n\n\nm:\n{  0,   155 }: 21\n"

for name, text in pairs { ["as it is"] = PLY, ["as Windows saves it"] = "\xef\xbb\xbf" .. PLY:gsub("\n", "\r\n"),
  padded = PLY:gsub("\n", "  \n"), stripped = PLY:gsub(" +\n", "\n") } do
  tap.test("ply's text, " .. name, function()
    shell.write("ply.txt", text)
    local maps = report "ply.txt".maps
    tap.equal(trace.lines(maps["@"]), "vfs_write+5 ksys_write+109, workload: 3")
    tap.equal(trace.lines(maps["@m"]), "0, 155: 21")
    tap.equal(tap.spell(maps["@q"][1].value[2]), "{count=2,max=8191,min=4096}")
    tap.equal(tap.spell(maps["@q"][2].value), "{1={count=4,max=2097151,min=1048576}}")
  end)
end

tap.test("an empty string is a value", function()
  shell.write("empty.txt", "@m[a]: \n@m[b]: x\n")
  tap.equal(trace.lines(report "empty.txt".maps["@m"]), 'a: ""\nb: "x"')
end)

tap.test("what was lost or printed twice is said", function()
  shell.write("twice.txt", "Attaching 2 probes...\n@[a]: 1\nLost 7 events\n@[a]: 2\n")
  local run = report "twice.txt"
  tap.equal(trace.lines(run.maps["@"]), "a: 3")
  tap.equal(run.summary.lost.stream, 7)
  tap.contains(run.err, "more than once")
end)

tap.test("a file that is cut short, or has no map, is refused", function()
  for text, problem in pairs { ["@[\n    vfs_read+1\n"] = "cut.txt:2: this output ends within a stack",
    ["hello\n"] = "has no maps", ['{"type": "map", "data": {"@'] = "cut.txt:1: this output is cut short" } do
    shell.write("cut.txt", text)
    local run = shell.run "kprobe-lua report cut.txt"
    assert(run.status ~= 0)
    tap.contains(run.err, problem)
  end
end)
tap.finish()
