-- Counts the packets that the kernel drops, by reason and stack.
--
--   kprobe-lua tool drops --duration 10s

local packets = map("packets")

-- Linux 5.17 added the reason.
local has_reason = false
for _, field in ipairs(require("kprobe.native").arguments_of("tracepoint:skb:kfree_skb") or {}) do
  has_reason = has_reason or field.name == "reason"
end

---@param e Event
probe("tracepoint:skb:kfree_skb", function(e)
  packets[{ has_reason and symbolic(e.args.reason) or "NOT_SPECIFIED", e.stack }] = count()
end)
