/* The spans of a run as Chrome's trace events, which Perfetto and speedscope read.
 * lua/kprobe/timeline.lua spells them. */
#include "plugin/format/format.h"
#include "plugin/format/writer.h"

#include <string.h>

static void write_timeline(struct writer *w)
{
    FILE *spans = w->whole->spans;
    char bytes[BUFSIZ];
    fputs("{\"traceEvents\":[\n", w->out);
    if (spans)
        rewind(spans);
    for (size_t size; spans && (size = fread(bytes, 1, sizeof bytes, spans));)
        fwrite(bytes, 1, size, w->out);
    /* More may be written, after a read. */
    if (spans)
        fseek(spans, 0, SEEK_END);
    fputs("{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":0,\"tid\":0,\"args\":{\"name\":",
          w->out);
    format_write_json_string(w->out, w->document->title, strlen(w->document->title));
    fputs("}}\n],\"displayTimeUnit\":\"ns\"}\n", w->out);

    if (!spans && w->document->notice)
        w->document->notice(
            w->document->context,
            "the timeline is empty; span() fills it, as do the tools strace, graph and offcpu");
    for (size_t i = 0; i < w->document->table_count; i++)
        writer_leave_out(w, &w->document->tables[i], w->document->tables[i].row_count,
                         "since it has only spans");
}

static int write_document(FILE *out, const struct kl_document *document)
{
    return writer_run(out, document, write_timeline);
}

const struct kl_format format_timeline = { "timeline", ".trace.json",
                                           .write_document = write_document };
