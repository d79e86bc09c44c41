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
---@field elsewhere? fun(address: integer): integer in a module, or in BPF's code

-- Of two rules each. A key's low bits choose its set.
local KERNEL_SET_BITS, OTHER_SET_BITS = 13, 11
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

---The kernel keeps ranges of code in two copies of a tree. The low bit of a count of changes, with which the
---tree starts, says which copy is not being changed.
---@class RangeTree
---@field address integer
---@field roots integer the offset of the two roots
---@field nodes integer the offset of the two nodes in a range's struct
---@field bounds fun(range: integer): integer, integer its start and its size

---@param tree RangeTree
---@param address integer
---@return integer range the address of its struct, or 0
local function find_range(tree, address)
  local copy = peek_int(tree.address) & 1
  local node = peek(tree.address + tree.roots + 8 * copy)
  for _ = 1, internal.FEWEST_ROLLED do
    if node == 0 then break end
    local range = node - NODE_SIZE * copy - tree.nodes
    local start, size = tree.bounds(range)
    if math.ult(address - start, size) then return range end
    node = peek(node + RIGHT + (address - start >> 63) * (LEFT - RIGHT))
  end
  return 0
end

---Code outside the kernel's image.
---@class OtherCode
---@field tree RangeTree
---@field rule_for fun(range: integer, address: integer): integer

---@param host Host
---@param search OrcSearch
---@return OtherCode?
local function open_modules(host, search)
  local tree, offset_of = host.symbol "mod_tree", host.offset_of
  local arch = tree and offset_of("module", "arch")
  local count = arch and offset_of("mod_arch_specific", "num_orcs")
  local roots = count and offset_of("latch_tree_root", "tree")
  if not (tree and roots) then return nil end
  local slots, entries = offset_of("mod_arch_specific", "orc_unwind_ip"), offset_of("mod_arch_specific", "orc_unwind")
  local memory = offset_of("module_memory", "mtn") and "module_memory" or "module_layout"
  local base, size, member = offset_of(memory, "base"), offset_of(memory, "size"), offset_of(memory, "mtn")
  local nodes, owner = offset_of("mod_tree_node", "node"), offset_of("mod_tree_node", "mod")
  if not (slots and entries and base and size and member and nodes and owner) then return nil end

  return {
    tree = {
      address = tree,
      roots = roots,
      nodes = member + nodes,
      bounds = function(range) return peek(range + base), peek_int(range + size) end,
    },
    rule_for = function(range, address)
      local tables = peek(range + member + owner) + arch
      if peek_int(tables + count) == 0 then return UNKNOWN end
      return search(peek(tables + slots), peek(tables + entries), peek_int(tables + count), address)
    end,
  }
end

---BPF's programs and trampolines have no ORC, and the kernel takes them to keep frame pointers.
---@param host Host
---@return OtherCode?
local function open_bpf(host)
  local tree, roots = host.symbol "bpf_tree", host.offset_of("latch_tree_root", "tree")
  local start, stop = host.offset_of("bpf_ksym", "start"), host.offset_of("bpf_ksym", "end")
  local nodes = host.offset_of("bpf_ksym", "tnode")
  if not (tree and roots and start and stop and nodes) then return nil end
  return {
    tree = {
      address = tree,
      roots = roots,
      nodes = nodes,
      bounds = function(range) return peek(range + start), peek(range + stop) - peek(range + start) end,
    },
    rule_for = function() return orc_table.FRAME_POINTER_RULE end,
  }
end

---@param kinds OtherCode[]
---@return (fun(address: integer): integer)?
local function build_other_rules(kinds)
  if #kinds == 0 then return nil end
  local find_rule = cached("other", OTHER_SET_BITS, function(address)
    for _, kind in ipairs(kinds) do
      local range = find_range(kind.tree, address)
      if range ~= 0 then return kind.rule_for(range, address) end
    end
    return UNKNOWN
  end)

  ---New code can take the addresses of old code, so the counts of changes are part of the key.
  ---@param address integer
  ---@return integer
  local function other_rule(address)
    local changes = 0
    for _, kind in ipairs(kinds) do
      changes = changes + peek_int(kind.tree.address)
    end
    return find_rule(address ~ changes * layouts.STACK_HASH_MULTIPLIER << OTHER_SET_BITS, address)
  end
  return internal.subprogram("other_rule", other_rule)
end

---@param host Host
---@return (fun(meets_bpf_code: boolean): OrcRules)? build_rules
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

  return function(meets_bpf_code)
    local kinds = { open_modules(host, search) }
    kinds[#kinds + 1] = meets_bpf_code and open_bpf(host) or nil
    return { in_kernel = function(address) return find_rule(address, address) end, elsewhere = build_other_rules(kinds) }
  end
end
