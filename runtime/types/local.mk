libkprobe_lua_la_SOURCES += \
	runtime/types/arch_macros.def \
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
	runtime/types/signature.c \
	runtime/types/storage.c \
	runtime/types/storage.h \
	runtime/types/whole.c

nodist_libkprobe_lua_la_SOURCES += runtime/types/syscalls.c
CLEANFILES += runtime/types/syscalls.c

runtime/types/syscalls.c: Makefile
	$(AM_V_GEN)$(MKDIR_P) runtime/types && \
	names=$$(echo '#include <sys/syscall.h>' | $(CC) $(CPPFLAGS) $(CFLAGS) -E -dM - | \
	    sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/\1/p' | LC_ALL=C sort) && { \
	printf '#include "runtime/types/macros.h"\n#include <sys/syscall.h>\n' && \
	echo 'const char native_syscall_names[] =' && printf '"%s\\0"\n' $$names && echo ';' && \
	echo 'const int native_syscall_numbers[] = {' && printf 'SYS_%s,\n' $$names && echo '};'; \
	} >$@.tmp && mv $@.tmp $@

EXTRA_DIST += runtime/types/arch_macros.lua

UNIT_TESTS += tests/unit/macros
tests_unit_macros_SOURCES = tests/unit/macros.c tests/unit/tap.h
SCRIPT_TESTS += tests/offline/constants.lua
