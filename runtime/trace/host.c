/* Tells the support library about this run and this kernel: the class Host in its source. */
#include "plugin/arch/arch.h"
#include "runtime/model/lua_call.h"
#include "runtime/trace/trace.h"

#include <fcntl.h>
#include <glob.h>
#include <lauxlib.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

static struct kl_tracer *tracer_of(lua_State *L)
{
    return lua_touserdata(L, lua_upvalueindex(1));
}

static int push_optional(lua_State *L, bool exists, lua_Integer number)
{
    if (exists)
        lua_pushinteger(L, number);
    else
        lua_pushnil(L);
    return 1;
}

static int host_symbol(lua_State *L)
{
    uint64_t address = kernel_symbol(&tracer_of(L)->kernel, luaL_checkstring(L, 1));
    return push_optional(L, address, (lua_Integer)address);
}

static int host_read(lua_State *L)
{
    char bytes[KERNEL_READ_SIZE];
    if (!kernel_read(&tracer_of(L)->kernel, (uint64_t)luaL_checkinteger(L, 1), bytes))
        return 0;
    lua_pushlstring(L, bytes, sizeof bytes);
    return 1;
}

static int host_offset_of(lua_State *L)
{
    int offset = kernel_types_offset(&tracer_of(L)->kernel.types, luaL_checkstring(L, 1),
                                     luaL_checkstring(L, 2));
    return push_optional(L, offset >= 0, offset);
}

/* --raw-stacks shows even a walk that goes astray. */
static int host_fake_regs_failure(lua_State *L)
{
    struct kl_tracer *tracer = tracer_of(L);
    int failure = kernel_fake_regs_failure(&tracer->kernel);
    bool is_shown = failure == STACK_LOST_AFTER_FAKE_REGS && tracer->options.raw_stacks;
    return push_optional(L, failure && !is_shown, failure);
}

static void add_threads_of_cgroup(lua_State *L, const char *folder)
{
    enum { LARGEST_LISTING = 64 << 20 };
    struct arena *arena = &tracer_of(L)->arena;
    struct text listing = { .arena = arena };
    glob_t children;
    text_read_file(&listing, AT_FDCWD, arena_printf(arena, "%s/cgroup.threads", folder),
                   LARGEST_LISTING);
    for (char *rest = listing.bytes, *line; (line = strsep(&rest, "\n")) && *line;) {
        lua_pushinteger(L, strtol(line, NULL, 10));
        lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    }
    if (glob(arena_printf(arena, "%s/*/", folder), 0, NULL, &children))
        return;
    for (size_t i = 0; i < children.gl_pathc; i++)
        add_threads_of_cgroup(L, children.gl_pathv[i]);
    globfree(&children);
}

static int host_threads(lua_State *L)
{
    struct kl_tracer *tracer = tracer_of(L);
    glob_t threads;
    lua_newtable(L);
    if (!tracer->options.pid) {
        add_threads_of_cgroup(L, arena_printf(&tracer->arena, "/proc/self/fd/%d", tracer->cgroup));
    } else if (!glob(arena_printf(&tracer->arena, "/proc/%d/task/*", (int)tracer->options.pid), 0,
                     NULL, &threads)) {
        for (size_t i = 0; i < threads.gl_pathc; i++) {
            lua_pushinteger(L, strtol(strrchr(threads.gl_pathv[i], '/') + 1, NULL, 10));
            lua_rawseti(L, -2, (lua_Integer)i + 1);
        }
        globfree(&threads);
    }
    return 1;
}

static int host_follow_processes(lua_State *L)
{
    tracer_of(L)->names_user_space = true;
    live_follow_processes(tracer_of(L));
    return 0;
}

static int host_warn(lua_State *L)
{
    tracer_notice(tracer_of(L), "%s", luaL_checkstring(L, 1));
    return 0;
}

static void set_integer(lua_State *L, const char *name, lua_Integer number)
{
    lua_pushinteger(L, number);
    lua_setfield(L, -2, name);
}

static void set_boolean(lua_State *L, const char *name, bool truth)
{
    lua_pushboolean(L, truth);
    lua_setfield(L, -2, name);
}

