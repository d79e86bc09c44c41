libkprobe_lua_la_SOURCES += \
	plugin/arch/arch.c \
	plugin/arch/arch.h \
	plugin/arch/arm.c \
	plugin/arch/arm64.c \
	plugin/arch/i386.c \
	plugin/arch/loongarch64.c \
	plugin/arch/mips.c \
	plugin/arch/powerpc64.c \
	plugin/arch/riscv.c \
	plugin/arch/s390x.c \
	plugin/arch/sparc64.c \
	plugin/arch/x86_64.c \
	plugin/builtin/builtin.c \
	plugin/counters.c \
	plugin/counters.h \
	plugin/format/characters.c \
	plugin/format/composite.c \
	plugin/format/composite.h \
	plugin/format/document.h \
	plugin/format/flamegraph.c \
	plugin/format/folded.c \
	plugin/format/format.h \
	plugin/format/json.c \
	plugin/format/language.h \
	plugin/format/pprof.c \
	plugin/format/printf.c \
	plugin/format/printf.h \
	plugin/format/prometheus.c \
	plugin/format/protobuf.h \
	plugin/format/text.c \
	plugin/format/timeline.c \
	plugin/format/top.c \
	plugin/format/tree.c \
	plugin/format/tree.h \
	plugin/format/writer.c \
	plugin/format/writer.h \
	plugin/loader.c \
	plugin/registry.c \
	plugin/registry.h \
	plugin/stack/cache.c \
	plugin/stack/corrections.c \
	plugin/stack/cut_stacks.c \
	plugin/stack/edit.c \
	plugin/stack/edit.h \
	plugin/stack/facts.c \
	plugin/stack/failures.c \
	plugin/stack/file_search.c \
	plugin/stack/internal.h \
	plugin/stack/kernel_names.c \
	plugin/stack/late_names.c \
	plugin/stack/mapping_events.h \
	plugin/stack/places.c \
	plugin/stack/places.h \
	plugin/stack/plugins.c \
	plugin/stack/resolve.c \
	plugin/stack/stack.c \
	plugin/stack/stack.h \
	plugin/stack/strings.c \
	plugin/stack/symbolizer.c \
	plugin/stack/symbolizer.h \
	plugin/stack/unwinding.c \
	plugin/stack/user_stack.c \
	plugin/stack/user_stack.h \
	plugin/symbols/build_id.c \
	plugin/symbols/build_id.h \
	plugin/symbols/debug_info.c \
	plugin/symbols/debug_info.h \
	plugin/symbols/debug_search.c \
	plugin/symbols/debug_search.h \
	plugin/symbols/debuginfod.c \
	plugin/symbols/debuginfod.h \
	plugin/symbols/demangle.c \
	plugin/symbols/elf_file.c \
	plugin/symbols/elf_file.h \
	plugin/symbols/given_files.c \
	plugin/symbols/given_files.h \
	plugin/symbols/go_table.c \
	plugin/symbols/go_table.h \
	plugin/symbols/jit.c \
	plugin/symbols/jit.h \
	plugin/symbols/jit_file.h \
	plugin/symbols/jit_home.c \
	plugin/symbols/jit_home.h \
	plugin/symbols/jit_index.c \
	plugin/symbols/jit_index.h \
	plugin/symbols/jitdump.c \
	plugin/symbols/kallsyms.c \
	plugin/symbols/kernel_elf.c \
	plugin/symbols/lines.c \
	plugin/symbols/lines.h \
	plugin/symbols/lookup.c \
	plugin/symbols/perf_map.c \
	plugin/symbols/plt.c \
	plugin/symbols/plt.h \
	plugin/symbols/processes.c \
	plugin/symbols/processes.h \
	plugin/symbols/relocate.c \
	plugin/symbols/search.c \
	plugin/symbols/sources.h \
	plugin/symbols/symbol_set.c \
	plugin/symbols/symbol_set.h \
	plugin/symbols/symtab.c \
	plugin/symbols/symtab.h \
	plugin/symbols/untrusted.c \
	plugin/symbols/untrusted.h \
	plugin/symbols/user_file.c \
	plugin/symbols/user_file.h \
	plugin/unwind/arch.c \
	plugin/unwind/arch.h \
	plugin/unwind/code.c \
	plugin/unwind/code.h \
	plugin/unwind/cursor.h \
	plugin/unwind/ending.h \
	plugin/unwind/entries.c \
	plugin/unwind/entries.h \
	plugin/unwind/expression.c \
	plugin/unwind/expression.h \
	plugin/unwind/function.c \
	plugin/unwind/function.h \
	plugin/unwind/internal.h \
	plugin/unwind/layout.c \
	plugin/unwind/layout.h \
	plugin/unwind/program.c \
	plugin/unwind/program.h \
	plugin/unwind/reader.c \
	plugin/unwind/reader.h \
	plugin/unwind/rule.c \
	plugin/unwind/rule.h \
	plugin/unwind/steps.c \
	plugin/unwind/summary.c \
	plugin/unwind/summary.h \
	plugin/unwind/unwinder.c \
	plugin/unwind/unwinder.h \
	plugin/unwind/walk.c

nodist_libkprobe_lua_la_SOURCES += plugin/format/page.c
CLEANFILES += plugin/format/page.c
EXTRA_DIST += plugin/format/flamegraph.html

plugin/format/page.c: plugin/format/flamegraph.html
	$(AM_V_GEN)$(MKDIR_P) plugin/format && { \
	echo '#include "plugin/format/format.h"' && echo 'const unsigned char flamegraph_page[] = {' && \
	od -An -v -tu1 $(srcdir)/plugin/format/flamegraph.html | sed 's/[0-9][0-9]*/&,/g' && \
	echo '0 };'; } >$@.tmp && mv $@.tmp $@

EXTRA_DIST += include/kprobe-lua/libkprobe-lua.map
dist_examples_DATA += contrib/examples/by_library.lua contrib/examples/fold_libraries.c contrib/examples/jit_names.c

SCRIPT_TESTS += tests/unit/plugins.lua tests/unit/stack_editing.lua
UNIT_TESTS += tests/unit/symbolizer
tests_unit_symbolizer_SOURCES = tests/unit/symbolizer.c tests/unit/symbols.h tests/unit/tap.h
UNIT_TESTS += tests/unit/cfi_rules tests/unit/unwinder
tests_unit_cfi_rules_SOURCES = tests/unit/cfi_rules.c tests/unit/tap.h
tests_unit_unwinder_SOURCES = tests/unit/unwinder.c tests/unit/tap.h
tests_unit_unwinder_LDFLAGS = -pthread
