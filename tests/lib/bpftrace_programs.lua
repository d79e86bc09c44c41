-- The programs of tests/data/bpftrace, and the four ways in which each is run: in `begin` and in a probe, as text and as JSON.

local json = require "dkjson"
local shell = require "lib.shell"
local trace = require "lib.trace"

local programs = { DIRECTORY = os.getenv("SOURCE_DIR") .. "/tests/data/bpftrace/" }

programs.WAYS = { "begin text", "begin json", "probe text", "probe json" }

local OPENINGS = {
  begin = "begin { $z = (int64)0;",
  probe = ("tracepoint:raw_syscalls:sys_enter /pid == cpid && args.id == %d/ { $z = (int64)args.args[0];")
    :format(trace.MARKED_CALL),
}

-- Gives a list of sections, each a list of lines with a `title`.
function programs.read()
  local sections = {}
  for line in io.lines(programs.DIRECTORY .. "programs.txt") do
    if line:find "^## " then
      sections[#sections + 1] = { title = line:sub(4) }
    elseif line:find "%S" and not line:find "^# " then
      table.insert(sections[#sections], line)
    end
  end
  return sections
end

-- Gives the run of `tracer`, which takes bpftrace's options.
function programs.run(tracer, line, way, wrap)
  local place, format = way:match "(%a+) (%a+)"
  local body, arguments = line:match "^(.*;) :: ([^;]*)$"
  local preamble, statements = (body or line):match "^(.-) :: (.*)"
  shell.write("helpers.bt", shell.read(programs.DIRECTORY .. "helpers.bt"))
  preamble = (preamble or ""):gsub("\\n", "\n")
  shell.write("program.bt", ("%s\n%s\n%s\n}\n"):format(preamble, OPENINGS[place], statements or body or line))
  local command = place == "probe" and '-c "$(command -v workload) calls 1"' or ""
  command = ("%s --no-warnings -f %s %s program.bt %s"):format(tracer, format, command, arguments or "")
  return shell.run(wrap and wrap(command) or command, 20)
end

-- What bpftrace printed, by line and by way.
function programs.recorded()
  local recorded = {}
  for text in io.lines(programs.DIRECTORY .. "printed.jsonl") do
    local entry = json.decode(text)
    recorded[entry.program] = entry
  end
  return recorded
end

return programs
