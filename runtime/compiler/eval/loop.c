/* A loop is unrolled while its course is known. Otherwise it becomes a loop in BPF, whose body is
 * evaluated again and again until the set of variables that change in it stops growing. */
#include "runtime/compiler/eval/bpf_maps.h"
#include "runtime/compiler/eval/buffers.h"
#include "runtime/compiler/eval/deadline.h"
#include "runtime/compiler/eval/errors.h"
#include "runtime/compiler/eval/frame.h"
#include "runtime/compiler/eval/merge.h"
#include "runtime/compiler/eval/numeric_for.h"
#include "runtime/compiler/eval/strings.h"
#include "runtime/compiler/eval/traps.h"
#include "runtime/compiler/eval/walk.h"

#include <assert.h>

enum { MOST_UNROLLED = 64, MOST_CONSTANT_ROUNDS = 100000, MOST_ATTEMPTS = 1000 };

struct snapshot {
    struct state **pending;
    struct state *returned;
    struct active_loop *outer; /* copies, innermost first */
    struct buffers buffers;
    int frame_size;
    size_t block_count, row_change_count;
    long emitted;
};

static int most_rounds(const struct eval *ev)
{
    return ev->point && ev->point->probe->rounds ? ev->point->probe->rounds : LOOP_CAP;
}

static struct snapshot take_snapshot(struct eval *ev)
{
    const struct frame *frame = ev->frame;
    struct snapshot saved = {
        .pending =
            arena_copy(ev->arena, frame->pending, frame->proto->ops.count * sizeof(struct state *)),
        .returned = frame->returned,
        .buffers = ev->buffers,
        .frame_size = ev->b.function->frame_size,
        .block_count = ev->b.function->blocks.count,
        .row_change_count = ev->row_changes.count,
        .emitted = ev->b.emitted,
    };
    struct active_loop **link = &saved.outer;
    for (const struct active_loop *active = frame->loop->outer; active; active = active->outer) {
        *link = arena_copy(ev->arena, active, sizeof *active);
        link = &(*link)->outer;
    }
    return saved;
}

static void roll_back(struct eval *ev, const struct snapshot *saved)
{
    struct frame *frame = ev->frame;
    memcpy(frame->pending, saved->pending, frame->proto->ops.count * sizeof(struct state *));
    frame->returned = saved->returned;
    ev->buffers = saved->buffers;
    ev->b.function->frame_size = saved->frame_size;
    ev->b.function->blocks.count = saved->block_count;
    ev->row_changes.count = saved->row_change_count;
    ev->b.emitted = saved->emitted;
    struct active_loop *active = frame->loop->outer;
    for (const struct active_loop *copy = saved->outer; copy;
         copy = copy->outer, active = active->outer) {
        active->repeating = copy->repeating;
        active->was_left = copy->was_left;
    }
}

/* An attempt starts in a block of its own, which joins the function only if it succeeds. */
static struct state *begin_attempt(struct eval *ev, const struct state *entry)
{
    struct state *s = state_copy(ev, entry);
    s->block = ir_block_new(ev->b.function, ev->b.loop_depth);
    s->block->is_cold = entry->block->is_cold;
    return s;
}

/* Returns the paths that go round again, merged. */
static struct state *run_round(struct eval *ev, struct state *list)
{
    struct active_loop *active = ev->frame->loop;
    const struct loop *loop = active->loop;
    ev->frame->pending[loop->header] = list;
    active->repeating = NULL;
    active->was_left = false;
    run_range(ev, loop->header, loop->end, loop + 1);
    frame_locate(ev, loop->end);
    return states_merge(ev, active->repeating, loop->header);
}

/* ipairs and pairs end with their table, however many rounds the body might break out of. */
static bool walks_table(struct eval *ev, const struct state *s, const struct loop *loop)
{
    if (loop->kind != LOOP_GENERIC)
        return false;
    struct value iterator = register_read(ev, s, loop->base);
    if (!value_is_lua(iterator, LUA_TFUNCTION) ||
        register_read(ev, s, loop->base + 1).kind == V_STATE_ARRAY)
        return false;
    value_to_lua(ev, iterator);
    bool is_builtin = lua_iscfunction(ev->L, -1);
    lua_pop(ev->L, 1);
    return is_builtin;
}

