#include "runtime/results/output/printer.h"

#include "plugin/format/format.h"
#include "plugin/format/printf.h"
#include "plugin/registry.h"
#include "runtime/base/text.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

void printer_init(struct printer *printer, struct arena *arena, const struct kl_options *options)
{
    *printer = (struct printer){ .arena = arena,
                                 .options = options,
                                 .document_arena.escape = arena->escape,
                                 .marked.escape = arena->escape };
}

static const struct kl_format *choose_format(const struct kl_options *options)
{
    if (options->format)
        return registry_format(options->format);
    const struct kl_format *by_extension =
        options->output_path ? registry_format_for_path(options->output_path) : NULL;
    return by_extension ? by_extension : registry_format(options->normalizes ? "top" : "text");
}

static int unknown_format(const struct printer *printer, struct kl_error *error)
{
    struct text all = { .arena = printer->arena };
    for (size_t i = 0; registry_format_at(i); i++)
        text_printf(&all, "%s%s", i ? ", " : "", registry_format_at(i)->name);
    error_usage(error, NOWHERE, "this version has no format `%s`", printer->options->format);
    return error_hint(error, "it has %s", all.bytes);
}

static bool has_extension(const char *path, const char *const *extensions)
{
    const char *dot = strrchr(path, '.');
    for (; dot && *extensions; extensions++)
        if (!strcasecmp(dot, *extensions))
            return true;
    return false;
}

void printer_note_extension(const struct printer *printer)
{
    static const char *const pictures[] = { ".svg", ".png", ".pdf", ".jpg", ".jpeg", NULL };
    static const char *const others[] = { ".csv",       ".tsv",   ".xml",  ".yaml",  ".yml",
                                          ".htm",       ".html",  ".json", ".jsonl", ".ndjson",
                                          ".pb",        ".pprof", ".gz",   ".xz",    ".zst",
                                          ".collapsed", ".rec",   NULL };
    const struct kl_options *options = printer->options;
    const struct notices notices = { options->notice, options->context };
    const char *path = options->output_path;
    if (!path)
        return;
    if (has_extension(path, pictures) && !registry_format_for_path(path))
        notices_say(
            &notices,
            "%s will hold the format `%s`, and no picture; -o NAME.html gives a flame graph", path,
            printer->format->name);
    else if (!options->format && !registry_format_for_path(path) && has_extension(path, others))
        notices_say(&notices,
                    "%s will hold plain text, because no format has that extension; -f chooses one",
                    path);
}

int printer_configure(struct printer *printer, struct kl_error *error)
{
    const struct kl_options *options = printer->options;
    printer->sink = (struct table_sink){ options->table, options->context };
    printer->format = choose_format(options);
    if (!printer->format)
        return unknown_format(printer, error);
    if (printer->format->is_binary && !options->output_path && options->goal == KL_GOAL_TRACE &&
        isatty(STDOUT_FILENO)) {
        error_usage(error, NOWHERE, "the format `%s` is not for a terminal", printer->format->name);
        return error_hint(error, "write it to a file: -o profile%s", printer->format->extension);
    }
    if (options->every_ns && !options->output_path && printer_writes_only_once(printer)) {
        error_usage(error, NOWHERE, "--every cannot print the format `%s` again",
                    printer->format->name);
        return error_hint(error, "name a file with -o, which is then replaced at that period");
    }
    if (clashes_check_options(&printer->written, options, error))
        return -1;
    /* A host's script may have printed before it said where to. */
    return printer->output.file ? output_commit(&printer->output, error) : 0;
}

void printer_close(struct printer *printer)
{
    if (printer->line)
        fclose(printer->line);
    if (printer->spans)
        fclose(printer->spans);
    free(printer->bytes);
    output_abandon(&printer->output);
    arena_free(&printer->document_arena);
    arena_free(&printer->marked);
}

bool printer_writes_document(const struct printer *printer)
{
    return !printer->sink.take && (printer->options->every_ns || printer->format->write_document);
}

bool printer_writes_only_once(const struct printer *printer)
{
    const struct kl_format *format = printer->format;
    return (format->is_binary || format == &format_flamegraph || format == &format_timeline) &&
           output_is_stream(printer->options->output_path);
}

bool printer_shows_live_view(const struct printer *printer)
{
    return printer->options->every_ns && !printer->options->output_path && !printer->sink.take;
}

void printer_write_table(const struct printer *printer, FILE *out, const struct kl_table *table)
{
    if (printer->format == &format_json)
        format_write_json_table_at(out, table, printer->time_ns);
    else
        printer->format->write_table(out, table);
}

void printer_show_progress(const struct printer *printer, uint64_t position, uint64_t size)
{
    if (printer->options->progress)
        printer->options->progress(printer->options->context, position, size);
}

int printer_open_output(struct printer *printer, struct kl_error *error)
{
    if (printer->output.file)
        return 0;
    printer_show_progress(printer, 0, 0);
    return output_open(&printer->output, printer->options->output_path, error);
}

int printer_table(struct printer *printer, const struct kl_table *table, struct kl_error *error)
{
    if (printer->sink.take) {
        printer->sink.take(printer->sink.context, table);
        return 0;
    }
    if (printer_writes_document(printer)) {
        vec_push(&printer->document_arena, &printer->document_tables, *table);
        return 0;
    }
    if (printer_open_output(printer, error))
        return -1;
    printer_write_table(printer, printer->output.file, table);
    return 0;
}

