# What the command shares with the plugin for perf.
noinst_LTLIBRARIES += libfrontend.la
libfrontend_la_LIBADD = libkprobe-lua.la
libfrontend_la_SOURCES = \
	runtime/frontends/common/arguments.c \
	runtime/frontends/common/arguments.h \
	runtime/frontends/common/options.c \
	runtime/frontends/common/options.h \
	runtime/frontends/common/print.c \
	runtime/frontends/common/print.h \
	runtime/frontends/common/process.c \
	runtime/frontends/common/process.h \
	runtime/frontends/common/setup.c \
	runtime/frontends/common/setup.h \
	runtime/frontends/common/signals.c \
	runtime/frontends/common/signals.h \
	runtime/frontends/common/stand_in.c \
	runtime/frontends/common/tasks.c \
	runtime/frontends/common/tools.c \
	runtime/frontends/common/values.c

bin_PROGRAMS = kprobe-lua
kprobe_lua_LDADD = libfrontend.la $(STATIC_LIBS)
kprobe_lua_LDFLAGS = $(STATIC_LDFLAGS)

kprobe_lua_SOURCES = \
	runtime/frontends/cli/arch.c \
	runtime/frontends/cli/doctor.c \
	runtime/frontends/cli/json_memory.c \
	runtime/frontends/cli/main.c \
	runtime/frontends/cli/subcommands.h \
	runtime/frontends/cli/trial.c

# Run by one of these names, the command takes that tracer's options.
STAND_INS = bpftrace ply
install-exec-local:
	$(MKDIR_P) "$(DESTDIR)$(pkglibexecdir)"
	for name in $(STAND_INS); do \
		ln -sfr "$(DESTDIR)$(bindir)/kprobe-lua$(EXEEXT)" "$(DESTDIR)$(pkglibexecdir)/$$name" || exit; done
uninstall-local:
	for name in $(STAND_INS); do rm -f "$(DESTDIR)$(pkglibexecdir)/$$name"; done

if BUILD_SHARED
pkglib_LTLIBRARIES = kprobe-lua.la
kprobe_lua_la_SOURCES = runtime/frontends/perf/plugin.c runtime/frontends/perf/tee.c runtime/frontends/perf/tee.h
kprobe_lua_la_LIBADD = libfrontend.la
kprobe_lua_la_LDFLAGS = -module -avoid-version -shared -Wl,--exclude-libs,libiberty.a

luamoduledir = $(libdir)/lua/5.4
luamodule_LTLIBRARIES = kprobe.la
kprobe_la_SOURCES = runtime/frontends/lua/module.c
kprobe_la_LIBADD = libfrontend.la
kprobe_la_LDFLAGS = $(kprobe_lua_la_LDFLAGS)

install-exec-hook:
	test "$(PERF_PLUGIN_DIR)" = no || { $(MKDIR_P) "$(DESTDIR)$(PERF_PLUGIN_DIR)" && \
	ln -sf "$(pkglibdir)/kprobe-lua.so" "$(DESTDIR)$(PERF_PLUGIN_DIR)"; }

uninstall-hook:
	test "$(PERF_PLUGIN_DIR)" = no || rm -f "$(DESTDIR)$(PERF_PLUGIN_DIR)/kprobe-lua.so"
endif
