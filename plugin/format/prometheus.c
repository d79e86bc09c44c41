/* Prometheus's text format. Each map is a metric, and each part of its key a label. */
#include "plugin/format/writer.h"

#include <ctype.h>
#include <inttypes.h>

struct metric {
    struct writer *w;
    const struct kl_table *table;
    const char *name;
    struct text labels;  /* of the row at hand, each with a comma before it */
    struct table series; /* the labels of the rows so far */
};

/* The text is as the text format writes it, so it has no line ends. */
static void add_label(struct text *labels, const char *name, const char *text)
{
    text_printf(labels, ",%s=\"", name);
    for (const char *c = text; *c; c++)
        text_printf(labels, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
    text_add(labels, "\"");
}

/* Offsets stay, because two rows must not have the same labels. */
static const char *stack_as_text(struct writer *w, const struct kl_stack *stack)
{
    const char *note = writer_stack_note(w, stack);
    fputs(note ? arena_strdup(&w->arena, note) : "", w->memory);
    for (size_t i = stack->depth; i--;) {
        fputs(note || i + 1 < stack->depth ? ";" : "", w->memory);
        format_write_frame(w->memory, &stack->frames[i], false);
    }
    return writer_take(w);
}

/* Two runs may write the same metric into one collector's directory. */
static void start_labels(struct metric *m)
{
    m->labels.length = 0;
    text_add(&m->labels, "");
    if (m->w->document->name)
        add_label(&m->labels, "trace", writer_name(m->w, m->w->document->name));
}

/* `label` is one more, or NULL. */
static void write_sample(struct metric *m, const char *suffix, const char *label, const char *text,
                         long double number)
{
    size_t length = m->labels.length;
    if (label)
        add_label(&m->labels, label, text);
    if (m->labels.length)
        fprintf(m->w->out, "%s%s{%s} ", m->name, suffix, m->labels.bytes + strlen(","));
    else
        fprintf(m->w->out, "%s%s ", m->name, suffix);
    format_write_number(m->w->out, number);
    fputc('\n', m->w->out);
    m->labels.bytes[m->labels.length = length] = '\0';
}

static void write_bound(struct metric *m, int64_t bound, long double count)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, bound);
    if (bound != INT64_MAX)
        write_sample(m, "_bucket", "le", text, count);
}

/* Hosts add up only if each has the same bounds, so all are written where they are known. */
static void write_histogram(struct metric *m, const struct kl_value *buckets)
{
    bool has_all = writer_is_histogram(&m->table->buckets);
    const struct kl_value *bounds = has_all ? &m->table->buckets : buckets;
    struct bucket bound, next;
    long double total = 0;
    size_t taken = 0;
    if (!has_all && writer_read_bucket(buckets, 0, &next) && next.low != INT64_MIN)
        write_bound(m, next.low - 1, 0);
    for (size_t i = 0; writer_read_bucket(bounds, i, &bound); i++) {
        for (; writer_read_bucket(buckets, taken, &next) && next.high <= bound.high; taken++)
            total += next.count;
        write_bound(m, bound.high, total);
    }
    for (; writer_read_bucket(buckets, taken, &next); taken++)
        total += next.count;
    write_sample(m, "_bucket", "le", "+Inf", total);
    const struct kl_value *sum =
        buckets->group.count ? writer_field_of(buckets->group.items, "sum_of_all") : NULL;
    if (sum)
        write_sample(m, "_sum", NULL, NULL, sum->integer);
    write_sample(m, "_count", NULL, NULL, total);
}

/* False if it has nothing to show. */
static bool write_fields(struct metric *m, const struct kl_value *value)
{
    long double number;
    for (size_t i = 0; i < value->group.count; i++)
        if (!writer_number_of(&value->group.items[i], &number))
            return false;
    for (size_t i = 0; i < value->group.count; i++) {
        writer_number_of(&value->group.items[i], &number);
        write_sample(m, "", "field",
                     value->group.names ? writer_name(m->w, value->group.names[i])
                                        : arena_printf(&m->w->arena, "%zu", i),
                     number);
    }
    return true;
}

/* Different keys can read the same, as 1 and "1" do, but a series may come only once. */
static void make_labels_unique(struct metric *m)
{
    size_t before_quote = m->labels.length ? m->labels.length - 1 : 0;
    for (int i = 2; m->labels.length && table_get(&m->series, m->labels.bytes, m->labels.length);
         i++) {
        m->labels.length = before_quote;
        text_printf(&m->labels, " #%d\"", i);
    }
    table_intern(&m->series, m->labels.bytes);
}

static bool write_row(struct metric *m, const struct kl_row *row, bool as_histogram)
{
    const struct kl_value *value = m->table->is_comparison ? &row->weight : &row->value;
    long double number;
    start_labels(m);
    for (size_t i = 0; i < m->table->key_length; i++)
        add_label(&m->labels, m->table->labels[i],
                  row->key[i].kind == KL_VALUE_STACK ? stack_as_text(m->w, row->key[i].stack)
                                                     : writer_value(m->w, &row->key[i]));
    make_labels_unique(m);
    if (as_histogram)
        write_histogram(m, value);
    else if (writer_number_of(value, &number))
        write_sample(m, "", NULL, NULL, number);
    else if (value->kind == KL_VALUE_LIST || value->kind == KL_VALUE_RECORD)
        return write_fields(m, value);
    else if (value->kind == KL_VALUE_STACK)
        write_sample(m, "", "value", stack_as_text(m->w, value->stack), 1);
    else if (value->kind != KL_VALUE_NIL && value->kind != KL_VALUE_FLOAT)
        write_sample(m, "", "value", writer_value(m->w, value), 1);
    else
        return false;
    return true;
}

