/* Writes a recording. Each stack, frame and image gets a line before its first use. */
#include "plugin/format/format.h"
#include "plugin/stack/places.h"
#include "runtime/model/reducer.h"
#include "runtime/results/lua/stacks.h"
#include "runtime/results/recording/recording.h"

#include <inttypes.h>

struct recorder {
    struct lua_view *view;
    struct output output;
    FILE *out; /* NULL during the pass that only defines stacks and finds errors */
    struct table images, frames;
    size_t stack_count, values;
    int finish; /* a registry reference */
    struct kl_error failure;
};

static void put_string(FILE *out, const char *before, const char *string)
{
    if (!string)
        return;
    fputs(before, out);
    format_write_json_string(out, string, strlen(string));
}

static void put_flag(FILE *out, const char *name, bool is_set)
{
    if (is_set)
        fprintf(out, ",\"%s\":true", name);
}

static void put_address(FILE *out, const char *name, uint64_t address)
{
    if (address)
        fprintf(out, ",\"%s\":\"0x%" PRIx64 "\"", name, address);
}

/* Things are numbered from 0, in the order of their lines. True if it is new. */
static bool number(struct table *table, const void *key, size_t size, size_t *index)
{
    void **slot = table_slot(table, key, size);
    bool is_new = !*slot;
    if (is_new)
        *slot = arena_copy(table->arena, &(size_t){ table->count - 1 }, sizeof(size_t));
    *index = *(size_t *)*slot;
    return is_new;
}

static size_t define_image(struct recorder *r, const struct kl_frame *frame, bool is_in_user_space)
{
    FILE *out = r->output.file;
    const uintptr_t key[] = { (uintptr_t)frame->module, (uintptr_t)frame->build_id,
                              is_in_user_space };
    size_t index;
    if (!number(&r->images, key, sizeof key, &index))
        return index;
    const struct boot_module *module =
        frame->module && !is_in_user_space
            ? symbolizer_module(r->view->source->symbolizer, frame->module)
            : NULL;
    fputs("{\"type\":\"image\"", out);
    put_string(out, ",\"module\":", frame->module);
    put_string(out, ",\"build_id\":", frame->build_id);
    put_flag(out, "user", is_in_user_space);
    put_address(out, "start", module ? module->start : 0);
    fputs("}\n", out);
    return index;
}

static size_t define_frame(struct recorder *r, const struct kl_frame *frame, bool is_in_user_space)
{
    FILE *out = r->output.file;
    size_t image = define_image(r, frame, is_in_user_space), index;
    const uint64_t key[] = { image,
                             frame->addr,
                             (uintptr_t)frame->symbol,
                             (uintptr_t)frame->file,
                             frame->line,
                             frame->offset,
                             frame->follows_call,
                             frame->is_inlined,
                             frame->lacks_offset };
    if (!number(&r->frames, key, sizeof key, &index))
        return index;
    fprintf(out, "{\"type\":\"frame\",\"image\":%zu", image);
    put_address(out, "addr", frame->addr);
    put_string(out, ",\"symbol\":", frame->symbol);
    put_address(out, "offset", frame->offset);
    if (is_in_user_space) {
        struct frame_place place = symbolizer_place(r->view->source->symbolizer, frame);
        put_address(out, "file_addr", place.has_address ? place.address : 0);
        put_address(out, "function_addr", place.has_function ? place.function : 0);
    }
    put_flag(out, "call", frame->follows_call);
    put_flag(out, "inlined", frame->is_inlined);
    put_flag(out, "lacks_offset", frame->lacks_offset && !frame->is_inlined);
    put_string(out, ",\"file\":", frame->file);
    if (frame->file)
        fprintf(out, ",\"line\":%" PRIu32, frame->line);
    fputs("}\n", out);
    return index;
}

static void define_stack(struct recorder *r, const struct kl_stack *stack)
{
    struct stack_notes *notes = stack_notes(stack);
    FILE *out = r->output.file;
    if (notes->recorded_as)
        return;
    notes->recorded_as = ++r->stack_count;
    for (size_t i = 0; i < stack->depth; i++)
        define_frame(r, &stack->frames[i], stack->in_user_space);
    fprintf(out, "{\"type\":\"stack\",\"origin\":%d,\"frames\":[", notes->origin);
    for (size_t i = 0; i < stack->depth; i++)
        fprintf(out, i ? ",%zu" : "%zu", define_frame(r, &stack->frames[i], stack->in_user_space));
    fputc(']', out);
    put_flag(out, "truncated", stack->truncated);
    put_flag(out, "user", stack->user);
    put_string(out, ",\"error\":", stack->error);
    put_string(out, ",\"reason\":", stack->reason);
    fputs("}\n", out);
}

