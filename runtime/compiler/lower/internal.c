/* kprobe.internal: BPF's own memory, maps and calls, for the support library. Nothing here is
 * checked beyond its types; lua/kprobe/internal.lua describes each function. */
#include "runtime/compiler/lower/internal.h"
#include "runtime/compiler/bpf/backend.h"
#include "runtime/compiler/eval/bpf_maps.h"
#include "runtime/compiler/eval/buffers.h"
#include "runtime/compiler/eval/call_arguments.h"
#include "runtime/compiler/eval/errors.h"
#include "runtime/compiler/eval/fold.h"
#include "runtime/compiler/eval/strings.h"
#include "runtime/compiler/eval/tables.h"
#include "runtime/compiler/eval/traps.h"
#include "runtime/compiler/lower/function.h"
#include "runtime/compiler/lower/memory.h"
#include "runtime/compiler/lower/places.h"

static struct value table_entry(struct eval *ev, struct value table, const char *name)
{
    if (!value_is_lua(table, LUA_TTABLE))
        eval_misuse(ev, "describe a BPF map or a subprogram with", table);
    value_to_lua(ev, table);
    lua_getfield(ev->L, -1, name);
    lua_remove(ev->L, -2);
    return value_from_lua(ev);
}

static const char *string_entry(struct eval *ev, struct value table, const char *name)
{
    return eval_field_name(ev, table_entry(ev, table, name), "a BPF map or a subprogram");
}

static unsigned size_entry(struct eval *ev, struct value table, const char *name)
{
    struct value v = table_entry(ev, table, name);
    return (unsigned)call_constant(ev, &(struct call){ name, &v, 1 }, 0, 1, INT32_MAX);
}

/* Only a hash can have a key that is not an index. */
static unsigned key_size_entry(struct eval *ev, struct value description, bool is_hash)
{
    if (table_entry(ev, description, "key_size").may == MAY_NIL)
        return is_hash ? sizeof(uint64_t) : sizeof(uint32_t);
    if (!is_hash)
        eval_fail(ev, "make it a hash", "an array cannot have a `key_size`");
    return size_entry(ev, description, "key_size");
}

static enum bpf_map_type bpf_map_type_named(const char *name)
{
    if (same_string(name, "hash"))
        return BPF_MAP_TYPE_HASH;
    if (same_string(name, "lru_hash"))
        return BPF_MAP_TYPE_LRU_HASH;
    if (same_string(name, "array"))
        return BPF_MAP_TYPE_ARRAY;
    if (same_string(name, "cgroup_array"))
        return BPF_MAP_TYPE_CGROUP_ARRAY;
    return BPF_MAP_TYPE_PERCPU_ARRAY;
}

int internal_bpf_map(struct eval *ev, struct value description)
{
    const char *type = string_entry(ev, description, "type");
    bool is_hash = ends_with(type, "hash");
    if (same_string(type, "ringbuf"))
        return bpf_map_for(
            ev, description.object,
            (struct bpf_map_spec){ .name = string_entry(ev, description, "name"),
                                   .type = BPF_MAP_TYPE_RINGBUF,
                                   .entries = size_entry(ev, description, "entries") });
    struct value contents = table_entry(ev, description, "contents");
    return bpf_map_for(
        ev, description.object,
        (struct bpf_map_spec){
            .name = string_entry(ev, description, "name"),
            .type = bpf_map_type_named(type),
            .key_size = key_size_entry(ev, description, is_hash),
            .value_size = size_entry(ev, description, "size"),
            .entries = size_entry(ev, description, "entries"),
            .grows_on_use = table_entry(ev, description, "grows_on_use").may == MAY_TRUE,
            .is_shared = table_entry(ev, description, "is_shared").may == MAY_TRUE,
            .is_constant = table_entry(ev, description, "is_constant").may == MAY_TRUE,
            .contents = value_is_lua(contents, LUA_TSTRING) ? contents.constant->string : NULL,
        });
}

static struct ir_inst *pointer_argument(struct eval *ev, const struct call *call, int index)
{
    struct value v = call_argument(call, index);
    if (v.kind != V_MEMORY)
        eval_misuse(ev, "access memory through", v);
    return v.ir;
}

