/* What the formats share that write a whole document at once. */
#ifndef FORMAT_WRITER_H
#define FORMAT_WRITER_H

#include "plugin/format/document.h"
#include "plugin/format/format.h"
#include "runtime/base/table.h"
#include "runtime/base/text.h"

struct writer {
    FILE *out;
    const struct kl_document *document;
    const struct whole_document *whole;
    struct arena arena;
    jmp_buf out_of_memory;
    FILE *memory; /* writes to `bytes` */
    char *bytes;
    size_t length;
};

/* Gives -1 if memory ran out. */
int writer_run(FILE *out, const struct kl_document *document, void (*write)(struct writer *));
/* What has been written to `memory` since the last call. It lasts until the next write. */
const char *writer_take(struct writer *w);
/* As the text format writes it. These two last as long as the result of writer_take. */
const char *writer_value(struct writer *w, const struct kl_value *value);
const char *writer_name(struct writer *w, const char *name);
/* Says that some of a map's rows are not in the document. */
void writer_leave_out(struct writer *w, const struct kl_table *table, size_t rows,
                      const char *reason);

/* By the end of a map's name: "bytes", "nanoseconds", "microseconds" or "count". */
const char *writer_unit_of(const char *map);

struct bucket {
    int64_t low, high, count;
};

/* False past the last, or if that item is no bucket. */
bool writer_read_bucket(const struct kl_value *list, size_t index, struct bucket *bucket);
bool writer_is_histogram(const struct kl_value *value);
/* NULL unless the record has an integer of that name. */
const struct kl_value *writer_field_of(const struct kl_value *record, const char *name);

/* False if it is not a finite number. */
bool writer_number_of(const struct kl_value *value, long double *number);
/* In a comparison, of the new side and the old. False unless they are finite and not negative. */
bool writer_weights_of(const struct kl_table *table, const struct kl_row *row, long double *weight,
                       long double *base);
void format_write_number(FILE *out, long double number);

/* The stacks of a key, from the outermost: the user's before the kernel's. `<user>` is left out
 * where the user's frames follow. Returns how many. */
size_t writer_key_stacks(const struct kl_table *table, const struct kl_row *row,
                         const struct kl_stack **stacks);
/* `<truncated>` and the like, for the outer end of a stack, or NULL. It lasts as long as the result
 * of writer_take. */
const char *writer_stack_note(struct writer *w, const struct kl_stack *stack);
/* Without its offset. It lasts as long as the result of writer_take. */
const char *writer_frame_name(struct writer *w, const struct kl_stack *stack, size_t index);

#endif
