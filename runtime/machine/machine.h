/* Runs a compiled image in this process, with one CPU. A replay thus runs the very code that the
 * kernel would. The code is our compiler's and is trusted; the event's data is not. */
#ifndef MACHINE_H
#define MACHINE_H

#include "runtime/model/image.h"

#include <stdbool.h>

/* A program's context lies this far into a buffer of this size, which holds any offset of a format.
 */
enum { MACHINE_CONTEXT_START = 32 << 10, MACHINE_CONTEXT_ROOM = 128 << 10 };
enum { MACHINE_STACK_SIZE = 8192, MACHINE_ARGUMENTS = 5 };

struct machine {
    struct arena *arena;
    const struct image *image;
    struct machine_store *stores;
    uint8_t *context;
    size_t context_size; /* of the event that is there now */
    /* Serves the helpers that ask about the event. */
    uint64_t (*helper)(void *owner, int id, const uint64_t arguments[MACHINE_ARGUMENTS]);
    void *owner;

    uint8_t *messages; /* each after a word with its size */
    size_t message_bytes;
    uint64_t stack[MACHINE_STACK_SIZE / 8];
};

static inline void *machine_pointer(uint64_t word)
{
    return (void *)(uintptr_t)word; /* NOLINT(performance-no-int-to-ptr) */
}

/* stores.c. Each store must have its number of entries. */
void machine_open(struct machine *machine, struct arena *arena, const struct image *image);
/* NULL if the key is absent. */
void *machine_look_up(struct machine *machine, int index, const void *key);
/* These return 0 or an errno. */
int machine_update(struct machine *machine, int index, const void *key, const void *value,
                   uint64_t flags);
int machine_delete(struct machine *machine, int index, const void *key);
/* Of a hash: the key after one that this gave, or after NULL the first. NULL at the end. */
const void *machine_next_key(const struct machine *machine, int index, const void *key,
                             const void **value);
/* How many bytes of an array lie from that address on; 0 if it is in none. */
size_t machine_array_bytes(const struct machine *machine, uint64_t address);

/* interpreter.c */
void machine_run(struct machine *machine, size_t program);

/* helpers.c */
uint64_t machine_call(struct machine *machine, int id, const uint64_t arguments[MACHINE_ARGUMENTS]);
/* Hands over the messages that handlers have sent, and forgets them. */
void machine_take_messages(struct machine *machine,
                           int (*take)(void *context, void *message, size_t size), void *context);

#endif
