/* The library's entry points that take a tracer. Each hands its arguments to `enter`, which is the
 * one place that catches a failed allocation. */
#include "plugin/format/format.h"
#include "runtime/api/options.h"
#include "runtime/api/system.h"
#include "runtime/inspect/annotate.h"
#include "runtime/inspect/symbolize.h"
#include "runtime/results/recording/recording.h"
#include "runtime/session/session.h"

#include <stdlib.h>

struct kl_tracer {
    jmp_buf out_of_memory; /* all zeros between entry points */
    bool is_entered;
    struct arena arena;
    struct kl_options options;
    struct notices notices;
    struct kernel kernel;
    struct symbolizer *symbolizer;
    struct session session;
    struct annotation *annotation; /* NULL unless one was made */
};

/* The arguments of any entry point. */
struct call {
    const struct kl_options *options;
    enum kl_language language;
    const char *text, *path;
    char *const *paths;
    const struct kl_tool *tool;
    const struct kl_sample *sample;
    const struct kl_symbolize *request;
    struct kl_outcome *outcome;
    struct kl_system *system;
    int timeout_ms;
    bool is_verbose;
};

/* Gives -1 with the error filled in, or else what the entry point returns. */
typedef int entry_point(struct kl_tracer *tracer, const struct call *call, struct kl_error *error);

/* A host calls the API between our entry points, where there is no frame to jump back to. */
static int leave(struct kl_tracer *tracer, int result)
{
    memset(tracer->out_of_memory, 0, sizeof tracer->out_of_memory);
    tracer->is_entered = false;
    return result;
}

static int enter(struct kl_tracer *tracer, entry_point *body, const struct call *call,
                 struct kl_error *error)
{
    if (tracer->is_entered)
        return error_usage(error, NOWHERE, "a tracer cannot be called from its own callback");
    error->fault = KL_FAULT_NONE;
    if (call->outcome)
        *call->outcome = (struct kl_outcome){ .exit_status = -1 };
    tracer->is_entered = true;
    if (setjmp(tracer->out_of_memory))
        return leave(tracer, error_out_of_memory(error));
    int result = body(tracer, call, error);
    if (result < 0)
        blame_descriptors(error);
    if (result < 0 && error->file[0])
        session_place_error(&tracer->session, error);
    return leave(tracer, result);
}

static struct session_setting setting_of(struct kl_tracer *tracer)
{
    return (struct session_setting){ &tracer->arena, &tracer->options, &tracer->notices,
                                     tracer->symbolizer, &tracer->kernel };
}

static int take_options(struct kl_tracer *tracer, const struct kl_options *options,
                        struct kl_error *error)
{
    if (options_take(&tracer->options, options, error))
        return -1;
    tracer->notices = (struct notices){ tracer->options.notice, tracer->options.context };
    return 0;
}

static struct symbolizer_options symbolizer_options_of(const struct kl_options *options)
{
    return (struct symbolizer_options){ .symbols = options->symbols,
                                        .reference = options->reference,
                                        .reference_address = options->reference_address,
                                        .has_offset = options->has_offset,
                                        .offset = options->offset,
                                        .debuginfod = options->debuginfod,
                                        .lines = options->lines,
                                        .hex_offsets = options->hex_offsets,
                                        .no_interpreters = options->no_interpreters,
                                        .raw_stacks = options->raw_stacks };
}

static int open_tracer(struct kl_tracer *tracer, const struct call *call, struct kl_error *error)
{
    if (take_options(tracer, call->options, error))
        return -1;
    kernel_open(&tracer->kernel, &tracer->arena);
    tracer->symbolizer =
        symbolizer_new(&tracer->arena, &tracer->notices, symbolizer_options_of(&tracer->options));
    if (symbolizer_open(tracer->symbolizer, error))
        return -1;
    struct session_setting setting = setting_of(tracer);
    return session_open(&tracer->session, &setting, error);
}

