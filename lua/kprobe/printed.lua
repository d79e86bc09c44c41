-- Reads the maps that bpftrace or ply printed, for a report. runtime/results/recording/printed.c gives the lines.

local rows = require "kprobe.printed.rows"

local READERS = { (require "kprobe.printed.bpftrace_text"), (require "kprobe.printed.ply") }

---@param path string
---@param is_base boolean
---@param next_line fun(): string?, table? a line, and its value if it is an object in JSON
---@return integer rows
---@return integer lost events
return function(path, is_base, next_line)
  local sink, lost, held = rows.open(path, is_base), 0, nil

  ---@class Lines
  local lines = {
    ---@return string?, table?
    take = function()
      local line, object = held, nil
      if not line then line, object = next_line() end
      held = nil
      -- A copy from a terminal pads the lines, and an editor strips them.
      return line and (line:match "^.*%S" or ""), object
    end,
    ---@param line? string
    put_back = function(line) held = line end,
  }

  for line, object in lines.take do
    if object then
      lost = lost + require "kprobe.printed.bpftrace_json"(object, sink)
    elseif line:find '^{"type": "' then
      rows.refuse "is cut short, or damaged"
    else
      lost = lost + (math.tointeger(tonumber(line:match "^Lost (%d+) events" or "")) or 0)
      for _, read in ipairs(READERS) do
        if read(line, lines, sink) then break end
      end
    end
  end
  return sink.close(), lost
end
