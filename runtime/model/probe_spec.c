#include "runtime/model/probe_spec.h"

#include "runtime/base/text.h"
#include "runtime/model/probe_type.h"

#include <ctype.h>

#define BLANKS " \t\r\n"

static bool is_at_word(const char *at, const char *word)
{
    return starts_with(at, word) && !is_word_character(at[strlen(word)]);
}

static bool follows(const char *start, const char *at, const char *text)
{
    return (size_t)(at - start) >= strlen(text) && starts_with(at - strlen(text), text);
}

static const char *skip_quoted(const char *at)
{
    for (at++; *at && *at != '"' && *at != '\n'; at++)
        if (*at == '\\' && at[1])
            at++;
    return *at == '"' ? at + 1 : at;
}

/* Gives `at` unless C++'s `operator<` or the like starts there. */
static const char *skip_operator(const char *start, const char *at)
{
    if (!is_at_word(at, "operator") || (at > start && is_word_character(at[-1])))
        return at;
    const char *symbol = at + strlen("operator");
    if (starts_with(symbol, "()") || starts_with(symbol, "[]"))
        return symbol + 2;
    if (*symbol == ',' || *symbol == '/')
        return symbol + (symbol[1] == '=' ? 2 : 1);
    return symbol + strspn(symbol, "<>=!+-*%&|^~");
}

/* As in `f::{lambda()#1}`, `f::{{closure}}` and `interface {}`. Any other brace opens a block. */
static bool is_brace_of_name(const char *start, const char *at)
{
    return follows(start, at, "::") || follows(start, at, "::{") ||
           follows(start, at, "interface ") || follows(start, at, "struct ");
}

/* NULL if the bracket is not closed, as in `vector<*`. */
static const char *skip_brackets(const char *start, const char *at)
{
    static const char openers[] = "(<[{", closers[] = ")>]}";
    char expected[256];
    size_t depth = 0;
    while (*at && *at != '\n' && !starts_with(at, " /")) {
        const char *after = starts_with(at, "->") ? at + 2 : skip_operator(start, at);
        if (after > at) {
            at = after;
            continue;
        }
        const char *opener = strchr(openers, *at);
        if (opener && (depth == sizeof expected || (*at == '{' && !is_brace_of_name(start, at))))
            return NULL;
        if (opener)
            expected[depth++] = closers[opener - openers];
        else if (strchr(closers, *at) && (!depth || *at != expected[--depth]))
            return NULL;
        at++;
        if (!depth)
            return at;
    }
    return NULL;
}

/* Past a quoted part, an operator's name, a pair of brackets, or else one character. */
static const char *skip_piece(const char *start, const char *at)
{
    if (*at == '"')
        return skip_quoted(at);
    const char *after = strchr("(<[{", *at) ? skip_brackets(start, at) : skip_operator(start, at);
    return after && after > at ? after : at + 1;
}

/* As in `operator new` and `size() const`. The next word may also be `if`, or the start of another
 * probe whose comma is missing. */
static bool is_blank_of_name(const char *start, const char *at)
{
    const char *end = at + 1;
    if (*at != ' ' || at == start || is_at_word(end, "if"))
        return false;
    while (is_word_character(*end))
        end++;
    if (end == at + 1)
        return *end && strchr("&<[", *end);
    return *end != ':' || end[1] == ':';
}

static const char *skip_to_slash(const char *start, const char *at)
{
    while (*at && *at != ',' && *at != '/') {
        if (isspace((unsigned char)*at) && !is_blank_of_name(start, at))
            break;
        if (*at == '{' && !is_brace_of_name(start, at))
            break;
        at = skip_piece(start, at);
    }
    return at;
}

/* Whether what is at `at` can come after a spec: another one, a predicate or a block. */
static bool can_follow_spec(const char *at)
{
    at += strspn(at, BLANKS);
    if (*at != '/')
        return !*at || *at == ',' || *at == '{' || is_at_word(at, "if");
    at += 1 + strspn(at + 1, BLANKS);
    return *at && *at != '{';
}

/* The slash of Go's `net/http.Get` looks like that of `f/pid == 1/`. A package's path ends in a
 * part with a dot or a wildcard, and leaves no predicate half open. */
const char *spec_function_end(const char *name)
{
    const char *end = skip_to_slash(name, name);
    for (const char *at = end; *at == '/' && (is_word_character(at[1]) || at[1] == '*');) {
        const char *part = at + 1;
        at = skip_to_slash(name, part);
        size_t length = (size_t)(at - part);
        if (starts_with(part, "args.") || strcspn(part, "=!&|\"") < length)
            break;
        if (strcspn(part, ".*") < length && can_follow_spec(at))
            end = at;
    }
    return end;
}

static char *cut_at(char **rest, size_t length)
{
    char *first = *rest;
    *rest = first[length] ? first + length + 1 : NULL;
    first[length] = '\0';
    return first;
}

char *spec_list_next(char **rest)
{
    if (!*rest)
        return NULL;
    const char *start = *rest + strspn(*rest, BLANKS), *at = start;
    const struct probe_type *type = probe_type_of_spec(start);
    while (*at && *at != ',')
        at = type && type->takes_path ? skip_piece(start, at) : at + 1;
    return cut_at(rest, (size_t)(at - *rest));
}

char *spec_next_part(char **rest)
{
    if (!*rest)
        return NULL;
    const char *at = *rest;
    while (*at && *at != ':')
        at = *at == '"' ? skip_quoted(at) : at + 1;
    return spec_unquote(cut_at(rest, (size_t)(at - *rest)));
}

char *spec_unquote(char *text)
{
    char *to = text;
    for (const char *from = text; *from; from++)
        if (*from != '"')
            *to++ = *from;
    *to = '\0';
    return text;
}
