-- The static binary's size.

local shell = require "lib.shell"

local run = shell.succeed([[make -s -C "$BUILD_DIR" distdir distdir="$PWD/source" >/dev/null && cd source &&
  ./configure -q --enable-static-binary && make -s -j"$(nproc)" kprobe-lua >/dev/null &&
  strip kprobe-lua && wc -c <kprobe-lua]], 900)
print(("\nThe static binary, stripped; goal: 3 MB\n  %.2f MB"):format(tonumber(run.out:match("(%d+)\n$")) / 1e6))
