/* The bodies that builtins.def gives to handlers in C. */
#include "runtime/model/builtins.h"
#include "plugin/format/format.h"
#include "runtime/compiler/eval/arith.h"
#include "runtime/compiler/eval/buffers.h"
#include "runtime/compiler/eval/call_arguments.h"
#include "runtime/compiler/eval/errors.h"
#include "runtime/compiler/eval/fold.h"
#include "runtime/compiler/eval/strings.h"
#include "runtime/compiler/eval/tables.h"
#include "runtime/compiler/eval/traps.h"
#include "runtime/compiler/eval/walk.h"
#include "runtime/compiler/lower/arguments.h"
#include "runtime/compiler/lower/builtins.h"
#include "runtime/compiler/lower/copies.h"
#include "runtime/compiler/lower/event.h"
#include "runtime/compiler/lower/fit.h"
#include "runtime/compiler/lower/maps.h"
#include "runtime/compiler/lower/marshal.h"
#include "runtime/compiler/lower/memory.h"
#include "runtime/compiler/lower/messages.h"
#include "runtime/compiler/lower/places.h"
#include "runtime/compiler/lower/pointers.h"
#include "runtime/compiler/lower/sequences.h"
#include "runtime/compiler/lower/variables.h"
#include "runtime/compiler/lower/words.h"
#include "runtime/model/probe_type.h"

/* A NULL pointer is nil, and its address is 0. */
static struct ir_inst *address_argument(struct eval *ev, struct state *s, const struct call *call)
{
    struct value v = call_argument(call, 0);
    return v.kind == V_POINTER ? v.ir : word_without_guess(call_integer(ev, s, call, 0));
}

static struct state *restyle(struct eval *ev, struct state *s, const struct call *call,
                             enum repr_style style)
{
    struct value v = value_styled(address_argument(ev, s, call), style);
    v.name = call_argument(call, 0).name;
    return state_push(ev, s, v);
}

static struct state *builtin_addr(struct eval *ev, struct state *s, const struct call *call)
{
    return restyle(ev, s, call, STYLE_SIGNED);
}

static struct state *builtin_u64(struct eval *ev, struct state *s, const struct call *call)
{
    return restyle(ev, s, call, STYLE_UNSIGNED);
}

static struct state *builtin_hex(struct eval *ev, struct state *s, const struct call *call)
{
    return restyle(ev, s, call, STYLE_HEX);
}

static struct state *builtin_ksym(struct eval *ev, struct state *s, const struct call *call)
{
    return restyle(ev, s, call, STYLE_KSYM);
}

static struct state *builtin_strerror(struct eval *ev, struct state *s, const struct call *call)
{
    struct value v = call_argument(call, 0);
    if (v.kind != V_INT || !v.ir->untyped)
        return restyle(ev, s, call, STYLE_ERRNO);
    /* An errno is an `int`. */
    struct ir_inst *number = build_extend(at(ev, s), call_integer(ev, s, call, 0), 4, true);
    return state_push(ev, s, value_styled(number, STYLE_ERRNO));
}

/* Only the process and the time say what an address means, so it is stored as a stack is. */
static struct state *builtin_usym(struct eval *ev, struct state *s, const struct call *call)
{
    struct value address = value_of(V_INT, address_argument(ev, s, call), NULL);

    return event_capture(ev, s, "user_symbol_capture", address);
}

static struct state *divide_unsigned(struct eval *ev, struct state *s, const struct call *call,
                                     enum ir_op op)
{
    struct ir_inst *dividend = call_integer(ev, s, call, 0);
    struct ir_inst *divisor = arith_divisor(ev, s, call_argument(call, 1));
    return state_push(ev, s, value_of(V_INT, build_op(at(ev, s), op, dividend, divisor), NULL));
}

static struct state *builtin_udiv(struct eval *ev, struct state *s, const struct call *call)
{
    return divide_unsigned(ev, s, call, IR_UDIV);
}

static struct state *builtin_umod(struct eval *ev, struct state *s, const struct call *call)
{
    return divide_unsigned(ev, s, call, IR_UMOD);
}

static struct state *builtin_nonzero(struct eval *ev, struct state *s, const struct call *call)
{
    return state_push(ev, s, value_of(V_INT, arith_divisor(ev, s, call_argument(call, 0)), NULL));
}

/* For a length that is the call's second argument. Its third limits one that is not a constant. */
static unsigned room_for(struct eval *ev, const struct call *call, const struct ir_inst *length)
{
    if (ir_is_const(length) && length->imm >= 0)
        return length->imm < LONGEST_READ ? (unsigned)length->imm : LONGEST_READ;
    return call->count > 2 ? (unsigned)call_constant(ev, call, 2, 1, LONGEST_READ) : MAX_STRING;
}

