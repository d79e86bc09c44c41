/* The typed tree: a program that has been checked. Every name is resolved, every expression has its
 * type, and every conversion is a node of its own. Expressions may share their operands. */
#ifndef ONELINER_TREE_H
#define ONELINER_TREE_H

#include "runtime/model/program.h"
#include "runtime/oneliner/check/type.h"
#include "runtime/oneliner/syntax/syntax.h"

#include <kprobe-lua/tracer.h>

/* A Lua function has 200 locals, and loops and keys take some of them. */
enum { MOST_LOCALS = 150 };

/* The local that holds the module of --as. */
#define DIALECT_MODULE "dialect"

/* A map, a variable, a macro or a function, which becomes a local of the Lua script. */
struct binding {
    const char *name;
    const char *prefix; /* that the program writes before the name: "@", "$" or "" */
    struct location where;
    size_t index; /* among all the program's bindings */
    struct type type;
    struct type key;  /* of a map, always as a tuple */
    bool needs_shape; /* the map's types must be declared, because no handler shows them */
    const char *key_layout,
        *value_layout; /* of a map, as lua/kprobe/dialects/layout.lua reads them; or NULL */
    uint64_t max_keys; /* of a map that is declared */
    bool evicts;
    bool is_scratch;          /* the map only carries values from one event to another */
    const struct expr *value; /* of a macro of the preprocessor */
    bool is_local;            /* to a clause */
    unsigned scope;           /* of a variable, as in its node */
    bool is_in_table; /* it is a table's field, because there are MOST_LOCALS locals already */
};

typedef VEC(struct binding *) binding_list;

struct formal {
    const struct binding *own;
    const struct binding *given; /* the variable or the map; NULL for an expression */
};

/* A call of one of bpftrace's macros. */
struct expansion_facts {
    const char *name;
    VEC(struct formal) formals;
    struct location where; /* of the body */
    unsigned scope;
    bool jumps_out; /* so it cannot be a function */
};

/* Says that an expression is a macro's argument, as struct passing does. */
struct passed {
    const struct binding *formal;
    const struct passed *outer;
};

enum expr_kind {
    EXPR_NUMBER,     /* `number` */
    EXPR_FRACTION,   /* `text` */
    EXPR_BOOLEAN,    /* `number` is 1 or 0 */
    EXPR_STRING,     /* `text` */
    EXPR_MACRO,      /* `binding` */
    EXPR_C_CONSTANT, /* the enum's value or common macro `text` */
    EXPR_OFFSETOF,   /* of the member `text` in `holder`, which is `number` */

    EXPR_GLOBAL,   /* the builtin variable `text` */
    EXPR_EVENT,    /* the event's field `text` */
    EXPR_ARGUMENT, /* the event's argument `text` */
    EXPR_REGISTER, /* `text` */
    EXPR_VARIABLE, /* `binding` */

    EXPR_MAP,           /* all of `binding` */
    EXPR_ROW,           /* of `binding`, under the key `left`; zero if it is absent */
    EXPR_HAS_KEY,       /* `binding` has the key `left` */
    EXPR_LENGTH,        /* of `binding` */
    EXPR_OLD_VALUE,     /* of the row that the innermost store or step replaces */
    EXPR_STEP_ROW,      /* stores `right` in `binding` under the key `left` */
    EXPR_STEP_VARIABLE, /* stores `right` in `binding`, which `left` reads */

    EXPR_CALL,   /* of the builtin or reducer `text`, with `items` */
    EXPR_TUPLE,  /* `items` */
    EXPR_PART,   /* `number` of the tuple `left`, from 0 */
    EXPR_UNARY,  /* `op left`: minus, complement or not */
    EXPR_BINARY, /* `left op right`, after C's conversions. `!=` is the negation of `==` */
    EXPR_CHOICE, /* `condition ? left : right` */
    EXPR_BLOCK,  /* runs `body`, and gives `left`. It may be an `expansion` */
    EXPR_PICK,   /* `left[right]`, of an array that is not in memory */

    EXPR_STRCMP,    /* of `left` and `right` */
    EXPR_CONTAINS,  /* the string `left` holds `right` */
    EXPR_POSITION,  /* of `right` in the string `left`, or -1 */
    EXPR_STRLEN,    /* of `left` */
    EXPR_OTHERWISE, /* `left`, or `right` if that is nil */
    EXPR_PREFIX,    /* the first `right` characters of `left` */
    EXPR_CHARACTER, /* `left[right]`, of a string that is not in memory */

    EXPR_MEMBER,    /* `text` of the `holder` at `left`. It starts at the byte `number` */
    EXPR_ELEMENT,   /* `left[right]`, where an element has `number` bytes */
    EXPR_STRUCT_AT, /* the pointer `left` */
    EXPR_ADDRESS,   /* of `left`, which is a struct, an array, or has `held` */

