/* What the writer's files share.
 *
 * A user's name changes only if the script needs that word for something else, which is known only
 * when all is written. So the lines hold a placeholder for each binding until they are joined. */
#ifndef ONELINER_WRITER_H
#define ONELINER_WRITER_H

#include "runtime/oneliner/check/tree.h"
#include "runtime/oneliner/write/write.h"

/* These hold the bindings for which Lua has no more locals. */
#define GLOBALS_TABLE "more"
#define VARIABLES_TABLE "vars"

/* Lua's, from the loosest. */
enum precedence {
    PREC_OR = 1,
    PREC_AND = 2,
    PREC_COMPARE = 3,
    PREC_BOR = 4,
    PREC_BXOR = 5,
    PREC_BAND = 6,
    PREC_SHIFT = 7,
    PREC_ADD = 8,
    PREC_MULTIPLY = 9,
    PREC_UNARY = 10,
    PREC_ATOM = 11,
};

/* An expression in Lua. A pointer's `text` is its address. The other forms may be NULL. */
struct code {
    const char *text;
    enum precedence precedence;
    const char *pointer;         /* the same as a typed pointer, where that takes no cast */
    const char *truth, *falsity; /* comparisons that say whether it is nonzero, and zero */
    struct text *chain;          /* holds `text`, if that is a run of operators which may go on */
};

struct line {
    int indent;
    const char *text;
    struct location where;
};

typedef VEC(struct line) line_list;

/* What the function that a macro becomes takes from its caller. */
struct input {
    const struct binding *name;  /* of the parameter */
    const struct binding *given; /* a variable or a map, or NULL */
    const struct expr *argument; /* or else this */
    bool is_assigned;
};

struct macro_function {
    const struct expansion_facts *facts;
    VEC(struct input) inputs;
    VEC(const struct binding *) locals;
};

struct written_function {
    const char *macro, *text, *name;
};

struct writer {
    struct arena *arena;
    const struct typed_program *program;
    const char **placeholders, **names; /* by each binding's index */

    const struct binding **bindings;
    bool *is_exposed; /* by the same index: the variable is seen in another macro's Lua, or in its
                         caller's */
    VEC(struct written_function) functions;

    struct macro_function *function; /* that is being written, or NULL */
    bool is_in_inlined_macro;
    line_list *out;
    line_list
        streams; /* and functions that the clause at hand needs, which are declared before it */
    int indent;
    bool in_user_space;
    bool has_variables_table; /* the clause at hand does */
    bool has_key;             /* the block has declared the local `key` */
    struct code old_value;    /* what EXPR_OLD_VALUE stands for */
};

/* code.c */
void write_line(struct writer *w, struct location where, const char *format, ...) PRINTF_LIKE(3);
void write_lines(struct writer *w, const line_list *lines);
void list_add(struct text *list, const char *item);
struct code code_new(struct writer *w, enum precedence precedence, const char *format, ...)
    PRINTF_LIKE(3);
struct code code_atom(const char *text);
/* In brackets if it binds less tightly than `needed`. */
const char *code_within(struct writer *w, struct code code, enum precedence needed);
/* So that an index or a method can follow. */
const char *code_prefix(struct writer *w, struct code code);
struct code code_number(struct writer *w, uint64_t number, bool is_hex);
struct code code_string(struct writer *w, const char *string);
/* Uses up `left`, unless the operator compares. */
struct code code_infix(struct writer *w, enum precedence precedence, struct code left,
                       const char *symbol, struct code right);
struct code code_equality(struct writer *w, struct code left, struct code right);
struct code code_negation(struct writer *w, struct code condition);
/* The address of a typed pointer. */
struct code code_pointer(struct writer *w, const char *pointer);
/* Gives an address or a pointer that type. */
const char *code_cast(struct writer *w, struct code code, struct type pointer);
/* As the key in a table's constructor. */
const char *lua_key(struct writer *w, const char *name);
const char *lua_field(struct writer *w, const char *object, const char *name);
/* What an absent row reads as, or NULL. */
const char *zero_of(struct writer *w, struct type type);
/* As the options of map() spell a type. */
const char *shape_of(struct writer *w, struct type type);

/* names.c */
bool is_lua_keyword(const char *name);
const char *placeholder_of(struct writer *w, const struct binding *binding);
/* The placeholder for the binding's name here. In a macro's function, that may make it a parameter.
 */
const char *name_of(struct writer *w, const struct binding *binding);
/* The same where a variable is declared, and where it is assigned. */
const char *name_to_declare(struct writer *w, const struct binding *variable);
const char *name_to_assign(struct writer *w, const struct binding *variable);
/* Whether any line has that word as a variable. */
bool lines_use_word(struct writer *w, const line_list *lines, const char *word);
/* With the names that the one-liner has for its variables, so that two calls of a macro can be
 * compared. */
void append_canonical(struct writer *w, struct text *to, const char *line);
/* "local ", or nothing for a binding that is a table's field. */
const char *declarer_of(const struct binding *binding);
bool any_in_table(const binding_list *bindings);
/* Names every binding, keeping clear of the words that these lines use. */
void choose_names(struct writer *w, const line_list *lines);
/* Appends a line's text, with names in place of its placeholders. */
void append_with_names(struct writer *w, struct text *to, const char *line);

/* expressions.c */
struct code write_expression(struct writer *w, const struct expr *expr);
const char *write_arguments(struct writer *w, const struct expr *call);

/* operators.c */
struct code write_unary(struct writer *w, const struct expr *expr);
struct code write_binary(struct writer *w, const struct expr *expr);
struct code write_conversion(struct writer *w, const struct expr *expr);

/* memory.c */
struct code write_offset(struct writer *w, const struct expr *expr);
/* A member, an element, or the struct at a pointer. */
const char *write_read(struct writer *w, const struct expr *expr);
struct code write_address(struct writer *w, const struct expr *expr);

/* storage.c */
struct code write_variable(struct writer *w, const struct binding *variable);
/* `variable = value`. */
const char *write_assignment(struct writer *w, const struct binding *variable,
                             const struct expr *value);
struct code write_variable_step(struct writer *w, const struct expr *expr);
const char *write_key(struct writer *w, const struct expr *key);
struct code write_row(struct writer *w, const struct binding *map, const char *key,
                      struct type type);
/* The value for a row, in which EXPR_OLD_VALUE is `old`. */
const char *write_new_value(struct writer *w, const struct expr *value, struct code old);
struct code write_row_step(struct writer *w, const struct expr *expr);

/* macros.c */
struct code write_value_block(struct writer *w, const struct expr *block);
void write_block_statement(struct writer *w, const struct stmt *block, bool is_last);
/* False unless the expression is a parameter of the function at hand. */
bool write_parameter(struct writer *w, const struct expr *expr, struct code *code);

/* statements.c */
/* At the same level. `is_last` says that nothing follows them in their Lua block. */
void write_statements(struct writer *w, const struct stmt *first, bool is_last);
/* One level further in. */
void write_block(struct writer *w, const struct stmt *first);

#endif
