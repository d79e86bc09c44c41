-- Records a perf.data file with about that many samples, and gives their number.

local lab = require "bench.lab"
local trace = require "lib.trace"

local function record(name, rounds)
  lab.run(("perf record -q -N -m 2048 -g -e kmem:kmem_cache_alloc -o %s -- workload varied %d"):format(name, rounds))
  return trace.offline("-i " .. name .. " '@ = count()'").maps["@"][1].value
end

return function(name, samples) return record(name, math.ceil(1.02 * samples / (record(name, 1000) / 1000))) end
