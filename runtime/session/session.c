/* Opens a session's source and results, and closes all its parts. */
#include "runtime/session/session.h"

#include "runtime/source/live/live.h"
#include "runtime/source/perf/perf.h"

#include <unistd.h>

/* Whoever reads the output sees what there is, before we wait for more input. */
static void before_reading(void *context, uint64_t position, uint64_t size)
{
    struct session *session = context;
    struct results *results = &session->results;
    struct printer *printer = &results->printer;
    struct kl_error error;
    loop_print_if_asked(&session->loop);
    if (output_flush(&printer->output, &error))
        results_fail(results, &error);
    /* A line of progress would be mixed up with what the script prints meanwhile. */
    bool shares_terminal = printer->output.file == stdout && isatty(STDOUT_FILENO);
    if (!shares_terminal)
        printer_show_progress(printer, position, size);
}

static struct location locate(void *session, struct location where)
{
    return session_locate(session, where);
}

/* The one place that chooses among the sources. */
static struct source *new_source(struct session *session, const struct session_setting *given)
{
    struct source_setting setting = { .arena = given->arena,
                                      .options = given->options,
                                      .notices = given->notices,
                                      .symbolizer = given->symbolizer,
                                      .before_reading = before_reading,
                                      .context = session };
    return given->options->input ? perf_source_new(&setting)
                                 : live_source_new(&setting, given->kernel);
}

int session_open(struct session *session, const struct session_setting *setting,
                 struct kl_error *error)
{
    session->arena = setting->arena;
    session->options = setting->options;
    session->compiler_arena.escape = session->handler_arena.escape = setting->arena->escape;
    session->source = new_source(session, setting);
    results_init(&session->results, session->source, &session->script);
    session->results.printer.locate = locate;
    session->results.printer.context = session;
    if (printer_configure(&session->results.printer, error) ||
        session->source->run->configure(session->source, error) ||
        source_use_btf_file(session->source, error))
        return -1;
    return session->options->host ? session_open_script(session, error) : 0;
}

int session_reconfigure(struct session *session, struct kl_error *error)
{
    if (printer_configure(&session->results.printer, error) ||
        session->source->run->configure(session->source, error))
        return -1;
    return session_configure_script(session, error);
}

void session_close_script(struct session *session)
{
    script_close(&session->script);
}

void session_close(struct session *session)
{
    if (!session->source)
        return;
    loop_close(&session->loop);
    results_close(&session->results);
    session->source->run->close(session->source);
    arena_free(&session->handler_arena);
    arena_free(&session->compiler_arena);
}
