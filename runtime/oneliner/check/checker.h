/* What the checker's files share. An error ends the stage, by a jump to check_program().
 *
 * A clause can read a map that a later one fills, so the checker goes over the program in passes.
 * Each pass builds the typed tree from what the pass before learnt: the types of maps and
 * variables, how each map is used, and which clauses are hooks. When a pass learns nothing new, a
 * final pass also reports the errors that depend on those facts, and its tree is the result. */
#ifndef ONELINER_CHECKER_H
#define ONELINER_CHECKER_H

#include "runtime/base/suggest.h"
#include "runtime/model/builtins.h"
#include "runtime/oneliner/check/check.h"

/* A binding whose type comes from what is stored in it. */
struct inferred {
    struct binding *binding;
    struct type learnt; /* from this pass's stores. The binding has the type from the pass before */
};

struct map_use {
    bool is_used_in_kernel, is_read_in_kernel, is_stored_in_user_space;
    bool is_overwritten; /* and not only added to */
    bool adds_amounts;   /* other than one */
    bool is_printed;
    bool is_drained; /* printed and emptied while tracing goes on */
};

struct map_facts {
    struct inferred value;
    struct type learnt_key;
    struct type written_key,
        learnt_written_key;         /* with its tuples, which a key has only the parts of */
    struct map_use use, learnt_use; /* in the pass before, and in this one */
    bool is_bare, is_assigned;
};

struct variable {
    struct inferred value;
    bool is_hoisted;                        /* it is read outside the block that gives it a value */
    int64_t largest_constant;               /* that it is given */
    const struct node *declared_type;       /* by `let`, or NULL */
    struct variable *loop_key, *loop_value; /* what a `for` gives in its place */
    struct type written_key;                /* that the program sees that key as */
    bool loop_computes;           /* that `for` does more than print, so a stream cannot run it */
    const struct captures *owner; /* of the stream's function that declares it, or NULL */
};

typedef VEC(struct variable *) variable_list;

struct mention {
    struct variable *variable;
    bool declares;
};

/* What a clause's statements ask of the place where they run. */
struct needs {
    bool kernel, user;
    bool prefers_kernel, prefers_user;
    bool reads_memory, reads_event;
    int64_t rounds; /* the largest constant that a `while` counts to or from */
};

struct clause_facts {
    const struct clause *syntax;
    struct typed_clause *typed;
    variable_list variables;
    struct needs needs;
    struct attach_point point; /* once it has read an argument by name */
    uint64_t fitted_arguments; /* a bit each, the return value first */
    uint8_t fits[64];          /* of those, in the same order */
};

/* Each pass builds its tree in the nodes of the pass before. */
struct node_pool {
    VEC(void *) nodes;
    size_t used;
};

struct checker {
    struct arena *arena;
    const struct oneliner_request *request;
    const struct syntax *syntax;
    struct typed_program *program;
    struct kl_error *error;
    jmp_buf failed;

    VEC(struct clause_facts) clauses;
    VEC(struct map_facts *) maps;
    struct mention *mentions; /* by the number of each NODE_VARIABLE */

    /* The pass at hand. */
    bool is_final;
    bool has_new_type;       /* or another fact that the next pass must start from */
    struct binding *untyped; /* the first map or variable whose type a statement waited for */
    struct node_pool exprs, stmts;

    /* The statement at hand. */
    struct clause_facts *clause;
    struct captures *captures;       /* inside a stream's function, and NULL elsewhere */
    const struct node *partner;      /* a print's clear or zero, and the other way round; or NULL */
    const struct node *stored_value; /* in a map, by `=`; or that of an earlier statement */
    struct variable *streamed_loop;  /* of the `for` that the stream's function runs, or NULL */
    jmp_buf *postponed;              /* leaves the statement for a later pass */
    bool is_in_macro;
    unsigned effects;        /* counts what changes something, or prints */
    unsigned volatile_reads; /* counts what may give another value if it is evaluated again */
};

static inline bool in_user_space(const struct checker *c)
{
    return c->clause->typed->is_hook || c->captures;
}

static inline bool is_as_bpftrace(const struct checker *c)
{
    return c->request->dialect == KL_DIALECT_BPFTRACE;
}

