/* The BPF maps that hold a map's rows, and the adding of a row. */
#ifndef COMPILER_LOWER_ROWS_H
#define COMPILER_LOWER_ROWS_H

#include "runtime/compiler/eval/eval.h"

/* The BPF map that is searched first. A plain map has no other. */
int rows_bpf_map(struct eval *ev, const struct map *map);
/* Finds the row, adding one if there is none: `initial` and then zeros. Where that fails the loss
 * is counted, and the path goes on in `*lost`. */
struct ir_inst *rows_find_or_add(struct eval *ev, struct state *s, const struct map *map,
                                 const struct value *parts, int64_t initial, struct state **lost);
/* `status` is what the kernel's helper gave. */
void rows_count_failed_insert(struct eval *ev, struct state *s, const struct map *map,
                              struct ir_inst *status);
/* Adds to the number of rows if the status is 0, and if a handler reads that number. */
void rows_count_change(struct eval *ev, struct state *s, const struct map *map,
                       struct ir_inst *status, int change);
struct ir_inst *rows_count(struct eval *ev, struct state *s, const struct map *map);

/* Before a key is written, if the map has generations. */
void rows_load_generation(struct eval *ev, struct state *s, const struct map *map);

/* Where a reducer's state for one key and one CPU may lie. */
struct state_place {
    enum state_home { HOME_MAIN, HOME_OVERFLOW, HOME_RESERVE } home;
    struct ir_inst *cpu;
};

/* Looks it up, or deletes it. NULL if the map has no such home. */
struct ir_inst *rows_state_on_cpu(struct eval *ev, struct state *s, const struct map *map,
                                  const struct value *parts, struct state_place place,
                                  bool deletes);

#endif
