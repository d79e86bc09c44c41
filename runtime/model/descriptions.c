#include "runtime/model/descriptions.h"

#include "runtime/base/lua_fields.h"
#include "runtime/types/storage.h"

static void add_enumerators(lua_State *L, struct kernel_types *types, const struct ctype *type)
{
    struct kl_error ignored;
    type = ctype_read_whole(types, type, &ignored);
    if (!type || !type->enumerators.count)
        return;
    lua_newtable(L);
    vec_each (enumerator, &type->enumerators) {
        lua_newtable(L);
        set_string_field(L, "name", enumerator->name);
        set_integer_field(L, "value", enumerator->value);
        lua_rawseti(L, -2, enumerator - type->enumerators.items + 1);
    }
    lua_setfield(L, -2, "enumerators");
}

void describe_ctype(lua_State *L, struct kernel_types *types, const struct ctype *type)
{
    static const char *const kinds[] = {
        [CTYPE_VOID] = "void",     [CTYPE_INTEGER] = "integer", [CTYPE_POINTER] = "pointer",
        [CTYPE_ARRAY] = "array",   [CTYPE_STRUCT] = "struct",   [CTYPE_NAMED] = "named",
        [CTYPE_OPAQUE] = "opaque",
    };
    lua_checkstack(L, LUA_MINSTACK);
    lua_newtable(L);
    set_string_field(L, "kind", kinds[type->kind]);
    set_string_field(L, "spelling", type->spelling);
    set_string_field(L, "typedef", type->typedef_name);
    set_integer_field(L, "size", type->size);
    set_boolean_field(L, "is_signed", type->is_signed);
    set_boolean_field(L, "points_to_user", type->points_to_user);
    if (type->target)
        set_string_field(L, "target", type->target->spelling);
    if (type->kind == CTYPE_INTEGER)
        add_enumerators(L, types, type);
}

static bool is_readable(const struct field *field)
{
    if (!field->ctype)
        return field->kind != FIELD_OPAQUE;
    return field->ctype->kind != CTYPE_OPAQUE &&
           storage_covers(field->storage, 0, field->ctype->size);
}

void describe_field(lua_State *L, struct kernel_types *types, const struct field *field)
{
    static const char *const kinds[] = {
        [FIELD_INTEGER] = "integer", [FIELD_POINTER] = "pointer", [FIELD_STRING] = "string",
        [FIELD_ARRAY] = "array",     [FIELD_STRUCT] = "struct",   [FIELD_OPAQUE] = "opaque",
    };
    static const char *const places[] = {
        [FIELD_IN_PLACE] = NULL, [FIELD_DATA_LOC] = "data_loc", [FIELD_REL_LOC] = "rel_loc"
    };
    lua_newtable(L);
    set_string_field(L, "name", field->name);
    set_string_field(L, "kind", kinds[field->kind]);
    set_string_field(L, "place", places[field->place]);
    set_string_field(L, "spelling", field->type);
    set_integer_field(L, "offset", field->offset);
    set_integer_field(L, "size", field->size);
    set_integer_field(L, "count", field->count);
    set_integer_field(L, "position", field->position);
    set_boolean_field(L, "is_signed", field->is_signed);
    set_boolean_field(L, "is_readable", is_readable(field));
    if (!field->ctype && !field->btf)
        return;
    describe_ctype(L, types,
                   field->ctype ? field->ctype : ctype_from_btf(types, field->btf, field->type_id));
    lua_setfield(L, -2, "type");
}

void describe_record(lua_State *L, struct kernel_types *types, const struct record *record)
{
    lua_newtable(L);
    set_string_field(L, "print_format", record->print_format);
    vec_each (field, &record->fields) {
        describe_field(L, types, field);
        lua_rawseti(L, -2, field - record->fields.items + 1);
    }
    if (!record->result)
        return;
    describe_field(L, types, record->result);
    lua_setfield(L, -2, "result");
}
