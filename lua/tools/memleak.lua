-- Shows what programs have allocated and not freed by the end, by stack.
-- A cache keeps its memory rightly, so look for a stack whose bytes grow with the length of the run.
--
--   kprobe-lua tool memleak -p 1234 --duration 1m older=10
--
-- older=0       leave out blocks that are fewer seconds old
-- library=libc  the file that has malloc

local older = math.floor(1e9 * assert(tonumber(opt.older or 0), "`older` is a number of seconds"))
local library = opt.library or "libc"
local is_wide = string.packsize("T") == 8

local asked, blocks, execs = map(), map(nil, { max_keys = 1000000 }), map()

---@param e Event
---@param address integer
---@return integer[]
local function key_of(e, address) return { e.pid, execs[e.pid] or 0, address } end

---@param word integer
---@return integer
local function unsigned(word) return is_wide and word or word & 0xffffffff end

---@class Request
---@field bytes integer
---@field old? integer the block that it replaces
---@field into? integer where the address goes, if it is not returned

---@type table<string, fun(e: Event): Request>
local REQUESTS = {
  malloc = function(e) return { bytes = e.arg0 } end,
  calloc = function(e) return { bytes = e.arg0 * e.arg1 } end,
  realloc = function(e) return { bytes = e.arg1, old = e.arg0 } end,
  valloc = function(e) return { bytes = e.arg0 } end,
  memalign = function(e) return { bytes = e.arg1 } end,
  aligned_alloc = function(e) return { bytes = e.arg1 } end,
  posix_memalign = function(e) return { bytes = e.arg2, into = e.arg0 } end,
}

local replaced = map()

---@param name string
---@param request_of fun(e: Event): Request
local function follow(name, request_of)
  -- Another thread can get the old block's address before realloc returns.
  ---@param e Event
  probe(("uprobe:%s:%s"):format(library, name), function(e)
    local request = request_of(e)
    asked[{ e.task, name }] = { bytes = unsigned(request.bytes), old = unsigned(request.old or 0), into = request.into or 0 }
    if name ~= "realloc" then return end
    local key = key_of(e, unsigned(request.old))
    replaced[e.task] = blocks[key]
    blocks[key] = nil
  end)

  -- One of these functions may call another. The outer one returns last, so its stack stays.
  ---@param e Event
  probe(("uretprobe:%s:%s"):format(library, name), function(e)
    local request = asked[{ e.task, name }]
    if not request then return end
    asked[{ e.task, name }] = nil
    local address = unsigned(e.retval)
    if name == "posix_memalign" then address = cast("int", address) == 0 and cast("unsigned long *", request.into)[0] or 0 end
    if address ~= 0 then blocks[key_of(e, address)] = { bytes = request.bytes, since = e.nsecs, stack = e.ustack } end
    if name ~= "realloc" then return end
    if address == 0 and request.bytes ~= 0 then blocks[key_of(e, request.old)] = replaced[e.task] end
    replaced[e.task] = nil
  end)
end

for name, request_of in pairs(REQUESTS) do
  local is_there, found = pcall(require("kprobe.native").functions, ("uprobe:%s:%s"):format(library, name))
  if name == "malloc" or is_there and #found > 0 then follow(name, request_of) end
end

---@param e Event
probe("uprobe:" .. library .. ":free", function(e) blocks[key_of(e, unsigned(e.arg0))] = nil end)

---@param e Event
probe("tracepoint:sched:sched_process_exec", function(e) execs[e.pid] = (execs[e.pid] or 0) + 1 end)

---@param e Event
finish(function(e)
  ---@param key integer[]
  ---@param block { bytes: integer, since: integer, stack: Stack }
  ---@return Stack? key
  ---@return table? columns
  local function by_stack(key, block)
    if key[2] < (execs[key[1]] or 0) or e.nsecs - block.since < older then return nil end
    return block.stack, { bytes = sum(block.bytes), count = count() }
  end
  print(regroup(blocks, by_stack, "unfreed"))
end)
