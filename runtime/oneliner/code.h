/* The types of a one-liner's values, and the pieces of Lua that stand for them. */
#ifndef ONELINER_CODE_H
#define ONELINER_CODE_H

#include "runtime/types/ctype.h"

enum type_kind {
    TYPE_UNKNOWN, /* of a map or a variable, until a store shows it */
    TYPE_INTEGER,
    TYPE_BOOLEAN, /* an integer to the user, and only true or false in Lua */
    TYPE_POINTER,
    TYPE_OBJECT, /* a struct or an array, which in Lua stands for its own address */
    TYPE_STRING,
    TYPE_STACK,
    TYPE_LABEL, /* what ksym, ntop and their kin give: it becomes text when it is printed */
    TYPE_TUPLE,
    TYPE_REDUCTION,
};

struct type {
    enum type_kind kind;
    unsigned size; /* in bytes; 0 if it is not known */
    bool is_unsigned;
    bool is_nonnegative; /* so Lua's signed operators agree with C's */
    bool is_small;       /* it also fits an `int` */
    bool is_wall_time;
    bool is_user;               /* a pointer into the user's memory */
    const struct ctype *target; /* of a pointer, or the object's own type; NULL for void */
    const struct field *array;  /* the object is this argument */
    const char *maker;          /* the function that gives a label or a reduction */
    const struct type *parts;
    size_t part_count;
};

/* Lua's, from the loosest. */
enum precedence {
    PREC_OR,
    PREC_AND,
    PREC_COMPARE,
    PREC_BOR,
    PREC_BXOR,
    PREC_BAND,
    PREC_SHIFT,
    PREC_ADD,
    PREC_MULTIPLY,
    PREC_UNARY,
    PREC_ATOM
};

/* An expression in Lua. A pointer's `text` is its address. The other spellings may be NULL. */
struct code {
    const char *text;
    enum precedence precedence;
    struct type type;
    const char *pointer;         /* the same as a typed pointer, where that takes no cast */
    const char *address;         /* of the memory that it was read from */
    const struct ctype *held;    /* there */
    const char *truth, *falsity; /* comparisons that say whether it is nonzero, and zero */
    const struct code *parts;    /* of a tuple that is not in a variable */
    bool is_constant;            /* and then `number` is its value */
    int64_t number;
    bool prints_as_its_type; /* without u64() */
};

static inline struct type integer_type(unsigned size, bool is_signed)
{
    return (struct type){ TYPE_INTEGER, size, !is_signed, .is_nonnegative = !is_signed && size < 8,
                          .is_small = !is_signed && size < 4 };
}

#define SIGNED_TYPE integer_type(8, true)
#define UNSIGNED_TYPE integer_type(8, false)
#define NATURAL_TYPE ((struct type){ TYPE_INTEGER, 8, .is_nonnegative = true })
#define BOOLEAN_TYPE ((struct type){ .kind = TYPE_BOOLEAN, .size = 8 })
#define STRING_TYPE ((struct type){ .kind = TYPE_STRING })
#define STACK_TYPE ((struct type){ .kind = TYPE_STACK })

/* Then C's unsigned rules apply where Lua's integers would be negative. */
static inline bool is_wide_unsigned(struct type type)
{
    return type.kind == TYPE_POINTER || (type.is_unsigned && type.size == 8);
}

#endif
