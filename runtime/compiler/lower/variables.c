/* The three architectures that have locations are little-endian. */
#include "runtime/compiler/lower/variables.h"
#include "runtime/compiler/eval/buffers.h"
#include "runtime/compiler/eval/errors.h"
#include "runtime/compiler/eval/tables.h"
#include "runtime/compiler/eval/traps.h"
#include "runtime/compiler/lower/copies.h"
#include "runtime/compiler/lower/members.h"
#include "runtime/compiler/lower/memory.h"
#include "runtime/compiler/lower/places.h"
#include "runtime/compiler/lower/pointers.h"

/* A variable, or something within it. */
struct part {
    const struct storage *storage;
    uint64_t offset;
    const char *name;                 /* for errors, as `r.id` */
    const struct attach_point *point; /* where it has this storage */
};

static bool is_user(const struct eval *ev)
{
    return ev->point->type->is_in_user_space;
}

static struct ir_inst *read_bytes(struct eval *ev, struct state *s, struct ir_inst *address,
                                  unsigned size)
{
    if (!(size & (size - 1)))
        return memory_read_integer(ev, s, address, size, is_user(ev));
    build_write(at(ev, s), IR_STORE, buffer_word(ev), 0, 8, build_const(&ev->b, 0));
    memory_read(ev, s, buffer_word(ev), build_const(&ev->b, size), address, is_user(ev));
    return build_load(at(ev, s), buffer_word(ev), 0, 8);
}

static struct ir_inst *compute(struct eval *ev, struct state *s, const struct term *term)
{
    static const enum ir_op ops[] = {
        [TERM_ADD] = IR_ADD,        [TERM_SUBTRACT] = IR_SUB,    [TERM_MULTIPLY] = IR_MUL,
        [TERM_AND] = IR_AND,        [TERM_OR] = IR_OR,           [TERM_XOR] = IR_XOR,
        [TERM_SHIFT_LEFT] = IR_SHL, [TERM_SHIFT_RIGHT] = IR_SHR, [TERM_SHIFT_SIGNED] = IR_SAR,
    };
    if (term->op == TERM_CONSTANT)
        return build_const(&ev->b, term->number);
    if (term->op == TERM_REGISTER)
        return context_load(ev, s, term->number, 8);
    struct ir_inst *left = compute(ev, s, term->left);
    if (term->op == TERM_LOAD)
        return read_bytes(ev, s, left, (unsigned)term->number);
    struct ir_inst *right = compute(ev, s, term->right);
    return build_op(at(ev, s), ops[term->op], left, right);
}

static _Noreturn void refuse(struct eval *ev, const struct part *part,
                             const struct storage_piece *piece)
{
    const struct storage *storage = part->storage;
    const struct attach_point *point = part->point;
    const char *where = point->name;
    if (!point->is_user_entry && !point->is_return)
        where = arena_printf(ev->arena, "%s (0x%llx)", where, (unsigned long long)point->address);
    if (piece)
        eval_fail(ev, "BPF sees only the general registers",
                  "`%s` is in a floating-point register at %s", part->name, where);
    if (storage->why_absent)
        eval_fail(ev, storage->hint ? storage->hint : "read a register by name", "`%s` %s at %s",
                  part->name, storage->why_absent, where);
    eval_fail(ev, "probe where the program still uses it, or build the program with -O0",
              "`%s` is optimised out at %s", part->name, where);
}

/* Of at most 8 bytes, which may come from several pieces. */
static struct ir_inst *gather(struct eval *ev, struct state *s, const struct part *part,
                              unsigned size)
{
    struct ir_inst *word = build_const(&ev->b, 0);
    for (unsigned done = 0, taken; done < size; done += taken) {
        const struct storage_piece *piece = storage_piece_at(part->storage, part->offset + done);
        if (!piece || piece->kind == PIECE_FLOAT)
            refuse(ev, part, piece);
        unsigned skipped = (unsigned)(part->offset + done - piece->offset);
        taken = piece->size - skipped < size - done ? piece->size - skipped : size - done;
        struct ir_inst *bytes = compute(ev, s, piece->term);
        if (piece->kind == PIECE_MEMORY)
            bytes = read_bytes(ev, s, build_op_imm(at(ev, s), IR_ADD, bytes, skipped), taken);
        else
            bytes = build_op_imm(at(ev, s), IR_SHR, bytes, 8 * skipped);
        struct builder *b = at(ev, s);
        if (done + taken < size)
            bytes = build_op_imm(b, IR_AND, bytes, (INT64_C(1) << 8 * taken) - 1);
        word = build_op(b, IR_OR, word, build_op_imm(b, IR_SHL, bytes, 8 * done));
    }
    return word;
}

