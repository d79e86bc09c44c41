-- The running kernel's calls and jumps, from /proc/kcore and /proc/kallsyms.

local shell = require "lib.shell"

local code = {}

local core, segments = assert(io.open("/proc/kcore")), {}
core:setvbuf "no"
local header = core:read(64)
core:seek("set", (string.unpack("<i8", header, 33)))
for i = 1, string.unpack("<I2", header, 57) do
  local _, _, offset, address, _, size = string.unpack("<I4I4i8i8i8i8", core:read(56))
  segments[i] = { offset = offset, address = address, size = size }
end

local function read(address, size)
  for _, segment in ipairs(segments) do
    if math.ult(address - segment.address, segment.size) then
      core:seek("set", segment.offset + (address - segment.address))
      return core:read(size)
    end
  end
  error(("%x is not in /proc/kcore"):format(address))
end

local starts, names = {}, {}
for address, name in shell.read("/proc/kallsyms"):gmatch("(%x+) [tTwW] ([%a_]%S*)") do
  address = tonumber(address, 16)
  if not names[address] then starts[#starts + 1], names[address] = address, name end
end
table.sort(starts)

local function index_of(address)
  local low, high = 1, #starts
  while low < high do
    local middle = (low + high + 1) // 2
    if starts[middle] <= address then low = middle else high = middle - 1 end
  end
  return low
end

function code.function_at(address) return starts[index_of(address)] end
function code.name(address) return names[code.function_at(address)] end

local function signed(word, bits) return (word << 64 - bits) // (1 << 64 - bits) end
local function bits(word, first, count, to) return (word >> first & (1 << count) - 1) << to end

-- `decode` gives the distance to the target of a direct transfer at that place, whether it is a call, and its length.
local ARCHES = {
  x86_64 = {
    step = 1,
    decode = function(bytes, at)
      local opcode, second = bytes:byte(at, at + 1)
      if opcode == 0xe8 or opcode == 0xe9 then return 5 + string.unpack("<i4", bytes, at + 1), opcode == 0xe8, 5 end
      if opcode == 0x0f and second & 0xf0 == 0x80 then return 6 + string.unpack("<i4", bytes, at + 2), false, 6 end
      if opcode == 0xeb then return 2 + signed(second, 8), false, 2 end
    end,
  },
  aarch64 = {
    step = 4,
    decode = function(bytes, at)
      local word = string.unpack("<I4", bytes, at)
      if word >> 26 & 0x1f == 5 then return 4 * signed(word, 26), word >> 31 == 1, 4 end
    end,
  },
  riscv64 = {
    step = 2,
    decode = function(bytes, at)
      local word, second = string.unpack("<I4I4", bytes, at)
      if word & 0x7f == 0x6f then
        local distance = bits(word, 21, 10, 1) | bits(word, 20, 1, 11) | bits(word, 12, 8, 12) | bits(word, 31, 1, 20)
        return signed(distance, 21), word >> 7 & 31 == 1, 4
      end
      if word & 0x7f == 0x17 and second & 0x707f == 0x67 then
        return signed(word & 0xfffff000, 32) + signed(second >> 20, 12), second >> 7 & 31 == 1, 8
      end
    end,
  },
}
local arch = ARCHES[shell.run("uname -m").out:match("%S+")]

-- The target of the direct call that returns to an address, or nil.
function code.called_before(address)
  local bytes = read(address - 8, 24)
  for length = 8, 4, -arch.step do
    local distance, is_call, found = arch.decode(bytes, 9 - length)
    if is_call and found == length then return address - length + distance end
  end
end

-- The functions that one calls, and those that it jumps to. Each is a set of their starts.
local transfers = {}
function code.transfers(start)
  if not transfers[start] then
    local size = math.min((starts[index_of(start) + 1] or start) - start, 1 << 15)
    local bytes, calls, jumps = read(start, size + 8), {}, {}
    for at = 1, size, arch.step do
      local distance, is_call = arch.decode(bytes, at)
      local target = distance and start + at - 1 + distance
      if target and target >= starts[1] then (is_call and calls or jumps)[code.function_at(target)] = true end
    end
    transfers[start] = { calls, jumps }
  end
  return table.unpack(transfers[start])
end

-- Whether running one function can end up in another without a call.
function code.leads_to(from, to, jumps_left)
  if from == to then return true end
  if jumps_left == 0 then return false end
  for target in pairs(select(2, code.transfers(from))) do
    if target ~= from and code.leads_to(target, to, jumps_left - 1) then return true end
  end
  return false
end

return code
