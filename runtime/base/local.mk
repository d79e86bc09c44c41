libkprobe_lua_la_SOURCES += \
	runtime/base/arena.c \
	runtime/base/arena.h \
	runtime/base/clock.h \
	runtime/base/compress.c \
	runtime/base/compress.h \
	runtime/base/decompress.c \
	runtime/base/decompress.h \
	runtime/base/error.c \
	runtime/base/error.h \
	runtime/base/library.c \
	runtime/base/library.h \
	runtime/base/lua_fields.h \
	runtime/base/search.h \
	runtime/base/suggest.c \
	runtime/base/suggest.h \
	runtime/base/table.c \
	runtime/base/table.h \
	runtime/base/text.c \
	runtime/base/text.h
