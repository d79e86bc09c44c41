-- What the kernel has. A guest states that in its file in tests/vm, and any other kernel is asked.
-- kprobe-lua has no say, or a feature that broke would skip its own tests.

local shell = require "lib.shell"

local kernel = { guest = os.getenv("KPROBE_LUA_GUEST") }

local function machine_is(pattern) return ("uname -m | grep -qxE '%s'"):format(pattern) end
local function machine_is_not(pattern) return "! " .. machine_is(pattern) end

local HAS_ORC = "grep -q __start_orc_unwind_ip /proc/kallsyms"
local HAS_FRAME_POINTERS = ("%s && ! %s"):format(machine_is("x86_64|aarch64|riscv64"), HAS_ORC)

-- `check` is a command that exits with 0 if the feature is there and 1 if not. `reason` is what a skip says without it.
kernel.features = {
  ["kprobes"] = { check = "test -d /sys/bus/event_source/devices/kprobe", reason = "this kernel has no kprobes" },
  ["uprobes"] = { check = "test -d /sys/bus/event_source/devices/uprobe", reason = "this kernel has no uprobes" },
  ["btf"] = { check = "test -e /sys/kernel/btf/vmlinux", reason = "this kernel has no BTF" },
  ["module-btf"] = { check = "grep -q 'btf_module_notify$' /proc/kallsyms", reason = "this kernel has no BTF for modules" },
  ["trampolines"] = { check = "kernel_has trampolines", reason = "this kernel has no BPF trampolines" },
  ["multi-kprobes"] = { check = "kernel_has multi-kprobes", reason = "this kernel has no kprobe_multi links" },
  ["multi-uprobes"] = { check = "grep -q ' uprobe_multi_link_filter$' /proc/kallsyms",
    reason = "this kernel has no uprobe_multi links" },
  ["gone-modules"] = { check = "test $(grep -cE ' (mod_tree|bpf_snprintf)$' /proc/kallsyms) = 2",
    reason = "this kernel cannot name a frame when it is captured" },
  ["kernel-variables"] = { check = "grep -q ' runqueues$' /proc/kallsyms", reason = "this kernel lists no variables" },
  ["task-stacks"] = { check = "test -e /sys/kernel/btf/vmlinux && grep -q ' bpf_task_from_pid$' /proc/kallsyms",
    reason = "this kernel cannot find a task by its id" },
  ["lock-events"] = { check = "grep -q ' __traceiter_contention_begin$' /proc/kallsyms",
    reason = "this kernel does not say when a lock is contended" },
  ["may-goto"] = { check = "kernel_has may-goto", reason = "this kernel has no may_goto" },
  ["jit-symbols"] = {
    check = "test \"$(cat /proc/sys/net/core/bpf_jit_{enable,kallsyms} | xargs)\" = '1 1'",
    reason = "this kernel interprets BPF programs, or does not name them",
  },
  ["kaslr"] = {
    check = "head -c 32768 /proc/kcore | grep -aq 'KERNELOFFSET=[1-9a-f]'",
    reason = "this kernel does not move",
  },
  ["cached-unwinder"] = {
    check = machine_is("x86_64|aarch64|riscv64"),
    reason = "this architecture has no cached unwinder",
  },
  ["orc"] = { check = HAS_ORC, reason = "this kernel does not unwind by ORC" },
  ["frame-pointers"] = { check = HAS_FRAME_POINTERS, reason = "this is for 64-bit kernels that unwind by frame pointer" },
  ["fake-stacks"] = { check = machine_is_not("armv.*|mips.*"), reason = "this kernel cannot unwind from fake registers" },
  ["prologue-stacks"] = {
    check = machine_is_not("armv.*|mips.*"),
    reason = "this kernel's unwinder cannot start inside a prologue",
  },
  ["return-stacks"] = { check = machine_is_not("armv.*"), reason = "a kretprobe's stack is not safe on arm" },
  ["user-stacks"] = {
    check = machine_is_not("riscv64|s390x|mips.*"),
    reason = "this kernel walks no user stacks, or not safely",
  },
  ["user-cfi"] = {
    check = machine_is("x86_64|aarch64|riscv64") .. " && test -e /sys/kernel/btf/vmlinux",
    reason = "user stacks are not unwound from CFI on this kernel",
  },
  ["x86_64"] = { check = machine_is("x86_64"), reason = "this is for x86-64" },
  ["arm"] = { check = machine_is("armv.*"), reason = "this is for arm" },
  ["mips64"] = { check = machine_is("mips64"), reason = "this is for mips64" },
  ["riscv64"] = { check = machine_is("riscv64"), reason = "this is for riscv64" },
  ["spare-cpu"] = { check = "grep -qsx 1 /sys/devices/system/cpu/offline", reason = "no CPU is offline" },
  ["many-cpus"] = { check = "grep -qx 0-239 /sys/devices/system/cpu/possible", reason = "this is for 240 possible CPUs" },
  ["no-kprobes"] = { check = "test ! -d /sys/bus/event_source/devices/kprobe", reason = "this kernel has kprobes" },
}

-- Asks the kernel itself.
function kernel.shows(name)
  local run = shell.run(kernel.features[name].check)
  assert(run.status <= 1, ("cannot tell whether the kernel has %s: %s"):format(name, run.err))
  return run.status == 0
end

local answers = {}

if kernel.guest then
  local path = ("%s/tests/vm/%s.guest"):format(os.getenv("SOURCE_DIR"), kernel.guest)
  for name in pairs(kernel.features) do
    answers[name] = false
  end
  for name in shell.read(path):match('\nfeatures="(.-)"'):gmatch("%S+") do
    assert(kernel.features[name], ("%s states the unknown feature %s"):format(path, name))
    answers[name] = true
  end
end

function kernel.has(name)
  if answers[name] == nil then answers[name] = kernel.shows(name) end
  return answers[name]
end

-- Whether a skip with that reason is for a feature which this kernel lacks.
function kernel.excuses(reason)
  for name, feature in pairs(kernel.features) do
    if feature.reason == reason then return not kernel.has(name) end
  end
  return false
end

return kernel
