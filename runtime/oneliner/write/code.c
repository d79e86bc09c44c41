/* Puts lines and expressions of Lua together. */
#include "runtime/oneliner/write/writer.h"

#include <inttypes.h>

void write_line(struct writer *w, struct location where, const char *format, ...)
{
    struct text text = { .arena = w->arena };
    va_list args;
    va_start(args, format);
    text_vprintf(&text, format, args);
    va_end(args);
    vec_push(w->arena, w->out, (struct line){ w->indent, text_string(&text), where });
}

void write_lines(struct writer *w, const line_list *lines)
{
    vec_each (line, lines)
        vec_push(w->arena, w->out, *line);
}

void list_add(struct text *list, const char *item)
{
    if (list->length)
        text_add(list, ", ");
    text_add(list, item);
}

struct code code_new(struct writer *w, enum precedence precedence, const char *format, ...)
{
    struct text text = { .arena = w->arena };
    va_list args;
    va_start(args, format);
    text_vprintf(&text, format, args);
    va_end(args);
    return (struct code){ .text = text.bytes, .precedence = precedence };
}

struct code code_atom(const char *text)
{
    return (struct code){ .text = text, .precedence = PREC_ATOM };
}

const char *code_within(struct writer *w, struct code code, enum precedence needed)
{
    return code.precedence >= needed ? code.text : arena_printf(w->arena, "(%s)", code.text);
}

const char *code_prefix(struct writer *w, struct code code)
{
    bool is_literal = *code.text == '"' || *code.text == '{';
    return is_literal ? arena_printf(w->arena, "(%s)", code.text) : code_within(w, code, PREC_ATOM);
}

/* Lua would read a decimal number above INT64_MAX as a float. */
struct code code_number(struct writer *w, uint64_t number, bool is_hex)
{
    if (is_hex || number > INT64_MAX)
        return code_new(w, PREC_ATOM, "0x%" PRIx64, number);
    return code_new(w, PREC_ATOM, "%" PRIu64, number);
}

struct code code_string(struct writer *w, const char *string)
{
    struct text literal = { .arena = w->arena };
    text_add(&literal, "\"");
    for (const char *at = string; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        if (byte == '"' || byte == '\\')
            text_printf(&literal, "\\%c", byte);
        else if (byte == '\n')
            text_add(&literal, "\\n");
        else if (byte == '\t')
            text_add(&literal, "\\t");
        else if (byte < ' ' || byte == 0x7f)
            text_printf(&literal, "\\x%02x", byte);
        else
            text_append(&literal, at, 1);
    }
    text_add(&literal, "\"");
    return code_atom(literal.bytes);
}

/* Every operator that is written here groups to the left. A long run of them grows in place. */
struct code code_infix(struct writer *w, enum precedence precedence, struct code left,
                       const char *symbol, struct code right)
{
    struct text *chain = left.chain;
    if (!chain || left.precedence != precedence || precedence == PREC_COMPARE) {
        chain = arena_copy(w->arena, &(struct text){ .arena = w->arena }, sizeof *chain);
        text_add(chain, code_within(w, left, precedence));
    }
    text_printf(chain, " %s %s", symbol, code_within(w, right, precedence + 1));
    return (struct code){ chain->bytes, precedence, .chain = chain };
}

struct code code_equality(struct writer *w, struct code left, struct code right)
{
    struct code code = code_infix(w, PREC_COMPARE, left, "==", right);
    code.truth = code.text;
    code.falsity = code_infix(w, PREC_COMPARE, left, "~=", right).text;
    return code;
}

struct code code_negation(struct writer *w, struct code condition)
{
    if (!condition.falsity)
        return code_new(w, PREC_UNARY, "not %s", code_within(w, condition, PREC_UNARY));
    return (struct code){ condition.falsity, PREC_COMPARE, .truth = condition.falsity,
                          .falsity = condition.truth };
}

struct code code_pointer(struct writer *w, const char *pointer)
{
    struct code code = code_new(w, PREC_ATOM, "addr(%s)", pointer);
    code.pointer = pointer;
    return code;
}

const char *code_cast(struct writer *w, struct code code, struct type pointer)
{
    assert(pointer.kind == TYPE_POINTER);
    const struct ctype *target = pointer.target;
    const char *name = "void";
    if (target && (can_be_named(target) || ctype_is_programs(target))) {
        struct kernel_types *types = w->program->types;
        name = ctype_is_hidden(types, target) ? ctype_alias(types, target) : target->spelling;
    }
    const char *star = " *";
    if (pointer.is_user)
        star = " __user *";
    else if (ends_with(name, "*"))
        star = "*";
    return arena_printf(w->arena, "cast(\"%s%s\", %s)", name, star,
                        code.pointer ? code.pointer : code.text);
}

const char *lua_key(struct writer *w, const char *name)
{
    return is_lua_keyword(name) ? arena_printf(w->arena, "[\"%s\"]", name) : name;
}

const char *lua_field(struct writer *w, const char *object, const char *name)
{
    if (is_lua_keyword(name))
        return arena_printf(w->arena, "%s[\"%s\"]", object, name);
    return arena_printf(w->arena, "%s.%s", object, name);
}

static const char *spell_parts(struct writer *w, struct type tuple,
                               const char *(*spell)(struct writer *, struct type))
{
    struct text list = { .arena = w->arena };
    for (size_t i = 0; i < tuple.part_count; i++) {
        const char *part = spell(w, tuple.parts[i]);
        list_add(&list,
                 tuple.names ? arena_printf(w->arena, "%s = ", lua_key(w, tuple.names[i])) : "");
        text_add(&list, part ? part : "nil");
    }
    return arena_printf(w->arena, "{ %s }", text_string(&list));
}

static const char *zero_object(struct writer *w, const struct ctype *type)
{
    if (!type || w->in_user_space)
        return NULL;
    struct kernel_types *types = w->program->types;
    const char *name = type->spelling;
    if (type->kind == CTYPE_ARRAY && can_be_named(type->target) &&
        !ctype_is_hidden(types, type->target))
        name = arena_printf(w->arena, "%s[%u]", type->target->spelling, type->count);
    else if (!can_be_named(type) || ctype_is_hidden(types, type))
        name = ctype_alias(types, type);
    return arena_printf(w->arena, "deref(0, \"%s\")", name);
}

const char *zero_of(struct writer *w, struct type type)
{
    static const char *const labels_with_zero[] = { "ksym", "ntop", "strerror", "errno_name",
                                                    NULL };
    switch (type.kind) {
    case TYPE_STRING:
        return "\"\"";
    case TYPE_LABEL:
        if (!is_listed(type.maker, labels_with_zero))
            return NULL;
        return arena_printf(w->arena, "%s(0)", type.maker);
    case TYPE_TUPLE:
        return spell_parts(w, type, zero_of);
    case TYPE_OBJECT:
        return zero_object(w, type.target);
    case TYPE_STACK:
        return NULL;
    default:
        return "0";
    }
}

const char *shape_of(struct writer *w, struct type type)
{
    switch (type.kind) {
    case TYPE_TUPLE:
        return spell_parts(w, type, shape_of);
    case TYPE_STRING:
        return "\"string\"";
    case TYPE_STACK:
        return "\"stack\"";
    default:
        return "\"integer\"";
    }
}
