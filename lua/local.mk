EMBEDDED_LUA = \
	lua/kprobe/api.lua \
	lua/kprobe/buckets.lua \
	lua/kprobe/calls.lua \
	lua/kprobe/calls/choose.lua \
	lua/kprobe/calls/context.lua \
	lua/kprobe/calls/spell.lua \
	lua/kprobe/calls/tree.lua \
	lua/kprobe/check_reducer.lua \
	lua/kprobe/compat.lua \
	lua/kprobe/dialects/bpftrace.lua \
	lua/kprobe/dialects/layout.lua \
	lua/kprobe/dialects/ply.lua \
	lua/kprobe/document.lua \
	lua/kprobe/ftrace/expression.lua \
	lua/kprobe/ftrace/format.lua \
	lua/kprobe/ftrace/functions.lua \
	lua/kprobe/ftrace/printk.lua \
	lua/kprobe/internal.lua \
	lua/kprobe/ledger.lua \
	lua/kprobe/maps.lua \
	lua/kprobe/metrics.lua \
	lua/kprobe/printed.lua \
	lua/kprobe/printed/bpftrace_json.lua \
	lua/kprobe/printed/bpftrace_text.lua \
	lua/kprobe/printed/ply.lua \
	lua/kprobe/printed/rows.lua \
	lua/kprobe/reducers/averages.lua \
	lua/kprobe/reducers/columns.lua \
	lua/kprobe/reducers/count.lua \
	lua/kprobe/reducers/distinct.lua \
	lua/kprobe/reducers/exemplars.lua \
	lua/kprobe/reducers/extremes.lua \
	lua/kprobe/reducers/histograms.lua \
	lua/kprobe/reducers/quantiles.lua \
	lua/kprobe/reducers/stddev.lua \
	lua/kprobe/reducers/sum.lua \
	lua/kprobe/reducers/topk.lua \
	lua/kprobe/reducers/tseries.lua \
	lua/kprobe/report.lua \
	lua/kprobe/series.lua \
	lua/kprobe/states.lua \
	lua/kprobe/support.lua \
	lua/kprobe/support/calls.lua \
	lua/kprobe/support/filter.lua \
	lua/kprobe/support/lineage.lua \
	lua/kprobe/support/process_name.lua \
	lua/kprobe/support/returns.lua \
	lua/kprobe/support/scratch.lua \
	lua/kprobe/support/task_memory.lua \
	lua/kprobe/support/threads.lua \
	lua/kprobe/symbolic.lua \
	lua/kprobe/syscalls/capture.lua \
	lua/kprobe/syscalls/signatures.lua \
	lua/kprobe/syscalls/spell.lua \
	lua/kprobe/timeline.lua \
	lua/kprobe/unwind.lua \
	lua/kprobe/unwind/attach_point.lua \
	lua/kprobe/unwind/cfi.lua \
	lua/kprobe/unwind/cfi/rule_cache.lua \
	lua/kprobe/unwind/cfi/send.lua \
	lua/kprobe/unwind/cfi/slot.lua \
	lua/kprobe/unwind/cfi/task.lua \
	lua/kprobe/unwind/cfi/walk.lua \
	lua/kprobe/unwind/frame_pointer.lua \
	lua/kprobe/unwind/frame_pointer/arm64.lua \
	lua/kprobe/unwind/frame_pointer/riscv64.lua \
	lua/kprobe/unwind/frame_pointer/x86_64.lua \
	lua/kprobe/unwind/gaps.lua \
	lua/kprobe/unwind/generation.lua \
	lua/kprobe/unwind/get_stack.lua \
	lua/kprobe/unwind/hidden_returns.lua \
	lua/kprobe/unwind/interpreters/list.lua \
	lua/kprobe/unwind/interpreters/python.lua \
	lua/kprobe/unwind/interpreters/walk.lua \
	lua/kprobe/unwind/kernel_capture.lua \
	lua/kprobe/unwind/life.lua \
	lua/kprobe/unwind/link.lua \
	lua/kprobe/unwind/list.lua \
	lua/kprobe/unwind/module_names.lua \
	lua/kprobe/unwind/orc.lua \
	lua/kprobe/unwind/orc_rules.lua \
	lua/kprobe/unwind/orc_table.lua \
	lua/kprobe/unwind/recorded.lua \
	lua/kprobe/unwind/stack_id.lua \
	lua/kprobe/unwind/stack_map.lua \
	lua/kprobe/unwind/user_capture.lua \
	lua/kprobe/unwind/user_frame_pointer.lua \
	lua/kprobe/unwind/x86_64/frameless.lua \
	lua/kprobe/unwind/x86_64/get_stack.lua \
	lua/kprobe/unwind/x86_64/instruction.lua \
	lua/kprobe/unwind/x86_64/link.lua \
	lua/kprobe/unwind/x86_64/trampolines.lua \
	lua/kprobe/waits.lua \
	lua/tools/allocs.lua \
	lua/tools/biolatency.lua \
	lua/tools/blocked.lua \
	lua/tools/calls.lua \
	lua/tools/connects.lua \
	lua/tools/drops.lua \
	lua/tools/errors.lua \
	lua/tools/execs.lua \
	lua/tools/futexes.lua \
	lua/tools/graph.lua \
	lua/tools/latency.lua \
	lua/tools/leaks.lua \
	lua/tools/locks.lua \
	lua/tools/memleak.lua \
	lua/tools/modules.lua \
	lua/tools/offcpu.lua \
	lua/tools/opens.lua \
	lua/tools/profile.lua \
	lua/tools/runqueue.lua \
	lua/tools/strace.lua \
	lua/tools/syscalls.lua \
	lua/tools/wakeups.lua
include lua/kprobe/builtins/local.mk

# The module kprobe.layouts.
libkprobe_lua_la_SOURCES += runtime/model/layouts.c runtime/model/layouts.def runtime/model/layouts.h

nodist_libkprobe_lua_la_SOURCES = lua/embedded.c
CLEANFILES += lua/embedded.c
EXTRA_DIST += $(EMBEDDED_LUA) lua/embed.sh

lua/embedded.c: $(EMBEDDED_LUA) lua/embed.sh Makefile
	$(AM_V_GEN)$(MKDIR_P) lua && \
	$(SHELL) $(srcdir)/lua/embed.sh '$(LUA)' $(srcdir)/lua $(EMBEDDED_LUA:lua/%=%) >$@.tmp && mv $@.tmp $@