static bool try_unrolling(struct eval *ev, struct state *entry)
{
    struct active_loop *active = ev->frame->loop;
    int64_t left = loop_rounds_left(ev, entry, active->loop);
    if (active->loop->kind == LOOP_NUMERIC && left < 0)
        return false;
    bool is_over_table = walks_table(ev, entry, active->loop);
    bool is_short = (left >= 0 && left < MOST_UNROLLED) || is_over_table;

    struct state *list = begin_attempt(ev, entry);
    struct ir_block *start = list->block;
    for (int rounds = 0, emitting = 0; list; rounds++) {
        long before = ev->b.emitted;
        unsigned scratch = ev->buffers.scratch_size;
        list = run_round(ev, list);
        /* Each round has strings of its own, where a loop in BPF reuses them. */
        int64_t to_come = left < 0 ? 1 : left - rounds;
        if (list && rounds > 0 && !is_over_table &&
            ev->buffers.scratch_size + to_come * (ev->buffers.scratch_size - scratch) >
                MAX_ROW_SIZE)
            return false;
        if (ev->b.emitted != before)
            emitting++;
        bool too_long = emitting > (left < 0 ? MOST_UNROLLED : 0) || rounds > MOST_CONSTANT_ROUNDS;
        if (list && !is_short && (active->was_left || too_long))
            return false;
    }
    build_jump(&ev->b, entry->block, start);
    return true;
}

/* A state's variables by one index: its stack, then its cells. */
static size_t slot_count(const struct state *s)
{
    return s->stack.count + s->cells.count;
}

static struct value *slot(const struct state *s, size_t index)
{
    return index < s->stack.count ? &s->stack.items[index]
                                  : &s->cells.items[index - s->stack.count].value;
}

/* The variable of s that matches a slot of `shape`. */
static struct value counterpart(const struct state *s, const struct state *shape, size_t index)
{
    if (index < shape->stack.count)
        return s->stack.items[index];
    const struct value *v = state_find_cell(s, shape->cells.items[index - shape->stack.count].id);
    return v ? *v : (struct value){ 0 };
}

static bool widen_value(struct eval *ev, struct value *shape, struct value next, const char *name)
{
    struct value wide;
    if (shape->kind == V_NONE || next.kind == V_NONE)
        return false;
    bool is_new_object = (next.kind == V_TABLE || next.kind == V_CLOSURE) &&
                         next.may & MAY_PAYLOAD && next.object != shape->object;
    const char *subject = name ? arena_printf(ev->arena, "`%s`", name) : "a variable";
    bool is_joined = !is_new_object && value_join(ev, shape, &next, &wide);
    if (!is_joined && shape->kind == next.kind && (next.kind == V_STACK || next.kind == V_STRING))
        eval_fail(ev, "use the same top(), stack_mode(), buf() or ntop() in every round",
                  "%s changes how it prints in a loop that cannot be unrolled", subject);
    if (!is_joined)
        eval_fail(ev,
                  "give the loop a constant bound of at most 64, or keep only integers, strings "
                  "and booleans from one round to the next",
                  "%s changes its type or its table in a loop that cannot be unrolled", subject);

    bool has_payload = wide.kind == V_INT || wide.kind == V_POINTER || wide.kind == V_STACK ||
                       wide.kind == V_STRING;
    bool payload_differs = !value_same_payload(shape, &next);
    bool tag_differs = !shape->tag || shape->tag != next.tag;
    wide.payload_varies = has_payload && (shape->payload_varies || payload_differs);
    wide.tag_varies = !tags_are_certain(wide.may) && (shape->tag_varies || tag_differs);
    wide.style_varies = value_is_mixed(&wide);
    bool changed = wide.kind != shape->kind || wide.may != shape->may || wide.repr != shape->repr ||
                   wide.payload_varies != shape->payload_varies ||
                   wide.tag_varies != shape->tag_varies || wide.style_varies != shape->style_varies;
    if (changed)
        *shape = wide;
    return changed;
}

static bool widen(struct eval *ev, struct state *entry, struct state *shape, struct state *next)
{
    const struct frame *frame = ev->frame;
    int header = frame->loop->loop->header;
    bool changed = false;
    /* The body may have given a table new fields. */
    state_collect(ev, entry, header);
    state_collect(ev, shape, header);
    state_collect(ev, next, header);
    states_match_boxes(ev, shape, next);
    for (size_t i = 0; i < slot_count(shape); i++) {
        bool is_register = i >= (size_t)frame->base && i < shape->stack.count;
        const char *name =
            is_register ? bytecode_local_name(frame->proto, header, (int)i - frame->base) : NULL;
        changed |= widen_value(ev, slot(shape, i), counterpart(next, shape, i), name);
    }
    return changed;
}

