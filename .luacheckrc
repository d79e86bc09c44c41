std = "lua54"
max_line_length = 130

local api = {}
for name in ([[
  probe map reducer array stream begin every finish opt cpid printf exit clear zero drain regroup cat
  count sum min max avg stats stddev hist quantize lhist quantiles distinct
  str kstr ustr strn join buf u64 hex ksym usym ntop macaddr strerror strftime top stack_mode traced kaddr syscall_name
  bswap ntohs ntohl udiv umod sdiv sar cast addr cdef const sizeof offsetof]]):gmatch("%S+") do
  api[#api + 1] = name
end
files["tests/lib/each.lua"] = { read_globals = api }
files["lua/kprobe"] = { read_globals = api }
files["lua/tools"] = { read_globals = api }
files["lua/types"] = { globals = api, unused_args = false }
