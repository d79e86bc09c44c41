/* Recursive descent: a program's clauses, and the steps that every rule takes. */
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

void parser_unexpected(struct parser *p, const char *wanted, const char *hint)
{
    const struct token *token = &p->lexer.token;
    if (token->kind == TOKEN_END)
        parser_fail(p, token->where, hint, "expected %s, but the program ends", wanted);
    int length = (int)strcspn(token->start, " \t\r\n"), own = (int)(p->lexer.at - token->start);
    parser_fail(p, token->where, hint, "expected %s, but found `%.*s`", wanted,
                own < length ? own : length, token->start);
}

bool parser_is_at(const struct parser *p, const char *text)
{
    const struct token *token = &p->lexer.token;
    return (token->kind == TOKEN_SYMBOL || token->kind == TOKEN_NAME) &&
           same_string(token->text, text);
}

bool parser_accept(struct parser *p, const char *text)
{
    if (!parser_is_at(p, text))
        return false;
    lexer_advance(p);
    return true;
}

void parser_expect(struct parser *p, const char *symbol)
{
    if (!parser_accept(p, symbol))
        parser_unexpected(p, arena_printf(p->arena, "`%s`", symbol),
                          parser_is_at(p, "=") ? "compare with `==`" : NULL);
}

/* Lua's own parser stops at 200 levels, and a level here can take two there. */
void parser_check_depth(struct parser *p, int depth)
{
    enum { DEEPEST = 80 };
    if (depth > DEEPEST)
        parser_fail(p, p->lexer.token.where, "keep parts of it in $variables",
                    "this is nested more than %d deep", DEEPEST);
}

struct node *node_here(struct parser *p, enum node_kind kind)
{
    const struct token *token = &p->lexer.token;
    struct node node = { kind, token->where, token->text, token->number, .macro = token->macro };
    return arena_copy(p->arena, &node, sizeof node);
}

struct node *node_take(struct parser *p, enum node_kind kind)
{
    struct node *node = node_here(p, kind);
    lexer_advance(p);
    return node;
}

const char *syntax_argument(char *const *arguments, uint64_t position)
{
    for (; arguments && *arguments && position > 1; position--)
        arguments++;
    return arguments && position ? *arguments : NULL;
}

static void parse_probes(struct parser *p, struct clause *clause)
{
    do {
        if (!lexer_at_probe(p))
            parser_unexpected(p, "a probe", "for example: tracepoint:kmem:kmalloc");
        vec_push(p->arena, &clause->probes, lexer_take_probe(p));
    } while (parser_accept(p, ",") && !parser_is_at(p, "{") && !parser_is_at(p, "/"));
}

static void parse_clause(struct parser *p, struct clause *clause)
{
    if (parser_accept(p, "/")) {
        p->in_predicate = true;
        clause->predicate = parse_expression(p);
        p->in_predicate = false;
        parser_expect(p, "/");
    } else if (clause->probes.count && parser_accept(p, "if")) {
        clause->predicate = parse_expression(p);
    }
    clause->body = parse_block(p);
}

/* Statements outside any probe gather into one clause, which has no probes. */
static void parse_program(struct parser *p)
{
    struct clause bare = { 0 };
    for (lexer_advance(p); p->lexer.token.kind != TOKEN_END;) {
        struct clause clause = { .where = p->lexer.token.where };
        if (parser_accept(p, ";") || parse_definition(p) || parse_config(p))
            continue;
        if (parser_is_at(p, "fn") || parser_is_at(p, "macro") || parser_is_at(p, "import"))
            parser_fail(p, clause.where, "a Lua script has functions and modules: see --emit lua",
                        "`%s` is not supported", p->lexer.token.text);
        if (lexer_at_probe(p))
            parse_probes(p, &clause);
        if (clause.probes.count || parser_is_at(p, "/") || parser_is_at(p, "{")) {
            parse_clause(p, &clause);
            vec_push(p->arena, &p->syntax->clauses, clause);
            continue;
        }
        if (!bare.body)
            bare = (struct clause){ .where = clause.where, .body = node_here(p, NODE_BLOCK) };
        vec_push(p->arena, &bare.body->items, parse_statement(p));
    }
    if (bare.body)
        vec_push(p->arena, &p->syntax->clauses, bare);
    if (!p->syntax->clauses.count)
        parser_unexpected(p, "a probe or a statement", "for example: @[stack] = count()");
    vec_each (clause, &p->syntax->clauses)
        resolve_variables(p, clause);
}

int syntax_parse(struct arena *arena, const char *file, const char *source, char *const *arguments,
                 struct syntax *syntax, struct kl_error *error)
{
    struct parser parser = {
        arena,  file,  arguments,
        syntax, error, .lexer = { .at = source, .line_start = source, .line = 1 }
    };
    *syntax = (struct syntax){ 0 };
    if (setjmp(parser.failed))
        return -1;
    parse_program(&parser);
    return 0;
}
