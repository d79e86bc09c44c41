/* Turns the text into tokens and probe specs. */
#include "runtime/model/probe_spec.h"
#include "runtime/model/probe_type.h"
#include "runtime/oneliner/syntax/parser.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static void skip_blanks(struct parser *p)
{
    for (struct lexer *lexer = &p->lexer;;) {
        const char *at = lexer->at;
        if (!*at && lexer->expansion) {
            lexer->at = lexer->expansion->resume;
            lexer->expansion = lexer->expansion->outer;
        } else if (isspace((unsigned char)*at) || (lexer->expansion && *at == '\\')) {
            input_skip_to(p, at + 1);
        } else if (*at == '#' && preprocessor_take_directive(p)) {
            continue;
        } else if (starts_with(at, "//") || (*at == '#' && strchr(" \t\r\n#", at[1]))) {
            lexer->at += strcspn(at, "\r\n");
        } else if (starts_with(at, "/*")) {
            const char *end = strstr(at + 2, "*/");
            if (!end)
                parser_fail(p, input_here(p), "close it with */", "this comment does not end");
            input_skip_to(p, end + 2);
        } else {
            return;
        }
    }
}

/* At the point. */
static void take_fraction(struct parser *p, const char *whole)
{
    static const char digits[] = "0123456789";
    struct token *token = &p->lexer.token;
    p->lexer.at++;
    const char *part = input_take_word(p);
    token->kind = TOKEN_FRACTION;
    token->text = arena_printf(p->arena, "%s.%s", whole, part);
    if (whole[strspn(whole, digits)] || part[strspn(part, digits)])
        parser_fail(p, token->where, NULL, "`%s` is not a number", token->text);
}

/* The nanoseconds that a suffix stands for, or 0. */
static uint64_t unit_of(const char *suffix)
{
    static const struct {
        const char *suffix;
        uint64_t nanoseconds;
    } units[] = {
        { "ns", 1 },          { "us", 1000 },         { "ms", 1000000 },      { "s", 1000000000 },
        { "m", 60000000000 }, { "h", 3600000000000 }, { "d", 86400000000000 }
    };
    for (size_t i = 0; i < ARRAY_LENGTH(units); i++)
        if (same_string(suffix, units[i].suffix))
            return units[i].nanoseconds;
    return 0;
}

/* Decimal, octal or hex, with C's suffixes and bpftrace's underscores, exponents and units of time.
 */
static void take_number(struct parser *p, bool is_position)
{
    struct token *token = &p->lexer.token;
    char *digits = arena_strdup(p->arena, input_take_word(p)), *end = digits;
    if (!is_position && *p->lexer.at == '.' && isdigit((unsigned char)p->lexer.at[1])) {
        take_fraction(p, digits);
        return;
    }
    for (const char *c = digits; *c; c++)
        if (*c != '_')
            *end++ = *c;
    *end = '\0';

    errno = 0;
    token->number = strtoull(digits, &end, 0);
    bool overflows = errno == ERANGE;
    if ((*end == 'e' || *end == 'E') && isdigit((unsigned char)end[1]))
        for (unsigned long power = strtoul(end + 1, &end, 10); power && token->number && !overflows;
             power--)
            overflows = __builtin_mul_overflow(token->number, 10, &token->number);
    if (unit_of(end))
        overflows |= __builtin_mul_overflow(token->number, unit_of(end), &token->number);
    else if (end[strspn(end, "uUlL")])
        parser_fail(p, token->where, NULL, "`%s` is not a number", digits);
    if (overflows)
        parser_fail(p, token->where, NULL, "`%s` does not fit 64 bits", digits);
    token->text = digits;
}

static char take_escape(struct parser *p)
{
    static const char names[] = "ntr\\\"'abfve", meanings[] = "\n\t\r\\\"'\a\b\f\v\033";
    struct location where = input_here(p);
    const char *name = *p->lexer.at ? strchr(names, *p->lexer.at) : NULL;
    if (name) {
        p->lexer.at++;
        return meanings[name - names];
    }
    int base = 8;
    size_t most_digits = 3;
    if (*p->lexer.at == 'x') {
        p->lexer.at++;
        base = 16;
        most_digits = 2;
    }
    char *digits = arena_strndup(p->arena, p->lexer.at, strnlen(p->lexer.at, most_digits));
    char *end = digits;
    long code = isxdigit((unsigned char)*digits) ? strtol(digits, &end, base) : 0;
    if (end == digits || code > 255)
        parser_fail(p, where, "the escapes are C's, from \\x00 to \\xff; write a backslash as \\\\",
                    "this escape stands for no character");
    p->lexer.at += end - digits;
    return (char)code;
}