static inline bool is_as_ply(const struct checker *c)
{
    return c->request->dialect == KL_DIALECT_PLY;
}

static inline const char *describe(const struct checker *c, struct type type)
{
    return type_describe(c->arena, type);
}

/* errors.c */
_Noreturn void check_fail(struct checker *c, struct location where, const char *hint,
                          const char *format, ...) PRINTF_LIKE(4);
/* Fails with the error that is already filled in, placing it if it has no place. */
_Noreturn void check_pass_on(struct checker *c, struct location where);
/* The hint for a misspelt name. `nearest` may be NULL. */
const char *did_you_mean(struct checker *c, const char *nearest, const char *otherwise);
void offer_builtin(struct suggestion *nearest, const struct builtin *row);
const char *for_example(struct checker *c, const char *example);
void check_argument_count(struct checker *c, const struct node *call, size_t least, size_t most);

/* lookup.c: what a word names */
/* A builtin field or variable, or NULL. */
const struct builtin *lookup_value(const struct checker *c, const char *name);
/* Whether the word has a meaning that no map of that name can hide. */
bool is_reserved_word(const char *name);
bool is_boolean_word(const char *name);
bool is_reducer_call(const struct checker *c, const struct node *node);
/* NULL unless the node calls a builtin function. */
const struct builtin *lookup_function(const struct checker *c, const struct node *node);
/* False, with the error filled in, if there is no such enum value or common macro. */
bool lookup_constant(struct checker *c, const char *name, int64_t *value);
/* The type's definition, if it is only a name so far. */
const struct ctype *lookup_ctype(struct checker *c, const struct ctype *type,
                                 const struct node *node);
const struct ctype *lookup_spelling(struct checker *c, const char *spelling,
                                    const struct node *node);
struct cmember lookup_member(struct checker *c, const struct ctype *type, const struct node *name);
void define_types(struct checker *c);
/* The type that a row of builtins.def gives. */
struct type result_type(struct checker *c, const struct builtin *row);

/* nodes.c */
const struct expr *expr_new(struct checker *c, struct expr expr);
struct stmt *stmt_new(struct checker *c, struct stmt stmt);
struct expr number_literal(uint64_t number);
const struct expr *expr_number(struct checker *c, uint64_t number);
const struct expr *expr_string(struct checker *c, const char *string);
const struct expr *expr_wrap(struct checker *c, enum expr_kind kind, struct type type,
                             const struct expr *operand);
const struct expr *expr_pair(struct checker *c, enum expr_kind kind, struct type type,
                             const struct expr *left, const struct expr *right);
const struct expr *expr_binary(struct checker *c, struct type type, const struct expr *left,
                               enum node_operator op, const struct expr *right);
const struct expr *expr_minus(struct checker *c, const struct expr *operand);
const struct expr *expr_not(struct checker *c, const struct expr *condition);
const struct expr *expr_call_list(struct checker *c, const char *function, struct type type,
                                  expr_list arguments);
/* Both arguments, or the second, may be NULL. */
const struct expr *expr_call(struct checker *c, enum builtin_id function, struct type type,
                             const struct expr *first, const struct expr *second);
const struct expr *expr_tuple(struct checker *c, expr_list parts);
/* With the names or the kind of `like`. */
const struct expr *expr_tuple_like(struct checker *c, struct type like, expr_list parts);
const struct expr *expr_flag(struct checker *c, bool is_true);
const struct expr *expr_part(struct checker *c, const struct expr *tuple, size_t index);
struct stmt stmt_call(const struct node *node, const struct expr *call);

/* bindings.c */
struct binding *add_global(struct checker *c, const char *prefix, const char *name,
                           struct location where);
/* To the clause at hand. */
struct variable *add_variable(struct checker *c, const char *name, struct location where);
struct variable *variable_named(const struct checker *c, const struct node *node);
/* NULL if the node is no map's name. */
struct map_facts *map_named(struct checker *c, const struct node *node);
/* NULL if no statement has used that map. */
const struct binding *known_map_binding(const struct checker *c, const struct node *node);
bool type_only_adds(struct type type);
bool map_is_reduced(const struct map_facts *map);
/* As the program writes it. */
const char *binding_label(struct checker *c, const struct binding *binding);
void learn_type(struct checker *c, struct inferred *value, struct type type, struct location where);
/* Ends a pass. True if the pass learnt anything. */
bool settle_bindings(struct checker *c);

