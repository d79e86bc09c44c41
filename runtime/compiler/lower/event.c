/* The fields of the event. */
#include "runtime/compiler/lower/event.h"
#include "runtime/base/lua_fields.h"
#include "runtime/base/suggest.h"
#include "runtime/compiler/eval/bpf_maps.h"
#include "runtime/compiler/eval/buffers.h"
#include "runtime/compiler/eval/errors.h"
#include "runtime/compiler/eval/fold.h"
#include "runtime/compiler/eval/strings.h"
#include "runtime/compiler/eval/tables.h"
#include "runtime/compiler/eval/walk.h"
#include "runtime/compiler/lower/arguments.h"
#include "runtime/compiler/lower/memory.h"
#include "runtime/compiler/lower/places.h"
#include "runtime/compiler/lower/variables.h"
#include "runtime/model/builtins.h"

enum { MOST_ARGUMENTS = 32 };

/* The helper copies byte by byte. Kernels that allow direct loads keep the name padded with zeros.
 */
static bool load_comm(struct eval *ev, struct ir_inst *to)
{
    const struct target *target = ev->cc->job->target;
    struct builder *b = &ev->b;
    struct direct_loads ids;
    int place = target->has_direct_loads(target->context, &ids)
                    ? kernel_types_offset(target->types, "task_struct", "comm")
                    : -1;
    if (place < 0 || place % 8)
        return false;
    struct ir_inst *task = build_call(b, IR_HELPER, BPF_FUNC_get_current_task, IR_PURE, IR_INT,
                                      (struct ir_inst *[]){ NULL });
    for (int offset = 0; offset < TASK_COMM_SIZE; offset += 8)
        build_write(
            b, IR_STORE, to, offset, 8,
            memory_load_directly(b, ids, build_op_imm(b, IR_ADD, task, place + offset), IR_PURE))
            ->effect = IR_ONCE;
    return true;
}

static struct state *field_comm(struct eval *ev, struct state *s)
{
    if (!ev->buffers.comm)
        ev->buffers.comm = (int)build_buffer(&ev->b, TASK_COMM_SIZE)->imm;
    struct ir_inst *to = buffer_pointer(ev, s, ev->buffers.comm);
    struct builder *b = at(ev, s);
    if (load_comm(ev, to))
        return state_push(ev, s, string_value(ev, ev->buffers.comm, TASK_COMM_SIZE));
    /* Linux 5.17 to 6.2 leave what follows the name as it was. */
    for (int offset = 0; offset < TASK_COMM_SIZE; offset += 8)
        build_write(b, IR_STORE, to, offset, 8, build_const(b, 0))->effect = IR_ONCE;
    build_helper(b, get_current_comm, IR_ONCE, IR_VOID, to, build_const(b, TASK_COMM_SIZE));
    return state_push(ev, s, string_value(ev, ev->buffers.comm, TASK_COMM_SIZE));
}

/* An event has one time, however often it is asked for. */
static struct state *field_nsecs(struct eval *ev, struct state *s)
{
    struct value time = s->stack.items[TIME_SLOT];
    struct fork known = state_split(ev, s, time, MAY_PAYLOAD);
    if (known.no) {
        struct ir_inst *now = build_call(at(ev, known.no), IR_HELPER, BPF_FUNC_ktime_get_ns,
                                         IR_READS, IR_INT, (struct ir_inst *[]){ NULL });
        now->bits = 63;
        known.no->stack.items[TIME_SLOT] = value_of(V_INT, now, NULL);
    }
    if (known.yes)
        known.yes->stack.items[TIME_SLOT].may = MAY_PAYLOAD;
    struct state *list = states_join(known.yes, known.no);
    for (s = list; s; s = s->next)
        state_push(ev, s, s->stack.items[TIME_SLOT]);
    return list;
}

static struct state *field_elapsed(struct eval *ev, struct state *s)
{
    struct state *list = field_nsecs(ev, s);
    for (s = list; s; s = s->next) {
        struct builder *b = at(ev, s);
        struct ir_inst *start =
            build_load(b, bpf_map_data(ev, SWITCH_MAP, SWITCH_SIZE, 0), SWITCH_START, 8);
        state_push(ev, s, value_of(V_INT, build_op(b, IR_SUB, state_pop(s).ir, start), NULL));
    }
    return list;
}

static struct state *field_period(struct eval *ev, struct state *s)
{
    return place_argument(ev, s, SAMPLE_PERIOD);
}

static struct state *field_periods_vary(struct eval *ev, struct state *s)
{
    ev->cc->read_point = true;
    return state_push(ev, s, value_boolean(ev->point->periods_vary));
}

static struct state *field_probe(struct eval *ev, struct state *s)
{
    return state_push(ev, s, place_name(ev, s, false));
}

