/* The part of C's preprocessor that scripts use. Types come from BTF, so headers are not read. */
#include "runtime/oneliner/syntax/parser.h"

#include <ctype.h>
#include <stdlib.h>

/* A few lines of macros that name each other can stand for more text than fits in memory. */
enum { MOST_WORK = 20000000 };

static _Noreturn void refuse_size(struct parser *p)
{
    parser_fail(p, input_here(p), "use fewer, and keep values in $variables",
                "these macros stand for too much text");
}

static const struct macro *find_macro(struct parser *p, const char *name)
{
    const struct macro *macro = p->lexer.macros;
    for (; macro && !same_string(macro->name, name); macro = macro->earlier)
        p->macro_work++;
    if (p->macro_work > MOST_WORK)
        refuse_size(p);
    return macro && macro->body ? macro : NULL;
}

static const char *skip_literal(const char *quote)
{
    const char *at = quote + 1;
    while (*at && *at != '"')
        at += *at == '\\' && at[1] ? 2 : 1;
    return *at ? at + 1 : at;
}

/* At the `(` after a macro's name. Gives the text of each argument. */
static const char **take_arguments(struct parser *p, const struct macro *macro)
{
    VEC(const char *) arguments = { 0 };
    struct location where = p->lexer.token.where;
    const char *at = p->lexer.at + 1, *start = at;
    for (int depth = 1; depth > 0; at = *at == '"' ? skip_literal(at) : at + 1) {
        if (!*at)
            parser_fail(p, where, "close it with )", "this call of `%s` does not end", macro->name);
        depth += (*at == '(') - (*at == ')');
        if (depth == 0 || (depth == 1 && *at == ',')) {
            start += strspn(start, " \t");
            if (at > start || depth || arguments.count)
                vec_push(p->arena, &arguments,
                         arena_strndup(p->arena, start, (size_t)(at - start)));
            start = at + 1;
        }
    }
    input_skip_to(p, at);
    size_t wanted = 0;
    while (macro->parameters[wanted])
        wanted++;
    if (arguments.count != wanted)
        parser_fail(p, where, NULL, "`%s` takes %s, and gets %zu", macro->name,
                    count_with_noun(p->arena, wanted, "argument"), arguments.count);
    return arguments.items;
}

/* The body, with the arguments in place of the parameters, and with what `##` joins as one word. */
static const char *fill_in(struct parser *p, const struct macro *macro, const char **arguments)
{
    struct text filled = { .arena = p->arena };
    for (const char *at = macro->body, *end; *at; at = end) {
        const char *paste = at + strspn(at, " \t");
        if (starts_with(paste, "##")) {
            end = paste + strlen("##") + strspn(paste + strlen("##"), " \t");
            continue;
        }
        end = *at == '"' ? skip_literal(at) : at + 1;
        while ((is_word_character(*at) || *at == '$' || *at == '@') && is_word_character(*end))
            end++;
        const char *piece = arena_strndup(p->arena, at, (size_t)(end - at));
        for (size_t i = 0; macro->parameters[i]; i++)
            if (strlen(macro->parameters[i]) == (size_t)(end - at) &&
                starts_with(at, macro->parameters[i]))
                piece = arguments[i];
        p->macro_work += (long)strlen(piece);
        text_add(&filled, piece);
        if (p->macro_work > MOST_WORK)
            refuse_size(p);
    }
    return text_string(&filled);
}

bool preprocessor_expand(struct parser *p)
{
    enum { WORK_PER_CHARACTER = 20, DEEPEST = 64 };
    struct lexer *lexer = &p->lexer;
    const struct macro *macro = find_macro(p, lexer->token.text);
    /* An argument may call the macro that it is given to. */
    int depth = 0;
    for (const struct expansion *open = lexer->expansion; macro && open; open = open->outer)
        if (open->macro == macro && (!macro->parameters || ++depth == DEEPEST))
            return false;
    if (!macro)
        return false;
    const char *body = macro->body;
    if (macro->parameters) {
        const char *next = lexer->at + strspn(lexer->at, " \t");
        if (*next != '(')
            return false;
        lexer->at = next;
        body = fill_in(p, macro, take_arguments(p, macro));
    }
    struct expansion expansion = { macro, lexer->at, lexer->token.where, lexer->expansion };
    lexer->expansion = arena_copy(p->arena, &expansion, sizeof expansion);
    lexer->at = body;
    p->macro_work += WORK_PER_CHARACTER * (long)(strlen(body) + 1);
    return true;
}

static void skip_spaces(struct parser *p)
{
    p->lexer.at += strspn(p->lexer.at, " \t");
}

static const char *take_word(struct parser *p)
{
    skip_spaces(p);
    return input_take_word(p);
}

static bool accept_character(struct parser *p, char c)
{
    skip_spaces(p);
    if (*p->lexer.at != c)
        return false;
    p->lexer.at++;
    return true;
}

/* A backslash or a comment carries a line on. */
static const char *end_of_line(const char *at)
{
    for (bool in_string = false; *at && *at != '\n' && *at != '\r'; at++) {
        if (!in_string && starts_with(at, "//"))
            return at + strcspn(at, "\r\n");
        const char *closing = !in_string && starts_with(at, "/*") ? strstr(at + 2, "*/") : NULL;
        if (closing)
            at = closing + 1;
        else if (*at == '"')
            in_string = !in_string;
        else if (starts_with(at, "\\\r\n"))
            at += 2;
        else if (*at == '\\' && at[1])
            at++;
    }
    return at;
}

static const char *need_name(struct parser *p)
{
    const char *name = take_word(p);
    if (!*name)
        parser_fail(p, input_here(p), NULL, "a macro's name must follow");
    return name;
}

