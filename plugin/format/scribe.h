/* What the formats share that write a whole document at once. */
#ifndef FORMAT_SCRIBE_H
#define FORMAT_SCRIBE_H

#include "plugin/format/format.h"
#include "runtime/base/table.h"
#include "runtime/base/text.h"

struct scribe {
    FILE *out;
    const struct kl_document *document;
    struct arena arena;
    jmp_buf out_of_memory;
    FILE *memory; /* writes to `bytes` */
    char *bytes;
    size_t length;
};

/* Gives -1 if memory ran out. */
int scribe_run(FILE *out, const struct kl_document *document, void (*write)(struct scribe *));
/* What has been written to `memory` since the last call. It lasts until the next write. */
const char *scribe_take(struct scribe *s);
/* As the text format spells it. These last as long. */
const char *scribe_value(struct scribe *s, const struct kl_value *value);
const char *scribe_name(struct scribe *s, const char *name);
/* Says that some of a map's rows are not in the document. */
void scribe_leave_out(struct scribe *s, const struct kl_table *table, size_t rows,
                      const char *reason);

/* False if it is not a finite number. */
bool number_of(const struct kl_value *value, long double *number);
void write_number(FILE *out, long double number);

/* The stacks of a key, from the outermost: the user's before the kernel's. `<user>` is left out
 * where the user's frames follow. Returns how many. */
size_t key_stacks(const struct kl_table *table, const struct kl_row *row,
                  const struct kl_stack **stacks);
/* `<truncated>` and the like, for the outer end of a stack, or NULL. It lasts as scribe_take's. */
const char *stack_note(struct scribe *s, const struct kl_stack *stack);
/* Without its offset. Likewise. */
const char *frame_name(struct scribe *s, const struct kl_frame *frame, bool is_in_user_space);

#endif
