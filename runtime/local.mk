libkprobe_lua_la_SOURCES += \
	runtime/base/arena.c \
	runtime/base/arena.h \
	runtime/base/clock.h \
	runtime/base/error.c \
	runtime/base/error.h \
	runtime/base/library.c \
	runtime/base/library.h \
	runtime/base/pack.c \
	runtime/base/pack.h \
	runtime/base/suggest.c \
	runtime/base/suggest.h \
	runtime/base/table.c \
	runtime/base/table.h \
	runtime/base/text.c \
	runtime/base/text.h \
	runtime/base/unpack.c \
	runtime/base/unpack.h \
	runtime/compiler/bpf/backend.h \
	runtime/compiler/bpf/emit.c \
	runtime/compiler/bpf/layout.c \
	runtime/compiler/bpf/lifetimes.c \
	runtime/compiler/bpf/link.c \
	runtime/compiler/bpf/listing.c \
	runtime/compiler/bpf/listing.h \
	runtime/compiler/bpf/registers.c \
	runtime/compiler/bytecode/analyse.c \
	runtime/compiler/bytecode/bytecode.h \
	runtime/compiler/bytecode/decode.c \
	runtime/compiler/bytecode/opcodes.h \
	runtime/compiler/bytecode/repair.c \
	runtime/compiler/bytecode/undump.c \
	runtime/compiler/compiler.c \
	runtime/compiler/compiler.h \
	runtime/compiler/eval/arguments.c \
	runtime/compiler/eval/arith.c \
	runtime/compiler/eval/builtins.c \
	runtime/compiler/eval/call.c \
	runtime/compiler/eval/chunks.c \
	runtime/compiler/eval/compare.c \
	runtime/compiler/eval/errors.c \
	runtime/compiler/eval/eval.h \
	runtime/compiler/eval/event.c \
	runtime/compiler/eval/function.c \
	runtime/compiler/eval/index.c \
	runtime/compiler/eval/internal.c \
	runtime/compiler/eval/intrinsics.c \
	runtime/compiler/eval/loop.c \
	runtime/compiler/eval/maps.c \
	runtime/compiler/eval/memory.c \
	runtime/compiler/eval/merge.c \
	runtime/compiler/eval/messages.c \
	runtime/compiler/eval/numeric_for.c \
	runtime/compiler/eval/places.c \
	runtime/compiler/eval/pointers.c \
	runtime/compiler/eval/readings.c \
	runtime/compiler/eval/reduce.c \
	runtime/compiler/eval/run.c \
	runtime/compiler/eval/shapes.c \
	runtime/compiler/eval/state.c \
	runtime/compiler/eval/step.c \
	runtime/compiler/eval/strings.c \
	runtime/compiler/eval/value.c \
	runtime/compiler/ir/algebra.c \
	runtime/compiler/ir/build.c \
	runtime/compiler/ir/build.h \
	runtime/compiler/ir/ir.c \
	runtime/compiler/ir/ir.h \
	runtime/compiler/ir/pass_blind.c \
	runtime/compiler/ir/pass_dead.c \
	runtime/compiler/ir/pass_flow.c \
	runtime/compiler/ir/pass_fold.c \
	runtime/compiler/ir/pass_reveal.c \
	runtime/compiler/ir/pass_share.c \
	runtime/compiler/ir/passes.c \
	runtime/compiler/ir/print.c \
	runtime/kernel/boot.c \
	runtime/kernel/control.c \
	runtime/kernel/create.c \
	runtime/kernel/device_news.c \
	runtime/kernel/fake_regs.c \
	runtime/kernel/features.c \
	runtime/kernel/follower.c \
	runtime/kernel/follower.h \
	runtime/kernel/kernel.c \
	runtime/kernel/kernel.h \
	runtime/kernel/linger.c \
	runtime/kernel/load.c \
	runtime/kernel/loaded.h \
	runtime/kernel/mappings.c \
	runtime/kernel/modules.c \
	runtime/kernel/modules.h \
	runtime/kernel/query.c \
	runtime/kernel/stock.c \
	runtime/kernel/stores.c \
	runtime/kernel/symbols.c \
	runtime/kernel/tracefs.c \
	runtime/kernel/verifier.c \
	runtime/machine/helpers.c \
	runtime/machine/interpreter.c \
	runtime/machine/machine.h \
	runtime/machine/stores.c \
	runtime/model/image.h \
	runtime/model/lua_call.c \
	runtime/model/lua_call.h \
	runtime/model/program.c \
	runtime/model/program.h \
	runtime/model/reducer.c \
	runtime/model/reducer.h \
	runtime/model/site.h \
	runtime/oneliner/bindings.c \
	runtime/oneliner/code.c \
	runtime/oneliner/code.h \
	runtime/oneliner/event.c \
	runtime/oneliner/expressions.c \
	runtime/oneliner/functions.c \
	runtime/oneliner/handlers.c \
	runtime/oneliner/labels.c \
	runtime/oneliner/maps.c \
	runtime/oneliner/oneliner.c \
	runtime/oneliner/oneliner.h \
	runtime/oneliner/operators.c \
	runtime/oneliner/pointers.c \
	runtime/oneliner/printing.c \
	runtime/oneliner/script.c \
	runtime/oneliner/settings.c \
	runtime/oneliner/statements.c \
	runtime/oneliner/streams.c \
	runtime/oneliner/strings.c \
	runtime/oneliner/syntax/expressions.c \
	runtime/oneliner/syntax/lexer.c \
	runtime/oneliner/syntax/parser.c \
	runtime/oneliner/syntax/parser.h \
	runtime/oneliner/syntax/preamble.c \
	runtime/oneliner/syntax/preprocessor.c \
	runtime/oneliner/syntax/scopes.c \
	runtime/oneliner/syntax/statements.c \
	runtime/oneliner/syntax/syntax.h \
	runtime/oneliner/translator.h \
	runtime/oneliner/types.c \
	runtime/oneliner/variables.c \
	runtime/provider/attach.c \
	runtime/provider/convention.c \
	runtime/provider/counters.c \
	runtime/provider/events.c \
	runtime/provider/function/function.c \
	runtime/provider/function/function.h \
	runtime/provider/function/kprobe.c \
	runtime/provider/function/mechanism.c \
	runtime/provider/function/search.c \
	runtime/provider/function/trampoline.c \
	runtime/provider/function/values.c \
	runtime/provider/internal.h \
	runtime/provider/listing.c \
	runtime/provider/moments.c \
	runtime/provider/needs.c \
	runtime/provider/perf.c \
	runtime/provider/period.c \
	runtime/provider/profile.c \
	runtime/provider/provider.c \
	runtime/provider/provider.h \
	runtime/provider/rawtracepoint.c \
	runtime/provider/sample.c \
	runtime/provider/tracepoint.c \
	runtime/provider/user/binary.c \
	runtime/provider/user/breakpoint.c \
	runtime/provider/user/operand.c \
	runtime/provider/user/uprobe.c \
	runtime/provider/user/usdt.c \
	runtime/provider/user/user.h \
	runtime/script/declarations.c \
	runtime/script/functions.c \
	runtime/script/script.c \
	runtime/script/script.h \
	runtime/trace/annotate.c \
	runtime/trace/api/api.c \
	runtime/trace/api/api.h \
	runtime/trace/api/convert.c \
	runtime/trace/api/encode.c \
	runtime/trace/api/gather.c \
	runtime/trace/api/gather.h \
	runtime/trace/api/order.c \
	runtime/trace/api/printing.c \
	runtime/trace/api/rows.c \
	runtime/trace/api/stacks.c \
	runtime/trace/api/tables.c \
	runtime/trace/api/types.c \
	runtime/trace/command.c \
	runtime/trace/command.h \
	runtime/trace/destination.c \
	runtime/trace/destination.h \
	runtime/trace/document.c \
	runtime/trace/host.c \
	runtime/trace/live.c \
	runtime/trace/losses.c \
	runtime/trace/messages.c \
	runtime/trace/names/forgetting.c \
	runtime/trace/names/live.c \
	runtime/trace/names/names.c \
	runtime/trace/names/names.h \
	runtime/trace/names/stack_table.c \
	runtime/trace/names/stacks.c \
	runtime/trace/output.c \
	runtime/trace/output.h \
	runtime/trace/prepare.c \
	runtime/trace/recording/read.c \
	runtime/trace/recording/recording.h \
	runtime/trace/recording/report.c \
	runtime/trace/recording/write.c \
	runtime/trace/replay/events.c \
	runtime/trace/replay/replay.c \
	runtime/trace/replay/replay.h \
	runtime/trace/replay/stacks.c \
	runtime/trace/results.c \
	runtime/trace/source.c \
	runtime/trace/symbolize.c \
	runtime/trace/system.c \
	runtime/trace/trace.h \
	runtime/trace/tracer.c \
	runtime/trace/values.c \
	runtime/trace/wait.c \
	runtime/types/btf.c \
	runtime/types/btf.h \
	runtime/types/btf_scan.c \
	runtime/types/btf_scan.h \
	runtime/types/cdef.c \
	runtime/types/cdef.h \
	runtime/types/ctokens.c \
	runtime/types/ctype.c \
	runtime/types/ctype.h \
	runtime/types/macros.c \
	runtime/types/macros.h \
	runtime/types/record.c \
	runtime/types/record.h \
	runtime/types/signature.c

