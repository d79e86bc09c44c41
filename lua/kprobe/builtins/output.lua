-- The builtins that print, and that empty or regroup maps. They run only in user space.

local maps = require "kprobe.maps"
local native = require "kprobe.native"
local printf = printf

local LONGEST_FILE = 1 << 20

local output = { drain = maps.drain, clear = maps.clear, zero = maps.zero, regroup = maps.regroup }

---Everything goes through the output's format, so that JSON stays valid.
---@param ... any
function output.print(...)
  local words = table.pack(...)
  local has_options = words.n == 2 and type(words[2]) == "table" and not getmetatable(words[2])
  if maps.is_map(words[1]) and (words.n == 1 or has_options) then
    maps.print(words[1], words[2])
    return
  end
  for i = 1, words.n do
    words[i] = tostring(words[i])
  end
  printf("%s\n", table.concat(words, "\t"))
end

---bpftrace's JSON names where a text is from, so its dialect replaces this.
---@param _ string
---@param text string
function output.say(_, text) printf("%s", text) end

---A file can be endless, so only its start is read.
---@param format string of its path
---@param ... any
function output.cat(format, ...)
  local path = format:format(...)
  local file <close>, problem = io.open(path)
  local text
  if file then text, problem = file:read(LONGEST_FILE + 1) end
  output.say("cat", (text or ""):sub(1, LONGEST_FILE))
  if problem then native.notice(("cat cannot read %s: %s"):format(path, problem:match("[^:]*$"):match("%S.*"))) end
  if text and #text > LONGEST_FILE then native.notice(("cat printed only the first MiB of %s"):format(path)) end
end

return output
