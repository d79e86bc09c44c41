-- Compiles the C expressions of a tracepoint's `print fmt`. Whatever it does not know raises an error.

local functions = require "kprobe.ftrace.functions"
local native = require "kprobe.native"

---An expression that has been compiled. An array or a string is its bytes.
---@class Operand
---@field get fun(record: string): any
---@field size? integer of an integer or a pointer
---@field is_signed? boolean
---@field step? integer the size of what a pointer points to, or of an array's element
---@field element_is_signed? boolean
---@field name? string of a bare word, which may be a field's
---@field items? Operand[] of a list in braces

---@class ExpressionParser
---@field tokens string[]
---@field at integer
---@field fields table<string, Operand>
---@field variable fun(name: string): integer? of the kernel
---@field mentions table<string, true> the fields and functions that have come so far

local PATTERNS = { "^[%w_]+", "^%->", "^<<", "^>>", "^[<>=!]=", "^&&", "^||", "^'\\?.'", "^." }
local ESCAPES = { n = "\n", t = "\t", r = "\r", ["0"] = "\0" }
local POWERS = { ["||"] = 1, ["&&"] = 2, ["|"] = 3, ["^"] = 4, ["&"] = 5, ["=="] = 6, ["!="] = 6, ["<"] = 7, ["<="] = 7,
  [">"] = 7, [">="] = 7, ["<<"] = 8, [">>"] = 8, ["+"] = 9, ["-"] = 9, ["*"] = 10, ["/"] = 10, ["%"] = 10 }
local TYPE_WORDS = { unsigned = true, signed = true, char = true, short = true, int = true, long = true, void = true,
  struct = true, union = true, enum = true, const = true, bool = true }

local expression = {}