static struct ir_inst *any_argument(struct eval *ev, struct state *s, const struct call *call,
                                    int index)
{
    struct value v = call_argument(call, index);
    if (value_is_lua(v, LUA_TTABLE))
        return build_map_ref(&ev->b, internal_bpf_map(ev, v));
    return v.kind == V_MEMORY ? v.ir : call_integer(ev, s, call, index);
}

/* From argument 1 on, ending in NULL. */
static struct ir_inst **call_operands(struct eval *ev, struct state *s, const struct call *call)
{
    struct ir_inst **operands = arena_array(ev->arena, struct ir_inst *, IR_MAX_ARGS + 1);
    if (call->count > IR_MAX_ARGS + 1)
        eval_fail(ev, "pass the rest through memory", "a BPF call takes at most %d arguments",
                  IR_MAX_ARGS);
    for (int i = 1; i < call->count; i++)
        operands[i - 1] = any_argument(ev, s, call, i);
    return operands;
}

static struct state *give(struct eval *ev, struct state *s, struct ir_inst *result)
{
    return state_push(ev, s, value_of(result->type == IR_PTR ? V_MEMORY : V_INT, result, NULL));
}

static struct state *pointer_or_nil(struct eval *ev, struct state *s, struct ir_inst *pointer)
{
    struct fork found = state_branch(ev, s, IR_NE, pointer, build_const(&ev->b, 0));
    return states_join(give(ev, found.yes, pointer), state_push(ev, found.no, value_nil()));
}

static struct state *data(struct eval *ev, struct state *s, const struct call *call)
{
    return give(ev, s, build_data(&ev->b, internal_bpf_map(ev, call_argument(call, 0)), 0));
}

static struct ir_inst *write_key(struct eval *ev, struct state *s, const struct call *call,
                                 int bpf_map)
{
    const struct bpf_map_spec *map = &ev->cc->image->bpf_maps.items[bpf_map];
    unsigned size = map->key_size;
    if (call_argument(call, 1).kind == V_MEMORY)
        return pointer_argument(ev, call, 1);
    if (!ir_is_access_size((int)size))
        eval_fail(ev, "write the key to internal.buffer(), and pass that",
                  "the key of `%s` has %u bytes, so it cannot be an integer", map->name, size);
    struct ir_inst *key = call_integer(ev, s, call, 1);
    build_write(at(ev, s), IR_STORE, buffer_word(ev), 0, size, key);
    return buffer_word(ev);
}

static struct state *lookup(struct eval *ev, struct state *s, const struct call *call)
{
    int bpf_map = internal_bpf_map(ev, call_argument(call, 0));
    struct ir_inst *key = write_key(ev, s, call, bpf_map);
    struct builder *b = at(ev, s);
    struct ir_inst *row = bpf_map_look_up(b, bpf_map, key);
    return pointer_or_nil(ev, s, row);
}

static struct state *insert(struct eval *ev, struct state *s, const struct call *call)
{
    int bpf_map = internal_bpf_map(ev, call_argument(call, 0));
    return give(ev, s,
                bpf_map_insert(at(ev, s), bpf_map, write_key(ev, s, call, bpf_map),
                               pointer_argument(ev, call, 2), BPF_NOEXIST));
}

static struct state *load(struct eval *ev, struct state *s, const struct call *call)
{
    unsigned size = 8;
    if (same_string(call->name, "internal.load32"))
        size = 4;
    else if (same_string(call->name, "internal.load8"))
        size = 1;
    return give(ev, s, build_load(at(ev, s), pointer_argument(ev, call, 0), 0, size));
}

static struct state *write_word(struct eval *ev, struct state *s, const struct call *call)
{
    enum ir_op op = same_string(call->name, "internal.store") ? IR_STORE : IR_ATOMIC_ADD;
    struct value v = call_argument(call, 1);
    struct ir_inst *value =
        op == IR_STORE && v.kind == V_MEMORY ? v.ir : call_integer(ev, s, call, 1);
    build_write(at(ev, s), op, pointer_argument(ev, call, 0), 0, 8, value);
    return s;
}

static struct state *clamp(struct eval *ev, struct state *s, const struct call *call)
{
    struct ir_inst *x = call_integer(ev, s, call, 0);
    return give(ev, s, build_clamp(at(ev, s), x, (int)call_constant(ev, call, 1, 0, INT32_MAX)));
}

static struct state *buffer(struct eval *ev, struct state *s, const struct call *call)
{
    return give(ev, s, build_buffer(&ev->b, (unsigned)call_constant(ev, call, 0, 1, STACK_LIMIT)));
}

