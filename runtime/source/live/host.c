/* What only a running kernel can tell the support library: part of the class Host in its source. */
#include "runtime/base/lua_fields.h"
#include "runtime/model/layouts.h"
#include "runtime/source/live/internal.h"
#include "runtime/source/live/scope/global_ids.h"
#include "runtime/source/live/unwind/support.h"

#include <lauxlib.h>
#include <sys/sysmacros.h>

static struct live_source *source_of(lua_State *L)
{
    return lua_touserdata(L, lua_upvalueindex(1));
}

static int host_symbol(lua_State *L)
{
    uint64_t address = kernel_symbol(source_of(L)->kernel, luaL_checkstring(L, 1));
    return push_optional_integer(L, address, (lua_Integer)address);
}

static int host_read(lua_State *L)
{
    char bytes[KERNEL_READ_SIZE];
    size_t size = (size_t)luaL_checkinteger(L, 2);
    luaL_argcheck(L, size <= sizeof bytes, 2, "too many bytes");
    if (!kernel_read(source_of(L)->kernel, (uint64_t)luaL_checkinteger(L, 1), bytes, size))
        return 0;
    lua_pushlstring(L, bytes, size);
    return 1;
}

static int host_has_may_goto(lua_State *L)
{
    lua_pushboolean(L, kernel_has(source_of(L)->kernel, FEATURE_MAY_GOTO));
    return 1;
}

static int host_many_kprobes(lua_State *L)
{
    struct kernel *kernel = source_of(L)->kernel;
    if (!kernel_has(kernel, FEATURE_MULTI_KPROBES))
        return 0;
    lua_pushstring(L, kernel_has(kernel, FEATURE_KPROBE_SESSIONS) ? "session" : "links");
    return 1;
}

static int host_is_at_least(lua_State *L)
{
    lua_pushboolean(
        L, kernel_is_at_least((long)luaL_checkinteger(L, 1), (long)luaL_checkinteger(L, 2)));
    return 1;
}

static int host_walks_by_frame_pointer(lua_State *L)
{
    lua_pushboolean(L, kernel_walks_by_frame_pointer(source_of(L)->kernel));
    return 1;
}

/* --raw-stacks shows even a walk that goes astray. */
static int host_fake_regs_failure(lua_State *L)
{
    struct live_source *live = source_of(L);
    int failure = kernel_fake_regs_failure(live->kernel);
    bool is_shown = failure == STACK_LOST_AFTER_FAKE_REGS && live->base.options->raw_stacks;
    return push_optional_integer(L, failure && !is_shown, failure);
}

static int host_cfi(lua_State *L)
{
    return cfi_describe(source_of(L)->kernel, L);
}

/* A walker for interpreted frames takes the verifier some milliseconds, which are saved where it is
 * plain that none can be met. */
static int host_may_meet_interpreters(lua_State *L)
{
    struct live_source *live = source_of(L);
    bool is_ruled_out =
        live->base.options->no_interpreters ||
        (!live_symbols_tracks_all(live->symbols) && selection_is_empty(&live->base.selection) &&
         providers_command_is_alone(&live->providers));
    lua_pushboolean(L, !is_ruled_out);
    return 1;
}

/* (list) */
static int host_use_interpreters(lua_State *L)
{
    struct live_source *live = source_of(L);
    if (!live->interpreters)
        live->interpreters = interpreters_new(&live->base, L);
    return 0;
}

static void describe_pid_namespace(lua_State *L)
{
    struct stat status;
    if (!own_pid_namespace(&status))
        return;
    lua_newtable(L);
    /* The helper compares with the kernel's own form of a device number. */
    set_integer_field(L, "device", (lua_Integer)major(status.st_dev) << 20 | minor(status.st_dev));
    set_integer_field(L, "inode", (lua_Integer)status.st_ino);
    lua_setfield(L, -2, "pid_namespace");
}

void live_extend_host(struct source *source, lua_State *L)
{
    static const luaL_Reg functions[] = { { "symbol", host_symbol },
                                          { "read", host_read },
                                          { "has_may_goto", host_has_may_goto },
                                          { "many_kprobes", host_many_kprobes },
                                          { "is_at_least", host_is_at_least },
                                          { "walks_by_frame_pointer", host_walks_by_frame_pointer },
                                          { "fake_regs_failure", host_fake_regs_failure },
                                          { "cfi", host_cfi },
                                          { "may_meet_interpreters", host_may_meet_interpreters },
                                          { "use_interpreters", host_use_interpreters },
                                          { NULL, NULL } };
    lua_pushlightuserdata(L, live_of(source));
    luaL_setfuncs(L, functions, 1);
    set_boolean_field(L, "has_jit", kernel_has_jit());
    set_integer_field(L, "max_depth",
                      kernel_setting("/proc/sys/kernel/perf_event_max_stack", STACK_MAX_FRAMES));
    describe_pid_namespace(L);
}