static struct state *read_string(struct eval *ev, struct state *s, const struct call *call,
                                 enum address_space space)
{
    struct value source = call_argument(call, 0);
    if (value_is_text(source) && call->count == 1)
        return state_push(ev, s, source);
    const struct field *field = arguments_string_field(ev, source);
    if (field && call->args[1].kind == V_INT && ir_is_const(call->args[1].ir) &&
        call->args[1].ir->imm > MAX_STRING) {
        unsigned limit = room_for(ev, call, call->args[1].ir);
        return state_push(ev, s,
                          string_read(ev, s, arguments_extent(ev, s, field), limit, SPACE_OWN));
    }
    if (value_is_text(source)) {
        struct value arguments[] = { source, value_int(ev, 1), call->args[1] };
        return eval_apply(ev, s, support_builtin(ev, s, "strings", "sub"), 3, arguments);
    }
    place_require(ev, NEED_LIVE_KERNEL);
    unsigned limit =
        call->count > 1 ? (unsigned)call_constant(ev, call, 1, 1, LONGEST_READ) : MAX_STRING;
    struct value text =
        is_sequence(source)
            ? sequence_text(ev, s, sequence_extent(ev, s, source), limit)
            : string_read(ev, s, (struct extent){ address_argument(ev, s, call), NULL }, limit,
                          space);
    text.name = source.name;
    return state_push(ev, s, text);
}

static struct state *builtin_str(struct eval *ev, struct state *s, const struct call *call)
{
    bool is_user = call_argument(call, 0).is_user_pointer;
    return read_string(ev, s, call, is_user ? SPACE_USER : SPACE_EITHER);
}

static struct state *builtin_kstr(struct eval *ev, struct state *s, const struct call *call)
{
    return read_string(ev, s, call, SPACE_KERNEL);
}

static struct state *builtin_ustr(struct eval *ev, struct state *s, const struct call *call)
{
    return read_string(ev, s, call, SPACE_USER);
}

/* The bytes of a string or a slice, or as many of them as the call's second argument says. */
static struct extent bytes_of_sequence(struct eval *ev, struct state *s, const struct call *call)
{
    struct extent all = sequence_extent(ev, s, call->args[0]);
    if (call->count == 1)
        return all;
    struct ir_inst *most = call_integer(ev, s, call, 1);
    all.size = build_select(at(ev, s), IR_ULT, most, all.size, most, all.size);
    return all;
}

static struct state *builtin_strn(struct eval *ev, struct state *s, const struct call *call)
{
    if (is_sequence(call_argument(call, 0))) {
        unsigned limit = room_for(ev, call, call_integer(ev, s, call, 1));
        return state_push(ev, s, sequence_text(ev, s, bytes_of_sequence(ev, s, call), limit));
    }
    struct extent from = { address_argument(ev, s, call), call_integer(ev, s, call, 1) };
    return state_push(ev, s,
                      string_read(ev, s, from, room_for(ev, call, from.size),
                                  call->args[0].is_user_pointer ? SPACE_USER : SPACE_EITHER));
}

