/* printf, exit, and the functions that say how a value prints, as they work in user space. There
 * the last ones give the text itself. */
#include "plugin/format/format.h"
#include "plugin/format/printf.h"
#include "runtime/results/lua/stacks.h"
#include "runtime/results/lua/view.h"

#include <inttypes.h>

/* For %pS. */
static void name_pointers(struct lua_view *view, struct arena *arena, const char *format,
                          struct kl_value *values, size_t count)
{
    struct printf_conversion next;
    for (size_t i = 0; i < count && (next = printf_next(format)).start; i++, format = next.end) {
        i += (size_t)next.stars;
        if (next.variant == 'S' && i < count && values[i].kind == KL_VALUE_SIGNED)
            values[i] = value_symbol_offset(&view->decoder, arena, (uint64_t)values[i].integer);
    }
}

static int print_formatted(lua_State *L, enum complaint complaint)
{
    struct lua_view *view = view_of(L);
    const char *format = luaL_checkstring(L, 1);
    size_t count = (size_t)lua_gettop(L) - 1;
    for (int i = 2; i <= lua_gettop(L); i++) {
        bool has_own_text = luaL_getmetafield(L, i, "__tostring") != LUA_TNIL;
        if (has_own_text)
            lua_pop(L, 1);
        if (lua_type(L, i) > LUA_TTABLE || (lua_istable(L, i) && has_own_text)) {
            luaL_tolstring(L, i, NULL);
            lua_replace(L, i);
        }
    }

    struct arena arena = view_arena(view);
    struct conversion conversion = { .L = L, .arena = &arena };
    struct kl_value *values = arena_array(&arena, struct kl_value, count);
    for (size_t i = count; i--;)
        values[i] = convert_from_lua(&conversion);
    name_pointers(view, &arena, format, values, count);
    struct kl_error error;
    char problem[160];
    bool is_wrong = printf_check(format, values, count, problem);
    int status = 0;
    if (!is_wrong && complaint)
        status = printer_complain(view->printer, complaint == COMPLAINT_ERROR, caller_location(L),
                                  format, values, &error);
    else if (!is_wrong)
        status = printer_message(view->printer, format, values, 0, UINT32_MAX, &error);
    arena_free(&arena);
    if (is_wrong)
        return luaL_error(L, "%s", problem);
    return status ? raise_in_lua(L, &error) : 0;
}

static int api_printf(lua_State *L)
{
    return print_formatted(L, COMPLAINT_NONE);
}

static int api_errorf(lua_State *L)
{
    return print_formatted(L, COMPLAINT_ERROR);
}

static int api_warnf(lua_State *L)
{
    return print_formatted(L, COMPLAINT_WARNING);
}

/* The error only unwinds the running Lua. */
static int api_exit(lua_State *L)
{
    struct lua_view *view = view_of(L);
    struct kl_error error;
    int status = (int)(luaL_optinteger(L, 1, 0) & 255);
    if (view->exit_status < 0)
        view->exit_status = status;
    view->is_exiting = true;
    if (view->is_tracing && backend_switch(view->source->backend, false, &error))
        return raise_in_lua(L, &error);
    return luaL_error(L, EXIT_MESSAGE);
}

static int give_text(lua_State *L, struct arena *arena, struct kl_value value)
{
    lua_pushlstring(L, value.string.bytes, value.string.length);
    arena_free(arena);
    return 1;
}

static int give_formatted(lua_State *L, const char *format, lua_Integer number)
{
    char text[24];
    snprintf(text, sizeof text, format, (uint64_t)number);
    lua_pushstring(L, text);
    return 1;
}

static int api_addr(lua_State *L)
{
    lua_pushinteger(L, luaL_optinteger(L, 1, 0));
    return 1;
}

static int api_hex(lua_State *L)
{
    return give_formatted(L, "0x%" PRIx64, luaL_optinteger(L, 1, 0));
}

