libkprobe_lua_la_SOURCES += \
	runtime/kernel/boot.c \
	runtime/kernel/cpus.c \
	runtime/kernel/fake_regs.c \
	runtime/kernel/features.c \
	runtime/kernel/file_limit.c \
	runtime/kernel/kernel.c \
	runtime/kernel/kernel.h \
	runtime/kernel/kprobe_events.c \
	runtime/kernel/linger.c \
	runtime/kernel/modules.c \
	runtime/kernel/mounts.c \
	runtime/kernel/parallel.c \
	runtime/kernel/query.c \
	runtime/kernel/refusals.c \
	runtime/kernel/symbols.c \
	runtime/kernel/tracefs.c \
	runtime/kernel/uevents.c \
	runtime/kernel/uprobes.c
UNIT_TESTS += tests/unit/cpus
tests_unit_cpus_SOURCES = tests/unit/cpus.c tests/unit/tap.h
