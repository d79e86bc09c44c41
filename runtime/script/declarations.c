/* Probes, maps, reducers, streams and hooks: what a script's top level declares. */
#include "runtime/base/suggest.h"
#include "runtime/base/text.h"
#include "runtime/model/lua_call.h"
#include "runtime/model/reducer.h"
#include "runtime/script/script.h"

#include <ctype.h>
#include <lauxlib.h>

enum { MOST_PROBES = 10000, MOST_MAPS = 1000 };

static struct location declared_here(lua_State *L, const char *what)
{
    if (script_of(L)->is_sealed)
        script_raise(L, "move it out of the hook",
                     "`%s` can be called only while the script's top level runs", what);
    struct location where = caller_location(L);
    where.file = arena_strdup(script_of(L)->arena, where.file ? where.file : "?");
    return where;
}

static void check_fields(lua_State *L, int table, const char *what, const char *const *known)
{
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        struct suggestion nearest = { .wanted = luaL_tolstring(L, -2, NULL) };
        if (is_listed(nearest.wanted, known)) {
            lua_pop(L, 1);
            continue;
        }
        struct text all = { .arena = script_of(L)->arena };
        for (const char *const *name = known; *name; name++) {
            suggestion_offer(&nearest, *name);
            text_printf(&all, "%s%s", name == known ? "it takes " : ", ", *name);
        }
        script_raise(
            L, nearest.best ? lua_pushfstring(L, "did you mean `%s`?", nearest.best) : all.bytes,
            "%s has no field `%s`", what, nearest.wanted);
    }
}

static lua_Integer integer_field(lua_State *L, int table, const char *name, lua_Integer least,
                                 lua_Integer most, lua_Integer otherwise)
{
    int is_whole = 0;
    bool is_given = lua_getfield(L, table, name) != LUA_TNIL;
    lua_Integer number = lua_tointegerx(L, -1, &is_whole);
    lua_pop(L, 1);
    if (is_given && (!is_whole || number < least || number > most))
        script_raise(L, "leave it out for the default", "`%s` must be an integer from %I to %I",
                     name, least, most);
    return is_given ? number : otherwise;
}

static void push_object(lua_State *L, void *object, const char *metatable)
{
    *(void **)lua_newuserdatauv(L, sizeof object, 1) = object;
    luaL_setmetatable(L, metatable);
}

static const struct table *read_function_names(lua_State *L)
{
    if (lua_getfield(L, 2, "only") == LUA_TNIL)
        return NULL;
    struct table *names = arena_new(script_of(L)->arena, struct table);
    names->arena = script_of(L)->arena;
    for (lua_Integer i = 1; lua_istable(L, -1) && lua_rawgeti(L, -1, i) == LUA_TSTRING;
         i++, lua_pop(L, 1))
        *table_slot(names, lua_tostring(L, -1), lua_rawlen(L, -1)) = names;
    if (!lua_isnil(L, -1))
        script_raise(L, "for example: only = { \"vfs_read\", \"vfs_write\" }",
                     "a probe's `only` is a list of functions' names");
    return names;
}

static void read_probe_options(lua_State *L, struct probe *probe)
{
    check_fields(L, 2, "a probe",
                 (const char *const[]){ "all", "lenient", "missing", "only", "rounds", NULL });
    probe->only = read_function_names(L);
    probe->rounds = (int)integer_field(L, 2, "rounds", 1, MOST_ROUNDS, 0);
    lua_getfield(L, 2, "all");
    probe->all_tasks = lua_toboolean(L, -1);
    lua_getfield(L, 2, "lenient");
    probe->is_lenient = lua_toboolean(L, -1);
    const char *missing = lua_getfield(L, 2, "missing") ? luaL_tolstring(L, -1, NULL) : "warn";
    if (same_string(missing, "warn"))
        probe->missing = MISSING_WARN;
    else if (same_string(missing, "error"))
        probe->missing = MISSING_ERROR;
    else if (same_string(missing, "ignore"))
        probe->missing = MISSING_IGNORE;
    else
        script_raise(L, "choose one, or leave it out",
                     "a probe's `missing` is \"warn\", \"error\" or \"ignore\"");
}

