-- The builtins that look a number up: a system call's, a signal's, a user's, a cgroup's or a stack's.

local internal = require "kprobe.internal"
local layouts = require "kprobe.layouts"
local native = require "kprobe.native"

local at_compile_time = internal.at_compile_time

local NAME_SIZE, LAST_SIGNAL = 40, 64

local handler, user = {}, {}

---@class NameTable
---@field map BpfMap
---@field first integer
---@field count integer

---@type table<string, NameTable>
local name_tables = {}

---The names of a range of numbers, as a BPF map, so that a handler gets a string and can compare it.
---@param id string
---@param name_of fun(number: integer): string?
---@param limit integer
---@return NameTable
local function name_table(id, name_of, limit)
  if name_tables[id] then return name_tables[id] end
  local first, names = 0, {}
  while first < limit and not name_of(first) do first = first + 1 end
  for number = first, first + math.min(limit, 767) do
    names[#names + 1] = ("c" .. NAME_SIZE):pack((name_of(number) or ""):sub(1, NAME_SIZE - 2))
  end
  local map = { name = id, type = "array", size = NAME_SIZE * #names, entries = 1, contents = table.concat(names) }
  name_tables[id] = { map = map, first = first, count = #names }
  return name_tables[id]
end

---@param names NameTable
---@param number integer
---@return string?
local function name_in(names, number)
  if not math.ult(number - names.first, names.count) then return nil end
  local from = internal.data(names.map) + NAME_SIZE * internal.clamp(number - names.first, names.count - 1)
  if internal.load8(from) == 0 then return nil end
  local name, to = internal.new_text(NAME_SIZE)
  for offset = 0, NAME_SIZE - 8, 8 do
    internal.store(to + offset, internal.load(from + offset))
  end
  return name
end

---mips counts its calls from 4000 or more.
---@param arch? string
---@return NameTable
local function syscall_names(arch)
  return name_table("syscalls" .. (arch or ""), function(number) return syscall_name(number, arch) end, 7000)
end

---@param number integer
---@param arch? string
---@return string?
function handler.syscall_name(number, arch) return name_in(at_compile_time(syscall_names, arch), number) end

---@param number integer
---@return string
function user.signal_name(number) return math.ult(number, LAST_SIGNAL + 1) and native.describe_signal(number) or "N/A" end

---@param number integer
---@return string
function handler.signal_name(number)
  return name_in(at_compile_time(name_table, "signals", user.signal_name, LAST_SIGNAL), number) or "N/A"
end

---@type table<integer, string>?
local user_names

---@param uid integer
---@return string
local function name_user(uid)
  if not user_names then
    user_names = {}
    local file <close> = io.open "/etc/passwd"
    for name, id in (file and file:read "a" or ""):gmatch "([^:\n]+):[^:\n]*:(%d+):[^\n]*" do
      user_names[tonumber(id)] = user_names[tonumber(id)] or name
    end
  end
  return user_names[uid] or tostring(uid)
end

---@return string
function handler.username() return internal.label(internal.ask("get_current_uid_gid") & 0xffffffff, name_user) end

---@type table<integer, string>
local cgroup_paths = {}

---An id is never used again, and the search is slow.
---@param id integer
---@return string
function user.cgroup_path(id)
  local path = not cgroup_paths[id] and native.find_cgroup(id)
  cgroup_paths[id] = cgroup_paths[id] or (path and "unified:" .. path or "unified:<cgroup " .. id .. ">")
  return cgroup_paths[id]
end

---@param id integer
---@return string
function handler.cgroup_path(id) return internal.label(id, user.cgroup_path) end

---@param stack Stack
---@return integer
function user.depth_of(stack) return #stack end

---@param id integer
---@param limit integer of top(), or 0
---@return integer
function handler.depth_of(id, limit)
  if id >= 0 then return 0 end
  local record = at_compile_time(require, "kprobe.unwind.stack_map").find(id)
  local header = record and internal.load(record + layouts.STACK_RECORD_HEADER)
  if not header or header >> layouts.STACK_HEADER_SENT_SHIFT & 1 == 1 then error("the stack's frames are not in the kernel") end
  local depth = header & layouts.STACK_HEADER_DEPTH_MASK
  return limit > 0 and math.min(depth, limit) or depth
end

return { handler = handler, user = user }
