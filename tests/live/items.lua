-- States that hold strings and stacks, and rows of several reducers, against exact answers from two CPUs.

local json = require "dkjson"
local shell = require "lib.shell"
local tap = require "lib.tap"
local trace = require "lib.trace"

local CALLS = 30000
-- Both threads make the same calls, but the first to come gets other values than the second.
local DATA = [[
local function mix(n)
  n = (n + 1) * 0x9e3779b97f4a7c15
  return (n ~ n >> 29) * 0xbf58476d1ce4e5b9
end
local function skewed(i) return 100000 // (1 + (mix(i) >> 1) % 100000) + (i % 3 == 0 and mix(-i) >> 52 or 0) end
local function large(i) return mix(i) >> 1 end
]]
local skewed, large = load(DATA .. "return skewed, large")()

local function run(statement, options, more)
  shell.write("items.lua", DATA .. ([[
    local m = map("m")
    probe("rt:sys_enter", function(e)
      if e.arg1 < %d then return end
      local i = 2 * (e.arg1 - %d) + (e.pid == e.tid and 1 or 2)
      %s
    end)
    %s]]):format(trace.MARKED_CALL, trace.MARKED_CALL, statement, more or ""))
  return trace.json(("--strict items.lua %s -- workload race %d"):format(options or "", CALLS))
end

local true_counts = {}
for i = 1, 2 * CALLS do
  true_counts[skewed(i)] = (true_counts[skewed(i)] or 0) + 1
end

local function check_commonest(listed, times)
  local bound, is_listed = times * 2 * CALLS // 64, {}
  tap.equal(#listed, 10, "items")
  for _, each in ipairs(listed) do
    local exact = times * true_counts[each.item]
    assert(each.count <= exact and exact <= each.count + each.error and each.error <= bound,
      ("%s came %d times"):format(json.encode(each), exact))
    is_listed[each.item] = true
  end
  for item, count in pairs(true_counts) do
    assert(is_listed[item] or times * count <= listed[10].count + bound, item .. " is missing")
  end
end

tap.test("topk is within its bound on skewed data, and so are two recordings of it", function()
  local listed = run("m[{}] = topk(skewed(i))", "--record top.rec").maps["@m"][1].value
  check_commonest(listed, 1)
  tap.equal(tap.spell(trace.offline("report top.rec").maps["@m"][1].value), tap.spell(listed))
  check_commonest(trace.offline("report top.rec top.rec").maps["@m"][1].value, 2)
end)

local function largest(count)
  local all = {}
  for i = 1, 2 * CALLS do
    all[i] = i
  end
  table.sort(all, function(a, b) return large(a) > large(b) end)
  return { table.unpack(all, 1, count) }
end

local function check_largest(listed)
  tap.equal(#listed, 25, "values")
  for place, i in ipairs(largest(25)) do
    local each = listed[place]
    tap.equal(("%s %s %s"):format(each.value, each.item[1], each.item[2]), ("%d workload %d"):format(large(i), i))
    tap.contains(trace.names(each.item[3]), "do_syscall_64 ")
  end
end

local EXEMPLARS = "m[{}] = exemplars(large(i), { e.comm, i, e.stack }, 25)"

tap.test("exemplars is exact, with each value's string and stack, in a recording too", function()
  check_largest(run(EXEMPLARS, "--record largest.rec").maps["@m"][1].value)
  check_largest(trace.offline("report largest.rec").maps["@m"][1].value)
end)

tap.test("drained states keep their strings and stacks", function()
  run(EXEMPLARS, "--record drained.rec", "every(0.001, function() print(drain(m)) end)")
  check_largest(trace.offline("report drained.rec").maps["@m"][1].value)
end)

tap.test("a reducer of one's own holds strings and stacks", function()
  shell.write("latest.lua", [[
    reducer {
      name = "latest", values = 3,
      init = function() return { at = 0, names = array(1, "string", 16), stacks = array(1, "stack") } end,
      update = function(s, at, name, stack) s.at, s.names[1], s.stacks[1] = at, name, stack end,
      merge = function(a, b) if b.at > a.at then a.at, a.names[1], a.stacks[1] = b.at, b.names[1], b.stacks[1] end end,
      result = function(s) return { s.at, s.names[1], s.stacks[1] } end,
    }]])
  local live = run('m[{}] = latest(i, i % 2 == 0 and "even" or "odd", e.stack)', "-r latest.lua --record latest.rec")
  for _, result in ipairs { live, trace.offline("-r latest.lua report latest.rec latest.rec") } do
    local value = result.maps["@m"][1].value
    tap.equal(value[1] .. " " .. value[2], 2 * CALLS .. " even")
    tap.contains(trace.names(value[3]), "do_syscall_64 ")
  end
end)

tap.test("each column has what its reducer would have alone", function()
  local CALLED = { n = "count()", total = "sum(i)", most = "max(i)", spread = "hist(i)", tail = "quantiles(i, 99)" }
  local columns, alone, maps = {}, {}, {}
  for name, call in pairs(CALLED) do
    columns[#columns + 1], alone[#alone + 1] = name .. " = " .. call, ("alone.%s[i %% 3] = %s"):format(name, call)
    maps[#maps + 1] = ("%s = map(%q)"):format(name, name)
  end
  local result = run(("m[i %% 3] = { %s } %s"):format(table.concat(columns, ", "), table.concat(alone, " ")),
    "--sort key --record columns.rec", "alone = { " .. table.concat(maps, ", ") .. " }")
  for _, rows in ipairs { result.maps["@m"], trace.offline("--sort key report columns.rec").maps["@m"] } do
    tap.equal(#rows, 3, "rows")
    for name in pairs(CALLED) do
      for place, row in ipairs(rows) do
        tap.equal(tap.spell(row.value[name]), tap.spell(result.maps["@" .. name][place].value), name)
      end
    end
  end
end)
tap.finish()