/* As bpftrace names it. */
static struct state *field_probetype(struct eval *ev, struct state *s)
{
    const struct probe_type *type = ev->point->type;
    ev->cc->read_point = true;
    return state_push(
        ev, s,
        value_string(ev, type->trigger == ON_EVENT || type->is_timer ? type->name : "special"));
}

/* A sample can come in either mode, and the kernel has the upper half of the addresses. */
static struct state *field_usermode(struct eval *ev, struct state *s)
{
    ev->cc->read_point = true;
    if (ev->point->context != CONTEXT_SAMPLE)
        return state_push(ev, s, value_int(ev, ev->point->type->is_in_user_space ? 1 : 0));
    if (ev->cc->job->target->types->word_size < 8 || __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
        eval_fail(ev, "a sample in user mode has no kernel stack",
                  "`usermode` is not known on this architecture");
    place_require(ev, NEED_REGISTERS);
    struct state *list = place_register(ev, s, "pc");
    for (s = list; s; s = s->next) {
        struct builder *b = at(ev, s);
        struct ir_inst *sign = build_op_imm(b, IR_SHR, state_pop(s).ir, 63);
        state_push(ev, s, value_of(V_INT, build_op_imm(b, IR_XOR, sign, 1), NULL));
    }
    return list;
}

/* Calls a function of the support library in plain Lua, about this attach point's stacks. */
static struct value ask_about_stacks(struct eval *ev, struct state *s, const char *question)
{
    static const char *const contexts[] = { [CONTEXT_RAW_ARGUMENTS] = "raw",
                                            [CONTEXT_RECORD] = "record",
                                            [CONTEXT_SAMPLE] = "sample",
                                            [CONTEXT_REGISTERS] = "registers",
                                            [CONTEXT_TRAMPOLINE] = "trampoline",
                                            [CONTEXT_ITERATOR] = "iterator",
                                            [CONTEXT_NONE] = NULL };

    const struct attach_point *point = ev->point;
    lua_State *L = ev->L;
    value_to_lua(ev, support_get(ev, question));
    lua_newtable(L);
    set_string_field(L, "context", contexts[point->context]);
    set_integer_field(L, "origin", point->origin);
    set_boolean_field(L, "is_user_entry", point->is_user_entry);
    set_boolean_field(L, "is_at_return", point->is_at_return);
    set_boolean_field(L, "meets_return_probes", ev->cc->has_return_probes);
    if (point->offset && !point->type->is_in_user_space) {
        ev->cc->read_point = true;
        lua_newtable(L);
        set_string_field(L, "name", point->function);
        if (point->address)
            set_integer_field(L, "start", (lua_Integer)point->address);
        set_integer_field(L, "offset", (lua_Integer)point->offset);
        lua_setfield(L, -2, "instruction");
    }
    return state_pop(eval_in_lua(ev, s, 1));
}

/* The support library sets itself up only now, and returns what to compile. That gives an id. */
struct state *event_capture(struct eval *ev, struct state *s, const char *what, struct value from)
{
    struct state *list = eval_apply(ev, s, ask_about_stacks(ev, s, what), 1, &from);
    for (s = list; s; s = s->next) {
        struct value stack = value_of(V_STACK, state_pop(s).ir, NULL);
        stack.repr = repr_stack(eval_reprs(ev), KL_STACK_NAMES, 0);
        state_push(ev, s, stack);
    }
    return list;
}

static struct state *field_stack(struct eval *ev, struct state *s)
{

    if (ask_about_stacks(ev, s, "has_cached_unwinder").may != MAY_TRUE)
        place_require(ev, NEED_UNCACHED_STACK);
    ev->used_stack = true;
    return event_capture(ev, s, "stack_capture", value_of(V_MEMORY, ev->context, NULL));
}

static struct state *field_ustack(struct eval *ev, struct state *s)
{
    ev->cc->read_point = true;

    return event_capture(ev, s, "user_stack_capture", value_of(V_MEMORY, ev->context, NULL));
}

static struct state *field_args(struct eval *ev, struct state *s)
{
    ev->cc->read_point = true;
    return state_push(ev, s, value_of(V_ARGS, NULL, NULL));
}

static struct state *field_regs(struct eval *ev, struct state *s)
{

    return state_push(ev, s, value_of(V_REGISTERS, NULL, NULL));
}

static struct state *field_retval(struct eval *ev, struct state *s)
{
    return place_argument(ev, s, RETURN_VALUE);
}

/* Without BTF or DWARF it is `retval`. */
static struct state *field_ret(struct eval *ev, struct state *s)
{
    const struct attach_point *point = ev->point;
    const struct target *target = ev->cc->job->target;
    struct kl_error ignored;
    ev->cc->read_point = true;
    if (point->is_return && point->type->is_in_user_space)
        target->provide(target->context, ev->point, NEED_RECORD, &ignored);
    if (point->is_return && point->origin != STACK_FROM_REAL_REGS &&
        kernel_types_at(target->types, 0, &(const struct btf *){ NULL }))
        place_require(ev, NEED_RECORD);
    return arguments_result(ev, s);
}

static struct state *field_task(struct eval *ev, struct state *s)
{
    struct ir_inst *task = build_call(at(ev, s), IR_HELPER, BPF_FUNC_get_current_task, IR_PURE,
                                      IR_INT, (struct ir_inst *[]){ NULL });
    struct value v =
        value_of(V_POINTER,
                 build_extend(at(ev, s), task, ev->cc->job->target->types->word_size, false), NULL);
    v.type = ctype_named(ev->cc->job->target->types, builtins[EVENT_task].pointee);

