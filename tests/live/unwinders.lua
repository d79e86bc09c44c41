-- The unwinders' interface, through unwinders that a script adds to the list.

local needs = require "lib.needs"
local shell = require "lib.shell"
local tap = require "lib.tap"
local trace = require "lib.trace"

-- Gives `add(listing, open)`, which puts an unwinder in front of the others.
local PRELUDE = [[
local internal, list = require "kprobe.internal", require "kprobe.unwind.list"
local function always() return true end
local function add(listing, open)
  listing.source, listing.module = "kernel", "added" .. #list
  package.loaded["kprobe.unwind." .. listing.module] = open
  table.insert(list, 1, listing)
end
local function one_frame(address)
  return function()
    return function(_, frames)
      internal.store(frames, address)
      return 8
    end
  end
end
]]

local COUNT_STACKS = ([[
local stacks = map "stacks"
probe("rawtracepoint:sys_enter", function(e)
  if e.arg1 >= %d then stacks[e.stack] = count() end
end)
]]):format(trace.MARKED_CALL)

local function run_script(script, arguments)
  shell.write("script.lua", PRELUDE .. script)
  return trace.json("script.lua " .. arguments)
end

-- The counts of stacks that are one unnamed frame each.
local function count_by_address(run)
  local lines = {}
  for i, row in ipairs(run.maps["@stacks"]) do
    local frames = row.key[1].stack
    lines[i] = ("%s: %d"):format(#frames == 1 and ("%x"):format(tonumber(frames[1].addr)) or "failed", row.value)
  end
  table.sort(lines)
  return table.concat(lines, ", ")
end

tap.test("a stack gets the first listed unwinder that supports its attach point", function()
  local run = run_script([[
    local function kernel(arches) return { kind = "frames", space = "kernel", arches = arches } end
    local function must_not_load() error "an unwinder was loaded needlessly" end
    add(kernel(), must_not_load)
    add(kernel(), function()
      return { supports = function(point) return point.context == "raw" end, walker = one_frame(0x1111) }
    end)
    add(kernel(), function() return { supports = function() return false end, walker = one_frame(0x2222) } end)
    add(kernel(), function() return nil, "not on this machine" end)
    add(kernel { vax = true }, must_not_load)
    add({ kind = "frames", space = "user" }, must_not_load)
    add({ kind = "cached", space = "kernel" }, must_not_load)
  ]] .. COUNT_STACKS, "--raw-stacks --unwinder kernel -- workload calls 7")
  tap.equal(count_by_address(run), "1111: 7")
end)

tap.test("user space updates an unwinder's map, which has a wide key, during a run", function()
  shell.write("work", [[
    for calls in 3 5 9; do
      workload calls $calls
      touch ready.$calls
      while [ ! -e done.$calls ]; do sleep 0.01; done
    done]])
  shell.run "rm -f ready.* done.*"
  local run = run_script([[
    local rules = { name = "rules", type = "hash", key_size = 24, size = 8, entries = 8 }
    local function key(last) return string.pack("=i8i8i8", 1, 2, last) end
    local function word(number) return string.pack("=i8", number) end
    local function walk(_, frames)
      local wanted = internal.buffer(24)
      for i = 0, 2 do internal.store(wanted + 8 * i, i + 1) end
      local rule = internal.lookup(rules, wanted)
      if not rule then return -const.ENOENT end
      internal.store(frames, internal.load(rule))
      return 8
    end

    local host
    add({ kind = "frames", space = "kernel" }, function(given)
      host = given
      assert(not host.update_map("rules", key(3), word(1)), "a map was updated before it existed")
      return { supports = always, walker = function() return walk end }
    end)
    begin(function()
      assert(host.update_map("rules", key(3), word(0x1111)))
      assert(host.update_map("rules", key(4), word(0x4444)))
      assert(not host.update_map("absent", key(3), word(1)), "an absent map was updated")
      assert(not pcall(host.update_map, "rules", word(3), word(1)), "a short key was taken")
    end)
    local steps = {
      [3] = function() assert(host.update_map("rules", key(3), word(0x2222))) end,
      [5] = function() assert(host.delete_from_map("rules", key(3))) end,
      [9] = function() end,
    }
    every(0.01, function()
      for calls, step in pairs(steps) do
        if os.remove("ready." .. calls) then
          step()
          io.open("done." .. calls, "w"):close()
        end
      end
    end)
  ]] .. COUNT_STACKS, "--raw-stacks -- sh work")
  tap.equal(count_by_address(run), "1111: 3, 2222: 5, failed: 9")
end)

tap.test("a wide key cannot be an integer", function()
  tap.needs_root()
  shell.write("script.lua", PRELUDE .. [[
    local rules = { name = "rules", type = "hash", key_size = 16, size = 8, entries = 8 }
    probe("rawtracepoint:sys_enter", function() internal.lookup(rules, 1) end)]])
  local run = shell.run "kprobe-lua script.lua -- true"
  tap.contains(run.err, "the key of `rules` has 16 bytes, so it cannot be an integer")
end)

-- x86-64's samples need no link, so the script says that they do. Its link is the word at sp.
local ORC_WITH_LINK = [[
  add({ kind = "cached", space = "kernel" }, function(host)
    host.arch.needs_link_within = true
    local orc = assert(require "kprobe.unwind.orc"(host))
    orc.finds_caller = %s
    return orc
  end)
  local stacks = map "stacks"
  probe("profile:hz:4999", function(e) stacks[e.stack] = count() end)
]]

tap.test("a cached unwinder and the link register combine", function()
  needs "orc"
  local work = "-- sh -c 'dd if=/dev/zero of=/dev/null bs=1M count=8000 2>&-; workload spin 100'"
  for _, unwinder in ipairs { "check", "auto" } do
    local run = run_script(ORC_WITH_LINK:format(false), ("--unwinder %s %s"):format(unwinder, work))
    local stacks, in_kernel, in_user_space = run.summary.stacks, 0, 0
    for _, row in ipairs(run.maps["@stacks"]) do
      if row.key[1].user then in_user_space = in_user_space + row.value else in_kernel = in_kernel + row.value end
    end
    tap.equal(stacks.mismatch, 0, "mismatches")
    assert(in_kernel >= 50 and in_user_space >= 50, "too few samples")
    assert(stacks.cached >= in_user_space + in_kernel // 2, "too few stacks came from the cache")
  end

  for finds_caller, reads_link in pairs { [false] = true, [true] = false } do
    shell.write("script.lua", PRELUDE .. ORC_WITH_LINK:format(finds_caller))
    local listing = shell.run "kprobe-lua --emit bpf script.lua".out
    tap.contains(listing, "function walk_trap")
    tap.equal(listing:find("kprobe.unwind.link:", 1, true) ~= nil, reads_link, "whether the link is read")
  end
end)

tap.finish()
