/* Typed SSA, close to BPF.
 *
 * Three invariants keep the passes short. A block has at most two predecessors. No edge runs from
 * a block with two successors to one with two predecessors. And the blocks are in an order where
 * every edge runs forward, apart from the second edge into a loop's header. verify.c checks
 * these and the rest. */
#ifndef COMPILER_IR_H
#define COMPILER_IR_H

#include "runtime/base/error.h"
#include "runtime/base/table.h"
#include "runtime/base/text.h"

#include <assert.h>
#include <stdint.h>

enum ir_effect {
    IR_FLOATS, /* in no block: made again wherever it is used */
    IR_PURE,   /* gives the same result throughout an event */
    IR_READS,  /* can be dropped if unused, but is not a common subexpression */
    IR_ONCE,   /* must happen, but a repeat changes nothing */
    IR_WRITES,
    IR_ENDS, /* ends its block */
};

enum ir_op_flag {
    IR_ARITHMETIC = 1 << 0, /* algebra.c can compute it from its two operands */
    IR_COMMUTES = 1 << 1,
    IR_SHIFTS = 1 << 2,          /* by a count below 64 */
    IR_ACCESSES_MEMORY = 1 << 3, /* `size` bytes, at its first operand plus imm */
    IR_CALLS = 1 << 4,           /* and so destroys r0 to r5 */
    IR_JUMPS = 1 << 5,           /* its block has one successor */
    IR_FORKS = 1 << 6,           /* its block has two */
};

enum ir_op {
#define OP(name, text, effect, result, operands, flags) IR_##name,
#include "runtime/compiler/ir/ops.def"
#undef OP
};

/* A row of ops.def. */
struct ir_op_info {
    char text[12];
    enum ir_effect effect;
    char result;
    char operands[3];
    unsigned flags;
};

extern const struct ir_op_info ir_ops[];

enum ir_cond { IR_EQ, IR_NE, IR_LT, IR_GE, IR_LE, IR_GT, IR_ULT, IR_UGE, IR_ULE, IR_UGT };

struct ir_cond_info {
    char text[4];
    enum ir_cond negation;
    bool is_unsigned;
};

extern const struct ir_cond_info ir_conds[];

enum ir_type { IR_VOID, IR_INT, IR_PTR };

enum { IR_MAX_ARGS = 5 };

/* Of a value that was read from a register whose type may not be known. */
struct ir_untyped {
    struct ir_inst *word; /* without any guess. Its low 32 bits are the value's */
    struct ir_inst *fit;  /* zero unless the type turns out to be known */
};

struct ir_inst {
    enum ir_op op;
    enum ir_effect effect;
    enum ir_type type;
    enum ir_cond cond;
    int id;
    int arg_count;
    struct ir_inst *args[IR_MAX_ARGS];
    int64_t imm;
    int index;
    int size;
    int bits; /* the result is below 2^bits */
    const struct bpf_function *callee;
    const char *callee_name; /* for printing */
    struct location where;
    struct ir_block *block;
    struct ir_inst *next;
    struct ir_inst *replacement; /* set by a pass; ir_sweep applies it */
    bool is_dead;
    bool bounds_loop;        /* a branch or a phi that the verifier must be able to follow */
    struct reading *reading; /* the evaluator's note of what memory this value came from */
    const struct ir_untyped *untyped;      /* or NULL */
    const struct declaration *declaration; /* the evaluator's note of what this was read as */
    struct ir_inst *reports;               /* a write is dropped with this value, if it has one */
};

struct ir_block {
    int id; /* its index in the function */
    int loop_depth;
    bool is_cold;
    int last_walk; /* of paths.c, that reached it */
    int pred_count, succ_count;
    struct ir_block *preds[2], *succs[2];
    struct ir_inst *first, *last;
};