static int add_probe(lua_State *L, struct location where, bool is_internal)
{
    const char *usage = "write probe(\"tracepoint:kmem:kmalloc\", function(e) ... end)";
    struct script *script = script_of(L);
    struct probe *probe = arena_new(script->arena, struct probe);
    probe->where = where;
    probe->is_internal = is_internal;

    int handler = lua_gettop(L);
    if (handler < 2 || handler > 3 || !lua_isfunction(L, handler) ||
        (handler == 3 && !lua_istable(L, 2)))
        return script_raise(
            L, usage, "`probe` takes where to attach, perhaps a table of options, and a function");
    if (!is_internal && script->program.probes.count >= MOST_PROBES)
        return script_raise(L, "give one probe a list or a wildcard",
                            "a program can have at most %d probes", MOST_PROBES);
    if (handler == 3)
        read_probe_options(L, probe);

    lua_Integer count = lua_istable(L, 1) ? (lua_Integer)lua_rawlen(L, 1) : 1;
    for (lua_Integer i = 1; i <= count || i == 1; i++) {
        if (lua_istable(L, 1))
            lua_rawgeti(L, 1, i);
        else
            lua_pushvalue(L, 1);
        if (lua_type(L, -1) != LUA_TSTRING)
            return script_raise(L, usage, "a probe is named by a string, or by a list of strings");
        vec_push(script->arena, &probe->specs, arena_strdup(script->arena, lua_tostring(L, -1)));
        lua_pop(L, 1);
    }
    lua_pushvalue(L, handler);
    probe->handler = luaL_ref(L, LUA_REGISTRYINDEX);
    probe->index = script->program.probes.count;
    vec_push(script->arena, &script->program.probes, probe);
    return 0;
}

static int declare_probe(lua_State *L)
{
    return add_probe(L, declared_here(L, "probe"), false);
}

int script_internal_probe(lua_State *L)
{
    return add_probe(L, (struct location){ .file = EMBEDDED_PREFIX "support", .line = 1 }, true);
}

int script_internal_watch(lua_State *L)
{
    const struct program *program = &script_of(L)->program;
    script_internal_probe(L);
    struct probe *probe = program->probes.items[program->probes.count - 1];
    probe->all_tasks = probe->ignores_switch = true;
    return 0;
}

static int declare_map(lua_State *L)
{
    struct script *script = script_of(L);
    struct map *map = arena_new(script->arena, struct map);
    map->where = declared_here(L, "map");
    if ((!lua_isnoneornil(L, 1) && lua_type(L, 1) != LUA_TSTRING) ||
        (!lua_isnoneornil(L, 2) && !lua_istable(L, 2)))
        return script_raise(
            L, "write map(\"name\", { max_keys = 1000 }), with nil for a map that does not print",
            "`map` takes a name and a table of options");
    if (script->program.maps.count >= MOST_MAPS)
        return script_raise(L, "use one map, and make the rest of the name a key",
                            "a program can have at most %d maps", MOST_MAPS);
    if (lua_istable(L, 2)) {
        check_fields(
            L, 2, "a map",
            (const char *const[]){ "max_keys", "evict", "key", "value", "labels", "export", NULL });
        lua_getfield(L, 2, "evict");
        map->evicts = lua_toboolean(L, -1);
        map->max_keys = (uint32_t)integer_field(L, 2, "max_keys", 1, MAX_ROWS, 0);
    }

    const char *name = lua_isnoneornil(L, 1) ? NULL : lua_tostring(L, 1);
    if (name)
        map->name = arena_strdup(script->arena, name[0] == '@' ? name + 1 : name);
    vec_each (other, &script->program.maps)
        if (name && (*other)->name && same_string((*other)->name, map->name))
            return script_raise(L, "give each map its own name", "there is already a map @%s",
                                map->name);
    map->word_offset = 8 * (unsigned)script->program.maps.count;
    vec_push(script->arena, &script->program.maps, map);
    lua_settop(L, 2);
    push_object(L, map, MAP_METATABLE);
    lua_pushvalue(L, 2);
    lua_setiuservalue(L, -2, 1);
    lua_pushvalue(L, -1);
    map->object = luaL_ref(L, LUA_REGISTRYINDEX);
    return 1;
}

static bool is_identifier(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_')
            return false;
    return *name && !isdigit((unsigned char)*name);
}

/* Pops the function. */
static int count_parameters(lua_State *L)
{
    enum { ANY_NUMBER = 1000 };
    lua_Debug function;
    lua_getinfo(L, ">u", &function);
    return function.isvararg ? ANY_NUMBER : function.nparams;
}

