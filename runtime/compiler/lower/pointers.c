/* Typed pointers: fields, elements and casts. A struct or an array stands for its own address. */
#include "runtime/compiler/lower/pointers.h"
#include "runtime/compiler/eval/buffers.h"
#include "runtime/compiler/eval/errors.h"
#include "runtime/compiler/eval/fold.h"
#include "runtime/compiler/eval/tables.h"
#include "runtime/compiler/eval/traps.h"
#include "runtime/compiler/lower/memory.h"
#include "runtime/compiler/lower/places.h"

static struct kernel_types *types_of(struct eval *ev)
{
    return ev->cc->job->target->types;
}

static const struct ctype *checked(struct eval *ev, const struct ctype *type)
{
    if (!type)
        eval_abandon(ev);
    return type;
}

const struct ctype *pointer_resolve_type(struct eval *ev, const struct ctype *type)
{
    return checked(ev, ctype_resolve(types_of(ev), type, ev->cc->error));
}

const struct ctype *eval_parse_type(struct eval *ev, const char *type_name)
{
    return pointer_resolve_type(ev,
                                checked(ev, ctype_parse(types_of(ev), type_name, ev->cc->error)));
}

struct value pointer_typed(struct eval *ev, struct state *s, struct ir_inst *address,
                           const struct ctype *pointer_type, bool is_user)
{
    struct value v = value_pointer(ev, s, address);
    bool is_known = pointer_type && pointer_type->kind == CTYPE_POINTER;
    v.type = is_known ? pointer_type->target : NULL;
    v.is_user_pointer = is_user || (is_known && pointer_type->points_to_user);
    return v;
}

const struct ctype *pointer_type_of(struct eval *ev, const struct field *field)
{
    struct kl_error ignored;
    return field->btf ? ctype_from_btf(types_of(ev), field->btf, field->type_id)
                      : ctype_parse(types_of(ev), field->type, &ignored);
}

static struct value integer_of(const struct ctype *type, struct ir_inst *number)
{
    return value_styled(number,
                        !type->is_signed && type->size == 8 ? STYLE_UNSIGNED : STYLE_SIGNED);
}

struct value pointer_scalar(struct eval *ev, struct state *s, const struct ctype *type,
                            struct ir_inst *word, bool is_user)
{
    if (type->is_reference) {
        type = type->target;
        word = memory_read_integer(ev, s, word, type->size, is_user);
    }
    if (type->kind == CTYPE_POINTER)
        return pointer_typed(ev, s, word, type, is_user);
    struct value number =
        integer_of(type, build_extend(at(ev, s), word, type->size, type->is_signed));
    return value_declared(ev, number, (struct declaration){ .type = type });
}

struct value pointer_read(struct eval *ev, struct state *s, const struct ctype *type,
                          struct ir_inst *address, bool is_user)
{
    type = pointer_resolve_type(ev, type);
    if (type->kind == CTYPE_INTEGER || type->kind == CTYPE_POINTER)
        return pointer_scalar(ev, s, type, memory_read_integer(ev, s, address, type->size, is_user),
                              is_user);
    if (type->kind == CTYPE_ARRAY && type->target->is_char) {
        unsigned limit = type->count ? type->count : MAX_STRING;
        if (limit > LONGEST_READ)
            limit = LONGEST_READ;
        struct extent from = { address, type->count ? build_const(&ev->b, type->count) : NULL };
        return string_read(ev, s, from, limit, is_user ? SPACE_USER : SPACE_KERNEL_FIRST);
    }
    if (type->kind != CTYPE_ARRAY && type->kind != CTYPE_STRUCT)
        eval_fail(
            ev,
            "cast() the pointer to an integer's or a struct's type, or read its bytes with buf()",
            "a handler cannot read a `%s`", type->spelling);
    struct value v = value_of(V_POINTER, address, NULL);
    v.type = type;
    v.is_sequence = type->sequence != SEQUENCE_NONE;
    v.is_user_pointer = is_user;
    return v;
}

