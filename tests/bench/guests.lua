-- Runs instructions.lua in each guest that has a cached unwinder of its own.

local shell = require "lib.shell"

local RUN = shell.quote(os.getenv("SOURCE_DIR") .. "/tests/vm/run")

for guest in (os.getenv("GUESTS") or "x86_64-6.12 x86_64-fp arm64-6.12 riscv64-6.12"):gmatch("%S+") do
  assert(os.execute(("KPROBE_LUA_VM_ICOUNT=1 %s %s 'lua5.4 /source/tests/bench/instructions.lua'"):format(RUN, guest)))
end
