/* Takes a loaded program to its goal. */
#include "runtime/compiler/bpf/listing.h"
#include "runtime/session/session.h"

/* Prints the stage of the compiler that the goal names. */
static int emit(struct session *session, struct kl_error *error)
{
    struct printer *printer = &session->results.printer;
    if (printer_open_output(printer, error))
        return -1;
    FILE *out = printer->output.file;
    if (session->options->goal == KL_GOAL_EMIT_LUA)
        fwrite(text_string(&session->lua), 1, session->lua.length, out);
    vec_each (program, &session->image.programs) {
        if (program->point->probe->is_internal)
            continue;
        fprintf(out, "probe %s\n", program->point->name);
        if (program->ir)
            fputs(program->ir, out);
        else
            listing_write(out, &session->image, program);
        fputc('\n', out);
    }
    return output_commit(&printer->output, error);
}

static bool has_exited(const struct session *session)
{
    return session->results.view.exit_status >= 0;
}

int session_prepare(struct session *session, struct kl_error *error)
{
    enum kl_goal goal = session->options->goal;
    if (session->state != SESSION_LOADING)
        return error_usage(error, NOWHERE, "a tracer can be started only once");
    session->state = SESSION_SERVED;
    if (session_open_script(session, error))
        return -1;
    if (has_exited(session))
        return 0;
    if (document_prepare(&session->results, error) ||
        (goal != KL_GOAL_EMIT_LUA && session_compile(session, error)))
        return -1;
    if (goal == KL_GOAL_VERIFY)
        return 0;
    if (goal != KL_GOAL_TRACE)
        return emit(session, error);
    printer_note_extension(&session->results.printer);
    if (loop_open(&session->loop, &session->results, error))
        return -1;
    session->state = SESSION_TRACING;
    return 0;
}

/* Only what the top level printed is kept. */
static int finish_exited(struct session *session, struct kl_outcome *outcome,
                         struct kl_error *error)
{
    struct printer *printer = &session->results.printer;
    outcome->exit_status = session->results.view.exit_status;
    if (session->options->record_path)
        notices_say(session->source->notices,
                    "%s is not written, because the script exited before tracing began",
                    session->options->record_path);
    if (printer_writes_document(printer))
        return results_finish(&session->results, outcome, error);
    return printer->output.file ? output_commit(&printer->output, error) : 0;
}

int session_finish(struct session *session, struct kl_outcome *outcome, struct kl_error *error)
{
    enum session_state state = session->state;
    if (state == SESSION_LOADING || state == SESSION_OVER)
        return error_usage(error, NOWHERE,
                           "only a tracer that was started can be stopped, and once");
    session->state = SESSION_OVER;
    if (state == SESSION_SERVED)
        return has_exited(session) ? finish_exited(session, outcome, error) : 0;
    if (loop_end(&session->loop, outcome, error))
        return -1;
    return results_print(&session->results, outcome, error);
}

int session_run(struct session *session, struct kl_outcome *outcome, struct kl_error *error)
{
    struct event_loop *loop = &session->loop;
    if (session->state == SESSION_LOADING && session_prepare(session, error))
        return -1;
    while (session->state == SESSION_TRACING && !loop->is_over)
        if (loop_turn(loop, error) || (!loop->is_over && loop_wait(loop, -1, error)))
            return -1;
    return session_finish(session, outcome, error);
}
