/* The built-in output formats, and what they share. */
#ifndef PLUGIN_FORMAT_H
#define PLUGIN_FORMAT_H

#include <kprobe-lua/plugin.h>

#include "plugin/format/document.h"

extern const struct kl_format format_text, format_json, format_folded, format_flamegraph,
    format_pprof, format_prometheus, format_top, format_timeline;
/* flamegraph.html, which the build embeds. */
extern const unsigned char flamegraph_page[];

enum format_escaping {
    ESCAPE_ALL,
    ESCAPE_SEPARATORS_TOO, /* one of several values, which ", " divides */
    KEEP_LAYOUT,           /* a script's own text, which may hold lines and tabs */
    ESCAPE_NOTHING,
};

/* As the text format writes it. */
void format_write_value(FILE *out, const struct kl_value *value, enum format_escaping escaping);
/* An enum kl_stack_mode, or -1. */
int format_stack_mode(const char *name);
#define STACK_MODE_USAGE "`stack_mode` takes a stack, and \"bpftrace\", \"perf\" or \"raw\""
/* ` file:line`, of a frame that has one. */
void format_write_source_line(FILE *out, const struct kl_frame *frame);
struct frame_style {
    bool is_in_user_space;
    bool is_hex;            /* as in an oops */
    uint64_t function_size; /* which then follows the offset, unless it is 0 */
};
void format_write_frame_as(FILE *out, const struct kl_frame *frame, struct frame_style style);
void format_write_frame(FILE *out, const struct kl_frame *frame, bool is_in_user_space);
/* With every backslash as it is, as bpftrace has it. */
void format_write_verbatim_json(FILE *out, const char *bytes, size_t length);
/* In quotes, as the json format writes it. */
void format_write_json_string(FILE *out, const char *bytes, size_t length);
/* Escaped as in the text format, but with its lines and tabs kept. */
void format_write_lines(FILE *out, const char *bytes, size_t length);
/* As format_json's functions, with the time in nanoseconds since 1970, and with the facts of a run.
 */
void format_write_json_table_at(FILE *out, const struct kl_table *table, uint64_t time_ns);
void format_write_json_summary_of(FILE *out, const struct kl_summary *summary,
                                  const struct run_facts *run);
/* `@name[key]` */
void format_write_row_name(FILE *out, const struct kl_table *table, const struct kl_row *row);
/* In UTC, as 2026-01-31T12:00:00.123Z. */
void format_write_date(FILE *out, uint64_t time_ns);

/* Reads one character of valid UTF-8. Returns its length in bytes, or 0 if there is none. */
size_t format_decode_utf8(const char *bytes, size_t length, uint32_t *character);
/* Control characters, and the characters that reorder or break a line on a terminal. */
bool format_is_control(uint32_t character);
/* How many bytes at the start no escaping would change. */
size_t format_plain_length(const char *bytes, size_t length);
/* In decimal, and several times as fast as fprintf. A negative width puts the spaces after it. */
void format_write_integer(FILE *out, uint64_t number, bool is_signed, int width);
void format_write_spaces(FILE *out, long count);
/* The shortest text that reads back as the same number, whatever the locale. */
void format_write_float(FILE *out, double number);

#endif
