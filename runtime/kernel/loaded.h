/* An image in the kernel, or for a replay on a machine of our own: its stores and its programs. */
#ifndef KERNEL_LOADED_H
#define KERNEL_LOADED_H

#include "runtime/kernel/kernel.h"
#include "runtime/machine/machine.h"

#ifndef DEFAULT_ROWS
#define DEFAULT_ROWS 131072
#endif
enum { DEFAULT_MEMORY = 64 << 20 };

struct map_limits {
    uint64_t rows, bytes; /* 0 for the default */
};

enum { MOST_PARAMETERS = 5 };

struct loaded {
    struct kernel *kernel;
    struct image *image;
    struct machine *machine; /* NULL in the kernel */
    int cpus;
    int *stores, *programs; /* descriptors, in the image's order; -1 for a program left out */
    int function_types;     /* a descriptor, or 0 until a program has functions */
    int function_ids[2][MOST_PARAMETERS + 1]; /* static, then global */
    char *log;
    uint64_t start_time;
    int barrier[2]; /* a map of maps and its one member, or zeros until they are needed */
};

/* load.c. Creates the stores, and settles each one's number of entries. */
int loaded_create(struct loaded *loaded, struct kernel *kernel, struct image *image,
                  struct map_limits limits, struct kl_error *error);
/* Returns 0, or -1 with `*problem` set to an errno. */
int loaded_add_program(struct loaded *loaded, size_t index, int *problem, struct kl_error *error);
/* Runs a program that is attached to nothing. */
int loaded_run(const struct loaded *loaded, size_t program, struct kl_error *error);
/* How often the kernel skipped the program. `is_exact` is cleared if it does not count them all. */
uint64_t loaded_misses(const struct loaded *loaded, size_t program, bool *is_exact);

/* verifier.c. Explains a refusal from the end of the verifier's log. */
int verifier_explain(const struct image_program *program, int problem, char *log,
                     struct kl_error *error);

/* create.c */
int stores_create(struct loaded *loaded, struct map_limits limits, struct kl_error *error);

/* stores.c */
/* -1 if the program does not use it. */
int store_named(const struct loaded *loaded, const char *name);
/* One for each possible CPU if the store is per CPU. Values lie this many to a row. */
int store_copies(const struct loaded *loaded, int store);
size_t store_values_size(const struct loaded *loaded, int store);
/* The values of one key, or NULL if it is absent. */
const void *store_read(const struct loaded *loaded, struct arena *arena, int store,
                       const void *key);
/* These two return 0 or an errno. */
int store_fetch(const struct loaded *loaded, int store, const void *key, void *values);
int store_write(const struct loaded *loaded, int store, const void *key, const void *value);
/* An array's rows become zeros. */
int store_delete(const struct loaded *loaded, struct arena *arena, int store, const char *keys,
                 size_t count, struct kl_error *error);
typedef int store_visitor(void *context, const uint8_t *key, const uint8_t *values,
                          struct kl_error *error);
int store_each(const struct loaded *loaded, struct arena *arena, int store, store_visitor *visit,
               void *context, struct kl_error *error);

/* stock.c. Only while the maps are empty. */
void stores_stock(const struct loaded *loaded);

/* control.c: the words through which the tracer and the handlers steer each other. */
/* Waits for the handlers that are running now. */
void loaded_wait_for_handlers(struct loaded *loaded);
/* Tells handlers of rows that user space has added or deleted. Gives 0 or an errno. */
int loaded_count_rows(const struct loaded *loaded, const struct map *map, int64_t change);
/* Moves the handlers on to the map's other rows. Once this returns, none uses those of `*old`. */
int loaded_next_generation(struct loaded *loaded, struct map *map, int *old,
                           struct kl_error *error);
/* What a handler gave to exit(), or -1. */
int loaded_exit_status(const struct loaded *loaded);
/* Sets the time that `elapsed` counts from. */
int loaded_start_clock(struct loaded *loaded, uint64_t now, struct kl_error *error);
int loaded_switch(const struct loaded *loaded, bool on, struct kl_error *error);
int loaded_set_cgroup(const struct loaded *loaded, int cgroup, struct kl_error *error);

#endif
