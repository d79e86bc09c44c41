/* A repr says how a value is laid out in a map or a message, and how it prints. Reprs are interned,
 * so two are the same exactly when their pointers are. Every size is a multiple of a 64-bit word.
 *
 * A new kind needs a constructor and a case in repr_join() here, in compiler/lower/marshal.c, and
 * in results/repr's encode.c and decode.c. */
#ifndef MODEL_REPR_H
#define MODEL_REPR_H

#include "runtime/base/table.h"
#include "runtime/base/text.h"
#include "runtime/types/ctype.h"

#include <kprobe-lua/result.h>
#include <stdbool.h>

enum { REPR_WORD = 8 };

/* What a value that may be nil or a boolean is at run time. The low bit is its truth. */
enum tag { TAG_FALSE, TAG_TRUE, TAG_NIL, TAG_PAYLOAD };

enum repr_kind {
    REPR_INTEGER,
    /* An integer whose style is known only at run time: the number, and then the style tag of one
     * of `fields`. Any other style tag means a plain integer. */
    REPR_MIXED,
    REPR_BOOLEAN,
    REPR_STRING,   /* padded with zeros. It is cut if the byte after its terminator is not zero */
    REPR_BYTES,    /* a word of twice the length, plus one if they are cut, and then the bytes */
    REPR_STACK,    /* its id */
    REPR_TABLE,    /* its fields, one after another */
    REPR_OPTIONAL, /* an enum tag, and then its one field, if it has one */
};

enum repr_style {
    STYLE_OPEN, /* nothing has shown it: a key that is only looked up, or a declared shape */

    /* Plain integers. The first two say that some other styles would print them rightly too. */
    STYLE_ZERO,
    STYLE_NATURAL,
    STYLE_SIGNED,

    STYLE_UNSIGNED,
    STYLE_HEX,

    /* Labels: integers that print as text. */
    STYLE_KSYM,
    STYLE_KSYM_OFFSET, /* as the kernel's %pS */
    STYLE_ERRNO,
    STYLE_TIME,
    STYLE_FORMATTED, /* by `formatter`. Bytes can have this too, and then hold their one field */

    /* Of bytes. */
    STYLE_BUFFER,
    STYLE_MAC,
    STYLE_IP,
    STYLE_COPY,   /* of a struct or an array, whose type is `ctype` */
    STYLE_PACKED, /* they hold `fields`, and print as a struct of those */

    STYLE_FRAMES, /* of a stack, in `mode` */
    STYLE_COUNT
};

enum { PLAIN_STYLE_TAG = 0 };

struct repr_field {
    const char *name; /* or NULL */
    int64_t index;    /* of a table's field that has no name */
    const struct repr *repr;
};

struct repr {
    enum repr_kind kind;
    enum repr_style style;
    unsigned size;
    unsigned style_tag; /* by which a mixed integer says that it has this repr */
    const char *time_format;
    int formatter;             /* a registry reference to a Lua function that gives the text */
    const struct ctype *ctype; /* which was read whole */
    enum kl_stack_mode mode;
    unsigned depth; /* to which a stack is cut; 0 for none */
    const struct repr_field *fields;
    size_t field_count;
};

/* The reprs of one program. Set the table's arena, and leave the rest zero. */
struct reprs {
    struct table interned;
    struct text description; /* room to write a key of that table in */
    unsigned own_style_tags; /* given out so far, to time formats and formatters */
};

/* Any style of an integer but STYLE_TIME and STYLE_FORMATTED. */
const struct repr *repr_integer(enum repr_style style);
/* ZERO, NATURAL or SIGNED. */
const struct repr *repr_of_number(int64_t number);
const struct repr *repr_boolean(void);
const struct repr *repr_time(struct reprs *reprs, const char *format);
const struct repr *repr_string(struct reprs *reprs, unsigned size);
const struct repr *repr_bytes(struct reprs *reprs, enum repr_style style, unsigned size);
/* An integer stays one, and any other value becomes bytes. */
const struct repr *repr_formatted(struct reprs *reprs, const struct repr *value, int formatter);
const struct repr *repr_copy(struct reprs *reprs, const struct ctype *whole);
/* The fields keep their order. */
const struct repr *repr_packed(struct reprs *reprs, const struct repr_field *fields, size_t count);
const struct repr *repr_stack(struct reprs *reprs, enum kl_stack_mode mode, unsigned depth);
/* Sorts the fields, numbered ones first, and copies them. */
const struct repr *repr_table(struct reprs *reprs, struct repr_field *fields, size_t count);
/* `payload` is NULL for a value that is only ever nil or a boolean. */
const struct repr *repr_optional(struct reprs *reprs, const struct repr *payload);

/* The same layout, with the style of an integer or a stack left open. */
const struct repr *repr_without_style(struct reprs *reprs, const struct repr *repr);
/* With every plain or open integer in it as STYLE_SIGNED, which prints the same. */
const struct repr *repr_widened(struct reprs *reprs, const struct repr *repr);

/* The innermost parts that could not be joined. */
struct repr_conflict {
    const struct repr *first, *second;
    const struct repr_field *field; /* of a table, which holds them; or NULL */
};

/* The repr that holds values of either, and prints each as it was. NULL if there is none, and then
 * `conflict` is filled in, unless it is NULL. */
const struct repr *repr_join(struct reprs *reprs, const struct repr *first,
                             const struct repr *second, struct repr_conflict *conflict);

/* The integer that a mixed one with this style tag is. */
const struct repr *repr_variant(const struct repr *mixed, uint64_t style_tag);
/* Whether it is an integer that may print as text. */
bool repr_may_be_label(const struct repr *repr);
/* As a script sees it: "an integer", "a string" and so on. */
const char *repr_type_name(const struct repr *repr);

bool repr_has_stacks(const struct repr *repr);
typedef void stack_id_visitor(void *context, uint64_t id);
void repr_each_stack_id(const struct repr *repr, const uint8_t *bytes, stack_id_visitor *visit,
                        void *context);

#endif