static struct state *spare(struct eval *ev, struct state *s, const struct call *call)
{
    return give(ev, s, buffer_spare(ev, s, (unsigned)call_constant(ev, call, 0, 1, MAX_ROW_SIZE)));
}

static struct state *text(struct eval *ev, struct state *s, const struct call *call)
{
    struct value v = call_argument(call, 0);
    string_require(ev, s, &v, "take apart");
    unsigned size = string_size(v);
    int buffer = v.kind == V_STRING ? v.buffer : buffer_new(ev, size);
    if (v.kind != V_STRING)
        string_write(ev, s, buffer_pointer(ev, s, buffer), 0, size, v);
    return state_push(ev, give(ev, s, buffer_pointer(ev, s, buffer)), value_int(ev, size));
}

static struct state *new_text(struct eval *ev, struct state *s, const struct call *call)
{
    unsigned size = (unsigned)round_up((size_t)call_constant(ev, call, 0, 1, MAX_ROW_SIZE), 8);
    struct value v = string_value(ev, buffer_new(ev, size), size);
    build_copy(at(ev, s), buffer_pointer(ev, s, v.buffer), size, NULL, 0);
    return give(ev, state_push(ev, s, v), buffer_pointer(ev, s, v.buffer));
}

static struct state *constant_or(struct eval *ev, struct state *s, const struct call *call)
{
    struct value v = call_argument(call, 0);
    return state_push(ev, s, value_is_known(v) ? v : call_argument(call, 1));
}

static struct state *frame(struct eval *ev, struct state *s, const struct call *call)
{
    (void)call;
    return give(ev, s, ir_floating(ev->b.function, IR_FRAME, 0, 0));
}

static struct state *peek(struct eval *ev, struct state *s, const struct call *call)
{
    const struct target *target = ev->cc->job->target;
    struct ir_inst *address = any_argument(ev, s, call, 0);
    struct builder *b = at(ev, s);
    struct direct_loads ids;
    if (target->has_direct_loads(target->context, &ids))
        return give(ev, s, memory_load_directly(b, ids, address, IR_READS));
    struct ir_inst *word = buffer_word(ev);
    build_helper(b, probe_read_kernel, IR_WRITES, IR_VOID, word, build_const(b, 8), address);
    return give(ev, s, build_load(b, word, 0, 8));
}

static struct state *peek_pair(struct eval *ev, struct state *s, const struct call *call)
{
    const struct target *target = ev->cc->job->target;
    struct ir_inst *address = any_argument(ev, s, call, 0), *pair;
    struct builder *b = at(ev, s);
    struct direct_loads ids;
    if (target->has_direct_loads(target->context, &ids)) {
        pair = memory_cast(b, ids, address, IR_READS);
    } else {
        pair = build_buffer(b, 16);
        build_helper(b, probe_read_kernel, IR_WRITES, IR_VOID, pair, build_const(b, 16), address);
    }
    return give(ev, give(ev, s, build_load(b, pair, 0, 8)), build_load(b, pair, 8, 8));
}

static struct state *helper(struct eval *ev, struct state *s, const struct call *call)
{
    const char *name = eval_field_name(ev, call_argument(call, 0), "the helpers");
    if (helper_id(name) < 0)
        eval_fail(ev, "name it without `bpf_`", "there is no BPF helper `%s`", name);
    struct ir_inst **operands = call_operands(ev, s, call);
    enum ir_effect effect = same_string(call->name, "internal.ask") ? IR_PURE : IR_WRITES;
    return give(ev, s, build_call(at(ev, s), IR_HELPER, helper_id(name), effect, IR_INT, operands));
}

static struct state *call_subprogram(struct eval *ev, struct state *s, const struct call *call)
{
    struct value subprogram = call_argument(call, 0);
    struct ir_inst **operands = call_operands(ev, s, call);
    const struct bpf_function *callee = function_for_subprogram(
        ev, string_entry(ev, subprogram, "name"), table_entry(ev, subprogram, "body"),
        call->args + 1, call->count - 1);
    enum ir_effect effect =
        table_entry(ev, subprogram, "once_per_event").may == MAY_TRUE ? IR_PURE : IR_WRITES;
    struct ir_inst *result = build_call(at(ev, s), IR_CALL, 0, effect, IR_INT, operands);
    result->callee = callee;
    result->callee_name = callee->name;
    return give(ev, s, result);
}