static int api_u64(lua_State *L)
{
    lua_Integer number = luaL_optinteger(L, 1, 0);
    return number < 0 ? give_formatted(L, "%" PRIu64, number) : api_addr(L);
}

static int give_name(lua_State *L, struct kl_frame frame)
{
    lua_pushstring(L, frame.symbol);
    return frame.symbol ? 1 : give_formatted(L, "0x%" PRIx64, (lua_Integer)frame.addr);
}

static int api_ksym(lua_State *L)
{
    return give_name(L, symbolizer_name_address(view_of(L)->source->symbolizer,
                                                (uint64_t)luaL_optinteger(L, 1, 0)));
}

/* Outside a handler there is no current process, so it is the one that is traced. */
static int api_usym(lua_State *L)
{
    struct lua_view *view = view_of(L);
    uint64_t address = (uint64_t)luaL_optinteger(L, 1, 0);
    if (!view->source->traced_pid)
        return script_raise(L, "call it in the handler, and pass its result on",
                            "outside a handler, `usym` needs -p or a command to say which process");
    return give_name(L, view_name_user_address(view, address));
}

static int api_ntop(lua_State *L)
{
    struct arena arena = view_arena(view_of(L));
    bool is_bytes = lua_type(L, 1) == LUA_TSTRING;
    uint32_t number = is_bytes ? 0 : (uint32_t)luaL_checkinteger(L, 1);
    if (view_of(L)->source->types->is_swapped)
        number = __builtin_bswap32(number);
    size_t length = is_bytes ? lua_rawlen(L, 1) : sizeof number;
    if (length != 4 && length != 16)
        return script_raise(L, "give it an integer, or a string of 4 or 16 bytes",
                            "an IP address cannot have %d bytes", (int)length);
    return give_text(
        L, &arena,
        value_ip_address(&arena, is_bytes ? (const void *)lua_tostring(L, 1) : &number, length));
}

static int api_strftime(lua_State *L)
{
    struct arena arena = view_arena(view_of(L));
    const char *format = luaL_checkstring(L, 1);
    return give_text(L, &arena,
                     value_time(&view_of(L)->decoder, &arena, format, luaL_checkinteger(L, 2)));
}

static int api_strerror(lua_State *L)
{
    const struct decoder *decoder = &view_of(L)->decoder;
    int number = (int)luaL_checkinteger(L, 1);
    lua_pushstring(L, decoder->errno_text(decoder->context, view_scratch(L), number));
    return 1;
}

static int give_stack(lua_State *L, const struct kl_stack *stack)
{
    stack_push_list(L, stack);
    return 1;
}

static int api_stack_mode(lua_State *L)
{
    const struct kl_stack *stack = stack_at(L, 1);
    int mode = format_stack_mode(luaL_optstring(L, 2, ""));
    if (!stack || mode < 0)
        return script_raise(L, "write stack_mode(stack, \"perf\")", STACK_MODE_USAGE);
    return give_stack(L, symbolizer_in_mode(view_of(L)->source->symbolizer, stack, mode));
}

static int api_top(lua_State *L)
{
    const struct kl_stack *stack = stack_at(L, 1);
    lua_Integer depth = luaL_checkinteger(L, 2);
    if (!stack || depth < 1 || depth > INT32_MAX)
        return script_raise(L, "write top(stack, 5)", "`top` takes a stack and a number of frames");
    return give_stack(L, symbolizer_top(view_of(L)->source->symbolizer, stack, (unsigned)depth));
}

const luaL_Reg printing_globals[] = {
    { "printf", api_printf },
    { "errorf", api_errorf },
    { "warnf", api_warnf },
    { "exit", api_exit },
    { "addr", api_addr },
    { "hex", api_hex },
    { "u64", api_u64 },
    { "ksym", api_ksym },
    { "ntop", api_ntop },
    { "strftime", api_strftime },
    { "top", api_top },
    { "usym", api_usym },
    { "strerror", api_strerror },
    { "stack_mode", api_stack_mode },
    { NULL, NULL },
};
