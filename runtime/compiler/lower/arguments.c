/* e.args: a tracepoint's record, or a function's parameters. */
#include "runtime/compiler/lower/arguments.h"
#include "runtime/compiler/eval/errors.h"
#include "runtime/compiler/eval/tables.h"
#include "runtime/compiler/eval/traps.h"
#include "runtime/compiler/lower/copies.h"
#include "runtime/compiler/lower/memory.h"
#include "runtime/compiler/lower/places.h"
#include "runtime/compiler/lower/pointers.h"
#include "runtime/compiler/lower/variables.h"
#include "runtime/compiler/lower/words.h"

static struct value styled(const struct field *field, struct ir_inst *number)
{
    return value_styled(number,
                        !field->is_signed && field->width == 8 ? STYLE_UNSIGNED : STYLE_SIGNED);
}

static struct value integer_field(struct eval *ev, struct state *s, const struct field *field,
                                  struct ir_inst *loaded)
{
    return styled(field, build_extend(at(ev, s), loaded, field->width, field->is_signed));
}

struct extent arguments_extent(struct eval *ev, struct state *s, const struct field *field)
{
    struct builder *b = at(ev, s);
    if (!field->place)
        return (struct extent){ build_op_imm(b, IR_ADD, ev->context, field->offset),
                                build_const(b, (int64_t)field_size(field)) };
    struct ir_inst *word = context_load(ev, s, field->offset, field->size);
    struct ir_inst *offset = build_op_imm(b, IR_AND, word, 0xffff);
    if (field->place == FIELD_REL_LOC)
        offset = build_op_imm(b, IR_ADD, offset, field->offset + field->size);
    return (struct extent){ build_op(b, IR_ADD, ev->context, offset),
                            build_op_imm(b, IR_SHR, word, 16) };
}

static struct value read_string(struct eval *ev, struct state *s, const struct field *field)
{
    struct value text = string_read(ev, s, arguments_extent(ev, s, field),
                                    field->place ? MAX_STRING : field->size, SPACE_OWN);
    ev->last_string.field = field->place ? field : NULL;
    ev->last_string.buffer = text.buffer;
    return text;
}

const struct field *arguments_string_field(struct eval *ev, struct value v)
{
    const struct field *field = ev->last_string.field;
    bool is_last = field && v.kind == V_STRING && v.buffer == ev->last_string.buffer && v.name &&
                   same_string(v.name, field->name);
    return is_last ? field : NULL;
}

static struct value read_argument(struct eval *ev, struct state *s, const struct field *field)
{
    switch (field->kind) {
    case FIELD_INTEGER:
        return value_declared(
            ev, integer_field(ev, s, field, context_load(ev, s, field->offset, field->size)),
            (struct declaration){ .field = field });
    case FIELD_POINTER:
        return pointer_typed(ev, s, context_load(ev, s, field->offset, field->size),
                             pointer_type_of(ev, field), field->is_user_pointer);
    case FIELD_STRING:
        return read_string(ev, s, field);
    case FIELD_ARRAY:
        return value_of(V_ARGS_ARRAY, NULL, field);
    default:
        eval_fail(ev, "integers, pointers, strings and arrays of integers can be read",
                  "a handler cannot read the argument `%s`", field->declaration);
    }
}

static const struct ctype *element_type(struct eval *ev, const struct field *field)
{
    const struct ctype *type = eval_parse_type(ev, field->type);
    if (type->kind != CTYPE_INTEGER && type->kind != CTYPE_POINTER)
        eval_fail(ev, "read its bytes with buf()", "a handler cannot index the argument `%s`",
                  field->declaration);
    return type;
}

struct ir_inst *arguments_length(struct eval *ev, struct state *s, const struct field *field)
{
    struct ir_inst *size = arguments_extent(ev, s, field).size;
    return build_op_imm(at(ev, s), IR_UDIV, size,
                        field->count ? field->size : element_type(ev, field)->size);
}

static struct value counted_element(struct eval *ev, struct state *s, const struct field *field,
                                    struct value key)
{
    const struct ctype *type = element_type(ev, field);
    struct ir_inst *index = eval_integer(ev, s, key, "index an array with");
    eval_trap_if(ev, s, IR_UGE, index, arguments_length(ev, s, field),
                 "an index is outside the array");
    struct ir_inst *start = arguments_extent(ev, s, field).address;
    struct builder *b = at(ev, s);
    /* The verifier lets only a bounded number be added to a pointer. */
    struct ir_inst *offset =
        build_op_imm(b, IR_AND, build_op_imm(b, IR_MUL, index, type->size), 0xffff);
    struct ir_inst *element =
        memory_read_integer(ev, s, build_op(b, IR_ADD, start, offset), type->size, false);
    return integer_field(
        ev, s, &(struct field){ .width = type->size, .is_signed = type->is_signed }, element);
}