    /* Conversions of `left`. */
    EXPR_RETYPE,       /* the same number, which the new type can hold */
    EXPR_TRUNCATE,     /* to an integer type that may not hold it */
    EXPR_WHOLE_WORD,   /* to 64 bits, without the guess that an untyped argument is an `int` */
    EXPR_TO_INTEGER,   /* from a boolean */
    EXPR_TO_BOOLEAN,   /* from a number, a string or a stack */
    EXPR_DECAY,        /* from an array, to the address of its first element */
    EXPR_POINTER_CAST, /* from a number */
    EXPR_KEEP_POINTER, /* for a function or a key that takes a pointer as well as an address */
    EXPR_TYPED,        /* for a function that needs a pointer's type too */
    EXPR_COPY,         /* of a struct or an array, which can then be stored or printed */
    EXPR_PRINTABLE,    /* marked to print as its type does */
};

typedef VEC(const struct expr *) expr_list;

struct expr {
    enum expr_kind kind;
    struct type type;
    enum node_operator op;
    unsigned length; /* roughly, when it is written out with every shared operand repeated */
    int64_t number;
    const char *text;
    const struct expr *condition, *left, *right;
    expr_list items;
    const struct binding *binding;
    const struct stmt *body;
    const struct expansion_facts *expansion;
    const struct passed *passed;
    const struct ctype *holder;
    const struct ctype *held; /* at the address that the value was read from; NULL if it has none */
    bool is_constant;         /* and then `number` is its value */
    bool has_effects;         /* so it must not be written twice */
    bool is_hex;              /* the number was written so */
    bool gives_old;           /* the step's value is what it replaced */
    bool has_c_type;          /* the compiler knows that type, and prints the value by it */
    bool needs_space;         /* a kept pointer must say that it is the user's */
};

enum stmt_kind {
    STMT_NOTHING,
    STMT_CALL,      /* `value` */
    STMT_DECLARE,   /* the variable `binding`, as zero */
    STMT_ASSIGN,    /* `value` to the variable `binding` */
    STMT_STORE,     /* `value` in the map `binding`, under `key` */
    STMT_DELETE,    /* `key` from the map `binding` */
    STMT_PRINT_MAP, /* `value`, perhaps with `top` and `divisor` */
    STMT_IF,        /* `value`, `body`, and with `has_else`, `otherwise` */
    STMT_WHILE,     /* `value`, `body` */
    STMT_UNROLL,    /* `body`, `value` times */
    STMT_FOR,       /* `body`, with `loop_key` and `loop_value` for each row of the map `binding` */
    STMT_FOR_EACH,  /* `body`, with `loop_value` for each value that the iterator `value` gives */
    STMT_RANGE,     /* `body`, with `loop_value` from `value` up to and with `key` */
    STMT_BLOCK,     /* `body`, which may be an `expansion` */
    STMT_DISCARD,   /* `value` */
    STMT_RETURN,
    STMT_BREAK,
    STMT_CONTINUE,
    STMT_SEND,      /* `captures` to the stream `binding`, which runs `body` in user space */
    STMT_SEND_CALL, /* the arguments of `value` to the stream `binding`, which makes that call */
};

/* What a stream's function takes from the handler that calls it. */
struct captures {
    VEC(const struct binding *) variables;
    VEC(const char *) event_fields;
};

/* A block is its first statement, or NULL. */
struct stmt {
    enum stmt_kind kind;
    struct location where;
    struct location test_where, else_where;
    const struct stmt *next, *body, *otherwise;
    const struct binding *binding, *loop_key, *loop_value;
    const struct expr *value, *key, *top, *divisor;
    const struct captures *captures;
    const struct expansion_facts *expansion;
    bool declares;           /* the assignment is its variable's first */
    bool evaluates_key_once; /* `value` reads the row too, and the key is volatile */
    bool has_else;
    bool has_continue; /* a loop's own body does */
};

struct typed_clause {
    VEC(const char *) specs;
    bool sees_all_tasks;
    struct location where;
    bool is_hook;                   /* it runs in user space, and is no BPF program */
    VEC(struct hook) hooks;         /* one for each probe spec, if it could be a hook */
    const struct binding *function; /* if several hooks share it */
    bool reads_event, reads_memory;
    int64_t rounds; /* the largest constant that a `while` counts to or from */
    binding_list variables;
    const struct stmt *declarations; /* of the variables that last for the whole clause */
    const struct expr *predicate;    /* or NULL */
    struct location predicate_where;
    const struct stmt *body;
    struct type_scope *scope; /* of the program that it probes, or NULL */
};

struct settings {
    uint64_t max_keys, max_string;           /* 0 for the default */
    const char *stack_mode, *missing_probes; /* or NULL */
    const char *cut_mark;                    /* or NULL */
    bool hides_maps;
    struct location where;
};

struct typed_program {
    struct kernel_types *types;
    enum kl_dialect dialect;
    struct settings settings;
    definition_list definitions;
    VEC(struct typed_clause) clauses;
    binding_list globals; /* the maps, the macros and the functions */
    binding_list maps, macros;
    size_t binding_count;
    warning_list warnings;
};

#endif
