/* The script's top level: its declarations, and then a handler or a hook for each clause. */
#include "runtime/oneliner/write/writer.h"

#include <inttypes.h>
#include <stdlib.h>

static void write_blank_line(struct writer *w, struct location where)
{
    write_line(w, where, "%s", "");
}

static void write_definitions(struct writer *w)
{
    const definition_list *lines = &w->program->definitions;
    if (!lines->count)
        return;
    struct location where = lines->items[0].where;
    write_line(w, where, "cdef [[");
    vec_each (line, lines)
        write_line(w, line->where, "%s", line->text);
    write_line(w, where, "]]");
}

static bool holds_string(struct type type)
{
    for (size_t i = 0; i < type.part_count; i++)
        if (holds_string(type.parts[i]))
            return true;
    return type.kind == TYPE_STRING;
}

static const char *map_options(struct writer *w, const struct binding *map)
{
    struct text options = { .arena = w->arena };
    uint64_t max_keys = map->max_keys ? map->max_keys : w->program->settings.max_keys;
    if (max_keys)
        text_printf(&options, "max_keys = %" PRIu64, max_keys);
    if (map->is_scratch && w->program->maps.count > 1)
        list_add(&options, "export = false");
    if (map->evicts)
        list_add(&options, "evict = true");
    if (map->needs_shape && holds_string(map->key))
        list_add(&options, arena_printf(w->arena, "key = %s", shape_of(w, map->key)));
    if (map->needs_shape && (map->type.kind == TYPE_STRING || map->type.kind == TYPE_TUPLE))
        list_add(&options, arena_printf(w->arena, "value = %s", shape_of(w, map->type)));
    return options.length ? arena_printf(w->arena, ", { %s }", options.bytes) : "";
}

/* `@m` comes before ply's `m`, which is another map. */
static int by_name(const void *left, const void *right)
{
    const struct binding *a = *(struct binding *const *)left, *b = *(struct binding *const *)right;
    int order = strcmp(a->name, b->name);
    return order != 0 ? order : strcmp(b->prefix, a->prefix);
}

static const char *string_or_nil(struct writer *w, const char *string)
{
    return string ? code_string(w, string).text : "nil";
}

static void write_layouts(struct writer *w, const struct binding *map)
{
    if (map->key_layout || map->value_layout)
        write_line(w, map->where, DIALECT_MODULE ".lay_out(%s, %s, %s)", name_of(w, map),
                   string_or_nil(w, map->key_layout), string_or_nil(w, map->value_layout));
    if (w->program->dialect == KL_DIALECT_PLY && !*map->prefix)
        write_line(w, map->where, DIALECT_MODULE ".drop_sign(%s)", name_of(w, map));
}

static void write_dialect(struct writer *w)
{
    const struct settings *settings = &w->program->settings;
    struct location where = w->program->clauses.items[0].where;
    if (w->program->dialect == KL_DIALECT_OWN)
        return;
    write_line(w, where, "local " DIALECT_MODULE " = require \"" EMBEDDED_PREFIX "dialects.%s\"",
               w->program->dialect == KL_DIALECT_PLY ? "ply" : "bpftrace");
    if (w->program->dialect == KL_DIALECT_BPFTRACE)
        write_line(w, where, DIALECT_MODULE ".mark_cuts(%" PRIu64 ", %s)", settings->max_string,
                   code_string(w, settings->cut_mark ? settings->cut_mark : "..").text);
}

/* Maps print in the order that they are declared in, and bpftrace prints them by name. */
static void write_maps(struct writer *w)
{
    size_t count = w->program->maps.count;
    struct binding **maps = arena_copy(w->arena, w->program->maps.items, count * sizeof *maps);
    qsort(maps, count, sizeof *maps, by_name);
    for (size_t i = 0; i < count; i++) {
        const struct binding *map = maps[i];
        bool repeats_name = i > 0 && same_string(maps[i - 1]->name, map->name);
        write_line(w, map->where, "%s%s = map(\"%s%s\"%s)", declarer_of(map), name_of(w, map),
                   map->name, repeats_name ? "'" : "", map_options(w, map));
        write_layouts(w, map);
    }
}

static void write_declarations(struct writer *w)
{
    const struct typed_program *program = w->program;
    write_dialect(w);
    write_definitions(w);
    if (program->macros.count || program->maps.count)
        write_blank_line(w, program->globals.items[0]->where);
    if (any_in_table(&program->globals))
        write_line(w, program->globals.items[0]->where, "local " GLOBALS_TABLE " = {}");
    vec_each (macro, &program->macros)
        write_line(w, (*macro)->where, "%s%s = %s", declarer_of(*macro), name_of(w, *macro),
                   write_expression(w, (*macro)->value).text);
    write_maps(w);
}

/* The call that declares a handler, up to its last argument. */
static const char *probe_call(struct writer *w, const struct typed_clause *clause)
{
    const char *missing = w->program->settings.missing_probes;
    struct text specs = { .arena = w->arena }, options = { .arena = w->arena };
    vec_each (spec, &clause->specs)
        list_add(&specs, code_string(w, *spec).text);
    if (clause->sees_all_tasks)
        list_add(&options, "all = true");
    if (clause->reads_memory)
        list_add(&options, "lenient = true");
    if (clause->rounds >= LOOP_CAP)
        list_add(&options, arena_printf(w->arena, "rounds = %" PRId64, clause->rounds + 1));
    if (missing && (clause->specs.count > 1 || w->program->dialect == KL_DIALECT_BPFTRACE))
        list_add(&options, arena_printf(w->arena, "missing = \"%s\"", missing));

    struct text call = { .arena = w->arena };
    if (clause->specs.count > 1)
        text_printf(&call, "probe({ %s }, ", specs.bytes);
    else
        text_printf(&call, "probe(%s, ", specs.bytes);
    if (options.length)
        text_printf(&call, "{ %s }, ", options.bytes);
    return call.bytes;
}

