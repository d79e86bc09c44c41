/* The steps that every rule of the grammar takes. */
#include "runtime/oneliner/syntax/parser.h"

void parser_unexpected(struct parser *p, const char *wanted, const char *hint)
{
    const struct token *token = &p->lexer.token;
    if (token->kind == TOKEN_END)
        parser_fail(p, token->where, hint, "expected %s, but the program ends", wanted);
    size_t length = (size_t)(p->lexer.at - token->start);
    size_t first_word = strcspn(token->start, " \t\r\n");
    if (first_word < length)
        length = first_word;
    parser_fail(p, token->where, hint, "expected %s, but found `%.*s`", wanted, (int)length,
                token->start);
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
    return node_copy(
        p, (struct node){ kind, token->where, token->text, token->number, .macro = token->macro });
}

struct node *node_take(struct parser *p, enum node_kind kind)
{
    struct node *node = node_here(p, kind);
    lexer_advance(p);
    return node;
}

bool parser_is_before(struct parser *p, const char *symbol)
{
    struct lexer before = p->lexer;
    lexer_advance(p);
    bool is_before = parser_is_at(p, symbol);
    p->lexer = before;
    return is_before;
}

struct node *node_copy(struct parser *p, struct node node)
{
    return arena_copy(p->arena, &node, sizeof node);
}

struct node *block_of(struct parser *p, struct node *statement)
{
    struct node *block = node_copy(p, (struct node){ NODE_BLOCK, .where = statement->where });
    vec_push(p->arena, &block->items, statement);
    return block;
}
