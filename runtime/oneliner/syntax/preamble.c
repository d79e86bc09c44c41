/* What stands outside the clauses: C's definitions, the `config` block, and maps' declarations. */
#include "runtime/oneliner/syntax/parser.h"

/* A definition is only copied, in a plain layout. runtime/types gives it its meaning. */
struct copier {
    struct parser *p;
    struct text line;
    struct location where;
    int braces, brackets;
    bool has_body;
    bool is_in_enum; /* within a typedef or a struct */
    int after_enum;  /* tokens since that word */
};

static void end_line(struct copier *c)
{
    if (c->line.length)
        vec_push(c->p->arena, &c->p->syntax->definitions,
                 (struct definition_line){ c->line.bytes, c->where });
    c->line = (struct text){ .arena = c->p->arena };
}

static void copy_token(struct copier *c, bool is_enum)
{
    struct parser *p = c->p;
    const struct token *token = &p->lexer.token;
    if (token->kind != TOKEN_NAME && token->kind != TOKEN_NUMBER && token->kind != TOKEN_SYMBOL)
        parser_unexpected(p, "the rest of the definition", "close it with }");
    char first = *token->text;
    c->after_enum = parser_is_at(p, "enum") ? 0 : c->after_enum + 1;
    c->is_in_enum |= first == '{' && c->after_enum <= 2;
    if (first == '(') {
        c->brackets++;
    } else if (first == ')') {
        c->brackets--;
    } else if (first == '}') {
        c->braces--;
        if (c->line.length && !is_enum && !c->is_in_enum)
            text_add(&c->line, ";");
        c->is_in_enum = false;
        end_line(c);
    }
    if (!c->line.length) {
        c->where = token->where;
        text_printf(&c->line, "%*s", 2 * c->braces, "");
    } else if (!strchr(";,[])", first) && !strchr("[(*", c->line.bytes[c->line.length - 1])) {
        text_add(&c->line, " ");
    }
    text_add(&c->line, token->text);
    if (first == '{')
        parser_check_depth(p, ++c->braces);
    if (first == '{' || first == ';' || (first == ',' && is_enum))
        end_line(c);
    lexer_advance(p);
}

static bool is_at_attribute(const struct copier *c)
{
    return c->brackets > 0 || parser_is_at(c->p, "(") || parser_is_at(c->p, "__attribute__") ||
           parser_is_at(c->p, "__packed");
}

/* bpftrace needs no `;` after the closing brace. */
static bool is_at_end(const struct copier *c, bool is_typedef)
{
    if (c->braces > 0)
        return false;
    return parser_is_at(c->p, ";") || (!is_typedef && c->has_body && !is_at_attribute(c));
}

bool parse_definition(struct parser *p)
{
    bool is_typedef = parser_is_at(p, "typedef"), is_enum = parser_is_at(p, "enum");
    if (!is_typedef && !is_enum && !parser_is_at(p, "struct") && !parser_is_at(p, "union"))
        return false;
    struct copier c = { .p = p, .line.arena = p->arena, .after_enum = 2 };
    while (!is_at_end(&c, is_typedef)) {
        if (!c.braces && parser_is_at(p, "}"))
            parser_unexpected(p, "`{`", NULL);
        if (parser_is_at(p, "{"))
            c.has_body = true;
        copy_token(&c, is_enum);
    }
    text_add(&c.line, ";");
    end_line(&c);
    return true;
}

bool parse_config(struct parser *p)
{
    const char *example = "for example: config = { max_map_keys = 100000 }";
    if (!parser_accept(p, "config"))
        return false;
    parser_expect(p, "=");
    parser_expect(p, "{");
    while (!parser_accept(p, "}")) {
        if (p->lexer.token.kind != TOKEN_NAME)
            parser_unexpected(p, "a setting", example);
        struct node *setting = node_take(p, NODE_NAME);
        if (!parser_accept(p, "="))
            parser_unexpected(p, "`=`", example);
        setting->right = parse_primary(p);
        vec_push(p->arena, &p->syntax->settings, setting);
        parser_accept(p, ";");
    }
    return true;
}

bool parse_map_declaration(struct parser *p)
{
    struct lexer before = p->lexer;
    if (!parser_is_at(p, "let"))
        return false;
    struct node *declaration = node_take(p, NODE_LET);
    if (p->lexer.token.kind != TOKEN_MAP) {
        p->lexer = before;
        return false;
    }
    declaration->left = node_take(p, NODE_MAP);
    parser_expect(p, "=");
    declaration->right = parse_primary(p);
    vec_push(p->arena, &p->syntax->map_declarations, declaration);
    return true;
}
