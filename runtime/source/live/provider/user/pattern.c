#include "runtime/source/live/provider/user/pattern.h"

#include "plugin/symbols/user_file.h"
#include "runtime/base/text.h"

#include <ctype.h>
#include <fnmatch.h>

/* Spellings */

static const struct suffix {
    const char *word;
    enum symbol_role role;
} suffixes[] = {
    { ".cold", ROLE_COLD },         { ".part", ROLE_PART },         { ".isra", ROLE_CLONE },
    { ".constprop", ROLE_CLONE },   { ".specialized", ROLE_CLONE }, { ".llvm", ROLE_FUNCTION },
    { ".lto_priv", ROLE_FUNCTION }, { ".__uniq", ROLE_FUNCTION },
};

/* Gives where the suffixes start. Of several, as in `f.part.0.cold`, the highest role holds. */
static const char *find_suffix(const char *symbol, bool is_go, enum symbol_role *role)
{
    const char *first = NULL;
    *role = ROLE_FUNCTION;
    for (const char *dot = symbol; !is_go && *dot && (dot = strchr(dot + 1, '.'));) {
        for (const struct suffix *each = suffixes; each < suffixes + ARRAY_LENGTH(suffixes);
             each++) {
            size_t length = strlen(each->word);
            if (!starts_with(dot, each->word) || (dot[length] && dot[length] != '.'))
                continue;
            first = first ? first : dot;
            *role = each->role > *role ? each->role : *role;
        }
    }
    return first ? first : symbol + strlen(symbol);
}

enum symbol_role symbol_role(const char *symbol, bool is_go)
{
    enum symbol_role role;
    find_suffix(symbol, is_go, &role);
    return role;
}

struct spellings spellings_of(struct arena *arena, const char *symbol, bool is_go)
{
    struct spellings spellings = { .symbol = symbol, .base = symbol };
    spellings.suffix = find_suffix(symbol, is_go, &spellings.role);
    if (*spellings.suffix)
        spellings.base = arena_strndup(arena, symbol, (size_t)(spellings.suffix - symbol));
    spellings.shown = demangle(arena, spellings.base);
    return spellings;
}

const char *spellings_detail(struct arena *arena, struct spellings *spellings)
{
    if (!spellings->detailed)
        spellings->detailed = demangle_in_full(arena, spellings->base);
    return spellings->detailed;
}

/* Patterns */

/* As in Go's `main.(*T).Method`, or in `f(char*)`. */
static bool is_star_of_pointer(const char *start, const char *star)
{
    const char *before = star, *after = star + strspn(star, "*");
    while (before > start && (before[-1] == '*' || before[-1] == ' '))
        before--;
    if (before == start)
        return false;
    if (before - start >= 2 && starts_with(before - 2, ".("))
        return star == before && (is_word_character(star[1]) || star[1] == '*');
    bool is_in_list = strcspn(start, "(<") < (size_t)(star - start) && !strstr(start, ".(");
    return is_in_list && (is_word_character(before[-1]) || before[-1] == '>') && *after &&
           strchr(")>,&", *after);
}

/* As in `operator[]`, `f[abi:cxx11]`, Rust's `<[T]>` or Go's `F[...]`. */
static bool is_bracket_of_name(const char *start, const char *bracket)
{
    static const char *const contents[] = { "]", "abi:", "...", "go." };
    for (size_t i = 0; i < ARRAY_LENGTH(contents); i++)
        if (starts_with(bracket + 1, contents[i]))
            return true;
    return bracket > start && strchr("<&( ", bracket[-1]);
}

static const char *glob_of(struct arena *arena, const char *text)
{
    struct text glob = { .arena = arena };
    bool has_any = false;
    for (const char *at = text; *at; at++) {
        if ((*at == '*' && is_star_of_pointer(text, at)) ||
            (*at == '[' && is_bracket_of_name(text, at)))
            text_add(&glob, "\\");
        else if (*at == '\\' && at[1])
            text_append(&glob, at++, 1);
        else
            has_any |= strchr("*?[", *at) != NULL;
        text_append(&glob, at, 1);
    }
    return has_any || strchr(text, '\\') ? glob.bytes : NULL;
}

