/* C's types: casts, fields, elements and sizes. */
#include "runtime/oneliner/translator.h"

#include <fnmatch.h>

static const struct ctype *resolved(struct translator *t, const struct ctype *type,
                                    const struct node *node)
{
    if (!type || !(type = ctype_resolve(t->request->types, type, t->error)))
        abandon_lookup(t, node->where,
                       "define it before the probes; headers are not read, and BTF has only the "
                       "types of the kernel and its loaded modules");
    return type;
}

/* bpftrace's `uint8` and `int8` are the kernel's `u8` and `s8`. */
static const char *spelling_in_c(struct translator *t, const char *spelling)
{
    if (fnmatch("?(u)int@(8|16|32|64)?( *)", spelling, FNM_EXTMATCH))
        return spelling;
    return arena_printf(t->arena, "%c%s", *spelling == 'u' ? 'u' : 's', strchr(spelling, 't') + 1);
}

static const struct ctype *resolve_type(struct translator *t, const struct node *type)
{
    return resolved(t, ctype_parse(t->request->types, spelling_in_c(t, type->text), t->error),
                    type);
}

static bool has_name(const struct ctype *type)
{
    return !ends_with(type->spelling, " ") && type->kind != CTYPE_ARRAY &&
           type->kind != CTYPE_OPAQUE;
}

struct type pointer_type(const struct ctype *target, bool is_user)
{
    return (struct type){ TYPE_POINTER, 8, .is_user = is_user,
                          .target = target && target->kind != CTYPE_VOID ? target : NULL };
}

struct code code_pointer(struct translator *t, struct type type, const char *pointer)
{
    struct code code = code_new(t, PREC_ATOM, type, "addr(%s)", pointer);
    code.pointer = pointer;
    return code;
}

static struct code code_of_ctype(struct translator *t, const struct ctype *type, const char *lua,
                                 bool is_user, const struct node *node)
{
    type = resolved(t, type, node);
    if (type->kind == CTYPE_POINTER)
        return code_pointer(t, pointer_type(type->target, is_user || type->points_to_user), lua);
    struct type own = { TYPE_OBJECT, type->size, .is_user = is_user, .target = type };
    if (type->kind == CTYPE_INTEGER)
        own = integer_type(type->size, type->is_signed);
    else if (type->kind == CTYPE_ARRAY && type->target->is_char)
        own = (struct type){ TYPE_STRING, type->size, .is_user = is_user };
    else if (type->kind != CTYPE_ARRAY && type->kind != CTYPE_STRUCT)
        translator_fail(t, node->where, "cast its address to a pointer to an integer, or use buf()",
                        "a `%s` cannot be read", type->spelling);
    struct code code = code_new(t, PREC_ATOM, own, "%s", lua);
    code.prints_as_its_type = true;
    return code;
}

const char *cast_text(struct translator *t, struct code code)
{
    const struct ctype *target = code.type.target;
    const char *name = target && has_name(target) ? target->spelling : "void";
    return arena_printf(t->arena, "cast(\"%s%s%s*\", %s)", name, code.type.is_user ? " __user" : "",
                        ends_with(name, "*") && !code.type.is_user ? "" : " ",
                        code.pointer ? code.pointer : code.text);
}

static void note_read(struct translator *t, const struct node *node)
{
    need_kernel(t, node);
    t->handler->needs.reads_memory = true;
    t->effects++;
}

static const char *typed_pointer(struct translator *t, struct code code, const struct node *node)
{
    note_read(t, node);
    return code.type.kind == TYPE_OBJECT ? code_prefix(t, code)
           : code.pointer                ? code.pointer
                                         : cast_text(t, code);
}