static void take_string(struct parser *p)
{
    struct text value = { .arena = p->arena };
    for (p->lexer.at++; *p->lexer.at != '"';) {
        if (!*p->lexer.at || *p->lexer.at == '\n' || *p->lexer.at == '\r')
            parser_fail(p, p->lexer.token.where, "close it with \" on the same line",
                        "this string does not end");
        char c = *p->lexer.at++;
        if (c == '\\')
            c = take_escape(p);
        text_append(&value, &c, 1);
    }
    p->lexer.at++;
    p->lexer.token.text = text_string(&value);
}

static void take_symbol(struct parser *p)
{
    static const char *const long_symbols[] = { "<<=", ">>=", "->", "++", "--", "<<", ">>", "<=",
                                                ">=",  "==",  "!=", "&&", "||", "+=", "-=", "*=",
                                                "/=",  "%=",  "&=", "|=", "^=", ".." };
    size_t length = strchr("+-*/%&|^~!<>=?:;,.()[]{}", *p->lexer.at) ? 1 : 0;
    for (size_t i = 0; i < ARRAY_LENGTH(long_symbols) && length == 1; i++)
        if (starts_with(p->lexer.at, long_symbols[i]))
            length = strlen(long_symbols[i]);

    if (starts_with(p->lexer.at, "\xe2\x80") || starts_with(p->lexer.at, "\xc2\xa0"))
        parser_fail(p, input_here(p), "retype it as a plain \", - or space",
                    "this is a typographic quote, dash or space");
    if (!length && isprint((unsigned char)*p->lexer.at))
        parser_fail(p, input_here(p), *p->lexer.at == '\'' ? "strings take double quotes" : NULL,
                    "`%c` has no meaning here", *p->lexer.at);
    if (!length)
        parser_fail(p, input_here(p), NULL, "the byte 0x%02x has no meaning here",
                    (unsigned char)*p->lexer.at);
    p->lexer.token.text = arena_strndup(p->arena, p->lexer.at, length);
    p->lexer.at += length;
}

static void take_dollar(struct parser *p)
{
    struct token *token = &p->lexer.token;
    p->lexer.at++;
    bool is_count = *p->lexer.at == '#';
    if (is_count)
        p->lexer.at++;
    token->text = is_count ? "#" : input_take_word(p);
    if (!*token->text)
        parser_fail(p, token->where,
                    "quote the one-liner with ', so that the shell leaves it alone",
                    "a name must follow `$`");
    char *end;
    bool is_position = isdigit((unsigned char)*token->text);
    token->kind = is_count || is_position ? TOKEN_PARAMETER : TOKEN_VARIABLE;
    token->number = strtoull(token->text, &end, 10);
    if (is_position && (*end || !token->number))
        parser_fail(p, token->where, "the program's arguments are $1, $2 and so on",
                    "`$%s` is not a variable's name", token->text);
}

static void take_token(struct parser *p)
{
    struct lexer *lexer = &p->lexer;
    struct token *token = &lexer->token;
    bool follows_dot = token->kind == TOKEN_SYMBOL && same_string(token->text, ".");
    skip_blanks(p);
    *token = (struct token){ .text = "", .start = lexer->at, .where = input_here(p) };
    char c = *lexer->at;
    if (isdigit((unsigned char)c)) {
        token->kind = TOKEN_NUMBER;
        take_number(p, follows_dot);
    } else if (c == '"') {
        token->kind = TOKEN_STRING;
        take_string(p);
    } else if (c == '$') {
        take_dollar(p);
    } else if (c == '@') {
        token->kind = TOKEN_MAP;
        lexer->at++;
        token->text = input_take_word(p);
    } else if (is_word_character(c)) {
        token->kind = TOKEN_NAME;
        token->text = input_take_word(p);
    } else if (c) {
        token->kind = TOKEN_SYMBOL;
        take_symbol(p);
    } else if (lexer->open_conditions) {
        parser_fail(p, lexer->last_condition, "end it with #endif", "this condition does not end");
    }
}

/* Whether the token at hand is all that a macro stands for. */
static bool is_whole_macro(const struct lexer *lexer)
{
    if (!lexer->expansion || lexer->token.start != lexer->expansion->macro->body)
        return false;
    const char *rest = lexer->at + strspn(lexer->at, " \t");
    return !*rest || starts_with(rest, "//") || starts_with(rest, "/*");
}

