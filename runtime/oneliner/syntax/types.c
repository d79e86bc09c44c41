/* The types in casts, in `let`, and among a call's arguments. */
#include "runtime/oneliner/syntax/parser.h"

bool is_sized_integer(const char *word, const char *stem)
{
    static const char *const widths[] = { "8", "16", "32", "64", NULL };
    return starts_with(word, stem) && is_listed(word + strlen(stem), widths);
}

bool parser_is_at_type(const struct parser *p)
{
    static const char *const keywords[] = { "struct", "union",    "enum",   "const",  "volatile",
                                            "void",   "unsigned", "signed", "char",   "short",
                                            "int",    "long",     "bool",   "typeof", NULL };
    static const char *const stems[] = { "int", "uint", "u", "s", "__u", "__s", NULL };
    const char *word = p->lexer.token.text;
    if (p->lexer.token.kind != TOKEN_NAME || is_formal(p, word))
        return false;
    for (const char *const *stem = stems; *stem; stem++)
        if (is_sized_integer(word, *stem))
            return true;
    return is_listed(word, keywords) || ends_with(word, "_t");
}

/* Only BTF knows the typedefs, so `(name)` is a cast if an operand follows it. */
static bool ends_like_a_type(struct parser *p, bool has_star)
{
    if (!parser_is_at(p, ")"))
        return false;
    struct lexer before = p->lexer;
    lexer_advance(p);
    bool is_type = has_star || parser_is_at_operand(p);
    p->lexer = before;
    return is_type;
}

/* After `typeof`. */
static struct node *parse_type_of(struct parser *p, struct node *type)
{
    parser_check_depth(p, ++p->depth);
    parser_expect(p, "(");
    type->left = parser_is_at_type(p) ? parse_type(p) : parse_bracketed(p);
    parser_expect(p, ")");
    p->depth--;
    return type;
}

/* After the `[`. */
static void parse_length(struct parser *p, struct node *type)
{
    type->is_array = true;
    if (p->lexer.token.kind == TOKEN_NUMBER && p->lexer.token.number)
        type->number = node_take(p, NODE_NUMBER)->number;
    parser_expect(p, "]");
}

struct node *parse_type(struct parser *p)
{
    if (p->lexer.token.kind != TOKEN_NAME)
        return NULL;
    struct lexer before = p->lexer;
    struct text spelling = { .arena = p->arena };
    bool is_sure = parser_is_at_type(p);
    struct node *type = node_take(p, NODE_TYPE);
    if (same_string(type->text, "typeof"))
        return parse_type_of(p, type);
    text_add(&spelling, type->text);
    for (; parser_is_at(p, "*") || (is_sure && p->lexer.token.kind == TOKEN_NAME); lexer_advance(p))
        text_printf(&spelling, ends_with(spelling.bytes, "*") ? "%s" : " %s", p->lexer.token.text);
    if (is_sure && parser_accept(p, "["))
        parse_length(p, type);
    type->text = spelling.bytes;
    if (is_sure || ends_like_a_type(p, ends_with(type->text, "*")))
        return type;
    p->lexer = before;
    return NULL;
}
