EMBEDDED_LUA += \
	lua/kprobe/builtins/arrays.lua \
	lua/kprobe/builtins/columns.lua \
	lua/kprobe/builtins/current.lua \
	lua/kprobe/builtins/events.lua \
	lua/kprobe/builtins/integers.lua \
	lua/kprobe/builtins/items.lua \
	lua/kprobe/builtins/kernel.lua \
	lua/kprobe/builtins/lookups.lua \
	lua/kprobe/builtins/names.lua \
	lua/kprobe/builtins/output.lua \
	lua/kprobe/builtins/path.lua \
	lua/kprobe/builtins/relatives.lua \
	lua/kprobe/builtins/rows.lua \
	lua/kprobe/builtins/spans.lua \
	lua/kprobe/builtins/strings.lua \
	lua/kprobe/builtins/task.lua \
	lua/kprobe/builtins/tasks.lua \
	lua/kprobe/builtins/unsafe.lua
