/* Chooses BPF instructions for the IR of one block. Uses nothing newer than Linux 5.10 has, unless
 * the IR asks for it. */
#include "runtime/compiler/bpf/backend.h"

struct emitter {
    struct arena *arena;
    const struct home *homes;
    emitted_code code;
    struct location where;
};

/* A copy into `to`: of a floating value, or else of what `from` holds. */
struct move {
    struct home to, from;
    const struct ir_inst *floating;
};

static void put(struct emitter *e, int code, int dst, int src, int64_t offset, int64_t imm)
{
    assert(dst >= 0 && dst < MAX_BPF_REG && src >= 0 && src < MAX_BPF_REG);
    struct bpf_insn insn = { .code = (uint8_t)code,
                             .dst_reg = dst & 15,
                             .src_reg = src & 15,
                             .off = (int16_t)offset,
                             .imm = (int32_t)imm };
    vec_push(e->arena, &e->code, (struct emitted_insn){ .insn = insn, .where = e->where });
}

static void put_wide(struct emitter *e, int dst, int kind, int64_t low, int64_t high)
{
    put(e, OPCODE_LOAD_WIDE, dst, kind, 0, low);
    put(e, 0, 0, 0, 0, high);
}

static void copy_register(struct emitter *e, int dst, int src)
{
    if (dst != src)
        put(e, BPF_ALU64 | BPF_MOV | BPF_X, dst, src, 0, 0);
}

static struct home in_register(int number)
{
    return (struct home){ HOME_REGISTER, number };
}

static bool same_home(struct home a, struct home b)
{
    return a.kind == b.kind && a.number == b.number;
}

static bool fits_immediate(const struct ir_inst *value)
{
    return ir_is_const(value) && value->imm == (int32_t)value->imm;
}

static void make_floating(struct emitter *e, int dst, const struct ir_inst *value)
{
    if (fits_immediate(value)) {
        put(e, BPF_ALU64 | BPF_MOV | BPF_K, dst, 0, 0, value->imm);
    } else if (value->op == IR_CONST) {
        put_wide(e, dst, 0, value->imm, value->imm >> 32);
    } else if (value->op == IR_FRAME) {
        copy_register(e, dst, BPF_REG_10);
        if (value->imm)
            put(e, BPF_ALU64 | BPF_ADD, dst, 0, 0, value->imm);
    } else {
        put_wide(e, dst, value->op == IR_MAP ? BPF_PSEUDO_MAP_FD : BPF_PSEUDO_MAP_VALUE,
                 value->index, value->imm);
    }
}

static struct move move_of(const struct emitter *e, struct home to, const struct ir_inst *value)
{
    return (struct move){ to, e->homes[value->id], value->effect == IR_FLOATS ? value : NULL };
}

static bool is_in_memory(struct home home)
{
    return home.kind == HOME_SPILL || home.kind == HOME_FAR;
}

static int base_of(struct home spill)
{
    return spill.kind == HOME_FAR ? FAR_BASE_REG : BPF_REG_10;
}

/* Spills always go through a register: older verifiers forget a constant that is stored directly.
 */
static void make_move(struct emitter *e, struct move move)
{
    if (move.to.kind == HOME_NONE || same_home(move.to, move.from))
        return;
    assert(move.floating || move.from.kind != HOME_NONE);
    int via = move.to.kind == HOME_REGISTER ? move.to.number : SECOND_TEMP_REG;
    if (move.floating)
        make_floating(e, via, move.floating);
    else if (is_in_memory(move.from))
        put(e, BPF_LDX | BPF_MEM | BPF_DW, via, base_of(move.from), move.from.number, 0);
    else if (move.to.kind == HOME_REGISTER)
        copy_register(e, via, move.from.number);
    else
        via = move.from.number;
    if (is_in_memory(move.to))
        put(e, BPF_STX | BPF_MEM | BPF_DW, base_of(move.to), via, move.to.number, 0);
}

static bool is_still_read(const struct move *moves, size_t count, size_t index)
{
    for (size_t i = 0; i < count; i++)
        if (i != index && same_home(moves[i].from, moves[index].to))
            return true;
    return false;
}