/* The support library gathers more than is kept, so that reading it back marks a cut. */
static struct state *builtin_join(struct eval *ev, struct state *s, const struct call *call)
{
    enum { LONGEST_JOINED = 1000 };
    struct value arguments[] = { call_argument(call, 0),
                                 call->count > 1 ? call->args[1] : value_string(ev, " "),
                                 value_int(ev, LONGEST_JOINED + 1) };
    struct state *list = eval_apply(ev, s, support_builtin(ev, s, "strings", "join"), 3, arguments);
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
                               struct extent from, unsigned room, enum repr_style style)
{
    struct ir_inst *address = from.address, *length = from.size;
    unsigned size = 8 + (unsigned)round_up(room + 1, 8);
    struct value bytes = string_value(ev, buffer_new(ev, size), size);
    bytes.repr = repr_bytes(eval_reprs(ev), style, size);
    bool is_in_record = source.kind == V_ARGS_ARRAY || source.kind == V_ARGS;
    if (!is_in_record)
        place_require(ev, NEED_LIVE_KERNEL);
    eval_trap_if(ev, s, IR_LT, length, build_const(&ev->b, 0),
                 "the length of a buffer is negative");
    if (!source.is_user_pointer && !source.type && !is_in_record)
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

static struct state *builtin_buf(struct eval *ev, struct state *s, const struct call *call)
{
    struct value source = call_argument(call, 0);
    struct extent from;
    if (source.kind == V_ARGS && !source.object) {
        unsigned room;
        from = arguments_whole_record(ev, s, &room);
        return state_push(ev, s, read_bytes(ev, s, source, from, room, STYLE_BUFFER));
    }
    if (is_sequence(source)) {
        from = bytes_of_sequence(ev, s, call);
        source.is_user_pointer = true;
    } else if (call->count == 1 && (source.kind == V_POINTER || source.kind == V_ARGS_ARRAY)) {
        from = extent_of(ev, s, source);
    } else {
        from.address = source.kind == V_ARGS_ARRAY ? extent_of(ev, s, source).address
                                                   : address_argument(ev, s, call);
        from.size = call_integer(ev, s, call, 1);
    }
    return state_push(ev, s,
                      read_bytes(ev, s, source, from, room_for(ev, call, from.size), STYLE_BUFFER));
}

static struct state *deref_array(struct eval *ev, struct state *s, const struct call *call)
{
    const struct field *field = call->args[0].field;
    const struct ctype *type = arguments_array_type(ev, field);
    if (!type)
        return builtin_buf(ev, s, call);
    return state_push(ev, s, copy_read(ev, s, type, arguments_extent(ev, s, field).address, false));
}

static struct state *builtin_deref(struct eval *ev, struct state *s, const struct call *call)
{
    struct value v = call_argument(call, 0), name = call_argument(call, 1);
    if (value_is_copy(v))
        return state_push(ev, s, v);
    if (v.kind == V_ARGS && v.object)
        return state_push(ev, s, variable_copy(ev, s, v));
    if (v.kind == V_ARGS)
        return eval_apply(ev, s, support_builtin(ev, s, "events", "all_arguments"), 1, &v);
    if (v.kind == V_ARGS_ARRAY)
        return deref_array(ev, s, call);

    place_require(ev, NEED_LIVE_KERNEL);
    struct ir_inst *address = address_argument(ev, s, call);
    const struct ctype *type = call->count > 1
                                   ? eval_parse_type(ev, eval_field_name(ev, name, "the types"))
                                   : pointer_target(ev, v);
    bool is_whole =
        type->kind == CTYPE_STRUCT || (type->kind == CTYPE_ARRAY && !type->target->is_char);
    if (is_whole)
        return state_push(ev, s, copy_read(ev, s, type, address, v.is_user_pointer));
    return state_push(ev, s, pointer_read(ev, s, type, address, v.is_user_pointer));
}

static struct ir_inst *swap_four_bytes(struct builder *b, struct ir_inst *number)
{
    struct ir_inst *swapped = build_const(b, 0);
    for (int shift = 0; shift < 32; shift += 8) {
        struct ir_inst *byte =
            build_op_imm(b, IR_AND, build_op_imm(b, IR_SHR, number, shift), 0xff);
        swapped = build_op(b, IR_OR, build_op_imm(b, IR_SHL, swapped, 8), byte);
    }
    return swapped;
}

/* It is kept as bytes, so that one variable or key can hold addresses of both families. */
static struct value address_from_integer(struct eval *ev, struct state *s, struct ir_inst *number)
{
    enum { LENGTH = 4, SIZE = 16 };
    struct value bytes = string_value(ev, buffer_new(ev, SIZE), SIZE);
    struct ir_inst *to = buffer_pointer(ev, s, bytes.buffer);
    struct builder *b = at(ev, s);
    if (ev->cc->job->target->types->is_swapped)
        number = swap_four_bytes(b, number);
    build_write(b, IR_STORE, to, 0, 8, build_const(b, 2 * LENGTH));
    build_write(b, IR_STORE, to, 8, 8,
                IS_BIG_ENDIAN ? build_op_imm(b, IR_SHL, number, 32)
                              : build_extend(b, number, LENGTH, false));
    bytes.repr = repr_bytes(eval_reprs(ev), STYLE_IP, SIZE);
    return bytes;
}

static struct state *builtin_macaddr(struct eval *ev, struct state *s, const struct call *call)
{
    enum { LENGTH = 6 };
    struct value v = call_argument(call, 0);
    struct extent from = { v.kind == V_ARGS_ARRAY ? extent_of(ev, s, v).address
                                                  : address_argument(ev, s, call),
                           build_const(&ev->b, LENGTH) };
    return state_push(ev, s, read_bytes(ev, s, v, from, LENGTH, STYLE_MAC));
}

static struct state *builtin_ntop(struct eval *ev, struct state *s, const struct call *call)
{
    struct value v = call_argument(call, 0);
    if (v.kind != V_ARGS_ARRAY && v.kind != V_POINTER)
        return state_push(ev, s, address_from_integer(ev, s, call_integer(ev, s, call, 0)));
    struct extent from = extent_of(ev, s, v);
    if (!ir_is(from.size, 4) && !ir_is(from.size, 16))
        eval_fail(ev, "give it an integer, or cast() it to a pointer to the right type",
                  "an IP address is an array or a struct of 4 or 16 bytes");
    return state_push(ev, s, read_bytes(ev, s, v, from, (unsigned)from.size->imm, STYLE_IP));
}

static const char *constant_text(struct eval *ev, const struct call *call, const char *example)
{
    struct value text = call_argument(call, 0);
    if (text.may != MAY_PAYLOAD || !value_is_lua(text, LUA_TSTRING) || call->count < 2)
        eval_fail(ev, example, "`%s` takes a constant string and a value", call->name);
    return text.constant->string;
}

static struct state *builtin_strftime(struct eval *ev, struct state *s, const struct call *call)
{

