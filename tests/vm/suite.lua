-- Runs the kernel tests inside a guest, and reports them as one TAP plan.

local kernel = require "lib.kernel"

local TESTS = os.getenv("SOURCE_DIR") .. "/tests/"

local IS_BRIEF = os.getenv("KPROBE_LUA_VM_BRIEF")
local SEEDS = IS_BRIEF and 1 or 2

-- These check what differs most between machines: features, constants, registers, generated code and stacks.
local ESSENTIAL = "guest/features.lua unit/macros live/registers live/differential.lua guest/frames.lua"
local COMMON = ESSENTIAL .. " live/functions.lua cases/types.cases cases/values.cases cases/hooks.cases cases/language.cases "
  .. "cases/providers.cases cases/user_probes.cases guest/callers.lua guest/unwinder.lua guest/names.lua guest/system.lua "
  .. "live/backtraces.lua guest/order.lua cases/kernel_values.cases guest/modules.lua guest/calls.lua"
-- These need BTF, and a kernel that attaches to all functions at once.
local DEBUGGING = "guest/print_fmt.lua live/docs.lua "
-- These taint the kernel, and leave it in lockdown.
local LAST = "guest/namesakes.lua guest/diagnoses.lua"

-- A guest runs `tests`, or else the common ones, and then `extra`. CI's first tier is a brief run, in which that is cut to
-- the essential ones and the guest's `share`. live/functions.lua is in a share for each way of serving kprobes and fentry.
local GUESTS = {
  ["x86_64-5.10"] = {
    extra = "cases/tools.cases live/scope_matrix.lua guest/python.lua " .. LAST,
    share = "live/functions.lua cases/hooks.cases cases/user_probes.cases live/backtraces.lua live/scope_matrix.lua",
  },
  ["x86_64-6.1"] = { extra = "guest/many_cpus.lua guest/peers.lua", share = "guest/peers.lua" },
  ["x86_64-6.12"] = {
    extra = DEBUGGING .. "cases/tools.cases live/scope.lua live/scope_matrix.lua " .. LAST,
    share = COMMON .. " " .. DEBUGGING .. LAST,
  },
  ["x86_64-testing"] = {
    extra = DEBUGGING .. "cases/tools.cases cases/standard_library.cases guest/newest_peer.lua " .. LAST,
    share = "live/functions.lua guest/callers.lua guest/unwinder.lua guest/calls.lua guest/newest_peer.lua",
  },
  -- These two are only in the full tier.
  ["x86_64-fp"] = { extra = "guest/source.lua", share = "" },
  ["arm64-testing"] = { extra = DEBUGGING, share = "" },
  -- This one is here for user stacks, since it has no helper that finds a task's registers.
  ["arm64-5.10"] = {
    tests = "guest/features.lua live/backtraces.lua guest/python.lua",
    share = "live/backtraces.lua guest/python.lua",
  },
  ["arm64-6.1"] = { extra = "cases/tools.cases live/returns.lua", share = "live/functions.lua cases/tools.cases" },
  -- The same answers must come from a 32-bit build on a 64-bit kernel.
  ["arm64-6.12"] = {
    extra = "armhf:live/registers armhf:live/functions.lua armhf:cases/types.cases armhf:live/differential.lua",
    share = "live/functions.lua guest/callers.lua guest/unwinder.lua guest/calls.lua"
      .. " armhf:live/registers armhf:cases/types.cases",
  },
  ["riscv64-6.12"] = {
    extra = "live/returns.lua guest/python.lua",
    share = "live/functions.lua guest/unwinder.lua cases/user_probes.cases live/backtraces.lua",
  },
  ["arm-6.12"] = { share = "cases/types.cases" },
  ["s390x-6.1"] = { share = "cases/kernel_values.cases cases/types.cases cases/values.cases" },
  -- mips64 is here for its lack of fake regs.
  ["mips64-6.1"] = { tests = ESSENTIAL, share = "" },
}

local function command(name)
  local port, path = name:match("^(%w+):(.*)")
  if port then return ("PATH=/opt/%s:$PATH %s"):format(port, command(path)) end
  if name:find("%.cases$") then return ("lua5.4 %slib/run_cases.lua %s%s"):format(TESTS, TESTS, name) end
  if name:find("%.lua$") then return ("SEEDS=%d lua5.4 %s%s"):format(SEEDS, TESTS, name) end
  return name:match("[^/]*$")
end

local count = 0
local function report(verdict, name, text)
  count = count + 1
  print(("%s %d - %s: %s"):format(verdict, count, name, text))
end

local function report_checked(verdict, name, text)
  local title, reason = text:match("^(.-) # SKIP (.*)")
  if not reason or kernel.excuses(reason) then return report(verdict, name, text) end
  report("not ok", name, title)
  print(("# It was skipped, and %s.guest gives no ground for that: %s"):format(kernel.guest, reason))
end

local function run(name)
  local reported, planned, start = 0, nil, os.time()
  local pipe = assert(io.popen("export KPROBE_LUA_REQUIRE_KERNEL=1; " .. command(name) .. " 2>&1"))
  for line in pipe:lines() do
    local verdict, text = line:match("^(n?o?t? ?ok) %d+ %- (.*)")
    if verdict then
      reported = reported + 1
      report_checked(verdict, name, text)
    elseif line:find("^1%.%.%d+$") then
      planned = tonumber(line:sub(4))
    else
      print("# " .. line:gsub("^# ", ""))
    end
    io.stdout:flush()
  end
  if not pipe:close() or planned ~= reported then report("not ok", name, "it did not run to its end") end
  print(("# %s took %d s"):format(name, os.time() - start))
end

local guest = GUESTS[kernel.guest]
local chosen = (" %s %s "):format(ESSENTIAL, guest.share)
for name in ("%s %s"):format(guest.tests or COMMON, guest.extra or ""):gmatch("%S+") do
  if not IS_BRIEF or chosen:find(" " .. name .. " ", 1, true) then run(name) end
end
print("1.." .. count)