int kl_tracer_new(const struct kl_options *options, struct kl_tracer **tracer,
                  struct kl_error *error)
{
    *error = (struct kl_error){ 0 };
    *tracer = calloc(1, sizeof **tracer);
    if (!*tracer)
        return error_out_of_memory(error);
    (*tracer)->arena.escape = &(*tracer)->out_of_memory;
    return enter(*tracer, open_tracer, &(struct call){ .options = options }, error);
}

static int set_options(struct kl_tracer *tracer, const struct call *call, struct kl_error *error)
{
    struct session *session = &tracer->session;
    bool had_input = tracer->options.input != NULL;
    if (!session->script.is_guest || session->script.is_sealed || session->source->command_pid ||
        session->results.document.gather)
        return error_usage(error, NOWHERE,
                           "only a tracer in a host's Lua takes its options late, and only once");
    if (take_options(tracer, call->options, error))
        return -1;
    if (had_input || tracer->options.input)
        return error_usage(error, NOWHERE, "an input file must be given when the tracer is made");
    symbolizer_set_options(tracer->symbolizer, symbolizer_options_of(&tracer->options));
    return session_reconfigure(session, error);
}

int kl_tracer_set_options(struct kl_tracer *tracer, const struct kl_options *options,
                          struct kl_error *error)
{
    *error = (struct kl_error){ 0 };
    return enter(tracer, set_options, &(struct call){ .options = options }, error);
}

static int load_file(struct kl_tracer *tracer, const struct call *call, struct kl_error *error)
{
    return session_load_file(&tracer->session, call->language, call->path, error);
}

int kl_tracer_load_file(struct kl_tracer *tracer, enum kl_language language, const char *path,
                        struct kl_error *error)
{
    return enter(tracer, load_file, &(struct call){ .language = language, .path = path }, error);
}

static int load_text(struct kl_tracer *tracer, const struct call *call, struct kl_error *error)
{
    return session_load_text(&tracer->session, call->language, call->text, error);
}

int kl_tracer_load_text(struct kl_tracer *tracer, enum kl_language language, const char *text,
                        struct kl_error *error)
{
    return enter(tracer, load_text, &(struct call){ .language = language, .text = text }, error);
}

static int load_tool(struct kl_tracer *tracer, const struct call *call, struct kl_error *error)
{
    return session_load_tool(&tracer->session, call->tool, error);
}

int kl_tracer_load_tool(struct kl_tracer *tracer, const struct kl_tool *tool,
                        struct kl_error *error)
{
    return enter(tracer, load_tool, &(struct call){ .tool = tool }, error);
}

static int run(struct kl_tracer *tracer, const struct call *call, struct kl_error *error)
{
    return session_run(&tracer->session, call->outcome, error);
}

int kl_tracer_run(struct kl_tracer *tracer, struct kl_outcome *outcome, struct kl_error *error)
{
    return enter(tracer, run, &(struct call){ .outcome = outcome }, error);
}

static int start(struct kl_tracer *tracer, const struct call *call, struct kl_error *error)
{
    (void)call;
    struct session *session = &tracer->session;
    if (session_prepare(session, error))
        return -1;
    return session->state == SESSION_TRACING ? loop_turn(&session->loop, error) : 0;
}

int kl_tracer_start(struct kl_tracer *tracer, struct kl_error *error)
{
    return enter(tracer, start, &(struct call){ 0 }, error);
}

static int check_started(const struct session *session, struct kl_error *error)
{
    if (session->state == SESSION_TRACING || session->state == SESSION_SERVED)
        return 0;
    error_usage(error, NOWHERE, "this tracer is not running");
    return error_hint(error, "make this call between kl_tracer_start and kl_tracer_stop");
}

static int descriptor(struct kl_tracer *tracer, const struct call *call, struct kl_error *error)
{
    (void)call;
    struct session *session = &tracer->session;
    if (check_started(session, error))
        return -1;
    if (session->state == SESSION_TRACING)
        return loop_descriptor(&session->loop, error);
    error_usage(error, NOWHERE, "this run has nothing to wait for");
    return error_hint(error, "ask for the descriptor once kl_tracer_poll has given 1");
}