/* The bytes that hold it are read into a word, where the machine's byte order counts its bits. */
static struct value read_bitfield(struct eval *ev, struct state *s, struct value pointer,
                                  struct cmember member)
{
    unsigned before = member.bit_offset % 8, size = (before + member.bits + 7) / 8;
    if (size > 8)
        eval_fail(ev, "read its bytes with buf()", "the bitfield `%s` spans more than 8 bytes",
                  member.name);
    struct builder *b = at(ev, s);
    build_write(b, IR_STORE, buffer_word(ev), 0, 8, build_const(b, 0));
    memory_read(ev, s, buffer_word(ev), build_const(b, size),
                build_op_imm(b, IR_ADD, pointer.ir, (int64_t)(member.bit_offset / 8)),
                pointer.is_user_pointer);
    struct ir_inst *raised = build_op_imm(b, IR_SHL, build_load(b, buffer_word(ev), 0, 8),
                                          IS_BIG_ENDIAN ? before : 64 - before - member.bits);
    struct ir_inst *number =
        build_op_imm(b, member.type->is_signed ? IR_SAR : IR_SHR, raised, 64 - member.bits);
    return value_declared(ev, value_of(V_INT, number, NULL),
                          (struct declaration){ .type = member.type });
}

static struct value read_field(struct eval *ev, struct state *s, struct value pointer,
                               const struct ctype *type, const char *name)
{
    struct cmember member;
    if (ctype_member(types_of(ev), type, name, &member, ev->cc->error))
        eval_abandon(ev);
    struct value v = member.bits ? read_bitfield(ev, s, pointer, member)
                                 : pointer_read(ev, s, member.type,
                                                build_op_imm(at(ev, s), IR_ADD, pointer.ir,
                                                             (int64_t)(member.bit_offset / 8)),
                                                pointer.is_user_pointer);
    v.name = name;
    return v;
}

static struct value read_element(struct eval *ev, struct state *s, struct value pointer,
                                 const struct ctype *type, struct value key)
{
    const struct ctype *element = type->kind == CTYPE_ARRAY ? type->target : type;
    struct ir_inst *offset;
    if (type->kind == CTYPE_ARRAY && type->count) {
        offset = eval_element(ev, s, key, 0, type->count, element->size);
    } else {
        offset = eval_integer(ev, s, key, "index a pointer with");
        offset = build_op_imm(at(ev, s), IR_MUL, offset, element->size);
    }
    return pointer_read(ev, s, element, build_op(at(ev, s), IR_ADD, pointer.ir, offset),
                        pointer.is_user_pointer);
}

const struct ctype *pointer_target(struct eval *ev, struct value pointer)
{
    if (!pointer.type || pointer.type->kind == CTYPE_VOID)
        eval_fail(ev, "give it one: cast(\"struct file *\", p)", "`%s` points to no known type",
                  pointer.name ? pointer.name : "this");
    return pointer_resolve_type(ev, pointer.type);
}

struct value pointer_part(struct eval *ev, struct state *s, struct value pointer, struct value key)
{
    const struct ctype *type = pointer_target(ev, pointer);
    if (value_is_text(key))
        return read_field(ev, s, pointer, type, eval_field_name(ev, key, "a struct"));
    return read_element(ev, s, pointer, type, key);
}

struct state *pointer_get(struct eval *ev, struct state *s, struct value pointer, struct value key)
{
    place_require(ev, NEED_LIVE_KERNEL);
    return state_push(ev, s, pointer_part(ev, s, pointer, key));
}

struct value pointer_cast(struct eval *ev, struct state *s, const char *type_name,
                          struct value from, struct ir_inst *word)
{
    if (from.is_user_pointer || !from.type || !ctype_is_kernels(from.type))
        eval_enter_program_scope(ev);
    const struct ctype *type = ctype_parse(types_of(ev), type_name, ev->cc->error);
    eval_leave_program_scope(ev);
    type = pointer_resolve_type(ev, checked(ev, type));
    if (type->kind == CTYPE_INTEGER)
        return pointer_scalar(ev, s, type, word, false);
    if (type->kind != CTYPE_POINTER)
        eval_fail(ev, arena_printf(ev->arena, "did you mean \"%s *\"?", type_name),
                  "a cast is to a pointer or an integer, and not to `%s`", type_name);
    struct value v = pointer_typed(ev, s, build_extend(at(ev, s), word, type->size, false), type,
                                   from.is_user_pointer);
    /* A program may only declare the struct, and then its pointer is still of use. */
    v.type = v.type->source ? v.type : pointer_resolve_type(ev, v.type);
    return v;
}
