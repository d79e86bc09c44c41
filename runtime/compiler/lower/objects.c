/* Passes each operation on a value that is not Lua's own to the file that knows the value. */
#include "runtime/compiler/lower/objects.h"
#include "runtime/compiler/eval/errors.h"
#include "runtime/compiler/eval/fold.h"
#include "runtime/compiler/eval/tables.h"
#include "runtime/compiler/eval/walk.h"
#include "runtime/compiler/lower/arguments.h"
#include "runtime/compiler/lower/builtins.h"
#include "runtime/compiler/lower/copies.h"
#include "runtime/compiler/lower/event.h"
#include "runtime/compiler/lower/internal.h"
#include "runtime/compiler/lower/labels.h"
#include "runtime/compiler/lower/map_parts.h"
#include "runtime/compiler/lower/maps.h"
#include "runtime/compiler/lower/messages.h"
#include "runtime/compiler/lower/pointers.h"
#include "runtime/compiler/lower/reduce.h"
#include "runtime/compiler/lower/sequences.h"
#include "runtime/compiler/lower/variables.h"

static struct state *get(struct eval *ev, struct state *s, struct value object, struct value key)
{
    struct map *map = value_object(ev, object, MAP_METATABLE);
    if (map)
        return map_get(ev, s, map, key);
    if (value_is_copy(object))
        return state_push(ev, s, copy_part(ev, s, object, key));
    if (object.is_sequence && !value_is_text(key))
        return state_push(ev, s, sequence_element(ev, s, object, key));
    if (object.kind == V_ARGS && object.object)
        return state_push(ev, s, variable_part(ev, s, object, key));
    if (object.kind == V_EVENT || object.kind == V_ARGS || object.kind == V_REGISTERS ||
        object.kind == V_ARGS_ARRAY)
        return event_get(ev, s, object, key);
    if (object.kind == V_STATE || object.kind == V_STATE_ARRAY)
        return reduce_get(ev, s, object, key);
    if (object.kind == V_POINTER)
        return pointer_get(ev, s, object, key);
    eval_misuse(ev, "index", object);
}

static bool holds_reduction(struct eval *ev, const struct state *s, struct value v)
{
    if (v.kind != V_TABLE)
        return false;
    value_list keys = table_keys(ev, v);
    vec_each (key, &keys)
        if (table_get_raw(ev, s, v, *key).kind == V_REDUCTION)
            return true;
    return false;
}

/* lua/kprobe/builtins/columns.lua makes one reducer's call of several. */
static struct state *reduce_columns(struct eval *ev, struct state *s, struct map *map,
                                    struct value key, struct value calls)
{
    struct state *done = NULL;
    for (struct state *next =
             eval_apply(ev, s, support_builtin(ev, s, "columns", "join"), 1, &calls);
         (s = next);) {
        next = s->next;
        s->next = NULL;
        done = states_join(done, reduce(ev, s, map, key, state_pop(s).reduction));
    }
    return done;
}

static struct state *set(struct eval *ev, struct state *s, struct value object, struct value key,
                         struct value v)
{
    struct map *map = value_object(ev, object, MAP_METATABLE);
    if (map && v.kind == V_REDUCTION)
        return reduce(ev, s, map, key, v.reduction);
    if (map && holds_reduction(ev, s, v))
        return reduce_columns(ev, s, map, key, v);
    if (map)
        return map_set(ev, s, map, key, v);
    if (object.kind == V_STATE || object.kind == V_STATE_ARRAY)
        return reduce_set(ev, s, object, key, v);
    if (object.kind == V_POINTER)
        eval_fail(ev, "keep the value in a map",
                  "a handler cannot write to the memory that it traces");
    eval_misuse(ev, "assign to a field of", object);
}

static struct state *length(struct eval *ev, struct state *s, struct value object)
{
    struct map *map = value_object(ev, object, MAP_METATABLE);
    if (map)
        return map_length(ev, s, map);
    if (object.kind == V_STATE_ARRAY)
        return state_push(ev, s, value_int(ev, object.state_field->count));
    if (object.kind == V_ARGS_ARRAY)
        return state_push(ev, s, value_of(V_INT, arguments_length(ev, s, object.field), NULL));
    if (value_is_copy(object) && object.repr->ctype && object.repr->ctype->kind == CTYPE_ARRAY)
        return state_push(ev, s, value_int(ev, object.repr->ctype->count));
    if (is_sequence(object))
        return state_push(ev, s, value_of(V_INT, sequence_length(ev, s, object), NULL));
    if (object.kind == V_ARGS && object.object && object.type->kind == CTYPE_ARRAY)
        return state_push(ev, s, value_int(ev, object.type->count));
    if (object.kind == V_POINTER && pointer_target(ev, object)->kind == CTYPE_ARRAY)
        return state_push(ev, s, value_int(ev, pointer_target(ev, object)->count));
    eval_misuse(ev, "take the length of", object);
}

static struct state *call_object(struct eval *ev, struct state *s, struct value object,
                                 const struct call *call)
{
    const struct reducer *reducer = value_object(ev, object, REDUCER_METATABLE);
    if (reducer)
        return state_push(ev, s, reduction_new(ev, reducer, call->args, call->count));
    const struct stream *stream = value_object(ev, object, STREAM_METATABLE);
    if (stream)
        return message_stream(ev, s, stream, call);
    eval_misuse(ev, "call", object);
}

static call_body *find_body(const char *name)
{
    call_body *body = builtin_find_body(name);
    if (!body)
        body = labels_find_body(name);
    if (!body)
        body = map_parts_find_body(name);
    return body ? body : internal_find_body(name);
}

const struct lowering objects_lowering = {
    .get = get,
    .set = set,
    .length = length,
    .call = call_object,
    .find_body = find_body,
};
