/* Reads a recording's lines, and hands its maps and rows to lua/kprobe/report.lua. */
#include "plugin/registry.h"
#include "plugin/stack/places.h"
#include "runtime/base/decompress.h"
#include "runtime/base/library.h"
#include "runtime/model/reducer.h"
#include "runtime/results/lua/stacks.h"
#include "runtime/results/recording/reading.h"
#include "runtime/source/perf/reader/perf.h"

#ifdef HAVE_JANSSON_H
#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

/* clang-format off */
#define JANSSON_FUNCTIONS(X)                                                                       \
    X(json_loadb) X(json_delete) X(json_object_get) X(json_array_get) X(json_array_size)           \
    X(json_string_value) X(json_string_length) X(json_integer_value)
/* clang-format on */
LIBRARY(jansson, "libjansson.so.4", JANSSON_FUNCTIONS)

static const char magic[] = "{\"type\":\"kprobe-lua recording\"";

struct parser {
    struct reading *reading;
    struct lua_view *view;
    lua_State *L;
    FILE *file;
    char *line;
    size_t room;
    int number;
    json_t *object;
    bool scans, has_ended;
    lua_Integer key_length; /* -1 where no row can come */
};

static _Noreturn void damaged(const struct parser *p, const char *what)
{
    struct kl_error error;
    error_refused(&error, "this recording is %s", what);
    error_hint(&error, "copy it again");
    error_place(&error, (struct location){ .file = p->reading->path, .line = p->number });
    raise_in_lua(p->L, &error);
    abort();
}

static _Noreturn void lack_memory(const struct parser *p)
{
    struct kl_error error;
    error_out_of_memory(&error);
    raise_in_lua(p->L, &error);
    abort();
}

static void require(const struct parser *p, bool holds)
{
    if (!holds)
        damaged(p, "damaged");
}

static const json_t *field(const json_t *object, const char *name)
{
    return jansson.json_object_get(object, name);
}

static bool flag(const struct parser *p, const char *name)
{
    return json_is_true(field(p->object, name));
}

static lua_Integer integer(const struct parser *p, const json_t *value, lua_Integer least,
                           lua_Integer most)
{
    lua_Integer number = jansson.json_integer_value(value);
    require(p, json_is_integer(value) && number >= least && number <= most);
    return number;
}

/* The text \xNN stands for a byte. */
static const char *push_string(const struct parser *p, const json_t *value)
{
    require(p, json_is_string(value));
    const char *at = jansson.json_string_value(value),
               *end = at + jansson.json_string_length(value);
    luaL_Buffer bytes;
    luaL_buffinit(p->L, &bytes);
    for (; at < end; at++) {
        bool is_byte = starts_with(at, "\\x") && isxdigit((unsigned char)at[2]) &&
                       isxdigit((unsigned char)at[3]);
        luaL_addchar(&bytes,
                     is_byte ? (char)strtol((char[]){ at[2], at[3], '\0' }, NULL, 16) : *at);
        at += is_byte ? 3 : 0;
    }
    luaL_pushresult(&bytes);
    return lua_tostring(p->L, -1);
}

/* Interned, or NULL. */
static const char *name_in(const struct parser *p, const json_t *object, const char *key)
{
    const json_t *value = field(object, key);
    const char *string =
        value ? symbolizer_string(p->view->source->symbolizer, push_string(p, value)) : NULL;
    lua_pop(p->L, value != NULL);
    return string;
}

static const char *name(const struct parser *p, const char *key)
{
    return name_in(p, p->object, key);
}

/* Large ones are strings. */
static uint64_t word(const struct parser *p, const json_t *object, const char *key)
{
    const json_t *value = field(object, key);
    if (json_is_string(value))
        return strtoull(jansson.json_string_value(value), NULL, 0);
    return value && !json_is_null(value) ? (uint64_t)integer(p, value, 0, INT64_MAX) : 0;
}

static void push_value(const struct parser *p, const json_t *value, int depth);

static void push_table(const struct parser *p, const json_t *pairs, const json_t *array, int depth)
{
    lua_State *L = p->L;
    lua_Integer length = array ? integer(p, jansson.json_array_get(array, 0), 1, LONGEST_ARRAY) : 0;
    if (array)
        reducer_push_array(L, (unsigned)length,
                           (unsigned)integer(p, jansson.json_array_get(array, 1), 1, 8));
    else
        lua_newtable(L);
    require(p, json_is_array(pairs));
    for (size_t i = 0; i < jansson.json_array_size(pairs); i += 2) {
        if (array) {
            integer(p, jansson.json_array_get(pairs, i), 1, length);
            integer(p, jansson.json_array_get(pairs, i + 1), INT64_MIN, INT64_MAX);
        }
        push_value(p, jansson.json_array_get(pairs, i), depth + 1);
        require(p, !lua_isnil(L, -1) && lua_rawequal(L, -1, -1));
        push_value(p, jansson.json_array_get(pairs, i + 1), depth + 1);
        lua_rawset(L, -3);
    }
}