# What the command shares with the plugin for perf.
noinst_LTLIBRARIES += libfrontend.la
libfrontend_la_LIBADD = libkprobe-lua.la
libfrontend_la_SOURCES = \
	runtime/frontends/arguments.c \
	runtime/frontends/arguments.h \
	runtime/frontends/options.h \
	runtime/frontends/print.c \
	runtime/frontends/print.h \
	runtime/frontends/session.c \
	runtime/frontends/session.h \
	runtime/frontends/signals.c \
	runtime/frontends/signals.h \
	runtime/frontends/tasks.c \
	runtime/frontends/tools.c

bin_PROGRAMS = kprobe-lua
kprobe_lua_LDADD = libfrontend.la $(STATIC_LIBS)
kprobe_lua_LDFLAGS = $(STATIC_LDFLAGS)
nodist_libkprobe_lua_la_SOURCES += runtime/types/syscalls.c
CLEANFILES += runtime/types/syscalls.c

runtime/types/syscalls.c: Makefile
	$(AM_V_GEN)$(MKDIR_P) runtime/types && { \
	printf '#include "runtime/types/macros.h"\n#include <sys/syscall.h>\nconst struct known_macro syscall_macros[] = {\n' && \
	echo '#include <sys/syscall.h>' | $(CC) $(CPPFLAGS) $(CFLAGS) -E -dM - | \
	sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/{ "\1", SYS_\1 },/p' | LC_ALL=C sort && \
	echo '{ NULL, 0 } };'; } >$@.tmp && mv $@.tmp $@

