-- Times the waits for the kernel's locks, by the function that wanted the lock.
--
--   kprobe-lua tool locks --duration 10s
--   kprobe-lua tool locks by=stack -o locks.html -- make
--
-- by=caller     or `stack`

assert(opt.by == nil or opt.by == "caller" or opt.by == "stack", "`by` is caller or stack")
if not pcall(require("kprobe.native").functions, "tracepoint:lock:contention_begin") then
  error("this kernel does not say when a lock is contended\nLinux 5.19 does", 0)
end

local SPIN, READ, WRITE, RT, PERCPU, MUTEX = 1, 2, 4, 8, 16, 32
local KINDS = { [0] = "semaphore", [SPIN] = "spinlock", [SPIN | READ] = "rwlock:R", [SPIN | WRITE] = "rwlock:W",
  [READ] = "rwsem:R", [WRITE] = "rwsem:W", [RT] = "rtmutex", [RT | READ] = "rwlock-rt:R", [RT | WRITE] = "rwlock-rt:W",
  [PERCPU | READ] = "percpu-rwsem:R", [PERCPU | WRITE] = "percpu-rwsem:W", [MUTEX] = "mutex", [MUTEX | SPIN] = "mutex" }
local LOCKING = { "^_*raw_[srw]", "queued_[srw]", "^_*mutex_lock", "^_*ww_mutex", "^_*rt_mutex", "^_*rwsem_",
  "^_*down$", "^_*down_", "^_*percpu_down", "^_*percpu_rwsem", "^rwbase_", "^_*trace_contention", "^rt_spin", "^rtlock" }

local waits, nsecs, counts = map(), map(), map()

-- A mutex says so twice: when it spins, and when it sleeps.
---@param e Event
probe("rawtracepoint:contention_begin", function(e)
  local key = { e.task, e.arg0 }
  if not waits[key] then waits[key] = { since = e.nsecs, flags = e.arg1 } end
end)

---@param e Event
probe("rawtracepoint:contention_end", function(e)
  local wait = waits[{ e.task, e.arg0 }]
  if not wait then return end
  waits[{ e.task, e.arg0 }] = nil
  nsecs[{ wait.flags, e.stack }] = sum(e.nsecs - wait.since)
  counts[{ wait.flags, e.stack }] = count()
end)

---@param name string
---@return boolean
local function is_locking(name)
  for _, pattern in ipairs(LOCKING) do
    if name:find(pattern) then return true end
  end
  return false
end

---@param key [integer, Stack]
---@return any[]
local function named(key)
  local kind, stack = KINDS[key[1]] or "lock", key[2]
  if opt.by == "stack" then return { kind, stack } end
  for _, frame in ipairs(stack) do
    if not is_locking(frame.symbol or "") then return { kind, frame.symbol or hex(frame.addr) } end
  end
  return { kind, "<no stack>" }
end

---@return nil
finish(function()
  if opt.by ~= "stack" then print(regroup(counts, named, "waits")) end
  print(regroup(nsecs, named, "nsecs"))
end)
