-- x86-64 has no link register. Within a function, the return address that the kernel's walk by
-- frame pointer skips is on the stack, at a place that the function's code gives.

local frameless = require "kprobe.unwind.x86_64.frameless"
local instruction = require "kprobe.unwind.x86_64.instruction"
local internal = require "kprobe.internal"
local data, load, store, peek = internal.data, internal.load, internal.store, internal.peek

local link = {}

local KNOWN_PLACES = 4096

---@type BpfMap
local forms = { name = "opcode_forms", type = "array", size = #instruction.FORMS, entries = 1, contents = instruction.FORMS }
---A word has an address's low half, and above it what was found for that address.
---@type BpfMap
local places = { name = "return_places", type = "array", size = 8 * KNOWN_PLACES, entries = 1 }

local find_in_handler = frameless.finder {
  peek = peek,
  form_of = function(opcode) return internal.load8(data(forms) + internal.clamp(opcode, #instruction.FORMS - 1)) end,
  subprogram = internal.subprogram,
}

---A kprobe overwrites its instruction, so its code is followed before it is attached.
---@param host Host
---@param probed ProbedInstruction
---@return integer
local function find_before_attaching(host, probed)
  local start = probed.start or host.symbol(probed.name)
  if not start then return -1 end
  local find = frameless.finder {
    peek = function(address) return (string.unpack("<i8", host.read(address, 8) or ("\xcc"):rep(8))) end,
    form_of = function(opcode) return instruction.FORMS:byte(opcode + 1) end,
    subprogram = function(_, body) return body end,
  }
  return find(start + probed.offset)
end

---@param sp integer
---@param place integer
---@return integer
local function read_at(sp, place)
  if place < 0 then return 0 end
  local address = peek(sp + place)
  if address >= 0 then return 0 end
  return frameless.is_trap(peek(address)) and peek(sp + place + 8) or address
end

---@param ip integer
---@param sp integer
---@param text_end integer
---@return integer
local function read_interrupted(ip, sp, text_end)
  if ip >= 0 then return 0 end
  local known = data(places) + (ip & KNOWN_PLACES - 1) * 8
  local word = load(known)
  if (word ~ ip) << 32 ~= 0 then
    word = find_in_handler(ip) << 32 | ip & 0xffffffff
    -- Other code can come to be where a module was.
    if ip < text_end then store(known, word) end
  end
  return read_at(sp, word // (1 << 32))
end
local read_link = internal.subprogram("read_link", read_interrupted)

---@param host Host
---@return fun(ip: integer, sp: integer): integer read_link which gives 0 if the function has its frame
function link.of_interrupted(host)
  local text_end = host.symbol "_etext" or math.mininteger
  return function(ip, sp) return read_link(ip, sp, text_end) end
end

---@param host Host
---@param point AttachPoint
---@return (fun(registers: Memory): integer)? read_link nil if there is always a frame
function link.reader(host, point)
  local regs = host.arch.registers
  if point.context == "sample" then
    local read = link.of_interrupted(host)
    return function(registers) return read(load(registers + regs.ip), load(registers + regs.sp)) end
  end
  local place = point.instruction and find_before_attaching(host, point.instruction) or -1
  if place < 0 then return nil end
  return function(registers) return read_at(load(registers + regs.sp), place) end
end

return link
