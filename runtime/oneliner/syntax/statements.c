/* Statements and blocks. */
#include "runtime/oneliner/syntax/parser.h"

static struct node *parse_unended(struct parser *p, bool *needs_end);

static bool can_be_value(const struct node *node)
{
    switch (node->kind) {
    case NODE_ASSIGN:
        /* Only `++` and `--` have one. */
        return node->is_step;
    case NODE_IF:
        return node->right != NULL;
    case NODE_LET:
    case NODE_WHILE:
    case NODE_UNROLL:
    case NODE_FOR:
    case NODE_DISCARD:
    case NODE_RETURN:
    case NODE_BREAK:
    case NODE_CONTINUE:
        return false;
    default:
        return true;
    }
}

/* Takes the `;` if there is one, and says so. */
static bool end_statement(struct parser *p, bool needs_end)
{
    bool has_end = parser_accept(p, ";");
    if (needs_end && !has_end && !parser_is_at(p, "}") && p->lexer.token.kind != TOKEN_END)
        parser_unexpected(p, "`;`", NULL);
    return has_end;
}

struct node *parse_block(struct parser *p)
{
    struct node *block = node_here(p, NODE_BLOCK);
    parser_expect(p, "{");
    while (!parser_accept(p, "}")) {
        if (p->lexer.token.kind == TOKEN_END)
            parser_unexpected(p, "`}`", NULL);
        if (parser_accept(p, ";"))
            continue;
        bool needs_end;
        struct node *statement = parse_unended(p, &needs_end);
        vec_push(p->arena, &block->items, statement);
        block->ends_in_value = !end_statement(p, needs_end) && can_be_value(statement);
    }
    return block;
}

static struct node *parse_body(struct parser *p)
{
    return parser_is_at(p, "{") ? parse_block(p) : block_of(p, parse_statement(p));
}

static struct node *need(struct parser *p, enum token_kind kind, const char *what, const char *hint)
{
    if (p->lexer.token.kind != kind)
        parser_unexpected(p, what, hint);
    return parse_primary(p);
}

static void parse_for_header(struct parser *p, struct node *loop)
{
    loop->right =
        need(p, TOKEN_VARIABLE, "a $variable", "for example: for ($kv : @bytes) { print($kv.0); }");
    if (!parser_accept(p, ":"))
        parser_unexpected(p, "`:`", "`for` goes over a map, or over a range: for ($i : 0..10)");
    loop->condition = parse_expression(p);
    if (parser_is_at(p, "..")) {
        struct node *range = node_take(p, NODE_RANGE);
        range->left = loop->condition;
        range->right = parse_expression(p);
        loop->condition = range;
    }
}

/* The brackets are optional, so an opening one may be that of a cast. */
static bool accept_header_bracket(struct parser *p)
{
    struct lexer before = p->lexer;
    if (!parser_accept(p, "("))
        return false;
    if (!parser_is_at_type(p) || !parse_type(p) || !parser_is_at(p, ")")) {
        p->lexer = before;
        return parser_accept(p, "(");
    }
    p->lexer = before;
    return false;
}

static struct node *parse_control(struct parser *p, enum node_kind kind)
{
    struct node *node = node_take(p, kind), *outer = p->loop;
    parser_check_depth(p, ++p->depth);
    bool has_brackets = accept_header_bracket(p);
    if (kind == NODE_FOR)
        parse_for_header(p, node);
    else
        node->condition = parse_expression(p);
    if (has_brackets)
        parser_expect(p, ")");
    else if (!parser_is_at(p, "{"))
        parser_unexpected(p, "`{`", parser_is_at(p, "=") ? "compare with `==`" : NULL);
    p->loop = kind == NODE_IF ? outer : node;
    node->left = parse_body(p);
    p->loop = outer;
    p->depth--;
    return node;
}