/* The verifier allows only constant offsets into the context. */
struct value arguments_element(struct eval *ev, struct state *s, const struct field *field,
                               struct value key)
{
    if (!field->count)
        return counted_element(ev, s, field, key);
    struct ir_inst *offset = eval_element(ev, s, key, 0, field->count, field->size);
    if (ir_is_const(offset))
        return integer_field(ev, s, field,
                             context_load(ev, s, field->offset + offset->imm, field->size));
    offset = build_op_imm(at(ev, s), IR_ADD, offset, field->offset);
    return integer_field(ev, s, field, context_copy(ev, s, offset, field->size));
}

static struct value read_struct(struct eval *ev, struct state *s, const struct field *field)
{
    struct value copy = copy_new(ev, s, pointer_type_of(ev, field));
    for (unsigned done = 0; done < field->size; done += REPR_WORD) {
        int argument = field->position - 1 + (int)(done / REPR_WORD);
        struct ir_inst *word = word_without_guess(state_pop(place_argument(ev, s, argument)).ir);
        copy_write_word(ev, s, copy, done, word);
    }
    return copy;
}

static struct state *read_parameter(struct eval *ev, struct state *s, const struct field *field,
                                    int argument)
{
    if (field->kind == FIELD_OPAQUE)
        eval_fail(ev,
                  "it or an earlier one is wider than a register; arg0, arg1 and so on are the "
                  "call's words",
                  "a handler cannot read `%s`", field->declaration);
    if (field->kind == FIELD_STRUCT)
        return state_push(ev, s, read_struct(ev, s, field));
    struct state *list = place_argument(ev, s, argument);
    for (s = list; s; s = s->next) {
        struct ir_inst *word = state_pop(s).ir;
        state_push(
            ev, s,
            field->kind == FIELD_POINTER
                ? pointer_typed(ev, s, word, pointer_type_of(ev, field), false)
                : value_declared(ev, styled(field, word), (struct declaration){ .field = field }));
    }
    return list;
}

struct state *arguments_get(struct eval *ev, struct state *s, const char *name)
{
    if (ev->point->record->is_from_dwarf)
        return variable_by_name(ev, s, name);
    const struct field *field =
        record_field(ev->point->record, ev->point->name, name, ev->b.where, ev->cc->error);
    if (!field)
        eval_abandon(ev);
    if (field->position && ev->point->offset)
        eval_fail(
            ev, "read a register by name, or save the argument in a probe on the function's entry",
            "%s is past the function's entry, where `%s` may have moved or be gone",
            ev->point->name, name);
    return field->position ? read_parameter(ev, s, field, field->position - 1)
                           : state_push(ev, s, read_argument(ev, s, field));
}

/* An array of varying length, or of what is no integer, is its bytes. */
const struct ctype *arguments_array_type(struct eval *ev, const struct field *field)
{
    if (!field->count)
        return NULL;
    const char *element =
        arena_printf(ev->arena, "%c%u", field->is_signed ? 's' : 'u', 8 * field->size);
    return ctype_array(ev->cc->job->target->types, eval_parse_type(ev, element), field->count);
}

/* The data of varying length comes after the fields. */
struct extent arguments_whole_record(struct eval *ev, struct state *s, unsigned *room)
{
    struct builder *b = at(ev, s);
    struct ir_inst *size = build_const(b, 0);
    uint64_t fixed = 0, varying = 0;
    vec_each (field, &ev->point->record->fields) {
        if (field->position || field->ctype)
            eval_fail(ev, "deref(e.args) gives its arguments", "%s has no record", ev->point->name);
        if (field->offset + field_size(field) > fixed)
            fixed = field->offset + field_size(field);
        if (field->place == FIELD_IN_PLACE || field->size != 4)
            continue;
        struct ir_inst *word = context_load(ev, s, field->offset, field->size);
        struct ir_inst *end = build_op(b, IR_ADD, build_op_imm(b, IR_AND, word, 0xffff),
                                       build_op_imm(b, IR_SHR, word, 16));
        if (field->place == FIELD_REL_LOC)
            end = build_op_imm(b, IR_ADD, end, field->offset + field->size);
        size = build_select(b, IR_UGT, end, size, end, size);
        varying += LONGEST_READ / 2;
    }
    *room = (unsigned)(fixed + (varying < LONGEST_READ ? varying : LONGEST_READ));
    struct ir_inst *least = build_const(b, (int64_t)fixed);
    return (struct extent){ ev->context, build_select(b, IR_UGT, size, least, size, least) };
}

/* Where there is no result, asking for it untyped says why. */
struct state *arguments_result(struct eval *ev, struct state *s)
{
    if (ev->point->record && ev->point->record->is_from_dwarf) {
        struct state *typed = variable_result(ev, s);
        return typed ? typed : place_argument(ev, s, RETURN_VALUE);
    }
    const struct field *result = ev->point->record ? ev->point->record->result : NULL;
    return result ? read_parameter(ev, s, result, RETURN_VALUE)
                  : place_argument(ev, s, RETURN_VALUE);
}
