-- Names that depend on this kernel's modules, its KASLR offset and its walker of user stacks.

local kernel = require "lib.kernel"
local needs = require "lib.needs"
local shell = require "lib.shell"
local tap = require "lib.tap"
local trace = require "lib.trace"

local succeed = shell.succeed
local USE = "mount -t binfmt_misc none misc; umount misc\n"
local PROGRAM = "'kprobe:simple_fill_super { @[kstack(2)] = count() }'"
succeed("mkdir misc")

-- The same code under another name, which is likely to get the same addresses. Its signature would not match.
local module = shell.read("/binfmt_misc.ko")
if module:find("~Module signature appended~\n$") then module = module:sub(1, -41 - string.unpack(">I4", module, -32)) end
shell.write("twin.ko", (module:gsub("name=binfmt_misc", "name=binfmt_twin"):gsub("%f[%w_]binfmt_misc(" .. ("\0"):rep(40) .. ")",
  "binfmt_twin%1")))

local function caller(script)
  shell.write("work", script)
  local run = trace.json(PROGRAM .. " -- sh -e work")
  tap.equal(#run.maps["@"], 1, "rows")
  return run.maps["@"][1].key[1].stack[2], run
end

tap.test("a module that has gone gets no other's name", function()
  local frame, run = caller("insmod /binfmt_misc.ko\n" .. USE .. "sleep 0.2; rmmod binfmt_misc; sleep 0.2; insmod twin.ko")
  local into_twin = tonumber(frame.addr) - tonumber(shell.read("/sys/module/binfmt_twin/sections/.text"))
  succeed("rmmod binfmt_twin")
  assert(math.ult(into_twin, 4096), "the second module got other addresses")
  if kernel.has "gone-modules" then return tap.equal(frame.symbol .. " " .. frame.module, "bm_fill_super binfmt_misc") end
  tap.equal(frame.module, nil)
  tap.contains(run.err, "some addresses in binfmt_twin stay in hex")
end)

tap.test("a module that comes during the run has its names, even after another has gone", function()
  local frame = caller("insmod twin.ko; rmmod binfmt_twin; insmod /binfmt_misc.ko; sleep 0.2\n" .. USE)
  tap.equal(("%s %s"):format(frame.symbol, frame.module), "bm_fill_super binfmt_misc")
end)

tap.test("a .ko names each of its functions where the kernel put it, and another build is told by its id", function()
  local start = shell.read("/sys/module/binfmt_misc/sections/.text")
  local file, wanted = require("lib.perf_data").new { order = string.pack("=I2", 1) == "\0\1" and ">" or "<" }, {}
  file:mapping { start = tonumber(start), size = 1 << 16, path = "[binfmt_misc]" }:write("perf.data")
  local addresses = ""
  for address, name in succeed("grep ' [tT] [a-z].*binfmt_misc]' /proc/kallsyms").out:gmatch("(%x+) . (%S+)") do
    if name:find("^bm_") or name:find("^load_misc") then
      addresses, wanted[#wanted + 1] = addresses .. " " .. address, name .. "+0 [binfmt_misc]\n"
    end
  end
  assert(#wanted > 5, "the module has too few functions")
  tap.equal(succeed("kprobe-lua symbolize -i perf.data --symbols /binfmt_misc.ko" .. addresses).out, table.concat(wanted))

  local id = shell.read("/sys/module/binfmt_misc/notes/.note.gnu.build-id"):sub(-20)
  local at = module:find(id, 1, true)
  shell.write("rebuilt.ko", module:sub(1, at - 1) .. id:reverse() .. module:sub(at + #id))
  tap.refused(shell.run("kprobe-lua --symbols rebuilt.ko " .. PROGRAM .. " -- true"), 1, "but the module that ran has")
end)
succeed("rmmod binfmt_misc")

tap.test("a uprobe's user stack has the function and its caller, after the process has gone", function()
  needs "user-stacks"
  local run = trace.json("'uprobe:subject:subject_greet { @[ustack(2)] = count() }' -- sh -c 'subject; subject'")
  tap.equal(trace.lines(run.maps["@"]):gsub("%+%d+", ""), "subject_greet main: 2")
end)
tap.finish()