    return state_push(ev, s, v);
}

/* A sample can be anywhere, so its function is an address that prints as a name. */
static struct state *field_func(struct eval *ev, struct state *s)
{
    if (ev->point->function)
        return state_push(ev, s, place_name(ev, s, true));
    if (ev->point->context != CONTEXT_SAMPLE)
        eval_fail(ev, "`probe` is its name, and `stack` starts in the function that it is in",
                  "%s has no `func`", ev->point->name);
    struct state *list = place_register(ev, s, "pc");
    for (s = list; s; s = s->next)
        s->stack.items[s->stack.count - 1].repr = repr_integer(STYLE_KSYM);
    return list;
}

static struct state *read_of_call(struct eval *ev, struct state *s, const char *field,
                                  const char *reader)
{
    const struct attach_point *point = ev->point;
    struct value context = value_of(V_MEMORY, ev->context, NULL);
    if (!point->provider ||
        (point->context != CONTEXT_REGISTERS && point->context != CONTEXT_TRAMPOLINE))
        eval_fail(ev, "probes on a function's entry and return have it", "%s has no `%s`",
                  point->name, field);
    return eval_apply(ev, s, place_ask_about_call(ev, s, reader), 1, &context);
}

static struct state *field_frame(struct eval *ev, struct state *s)
{
    return read_of_call(ev, s, "frame", "frame_reader");
}

static struct state *field_goroutine(struct eval *ev, struct state *s)
{
    return read_of_call(ev, s, "goroutine", "goroutine_reader");
}

/* The argument's number is on the stack. */
static struct state *field_arg(struct eval *ev, struct state *s)
{
    int64_t number = state_pop(s).ir->imm;
    if (number >= MOST_ARGUMENTS)
        eval_fail(ev, "`kprobe-lua -lv` shows a probe's arguments", "the arguments end at arg%d",
                  MOST_ARGUMENTS - 1);
    struct place place = place_locate(ev, (int)number);
    if (place.kind == PLACE_PARAMETER)
        return variable_by_number(ev, s, (int)place.number);
    return place_read_argument(ev, s, (int)number, &place);
}

static struct state *(*const bodies[BUILTIN_COUNT])(struct eval *ev, struct state *s) = {
#define C(function) function
#define LUA(module) NULL
#define FIELD(name, handler, ...) [EVENT_##name] = handler,
#define FUNCTION(...)
#define REDUCER(...)
#define VARIABLE(...)
#include "runtime/model/builtins.def"
};

static _Noreturn void refuse_field(struct eval *ev, const char *name)
{
    struct suggestion nearest = { .wanted = name };
    struct text all = { .arena = ev->arena };
    builtins_each (row) {
        if (row->kind != BUILTIN_FIELD || row->is_numbered)
            continue;
        suggestion_offer(&nearest, row->name);
        text_printf(&all, "%s%s", all.length ? ", " : "it has ", row->name);
    }
    const char *hint = all.bytes;
    if (nearest.best)
        hint = arena_printf(ev->arena, "did you mean `%s`?", nearest.best);
    eval_fail(ev, hint, "the event has no field `%s`", name);
}

static struct state *get_field(struct eval *ev, struct state *s, const char *name)
{
    const struct builtin *row = builtin_lua_field(name);
    if (!row)
        refuse_field(ev, name);
    place_require(ev, row->need);
    if (row->handler.kind == BODY_LUA)
        return eval_apply(ev, s, support_builtin(ev, s, row->handler.module, row->name), 0, NULL);
    if (row->is_numbered)
        state_push(ev, s, value_int(ev, builtin_number(row, name)));
    return bodies[row->id](ev, s);
}

struct state *event_get(struct eval *ev, struct state *s, struct value object, struct value key)
{
    if (object.kind == V_ARGS_ARRAY)
        return state_push(ev, s, arguments_element(ev, s, object.field, key));

    const char *name = eval_field_name(ev, key, "the event");
    struct state *list;
    if (object.kind == V_EVENT)
        list = get_field(ev, s, name);
    else if (object.kind == V_ARGS)
        list = arguments_get(ev, s, name);
    else
        list = place_register(ev, s, name);
    for (s = list; s; s = s->next)
        s->stack.items[s->stack.count - 1].name = name;
    return list;
}
