/* A function's parameters and result, from its prototype in BTF. */
#include "runtime/base/text.h"
#include "runtime/types/btf.h"

#include <bpf/btf.h>

static const char *name_of(const struct btf *btf, __u32 offset)
{
    const char *name = btf__name_by_offset(btf, offset);
    return name ? name : "";
}

const char *signature_spell(struct arena *arena, const struct btf *btf, unsigned id)
{
    const struct btf_type *type = btf__type_by_id(btf, id);
    if (!id || !type)
        return "void";
    const char *name = name_of(btf, type->name_off);
    if (btf_is_composite(type) || btf_is_fwd(type))
        return arena_printf(arena, "%s %s", btf_is_union(type) ? "union" : "struct", name);
    if (btf_is_any_enum(type))
        return arena_printf(arena, "enum %s", name);
    if (btf_is_func_proto(type))
        return "function";
    if (btf_is_array(type))
        return arena_printf(arena, "%s[]", signature_spell(arena, btf, btf_array(type)->type));
    if (!btf_is_ptr(type) && !btf_is_mod(type))
        return name;

    const char *inner = signature_spell(arena, btf, type->type);
    if (btf_is_ptr(type))
        return arena_printf(arena, "%s%s*", inner, ends_with(inner, "*") ? "" : " ");
    return btf_is_const(type) && !ends_with(inner, "*") ? arena_printf(arena, "const %s", inner)
                                                        : inner;
}

/* A struct that fits a register, such as kuid_t, is passed as an integer. */
static struct field describe(struct arena *arena, const struct btf *btf, __u32 id, const char *name,
                             unsigned word_size)
{
    const char *spelling = signature_spell(arena, btf, id);
    struct field field = {
        .name = arena_strdup(arena, name),
        .declaration =
            arena_printf(arena, "%s%s%s", spelling, ends_with(spelling, "*") ? "" : " ", name),
        .kind = FIELD_OPAQUE,
        .btf = btf,
        .type_id = id,
    };
    const struct btf_type *type = btf__type_by_id(btf, id);
    while (type && (btf_is_mod(type) || btf_is_typedef(type)))
        type = btf__type_by_id(btf, type->type);
    if (!type)
        return field;

    field.size = field.width = btf_is_ptr(type) ? word_size : type->size;
    if (field.size && field.size <= word_size && !(field.size & (field.size - 1)))
        field.kind = btf_is_ptr(type) ? FIELD_POINTER : FIELD_INTEGER;
    /* Older BTF does not say whether an enum is signed, and few use their top bit otherwise. */
    field.is_signed = btf_is_int(type) ? btf_int_encoding(type) & BTF_INT_SIGNED
                                       : btf_is_enum(type) && type->size == 4;
    field.holds_struct = btf_is_composite(type);
    return field;
}

/* The little-endian 64-bit architectures agree on that, while they all have registers left. */
static bool is_passed_in_two_words(const struct field *field, int words_before, unsigned word_size)
{
    enum { FEWEST_REGISTERS = 6 };
    bool is_aligned = btf__align_of(field->btf, field->type_id) <= (int)word_size;
    return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && word_size == 8 && field->holds_struct &&
           field->size > word_size && field->size <= 2 * word_size && is_aligned &&
           words_before + 2 <= FEWEST_REGISTERS;
}

void signature_read(struct arena *arena, const struct btf *btf, const struct btf_type *prototype,
                    unsigned skipped, unsigned word_size, struct signature *signature)
{
    bool is_regular = true;
    for (unsigned i = skipped; i < btf_vlen(prototype); i++) {
        const struct btf_param *parameter = &btf_params(prototype)[i];
        const char *name = name_of(btf, parameter->name_off);
        if (!parameter->type) {
            signature->is_variadic = true;
            break;
        }
        struct field field =
            describe(arena, btf, parameter->type,
                     *name ? name : arena_printf(arena, "arg%u", i - skipped), word_size);
        if (is_passed_in_two_words(&field, signature->words, word_size))
            field.kind = FIELD_STRUCT;
        /* Where the arguments after any other wide one lie depends on the architecture. */
        is_regular &= field.kind != FIELD_OPAQUE;
        field.kind = is_regular ? field.kind : FIELD_OPAQUE;
        field.position = 1 + signature->words;
        signature->words += (int)(round_up(field.size, word_size) / word_size);
        vec_push(arena, &signature->parameters.fields, field);
    }
    signature->has_result = prototype->type != 0;
    if (signature->has_result)
        signature->result = describe(arena, btf, prototype->type, "retval", word_size);
    signature->parameters.result = signature->has_result ? &signature->result : NULL;
}

const struct field *signature_field(const struct signature *signature, int word)
{
    vec_each (field, &signature->parameters.fields)
        if (field->position == word + 1)
            return field;
    return NULL;
}
