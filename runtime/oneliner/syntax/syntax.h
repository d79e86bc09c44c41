/* A program in the language of ply and bpftrace, as a tree. Later stages only read it. */
#ifndef ONELINER_SYNTAX_H
#define ONELINER_SYNTAX_H

#include "runtime/base/error.h"
#include "runtime/base/text.h"

#include <assert.h>
#include <stdint.h>

/* Of a program's maps, or of a clause's variables. Each is found by a linear search. */
enum { MOST_NAMES = 4000 };

enum node_operator {
    OPERATOR_NONE,

    OPERATOR_PLUS,
    OPERATOR_MINUS,
    OPERATOR_NOT,
    OPERATOR_COMPLEMENT,
    OPERATOR_DEREFERENCE,
    OPERATOR_ADDRESS,

    OPERATOR_ADD,
    OPERATOR_SUBTRACT,
    OPERATOR_MULTIPLY,
    OPERATOR_DIVIDE,
    OPERATOR_REMAINDER,
    OPERATOR_BIT_AND,
    OPERATOR_BIT_OR,
    OPERATOR_BIT_XOR,
    OPERATOR_SHIFT_LEFT,
    OPERATOR_SHIFT_RIGHT,

    OPERATOR_EQUAL,
    OPERATOR_UNEQUAL,
    OPERATOR_LESS,
    OPERATOR_LESS_OR_EQUAL,
    OPERATOR_GREATER,
    OPERATOR_GREATER_OR_EQUAL,
    OPERATOR_AND,
    OPERATOR_OR,
};

enum node_kind {
    NODE_NUMBER,
    NODE_FRACTION, /* `text`, such as 99.9 */
    NODE_STRING,
    NODE_NAME,
    NODE_TYPE,      /* spelt as `text`, or that of `left`. With `is_array`, `number` of them */
    NODE_PARAMETER, /* `$1`, or with the number 0, `$#` */
    NODE_VARIABLE,  /* `number` counts the program's mentions of variables, from 0 */
    NODE_MAP,       /* `items` is its key */
    NODE_CALL,      /* `items` are its arguments */
    NODE_TUPLE,     /* `items`. Those of a record have a `label` */
    NODE_PART,      /* of the tuple `left` */
    NODE_FIELD,     /* of `left` */
    NODE_INDEX,     /* `left[right]` */
    NODE_CAST,      /* of `left`, to the type `right` */
    NODE_UNARY,     /* `op left` */
    NODE_CHAIN,     /* `left`, and then `items`, of one precedence. `op` is the first item's */
    NODE_OPERATION, /* `op right`, in a chain */
    NODE_CHOICE,    /* `condition ? left :`, the same for each of `items`, and then `right` */
    NODE_ASSIGN,    /* `left = right`, or `left op= right` with the operator's symbol in `text` */
    NODE_LET,    /* the variable `left`, perhaps with the type `condition` and the value `right` */
    NODE_IF,     /* `condition`, the block `left`, an item for each `else if`, and perhaps the block
                    `right` */
    NODE_WHILE,  /* `condition`, and the block `left` */
    NODE_UNROLL, /* the block `left`, `condition` times */
    NODE_FOR, /* the variable `right` over the map, list or range `condition`, and the block `left`
               */
    NODE_RANGE,    /* from `left` up to `right` */
    NODE_COMPTIME, /* `left`, which must be known before tracing */
    NODE_DISCARD,  /* `_ = left` */
    NODE_RETURN,
    NODE_BREAK,
    NODE_CONTINUE,
    NODE_BLOCK,     /* `items` */
    NODE_EXPANSION, /* a call of the macro `text`: its formals are `items`, and its copy of the body
                       is `left` */
    /* A macro's parameter `text`, whose `label` is "$", "@" or "". In an expansion, `left` is the
     * variable or the map that was given, and `number` counts as a variable's does. */
    NODE_FORMAL,
};

/* Says that a node is a macro's argument, whose value could as well be computed once, at the call.
 */
struct passing {
    const struct node *formal;
    const struct passing *outer; /* if the caller is a macro, and hands on its own argument */
};

/* What is written flat is a list here, so that a walk recurses only as deep as the text nests. */
struct node {
    enum node_kind kind;
    struct location where;
    const char *text;
    uint64_t number;
    enum node_operator op;
    int height;
    struct node *condition, *left, *right;
    VEC(struct node *) items;
    const char *macro; /* that stands for just this literal */
    const char *label;
    const struct passing *passing;
    unsigned scope; /* of a variable: the expansion whose own it is, counted from 1. An expansion
                       has its own number */
    bool is_array;
    bool ends_in_value; /* no `;` follows the block's last item */
    bool is_bare;       /* a map without an @, as ply has them */
    bool is_step;       /* the assignment is a `++` or a `--` */
    bool gives_old;     /* the assignment is `x++` or `x--` */
    bool has_continue;  /* a loop's own body does */
};

struct clause {
    VEC(const char *) specs; /* of its probes. Statements outside any probe have none */
    bool sees_all_tasks;     /* its probes start with `all:` */
    struct location where;
    struct node *predicate; /* or NULL */
    struct node *body;
};

struct definition_line {
    const char *text;
    struct location where;
};

typedef VEC(struct definition_line) definition_list;

struct syntax {
    VEC(struct clause) clauses;
    definition_list definitions;         /* of C's types, with macros expanded */
    VEC(struct node *) settings;         /* named by `text`, with the value `right` */
    VEC(struct node *) map_declarations; /* the map `left`, and the call `right` */
    VEC(struct node *) options;          /* the calls of getopt() */
    VEC(const char *) bare_maps;
    size_t variable_mentions;
};

/* `arguments` ends in NULL, or is NULL. */
int syntax_parse(struct arena *arena, const char *file, const char *source, char *const *arguments,
                 struct syntax *syntax, struct kl_error *error);
/* The argument at that position, from 1, or NULL. */
const char *syntax_argument(char *const *arguments, uint64_t position);

/* Whether the argument is `name=value`, `--name=value` or `--name`. If so, sets `value`, or makes
 * it NULL. */
bool syntax_names_option(const char *argument, const char *name, const char **value);

static inline const struct node *argument_of(const struct node *call, size_t index)
{
    assert(index < call->items.count);
    return call->items.items[index];
}

static inline const struct node *optional_argument(const struct node *call, size_t index)
{
    return index < call->items.count ? argument_of(call, index) : NULL;
}

/* Of an `if` or a `?:`. Arm 0 is the node itself, and the last is arm `items.count`. */
static inline const struct node *arm_of(const struct node *node, size_t index)
{
    return index == 0 ? node : node->items.items[index - 1];
}

static inline bool is_call_of(const struct node *node, const char *name)
{
    return node->kind == NODE_CALL && same_string(node->text, name);
}

/* Whether the test holds for the node, which may be NULL, or for any within it. */
bool node_contains(const struct node *node, bool (*test)(const struct node *));
/* Whether it has a `return`, or a `break` or `continue` of a loop around it. */
bool node_jumps_out(const struct node *node);

/* Whether the word is the stem and a width in bits, as `uint32` is. */
bool is_sized_integer(const char *word, const char *stem);

#endif