struct node *parse_if(struct parser *p)
{
    struct node *node = parse_control(p, NODE_IF);
    while (!node->right && parser_accept(p, "else")) {
        if (parser_is_at(p, "if")) {
            struct node *arm = parse_control(p, NODE_IF);
            vec_push(p->arena, &node->items, arm);
        } else {
            parser_check_depth(p, ++p->depth);
            node->right = parse_body(p);
            p->depth--;
        }
    }
    return node;
}

static struct node *parse_loop_jump(struct parser *p, enum node_kind kind)
{
    struct node *node = node_take(p, kind);
    if (!p->loop)
        parser_fail(p, node->where, "`return` leaves the probe", "this `%s` is in no loop",
                    node->text);
    if (kind == NODE_CONTINUE)
        p->loop->has_continue = true;
    return node;
}

static struct node *parse_let(struct parser *p)
{
    struct node *node = node_take(p, NODE_LET);
    node->left = need(p, TOKEN_VARIABLE, "a $variable",
                      "a map is declared outside the probes: let @m = hash(100);");
    if (parser_accept(p, ":")) {
        node->condition = parser_is_at(p, "string") || is_formal(p, p->lexer.token.text)
                              ? node_take(p, NODE_TYPE)
                              : parse_type(p);
        if (!node->condition)
            parser_unexpected(p, "a type", "for example: let $n: uint32 = 0");
    }
    if (parser_accept(p, "="))
        node->right = parse_expression(p);
    return node;
}

/* ply writes it without brackets. */
static struct node *parse_delete(struct parser *p)
{
    struct lexer before = p->lexer;
    struct node *call = node_take(p, NODE_CALL);
    if (parser_is_at(p, "(")) {
        p->lexer = before;
        return parse_expression(p);
    }
    vec_push(p->arena, &call->items, parse_primary(p));
    return call;
}

/* Only bpftrace's tests, which do not run here, make use of the value. */
static struct node *parse_return(struct parser *p)
{
    struct node *node = node_take(p, NODE_RETURN);
    if (p->lexer.token.kind == TOKEN_NUMBER)
        lexer_advance(p);
    return node;
}

static struct node *parse_discard(struct parser *p)
{
    struct node *node = node_take(p, NODE_DISCARD);
    parser_expect(p, "=");
    node->left = parse_expression(p);
    return node;
}

static struct node *parse_simple(struct parser *p)
{
    static const char *const assignments[] = { "=",  "+=", "-=", "*=",  "/=",  "%=",
                                               "&=", "|=", "^=", "<<=", ">>=", NULL };
    if (parser_is_at(p, "return"))
        return parse_return(p);
    if (parser_is_at(p, "_") && parser_is_before(p, "="))
        return parse_discard(p);
    if (parser_is_at(p, "break"))
        return parse_loop_jump(p, NODE_BREAK);
    if (parser_is_at(p, "continue"))
        return parse_loop_jump(p, NODE_CONTINUE);
    if (parser_is_at(p, "let"))
        return parse_let(p);
    if (parser_is_at(p, "delete"))
        return parse_delete(p);
    struct node *node = parse_expression(p);
    if (p->lexer.token.kind == TOKEN_SYMBOL && is_listed(p->lexer.token.text, assignments))
        return parse_assignment(p, node);
    return node;
}

static struct node *parse_inner_block(struct parser *p)
{
    parser_check_depth(p, ++p->depth);
    struct node *block = parse_block(p);
    p->depth--;
    return block;
}

static struct node *parse_unended(struct parser *p, bool *needs_end)
{
    *needs_end = false;
    if (parser_is_at(p, "if"))
        return parse_if(p);
    if (parser_is_at(p, "while"))
        return parse_control(p, NODE_WHILE);
    if (parser_is_at(p, "unroll"))
        return parse_control(p, NODE_UNROLL);
    if (parser_is_at(p, "for"))
        return parse_control(p, NODE_FOR);
    if (parser_is_at(p, "{"))
        return parse_inner_block(p);
    *needs_end = true;
    return parse_simple(p);
}

struct node *parse_statement(struct parser *p)
{
    bool needs_end;
    struct node *node = parse_unended(p, &needs_end);
    if (needs_end)
        end_statement(p, true);
    return node;
}