static void put(struct recorder *r, const char *format, ...) PRINTF_LIKE(2);
static void put(struct recorder *r, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (r->out)
        vfprintf(r->out, format, args);
    va_end(args);
}

static const char *put_value(struct recorder *r, lua_State *L, int depth);

static lua_Integer array_width(lua_State *L)
{
    lua_getfield(L, LUA_REGISTRYINDEX, ARRAY_WIDTHS);
    lua_pushvalue(L, -2);
    lua_rawget(L, -2);
    lua_Integer width = lua_tointeger(L, -1);
    lua_pop(L, 2);
    return width;
}

static const char *put_table(struct recorder *r, lua_State *L, int depth)
{
    lua_Integer width = array_width(L);
    const char *problem = NULL, *comma = "";
    if (width)
        put(r, "{\"array\":[%lld,%lld],\"table\":[", (long long)luaL_len(L, -1), (long long)width);
    else
        put(r, "{\"table\":[");
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    for (lua_pushnil(L); !problem && lua_next(L, -2); lua_pop(L, 1)) {
        if (width && lua_isinteger(L, -1) && !lua_tointeger(L, -1))
            continue;
        put(r, "%s", comma);
        comma = ",";
        lua_pushvalue(L, -2);
        problem = put_value(r, L, depth + 1);
        lua_pop(L, 1);
        put(r, ",");
        problem = problem ? problem : put_value(r, L, depth + 1);
    }
    if (problem)
        lua_pop(L, 1);
    put(r, "]}");
    return problem;
}

/* Of the top of Lua's stack. Returns what cannot be written, or NULL. */
static const char *put_value(struct recorder *r, lua_State *L, int depth)
{
    enum { MOST_VALUES = 1 << 24 };
    const struct kl_stack *stack = stack_at(L, -1);
    if (depth > DEEPEST_VALUE || ++r->values > MOST_VALUES)
        return "a table that holds itself, or is too deep or too large";
    if (stack) {
        define_stack(r, stack);
        put(r, "{\"stack\":%zu}", stack_notes(stack)->recorded_as - 1);
    } else if (lua_istable(L, -1)) {
        return put_table(r, L, depth);
    } else if (lua_isinteger(L, -1)) {
        put(r, "%lld", (long long)lua_tointeger(L, -1));
    } else if (lua_type(L, -1) == LUA_TNUMBER) {
        put(r, "{\"float\":\"");
        if (r->out)
            format_write_float(r->out, lua_tonumber(L, -1));
        put(r, "\"}");
    } else if (lua_type(L, -1) == LUA_TSTRING) {
        if (r->out)
            format_write_json_string(r->out, lua_tostring(L, -1), lua_rawlen(L, -1));
    } else if (lua_isboolean(L, -1)) {
        put(r, "%s", lua_toboolean(L, -1) ? "true" : "false");
    } else if (lua_isnil(L, -1)) {
        put(r, "null");
    } else {
        return "a function, a coroutine or userdata";
    }
    return NULL;
}

static const char *put_list(struct recorder *r, lua_State *L, lua_Integer count)
{
    const char *problem = NULL;
    put(r, "[");
    for (lua_Integer i = 1; !problem && i <= count; i++, lua_pop(L, 1)) {
        put(r, "%s", i > 1 ? "," : "");
        lua_rawgeti(L, -1, i);
        problem = put_value(r, L, 0);
    }
    put(r, "]");
    return problem;
}

static const char *put_fields(struct recorder *r, lua_State *L, const char *const *names)
{
    const char *problem = NULL;
    for (; !problem && *names; names++, lua_pop(L, 1)) {
        if (lua_getfield(L, -1, *names) == LUA_TNIL)
            continue;
        put(r, ",\"%s\":", *names);
        problem = put_value(r, L, 0);
    }
    put(r, "}\n");
    return problem;
}

static const char *put_row(struct recorder *r, lua_State *L)
{
    static const char *const fields[] = { "key_kinds", "state",  "value", "value_kinds",
                                          "text",      "weight", NULL };
    put(r, "{\"type\":\"row\",\"key\":");
    const char *problem = put_list(r, L, (lua_Integer)lua_rawlen(L, -1));
    return problem ? problem : put_fields(r, L, fields);
}

