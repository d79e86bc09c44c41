/* Result values, from the bytes of a row or a message. */
#ifndef RESULTS_DECODE_H
#define RESULTS_DECODE_H

#include "runtime/model/program.h"

/* What bytes alone cannot say. */
struct decoder {
    void *context;
    /* Cut to `depth` unless that is 0. `usym` is stored as a stack of one frame, and says so. */
    const struct kl_stack *(*stack)(void *context, uint64_t id, unsigned depth,
                                    enum kl_stack_mode mode, bool *is_symbol);
    struct kl_frame (*kernel_frame)(void *context, uint64_t address);
    uint64_t (*function_size)(void *context,
                              const struct kl_frame *frame); /* 0 if it is not known */
    int64_t (*boot_time)(void *context);                     /* in nanoseconds since 1970 */
    const char *(*errno_text)(void *context, struct arena *arena, int number);

    void *script;
    /* Calls a repr's formatter. */
    struct kl_value (*format)(void *script, struct arena *arena, int formatter,
                              const struct kl_value *value);
};

struct kl_value decode_value(const struct decoder *decoder, struct arena *arena,
                             const struct repr *repr, const uint8_t *bytes);
/* Fills in the key's parts. `rows` are the key's, one for each CPU, and say how mixed parts print.
 */
void decode_key(const struct decoder *decoder, struct arena *arena, const struct map *map,
                const uint8_t *key, const uint8_t *rows, int row_count, struct kl_value *parts);

/* The text of an address of 4 or 16 bytes, and of a time on the monotonic clock. */
struct kl_value value_ip_address(struct arena *arena, const void *bytes, size_t length);
struct kl_value value_time(const struct decoder *decoder, struct arena *arena, const char *format,
                           int64_t nsecs);

/* As the kernel's %pS. */
struct kl_value value_symbol_offset(const struct decoder *decoder, struct arena *arena,
                                    uint64_t address);

#endif