struct header {
    struct ir_block *start, *block;
    struct state *values;
    struct ir_inst *fuel; /* NULL if the loop needs none */
    bool has_may_goto;
};

/* Each value that enters a round is hidden from the verifier. Otherwise it would follow the value
 * through every round, where now one round stands for all. */
static struct ir_inst *load_zero(struct eval *ev, struct state *s)
{
    return build_load(at(ev, s), bpf_map_zeros(ev, 8), 0, 8);
}

static struct ir_inst *open_phi(struct eval *ev, struct header *h, struct ir_inst *first,
                                struct ir_inst *hidden_zero)
{
    ev->b.at = &h->start;
    first = hidden_zero ? build_barrier(&ev->b, first, hidden_zero) : first;
    ev->b.at = &h->block;
    return build_phi(&ev->b, first, NULL);
}

static struct header open_loop(struct eval *ev, const struct state *entry,
                               const struct state *shape)
{
    const struct target *target = ev->cc->job->target;
    struct state *before = begin_attempt(ev, entry);
    struct header h = { .start = before->block,
                        .block = ir_block_new(ev->b.function, ev->b.loop_depth + 1),
                        .values = state_copy(ev, shape),
                        .has_may_goto = target->has_may_goto(target->context) };
    struct ir_inst *zero = load_zero(ev, before);

    for (size_t i = 0; i < slot_count(shape); i++) {
        struct value *v = slot(h.values, i), first = counterpart(entry, shape, i);
        if (v->tag_varies)
            v->tag = open_phi(ev, &h, value_tag(ev, first), zero);
        if (v->style_varies)
            v->style_tag = open_phi(ev, &h, value_style_tag(ev, first), zero);
        if (v->payload_varies && v->kind == V_STRING) {
            v->buffer = buffer_new(ev, v->repr->size);
            string_write(ev, before, buffer_pointer(ev, before, v->buffer), 0, v->repr->size,
                         first);
        } else if (v->payload_varies) {
            v->ir = open_phi(ev, &h, value_payload(ev, &first, v->kind), zero);
        }
        v->tag_varies = v->payload_varies = v->style_varies = false;
    }

    /* Without may_goto, the verifier needs a counter that it can follow down to zero. */
    int64_t left = loop_rounds_left(ev, entry, ev->frame->loop->loop);
    if (left < 0 || !h.has_may_goto) {
        int64_t rounds = left < 0 ? most_rounds(ev) : left;
        h.fuel = open_phi(ev, &h, build_const(&ev->b, rounds), h.has_may_goto ? zero : NULL);
    }
    build_jump(&ev->b, h.start, h.block);
    h.values->block = h.block;
    return h;
}

static void close_phi(struct eval *ev, struct ir_inst *phi, struct ir_inst *second,
                      struct ir_inst *hidden_zero)
{
    phi->args[1] = hidden_zero ? build_barrier(&ev->b, second, hidden_zero) : second;
    phi->arg_count = 2;
}

/* Two strings can swap places, so each goes through a buffer of its own. */
static void carry_strings(struct eval *ev, const struct header *h, const struct state *shape,
                          struct state *next)
{
    int *parked = arena_array(ev->arena, int, slot_count(shape));
    for (size_t i = 0; i < slot_count(shape); i++) {
        const struct value *v = slot(shape, i);
        if (!v->payload_varies || v->kind != V_STRING)
            continue;
        parked[i] = buffer_new(ev, v->repr->size);
        string_write(ev, next, buffer_pointer(ev, next, parked[i]), 0, v->repr->size,
                     counterpart(next, shape, i));
    }
    for (size_t i = 0; i < slot_count(shape); i++) {
        const struct value *v = slot(shape, i);
        if (!v->payload_varies || v->kind != V_STRING)
            continue;
        int buffer = counterpart(h->values, shape, i).buffer;
        string_write(ev, next, buffer_pointer(ev, next, buffer), 0, v->repr->size,
                     string_value(ev, parked[i], v->repr->size));
    }
}

