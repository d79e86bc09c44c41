-- Times the calls of a function, and gives their percentiles and a histogram.
--
--   kprobe-lua tool latency vfs_read --duration 10s
--   kprobe-lua tool latency 'u:libc:getaddr*' -- getent hosts localhost
--
-- FUNCTION      a kernel function, or u:FILE:FUNCTION for a program's; wildcards work

local name = assert(arg[1], "name a function, such as vfs_read")
local of_program = name:match("^u:(.+)")
local calls, percentiles, histogram = map(), map("nsecs"), map("histogram_nsecs")

-- Of a recursive function, the outermost call is timed.
---@param e Event
probe(of_program and "uprobe:" .. of_program or "kprobe:" .. name, function(e)
  local outer = calls[{ e.task, e.func }]
  calls[{ e.task, e.func }] = { since = outer and outer.since or e.nsecs, depth = outer and outer.depth + 1 or 1 }
end)

---@param e Event
probe(of_program and "uretprobe:" .. of_program or "kretprobe:" .. name, function(e)
  local call = calls[{ e.task, e.func }]
  if not call then return end
  if call.depth > 1 then
    calls[{ e.task, e.func }] = { since = call.since, depth = call.depth - 1 }
    return
  end
  calls[{ e.task, e.func }] = nil
  percentiles[e.func] = quantiles(e.nsecs - call.since)
  histogram[e.func] = hist(e.nsecs - call.since)
end)