static void push_value(const struct parser *p, const json_t *value, int depth)
{
    const struct reading *reading = p->reading;
    lua_State *L = p->L;
    require(p, value && depth <= DEEPEST_VALUE + 1 && lua_checkstack(L, LUA_MINSTACK));
    if (json_is_string(value))
        push_string(p, value);
    else if (json_is_integer(value))
        lua_pushinteger(L, jansson.json_integer_value(value));
    else if (json_is_boolean(value))
        lua_pushboolean(L, json_is_true(value));
    else if (json_is_null(value))
        lua_pushnil(L);
    else if (json_is_string(field(value, "float")))
        lua_pushnumber(L, strtod(jansson.json_string_value(field(value, "float")), NULL));
    else if (field(value, "stack"))
        (depth ? stack_push_list : stack_push_handle)(
            L, reading->stacks.items[integer(p, field(value, "stack"), 0,
                                             (lua_Integer)reading->stacks.count - 1)]);
    else
        push_table(p, field(value, "table"), field(value, "array"), depth);
}

static lua_Integer push_list(const struct parser *p, const json_t *list)
{
    size_t count = jansson.json_array_size(list);
    lua_newtable(p->L);
    for (size_t i = 0; i < count; i++) {
        push_value(p, jansson.json_array_get(list, i), 0);
        lua_rawseti(p->L, -2, (lua_Integer)i + 1);
    }
    return (lua_Integer)count;
}

/* Copies a field to the table on top of the stack. Gives its type. */
static int copy_field(const struct parser *p, const char *key)
{
    if (!field(p->object, key))
        return LUA_TNIL;
    push_value(p, field(p->object, key), 0);
    int type = lua_type(p->L, -1);
    lua_setfield(p->L, -2, key);
    return type;
}

static void copy_optional(const struct parser *p, const char *key, int wanted)
{
    int type = copy_field(p, key);
    require(p, type == LUA_TNIL || type == wanted);
}

static void read_header(struct parser *p)
{
    struct reading *reading = p->reading;
    struct kl_error error;
    lua_Integer version = integer(p, field(p->object, "version"), 1, INT32_MAX);
    if (version > RECORDING_VERSION) {
        error_refused(&error, "%s is a recording of version %d, and this kprobe-lua reads up to %d",
                      reading->path, (int)version, RECORDING_VERSION);
        error_hint(&error, "use a newer kprobe-lua");
        raise_in_lua(p->L, &error);
    }
    reading->arch = name(p, "arch") ? registry_arch(name(p, "arch")) : NULL;
    reading->has_raw_stacks = flag(p, "raw_stacks");
    struct boot boot = { .release = name(p, "release"),
                         .build_id = name(p, "build_id"),
                         .reference = name(p, "reference"),
                         .text_size = word(p, p->object, "text_size") };
    boot.reference_address = boot.reference ? word(p, p->object, "reference_address") : 0;
    if (p->scans)
        reading->boot = boot;
}

static void read_image(struct parser *p)
{
    struct reading *reading = p->reading;
    struct arena *arena = p->view->arena;
    struct recorded_image image = { name(p, "module"), name(p, "build_id"), flag(p, "user") };
    struct boot_module place = { .name = image.module,
                                 .build_id = image.build_id,
                                 .start = word(p, p->object, "start") };
    if (!p->scans)
        return;
    if (image.module && !image.is_in_user_space)
        vec_push(arena, &reading->boot.modules, arena_copy(arena, &place, sizeof place));
    /* A given file matches even if the frames of its program have all that it could add. */
    if (image.build_id && image.is_in_user_space)
        given_find_build(&symbolizer_debug_search(p->view->source->symbolizer)->given, arena,
                         image.build_id, &(candidate_list){ 0 });
    vec_push(arena, &reading->images, image);
    reading_note_build(reading, &image);
}

static const struct recorded_image *image_of(const struct parser *p)
{
    return &p->reading->images.items[integer(p, field(p->object, "image"), 0,
                                             (lua_Integer)p->reading->images.count - 1)];
}

