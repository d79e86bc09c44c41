-- The tool `strace` against strace itself. Both watch the same run, so they must see the same calls.

local shell = require "lib.shell"
local tap = require "lib.tap"

-- For each thread, a line for each call: its name, its paths, and its result or its error.
local function read(path, wanted)
  local threads, begun = {}, {}
  for tid, text in shell.read(shell.directory .. "/" .. path):gmatch("(%d+) +([^\n]*)") do
    text = text:gsub("^<%.%.%. [%w_]+ resumed> ?", function() return begun[tid] end)
    begun[tid] = text:match("(.*) <unfinished %.%.%.>$")
    local name, arguments, result = text:match("^([%w_]+)%((.*)%) += (.*)")
    if name and not begun[tid] and (not wanted or wanted[tid]) then
      local words = { name }
      if name:find "at%d?$" or name:find "link" or name:find "dir$" or name:find "xattr" or name:find "^exec" or name == "access"
        or name == "statx" or name == "statfs" or name == "rename" or name == "chmod" then
        for quoted in arguments:gsub('\\"', "'"):gsub(", %[.*", ""):gmatch('"(.-)"') do
          words[#words + 1] = quoted
        end
      end
      if name:find "^open" then
        local flags = {}
        for flag in arguments:gmatch "O_%u+" do
          flags[#flags + 1] = flag
        end
        table.sort(flags)
        words[#words + 1] = table.concat(flags, "|")
      end
      words[#words + 1] = result:match "^[-?]1? (E[%u_]+)" or tonumber(result:match "%S+") or "?"
      threads[tid] = threads[tid] or {}
      table.insert(threads[tid], table.concat(words, " "))
    end
  end
  return threads
end

local function compare(command, fewest)
  tap.needs_root()
  tap.needs_program("strace")
  local run = shell.succeed("kprobe-lua --strict tool strace -o ours -- strace -qq -f -s 4096 -e signal=none -o theirs "
    .. command)
  local theirs, calls = read "theirs", 0
  local ours = read("ours", theirs)
  for tid, lines in pairs(theirs) do
    -- strace's first child makes some calls before strace attaches to it.
    local own = ours[tid] or {}
    local skipped = lines[1]:find "^execve" and #own - #lines or 0
    for i, line in ipairs(lines) do
      tap.equal(own[skipped + i], line, ("call %d of %s, after %s"):format(i, tid, run.err))
    end
    tap.equal(#own, skipped + #lines, "calls")
    calls = calls + #lines
  end
  assert(calls >= fewest, "there were only " .. calls .. " calls")
end

tap.test("sockets, forks, memory and files", function() compare("workload varied 20", 1000) end)
tap.test("threads and locks", function() compare("workload contend 20", 20) end)

tap.test("stock programs, with long and strange names, and errors", function()
  shell.write("chores", [[
    long=$(printf 'x%.0s' $(seq 200))
    mkdir -p "tree/$long/$long" && cd tree || exit
    touch 'a "b"' "$long/$long/$long"
    ln -s "$long" link; ln 'a "b"' hard; mv hard moved; chmod 600 moved
    ls -lR . missing; cat missing; rmdir "$long"; ./moved
    tar cf ../tree.tar . | sort
    cd ..; rm -r tree]])
  compare("sh chores", 1000)
end)
tap.finish()
