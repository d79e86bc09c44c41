ACLOCAL_AMFLAGS = -I build-aux/m4

AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir) -I$(srcdir)/include $(BPF_CFLAGS) $(ELF_CFLAGS) $(LUA_CFLAGS)
WARNING_CFLAGS = -std=c11 -Wall -Wextra -Wshadow -Wmissing-prototypes $(WERROR_CFLAGS)
AM_CFLAGS = $(WARNING_CFLAGS) -fvisibility=hidden $(SANITIZER_CFLAGS)

noinst_LTLIBRARIES = libkprobe-lua.la
libkprobe_lua_la_LIBADD = $(BPF_LIBS) $(ELF_LIBS) $(LUA_LIBS)
libkprobe_lua_la_SOURCES = \
	include/kprobe-lua/arch.h \
	include/kprobe-lua/error.h \
	include/kprobe-lua/plugin.h \
	include/kprobe-lua/result.h \
	include/kprobe-lua/system.h \
	include/kprobe-lua/tracer.h

EXTRA_DIST = README.md build-aux/packages.sh contrib docs quickstart
CLEANFILES =

include lua/local.mk
include plugin/local.mk
include runtime/local.mk
include tests/local.mk
