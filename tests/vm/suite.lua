-- Runs the kernel tests inside a guest, and reports them as one TAP plan.

local TESTS = os.getenv("SOURCE_DIR") .. "/tests/"

local function script(path) return { path, "lua5.4 " .. TESTS .. path } end
local function cases(path) return { path, "lua5.4 " .. TESTS .. "lib/run_cases.lua " .. TESTS .. path } end

local function random_handlers(seeds)
  return { "live/differential.lua", ("SEEDS=%d lua5.4 %slive/differential.lua"):format(seeds, TESTS) }
end

local suite = {
  { "live/registers", "registers" },
  script "live/functions.lua",
  cases "cases/types.cases",
  random_handlers(2),
  cases "cases/values.cases",
  cases "cases/hooks.cases",
  cases "cases/language.cases",
  cases "cases/providers.cases",
  cases "cases/user_probes.cases",
  script "guest/frames.lua",
  script "guest/names.lua",
  script "guest/system.lua",
}

-- This guest is here for its lack of fake regs.
if os.getenv("KPROBE_LUA_GUEST"):find("^mips") then suite = { suite[1], suite[4], script "guest/frames.lua" } end

-- These have the oldest kernel, and a kernel of another architecture.
if os.getenv("KPROBE_LUA_GUEST"):find("5.10", 1, true) or os.getenv("KPROBE_LUA_GUEST") == "arm64-6.1" then
  table.insert(suite, cases "cases/tools.cases")
end
if io.open("/peers/ply.1") then table.insert(suite, script "guest/peers.lua") end

-- The same answers must come from a 32-bit build on a 64-bit kernel.
if io.open("/opt/armhf/kprobe-lua") then
  for _, test in ipairs { table.unpack(suite, 1, 4) } do
    table.insert(suite, { "armhf " .. test[1], "PATH=/opt/armhf:$PATH " .. test[2] })
  end
end

local count = 0
local function report(verdict, name, text)
  count = count + 1
  print(("%s %d - %s: %s"):format(verdict, count, name, text))
end

for _, test in ipairs(suite) do
  local name, reported, planned = test[1], 0, nil
  local pipe = assert(io.popen("export KPROBE_LUA_REQUIRE_KERNEL=1; " .. test[2] .. " 2>&1"))
  for line in pipe:lines() do
    local verdict, text = line:match("^(n?o?t? ?ok) %d+ %- (.*)")
    if verdict then
      reported = reported + 1
      report(verdict, name, text)
    elseif line:find("^1%.%.%d+$") then
      planned = tonumber(line:sub(4))
    else
      print("# " .. line:gsub("^# ", ""))
    end
    io.stdout:flush()
  end
  if not pipe:close() or planned ~= reported then report("not ok", name, "it did not run to its end") end
end
print("1.." .. count)
