#include "runtime/model/builtins.h"

#include "runtime/base/text.h"

#include <limits.h>
#include <stdlib.h>

/* clang-format off */
#define NONE { BODY_NONE, NULL }
#define C(function) { BODY_C, NULL }
#define BOUND { BODY_C, NULL }
#define LUA(module) { BODY_LUA, #module }
#define LAZY(module) { BODY_LAZY, #module }
#define FOLDED { BODY_FOLDED, NULL }

#define MANY MANY_ARGUMENTS
#define ALIASES(...) .aliases = { __VA_ARGS__ }
#define LUA_ONLY .is_lua_only = true
#define ONELINER_ONLY .is_oneliner_only = true
#define IN_HOOKS .is_in_hooks = true
#define NUMBERED .is_numbered = true
#define VOLATILE .is_volatile = true
#define UNSAFE .is_unsafe = true
#define RESERVED .is_reserved = true

#define FIELD(word, in_handler, ...) \
    { .name = #word, .id = EVENT_##word, .kind = BUILTIN_FIELD, .handler = in_handler, \
      .result = __VA_ARGS__ },
#define FUNCTION(word, least, most, in_handler, in_user_space, ...) \
    { .name = #word, .id = BUILTIN_##word, .kind = BUILTIN_FUNCTION, .arity = { least, most }, \
      .handler = in_handler, .user = in_user_space, .result = __VA_ARGS__ },
#define REDUCER(word, least, most) \
    { .name = #word, .id = BUILTIN_##word, .kind = BUILTIN_REDUCER, .arity = { least, most }, \
      .result = RESULT_REDUCTION },
#define VARIABLE(word, in_handler, ...) \
    { .name = #word, .id = BUILTIN_##word, .kind = BUILTIN_VARIABLE, .handler = in_handler, \
      .user = BOUND, .result = __VA_ARGS__ },
/* clang-format on */

const struct builtin builtins[BUILTIN_COUNT] = {
#include "runtime/model/builtins.def"
};

int builtin_number(const struct builtin *row, const char *name)
{
    enum { MOST_DIGITS = 9 };
    if (!row->is_numbered || !starts_with(name, row->name))
        return -1;
    const char *digits = name + strlen(row->name);
    size_t count = strspn(digits, "0123456789");
    if (count == 0 || digits[count] != '\0')
        return -1;
    return count > MOST_DIGITS ? INT_MAX : atoi(digits);
}

static bool has_name(const struct builtin *row, const char *name)
{
    if (row->is_numbered)
        return builtin_number(row, name) >= 0;
    return same_string(row->name, name);
}

static bool has_oneliner_name(const struct builtin *row, const char *name)
{
    return (!row->is_lua_only && has_name(row, name)) || is_listed(name, row->aliases);
}

const struct builtin *builtin_lua_field(const char *name)
{
    builtins_each (row)
        if (row->kind == BUILTIN_FIELD && has_name(row, name))
            return row;
    return NULL;
}

const struct builtin *builtin_lua_global(const char *name)
{
    builtins_each (row)
        if (row->kind != BUILTIN_FIELD && !row->is_oneliner_only && has_name(row, name))
            return row;
    return NULL;
}

const struct builtin *builtin_oneliner_value(const char *name)
{
    builtins_each (row) {
        bool is_value = row->kind == BUILTIN_FIELD || row->kind == BUILTIN_VARIABLE;
        if (is_value && has_oneliner_name(row, name))
            return row;
    }
    return NULL;
}

const struct builtin *builtin_oneliner_function(const char *name)
{
    builtins_each (row)
        if (row->kind == BUILTIN_FUNCTION && has_oneliner_name(row, name))
            return row;
    return NULL;
}

struct arity builtin_oneliner_arity(const struct builtin *row)
{
    return row->oneliner_arity.most > 0 ? row->oneliner_arity : row->arity;
}
