/* Decompresses gzip, xz and zstd. */
#ifndef BASE_UNPACK_H
#define BASE_UNPACK_H

#include "runtime/base/error.h"

#include <stdint.h>

/* Each step takes from `in`, adds to `out`, and moves both on. */
struct flow {
    const uint8_t *in;
    size_t in_left;
    uint8_t *out;
    size_t out_left;
};

enum unpack_status { UNPACK_MORE, UNPACK_END, UNPACK_DAMAGED };

struct unpacker {
    const struct compression *compression; /* NULL until it is opened */
    void *state;
};

/* By the name of the format. It must be closed, even after an error. */
int unpacker_open(struct unpacker *unpacker, const char *format, struct kl_error *error);
enum unpack_status unpacker_step(struct unpacker *unpacker, struct flow *flow);
void unpacker_close(struct unpacker *unpacker);

/* Opens a file or a pipe, compressed or not. Gives a descriptor that can seek, or -1. */
int unpack_file(const char *path, struct kl_error *error);

#endif