static const char *as_seconds(struct writer *w, uint64_t ns)
{
    const uint64_t second = 1000000000;
    uint64_t fraction = ns % second;
    if (fraction == 0)
        return arena_printf(w->arena, "%" PRIu64, ns / second);
    int digits = 9;
    for (; fraction % 10 == 0; fraction /= 10)
        digits--;
    return arena_printf(w->arena, "%" PRIu64 ".%0*" PRIu64, ns / second, digits, fraction);
}

/* The call that declares a hook, up to its last argument. */
static const char *hook_call(struct writer *w, const struct hook *hook)
{
    if (hook->trigger == AT_BEGIN)
        return "begin(";
    if (hook->trigger == AT_END)
        return "finish(";
    assert(hook->trigger == AT_INTERVALS);
    return arena_printf(w->arena, "every(%s, ", as_seconds(w, hook->period_ns));
}

static line_list write_body(struct writer *w, const struct typed_clause *clause)
{
    line_list body = { 0 }, *out = w->out;
    w->out = &body;
    w->in_user_space = clause->is_hook;
    w->has_variables_table = any_in_table(&clause->variables);
    if (w->has_variables_table)
        write_line(w, clause->where, "  local " VARIABLES_TABLE " = {}");
    write_block(w, clause->declarations);
    if (clause->predicate) {
        w->indent++;
        write_line(w, clause->predicate_where, "if %s then",
                   write_expression(w, clause->predicate).text);
        write_block(w, clause->body);
        write_line(w, clause->where, "end");
        w->indent--;
    } else {
        write_block(w, clause->body);
    }
    w->out = out;
    return body;
}

static void write_clause(struct writer *w, const struct typed_clause *clause)
{
    struct location where = clause->where;
    const char *event = clause->reads_event ? "e" : "";
    w->streams = (line_list){ 0 };
    w->program->types->scope = clause->scope;
    line_list body = write_body(w, clause);
    w->program->types->scope = NULL;
    write_blank_line(w, where);
    write_lines(w, &w->streams);
    if (clause->function) {
        const char *name = name_of(w, clause->function);
        write_line(w, where, "%sfunction %s(%s)", declarer_of(clause->function), name, event);
        write_lines(w, &body);
        write_line(w, where, "end");
        vec_each (hook, &clause->hooks)
            write_line(w, where, "%s%s)", hook_call(w, hook), name);
        return;
    }
    const char *call = clause->is_hook ? hook_call(w, clause->hooks.items) : probe_call(w, clause);
    write_line(w, where, "%sfunction(%s)", call, event);
    write_lines(w, &body);
    write_line(w, where, "end)");
}

/* An empty map is not printed at the end. */
static void write_hiding_of_maps(struct writer *w)
{
    const struct typed_program *program = w->program;
    if (!program->settings.hides_maps || !program->maps.count)
        return;
    struct location where = program->settings.where;
    write_blank_line(w, where);
    /* A hook would count as a probe there. */
    if (program->dialect == KL_DIALECT_BPFTRACE) {
        write_line(w, where, DIALECT_MODULE ".print_no_maps()");
        return;
    }
    write_line(w, where, "finish(function()");
    vec_each (map, &program->maps)
        write_line(w, where, "  clear(%s)", name_of(w, *map));
    write_line(w, where, "end)");
}

static void join_lines(struct writer *w, const line_list *lines, struct text *lua,
                       location_list *places)
{
    vec_each (line, lines) {
        if (!*line->text && places->count == 0)
            continue;
        struct text named = { .arena = w->arena };
        append_with_names(w, &named, line->text);
        /* A block that gives a value has lines of its own. */
        for (const char *at = text_string(&named); at;
             at = strchr(at, '\n') ? strchr(at, '\n') + 1 : NULL) {
            text_printf(lua, "%*s%.*s\n", 2 * line->indent, "", (int)strcspn(at, "\n"), at);
            vec_push(w->arena, places, line->where);
        }
    }
}

void write_program(struct arena *arena, const struct typed_program *program, struct text *lua,
                   location_list *places)
{
    line_list clauses = { 0 }, all = { 0 };
    struct writer writer = {
        .arena = arena,
        .program = program,
        .placeholders = arena_array(arena, const char *, program->binding_count),
        .names = arena_array(arena, const char *, program->binding_count),
        .bindings = arena_array(arena, const struct binding *, program->binding_count),
        .is_exposed = arena_array(arena, bool, program->binding_count),
        .out = &clauses,
    };
    vec_each (clause, &program->clauses)
        write_clause(&writer, clause);
    write_hiding_of_maps(&writer);
    choose_names(&writer, &clauses);

    writer.out = &all;
    write_declarations(&writer);
    write_lines(&writer, &clauses);
    join_lines(&writer, &all, lua, places);
}
