-- Times the calls of a function, and gives their percentiles, a histogram and the slowest.
--
--   kprobe-lua tool latency vfs_read --duration 10s
--   kprobe-lua tool latency 'u:libc:getaddr*' -- getent hosts localhost
--
-- FUNCTION      a kernel function, or uprobe:FILE:FUNCTION for a program's; wildcards work
-- slowest=5     how many of the slowest calls to show
-- stacks=no     with `yes`, those have their stacks

local name = assert(arg[1], "name a function, such as vfs_read")
local ENTRY_OF = { u = "uprobe", uprobe = "uprobe", ur = "uprobe", uretprobe = "uprobe", U = "usdt", usdt = "usdt",
  k = "kprobe", kprobe = "kprobe", kr = "kprobe", kretprobe = "kprobe",
  f = "fentry", fentry = "fentry", fr = "fentry", fexit = "fentry" }
local RETURN_OF = { uprobe = "uretprobe", kprobe = "kretprobe", fentry = "fexit" }

local prefix, place = name:match("^(%a+):(.+)")
local entry = ENTRY_OF[prefix]
-- fexit misses no return, but only kprobes attach to many functions at once.
if not entry then entry, place = name:find("[*?[]") and "kprobe" or "fentry", name end
assert(RETURN_OF[entry], "a USDT marker does not return; name its function, as uprobe:FILE:FUNCTION")
local in_program = entry == "uprobe"

local how_many = assert(math.tointeger(tonumber(opt.slowest or 5)), "`slowest` is a whole number")
assert(opt.stacks == nil or opt.stacks == "yes" or opt.stacks == "no", "`stacks` is yes or no")
local is_for_reading = output_format == "text" or output_format == "json"

local calls, percentiles, histogram, unreturned = map(), map("nsecs"), map("histogram_nsecs"), map("never_returned")
local returned, slowest = map("calls"), map("slowest_nsecs")

---@param e Event
---@return table
local function key_of(e) return { e.func, e.pid, e.goroutine ~= 0 and e.goroutine or addr(e.task) } end

-- On x86 a program's return address lies at its call's frame, until another call takes that place.
local has_marks = in_program and require("kprobe.native").arch == "x86_64"
---@param e Event
---@param frame integer
---@return integer
local function mark_at(e, frame) return has_marks and e.goroutine == 0 and cast("unsigned long *", frame)[0] or 0 end

---An exception or a longjmp ends a call without a return, and a kretprobe can miss one.
---@param e Event
---@param call { frame: integer, mark: integer }
---@return boolean
local function is_within(e, call)
  if e.frame >= call.frame then return false end
  local mark = mark_at(e, call.frame)
  local is_trampoline = mark & 0xfff == 0 and mark ~= 0
  return mark == call.mark or is_trampoline
end

-- Of a recursive function, the outermost call is timed.
---@param e Event
probe(entry .. ":" .. place, { lenient = true }, function(e)
  local key = key_of(e)
  local outer = calls[key]
  if outer and is_within(e, outer) then
    calls[key] = { since = outer.since, frame = outer.frame, mark = outer.mark, depth = outer.depth + 1 }
    return
  end
  if outer then unreturned[e.func] = sum(outer.depth) end
  calls[key] = { since = e.nsecs, frame = e.frame, mark = mark_at(e, e.frame), depth = 1 }
end)

---@param e Event
probe(RETURN_OF[entry] .. ":" .. place, function(e)
  local key = key_of(e)
  local call = calls[key]
  if not call then return end
  if e.frame < call.frame and call.depth > 1 then
    calls[key] = { since = call.since, frame = call.frame, mark = call.mark, depth = call.depth - 1 }
    return
  end
  -- In the kernel, frames differ where fexit stands in for a kretprobe.
  if in_program and e.frame ~= call.frame then return end
  calls[key] = nil
  if call.depth > 1 then unreturned[e.func] = sum(call.depth - 1) end
  percentiles[e.func] = quantiles(e.nsecs - call.since)
  histogram[e.func] = hist(e.nsecs - call.since)
  if not is_for_reading then return end
  returned[e.func] = count()
  if how_many == 0 then return end
  local caller = { e.comm, e.tid, opt.stacks == "yes" and (in_program and e.ustack or e.stack) or nil }
  slowest[e.func] = exemplars(e.nsecs - call.since, caller, how_many)
end)

---@return nil
finish(function()
  for key, call in pairs(calls) do
    unreturned[key[1]] = sum(call.depth)
  end
end)
