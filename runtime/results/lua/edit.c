/* `make_stack` and `edit_stack`: stacks whose frames a script chooses. */
#include "plugin/stack/edit.h"

#include "runtime/results/lua/stacks.h"
#include "runtime/results/lua/view.h"

#define FRAME_HINT                                                                                 \
    "write a name, an address, or a table such as { symbol = \"main\", module = \"app\" }"

/* One call of either function. */
struct maker {
    lua_State *L;
    struct stack_edit edit;
    const char *subject; /* with `position`, says in an error which frame is meant */
    lua_Integer position;
    bool keeps_offsets;
};

static void refuse(const struct maker *maker, const char *problem)
{
    script_raise(maker->L, FRAME_HINT, "%s %I %s", maker->subject, maker->position, problem);
}

static const char *check_name(const struct maker *maker, int index)
{
    size_t length;
    const char *name = lua_tolstring(maker->L, index, &length);
    if (!length || strlen(name) != length)
        refuse(maker, "has a name that is empty or holds a zero byte");
    return name;
}

/* The string stays on Lua's stack. NULL if the field is nil. */
static const char *string_field(const struct maker *maker, int table, const char *name)
{
    int type = lua_getfield(maker->L, table, name);
    if (type == LUA_TNIL)
        return NULL;
    if (type != LUA_TSTRING)
        refuse(maker, lua_pushfstring(maker->L, "needs a string as its `%s`", name));
    return check_name(maker, -1);
}

/* False if the field is nil. */
static bool integer_field(const struct maker *maker, int table, const char *name, uint64_t *value)
{
    lua_State *L = maker->L;
    bool exists = lua_getfield(L, table, name) != LUA_TNIL;
    if (exists && !lua_isinteger(L, -1))
        refuse(maker, lua_pushfstring(L, "needs an integer as its `%s`", name));
    *value = (uint64_t)lua_tointeger(L, -1);
    lua_pop(L, 1);
    return exists;
}

static void add_table(struct maker *maker, int table)
{
    lua_State *L = maker->L;
    int top = lua_gettop(L);
    struct kl_frame frame = { 0 };
    uint64_t line;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    frame.symbol = string_field(maker, table, "symbol");
    frame.module = string_field(maker, table, "module");
    frame.file = string_field(maker, table, "file");
    frame.lacks_offset = !integer_field(maker, table, "offset", &frame.offset);
    if (!integer_field(maker, table, "addr", &frame.addr) && !frame.symbol)
        refuse(maker, "has neither a `symbol` nor an `addr`");
    integer_field(maker, table, "line", &line);
    if (line > UINT32_MAX)
        refuse(maker, "has a `line` that is negative or too large");
    frame.line = (uint32_t)line;
    lua_getfield(L, table, "inlined");
    frame.is_inlined = lua_toboolean(L, -1);
    stack_edit_add(&maker->edit, &frame);
    if (maker->keeps_offsets && frame.symbol && !maker->edit.is_cut) {
        struct kl_frame *added = &maker->edit.frames.items[maker->edit.frames.count - 1];
        added->offset = frame.offset;
        added->lacks_offset = frame.lacks_offset;
    }
    lua_settop(L, top);
}

/* It is named as `ksym` or `usym` would name it, and keeps its offset. */
static void add_address(struct maker *maker, uint64_t address)
{
    struct stack_edit *edit = &maker->edit;
    struct lua_view *view = view_of(maker->L);
    struct kl_frame frame = { .addr = address };
    if (!edit->original->in_user_space)
        frame = symbolizer_name_address(edit->symbolizer, address);
    else if (view->source->traced_pid)
        frame = view_name_user_address(view, address);
    stack_edit_add_named(edit, frame);
}