static void set_string(lua_State *L, const char *name, const char *string)
{
    lua_pushstring(L, string);
    lua_setfield(L, -2, name);
}

static void describe_arch(lua_State *L, const struct kl_arch *arch)
{
    const struct kl_stack_quirks *quirks = &arch->stacks;
    lua_newtable(L);
    set_string(L, "name", arch->name);
    set_integer(L, "word_size", arch->word_size);
    set_boolean(L, "needs_link_at_entry", arch_needs_link(arch, true));
    set_boolean(L, "needs_link_within", arch_needs_link(arch, false));
    set_integer(L, "signature_shift", quirks->signature_shift);
    lua_newtable(L);
    for (size_t i = 0; i < arch->register_count; i++)
        set_integer(L, arch->registers[i].name, arch->registers[i].offset);
    set_integer(L, "pc", arch_register(arch, "pc")->offset);
    set_integer(L, "sp", arch_register(arch, "sp")->offset);
    if (arch->link)
        set_integer(L, "link", arch_register(arch, arch->link)->offset);
    lua_setfield(L, -2, "registers");
    lua_newtable(L);
    for (int i = 0; quirks->return_trampolines[i]; i++) {
        lua_pushstring(L, quirks->return_trampolines[i]);
        lua_rawseti(L, -2, i + 1);
    }
    lua_setfield(L, -2, "return_trampolines");
    lua_setfield(L, -2, "arch");
}

static void describe_pid_namespace(lua_State *L)
{
    const ino_t first_namespace = 0xEFFFFFFC;
    struct stat status;
    if (stat("/proc/self/ns/pid", &status) || status.st_ino == first_namespace)
        return;
    lua_newtable(L);
    /* The helper compares with the kernel's own form of a device number. */
    set_integer(L, "device", (lua_Integer)major(status.st_dev) << 20 | minor(status.st_dev));
    set_integer(L, "inode", (lua_Integer)status.st_ino);
    lua_setfield(L, -2, "pid_namespace");
}

static void push_host(struct kl_tracer *tracer)
{
    static const luaL_Reg functions[] = { { "symbol", host_symbol },
                                          { "read", host_read },
                                          { "offset_of", host_offset_of },
                                          { "fake_regs_failure", host_fake_regs_failure },
                                          { "threads", host_threads },
                                          { "probe", script_internal_probe },
                                          { "follow_processes", host_follow_processes },
                                          { "warn", host_warn },
                                          { NULL, NULL } };
    static const char *const unwinders[] = {
        [KL_UNWINDER_AUTO] = "auto", [KL_UNWINDER_KERNEL] = "kernel", [KL_UNWINDER_CHECK] = "check"
    };
    const struct kl_options *options = &tracer->options;
    lua_State *L = tracer->script.L;
    lua_newtable(L);
    lua_pushlightuserdata(L, tracer);
    luaL_setfuncs(L, functions, 1);

    if (options->pid)
        set_integer(L, "pid", options->pid);
    if (options->command)
        set_integer(L, "command_pid", tracer->command.pid);
    set_boolean(L, "has_cgroup", options->cgroup);
    set_string(L, "unwinder", unwinders[options->unwinder]);
    set_boolean(L, "raw_stacks", options->raw_stacks);
    set_boolean(L, "has_jit", kernel_has_jit());
    set_integer(L, "max_keys", (lua_Integer)options->max_keys);
    set_integer(L, "max_depth", kernel_setting("/proc/sys/kernel/perf_event_max_stack", 127));
    set_boolean(L, "is_replay", tracer->replay);
    if (!tracer->replay)
        describe_pid_namespace(L);
    if (tracer->kernel.arch)
        describe_arch(L, tracer->kernel.arch);
}

int host_build_support(struct kl_tracer *tracer, int *support, struct kl_error *error)
{
    struct script *script = &tracer->script;
    if (script_require(script, EMBEDDED_PREFIX "support", error))
        return -1;
    push_host(tracer);

    int status = protected_call(script->L, 1, 1, error);

    if (!status)
        *support = luaL_ref(script->L, LUA_REGISTRYINDEX);
    return status;
}
