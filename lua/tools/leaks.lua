-- Shows the kernel's slab allocations that have not been freed by the end, by stack.
-- Caches and open files keep theirs rightly, and a free in bulk has no tracepoint, so look for a
-- stack whose bytes grow with the length of the run.
--
--   kprobe-lua tool leaks --duration 1m --max-keys 1000000

local live = map()

---@param e Event
probe({ "t:kmem:kmalloc", "t:kmem:kmem_cache_alloc", "t:kmem:k*alloc_node" }, { missing = "ignore" }, function(e)
  if e.args.ptr then live[e.args.ptr] = { stack = e.stack, bytes = e.args.bytes_alloc } end
end)

-- Any task may free it.
---@param e Event
probe({ "t:kmem:kfree", "t:kmem:kmem_cache_free" }, { all = true }, function(e)
  live[e.args.ptr] = nil
end)

---@param _ integer
---@param block { stack: Stack, bytes: integer }
---@return Stack key
---@return Reduction size
local function by_stack(_, block) return block.stack, sum(block.bytes) end

---@return nil
finish(function() print(regroup(live, by_stack, "unfreed_bytes")) end)