/* As if all at once. A cycle is broken by parking one value in the first temporary. */
static void make_moves(struct emitter *e, struct move *moves, size_t count)
{
    while (count) {
        size_t ready = 0;
        while (ready < count && moves[ready].to.kind != HOME_NONE &&
               !same_home(moves[ready].to, moves[ready].from) && is_still_read(moves, count, ready))
            ready++;
        if (ready == count) {
            ready = 0;
            make_move(e, (struct move){ .to = in_register(TEMP_REG), .from = moves[0].to });
            for (size_t i = 0; i < count; i++)
                if (same_home(moves[i].from, moves[0].to))
                    moves[i].from = in_register(TEMP_REG);
        }
        make_move(e, moves[ready]);
        moves[ready] = moves[--count];
    }
}

/* The register that holds the value, which is `temp` if it has none of its own. */
static int fetch(struct emitter *e, const struct ir_inst *value, int temp)
{
    if (e->homes[value->id].kind == HOME_REGISTER)
        return e->homes[value->id].number;
    make_move(e, move_of(e, in_register(temp), value));
    return temp;
}

static int result_register(const struct emitter *e, const struct ir_inst *inst)
{
    return e->homes[inst->id].kind == HOME_REGISTER ? e->homes[inst->id].number : TEMP_REG;
}

static void deliver(struct emitter *e, const struct ir_inst *inst, int from)
{
    make_move(e, (struct move){ .to = e->homes[inst->id], .from = in_register(from) });
}

static void emit_arithmetic(struct emitter *e, const struct ir_inst *inst)
{
    assert(ir_op_has(inst->op, IR_ARITHMETIC) || inst->op == IR_BARRIER);
    static const int opcodes[] = {
        [IR_ADD] = BPF_ADD,  [IR_SUB] = BPF_SUB, [IR_MUL] = BPF_MUL,  [IR_UDIV] = BPF_DIV,
        [IR_UMOD] = BPF_MOD, [IR_AND] = BPF_AND, [IR_OR] = BPF_OR,    [IR_XOR] = BPF_XOR,
        [IR_SHL] = BPF_LSH,  [IR_SHR] = BPF_RSH, [IR_SAR] = BPF_ARSH, [IR_BARRIER] = BPF_ADD,
    };
    const struct ir_inst *x = inst->args[0], *y = inst->args[1];
    int dst = result_register(e, inst);
    if (x != y && same_home(e->homes[y->id], in_register(dst))) {
        if (ir_op_has(inst->op, IR_COMMUTES)) {
            y = x;
            x = inst->args[1];
        } else {
            dst = TEMP_REG;
        }
    }
    make_move(e, move_of(e, in_register(dst), x));

    /* The verifier refuses a zero divisor or a wide shift as an immediate, even in dead code. */
    bool is_shift = ir_op_has(inst->op, IR_SHIFTS);
    bool is_refused = is_shift ? (uint64_t)y->imm > 63 : y->imm == 0;
    if (fits_immediate(y) && !is_refused)
        put(e, BPF_ALU64 | opcodes[inst->op] | BPF_K, dst, 0, 0, y->imm);
    else
        put(e, BPF_ALU64 | opcodes[inst->op] | BPF_X, dst, fetch(e, y, SECOND_TEMP_REG), 0, 0);
    deliver(e, inst, dst);
}

static void emit_clamp(struct emitter *e, const struct ir_inst *inst)
{
    int dst = result_register(e, inst);
    make_move(e, move_of(e, in_register(dst), inst->args[0]));
    put(e, BPF_JMP | BPF_JLE | BPF_K, dst, 0, 1, inst->imm);
    put(e, BPF_ALU64 | BPF_MOV | BPF_K, dst, 0, 0, inst->imm);
    deliver(e, inst, dst);
}

static void emit_memory(struct emitter *e, const struct ir_inst *inst)
{
    static const int widths[] = { [1] = BPF_B, [2] = BPF_H, [4] = BPF_W, [8] = BPF_DW };
    const struct ir_inst *pointer = inst->args[0], *value = inst->args[1];
    bool in_frame = pointer->op == IR_FRAME;
    int base = in_frame ? BPF_REG_10 : fetch(e, pointer, TEMP_REG);
    int64_t offset = inst->imm + (in_frame ? pointer->imm : 0);
    int width = widths[inst->size];

    if (inst->op == IR_LOAD) {
        put(e, BPF_LDX | BPF_MEM | width, result_register(e, inst), base, offset, 0);
        deliver(e, inst, result_register(e, inst));
    } else if (inst->op == IR_STORE && fits_immediate(value)) {
        put(e, BPF_ST | BPF_MEM | width, base, 0, offset, value->imm);
    } else {
        int mode = inst->op == IR_STORE ? BPF_MEM : BPF_XADD;
        put(e, BPF_STX | mode | width, base, fetch(e, value, SECOND_TEMP_REG), offset, 0);
    }
}