static struct value read_characters(struct eval *ev, struct state *s, struct part part,
                                    unsigned count)
{
    unsigned size = (unsigned)round_up(count + 1, 8);
    int buffer = buffer_new(ev, size);
    build_copy(at(ev, s), buffer_pointer(ev, s, buffer), size, NULL, 0);
    for (unsigned done = 0; done < count; done += 8, part.offset += 8) {
        struct ir_inst *word = gather(ev, s, &part, count - done < 8 ? count - done : 8);
        struct ir_inst *to = buffer_pointer(ev, s, buffer);
        build_write(at(ev, s), IR_STORE, to, (int)done, 8, word);
    }
    struct extent from = { buffer_pointer(ev, s, buffer), build_const(&ev->b, count) };
    return string_read(ev, s, from, count, SPACE_OWN);
}

static struct value read_part(struct eval *ev, struct state *s, struct part part,
                              const struct ctype *type)
{
    const struct storage_piece *piece = storage_piece_at(part.storage, part.offset);
    if (!piece && !part.storage->pieces.count)
        refuse(ev, &part, NULL);
    type = pointer_resolve_type(ev, type);
    if (type->kind == CTYPE_OPAQUE || type->kind == CTYPE_VOID)
        eval_fail(ev, "integers, pointers, and the structs and arrays that hold them can be read",
                  "a handler cannot read `%s`, which is a `%s`", part.name, type->spelling);
    if (piece && piece->kind == PIECE_MEMORY &&
        part.offset + type->size <= (uint64_t)piece->offset + piece->size) {
        struct ir_inst *start = compute(ev, s, piece->term);
        int64_t skipped = (int64_t)(part.offset - piece->offset);
        return pointer_read(ev, s, type, build_op_imm(at(ev, s), IR_ADD, start, skipped),
                            is_user(ev));
    }
    if (type->kind == CTYPE_INTEGER || type->kind == CTYPE_POINTER)
        return pointer_scalar(ev, s, type, gather(ev, s, &part, type->size), is_user(ev));
    if (type->kind == CTYPE_ARRAY && type->target->is_char && type->count &&
        type->count <= MAX_STRING)
        return read_characters(ev, s, part, type->count);
    struct value whole = value_of(V_ARGS, NULL, arena_copy(ev->arena, &part, sizeof part));
    whole.type = type;
    whole.is_sequence = type->sequence != SEQUENCE_NONE;
    return whole;
}

static struct value read_bitfield(struct eval *ev, struct state *s, const struct part *part,
                                  const struct cmember *member)
{
    unsigned before = member->bit_offset % 8, size = (before + member->bits + 7) / 8;
    if (size > 8)
        eval_fail(ev, "read a register by name", "the bitfield `%s` spans more than 8 bytes",
                  part->name);
    struct ir_inst *word = gather(ev, s, part, size);
    struct builder *b = at(ev, s);
    struct ir_inst *raised = build_op_imm(b, IR_SHL, word, 64 - before - member->bits);
    enum ir_op lower = member->type->is_signed ? IR_SAR : IR_SHR;
    return value_of(V_INT, build_op_imm(b, lower, raised, 64 - member->bits), NULL);
}

