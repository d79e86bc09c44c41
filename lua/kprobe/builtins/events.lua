-- The builtins that take all of an event's arguments.

local internal = require "kprobe.internal"

local at_compile_time = internal.at_compile_time

---@param arguments Arguments
---@return string[] names
---@return Argument[] fields
local function list_arguments(arguments)
  local names, fields = {}, {}
  for _, field in ipairs(arguments) do
    if field.name ~= "__syscall_nr" then
      table.insert(names, field.name)
      table.insert(fields, field)
    end
  end
  return names, fields
end

---@return string
local function spell_unreadable() return "?" end

---@param args table
---@param field Argument
---@return any
local function read_whole(args, field)
  if not field.is_readable then return internal.label(0, spell_unreadable) end
  local value, type = args[field.name], field.type
  if field.kind == "array" or type and (type.kind == "struct" or type.kind == "array") and math.type(value) ~= "integer" then
    return (type and type.target == "char") and value or deref(value)
  end
  return type and type.enumerators and symbolic(value) or value
end

---What deref(e.args) gives.
---@param args table
---@return any
local function all_arguments(args)
  local names, fields = at_compile_time(list_arguments, internal.arguments_of(args))
  local values = {}
  for i, field in ipairs(fields) do
    values[i] = read_whole(args, field)
  end
  return internal.pack(names, values)
end

---@param host Host
---@return table<string, function>
return function(host)
  ---@type table<string, fun(record: string): string>
  local printers = {}

  ---Its `print fmt` is read only when the first event comes.
  ---@param arguments Arguments
  ---@return fun(record: string): string
  local function printer_for(arguments)
    local probe, print_record = assert(arguments.probe), nil
    if not arguments.print_format then error(("%s has no `print fmt`\n`print_event` is for tracepoints"):format(probe), 0) end
    printers[probe] = printers[probe] or function(record)
      print_record = print_record or require("kprobe.ftrace.format").printer(arguments, host)
      return print_record(record)
    end
    return printers[probe]
  end

  ---@param e Event
  local function print_event(e)
    local event = internal.label(buf(e.args), at_compile_time(printer_for, internal.arguments_of(e.args)))
    local usecs = e.nsecs // 1000
    printf("%16s-%-7d [%03d] %6d.%06d: %s\n", e.comm, e.tid, e.cpu, usecs // 1000000, usecs % 1000000, event)
  end

  return { all_arguments = all_arguments, print_event = print_event }
end
