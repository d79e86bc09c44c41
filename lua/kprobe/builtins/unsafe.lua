-- The builtins that act on the system. They need --unsafe.

local internal = require "kprobe.internal"
local native = require "kprobe.native"
local output = require "kprobe.builtins.output"

local at_compile_time = internal.at_compile_time

local handler, user = {}, {}

---@param name string
local function check_allowed(name)
  if native.allows_unsafe() then return end
  error(("`%s` acts on the system, and does not only watch it\nadd --unsafe if that is what you want"):format(name), 0)
end

---@param text string
---@return string
local function quote(text) return "'" .. text:gsub("%z.*", ""):gsub("'", "'\\''") .. "'" end

-- How a parameter stays one word, by the quote that is open.
local REFERENCES = { [""] = '"${%d}"', ['"'] = "${%d}", ["'"] = [['"${%d}"']] }

---The shell never parses a value: each is a parameter of the script, and the format only refers to it.
---@param format string
---@param ... any
function user.system(format, ...)
  check_allowed "system"
  local values, words, open, at, script = table.pack(...), {}, "", 1, {}
  while at <= #format do
    local piece = format:match("^%%[-+ #0-9.]*[%a%%]", at) or open ~= "'" and format:match("^\\[^%%]", at) or format:sub(at, at)
    at = at + #piece
    if piece == "%%" then
      piece = "%"
    elseif piece:find "^%%." then
      words[#words + 1] = quote(piece:format(values[#words + 1]))
      piece = REFERENCES[open]:format(#words)
    elseif REFERENCES[piece] and (open == "" or open == piece) then
      open = open == "" and piece or ""
    end
    script[#script + 1] = piece
  end
  local command = ("exec /bin/sh -c %s sh %s"):format(quote(table.concat(script)), table.concat(words, " "))
  local pipe <close> = assert(io.popen(command))
  output.say("syscall", pipe:read "a")
end

---@param name string
---@return integer
local function signal_number(name)
  local word = "SIG" .. name:upper():gsub("^SIG", "")
  local is_known, number = pcall(function() return const[word] end)
  return is_known and number or error(("there is no signal `%s`\nwrite it as SIGKILL, or give its number"):format(name), 0)
end

for name, helper in pairs { signal = "send_signal", signal_thread = "send_signal_thread" } do
  ---@param signal integer|string
  handler[name] = function(signal)
    at_compile_time(check_allowed, name)
    local number = type(signal) == "string" and at_compile_time(signal_number, signal) or signal
    if internal.helper(helper, number) ~= 0 then error("the signal could not be sent") end
  end
end

---@param result integer
function handler.override(result)
  at_compile_time(check_allowed, "override")
  internal.helper("override_return", internal.context(), result)
end

return { handler = handler, user = user }
