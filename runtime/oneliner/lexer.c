#include "runtime/oneliner/translator.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static struct location here(const struct translator *t)
{
    return (struct location){ t->request->file, t->line, (int)(t->at - t->line_start) + 1 };
}

static void skip_character(struct translator *t)
{
    char c = *t->at++;
    if (c == '\n' || (c == '\r' && *t->at != '\n')) {
        t->line++;
        t->line_start = t->at;
    }
}

static void skip_blanks(struct translator *t)
{
    for (;;) {
        if (isspace((unsigned char)*t->at)) {
            skip_character(t);
        } else if (starts_with(t->at, "//") || starts_with(t->at, "# ")) {
            t->at += strcspn(t->at, "\r\n");
        } else if (starts_with(t->at, "/*")) {
            const char *end = strstr(t->at + 2, "*/");
            if (!end)
                translator_fail(t, here(t), "close it with */", "this comment does not end");
            while (t->at < end + 2)
                skip_character(t);
        } else {
            return;
        }
    }
}

static const char *take_word(struct translator *t)
{
    const char *start = t->at;
    while (is_word_character(*t->at))
        t->at++;
    return arena_strndup(t->arena, start, (size_t)(t->at - start));
}

/* Decimal, octal or hex, with C's suffixes and bpftrace's underscores and exponents. */
static void take_number(struct translator *t)
{
    struct token *token = &t->token;
    char *digits = arena_strdup(t->arena, take_word(t)), *end = digits;
    if (*t->at == '.' && isdigit((unsigned char)t->at[1]))
        translator_fail(t, token->where, "scale it to a whole number", "a one-liner has no floats");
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
        translator_fail(t, token->where, NULL, "`%s` is not a number", digits);
    if (overflows)
        translator_fail(t, token->where, NULL, "`%s` does not fit 64 bits", digits);
    token->text = digits;
}

static char take_escape(struct translator *t)
{
    static const char names[] = "ntr\\\"'abfve", meanings[] = "\n\t\r\\\"'\a\b\f\v\033";
    struct location where = here(t);
    const char *name = *t->at ? strchr(names, *t->at) : NULL;
    if (name) {
        t->at++;
        return meanings[name - names];
    }
    bool is_hex = *t->at == 'x';
    char *end,
        *digits = arena_strndup(t->arena, t->at + is_hex, strnlen(t->at + is_hex, is_hex ? 2 : 3));
    long code = isxdigit((unsigned char)*digits) ? strtol(digits, &end, is_hex ? 16 : 8) : 0;
    if (code < 1 || code > 255)
        translator_fail(t, where,
                        "the escapes are C's, from \\x01 to \\xff; write a backslash as \\\\",
                        "this escape stands for no character");
    t->at += is_hex + (end - digits);
    return (char)code;
}

static void take_string(struct translator *t)
{
    struct text value = { .arena = t->arena };
    for (t->at++; *t->at != '"';) {
        if (!*t->at || *t->at == '\n')
            translator_fail(t, t->token.where, "close it with \" on the same line",
                            "this string does not end");
        char c = *t->at++;
        if (c == '\\')
            c = take_escape(t);
        text_append(&value, &c, 1);
    }
    t->at++;
    t->token.text = text_string(&value);
}

static void take_symbol(struct translator *t)
{
    static const char *const long_symbols[] = { "<<=", ">>=", "->", "++", "--", "<<", ">>",
                                                "<=",  ">=",  "==", "!=", "&&", "||", "+=",
                                                "-=",  "*=",  "/=", "%=", "&=", "|=", "^=" };
    size_t length = strchr("+-*/%&|^~!<>=?:;,.()[]{}", *t->at) != NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(long_symbols) && length == 1; i++)
        if (starts_with(t->at, long_symbols[i]))
            length = strlen(long_symbols[i]);

    if (starts_with(t->at, "\xe2\x80") || starts_with(t->at, "\xc2\xa0"))
        translator_fail(t, here(t), "retype it as a plain \", - or space",
                        "this is a typographic quote, dash or space");
    if (!length && isprint((unsigned char)*t->at))
        translator_fail(t, here(t), *t->at == '\'' ? "strings take double quotes" : NULL,
                        "`%c` has no meaning here", *t->at);
    if (!length)
        translator_fail(t, here(t), NULL, "the byte 0x%02x has no meaning here",
                        (unsigned char)*t->at);
    t->token.text = arena_strndup(t->arena, t->at, length);
    t->at += length;
}

void lexer_advance(struct translator *t)
{
    skip_blanks(t);
    struct token *token = &t->token;
    *token = (struct token){ .kind = TOKEN_END, .text = "", .start = t->at, .where = here(t) };
    char c = *t->at;
    if (isdigit((unsigned char)c)) {
        token->kind = TOKEN_NUMBER;
        take_number(t);
    } else if (c == '"') {
        token->kind = TOKEN_STRING;
        take_string(t);
    } else if (c == '@' || c == '$' || is_word_character(c)) {
        token->kind = c == '@' ? TOKEN_MAP : c == '$' ? TOKEN_VARIABLE : TOKEN_NAME;
        t->at += token->kind != TOKEN_NAME;
        token->text = take_word(t);
        if (c == '$' && !*token->text)
            translator_fail(t, token->where,
                            "quote the one-liner with ', so that the shell leaves it alone",
                            "a name must follow `$`");
    } else if (c) {
        token->kind = TOKEN_SYMBOL;
        take_symbol(t);
    }
}

bool lexer_at_probe(const struct translator *t)
{
    static const char *const whole[] = { "BEGIN", "END", "sample", NULL };
    return t->token.kind == TOKEN_NAME && (*t->at == ':' || is_listed(t->token.text, whole));
}

/* A slash may be in a file's path, or in ply's tracepoint:group/event. Any other opens a predicate.
 */
const char *lexer_take_probe(struct translator *t)
{
    static const char *const with_path[] = { "uprobe", "u", "uretprobe", "ur", "usdt", "U", NULL };
    const char *start = t->token.start;
    bool has_path = is_listed(t->token.text, with_path);
    bool takes_slash =
        has_path || same_string(t->token.text, "tracepoint") || same_string(t->token.text, "t");
    for (int separators = 0; *t->at && !isspace((unsigned char)*t->at) && !strchr(",{", *t->at);
         t->at++) {
        if (*t->at == '/' && !(takes_slash && separators == 1))
            break;
        separators += *t->at == ':' || (*t->at == '/' && !has_path);
    }
    const char *probe = arena_strndup(t->arena, start, (size_t)(t->at - start));
    lexer_advance(t);
    return probe;
}

bool lexer_at_predicate_end(struct translator *t)
{
    skip_blanks(t);
    return *t->at == '{' || !*t->at;
}