int kl_tracer_descriptor(struct kl_tracer *tracer, struct kl_error *error)
{
    return enter(tracer, descriptor, &(struct call){ 0 }, error);
}

static int poll_once(struct kl_tracer *tracer, const struct call *call, struct kl_error *error)
{
    struct event_loop *loop = &tracer->session.loop;
    if (check_started(&tracer->session, error))
        return -1;
    if (tracer->session.state == SESSION_SERVED || loop->is_over)
        return 0;
    if ((call->timeout_ms && loop_wait(loop, call->timeout_ms, error)) || loop_turn(loop, error))
        return -1;
    return loop->is_over ? 0 : 1;
}

int kl_tracer_poll(struct kl_tracer *tracer, int timeout_ms, struct kl_error *error)
{
    return enter(tracer, poll_once, &(struct call){ .timeout_ms = timeout_ms }, error);
}

static int stop(struct kl_tracer *tracer, const struct call *call, struct kl_error *error)
{
    return session_finish(&tracer->session, call->outcome, error);
}

int kl_tracer_stop(struct kl_tracer *tracer, struct kl_outcome *outcome, struct kl_error *error)
{
    return enter(tracer, stop, &(struct call){ .outcome = outcome }, error);
}

bool kl_tracer_counter(const struct kl_tracer *tracer, const char *name, uint64_t *value)
{
    return counters_get(&tracer->session.results.counters, name, value);
}

static int check_feedable(const struct kl_tracer *tracer, struct kl_error *error)
{
    if (tracer->session.source->run->open_feed && tracer->options.goal == KL_GOAL_TRACE)
        return 0;
    return error_usage(error, NOWHERE, "samples can be fed only to a run over their own file");
}

static int open_feed(struct kl_tracer *tracer, const struct call *call, struct kl_error *error)
{
    (void)call;
    if (check_feedable(tracer, error))
        return -1;
    tracer->session.source->run->open_feed(tracer->session.source);
    return session_prepare(&tracer->session, error);
}

int kl_tracer_open_feed(struct kl_tracer *tracer, struct kl_error *error)
{
    return enter(tracer, open_feed, &(struct call){ 0 }, error);
}

static int feed(struct kl_tracer *tracer, const struct call *call, struct kl_error *error)
{
    struct session *session = &tracer->session;
    if (check_feedable(tracer, error))
        return -1;
    return session->state == SESSION_TRACING ? loop_feed(&session->loop, call->sample, error) : 0;
}

int kl_tracer_feed(struct kl_tracer *tracer, const struct kl_sample *sample, struct kl_error *error)
{
    return enter(tracer, feed, &(struct call){ .sample = sample }, error);
}

/* The source skips the samples that are left. */
int kl_tracer_close_feed(struct kl_tracer *tracer, struct kl_outcome *outcome,
                         struct kl_error *error)
{
    return kl_tracer_run(tracer, outcome, error);
}

static int report(struct kl_tracer *tracer, const struct call *call, struct kl_error *error)
{
    struct results *results = &tracer->session.results;
    if (tracer->options.normalizes && !call->path) {
        error_usage(error, NOWHERE, "--normalize scales one side of a comparison");
        return error_hint(error, "add --diff BASE");
    }
    results->document.title = report_title(&tracer->arena, call->paths, call->path);
    const struct written_files *written = &results->printer.written;
    if (clashes_check_inputs(written, call->paths, "an input", error) ||
        clashes_check_input(written, call->path, "an input", error) ||
        output_check(tracer->options.output_path, error))
        return -1;
    printer_note_extension(&results->printer);
    if (session_open_script(&tracer->session, error) ||
        report_print(&results->view, call->paths, call->path, &results->counters,
                     &results->document.run, call->outcome, error))
        return -1;
    if (results->document.run.command && !call->path && !call->paths[1])
        results->document.title = results->document.run.command;
    return results_finish(results, call->outcome, error);
}

int kl_tracer_report(struct kl_tracer *tracer, char *const *paths, const char *base,
                     struct kl_outcome *outcome, struct kl_error *error)
{
    return enter(tracer, report, &(struct call){ .paths = paths, .path = base, .outcome = outcome },
                 error);
}