static void add_value(struct maker *maker, int index)
{
    lua_State *L = maker->L;
    index = lua_absindex(L, index);
    if (lua_type(L, index) == LUA_TSTRING)
        stack_edit_add(&maker->edit, &(struct kl_frame){ .symbol = check_name(maker, index),
                                                         .lacks_offset = true });
    else if (lua_isinteger(L, index))
        add_address(maker, (uint64_t)lua_tointeger(L, index));
    else if (lua_istable(L, index))
        add_table(maker, index);
    else if (lua_type(L, index) == LUA_TNUMBER)
        refuse(maker, "is a float");
    else
        refuse(maker, lua_pushfstring(L, "is a %s value", luaL_typename(L, index)));
}

/* Pushes the arena of the frames. */
static struct maker start(lua_State *L, const struct kl_stack *original, const char *subject)
{
    return (struct maker){ .L = L,
                           .edit = { .symbolizer = view_of(L)->source->symbolizer,
                                     .arena = view_scratch(L),
                                     .original = original },
                           .subject = subject };
}

static int finish(struct maker *maker, enum stack_origin origin)
{
    struct kl_stack stack = stack_edit_finish(&maker->edit);
    stack_push_list(maker->L, symbolizer_intern(maker->edit.symbolizer, stack, origin));
    return 1;
}

static bool flag_of_list(lua_State *L, const char *name)
{
    lua_getfield(L, 1, name);
    bool is_set = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return is_set;
}

static int make_stack_from_list(lua_State *L, bool keeps_offsets)
{
    if (!lua_istable(L, 1))
        return script_raise(L, "write make_stack { \"inner\", \"outer\" }",
                            "`make_stack` takes a list of frames");
    if (stack_at(L, 1))
        return script_raise(L, "to change a stack, use `edit_stack`",
                            "`make_stack` takes a list of frames, and this is a stack already");
    bool is_kernel = flag_of_list(L, "kernel");
    struct kl_stack empty = { .in_user_space = !is_kernel,
                              .truncated = flag_of_list(L, "truncated") };
    struct maker maker = start(L, &empty, "make_stack's frame");
    maker.keeps_offsets = keeps_offsets;
    lua_Integer count = (lua_Integer)lua_rawlen(L, 1);
    for (maker.position = 1; maker.position <= count; maker.position++) {
        lua_rawgeti(L, 1, maker.position);
        add_value(&maker, -1);
        lua_pop(L, 1);
    }
    /* From this origin, a report looks for no frames of the tracer's own. */
    return finish(&maker, is_kernel ? STACK_FROM_REAL_REGS : STACK_IN_USER_SPACE);
}

static int make_stack(lua_State *L)
{
    return make_stack_from_list(L, false);
}

/* As make_stack, for frames that another tracer has named. */
static int restore_stack(lua_State *L)
{
    return make_stack_from_list(L, true);
}

/* The function gets new tables, because a stack's own list is shared by all who hold the stack. */
static int edit_stack(lua_State *L)
{
    const struct kl_stack *original = stack_at(L, 1);
    if (!original || !lua_isfunction(L, 2))
        return script_raise(L, "write edit_stack(stack, function(frame) return frame end)",
                            "`edit_stack` takes a stack and a function");
    struct maker maker = start(L, original, "edit_stack's result for frame");
    int top = lua_gettop(L);
    for (size_t i = 0; i < original->depth; i++) {
        maker.position = (lua_Integer)i + 1;
        lua_pushvalue(L, 2);
        stack_push_frame(L, &original->frames[i]);
        lua_pushinteger(L, maker.position);
        lua_call(L, 2, LUA_MULTRET);
        int last = lua_gettop(L);
        luaL_checkstack(L, LUA_MINSTACK, NULL);
        for (int result = top + 1; result <= last; result++)
            if (lua_toboolean(L, result))
                add_value(&maker, result);
        lua_settop(L, top);
    }
    return finish(&maker, stack_notes(original)->origin);
}

const luaL_Reg edit_globals[] = { { "make_stack", make_stack },
                                  { "edit_stack", edit_stack },
                                  { NULL, NULL } };
const luaL_Reg edit_natives[] = { { "restore_stack", restore_stack }, { NULL, NULL } };
