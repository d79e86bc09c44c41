/* Where the output is one document: a format that needs all its maps at once, or a file that
 * --every rewrites. lua/kprobe/document.lua adds up what the script prints, and gives the tables.
 */
#include "plugin/format/format.h"
#include "runtime/results/results.h"

#include <sys/utsname.h>
#include <unistd.h>

int document_open(struct results *results, struct kl_error *error)
{
    if (!printer_writes_document(&results->printer))
        return 0;
    if (script_require(results->view.script, EMBEDDED_PREFIX "document", error))
        return -1;
    results->document.gather = luaL_ref(results->view.script->L, LUA_REGISTRYINDEX);
    return 0;
}

int document_prepare(struct results *results, struct kl_error *error)
{
    const struct printer *printer = &results->printer;
    const char *module = NULL;
    /* A recording must have the states that every other run has. */
    if (printer->format == &format_prometheus && !printer->options->record_path)
        module = EMBEDDED_PREFIX "metrics";
    else if (printer->format == &format_timeline)
        module = EMBEDDED_PREFIX "timeline";
    if (!module || !printer_writes_document(printer))
        return 0;
    if (script_require(results->view.script, module, error))
        return -1;
    lua_pop(results->view.script->L, 1);
    return 0;
}

/* What was traced, as its user would say it. */
static const char *title_of(struct results *results)
{
    const struct kl_options *options = results->printer.options;
    struct text title = { .arena = &results->printer.document_arena };
    for (char *const *word = options->command; word && *word; word++)
        text_printf(&title, "%s%s", title.length ? " " : "", *word);
    struct selection selection = selection_of(title.arena, options);
    const char *cgroup = selection.cgroups.count == 1 ? selection.cgroups.items[0] : NULL;
    bool is_only_cgroup = cgroup && !selection.ids.count && !selection.comms.count;
    if (!title.length && !is_only_cgroup && !selection_is_empty(&selection))
        text_add(&title, selection_describe(&selection, title.arena));
    const char *const choices[] = { results->document.title, title.bytes, options->command_line,
                                    options->input, cgroup };
    for (size_t i = 0; i < ARRAY_LENGTH(choices); i++)
        if (choices[i])
            return choices[i];
    return results->document.program_name && *results->document.program_name != '<'
               ? results->document.program_name
               : "the whole system";
}

/* 0 unless all of the program's events are samples of one period. */
static uint64_t period_of(const struct image *image)
{
    uint64_t period = 0;
    vec_each (program, &image->programs) {
        const struct attach_point *point = program->point;
        if (point->probe->is_internal || point->trigger != ON_EVENT)
            continue;
        if (point->type->id != PROBE_PROFILE || (period && period != point->sample_period))
            return 0;
        period = point->sample_period;
    }
    return period;
}

struct run_facts document_run_facts(struct results *results)
{
    const struct source *source = results->view.source;
    uint64_t start = results->document.start_time;
    struct utsname system;
    if (!start)
        return results->document.run;
    struct run_facts run = { .command = title_of(results),
                             .duration_ns = source->target->now(source) - start };
    if (source->options->input || uname(&system))
        return run;
    run.host = arena_strdup(&results->printer.document_arena, system.nodename);
    run.date_ns = view_wall_time(&results->view) - run.duration_ns;
    run.period_ns = period_of(source->backend->image);
    return run;
}

static const char *stem_of(struct arena *arena, const char *path)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path,
               *dot = strrchr(name, '.');
    return arena_strndup(arena, name, dot ? (size_t)(dot - name) : strlen(name));
}

static int write_tables(struct results *results, FILE *out, const struct counters *counters,
                        bool is_last)
{
    const struct kl_format *format = results->printer.format;
    const char *path = results->printer.options->output_path;
    const struct source *source = results->view.source;
    struct run_facts run = document_run_facts(results);
    struct kl_document document = {
        .tables = results->printer.document_tables.items,
        .table_count = results->printer.document_tables.count,
        .summary = &counters->summary,
        .title = title_of(results),
        .name = path && !starts_with(path, "/dev/")
                    ? stem_of(&results->printer.document_arena, path)
                    : NULL,
        .duration_ns = run.duration_ns,
        .notice = is_last ? source->notices->say : NULL,
        .context = source->notices->context,
    };
    const struct kl_options *options = results->printer.options;
    struct whole_document whole = { document,
                                    run,
                                    options->top,
                                    options->sorts_by_key,
                                    options->normalizes,
                                    results->printer.spans };
    if (printer_shows_live_view(&results->printer) && isatty(STDOUT_FILENO))
        fputs("\33[H\33[2J", out);
    if (format->write_document)
        return format->write_document(out, &whole.base);
    results->printer.time_ns = view_wall_time(&results->view);
    vec_each (table, &results->printer.document_tables)
        printer_write_table(&results->printer, out, table);
    /* In a stream, the summary comes once and last. */
    if (format->write_summary && (is_last || !printer_shows_live_view(&results->printer)))
        format->write_summary(out, &counters->summary);
    return 0;
}

int document_write(struct results *results, FILE *out, const struct counters *counters,
                   bool is_last, struct kl_error *error)
{
    lua_State *L = results->view.script->L;
    lua_rawgeti(L, LUA_REGISTRYINDEX, results->document.gather);
    lua_newtable(L);
    lua_Integer count = 0;
    vec_each (map, &results->view.script->program.maps) {
        if (is_last || !(*map)->name)
            continue;
        lua_rawgeti(L, LUA_REGISTRYINDEX, (*map)->object);
        lua_rawseti(L, -2, ++count);
    }
    int status = view_call(&results->view, 1, error);
    if (write_tables(results, out, counters, is_last))
        status = error_out_of_memory(error);
    arena_free(&results->printer.document_arena);
    memset(&results->printer.document_tables, 0, sizeof results->printer.document_tables);
    return status;
}

int document_rewrite(struct results *results, struct kl_error *error)
{
    struct arena arena = view_arena(&results->view);
    struct output output;
    struct counters counters = losses_so_far(results, &arena);
    messages_consume(results, ONE_RINGFUL);
    bool fails = output_open(&output, results->printer.options->output_path, error) ||
                 document_write(results, output.file, &counters, false, error) ||
                 output_commit(&output, error);
    output_abandon(&output);
    arena_free(&arena);
    return fails ? -1 : 0;
}
