/* The partial evaluator. It runs a handler's bytecode on abstract values: what is known is folded,
 * calls are inlined, local tables become scalars, and the rest is left behind as IR.
 *
 * This directory knows the language. What a handler can reach beyond it, such as the event and
 * maps, is in ../lower, which the evaluator calls only through struct lowering. */
#ifndef COMPILER_EVAL_H
#define COMPILER_EVAL_H

#include "runtime/compiler/eval/state.h"

/* The program runs in the kernel of the machine that compiles it. */
enum { IS_BIG_ENDIAN = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ };

/* A call of something that is not inlined. Its arguments are off the stack already. */
struct call {
    const char *name;
    const struct value *args;
    int count;
};

typedef struct state *call_body(struct eval *ev, struct state *s, const struct call *call);

/* Operations on the values that are not Lua's own. Each fails for a value that it does not know. */
struct lowering {
    struct state *(*get)(struct eval *ev, struct state *s, struct value object, struct value key);
    struct state *(*set)(struct eval *ev, struct state *s, struct value object, struct value key,
                         struct value v);
    struct state *(*length)(struct eval *ev, struct state *s, struct value object);
    struct state *(*call)(struct eval *ev, struct state *s, struct value object,
                          const struct call *call);
    /* The body of a builtin or an intrinsic, or NULL. */
    call_body *(*find_body)(const char *name);
};

struct compiler {
    const struct lowering *lowering;
    const struct compilation *job;
    lua_State *L;
    struct kl_error *error;
    jmp_buf failed;
    int constants; /* a table on Lua's stack */
    struct table protos;
    /* One handler can teach what another had to assume, such as a map's shape. Then all are
     * compiled again. */
    size_t probe_count;         /* when compiling began */
    struct table adding_stores; /* the first stores that are known to begin a sum */
    bool has_return_probes;     /* on the kernel's functions */
    bool must_repeat;
    bool read_point; /* the last handler read something that differs between a wildcard's matches */
    /* These last for one round. */
    struct image *image;
    struct table bpf_maps, subprograms;
    struct table verdicts_by_op;
    VEC(struct warning *) verdicts;
    VEC(struct map *) read_unshaped;
};

/* The support library adds a probe if a handler needs one, and all is then compiled again. */
static inline bool compiler_has_new_probes(const struct compiler *cc)
{
    return cc->job->program->probes.count > cc->probe_count;
}

/* Given back when an attempt at a loop is abandoned. */
struct buffers {
    int comm, word, key, value;
    unsigned key_size, value_size, scratch_size;
};

struct chunk_element {
    const struct ir_block *block; /* in which it was found */
    const struct state_field *field;
    struct ir_inst *index, *address;
    struct ir_inst *is_lost; /* then the address is of zeros, which must stay so */
};

/* A store to a row that the handler has just found absent. */
struct first_store {
    struct map *map;
    const struct value *key;
    const struct ir_inst *number;
    struct location where;
};

/* The evaluation of one BPF function. */
struct eval {
    struct compiler *cc;
    struct arena *arena;
    lua_State *L;
    struct builder b;
    struct frame *frame;
    struct attach_point *point; /* NULL in a subprogram */
    struct ir_inst *context, *scratch;
    struct buffers buffers;
    const struct map *assumed; /* one that was read, whose values are only assumed to be integers */
    struct map *reducing;
    const struct value *reducing_key;
    struct ir_inst *generation, *locked_row;
    struct chunk_element last_element;
    struct {
        const struct field *field;
        int buffer;
    } last_string; /* of the event's arguments, which str() may read again with a longer limit */
    struct table histories; /* by map */
    VEC(struct first_store) first_stores;
    VEC(struct row_change *) row_changes;
    const void *loop;      /* tells one run-time loop's body from what is around it */
    int64_t rounds;        /* the most that this code runs, by the loops around it; 0 outside any */
    struct ir_inst *clock; /* see deadline.h */
    bool needs_clock;
    struct state *spare_states;
    struct state collected; /* room for state_collect to work in */
    bool used_stack;
    bool awaits_return; /* while the exit of a session's handler is compiled that wants that */
    int cell_count;
    long steps;
};

/* The builder, set to append to this path. */
static inline struct builder *at(struct eval *ev, struct state *s)
{
    ev->b.at = &s->block;
    return &ev->b;
}

static inline struct reprs *eval_reprs(const struct eval *ev)
{
    return &ev->cc->job->program->reprs;
}

/* Whether memory that cannot be read gives zeros. */
static inline bool eval_is_lenient(const struct eval *ev)
{
    return ev->point && ev->point->probe->is_lenient;
}

#endif
