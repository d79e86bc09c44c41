/* Puts finished rows in order, and hands them to the output format. */
#include "plugin/format/format.h"
#include "runtime/model/reducer.h"
#include "runtime/results/lua/stacks.h"
#include "runtime/results/lua/view.h"
#include "runtime/results/rows/order.h"

#include <fnmatch.h>

struct table_maker {
    struct conversion conversion;
    const struct reducer *reducer; /* or NULL */
    struct kl_row *rows;
    size_t count, key_length;
    bool is_comparison;
};

static struct kl_value field_of_row(struct conversion *c, const char *name, const char *kinds)
{
    c->kinds = kinds && lua_getfield(c->L, -1, kinds) ? lua_tostring(c->L, -1) : NULL;
    if (kinds)
        lua_pop(c->L, 1);
    lua_getfield(c->L, -1, name);
    return convert_from_lua(c);
}

static int blame(const struct reducer *reducer, const char *function, const char *problem,
                 const char *wanted, struct kl_error *error)
{
    if (!reducer) {
        error_usage(error, NOWHERE, "a map cannot print %s", problem);
        return error_hint(error,
                          "its keys and values are numbers, strings, stacks and tables of them");
    }
    error_usage(error, reducer->where, "`%s` of the reducer `%s` returns %s", function,
                reducer->name, problem);
    return error_hint(error, "it must return %s", wanted);
}

static int check_row(const struct table_maker *maker, struct kl_row *row, struct kl_error *error)
{
    const struct conversion *c = &maker->conversion;
    if (c->problem)
        return blame(maker->reducer, "result", c->problem, "a number, a string or a table", error);
    if (row->text.kind != KL_VALUE_NIL && row->text.kind != KL_VALUE_STRING)
        return blame(maker->reducer, "format", "no string", "a string", error);
    if (row->weight.kind != KL_VALUE_NIL && !value_is_number(&row->weight))
        return blame(maker->reducer, "weight", "no number", "a number", error);
    if (row->weight.kind == KL_VALUE_NIL && value_is_number(&row->value) && !maker->is_comparison)
        row->weight = row->value;
    return 0;
}

static void convert_row(struct table_maker *maker, struct kl_row *row)
{
    struct conversion *c = &maker->conversion;
    struct kl_value *key = arena_array(c->arena, struct kl_value, maker->key_length);
    lua_getfield(c->L, -1, "key_kinds");
    c->kinds = lua_tostring(c->L, -1);
    lua_pop(c->L, 1);
    for (size_t i = 0; i < maker->key_length; i++) {
        lua_rawgeti(c->L, -1, (lua_Integer)i + 1);
        key[i] = convert_from_lua(c);
    }
    *row = (struct kl_row){ .key = key };
    row->value = field_of_row(c, "value", "value_kinds");
    row->text = field_of_row(c, "text", NULL);
    row->weight = field_of_row(c, "weight", NULL);
    if (maker->is_comparison) {
        row->base = field_of_row(c, "base", "value_kinds");
        row->base_weight = field_of_row(c, "base_weight", NULL);
    }
}

static bool suits_label(const char *name, const char *const *earlier)
{
    static const char *const reserved[] = { "le",    "quantile", "field",    "value",
                                            "trace", "job",      "instance", NULL };
    bool is_identifier = !fnmatch("[a-zA-Z]*", name, 0) && fnmatch("*[!a-zA-Z0-9_]*", name, 0);
    bool is_numbered_key = !fnmatch("key[0-9]*", name, 0) && fnmatch("key*[!0-9]*", name, 0);
    return is_identifier && !is_numbered_key && !is_listed(name, reserved) &&
           !is_listed(name, earlier);
}

/* From the table on top of the stack. A part without a good name is called key1, key2 and so on. */
static const char *const *labels_of(struct table_maker *maker)
{
    struct conversion *c = &maker->conversion;
    struct kl_value given = field_of_row(c, "labels", NULL);
    const char **labels = arena_array(c->arena, const char *, maker->key_length + 1);
    for (size_t i = 0; i < maker->key_length; i++) {
        const struct kl_value *name =
            given.kind == KL_VALUE_LIST && i < given.group.count ? &given.group.items[i] : NULL;
        labels[i] = name && name->kind == KL_VALUE_STRING && suits_label(name->string.bytes, labels)
                        ? name->string.bytes
                        : arena_printf(c->arena, "key%zu", i + 1);
    }
    return labels;
}

/* Gives the places of the rows that --top and --sort show, in their order. Those that they leave
 * out come first. */