/* A folded stack escapes semicolons, and marks an inlined call. */
static const char *unfold(struct arena *arena, const char *text)
{
    char *plain = arena_strdup(arena, text), *to = plain;
    for (const char *at = text; *at && (at == text || !same_string(at, "_[i]")); at++) {
        bool is_semicolon = starts_with(at, "\\x3b");
        *to++ = (char)(is_semicolon ? ';' : *at);
        at += is_semicolon ? strlen("x3b") : 0;
    }
    *to = '\0';
    return plain;
}

struct pattern pattern_parse(struct arena *arena, const char *text)
{
    struct pattern pattern = { .is_demangled = starts_with(text, "cpp:") && text[4] != ':' };
    pattern.text = unfold(arena, pattern.is_demangled ? text + strlen("cpp:") : text);
    pattern.glob = glob_of(arena, pattern.text);
    const char *end = pattern.text;
    while (is_word_character(*end))
        end++;
    pattern.is_identifier = !*end;
    pattern.needs_details = strpbrk(pattern.text, "([") || strstr(pattern.text, "::h");
    return pattern;
}

bool pattern_may_match(const struct pattern *pattern, const char *symbol)
{
    return !pattern->is_identifier || strstr(symbol, pattern->text);
}

/* NULL if the bracket at `at` is not closed. */
static const char *skip_group(const char *at, char closer)
{
    char opener = *at;
    for (size_t depth = 0; *at; at++) {
        if (*at == opener)
            depth++;
        else if (*at == closer && at[-1] != '-' && !--depth)
            return at + 1;
    }
    return NULL;
}

/* Gives what follows a part of the name that the user has left out, or NULL. */
static const char *skip_optional(const char *name, const char *wanted)
{
    static const char anonymous[] = "(anonymous namespace)::";
    if (starts_with(name, anonymous) && !starts_with(wanted, anonymous))
        return name + strlen(anonymous);
    if (starts_with(name, "::<") && !starts_with(name, "::<impl ") && !starts_with(wanted, "::<"))
        return *wanted == '<' ? name + 2 : skip_group(name + 2, '>');
    if (*name == *wanted || starts_with(name, "<=>") || starts_with(name, "[]"))
        return NULL;
    if (*name == '<' || *name == '[')
        return skip_group(name, *name == '<' ? '>' : ']');
    return NULL;
}

static bool is_loosely(const char *name, const char *wanted)
{
    for (char last = '\0';;) {
        name += strspn(name, " \"");
        wanted += strspn(wanted, " ");
        const char *after = skip_optional(name, wanted);
        if (after) {
            name = after;
            continue;
        }
        if (!*wanted || *name != *wanted)
            return !*wanted && (!*name || (last == ')' && !strpbrk(name, ":(.")));
        last = *wanted++;
        name++;
    }
}

/* Rust's `<a::T>::f` and `<a::T as Trait>::f` are both called as `a::T::f`. NULL for other names.
 */
static const char *as_rust_path(struct arena *arena, const char *name)
{
    const char *end = *name == '<' ? skip_group(name, '>') : NULL;
    if (!end)
        return NULL;
    const char *trait = strstr(name, " as ");
    const char *type_end = trait && trait < end ? trait : end - 1;
    return arena_printf(arena, "%.*s%s", (int)(type_end - name - 1), name + 1, end);
}

enum grade pattern_grade_name(struct arena *arena, const struct pattern *pattern, const char *name)
{
    if (same_string(name, pattern->text))
        return EXACT_MATCH;
    const char *path = as_rust_path(arena, name);
    if (is_loosely(name, pattern->text) || (path && is_loosely(path, pattern->text)))
        return LOOSE_MATCH;
    if (pattern->glob &&
        (!fnmatch(pattern->glob, name, 0) || (path && !fnmatch(pattern->glob, path, 0))))
        return WILDCARD_MATCH;
    return NO_MATCH;
}

enum grade pattern_grade(struct arena *arena, const struct pattern *pattern,
                         struct spellings *spellings)
{
    enum grade grade = pattern_grade_name(arena, pattern, spellings->shown);
    if (same_string(spellings->base, pattern->text))
        return EXACT_MATCH;
    if (!pattern->needs_details || spellings->shown == spellings->base)
        return grade;
    enum grade detailed = pattern_grade_name(arena, pattern, spellings_detail(arena, spellings));
    /* A wildcard such as `*[ab]*` is not meant to find the types of parameters. */
    if (detailed == WILDCARD_MATCH && !strchr(pattern->text, '('))
        return grade;
    return detailed > grade ? detailed : grade;
}
