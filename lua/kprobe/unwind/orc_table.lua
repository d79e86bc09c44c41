-- Searches an ORC table, and turns its entry for an address into a one-word rule.
--
-- A rule holds, from the lowest bit: the address's low half (32 bits), flags (8), where bp is saved
-- in words from the caller's sp (8, signed, 0 if it is not), and the sp offset (16, signed).

local internal = require "kprobe.internal"
local peek = internal.peek

local orc_table = {}

-- With no flag set, the caller's sp is sp plus the offset, and the return address lies below it.
local FROM_BP = 1 << 32 -- the offset is from bp
local INDIRECT = 1 << 33 -- and a word is loaded on the way: a stack switch or a realigned frame
local FULL_REGS = 1 << 34 -- the caller is a struct pt_regs
local IRET_REGS = 1 << 35 -- the caller is only the part of one that the CPU pushes
local INTERRUPTED = 1 << 36 -- the caller's address is not a return address
local LAST = 1 << 37 -- the kernel's unwinder stops here too
local UNKNOWN = 1 << 38 -- only the kernel's unwinder can go on
local BP_AT_BP = 1 << 39 -- bp is saved where bp points, as in a realigned frame

orc_table.flags = {
  FROM_BP = FROM_BP,
  INDIRECT = INDIRECT,
  FULL_REGS = FULL_REGS,
  IRET_REGS = IRET_REGS,
  INTERRUPTED = INTERRUPTED,
  LAST = LAST,
  UNKNOWN = UNKNOWN,
  BP_AT_BP = BP_AT_BP,
}

orc_table.FRAME_POINTER_RULE = 16 << 48 | (-2 & 0xff) << 40 | FROM_BP

---How one series of kernels numbers the fields of an entry's last 16 bits.
---@class OrcEncoding
---@field bases integer[] packed flags for each register that the caller's sp is found from
---@field types integer[] packed flags for each type of entry
---@field type_mask integer
---@field previous_sp integer the register that bp is saved relative to
---@field signal_bit integer 0 where the type says it

---Sixteen sets of flags in two words. Picking from the words needs no branch, which spares the verifier.
---@param flags table<integer, integer>
---@return integer[]
local function pack(flags)
  local words = { 0, 0 }
  for i = 0, 15 do
    words[i // 8 + 1] = words[i // 8 + 1] | (flags[i] or UNKNOWN) >> 32 << 8 * (i % 8)
  end
  return words
end

---@param words integer[]
---@param index integer
---@return integer flags
local function pick(words, index)
  local word = words[1] ~ (words[1] ~ words[2]) & -(index >> 3)
  return (word >> (8 * index & 63) & 0xff) << 32
end

local ORIGINAL_BASES = pack { [5] = 0, [4] = FROM_BP, [9] = INDIRECT, [8] = FROM_BP | INDIRECT }
local TYPES_WITH_END = pack { [0] = LAST, [1] = LAST, [2] = 0, [3] = FULL_REGS, [4] = IRET_REGS }

---By the last 16 bits of the commonest entry of all, a function's first instruction. Neither BTF nor
---the version tells the encodings apart, but that entry does.
---@type table<integer, OrcEncoding>
local ENCODINGS = {
  [0x005] = { -- until Linux 6.3
    bases = pack { [0] = LAST, [5] = 0, [4] = FROM_BP, [9] = INDIRECT, [8] = FROM_BP | INDIRECT },
    types = pack { [0] = 0, [1] = FULL_REGS | INTERRUPTED, [2] = IRET_REGS | INTERRUPTED },
    type_mask = 3,
    previous_sp = 1,
    signal_bit = 0,
  },
  [0x205] = { -- from 6.4
    bases = ORIGINAL_BASES,
    types = TYPES_WITH_END,
    type_mask = 7,
    previous_sp = 1,
    signal_bit = 1 << 11,
  },
  [0x203] = { -- with the registers renumbered, in 7.x
    bases = pack { [3] = 0, [4] = FROM_BP, [9] = INDIRECT, [10] = FROM_BP | INDIRECT },
    types = TYPES_WITH_END,
    type_mask = 7,
    previous_sp = 8,
    signal_bit = 1 << 11,
  },
}

local ENTRY_SIZE = 6
orc_table.ENTRY_SIZE = ENTRY_SIZE
local BP_REGISTER = 4 -- in every encoding

---@param sample string whole entries
---@return OrcEncoding?
function orc_table.identify(sample)
  local seen, commonest = {}, nil
  for at = 1, #sample - ENTRY_SIZE + 1, ENTRY_SIZE do
    local sp_offset, bp_offset, bits = string.unpack("<i2i2I2", sample, at)
    if sp_offset == 8 and bp_offset == 0 then
      seen[bits] = (seen[bits] or 0) + 1
      if not commonest or seen[bits] > seen[commonest] then commonest = bits end
    end
  end
  return ENCODINGS[commonest]
end

---@param word integer
---@param first integer its lowest bit
---@param width integer
---@return integer
local function signed_bits(word, first, width) return (word << 64 - first - width) // (1 << 64 - width) end

---@param encoding OrcEncoding
---@param entry integer its six bytes, in the low part of a word
---@return integer rule without the address
function orc_table.decode(encoding, entry)
  local bits = entry >> 32
  local kind = pick(encoding.types, bits >> 8 & encoding.type_mask)
  local base = pick(encoding.bases, bits & 15)
  if (kind | base) & LAST ~= 0 then return LAST end

  local bp_register, bp_offset, bp_words = bits >> 4 & 15, signed_bits(entry, 16, 16), 0
  if bp_register == BP_REGISTER and bp_offset == 0 then
    base = base | BP_AT_BP
  elseif bp_register ~= 0 then
    bp_words = bp_offset // 8
    if bp_register ~= encoding.previous_sp or bp_words == 0 or signed_bits(bp_words, 0, 8) * 8 ~= bp_offset then
      return UNKNOWN
    end
  end
  local interrupted = -(bits & encoding.signal_bit) & INTERRUPTED
  return entry << 48 | (bp_words & 0xff) << 40 | kind | base | interrupted
end

---@alias OrcSearch fun(slots: integer, entries: integer, count: integer, address: integer): integer

---A table is two arrays. Each slot of the first holds an address, relative to itself, from which on the same
---entry of the second applies.
---@param encoding OrcEncoding
---@return OrcSearch search which gives a rule without the address
function orc_table.searcher(encoding)
  ---Without branches, a round is one path for the verifier.
  ---@param slots integer
  ---@param entries integer
  ---@param count integer
  ---@param address integer
  ---@return integer
  local function search(slots, entries, count, address)
    local slot = slots
    for _ = 1, internal.FEWEST_ROLLED do
      if count <= 1 then break end
      local middle = slot + 4 * (count >> 1)
      local is_above = (address - middle - signed_bits(peek(middle), 0, 32)) >> 63
      slot, count = slot + (middle - slot & is_above - 1), count - (count >> 1)
    end
    return orc_table.decode(encoding, peek(entries + ENTRY_SIZE * (slot - slots >> 2)))
  end
  return internal.subprogram("search_orc", search)
end

return orc_table
