/* Reads through pointers, by C's types: members, elements and their addresses. */
#include "runtime/oneliner/check/checker.h"

struct type type_of_value(struct checker *c, const struct ctype *type, bool is_user,
                          const struct node *node)
{
    type = lookup_ctype(c, type->is_reference ? type->target : type, node);
    if (type->kind == CTYPE_POINTER)
        return pointer_type(type->target, is_user || type->points_to_user);
    if (type->kind == CTYPE_INTEGER) {
        struct type integer = integer_type(type->size, type->is_signed);
        integer.enumeration = starts_with(type->spelling, "enum ") ? type : NULL;
        integer.is_flag =
            same_string(type->spelling, "_Bool") || same_string(type->spelling, "bool");
        return integer;
    }
    if (type->kind == CTYPE_ARRAY && type->target->is_char)
        return (struct type){ TYPE_STRING, type->size, .is_user = is_user };
    if (type->kind != CTYPE_ARRAY && type->kind != CTYPE_STRUCT)
        check_fail(c, node->where, "cast its address to a pointer to an integer, or use buf()",
                   "a `%s` cannot be read", type->spelling);
    return (struct type){ TYPE_OBJECT, type->size, .is_user = is_user, .target = type };
}

/* Gives a read the type that it has in the one-liner. */
static void give_type(struct checker *c, struct expr *read, const struct ctype *type,
                      const struct node *node)
{
    read->type = type_of_value(c, type, read->left->type.is_user, node);
    read->has_c_type = true;
}

const struct expr *with_text_read(struct checker *c, const struct expr *value)
{
    uint64_t longest = c->program->settings.max_string;
    if (!type_is_sequence(value->type) || value->type.target->sequence != SEQUENCE_STRING)
        return value;
    return expr_call(c, BUILTIN_str, STRING_TYPE, value, longest ? expr_number(c, longest) : NULL);
}

const struct expr *without_text_read(const struct expr *value)
{
    bool is_text_read = value->kind == EXPR_CALL && value->type.kind == TYPE_STRING &&
                        value->items.count && type_is_sequence(value->items.items[0]->type);
    return is_text_read ? value->items.items[0] : value;
}

static void refuse_many_targets(struct checker *c, const struct expr *pointer,
                                const struct node *node)
{
    if (pointer->type.has_many_targets)
        check_fail(c, node->where, "give each type a probe of its own, or cast the pointer",
                   "this points to different types in the functions that the probe matches");
}

/* As in C, a bitfield that an `int` can hold is promoted to one. */
static void narrow_bitfield(struct type *type, const struct cmember *member)
{
    if (member->bits < 32 && member->bits < 8 * member->type->size)
        *type = integer_type(member->type->size < 4 ? member->type->size : 4, true);
    if (member->bits < 64 && !member->type->is_signed)
        type->is_nonnegative = true;
}

const struct expr *read_member(struct checker *c, const struct expr *object,
                               const struct node *node)
{
    const struct ctype *holder = object->type.target;
    refuse_many_targets(c, object, node);
    if (!holder)
        check_fail(c, node->where,
                   "cast it to a struct's pointer first: ((struct file *)arg0)->f_flags",
                   "%s has no field `%s`", describe(c, object->type), node->text);
    struct cmember member = lookup_member(c, holder, node);
    need_memory(c, node);
    struct expr read = { EXPR_MEMBER, .left = object, .text = node->text, .holder = holder,
                         .number = (int64_t)(member.bit_offset / 8) };
    give_type(c, &read, member.type, node);
    if (member.bits)
        narrow_bitfield(&read.type, &member);
    else if (!member.type->is_reference)
        read.held = member.type;
    return with_text_read(c, expr_new(c, read));
}

const struct expr *read_sequence_length(struct checker *c, const struct expr *value,
                                        const struct node *node)
{
    value = without_text_read(value);
    if (!type_is_sequence(value->type))
        return NULL;
    struct node length = *node;
    length.text = value->type.target->members.items[1].name;
    return read_member(c, value, &length);
}

static const struct expr *read_argument_element(struct checker *c, const struct expr *array,
                                                const struct expr *index, const struct node *node)
{
    const struct field *field = array->type.array;
    struct type type = integer_type(field->width, field->is_signed);
    if (!field->count) {
        const struct ctype *element = lookup_spelling(c, field->type, node);
        type = integer_type(element->size, element->is_signed);
    }
    c->volatile_reads++;
    return expr_new(
        c, (struct expr){ EXPR_ELEMENT, type, .left = array, .right = index, .has_c_type = true });
}

/* 0 if it is not known. */
static unsigned element_count(struct type type)
{
    if (type.kind != TYPE_OBJECT)
        return 0;
    return type.array ? type.array->count : type.target->count;
}

/* NULL if it cannot be indexed. */
static const struct ctype *element_type(struct type type)
{
    if (type.kind != TYPE_OBJECT)
        return type.target;
    if (type_is_sequence(type))
        return type.target->members.items[0].type->target;
    return type.target->kind == CTYPE_ARRAY ? type.target->target : NULL;
}

