/* A handler with what surrounds it: the switch, the task filter and its scratch memory. */
#include "runtime/compiler/lower/handler.h"
#include "runtime/compiler/bpf/backend.h"
#include "runtime/compiler/eval/bpf_maps.h"
#include "runtime/compiler/eval/deadline.h"
#include "runtime/compiler/eval/errors.h"
#include "runtime/compiler/eval/fold.h"
#include "runtime/compiler/eval/merge.h"
#include "runtime/compiler/eval/row_copies.h"
#include "runtime/compiler/eval/traps.h"
#include "runtime/compiler/eval/walk.h"
#include "runtime/compiler/lower/additions.h"
#include "runtime/compiler/lower/function.h"
#include "runtime/compiler/lower/internal.h"
#include "runtime/compiler/lower/places.h"
#include "runtime/model/layouts.h"

/* Forks on whether the result of a call is true. That stays on the stack. */
static struct fork fork_on_result(struct eval *ev, struct state *results)
{
    struct fork all = { NULL, NULL };
    for (struct state *s; (s = states_take(&results));) {
        struct fork fork = state_split(ev, s, s->stack.items[s->stack.count - 1], MAY_TRUTHY);
        all.yes = states_join(fork.yes, all.yes);
        all.no = states_join(fork.no, all.no);
    }
    all.yes = states_merge(ev, all.yes, 0);
    all.no = states_merge(ev, all.no, 0);
    return all;
}

static struct fork ask_support(struct eval *ev, struct state *s, const char *name)
{
    return fork_on_result(ev, eval_apply(ev, s, support_get(ev, name), 0, NULL));
}

/* NULL at a uretprobe's breakpoint that never runs the handler. */
static struct state *await_return(struct eval *ev, struct state *s)
{
    struct value context = value_of(V_MEMORY, ev->context, NULL);
    struct value test = place_ask_about_call(ev, s, "return_test");
    struct fork returns = fork_on_result(ev, eval_apply(ev, s, test, 1, &context));
    if (returns.no)
        eval_exit(ev, returns.no);
    return returns.yes;
}

/* An iterator goes by the task that it has come to, and not by the current one. */
static struct state *await_object(struct eval *ev, struct state *s)
{
    struct value arguments[] = { value_of(V_MEMORY, ev->context, NULL),
                                 value_boolean(ev->point->probe->all_tasks) };
    struct fork wanted = fork_on_result(
        ev, eval_apply(ev, s, support_builtin(ev, s, "tasks", "is_wanted"), 2, arguments));
    eval_exit(ev, wanted.no);
    return wanted.yes;
}

static struct state *claim_scratch(struct eval *ev, struct state *s)
{
    struct fork claimed = ask_support(ev, s, "claim_scratch");
    if (claimed.no) {
        eval_count_loss(ev, claimed.no, LOSS_BUSY, NULL);
        eval_exit(ev, claimed.no);
    }
    ev->scratch = state_pop(claimed.yes).ir;
    return claimed.yes;
}

/* Sets a word of the probe's struct probe_activity. */
static struct state *note_activity(struct eval *ev, struct state *s, size_t member)
{
    const struct probe *probe = ev->point->probe;
    if (probe->is_internal)
        return s;
    size_t start = probe->index * sizeof(struct probe_activity);
    at(ev, s);
    struct ir_inst *word = bpf_map_data(
        ev, ACTIVITY_MAP, (unsigned)(start + sizeof(struct probe_activity)), (int)(start + member));
    struct fork unset =
        state_branch(ev, s, IR_EQ, build_load(&ev->b, word, 0, 8), build_const(&ev->b, 0));
    struct builder *b = at(ev, unset.yes);
    unset.yes->block->is_cold = true;
    build_write(b, IR_STORE, word, 0, 8, build_const(b, 1));
    return states_merge(ev, states_join(unset.yes, unset.no), 0);
}

/* All handlers are switched on and off together, so their maps cover the same events. */
static struct state *check_switch(struct eval *ev, struct state *s)
{
    struct ir_inst *is_on =
        build_load(&ev->b, bpf_map_data(ev, SWITCH_MAP, SWITCH_SIZE, 0), SWITCH_ON, 8);
    struct fork on = state_branch(ev, s, IR_NE, is_on, build_const(&ev->b, 0));
    eval_exit(ev, on.no);
    return on.yes;
}