/* Leaves the message in `bytes`. */
static void compose(struct printer *printer, const char *format, const struct kl_value *values,
                    uint32_t escaped, uint32_t cleaned)
{
    if (!printer->line)
        printer->line = open_memstream(&printer->bytes, &printer->length);
    if (!printer->line)
        arena_exhausted(printer->arena);
    rewind(printer->line);
    printf_write(printer->line, format, values, escaped, cleaned);
    if (fflush(printer->line))
        arena_exhausted(printer->arena);
}

bool printer_has_dialect(const struct printer *printer)
{
    enum kl_dialect dialect = printer->options->dialect;
    if (dialect == KL_DIALECT_OWN || printer->sink.take || printer_writes_document(printer))
        return false;
    return printer->format == &format_text ||
           (printer->format == &format_json && dialect == KL_DIALECT_BPFTRACE);
}

static bool writes_bpftrace_json(const struct printer *printer)
{
    return printer->format == &format_json && printer_has_dialect(printer);
}

int printer_write(struct printer *printer, const char *bytes, size_t length, struct kl_error *error)
{
    if (printer_open_output(printer, error))
        return -1;
    fwrite(bytes, 1, length, printer->output.file);
    return 0;
}

void printer_write_as_bpftrace(FILE *out, const char *type, const char *bytes, size_t length)
{
    fprintf(out, "{\"type\": \"%s\", \"data\": ", type);
    format_write_verbatim_json(out, bytes, length);
    fputs("}\n", out);
}

int printer_complain(struct printer *printer, bool is_error, struct location where,
                     const char *format, const struct kl_value *values, struct kl_error *error)
{
    const struct notices notices = { printer->options->notice, printer->options->context };
    struct arena arena = { .escape = printer->arena->escape };
    if (!is_error && printer->options->no_warnings)
        return 0;
    where = printer->locate(printer->context, where);
    compose(printer, format, values, 0, UINT32_MAX);
    if (!writes_bpftrace_json(printer)) {
        int length = (int)printer->length -
                     (printer->length && printer->bytes[printer->length - 1] == '\n' ? 1 : 0);
        if (printer->output.file)
            fflush(printer->output.file);
        notices_say(&notices, "%s: %s: %.*s", location_text(&arena, where),
                    is_error ? "error" : "warning", length, printer->bytes);
        arena_free(&arena);
        return 0;
    }
    if (printer_open_output(printer, error))
        return -1;
    FILE *out = printer->output.file;
    const char *file = where.file && *where.file != '<' ? where.file : "stdin";
    fprintf(out, "{\"type\": \"%s\", \"msg\": ", is_error ? "errorf" : "warnf");
    format_write_verbatim_json(out, printer->bytes, printer->length);
    fputs(", \"filename\": ", out);
    format_write_verbatim_json(out, file, strlen(file));
    fprintf(out, ", \"line\": %d, \"col\": %d}\n", where.line, where.column);
    return 0;
}

static void add_stack(struct printer *printer, struct text *text, const struct kl_value *stack)
{
    static const char own_indent[] = "\n    ";
    compose(printer, "%s", stack, 0, 0);
    const char *rest = arena_strndup(text->arena, printer->bytes, printer->length);
    for (const char *line; (line = strstr(rest, own_indent)); rest = line + strlen(own_indent)) {
        text_append(text, rest, (size_t)(line - rest));
        text_add(text, printer->options->dialect == KL_DIALECT_PLY ? "\n\t" : "\n        ");
    }
    text_add(text, rest);
}

/* Gives a copy in which stacks have the dialect's indent, and cut strings its mark. */
static const struct kl_value *in_dialect(struct printer *printer, const char *format,
                                         const struct kl_value *values)
{
    size_t count = 0;
    for (struct printf_conversion next; (next = printf_next(format)).start; format = next.end)
        count += 1 + (size_t)next.stars;
    arena_free(&printer->marked);
    struct kl_value *copies = arena_copy(&printer->marked, values, count * sizeof *values);
    for (struct kl_value *value = copies; value < copies + count; value++) {
        struct text text = { .arena = &printer->marked };
        if (value->kind == KL_VALUE_STACK) {
            add_stack(printer, &text, value);
        } else if (value->kind == KL_VALUE_STRING && value->string.cut && printer->cut_mark) {
            text_append(&text, value->string.bytes, value->string.length);
            text_add(&text, printer->cut_mark);
        } else {
            continue;
        }
        *value = (struct kl_value){ KL_VALUE_STRING, .string = { text.bytes, text.length } };
    }
    return copies;
}

int printer_message(struct printer *printer, const char *format, const struct kl_value *values,
                    uint32_t escaped, uint32_t cleaned, struct kl_error *error)
{
    if (printer->options->dialect != KL_DIALECT_OWN && strchr(format, '%'))
        values = in_dialect(printer, format, values);
    /* The other tracers keep a traced string's lines and tabs. */
    if (printer->options->dialect != KL_DIALECT_OWN) {
        cleaned |= escaped;
        escaped = 0;
    }
    if ((printer_writes_document(printer) && !printer_shows_live_view(printer)) ||
        !printer->format->write_message) {
        compose(printer, format, values, escaped, cleaned);
        fwrite(printer->bytes, 1, printer->length, stderr);
        return 0;
    }
    if (printer_open_output(printer, error))
        return -1;
    /* Text is the format that floods come in, and it takes a message as it is. */
    if (printer->format == &format_text) {
        printf_write(printer->output.file, format, values, escaped, cleaned);
        return 0;
    }
    if (printer->format->escapes_messages)
        escaped = cleaned = 0;
    compose(printer, format, values, escaped, cleaned);
    if (writes_bpftrace_json(printer))
        printer_write_as_bpftrace(printer->output.file, "printf", printer->bytes, printer->length);
    else
        printer->format->write_message(printer->output.file, printer->bytes, printer->length);
    return 0;
}
