libkprobe_lua_la_SOURCES += \
	runtime/results/repr/c_value.c \
	runtime/results/repr/c_value.h \
	runtime/results/repr/decode.c \
	runtime/results/repr/decode.h \
	runtime/results/repr/encode.c \
	runtime/results/repr/encode.h \
	runtime/results/repr/source_decoder.c \
	runtime/results/repr/source_decoder.h

UNIT_TESTS += tests/unit/repr
tests_unit_repr_SOURCES = tests/unit/repr.c tests/unit/tap.h
