/* Under --as, a value prints by its type in the one-liner, which Lua has lost. So that goes along
 * as text. */
#include "runtime/oneliner/check/checker.h"

/* ply pads a string to the size of its array. */
enum { PLY_STRING = 128, PLY_ALIGNMENT = 8 };

static void add_layout(struct checker *c, struct text *layout, struct type type);

static void add_parts(struct checker *c, struct text *layout, struct type type)
{
    const char *brackets = type.is_array ? "[]" : "()";
    if (type.names)
        brackets = "{}";
    text_append(layout, brackets, 1);
    for (size_t i = 0; i < type.part_count; i++) {
        if (i > 0)
            text_add(layout, ", ");
        if (type.names)
            text_printf(layout, "%s = ", type.names[i]);
        add_layout(c, layout, type.parts[i]);
    }
    text_add(layout, brackets + 1);
}

static void add_layout(struct checker *c, struct text *layout, struct type type)
{
    if (type.kind == TYPE_TUPLE)
        add_parts(c, layout, type);
    else if (is_as_ply(c) && type.kind == TYPE_STRING)
        text_printf(layout, "width %zu",
                    round_up(type.size ? type.size : PLY_STRING, PLY_ALIGNMENT) - 1);
    else if (type.width)
        text_printf(layout, "width %u", type.width);
    else if (type.is_flag)
        text_add(layout, "bool");
    else if (type.enumeration)
        text_printf(layout, "names of %s", enum_spelling(c, type.enumeration));
    else if (type.kind == TYPE_POINTER)
        text_add(layout, "hex");
    else if (type.is_wall_time)
        text_add(layout, "any");
    else if (type.is_time)
        text_add(layout, "time");
    else if (type.is_unsigned && !type.is_nonnegative)
        text_add(layout, "u64");
    else if (type.kind == TYPE_OBJECT || same_or_both_null(type.maker, "deref"))
        text_add(layout, "struct");
    else
        text_add(layout, same_or_both_null(type.maker, "buf") ? "bytes" : "any");
}

const char *enum_spelling(struct checker *c, const struct ctype *enumeration)
{
    struct kernel_types *types = c->request->types;
    return can_be_named(enumeration) && !ctype_is_hidden(types, enumeration)
               ? enumeration->spelling
               : ctype_alias(types, enumeration);
}

const char *layout_of(struct checker *c, struct type type)
{
    struct text layout = { .arena = c->arena };
    add_layout(c, &layout, type);
    return layout.bytes;
}

/* NULL if the values say it all. */
static const char *needed_layout(struct checker *c, struct type type)
{
    const char *layout = layout_of(c, type);
    bool is_flat = type.kind != TYPE_TUPLE ||
                   (type.part_count != 1 && type_count_values(type) == type.part_count);
    /* bpftrace prints an empty map as 0 if it has no key. */
    return is_flat && (type.kind != TYPE_TUPLE || type.part_count) &&
                   !layout[strspn(layout, "(any, )")]
               ? NULL
               : layout;
}

void give_layouts(struct checker *c)
{
    vec_each (map, &c->maps) {
        struct binding *binding = (*map)->value.binding;
        binding->key_layout = needed_layout(c, (*map)->written_key);
        binding->value_layout = needed_layout(c, binding->type);
    }
}

const char *dialect_function(struct checker *c, const char *name, const char *argument)
{
    return arena_printf(c->arena, DIALECT_MODULE ".%s(\"%s\")", name, argument);
}
