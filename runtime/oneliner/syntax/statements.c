/* Statements and blocks. */
#include "runtime/oneliner/syntax/parser.h"

struct node *parse_block(struct parser *p)
{
    struct node *block = node_here(p, NODE_BLOCK);
    parser_expect(p, "{");
    while (!parser_accept(p, "}")) {
        if (p->lexer.token.kind == TOKEN_END)
            parser_unexpected(p, "`}`", NULL);
        if (!parser_accept(p, ";"))
            vec_push(p->arena, &block->items, parse_statement(p));
    }
    return block;
}

static struct node *block_of(struct parser *p, struct node *statement)
{
    struct node *block = arena_new(p->arena, struct node);
    *block = (struct node){ .kind = NODE_BLOCK, .where = statement->where };
    vec_push(p->arena, &block->items, statement);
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

static struct node *parse_control(struct parser *p, enum node_kind kind)
{
    const char *example = "for example: for ($kv : @bytes) { print($kv.0); }";
    struct node *node = node_take(p, kind), *outer = p->loop;
    parser_check_depth(p, ++p->depth);
    parser_expect(p, "(");
    if (kind == NODE_FOR) {
        node->right = need(p, TOKEN_VARIABLE, "a $variable", example);
        if (!parser_accept(p, ":"))
            parser_unexpected(p, "`:`", "`for` goes over a map, and `while` counts");
    }
    bool needs_map = kind == NODE_FOR && !parser_is_at(p, "list_entries");
    node->condition = needs_map ? need(p, TOKEN_MAP, "a map", example) : parse_expression(p);
    parser_expect(p, ")");
    p->loop = kind == NODE_IF ? outer : node;
    node->left = parse_body(p);
    p->loop = outer;
    p->depth--;
    return node;
}

static struct node *parse_if(struct parser *p)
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
    node->left = need(p, TOKEN_VARIABLE, "a $variable", "a map needs no declaration");
    if (parser_accept(p, ":") && !parser_accept(p, "string")) {
        node->condition = parse_type(p);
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
        return parse_primary(p);
    }
    vec_push(p->arena, &call->items, parse_primary(p));
    return call;
}

/* `c ? print(a) : print(b)` is an `if`. */
static struct node *as_statement(struct parser *p, struct node *node)
{
    if (node->kind == NODE_CHOICE) {
        node->kind = NODE_IF;
        node->left = block_of(p, as_statement(p, node->left));
        vec_each (arm, &node->items)
            as_statement(p, *arm);
        if (node->right)
            node->right = block_of(p, as_statement(p, node->right));
    } else if (node->kind != NODE_CALL && node->kind != NODE_ASSIGN) {
        parser_fail(p, node->where, "for example: @[comm] = count()",
                    "a statement assigns to a @map or a $variable, or calls a function");
    }
    return node;
}

static struct node *parse_simple(struct parser *p)
{
    static const char *const assignments[] = { "=",  "+=", "-=", "*=",  "/=",  "%=",
                                               "&=", "|=", "^=", "<<=", ">>=", NULL };
    if (parser_is_at(p, "return"))
        return node_take(p, NODE_RETURN);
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
    return as_statement(p, node);
}

struct node *parse_statement(struct parser *p)
{
    if (parser_is_at(p, "if"))
        return parse_if(p);
    if (parser_is_at(p, "while"))
        return parse_control(p, NODE_WHILE);
    if (parser_is_at(p, "unroll"))
        return parse_control(p, NODE_UNROLL);
    if (parser_is_at(p, "for"))
        return parse_control(p, NODE_FOR);
    struct node *node = parse_simple(p);
    if (!parser_accept(p, ";") && !parser_is_at(p, "}") && p->lexer.token.kind != TOKEN_END)
        parser_unexpected(p, "`;`", NULL);
    return node;
}
