/* A program in the language of ply and bpftrace, as a tree. */
#ifndef ONELINER_SYNTAX_H
#define ONELINER_SYNTAX_H

#include "runtime/base/error.h"
#include "runtime/base/text.h"

#include <stdint.h>

/* A Lua function has 200 locals. */
enum { MOST_NAMES = 180 };

enum node_kind {
    NODE_NUMBER,
    NODE_STRING,
    NODE_NAME,
    NODE_TYPE,
    NODE_PARAMETER, /* `$1`, or with the number 0, `$#` */
    NODE_VARIABLE,
    NODE_MAP,   /* `items` is its key */
    NODE_CALL,  /* `items` are its arguments */
    NODE_TUPLE, /* `items` */
    NODE_PART,  /* of the tuple `left` */
    NODE_FIELD, /* of `left` */
    NODE_INDEX, /* `left[right]` */
    NODE_CAST,  /* of `left`, to the type `right` */
    NODE_UNARY, /* on `left` */
    NODE_BINARY,
    NODE_CHOICE, /* `condition ? left : right` */
    NODE_ASSIGN, /* `left = right`; `text` is the operator of a compound one, or NULL */
    NODE_LET,    /* the variable `left`, perhaps with the type `condition` and the value `right` */
    NODE_IF,     /* `condition`, the block `left`, and perhaps the block `right` */
    NODE_WHILE,  /* `condition`, and the block `left` */
    NODE_UNROLL, /* the block `left`, `condition` times */
    NODE_FOR,    /* the variable `right` over the map `condition`, and the block `left` */
    NODE_JUMP,   /* `text` is return, break or continue */
    NODE_BLOCK,  /* `items` */
};

struct node {
    enum node_kind kind;
    struct location where;
    const char *text;
    uint64_t number;
    struct node *condition, *left, *right;
    VEC(struct node *) items;
    int height;
    const char *macro; /* that stands for just this literal */
    bool is_bare;      /* a map without an @, as ply has them */
    bool gives_old;    /* the assignment is `x++` or `x--` */
    bool has_continue; /* a loop's own body does */
    bool declares;     /* its variable */
    struct variable *variable;
    /* The translator's notes. */
    struct binding *binding;
    bool is_followed;     /* by more of its block in Lua */
    struct node *partner; /* the print that a clear or a zero follows, and the other way round */
};

struct variable {
    const struct node *first;
    bool is_hoisted; /* it is read outside the block that gives it a value */
    struct binding *binding;
};

struct clause {
    VEC(const char *) probes;
    struct location where;
    struct node *predicate; /* or NULL */
    struct node *body;
    VEC(struct variable *) variables;
};

struct syntax {
    VEC(struct clause) clauses;
    VEC(struct definition_line {
        const char *text;
        struct location where;
    })
    definitions;                 /* of C's types, with macros expanded */
    VEC(struct node *) settings; /* named by `text`, with the value `right` */
    VEC(const char *) bare_maps;
};

/* `arguments` ends in NULL, or is NULL. */
int syntax_parse(struct arena *arena, const char *file, const char *source, char *const *arguments,
                 struct syntax *syntax, struct kl_error *error);
/* The argument at that position, from 1, or NULL. */
const char *syntax_argument(char *const *arguments, uint64_t position);

#endif