static struct state *kfunc(struct eval *ev, struct state *s, const struct call *call)
{
    const char *name = eval_field_name(ev, call_argument(call, 0), "the kfuncs");
    int id = kernel_types_function(ev->cc->job->target->types, name);
    if (id < 0)
        eval_fail(ev, "use a newer kernel, with CONFIG_DEBUG_INFO_BTF", "this kernel has no `%s`",
                  name);
    bool gives_pointer = same_string(call->name, "internal.acquire");
    struct ir_inst **operands = call_operands(ev, s, call);
    struct ir_inst *result =
        build_call(at(ev, s), IR_KFUNC, id, IR_WRITES, gives_pointer ? IR_PTR : IR_INT, operands);
    result->callee_name = name;
    return gives_pointer ? pointer_or_nil(ev, s, result) : give(ev, s, result);
}

static struct state *load_pointer(struct eval *ev, struct state *s, const struct call *call)
{
    struct ir_inst *pointer = build_load(at(ev, s), pointer_argument(ev, call, 0), 0, 8);
    pointer->type = IR_PTR;
    return pointer_or_nil(ev, s, pointer);
}

static struct state *context(struct eval *ev, struct state *s, const struct call *call)
{
    (void)call;
    return give(ev, s, ev->context);
}

static struct state *is_returning(struct eval *ev, struct state *s, const struct call *call)
{
    bool was_session = ev->point->is_session;
    place_require(ev, NEED_SESSION);
    if (!ev->point->is_session)
        eval_fail(ev, "use a kprobe and a kretprobe", "%s cannot be a session", ev->point->name);
    ev->cc->must_repeat |= !was_session;
    struct value arguments[] = { value_string(ev, "bpf_session_is_return"),
                                 value_of(V_MEMORY, ev->context, NULL) };
    struct ir_inst *answer = state_pop(kfunc(ev, s, &(struct call){ call->name, arguments, 2 })).ir;
    struct builder *b = at(ev, s);
    return state_push(ev, s, value_flag(build_nonzero(b, build_op_imm(b, IR_AND, answer, 0xff))));
}

static struct state *await_return(struct eval *ev, struct state *s, const struct call *call)
{
    (void)call;
    ev->awaits_return = true;
    eval_exit(ev, s);
    ev->awaits_return = false;
    return NULL;
}

static struct state *is_same(struct eval *ev, struct state *s, const struct call *call)
{
    bool same = ir_same(call_integer(ev, s, call, 0), call_integer(ev, s, call, 1));
    return state_push(ev, s, value_boolean(same));
}

static struct state *at_compile_time(struct eval *ev, struct state *s, const struct call *call)
{
    if (call->count == 0)
        eval_misuse(ev, "call", value_nil());
    for (int i = 0; i < call->count; i++) {
        if (!value_is_known(call->args[i]))
            eval_fail(ev, "they cannot depend on the event", "`%s` takes only constants",
                      call->name);
        value_to_lua(ev, call->args[i]);
    }
    return eval_in_lua(ev, s, call->count - 1);
}

static const struct {
    const char *name;
    call_body *body;
} intrinsics[] = {
    { "internal.at_compile_time", at_compile_time },
    { "internal.data", data },
    { "internal.lookup", lookup },
    { "internal.insert", insert },
    { "internal.load", load },
    { "internal.load32", load },
    { "internal.load8", load },
    { "internal.spare", spare },
    { "internal.text", text },
    { "internal.new_text", new_text },
    { "internal.constant_or", constant_or },
    { "internal.store", write_word },
    { "internal.atomic_add", write_word },
    { "internal.clamp", clamp },
    { "internal.buffer", buffer },
    { "internal.frame", frame },
    { "internal.is_same", is_same },
    { "internal.peek", peek },
    { "internal.peek_pair", peek_pair },
    { "internal.helper", helper },
    { "internal.ask", helper },
    { "internal.call", call_subprogram },
    { "internal.kfunc", kfunc },
    { "internal.acquire", kfunc },
    { "internal.load_pointer", load_pointer },
    { "internal.context", context },
    { "internal.is_returning", is_returning },
    { "internal.await_return", await_return },
};

call_body *internal_find_body(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(intrinsics); i++)
        if (same_string(intrinsics[i].name, name))
            return intrinsics[i].body;
    return NULL;
}
