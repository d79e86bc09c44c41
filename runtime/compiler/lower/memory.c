/* Reads the memory of the kernel and of the traced processes. */
#include "runtime/compiler/lower/memory.h"
#include "runtime/compiler/eval/buffers.h"
#include "runtime/compiler/eval/strings.h"
#include "runtime/compiler/eval/traps.h"

/* A helper that fails leaves zeros. Nothing is mapped in the lowest pages, so a read there went
 * through NULL, which a lenient handler means to do. */
void memory_check_read(struct eval *ev, struct state *s, struct ir_inst *status,
                       struct ir_inst *address, const char *cause)
{
    enum { LOWEST_MAPPING = 0x10000 };
    struct builder *b = at(ev, s);
    if (!eval_is_lenient(ev)) {
        eval_trap_if(ev, s, IR_LT, status, build_const(b, 0), cause);
        return;
    }
    struct ir_block *succeeded = build_if(b, IR_LT, status, build_const(b, 0));
    s->block->is_cold = true;
    struct ir_block *was_null = build_if(b, IR_UGE, address, build_const(b, LOWEST_MAPPING));
    eval_count_loss(ev, s, LOSS_UNREAD, NULL);
    build_join(b, was_null);
    build_join(b, succeeded);
}

/* A kernel built by gcc does not mark its pointers to user memory, so that is tried second. */
void memory_read(struct eval *ev, struct state *s, struct ir_inst *to, struct ir_inst *size,
                 struct ir_inst *address, bool is_user)
{
    struct builder *b = at(ev, s);
    struct ir_inst *zero = build_const(b, 0);
    struct ir_block *was_kernel = NULL;
    if (!is_user) {
        was_kernel = build_if(
            b, IR_NE, build_helper(b, probe_read_kernel, IR_WRITES, IR_INT, to, size, address),
            zero);
        s->block->is_cold = true;
    }
    memory_check_read(
        ev, s, build_helper(b, probe_read_user, IR_WRITES, IR_INT, to, size, address), address,
        "memory could not be read: its address is wrong, or its page is not in memory");
    if (was_kernel)
        build_join(at(ev, s), was_kernel);
}

struct ir_inst *memory_read_integer(struct eval *ev, struct state *s, struct ir_inst *address,
                                    unsigned size, bool is_user)
{
    memory_read(ev, s, buffer_word(ev), build_const(&ev->b, size), address, is_user);
    return build_load(at(ev, s), buffer_word(ev), 0, size);
}

void memory_check_space(struct eval *ev, struct state *s, struct ir_inst *address)
{
    struct builder *b = at(ev, s);
    if (!ev->cc->job->target->has_separate_spaces)
        return;
    struct ir_inst *one = build_const(b, 1),
                   *in_kernel = build_helper(b, probe_read_kernel, IR_WRITES, IR_INT,
                                             buffer_word(ev), one, address);
    struct ir_inst *in_user =
        build_helper(b, probe_read_user, IR_WRITES, IR_INT, buffer_word(ev), one, address);
    eval_trap_if(ev, s, IR_EQ, build_op(b, IR_OR, in_kernel, in_user), build_const(b, 0),
                 "an address is valid in both kernel and user memory; kstr, ustr and __user say "
                 "which is meant");
}

struct value string_read(struct eval *ev, struct state *s, struct extent from, unsigned limit,
                         enum address_space space)
{
    struct ir_inst *address = from.address;
    bool fits = from.size && ir_is_const(from.size) && from.size->imm <= limit;
    if (space == SPACE_EITHER)
        memory_check_space(ev, s, address);
    /* One character more than the limit tells a cut string from one that just fits. */
    unsigned wanted = fits ? limit + 1 : limit + 2;
    unsigned size = (unsigned)round_up(wanted, 8);
    struct value text = string_value(ev, buffer_new(ev, size), size);
    text.longest = limit;
    struct builder *b = at(ev, s);
    struct ir_inst *to = buffer_pointer(ev, s, text.buffer), *zero = build_const(b, 0);
    struct ir_inst *room =
        from.size ? build_op_imm(b, IR_ADD, build_clamp(b, from.size, (int)wanted - 1), 1)
                  : build_const(b, wanted);
    build_copy(b, to, size, NULL, 0);

    struct ir_inst *length =
        space == SPACE_USER
            ? build_helper(b, probe_read_user_str, IR_WRITES, IR_INT, to, room, address)
            : build_helper(b, probe_read_kernel_str, IR_WRITES, IR_INT, to, room, address);
    if (space == SPACE_KERNEL_FIRST || space == SPACE_EITHER) {
        struct ir_block *succeeded = build_if(b, IR_LT, length, zero);
        struct ir_inst *retried =
            build_helper(b, probe_read_user_str, IR_WRITES, IR_INT, to, room, address);
        build_join(b, succeeded);
        length = build_phi(b, retried, length);
    }
    if (space != SPACE_OWN)
        memory_check_read(
            ev, s, length, address,
            "a string could not be read: its address is wrong, or its page is not in memory");
    if (!fits) {
        struct ir_block *whole = build_if(b, IR_EQ, length, build_const(b, wanted));
        build_write(b, IR_STORE, to, (int)limit, 1, zero);
        build_write(b, IR_STORE, to, (int)limit + 1, 1, build_const(b, 1));
        build_join(b, whole);
    }
    return text;
}

struct ir_inst *memory_cast(struct builder *b, struct direct_loads ids, struct ir_inst *address,
                            enum ir_effect effect)
{
    struct ir_inst *cast =
        build_call(b, IR_KFUNC, ids.cast_function, effect, IR_PTR,
                   (struct ir_inst *[]){ address, build_const(b, ids.word_struct), NULL });
    cast->callee_name = "rdonly_cast";
    return cast;
}

struct ir_inst *memory_load_directly(struct builder *b, struct direct_loads ids,
                                     struct ir_inst *address, enum ir_effect effect)
{
    struct ir_inst *word = build_load(b, memory_cast(b, ids, address, effect), 0, 8);
    word->effect = effect;
    return word;
}
