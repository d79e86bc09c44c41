/* A map's rows as they come out of the backend, with their keys named, and joined where those then
 * read the same. */
#ifndef RESULTS_GATHER_H
#define RESULTS_GATHER_H

#include "runtime/results/repr/decode.h"
#include "runtime/source/source.h"

#include <lua.h>

struct gathered_row {
    const struct kl_value *key;
    union {
        struct piece *pieces;   /* of a reducer: the states that are to be merged */
        struct kl_value *value; /* of a plain map */
    };
};

struct gathering {
    const struct decoder *decoder;
    struct backend *backend; /* NULL if no map is loaded */
    bool is_tracing;         /* so handlers may be updating the map */
    struct arena *arena;
    struct map *map;
    void (*push_item)(lua_State *L, const struct kl_value *value); /* of a state's array */
    bool deletes;
    const struct kl_value *wanted; /* the only key to read, or NULL */
    const uint8_t *stored_key;     /* that key as it is stored; NULL if it cannot be */
    VEC(struct gathered_row) rows;
};

/* Set all but `rows` before. */
int gather_rows(struct gathering *gathering, struct kl_error *error);
/* False unless the row has one state, which is one word. */
bool gather_state_word(const struct map *map, const struct gathered_row *row, uint64_t *word);
/* Pushes the row's merged state. A failure of `merge` is raised. */
void gather_push_state(lua_State *L, const struct gathering *gathering,
                       const struct gathered_row *row);

#endif
