/* bpftrace's layout: `@name[key, ...]: value`. */
#include "plugin/format/composite.h"
#include "plugin/format/format.h"
#include "plugin/format/language.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

size_t format_plain_length(const char *bytes, size_t length)
{
    size_t plain = 0;
    while (plain < length && bytes[plain] >= ' ' && bytes[plain] <= '~' && bytes[plain] != '\\' &&
           bytes[plain] != ',')
        plain++;
    return plain;
}

/* NULL if the character has none. */
static const char *short_escape(uint32_t character)
{
    switch (character) {
    case '\n':
        return "\\n";
    case '\t':
        return "\\t";
    case '\\':
        return "\\\\";
    default:
        return NULL;
    }
}

static void write_escaped(FILE *out, const char *bytes, size_t length,
                          enum format_escaping escaping)
{
    size_t plain = escaping == ESCAPE_NOTHING ? length : format_plain_length(bytes, length);
    fwrite_unlocked(bytes, 1, plain, out);
    for (size_t at = plain, size; at < length; at += size) {
        uint32_t c;
        size = format_decode_utf8(bytes + at, length - at, &c);
        bool is_separator = c == ',' && at + 1 < length && bytes[at + 1] == ' ';
        const char *escape = short_escape(c);
        if (escape && escaping == KEEP_LAYOUT) {
            putc_unlocked((int)c, out);
        } else if (escape) {
            fputs_unlocked(escape, out);
        } else if (!size || format_is_control(c) ||
                   (is_separator && escaping == ESCAPE_SEPARATORS_TOO)) {
            fprintf(out, "\\x%02x", (unsigned char)bytes[at]);
            size = 1;
        } else {
            fwrite_unlocked(bytes + at, 1, size, out);
        }
    }
}

void format_write_lines(FILE *out, const char *bytes, size_t length)
{
    write_escaped(out, bytes, length, KEEP_LAYOUT);
}

static void write_name(FILE *out, const char *name)
{
    write_escaped(out, name, strlen(name), ESCAPE_ALL);
}

void format_write_source_line(FILE *out, const struct kl_frame *frame)
{
    putc_unlocked(' ', out);
    write_name(out, frame->file);
    fprintf(out, ":%" PRIu32, frame->line);
}

/* As in bpftrace, a program's function does not show its file. */
void format_write_frame_as(FILE *out, const struct kl_frame *frame, struct frame_style style)
{
    if (frame->symbol)
        write_name(out, frame->symbol);
    else
        fprintf(out, "0x%" PRIx64, frame->addr);
    if (frame->symbol && !frame->lacks_offset && style.is_hex) {
        fprintf(out, "+0x%" PRIx64, frame->offset);
        if (style.function_size)
            fprintf(out, "/0x%" PRIx64, style.function_size);
    } else if (frame->symbol && !frame->lacks_offset) {
        putc_unlocked('+', out);
        format_write_integer(out, frame->offset, false, 0);
    }
    if (frame->module && !(frame->symbol && style.is_in_user_space)) {
        fputs_unlocked(" [", out);
        write_name(out, frame->module);
        putc_unlocked(']', out);
    }
    if (frame->is_inlined)
        fputs_unlocked(" (inlined)", out);
    if (frame->file)
        format_write_source_line(out, frame);
}

void format_write_frame(FILE *out, const struct kl_frame *frame, bool is_in_user_space)
{
    format_write_frame_as(out, frame, (struct frame_style){ .is_in_user_space = is_in_user_space });
}

int format_stack_mode(const char *name)
{
    static const char *const names[] = {
        [KL_STACK_NAMES] = "bpftrace", [KL_STACK_PERF] = "perf", [KL_STACK_RAW] = "raw"
    };
    for (int mode = 0; mode < (int)(sizeof names / sizeof *names); mode++)
        if (!strcmp(name, names[mode]))
            return mode;
    return -1;
}