static void close_loop(struct eval *ev, const struct header *h, const struct state *shape,
                       struct state *next)
{
    struct builder *b = at(ev, next);
    struct ir_inst *zero = load_zero(ev, next);
    assert(!next->next);
    if (h->fuel) {
        struct ir_block *testing = next->block;
        eval_trap_if(
            ev, next, IR_EQ, h->fuel, build_const(b, 0),
            arena_printf(ev->arena, "a loop went round more than %d times", most_rounds(ev)));
        h->fuel->bounds_loop = testing->last->bounds_loop = !h->has_may_goto;
        close_phi(ev, h->fuel, build_op_imm(b, IR_ADD, h->fuel, -1), h->has_may_goto ? zero : NULL);
    }
    carry_strings(ev, h, shape, next);
    for (size_t i = 0; i < slot_count(shape); i++) {
        const struct value *v = slot(shape, i);
        struct value phis = counterpart(h->values, shape, i), second = counterpart(next, shape, i);
        if (v->tag_varies && phis.tag)
            close_phi(ev, phis.tag, value_tag(ev, second), zero);
        if (v->style_varies && phis.style_tag)
            close_phi(ev, phis.style_tag, value_style_tag(ev, second), zero);
        if (v->payload_varies && phis.ir)
            close_phi(ev, phis.ir, value_payload(ev, &second, v->kind), zero);
    }
    if (h->has_may_goto) {
        if (ev->point && ev->rounds > MOST_UNTIMED_ROUNDS)
            deadline_check(ev, next);
        struct ir_block *onward = build_may_goto(b);
        eval_trap(ev, next, LOOP_TOOK_TOO_LONG);
        next->block = onward;
    }
    build_jump(b, next->block, h->block);
}

/* With the loops around it, and only as far as matters to the deadline. */
static int64_t rounds_within(struct eval *ev, const struct state *entry)
{
    int64_t left = loop_rounds_left(ev, entry, ev->frame->loop->loop);
    int64_t rounds = left < 0 ? most_rounds(ev) : left + 1;
    if (ev->rounds > MOST_UNTIMED_ROUNDS)
        return ev->rounds;
    return ev->rounds ? ev->rounds * rounds : rounds;
}

static void build_loop(struct eval *ev, struct state *entry, const struct snapshot *saved)
{
    struct active_loop *active = ev->frame->loop;
    const void *outer_loop = ev->loop;
    int64_t outer_rounds = ev->rounds, rounds = rounds_within(ev, entry);
    struct state *shape = state_copy(ev, entry);
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        roll_back(ev, saved);
        frame_locate(ev, active->loop->end);
        struct header h = open_loop(ev, entry, shape);
        ev->loop = h.block;
        ev->rounds = rounds;
        ev->b.loop_depth++;
        struct state *next = run_round(ev, state_copy(ev, h.values));
        bool changed = false;
        for (struct state *s = next; s; s = s->next)
            changed |= widen(ev, entry, shape, s);
        if (!changed && next && next->next)
            break;
        if (!changed && next && !active->was_left)
            eval_fail(ev, "give it a condition that can end it", "this loop has no way out");
        if (!changed && next)
            close_loop(ev, &h, shape, next);
        ev->b.loop_depth--;
        ev->loop = outer_loop;
        ev->rounds = outer_rounds;
        if (changed)
            continue;

        /* A body that never repeats leaves its phis with one edge. */
        for (struct ir_inst *phi = h.block->first; !next && phi && phi->op == IR_PHI;
             phi = phi->next)
            phi->replacement = phi->args[0];
        build_jump(&ev->b, entry->block, h.start);
        return;
    }
    eval_fail(ev, "keep fewer variables from one round to the next",
              "this loop is too complex to compile");
}

void loop_run(struct eval *ev, const struct loop *loop)
{
    struct frame *frame = ev->frame;
    struct active_loop active = { .loop = loop, .outer = frame->loop };
    struct state *entries = frame->pending[loop->header];
    frame->loop = &active;

    /* A generic for, or a goto, enters in the middle. Those paths first run as far as the header.
     */
    struct state *late = run_round(ev, NULL);
    entries = states_merge(ev, states_join(late, entries), loop->header);
    for (struct state *entry; (entry = states_take(&entries));) {
        state_collect(ev, entry, loop->header);
        struct snapshot saved = take_snapshot(ev);
        if (!try_unrolling(ev, entry))
            build_loop(ev, entry, &saved);
    }
    frame->loop = active.outer;
}