---@param text string
---@return string[]
local function tokenize(text)
  local tokens, at = {}, text:find("%S")
  while at do
    local token
    if text:sub(at, at) == '"' then
      local close = at
      repeat
        close = assert(text:find('["\\]', close + 1))
        local is_escape = text:sub(close, close) == "\\"
        if is_escape then close = close + 1 end
      until not is_escape
      token = text:sub(at, close)
    end
    for _, pattern in ipairs(PATTERNS) do
      token = token or text:match(pattern, at)
    end
    table.insert(tokens, token)
    at = text:find("%S", at + #token)
  end
  return tokens
end

---@param quoted string
---@return string
local function unquote(quoted) return (quoted:sub(2, -2):gsub("\\(.)", function(c) return ESCAPES[c] or c end)) end

---@param p ExpressionParser
---@param token string
---@return boolean
local function accept(p, token)
  if p.tokens[p.at] ~= token then return false end
  p.at = p.at + 1
  return true
end

---@param p ExpressionParser
---@param token string
local function expect(p, token) assert(accept(p, token), token) end

---@param value any
---@param size? integer
---@param is_signed? boolean
---@return Operand
local function constant(value, size, is_signed)
  return { get = function() return value end, size = size, is_signed = is_signed }
end

---@param get fun(record: string): integer
---@param size integer
---@param is_signed? boolean
---@param step? integer
---@return Operand
local function integer(get, size, is_signed, step)
  return { get = function(record) return functions.narrow(get(record), size, is_signed) end, size = size, is_signed = is_signed,
    step = step }
end

---@param value any
---@return boolean
local function is_true(value) return value ~= 0 end

---@param token string
---@return Operand
local function number(token)
  local digits, suffix = token:match("^(.-)([uUlL]*)$")
  local value = digits:find("^0%d") and tonumber(digits, 8) or digits:find("^%d+$") and tonumber(digits, 10) or tonumber(digits)
  local longs, is_unsigned = #suffix:gsub("[uU]", ""), suffix:find("[uU]") ~= nil
  if digits:find("^0") and value >> 31 == 1 then is_unsigned = is_unsigned or longs == 0 end
  local size = (longs == 2 or value >> (is_unsigned and 32 or 31) ~= 0) and 8 or longs == 1 and native.word_size or 4
  return constant(value, size, not is_unsigned)
end

---After an opening bracket. Takes the closing one too.
---@param p ExpressionParser
---@return { size: integer, is_signed: boolean, step?: integer, is_bool?: boolean }?
local function parse_type(p)
  local first = p.tokens[p.at]
  if not (TYPE_WORDS[first] or first:find("_t$") or first:find("^_*[us]%d+$") or first:find("^__[bl]e%d+$")) then return nil end
  local words = {}
  while not accept(p, ")") do
    table.insert(words, (assert(p.tokens[p.at]:match("^[%w_*]+$"))))
    p.at = p.at + 1
  end
  local spelling = table.concat(words, " ")
  local target = spelling:match("^(.*) %*$")
  if target then return { size = native.word_size, is_signed = false, step = math.max(sizeof(target), 1) } end
  -- These need no BTF, and a file of another machine has none.
  if spelling == "gfp_t" or spelling == "dev_t" or spelling == "blk_opf_t" then spelling = "u32" end
  local type = native.describe_type(spelling)
  return { size = type.size, is_signed = type.is_signed, is_bool = spelling == "bool" }
end

local parse_expression, parse_unary

---@param p ExpressionParser
---@param closing string
---@return Operand[]
local function parse_list(p, closing)
  local items = {}
  while not accept(p, closing) do
    table.insert(items, parse_expression(p))
    if p.tokens[p.at] ~= closing then expect(p, ",") end
  end
  return items
end

---@param p ExpressionParser
---@param word string
---@return Operand
local function parse_word(p, word)
  if word == "REC" then return { name = word, get = error } end
  if word == "sizeof" and accept(p, "(") then
    local type = parse_type(p) or parse_list(p, ")")[1]
    return constant(assert(type.size), native.word_size, false)
  end
  if accept(p, "(") then
    p.mentions[word] = true
    if not word:find("^__get_") then return assert(functions.calls[word], word)(table.unpack(parse_list(p, ")"))) end
    local field = assert(p.fields[p.tokens[p.at]])
    p.at = p.at + 1
    expect(p, ")")
    return assert(functions.calls[word], word)(field)
  end
  if word == "true" or word == "false" then return constant(word == "true" and 1 or 0, 4, true) end
  local variable = p.variable(word)
  if variable then return constant(variable, native.word_size, false) end
  local value = const[word]
  return constant(value, value >> 31 == 0 and 4 or 8, true)
end

---@param p ExpressionParser
---@return Operand
local function parse_primary(p)
  local token = assert(p.tokens[p.at])
  p.at = p.at + 1
  if token:find("^%d") then return number(token) end
  if token:find("^[%a_]") then return parse_word(p, token) end
  if token:find("^'") then return constant(unquote(token):byte(), 4, true) end
  if token == "{" then return { items = parse_list(p, "}"), get = error } end
  if token == "(" then
    local inner = parse_expression(p)
    expect(p, ")")
    return inner
  end
  local text = unquote(assert(token:match('^".*')))
  while (p.tokens[p.at] or ""):find('^"') do
    text, p.at = text .. unquote(p.tokens[p.at]), p.at + 1
  end
  return constant(text)
end

---@param array Operand
---@param index Operand
---@return Operand
local function element(array, index)
  local size = assert(not array.size and array.step) --[[@as integer]]
  local layout = "=i" .. size
  return integer(function(record) return (layout:unpack(array.get(record), 1 + size * index.get(record))) end, size,
    array.element_is_signed)
end

---@param p ExpressionParser
---@return Operand
local function parse_postfix(p)
  local operand = parse_primary(p)
  while true do
    if operand.name == "REC" and accept(p, "->") then
      local name = p.tokens[p.at]
      operand, p.mentions[name], p.at = assert(p.fields[name]), true, p.at + 1
    elseif accept(p, "[") then
      operand = element(operand, parse_list(p, "]")[1])
    else
      return operand
    end
  end
end

---@param p ExpressionParser
---@return Operand
function parse_unary(p)
  local token = p.tokens[p.at]
  p.at = p.at + 1
  local type = token == "(" and parse_type(p)
  if not type and not token:find("^[-+!~&]$") then
    p.at = p.at - 1
    return parse_postfix(p)
  end
  local operand = parse_unary(p)
  local get, size = operand.get, math.max(operand.size or 8, 4)
  local is_signed = operand.is_signed or size > (operand.size or 8)
  if type and not operand.size then return { get = get, step = assert(type.step) } end
  if type and type.is_bool then return integer(function(record) return is_true(get(record)) and 1 or 0 end, 1) end
  if type then return integer(get, type.size, type.is_signed, type.step) end
  if token == "!" then return integer(function(record) return is_true(get(record)) and 0 or 1 end, 4, true) end
  if token == "-" then return integer(function(record) return -get(record) end, size, is_signed) end
  if token == "~" then return integer(function(record) return ~get(record) end, size, is_signed) end
  if token == "&" and operand.size then
    local layout = "=i" .. operand.size
    return { get = function(record) return layout:pack(functions.narrow(get(record), operand.size, true)) end,
      step = operand.size }
  end
  return operand
end

---@type table<string, fun(a: integer, b: integer, is_signed: boolean): integer|boolean>
local OPERATIONS = {
  ["|"] = function(a, b) return a | b end,
  ["^"] = function(a, b) return a ~ b end,
  ["&"] = function(a, b) return a & b end,
  ["+"] = function(a, b) return a + b end,
  ["-"] = function(a, b) return a - b end,
  ["*"] = function(a, b) return a * b end,
  ["/"] = function(a, b, is_signed) return (is_signed and sdiv or udiv)(a, b) end,
  ["%"] = function(a, b, is_signed) return (is_signed and math.fmod or umod)(a, b) end,
  ["<<"] = function(a, b) return a << b end,
  [">>"] = function(a, b, is_signed) return is_signed and sar(a, b) or a >> b end,
  ["=="] = function(a, b) return a == b end,
  ["!="] = function(a, b) return a ~= b end,
  ["<"] = function(a, b, is_signed) return is_signed and a < b or not is_signed and math.ult(a, b) end,
  [">"] = function(a, b, is_signed) return is_signed and b < a or not is_signed and math.ult(b, a) end,
  ["<="] = function(a, b, is_signed) return is_signed and a <= b or not is_signed and not math.ult(b, a) end,
  [">="] = function(a, b, is_signed) return is_signed and b <= a or not is_signed and not math.ult(a, b) end,
}

---C's usual conversions.
---@param left Operand
---@param right Operand
---@return integer size
---@return boolean is_signed
local function common_type(left, right)
  local size = math.max(left.size, right.size, 4) --[[@as integer]]
  return size, (left.is_signed or left.size < size) and (right.is_signed or right.size < size)
end

---@param left Operand
---@param operator string
---@param right Operand
---@return Operand
local function combine(left, operator, right)
  local a, b = left.get, right.get
  if operator == "&&" then
    return integer(function(record) return is_true(a(record)) and is_true(b(record)) and 1 or 0 end, 4, true)
  elseif operator == "||" then
    return integer(function(record) return (is_true(a(record)) or is_true(b(record))) and 1 or 0 end, 4, true)
  end
  if left.step and (operator == "+" or operator == "-") then
    local step = operator == "+" and left.step or -left.step
    assert(not right.step)
    if not left.size then return { get = function(record) return a(record):sub(1 + step * b(record)) end, step = left.step } end
    return integer(function(record) return a(record) + step * b(record) end, left.size, false, left.step)
  end

  local operate, narrow = OPERATIONS[operator], functions.narrow
  local size, is_signed = common_type(left, POWERS[operator] == POWERS["<<"] and left or right)
  ---@param record string
  ---@return any
  local function get(record) return operate(narrow(a(record), size, is_signed), narrow(b(record), size, is_signed), is_signed) end
  if POWERS[operator] ~= POWERS["=="] and POWERS[operator] ~= POWERS["<"] then return integer(get, size, is_signed) end
  return integer(function(record) return get(record) and 1 or 0 end, 4, true)
end

---@param p ExpressionParser
---@param weakest integer
---@return Operand
local function parse_binary(p, weakest)
  local left = parse_unary(p)
  while (POWERS[p.tokens[p.at]] or 0) >= weakest do
    local operator = p.tokens[p.at]
    p.at = p.at + 1
    left = combine(left, operator, parse_binary(p, POWERS[operator] + 1))
  end
  return left
end

---@param p ExpressionParser
---@return Operand
function parse_expression(p)
  local condition = parse_binary(p, 1)
  if not accept(p, "?") then return condition end
  local yes = p.tokens[p.at] == ":" and condition or parse_expression(p)
  expect(p, ":")
  local no = parse_expression(p)
  ---@param record string
  ---@return any
  local function get(record) return (is_true(condition.get(record)) and yes or no).get(record) end
  if yes.size and no.size then return integer(get, common_type(yes, no)) end
  return { get = get }
end

---@param text string expressions with commas between them
---@param fields table<string, Operand>
---@param variable fun(name: string): integer?
---@return fun(): Operand?, table<string, true>? iterator that gives each with the fields and functions that it mentions
function expression.each(text, fields, variable)
  local p = { tokens = tokenize(text), at = 1, fields = fields, variable = variable }
  return function()
    if not p.tokens[p.at] then return nil end
    if p.at > 1 then expect(p, ",") end
    p.mentions = {}
    return parse_expression(p), p.mentions
  end
end

return expression