const char *any_pointer(struct translator *t, struct code code, const struct node *node)
{
    if (code.type.kind == TYPE_STRING && code.address)
        code = code_new(t, PREC_ADD, pointer_type(NULL, code.type.is_user), "%s", code.address);
    if (code.type.kind != TYPE_INTEGER && code.type.kind != TYPE_POINTER &&
        code.type.kind != TYPE_OBJECT)
        translator_fail(t, node->where, NULL, "expected an address, but this is %s",
                        type_name(t, code.type));
    if (code.type.array)
        return code.text;
    note_read(t, node);
    /* Only where one address can be in both does it matter whose it is. */
    bool needs_space =
        code.type.kind == TYPE_POINTER && code.type.is_user && t->request->has_separate_spaces;
    return code.pointer ? code.pointer : needs_space ? cast_text(t, code) : code.text;
}

unsigned target_size(struct translator *t, struct type pointer, const struct node *node)
{
    unsigned size = pointer.target ? resolved(t, pointer.target, node)->size : 0;
    return size ? size : 1;
}

struct code code_decayed(struct translator *t, struct code array)
{
    return code_new(t, PREC_ATOM, pointer_type(array.type.target->target, array.type.is_user),
                    "addr(%s)", array.text);
}

static struct code cast_to_pointer(struct translator *t, struct code code, const struct ctype *type)
{
    struct type wanted = pointer_type(type->target, code.type.is_user || type->points_to_user);
    if (code.type.kind == TYPE_STRING)
        return code_new(t, PREC_ADD, wanted, "%s", code.address);
    if (code.type.kind == TYPE_OBJECT)
        code = code_pointer(t, pointer_type(NULL, false), code.text);
    bool is_same = code.type.kind == TYPE_POINTER && wanted.is_user == code.type.is_user &&
                   ctype_same(wanted.target, code.type.target);
    struct code cast = { code.text, code.precedence, wanted, .pointer = code.pointer };
    if (code.pointer && !is_same)
        cast.pointer = cast_text(t, cast);
    return cast;
}

struct code code_cast(struct translator *t, struct code code, const struct node *type_node)
{
    const struct ctype *type = resolve_type(t, type_node);
    bool is_number = code.type.kind == TYPE_INTEGER || code.type.kind == TYPE_POINTER;
    bool is_place = code.type.kind == TYPE_OBJECT ? !code.type.array : code.address != NULL;
    if (type->kind == CTYPE_POINTER && (is_number || is_place)) {
        if (type->target->kind == CTYPE_NAMED)
            resolved(t, type->target, type_node);
        return cast_to_pointer(t, code, type);
    }
    if (type->kind != CTYPE_INTEGER && type->kind != CTYPE_POINTER)
        translator_fail(t, type_node->where,
                        arena_printf(t->arena, "did you mean `(%s *)`?", type_node->text),
                        "a cast is to a pointer or an integer");
    if (!is_number)
        translator_fail(t, type_node->where, NULL, "cannot cast %s to `%s`",
                        type_name(t, code.type), type_node->text);
    if (same_string(type_node->text, "bool"))
        return code_as_number(t, code_condition(t, code, type_node));
    return code_narrow(t, code, type->size, type->is_signed);
}

static struct code argument_element(struct translator *t, struct code array, struct code index,
                                    const struct node *node)
{
    const struct field *field = array.type.array;
    const char *lua = arena_printf(t->arena, "%s[%s]", code_prefix(t, array), index.text);
    struct type type = integer_type(field->width, field->is_signed);
    if (!field->count) {
        const struct ctype *element =
            resolved(t, ctype_parse(t->request->types, field->type, t->error), node);
        type = integer_type(element->size, element->is_signed);
    }
    struct code code = code_new(t, PREC_ATOM, type, "%s", lua);
    code.prints_as_its_type = true;
    t->effects++;
    return code;
}

static struct code character_of(struct translator *t, struct code string, struct code index)
{
    struct code one = code_number(t, 1, "1");
    return code_new(t, PREC_OR, integer_type(1, false), "%s:byte(%s) or 0", code_prefix(t, string),
                    index.is_constant && index.number >= 0
                        ? code_number(t, (uint64_t)index.number + 1, "").text
                        : code_infix(t, PREC_ADD, index.type, index, "+", one).text);
}

