-- Finds the ORC tables of the kernel and its modules, and caches their rules. A rule is one word with its
-- address in it, so CPUs share the cache without a lock.

local hidden_returns = require "kprobe.unwind.hidden_returns"
local internal = require "kprobe.internal"
local layouts = require "kprobe.layouts"
local orc_table = require "kprobe.unwind.orc_table"
local data, load, store, peek, peek_int = internal.data, internal.load, internal.store, internal.peek, internal.peek_int
local UNKNOWN = orc_table.flags.UNKNOWN

---Each is compiled into the walk, and gives an address's rule.
---@class OrcRules
---@field in_kernel fun(address: integer): integer
---@field in_module? fun(address: integer): integer

-- Of two rules each. A key's low bits choose its set.
local KERNEL_SET_BITS, MODULE_SET_BITS = 13, 11
local SET_SIZE = 16
local SAMPLE_SIZE = 512 * orc_table.ENTRY_SIZE
-- In a struct rb_node.
local RIGHT, LEFT, NODE_SIZE = 8, 16, 24

---@param name string
---@param set_bits integer
---@param rule_for fun(address: integer): integer
---@return fun(key: integer, address: integer): integer
local function cached(name, set_bits, rule_for)
  ---@type BpfMap
  local rules = { name = name .. "_rules", type = "array", size = SET_SIZE << set_bits, entries = 1 }

  ---@param key integer
  ---@return Memory
  local function set_of(key) return data(rules) + (key & (1 << set_bits) - 1) * SET_SIZE end

  ---@param key integer
  ---@param address integer
  ---@return integer
  local function learn(key, address)
    local rule, set = rule_for(address) | key & 0xffffffff, set_of(key)
    store(set + 8, load(set))
    store(set, rule)
    return rule
  end
  local learn_rule = internal.subprogram("learn_" .. name, learn)

  return function(key, address)
    local set = set_of(key)
    local rule = load(set)
    if (rule ~ key) << 32 == 0 then return rule end
    rule = load(set + 8)
    if (rule ~ key) << 32 == 0 then return rule end
    return learn_rule(key, address)
  end
end

---The kernel keeps its modules' memory in two copies of a tree. The low bit of a count of changes says which
---copy is not being changed.
---@param host Host
---@param tree integer the address of `mod_tree`
---@return (fun(address: integer): integer)? find_module which gives a struct module's address, or 0
local function build_module_finder(host, tree)
  local memory = host.offset_of("module_memory", "mtn") and "module_memory" or "module_layout"
  local base, size, member = host.offset_of(memory, "base"), host.offset_of(memory, "size"), host.offset_of(memory, "mtn")
  local roots, nodes = host.offset_of("latch_tree_root", "tree"), host.offset_of("mod_tree_node", "node")
  local owner = host.offset_of("mod_tree_node", "mod")
  if not (base and size and member and roots and nodes and owner) then return nil end

  return function(address)
    local copy = peek_int(tree) & 1
    local node = peek(tree + roots + 8 * copy)
    for _ = 1, internal.FEWEST_ROLLED do
      if node == 0 then break end
      local part = node - NODE_SIZE * copy - nodes - member
      local offset = address - peek(part + base)
      if math.ult(offset, peek_int(part + size)) then return peek(part + member + owner) end
      node = peek(node + RIGHT + (offset >> 63) * (LEFT - RIGHT))
    end
    return 0
  end
end

---@param host Host
---@param search fun(slots: integer, entries: integer, count: integer, address: integer): integer
---@return (fun(address: integer): integer)?
local function build_module_rules(host, search)
  local tree = host.symbol "mod_tree"
  local find_module = tree and build_module_finder(host, tree)
  local arch = find_module and host.offset_of("module", "arch")
  local count = arch and host.offset_of("mod_arch_specific", "num_orcs")
  if not (tree and find_module and count) then return nil end
  local slots, entries = host.offset_of("mod_arch_specific", "orc_unwind_ip"), host.offset_of("mod_arch_specific", "orc_unwind")

  local find_rule = cached("module", MODULE_SET_BITS, function(address)
    local module = find_module(address)
    if module == 0 or peek_int(module + arch + count) == 0 then return UNKNOWN end
    return search(peek(module + arch + slots), peek(module + arch + entries), peek_int(module + arch + count), address)
  end)

  ---A module can take the addresses of another, so the count of changes is part of the key.
  ---@param address integer
  ---@return integer
  local function in_module(address)
    return find_rule(address ~ peek_int(tree) * layouts.STACK_HASH_MULTIPLIER << MODULE_SET_BITS, address)
  end
  return internal.subprogram("module_rule", in_module)
end

---@param host Host
---@return OrcRules?
---@return string? why_not
return function(host)
  local symbol = host.symbol
  local slots, entries = symbol "__start_orc_unwind_ip", symbol "__start_orc_unwind"
  local slots_end, text, text_end = symbol "__stop_orc_unwind_ip", symbol "_stext", symbol "_etext"
  if not text then return nil, "the kernel hides its addresses" end
  if not (slots and entries and slots_end and text_end) then return nil, "this kernel shows no ORC table" end
  local init_text, init_text_end = symbol "_sinittext" or 0, symbol "_einittext" or 0
  local count = (slots_end - slots) // 4
  local sample = host.read(entries + count // 2 * orc_table.ENTRY_SIZE, SAMPLE_SIZE)
  if not sample then return nil, "the kernel's memory cannot be read" end
  local encoding = orc_table.identify(sample)
  if not encoding then return nil, "this kernel's ORC encoding is not known" end
  local search, return_trampolines = orc_table.searcher(encoding), hidden_returns.trampolines(host)

  local find_rule = cached("orc", KERNEL_SET_BITS, function(address)
    local in_text = math.ult(address - text, text_end - text)
    if not in_text and not math.ult(address - init_text, init_text_end - init_text) then return UNKNOWN end
    -- The kernel's unwinder replaces these with the return addresses that they hide.
    for _, trampoline in ipairs(return_trampolines) do
      if math.ult(trampoline - address, 2) then return UNKNOWN end
    end
    return search(slots, entries, count, address)
  end)
  return { in_kernel = function(address) return find_rule(address, address) end, in_module = build_module_rules(host, search) }
end
