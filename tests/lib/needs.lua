-- needs(NAME) skips the test, with the reason, on a kernel that lacks something.

local shell = require "lib.shell"
local tap = require "lib.tap"

local function on(machine) return ("kprobe-lua arch | grep -q '^%s:'"):format(machine) end
local function not_on(machine) return "! " .. on(machine) end

local conditions = {
  ["kprobes"] = { "test -d /sys/bus/event_source/devices/kprobe", "this kernel has no kprobes" },
  ["no-kprobes"] = { "test ! -d /sys/bus/event_source/devices/kprobe", "this kernel has kprobes" },
  ["uprobes"] = { "test -d /sys/bus/event_source/devices/uprobe", "this kernel has no uprobes" },
  ["btf"] = { "test -e /sys/kernel/btf/vmlinux", "this kernel has no BTF" },
  ["trampolines"] = {
    "kprobe-lua 'fexit:vfs_write { @ = arg2 }' -- true",
    "this kernel has no BPF trampolines",
  },
  ["cached-unwinder"] = {
    on("x86_64") .. " && grep -q __start_orc_unwind_ip /proc/kallsyms",
    "the cached unwinder needs an x86-64 kernel with ORC",
  },
  ["fake-stacks"] = { not_on("\\(arm\\|mips.*\\)"), "this kernel cannot unwind from fake registers" },
  ["return-stacks"] = { not_on("arm"), "a kretprobe's stack is not safe on arm" },
  ["user-stacks"] = { not_on("\\(riscv64\\|s390x\\|mips.*\\)"), "this kernel walks no user stacks, or not safely" },
  ["x86_64"] = { on("x86_64"), "this is for x86-64" },
  ["arm"] = { on("arm"), "this is for arm" },
  ["mips64"] = { on("mips64"), "this is for mips64" },
  ["riscv64"] = { on("riscv64"), "this is for riscv64" },
  ["spare-cpu"] = { "grep -qx 1 /sys/devices/system/cpu/offline", "this guest has no CPU that is offline" },
  ["armhf-build"] = { "test -d /opt/armhf", "this guest has no 32-bit build" },
}

return function(name)
  local condition = conditions[name]
  if name == "root" then return tap.needs_root() end
  if not condition then return tap.needs_program(name) end
  tap.needs_root()
  if condition.holds == nil then condition.holds = shell.run(condition[1]).status == 0 end
  if not condition.holds then tap.skip(condition[2]) end
end