static const char *address_of(struct translator *t, struct code object)
{
    return object.type.kind == TYPE_OBJECT ? arena_printf(t->arena, "addr(%s)", object.text)
                                           : code_within(t, object, PREC_ADD);
}

struct code code_element(struct translator *t, struct code object, struct code index,
                         const struct node *node)
{
    const struct ctype *type = object.type.target;
    unsigned count = object.type.array                 ? object.type.array->count
                     : object.type.kind == TYPE_OBJECT ? type->count
                                                       : 0;
    if (count && index.is_constant && (uint64_t)index.number >= count)
        translator_fail(t, node->where, "indexes count from 0", "this array has only %u elements",
                        count);
    if (object.type.array)
        return argument_element(t, object, index, node);
    if (object.type.kind == TYPE_STRING && !object.address)
        return character_of(t, object, index);
    if (object.type.kind == TYPE_STRING) {
        type = ctype_parse(t->request->types, "s8", t->error);
        object =
            code_new(t, PREC_ADD, pointer_type(type, object.type.is_user), "%s", object.address);
    } else if (object.type.kind == TYPE_OBJECT) {
        type = type->kind == CTYPE_ARRAY ? type->target : NULL;
    }
    if (!type)
        translator_fail(t, node->where, "cast it to a pointer with a type, such as (uint8 *)",
                        "%s cannot be indexed", type_name(t, object.type));
    const char *lua = arena_printf(t->arena, "%s[%s]", typed_pointer(t, object, node), index.text);
    struct code code = code_of_ctype(t, type, lua, object.type.is_user, node);
    code.address =
        arena_printf(t->arena, "%s + %s * %u", address_of(t, object),
                     code_within(t, index, PREC_MULTIPLY), resolved(t, type, node)->size);
    code.held = type;
    return code;
}

/* As in bpftrace, an integer is taken as the address of a uint64. */
struct code translate_dereference(struct translator *t, const struct node *node)
{
    struct code pointer = translate_operand(t, node->left);
    if (pointer.type.kind == TYPE_INTEGER ||
        (pointer.type.kind == TYPE_POINTER && !pointer.type.target))
        pointer = cast_to_pointer(t, pointer, ctype_parse(t->request->types, "u64 *", t->error));
    const struct ctype *target =
        pointer.type.kind == TYPE_POINTER ? resolved(t, pointer.type.target, node) : NULL;
    if (target && target->kind == CTYPE_STRUCT)
        return code_of_ctype(t, target, typed_pointer(t, pointer, node), pointer.type.is_user,
                             node);
    return code_element(t, pointer, code_number(t, 0, "0"), node);
}

static const char *offset_text(struct translator *t, const struct ctype *type, const char *path,
                               uint64_t bits)
{
    return has_name(type) ? arena_printf(t->arena, "offsetof(\"%s\", \"%s\")", type->spelling, path)
                          : code_number(t, bits / 8, "").text;
}

static struct cmember member_of(struct translator *t, const struct ctype *type,
                                const struct node *name)
{
    struct cmember member;
    if (ctype_member(t->request->types, resolved(t, type, name), name->text, &member, t->error))
        translator_abandon(t, name->where);
    return member;
}

struct code translate_field(struct translator *t, const struct node *node)
{
    struct code code;
    if (translate_event_field(t, node, &code))
        return code;
    bool is_result = node->left->kind == NODE_NAME && same_string(node->left->text, "retval");
    struct code object =
        is_result ? translate_typed_result(t, node->left) : translate_operand(t, node->left);
    const struct ctype *type = object.type.target;
    if (!type)
        translator_fail(t, node->where,
                        "cast it to a struct's pointer first: ((struct file *)arg0)->f_flags",
                        "%s has no field `%s`", type_name(t, object.type), node->text);
    struct cmember member = member_of(t, type, node);
    code = code_of_ctype(t, member.type, lua_field(t, typed_pointer(t, object, node), node->text),
                         object.type.is_user, node);
    if (member.bits && member.bits < 32)
        code.type = integer_type(member.type->size < 4 ? member.type->size : 4, true);
    code.type.is_nonnegative |= member.bits && member.bits < 64 && !member.type->is_signed;
    if (!member.bits)
        code.address = arena_printf(t->arena, "%s + %s", address_of(t, object),
                                    offset_text(t, type, node->text, member.bit_offset));
    code.held = member.type;
    return code;
}

