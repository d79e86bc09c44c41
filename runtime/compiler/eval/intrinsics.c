/* The functions that kprobe-lua gives to handlers. */
#include "plugin/format/format.h"
#include "runtime/compiler/eval/eval.h"

/* A NULL pointer is nil, and its address is 0. */
static struct ir_inst *address_argument(struct eval *ev, struct state *s, const struct call *call)
{
    struct value v = call_argument(call, 0);
    return v.kind == V_POINTER ? v.ir : call_integer(ev, s, call, 0);
}

static struct state *restyle(struct eval *ev, struct state *s, const struct call *call)
{
    struct value v = value_of(V_INT, address_argument(ev, s, call), NULL);
    v.style = same_string(call->name, "u64")        ? STYLE_UNSIGNED
              : same_string(call->name, "hex")      ? STYLE_HEX
              : same_string(call->name, "ksym")     ? STYLE_KSYM
              : same_string(call->name, "strerror") ? STYLE_ERRNO
                                                    : STYLE_SIGNED;
    v.name = call_argument(call, 0).name;
    return state_push(ev, s, v);
}

/* Only the process and the moment say what an address means, so it is stored as a stack is. */
static struct state *user_symbol(struct eval *ev, struct state *s, const struct call *call)
{
    struct value address = value_of(V_INT, address_argument(ev, s, call), NULL);
    event_need(ev, NEED_TASK_IDS);
    return event_capture(ev, s, "user_symbol_capture", address);
}

static struct state *divide_unsigned(struct eval *ev, struct state *s, const struct call *call)
{
    struct ir_inst *x = call_integer(ev, s, call, 0),
                   *y = arith_divisor(ev, s, call_argument(call, 1));
    enum ir_op op = same_string(call->name, "udiv") ? IR_UDIV : IR_UMOD;
    return state_push(ev, s, value_of(V_INT, build_op(at(ev, s), op, x, y), NULL));
}

enum { LONGEST_READ = 2000 };

static unsigned room_for(const struct ir_inst *length)
{
    return ir_is_const(length) && (uint64_t)length->imm <= LONGEST_READ ? (unsigned)length->imm
                                                                        : MAX_STRING;
}

static struct state *read_string(struct eval *ev, struct state *s, const struct call *call)
{
    struct value source = call_argument(call, 0);
    if (value_is_text(source) && call->count == 1)
        return state_push(ev, s, source);
    if (value_is_text(source))
        return call_support(
            ev, s, "string.sub",
            &(struct call){ call->name, (struct value[]){ source, value_int(ev, 1), call->args[1] },
                            3 });
    event_need(ev, NEED_LIVE_KERNEL);
    unsigned limit =
        call->count > 1 ? (unsigned)call_constant(ev, call, 1, 1, LONGEST_READ) : MAX_STRING;
    enum address_space space = same_string(call->name, "kstr") ? SPACE_KERNEL
                               : source.is_user_pointer || same_string(call->name, "ustr")
                                   ? SPACE_USER
                                   : SPACE_EITHER;
    struct value text =
        string_read(ev, s, (struct extent){ address_argument(ev, s, call), NULL }, limit, space);
    text.name = source.name;
    return state_push(ev, s, text);
}

static struct state *read_counted_string(struct eval *ev, struct state *s, const struct call *call)
{
    struct extent from = { address_argument(ev, s, call), call_integer(ev, s, call, 1) };
    event_need(ev, NEED_LIVE_KERNEL);
    return state_push(ev, s,
                      string_read(ev, s, from, room_for(from.size),
                                  call->args[0].is_user_pointer ? SPACE_USER : SPACE_EITHER));
}

/* The support library gathers more than is kept, so that reading it back marks a cut. */
static struct state *join_strings(struct eval *ev, struct state *s, const struct call *call)
{
    enum { LONGEST_JOINED = 1000 };
    struct value arguments[] = { call_argument(call, 0),
                                 call->count > 1 ? call->args[1] : value_string(ev, " "),
                                 value_int(ev, LONGEST_JOINED + 1) };
    struct state *list = eval_apply(ev, s, support_get(ev, "string.join"), 3, arguments);
    for (s = list; s; s = s->next) {
        struct extent from = { buffer_pointer(ev, s, state_pop(s).buffer), NULL };
        state_push(ev, s, string_read(ev, s, from, LONGEST_JOINED, SPACE_OWN));
    }
    return list;
}

