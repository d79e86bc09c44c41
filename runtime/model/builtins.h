/* The rows of builtins.def: the event's fields, and the functions, reducers and variables that
 * kprobe-lua gives to programs. */
#ifndef MODEL_BUILTINS_H
#define MODEL_BUILTINS_H

#include "runtime/model/attach_point.h"

enum { TASK_COMM_SIZE = 16, MANY_ARGUMENTS = 200, MOST_ALIASES = 2 };

/* EVENT_pid, BUILTIN_str and so on. Each is its row's index in `builtins`. */
enum builtin_id {
#define FIELD(name, ...) EVENT_##name,
#define FUNCTION(name, ...) BUILTIN_##name,
#define REDUCER(name, ...) BUILTIN_##name,
#define VARIABLE(name, ...) BUILTIN_##name,
#include "runtime/model/builtins.def"
    BUILTIN_COUNT
};

enum builtin_kind { BUILTIN_FIELD, BUILTIN_FUNCTION, BUILTIN_REDUCER, BUILTIN_VARIABLE };

enum builtin_result {
    RESULT_NOTHING,
    RESULT_ANY, /* it depends on the arguments or on the attach point */
    RESULT_BOOLEAN,
    RESULT_INTEGER,  /* signed, of 64 bits */
    RESULT_NATURAL,  /* of 64 bits, and never negative */
    RESULT_UNSIGNED, /* of 64 bits */
    RESULT_U32,
    RESULT_ID, /* unsigned, of 32 bits, and below 2^31 */
    RESULT_STRING,
    RESULT_LABEL, /* becomes text only when it is printed */
    RESULT_STACK,
    RESULT_POINTER,
    RESULT_RECORD, /* only its fields can be read */
    RESULT_REDUCTION,
};

enum body_kind { BODY_NONE, BODY_C, BODY_LUA, BODY_LAZY, BODY_FOLDED };

struct builtin_body {
    enum body_kind kind;
    const char *module; /* in lua/kprobe/builtins, for BODY_LUA and BODY_LAZY */
};

struct arity {
    int least, most;
};

struct builtin {
    const char *name;
    const char *aliases[MOST_ALIASES + 1]; /* more names in one-liners. NULL ends the list */
    enum builtin_id id;
    enum builtin_kind kind;

    struct arity arity;          /* Lua ignores extra arguments; one-liners refuse them */
    struct arity oneliner_arity; /* if it differs. builtin_oneliner_arity() chooses */
    /* A letter for each parameter, by which a one-liner's call is checked: `i` an integer, `a` an
     * address, `m` a pointer that is read, `s` a string, `l` a string literal, `*` anything. NULL
     * if the translator has a rule of its own. */
    const char *parameters;
    const char *example; /* of a call, for the hint where a literal is missing */
    enum builtin_result result;
    unsigned size;       /* of a string with its terminator, if that is fixed */
    const char *pointee; /* the C type that a pointer points to */

    struct builtin_body handler, user;
    enum point_need need; /* on every use. A body may ask for more */
    /* In user space it names addresses of the traced process, which may have exited by then. So
     * that process's mappings must be tracked from the start. */
    bool names_user_addresses;

    bool is_lua_only; /* one-liners know only its aliases */
    bool is_oneliner_only;
    bool is_in_hooks; /* a field that a hook's `e` has too */
    bool is_numbered; /* a field that is written with a number, as arg0 */
    bool is_unsafe;   /* it needs --unsafe */
    bool is_volatile; /* two reads in one event can differ */
    /* The first release had this name. Any other gives way to a program that uses the same word for
     * something of its own, so never set this on a new row. */
    bool is_reserved;
};

extern const struct builtin builtins[BUILTIN_COUNT];

#define builtins_each(row)                                                                         \
    for (const struct builtin *row = builtins; row < builtins + BUILTIN_COUNT; row++)

/* Each of these gives NULL if there is no such row. */
const struct builtin *builtin_lua_field(const char *name);
const struct builtin *builtin_lua_global(const char *name);
/* A field or a variable, by its name or an alias. */
const struct builtin *builtin_oneliner_value(const char *name);
/* Not a reducer, because a program can declare its own. */
const struct builtin *builtin_oneliner_function(const char *name);

struct arity builtin_oneliner_arity(const struct builtin *row);
/* The number in a numbered field's name, at most INT_MAX. -1 if the name is not of that row. */
int builtin_number(const struct builtin *row, const char *name);

#endif