/* After the `(`. */
static const char *const *take_parameters(struct parser *p)
{
    VEC(const char *) names = { 0 };
    while (!accept_character(p, ')')) {
        bool is_divided = !names.count || accept_character(p, ',');
        const char *name = take_word(p);
        if (!is_divided || !*name)
            parser_fail(p, input_here(p), "for example: #define MAX(a, b) ((a) > (b) ? (a) : (b))",
                        "expected a parameter's name");
        vec_push(p->arena, &names, name);
    }
    vec_push(p->arena, &names, NULL);
    return names.items;
}

static void define(struct parser *p, bool has_body)
{
    struct macro macro = { need_name(p), .earlier = p->lexer.macros };
    if (*p->lexer.at == '(' && accept_character(p, '('))
        macro.parameters = take_parameters(p);
    skip_spaces(p);
    const char *body = p->lexer.at;
    macro.body =
        has_body ? arena_strndup(p->arena, body, (size_t)(end_of_line(body) - body)) : NULL;
    p->lexer.macros = arena_copy(p->arena, &macro, sizeof macro);
}

static bool is_defined(struct parser *p)
{
    const char *name = need_name(p);
    return same_string(name, "BPFTRACE_HAVE_BTF") || find_macro(p, name);
}

static _Noreturn void refuse_condition(struct parser *p)
{
    parser_fail(p, input_here(p),
                "it can be a number, a macro of one or defined(NAME), with !, && and ||",
                "this condition is not supported");
}

static bool read_term(struct parser *p)
{
    bool is_negated = accept_character(p, '!');
    const char *word = take_word(p);
    if (same_string(word, "defined")) {
        bool has_bracket = accept_character(p, '('), holds = is_defined(p);
        if (has_bracket && !accept_character(p, ')'))
            refuse_condition(p);
        return holds != is_negated;
    }
    const struct macro *macro = find_macro(p, word);
    if (!*word || (macro && !isdigit((unsigned char)*macro->body)))
        refuse_condition(p);
    return (strtoull(macro ? macro->body : word, NULL, 0) != 0) != is_negated;
}

static bool read_condition(struct parser *p, const char *directive)
{
    if (ends_with(directive, "def"))
        return is_defined(p) == same_string(directive, "ifdef");
    for (bool any = false, all = true;; p->lexer.at += 2) {
        if (!read_term(p))
            all = false;
        skip_spaces(p);
        const char *rest = p->lexer.at;
        if (strchr("\r\n", *rest) || starts_with(rest, "//") || starts_with(rest, "/*"))
            return any || all;
        if (starts_with(rest, "||")) {
            any = any || all;
            all = true;
        } else if (!starts_with(rest, "&&")) {
            refuse_condition(p);
        }
    }
}

static bool enters_branch(struct parser *p, const char *directive)
{
    return same_string(directive, "else") ||
           (same_string(directive, "elif") && read_condition(p, directive));
}

/* Goes to the branch that holds, or past the #endif. */
static void skip_branches(struct parser *p, bool may_enter)
{
    struct lexer *lexer = &p->lexer;
    for (int depth = 0; *lexer->at;) {
        const char *end = end_of_line(lexer->at);
        input_skip_to(p, *end ? end + 1 : end);
        const char *name = accept_character(p, '#') ? take_word(p) : "";
        if (starts_with(name, "if")) {
            depth++;
        } else if (same_string(name, "endif") && depth > 0) {
            depth--;
        } else if (same_string(name, "endif")) {
            lexer->open_conditions--;
            return;
        } else if (depth == 0 && may_enter && enters_branch(p, name)) {
            return;
        }
    }
}

/* To ply, `# ` starts a comment, and its first word may be a directive's name by chance. */
static bool reads_as_comment(struct parser *p, const char *name)
{
    static const char *const unmistakable[] = { "ifdef", "ifndef", "undef", "endif", NULL };
    return !p->lexer.open_conditions && !is_listed(name, unmistakable);
}

bool preprocessor_take_directive(struct parser *p)
{
    static const char *const closing[] = { "else", "elif", "endif", NULL };
    static const char *const opening[] = { "if", "ifdef", "ifndef", NULL };
    struct lexer *lexer = &p->lexer, before = *lexer;
    if (lexer->expansion || lexer->line_start + strspn(lexer->line_start, " \t") != lexer->at)
        return false;
    struct location where = input_here(p);
    bool is_spaced = !isalpha((unsigned char)*++lexer->at);
    const char *name = take_word(p);
    if (is_spaced && reads_as_comment(p, name)) {
        *lexer = before;
        return false;
    }

    if (same_string(name, "define") || same_string(name, "undef")) {
        define(p, same_string(name, "define"));
    } else if (is_listed(name, opening)) {
        lexer->open_conditions++;
        lexer->last_condition = where;
        if (!read_condition(p, name))
            skip_branches(p, true);
    } else if (is_listed(name, closing) && !lexer->open_conditions) {
        parser_fail(p, where, "take it out", "this #%s has no #if", name);
    } else if (same_string(name, "endif")) {
        lexer->open_conditions--;
    } else if (is_listed(name, closing)) {
        skip_branches(p, false);
    } else if (!is_spaced && !same_string(name, "include") && !same_string(name, "pragma")) {
        parser_fail(p, where, "a comment starts with // or with `# `", "#%s is not supported",
                    name);
    } else if (same_string(name, "pragma") && same_string(take_word(p), "pack")) {
        parser_fail(p, where, "write __attribute__((packed)) after the struct",
                    "#pragma pack is not supported");
    }
    input_skip_to(p, end_of_line(lexer->at));
    return true;
}
