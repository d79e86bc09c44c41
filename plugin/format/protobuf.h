/* Appends fields in the wire format of Protocol Buffers. */
#ifndef FORMAT_PROTOBUF_H
#define FORMAT_PROTOBUF_H

#include "runtime/base/text.h"

#include <stdint.h>

static inline void proto_varint(struct text *to, uint64_t number)
{
    do {
        char byte = (char)((number & 0x7f) | (number > 0x7f ? 0x80 : 0));
        text_append(to, &byte, 1);
    } while (number >>= 7);
}

/* Zero is every field's default. */
static inline void proto_number(struct text *to, unsigned field, uint64_t number)
{
    if (!number)
        return;
    proto_varint(to, (uint64_t)field << 3);
    proto_varint(to, number);
}

static inline void proto_bytes(struct text *to, unsigned field, const char *bytes, size_t length)
{
    proto_varint(to, (uint64_t)field << 3 | 2);
    proto_varint(to, length);
    text_append(to, bytes, length);
}

/* A message or a packed list, which is then empty for the next. */
static inline void proto_move(struct text *to, unsigned field, struct text *inner)
{
    proto_bytes(to, field, text_string(inner), inner->length);
    inner->length = 0;
}

#endif