static void emit_call(struct emitter *e, const struct ir_inst *inst)
{
    struct move moves[IR_MAX_ARGS];
    for (int i = 0; i < inst->arg_count; i++)
        moves[i] = move_of(e, in_register(BPF_REG_1 + i), inst->args[i]);
    make_moves(e, moves, (size_t)inst->arg_count);

    int kind = 0; /* a helper */
    if (inst->op == IR_CALL)
        kind = BPF_PSEUDO_CALL;
    else if (inst->op == IR_KFUNC)
        kind = BPF_PSEUDO_KFUNC_CALL;
    /* A helper's callee is its callback. */
    if (inst->op == IR_HELPER && inst->callee) {
        put_wide(e, BPF_REG_2, BPF_PSEUDO_FUNC, 0, 0);
        e->code.items[e->code.count - 2].callee = inst->callee;
    }
    put(e, BPF_JMP | BPF_CALL, 0, kind, 0, inst->imm);
    if (inst->op == IR_CALL)
        e->code.items[e->code.count - 1].callee = inst->callee;
    deliver(e, inst, BPF_REG_0);
}

static void emit_branch(struct emitter *e, const struct ir_inst *inst)
{
    static const int opcodes[] = {
        [IR_EQ] = BPF_JEQ,  [IR_NE] = BPF_JNE,  [IR_LT] = BPF_JSLT, [IR_GE] = BPF_JSGE,
        [IR_LE] = BPF_JSLE, [IR_GT] = BPF_JSGT, [IR_ULT] = BPF_JLT, [IR_UGE] = BPF_JGE,
        [IR_ULE] = BPF_JLE, [IR_UGT] = BPF_JGT,
    };
    const struct ir_inst *y = inst->args[1];
    int x = fetch(e, inst->args[0], TEMP_REG);
    if (fits_immediate(y))
        put(e, BPF_JMP | opcodes[inst->cond] | BPF_K, x, 0, 0, y->imm);
    else
        put(e, BPF_JMP | opcodes[inst->cond] | BPF_X, x, fetch(e, y, SECOND_TEMP_REG), 0, 0);
}

static void emit_phi_moves(struct emitter *e, const struct ir_block *from)
{
    const struct ir_block *to = from->succs[0];
    VEC(struct move) moves = { 0 };
    for (const struct ir_inst *phi = to->first; phi->op == IR_PHI; phi = phi->next)
        vec_push(e->arena, &moves,
                 move_of(e, e->homes[phi->id], phi->args[ir_pred_index(to, from)]));
    make_moves(e, moves.items, moves.count);
}

static void emit_parameters(struct emitter *e, const struct ir_block *block)
{
    struct move moves[IR_MAX_ARGS];
    size_t count = 0;
    for (const struct ir_inst *inst = block->first; inst->op == IR_PARAM; inst = inst->next)
        moves[count++] = (struct move){ .to = e->homes[inst->id],
                                        .from = in_register(BPF_REG_1 + (int)inst->imm) };
    make_moves(e, moves, count);
}

static void emit_inst(struct emitter *e, const struct ir_inst *inst)
{
    switch (inst->op) {
    case IR_PARAM:
    case IR_PHI:
        break;
    case IR_CLAMP:
        emit_clamp(e, inst);
        break;
    case IR_LOAD:
    case IR_STORE:
    case IR_ATOMIC_ADD:
        emit_memory(e, inst);
        break;
    case IR_HELPER:
    case IR_KFUNC:
    case IR_CALL:
        emit_call(e, inst);
        break;
    case IR_JUMP:
        emit_phi_moves(e, inst->block);
        break;
    case IR_BRANCH:
        emit_branch(e, inst);
        break;
    case IR_MAY_GOTO:
        put(e, OPCODE_MAY_GOTO, 0, 0, 0, 0);
        break;
    case IR_RETURN:
        make_move(e, move_of(e, in_register(BPF_REG_0), inst->args[0]));
        put(e, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
        break;
    default:
        emit_arithmetic(e, inst);
    }
}

emitted_code emit_block(struct arena *arena, const struct ir_block *block,
                        const struct allocation *allocation)
{
    struct emitter e = { .arena = arena, .homes = allocation->homes, .where = block->first->where };
    emit_parameters(&e, block);
    ir_each_inst (inst, block) {
        e.where = inst->where;
        emit_inst(&e, inst);
    }
    return e.code;
}