struct code translate_address(struct translator *t, const struct node *node)
{
    struct code code = translate_operand(t, node->left);
    if (code.type.kind == TYPE_OBJECT && !code.type.array)
        return code.type.target->kind == CTYPE_ARRAY
                   ? code_decayed(t, code)
                   : code_pointer(t, pointer_type(code.type.target, code.type.is_user), code.text);
    if (!code.address)
        translator_fail(t, node->where, "a struct's fields and an array's elements have one",
                        "this has no address");
    const struct ctype *held = code.held->kind == CTYPE_ARRAY ? code.held->target : code.held;
    return code_new(t, PREC_ADD, pointer_type(held, code.type.is_user), "%s", code.address);
}

static bool names_type(const struct node *node)
{
    return node->kind == NODE_TYPE || (node->kind == NODE_NAME && !is_builtin(node->text));
}

/* The operand is not evaluated, so it needs nothing. */
static struct type type_of(struct translator *t, const struct node *node)
{
    struct needs needs = t->handler->needs;
    struct type type = translate_operand(t, node).type;
    t->handler->needs = needs;
    type.size = type.kind == TYPE_POINTER ? t->request->types->word_size : type.size;
    return type;
}

struct code call_sizeof(struct translator *t, const struct node *call)
{
    const struct node *operand = argument_of(call, 0);
    struct type type = names_type(operand)
                           ? (struct type){ TYPE_OBJECT, .target = resolve_type(t, operand) }
                           : type_of(t, operand);
    const struct ctype *whole = type.kind == TYPE_OBJECT ? type.target : NULL;
    if (!whole && !type.size)
        translator_fail(t, operand->where, NULL, "%s of this kind has no fixed size",
                        type_name(t, type));
    struct code size = code_number(t, whole ? whole->size : type.size, "");
    if (whole && has_name(whole))
        size.text = arena_printf(t->arena, "sizeof(\"%s\")", whole->spelling);
    return size;
}

static struct cmember follow_path(struct translator *t, const struct ctype *type,
                                  const struct node *node, struct text *path)
{
    if (node->kind != NODE_NAME && node->kind != NODE_FIELD)
        translator_fail(t, node->where, "for example: offsetof(struct file, f_path.dentry)",
                        "expected a field's name");
    struct cmember outer = node->kind == NODE_FIELD ? follow_path(t, type, node->left, path)
                                                    : (struct cmember){ .type = type };
    struct cmember member = member_of(t, outer.type, node);
    member.bit_offset += outer.bit_offset;
    text_printf(path, "%s%s", path->length ? "." : "", node->text);
    return member;
}

struct code call_offsetof(struct translator *t, const struct node *call)
{
    const struct node *operand = argument_of(call, 0);
    const struct ctype *type =
        names_type(operand) ? resolve_type(t, operand) : type_of(t, operand).target;
    if (!type)
        translator_fail(t, operand->where, "for example: offsetof(struct file, f_flags)",
                        "`offsetof` takes a struct and a field");
    struct text path = { .arena = t->arena };
    uint64_t bits = follow_path(t, type, argument_of(call, 1), &path).bit_offset;
    struct code offset = code_number(t, bits / 8, "");
    offset.text = offset_text(t, type, path.bytes, bits);
    return offset;
}

struct code call_space(struct translator *t, const struct node *call)
{
    struct code code = translate_integer(t, argument_of(call, 0));
    bool is_user = is_call_of(call, "uptr");
    if (code.type.is_user == is_user)
        return code;
    /* A cast would keep the old pointer's space. */
    return (struct code){ code.text, code.precedence,
                          .type = pointer_type(code.type.target, is_user) };
}
