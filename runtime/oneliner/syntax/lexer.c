#include "runtime/oneliner/syntax/parser.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

struct location lexer_here(const struct parser *p)
{
    if (p->lexer.expansion)
        return p->lexer.expansion->where;
    return (struct location){ p->file, p->lexer.line,
                              (int)(p->lexer.at - p->lexer.line_start) + 1 };
}

void lexer_skip_to(struct parser *p, const char *end)
{
    struct lexer *lexer = &p->lexer;
    while (lexer->at < end) {
        char c = *lexer->at++;
        if (!lexer->expansion && (c == '\n' || (c == '\r' && *lexer->at != '\n'))) {
            lexer->line++;
            lexer->line_start = lexer->at;
        }
    }
}

static void skip_blanks(struct parser *p)
{
    for (struct lexer *lexer = &p->lexer;;) {
        const char *at = lexer->at;
        if (!*at && lexer->expansion) {
            lexer->at = lexer->expansion->resume;
            lexer->expansion = lexer->expansion->outer;
        } else if (isspace((unsigned char)*at) || (lexer->expansion && *at == '\\')) {
            lexer_skip_to(p, at + 1);
        } else if (*at == '#' && preprocessor_take_directive(p)) {
            continue;
        } else if (starts_with(at, "//") || (*at == '#' && strchr(" \t\r\n#", at[1]))) {
            lexer->at += strcspn(at, "\r\n");
        } else if (starts_with(at, "/*")) {
            const char *end = strstr(at + 2, "*/");
            if (!end)
                parser_fail(p, lexer_here(p), "close it with */", "this comment does not end");
            lexer_skip_to(p, end + 2);
        } else {
            return;
        }
    }
}

const char *lexer_take_word(struct parser *p)
{
    const char *start = p->lexer.at;
    while (is_word_character(*p->lexer.at))
        p->lexer.at++;
    return arena_strndup(p->arena, start, (size_t)(p->lexer.at - start));
}

/* Decimal, octal or hex, with C's suffixes and bpftrace's underscores and exponents. */
static void take_number(struct parser *p, bool is_position)
{
    struct token *token = &p->lexer.token;
    char *digits = arena_strdup(p->arena, lexer_take_word(p)), *end = digits;
    if (!is_position && *p->lexer.at == '.' && isdigit((unsigned char)p->lexer.at[1]))
        parser_fail(p, token->where, "scale it to a whole number", "a one-liner has no floats");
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
    if (end[strspn(end, "uUlL")])
        parser_fail(p, token->where, NULL, "`%s` is not a number", digits);
    if (overflows)
        parser_fail(p, token->where, NULL, "`%s` does not fit 64 bits", digits);
    token->text = digits;
}

static char take_escape(struct parser *p)
{
    static const char names[] = "ntr\\\"'abfve", meanings[] = "\n\t\r\\\"'\a\b\f\v\033";
    struct location where = lexer_here(p);
    const char *name = *p->lexer.at ? strchr(names, *p->lexer.at) : NULL;
    if (name) {
        p->lexer.at++;
        return meanings[name - names];
    }
    bool is_hex = *p->lexer.at == 'x';
    char *end, *digits = arena_strndup(p->arena, p->lexer.at + is_hex,
                                       strnlen(p->lexer.at + is_hex, is_hex ? 2 : 3));
    long code = isxdigit((unsigned char)*digits) ? strtol(digits, &end, is_hex ? 16 : 8) : 0;
    if (code < 1 || code > 255)
        parser_fail(p, where, "the escapes are C's, from \\x01 to \\xff; write a backslash as \\\\",
                    "this escape stands for no character");
    p->lexer.at += is_hex + (end - digits);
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
    static const char *const long_symbols[] = { "<<=", ">>=", "->", "++", "--", "<<", ">>",
                                                "<=",  ">=",  "==", "!=", "&&", "||", "+=",
                                                "-=",  "*=",  "/=", "%=", "&=", "|=", "^=" };
    size_t length = strchr("+-*/%&|^~!<>=?:;,.()[]{}", *p->lexer.at) != NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(long_symbols) && length == 1; i++)
        if (starts_with(p->lexer.at, long_symbols[i]))
            length = strlen(long_symbols[i]);

    if (starts_with(p->lexer.at, "\xe2\x80") || starts_with(p->lexer.at, "\xc2\xa0"))
        parser_fail(p, lexer_here(p), "retype it as a plain \", - or space",
                    "this is a typographic quote, dash or space");
    if (!length && isprint((unsigned char)*p->lexer.at))
        parser_fail(p, lexer_here(p), *p->lexer.at == '\'' ? "strings take double quotes" : NULL,
                    "`%c` has no meaning here", *p->lexer.at);
    if (!length)
        parser_fail(p, lexer_here(p), NULL, "the byte 0x%02x has no meaning here",
                    (unsigned char)*p->lexer.at);
    p->lexer.token.text = arena_strndup(p->arena, p->lexer.at, length);
    p->lexer.at += length;
}

