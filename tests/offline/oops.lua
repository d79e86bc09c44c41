-- `symbolize` on frames that have names already. A small program stands in for vmlinux, and addr2line is the judge.

local programs = require "lib.programs"
local shell = require "lib.shell"
local tap = require "lib.tap"

local stack = programs.build_chain("-no-pie")
local functions = programs.functions("full")

-- The kernel's size of a function reaches to the next symbol.
local function frame(name, address)
  local start, after = functions[name].address, math.maxinteger
  for _, other in pairs(functions) do
    if other.address > start then after = math.min(after, other.address) end
  end
  return ("%s+0x%x/0x%x"):format(name, address - start, after - start)
end

local function symbolize(text, options)
  shell.write("text", text)
  local run = shell.succeed("kprobe-lua symbolize --symbols " .. (options or "full") .. " < text")
  return (run.out:gsub(shell.directory:gsub("%p", "%%%0") .. "/", "")), run.err
end

local leaf_line, inner_line, outer_line = programs.addr2line("full", stack):match("^leaf\n(%S+)\ninner\n(%S+)\nouter\n(%S+)\n")
local OUTER = frame("outer", stack[2])

tap.test("an oops gains lines and inlined frames, and keeps its marks", function()
  local at = frame("leaf", stack[1])
  local wanted = ("[ 1.5] RIP: 0010:%s %s\n[ 1.5]  ? inner (inlined) %s, %s %s\n")
    :format(at, leaf_line, inner_line, OUTER, outer_line)
  tap.equal(symbolize(("[ 1.5] RIP: 0010:%s\n[ 1.5]  ? %s\n"):format(at, OUTER)), wanted)
  local once = shell.succeed("kprobe-lua symbolize --symbols full < text").out
  tap.equal(symbolize(once), wanted, "a second time")
end)

tap.test("a console's line ends and /proc/PID/stack's prefix stay", function()
  tap.equal(symbolize("[<0>] " .. OUTER .. "\r\n"), ("[<0>] inner (inlined) %s, %s %s\r\n"):format(inner_line, OUTER, outer_line))
end)

tap.test("our own spelling is taken too", function()
  local ours = "outer+" .. stack[2] - functions.outer.address
  tap.equal(symbolize("    " .. ours), ("    inner (inlined) %s, %s %s"):format(inner_line, ours, outer_line))
end)

tap.test("a frame of another build gets no line, and that is said", function()
  local out, err = symbolize(OUTER .. "0\n")
  tap.equal(out, OUTER .. "0\n")
  tap.contains(err, "is of another build than the text")
  tap.contains(err, "nothing was named")
end)

tap.test("a frame of a module without a file, and a text without frames, say why nothing was named", function()
  tap.contains(select(2, symbolize("my_ioctl+0x9/0x40 [mine]\n")), "give its .ko with --symbols")
  tap.contains(select(2, symbolize("1+1 is 2\n")), "nothing was named: the text has no frame")
end)

tap.finish()
