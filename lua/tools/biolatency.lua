-- Times the requests to disks, from when the driver gets one until it is done.
--
--   kprobe-lua tool biolatency --duration 10s
--   kprobe-lua tool biolatency -- sync

local native = require "kprobe.native"

local major, minor, patch = assert(io.lines("/proc/sys/kernel/osrelease")()):match("(%d+)%.(%d+)%.?(%d*)")
local is_early_5_10 = major == "5" and minor == "10" and (tonumber(patch) or 0) > 0 and tonumber(patch) < 137
assert(not is_early_5_10, "this kernel's block tracepoints do not start with the request\nthose of Linux 5.10.137 do")

local FLUSH = 2
local OPERATIONS = { [0] = "read", "write", "flush", "discard" }
local LABELS = { labels = { "disk", "operation" } }
local has_start = pcall(native.functions, "tracepoint:block:block_io_start")
local has_own_disk = pcall(offsetof, "struct request", "rq_disk")

local owned, issued = map(), map()
local percentiles, histogram = map("usecs", LABELS), map("histogram_usecs", LABELS)

-- A request is made by its task, but any task may hand it to the driver.
---@param e Event
probe(has_start and "rt:block_io_start" or "rt:block_rq_insert", { all = true }, function(e)
  owned[e.arg0] = traced(e.tid) or nil
end)

---@param e Event
probe("rt:block_rq_issue", { all = true, lenient = true }, function(e)
  local request = cast("struct request *", e.arg0)
  local operation = request.cmd_flags & 0xff
  local is_unannounced = operation == FLUSH or not has_start
  if not owned[e.arg0] and not (is_unannounced and traced(e.tid)) then return end
  local disk = has_own_disk and request.rq_disk or not has_own_disk and request.q.disk
  issued[e.arg0] = { since = e.nsecs, disk = disk and disk.disk_name or "-", operation = OPERATIONS[operation] or "other" }
end)

---@param e Event
probe("rt:block_rq_complete", { all = true }, function(e)
  local request = issued[e.arg0]
  owned[e.arg0] = nil
  if not request then return end
  issued[e.arg0] = nil
  local key, usecs = { request.disk, request.operation }, (e.nsecs - request.since) // 1000
  percentiles[key] = quantiles(usecs)
  histogram[key] = hist(usecs)
end)
