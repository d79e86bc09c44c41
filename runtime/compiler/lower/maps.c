/* Reads and writes a plain map. */
#include "runtime/compiler/lower/maps.h"
#include "runtime/compiler/eval/bpf_maps.h"
#include "runtime/compiler/eval/buffers.h"
#include "runtime/compiler/eval/errors.h"
#include "runtime/compiler/eval/fold.h"
#include "runtime/compiler/eval/row_copies.h"
#include "runtime/compiler/eval/traps.h"
#include "runtime/compiler/eval/walk.h"
#include "runtime/compiler/lower/additions.h"
#include "runtime/compiler/lower/fit.h"
#include "runtime/compiler/lower/marshal.h"
#include "runtime/compiler/lower/races.h"
#include "runtime/compiler/lower/rows.h"

#include <errno.h>

struct state *map_length(struct eval *ev, struct state *s, struct map *map)
{
    if (map->reducer || map->evicts)
        eval_fail(ev, "count them in a hook, or use a plain map without `evict`",
                  "a handler cannot count the rows of %s", map_label(ev->arena, map));
    ev->cc->must_repeat |= !map->is_measured;
    map->is_measured = true;
    if (!map->value)
        vec_push(ev->cc->job->scratch, &ev->cc->read_unshaped, map);
    else
        rows_bpf_map(ev, map);
    return state_push(ev, s, value_of(V_INT, rows_count(ev, s, map), NULL));
}

static void note_readings(struct eval *ev, struct state *s, struct value v, struct reading place)
{
    if (v.kind == V_INT)
        reading_note(ev, v.ir, place);
    if (v.kind != V_TABLE)
        return;
    place.is_of_field = true;
    vec_each (field, &v.table->fields)
        note_readings(ev, s, state_cell(s, field->cell), place);
}

/* Each CPU has a part of a reducer's row. lua/kprobe/builtins/rows.lua goes over those. */
static struct state *call_on_reduced(struct eval *ev, struct state *s, const char *function,
                                     const struct map *map, struct value key)
{
    lua_rawgeti(ev->L, LUA_REGISTRYINDEX, map->object);
    struct value arguments[] = { value_from_lua(ev), key };
    return eval_apply(ev, s, support_builtin(ev, s, "rows", function), 2, arguments);
}

struct state *map_get(struct eval *ev, struct state *s, struct map *map, struct value key)
{
    if (map->reducer)
        return call_on_reduced(ev, s, "read", map, key);
    struct value absent = value_nil(), *parts = fit_key(ev, s, map, key, KEY_FINDS_ROW);
    absent.depends_on_event = true;
    if (!parts)
        return NULL;
    if (!map->value) {
        vec_push(ev->cc->job->scratch, &ev->cc->read_unshaped, map);
        return state_push(ev, s, absent);
    }

    map->is_read = true;
    if (map->is_assumed)
        ev->assumed = map;
    struct ir_inst *packed = marshal_key(ev, s, map, parts, 0);
    struct ir_inst *row = bpf_map_look_up(at(ev, s), rows_bpf_map(ev, map), packed);
    struct reading place = { .map = map, .key = parts, .block = s->block };
    struct fork found = state_branch(ev, s, IR_NE, row, build_const(&ev->b, 0));
    struct value v = marshal_read(ev, found.yes, row, repr_widened(eval_reprs(ev), map->value));
    place.present = found.yes->block;
    place.absent = found.no->block;
    note_readings(ev, found.yes, v, place);
    row_copy_note(found.yes, v, map);
    return states_join(state_push(ev, found.yes, v), state_push(ev, found.no, absent));
}

/* Gives what the kernel's helper gave. */
static struct ir_inst *delete_row(struct eval *ev, struct state *s, struct map *map,
                                  const struct value *parts)
{
    if (!map->value) {
        vec_push(ev->cc->job->scratch, &ev->cc->read_unshaped, map);
        return build_const(&ev->b, -ENOENT);
    }
    store_note(ev, (struct store){ .map = map, .key = parts, .block = s->block });
    struct ir_inst *key = marshal_key(ev, s, map, parts, 0);
    struct builder *b = at(ev, s);
    struct ir_inst *status =
        build_extend(b,
                     build_helper(b, map_delete_elem, IR_WRITES, IR_INT,
                                  build_map_ref(b, rows_bpf_map(ev, map)), key),
                     4, true);
    rows_count_change(ev, s, map, status, -1);
    struct ir_block *done = build_if(b, IR_EQ, status, build_const(b, -EBUSY));
    eval_count_loss(ev, s, LOSS_BUSY, map);
    build_join(b, done);
    return status;
}

struct state *map_delete(struct eval *ev, struct state *s, struct map *map, struct value key)
{
    if (map->reducer)
        return call_on_reduced(ev, s, "delete", map, key);
    const struct value *parts = fit_key(ev, s, map, key, KEY_FINDS_ROW);
    if (!parts)
        return NULL;
    struct ir_inst *status = delete_row(ev, s, map, parts);
    struct builder *b = at(ev, s);
    struct value was_there = value_flag(build_op_imm(b, IR_XOR, build_nonzero(b, status), 1));
    was_there.depends_on_event = true;
    return state_push(ev, s, was_there);
}

