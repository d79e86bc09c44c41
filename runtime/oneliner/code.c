/* Puts lines and expressions of Lua together. */
#include "runtime/oneliner/translator.h"

#include <ctype.h>
#include <inttypes.h>

void write_line(struct translator *t, struct location where, const char *format, ...)
{
    struct text text = { .arena = t->arena };
    va_list args;
    va_start(args, format);
    text_vprintf(&text, format, args);
    va_end(args);
    vec_push(t->arena, t->out, (struct line){ t->indent, text_string(&text), where });
}

void write_lines(struct translator *t, const line_list *lines)
{
    vec_each (line, lines)
        vec_push(t->arena, t->out, *line);
}

void list_add(struct text *list, const char *item)
{
    text_printf(list, "%s%s", list->length ? ", " : "", item);
}

/* Some operands are written twice, so nesting can double the text at each level. */
struct code code_new(struct translator *t, enum precedence precedence, struct type type,
                     const char *format, ...)
{
    enum { LONGEST_EXPRESSION = 1 << 18 };
    struct text text = { .arena = t->arena };
    va_list args;
    va_start(args, format);
    text_vprintf(&text, format, args);
    va_end(args);
    if (text.length > LONGEST_EXPRESSION)
        translator_fail(t, t->handler->clause->where, "keep parts of it in $variables",
                        "an expression in this probe is too large");
    return (struct code){ .text = text.bytes, .precedence = precedence, .type = type };
}

const char *code_within(struct translator *t, struct code code, enum precedence needed)
{
    return code.precedence >= needed ? code.text : arena_printf(t->arena, "(%s)", code.text);
}

const char *code_prefix(struct translator *t, struct code code)
{
    bool is_literal = *code.text == '"' || *code.text == '{';
    return is_literal ? arena_printf(t->arena, "(%s)", code.text) : code_within(t, code, PREC_ATOM);
}

struct code code_number(struct translator *t, uint64_t number, const char *spelling)
{
    bool is_large = number > INT64_MAX,
         is_hex = spelling[0] == '0' && tolower((unsigned char)spelling[1]) == 'x';
    struct code code = code_new(t, PREC_ATOM, is_large ? UNSIGNED_TYPE : NATURAL_TYPE,
                                is_large || is_hex ? "0x%" PRIx64 : "%" PRIu64, number);
    code.type.is_small = number <= INT32_MAX;
    code.is_constant = true;
    code.number = (int64_t)number;
    return code;
}

struct code code_string(struct translator *t, const char *string)
{
    struct text escaped = { .arena = t->arena };
    for (const unsigned char *c = (const unsigned char *)string; *c; c++)
        text_printf(&escaped,
                    *c == '"' || *c == '\\'  ? "\\%c"
                    : *c == '\n'             ? "\\n"
                    : *c == '\t'             ? "\\t"
                    : *c < ' ' || *c == 0x7f ? "\\x%02x"
                                             : "%c",
                    *c);
    struct code code = code_new(t, PREC_ATOM, STRING_TYPE, "\"%s\"", text_string(&escaped));
    code.type.size = (unsigned)strlen(string) + 1;
    return code;
}

struct code code_infix(struct translator *t, enum precedence precedence, struct type type,
                       struct code left, const char *symbol, struct code right)
{
    return code_new(t, precedence, type, "%s %s %s", code_within(t, left, precedence), symbol,
                    code_within(t, right, precedence + 1));
}

struct code code_equality(struct translator *t, struct code left, bool is_equal, struct code right)
{
    struct code code =
        code_infix(t, PREC_COMPARE, BOOLEAN_TYPE, left, is_equal ? "==" : "~=", right);
    code.truth = code.text;
    code.falsity =
        code_infix(t, PREC_COMPARE, BOOLEAN_TYPE, left, is_equal ? "~=" : "==", right).text;
    return code;
}

struct code code_negation(struct translator *t, struct code condition)
{
    if (!condition.falsity)
        return code_new(t, PREC_UNARY, BOOLEAN_TYPE, "not %s",
                        code_within(t, condition, PREC_UNARY));
    return (struct code){ condition.falsity, PREC_COMPARE, BOOLEAN_TYPE, .truth = condition.falsity,
                          .falsity = condition.truth };
}

struct code code_tuple(struct translator *t, const struct code *parts, size_t count)
{
    struct text list = { .arena = t->arena };
    struct type *types = arena_array(t->arena, struct type, count);
    for (size_t i = 0; i < count; i++) {
        list_add(&list, parts[i].text);
        types[i] = parts[i].type;
    }
    struct code code =
        code_new(t, PREC_ATOM, (struct type){ TYPE_TUPLE, .parts = types, .part_count = count },
                 count ? "{ %s }" : "{}%s", text_string(&list));
    code.parts = parts;
    return code;
}

struct code code_part(struct translator *t, struct code tuple, size_t index)
{
    return tuple.parts ? tuple.parts[index]
                       : code_new(t, PREC_ATOM, tuple.type.parts[index], "%s[%zu]",
                                  code_prefix(t, tuple), index + 1);
}

const char *lua_field(struct translator *t, const char *object, const char *name)
{
    return arena_printf(t->arena, is_lua_keyword(name) ? "%s[\"%s\"]" : "%s.%s", object, name);
}