static void check_reducer_functions(lua_State *L, struct reducer *reducer)
{
    const struct {
        const char *name, *example;
        bool is_needed;
        int before_parameters;
    } functions[] = {
        { "init", "function() return { n = 0 } end", true, 0 },
        { "update", "function(s, v) s.n = s.n + v end", true, 1 + reducer->values },
        { "merge", "function(a, b) a.n = a.n + b.n end", true, 2 },
        { "result", "function(s) return s.n end", true, 1 },
        { "format", "function(s) return s.n .. \" bytes\" end", false, 1 },
        { "weight", "function(s) return s.n end", false, 1 },
    };
    for (size_t i = 0; i < ARRAY_LENGTH(functions); i++) {
        const char *name = functions[i].name;
        int type = lua_getfield(L, 1, name);
        if (type == LUA_TNIL && !functions[i].is_needed)
            continue;
        if (type != LUA_TFUNCTION)
            script_raise(L, lua_pushfstring(L, "for example: %s = %s", name, functions[i].example),
                         "the reducer `%s` needs a function as `%s`", reducer->name, name);
        int count = count_parameters(L) - functions[i].before_parameters;
        if (count > reducer->most_parameters)
            reducer->most_parameters = count;
    }
}

static int declare_reducer(lua_State *L)
{
    enum { MOST_VALUES = 16 };
    static const char *const fields[] = { "name",   "values", "init", "update", "merge", "result",
                                          "format", "weight", "kind", "where",  NULL };
    static const char *const kinds[] = {
        "counter", "gauge", "histogram", "record", "columns", NULL
    };
    struct script *script = script_of(L);
    struct reducer *reducer = arena_new(script->arena, struct reducer);
    reducer->where = declared_here(L, "reducer");
    if (!lua_istable(L, 1))
        return script_raise(
            L, "write reducer { name = ..., init = ..., update = ..., merge = ..., result = ... }",
            "`reducer` takes a table");
    check_fields(L, 1, "a reducer", fields);
    if (lua_getfield(L, 1, "name") != LUA_TSTRING || !is_identifier(lua_tostring(L, -1)))
        return script_raise(L, "for example: name = \"spread\"",
                            "a reducer needs a `name` of letters, digits and underscores");
    reducer->name = arena_strdup(script->arena, lua_tostring(L, -1));
    reducer->values = (int)integer_field(L, 1, "values", 0, MOST_VALUES, 1);
    check_reducer_functions(L, reducer);
    int kind = lua_getfield(L, 1, "kind");
    if (kind != LUA_TNIL && (kind != LUA_TSTRING || !is_listed(lua_tostring(L, -1), kinds)))
        return script_raise(
            L, "choose one, or leave it out",
            "a reducer's `kind` is \"counter\", \"gauge\", \"histogram\" or \"record\"");

    const char *side =
        lua_getfield(L, 1, "where") == LUA_TNIL ? "kernel" : luaL_tolstring(L, -1, NULL);
    reducer->runs_in_user_space = same_string(side, "user");
    script->program.runs_while_tracing |= reducer->runs_in_user_space;
    if (!reducer->runs_in_user_space && !same_string(side, "kernel"))
        return script_raise(L, "leave it out to run `update` in the kernel",
                            "a reducer's `where` is \"kernel\" or \"user\"");

    /* A copy, so that what was checked cannot change. */
    lua_newtable(L);
    for (const char *const *field = fields; *field; field++) {
        lua_getfield(L, 1, *field);
        lua_setfield(L, -2, *field);
    }
    lua_pushinteger(L, reducer->values);
    lua_setfield(L, -2, "values");
    lua_pushlightuserdata(L, reducer);
    lua_setfield(L, -2, "declaration");
    reducer->definition = luaL_ref(L, LUA_REGISTRYINDEX);
    push_object(L, reducer, REDUCER_METATABLE);
    lua_pushvalue(L, -1);
    script_export(L, reducer->name);
    return 1;
}

static int make_array(lua_State *L)
{
    static const char *const types[] = { "i64", "u32", "u8", "string", "stack", "any", NULL };
    static const int widths[] = { 8, 4, 1 };
    lua_Integer count = luaL_checkinteger(L, 1);
    size_t type = (size_t)luaL_checkoption(L, 2, "i64", types);
    lua_Integer longest = luaL_optinteger(L, 3, MAX_STRING);
    if (count < 1 || count > LONGEST_ARRAY)
        return script_raise(L, "for a state of any size, use where = \"user\"",
                            "an array has from 1 to %d elements", LONGEST_ARRAY);

    if (longest < 1 || longest > LONGEST_READ)
        return script_raise(L, "for example: array(10, \"string\", 64)",
                            "an array's strings have from 1 to %d bytes", LONGEST_READ);
    if (type < ARRAY_LENGTH(widths))
        reducer_push_array(L, (unsigned)count, (unsigned)widths[type]);
    else
        reducer_push_value_array(L, (unsigned)count,
                                 (enum element_kind)(ELEMENTS_STRING + type - ARRAY_LENGTH(widths)),
                                 (unsigned)longest);
    return 1;
}