/* A row that goes between the two steps counts as deleted after this store. */
static struct ir_inst *replace_counting(struct eval *ev, struct state *s, const struct map *map,
                                        struct ir_inst *key, struct ir_inst *value)
{
    int bpf_map = rows_bpf_map(ev, map);
    struct builder *b = at(ev, s);
    struct ir_inst *added = bpf_map_insert(b, bpf_map, key, value, BPF_NOEXIST);
    rows_count_change(ev, s, map, added, 1);
    struct ir_block *was_absent = build_if(b, IR_EQ, added, build_const(b, -EEXIST));
    struct ir_inst *replaced = bpf_map_insert(b, bpf_map, key, value, BPF_EXIST);
    replaced =
        build_select(b, IR_EQ, replaced, build_const(b, -ENOENT), build_const(b, 0), replaced);
    build_join(b, was_absent);
    return build_phi(b, replaced, added);
}

static struct state *add_to_row(struct eval *ev, struct state *s, struct map *map,
                                const struct value *parts, struct value v, struct addition addition)
{
    struct state *lost;
    struct ir_inst *row = rows_find_or_add(ev, s, map, parts, addition.initial, &lost);
    if (!ir_is(addition.increment, 0)) {
        build_write(at(ev, s), IR_ATOMIC_ADD, row, 0, 8, addition.increment);
        map->is_added_to = true;
        map->is_counter |= addition.is_meant && addition.initial == 0;
    }
    if (map->value->kind == REPR_MIXED)
        build_write(at(ev, s), IR_STORE, row, REPR_WORD, REPR_WORD, value_style_tag(ev, v));
    marshal_key_styles(ev, s, map, parts, row);
    return states_join(s, lost);
}

/* A word is overwritten in place, and so is an integer with its style tag. Any larger value is
 * replaced whole, so that no reader sees half. */
static struct state *replace_row(struct eval *ev, struct state *s, const struct map *map,
                                 const struct value *parts, struct value v)
{
    struct builder *b = at(ev, s);
    int bpf_map = rows_bpf_map(ev, map);
    struct ir_inst *key = marshal_key(ev, s, map, parts, 0), *null = build_const(b, 0);
    struct state *in_place = NULL;
    if (map->value->size == REPR_WORD || map->value->kind == REPR_MIXED) {
        struct ir_inst *row = bpf_map_look_up(b, bpf_map, key);
        struct fork found = state_branch(ev, s, IR_NE, row, null);
        marshal_write(ev, found.yes, row, 0, map->value, v);
        marshal_key_styles(ev, found.yes, map, parts, row);
        in_place = found.yes;
        s = found.no;
    }
    struct ir_inst *value = buffer_spare(ev, s, map_row_size(map));
    marshal_write(ev, s, value, 0, map->value, v);
    marshal_key_styles(ev, s, map, parts, value);
    struct ir_inst *status = map->is_measured
                                 ? replace_counting(ev, s, map, key, value)
                                 : bpf_map_insert(at(ev, s), bpf_map, key, value, BPF_ANY);
    struct ir_block *stored = build_if(b, IR_NE, status, null);
    rows_count_failed_insert(ev, s, map, status);
    build_join(b, stored);
    return states_join(in_place, s);
}

static struct state *write_row(struct eval *ev, struct state *s, struct map *map,
                               const struct value *parts, struct value v)
{
    if (!fit_value(ev, s, map, &v))
        return NULL;
    row_copy_note_store(ev, s, v, map);
    struct store store = { .map = map, .key = parts, .block = s->block };
    struct addition addition = { 0 };
    if (v.kind == V_INT && v.may == MAY_PAYLOAD)
        addition = addition_find(ev, s, &store, v.ir);
    store.increment = addition.increment;
    if (!addition.increment)
        race_check(ev, s, &store, v);
    else if (!addition.is_difference)
        race_check(ev, s, &store, value_of(V_INT, addition.increment, NULL));
    store_note(ev, store);
    if (!addition.increment)
        return replace_row(ev, s, map, parts, v);

    struct fork same_row =
        state_branch(ev, s, IR_EQ, addition.key_difference, build_const(&ev->b, 0));
    if (same_row.no && addition.is_meant)
        same_row.no->block->is_cold = true;
    struct state *added =
        same_row.yes ? add_to_row(ev, same_row.yes, map, parts, v, addition) : NULL;
    return states_join(added, same_row.no ? replace_row(ev, same_row.no, map, parts, v) : NULL);
}

struct state *map_set(struct eval *ev, struct state *s, struct map *map, struct value key,
                      struct value v)
{
    if (map->reducer && v.may == MAY_NIL) {
        struct state *list = map_delete(ev, s, map, key);
        for (s = list; s; s = s->next)
            state_pop(s);
        return list;
    }
    if (map->reducer)
        eval_fail(ev, "a map holds one reducer or plain values; use another map",
                  "%s holds the reducer `%s`, so a handler cannot store a value in it",
                  map_label(ev->arena, map), map->reducer->name);
    eval_check_bare_field(ev, "store", v);
    const struct value *parts =
        fit_key(ev, s, map, key, v.may == MAY_NIL ? KEY_FINDS_ROW : KEY_ADDS_ROW);
    if (!parts)
        return NULL;

    struct fork is_nil = state_split(ev, s, v, MAY_NIL);
    v.may &= ~MAY_NIL;
    struct state *written = is_nil.no ? write_row(ev, is_nil.no, map, parts, v) : NULL;
    if (is_nil.yes)
        delete_row(ev, is_nil.yes, map, parts);
    return states_join(written, is_nil.yes);
}