struct value variable_part(struct eval *ev, struct state *s, struct value whole, struct value key)
{
    struct part part = *(const struct part *)whole.object;
    const struct ctype *type = whole.type;
    struct cmember member;
    if (type->kind == CTYPE_ARRAY && !value_is_text(key)) {
        struct ir_inst *index = eval_integer(ev, s, key, "index an array with");
        if (!ir_is_const(index) || (uint64_t)index->imm >= type->count)
            eval_fail(ev, arena_printf(ev->arena, "give a constant below %u", type->count),
                      "`%s` is in registers, and cannot have this index", part.name);
        part.offset += (uint64_t)index->imm * type->target->size;
        part.name = arena_printf(ev->arena, "%s[%d]", part.name, (int)index->imm);
        return read_part(ev, s, part, type->target);
    }
    const char *name = eval_field_name(ev, key, "a struct");
    if (ctype_member(ev->cc->job->target->types, type, name, &member, ev->cc->error))
        eval_abandon(ev);
    part.offset += member.bit_offset / 8;
    part.name = arena_printf(ev->arena, "%s.%s", part.name, name);
    struct value v =
        member.bits ? read_bitfield(ev, s, &part, &member) : read_part(ev, s, part, member.type);
    v.name = name;
    return v;
}

struct value variable_copy(struct eval *ev, struct state *s, struct value whole)
{
    struct part part = *(const struct part *)whole.object;
    struct value copy = copy_new(ev, s, whole.type);
    for (unsigned done = 0; done < whole.type->size; done += REPR_WORD, part.offset += REPR_WORD) {
        unsigned size = whole.type->size - done < REPR_WORD ? whole.type->size - done : REPR_WORD;
        /* The padding at the end of a word has no place. */
        while (size > 1 && !storage_piece_at(part.storage, part.offset + size - 1) &&
               !ctype_has_member_at(copy.repr->ctype, done + size - 1))
            size--;
        copy_write_word(ev, s, copy, done, gather(ev, s, &part, size));
    }
    return copy;
}

static const struct attach_point *member_at(const struct eval *ev, size_t index)
{
    return ev->point->members ? &ev->point->members[index] : ev->point;
}

static size_t count_members(const struct eval *ev)
{
    return ev->point->members ? ev->point->member_count : 1;
}

/* The context of these two is each member's field. */
static bool are_alike(const struct member_cases *cases, size_t a, size_t b)
{
    const struct field *const *fields = cases->context;
    return storage_same(fields[a]->storage, fields[b]->storage) &&
           ctype_same(fields[a]->ctype, fields[b]->ctype);
}

static struct state *compile_read(struct eval *ev, struct state *s,
                                  const struct member_cases *cases, size_t member)
{
    const struct field *field = ((const struct field *const *)cases->context)[member];
    struct part part = { field->storage, 0, field->name, member_at(ev, member) };
    return state_push(ev, s, read_part(ev, s, part, field->ctype));
}

static struct state *read_fields(struct eval *ev, struct state *s, const struct field **fields)
{
    return members_fork(ev, s, &(struct member_cases){ are_alike, compile_read, fields });
}

struct state *variable_by_name(struct eval *ev, struct state *s, const char *name)
{
    const struct field **fields = arena_array(ev->arena, const struct field *, count_members(ev));
    for (size_t i = 0; i < count_members(ev); i++) {
        const struct attach_point *member = member_at(ev, i);
        fields[i] = record_field(member->record, member->name, name, ev->b.where, ev->cc->error);
        if (!fields[i])
            eval_abandon(ev);
    }
    return read_fields(ev, s, fields);
}

struct state *variable_by_number(struct eval *ev, struct state *s, int parameter)
{
    const struct field **fields = arena_array(ev->arena, const struct field *, count_members(ev));
    for (size_t i = 0; i < count_members(ev); i++)
        fields[i] = &member_at(ev, i)->record->fields.items[parameter];
    struct state *list = read_fields(ev, s, fields);
    for (s = list; s; s = s->next) {
        struct value word = value_of(V_INT, state_pop(s).ir, NULL);
        word.is_user_pointer = true;
        state_push(ev, s, word);
    }
    return list;
}

struct state *variable_result(struct eval *ev, struct state *s)
{
    const struct field **fields = arena_array(ev->arena, const struct field *, count_members(ev));
    for (size_t i = 0; i < count_members(ev); i++)
        if (!(fields[i] = member_at(ev, i)->record->result))
            return NULL;
    return read_fields(ev, s, fields);
}
