---@meta
-- What kprobe-lua puts in a script's globals, for editors. docs/lua.md describes each.

---@class Frame
---@field addr integer
---@field symbol? string
---@field offset? integer
---@field module? string
---@field file? string
---@field line? integer
---@field inlined? boolean
---@field language? string of an interpreter's frame

---A kernel or user stack. Only user space can take it apart.
---@class Stack
---@field [integer] Frame innermost first
---@field truncated? boolean
---@field user? boolean
---@field error? string

---A pointer to a C type, whose fields and elements a handler can read. A NULL one is nil.
---@class Pointer
---@field [string|integer] any

---@alias Shape "integer"|"string"|"boolean"|"stack"
---@alias Map table<any, any>

---A reducer's call, which can only be assigned to a map.
---@class Reduction
---@field reducer ReducerDefinition

---@class Event
---@field pid integer
---@field tid integer
---@field ppid integer
---@field pcomm string
---@field leader_tid integer
---@field leader_comm string
---@field initial_pid integer
---@field initial_tid integer
---@field username string
---@field probetype string
---@field usermode integer
---@field period integer
---@field periods_vary boolean
---@field uid integer
---@field gid integer
---@field cpu integer
---@field cgroup integer
---@field numaid integer
---@field jiffies integer
---@field rand integer
---@field nsecs integer
---@field elapsed integer
---@field comm string
---@field probe string
---@field func string
---@field stack Stack
---@field ustack Stack
---@field dw_ustack Stack
---@field regs table<string, integer>
---@field task Pointer
---@field retval integer
---@field ret any the result, with its type
---@field frame integer where the call lies on its stack: the same at its entry and its return
---@field goroutine integer in a Go function; else 0
---@field args table<string, any> of a tracepoint or a function
---@field arg0 integer
---@field arg1 integer
---@field arg2 integer
---@field arg3 integer
---@field arg4 integer
---@field arg5 integer

---@alias Hook fun(e: { nsecs: integer, elapsed: integer })

---@class ReducerDefinition
---@field name string
---@field values? integer
---@field kind? "counter"|"gauge"|"histogram"|"record"
---@field where? "kernel"|"user"
---@field init fun(...): table
---@field update fun(state: any, ...)
---@field merge fun(into: any, from: any, ...)
---@field result fun(state: any, ...): number|string|table
---@field format? fun(state: any, ...): string
---@field weight? fun(state: any, ...): number

---@type table<string, string>
opt = {}

---@type integer?
cpid = nil

---@param spec string|string[]
---@param options { all?: boolean, lenient?: boolean, missing?: "warn"|"error"|"ignore", rounds?: integer, only?: string[] }
---@param handler fun(e: Event)
---@overload fun(spec: string|string[], handler: fun(e: Event))
function probe(spec, options, handler) end

---@class MapOptions
---@field max_keys? integer
---@field evict? boolean
---@field key? Shape|Shape[]
---@field value? Shape|table<any, Shape>
---@field labels? string[]

---@param name? string
---@param options? MapOptions
---@return Map
function map(name, options) end

---@param definition ReducerDefinition
---@return fun(...): Reduction
function reducer(definition) end

---@param length integer
---@param element? "u8"|"u32"|"string"|"stack"|"any"
---@param bytes? integer of a string
---@return any[]
function array(length, element, bytes) end

---@return Reduction
function count() end

---@param value integer
---@return Reduction
function sum(value) end

---@param value integer
---@return Reduction
function min(value) end

---@param value integer
---@return Reduction
function max(value) end

---@param value integer
---@return Reduction
function avg(value) end

---@param value integer
---@return Reduction
function stats(value) end

---@param value integer
---@return Reduction
function stddev(value) end

---@param value integer
---@param bits? integer 2^bits buckets for each power of two
---@return Reduction
function hist(value, bits) end

---@param value integer
---@param bits? integer 2^bits buckets for each power of two
---@return Reduction
function quantize(value, bits) end

---@param value integer
---@param low integer
---@param high integer
---@param step integer
---@return Reduction
function lhist(value, low, high, step) end

---@param value integer
---@param ... number percentiles
---@return Reduction
function quantiles(value, ...) end

---@param value Pointer|integer|string|nil
---@return Reduction
function distinct(value) end

---@param item any
---@param count? integer
---@return Reduction
function topk(item, count) end

---@param value integer
---@param item any
---@param count? integer
---@return Reduction
function exemplars(value, item, count) end

---What a table of reducers' calls stands for.
---@param values table<string, any[]>
---@param first string
---@param ... any
---@return Reduction
function columns(values, first, ...) end

---@param item any
---@return integer
function fingerprint(item) end

---@param name string
---@param start integer
---@param finish integer
---@param details? any
function span(name, start, finish, details) end

---@type string
output_format = ""

---@param pointer Pointer|integer|nil
---@param limit? integer
---@return string
function str(pointer, limit) end

---@param pointer Pointer|integer|nil
---@param limit? integer
---@return string
function ustr(pointer, limit) end

---@param pointer Pointer|integer|nil
---@return integer
function addr(pointer) end

---@param value Pointer|integer|nil
---@return integer
function u64(value) end

---@param value Pointer|integer|nil
---@return integer
function hex(value) end

---@param address Pointer|integer|nil
---@return integer
function ksym(address) end

---An address in the current process, which prints as its symbol.
---@param address Pointer|integer|nil
---@return any
function usym(address) end

---@param dividend integer
---@param divisor integer
---@return integer
function udiv(dividend, divisor) end

---@param dividend integer
---@param divisor integer
---@return integer
function umod(dividend, divisor) end

---Raises "division by zero" for 0.
---@param divisor integer
---@return integer
function nonzero(divisor) end

