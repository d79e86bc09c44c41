/* What Lua needs to write in a layout of its own: another tracer's, or a timeline's. */
#include "plugin/format/format.h"
#include "runtime/results/lua/view.h"

#include <errno.h>
#include <stdlib.h>

int view_use_dialect(struct lua_view *view, struct kl_error *error)
{
    enum kl_dialect dialect = view->printer->options->dialect;
    if (!printer_has_dialect(view->printer))
        return 0;
    if (script_require(view->script,
                       dialect == KL_DIALECT_PLY ? EMBEDDED_PREFIX "dialects.ply"
                                                 : EMBEDDED_PREFIX "dialects.bpftrace",
                       error))
        return -1;
    lua_getfield(view->script->L, -1, "take_over");
    lua_remove(view->script->L, -2);
    lua_pushboolean(view->script->L, view->printer->format == &format_json);
    return view_call(view, 1, error);
}

/* (bytes) */
static int write_bytes(lua_State *L)
{
    struct kl_error error;
    size_t length;
    const char *bytes = luaL_checklstring(L, 1, &length);
    return printer_write(view_of(L)->printer, bytes, length, &error) ? raise_in_lua(L, &error) : 0;
}

/* (bytes) keeps them for the timeline. */
static int keep_spans(lua_State *L)
{
    struct printer *printer = view_of(L)->printer;
    struct kl_error error;
    if (!printer->spans)
        printer->spans = tmpfile();
    if (printer->spans && fputs(luaL_checkstring(L, 1), printer->spans) != EOF)
        return 0;
    error_refused(&error, "cannot keep the timeline's spans in /tmp: %s", strerror(errno));
    return raise_in_lua(L, &error);
}

/* (value, as_json) gives its text as a message has it, or a string's in JSON. */
static int spell(lua_State *L)
{
    bool as_json = lua_toboolean(L, 2);
    struct conversion conversion = { .L = L, .arena = view_scratch(L) };
    lua_pushvalue(L, 1);
    struct kl_value value = convert_from_lua(&conversion);
    char *bytes = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&bytes, &length);
    if (!out)
        arena_exhausted(conversion.arena);
    if (as_json && value.kind == KL_VALUE_STRING)
        format_write_verbatim_json(out, value.string.bytes, value.string.length);
    else
        format_write_value(out, &value, KEEP_LAYOUT);
    fclose(out);
    lua_pushlstring(L, bytes, length);
    free(bytes);
    return 1;
}

/* (text) */
static int set_cut_mark(lua_State *L)
{
    struct lua_view *view = view_of(L);
    view->printer->cut_mark = arena_strdup(view->arena, luaL_checkstring(L, 1));
    return 0;
}

const luaL_Reg dialect_natives[] = { { "write_bytes", write_bytes },
                                     { "spell", spell },
                                     { "keep_spans", keep_spans },
                                     { "set_cut_mark", set_cut_mark },
                                     { NULL, NULL } };
