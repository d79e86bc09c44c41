/* Turns the addresses that the kernel gave into clean, named frames. */
#ifndef PLUGIN_STACK_H
#define PLUGIN_STACK_H

#include "plugin/unwind/ending.h"
#include "runtime/base/arena.h"

#include <kprobe-lua/plugin.h>

/* Where the walk began. Recordings hold these values, and runtime/model/layouts.def gives them to
 * Lua. */
enum stack_origin {
    STACK_FROM_PROGRAM = 1,       /* inside a raw tracepoint's program, under our own frames */
    STACK_FROM_FAKE_REGS = 2,     /* a tracepoint's made-up registers */
    STACK_FROM_REAL_REGS = 3,     /* an interrupted instruction, perhaps in user mode */
    STACK_FROM_ENTRY = 4,         /* a function's first instruction */
    STACK_FROM_RETURN = 5,        /* the address that a function returns to */
    STACK_FROM_TRAMPOLINE = 6,    /* inside an fentry or fexit program */
    STACK_FROM_EXIT_STAND_IN = 7, /* the same, where the stack must read as a kretprobe's */
    STACK_IN_USER_SPACE = 8,
    STACK_OF_SYMBOL = 9, /* no stack, but one address in user space, for `usym` */
};

static inline bool stack_origin_is_user(enum stack_origin origin)
{
    return origin == STACK_IN_USER_SPACE || origin == STACK_OF_SYMBOL;
}

/* Whether a plugin or a script made or changed the frame. Its names are then all that it has. */
static inline bool frame_is_edited(const struct kl_frame *frame)
{
    return frame->symbol && frame->lacks_offset && !frame->addr;
}

/* The errors of a stack that was not captured, because the kernel could not have unwound it. */
enum {
    STACK_NO_FAKE_REGS = 4000,
    STACK_LOST_AFTER_FAKE_REGS = 4001,
    STACK_NO_USER_FRAMES,
    STACK_IN_GUEST
};

/* A frame of an interpreted language. Its strings are the symbolizer's. */
struct interpreted_frame {
    const char *function, *file;
    const char *module; /* as plugin/format/language.h describes it */
    uint32_t line;
    uint32_t host; /* the index of the native frame that runs it, which may have been cut off */
};

/* A caller that the kernel's unwinder may have skipped, after the frame with that address. */
struct stack_gap {
    uint64_t after, caller;
};

struct raw_stack {
    enum stack_origin origin;
    const uint64_t *addrs;
    size_t depth;
    uint64_t link;                /* where the probed function may return to, or 0 */
    const struct stack_gap *gaps; /* from the innermost */
    size_t gap_count;
    bool truncated;
    int error;                 /* an errno or one of the above, if the capture failed */
    uint32_t pid;              /* of a user stack */
    uint64_t time;             /* when it was first seen */
    enum unwind_ending ending; /* of a user stack */
    /* NULL unless the thread was seen to be in an interpreter. From the innermost. */
    const struct interpreted_frame *interpreted;
    size_t interpreted_count;
    bool
        ends_in_interpreted; /* those are cut, so the native frames beyond them would leave a gap */
};

struct stack_resolver {
    struct arena *arena;
    const struct kl_arch *arch; /* NULL if the architecture has no table */
    struct kl_frame (*name)(void *context, uint64_t addr); /* only code has names */
    void *context;
    bool is_raw; /* keep every word that the kernel gave, and add none */
};

struct kl_stack stack_resolve(const struct stack_resolver *resolver, const struct raw_stack *raw);
/* One frame, which was named as it is or, if it follows a call, by the byte before. */
struct kl_frame stack_name_frame(const struct stack_resolver *resolver, uint64_t word,
                                 bool was_interrupted);
/* Then the frame below it was interrupted. */
bool stack_enters_trap(const struct stack_resolver *resolver, const struct kl_frame *frame);
/* How many of the first frames are the tracer's own. */
size_t stack_count_own_frames(enum stack_origin origin, const struct kl_frame *items, size_t depth);

/* Within the directory. */
struct frames {
    struct kl_frame *items; /* with room for one more */
    size_t depth;
    bool truncated;
};

/* corrections.c */
/* Whether the link register of an interrupted function holds a caller that its stack lacks. `next`
 * is the address that follows there, or 0. */
bool stack_lacks_caller(const struct kl_stack_quirks *quirks, const struct kl_frame *interrupted,
                        const struct kl_frame *link, uint64_t next);
/* `link` has no address if none was captured. */
void stack_correct(const struct kl_stack_quirks *quirks, enum stack_origin origin,
                   struct kl_frame link, struct frames *frames);
/* failures.c */
struct kl_stack stack_failure(const struct kl_arch *arch, struct arena *arena, int error);

#endif
