TEST_EXTENSIONS = .lua .cases .guest
TAP_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
LOG_DRIVER = $(TAP_DRIVER)
LUA_LOG_DRIVER = $(TAP_DRIVER)
LUA_LOG_COMPILER = $(LUA)
CASES_LOG_DRIVER = $(TAP_DRIVER)
CASES_LOG_COMPILER = $(LUA) $(srcdir)/tests/lib/run_cases.lua
GUEST_LOG_DRIVER = $(TAP_DRIVER)
GUEST_LOG_COMPILER = $(srcdir)/tests/vm/check
SCRIPT_ENVIRONMENT = \
	export PATH="$(abs_builddir):$(abs_builddir)/tests:$$PATH:/usr/sbin:/sbin:$${XDG_CACHE_HOME:-$$HOME/.cache}/kprobe-lua/bin" \
	LUA_PATH_5_4='$(abs_srcdir)/tests/?.lua;;' SOURCE_DIR='$(abs_srcdir)' BUILD_DIR='$(abs_builddir)' \
	SANITIZER_CFLAGS='$(SANITIZER_CFLAGS)' LC_ALL=C;
# LeakSanitizer guesses where a loaded library's thread-local storage ends, and crashes when it is wrong.
AM_TESTS_ENVIRONMENT = $(SCRIPT_ENVIRONMENT) export KPROBE_LUA_CHECK_IR=1 LSAN_OPTIONS=intercept_tls_get_addr=0;

C_TESTS = $(UNIT_TESTS) tests/fuzz/replay tests/live/registers tests/unit/formats tests/unit/operands tests/unit/records tests/unit/stacks tests/unit/symbols
# These files have tests that need no root. The slowest come first, so that no CPU waits at the end.
QUICK_TESTS = \
	tests/offline/damage.lua \
	tests/offline/debug_files.lua \
	tests/offline/formats.lua \
	tests/offline/limits.lua \
	tests/offline/symbols.lua \
	tests/offline/perf_files.lua \
	tests/offline/perf_periods.lua \
	tests/offline/perf_storage.lua \
	tests/offline/captures.lua \
	tests/offline/oops.lua \
	tests/offline/outputs.lua \
	tests/offline/page.lua \
	tests/offline/recordings.lua \
	tests/offline/scope.lua \
	tests/offline/stripped.lua \
	tests/compat/names.lua \
	tests/compat/outputs.lua \
	tests/cases/additions.cases \
	tests/cases/command_line.cases \
	tests/cases/handler_errors.cases \
	tests/cases/handlers.cases \
	tests/cases/hooks.cases \
	tests/cases/integers.cases \
	tests/cases/language.cases \
	tests/cases/meaning.cases \
	tests/cases/oneliner_errors.cases \
	tests/cases/oneliners.cases \
	tests/cases/providers.cases \
	tests/cases/reducers.cases \
	tests/cases/stand_in.cases \
	tests/cases/standard_library.cases \
	tests/cases/subcommands.cases \
	tests/cases/tools.cases \
	tests/cases/kernel_values.cases \
	tests/cases/types.cases \
	tests/cases/user_probes.cases \
	tests/cases/values.cases \
	tests/cases/views.cases \
	tests/unit/call_tree.lua \
	tests/unit/frameless.lua \
	tests/unit/orc_table.lua \
	$(SCRIPT_TESTS)
# Other programs take most of their time, so CI leaves them out of its run under sanitizers.
LONG_TESTS = tests/live/as_bpftrace.lua tests/live/bpftrace.lua tests/live/docs.lua tests/live/sketches.lua
LIVE_TESTS = \
	$(LONG_TESTS) \
	tests/live/arguments.lua \
	tests/live/backtraces.lua \
	tests/live/c_expressions.lua \
	tests/live/compat.lua \
	tests/live/debug_files.lua \
	tests/live/differential.lua \
	tests/live/documents.lua \
	tests/live/endings.lua \
	tests/live/failures.lua \
	tests/live/functions.lua \
	tests/live/installed.lua \
	tests/live/items.lua \
	tests/live/jit.lua \
	tests/live/lifecycle.lua \
	tests/live/long_programs.lua \
	tests/live/losses.lua \
	tests/live/order.lua \
	tests/live/peers.lua \
	tests/live/perf.lua \
	tests/live/perf_dwarf.lua \
	tests/live/perf_periods.lua \
	tests/live/printed.lua \
	tests/live/probe_names.lua \
	tests/live/python.lua \
	tests/live/records.lua \
	tests/live/refusals.lua \
	tests/live/returns.lua \
	tests/live/scope.lua \
	tests/live/scope_matrix.lua \
	tests/live/scope_programs.lua \
	tests/live/stacks.lua \
	tests/live/strace.lua \
	tests/live/symptoms.lua \
	tests/live/unwinders.lua \
	tests/live/uprobes.lua \
	tests/live/user_stacks.lua
# The slowest come first, so that no CPU waits at the end.
GUEST_TESTS = \
	tests/vm/arm-6.12.guest \
	tests/vm/x86_64-6.1.guest \
	tests/vm/x86_64-6.12.guest \
	tests/vm/x86_64-5.10.guest \
	tests/vm/riscv64-6.12.guest \
	tests/vm/arm64-6.12.guest \
	tests/vm/x86_64-testing.guest \
	tests/vm/s390x-6.1.guest \
	tests/vm/arm64-6.1.guest \
	tests/vm/arm64-5.10.guest \
	tests/vm/mips64-6.1.guest
