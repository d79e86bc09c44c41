/* What a script declares: probes, maps and reducers. */
#ifndef MODEL_PROGRAM_H
#define MODEL_PROGRAM_H

#include "runtime/base/error.h"
#include "runtime/model/attach_point.h"
#include "runtime/model/repr.h"

#include <kprobe-lua/result.h>
#include <stdint.h>

/* Metatable names of the Lua objects. Each is a userdata that holds one pointer. */
#define MAP_METATABLE "kprobe.map"
#define REDUCER_METATABLE "kprobe.reducer"
#define REDUCTION_METATABLE "kprobe.reduction" /* a table, in user space */
#define STREAM_METATABLE "kprobe.stream"
/* The registry's table from each C function that scripts can reach to its name. */
#define FUNCTION_NAMES "kprobe.function_names"
/* Starts the chunk name of all Lua that is built into the library. */
#define EMBEDDED_PREFIX "kprobe."

enum { MAX_KEY_PARTS = KL_MOST_KEY_PARTS, DEEPEST_TABLE = 3, MAX_STRING = 256, MAX_ROWS = 1 << 27 };
enum { LONGEST_READ = 2000 }; /* of a string or of bytes, where the program asks for a length */
enum { LOOP_CAP = 256, MOST_ROUNDS = 100000 };
enum { MOST_LISTED_ROWS = 4096 }; /* that a handler can go over */

struct reducer {
    const char *name;
    struct location where;
    int values;          /* how many of a call's arguments come from the event */
    int most_parameters; /* that any of its functions takes */
    bool runs_in_user_space;
    int definition; /* the table given to `reducer`, as a registry reference */
};

/* What an array's elements are, if they are not plain integers. */
enum element_kind { ELEMENTS_INTEGER, ELEMENTS_STRING, ELEMENTS_STACK, ELEMENTS_ANY };

struct state_field {
    const char *name;
    unsigned offset; /* in the row */
    unsigned width;
    unsigned count; /* 0 for one integer */
    int64_t initial;
    enum element_kind elements;
    unsigned longest;        /* of its strings */
    const struct repr *repr; /* of elements that are no plain integers; NULL until one is stored */
    bool is_chunked;         /* then its offset counts in the chunks, and not in the row */
};

/* A reducer's row on one CPU starts with two 32-bit words. Other CPUs' rows are zeros after an
 * insert, so only the rows marked live hold a state. */
enum { ROW_LIVE = 0, ROW_BUSY = 4, ROW_HEADER = 8, MAX_ROW_SIZE = 32768 };

/* A long array is mostly zeros. It is kept in a BPF map of its own, in chunks that are added on
 * use.
 */
enum { LONGEST_IN_ROW = 2048, CHUNK_SIZE = 512, LONGEST_ARRAY = 1 << 20 };

struct state_layout {
    bool has_chunks;
    VEC(struct state_field) fields;
    unsigned row_size;
};

/* The compiler fills in everything after `evicts`, from the way that handlers use the map. */
struct map {
    const char *name; /* NULL if it does not print */
    struct location where;
    uint64_t lost_in_user_space; /* updates from there that found no room */
    bool was_said_full;
    bool has_had_rows;    /* in its BPF maps, when they were read */
    int object;           /* its Lua value, as a registry reference */
    unsigned word_offset; /* in the BPF maps that have one word for each map */
    uint32_t max_keys;    /* 0 for the default */
    bool evicts;

    bool has_key_shape;
    size_t key_length;
    const struct repr *key[MAX_KEY_PARTS];
    const char *key_names[MAX_KEY_PARTS]; /* of the first field that each was read from, or NULL */

    const struct repr *value; /* of a plain map. NULL until something shows it */
    bool is_read;             /* a handler reads its values */
    bool is_assumed;          /* to hold integers, because nothing shows its values */
    bool is_added_to;         /* a handler may add to a value in place */
    bool is_counter;          /* its values are sums, so two rows for one key add up */
    bool is_measured;         /* a handler asks how many rows it has */

    const struct reducer *reducer;
    struct state_layout state;
    int parameters; /* a registry reference to a list with a count `n` */
    /* Its rows' keys end in a generation, so that handlers can move on while the old rows are
     * taken. */
    bool has_generations;
    int generation;  /* that handlers now fill */
    bool needs_lock; /* its update does more than add to zeros */
};

struct probe {
    size_t index; /* in the program */
    VEC(const char *) specs;
    int handler;              /* a registry reference */
    const struct table *only; /* the functions that its wildcards may match, or NULL for any */
    bool all_tasks;
    int rounds;      /* that a loop may go round if its bound is not a constant; 0 for LOOP_CAP */
    bool is_lenient; /* memory that cannot be read gives zeros */
    enum missing_probes { MISSING_WARN, MISSING_ERROR, MISSING_IGNORE } missing; /* of its list */
    bool is_internal;
    bool ignores_switch; /* it runs from when it is attached */
    bool is_query;       /* it only asks what matches, and will not attach */
    struct location where;
};

struct hook {
    enum trigger trigger;
    uint64_t period_ns;
    int function;         /* a registry reference */
    size_t probes_before; /* how many had been declared */
};

struct stream {
    int function; /* a registry reference */
};

struct program {
    VEC(struct hook) hooks;
    struct reprs reprs;
    bool runs_while_tracing;   /* some of its Lua does */
    bool names_user_addresses; /* its Lua refers to a builtin that does */
    VEC(struct map *) maps;
    VEC(struct probe *) probes;
    warning_list warnings; /* from before it is compiled */
};

/* A number is the same key however it prints. So a mixed part of a key is stored without its style
 * tag, and the row ends in those tags, as the latest assignment gave them. */
unsigned map_key_part_size(const struct map *map, size_t part);
/* Without the generation. */
unsigned map_key_size(const struct map *map);
/* Where the key's style tags start in a row, after its value or its state. */
unsigned map_key_styles_offset(const struct map *map);
/* Of one CPU's row, without its key. */
unsigned map_row_size(const struct map *map);

bool map_key_has_stacks(const struct map *map);
bool map_has_stacks(const struct map *map);
void map_each_stack_id(const struct map *map, const uint8_t *key, const uint8_t *row,
                       stack_id_visitor *visit, void *context);
const char *map_label(struct arena *arena, const struct map *map);

#endif
