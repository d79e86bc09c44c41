/* Result rows: all that an output format sees of a run. */
#ifndef KPROBE_LUA_RESULT_H
#define KPROBE_LUA_RESULT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct kl_frame {
    uint64_t addr;
    const char *symbol;   /* NULL outside every known symbol */
    const char *module;   /* NULL in the core kernel. In user space, the mapped file */
    uint64_t offset;      /* into the symbol, or without one into the module */
    const char *build_id; /* of the kernel, module or file, in hex; may be NULL */
    const char *file;     /* of the source; NULL unless lines were asked for and are known */
    uint32_t line;
    bool follows_call; /* so the instruction that it stands for is the one before */
    bool is_inlined;   /* into the next frame */
    bool lacks_offset; /* it is inlined or edited, or stands for several builds */
};

/* How a script would have the frames written as text. Other formats need not care. */
enum kl_stack_mode { KL_STACK_NAMES, KL_STACK_PERF, KL_STACK_RAW };

struct kl_stack {
    const struct kl_frame *frames; /* innermost first */
    size_t depth;
    bool truncated;
    bool user;          /* sampled in user mode, so there are no kernel frames */
    bool in_user_space; /* its frames are a program's */
    const char *error;  /* an errno name when the capture failed */
    const char *reason; /* the same, in words */
    enum kl_stack_mode mode;
};

enum kl_value_kind {
    KL_VALUE_NIL,
    KL_VALUE_BOOLEAN,
    KL_VALUE_SIGNED,
    KL_VALUE_UNSIGNED,
    KL_VALUE_ADDRESS,
    KL_VALUE_FLOAT,
    KL_VALUE_STRING,
    KL_VALUE_STACK,
    KL_VALUE_LIST,
    KL_VALUE_RECORD,
};

struct kl_value {
    enum kl_value_kind kind;
    union {
        int64_t integer; /* also booleans, and the bits of unsigned values and addresses */
        double number;
        struct {
            const char *bytes; /* any bytes: a format must escape them */
            size_t length;
            bool cut;
            bool is_composite; /* a struct or an array, as `{ .name = "ls", .ids = [1,2] }` */
        } string;
        const struct kl_stack *stack;
        struct {
            const struct kl_value *items;
            const char *const *names; /* records only, sorted */
            size_t count;
        } group;
    };
};

enum { KL_MOST_KEY_PARTS = 16 };

struct kl_row {
    const struct kl_value *key;
    struct kl_value value;
    struct kl_value text;   /* a string when the reducer has a `format`, else nil */
    struct kl_value weight; /* what the rows are ordered by: a number, else nil */
    struct kl_value base;   /* in a comparison, the old value, and the weight is the change */
    struct kl_value base_weight;
};

struct kl_table {
    const char *name; /* without the @ */
    size_t key_length;
    const struct kl_row *rows; /* ascending */
    size_t row_count;
    bool is_comparison; /* then a value is nil on the side that lacks its row */
    const char *kind;   /* as its reducer declares it, or NULL */
    /* Only in a document: */
    const char *const *labels; /* a different identifier for each part of the key */
    struct kl_value buckets;   /* all that a histogram can have, if they are few; else nil */
};

struct kl_summary {
    struct {
        uint64_t map_full, stream, busy, error, missed;
        bool missed_known;
    } lost;
    struct {
        uint64_t failed, cached, kernel, mismatch;
    } stacks;
};

/* All that a run has printed, added up. */
struct kl_document {
    const struct kl_table *tables;
    size_t table_count;
    const struct kl_summary *summary;
    const char *title;    /* what was traced */
    const char *name;     /* of the output file, without its directory and extension; or NULL */
    uint64_t duration_ns; /* 0 if it is not known */
    void (*notice)(void *context, const char *line); /* for what is left out; may be NULL */
    void *context;
};

/* The structs above cannot grow, so newer counters and facts are asked for by name. A plugin calls
 * these functions through struct kl_host. */
#pragma GCC visibility push(default)

/* Lists the counters, such as "lost.map_full". NULL past the last. */
const char *kl_counter_name(size_t index);

/* A fact about a frame of a stack that the library gave, and not of a copy of one. False if there
 * is no such frame or fact, or it is not known for that frame. The facts are:
 *
 *   "file_addr"  KL_VALUE_ADDRESS. A user frame's address as its ELF file has it, which addr2line
 *                takes.
 *   "function_addr"
 *                KL_VALUE_ADDRESS. For a user frame without a symbol, the same of its function's
 *                start, from the file's call frame information.
 *   "function_size"
 *                KL_VALUE_UNSIGNED. Of a kernel frame's function, as an oops gives it.
 *   "offset_base"
 *                KL_VALUE_UNSIGNED. 16 if the user wants offsets in hex, and otherwise 10.
 *   "language"   KL_VALUE_STRING. The language of an interpreter's frame, such as "python". */
bool kl_frame_fact(const struct kl_stack *stack, size_t index, const char *name,
                   struct kl_value *value);

#pragma GCC visibility pop

#endif
