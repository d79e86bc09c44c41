-- BPF's own memory, maps and calls, for the support library. This interface is unstable, and the
-- kernel's verifier is all that checks its use. Everything but `subprogram`, `at_compile_time`, `label` and
-- `declaration_of` works only in compiled code.

local intrinsic = require "kprobe.intrinsic"

---Memory that the verifier tracks. Adding an integer moves it.
---@class Memory
---@operator add(integer): Memory

---A BPF map. The table's identity is the map's.
---@class BpfMap
---@field name string
---@field type "array"|"percpu_array"|"hash"|"lru_hash"|"cgroup_array"|"ringbuf"
---@field size? integer of one value, in bytes; a ring buffer has none
---@field key_size? integer of a hash, in bytes; 8 by default. A wider key is passed as Memory
---@field entries integer or the bytes of a ring buffer
---@field is_shared? boolean an array that the tracer maps into its own memory
---@field is_constant? boolean an array that never changes
---@field grows_on_use? boolean
---@field contents? string of an array, if it does not start as zeros

---@class CType
---@field kind "void"|"integer"|"pointer"|"array"|"struct"|"named"|"opaque"
---@field spelling string
---@field typedef? string
---@field size integer
---@field is_signed boolean
---@field points_to_user boolean
---@field target? string the spelling of what it points to, or of its elements
---@field enumerators? { name: string, value: integer }[]

---A field of a tracepoint's record, or a function's parameter, as in runtime/types/record.h.
---@class Argument
---@field name string
---@field kind "integer"|"pointer"|"string"|"array"|"struct"|"opaque"
---@field place? "data_loc"|"rel_loc"
---@field spelling? string of a record's field, or of its elements
---@field type? CType of a parameter
---@field offset integer
---@field size integer
---@field count integer
---@field position integer
---@field is_signed boolean
---@field is_readable boolean
---@field namer? false|fun(number: integer): string for whoever holds the table

---@class Arguments
---@field [integer] Argument
---@field print_format? string
---@field result? Argument
---@field probe? string

---What a value was read as. For a pointer, `type` is what it points to.
---@class Declaration
---@field type? CType
---@field name? string if it is an argument
---@field spelling? string
---@field arguments? Arguments of which it is one

---@class MapLayout
---@field label string
---@field key_size integer
---@field row_size integer
---@field cpus integer
---@field reducer? ReducerDefinition
---@field parameters table
---@field is_in_user_space? boolean
---@field has_chunks? boolean
---@field fields { name: string, offset: integer, count: integer }[]

