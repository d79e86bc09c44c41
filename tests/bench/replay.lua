-- Measures -i beside perf report, on one file. docs/performance.md gives the method.

local median = require "bench.median"
local shell = require "lib.shell"
local trace = require "lib.trace"

local ROUNDS, SAMPLES, GOAL = tonumber(os.getenv("ROUNDS") or "3"), 500000, 3

local function record(rounds)
  shell.succeed(shell.with_tracefs("perf record -q -N -m 2048 -g -e kmem:kmem_cache_alloc -- workload varied " .. rounds), 900)
  local rows = trace.offline("-i perf.data '@[stack] = count()'").maps["@"]
  return trace.total(rows), #rows
end

local samples, stacks = record(math.ceil(1.02 * SAMPLES / (record(1000) / 1000)))
assert(samples == tonumber(shell.succeed("perf script -F tid -G | wc -l", 900).out), "perf counts other samples")

local readers = {
  { "kprobe-lua -i perf.data '@[stack] = count()'" },
  { "perf report --stdio -g folded" },
  { "perf report --stdio -g folded --no-children" },
}
for _ = 1, ROUNDS do
  for _, reader in ipairs(readers) do
    table.insert(reader, tonumber(shell.succeed("TIMEFORMAT='took %R'; time " .. reader[1], 900).err:match("took ([%d.]+)")))
  end
end

print(("\n%d samples with %d kernel stacks, %d rounds, %s"):format(samples, stacks, ROUNDS, shell.succeed("perf --version").out))
local ours
for _, reader in ipairs(readers) do
  local middle, least, most = median { table.unpack(reader, 2) }
  ours = ours or middle
  print(("%-48s %6.2f s (%.2f to %.2f) %6.1f times"):format(reader[1], middle, least, most, middle / ours))
end
print(("\nThe goal is that perf takes at least %d times as long."):format(GOAL))
