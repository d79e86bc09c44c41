/* Writes a run's tables and messages in the chosen format, to the chosen place. */
#ifndef RESULTS_PRINTER_H
#define RESULTS_PRINTER_H

#include "runtime/results/output/clashes.h"
#include "runtime/results/output/output.h"

#include <kprobe-lua/plugin.h>
#include <kprobe-lua/tracer.h>

/* Gets each map's rows in place of the output. */
struct table_sink {
    void (*take)(void *context, const struct kl_table *table); /* or NULL */
    void *context;
};

struct printer {
    struct arena *arena;
    const struct kl_options *options;
    const struct kl_format *format;
    struct table_sink sink;
    struct output output;
    struct written_files written;

    /* The tables of a document, which is written all at once. */
    struct arena document_arena;
    VEC(struct kl_table) document_tables;

    /* Leads from a line of Lua to the one-liner that it came from. */
    struct location (*locate)(void *context, struct location where);
    void *context;
    const char *cut_mark; /* ends a string that was cut, in place of the usual mark; or NULL */
    struct arena marked;  /* for the last message that needed it */

    uint64_t time_ns; /* since 1970, of a print that is not the last; else 0 */
    FILE *spans;      /* as in struct whole_document */

    FILE *line; /* writes a message to `bytes` */
    char *bytes;
    size_t length;
};

void printer_init(struct printer *printer, struct arena *arena, const struct kl_options *options);
/* Chooses the format and the sink by the options, and checks the files that they name. */
int printer_configure(struct printer *printer, struct kl_error *error);
/* Says so if the file's name promises a format that it will not have. */
void printer_note_extension(const struct printer *printer);
void printer_close(struct printer *printer);

/* Whether the format needs all tables at once, or --every rewrites the file. */
bool printer_writes_document(const struct printer *printer);
/* The readers of some formats take one document, and a stream cannot be replaced by the next. */
bool printer_writes_only_once(const struct printer *printer);
/* Whether --every prints to standard output. */
bool printer_shows_live_view(const struct printer *printer);
/* For a format that has no document. */
void printer_write_table(const struct printer *printer, FILE *out, const struct kl_table *table);
/* Does nothing if the output is open. */
int printer_open_output(struct printer *printer, struct kl_error *error);
/* A position and a size of 0 take the line of progress away. */
void printer_show_progress(const struct printer *printer, uint64_t position, uint64_t size);
/* A document's table must lie in `document_arena`. */
int printer_table(struct printer *printer, const struct kl_table *table, struct kl_error *error);
/* `escaped` and `cleaned` are as for printf_write. */
int printer_message(struct printer *printer, const char *format, const struct kl_value *values,
                    uint32_t escaped, uint32_t cleaned, struct kl_error *error);

/* Of errorf or warnf. */
int printer_complain(struct printer *printer, bool is_error, struct location where,
                     const char *format, const struct kl_value *values, struct kl_error *error);
/* Whether --as decides the layout, which it does only for text and JSON. */
bool printer_has_dialect(const struct printer *printer);
/* Writes bytes that are in the output's format already. */
int printer_write(struct printer *printer, const char *bytes, size_t length,
                  struct kl_error *error);
/* Writes text as bpftrace's JSON has it, under that type. */
void printer_write_as_bpftrace(FILE *out, const char *type, const char *bytes, size_t length);

#endif