static void write_line_of_stack(FILE *out, const struct kl_stack *stack, size_t index, bool is_hex)
{
    struct kl_frame frame = stack->frames[index];
    const char *file = frame.module;
    if (stack->mode == KL_STACK_RAW) {
        if (!frame.is_inlined && !frame_is_interpreted(&frame))
            fprintf(out, "%" PRIx64 "\n", frame.addr);
        return;
    }
    bool names_file = stack->mode == KL_STACK_PERF && stack->in_user_space;
    frame.module = names_file ? NULL : file;
    if (stack->mode == KL_STACK_PERF)
        fprintf(out, "\t%" PRIx64 " ", frame.addr);
    else
        fputs_unlocked("    ", out);
    struct kl_value size;
    bool has_size = is_hex && kl_frame_fact(stack, index, "function_size", &size);
    format_write_frame_as(out, &frame,
                          (struct frame_style){ stack->in_user_space, is_hex,
                                                has_size ? (uint64_t)size.integer : 0 });
    if (names_file) {
        fputs_unlocked(" (", out);
        write_name(out, file ? file : "[unknown]");
        putc_unlocked(')', out);
    }
    putc_unlocked('\n', out);
}

static void write_stack(FILE *out, const struct kl_stack *stack)
{
    putc_unlocked('\n', out);
    if (stack->error)
        fprintf(out, "    <no stack: %s>\n", stack->reason);
    if (stack->user)
        fputs_unlocked("    <user>\n", out);
    struct kl_value base;
    bool is_hex = kl_frame_fact(stack, 0, "offset_base", &base) && base.integer == 16;
    for (size_t i = 0; i < stack->depth; i++)
        write_line_of_stack(out, stack, i, is_hex);
    if (stack->truncated)
        fputs_unlocked("    <truncated>\n", out);
}

static void write_items(FILE *out, const struct kl_value *items, const char *const *names,
                        size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (i)
            fputs_unlocked(", ", out);
        if (names) {
            write_name(out, names[i]);
            fputs_unlocked(" = ", out);
        }
        format_write_value(out, &items[i], count > 1 ? ESCAPE_SEPARATORS_TOO : ESCAPE_ALL);
    }
}

void format_write_value(FILE *out, const struct kl_value *value, enum format_escaping escaping)
{
    switch (value->kind) {
    case KL_VALUE_NIL:
        fputs_unlocked("nil", out);
        break;
    case KL_VALUE_BOOLEAN:
        fputs_unlocked(value->integer ? "true" : "false", out);
        break;
    case KL_VALUE_SIGNED:
    case KL_VALUE_UNSIGNED:
        format_write_integer(out, (uint64_t)value->integer, value->kind == KL_VALUE_SIGNED, 0);
        break;
    case KL_VALUE_ADDRESS:
        fprintf(out, "0x%" PRIx64, (uint64_t)value->integer);
        break;
    case KL_VALUE_FLOAT:
        format_write_float(out, value->number);
        break;
    case KL_VALUE_STRING:
        if (value->string.is_composite && composite_visit(out, value, NULL))
            escaping = ESCAPE_NOTHING;
        write_escaped(out, value->string.bytes, value->string.length, escaping);
        if (value->string.cut)
            fputs_unlocked("\\...", out);
        break;
    case KL_VALUE_STACK:
        write_stack(out, value->stack);
        break;
    case KL_VALUE_LIST:
        putc_unlocked('(', out);
        write_items(out, value->group.items, NULL, value->group.count);
        putc_unlocked(')', out);
        break;
    case KL_VALUE_RECORD:
        fputs_unlocked("{ ", out);
        write_items(out, value->group.items, value->group.names, value->group.count);
        fputs_unlocked(value->group.count ? " }" : "}", out);
        break;
    }
}

static void write_side(FILE *out, const char *before, const struct kl_value *value)
{
    fputs_unlocked(before, out);
    if (value->kind == KL_VALUE_NIL)
        fputs_unlocked("none", out);
    else
        format_write_value(out, value, ESCAPE_ALL);
}

static void write_change(FILE *out, const struct kl_row *row)
{
    const struct kl_value *change = &row->weight;
    if (change->kind != KL_VALUE_NIL) {
        if (change->kind == KL_VALUE_FLOAT ? change->number >= 0 : change->integer >= 0)
            putc_unlocked('+', out);
        format_write_value(out, change, ESCAPE_ALL);
    }
    if (row->text.kind == KL_VALUE_STRING) {
        format_write_value(out, &row->text, KEEP_LAYOUT);
        return;
    }
    write_side(out, change->kind == KL_VALUE_NIL ? "(" : " (", &row->base);
    write_side(out, " -> ", &row->value);
    putc_unlocked(')', out);
}

void format_write_row_name(FILE *out, const struct kl_table *table, const struct kl_row *row)
{
    putc_unlocked('@', out);
    write_name(out, table->name);
    if (table->key_length) {
        putc_unlocked('[', out);
        write_items(out, row->key, NULL, table->key_length);
        putc_unlocked(']', out);
    }
}

