/* One JSON object a line, valid whatever bytes the data held. */
#include "plugin/counters.h"
#include "plugin/format/composite.h"
#include "plugin/format/format.h"
#include "plugin/format/language.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Readers that hold numbers as doubles would round anything larger. */
#define LARGEST_EXACT (INT64_C(1) << 53)

/* JSON cannot hold a byte that is not UTF-8, so it becomes the text \xNN, and a cut string
 * ends in the text \... A real backslash before an x or a dot becomes \x5c, so that no two strings
 * read the same. */
static void write_characters_as(FILE *out, const char *bytes, size_t length, bool is_verbatim)
{
    for (size_t at = 0, size; at < length; at += size) {
        uint32_t c;
        size = format_decode_utf8(bytes + at, length - at, &c);
        if (!size || (c == '\\' && !is_verbatim && at + 1 < length &&
                      (bytes[at + 1] == 'x' || bytes[at + 1] == '.'))) {
            fprintf(out, "\\\\x%02x", (unsigned char)bytes[at]);
            size = 1;
        } else if (c == '"' || c == '\\' || c == '\n') {
            fprintf(out, "\\%c", c == '\n' ? 'n' : (int)c);
        } else if (c == '\t' && is_verbatim) {
            fputs("\\t", out);
        } else if (format_is_control(c)) {
            fprintf(out, "\\u%04x", c);
        } else {
            fwrite_unlocked(bytes + at, 1, size, out);
        }
    }
}

static void write_characters(FILE *out, const char *bytes, size_t length)
{
    write_characters_as(out, bytes, length, false);
}

void format_write_verbatim_json(FILE *out, const char *bytes, size_t length)
{
    fputc('"', out);
    write_characters_as(out, bytes, length, true);
    fputc('"', out);
}

void format_write_json_string(FILE *out, const char *bytes, size_t length)
{
    fputc('"', out);
    write_characters(out, bytes, length);
    fputc('"', out);
}

static void write_string(FILE *out, const char *before, const char *string)
{
    fputs(before, out);
    format_write_json_string(out, string, strlen(string));
}

static void write_unsigned(FILE *out, const char *before, uint64_t number)
{
    fprintf(out, number > LARGEST_EXACT ? "%s\"%" PRIu64 "\"" : "%s%" PRIu64, before, number);
}

static void write_place(FILE *out, const struct kl_stack *stack, size_t index)
{
    struct kl_value address;
    if (stack->frames[index].build_id)
        write_string(out, ",\"build_id\":", stack->frames[index].build_id);
    if (kl_frame_fact(stack, index, "file_addr", &address))
        fprintf(out, ",\"file_addr\":\"0x%" PRIx64 "\"", (uint64_t)address.integer);
}

static void write_frame(FILE *out, const struct kl_stack *stack, size_t index)
{
    const struct kl_frame *frame = &stack->frames[index];
    fprintf(out, "{\"addr\":\"0x%" PRIx64 "\"", frame->addr);
    if (frame->symbol)
        write_string(out, ",\"symbol\":", frame->symbol);
    if (frame->symbol && !frame->lacks_offset)
        write_unsigned(out, ",\"offset\":", frame->offset);
    if (frame->module)
        write_string(out, ",\"module\":", frame->module);
    if (stack->in_user_space)
        write_place(out, stack, index);
    if (frame->file) {
        write_string(out, ",\"file\":", frame->file);
        write_unsigned(out, ",\"line\":", frame->line);
    }
    if (frame->module && frame_is_interpreted(frame)) {
        struct kl_value language = frame_language(frame);
        fputs(",\"language\":", out);
        format_write_json_string(out, language.string.bytes, language.string.length);
    }
    fputs(frame->is_inlined ? ",\"inlined\":true}" : "}", out);
}

static void write_stack(FILE *out, const struct kl_stack *stack)
{
    fputs("{\"stack\":[", out);
    for (size_t i = 0; i < stack->depth; i++) {
        fputs(i ? "," : "", out);
        write_frame(out, stack, i);
    }
    fputc(']', out);
    if (stack->truncated)
        fputs(",\"truncated\":true", out);
    if (stack->user)
        fputs(",\"user\":true", out);
    if (stack->error)
        write_string(out, ",\"error\":", stack->error);
    fputc('}', out);
}

/* Whether JSON can have the word without quotes, and any reader would get it exactly. */
static bool is_json_literal(const char *word, size_t length)
{
    char written[24];
    long long number = strtoll(word, NULL, 10);
    if (starts_with(word, "true") || starts_with(word, "false"))
        return length == strlen(*word == 't' ? "true" : "false");
    return number <= LARGEST_EXACT && number >= -LARGEST_EXACT &&
           (size_t)snprintf(written, sizeof written, "%lld", number) == length &&
           !memcmp(written, word, length);
}

static void write_composite_part(FILE *out, enum composite_part part, const char *bytes,
                                 size_t length)
{
    if (part == COMPOSITE_PUNCTUATION ||
        (part == COMPOSITE_WORD && is_json_literal(bytes, length))) {
        fwrite_unlocked(bytes, 1, length, out);
        return;
    }
    /* Its escapes stay as text, as those of any string do. */
    fputc('"', out);
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] == '\\')
            fputc('\\', out);
        fputc(bytes[i], out);
    }
    fputs(part == COMPOSITE_NAME ? "\":" : "\"", out);
}

static void write_value(FILE *out, const struct kl_value *value);

