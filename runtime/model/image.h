/* A compiled program: all that the kernel is asked to create. It holds no descriptors. */
#ifndef MODEL_IMAGE_H
#define MODEL_IMAGE_H

#include "runtime/model/program.h"

#include <linux/bpf.h>

/* BPF maps with a meaning to the loader. */
#define LOSSES_MAP "losses"     /* one word for each struct loss */
#define SWITCH_MAP "switch"     /* whether handlers run, and since when on the monotonic clock */
#define ACTIVITY_MAP "activity" /* a struct probe_activity for each probe */
#define CGROUP_MAP "cgroup"     /* those that are traced */
/* Sets of ids. Only the first has them as our pid namespace does. */
#define CHOSEN_MAP "chosen"           /* the ids of -p, if there are several */
#define LINEAGE_MAP "lineage"         /* the threads of a command or of -p, and their descendants */
#define TRACED_MAP "traced"           /* the threads that pass every filter */
#define GENERATIONS_MAP "generations" /* one word for each map */
/* One word for each map: the rows that handlers, and that user space, added less the rows that they
 * deleted. */
#define ROWS_MAP "row_counts"
#define USER_ROWS_MAP "user_row_counts"
#define EXIT_MAP "exit" /* one more than the status that a handler gave to exit() */
#define MESSAGES_MAP                                                                               \
    "messages" /* a ring buffer; each starts with the index of its struct message */
enum {
    SWITCH_ON = 0,
    SWITCH_START = 8,
    SWITCH_SIZE = 16,
    MESSAGES_SIZE = 8 << 20 /* by default */
};

/* Each word is written only while it is 0, so CPUs share them without contention. */
struct probe_activity {
    uint64_t has_fired;           /* in a task that is traced */
    uint64_t has_fired_elsewhere; /* in one that is not */
};

enum { KEY_CPU_SIZE = 8 };

/* A BPF map. Instructions name it by its index, which the loader replaces with a descriptor. */
struct bpf_map_spec {
    const char *name;
    enum bpf_map_type type;
    unsigned key_size, value_size;
    uint32_t entries;      /* 0: as many as the limits on rows and memory allow */
    bool grows_on_use;     /* where the kernel can do that */
    bool is_constant;      /* an array that never changes, as a helper's format must be */
    bool is_shared;        /* an array that the tracer maps into its own memory */
    const struct map *map; /* whose rows it holds, or NULL */
    bool holds_chunks; /* of the map's arrays. A key ends in the CPU and the chunk, 32 bits each */
    bool has_cpu_in_key;  /* its last KEY_CPU_SIZE bytes, so a row is one CPU's state */
    bool is_overflow;     /* for the rows that a per-CPU hash had no memory for */
    const void *contents; /* of an array, if it does not start as zeros */
};

enum loss_kind {
    LOSS_GUESS, /* nothing is lost, but a value may be wrong */
    LOSS_MAP_FULL,
    LOSS_NO_MEMORY,
    LOSS_NO_CHUNK,
    LOSS_BUSY,
    LOSS_STREAM,
    LOSS_ERROR,
    LOSS_UNREAD
};

/* One counted way to lose an update or an event. */
struct loss {
    enum loss_kind kind;
    const struct map *map; /* or NULL */
    struct location where;
    const char *cause; /* for LOSS_ERROR; for LOSS_GUESS, the value's name */
};

/* What errorf and warnf print goes to standard error. */
enum complaint { COMPLAINT_NONE, COMPLAINT_WARNING, COMPLAINT_ERROR };

/* What one call in a handler sends to user space. Exactly one of the three pointers is set. */
struct message {
    enum complaint complaint;
    const char *format;
    const struct stream *stream;
    const struct map *map; /* its key's parts come first, and then the reducer's values */
    uint32_t from_event;   /* a bit for each value whose text the script did not write */
    struct location where;
    VEC(const struct repr *) values;
};

struct image_function {
    const char *name;
    size_t start; /* its first instruction */
    int parameters;
    bool is_global; /* verified once, on its own */
};

struct image_program {
    struct attach_point *point;
    VEC(struct bpf_insn) code;  /* shared with the program before, if they are the same */
    VEC(struct location) lines; /* one for each instruction */
    VEC(struct image_function) functions;
    int frames;     /* in its longest chain of calls */
    const char *ir; /* as text, if that was asked for */
};

struct image {
    VEC(struct bpf_map_spec) bpf_maps;
    VEC(struct loss) losses;
    VEC(struct message) messages;
    VEC(struct image_program) programs;
    bool events_can_exit; /* a handler of events calls exit() */
    warning_list warnings;
};

/* What bpf.h lacks before Linux 6.9: a jump that is taken once a loop has run for too long. */
enum { OPCODE_MAY_GOTO = BPF_JMP | 0xe0 };
/* Loads 64 bits, or a map, and takes two slots. */
enum { OPCODE_LOAD_WIDE = BPF_LD | BPF_DW };

#endif
