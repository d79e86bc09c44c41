/* C's types and named arguments, as the tables that lua/kprobe/internal.lua describes. */
#ifndef MODEL_DESCRIPTIONS_H
#define MODEL_DESCRIPTIONS_H

#include "runtime/types/ctype.h"

#include <lua.h>

/* Each pushes one table. */
void describe_ctype(lua_State *L, struct kernel_types *types, const struct ctype *type);
void describe_field(lua_State *L, struct kernel_types *types, const struct field *field);
void describe_record(lua_State *L, struct kernel_types *types, const struct record *record);

#endif
