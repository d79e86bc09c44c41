-- Adds up the bytes that the kernel takes from its slabs, by process and stack.
--
--   kprobe-lua tool allocs -o allocs.html -- ls /

local bytes = map("bytes")

-- Linux 6.1 folded the tracepoints that end in _node into the others.
---@param e Event
probe({ "t:kmem:kmalloc", "t:kmem:kmem_cache_alloc", "t:kmem:k*alloc_node" }, { missing = "ignore" }, function(e)
  bytes[{ e.comm, e.stack }] = sum(e.args.bytes_alloc)
end)
