-- Chooses what goes into a recording or a document: what the run printed, with no update twice. Rows that were
-- drained add up. A print of rows that stay in their map is replaced by the next such print, unless
-- the map is emptied in between. A snapshot's rows count once, however often they are printed.

local maps = require "kprobe.maps"

---@class Ledger
---@field held fun(): HeldPrint[] the prints that a later print may still replace
---@field finish fun() writes them
---@field printed fun(facts: MapFacts, rows: Row[])
---@field emptied fun(facts: MapFacts)

---@class HeldPrint
---@field facts MapFacts
---@field rows Row[]
---@field is_final? boolean its map has been emptied since

---@param write fun(facts: MapFacts, rows: Row[])
---@return Ledger
return function(write)
  ---@type table<string, HeldPrint>, string[]
  local held, order = {}, {}

  ---@param slot string
  local function release(slot)
    if held[slot] then write(held[slot].facts, held[slot].rows) end
    held[slot] = nil
  end

  ---For each drain whose snapshot is still in use, the rows that were written: by slot, and then by key.
  ---@type table<table, table<string, table<string, boolean>>>
  local written = setmetatable({}, { __mode = "k" })

  ---@param facts MapFacts of a snapshot
  ---@param slot string
  ---@param rows Row[]
  local function write_drained(facts, slot, rows)
    local slots = written[facts.draining] or {}
    -- The drain took the rows of a print before it, but not those of a print since.
    if not slots[slot] and held[slot] and held[slot].is_final then held[slot] = nil end
    local is_written, new = slots[slot] or {}, {}
    written[facts.draining], slots[slot] = slots, is_written
    for _, row in ipairs(rows) do
      local key = maps.exact_identity(row)
      if not is_written[key] then new[#new + 1], is_written[key] = row, true end
    end
    if #new > 0 then write(facts, new) end
  end

  local ledger = {
    ---@param facts MapFacts
    ---@param rows Row[]
    printed = function(facts, rows)
      facts.labels, facts.is_scratch = maps.labels_of(facts), maps.is_scratch(facts) or nil
      local key_length = facts.is_regrouped and facts.key_length
      local slot = ("%p %q %s"):format(facts.source or facts, facts.name, key_length)
      if facts.draining then
        write_drained(facts, slot, rows)
        return
      end
      if not order[slot] then order[#order + 1], order[slot] = slot, slot end
      if held[slot] and held[slot].is_final then release(slot) end
      held[slot] = { facts = facts, rows = rows }
    end,

    ---@param facts MapFacts
    emptied = function(facts)
      for slot, print in pairs(held) do
        if (print.facts.source or print.facts) == facts then
          if print.is_final then release(slot) end
          print.is_final = true
        end
      end
    end,

    ---@return HeldPrint[]
    held = function()
      local prints = {}
      for _, slot in ipairs(order) do
        prints[#prints + 1] = held[slot]
      end
      return prints
    end,

    ---@return nil
    finish = function()
      for _, slot in ipairs(order) do
        release(slot)
      end
    end,
  }
  table.insert(maps.ledgers, ledger)
  return ledger
end