# CI's first tier leaves these out. The first one's kernel has to be built.
FULL_TIER_GUESTS = tests/vm/x86_64-fp.guest tests/vm/arm64-testing.guest
TESTS = $(C_TESTS) $(QUICK_TESTS) $(LIVE_TESTS)

check_PROGRAMS = $(C_TESTS) tests/confine tests/family tests/kernel_has tests/subject tests/workload
LDADD = libkprobe-lua.la
EXTRA_PROGRAMS = tests/fuzz/libfuzzer tests/meter
tests_confine_SOURCES = tests/lib/confine.c
tests_confine_CFLAGS = $(WARNING_CFLAGS)
tests_confine_LDADD =
tests_kernel_has_SOURCES = tests/lib/kernel_has.c
tests_kernel_has_CFLAGS = $(WARNING_CFLAGS)
tests_kernel_has_LDADD = $(BPF_LIBS)
tests_meter_SOURCES = tests/bench/meter.c
tests_meter_LDADD =
tests_fuzz_libfuzzer_SOURCES = tests/fuzz/libfuzzer.c tests/fuzz/targets.c tests/fuzz/targets.h
tests_fuzz_libfuzzer_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_replay_SOURCES = tests/fuzz/replay.c tests/fuzz/targets.c tests/fuzz/targets.h tests/unit/tap.h
tests_live_registers_SOURCES = tests/live/registers.c tests/unit/tap.h
tests_unit_operands_SOURCES = tests/unit/operands.c tests/unit/tap.h
tests_unit_stacks_SOURCES = tests/unit/stacks.c tests/unit/symbols.h tests/unit/tap.h
tests_unit_formats_SOURCES = tests/unit/formats.c tests/unit/tap.h
tests_unit_records_SOURCES = tests/unit/records.c tests/unit/tap.h
tests_unit_symbols_SOURCES = tests/unit/symbols.c tests/unit/symbols.h tests/unit/tap.h
# A sanitizer's own work would show in what the tests count.
tests_workload_CFLAGS = $(WARNING_CFLAGS) -pthread
tests_workload_LDADD =
tests_family_CFLAGS = $(WARNING_CFLAGS) -pthread
tests_family_LDADD =
tests_subject_CFLAGS = $(WARNING_CFLAGS) -fno-omit-frame-pointer
tests_subject_LDADD =

# These have flags of their own, whatever CFLAGS says of frame pointers and optimisation.
check_DATA = tests/backtraces tests/backtraces_small.so tests/backtraces_large.so tests/returns
CLEANFILES += $(check_DATA)
EXTRA_DIST += tests/backtraces.c tests/returns.c
BUILD_BACKTRACES = $(AM_V_CC)$(MKDIR_P) tests && $(CC) $(CPPFLAGS) $(WARNING_CFLAGS) -O2 -fomit-frame-pointer \
	-fasynchronous-unwind-tables $(LDFLAGS) -Wl,-z,lazy -o $@ $(srcdir)/tests/backtraces.c
tests/backtraces: tests/backtraces.c
	$(BUILD_BACKTRACES) -pthread -ldl
tests/backtraces_small.so: tests/backtraces.c
	$(BUILD_BACKTRACES) -shared -fPIC -DLIBRARY=256
tests/backtraces_large.so: tests/backtraces.c
	$(BUILD_BACKTRACES) -shared -fPIC -DLIBRARY=384
tests/returns: tests/returns.c
	$(AM_V_CC)$(MKDIR_P) tests && $(CC) $(CPPFLAGS) $(WARNING_CFLAGS) -O2 -fasynchronous-unwind-tables $(LDFLAGS) \
		-o $@ $(srcdir)/tests/returns.c

EXTRA_DIST += $(QUICK_TESTS) $(LIVE_TESTS)
EXTRA_DIST += tests/bench tests/compat tests/data tests/fuzz/corpus tests/fuzz/run tests/guest tests/lib tests/vm

.PHONY: bench check-guests check-programs check-quick prepare-guests
# `all` runs a make of its own, which would race with this one for the library.
check-programs: all
	$(MAKE) $(AM_MAKEFLAGS) $(check_PROGRAMS) $(check_DATA)

# It does the same for root as for anyone else.
check-quick:
	$(MAKE) $(AM_MAKEFLAGS) -j"$$(nproc)" check-programs
	KPROBE_LUA_WITHOUT_ROOT=1 $(MAKE) $(AM_MAKEFLAGS) -j"$$(nproc)" check-TESTS TESTS='$(QUICK_TESTS) $(C_TESTS)'

prepare-guests:
	for guest in $(FULL_TIER_GUESTS) $(GUEST_TESTS); do \
		$(srcdir)/tests/vm/run "$$(basename $$guest .guest)" --prepare || exit; done

check-guests:
	$(MAKE) $(AM_MAKEFLAGS) check-TESTS TESTS='$(FULL_TIER_GUESTS) $(GUEST_TESTS)' TEST_SUITE_LOG=guest-suite.log

BENCHES = events guests user_stacks programs applications python start printing replay scaling size
bench: all tests/meter$(EXEEXT) tests/workload$(EXEEXT)
	@$(SCRIPT_ENVIRONMENT) for name in $(BENCHES); do $(LUA) $(srcdir)/tests/bench/$$name.lua || exit; done
