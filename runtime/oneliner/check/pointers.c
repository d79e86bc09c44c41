/* The rules for sizeof, offsetof, kptr and uptr. */
#include "runtime/oneliner/check/checker.h"

static bool names_type(const struct checker *c, const struct node *node)
{
    if (node->kind == NODE_NAME)
        return !lookup_value(c, node->text) && !is_boolean_word(node->text);
    return node->kind == NODE_TYPE;
}

struct type type_of_expression(struct checker *c, const struct node *node)
{
    struct needs needs = c->clause->needs;
    struct type type = check_operand(c, node)->type;
    c->clause->needs = needs;
    return type;
}

/* A C type gives an object of that type. */
static struct type type_of(struct checker *c, const struct node *node)
{
    if (names_type(c, node) && !node->left && !node->is_array)
        return (struct type){ TYPE_OBJECT, .target = lookup_spelling(c, node->text, node) };
    struct type type =
        node->kind == NODE_TYPE ? declared_type_of(c, node) : type_of_expression(c, node);
    if (type.kind == TYPE_POINTER)
        type.size = c->request->types->word_size;
    return type;
}

/* bpftrace gives a literal the smallest signed type that holds it. */
static unsigned size_of_literal(uint64_t number)
{
    unsigned size = 1;
    while (size < sizeof number && number >> (8 * size - 1))
        size *= 2;
    return size;
}

const struct expr *rule_sizeof(struct checker *c, const struct node *call)
{
    const struct node *operand = argument_of(call, 0);
    struct type type = type_of(c, operand);
    if (is_as_bpftrace(c) && operand->kind == NODE_NUMBER)
        return expr_number(c, size_of_literal(operand->number));
    if (type.kind != TYPE_OBJECT || type.array) {
        if (!type.size)
            check_fail(c, operand->where, NULL, "%s of this kind has no fixed size",
                       describe(c, type));
        return expr_number(c, type.size);
    }
    struct expr size = number_literal(type.target->size);
    if (can_be_named(type.target) && !ctype_is_hidden(c->request->types, type.target)) {
        size.kind = EXPR_CALL;
        size.text = builtins[BUILTIN_sizeof].name;
        vec_push(c->arena, &size.items, expr_string(c, type.target->spelling));
    }
    return expr_new(c, size);
}

struct cmember follow_path(struct checker *c, const struct ctype *type, const struct node *node,
                           struct text *path)
{
    if (node->kind != NODE_NAME && node->kind != NODE_FIELD)
        check_fail(c, node->where, "for example: offsetof(struct file, f_path.dentry)",
                   "expected a field's name");
    struct cmember outer = { .type = type };
    if (node->kind == NODE_FIELD) {
        outer = follow_path(c, type, node->left, path);
        text_add(path, ".");
    }
    struct cmember member = lookup_member(c, outer.type, node);
    member.bit_offset += outer.bit_offset;
    text_add(path, node->text);
    return member;
}

const struct expr *rule_offsetof(struct checker *c, const struct node *call)
{
    const struct node *operand = argument_of(call, 0);
    const struct ctype *holder = type_of(c, operand).target;
    if (!holder)
        check_fail(c, operand->where, "for example: offsetof(struct file, f_flags)",
                   "`offsetof` takes a struct and a field");
    struct text path = { .arena = c->arena };
    struct cmember member = follow_path(c, holder, argument_of(call, 1), &path);
    struct expr offset = number_literal(member.bit_offset / 8);
    offset.kind = EXPR_OFFSETOF;
    offset.holder = holder;
    offset.text = path.bytes;
    return expr_new(c, offset);
}

/* A cast would keep the old pointer's address space, so only the number is kept. */
static const struct expr *in_space(struct checker *c, const struct node *call, bool is_user)
{
    const struct expr *value = check_integer(c, argument_of(call, 0));
    if (value->type.is_user == is_user)
        return value;
    return expr_wrap(c, EXPR_RETYPE, pointer_type(value->type.target, is_user), value);
}

const struct expr *rule_kptr(struct checker *c, const struct node *call)
{
    return in_space(c, call, false);
}

const struct expr *rule_uptr(struct checker *c, const struct node *call)
{
    return in_space(c, call, true);
}