static size_t *arrange(const struct kl_options *options, const struct table_maker *maker,
                       size_t *left_out)
{
    struct arena *arena = maker->conversion.arena;
    size_t *places = order_rows(arena, maker->rows, maker->count, maker->key_length);
    *left_out =
        options->top && options->top < maker->count ? maker->count - (size_t)options->top : 0;
    if (!options->sorts_by_key)
        return places;
    size_t shown = maker->count - *left_out,
           *by_value = arena_copy(arena, places + *left_out, shown * sizeof *places);
    struct kl_row *keys = arena_array(arena, struct kl_row, shown);
    for (size_t i = 0; i < shown; i++)
        keys[i].key = maker->rows[by_value[i]].key;
    const size_t *by_key = order_rows(arena, keys, shown, maker->key_length);
    for (size_t i = 0; i < shown; i++)
        places[*left_out + i] = by_value[by_key[i]];
    return places;
}

/* The reducer's definition, or nil, is the second argument. */
static int print_table(struct lua_view *view, struct table_maker *maker, const char *name,
                       struct kl_error *error)
{
    lua_State *L = maker->conversion.L;
    struct arena *arena = maker->conversion.arena;
    struct kl_row *rows = maker->rows;
    const char *kind = lua_istable(L, 2) && lua_getfield(L, 2, "kind") ? lua_tostring(L, -1) : NULL;
    /* `top` ranks functions, for which it needs every row. */
    bool needs_all = view->printer->format == &format_top || same_or_both_null(kind, SERIES_KIND);
    size_t left_out;
    order_apply(
        rows,
        arrange(needs_all ? &(struct kl_options){ 0 } : view->printer->options, maker, &left_out),
        maker->count);
    struct kl_table table = {
        arena_strdup(arena, name), maker->key_length,
        rows + left_out,           maker->count - left_out,
        maker->is_comparison,      .kind = kind ? arena_strdup(arena, kind) : NULL
    };
    view->printer->time_ns =
        view->is_tracing && view->printer->format == &format_json ? view_wall_time(view) : 0;
    if (printer_writes_document(view->printer)) {
        lua_pushvalue(L, 4);
        table.buckets = field_of_row(&maker->conversion, "buckets", NULL);
        table.labels = labels_of(maker);
    }
    return printer_table(view->printer, &table, error);
}

/* (rows, reducer?, name?, { is_comparison?, labels?, buckets? }) prints them under that name, or
 * without one gives them in order, and with `is_shown` as --top and --sort say. */
static int order(lua_State *L)
{
    struct lua_view *view = view_of(L);
    const char *name = luaL_optstring(L, 3, NULL);
    struct kl_error error;
    lua_settop(L, 4);
    luaL_checktype(L, 1, LUA_TTABLE);
    struct arena *arena = name && printer_writes_document(view->printer)
                              ? &view->printer->document_arena
                              : view_scratch(L);
    struct table_maker maker = { .conversion = { L, arena }, .count = lua_rawlen(L, 1) };
    maker.is_comparison = name && lua_getfield(L, 4, "is_comparison") && lua_toboolean(L, -1);
    if (lua_istable(L, 2) && lua_getfield(L, 2, "declaration") == LUA_TLIGHTUSERDATA)
        maker.reducer = lua_touserdata(L, -1);
    maker.rows = arena_array(arena, struct kl_row, maker.count);
    for (size_t i = 0; i < maker.count; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, 1, (lua_Integer)i + 1);
        maker.key_length = i ? maker.key_length : lua_rawlen(L, -1);
        convert_row(&maker, &maker.rows[i]);
        if (check_row(&maker, &maker.rows[i], &error))
            return raise_in_lua(L, &error);
    }
    if (name)
        return print_table(view, &maker, name, &error) ? raise_in_lua(L, &error) : 0;

    size_t left_out;
    bool is_shown = lua_istable(L, 4) && lua_getfield(L, 4, "is_shown");
    const size_t *places =
        arrange(is_shown ? view->printer->options : &(struct kl_options){ 0 }, &maker, &left_out);
    lua_createtable(L, (int)maker.count, 0);
    for (size_t i = left_out; i < maker.count; i++) {
        lua_rawgeti(L, 1, (lua_Integer)places[i] + 1);
        lua_rawseti(L, -2, (lua_Integer)(i - left_out) + 1);
    }
    return 1;
}

/* Of the state on top of the stack. As in states.finish, giving nothing counts as false, which is
 * refused. */
static struct kl_value ask_reducer(struct conversion *c, const struct map *map,
                                   const char *function)
{
    lua_pushvalue(c->L, -1);
    lua_call(c->L, reducer_prepare_call(c->L, map, function, 1), 1);
    struct kl_value answer = convert_from_lua(c);
    return answer.kind == KL_VALUE_NIL && !same_string(function, "result")
               ? (struct kl_value){ .kind = KL_VALUE_BOOLEAN }
               : answer;
}

/* A table goes through Lua, so that it prints as one that a hook read would. */
static struct kl_value plain_value(struct conversion *c, const struct kl_value *value)
{
    struct text kinds = { .arena = c->arena };
    if (value->kind != KL_VALUE_LIST && value->kind != KL_VALUE_RECORD)
        return *value;
    convert_to_lua(c->L, value, &kinds);
    c->kinds = text_string(&kinds);
    return convert_from_lua(c);
}

