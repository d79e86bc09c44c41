-- Finds the return address of a function that has no frame at the moment: in a prologue, an epilogue
-- or a leaf. A walk by frame pointer skips that address.
--
-- It follows the code from the instruction on, and counts what is pushed and popped, until an
-- instruction shows whether bp is the function's own. This runs both in handlers and in plain Lua.

local instruction = require "kprobe.unwind.x86_64.instruction"

local frameless = {}

local MOST_STEPS = 192
-- From this step on, some branches are taken, since the way out of a loop may be one.
local STRAIGHT_STEPS = 32

local PUSH, POP, BP = 0x50, 0x58, 5
local PUSH_FLAGS, POP_FLAGS, PUSH_BYTE, PUSH_WIDE = 0x9c, 0x9d, 0x6a, 0x68
local RET, LEAVE, CALL, JUMP, SHORT_JUMP, INDIRECT = 0xc3, 0xc9, 0xe8, 0xe9, 0xeb, 0xff
local BRANCH, SHORT_BRANCH = 0x180, 0x70
local MOVE, LOAD, LEA, ARITHMETIC_BYTE, ARITHMETIC_WIDE = 0x89, 0x8b, 0x8d, 0x83, 0x81
local REX_B, REX_W_ALONE = 1, 0x48
-- ModRM bytes, the last with its SIB.
local SP_TO_BP, ADD_TO_SP, SUBTRACT_FROM_SP, SP_AND_BYTE_TO_SP = 0xe5, 0xc4, 0xec, 0x2464
-- Its two fields, and sp in each.
local OPERAND, SP_AS_OPERAND, REGISTER, SP_AS_REGISTER = 0xc7, 0xc4, 0x38, 0x20
local INT3, UD2 = 0xcc, 0x0b0f

-- An instruction's effect is one word: the distance to the next (32 bits), the bytes popped (16), and these.
local FOUND, NOT_FOUND = 1, 2

---@param word integer
---@param bits integer
---@return integer
local function signed(word, bits) return (word << 64 - bits) // (1 << 64 - bits) end

---@param distance integer
---@param popped integer
---@return integer
local function effect(distance, popped) return distance << 32 | (popped & 0xffff) << 16 end

---A retpoline or a return thunk makes a call that never returns, and puts a trap after it.
---@param bytes integer
---@return boolean
function frameless.is_trap(bytes) return bytes & 0xff == INT3 or bytes & 0xffff == UD2 end

---Such a call goes to an instruction that replaces or drops its return address, so has sp in its SIB byte.
---@param machine Machine
---@param after integer
---@param distance integer
---@return boolean
local function is_thunks_call(machine, after, distance)
  return frameless.is_trap(machine.peek(after)) and machine.peek(after + distance) >> 24 & 0xff == SP_AND_BYTE_TO_SP >> 8
end

---@param length integer
---@param opcode integer
---@param operands integer
---@return integer
local function effect_on_sp(length, opcode, operands)
  local target = operands & 0xff
  if opcode == MOVE and target == SP_TO_BP then return effect(0, 8) | FOUND end
  if opcode == LEA and operands & 0xffff == SP_AND_BYTE_TO_SP then return effect(length, signed(operands >> 16, 8)) end
  if opcode == ARITHMETIC_BYTE or opcode == ARITHMETIC_WIDE then
    local amount = opcode == ARITHMETIC_BYTE and signed(operands >> 8, 8) or signed(operands >> 8, 32)
    if target == ADD_TO_SP then return effect(length, amount) end
    if target == SUBTRACT_FROM_SP then return effect(length, -amount) end
    if target & OPERAND == SP_AS_OPERAND then return NOT_FOUND end
  end
  if opcode == MOVE and target & OPERAND == SP_AS_OPERAND then return NOT_FOUND end
  if (opcode == LOAD or opcode == LEA) and target & REGISTER == SP_AS_REGISTER then return NOT_FOUND end
  return effect(length, 0)
end

---@param machine Machine
---@param address integer
---@param step integer
---@return integer
local function effect_of(machine, address, step)
  local length, opcode, rex, operands = instruction.decode(machine, address)
  if not length or opcode == LEAVE then return NOT_FOUND end
  if opcode == RET then return FOUND end
  local is_bp = opcode & 7 == BP and rex & REX_B == 0
  if opcode & ~7 == PUSH then return is_bp and FOUND or effect(length, -8) end
  if opcode & ~7 == POP then return is_bp and NOT_FOUND or effect(length, 8) end
  if opcode == PUSH_FLAGS or opcode == PUSH_BYTE or opcode == PUSH_WIDE then return effect(length, -8) end
  if opcode == POP_FLAGS then return effect(length, 8) end

  -- The kernel's build checks that every other call is made from a frame.
  if opcode == CALL then return is_thunks_call(machine, address + length, signed(operands, 32)) and FOUND or NOT_FOUND end
  if opcode == INDIRECT and operands >> 3 & 7 >= 2 then
    local is_thunk = operands >> 3 & 7 == 4 and step <= 2
    return is_thunk and FOUND or NOT_FOUND
  end
  local is_taken = step > STRAIGHT_STEPS and step * step * 0x9e3779b1 & 1 << 20 ~= 0
  if opcode == SHORT_JUMP or is_taken and opcode & ~15 == SHORT_BRANCH then return effect(length + signed(operands, 8), 0) end
  if opcode == JUMP or is_taken and opcode & ~15 == BRANCH then return effect(length + signed(operands, 32), 0) end
  return rex == REX_W_ALONE and effect_on_sp(length, opcode, operands) or effect(length, 0)
end

---@param machine Machine
---@return fun(address: integer): integer find the return address's distance from sp; negative if there is a frame, or unknown
function frameless.finder(machine)
  local follow = machine.subprogram("follow_code", function(address, step) return effect_of(machine, address, step) end)

  ---@param address integer
  ---@return integer
  local function find(address)
    local popped = 0
    for step = 1, MOST_STEPS do
      local result = follow(address, step)
      if result & NOT_FOUND ~= 0 then return -1 end
      address, popped = address + result // (1 << 32), popped + signed(result >> 16, 16)
      if result & FOUND ~= 0 then return popped end
    end
    return -1
  end
  return machine.subprogram("find_return", find)
end

return frameless