/* All that an array, a struct or a pointer's target takes. */
static struct extent extent_of(struct eval *ev, struct state *s, struct value v)
{
    if (v.kind == V_ARGS_ARRAY)
        return arguments_extent(ev, s, v.field);
    return (struct extent){ v.ir, build_const(&ev->b, pointer_target(ev, v)->size) };
}

static struct value read_bytes(struct eval *ev, struct state *s, struct value source,
                               struct extent from, enum style style)
{
    struct ir_inst *address = from.address, *length = from.size;
    unsigned room = room_for(length);
    unsigned size = 8 + (unsigned)round_up(room + 1, 8);
    struct value bytes = string_value(buffer_new(ev, size), size);
    bytes.style = (uint8_t)style;
    if (source.kind != V_ARGS_ARRAY)
        event_need(ev, NEED_LIVE_KERNEL);
    eval_trap_if(ev, s, IR_LT, length, build_const(&ev->b, 0),
                 "the length of a buffer is negative");
    if (!source.is_user_pointer && !source.type && source.kind != V_ARGS_ARRAY)
        memory_check_space(ev, s, address);

    struct builder *b = at(ev, s);
    struct ir_inst *to = buffer_pointer(ev, s, bytes.buffer),
                   *taken = build_clamp(b, length, (int)room);
    struct ir_inst *is_cut = build_nonzero(b, build_op(b, IR_SUB, length, taken));
    build_copy(b, to, size, NULL, 0);
    build_write(b, IR_STORE, to, 0, 8,
                build_op(b, IR_ADD, build_op_imm(b, IR_SHL, taken, 1), is_cut));
    memory_read(ev, s, build_op_imm(b, IR_ADD, to, 8), taken, address, source.is_user_pointer);
    return bytes;
}

static struct state *read_buffer(struct eval *ev, struct state *s, const struct call *call)
{
    struct value source = call_argument(call, 0);
    struct extent from;
    if (call->count == 1 && (source.kind == V_POINTER || source.kind == V_ARGS_ARRAY)) {
        from = extent_of(ev, s, source);
    } else {
        from.address = source.kind == V_ARGS_ARRAY ? extent_of(ev, s, source).address
                                                   : address_argument(ev, s, call);
        from.size = call_integer(ev, s, call, 1);
    }
    return state_push(ev, s, read_bytes(ev, s, source, from, STYLE_BYTES));
}

/* It is kept as bytes, so that one variable or key can hold addresses of both families. */
static struct value address_from_integer(struct eval *ev, struct state *s, struct ir_inst *number)
{
    enum { LENGTH = 4, SIZE = 16 };
    struct value bytes = string_value(buffer_new(ev, SIZE), SIZE);
    struct ir_inst *to = buffer_pointer(ev, s, bytes.buffer);
    struct builder *b = at(ev, s);
    build_write(b, IR_STORE, to, 0, 8, build_const(b, 2 * LENGTH));
    build_write(b, IR_STORE, to, 8, 8,
                IS_BIG_ENDIAN ? build_op_imm(b, IR_SHL, number, 32)
                              : build_extend(b, number, LENGTH, false));
    bytes.style = STYLE_IP;
    return bytes;
}

static struct state *hardware_address(struct eval *ev, struct state *s, const struct call *call)
{
    enum { LENGTH = 6 };
    struct value v = call_argument(call, 0);
    struct extent from = { v.kind == V_ARGS_ARRAY ? extent_of(ev, s, v).address
                                                  : address_argument(ev, s, call),
                           build_const(&ev->b, LENGTH) };
    return state_push(ev, s, read_bytes(ev, s, v, from, STYLE_MAC));
}

static struct state *network_address(struct eval *ev, struct state *s, const struct call *call)
{
    struct value v = call_argument(call, 0);
    if (v.kind != V_ARGS_ARRAY && v.kind != V_POINTER)
        return state_push(ev, s, address_from_integer(ev, s, call_integer(ev, s, call, 0)));
    struct extent from = extent_of(ev, s, v);
    if (!ir_is(from.size, 4) && !ir_is(from.size, 16))
        eval_fail(ev, "give it an integer, or cast() it to a pointer to the right type",
                  "an IP address is an array or a struct of 4 or 16 bytes");
    return state_push(ev, s, read_bytes(ev, s, v, from, STYLE_IP));
}

