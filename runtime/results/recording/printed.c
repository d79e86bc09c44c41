/* Hands the lines that bpftrace or ply printed to lua/kprobe/printed.lua. */
#include "runtime/base/library.h"
#include "runtime/results/recording/reading.h"

#include <errno.h>
#include <stdlib.h>

#ifdef HAVE_JANSSON_H
#include <jansson.h>

/* clang-format off */
#define JANSSON_FUNCTIONS(X)                                                                       \
    X(json_loadb) X(json_delete) X(json_array_get) X(json_array_size) X(json_string_value)         \
    X(json_integer_value) X(json_real_value) X(json_object_iter) X(json_object_iter_next)          \
    X(json_object_iter_key) X(json_object_iter_value)
/* clang-format on */
LIBRARY(jansson, "libjansson.so.4", JANSSON_FUNCTIONS)

struct printed_file {
    FILE *file;
    char *text;
    size_t room;
    int number;
    json_t *object;
};

static void push_json(lua_State *L, json_t *value)
{
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (json_is_string(value)) {
        lua_pushstring(L, jansson.json_string_value(value));
    } else if (json_is_integer(value)) {
        lua_pushinteger(L, jansson.json_integer_value(value));
    } else if (json_is_real(value)) {
        lua_pushnumber(L, jansson.json_real_value(value));
    } else if (json_is_array(value) || json_is_object(value)) {
        lua_newtable(L);
        for (size_t i = 0; i < jansson.json_array_size(value); i++) {
            push_json(L, jansson.json_array_get(value, i));
            lua_rawseti(L, -2, (lua_Integer)i + 1);
        }
        for (void *at = jansson.json_object_iter(value); at;
             at = jansson.json_object_iter_next(value, at)) {
            push_json(L, jansson.json_object_iter_value(at));
            lua_setfield(L, -2, jansson.json_object_iter_key(at));
        }
    } else {
        lua_pushboolean(L, json_is_true(value));
    }
}

/* Gives a line, and its value if it is an object in JSON. */
static int next_line(lua_State *L)
{
    struct printed_file *lines = lua_touserdata(L, lua_upvalueindex(1));
    ssize_t length = getline(&lines->text, &lines->room, lines->file);
    if (length < 0)
        return feof(lines->file) ? 0 : luaL_error(L, "cannot read it: %s", strerror(errno));
    const char *text = lua_pushlstring(L, lines->text, (size_t)length);
    lines->number++;
    if (lines->object)
        jansson.json_delete(lines->object);
    lines->object =
        starts_with(text, "{\"") ? jansson.json_loadb(text, strlen(text), 0, NULL) : NULL;
    if (lines->object)
        push_json(L, lines->object);
    return lines->object ? 2 : 1;
}

int printed_read(struct reading *reading, FILE *file, struct kl_error *error)
{
    lua_State *L = reading->view->script->L;
    struct printed_file lines = { .file = file };
    if (!load_jansson())
        return library_missing(error, "reading a recording", "libjansson");
    if (script_require(reading->view->script, EMBEDDED_PREFIX "printed", error))
        return -1;
    lua_pushstring(L, reading->path);
    lua_pushboolean(L, reading->is_base);
    lua_pushlightuserdata(L, &lines);
    lua_pushcclosure(L, next_line, 1);
    int status = protected_call(L, 3, 2, error);
    if (lines.object)
        jansson.json_delete(lines.object);
    free(lines.text);
    if (status)
        return error_place(error, (struct location){ .file = reading->path, .line = lines.number });
    reading->counters.summary.lost.stream = (uint64_t)lua_tointeger(L, -1);
    reading->has_no_maps = lua_tointeger(L, -2) == 0;
    lua_pop(L, 2);
    return 0;
}

#endif
