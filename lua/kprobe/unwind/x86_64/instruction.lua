-- The length and the opcode of an x86-64 instruction. This runs both in handlers and in plain Lua.

local instruction = {}

-- What follows each opcode. The second half is for the opcodes after 0f.
--   . nothing       m ModRM           b one byte    B ModRM and one byte   z four bytes, or two after 66
--   Z ModRM and z   v z, or 8 bytes   t ModRM, and for TEST an immediate   e one more opcode, and m
--   E e, and B      p it is a prefix  x it is not decoded: vector code, or one that the kernel does not use
instruction.FORMS = table.concat {
  "mmmmbzxxmmmmbzxx", "mmmmbzxxmmmmbzxx", "mmmmbzpxmmmmbzpx", "mmmmbzpxmmmmbzpx",
  "xxxxxxxxxxxxxxxx", "................", "xxxmppppzZbB....", "bbbbbbbbbbbbbbbb",
  "BZxBmmmmmmmmmmmm", "..........x.....", "xxxx....bz......", "bbbbbbbbvvvvvvvv",
  "BBx.xxBZx.xxxxxx", "mmmmxxx.mmmmmmmm", "bbbbbbbbzzxb....", "pxpp..tt......mm",

  "mmmmxx.x..xxxmxx", "mmmmmmmmmmmmmmmm", "mmmmxxxxmmmmmmmm", "....xxxxexExxxxx",
  "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "BBBBmmm.mmxxmmmm",
  "zzzzzzzzzzzzzzzz", "mmmmmmmmmmmmmmmm", "xx.mBmxxxxxmBmmm", "mmmmmmmmmxBmmmmm",
  "mmBmBBBm........", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmx",
}

local ESCAPE, OPERAND_SIZE_PREFIX, REX_W = 0x0f, 0x66, 8
local MOST_PREFIXES = 6

---Where the code runs.
---@class Machine
---@field peek fun(address: integer): integer
---@field form_of fun(opcode: integer): integer a byte of FORMS
---@field subprogram fun(name: string, body: function): function

---@param form integer
---@param letters string
---@return boolean
local function is_among(form, letters)
  for i = 1, #letters do
    if form == letters:byte(i) then return true end
  end
  return false
end

---@param bytes integer from the ModRM byte on
---@return integer size of that byte, the SIB and the displacement
local function operand_size(bytes)
  local mode, base, size = bytes >> 6 & 3, bytes & 7, 1
  if mode == 3 then return size end
  if base == 4 then base, size = bytes >> 8 & 7, 2 end
  if mode == 1 then return size + 1 end
  return (mode == 2 or base == 5) and size + 4 or size
end

---@param machine Machine
---@param address integer
---@return integer? length nil if it is not decoded
---@return integer opcode with 0x100 added after 0f
---@return integer rex the prefix, or 0
---@return integer operands the eight bytes after the opcode
function instruction.decode(machine, address)
  local at, wide = address, 4
  local bytes = machine.peek(at)
  for _ = 1, MOST_PREFIXES do
    if not is_among(machine.form_of(bytes & 0xff), "p") then break end
    if bytes & 0xff == OPERAND_SIZE_PREFIX then wide = 2 end
    at, bytes = at + 1, bytes >> 8
  end
  bytes = machine.peek(at)
  local rex = 0
  if bytes & 0xf0 == 0x40 then rex, at, bytes = bytes & 0xff, at + 1, bytes >> 8 end
  if rex & REX_W ~= 0 then wide = 4 end
  local opcode = bytes & 0xff
  if opcode == ESCAPE then opcode, at = 0x100 | bytes >> 8 & 0xff, at + 1 end

  local form = machine.form_of(opcode)
  if is_among(form, "xp") then return nil, opcode, rex, 0 end
  at = at + (is_among(form, "eE") and 2 or 1)
  local operands = machine.peek(at)
  if is_among(form, "mBZteE") then at = at + operand_size(operands) end
  if is_among(form, "bBE") then
    at = at + 1
  elseif is_among(form, "zZ") then
    at = at + wide
  elseif is_among(form, "v") then
    at = at + (rex & REX_W ~= 0 and 8 or wide)
  elseif is_among(form, "t") and operands & 0x30 == 0 then
    at = at + (opcode & 1 == 0 and 1 or wide)
  end
  return at - address, opcode, rex, operands
end

return instruction
