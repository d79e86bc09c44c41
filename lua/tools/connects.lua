-- Prints each TCP connection that a process makes, and how long the handshake took.
--
--   kprobe-lua tool connects -- curl -s localhost

local ESTABLISHED, SYN_SENT = 1, 2
local attempts = map()

---@return nil
begin(function() printf("%-7s %-16s %-9s %8s  %s\n", "PID", "COMM", "RESULT", "USECS", "TO") end)

---@param e Event
probe("t:sock:inet_sock_set_state", function(e)
  if e.args.newstate == SYN_SENT and e.args.protocol == const.IPPROTO_TCP then
    attempts[e.args.skaddr] = { pid = e.pid, comm = e.comm, since = e.nsecs }
  end
end)

-- The answer comes in an interrupt, during any task.
---@param e Event
probe("t:sock:inet_sock_set_state", { all = true }, function(e)
  local attempt = e.args.oldstate == SYN_SENT and attempts[e.args.skaddr]
  if not attempt then return end
  attempts[e.args.skaddr] = nil
  printf("%-7d %-16s %-9s %8d  %s port %d\n", attempt.pid, attempt.comm,
    e.args.newstate == ESTABLISHED and "connected" or "failed", (e.nsecs - attempt.since) // 1000,
    e.args.family == const.AF_INET and ntop(e.args.daddr) or ntop(e.args.daddr_v6), e.args.dport)
end)
