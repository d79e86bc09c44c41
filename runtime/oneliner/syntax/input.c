/* The text being read, and the program's arguments: what the lexer and the preprocessor share. */
#include "runtime/oneliner/syntax/parser.h"

void parser_fail(struct parser *p, struct location where, const char *hint, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    error_set(p->error, KL_FAULT_MISTAKE, where, format, args);
    va_end(args);
    if (hint)
        error_hint(p->error, "%s", hint);
    longjmp(p->failed, 1);
}

struct location input_here(const struct parser *p)
{
    if (p->lexer.expansion)
        return p->lexer.expansion->where;
    return (struct location){ p->file, p->lexer.line,
                              (int)(p->lexer.at - p->lexer.line_start) + 1 };
}

void input_skip_to(struct parser *p, const char *end)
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

const char *input_take_word(struct parser *p)
{
    const char *start = p->lexer.at;
    while (is_word_character(*p->lexer.at))
        p->lexer.at++;
    return arena_strndup(p->arena, start, (size_t)(p->lexer.at - start));
}

const char *syntax_argument(char *const *arguments, uint64_t position)
{
    for (; arguments && *arguments && position > 1; position--)
        arguments++;
    return arguments && position ? *arguments : NULL;
}

bool syntax_names_option(const char *argument, const char *name, const char **value)
{
    const char *word = argument + (starts_with(argument, "--") ? strlen("--") : 0);
    if (!starts_with(word, name))
        return false;
    const char *rest = word + strlen(name);
    if (*rest != '=' && (*rest || word == argument))
        return false;
    *value = *rest ? rest + 1 : NULL;
    return true;
}