static struct state *filter(struct eval *ev, struct state *s)
{
    const struct probe *probe = ev->point->probe;
    if (!probe->ignores_switch)
        s = check_switch(ev, s);
    if (ev->point->context == CONTEXT_ITERATOR) {
        s = await_object(ev, s);
    } else if (!probe->all_tasks) {
        struct fork traced = ask_support(ev, s, "is_traced");
        if (traced.no)
            eval_exit(ev, note_activity(ev, traced.no,
                                        offsetof(struct probe_activity, has_fired_elsewhere)));
        s = traced.yes;
    }
    if (ev->point->duty != DUTY_RUN)
        s = await_return(ev, s);
    return s ? note_activity(ev, s, offsetof(struct probe_activity, has_fired)) : NULL;
}

static void enlarge_scratch(struct eval *ev, unsigned size)
{
    int index = internal_bpf_map(ev, support_get(ev, "scratch"));
    struct bpf_map_spec *scratch = &ev->cc->image->bpf_maps.items[index];
    if (size > MAX_ROW_SIZE)
        eval_fail(ev, "read shorter strings, or split the handler between two probes",
                  "the handler's strings and live values need more than %d bytes", MAX_ROW_SIZE);
    if (scratch->value_size < size)
        scratch->value_size = size;
}

static struct bpf_function *function_for_block(struct compiler *cc, struct attach_point *point,
                                               struct point_needs *needs, bool is_called)
{
    struct eval eval, *ev = &eval;
    struct state *s =
        function_begin(ev, cc, cc->job->handler_scratch, "handler", point->probe->where);
    ev->point = point;
    ev->context = build_param(&ev->b, 0, IR_PTR);

    if (point->context != CONTEXT_NONE)
        s = filter(ev, s);
    if (needs->scratch)
        s = claim_scratch(ev, s);
    if (needs->clock)
        deadline_start(ev, s);

    lua_rawgeti(ev->L, LUA_REGISTRYINDEX, point->probe->handler);
    struct value handler = value_from_lua(ev), event = value_of(V_EVENT, NULL, NULL);
    for (s = s ? eval_apply(ev, s, handler, 1, &event) : NULL; s; s = s->next)
        eval_exit(ev, s);

    additions_review(ev);
    row_copies_review(ev);
    if (ev->needs_clock && !needs->clock)
        needs->clock = cc->must_repeat = true;

    struct ir_function *ir = ev->b.function;
    cc->must_repeat |= ev->buffers.scratch_size && !needs->scratch;
    needs->scratch |= ev->buffers.scratch_size > 0;
    ir->far_start = ev->buffers.scratch_size ? (int)ev->buffers.scratch_size : SCRATCH_HEADER_SIZE;
    ir->far_base = needs->far_spills ? ev->scratch : NULL;
    struct bpf_function *function = function_finish(ev, 1);
    if (!cc->must_repeat && !needs->far_spills && !link_fits_stack(function, is_called))
        needs->scratch = needs->far_spills = cc->must_repeat = true;
    if (needs->scratch)
        enlarge_scratch(ev, (unsigned)(ir->far_start + function->far_size));
    return function;
}

/* Each handler is a function of its own, so one that stops early does not stop the next. */
struct bpf_function *function_for_point(struct compiler *cc, struct attach_point *point,
                                        struct point_needs *needs)
{
    if (!point->next_block)
        return function_for_block(cc, point, needs, false);
    struct eval eval, *ev = &eval;
    struct state *s =
        function_begin(ev, cc, cc->job->handler_scratch, "handlers", point->probe->where);
    ev->point = point;
    ev->context = build_param(&ev->b, 0, IR_PTR);
    for (; point; point = point->next_block) {
        struct ir_inst *call = build_call(at(ev, s), IR_CALL, 0, IR_WRITES, IR_INT,
                                          (struct ir_inst *[]){ ev->context, NULL });
        call->callee = function_for_block(cc, point, needs, true);
        call->callee_name = call->callee->name;
    }
    eval_exit(ev, s);
    return function_finish(ev, 1);
}