static void take_dollar(struct parser *p)
{
    struct token *token = &p->lexer.token;
    bool is_count = *++p->lexer.at == '#';
    p->lexer.at += is_count;
    token->text = is_count ? "#" : lexer_take_word(p);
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
    bool follows_dot = parser_is_at(p, ".");
    skip_blanks(p);
    *token = (struct token){ .text = "", .start = lexer->at, .where = lexer_here(p) };
    char c = *lexer->at;
    if (isdigit((unsigned char)c)) {
        token->kind = TOKEN_NUMBER;
        take_number(p, follows_dot);
    } else if (c == '"') {
        token->kind = TOKEN_STRING;
        take_string(p);
    } else if (c == '$') {
        take_dollar(p);
    } else if (c == '@' || is_word_character(c)) {
        token->kind = c == '@' ? TOKEN_MAP : TOKEN_NAME;
        lexer->at += c == '@';
        token->text = lexer_take_word(p);
    } else if (c) {
        token->kind = TOKEN_SYMBOL;
        take_symbol(p);
    } else if (lexer->open_conditions) {
        parser_fail(p, lexer->last_condition, "end it with #endif", "this condition does not end");
    }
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
                    "a one-liner can have at most %d words and signs", MOST_TOKENS);

    const struct macro *macro = lexer->expansion ? lexer->expansion->macro : NULL;
    const char *rest = lexer->at + (macro ? strspn(lexer->at, " \t") : 0);
    if (macro && lexer->token.start == macro->body &&
        (!*rest || starts_with(rest, "//") || starts_with(rest, "/*")))
        lexer->token.macro = macro->name;
}

bool lexer_at_probe(const struct parser *p)
{
    static const char *const whole[] = { "BEGIN", "END", "sample", NULL };
    return p->lexer.token.kind == TOKEN_NAME &&
           (*p->lexer.at == ':' || is_listed(p->lexer.token.text, whole));
}

static void take_probe_character(struct parser *p, struct text *probe)
{
    struct lexer *lexer = &p->lexer;
    if (*lexer->at == '"') {
        take_string(p);
        text_add(probe, lexer->token.text);
    } else if (*lexer->at == '$' && isdigit((unsigned char)lexer->at[1])) {
        struct location where = lexer_here(p);
        char *end;
        uint64_t position = strtoull(lexer->at + 1, &end, 10);
        const char *argument = syntax_argument(p->arguments, position);
        if (!argument)
            parser_fail(p, where, "give it after the program", "this probe needs the argument %.*s",
                        (int)(end - lexer->at), lexer->at);
        text_add(probe, argument);
        lexer->at = end;
    } else {
        text_append(probe, lexer->at++, 1);
    }
}

/* A slash may be in a file's path, or in ply's group/event. Any other opens a predicate. */
const char *lexer_take_probe(struct parser *p)
{
    static const char *const with_path[] = { "uprobe", "u", "uretprobe", "ur", "usdt", "U", NULL };
    struct lexer *lexer = &p->lexer;
    struct text probe = { .arena = p->arena };
    const char *type = lexer->token.text;
    bool has_path = is_listed(type, with_path);
    bool takes_slash = has_path || same_string(type, "tracepoint") || same_string(type, "t");
    text_add(&probe, type);
    for (int separators = 0; !isspace((unsigned char)*lexer->at) && !strchr(",{", *lexer->at);) {
        if (*lexer->at == '/' && !(takes_slash && separators == 1))
            break;
        separators += *lexer->at == ':' || (*lexer->at == '/' && !has_path);
        take_probe_character(p, &probe);
    }
    lexer_advance(p);
    return probe.bytes;
}

bool lexer_at_predicate_end(struct parser *p)
{
    struct lexer before = p->lexer;
    skip_blanks(p);
    bool is_end = *p->lexer.at == '{' || !*p->lexer.at;
    p->lexer = before;
    return is_end;
}