/* scopes.c */
void resolve_variables(struct checker *c);

/* settings.c */
void check_settings(struct checker *c);
/* `config.NAME`. NULL if the node is something else. */
const struct expr *check_setting(struct checker *c, const struct node *node);
/* Gives the map what its `let` says. */
void apply_declaration(struct checker *c, struct binding *map);

/* folding.c */
/* False unless the value is known before tracing. */
bool fold_number(const struct expr *value, int64_t *number);
/* NULL in the same case. */
const char *fold_string(const struct expr *value);

/* layouts.c: how values print under --as */
/* As lua/kprobe/dialects/layout.lua reads it. */
const char *layout_of(struct checker *c, struct type type);
const char *enum_spelling(struct checker *c, const struct ctype *enumeration);
/* Of each map, after the final pass. */
void give_layouts(struct checker *c);
/* The Lua for a function that the dialect's module makes. */
const char *dialect_function(struct checker *c, const char *name, const char *argument);

/* waiting.c */
/* Whether the expression or simple statement reads a map or a variable that has no type yet. */
bool must_wait(struct checker *c, const struct node *node);

/* placement.c: whether a clause is a hook */
void find_hooks(struct checker *c);
/* Ends a pass. True if the clause moves to the other side. */
bool settle_placement(struct clause_facts *clause);
bool runs_after_tracing(const struct checker *c);
void need_kernel(struct checker *c, const struct node *node);
void need_memory(struct checker *c, const struct node *node);

/* streams.c */
typedef struct stmt statement_rule(struct checker *c, const struct node *node);
/* For a statement that only user space can run: in place, or in a stream's function. */
struct stmt check_in_user_space(struct checker *c, const struct node *node, const char *verb,
                                const char *noun, statement_rule *rule);
/* The same for a call that needs nothing from the handler but its arguments. */
struct stmt call_in_user_space(struct checker *c, const struct node *node, const char *verb,
                               const char *noun, const struct expr *call);
void capture_variable(struct checker *c, const struct variable *variable);
void capture_event_field(struct checker *c, const char *field);
/* True if a stream's function runs a `for`, which from now on the handler will. */
bool move_loop_to_kernel(struct checker *c);
/* For a statement whose effect the handler would have to see. */
void refuse_in_stream(struct checker *c, const struct node *node);

/* memory.c: reading through pointers. In each of these, `node` places the errors */
/* The type that a value of a C type has. `node` places the error if it cannot be read. */
struct type type_of_value(struct checker *c, const struct ctype *type, bool is_user,
                          const struct node *node);
/* A string of Go or Rust becomes its text, and anything else stays as it is. */
const struct expr *with_text_read(struct checker *c, const struct expr *value);
/* The other way, for its members. */
const struct expr *without_text_read(const struct expr *value);
/* NULL unless the value is a string or a slice of Go or Rust. */
const struct expr *read_sequence_length(struct checker *c, const struct expr *value,
                                        const struct node *node);
const struct expr *read_member(struct checker *c, const struct expr *object,
                               const struct node *node);
const struct expr *read_element(struct checker *c, const struct expr *object,
                                const struct expr *index, const struct node *node);
const struct expr *read_target(struct checker *c, const struct expr *pointer,
                               const struct node *node);
const struct expr *take_address(struct checker *c, const struct expr *place,
                                const struct node *node);
/* An array as a pointer to its first element. */
const struct expr *decay_array(struct checker *c, const struct expr *array);
const struct expr *cast_to_pointer(struct checker *c, const struct expr *value,
                                   const struct ctype *type);
/* For the functions that read at a pointer or an integer. */
const struct expr *as_readable(struct checker *c, const struct expr *value,
                               const struct node *node);

/* conversions.c */
const struct expr *boolean_as_integer(struct checker *c, const struct expr *value);
const struct expr *as_condition(struct checker *c, const struct expr *value,
                                const struct node *node);
const struct expr *as_integer_type(struct checker *c, const struct expr *value, unsigned size,
                                   bool is_signed);