local internal = {
  ---A numeric `for` with fewer rounds than this is unrolled, which the verifier takes longer over.
  FEWEST_ROLLED = 65,

  ---The value of an array with one entry, without a lookup.
  ---@type fun(map: BpfMap): Memory
  data = intrinsic "internal.data",
  ---@type fun(map: BpfMap, key: integer|Memory): Memory?
  lookup = intrinsic "internal.lookup",
  ---Adds a key that is absent. Gives 0 or a negative errno.
  ---@type fun(map: BpfMap, key: integer|Memory, value: Memory): integer
  insert = intrinsic "internal.insert",

  ---@type fun(at: Memory): integer
  load = intrinsic "internal.load",
  ---@type fun(at: Memory): integer
  load32 = intrinsic "internal.load32",
  ---@type fun(at: Memory): integer
  load8 = intrinsic "internal.load8",
  ---@type fun(at: Memory, word: integer|Memory)
  store = intrinsic "internal.store",
  ---@type fun(at: Memory, word: integer)
  atomic_add = intrinsic "internal.atomic_add",
  ---From 0 to a constant limit, in a way that the verifier sees.
  ---@type fun(number: integer, limit: integer): integer
  clamp = intrinsic "internal.clamp",
  ---Uninitialised bytes on the stack.
  ---@type fun(size: integer): Memory
  buffer = intrinsic "internal.buffer",
  ---Bytes that are free again after this statement.
  ---@type fun(size: integer): Memory
  spare = intrinsic "internal.spare",
  ---Where a string lies, and its size with the zeros after it.
  ---@type fun(text: string): Memory, integer
  text = intrinsic "internal.text",
  ---An empty string, and the memory to fill it through.
  ---@type fun(size: integer): string, Memory
  new_text = intrinsic "internal.new_text",
  ---The first, if it is known at compile time.
  ---@type fun(value: integer, otherwise: integer): integer
  constant_or = intrinsic "internal.constant_or",
  ---Whether two integers are computed in the same way, which is known at compile time.
  ---@type fun(a: integer, b: integer): boolean
  is_same = intrinsic "internal.is_same",
  ---Calls a function in plain Lua while the handler is compiled. Its arguments must be constants.
  ---@type fun(f: function, ...: any): any
  at_compile_time = intrinsic("internal.at_compile_time", function(f, ...) return f(...) end),
  ---A value that prints as the text which the formatter gives for it, in user space. Each function makes a type of its own.
  ---@type fun(value: any, formatter: fun(value: any): string): string
  label = intrinsic("internal.label", function(value, formatter) return formatter(value) end),
  ---A value that prints as a struct with those members.
  ---@type fun(names: string[], values: any[]): any
  pack = intrinsic "internal.pack",
  ---@type fun(value: any): Declaration
  declaration_of = intrinsic("internal.declaration_of", function() return {} end),
  ---@type fun(args: table): Arguments
  arguments_of = intrinsic "internal.arguments_of",
  ---Nil until something shows what the map holds.
  ---@type fun(m: Map): MapLayout?
  describe_map = intrinsic "internal.describe_map",
  ---One CPU's state of a reducer, in one of the three homes that runtime/compiler/lower/rows.c describes, from 0.
  ---@type fun(m: Map, key: any, cpu: integer, home: integer): Memory?
  find_state = intrinsic "internal.find_state",
  ---@type fun(m: Map, key: any, cpu: integer, home: integer)
  delete_state = intrinsic "internal.delete_state",
  ---Has the kernel call a function for each row of a plain map, until it gives 1. `context` must be on the stack.
  ---@type fun(m: Map, visit: (fun(map: Memory, key: Memory, row: Memory, context: Memory): integer), context: Memory)
  visit_rows = intrinsic "internal.visit_rows",
  ---The key and the value, from a key's bytes with the row's after them.
  ---@type fun(m: Map, at: Memory): any, any
  read_row = intrinsic "internal.read_row",
  ---The definition of a reducer's call, and its arguments. Nil for any other value.
  ---@type fun(call: any): ReducerDefinition?, ...
  open_call = intrinsic("internal.open_call", function(call)
    if getmetatable(call) ~= require("kprobe.native").reduction_metatable then return nil end
    return call.reducer, table.unpack(call, 1, call.n)
  end),
  ---The frame pointer. It is the CPU's own only in a function with less than 64 bytes of stack,
  ---because the kernel may move a larger frame to a private stack.
  ---@type fun(): Memory
  frame = intrinsic "internal.frame",
  ---The word at any kernel address, or 0 if there is none.
  ---@type fun(address: integer|Memory): integer
  peek = intrinsic "internal.peek",
  ---That word and the next, for little more than the cost of one.
  ---@type fun(address: integer): integer, integer
  peek_pair = intrinsic "internal.peek_pair",

  ---Calls a BPF helper, named without `bpf_`.
  ---@type fun(name: string, ...: integer|Memory|BpfMap): integer
  helper = intrinsic "internal.helper",
  ---As `helper`, for a helper that gives one answer throughout an event.
  ---@type fun(name: string): integer
  ask = intrinsic "internal.ask",
  ---Calls one of the kernel's functions that BPF may.
  ---@type fun(name: string, ...: integer|Memory): integer
  kfunc = intrinsic "internal.kfunc",
  ---The same, for one that gives a reference.
  ---@type fun(name: string, ...: integer|Memory): Memory?
  acquire = intrinsic "internal.acquire",
  ---A pointer in the program's context, whose type the verifier knows.
  ---@type fun(at: Memory): Memory?
  load_pointer = intrinsic "internal.load_pointer",
  ---@type fun(): Memory
  context = intrinsic "internal.context",
  ---Makes a wildcard's kprobes a session, whose handler also runs at the returns that it awaits.
  ---@type fun(): boolean
  is_returning = intrinsic "internal.is_returning",
  ---Ends a session's handler, which runs again when this call returns.
  ---@type fun()
  await_return = intrinsic "internal.await_return",
}

local IS_BIG_ENDIAN = string.pack("=I2", 1) == "\0\1"

---As `peek`, for 32 bits without a sign.
---@param address integer
---@return integer
function internal.peek_int(address)
  local word = internal.peek(address)
  return IS_BIG_ENDIAN and word >> 32 or word & 0xffffffff
end

local call = intrinsic "internal.call"

---Makes a BPF subprogram, where a Lua function would be inlined. It takes at most five integers or
---Memory values, and gives an integer.
---@generic F: function
---@param name string
---@param body F
---@param once_per_event? boolean a repeated call with the same arguments may reuse the first result
---@return F
function internal.subprogram(name, body, once_per_event)
  local subprogram = { name = name, body = body, once_per_event = once_per_event }
  ---@param ... integer|Memory
  ---@return integer
  return function(...) return call(subprogram, ...) end
end

return internal
