-- The builtins that find the kernel's data as its own source does.

local internal = require "kprobe.internal"
local native = require "kprobe.native"

local at_compile_time = internal.at_compile_time

---@param value any
---@return boolean
local function is_string(value) return type(value) == "string" end

---@param type_name string
---@return string
local function pointer_to(type_name) return type_name .. " *" end

---@param pointer Pointer|integer|nil
---@param type_name string
---@param member string
---@return Pointer?
local function container_of(pointer, type_name, member)
  local address = addr(pointer)
  -- As an empty hlist does, NULL stays NULL.
  return cast(at_compile_time(pointer_to, type_name), address ~= 0 and address - offsetof(type_name, member) or 0)
end

---@param head Declaration
---@return boolean
local function is_hlist(head)
  local spelling = head.type and head.type.spelling
  if spelling and spelling ~= "struct list_head" and spelling ~= "struct hlist_head" then
    error(("`list_entries` starts at a list_head or an hlist_head, and not at a `%s`\n"):format(spelling)
      .. "give the member that heads the list, such as a task's `children`", 0)
  end
  return spelling == "struct hlist_head"
end

---Both kinds of list start with the pointer to the next link. One ends at its head, and the other in NULL.
---@param head Pointer|integer
---@param type_name string
---@param member string
---@return fun(): Pointer?
local function list_entries(head, type_name, member)
  local link = addr(head)
  local last = at_compile_time(is_hlist, internal.declaration_of(head)) and 0 or link
  return function()
    link = addr(cast("void **", link)[0])
    return container_of(link ~= last and link or 0, type_name, member)
  end
end

---@param host Host
---@return table<string, function>
return function(host)
  local has_warned = {}

  ---@param name string
  ---@param has_cpu boolean
  ---@return string type
  ---@return boolean is_per_cpu
  local function describe_variable(name, has_cpu)
    if not is_string(name) then error('`kvar` takes the name of a variable\nwrite kvar("jiffies_64")', 0) end
    local address = kaddr(name)
    local type_name, is_per_cpu = native.variable_type(name)
    if not type_name then
      local first, last = host.symbol("__per_cpu_start") or 0, host.symbol("__per_cpu_end")
      type_name, is_per_cpu = "unsigned long", last ~= nil and math.ult(address - first, last - first)
      if not has_warned[name] then
        host.warn(("the kernel's BTF has no type for `%s`, so it is read as an unsigned long; cast its kaddr() for another")
          :format(name))
      end
      has_warned[name] = true
    end
    if has_cpu and not is_per_cpu then error(("`%s` is not a per-CPU variable\nleave out the CPU"):format(name), 0) end
    return pointer_to(type_name), is_per_cpu
  end

  ---A kernel for one CPU has no offsets.
  ---@return integer?
  local function find_offsets() return host.symbol("__per_cpu_offset") end

  ---@return integer
  local function count_cpus()
    local count = host.symbol("nr_cpu_ids")
    return count and string.unpack("=I4", host.read(count, 4) or "\1\0\0\0") or 1
  end

  ---@param name string
  ---@param cpu? integer
  ---@return integer address 0 if there is no such CPU
  local function percpu_kaddr(name, cpu)
    local offsets = at_compile_time(find_offsets)
    if cpu and not math.ult(cpu, at_compile_time(count_cpus)) then return 0 end
    if not offsets then return kaddr(name) end
    return kaddr(name) + cast("unsigned long *", offsets)[cpu or internal.ask("get_smp_processor_id") & 0xffffffff]
  end

  ---@param name string
  ---@param cpu? integer
  ---@return any
  local function kvar(name, cpu)
    local type_name, is_per_cpu = at_compile_time(describe_variable, name, cpu ~= nil)
    local address = is_per_cpu and percpu_kaddr(name, cpu) or kaddr(name)
    if cpu and address == 0 then error("there is no such CPU") end
    return cast(type_name, address)[0]
  end

  return { container_of = container_of, list_entries = list_entries, kvar = kvar, percpu_kaddr = percpu_kaddr }
end
