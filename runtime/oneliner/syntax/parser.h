/* What the parser's files share. An error ends the stage, by a jump to syntax_parse(). */
#ifndef ONELINER_PARSER_H
#define ONELINER_PARSER_H

#include "runtime/oneliner/syntax/syntax.h"

enum token_kind {
    TOKEN_END,
    TOKEN_NUMBER,
    TOKEN_FRACTION,
    TOKEN_STRING,
    TOKEN_NAME,
    TOKEN_MAP,
    TOKEN_VARIABLE,
    TOKEN_PARAMETER,
    TOKEN_SYMBOL
};

struct token {
    enum token_kind kind;
    const char *text; /* a string's value, a name without its @ or $, or as written */
    uint64_t number;
    const char *start;
    struct location where;
    const char *macro; /* that stands for just this token */
};

struct macro {
    const char *name;
    const char *body; /* NULL after #undef */
    const struct macro *earlier;
    const char *const *parameters; /* end in NULL; NULL if it has no brackets */
};

struct expansion {
    const struct macro *macro;
    const char *resume;
    struct location where;
    const struct expansion *outer;
};

/* A copy of it is a position to go back to. */
struct lexer {
    const char *at; /* after `token` */
    const char *line_start;
    int line;
    struct token token;
    const struct macro *macros;
    const struct expansion *expansion;
    int open_conditions;
    struct location last_condition;
};

struct parser {
    struct arena *arena;
    const char *file;
    char *const *arguments;
    struct syntax *syntax;
    struct kl_error *error;
    jmp_buf failed;

    struct lexer lexer;
    long macro_work, tokens;
    int depth;
    bool in_predicate;
    struct node *loop; /* the innermost */

    VEC(struct node *) definitions; /* of bpftrace's macros, in the shape of an expansion */
    const struct node *definition;  /* that is being read, or NULL */
    VEC(const char *) imports;      /* their real paths */
    unsigned scopes;
    long copied_nodes;
};

/* input.c */
_Noreturn void parser_fail(struct parser *p, struct location where, const char *hint,
                           const char *format, ...) PRINTF_LIKE(4);
struct location input_here(const struct parser *p);
void input_skip_to(struct parser *p, const char *end);
const char *input_take_word(struct parser *p);

/* preprocessor.c */
/* At a `#`. False if that starts no directive. */
bool preprocessor_take_directive(struct parser *p);
/* If the name at hand is a macro, goes on in its body. */
bool preprocessor_expand(struct parser *p);

/* lexer.c */
void lexer_advance(struct parser *p);
/* Whether the token starts a probe spec, which is not made of tokens. */
bool lexer_at_spec(const struct parser *p);
const char *lexer_take_spec(struct parser *p);
/* Whether the `/` at hand closes a predicate, and does not divide. */
bool lexer_at_predicate_end(struct parser *p);

/* tokens.c */
_Noreturn void parser_unexpected(struct parser *p, const char *wanted, const char *hint);
bool parser_is_at(const struct parser *p, const char *text);
bool parser_accept(struct parser *p, const char *text);
void parser_expect(struct parser *p, const char *symbol);
void parser_check_depth(struct parser *p, int depth);
/* A node that stands at the token at hand. */
struct node *node_here(struct parser *p, enum node_kind kind);
/* As node_here(), and takes the token. */
struct node *node_take(struct parser *p, enum node_kind kind);

/* The token after the one at hand is that symbol. */
bool parser_is_before(struct parser *p, const char *symbol);
struct node *node_copy(struct parser *p, struct node node);
struct node *block_of(struct parser *p, struct node *statement);

/* expressions.c */
struct node *parse_expression(struct parser *p);
struct node *parse_primary(struct parser *p);
struct node *parse_unary(struct parser *p);
/* Where a slash cannot end a predicate. */
struct node *parse_bracketed(struct parser *p);
bool parser_is_at_operand(const struct parser *p);
/* At `=`, `+=`, `++` or the like. */
struct node *parse_assignment(struct parser *p, struct node *target);

/* types.c */
/* Whether the token at hand can only start a type. */
bool parser_is_at_type(const struct parser *p);
/* NULL, having taken nothing, unless only a type can stand here. */
struct node *parse_type(struct parser *p);

/* statements.c */
struct node *parse_if(struct parser *p);
struct node *parse_statement(struct parser *p);
struct node *parse_block(struct parser *p);

/* preamble.c. Each is false if the token at hand starts no such thing. */
bool parse_definition(struct parser *p);
bool parse_config(struct parser *p);
bool parse_map_declaration(struct parser *p);

/* macros.c: bpftrace's own, and not the preprocessor's */
bool parse_macro(struct parser *p);
/* Of the macro that is being read. */
bool is_formal(const struct parser *p, const char *name);
/* Replaces each call of a macro in a clause. */
void expand_macros(struct parser *p, struct clause *clause);

#endif