static int flush_output(void *context, struct kl_error *error)
{
    struct kl_tracer *tracer = context;
    return output_flush(&tracer->session.results.printer.output, error);
}

static bool running_offset(void *context, uint64_t text_start, uint64_t *offset)
{
    struct kl_tracer *tracer = context;
    return kernel_kaslr_offset(&tracer->kernel, text_start, offset);
}

static int symbolize(struct kl_tracer *tracer, const struct call *call, struct kl_error *error)
{
    struct printer *printer = &tracer->session.results.printer;
    struct source *source = tracer->session.source;
    struct symbolize_options options = { .request = call->request,
                                         .arena = &tracer->arena,
                                         .notices = &tracer->notices,
                                         .has_boot = source->target->name_from_files(source),
                                         .flush = flush_output,
                                         .running_offset = running_offset,
                                         .context = tracer };
    char *const *addresses = call->request->addresses;
    bool reads_text = !(addresses && *addresses) && !call->request->shows_offset;
    if ((reads_text && clashes_check_descriptor(&printer->written, call->request->text, error)) ||
        printer_open_output(printer, error) ||
        inspect_symbolize(tracer->symbolizer, printer->output.file, &options, error))
        return -1;
    return output_commit(&printer->output, error);
}

int kl_tracer_symbolize(struct kl_tracer *tracer, const struct kl_symbolize *request,
                        struct kl_error *error)
{
    return enter(tracer, symbolize, &(struct call){ .request = request }, error);
}

static int annotate(struct kl_tracer *tracer, const struct call *call, struct kl_error *error)
{
    struct session_setting setting = setting_of(tracer);
    if (clashes_check_samples(&tracer->session.results.printer.written, call->path, error))
        return -1;
    annotation_close(tracer->annotation);
    tracer->annotation = NULL;
    return inspect_annotate(&tracer->annotation, &tracer->session, &setting, call->text, call->path,
                            error);
}

int kl_tracer_annotate(struct kl_tracer *tracer, const char *symbol, const char *path,
                       struct kl_error *error)
{
    return enter(tracer, annotate, &(struct call){ .text = symbol, .path = path }, error);
}

static int list(struct kl_tracer *tracer, const struct call *call, struct kl_error *error)
{
    struct printer *printer = &tracer->session.results.printer;
    struct text lines = { .arena = &tracer->arena };
    if (source_list(tracer->session.source, call->text, call->is_verbose, &lines, error) ||
        printer_open_output(printer, error))
        return -1;
    format_write_lines(printer->output.file, text_string(&lines), lines.length);
    return output_commit(&printer->output, error);
}

int kl_tracer_list(struct kl_tracer *tracer, const char *pattern, bool with_arguments,
                   struct kl_error *error)
{
    return enter(tracer, list, &(struct call){ .text = pattern, .is_verbose = with_arguments },
                 error);
}

static int examine(struct kl_tracer *tracer, const struct call *call, struct kl_error *error)
{
    (void)error;
    system_examine(&tracer->kernel, call->system);
    return 0;
}

int kl_tracer_examine(struct kl_tracer *tracer, struct kl_system *system, struct kl_error *error)
{
    return enter(tracer, examine, &(struct call){ .system = system }, error);
}

static int close_script(struct kl_tracer *tracer, const struct call *call, struct kl_error *error)
{
    (void)call, (void)error;
    session_close_script(&tracer->session);
    return 0;
}

void kl_tracer_free(struct kl_tracer *tracer)
{
    struct kl_error ignored;
    if (!tracer)
        return;
    /* A host's Lua may have jumped out of an entry point. */
    tracer->is_entered = false;
    enter(tracer, close_script, &(struct call){ 0 }, &ignored);
    annotation_close(tracer->annotation);
    session_close(&tracer->session);
    symbolizer_close(tracer->symbolizer);
    kernel_close(&tracer->kernel);
    arena_free(&tracer->arena);
    free(tracer);
}