void lexer_advance(struct parser *p)
{
    enum { MOST_TOKENS = 100000 };
    struct lexer *lexer = &p->lexer;
    do
        take_token(p);
    while (lexer->token.kind == TOKEN_NAME && preprocessor_expand(p));
    if (++p->tokens > MOST_TOKENS)
        parser_fail(p, lexer->token.where, "write it in Lua, where a loop can declare probes",
                    "a one-liner can have at most %d tokens", MOST_TOKENS);

    if (is_whole_macro(lexer))
        lexer->token.macro = lexer->expansion->macro->name;
}

bool lexer_at_spec(const struct parser *p)
{
    if (p->lexer.token.kind != TOKEN_NAME)
        return false;
    const struct probe_type *type = probe_type_named(p->lexer.token.text);
    if (*p->lexer.at == ':' || !type || !type->stands_alone)
        return *p->lexer.at == ':';
    /* One of ply's maps may be called `end`. */
    return same_string(type->name, p->lexer.token.text) ||
           p->lexer.at[strspn(p->lexer.at, " \t")] != '[';
}

/* The provider of a probe in a file still needs the quotes around a comma or a colon. */
static void take_spec_character(struct parser *p, struct text *spec, bool is_in_file)
{
    struct lexer *lexer = &p->lexer;
    if (*lexer->at == '"') {
        take_string(p);
        if (is_in_file && strpbrk(lexer->token.text, ",:") && spec->bytes[spec->length - 1] == ':')
            text_printf(spec, "\"%s\"", spec_unquote(arena_strdup(p->arena, lexer->token.text)));
        else
            text_add(spec, lexer->token.text);
    } else if (*lexer->at == '$' && isdigit((unsigned char)lexer->at[1])) {
        struct location where = input_here(p);
        char *end;
        uint64_t position = strtoull(lexer->at + 1, &end, 10);
        const char *argument = syntax_argument(p->arguments, position);
        if (!argument)
            parser_fail(p, where, "give it after the program", "this probe needs the argument %.*s",
                        (int)(end - lexer->at), lexer->at);
        text_add(spec, argument);
        lexer->at = end;
    } else {
        text_append(spec, lexer->at++, 1);
    }
}

/* The length of a kernel's `fs/open.c:12`, or of `f+0x9/0x40 [module]` from an oops. Else 0. */
static size_t measure_kernel_place(const char *start)
{
    const char *at = start;
    while (is_word_character(*at) || (*at && strchr("./-", *at)))
        at++;
    if (at - start > 2 && at[-2] == '.' && *at == ':' && isdigit((unsigned char)at[1]))
        return (size_t)(at - start);
    int length = 0, with_module = 0;
    if (!memchr(start, '/', (size_t)(at - start)))
        sscanf(at, "+0x%*[0-9a-f]/0x%*[0-9a-f]%n [%*[a-zA-Z0-9_ ]]%n", &length, &with_module);
    return length ? (size_t)(at - start + (with_module ? with_module : length)) : 0;
}

/* A slash may be in a file's path, in a frame, or in ply's group/event. Any other slash opens a
 * predicate. */
const char *lexer_take_spec(struct parser *p)
{
    struct lexer *lexer = &p->lexer;
    const struct probe_type *type = probe_type_named(lexer->token.text);
    bool takes_path = type && type->takes_path, takes_group = type && type->takes_group;
    struct text spec = { .arena = p->arena };
    text_add(&spec, lexer->token.text);
    for (int separators = 0; !isspace((unsigned char)*lexer->at) && !strchr(",{", *lexer->at);) {
        bool is_slash = *lexer->at == '/';
        bool allows_slash = separators == 1 && (takes_path || takes_group);
        if (is_slash && !allows_slash)
            break;
        if (*lexer->at == ':' || (is_slash && !takes_path))
            separators++;
        take_spec_character(p, &spec, takes_path);
        if (separators == 1 && spec.bytes[spec.length - 1] == ':' && !takes_path && !takes_group) {
            size_t length = measure_kernel_place(lexer->at);
            text_append(&spec, lexer->at, length);
            lexer->at += length;
        }
        if (separators == 2 && takes_path && type->id != PROBE_USDT) {
            for (const char *end = spec_function_end(lexer->at); lexer->at < end;)
                take_spec_character(p, &spec, true);
            break;
        }
    }
    lexer_advance(p);
    return spec.bytes;
}

bool lexer_at_predicate_end(struct parser *p)
{
    struct lexer before = p->lexer;
    skip_blanks(p);
    bool is_end = *p->lexer.at == '{' || !*p->lexer.at;
    p->lexer = before;
    return is_end;
}
