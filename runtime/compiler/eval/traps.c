/* Failures at run time, and the ways out of a BPF function. */
#include "runtime/compiler/eval/traps.h"
#include "runtime/compiler/eval/bpf_maps.h"
#include "runtime/compiler/eval/errors.h"

static bool same_loss(const struct loss *a, const struct loss *b)
{
    return a->kind == b->kind && a->map == b->map && a->where.line == b->where.line &&
           same_string(a->where.file, b->where.file) && same_string(a->cause, b->cause);
}

static void count(struct eval *ev, struct state *s, struct loss loss)
{
    struct image *image = ev->cc->image;
    size_t index = 0;
    while (index < image->losses.count && !same_loss(&image->losses.items[index], &loss))
        index++;
    if (index == image->losses.count) {
        loss.cause = arena_strdup(ev->cc->job->arena, loss.cause);
        vec_push(ev->cc->job->arena, &image->losses, loss);
    }
    struct builder *b = at(ev, s);
    s->block->is_cold = s->block->id != 0;
    struct ir_inst *counter =
        bpf_map_data(ev, LOSSES_MAP, 8 * (unsigned)(index + 1), 8 * (int)index);
    build_write(b, IR_ATOMIC_ADD, counter, 0, 8, build_const(b, 1));
}

void eval_count_loss(struct eval *ev, struct state *s, enum loss_kind kind, const struct map *map)
{
    count(ev, s, (struct loss){ kind, map, map ? map->where : ev->b.where, "" });
}

struct ir_inst *eval_count_guess(struct eval *ev, struct state *s, const char *name)
{
    count(ev, s, (struct loss){ LOSS_GUESS, NULL, ev->b.where, name });
    return s->block->last;
}

void eval_exit(struct eval *ev, struct state *s)
{
    struct builder *b = at(ev, s);
    if (ev->locked_row)
        build_write(b, IR_ATOMIC_ADD, ev->locked_row, ROW_BUSY, 4, build_const(b, -1));
    if (ev->scratch)
        build_write(b, IR_ATOMIC_ADD, ev->scratch, 0, 8, build_const(b, -1));
    /* A tracepoint program that returns 0 hides the event from every other tracer. Any other that
     * returns 1 asks perf to write a record that nobody reads. */
    bool is_tracepoint = ev->point && ev->point->context == CONTEXT_RECORD;
    /* A session's program returns 1 to spare the function's return its probe. */
    bool skips_return = ev->point && ev->point->is_session && !ev->awaits_return;
    build_return(b, build_const(b, is_tracepoint || skips_return ? 1 : 0));
}

struct state *eval_trap(struct eval *ev, struct state *s, const char *cause)
{
    count(ev, s, (struct loss){ LOSS_ERROR, NULL, ev->b.where, cause });
    eval_exit(ev, s);
    return NULL;
}

void eval_trap_if(struct eval *ev, struct state *s, enum ir_cond cond, struct ir_inst *x,
                  struct ir_inst *y, const char *cause)
{
    if (ir_decide(cond, x, y) == 0)
        return;
    struct ir_block *onward = build_if(at(ev, s), cond, x, y);
    eval_trap(ev, s, cause);
    s->block = onward;
}

bool eval_require(struct eval *ev, struct state *s, struct value *v, const char *action)
{
    if (v->may == MAY_PAYLOAD)
        return true;
    if (!v->depends_on_event)
        eval_misuse(ev, action, *v);
    const char *cause = describe_misuse(ev, action, *v, absent_type(*v));
    if (!(v->may & MAY_PAYLOAD))
        return eval_trap(ev, s, cause);
    eval_trap_if(ev, s, IR_NE, v->tag, build_const(&ev->b, TAG_PAYLOAD), cause);
    v->may = MAY_PAYLOAD;
    return true;
}

struct ir_inst *eval_integer(struct eval *ev, struct state *s, struct value v, const char *action)
{
    if (value_is_lua(v, LUA_TNUMBER))
        eval_no_floats(ev, v);
    if (v.may & MAY_PAYLOAD ? v.kind != V_INT : !v.depends_on_event)
        eval_misuse(ev, action, v);
    if (!(v.may & MAY_PAYLOAD)) {
        /* The caller needs a number, so the path goes on in a block that a pass will remove. */
        v.may |= MAY_PAYLOAD;
        v.tag = build_const(&ev->b, TAG_NIL);
        v.ir = build_const(&ev->b, 0);
    }
    eval_require(ev, s, &v, action);
    return v.ir;
}
