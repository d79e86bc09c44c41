-- The search for a frameless function's return address, against the compiler's CFI, at each instruction of our own code.

local shell = require "lib.shell"
local tap = require "lib.tap"

package.path = os.getenv("SOURCE_DIR") .. "/lua/?.lua;" .. package.path
local frameless = require "kprobe.unwind.x86_64.frameless"
local instruction = require "kprobe.unwind.x86_64.instruction"

local function machine_for(bytes)
  bytes = bytes .. ("\xcc"):rep(8)
  return {
    peek = function(address) return math.ult(address, #bytes - 8) and string.unpack("<i8", bytes, address + 1) or 0xcc end,
    form_of = function(opcode) return instruction.FORMS:byte(opcode + 1) end,
    subprogram = function(_, body) return body end,
  }
end

local AS_THE_KERNEL = "-O2 -fno-omit-frame-pointer -fno-optimize-sibling-calls -fno-jump-tables -mno-red-zone -mgeneral-regs-only"

tap.test("it agrees with gcc's CFI, and its lengths with objdump's", function()
  if not shell.run("gcc -dumpmachine").out:find("^x86_64") then tap.skip("this is for x86-64") end
  shell.succeed(("gcc %s -D_GNU_SOURCE -fPIC -shared -nostdlib -I$SOURCE_DIR -I$SOURCE_DIR/include -o code.so "
    .. "$SOURCE_DIR/runtime/base/{arena,suggest,table,text}.c $SOURCE_DIR/plugin/unwind/{expression,program,rule}.c")
    :format(AS_THE_KERNEL))
  local machine, rules = machine_for(shell.read(shell.directory .. "/code.so")), {}
  for entry in (shell.succeed("readelf --debug-dump=frames-interp code.so").out .. "\n\n"):gmatch(" FDE (.-)\n\n") do
    rules[tonumber(entry:match("pc=(%x+)"), 16)] = "rsp+8"
    for address, rule in entry:gmatch("\n(%x+) (%S+)") do
      rules[tonumber(address, 16)] = rule
    end
  end

  local find, rule, without_frame, missed = frameless.finder(machine), nil, 0, 0
  local listing = shell.succeed("objdump -d -j .text --insn-width=15 code.so").out
  for hex, bytes, text in listing:gmatch("\n +(%x+):\t([%x ]+)\t([^\n]*)") do
    local address = tonumber(hex, 16)
    rule = rules[address] or rule
    if not text:find("nop") and not text:find("^xchg +%%ax") then
      tap.equal(instruction.decode(machine, address), select(2, bytes:gsub("%x%x", "")), "the length of " .. text)
      local wanted, found = (tonumber(rule:match("^rsp%+(%d+)")) or 7) - 8, math.max(find(address), -1)
      assert(found == wanted or found == -1, ("at %s, %s: %d and not %d"):format(hex, text, found, wanted))
      without_frame, missed = without_frame + (wanted >= 0 and 1 or 0), missed + (found ~= wanted and 1 or 0)
    end
  end
  assert(without_frame > 300 and missed < without_frame // 50, ("%d of %d were missed"):format(missed, without_frame))
end)

tap.test("it goes through a retpoline and a return thunk, but not through a warning's call and trap", function()
  local function find(bytes, address) return frameless.finder(machine_for(bytes))(address or 0) end
  local RETPOLINE, SAFE_RETURN = "\xe8\1\0\0\0\xcc\x48\x89\x04\x24\xc3", "\xe8\2\0\0\0\x0f\x0b\x48\x8d\x64\x24\x08\xc3"
  tap.equal(find(RETPOLINE), 0)
  tap.equal(find(SAFE_RETURN), 0)
  tap.equal(find(SAFE_RETURN, 7), 8, "with the thunk's own return address on the stack")
  tap.equal(find("\xe8\2\0\0\0\x0f\x0b\x55\x48\x89\xe5"), -1)
end)
tap.finish()