static void read_frame(struct parser *p)
{
    const struct recorded_image *image = image_of(p);
    struct kl_frame frame = { .addr = word(p, p->object, "addr"),
                              .symbol = name(p, "symbol"),
                              .module = image->module,
                              .offset = word(p, p->object, "offset"),
                              .build_id = image->build_id,
                              .file = name(p, "file"),
                              .line = (uint32_t)word(p, p->object, "line"),
                              .follows_call = flag(p, "call"),
                              .is_inlined = flag(p, "inlined"),
                              .lacks_offset = flag(p, "inlined") || flag(p, "lacks_offset") };
    struct frame_place place = { .address = word(p, p->object, "file_addr"),
                                 .function = word(p, p->object, "function_addr"),
                                 .has_address = field(p->object, "file_addr") != NULL,
                                 .has_function = field(p->object, "function_addr") != NULL };
    symbolizer_note_place(p->view->source->symbolizer, &frame, place);
    vec_push(p->view->arena, &p->reading->frames, frame);
}

static void read_stack(struct parser *p)
{
    struct reading *reading = p->reading;
    const json_t *numbers = field(p->object, "frames");
    enum stack_origin origin =
        (enum stack_origin)integer(p, field(p->object, "origin"), 0, STACK_IN_USER_SPACE);
    struct kl_stack stack = { .depth = jansson.json_array_size(numbers),
                              .truncated = flag(p, "truncated"),
                              .user = flag(p, "user"),
                              .error = name(p, "error"),
                              .reason = name(p, "reason") };
    require(p, !stack.error == !stack.reason);
    struct kl_frame *frames = lua_newuserdatauv(p->L, stack.depth * sizeof *frames, 0);
    for (size_t i = 0; i < stack.depth; i++)
        frames[i] = reading->frames.items[integer(p, jansson.json_array_get(numbers, i), 0,
                                                  (lua_Integer)reading->frames.count - 1)];
    stack.frames = frames;
    stack.in_user_space = origin == STACK_IN_USER_SPACE && stack.depth;
    vec_push(p->view->arena, &reading->stacks, reading_adopt_stack(reading, stack, origin));
}

static void read_map(struct parser *p)
{
    lua_State *L = p->L;
    const json_t *key_length = field(p->object, "key_length");
    p->key_length = key_length ? integer(p, key_length, 0, INT16_MAX) : -1;
    lua_getfield(L, 2, "map");
    lua_newtable(L);
    copy_field(p, "key_length");
    copy_optional(p, "name", LUA_TSTRING);
    copy_optional(p, "reducer", LUA_TSTRING);
    copy_optional(p, "is_counter", LUA_TBOOLEAN);
    copy_optional(p, "is_regrouped", LUA_TBOOLEAN);
    copy_optional(p, "is_scratch", LUA_TBOOLEAN);
    copy_optional(p, "labels", LUA_TTABLE);
    lua_Integer count = push_list(p, field(p->object, "parameters"));
    require(p, count <= UINT8_MAX);
    lua_pushinteger(L, count);
    lua_setfield(L, -2, "n");
    lua_setfield(L, -2, "parameters");
    lua_pushstring(L, p->reading->path);
    lua_pushboolean(L, p->reading->is_base);
    lua_call(L, 3, 0);
}

static void read_row(struct parser *p)
{
    lua_State *L = p->L;
    lua_getfield(L, 2, "row");
    require(p, push_list(p, field(p->object, "key")) == p->key_length);
    for (lua_Integer i = 1; i <= p->key_length; i++, lua_pop(L, 1))
        require(p, lua_rawgeti(L, -1, i) != LUA_TNIL && !lua_istable(L, -1));
    copy_field(p, "state");
    copy_field(p, "value");
    copy_optional(p, "key_kinds", LUA_TSTRING);
    copy_optional(p, "value_kinds", LUA_TSTRING);
    copy_optional(p, "text", LUA_TSTRING);
    copy_optional(p, "weight", LUA_TNUMBER);
    lua_call(L, 1, 0);
}

static void read_incomplete(struct parser *p)
{
    p->reading->is_incomplete = true;
}

static void read_summary(struct parser *p)
{
    const json_t *lost = field(p->object, "lost"), *stacks = field(p->object, "stacks");
    struct counters *counters = &p->reading->counters;
    counters->summary = (struct kl_summary){
        { word(p, lost, "map_full"), word(p, lost, "stream"), word(p, lost, "busy"),
          word(p, lost, "error"), word(p, lost, "missed"), !json_is_null(field(lost, "missed")) },
        { word(p, stacks, "failed"), word(p, stacks, "cached"), word(p, stacks, "kernel"),
          word(p, stacks, "mismatch") },
    };
    counters->user_stacks.complete = word(p, stacks, "user_complete");
    counters->user_stacks.truncated = word(p, stacks, "user_truncated");
    counters->user_stacks.mismatch = word(p, stacks, "user_mismatch");
    const json_t *run = field(p->object, "run");
    p->reading->run = (struct run_facts){ name_in(p, run, "command"), name_in(p, run, "host"),
                                          word(p, run, "date_ns"), word(p, run, "duration_ns"),
                                          word(p, run, "period_ns") };
    p->has_ended = true;
}