kprobe_lua_SOURCES = \
	runtime/frontends/arch.c \
	runtime/frontends/doctor.c \
	runtime/frontends/main.c \
	runtime/frontends/subcommands.h \
	runtime/frontends/trial.c

if BUILD_SHARED
pkglib_LTLIBRARIES = kprobe-lua.la
kprobe_lua_la_SOURCES = runtime/frontends/perf_plugin.c
kprobe_lua_la_LIBADD = libfrontend.la
kprobe_lua_la_LDFLAGS = -module -avoid-version -shared -Wl,--exclude-libs,libiberty.a

luamoduledir = $(libdir)/lua/5.4
luamodule_LTLIBRARIES = kprobe.la
kprobe_la_SOURCES = runtime/frontends/lua_module.c
kprobe_la_LIBADD = libfrontend.la
kprobe_la_LDFLAGS = $(kprobe_lua_la_LDFLAGS)

install-exec-hook:
	test "$(PERF_PLUGIN_DIR)" = no || { $(MKDIR_P) "$(DESTDIR)$(PERF_PLUGIN_DIR)" && \
	ln -sf "$(pkglibdir)/kprobe-lua.so" "$(DESTDIR)$(PERF_PLUGIN_DIR)"; }

uninstall-hook:
	test "$(PERF_PLUGIN_DIR)" = no || rm -f "$(DESTDIR)$(PERF_PLUGIN_DIR)/kprobe-lua.so"
endif
