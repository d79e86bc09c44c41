#include "runtime/compiler/lower/copies.h"

#include "runtime/compiler/eval/buffers.h"
#include "runtime/compiler/eval/errors.h"
#include "runtime/compiler/eval/strings.h"
#include "runtime/compiler/eval/tables.h"
#include "runtime/compiler/lower/marshal.h"
#include "runtime/compiler/lower/memory.h"
#include "runtime/compiler/lower/pointers.h"

enum { LARGEST_COPY = 16000 };

/* Its header stays zero, since the repr gives its length. So absent and all zeros are the same. */
static struct value bytes_new(struct eval *ev, struct state *s, const struct repr *repr)
{
    struct value bytes = string_value(ev, buffer_new(ev, repr->size), repr->size);
    bytes.repr = repr;
    build_copy(at(ev, s), buffer_pointer(ev, s, bytes.buffer), repr->size, NULL, 0);
    return bytes;
}

static struct ir_inst *contents_of(struct eval *ev, struct state *s, struct value bytes)
{
    struct ir_inst *start = buffer_pointer(ev, s, bytes.buffer);
    return build_op_imm(at(ev, s), IR_ADD, start, REPR_WORD);
}

struct value copy_new(struct eval *ev, struct state *s, const struct ctype *type)
{
    if (!(type = ctype_read_whole(ev->cc->job->target->types, type, ev->cc->error)))
        eval_abandon(ev);
    if (type->size > LARGEST_COPY)
        eval_fail(ev, "take the fields or elements that you need",
                  "a `%s` has %u bytes, and at most %d can be copied", type->spelling, type->size,
                  LARGEST_COPY);
    return bytes_new(ev, s, repr_copy(eval_reprs(ev), type));
}

void copy_write_word(struct eval *ev, struct state *s, struct value copy, unsigned offset,
                     struct ir_inst *word)
{
    struct ir_inst *to = contents_of(ev, s, copy);
    unsigned left = copy.repr->ctype->size - offset;
    /* What follows the last member would make equal keys differ. */
    if (left < REPR_WORD && !IS_BIG_ENDIAN)
        word = build_op_imm(at(ev, s), IR_AND, word, (INT64_C(1) << 8 * left) - 1);
    build_write(at(ev, s), IR_STORE, to, (int)offset, REPR_WORD, word);
}

struct value copy_read(struct eval *ev, struct state *s, const struct ctype *type,
                       struct ir_inst *address, bool is_user)
{
    struct value copy = copy_new(ev, s, type);
    if (copy.repr->ctype->size)
        memory_read(ev, s, contents_of(ev, s, copy), build_const(&ev->b, copy.repr->ctype->size),
                    address, is_user);
    return copy;
}

static struct value packed_field(struct eval *ev, struct state *s, struct value packed,
                                 const char *name)
{
    struct ir_inst *from = contents_of(ev, s, packed);
    for (size_t i = 0; i < packed.repr->field_count; i++) {
        const struct repr_field *field = &packed.repr->fields[i];
        if (same_string(field->name, name))
            return marshal_read(ev, s, from, field->repr);
        from = build_op_imm(at(ev, s), IR_ADD, from, field->repr->size);
    }
    eval_fail(ev, "`kprobe-lua -lv` shows a probe's arguments", "these arguments have no `%s`",
              name);
}

/* A copy is read as the kernel's memory is, so a struct within it must be copied in turn. */
struct value copy_part(struct eval *ev, struct state *s, struct value copy, struct value key)
{
    if (copy.repr->style == STYLE_PACKED)
        return packed_field(ev, s, copy, eval_field_name(ev, key, "a struct"));
    struct value whole = value_of(V_POINTER, contents_of(ev, s, copy), NULL);
    whole.type = copy.repr->ctype;
    if (whole.type->kind != CTYPE_ARRAY && !value_is_text(key))
        eval_misuse(ev, "index", copy);
    struct value part = pointer_part(ev, s, whole, key);
    bool is_within = part.kind == V_POINTER && part.ir->type == IR_PTR;
    return is_within ? copy_read(ev, s, part.type, part.ir, false) : part;
}

struct value copy_pack(struct eval *ev, struct state *s, const struct repr *repr,
                       const struct value *values)
{
    if (repr_has_stacks(repr))
        eval_fail(ev, "keep it beside the other values", "a stack cannot be part of this value");
    struct value packed = bytes_new(ev, s, repr);
    int offset = REPR_WORD;
    for (size_t i = 0; i < repr->field_count; i++) {
        marshal_write(ev, s, buffer_pointer(ev, s, packed.buffer), offset, repr->fields[i].repr,
                      values[i]);
        offset += (int)repr->fields[i].repr->size;
    }
    return packed;
}
