-- -i beside perf report, on one file.

local lab = require "bench.lab"
local record = require "bench.captures"

local samples = record("perf.data", 500000)
assert(samples == tonumber(lab.run("perf script -F tid -G | wc -l").out), "perf counts other samples")

local readers = {
  { name = "kprobe-lua -i perf.data '@[stack]=count()'" },
  { name = "perf report --stdio -g folded", is_peer = true },
  { name = "perf report --stdio -g folded --no-children", is_peer = true },
}
lab.report(samples .. " samples of a file, by stack; goal: 0.33", "s",
  (lab.rounds(readers, function(reader) return lab.time(reader.name) end, 3)))
