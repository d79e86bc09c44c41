/* The beginning and the end of a run's results. */
#include "runtime/results/results.h"

#include "runtime/results/repr/source_decoder.h"

#include "plugin/format/format.h"
#include "runtime/results/lua/stacks.h"
#include "runtime/results/recording/recording.h"

#include <inttypes.h>

void results_init(struct results *results, struct source *source, struct script *script)
{
    *results = (struct results){ .view = { .arena = source->arena,
                                           .script = script,
                                           .source = source,
                                           .printer = &results->printer,
                                           .decoder = decoder_for_source(source),
                                           .exit_status = -1 },
                                 .messages.arena.escape = source->arena->escape };
    results->view.decoder.script = &results->view;
    results->view.decoder.format = view_format;
    printer_init(&results->printer, source->arena, source->options);
}

int results_start(struct results *results, struct kl_error *error)
{
    const char *path = results->printer.options->record_path;
    if (path && recorder_open(&results->recorder, &results->view, path, error))
        return -1;
    return messages_open(results, error);
}

struct marking {
    struct results *results;
    bool has_stopped_collector;
};

static void settle(void *context)
{
    struct marking *marking = context;
    lua_State *L = marking->results->view.script->L;
    messages_consume(marking->results, ONE_RINGFUL);
    marking->has_stopped_collector = lua_gc(L, LUA_GCISRUNNING);
    lua_gc(L, LUA_GCSTOP);
}

static void mark(void *context)
{
    const struct marking *marking = context;
    stacks_mark(marking->results->view.script->L);
}

int results_collect_stacks(struct results *results, struct kl_error *error)
{
    struct source *source = results->view.source;
    struct marking marking = { results, false };
    if (!source->target->collect_stacks)
        return 0;
    int status = source->target->collect_stacks(
        source, &(struct stack_holders){ settle, mark, &marking }, error);
    if (marking.has_stopped_collector)
        lua_gc(results->view.script->L, LUA_GCRESTART);
    return status;
}

/* An error in one reducer leaves the other maps worth keeping. A lack of memory could leave out any
 * of them, so that older files are better. */
static void fail_to_print(struct results *results, const struct kl_error *error)
{
    results_fail(results, error);
    if (error->fault == KL_FAULT_REFUSED)
        results->are_incomplete = true;
}

static void write_summary(struct results *results)
{
    struct printer *printer = &results->printer;
    struct kl_error error;
    if (printer_writes_document(printer)) {
        if (document_write(results, printer->output.file, &results->counters, true, &error))
            fail_to_print(results, &error);
    } else if (printer_has_dialect(printer)) {
        uint64_t lost = results->counters.summary.lost.stream;
        if (lost && printer->format == &format_json)
            fprintf(printer->output.file,
                    "{\"type\": \"lost_events\", \"count\": %" PRIu64
                    ", \"data\": {\"events\": %" PRIu64 "}}\n",
                    lost, lost);
    } else if (printer->format->write_summary && !printer->sink.take) {
        printer->format->write_summary(printer->output.file, &results->counters.summary);
    }
}

static bool has_losses(const struct kl_summary *summary)
{
    return summary->lost.map_full || summary->lost.stream || summary->lost.busy ||
           summary->lost.error || summary->lost.missed;
}

int results_finish(struct results *results, struct kl_outcome *outcome, struct kl_error *error)
{
    struct kl_error own;
    if (printer_open_output(&results->printer, error))
        return -1;
    outcome->summary = results->counters.summary;
    write_summary(results);
    struct debug_search *search = symbolizer_debug_search(results->view.source->symbolizer);
    given_report_unused(&search->given, search->notices);
    if (!results->are_incomplete && results->recorder &&
        recorder_commit(results->recorder, &results->counters, document_run_facts(results),
                        outcome->is_incomplete, &own))
        results_fail(results, &own);
    if (!results->are_incomplete && output_commit(&results->printer.output, &own))
        results_fail(results, &own);
    outcome->anything_lost = outcome->is_incomplete || has_losses(&outcome->summary);
    outcome->exit_status = results->view.exit_status;
    *error = results->failure;
    return error->fault ? -1 : 0;
}

static bool has_named_map(const struct results *results)
{
    vec_each (map, &results->view.script->program.maps)
        if ((*map)->name)
            return true;
    return false;
}

int results_print_so_far(struct results *results, struct kl_error *error)
{
    struct printer *printer = &results->printer;
    if (printer_writes_only_once(printer))
        return error_refused(error, "the format `%s` can be written early only to a file of -o",
                             printer->format->name);
    if (printer_writes_document(printer))
        return document_rewrite(results, error);
    if (!has_named_map(results))
        return error_refused(error, "the program has no named map to print");
    messages_consume(results, ONE_RINGFUL);
    if (printer_open_output(printer, error) ||
        view_each_map(&results->view, "print_if_named", error))
        return -1;
    return output_publish(&printer->output, error);
}

static bool is_as_bpftrace(const struct printer *printer)
{
    return printer_has_dialect(printer) && printer->options->dialect == KL_DIALECT_BPFTRACE;
}

/* Programs that start bpftrace wait for this. */
int results_announce(struct results *results, struct kl_error *error)
{
    struct printer *printer = &results->printer;
    if (!is_as_bpftrace(printer) || printer->options->is_quiet)
        return 0;
    size_t count = results->view.script->program.hooks.count;
    vec_each (program, &results->view.source->backend->image->programs)
        for (const struct attach_point *point = program->point; point; point = point->next_block)
            if (!point->probe->is_internal && !point->is_companion)
                count += point->member_count ? point->member_count : 1;
    if (printer->format == &format_text) {
        fprintf(stderr, "Attached %s\n", count_with_noun(results->view.arena, count, "probe"));
        return 0;
    }
    if (printer_open_output(printer, error))
        return -1;
    fprintf(printer->output.file,
            "{\"type\": \"attached_probes\", \"count\": %zu, \"data\": {\"probes\": %zu}}\n", count,
            count);
    return output_flush(&printer->output, error);
}

int results_print(struct results *results, struct kl_outcome *outcome, struct kl_error *error)
{
    struct kl_error own;
    messages_consume(results, SIZE_MAX);
    if (printer_open_output(&results->printer, error))
        return -1;
    if (is_as_bpftrace(&results->printer) && results->printer.format == &format_text)
        fputs("\n\n", results->printer.output.file);
    if (view_each_map(&results->view, "print_if_named", &own))
        fail_to_print(results, &own);
    fflush(results->printer.output.file);
    losses_report(results);
    activity_report(results);
    return results_finish(results, outcome, error);
}

void results_close(struct results *results)
{
    printer_close(&results->printer);
    recorder_close(results->recorder);
    arena_free(&results->messages.arena);
}