enum metric_type { GAUGE, COUNTER, HISTOGRAM };

struct family {
    const struct kl_table *table;
    enum metric_type type;
    const char *name; /* NULL until it has one */
};

static enum metric_type type_of(const struct kl_table *table)
{
    bool are_histograms = true, has_negative = false;
    if (table->is_comparison)
        return GAUGE;
    for (size_t i = 0; i < table->row_count; i++) {
        long double number;
        are_histograms &= writer_is_histogram(&table->rows[i].value);
        has_negative |= writer_number_of(&table->rows[i].value, &number) && number < 0;
    }
    if (are_histograms)
        return HISTOGRAM;
    return same_or_both_null(table->kind, "counter") && !has_negative ? COUNTER : GAUGE;
}

/* The first name that it would like is number 1. */
static const char *candidate_name(struct writer *w, const struct family *family, int number)
{
    bool is_counter = family->type == COUNTER;
    const char *own = family->table->name, *unnamed = is_counter ? "events" : "value";
    char *stem = arena_printf(&w->arena, "kprobe_%s", *own ? own : unnamed);
    for (char *c = stem; *c; c++)
        *c = (char)(isalnum((unsigned char)*c) && *c > 0 ? *c : '_');
    if (is_counter && ends_with(stem, "_total"))
        stem[strlen(stem) - strlen("_total")] = '\0';
    if (number > 1)
        stem = arena_printf(&w->arena, "%s_%d", stem, number);
    return arena_printf(&w->arena, "%s%s", stem, is_counter ? "_total" : "");
}

/* A parser gives a histogram every line with one of its suffixes, even a `_sum` that it lacks. */
static bool claim_name(struct writer *w, struct table *taken, struct family *family, int number)
{
    static const char *const suffixes[] = { "", "_bucket", "_count", "_sum" };
    const char *name = candidate_name(w, family, number), *names[ARRAY_LENGTH(suffixes)];
    size_t count = family->type == HISTOGRAM ? ARRAY_LENGTH(suffixes) : 1;
    for (size_t i = 0; i < count; i++) {
        names[i] = arena_printf(&w->arena, "%s%s", name, suffixes[i]);
        if (table_get(taken, names[i], strlen(names[i])))
            return false;
    }
    for (size_t i = 0; i < count; i++)
        table_intern(taken, names[i]);
    family->name = name;
    return true;
}

/* Histograms choose first, and a family whose name is taken chooses after all the others. */
static void name_families(struct writer *w, struct table *taken, struct family *families,
                          size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (families[i].type == HISTOGRAM)
            claim_name(w, taken, &families[i], 1);
    for (size_t i = 0; i < count; i++)
        if (!families[i].name)
            claim_name(w, taken, &families[i], 1);
    for (struct family *family = families; family < families + count; family++) {
        if (family->name)
            continue;
        for (int number = 2; !claim_name(w, taken, family, number); number++)
            ;
        if (w->document->notice)
            w->document->notice(
                w->document->context,
                arena_printf(&w->arena, "@%s is the metric %s, because %s would clash with another",
                             writer_name(w, family->table->name), family->name,
                             candidate_name(w, family, 1)));
    }
}

static void write_family(struct writer *w, const struct family *family)
{
    static const char *const types[] = {
        [GAUGE] = "gauge", [COUNTER] = "counter", [HISTOGRAM] = "histogram"
    };
    const struct kl_table *table = family->table;
    struct metric m = { w, table, family->name, .labels.arena = &w->arena,
                        .series.arena = &w->arena };
    size_t left_out = 0;
    fprintf(w->out, "# HELP %s A map of kprobe-lua.\n# TYPE %s %s\n", m.name, m.name,
            types[family->type]);
    for (size_t i = 0; i < table->row_count; i++)
        if (!write_row(&m, &table->rows[i], family->type == HISTOGRAM))
            left_out++;
    writer_leave_out(w, table, left_out, "whose value is not made of finite numbers");
}

static void write_losses(struct writer *w, const char *name)
{
    const struct kl_summary *summary = w->document->summary;
    struct metric m = { w, NULL, name, .labels.arena = &w->arena };
    fprintf(w->out, "# HELP %s Events and updates that are in no map.\n# TYPE %s counter\n", name,
            name);
    start_labels(&m);
    write_sample(&m, "", "reason", "map_full", summary->lost.map_full);
    write_sample(&m, "", "reason", "stream", summary->lost.stream);
    write_sample(&m, "", "reason", "busy", summary->lost.busy);
    write_sample(&m, "", "reason", "error", summary->lost.error);
    if (summary->lost.missed_known)
        write_sample(&m, "", "reason", "missed", summary->lost.missed);
}

static void write_metrics(struct writer *w)
{
    struct table taken = { .arena = &w->arena };
    const char *losses = table_intern(&taken, "kprobe_lua_lost_total");
    VEC(struct family) families = { 0 };
    for (size_t i = 0; i < w->document->table_count; i++) {
        const struct kl_table *table = &w->document->tables[i];
        if (table->row_count)
            vec_push(&w->arena, &families,
                     (struct family){ .table = table, .type = type_of(table) });
    }
    name_families(w, &taken, families.items, families.count);
    vec_each (family, &families)
        write_family(w, family);
    write_losses(w, losses);
}

static int write_document(FILE *out, const struct kl_document *document)
{
    return writer_run(out, document, write_metrics);
}

const struct kl_format format_prometheus = { "prometheus", ".prom",
                                             .write_document = write_document };