struct ir_function {
    struct arena *arena;
    const char *name;
    VEC(struct ir_block *) blocks;
    struct table floating;
    int inst_count, walk_count;
    int frame_size; /* of the buffers on the stack; spills go below them */
    /* If this is set, spills may also go to the memory that it points to, from `far_start` on. */
    struct ir_inst *far_base;
    int far_start;
    bool is_checked; /* after each pass, because the environment has KPROBE_LUA_CHECK_IR=1 */
};

#define ir_each_inst(inst, block)                                                                  \
    for (struct ir_inst *inst = (block)->first; inst; inst = inst->next)

static inline bool ir_is_const(const struct ir_inst *inst)
{
    return inst->op == IR_CONST;
}

static inline bool ir_is(const struct ir_inst *inst, int64_t number)
{
    return inst->op == IR_CONST && inst->imm == number;
}

static inline enum ir_cond ir_negate(enum ir_cond cond)
{
    return ir_conds[cond].negation;
}

static inline bool ir_op_has(enum ir_op op, enum ir_op_flag flag)
{
    return (ir_ops[op].flags & flag) != 0;
}

static inline bool ir_is_access_size(int size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

/* Which of the block's edges, and so which of its phis' operands, comes from `pred`. */
static inline int ir_pred_index(const struct ir_block *block, const struct ir_block *pred)
{
    int index = block->preds[0] == pred ? 0 : 1;
    assert(index < block->pred_count && block->preds[index] == pred);
    return index;
}

/* ir.c */
struct ir_function *ir_function_new(struct arena *arena, const char *name);
struct ir_block *ir_block_new(struct ir_function *function, int loop_depth);
/* Not yet in a block. */
struct ir_inst *ir_inst_new(struct ir_function *function, enum ir_op op, enum ir_type type);
/* Equal floating values are one object. */
struct ir_inst *ir_floating(struct ir_function *function, enum ir_op op, int index, int64_t imm);
/* Whether two values are sure to be equal, going by how they are computed. */
bool ir_same(const struct ir_inst *a, const struct ir_inst *b);
struct ir_inst *ir_resolve(struct ir_inst *inst);
/* Points every use at its replacement, and unlinks replaced and dead instructions. */
void ir_sweep(struct ir_function *function);

/* algebra.c */
/* A simpler value that equals `a op b`, or NULL. */
struct ir_inst *ir_simplify(struct ir_function *function, enum ir_op op, struct ir_inst *a,
                            struct ir_inst *b);
int ir_result_bits(enum ir_op op, const struct ir_inst *a, const struct ir_inst *b);
enum ir_decision { IR_UNDECIDED = -1, IR_FAILS = 0, IR_HOLDS = 1 };
/* What is known of a condition at compile time. */
enum ir_decision ir_decide(enum ir_cond cond, const struct ir_inst *a, const struct ir_inst *b);

/* dominators.c */
/* The id of each block's immediate dominator, by the block's id. */
int *ir_dominators(const struct ir_function *function, struct arena *arena);
/* A block dominates itself. */
bool ir_dominates(const int *dominators, const struct ir_block *above,
                  const struct ir_block *below);

/* paths.c. These work while a function is being built, and then take the safe answer for a block
 * that has no predecessor yet. */
/* Whether every path to `block` goes through `earlier`. */
bool ir_always_follows(struct ir_function *function, struct ir_block *block,
                       const struct ir_block *earlier);
/* Whether some path from `start` to `block` goes through `between`. */
bool ir_may_follow(struct ir_function *function, struct ir_block *block,
                   const struct ir_block *between, const struct ir_block *start);

/* print.c */
void ir_print(const struct ir_function *function, struct text *out);

/* passes.c */
void ir_optimize(struct ir_function *function);
/* For a function with many paths, after ir_optimize. `zeros` points at a word that is zero. */
void ir_add_barriers(struct ir_function *function, struct ir_inst *zeros);

/* pass_barriers.c */
bool ir_has_many_paths(const struct ir_function *function);

#endif