    const char *format = constant_text(ev, call, "write strftime(\"%H:%M:%S\", e.nsecs)");
    struct value v = value_of(V_INT, call_integer(ev, s, call, 1), NULL);
    v.repr = repr_time(eval_reprs(ev), format);
    return state_push(ev, s, v);
}

static struct state *builtin_cast(struct eval *ev, struct state *s, const struct call *call)
{
    const char *type = constant_text(ev, call, "write cast(\"struct file *\", e.arg0)");
    struct ir_inst *word = address_argument(ev, s, &(struct call){ call->name, call->args + 1, 1 });
    return state_push(ev, s, pointer_cast(ev, s, type, call->args[1], word));
}

static struct state *builtin_top(struct eval *ev, struct state *s, const struct call *call)
{
    struct value stack = call_argument(call, 0);
    unsigned depth = (unsigned)call_constant(ev, call, 1, 1, INT32_MAX);
    if (stack.kind != V_STACK)
        eval_misuse(ev, "take the top frames of", stack);
    if (!eval_require(ev, s, &stack, "take the top frames of"))
        return NULL;
    if (stack.repr->depth == 0 || depth < stack.repr->depth)
        stack.repr = repr_stack(eval_reprs(ev), stack.repr->mode, depth);
    return state_push(ev, s, stack);
}

static struct state *builtin_stack_mode(struct eval *ev, struct state *s, const struct call *call)
{
    struct value stack = call_argument(call, 0), name = call_argument(call, 1);
    int mode = value_is_lua(name, LUA_TSTRING) ? format_stack_mode(name.constant->string) : -1;
    if (stack.kind != V_STACK || mode < 0)
        eval_fail(ev, "write stack_mode(e.stack, \"perf\")", STACK_MODE_USAGE);
    stack.repr = repr_stack(eval_reprs(ev), (enum kl_stack_mode)mode, stack.repr->depth);
    return state_push(ev, s, stack);
}

static struct state *builtin_kstack(struct eval *ev, struct state *s, const struct call *call)
{
    ev->cc->read_point = true;
    return event_capture(ev, s, "task_stack_capture",
                         value_of(V_INT, address_argument(ev, s, call), NULL));
}

static struct state *builtin_depth_of(struct eval *ev, struct state *s, const struct call *call)
{
    struct value stack = call_argument(call, 0);
    if (stack.kind != V_STACK)
        eval_misuse(ev, "count the frames of", stack);
    if (!eval_require(ev, s, &stack, "count the frames of"))
        return NULL;
    struct value arguments[] = { value_of(V_INT, stack.ir, NULL),
                                 value_int(ev, stack.repr->depth) };
    return eval_apply(ev, s, support_builtin(ev, s, "lookups", "depth_of"), 2, arguments);
}

/* A file that can move lies as far from its place as the probed instruction does. */
static struct state *builtin_uaddr(struct eval *ev, struct state *s, const struct call *call)
{
    const char *name = eval_field_name(ev, call_argument(call, 0), "a program's symbols");
    struct program_symbol symbol;
    place_require(ev, NEED_PROGRAM_TYPES);
    ev->cc->read_point = true;
    const struct attach_point *point = ev->point;
    if (!point->scope || !point->type->is_in_user_space)
        eval_fail(ev, "kaddr() finds the kernel's symbols", "`uaddr` is for uprobes and USDT");
    if (point->scope->find_symbol(point->scope, name, &symbol, ev->cc->error))
        eval_abandon(ev);
    if (!symbol.is_movable)
        return state_push(ev, s, value_int(ev, (int64_t)symbol.address));
    if (point->is_return || point->member_count > 1)
        eval_fail(ev, "keep the address in a map, from a uprobe on one function",
                  "in a file that can be loaded anywhere, `uaddr` needs a probe at one place");
    int64_t distance =
        (int64_t)(symbol.address - (point->member_count ? point->members : point)->address);
    place_require(ev, NEED_REGISTERS);
    struct state *list = place_register(ev, s, "pc");
    for (s = list; s; s = s->next)
        state_push(
            ev, s,
            value_of(V_INT, build_op_imm(at(ev, s), IR_ADD, state_pop(s).ir, distance), NULL));
    return list;
}

static struct state *builtin_override(struct eval *ev, struct state *s, const struct call *call)
{
    if (ev->point->type->id != PROBE_KPROBE || ev->point->offset)
        eval_fail(ev,
                  "use a kprobe on a function that is in /sys/kernel/debug/error_injection/list",
                  "`override` works only at a kprobe's entry");
    place_require(ev, NEED_REGISTERS);
    return eval_forward(ev, s, support_builtin(ev, s, "unsafe", "override"), call);
}

/* Word by word, from the last. The hash of zeros is zero, so a string has the same one in a buffer
 * of any size. */
static struct ir_inst *hash_words(struct builder *b, const struct repr *repr, struct ir_inst *bytes,
                                  unsigned offset)
{
    struct ir_inst *hash = build_const(b, 0),
                   *factor = build_const(b, (int64_t)UINT64_C(0x9e3779b97f4a7c15));
    size_t count = repr->kind == REPR_TABLE ? repr->field_count : repr->size / REPR_WORD;
    for (unsigned end = offset + repr->size; count--;) {
        const struct repr *field = repr->kind == REPR_TABLE ? repr->fields[count].repr : NULL;
        end -= field ? field->size : REPR_WORD;
        struct ir_inst *word =
            field ? hash_words(b, field, bytes, end) : build_load(b, bytes, (int)end, REPR_WORD);
        hash = build_op(b, IR_MUL, build_op(b, IR_XOR, hash, word), factor);
        hash = build_op(b, IR_XOR, hash, build_op_imm(b, IR_SHR, hash, 32));
    }
    return hash;
}

static struct state *builtin_fingerprint(struct eval *ev, struct state *s, const struct call *call)
{
    struct value v = call_argument(call, 0);
    const struct repr *repr = fit_message(ev, s, v);
    struct ir_inst *bytes = buffer_pointer(ev, s, buffer_new(ev, repr->size));
    marshal_write(ev, s, bytes, 0, repr, v);
    return state_push(ev, s, value_of(V_INT, hash_words(at(ev, s), repr, bytes, 0), NULL));
}

static struct state *builtin_delete(struct eval *ev, struct state *s, const struct call *call)
{
    struct map *map = value_object(ev, call_argument(call, 0), MAP_METATABLE);
    if (!map)
        eval_misuse(ev, "delete from", call_argument(call, 0));
    return map_delete(ev, s, map, call_argument(call, 1));
}

/* The support library starts to follow threads only now, in plain Lua, and returns what to compile.
 */
static struct state *builtin_traced(struct eval *ev, struct state *s, const struct call *call)
{
    struct value tid = value_of(V_INT, call_integer(ev, s, call, 0), NULL);
    value_to_lua(ev, support_get(ev, "thread_test"));
    return eval_apply(ev, s, state_pop(eval_in_lua(ev, s, 0)), 1, &tid);
}

static call_body *const bodies[BUILTIN_COUNT] = {
#define C(function) function
#define LUA(module) NULL
#define FOLDED NULL
#define NONE NULL
#define FIELD(...)
#define FUNCTION(name, least, most, handler, ...) [BUILTIN_##name] = handler,
#define REDUCER(...)
#define VARIABLE(...)
#include "runtime/model/builtins.def"
};

static struct state *call_row(struct eval *ev, struct state *s, const struct call *call)
{
    const struct builtin *row = builtin_lua_global(call->name);
    place_require(ev, row->need);
    if (row->handler.kind == BODY_LUA)
        return eval_forward(ev, s, support_builtin(ev, s, row->handler.module, row->name), call);
    return bodies[row->id](ev, s, call);
}

call_body *builtin_find_body(const char *name)
{
    const struct builtin *row = builtin_lua_global(name);
    bool has_body = row && (row->handler.kind == BODY_C || row->handler.kind == BODY_LUA);
    return has_body ? call_row : NULL;
}