/* Of its last line, in characters. */
static long measure_name(const struct kl_table *table, const struct kl_row *row)
{
    char *bytes = NULL;
    size_t length = 0;
    long width = 0;
    FILE *memory = open_memstream(&bytes, &length);
    if (!memory)
        return 0;
    format_write_row_name(memory, table, row);
    fclose(memory);
    for (size_t i = 0; i < length; i++)
        width = bytes[i] == '\n' ? 0 : width + ((bytes[i] & 0xc0) != 0x80);
    free(bytes);
    return width;
}

/* A row's text is its cells with tabs between them, and then any further lines. Gives the next
 * cell, or those lines. */
static const char *skip_cell(const char *cell, long *length)
{
    *length = (long)strcspn(cell, "\t\n");
    return cell + *length + (cell[*length] == '\t');
}

enum { MOST_COLUMNS = 64, COLUMN_GAP = 2 };

static bool has_columns(const struct kl_table *table)
{
    bool has_them =
        table->row_count && !table->is_comparison && table->kind && !strcmp(table->kind, "columns");
    for (const struct kl_row *row = table->rows; has_them && row < table->rows + table->row_count;
         row++)
        has_them = row->text.kind == KL_VALUE_STRING && row->value.kind == KL_VALUE_RECORD &&
                   row->value.group.count == table->rows->value.group.count;
    return has_them && table->rows->value.group.count <= MOST_COLUMNS;
}

/* A column that only has further lines gets no heading. */
static void write_columns(FILE *out, const struct kl_table *table)
{
    const struct kl_value *first = &table->rows->value;
    long name_width = 0, widths[MOST_COLUMNS] = { 0 }, length;
    for (const struct kl_row *row = table->rows; row < table->rows + table->row_count; row++) {
        const char *cell = row->text.string.bytes;
        length = measure_name(table, row);
        name_width = length > name_width ? length : name_width;
        for (size_t i = 0; i < first->group.count; i++) {
            long heading = (long)strlen(first->group.names[i]);
            cell = skip_cell(cell, &length);
            length = length && heading > length ? heading : length;
            widths[i] = length > widths[i] ? length : widths[i];
        }
    }
    format_write_spaces(out, name_width + 1);
    for (size_t i = 0; i < first->group.count; i++) {
        format_write_spaces(
            out, widths[i] ? COLUMN_GAP + widths[i] - (long)strlen(first->group.names[i]) : 0);
        write_name(out, widths[i] ? first->group.names[i] : "");
    }
    for (const struct kl_row *row = table->rows; row < table->rows + table->row_count; row++) {
        const char *cell = row->text.string.bytes;
        putc_unlocked('\n', out);
        format_write_row_name(out, table, row);
        putc_unlocked(':', out);
        format_write_spaces(out, name_width - measure_name(table, row));
        for (size_t i = 0; i < first->group.count; i++) {
            const char *next = skip_cell(cell, &length);
            format_write_spaces(out, widths[i] ? COLUMN_GAP + widths[i] - length : 0);
            format_write_lines(out, cell, (size_t)length);
            cell = next;
        }
        format_write_lines(out, cell, strlen(cell));
    }
    fputs_unlocked("\n\n", out);
}

static void write_table(FILE *out, const struct kl_table *table)
{
    if (has_columns(table)) {
        write_columns(out, table);
        return;
    }
    for (size_t i = 0; i < table->row_count; i++) {
        const struct kl_row *row = &table->rows[i];
        /* Sorting has left the keys scattered. */
        if (i + 8 < table->row_count)
            __builtin_prefetch(row[8].key);
        format_write_row_name(out, table, row);
        fputs_unlocked(": ", out);
        if (table->is_comparison)
            write_change(out, row);
        else if (row->text.kind == KL_VALUE_STRING)
            format_write_value(out, &row->text, KEEP_LAYOUT);
        else
            format_write_value(out, &row->value, ESCAPE_ALL);
        putc_unlocked('\n', out);
    }
    if (table->row_count)
        putc_unlocked('\n', out);
}

static void write_message(FILE *out, const char *bytes, size_t length)
{
    fwrite_unlocked(bytes, 1, length, out);
}

const struct kl_format format_text = { .name = "text",
                                       .write_table = write_table,
                                       .write_message = write_message };
