/* What the tools that follow calls ask about the kernel's functions. */
#include "runtime/base/lua_fields.h"
#include "runtime/model/descriptions.h"
#include "runtime/model/lua_call.h"
#include "runtime/results/lua/view.h"

static bool can_hold_errno(const struct field *result)
{
    return result->kind == FIELD_POINTER ||
           (result->kind == FIELD_INTEGER && result->is_signed && result->size >= 4);
}

/* A `const char *` is a string, where a `char *` may be a buffer that is yet to be filled. */
static int find_string(const struct signature *signature)
{
    vec_each (field, &signature->parameters.fields) {
        const char *star = strchr(field->declaration, '*');
        if (field->kind == FIELD_POINTER && starts_with(field->declaration, "const char *") &&
            star[1] != '*')
            return field->position;
    }
    return 0;
}

static void push_function(lua_State *L, struct source *source, const struct attach_point *point)
{
    const char *module = NULL;
    const struct signature *signature =
        source->points->signature ? source->points->signature(source, point, &module) : NULL;
    lua_createtable(L, 0, 4);
    set_string_field(L, "name", point->function);
    set_string_field(L, "module", module);
    set_integer_field(L, "address", (lua_Integer)point->address);
    if (!signature)
        return;
    set_boolean_field(L, "can_fail", signature->has_result && can_hold_errno(&signature->result));
    set_integer_field(L, "string_position", find_string(signature));
}

/* (spec) gives a KernelFunction for each match. */
static int list_functions(lua_State *L)
{
    struct source *source = view_of(L)->source;
    struct kl_error error;
    attach_point_list points = { 0 };
    if (source_query(source, luaL_checkstring(L, 1), NOWHERE, &points, &error))
        return raise_in_lua(L, &error);
    lua_createtable(L, (int)points.count, 0);
    vec_each (point, &points) {
        push_function(L, source, point);
        lua_rawseti(L, -2, point - points.items + 1);
    }
    return 1;
}

/* (name, module?) gives its Arguments, or nil. */
static int describe_function(lua_State *L)
{
    struct kernel_types *types = view_of(L)->source->types;
    const struct signature *signature =
        kernel_types_signature(types, luaL_optstring(L, 2, NULL), luaL_checkstring(L, 1));
    if (!signature)
        return 0;
    describe_record(L, types, &signature->parameters);
    return 1;
}

/* Gives the part of a Host that asks the running kernel, which a top level may need too. */
static int running_kernel(lua_State *L)
{
    struct source *source = view_of(L)->source;
    lua_newtable(L);
    if (source->target->extend_host)
        source->target->extend_host(source, L);
    set_boolean_field(L, "has_chosen_processes", source->selection.ids.count > 0);
    return 1;
}

const luaL_Reg functions_natives[] = { { "functions", list_functions },
                                       { "describe_function", describe_function },
                                       { "running_kernel", running_kernel },
                                       { NULL, NULL } };