/* The facts are the first argument. */
static const char *put_map(struct recorder *r, lua_State *L)
{
    const char *problem = NULL;
    put(r, "{\"type\":\"map\"");
    if (lua_rawgeti(L, 2, 1) == LUA_TTABLE)
        put(r, ",\"key_length\":%zu", (size_t)lua_rawlen(L, -1));
    if (lua_getfield(L, 1, "reducer") == LUA_TTABLE) {
        lua_getfield(L, -1, "name");
        put(r, ",\"reducer\":\"%s\",\"parameters\":", lua_tostring(L, -1));
        lua_getfield(L, 1, "parameters");
        lua_getfield(L, -1, "n");
        lua_Integer count = lua_tointeger(L, -1);
        lua_pop(L, 1);
        problem = put_list(r, L, count);
    }
    lua_pushvalue(L, 1);
    return problem ? problem
                   : put_fields(r, L,
                                (const char *const[]){ "name", "is_counter", "is_regrouped",
                                                       "labels", "is_scratch", NULL });
}

static const char *put_line(struct recorder *r, lua_State *L,
                            const char *(*line)(struct recorder *, lua_State *))
{
    r->out = NULL;
    r->values = 0;
    const char *problem = line(r, L);
    r->out = r->output.file;
    r->values = 0;
    return problem ? problem : line(r, L);
}

/* (facts, rows). An error costs the recording, but not the run. */
static int write_map(lua_State *L)
{
    struct recorder *r = lua_touserdata(L, lua_upvalueindex(1));
    const char *problem = r->failure.fault ? NULL : put_line(r, L, put_map);
    for (lua_Integer i = 1; !r->failure.fault && !problem && lua_rawgeti(L, 2, i) == LUA_TTABLE;
         i++, lua_pop(L, 1))
        problem = put_line(r, L, put_row);
    if (problem) {
        lua_getfield(L, 1, "name");
        error_usage(&r->failure, NOWHERE, "@%s cannot be recorded, because it holds %s",
                    lua_isstring(L, -1) ? lua_tostring(L, -1) : "", problem);
        error_hint(&r->failure,
                   "keep only numbers, strings, stacks and tables of them in a reducer's state");
    }
    return 0;
}

int recorder_open(struct recorder **recorder, struct lua_view *view, const char *path,
                  struct kl_error *error)
{
    lua_State *L = view->script->L;
    const struct boot *boot = symbolizer_boot(view->source->symbolizer);
    struct recorder *r = *recorder = arena_new(view->arena, struct recorder);
    r->view = view;
    r->images.arena = r->frames.arena = view->arena;
    if (output_open(&r->output, path, error) ||
        script_require(view->script, EMBEDDED_PREFIX "ledger", error))
        return -1;
    lua_pushlightuserdata(L, r);
    lua_pushcclosure(L, write_map, 1);
    if (protected_call(L, 1, 1, error))
        return -1;
    lua_getfield(L, -1, "finish");
    r->finish = luaL_ref(L, LUA_REGISTRYINDEX);
    lua_pop(L, 1);

    FILE *out = r->output.file;
    fprintf(out, "{\"type\":\"kprobe-lua recording\",\"version\":%d", RECORDING_VERSION);
    put_string(out, ",\"arch\":", view->source->arch ? view->source->arch->name : NULL);
    put_string(out, ",\"release\":", boot->release);
    put_string(out, ",\"build_id\":", boot->build_id);
    put_string(out, ",\"reference\":", boot->reference);
    put_address(out, "reference_address", boot->reference_address);
    put_address(out, "text_size", boot->text_size);
    put_flag(out, "raw_stacks", view->source->options->raw_stacks);
    fputs("}\n", out);
    return 0;
}

int recorder_commit(struct recorder *recorder, const struct counters *counters,
                    struct run_facts run, bool is_incomplete, struct kl_error *error)
{
    struct recorder *r = recorder;
    struct lua_view *view = r->view;
    lua_rawgeti(view->script->L, LUA_REGISTRYINDEX, r->finish);
    if (view_call(view, 0, error))
        return -1;
    if (r->failure.fault) {
        *error = r->failure;
        return -1;
    }
    if (is_incomplete)
        fputs("{\"type\":\"incomplete\"}\n", r->output.file);
    format_write_json_summary_of(r->output.file, &counters->summary, &run);
    /* A script's finaliser may still print. */
    error_refused(&r->failure, "the recording is closed");
    return output_commit(&r->output, error);
}

void recorder_close(struct recorder *recorder)
{
    if (recorder)
        output_abandon(&recorder->output);
}
