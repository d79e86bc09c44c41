libkprobe_lua_la_SOURCES += \
	runtime/inspect/annotate.c \
	runtime/inspect/annotate.h \
	runtime/inspect/listing.c \
	runtime/inspect/listing.h \
	runtime/inspect/named_frames.c \
	runtime/inspect/named_frames.h \
	runtime/inspect/symbolize.c \
	runtime/inspect/symbolize.h