/* With its type, for a function that goes by that. A struct stays as it is. */
const struct expr *as_typed_pointer(struct checker *c, const struct expr *value);
/* A pointer stays one, where it would otherwise be passed as its address. */
const struct expr *keep_pointer(struct checker *c, const struct expr *value);
/* Marked to print as its type does. A short array becomes a tuple, and any other a copy, as a
 * struct does. */
const struct expr *as_printable(struct checker *c, const struct expr *value,
                                const struct node *node);
const struct expr *cast_to_spelling(struct checker *c, const struct expr *value,
                                    const struct node *type);
/* For taking its parts, each of which repeats the tuple's Lua. */
void check_can_split(struct checker *c, const struct expr *tuple, const struct node *node);

/* operators.c */
/* C's usual conversions. True if they end in a uint32. */
bool convert_operands(struct checker *c, const struct expr **left, const struct expr **right);
const struct expr *apply_unary(struct checker *c, enum node_operator op,
                               const struct expr *operand);
const struct expr *apply_arithmetic(struct checker *c, const struct expr *left,
                                    enum node_operator op, const struct expr *right,
                                    const struct node *right_node);
const struct expr *apply_order(struct checker *c, const struct expr *left, enum node_operator op,
                               const struct expr *right);
const struct expr *apply_choice(struct checker *c, const struct expr *condition,
                                const struct expr *left, const struct expr *right,
                                const struct node *node);
const struct expr *apply_equality(struct checker *c, const struct expr *left,
                                  const struct expr *right, const struct node *node);

/* ranges.c */
/* Warns if the types alone decide a comparison with a constant. `first` is its left operand. */
void warn_if_decided(struct checker *c, const struct expr *left, const struct expr *right,
                     const struct node *first, const struct node *operation);

/* literals.c */
const struct expr *check_literal(struct checker *c, const struct node *node);
/* A number if the text is one, and else a string. */
const struct expr *value_of_text(struct checker *c, const char *text);
const struct expr *check_parameter(struct checker *c, const struct node *node);
/* The text of an argument that must be a string literal. */
const char *literal_argument(struct checker *c, const struct node *call, size_t index,
                             const char *example);

/* event.c */
const struct expr *check_name(struct checker *c, const struct node *node);
const struct expr *read_event_field(struct checker *c, enum builtin_id field);
const struct expr *with_stack_mode(struct checker *c, const struct expr *stack, const char *mode);
const struct expr *read_register(struct checker *c, const char *name, const struct node *node);
/* NULL if `node` is not a field of `args` or `regs`. */
const struct expr *check_record_field(struct checker *c, const struct node *node);
/* `retval` with its type from BTF or DWARF. NULL if `node` is something else, or there is no such
 * type. */
const struct expr *check_typed_result(struct checker *c, const struct node *node);
/* The same if it is a string or a slice of Go or Rust, and else NULL. */
const struct expr *check_sequence_result(struct checker *c, const struct node *node);
/* To the clause at hand, if it probes a program. */
void give_program_scope(struct checker *c);

/* The files below walk the syntax tree, and call each other. */

/* expressions.c */
const struct expr *check_expression(struct checker *c, const struct node *node);
/* Booleans become 0 and 1. */
const struct expr *check_operand(struct checker *c, const struct node *node);
/* An integer or a pointer. */
const struct expr *check_integer(struct checker *c, const struct node *node);
const struct expr *check_condition(struct checker *c, const struct node *node);

/* blocks.c */
/* A block or a macro's expansion, for its value. */
const struct expr *check_value_block(struct checker *c, const struct node *node);
statement_rule check_block_statement;
/* Notes on the value that the node is a macro's argument. */
const struct expr *note_passing(struct checker *c, const struct expr *value,
                                const struct passing *passing);

/* casts.c */
const struct expr *cast_to(struct checker *c, const struct expr *value, const struct node *type);
/* Of a variable that is declared without a value. */
struct type declared_type_of(struct checker *c, const struct node *type);

/* tuples.c: also records, and the arrays that are not in memory */
const struct expr *check_tuple(struct checker *c, const struct node *node);
const struct expr *read_part(struct checker *c, const struct expr *tuple, uint64_t index,
                             const struct node *node);
