-- A stack is named when it is printed, and by then its module may have gone. So when a stack is new, the kernel is asked
-- for the names of its frames in modules. runtime/source/live/symbols/gone_modules.c reads them.

local internal = require "kprobe.internal"
local layouts = require "kprobe.layouts"
local scratch = require "kprobe.support.scratch"
local stack_map = require "kprobe.unwind.stack_map"

local data, lookup, load, store = internal.data, internal.lookup, internal.load, internal.store

local TEXT_SIZE = layouts.MODULE_NAME_SIZE - layouts.MODULE_NAME_TEXT
local names = { name = layouts.MODULE_NAMES_MAP, type = "hash", key_size = 16, size = layouts.MODULE_NAME_SIZE,
  entries = layouts.MOST_MODULE_NAMES, grows_on_use = true }
local blank = { name = "blank_name", type = "array", size = names.size, entries = 1 }
local format = { name = "name_format", type = "array", size = 8, entries = 1, is_constant = true, contents = "%pS\0\0\0\0\0" }

local built = {}

---@param host Host
---@return (fun(index: integer, depth: integer): integer)?
local function build(host)
  -- This tree of the modules' memory starts with a count of its changes.
  local tree = host.symbol "mod_tree"
  if not tree or not host.symbol "bpf_snprintf" then return nil end
  local text_start, text_end = host.symbol "_stext", host.symbol "_etext"

  ---@param address integer
  ---@return integer
  local function name_frame(address)
    -- A link may be any word.
    if math.ult(address - text_start, text_end - text_start) or address == 0 or (address < 0) ~= (text_start < 0) then
      return 0
    end
    local key = internal.buffer(16)
    store(key, address)
    store(key + 8, internal.peek_int(tree))
    if lookup(names, key) then return 0 end
    internal.insert(names, key, data(blank))
    local name = lookup(names, key)
    if not name then return 0 end
    store(name + layouts.MODULE_NAME_TIME, internal.helper("ktime_get_ns"))
    return internal.helper("snprintf", name + layouts.MODULE_NAME_TEXT, TEXT_SIZE, data(format), key, 8)
  end
  local name_in_module = internal.subprogram("name_in_module", name_frame)

  ---@param index integer of the scratch slot with the frames
  ---@param depth integer with the words of the gaps
  ---@return integer
  local function name_frames(index, depth)
    local slot = lookup(scratch.map, index)
    if not slot then return 0 end
    name_in_module(load(slot + stack_map.LINK))
    for i = 0, layouts.STACK_MAX_FRAMES - 1 do
      if i >= depth then break end
      name_in_module(load(slot + stack_map.FRAMES + 8 * internal.clamp(i, layouts.STACK_MAX_FRAMES - 1)))
    end
    return 0
  end
  return internal.subprogram("name_modules", name_frames)
end

---@param host Host
---@return (fun(index: integer, depth: integer): integer)? name_frames nil if the kernel has no modules, or cannot do this
return function(host)
  built[host] = built[host] or { build(host) }
  return built[host][1]
end