---@param pointer Pointer|integer|nil
---@param limit? integer
---@return string
function kstr(pointer, limit) end

---@param pointer Pointer|integer|nil
---@param length? integer
---@param limit? integer for a length that is not a constant
---@return string
function buf(pointer, length, limit) end

---@param pointer Pointer|integer|nil
---@param length integer
---@param limit? integer for a length that is not a constant
---@return string
function strn(pointer, length, limit) end

---@param list Pointer|integer|nil
---@param separator? string
---@return string
function join(list, separator) end

---@param pointer Pointer|integer|nil
---@return string
function macaddr(pointer) end

---@param errno integer
---@return string
function strerror(errno) end

---@param dividend integer
---@param divisor integer
---@return integer
function sdiv(dividend, divisor) end

---@param number integer
---@param count integer
---@return integer
function sar(number, count) end

---@param stack Stack
---@param mode "bpftrace"|"perf"|"raw"
---@return Stack
function stack_mode(stack, mode) end

---A name, an address, or a frame's fields.
---@alias FrameSpec string|integer|Frame|{ symbol: string, module?: string, file?: string, line?: integer }

---Builds a stack, innermost frame first. Not for handlers.
---@param frames { [integer]: FrameSpec, kernel?: boolean, truncated?: boolean }
---@return Stack
function make_stack(frames) end

---Replaces each frame with the frames that `replace` returns. Not for handlers.
---@param stack Stack
---@param replace fun(frame: Frame, index: integer): ...: FrameSpec|false|nil
---@return Stack
function edit_stack(stack, replace) end

---@param address Pointer|integer|string
---@return string
function ntop(address) end

---@param format string
---@param nsecs integer
---@return string
function strftime(format, nsecs) end

---@param stack Stack
---@param depth integer
---@return Stack
function top(stack, depth) end

---@param tid integer
---@return boolean
function traced(tid) end

---@param number integer
---@param arch? string
---@return string?
function syscall_name(number, arch) end

---@param name string
---@return integer
function kaddr(name) end

---@param number integer
---@param bytes? integer
---@return integer
function bswap(number, bytes) end

---@param number integer
---@return integer
function ntohs(number) end

---@param number integer
---@return integer
function ntohl(number) end

---@param type string
---@param value Pointer|integer|nil
---@return any
function cast(type, value) end

---@param declarations string
function cdef(declarations) end

---@param type string
---@return integer
function sizeof(type) end

---@param type string
---@param field string
---@return integer
function offsetof(type, field) end

---@param pointer Pointer|integer|table|nil
---@param type? string of what an address points to
---@return any
function deref(pointer, type) end

---@param file Pointer? to a `struct file` or a `struct path`
---@param limit? integer
---@return string
function path(file, limit) end

---@param number integer
---@return string
function errno_name(number) end

---@param value integer
---@param type? string
---@return string
function symbolic(value, type) end

---@param pointer Pointer|integer|nil
---@return boolean
function is_err(pointer) end

---@param name string
---@param cpu? integer
---@return any
function kvar(name, cpu) end

---@param pointer Pointer|integer|nil
---@param type string
---@param member string
---@return Pointer?
function container_of(pointer, type, member) end

---@param head Pointer
---@param type string
---@param member string
---@return fun(): Pointer?
function list_entries(head, type, member) end

---@param task Pointer
---@return Stack
function kstack(task) end

---@param e Event of a tracepoint
function print_event(e) end

---@type table<string, integer>
const = {}

---@param format string
---@param ... any
function printf(format, ...) end

---@param format string of its path
---@param ... any
function cat(format, ...) end

---@param status? integer
function exit(status) end

---@param receive fun(...)
---@return fun(...)
function stream(receive) end

---@param hook Hook
function begin(hook) end

---@param seconds number
---@param hook Hook
function every(seconds, hook) end

---@param hook Hook
function finish(hook) end

---@param m Map
function clear(m) end

---@param m Map
---@return Map?
function zero(m) end

---@param m Map
---@return Map
function drain(m) end

---@param m Map
---@param choose fun(key: any, value: any): any, Reduction?
---@param name? string
---@return Map
function regroup(m, choose, name) end

---@type integer
ncpus = 0

---@param number integer
---@return string
function signal_name(number) end

---@param id integer
---@param filter? string
---@return string
function cgroup_path(id, filter) end

---@param bytes integer[]
---@return string
function address_text(bytes) end

---@param stack Stack
---@return integer
function depth_of(stack) end

---@param first string
---@param second string
---@return string
function str_concat(first, second) end

---@param value integer|string
---@param element string
---@param count integer
---@return integer[]
function to_array(value, element, count) end

---@param array integer[]
---@param element string
---@return integer
function from_array(array, element) end

---@param text string
---@return integer[]
function pton(text) end

---@param name string
---@param cpu? integer
---@return integer
function percpu_kaddr(name, cpu) end

---@param name string
---@return integer
function uaddr(name) end

---@param pid integer
---@return string
function comm_of(pid) end

---@param format string
---@param ... any
function errorf(format, ...) end

---@param format string
---@param ... any
function warnf(format, ...) end

---@param m Map
---@param key any
---@return boolean
function has_key(m, key) end

---@param m Map
---@param key any
---@return boolean
function delete(m, key) end

---@param m Map
---@return fun(): integer?, any, any
function each_row(m) end

---@param format string
---@param ... any
function system(format, ...) end

---@param which integer|string
function signal(which) end

---@param which integer|string
function signal_thread(which) end

---@param result integer
function override(result) end

---@param v integer
---@param nsecs integer
---@param interval integer
---@param count integer
---@param how? string
---@return Reduction
function tseries(v, nsecs, interval, count, how) end