static const char *constant_text(struct eval *ev, const struct call *call, const char *example)
{
    struct value text = call_argument(call, 0);
    if (text.may != MAY_PAYLOAD || !value_is_lua(text, LUA_TSTRING) || call->count < 2)
        eval_fail(ev, example, "`%s` takes a constant string and a value", call->name);
    return text.constant->string;
}

static struct state *format_time(struct eval *ev, struct state *s, const struct call *call)
{
    struct program *program = ev->cc->job->program;
    const char *format = constant_text(ev, call, "write strftime(\"%H:%M:%S\", e.nsecs)");
    size_t index = 0;
    while (index < program->time_formats.count &&
           !same_string(program->time_formats.items[index], format))
        index++;
    if (index > LAST_STYLE - STYLE_TIME)
        eval_fail(ev, "send e.nsecs to a stream, and format it there",
                  "a program can have at most %zu formats of time", index);
    if (index == program->time_formats.count)
        vec_push(ev->cc->job->arena, &program->time_formats,
                 arena_strdup(ev->cc->job->arena, format));
    struct value v = value_of(V_INT, call_integer(ev, s, call, 1), NULL);
    v.style = (uint8_t)(STYLE_TIME + index);
    return state_push(ev, s, v);
}

static struct state *cast(struct eval *ev, struct state *s, const struct call *call)
{
    const char *type = constant_text(ev, call, "write cast(\"struct file *\", e.arg0)");
    struct ir_inst *word = address_argument(ev, s, &(struct call){ call->name, call->args + 1, 1 });
    return state_push(ev, s, pointer_cast(ev, s, type, call->args[1], word));
}

static struct state *top(struct eval *ev, struct state *s, const struct call *call)
{
    struct value stack = call_argument(call, 0);
    unsigned depth = (unsigned)call_constant(ev, call, 1, 1, INT32_MAX);
    if (stack.kind != V_STACK)
        eval_misuse(ev, "take the top frames of", stack);
    if (!eval_require(ev, s, &stack, "take the top frames of"))
        return NULL;
    stack.size = stack.size && stack.size < depth ? stack.size : depth;
    return state_push(ev, s, stack);
}

static struct state *stack_mode(struct eval *ev, struct state *s, const struct call *call)
{
    struct value stack = call_argument(call, 0), name = call_argument(call, 1);
    int mode = value_is_lua(name, LUA_TSTRING) ? format_stack_mode(name.constant->string) : -1;
    if (stack.kind != V_STACK || mode < 0)
        eval_fail(ev, "write stack_mode(e.stack, \"perf\")", STACK_MODE_USAGE);
    stack.style = (uint8_t)mode;
    return state_push(ev, s, stack);
}

/* The support library starts to follow threads only now, in plain Lua, and returns what to compile.
 */
static struct state *traced(struct eval *ev, struct state *s, const struct call *call)
{
    struct value tid = value_of(V_INT, call_integer(ev, s, call, 0), NULL);
    value_to_lua(ev, support_get(ev, "thread_test"));
    return eval_apply(ev, s, state_pop(eval_in_lua(ev, s, 0)), 1, &tid);
}

const struct builtin api_builtins[] = {
    { "addr", restyle },
    { "u64", restyle },
    { "hex", restyle },
    { "ksym", restyle },
    { "strerror", restyle },
    { "usym", user_symbol },
    { "udiv", divide_unsigned },
    { "umod", divide_unsigned },
    { "str", read_string },
    { "ustr", read_string },
    { "kstr", read_string },
    { "strn", read_counted_string },
    { "join", join_strings },
    { "buf", read_buffer },
    { "macaddr", hardware_address },
    { "ntop", network_address },
    { "strftime", format_time },
    { "cast", cast },
    { "top", top },
    { "stack_mode", stack_mode },
    { "traced", traced },
    { "printf", message_printf },
    { "exit", message_exit },
    { NULL, NULL },
};
