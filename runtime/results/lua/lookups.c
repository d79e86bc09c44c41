/* What the builtins of lua/kprobe/builtins ask the C library. */
#include "runtime/results/lua/view.h"
#include "runtime/types/macros.h"

#include <arpa/inet.h>
#include <ftw.h>
#include <limits.h>
#include <mntent.h>

/* (number) */
static int describe_signal(lua_State *L)
{
    lua_pushstring(L, strsignal((int)luaL_checkinteger(L, 1)));
    return 1;
}

/* (text) gives its 4 or 16 bytes, or nil. */
static int parse_address(lua_State *L)
{
    const char *text = luaL_checkstring(L, 1);
    char bytes[sizeof(struct in6_addr)];
    bool is_ipv6 = strchr(text, ':') != NULL;
    if (inet_pton(is_ipv6 ? AF_INET6 : AF_INET, text, bytes) != 1)
        return 0;
    lua_pushlstring(L, bytes, is_ipv6 ? sizeof bytes : sizeof(struct in_addr));
    return 1;
}

/* nftw passes no context. */
static _Thread_local struct {
    ino_t inode;
    char path[PATH_MAX];
} wanted;

static int is_wanted(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)place;
    if (type != FTW_D || status->st_ino != wanted.inode)
        return 0;
    snprintf(wanted.path, sizeof wanted.path, "%s", path);
    return 1;
}

/* (id) gives the cgroup's path below the mount of cgroup2, or nil. Its id is its directory's inode
 * number. */
static int find_cgroup(lua_State *L)
{
    enum { DESCRIPTORS = 16 };
    wanted.inode = (ino_t)luaL_checkinteger(L, 1);
    size_t skipped = 0;
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (struct mntent *mount; mounts && !skipped && (mount = getmntent(mounts));)
        if (same_string(mount->mnt_type, "cgroup2") &&
            nftw(mount->mnt_dir, is_wanted, DESCRIPTORS, FTW_PHYS | FTW_MOUNT) > 0)
            skipped = strlen(mount->mnt_dir);
    if (mounts)
        endmntent(mounts);
    if (skipped)
        lua_pushstring(L, wanted.path[skipped] ? wanted.path + skipped : "/");
    return skipped ? 1 : 0;
}

/* Gives the nanoseconds from 1970 to the start of the events' clock. */
static int boot_time(lua_State *L)
{
    const struct decoder *decoder = &view_of(L)->decoder;
    lua_pushinteger(L, decoder->boot_time(decoder->context));
    return 1;
}

/* Gives the nanoseconds on the events' clock. */
static int now(lua_State *L)
{
    const struct source *source = view_of(L)->source;
    lua_pushinteger(L, (lua_Integer)source->target->now(source));
    return 1;
}

/* (name) gives a macro's value, or nil. Unlike `const`, it does not search the kernel's types. */
static int header_constant(lua_State *L)
{
    const char *arch = view_of(L)->source->types->arch, *name = luaL_checkstring(L, 1);
    int64_t value;
    if (macros_find(arch, name, &value) != MACRO_FOUND &&
        macros_find_other(arch, name, &value) != MACRO_FOUND)
        return 0;
    lua_pushinteger(L, value);
    return 1;
}

static int allows_unsafe(lua_State *L)
{
    lua_pushboolean(L, view_of(L)->printer->options->is_unsafe);
    return 1;
}

const luaL_Reg lookups_natives[] = { { "describe_signal", describe_signal },
                                     { "parse_address", parse_address },
                                     { "find_cgroup", find_cgroup },
                                     { "boot_time", boot_time },
                                     { "now", now },
                                     { "header_constant", header_constant },
                                     { "allows_unsafe", allows_unsafe },
                                     { NULL, NULL } };
