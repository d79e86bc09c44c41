/* Prometheus's text format. Each map is a metric, and each part of its key a label. */
#include "plugin/format/scribe.h"

#include <ctype.h>
#include <inttypes.h>

struct metric {
    struct scribe *s;
    const struct kl_table *table;
    const char *name;
    struct text labels; /* of the row at hand, each with a comma before it */
};

/* The text is as the text format spells it, so it has no line ends. */
static void add_label(struct text *labels, const char *name, const char *text)
{
    text_printf(labels, ",%s=\"", name);
    for (const char *c = text; *c; c++)
        text_printf(labels, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
    text_add(labels, "\"");
}

/* Offsets stay, because two rows must not have the same labels. */
static const char *spell_stack(struct scribe *s, const struct kl_stack *stack)
{
    const char *note = stack_note(s, stack);
    fputs(note ? arena_strdup(&s->arena, note) : "", s->memory);
    for (size_t i = stack->depth; i--;) {
        fputs(note || i + 1 < stack->depth ? ";" : "", s->memory);
        format_write_frame(s->memory, &stack->frames[i], false);
    }
    return scribe_take(s);
}

/* Two runs may write the same metric into one collector's folder. */
static void start_labels(struct metric *m)
{
    m->labels.length = 0;
    text_add(&m->labels, "");
    if (m->s->document->name)
        add_label(&m->labels, "trace", scribe_name(m->s, m->s->document->name));
}

/* `label` is one more, or NULL. */
static void write_sample(struct metric *m, const char *suffix, const char *label, const char *text,
                         long double number)
{
    size_t length = m->labels.length;
    if (label)
        add_label(&m->labels, label, text);
    fprintf(m->s->out, m->labels.length ? "%s%s{%s} " : "%s%s ", m->name, suffix,
            m->labels.bytes + (m->labels.length > 0));
    write_number(m->s->out, number);
    fputc('\n', m->s->out);
    m->labels.bytes[m->labels.length = length] = '\0';
}

static const struct kl_value *field_of(const struct kl_value *record, const char *name)
{
    for (size_t i = 0; record->kind == KL_VALUE_RECORD && i < record->group.count; i++)
        if (same_string(record->group.names[i], name) &&
            record->group.items[i].kind == KL_VALUE_SIGNED)
            return &record->group.items[i];
    return NULL;
}

struct bucket {
    int64_t low, high, count;
};

static bool read_bucket(const struct kl_value *list, size_t index, struct bucket *bucket)
{
    const struct kl_value *item = index < list->group.count ? &list->group.items[index] : NULL;
    const struct kl_value *low = item ? field_of(item, "min") : NULL,
                          *high = item ? field_of(item, "max") : NULL,
                          *count = item ? field_of(item, "count") : NULL;
    if (!low || !high || !count)
        return false;
    *bucket = (struct bucket){ low->integer, high->integer, count->integer };
    return true;
}

static bool is_histogram(const struct kl_value *value)
{
    struct bucket bucket;
    size_t count = 0;
    while (value->kind == KL_VALUE_LIST && read_bucket(value, count, &bucket))
        count++;
    return value->kind == KL_VALUE_LIST && count == value->group.count;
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
    bool has_all = is_histogram(&m->table->buckets);
    const struct kl_value *bounds = has_all ? &m->table->buckets : buckets;
    struct bucket bound, next;
    long double total = 0;
    size_t taken = 0;
    if (!has_all && read_bucket(buckets, 0, &next) && next.low != INT64_MIN)
        write_bound(m, next.low - 1, 0);
    for (size_t i = 0; read_bucket(bounds, i, &bound); i++) {
        for (; read_bucket(buckets, taken, &next) && next.high <= bound.high; taken++)
            total += next.count;
        write_bound(m, bound.high, total);
    }
    for (; read_bucket(buckets, taken, &next); taken++)
        total += next.count;
    write_sample(m, "_bucket", "le", "+Inf", total);
    write_sample(m, "_count", NULL, NULL, total);
}

/* False if it has nothing to show. */
static bool write_fields(struct metric *m, const struct kl_value *value)
{
    long double number;
    for (size_t i = 0; i < value->group.count; i++)
        if (!number_of(&value->group.items[i], &number))
            return false;
    for (size_t i = 0; i < value->group.count; i++) {
        number_of(&value->group.items[i], &number);
        write_sample(m, "", "field",
                     value->group.names ? scribe_name(m->s, value->group.names[i])
                                        : arena_printf(&m->s->arena, "%zu", i),
                     number);
    }
    return true;
}

static bool write_row(struct metric *m, const struct kl_row *row, bool as_histogram)
{
    const struct kl_value *value = m->table->is_comparison ? &row->weight : &row->value;
    long double number;
    start_labels(m);
    for (size_t i = 0; i < m->table->key_length; i++)
        add_label(&m->labels, m->table->labels[i],
                  row->key[i].kind == KL_VALUE_STACK ? spell_stack(m->s, row->key[i].stack)
                                                     : scribe_value(m->s, &row->key[i]));
    if (as_histogram)
        write_histogram(m, value);
    else if (number_of(value, &number))
        write_sample(m, "", NULL, NULL, number);
    else if (value->kind == KL_VALUE_LIST || value->kind == KL_VALUE_RECORD)
        return write_fields(m, value);
    else if (value->kind == KL_VALUE_STACK)
        write_sample(m, "", "value", spell_stack(m->s, value->stack), 1);
    else if (value->kind != KL_VALUE_NIL && value->kind != KL_VALUE_FLOAT)
        write_sample(m, "", "value", scribe_value(m->s, value), 1);
    else
        return false;
    return true;
}

static const char *metric_name(struct scribe *s, struct table *taken, const struct kl_table *table,
                               bool is_counter)
{
    char *stem = arena_printf(&s->arena, "kprobe_%s",
                              *table->name ? table->name
                              : is_counter ? "events"
                                           : "value");
    for (char *c = stem; *c; c++)
        *c = (char)(isalnum((unsigned char)*c) && *c > 0 ? *c : '_');
    if (is_counter && ends_with(stem, "_total"))
        stem[strlen(stem) - strlen("_total")] = '\0';
    const char *name = arena_printf(&s->arena, "%s%s", stem, is_counter ? "_total" : "");
    for (int i = 2; table_get(taken, name, strlen(name)); i++)
        name = arena_printf(&s->arena, "%s_%d%s", stem, i, is_counter ? "_total" : "");
    return table_intern(taken, name);
}

static void write_table(struct scribe *s, struct table *taken, const struct kl_table *table)
{
    bool as_histogram = !table->is_comparison;
    for (size_t i = 0; i < table->row_count; i++)
        as_histogram &= is_histogram(&table->rows[i].value);
    bool is_counter =
        !as_histogram && !table->is_comparison && same_or_both_null(table->kind, "counter");
    struct metric m = { s, table, metric_name(s, taken, table, is_counter),
                        .labels.arena = &s->arena };
    size_t left_out = 0;
    fprintf(s->out, "# HELP %s A map of kprobe-lua.\n# TYPE %s %s\n", m.name, m.name,
            as_histogram ? "histogram"
            : is_counter ? "counter"
                         : "gauge");
    for (size_t i = 0; i < table->row_count; i++)
        left_out += !write_row(&m, &table->rows[i], as_histogram);
    scribe_leave_out(s, table, left_out, "whose value is not made of finite numbers");
}

static void write_losses(struct scribe *s, const char *name)
{
    const struct kl_summary *summary = s->document->summary;
    struct metric m = { s, NULL, name, .labels.arena = &s->arena };
    fprintf(s->out, "# HELP %s Events and updates that are in no map.\n# TYPE %s counter\n", name,
            name);
    start_labels(&m);
    write_sample(&m, "", "reason", "map_full", summary->lost.map_full);
    write_sample(&m, "", "reason", "stream", summary->lost.stream);
    write_sample(&m, "", "reason", "busy", summary->lost.busy);
    write_sample(&m, "", "reason", "error", summary->lost.error);
    if (summary->lost.missed_known)
        write_sample(&m, "", "reason", "missed", summary->lost.missed);
}

static void write_metrics(struct scribe *s)
{
    struct table taken = { .arena = &s->arena };
    const char *losses = table_intern(&taken, "kprobe_lua_lost_total");
    for (size_t i = 0; i < s->document->table_count; i++)
        if (s->document->tables[i].row_count)
            write_table(s, &taken, &s->document->tables[i]);
    write_losses(s, losses);
}

static int write_document(FILE *out, const struct kl_document *document)
{
    return scribe_run(out, document, write_metrics);
}

const struct kl_format format_prometheus = { "prometheus", ".prom",
                                             .write_document = write_document };
