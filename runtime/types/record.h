/* Named arguments: a tracepoint's record, read from its format file, or a function's parameters. */
#ifndef TYPES_RECORD_H
#define TYPES_RECORD_H

#include "runtime/base/error.h"
#include "runtime/types/storage.h"

#include <stdbool.h>
#include <stdint.h>

enum field_kind {
    FIELD_INTEGER,
    FIELD_POINTER,
    FIELD_STRING, /* char[N] */
    FIELD_ARRAY,  /* of integers */
    FIELD_STRUCT, /* a parameter that is passed in two words */
    FIELD_OPAQUE, /* anything else */
};

/* A string or an array of varying length lies further on. The field then holds its size and its
 * offset, 16 bits each, and the offset counts from the record's start or from the field's end. */
enum field_place { FIELD_IN_PLACE, FIELD_DATA_LOC, FIELD_REL_LOC };

struct field {
    const char *name;
    const char *declaration;
    /* Its C type or that of its elements, as a tracepoint's format spells it or from BTF. */
    const char *type;
    const struct btf *btf;
    unsigned type_id;
    enum field_kind kind;
    enum field_place place;
    unsigned offset;
    unsigned size;  /* in the record; of one element for an array */
    unsigned width; /* of the value, which a system call's record widens to a word */
    unsigned count; /* of an array's elements; 0 if only their type can tell, and `size` is of the
                       field */
    int position;   /* of a parameter, in words and from 1; 0 in a tracepoint's record */
    bool is_signed;
    bool holds_struct;
    bool is_user_pointer;
    /* A field from DWARF has only its name, its declaration and these. */
    const struct ctype *ctype;
    const struct storage *storage;
    int parameter; /* its number, from 1; 0 for a local variable */
};

/* All that it takes in the record. */
static inline uint64_t field_size(const struct field *field)
{
    return (uint64_t)field->size * (field->count ? field->count : 1);
}

struct record {
    unsigned id;
    const char *print_format;   /* of a tracepoint, or NULL */
    const struct field *result; /* of a function that has one */
    VEC(struct field) fields;
    bool is_from_dwarf;
};

int record_parse(struct arena *arena, const char *format, bool is_syscall, struct record *record,
                 struct kl_error *error);
/* Returns NULL with a usage error that suggests the nearest name, or lists them. */
const struct field *record_field(const struct record *record, const char *probe, const char *name,
                                 struct location where, struct kl_error *error);

#endif
