/* One HTML file: flamegraph.html, with the tree in it as JSON. */
#include "plugin/format/tree.h"
#include "runtime/base/text.h"

#include <inttypes.h>

#define DATA_MARK "@DATA@"

/* The names are already valid UTF-8, with no controls but line ends and tabs. No `<` is left to end
 * the script early. */
static void write_string(FILE *out, const char *before, const char *string)
{
    fprintf(out, "%s\"", before);
    for (const char *c = string; *c; c++)
        fprintf(out, strchr("\"\\<>&\n\t", *c) ? "\\u%04x" : "%c", *c);
    fputc('"', out);
}

static void write_steps(struct writer *w, const struct tree *tree)
{
    struct table numbers = { .arena = &w->arena };
    size_t *name_of = arena_array(&w->arena, size_t, tree->steps.count);
    fputs(",\"names\":[", w->out);
    for (size_t i = 0; i < tree->steps.count; i++) {
        const char *name = tree->steps.items[i].name;
        void **first = table_slot(&numbers, &name, sizeof name);
        name_of[i] = *first ? *(size_t *)*first : numbers.count - 1;
        if (!*first)
            write_string(w->out, i ? ",\n" : "\n", name);
        *first = &name_of[i];
    }
    fputs("],\"steps\":[", w->out);
    for (size_t i = 0; i < tree->steps.count; i++) {
        const struct step *step = &tree->steps.items[i];
        fprintf(w->out, "%s\n%zu,%zu,%d,%d,", i ? "," : "", step->parent, name_of[i], step->kind,
                step->is_inlined);
        format_write_number(w->out, step->weight);
        fputc(',', w->out);
        format_write_number(w->out, step->base);
    }
    fputc(']', w->out);
}

static bool is_series(const struct kl_table *table)
{
    return same_or_both_null(table->kind, SERIES_KIND);
}

/* One with stacks in its key is a flame graph of its counts. */
static bool is_chart(const struct kl_table *table)
{
    const struct kl_stack *stacks[KL_MOST_KEY_PARTS];
    bool has_buckets = same_or_both_null(table->kind, "histogram") && !table->is_comparison;
    for (size_t i = 0; has_buckets && i < table->row_count; i++)
        has_buckets = writer_is_histogram(&table->rows[i].value) &&
                      !writer_key_stacks(table, &table->rows[i], stacks);
    return has_buckets || is_series(table);
}

static bool is_flames(const struct kl_table *table)
{
    return !is_chart(table);
}

/* A series has a chart for each print, with its `time`. */
static void write_charts(struct writer *w)
{
    const struct kl_document *document = w->document;
    const char *comma = "";
    fputs(",\"charts\":[", w->out);
    for (const struct kl_table *table = document->tables;
         table < document->tables + document->table_count; table++) {
        for (size_t i = is_chart(table) ? table->row_count : 0; i--; comma = ",") {
            const struct kl_row *row = &table->rows[i];
            fprintf(w->out, "%s\n{\"unit\":\"%s\"", comma, writer_unit_of(table->name));
            if (is_series(table)) {
                fprintf(w->out, ",\"time\":%" PRId64, row->key[0].integer);
                format_write_value(w->memory, &row->key[1], KEEP_LAYOUT);
            } else {
                format_write_row_name(w->memory, table, row);
            }
            write_string(w->out, ",\"name\":", writer_take(w));
            fputs(",\"buckets\":[", w->out);
            struct bucket bucket;
            for (size_t at = 0; writer_read_bucket(&row->value, at, &bucket); at++)
                fprintf(w->out, "%s[%" PRId64 ",%" PRId64 ",%" PRId64 "]", at ? "," : "",
                        bucket.low, bucket.high, bucket.count);
            fputs("]}", w->out);
        }
    }
    fputc(']', w->out);
}

static void write_page(struct writer *w)
{
    const struct kl_summary *summary = w->document->summary;
    const char *page = (const char *)flamegraph_page, *mark = strstr(page, DATA_MARK);
    struct tree tree = tree_build(w, is_flames);
    fwrite(page, 1, (size_t)(mark - page), w->out);
    write_string(w->out, "{\"title\":", writer_name(w, w->document->title));
    fprintf(w->out, ",\"isComparison\":%s,\"seconds\":%" PRIu64 "e-9,\"lost\":%" PRIu64,
            tree.is_comparison ? "true" : "false", w->document->duration_ns,
            summary->lost.map_full + summary->lost.stream + summary->lost.busy +
                summary->lost.error + summary->lost.missed);
    const struct run_facts *run = &w->whole->run;
    write_string(w->out, ",\"host\":", writer_name(w, run->host ? run->host : ""));
    fprintf(w->out, ",\"date\":%" PRIu64 "e-6,\"unit\":\"%s\"", run->date_ns,
            tree.unit ? tree.unit : "count");
    write_steps(w, &tree);
    write_charts(w);
    fprintf(w->out, "}%s", mark + strlen(DATA_MARK));
}

static int write_document(FILE *out, const struct kl_document *document)
{
    return writer_run(out, document, write_page);
}

const struct kl_format format_flamegraph = { "flamegraph", ".html",
                                             .write_document = write_document };
