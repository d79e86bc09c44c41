/* Reads a program, translates it if it is a one-liner, and runs its top level. */
#include "runtime/session/session.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { LARGEST_SOURCE = 16 << 20 };

int session_configure_script(struct session *session, struct kl_error *error)
{
    if (session->options->command || session->options->command_line) {
        lua_pushinteger(session->script.L, session->source->command_pid);
        script_export(session->script.L, "cpid");
    }
    lua_pushinteger(session->script.L, sysconf(_SC_NPROCESSORS_ONLN));
    script_export(session->script.L, "ncpus");
    lua_pushstring(session->script.L, session->results.printer.format->name);
    script_export(session->script.L, "output_format");
    if (view_use_dialect(&session->results.view, error))
        return -1;
    return document_open(&session->results, error);
}

int session_open_script(struct session *session, struct kl_error *error)
{
    const struct kl_options *options = session->options;
    if (session->script.L)
        return 0;
    if (script_open(&session->script, session->arena, options->host, options->arguments, error) ||
        view_open(&session->results.view, error))
        return -1;
    return session_configure_script(session, error);
}

static bool is_reducer(void *context, const char *name)
{
    struct session *session = context;
    return script_find_reducer(&session->script, name) != NULL;
}

static bool is_shipped_reducer(void *context, const char *name)
{
    struct session *session = context;
    const struct reducer *reducer = script_find_reducer(&session->script, name);
    return reducer && starts_with(reducer->where.file, EMBEDDED_PREFIX);
}

/* Where several probes match, the first one stands for them. */
static int describe_probe(void *context, const char *spec, enum point_need need,
                          struct location where, struct attach_point *point, struct kl_error *error)
{
    struct session *session = context;
    attach_point_list points = { 0 };
    if (source_query(session->source, spec, where, &points, error))
        return -1;
    *point = points.items[0];
    /* Those that DWARF describes are its members, since each has its own types. */
    for (size_t i = 0; (point->type->is_in_user_space || point->is_from_dwarf) && i < points.count;
         i++)
        if (points.items[i].provider == point->provider &&
            points.items[i].is_from_dwarf == point->is_from_dwarf)
            points.items[point->member_count++] = points.items[i];
    point->members = point->member_count ? points.items : NULL;
    return source_provide(session->source, point, need, error);
}

/* Any error is left for the compiler to find. */
static int argument_fit(void *context, const char *spec, int argument)
{
    struct session *session = context;
    struct kl_error ignored;
    struct place place;
    attach_point_list points = { 0 };
    int fit = FIT_GUESS;
    if (has_wildcard(spec) || source_query(session->source, spec, NOWHERE, &points, &ignored))
        return FIT_GUESS;
    vec_each (point, &points) {
        if (source_locate_argument(session->source, point, argument, &place, &ignored) ||
            (point != points.items && place.fit != fit))
            return FIT_GUESS;
        fit = place.fit;
    }
    return fit;
}

static int translate(struct session *session, const char *name, const char *source,
                     struct kl_error *error)
{
    const struct kl_options *options = session->options;
    struct oneliner_request request = {
        .source = source,
        .file = name,
        .default_probe = options->default_probe,
        .source_default_probe = session->source->default_probe,
        .arguments = options->arguments,
        .dialect = options->dialect,
        .is_unsafe = options->is_unsafe,
        .has_command = options->command || options->command_line,
        .has_separate_spaces = session->source->arch && session->source->arch->has_separate_spaces,
        .types = session->source->types,
        .context = session,
        .is_reducer = is_reducer,
        .is_shipped_reducer = is_shipped_reducer,
        .describe_probe = describe_probe,
        .argument_fit = argument_fit,
    };
    struct translation translation;
    int status = oneliner_translate(session->arena, &request, &translation, error);
    vec_push(session->arena, &session->translations, translation);
    vec_each (warning, &translation.warnings)
        warnings_add(session->arena, &session->script.program.warnings, *warning);
    session->lua = translation.lua;
    return status;
}

static int load(struct session *session, enum kl_language language, const char *chunk_name,
                struct text source, struct kl_error *error)
{
    const char *name = chunk_name + 1, *start = text_string(&source);
    if (starts_with(start, "\xff\xfe") || starts_with(start, "\xfe\xff")) {
        error_usage(error, (struct location){ .file = name }, "this file is in UTF-16");
        return error_hint(error, "save it as UTF-8");
    }
    if (language == KL_LANGUAGE_ONELINER && strlen(start) != source.length)
        return error_usage(error, (struct location){ .file = name },
                           "this is not a text file: it holds a zero byte");
    start += byte_order_mark_length(start);
    if (starts_with(start, "#!"))
        start += strcspn(start, "\r\n");

    if (session_open_script(session, error))
        return -1;
    session->program_name = session->results.document.program_name = name;
    session->lua = (struct text){ .arena = session->arena };
    text_append(&session->lua, start, source.length - (size_t)(start - text_string(&source)));
    if (language == KL_LANGUAGE_ONELINER && translate(session, name, session->lua.bytes, error))
        return -1;
    if (session->results.view.exit_status >= 0)
        return 0;
    if (script_load(&session->script, session->lua.bytes, session->lua.length, chunk_name,
                    &session->compiler_arena, error))
        return -1;
    return view_call(&session->results.view, 0, error);
}

int session_load_file(struct session *session, enum kl_language language, const char *path,
                      struct kl_error *error)
{
    struct text source = { .arena = session->arena };
    if (clashes_check_input(&session->results.printer.written, path, "a script", error))
        return -1;
    int problem = text_read_file(&source, AT_FDCWD, path, LARGEST_SOURCE);
    if (problem == EFBIG)
        return error_usage(error, (struct location){ .file = path },
                           "a script can be at most %d MiB", LARGEST_SOURCE >> 20);
    if (problem == ENOENT || problem == EISDIR) {
        error_usage(error, NOWHERE, "there is no file `%s`", path);
        return error_hint(error, "give a script's path, or a one-liner such as '@[stack]=count()'");
    }
    if (problem)
        return error_refused(error, "cannot read %s: %s", path, strerror(problem));
    return load(session, language, arena_printf(session->arena, "@%s", path), source, error);
}

int session_load_text(struct session *session, enum kl_language language, const char *text,
                      struct kl_error *error)
{
    struct text source = { .arena = session->arena };
    text_add(&source, text);
    return load(session, language, language == KL_LANGUAGE_LUA ? "=<command line>" : "=<one-liner>",
                source, error);
}

int session_load_tool(struct session *session, const struct kl_tool *tool, struct kl_error *error)
{
    struct text source = { .arena = session->arena };
    text_add(&source, tool->source);
    return load(session, KL_LANGUAGE_LUA, arena_printf(session->arena, "=tool %s", tool->name),
                source, error);
}

struct location session_locate(const struct session *session, struct location where)
{
    vec_each (translation, &session->translations)
        where = translation_locate(translation, where);
    return where;
}

void session_place_error(const struct session *session, struct kl_error *error)
{
    vec_each (translation, &session->translations)
        translation_place_error(translation, error);
}
