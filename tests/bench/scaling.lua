-- Ten times the input.

local lab = require "bench.lab"
local record = require "bench.captures"
local shell = require "lib.shell"

local function write_lines(name, count, line)
  local lines = {}
  for i = 1, count do
    lines[i] = line(i)
  end
  shell.write(name, table.concat(lines, "\n") .. "\n")
  return name
end

local function compare(what, count, prepare)
  local entrants = {}
  for i, size in ipairs { count, 10 * count } do
    entrants[i] = { name = size .. " " .. what, command = prepare(size) .. " >/dev/null" }
  end
  local time, memory = lab.rounds(entrants, function(entrant) return lab.time(entrant.command) end)
  lab.report(("Ten times the %s; goal: 12"):format(what), "s", time)
  lab.report("Its peak memory", "MB", memory)
end

compare("rows", 100000, function(count)
  return "kprobe-lua --strict --max-keys 2000000 't:signal:signal_generate { @[args->errno] = count() }' -- workload signals "
    .. count
end)

compare("samples", 50000, function(count)
  record(count .. ".data", count)
  return ("kprobe-lua -i %d.data '@[stack] = count()'"):format(count)
end)

compare("symbols", 100000, function(count)
  local function address(i) return 0xffffffff81000000 + 64 * (i * 7919 % count) end
  local symbols = write_lines(count .. ".map", count, function(i) return ("%x t function_%d"):format(address(i), i) end)
  local text = write_lines(count .. ".txt", 10000, function(i) return ("%x"):format(address(i) + 1) end)
  return ("kprobe-lua symbolize --offset 0 --symbols %s <%s"):format(symbols, text)
end)

compare("clauses of a one-liner", 200, function(count)
  return "kprobe-lua --dry-run " .. write_lines(count .. ".bt", count, function(i)
    return ("profile:hz:%d /pid == %d/ { $n = tid * %d; @by[comm, $n] = count(); @last[%d] = nsecs; }"):format(i, i, i, i)
  end)
end)

compare("statements of a handler", 40, function(count)
  return "kprobe-lua --dry-run " .. write_lines(count .. ".lua", count, function(i)
    return (i == 1 and "local m = map('m') probe('profile:hz:9', function(e) " or "")
      .. ("if e.tid %% %d == 1 then m[%d] = sum(e.pid + %d) end"):format(i + 1, i, i) .. (i == count and " end)" or "")
  end)
end)
