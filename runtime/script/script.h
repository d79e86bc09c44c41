/* The Lua state in which a program's top level runs, with the API in its globals. */
#ifndef SCRIPT_H
#define SCRIPT_H

#include "runtime/model/program.h"

#include <lauxlib.h>
#include <lua.h>

struct script {
    lua_State *L;
    struct arena *arena;
    struct program program;
    bool is_guest;  /* in a state that is not ours, where the API has a table of its own */
    bool is_sealed; /* the top level has ended */
};

/* `host` is a state to live in, or NULL. `arguments` ends in NULL, or is NULL. */
int script_open(struct script *script, struct arena *arena, lua_State *host, char *const *arguments,
                struct kl_error *error);
void script_close(struct script *script);
/* Pushes what a module from lua/ returns. */
int script_require(struct script *script, const char *module, struct kl_error *error);
/* Compiles a program's Lua and pushes the chunk, ready to be called. What the chunk's bytecode
 * shows is recorded in the program. The caller can free `scratch` afterwards. */
int script_load(struct script *script, const char *source, size_t length, const char *chunk_name,
                struct arena *scratch, struct kl_error *error);
/* NULL if there is none. */
const struct reducer *script_find_reducer(struct script *script, const char *name);

/* Gives rows of builtins.def that say BOUND their bodies, each with this light userdata as its one
 * upvalue. The list ends in a NULL name. */
void script_bind(lua_State *L, const luaL_Reg *functions, void *upvalue);
/* The globals, or a guest's table. */
void script_push_api(lua_State *L);
/* Pops a value into it. */
void script_export(lua_State *L, const char *name);

/* As `probe`, for the tracer's own, which can be declared at any time. */
int script_internal_probe(lua_State *L);
/* The same, for one that sees all tasks from when it is attached. */
int script_internal_watch(lua_State *L);
/* Raises an error with a hint. The format is lua_pushfstring's. */
int script_raise(lua_State *L, const char *hint, const char *format, ...);
/* Lets C find the function on top of the stack by this name, whatever becomes of its global. */
void script_keep_function(lua_State *L, const char *name);
/* Keeps it, and tells the compiler what the function on top of the stack is called. */
void script_name_function(lua_State *L, const char *name);

/* Within the directory. */
#define SCRIPT_POINTER "kprobe.script" /* the registry's key for the struct script */

struct embedded_module {
    const char *name; /* NULL ends the list */
    const char *source;
    size_t length;
    const char *compiled;
    size_t compiled_length;
};

extern const struct embedded_module embedded_modules[];

struct script *script_of(lua_State *L);
void declarations_register(lua_State *L);
void functions_register(lua_State *L);

#endif
