ACLOCAL_AMFLAGS = -I build-aux/m4

AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir) -I$(srcdir)/include $(BPF_CFLAGS) $(ELF_CFLAGS) $(LUA_CFLAGS)
WARNING_CFLAGS = -std=c11 -Wall -Wextra -Wshadow -Wmissing-prototypes $(WERROR_CFLAGS)
AM_CFLAGS = $(WARNING_CFLAGS) -fvisibility=hidden $(SANITIZER_CFLAGS)

noinst_LTLIBRARIES = libkprobe-lua.la
libkprobe_lua_la_LIBADD = $(BPF_LIBS) $(ELF_LIBS) $(LUA_LIBS)
libkprobe_lua_la_SOURCES =
pkginclude_HEADERS = \
	include/kprobe-lua/arch.h \
	include/kprobe-lua/error.h \
	include/kprobe-lua/plugin.h \
	include/kprobe-lua/result.h \
	include/kprobe-lua/system.h \
	include/kprobe-lua/tracer.h

# The command and the plugin for perf have their own copy of the code, which starts sooner.
if BUILD_SHARED
lib_LTLIBRARIES = shared/libkprobe-lua.la
shared_libkprobe_lua_la_SOURCES =
shared_libkprobe_lua_la_LIBADD = libkprobe-lua.la
shared_libkprobe_lua_la_LDFLAGS = -version-info 1:0:1 -Wl,--exclude-libs,libiberty.a \
	-Wl,--version-script=$(srcdir)/include/kprobe-lua/libkprobe-lua.map
EXTRA_shared_libkprobe_lua_la_DEPENDENCIES = include/kprobe-lua/libkprobe-lua.map
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = kprobe-lua.pc
endif

examplesdir = $(docdir)/examples
dist_examples_DATA = contrib/examples/busiest.c contrib/examples/csv.c
completiondir = $(datadir)/bash-completion/completions
manualdir = $(docdir)/docs
dist_completion_DATA = contrib/completions/kprobe-lua
dist_doc_DATA = README.md
dist_man_MANS = man/kprobe-lua.1
dist_manual_DATA = \
	docs/architecture.md \
	docs/architectures.md \
	docs/boards.md \
	docs/command-line.md \
	docs/debugging.md \
	docs/extending.md \
	docs/flamegraph.png \
	docs/fleet.md \
	docs/formats.md \
	docs/installing.md \
	docs/limits.md \
	docs/lua.md \
	docs/one-liners.md \
	docs/perf-data.md \
	docs/performance.md \
	docs/probes.md \
	docs/recordings.md \
	docs/reducers.md \
	docs/runtimes.md \
	docs/stacks.md \
	docs/symbols.md \
	docs/symptoms.md \
	docs/testing.md \
	docs/tools.md \
	docs/tutorial.md \
	docs/values.md
dist_pkgdata_DATA = contrib/kprobe-lua@.service lua/types/kprobe.lua

EXTRA_DIST = build-aux/packages.sh debian/changelog debian/control debian/rules debian/source/format quickstart
CLEANFILES =
# Each directory lists its own unit tests.
UNIT_TESTS =
SCRIPT_TESTS =

include lua/local.mk
include plugin/local.mk
include runtime/local.mk
include tests/local.mk