const struct expr *read_named_part(struct checker *c, const struct expr *record,
                                   const struct node *node);
const struct expr *pick_part(struct checker *c, const struct expr *tuple, const struct expr *index,
                             const struct node *node);

/* variables.c */
const struct expr *check_variable(struct checker *c, const struct node *node);
const struct expr *check_variable_step(struct checker *c, const struct node *node);
/* An assignment, or a `let`. */
statement_rule check_variable_store;
struct stmt declare_variable(struct checker *c, struct variable *variable);

/* maps.c */
typedef const struct expr *value_rule(struct checker *c, const struct node *call);
/* For an argument that must be a whole map. */
struct map_facts *map_argument(struct checker *c, const struct node *call, const struct node *node);
/* The type of a row's value, once it has been read. */
struct type map_value_type(struct checker *c, const struct map_facts *map, const struct node *node);
const struct expr *check_row(struct checker *c, const struct node *node);
const struct expr *check_row_step(struct checker *c, const struct node *node);
statement_rule check_row_store, rule_delete;
value_rule rule_has_key, rule_len, rule_delete_value;
/* For whatever reads a row, counts the rows or deletes one. */
void note_read(struct checker *c, struct map_facts *map);

/* calls.c */
const struct expr *check_call(struct checker *c, const struct node *call);
statement_rule check_call_statement;
bool gives_value(struct checker *c, const struct node *call);

/* comptime.c: what is decided before tracing */
const struct expr *check_comptime(struct checker *c, const struct node *node);
/* 1 or 0 if only one way of that test is to be checked, and else -1. */
int decide_test(const struct node *branch, const struct node *test, const struct expr *value);
value_rule rule_getopt, rule_is_of_kind, rule_is_literal;
statement_rule rule_fail;

/* library.c */
/* An array of 4, 6 or 16 bytes that is not in memory, as an address. */
const struct expr *spell_array(struct checker *c, const struct expr *array,
                               const struct node *node);
value_rule rule_strlen, rule_strstr, rule_strcap, rule_syscall_name, rule_pton, rule_macaddr,
    rule_percpu_kaddr, rule_uaddr, rule_pid, rule_comm;

/* functions.c */
value_rule rule_kstack, rule_ustack, rule_reg, rule_nsecs, rule_cgroupid, rule_bswap, rule_ntop;

/* pointers.c */
value_rule rule_sizeof, rule_offsetof, rule_kptr, rule_uptr;
/* An expression is not evaluated, and needs nothing. */
struct type type_of_expression(struct checker *c, const struct node *node);
/* A member, or a chain such as `f_path.dentry`, whose spelling is added to `path`. */
struct cmember follow_path(struct checker *c, const struct ctype *type, const struct node *node,
                           struct text *path);

/* kernel_data.c */

value_rule rule_path, rule_symbolic, rule_kvar, rule_container_of, rule_list_entries;
/* The iterator of a `for`. Its operand has the type of an entry. */
const struct expr *check_list_entries(struct checker *c, const struct node *call);
statement_rule rule_print_event;

/* strings.c */
/* A pointer to characters is read. */
const struct expr *as_string(struct checker *c, const struct expr *value, const struct node *node);
const struct expr *check_string(struct checker *c, const struct node *node);
value_rule rule_str, rule_buf, rule_strcmp, rule_strncmp, rule_strcontains;

/* printing.c */
statement_rule rule_printf, rule_print, rule_time, rule_join, rule_cat, rule_system,
    rule_clear_or_zero;
/* Pairs each print of a map with the clear or zero that follows it. Gives each statement's partner,
 * or NULL if the block has no such pair. */
const struct node **find_drains(struct checker *c, const struct node *block);

/* loops.c */
statement_rule check_while, check_unroll, check_for;

/* statements.c */
/* The block's first `count` statements. */
const struct stmt *check_statements(struct checker *c, const struct node *block, size_t count);
/* Stands for a statement that must wait for a later pass. */
struct stmt left_out(const struct checker *c, const struct node *node);
const struct stmt *check_block(struct checker *c, const struct node *block);
/* NULL if it must wait for a later pass. */
const struct expr *check_test(struct checker *c, const struct node *test);

#endif
