/* The abstract values that the evaluator computes with. */
#ifndef COMPILER_EVAL_VALUE_H
#define COMPILER_EVAL_VALUE_H

#include "runtime/compiler/bytecode/bytecode.h"
#include "runtime/compiler/eval/job.h"
#include "runtime/compiler/ir/build.h"

struct eval;
struct state;

enum value_kind {
    V_NONE,    /* dead, or never set */
    V_FLAG,    /* only ever nil, false or true */
    V_INT,     /* `ir` */
    V_POINTER, /* `ir`, an address that only helpers can read. It is 0 exactly when this is nil */
    V_STACK,   /* `ir`, its id */
    V_STRING,  /* in `buffer`, laid out as `repr` says */
    V_CONST,   /* `constant` */
    V_TABLE,   /* `table` */
    V_CLOSURE, /* `closure` */
    V_EVENT,
    V_ARGS, /* all of them; or with `object` and `type`, a struct or an array in registers */
    V_REGISTERS,
    V_ARGS_ARRAY, /* `field` */

    V_MEMORY,      /* `ir`, a pointer that the verifier tracks */
    V_STATE,       /* `ir`, the row being reduced */
    V_STATE_ARRAY, /* the same, and `state_field` */
    V_REDUCTION,   /* `reduction` */
    V_BOX,         /* in a register that a closure has captured: the value is in cell `buffer` */
};

/* Sets of enum tag. */
enum {
    MAY_FALSE = 1 << TAG_FALSE,
    MAY_TRUE = 1 << TAG_TRUE,
    MAY_NIL = 1 << TAG_NIL,
    MAY_PAYLOAD = 1 << TAG_PAYLOAD,
    MAY_BOOLEAN = MAY_FALSE | MAY_TRUE,
    MAY_TRUTHY = MAY_TRUE | MAY_PAYLOAD,
};

struct value {
    uint8_t kind;
    uint8_t may; /* which tags it can have */

    bool depends_on_event; /* so being nil is an error at run time, and not in the program */
    bool is_user_pointer;
    bool is_sequence;    /* it is a string or a slice of Go or Rust, and no pointer to one */
    bool stays_constant; /* a type's name: paths stay apart, so that each can decide its tests */
    bool tag_varies, payload_varies, style_varies; /* in the shape of a loop's header */
    int buffer;                /* below the frame pointer if negative, else in scratch memory */
    unsigned longest;          /* a string's most characters, or 0 if only its size limits them */
    const struct repr *repr;   /* of an integer, a pointer, a stack or a run-time string */
    struct ir_inst *style_tag; /* needed when `repr` is mixed */
    struct ir_inst *tag;       /* needed when `may` has more than one bit */
    struct ir_inst *ir;
    union {
        const void *object;
        const struct constant *constant;
        struct local_table *table;
        const struct closure *closure;
        const struct field *field;
        const struct state_field *state_field;
        const struct reduction *reduction;
    };
    const struct ctype *type; /* that a pointer points to, or NULL */
    const char *name;         /* of where it was last read from, for errors */
    uint64_t derivation;      /* see derivation.h; 0 if it has none */
};

typedef VEC(struct value) value_list;

/* What an integer was read as. Either may be NULL. Arithmetic gives a value that has none. */
struct declaration {
    const struct ctype *type;
    const struct field *field;
};

/* A Lua object that the handler reaches outside itself. All but floats are unique. */
struct constant {
    int type;
    int index; /* in the compiler's table of constants */
    const char *string;
    size_t length;
    double number;
};

/* A table made in the handler. All paths share its keys; each has its own cells for the values. */
struct local_table {
    VEC(struct table_field {
        struct value key;
        int cell;
        struct row_change *change; /* the latest, if the table is a row's copy */
    })
    fields;
    int metatable_cell;        /* 0 until it is given one */
    const struct map *copy_of; /* it was read from that map, or stored in it */
};

struct upvalue {
    int cell; /* 0 if frozen */
    struct value frozen;
};

struct closure {
    const struct proto *proto;
    struct upvalue *upvalues;
};

/* `sum(x)`, until it is assigned to a map. */
struct reduction {
    const struct reducer *reducer;
    const struct value *arguments;
    int count;
};

struct value value_nil(void);
struct value value_boolean(bool truth);
struct value value_flag(struct ir_inst *zero_or_one);
struct value value_of(enum value_kind kind, struct ir_inst *ir, const void *object);
struct value value_styled(struct ir_inst *number, enum repr_style style);
/* Gives the value, having noted that if it is an integer. */
struct value value_declared(struct eval *ev, struct value v, struct declaration declaration);
struct value value_int(struct eval *ev, int64_t number);
struct value value_pointer(struct eval *ev, struct state *s, struct ir_inst *address);
struct value value_literal(struct eval *ev, const struct operand *literal);
struct value value_string(struct eval *ev, const char *string);
/* Pops from Lua's stack. */
struct value value_from_lua(struct eval *ev);
/* Needs a value that is known, or whose payload is a constant. */
void value_to_lua(struct eval *ev, struct value v);
bool value_is_known(struct value v);
bool value_is_lua(struct value v, int type);
bool value_is_table(struct value v);
bool value_is_function(struct value v);
bool value_is_text(struct value v);
/* What deref() gives, which is kept as bytes. */
bool value_is_copy(struct value v);
/* Whether a constant float equals an integer. */
bool value_whole_float(struct value v, int64_t *number);
struct ir_inst *value_tag(struct eval *ev, struct value v);
/* Whether a set of tags has at most one. */
bool tags_are_certain(unsigned may);
/* Of an integer, a pointer, a stack or a string, with what is known of a plain integer's range. */
const struct repr *value_repr(struct eval *ev, struct value v);
struct ir_inst *value_style_tag(struct eval *ev, struct value v);
/* An integer that may print as text. */
bool value_may_be_label(struct value v);
/* The object in a userdata with this metatable, or NULL. */
void *value_object(struct eval *ev, struct value v, const char *metatable);
/* As `type` gives it, for a value that has a payload. */
const char *value_type(struct value v);

#endif
