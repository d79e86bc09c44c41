-- An item is any value that a state's array can hold: an integer, a string, a stack, or a table of those.

local items = {}

local ESCAPES = { ["\n"] = "\\n", ["\t"] = "\\t", ["\\"] = "\\\\" }

---@param item any
---@return boolean
local function is_stack(item) return type(item) == "table" and (getmetatable(item) or {}).__name == "kprobe.stack" end

---As the text format has it. Different items of one array read differently.
---@param item any
---@return string
function items.spell(item)
  if type(item) == "string" then return (item:gsub("[\n\t\\]", ESCAPES)) end
  if type(item) ~= "table" or is_stack(item) then return tostring(item) end
  local parts = {}
  for name, part in pairs(item) do
    local text = items.spell(part)
    if type(part) == "string" then text = text:gsub(", ", "\\x2c ") end
    parts[math.type(name) and name or #parts + 1] = math.type(name) and text or name .. " = " .. text
  end
  if item[1] == nil then table.sort(parts) end
  return item[1] == nil and "{ " .. table.concat(parts, ", ") .. " }" or "(" .. table.concat(parts, ", ") .. ")"
end

---A line, or with a stack several.
---@param lead string
---@param item any
---@return string
function items.line(lead, item) return (("\n%s  %s"):format(lead, items.spell(item)):gsub(" +\n", "\n"):gsub("\n$", "")) end

---@param item any
---@return integer
local function fingerprint(item)
  local text, hash = items.spell(item), 0
  for i = 1, #text do
    hash = (hash ~ text:byte(i)) * 0x9e3779b97f4a7c15
    hash = hash ~ hash >> 32
  end
  return hash
end

items.user = { fingerprint = fingerprint }

return items