/* In a large map most counts are small, so many rows have the same state. A built-in reducer gives
 * the same answers for those, which spares calling Lua. */
struct finished_row {
    uint64_t state;
    const struct kl_row *row;
};
enum { FINISHED_ROWS = 256 };

/* The reducer's definition is the second argument. */
static void finish_row(struct conversion *c, const struct gathering *all,
                       const struct gathered_row *from, struct finished_row finished[FINISHED_ROWS],
                       struct kl_row *row)
{
    const struct map *map = all->map;
    uint64_t state;
    if (finished && gather_state_word(map, from, &state)) {
        struct finished_row *like = &finished[state % FINISHED_ROWS];
        if (like->row && like->state == state) {
            *row = *like->row;
            return;
        }
        *like = (struct finished_row){ state, row };
    }
    int top = lua_gettop(c->L);
    bool has_weight = lua_getfield(c->L, 2, "weight"), has_format = lua_getfield(c->L, 2, "format");
    gather_push_state(c->L, all, from);
    row->value = ask_reducer(c, map, "result");
    if (has_weight)
        row->weight = ask_reducer(c, map, "weight");
    if (has_format)
        row->text = ask_reducer(c, map, "format");
    lua_settop(c->L, top);
}

/* (map, reducer?, name) prints the rows that are in the kernel. Lua gets no table for each, which
 * takes most of the time otherwise. */
static int print_from_kernel(lua_State *L)
{
    struct kl_error error;
    lua_settop(L, 3);
    struct gathering all = view_gathering(L);
    const struct map *map = all.map;
    if (gather_rows(&all, &error))
        return raise_in_lua(L, &error);
    struct table_maker maker = { .conversion = { L, all.arena },
                                 .reducer = map->reducer,
                                 .rows = arena_array(all.arena, struct kl_row, all.rows.count),
                                 .count = all.rows.count,
                                 .key_length = all.rows.count ? map->key_length : 0 };
    struct conversion *c = &maker.conversion;
    bool is_built_in = map->reducer && starts_with(map->reducer->where.file, EMBEDDED_PREFIX);
    struct finished_row *finished =
        is_built_in ? arena_array(all.arena, struct finished_row, FINISHED_ROWS) : NULL;
    for (size_t i = 0; i < maker.count; i++) {
        struct kl_row *row = &maker.rows[i];
        if (map->reducer)
            finish_row(c, &all, &all.rows.items[i], finished, row);
        else
            row->value = plain_value(c, all.rows.items[i].value);
        row->key = all.rows.items[i].key;
        if (check_row(&maker, row, &error))
            return raise_in_lua(L, &error);
    }
    return print_table(view_of(L), &maker, luaL_checkstring(L, 3), &error) ? raise_in_lua(L, &error)
                                                                           : 0;
}

/* (reducer, function, what it returned, what it must return) raises that at the reducer's line. */
static int blame_reducer(lua_State *L)
{
    struct kl_error error;
    lua_getfield(L, 1, "declaration");
    blame(lua_touserdata(L, -1), luaL_checkstring(L, 2), luaL_checkstring(L, 3),
          luaL_checkstring(L, 4), &error);
    return raise_in_lua(L, &error);
}

/* (value) gives a stack's handle for its list of frames, and anything else as it is. */
static int conceal(lua_State *L)
{
    const struct kl_stack *stack = stack_at(L, 1);
    lua_settop(L, 1);
    if (stack)
        stack_push_handle(L, stack);
    return 1;
}

/* (value) gives a stack's list of frames for its handle, and anything else as it is. */
static int expose(lua_State *L)
{
    const struct kl_stack *stack = stack_at(L, 1);
    lua_settop(L, 1);
    if (stack)
        stack_push_list(L, stack);
    return 1;
}

/* (name) gives the definition of the reducer that has that name now, or nil. */
static int find_reducer(lua_State *L)
{
    script_push_api(L);
    lua_pushvalue(L, 1);
    lua_rawget(L, -2);
    struct reducer **reducer = luaL_testudata(L, -1, REDUCER_METATABLE);
    if (!reducer)
        return 0;
    lua_rawgeti(L, LUA_REGISTRYINDEX, (*reducer)->definition);
    return 1;
}

static int notice(lua_State *L)
{
    notices_say(view_of(L)->source->notices, "%s", luaL_checkstring(L, 1));
    return 0;
}

const luaL_Reg tables_natives[] = { { "reducer", find_reducer }, { "notice", notice },
                                    { "order", order },          { "print", print_from_kernel },
                                    { "conceal", conceal },      { "expose", expose },
                                    { "blame", blame_reducer },  { NULL, NULL } };
