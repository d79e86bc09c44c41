-- The cached unwinders against the kernel's, on every event.

local kernel = require "lib.kernel"
local needs = require "lib.needs"
local shell = require "lib.shell"
local tap = require "lib.tap"
local trace = require "lib.trace"

local JIT = "/proc/sys/net/core/bpf_jit_enable"
local jit_setting = kernel.has "cached-unwinder" and shell.read(JIT)
if jit_setting then shell.succeed("echo 1 >" .. JIT) end

-- Gives every stack's names, once they have agreed and 95% have come from the cache.
local function compare(probes, arguments)
  needs "cached-unwinder"
  local run = trace.json(("--unwinder check '%s { @[stack] = count() }' %s"):format(probes, arguments))
  local stacks, seen = run.summary.stacks, {}
  tap.equal(stacks.mismatch + stacks.failed, 0, "mismatches and failures")
  print(("# %d stacks came from the cache, and %d did not"):format(stacks.cached, stacks.kernel))
  assert(stacks.cached >= 0.95 * (stacks.cached + stacks.kernel), "too few came from the cache")
  for i, row in ipairs(run.maps["@"]) do
    seen[i] = trace.names(row.key[1])
  end
  return table.concat(seen, "\n")
end

local MOUNT = "insmod /overlay.ko && mkdir -p lower upper spare merged && "
  .. "mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=spare none merged"
local UNMOUNT = "umount merged && rmmod overlay"
shell.write("use-module", "cd merged; for i in $(seq 150); do echo >file; mv file other; done\n")

for _, probes in ipairs {
  "tracepoint:kmem:kmem_cache_alloc",
  "tracepoint:kmem:kmem_cache_alloc /args->bytes_alloc/",
  "kprobe:vfs_create, kprobe:vfs_rename*, kprobe:ovl_permission",
  "fentry:new_inode, fexit:new_inode, fentry:vfs_rename",
  "kretprobe:new_inode, kretprobe:vfs_rename*",
} do
  tap.test("stacks through a file system's module come from the cache: " .. probes, function()
    needs "cached-unwinder"
    shell.succeed(MOUNT)
    local is_right, seen = pcall(compare, probes, "-- sh use-module")
    shell.succeed(UNMOUNT)
    assert(is_right, seen)
    tap.contains(seen, " ovl_")
  end)
end

tap.test("a module in another's place does not get that one's rules", function()
  shell.write("swap", ([[for round in 1 2; do
      %s; (. ./use-module); %s; sleep 0.2
      insmod /binfmt_misc.ko; mount -t binfmt_misc none lower
      for i in $(seq 50); do echo :n:E::x::/bin/sh: >lower/register; echo -1 >lower/n; done
      umount lower; rmmod binfmt_misc; sleep 0.2
    done]]):format(MOUNT, UNMOUNT))
  compare("tracepoint:kmem:kmem_cache_alloc", "-- sh -e swap")
end)

tap.test("under page faults, in the user's code and in the kernel's", function()
  shell.write("fault", "for i in $(seq 40); do dd if=/dev/zero of=/dev/null bs=256K count=1 2>&-; done")
  local seen = compare("kprobe:handle_mm_fault", "-- sh fault")
  -- The function that takes the fault has no frame, so a walk by frame pointer skips this caller.
  tap.contains(seen, "read_zero")
end)

tap.test("under softirqs and context switches", function()
  tap.contains(compare("kprobe:tcp_v4_rcv, software:cs:1", "-- workload varied 80"), "do_softirq")
end)

-- An interrupt in the kernel has a new stack at each instruction, so most of these are of user space and of idling.
tap.test("under interrupts", function()
  local seen = compare("t:timer:hrtimer_expire_entry", "-c 'workload naps 1500; workload spin 300'")
  tap.contains(seen, "hrtimer_interrupt")
end)

for _, outer in ipairs {
  "kretprobe:do_sys_openat2, kretprobe:path_openat",
  "kretprobe:do_sys_opena*, kretprobe:path_opena*",
  "fexit:do_sys_openat2, fexit:path_openat",
} do
  tap.test("below " .. outer, function()
    needs "return-stacks"
    needs "module-btf"
    local seen = compare(outer .. " { @n = count() } t:kmem:kmem_cache_alloc", "-- workload opens 1000")
    assert(seen:find("path_openat %S+ do_sys_openat2 %S*sys_openat2 "), seen)
  end)
end

local function sample(statements)
  needs "cached-unwinder"
  return trace.json(("--unwinder check 'profile:hz:1999 { %s }' -c 'workload varied 100; workload naps 200'"):format(statements))
end

-- Most samples are a new stack, which only the kernel can give.
tap.test("on the samples of the whole system", function()
  local stacks = sample("@[stack] = count()").summary.stacks
  tap.equal(stacks.mismatch + stacks.failed, 0, "mismatches and failures")
  assert(stacks.cached > 300, "too few were cached")
end)

-- After 1,024 new stacks the kernel's table is emptied, and each has to be confirmed again.
tap.test("a sample goes to the kernel's unwinder only if its stack is new", function()
  local run = sample("@seen[stack] = 1; @distinct = max(len(@seen)); if (len(@seen) >= 900) { exit() }")
  local kernel_stacks, distinct = run.summary.stacks.kernel, run.maps["@distinct"][1].value
  assert(distinct > 300 and kernel_stacks <= distinct + 20, ("%d went there, for %d stacks"):format(kernel_stacks, distinct))
end)

if jit_setting then shell.succeed(("echo %d >%s"):format(jit_setting, JIT)) end
tap.finish()
