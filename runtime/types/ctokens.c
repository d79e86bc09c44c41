/* C's tokens, and its constant expressions. */
#include "runtime/base/text.h"
#include "runtime/types/cdef.h"

#include <ctype.h>
#include <stdlib.h>

void cparser_fail(struct cparser *p, const char *hint, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    error_set(p->error, KL_FAULT_MISTAKE, NOWHERE, format, args);
    va_end(args);
    error_hint(p->error, "%s", hint);
    longjmp(p->failed, 1);
}

static void skip_blanks(struct cparser *p)
{
    for (const char *end;; p->at = end) {
        end = starts_with(p->at, "//") ? p->at + strcspn(p->at, "\n")
                                       : p->at + strspn(p->at, " \t\r\n");
        if (starts_with(p->at, "/*") && !(end = strstr(p->at + 2, "*/")))
            cparser_fail(p, "close it with */", "a comment does not end");
        end += starts_with(p->at, "/*") ? 2 : 0;
        if (end == p->at)
            return;
        for (const char *c = p->at; c < end; c++)
            if (*c == '\n')
                p->line++;
    }
}

void cparser_advance(struct cparser *p)
{
    skip_blanks(p);
    const char *start = p->at;
    while (is_word_character(*p->at))
        p->at += p->scope && starts_with(p->at + 1, "::") ? 3 : 1;
    if (p->at == start && *start)
        p->at += starts_with(start, "<<") || starts_with(start, ">>") ? 2 : 1;
    p->token = arena_strndup(p->types->arena, start, (size_t)(p->at - start));
    p->token_line = p->line;
    if (*start && (*start < ' ' || *start > '~'))
        cparser_fail(p, "text from a web page can hold unusual spaces; type that line again",
                     "the byte 0x%02x cannot stand outside a comment", (unsigned char)*start);
}

bool cparser_accept(struct cparser *p, const char *token)
{
    if (!same_string(p->token, token))
        return false;
    cparser_advance(p);
    return true;
}

void cparser_expect(struct cparser *p, const char *token)
{
    if (cparser_accept(p, token))
        return;
    if (!*p->token)
        cparser_fail(p, "write it as in C", "expected `%s`, but found the end", token);
    cparser_fail(p, "write it as in C", "expected `%s`, but found `%s`", token, p->token);
}

const char *cparser_name(struct cparser *p)
{
    const char *name = p->token;
    if (!is_word_character(*name) || isdigit((unsigned char)*name))
        return NULL;
    cparser_advance(p);
    return name;
}

void cparser_nest(struct cparser *p, int step)
{
    enum { DEEPEST = 64 };
    p->depth += step;
    if (p->depth > DEEPEST)
        cparser_fail(p, "give its inner parts names", "this is nested more than %d deep", DEEPEST);
}

static uint64_t read_binary(struct cparser *p, int weakest, int line);

static uint64_t read_operand(struct cparser *p, int line)
{
    const char *token = p->token, *name = cparser_name(p);
    int64_t constant;
    if (name && ctype_constant(p->types, name, &constant, p->error))
        longjmp(p->failed, 1);
    if (name)
        return (uint64_t)constant;

    char *end;
    uint64_t value = strtoull(token, &end, 0);
    if (!*token || (!strchr("(-~", *token) && (end == token || end[strspn(end, "uUlL")])))
        cparser_fail(p, "constants are integers, with C's operators",
                     "expected a number, but found `%s`", token);
    cparser_advance(p);
    cparser_nest(p, 1);
    if (*token == '(') {
        value = read_binary(p, 0, 0);
        cparser_expect(p, ")");
    } else if (end == token) {
        value = *token == '-' ? 0 - read_operand(p, line) : ~read_operand(p, line);
    }
    cparser_nest(p, -1);
    return value;
}

static uint64_t apply(struct cparser *p, char op, uint64_t x, uint64_t y)
{
    if ((op == '/' && (int64_t)y <= 0) || ((op == '<' || op == '>') && y > 63))
        cparser_fail(p, "divide by a positive number, and shift by 0 to 63",
                     "this constant has no value");
    switch (op) {
    case '|':
        return x | y;
    case '^':
        return x ^ y;
    case '&':
        return x & y;
    case '<':
        return x << y;
    case '>':
        return (uint64_t)((int64_t)x >> y);
    case '+':
        return x + y;
    case '-':
        return x - y;
    case '*':
        return x * y;
    default:
        return (uint64_t)((int64_t)x / (int64_t)y);
    }
}

static uint64_t read_binary(struct cparser *p, int weakest, int line)
{
    static const char *const levels[][3] = { { "|" },        { "^" },      { "&" },
                                             { "<<", ">>" }, { "+", "-" }, { "*", "/" } };
    if (weakest == ARRAY_LENGTH(levels))
        return read_operand(p, line);
    uint64_t value = read_binary(p, weakest + 1, line);
    while (is_listed(p->token, levels[weakest]) && (!line || p->token_line == line)) {
        char op = *p->token;
        cparser_advance(p);
        value = apply(p, op, value, read_binary(p, weakest + 1, line));
    }
    return value;
}

int64_t cparser_number(struct cparser *p, bool within_line)
{
    return (int64_t)read_binary(p, 0, within_line ? p->token_line : 0);
}