static void read_line(struct parser *p, size_t length)
{
    static const struct {
        const char *type;
        void (*read)(struct parser *p);
    } kinds[] = { { "kprobe-lua recording", read_header },
                  { "image", read_image },
                  { "frame", read_frame },
                  { "stack", read_stack },
                  { "map", read_map },
                  { "row", read_row },
                  { "incomplete", read_incomplete },
                  { "summary", read_summary } };
    if (p->object)
        jansson.json_delete(p->object);
    p->object = NULL;
    /* jansson goes on after a failed allocation, and may then drop characters. */
    errno = 0;
    p->object = jansson.json_loadb(p->line, length, JSON_ALLOW_NUL, NULL);
    if (errno == ENOMEM)
        lack_memory(p);
    if (!p->object)
        damaged(p, feof(p->file) ? "cut short" : "damaged");
    if (p->number > 1 && starts_with(p->line, magic))
        damaged(p, "followed by another; give each as a file of its own");
    const char *type = jansson.json_string_value(field(p->object, "type"));
    size_t kind = 0;
    while (type && kind < ARRAY_LENGTH(kinds) && !same_string(type, kinds[kind].type))
        kind++;
    require(p,
            !p->has_ended && type && kind < ARRAY_LENGTH(kinds) && (kind == 0) == (p->number == 1));
    /* The first pass needs only the first two kinds. */
    if (!p->scans || kind < 2)
        kinds[kind].read(p);
}

static bool is_bulk(const char *line)
{
    return starts_with(line, "{\"type\":\"row\"") || starts_with(line, "{\"type\":\"frame\"") ||
           starts_with(line, "{\"type\":\"stack\"");
}

/* (parser, report) */
static int read_lines(lua_State *L)
{
    struct parser *p = lua_touserdata(L, 1);
    for (ssize_t length; (length = getline(&p->line, &p->room, p->file)) > 0; lua_settop(L, 2)) {
        p->number++;
        if (p->line[strspn(p->line, " \t\r\n")] && !(p->scans && is_bulk(p->line)))
            read_line(p, (size_t)length);
    }
    if (!feof(p->file) && errno == ENOMEM)
        lack_memory(p);
    if (!p->scans && !p->has_ended)
        damaged(p, "cut short");
    return 0;
}

/* Goes to the file's start, past a byte order mark. */
static bool has_magic(const struct reading *reading)
{
    char head[sizeof magic + 3] = "";
    bool is_read = pread(reading->fd, head, sizeof head - 1, 0) > 0;
    lseek(reading->fd, (off_t)byte_order_mark_length(head), SEEK_SET);
    return is_read && starts_with(head + byte_order_mark_length(head), magic);
}

/* Closes the file. */
static int read_other(struct reading *reading, FILE *file, bool scans, struct kl_error *error)
{
    bool is_perf = is_perf_file(reading->path);
    int status = is_perf || scans ? 0 : printed_read(reading, file, error);
    fclose(file);
    if (status || !(is_perf || reading->has_no_maps))
        return status;
    error_refused(error, "%s is not a recording, and has no maps that bpftrace or ply printed",
                  reading->path);
    return error_hint(
        error, is_perf ? "read a perf.data file with -i: kprobe-lua -i FILE '@[stack]=count()'"
                       : "make one with --record FILE, or save their output in UTF-8");
}

int recording_read(struct reading *reading, bool scans, struct kl_error *error)
{
    lua_State *L = reading->view->script->L;
    struct parser p = {
        .reading = reading, .view = reading->view, .L = L, .scans = scans, .key_length = -1
    };
    if (!load_jansson())
        return library_missing(error, "reading a recording", "libjansson");
    if (reading->fd < 0 && (reading->fd = decompress_file(reading->path, error)) < 0)
        return -1;
    bool is_recording = has_magic(reading);
    if (!(p.file = fdopen(dup(reading->fd), "r")))
        return error_out_of_memory(error);
    if (!is_recording)
        return read_other(reading, p.file, scans, error);
    lua_pushcfunction(L, read_lines);
    lua_pushlightuserdata(L, &p);
    lua_pushvalue(L, -3);
    int status = protected_call(L, 2, 0, error);
    if (status && starts_with(error->file, EMBEDDED_PREFIX))
        error_place(error, (struct location){ .file = reading->path, .line = p.number });
    if (p.object)
        jansson.json_delete(p.object);
    free(p.line);
    fclose(p.file);
    return status;
}

#else

int recording_read(struct reading *reading, bool scans, struct kl_error *error)
{
    (void)reading, (void)scans;
    return library_missing(error, "reading a recording", "libjansson");
}

#endif
