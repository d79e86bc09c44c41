#include "runtime/model/program.h"

unsigned map_key_part_size(const struct map *map, size_t part)
{
    return map->key[part]->kind == REPR_MIXED ? REPR_WORD : map->key[part]->size;
}

unsigned map_key_size(const struct map *map)
{
    unsigned size = 0;
    for (size_t i = 0; i < map->key_length; i++)
        size += map_key_part_size(map, i);
    return size;
}

unsigned map_key_styles_offset(const struct map *map)
{
    return map->reducer ? map->state.row_size : map->value->size;
}

unsigned map_row_size(const struct map *map)
{
    unsigned size = map_key_styles_offset(map);
    for (size_t i = 0; i < map->key_length; i++)
        if (map->key[i]->kind == REPR_MIXED)
            size += REPR_WORD;
    return size;
}

bool map_key_has_stacks(const struct map *map)
{
    for (size_t i = 0; i < map->key_length; i++)
        if (repr_has_stacks(map->key[i]))
            return true;
    return false;
}

bool map_has_stacks(const struct map *map)
{
    vec_each (field, &map->state.fields)
        if (field->repr && repr_has_stacks(field->repr))
            return true;
    return map_key_has_stacks(map) || (map->value && repr_has_stacks(map->value));
}

void map_each_stack_id(const struct map *map, const uint8_t *key, const uint8_t *row,
                       stack_id_visitor *visit, void *context)
{
    for (size_t i = 0; i < map->key_length; i++) {
        repr_each_stack_id(map->key[i], key, visit, context);
        key += map_key_part_size(map, i);
    }
    if (map->value)
        repr_each_stack_id(map->value, row, visit, context);
    vec_each (field, &map->state.fields)
        for (size_t i = 0; field->repr && i < field->count; i++)
            repr_each_stack_id(field->repr, row + field->offset + i * field->width, visit, context);
}

const char *map_label(struct arena *arena, const struct map *map)
{
    return map->name ? arena_printf(arena, "@%s", map->name) : "an unnamed map";
}