/* In user space a reducer's call is a list of its arguments, until it is assigned to a map. */
static int call_reducer(lua_State *L)
{
    const struct reducer *reducer = *(void **)luaL_checkudata(L, 1, REDUCER_METATABLE);
    int count = lua_gettop(L) - 1;
    struct kl_error error;
    if (reducer_check_call(reducer, count, &error))
        return raise_in_lua(L, &error);
    lua_createtable(L, count, 2);
    lua_replace(L, 1);
    for (int i = count; i; i--)
        lua_rawseti(L, 1, i);
    lua_pushinteger(L, count);
    lua_setfield(L, 1, "n");
    lua_rawgeti(L, LUA_REGISTRYINDEX, reducer->definition);
    lua_setfield(L, 1, "reducer");
    luaL_setmetatable(L, REDUCTION_METATABLE);
    return 1;
}

static int keep_function(lua_State *L, int index, const char *name, const char *usage)
{
    declared_here(L, name);
    if (!lua_isfunction(L, index))
        script_raise(L, usage, "`%s` needs a function", name);
    lua_pushvalue(L, index);
    return luaL_ref(L, LUA_REGISTRYINDEX);
}

static int declare_stream(lua_State *L)
{
    struct script *script = script_of(L);
    struct stream *stream = arena_new(script->arena, struct stream);
    stream->function =
        keep_function(L, 1, "stream", "write local send = stream(function(comm) ... end)");
    script->program.runs_while_tracing = true;
    push_object(L, stream, STREAM_METATABLE);
    return 1;
}

static int call_stream(lua_State *L)
{
    const struct stream *stream = *(void **)luaL_checkudata(L, 1, STREAM_METATABLE);
    lua_rawgeti(L, LUA_REGISTRYINDEX, stream->function);
    lua_replace(L, 1);
    lua_call(L, lua_gettop(L) - 1, 0);
    return 0;
}

static int add_hook(lua_State *L, struct hook hook)
{
    hook.probes_before = script_of(L)->program.probes.count;
    vec_push(script_of(L)->arena, &script_of(L)->program.hooks, hook);
    return 0;
}

static int declare_begin(lua_State *L)
{
    return add_hook(L, (struct hook){ AT_BEGIN, 0,
                                      .function = keep_function(
                                          L, 1, "begin", "write begin(function() ... end)") });
}

static int declare_finish(lua_State *L)
{
    return add_hook(L, (struct hook){ AT_END, 0,
                                      .function = keep_function(
                                          L, 1, "finish", "write finish(function() ... end)") });
}

static int declare_every(lua_State *L)
{
    const char *usage = "write every(0.5, function() ... end)";
    double seconds = lua_tonumber(L, 1);
    if (!(seconds >= 0.001 && seconds <= 1e9))
        return script_raise(L, usage, "`every` needs a period in seconds, of at least 0.001");
    script_of(L)->program.runs_while_tracing = true;
    return add_hook(L, (struct hook){ AT_INTERVALS, (uint64_t)(seconds * 1e9 + 0.5),
                                      .function = keep_function(L, 2, "every", usage) });
}

static void make_callable(lua_State *L, const char *metatable, lua_CFunction call)
{
    luaL_newmetatable(L, metatable);
    lua_pushcfunction(L, call);
    lua_setfield(L, -2, "__call");
    lua_pop(L, 1);
}

void declarations_register(lua_State *L)
{
    static const luaL_Reg globals[] = {
        { "probe", declare_probe }, { "map", declare_map },       { "reducer", declare_reducer },
        { "array", make_array },    { "stream", declare_stream }, { "begin", declare_begin },
        { "every", declare_every }, { "finish", declare_finish }, { NULL, NULL }
    };
    script_bind(L, globals, NULL);
    luaL_newmetatable(L, MAP_METATABLE);
    luaL_newmetatable(L, REDUCTION_METATABLE);
    make_callable(L, REDUCER_METATABLE, call_reducer);
    make_callable(L, STREAM_METATABLE, call_stream);

    luaL_getsubtable(L, LUA_REGISTRYINDEX, ARRAY_WIDTHS);
    lua_newtable(L);
    lua_pushliteral(L, "k");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    lua_pop(L, 3);
}