static const struct expr *address_as(struct checker *c, const struct expr *place,
                                     const struct ctype *target)
{
    assert(place->held || (place->type.kind == TYPE_OBJECT && !place->type.array));
    return expr_wrap(c, EXPR_ADDRESS, pointer_type(target, place->type.is_user), place);
}

const struct expr *read_element(struct checker *c, const struct expr *object,
                                const struct expr *index, const struct node *node)
{
    unsigned count = element_count(object->type);
    refuse_many_targets(c, object, node);
    if (count && index->is_constant && (uint64_t)index->number >= count)
        check_fail(c, node->where, "indexes count from 0", "this array has only %u elements",
                   count);
    if (object->type.array)
        return read_argument_element(c, object, index, node);
    if (object->type.kind == TYPE_STRING && !object->held) {
        const struct expr *byte =
            expr_pair(c, EXPR_CHARACTER, integer_type(1, false), object, index);
        return is_as_bpftrace(c) ? as_integer_type(c, byte, 1, true) : byte;
    }
    if (object->type.kind == TYPE_STRING)
        object = address_as(c, object, lookup_spelling(c, "s8", node));

    const struct ctype *element = element_type(object->type);
    if (!element)
        check_fail(c, node->where, "cast it to a pointer with a type, such as (uint8 *)",
                   "%s cannot be indexed", describe(c, object->type));
    need_memory(c, node);
    struct expr read = { EXPR_ELEMENT, .left = object, .right = index, .held = element };
    give_type(c, &read, element, node);
    read.number = lookup_ctype(c, element, node)->size;
    /* A slice's element does not lie at an offset from the slice. */
    if (type_is_sequence(object->type))
        read.held = NULL;
    return with_text_read(c, expr_new(c, read));
}

/* As in bpftrace, an integer is taken as the address of a uint64. */
const struct expr *read_target(struct checker *c, const struct expr *pointer,
                               const struct node *node)
{
    refuse_many_targets(c, pointer, node);
    if (type_is_number(pointer->type) && !pointer->type.target)
        pointer = cast_to_pointer(c, pointer, lookup_spelling(c, "u64 *", node));
    if (pointer->type.kind == TYPE_POINTER &&
        lookup_ctype(c, pointer->type.target, node)->kind == CTYPE_STRUCT &&
        pointer->type.target->sequence == SEQUENCE_NONE) {
        need_memory(c, node);
        struct expr read = { EXPR_STRUCT_AT, .left = pointer };
        give_type(c, &read, pointer->type.target, node);
        return expr_new(c, read);
    }
    return read_element(c, pointer, expr_number(c, 0), node);
}

const struct expr *decay_array(struct checker *c, const struct expr *array)
{
    assert(array->type.kind == TYPE_OBJECT && array->type.target->kind == CTYPE_ARRAY);
    struct type pointer = pointer_type(array->type.target->target, array->type.is_user);
    return expr_wrap(c, EXPR_DECAY, pointer, array);
}

const struct expr *take_address(struct checker *c, const struct expr *place,
                                const struct node *node)
{
    if (place->type.kind == TYPE_OBJECT && !place->type.array) {
        if (place->type.target->kind == CTYPE_ARRAY)
            return decay_array(c, place);
        return address_as(c, place, place->type.target);
    }
    const struct ctype *held = place->held;
    if (!held)
        check_fail(c, node->where, "a struct's fields and an array's elements have one",
                   "this has no address");
    return address_as(c, place, held->kind == CTYPE_ARRAY ? held->target : held);
}

const struct expr *cast_to_pointer(struct checker *c, const struct expr *value,
                                   const struct ctype *type)
{
    assert(type->kind == CTYPE_POINTER);
    struct type wanted = pointer_type(type->target, value->type.is_user || type->points_to_user);
    /* A struct, an array and a string in memory stand for their addresses. */
    if (!type_is_number(value->type))
        value = expr_wrap(c, EXPR_ADDRESS, pointer_type(NULL, false), value);
    return expr_wrap(c, EXPR_POINTER_CAST, wanted, value);
}

const struct expr *as_readable(struct checker *c, const struct expr *value, const struct node *node)
{
    if (value->type.kind == TYPE_STRING && value->held)
        value = address_as(c, value, NULL);
    if (!type_is_number(value->type) && value->type.kind != TYPE_OBJECT)
        check_fail(c, node->where, NULL, "expected an address, but this is %s",
                   describe(c, value->type));
    if (value->type.array)
        return value;
    need_memory(c, node);
    if (value->type.kind != TYPE_POINTER)
        return value;
    /* Only where one address can be in both spaces does it matter whose it is. */
    bool needs_space = value->type.is_user && c->request->has_separate_spaces;
    return expr_new(c, (struct expr){ EXPR_KEEP_POINTER, value->type, .left = value,
                                      .needs_space = needs_space });
}
