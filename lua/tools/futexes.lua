-- Adds up the time that threads wait for locks and conditions, by the lock's address and the stack.
-- A wait that is still open at the end counts until then.
--
--   kprobe-lua tool futexes -p 1234 --duration 10s
--
-- least=1       leave out waits of fewer microseconds

local compat = require "kprobe.compat"

local least = require("kprobe.waits").least(opt)
local IS_WAIT = { [const.FUTEX_WAIT] = true, [const.FUTEX_WAIT_BITSET] = true, [const.FUTEX_WAIT_REQUEUE_PI] = true,
  [const.FUTEX_LOCK_PI] = true, [const.FUTEX_LOCK_PI2] = true }
local OPTIONS = const.FUTEX_PRIVATE_FLAG | const.FUTEX_CLOCK_REALTIME

local open, waited = map(), map("waited", { labels = { "comm", "lock" } })

---@param wait { since: integer, comm: string, lock: integer, stack: Stack }
---@param now integer
local function add(wait, now)
  local length = (now - wait.since) // 1000
  if length >= least then waited[{ wait.comm, hex(wait.lock), wait.stack }] = { usecs = sum(length), waits = count() } end
end

---@param e Event
---@param lock integer
---@param operation integer
local function enter(e, lock, operation)
  if IS_WAIT[operation & 0xffffffff & ~OPTIONS] then
    open[e.task] = { since = e.nsecs, comm = e.comm, lock = lock, stack = e.ustack }
  end
end

-- EAGAIN says that the lock had changed, so the thread did not wait.
---@param e Event
---@param result integer
local function leave(e, result)
  local wait = open[e.task]
  if not wait then return end
  open[e.task] = nil
  if result ~= -const.EAGAIN then add(wait, e.nsecs) end
end

---@param e Event
probe({ "t:syscalls:sys_enter_futex", "t:syscalls:sys_enter_futex_time32" }, { missing = "ignore" }, function(e)
  enter(e, addr(e.args.uaddr), e.args.op)
end)

---@param e Event
probe({ "t:syscalls:sys_exit_futex", "t:syscalls:sys_exit_futex_time32" }, { missing = "ignore" }, function(e)
  leave(e, e.args.ret)
end)

compat.on_enter({ { "futex", 0, 1 }, { "futex_time64", 0, 1 } }, enter)
compat.on_exit(leave)

---@param e Event
finish(function(e)
  for _, wait in pairs(open) do
    add(wait, e.nsecs)
  end
end)
