libkprobe_lua_la_SOURCES += \
	runtime/model/attach_point.h \
	runtime/model/builtins.c \
	runtime/model/builtins.def \
	runtime/model/builtins.h \
	runtime/model/descriptions.c \
	runtime/model/descriptions.h \
	runtime/model/image.h \
	runtime/model/lua_call.c \
	runtime/model/lua_call.h \
	runtime/model/probe_spec.c \
	runtime/model/probe_spec.h \
	runtime/model/probe_type.c \
	runtime/model/probe_type.h \
	runtime/model/program.c \
	runtime/model/program.h \
	runtime/model/reducer.c \
	runtime/model/reducer.h \
	runtime/model/repr.c \
	runtime/model/repr.h

SCRIPT_TESTS += tests/unit/builtins.lua
