#include "runtime/oneliner/translator.h"

#include <stdlib.h>

void translator_fail(struct translator *t, struct location where, const char *hint,
                     const char *format, ...)
{
    va_list args;
    va_start(args, format);
    error_set(t->error, KL_FAULT_MISTAKE, where, format, args);
    va_end(args);
    if (hint)
        error_hint(t->error, "%s", hint);
    longjmp(t->failed, 1);
}

void write_line(struct translator *t, struct location where, const char *format, ...)
{
    struct text *lua = &t->out->lua;
    text_printf(lua, "%*s", 2 * t->indent, "");
    va_list args;
    va_start(args, format);
    text_vprintf(lua, format, args);
    va_end(args);
    text_add(lua, "\n");
    vec_push(t->arena, &t->out->places, where);
}

static void write_helpers(struct translator *t)
{
    static const char *const helpers[HELPER_COUNT][2] = {
        [HELPER_DIVIDE] = { "-- Divides as C does, towards zero.",
                            "local function div(a, b) return (a - math.fmod(a, b)) // b end" },
        [HELPER_SHIFT] = { "-- Shifts right and keeps the sign.",
                           "local function sar(a, n) return a < 0 and ~(~a >> n) or a >> n end" },
    };
    for (int i = 0; i < HELPER_COUNT; i++)
        for (int line = 0; t->first_use[i].file && line < 3; line++)
            write_line(t, t->first_use[i], "%s", line < 2 ? helpers[i][line] : "");
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct binding *const *)a)->name, (*(struct binding *const *)b)->name);
}

/* Maps print in the order that they are declared in, and bpftrace prints them by name. */
static void write_program(struct translator *t)
{
    t->out->lua.length = t->out->places.count = 0;
    write_helpers(t);
    if (t->maps.count)
        qsort(t->maps.items, t->maps.count, sizeof(struct binding *), by_name);
    vec_each (map, &t->maps)
        write_line(t, (*map)->where, "local %s = map(\"%s\")", (*map)->lua_name, (*map)->name);
    vec_each (clause, &t->clauses) {
        if (t->out->places.count)
            write_line(t, clause->where, "%s", "");
        translate_clause(t, clause);
    }
}

static void give_default_probe(struct translator *t)
{
    const char *probe = t->request->default_probe;
    bool is_needed = false;
    vec_each (clause, &t->clauses) {
        if (!clause->probes.count) {
            vec_push(t->arena, &clause->probes,
                     probe                    ? probe
                     : t->request->reads_file ? "sample"
                                              : DEFAULT_PROBE);
            is_needed = true;
        }
    }
    if (probe && !is_needed)
        translator_fail(t, t->clauses.items[0].where,
                        "leave out --on, or this probe's name and braces",
                        "--on is for statements outside any probe, and there are none");
}

static void translate(struct translator *t)
{
    parse_program(t);
    give_default_probe(t);

    /* A probe can read a map that only a later one fills, so the types settle first. */
    t->is_typing = true;
    do {
        t->learnt_type = false;
        write_program(t);
    } while (t->learnt_type);
    t->is_typing = false;

    /* This pass finds which helpers the settled types need, and the next one writes them. */
    memset(t->first_use, 0, sizeof t->first_use);
    write_program(t);
    write_program(t);
}

int oneliner_translate(struct arena *arena, const struct oneliner_request *request,
                       struct translation *translation, struct kl_error *error)
{
    *translation = (struct translation){ .file = request->file, .lua.arena = arena };
    struct translator t = { .arena = arena,
                            .request = request,
                            .error = error,
                            .out = translation,
                            .at = request->source,
                            .line_start = request->source,
                            .line = 1 };
    if (setjmp(t.failed))
        return -1;
    translate(&t);
    return 0;
}