static void write_group(FILE *out, const struct kl_value *items, const char *const *names,
                        size_t count)
{
    fputc(names ? '{' : '[', out);
    for (size_t i = 0; i < count; i++) {
        if (i)
            fputc(',', out);
        if (names) {
            write_string(out, "", names[i]);
            fputc(':', out);
        }
        write_value(out, &items[i]);
    }
    fputc(names ? '}' : ']', out);
}

static void write_value(FILE *out, const struct kl_value *value)
{
    switch (value->kind) {
    case KL_VALUE_NIL:
        fputs("null", out);
        break;
    case KL_VALUE_BOOLEAN:
        fputs(value->integer ? "true" : "false", out);
        break;
    case KL_VALUE_SIGNED:
        if (value->integer > LARGEST_EXACT || value->integer < -LARGEST_EXACT)
            fprintf(out, "\"%" PRId64 "\"", value->integer);
        else
            fprintf(out, "%" PRId64, value->integer);
        break;
    case KL_VALUE_UNSIGNED:
        write_unsigned(out, "", (uint64_t)value->integer);
        break;
    case KL_VALUE_ADDRESS:
        fprintf(out, "\"0x%" PRIx64 "\"", (uint64_t)value->integer);
        break;
    case KL_VALUE_FLOAT:
        if (isfinite(value->number))
            format_write_float(out, value->number);
        else
            fputs("null", out);
        break;
    case KL_VALUE_STRING:
        if (composite_visit(out, value, write_composite_part))
            break;
        fputc('"', out);
        write_characters(out, value->string.bytes, value->string.length);
        fputs(value->string.cut ? "\\\\...\"" : "\"", out);
        break;
    case KL_VALUE_STACK:
        write_stack(out, value->stack);
        break;
    case KL_VALUE_LIST:
    case KL_VALUE_RECORD:
        write_group(out, value->group.items, value->group.names, value->group.count);
        break;
    }
}

void format_write_json_table_at(FILE *out, const struct kl_table *table, uint64_t time_ns)
{
    fputs("{\"type\":\"map\",\"name\":\"@", out);
    write_characters(out, table->name, strlen(table->name));
    fputs("\",\"rows\":[", out);
    for (size_t i = 0; i < table->row_count; i++) {
        fputs(i ? ",{\"key\":" : "{\"key\":", out);
        write_group(out, table->rows[i].key, NULL, table->key_length);
        fputs(",\"value\":", out);
        write_value(out, &table->rows[i].value);
        if (table->is_comparison) {
            fputs(",\"base\":", out);
            write_value(out, &table->rows[i].base);
            fputs(",\"change\":", out);
            write_value(out, &table->rows[i].weight);
        }
        fputc('}', out);
    }
    fputs(time_ns ? "],\"time\":\"" : "]", out);
    if (time_ns)
        format_write_date(out, time_ns);
    fputs(time_ns ? "\"}\n" : "}\n", out);
}

static void write_table(FILE *out, const struct kl_table *table)
{
    format_write_json_table_at(out, table, 0);
}

static void write_message(FILE *out, const char *bytes, size_t length)
{
    fputs("{\"type\":\"printf\",\"text\":\"", out);
    write_characters(out, bytes, length);
    fputs("\"}\n", out);
}

static void write_run(FILE *out, const struct run_facts *run)
{
    write_unsigned(out, ",\"run\":{\"date_ns\":", run->date_ns);
    write_unsigned(out, ",\"duration_ns\":", run->duration_ns);
    write_unsigned(out, ",\"period_ns\":", run->period_ns);
    if (run->host)
        write_string(out, ",\"host\":", run->host);
    if (run->command)
        write_string(out, ",\"command\":", run->command);
    fputc('}', out);
}

void format_write_json_summary_of(FILE *out, const struct kl_summary *summary,
                                  const struct run_facts *run)
{
    const struct counters *counters = (const struct counters *)summary;
    fputs("{\"type\":\"summary\",\"version\":1,", out);
    write_unsigned(out, "\"lost\":{\"map_full\":", summary->lost.map_full);
    write_unsigned(out, ",\"stream\":", summary->lost.stream);
    write_unsigned(out, ",\"busy\":", summary->lost.busy);
    write_unsigned(out, ",\"error\":", summary->lost.error);
    if (summary->lost.missed_known)
        write_unsigned(out, ",\"missed\":", summary->lost.missed);
    else
        fputs(",\"missed\":null", out);
    write_unsigned(out, "},\"stacks\":{\"failed\":", summary->stacks.failed);
    write_unsigned(out, ",\"cached\":", summary->stacks.cached);
    write_unsigned(out, ",\"kernel\":", summary->stacks.kernel);
    write_unsigned(out, ",\"mismatch\":", summary->stacks.mismatch);
    write_unsigned(out, ",\"user_complete\":", counters->user_stacks.complete);
    write_unsigned(out, ",\"user_truncated\":", counters->user_stacks.truncated);
    write_unsigned(out, ",\"user_mismatch\":", counters->user_stacks.mismatch);
    fputc('}', out);
    if (run)
        write_run(out, run);
    fputs("}\n", out);
}

static void write_summary(FILE *out, const struct kl_summary *summary)
{
    format_write_json_summary_of(out, summary, NULL);
}

const struct kl_format format_json = {
    .name = "json",
    .extension = ".json",
    .write_table = write_table,
    .write_summary = write_summary,
    .write_message = write_message,
    .escapes_messages = true,
};
