-- Runs the manual's examples. A command line without a `-- COMMAND` would trace the whole machine, so it only
-- passes the verifier. Output that is shown must match, unless it starts with `...`.

local shell = require "lib.shell"
local tap = require "lib.tap"

local SOURCE = os.getenv("SOURCE_DIR")

local function squeeze(text) return (text:gsub("%s*\n", "\n"):gsub("^\n", "")) end

local function check(arguments, shown)
  tap.needs_root()
  local runs = arguments:find(" -- ", 1, true) or arguments:find("^%-lv? ") or arguments:find("^%-i ")
    or arguments == "tool blocked"
  local run = shell.run("kprobe-lua " .. (runs and "" or "--dry-run ") .. arguments)
  tap.equal(run.status, 0, "status, after " .. run.err)
  if runs and shown ~= "" and not shown:find("^%.%.%.") then tap.equal(squeeze(run.out), squeeze(shown), "output") end
  if arguments:find("banana") then assert(run.out:find("shmem_parse_one%b() = %-EINVAL  <%-%- arose here"), run.out) end
  local file = arguments:gsub(" %-%- .*", ""):match("%-o (%S+)")
  assert(not runs or (file and shell.read(shell.directory .. "/" .. file) or run.out) ~= "", "it printed nothing")
end

-- That page probes all of a kernel's functions and loads a module, so it is for guests. They run no other.
local PAGES = os.getenv("KPROBE_LUA_GUEST") and "echo docs/debugging.md" or "ls README.md docs/*.md | grep -v debugging"

for path in shell.run(("cd %s && %s"):format(shell.quote(SOURCE), PAGES)).out:gmatch("[^\n]+") do
  local page = shell.read(SOURCE .. "/" .. path)
  -- An example's first line names its file.
  for script in page:gmatch("```lua\n(.-)```") do
    local name = script:match("^%-%- (%S+%.lua)\n")
    assert(name and page:find("\n%$ sudo kprobe%-lua [^\n]*" .. name), path .. " has an example that it never runs:\n" .. script)
    shell.write(name, script)
  end
  for arguments in page:gmatch("\n%$ sudo perf ([^\n]+)") do
    tap.test(path .. ": perf " .. arguments, function()
      tap.needs_root()
      tap.needs_program("perf")
      shell.succeed(shell.with_tracefs("HOME=$PWD perf " .. arguments))
    end)
  end
  for arguments, after in page:gmatch("\n%$ sudo kprobe%-lua ([^\n]+)()") do
    local rest = page:sub(after)
    local shown = rest:sub(2, math.min(rest:find("\n```"), rest:find("\n%$ ") or math.huge))
    tap.test(path .. ": " .. arguments, function() check(arguments, shown) end)
  end
  for arguments, shown in page:gmatch("\n%$ kprobe%-lua (%-%-emit lua [^\n]+)\n(.-)```") do
    tap.test(path .. ": " .. arguments, function() tap.equal(shell.succeed("kprobe-lua " .. arguments).out, shown) end)
  end
end
tap.finish()
