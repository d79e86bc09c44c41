-- Prints a tracepoint's record as ftrace does, or else as plain fields.

local expression = require "kprobe.ftrace.expression"
local functions = require "kprobe.ftrace.functions"
local native = require "kprobe.native"
local printk = require "kprobe.ftrace.printk"

local format = {}

-- What a `print fmt` reads to find a struct page. They do not change once the kernel has booted.
local BOOT_CONSTANTS = { vmemmap_base = true, page_offset_base = true, memstart_addr = true, mem_map = true }

---@param field Argument
---@return Operand
local function read_field(field)
  if field.kind == "integer" or field.kind == "pointer" then
    local layout = (field.is_signed and field.kind == "integer" and "=i" or "=I") .. field.size
    return { get = function(record) return (layout:unpack(record, field.offset + 1)) end,
      size = field.size, is_signed = field.is_signed }
  end
  ---@param record string
  ---@return string
  local function get(record)
    local offset, size = field.offset, field.size * math.max(field.count, 1)
    if field.place then
      local word = ("=I4"):unpack(record, offset + 1)
      offset, size = (word & 0xffff) + (field.place == "rel_loc" and offset + 4 or 0), word >> 16
    end
    local bytes = record:sub(offset + 1, offset + size)
    -- A handler copies only so much of a record.
    return #bytes < size and field.kind == "string" and bytes .. "\\..." or bytes
  end
  return { get = get, step = field.count > 0 and field.size or 1, element_is_signed = field.is_signed }
end

---@param arguments Arguments
---@return table<string, Operand>
local function read_fields(arguments)
  local fields = {}
  for _, field in ipairs(arguments) do
    fields[field.name] = read_field(field)
  end
  return fields
end

---@param arguments Arguments
---@param record string
---@return string
local function spell_plainly(arguments, record)
  local words = {}
  for i, field in ipairs(arguments) do
    local value = read_field(field).get(record)
    if field.kind == "string" then
      value = value:match("^[^%z]*")
    elseif field.kind == "pointer" then
      value = hex(value)
    elseif field.kind ~= "integer" then
      value = "0x" .. functions.hex_bytes(value, "")
    elseif not field.is_signed then
      value = u64(value)
    end
    words[i] = field.name .. "=" .. value
  end
  return table.concat(words, " ")
end

---ftrace has a layout of its own for system calls. Its numbers are in hex, and since Linux 6.18 say so.
---@param arguments Arguments
---@param event string
---@param host Host
---@return fun(record: string): string
local function system_call_printer(arguments, event, host)
  local direction, name = event:match("^sys_(%a+)_(.*)")
  -- Since Linux 6.19 ftrace also prints what some arguments point to. BPF does not get those fields.
  if arguments[#arguments].name:find("^__.*val") then
    local own = {}
    for _, field in ipairs(arguments) do
      if not field.name:find("^__") then table.insert(own, field) end
    end
    return function(record) return event .. ": " .. spell_plainly(own, record) end
  end
  local marks_hex = not host.is_at_least or host.is_at_least(6, 18)
  return function(record)
    local words = {}
    for _, field in ipairs(arguments) do
      if field.name ~= "__syscall_nr" then
        local value = ("=I" .. field.size):unpack(record, field.offset + 1)
        if direction == "exit" then return ("sys_%s -> 0x%x"):format(name, value) end
        table.insert(words, (marks_hex and not math.ult(value, 10) and "%s: 0x%x" or "%s: %x"):format(field.name, value))
      end
    end
    return ("sys_%s(%s)"):format(name, table.concat(words, ", "))
  end
end

---@param arguments Arguments
---@param host Host
---@return fun(record: string): string
local function compile(arguments, host)
  ---@param name string
  ---@return integer?
  local function variable(name)
    if BOOT_CONSTANTS[name] then return (("=I" .. native.word_size):unpack(assert(host.read(kaddr(name), native.word_size)))) end
  end
  ---Such a string is a constant of the kernel, but may end just before a page that is not there.
  ---@param address integer
  ---@return string
  local function read_string(address)
    local to_page_end = math.min(-address - 1 & 0xfff, 255) + 1
    return assert(host.read(address, 256) or host.read(address, to_page_end))
  end

  local operands = {}
  for operand in expression.each(arguments.print_format, read_fields(arguments), variable) do
    table.insert(operands, operand)
  end
  local text = table.remove(operands, 1).get(""):gsub("\n$", "")
  return function(record)
    local values = {}
    for i, operand in ipairs(operands) do
      values[i] = operand.get(record)
    end
    return printk(read_string, text, values)
  end
end

---@param arguments Arguments
---@param host Host
---@return fun(record: string): string printer that gives the event's name too
function format.printer(arguments, host)
  local group, event = arguments.probe:match("([^:]*):([^:]*)$")
  if group == "syscalls" and event:find("^sys_%a+_") then return system_call_printer(arguments, event, host) end
  local is_understood, print_record = pcall(compile, arguments, host)
  return function(record)
    local has_text, text = false, nil
    if is_understood then has_text, text = pcall(print_record, record) end
    return event .. ": " .. (has_text and text or spell_plainly(arguments, record))
  end
end

---The part of a `print fmt` that gives names to the values of one field, and reads no other.
---@param arguments Arguments
---@param name string
---@return (fun(number: integer): string)?
function format.namer(arguments, name)
  local fields, number = read_fields(arguments), 0
  local wanted = fields[name]
  if not wanted.size then return nil end
  ---@return integer
  function wanted.get() return functions.narrow(number, wanted.size, wanted.is_signed) end

  local next_operand = expression.each(arguments.print_format, fields, function() return nil end)
  while true do
    local is_understood, operand, mentions = pcall(next_operand)
    if not is_understood or not operand or not mentions then return nil end
    local has_names, reads_others = false, false
    for word in pairs(mentions) do
      has_names = has_names or word:find("^__print_[sf]") ~= nil
      reads_others = reads_others or word ~= name and fields[word] ~= nil
    end
    if mentions[name] and has_names and not reads_others then
      return function(value)
        number = value
        local text = operand.get("")
        return text ~= "" and text or tostring(value)
      end
    end
  end
end

return format
