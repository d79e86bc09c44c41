/* The types of a one-liner's values. */
#ifndef ONELINER_TYPE_H
#define ONELINER_TYPE_H

#include "runtime/base/text.h"
#include "runtime/types/ctype.h"
#include "runtime/types/record.h"

enum type_kind {
    TYPE_UNKNOWN, /* of a map or a variable, until a store shows it */
    TYPE_NOTHING, /* of a call that is a statement, and of a whole map */
    TYPE_INTEGER,
    TYPE_BOOLEAN, /* an integer to the user, and only true or false in Lua */
    TYPE_POINTER,
    TYPE_OBJECT, /* a struct or an array, which in Lua stands for its own address */
    TYPE_STRING,
    TYPE_STACK,
    TYPE_LABEL, /* becomes text when it is printed, as the result of ksym() does */
    TYPE_TUPLE,
    TYPE_REDUCTION,
};

struct type {
    enum type_kind kind;
    unsigned size; /* in bytes; 0 if it is not known */
    bool is_unsigned;
    bool is_nonnegative; /* so Lua's signed operators agree with C's */
    bool is_small;       /* it also fits an `int` */
    bool may_overflow;   /* an `int` from arithmetic, which is exact in 64 bits */
    bool may_be_untyped; /* an argument or a result, as it was read, whose type may not be known */
    bool is_wall_time;
    bool is_time;   /* what ply prints with a unit */
    unsigned width; /* to which ply pads the number */
    bool is_flag;   /* an integer that was a boolean, and prints as one for bpftrace */
    bool is_array;  /* a tuple whose parts have one type */
    bool is_blank;  /* `ksym(0)`, with which a program declares a map for the names of functions */
    bool has_many_targets;      /* a pointer whose type differs between the matches of a probe */
    bool is_user;               /* a pointer into the user's memory */
    const struct ctype *target; /* of a pointer, or the object's own type; NULL for void */
    const struct field *array;  /* the object is this argument of the event */
    const char *maker;          /* the function that gives a label or a reduction */
    const struct ctype *enumeration;
    const struct type *parts;
    const char *const *names; /* of the parts of a record */
    size_t part_count;
};

static inline struct type integer_type(unsigned size, bool is_signed)
{
    return (struct type){ TYPE_INTEGER, size, .is_unsigned = !is_signed,
                          .is_nonnegative = !is_signed && size < 8,
                          .is_small = !is_signed && size < 4 };
}

#define SIGNED_TYPE integer_type(8, true)
#define UNSIGNED_TYPE integer_type(8, false)
#define NATURAL_TYPE ((struct type){ TYPE_INTEGER, 8, .is_nonnegative = true })
#define BOOLEAN_TYPE ((struct type){ .kind = TYPE_BOOLEAN, .size = 8 })
#define STRING_TYPE ((struct type){ .kind = TYPE_STRING })
#define STACK_TYPE ((struct type){ .kind = TYPE_STACK })
#define NOTHING_TYPE ((struct type){ .kind = TYPE_NOTHING })

/* The target may be NULL. */
static inline struct type pointer_type(const struct ctype *target, bool is_user)
{
    if (target && target->kind == CTYPE_VOID)
        target = NULL;
    return (struct type){ TYPE_POINTER, 8, .is_user = is_user, .target = target };
}

static inline bool type_is_number(struct type type)
{
    return type.kind == TYPE_INTEGER || type.kind == TYPE_POINTER;
}

/* C's unsigned rules apply to such a type where Lua's integers would be negative. */
static inline bool type_is_wide_unsigned(struct type type)
{
    return type.kind == TYPE_POINTER || (type.is_unsigned && type.size == 8);
}

static inline bool type_is_sequence(struct type type)
{
    return type.kind == TYPE_OBJECT && type.target && type.target->sequence != SEQUENCE_NONE;
}

/* Whether cast(), sizeof() and offsetof() can be given the type's spelling, in a handler and in
 * user space alike. */
static inline bool can_be_named(const struct ctype *type)
{
    return !ctype_is_programs(type) && !ends_with(type->spelling, " ") &&
           type->kind != CTYPE_ARRAY && type->kind != CTYPE_OPAQUE;
}

/* For an error's message. */
const char *type_describe(struct arena *arena, struct type type);
/* The type that holds both. False if there is none. */
bool type_join(struct arena *arena, struct type a, struct type b, struct type *joined);
bool type_same(struct type a, struct type b);
/* Of a record's part, or -1. */
int type_find_part(struct type record, const char *name);
/* Where the part stands among those of a key. A record's are in the order of their names. */
size_t type_rank_of_part(struct type tuple, size_t index);
/* Counts through nested tuples. */
size_t type_count_values(struct type type);

#endif
