-- Reports tests as TAP.

local shell = require "lib.shell"

local tap = {}
local count = 0
local Skip = {}

function tap.skip(reason) error(setmetatable({ reason = reason }, Skip)) end

function tap.test(name, body)
  count = count + 1
  local passed, problem = pcall(body)
  if passed or getmetatable(problem) == Skip then
    print(("ok %d - %s%s"):format(count, name, passed and "" or " # SKIP " .. problem.reason))
  else
    print(("not ok %d - %s\n# %s"):format(count, name, tostring(problem):gsub("\n", "\n# ")))
  end
  io.stdout:flush()
end

function tap.finish() print("1.." .. count) end

function tap.equal(got, wanted, what)
  if got ~= wanted then error(("%s:\n--- got\n%s\n--- wanted\n%s"):format(what or "values differ", got, wanted), 2) end
end

-- The same text for equal values, also if they are tables.
function tap.spell(value)
  if type(value) ~= "table" then return ("%q"):format(value) end
  local fields = {}
  for name, field in pairs(value) do
    fields[#fields + 1] = name .. "=" .. tap.spell(field)
  end
  table.sort(fields)
  return "{" .. table.concat(fields, ",") .. "}"
end

function tap.contains(text, part)
  if not text:find(part, 1, true) then error(("`%s` is not in:\n%s"):format(part, text), 2) end
end

-- The run must have ended with that status, and said each of the parts.
function tap.refused(run, status, ...)
  tap.equal(run.status, status, "status, after " .. run.err)
  for _, part in ipairs { ... } do
    tap.contains(run.err, part)
  end
end

-- Where the kernel tests must run, as in CI, lacking what they need is a failure.
function tap.lacks(reason)
  if os.getenv("KPROBE_LUA_REQUIRE_KERNEL") then error(reason, 0) end
  tap.skip(reason)
end

local is_root
function tap.needs_root()
  if os.getenv("KPROBE_LUA_WITHOUT_ROOT") then tap.skip("this run leaves out what needs root") end
  if is_root == nil then
    local CAP_SYS_ADMIN = 21
    local capabilities = tonumber(shell.read("/proc/self/status"):match("CapEff:%s*(%x+)"), 16)
    is_root = capabilities >> CAP_SYS_ADMIN & 1 == 1
  end
  if not is_root then tap.lacks("tracing needs root") end
end

function tap.needs_program(name)
  if not shell.has(name) then tap.lacks(name .. " is not installed") end
end

return tap
