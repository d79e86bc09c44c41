/* Where a probe attaches, and where its program finds the event's values there. */
#ifndef MODEL_ATTACH_POINT_H
#define MODEL_ATTACH_POINT_H

#include "plugin/stack/stack.h"
#include "runtime/model/probe_type.h"
#include "runtime/types/record.h"

/* What a BPF program is called with, which also fixes its type. */
enum program_context {
    CONTEXT_RAW_ARGUMENTS,
    CONTEXT_RECORD,
    CONTEXT_SAMPLE,
    CONTEXT_REGISTERS,
    CONTEXT_TRAMPOLINE,
    CONTEXT_ITERATOR, /* for each of the kernel's tasks, files or VMAs */
    CONTEXT_NONE,     /* the tracer runs it, and no task is filtered out */
};

/* What a handler can ask of an attach point. A source may change the attach point's context to
 * give it. */
enum point_need {
    NEED_NOTHING,
    NEED_RECORD,
    NEED_REGISTERS,
    NEED_STACK,
    NEED_UNCACHED_STACK, /* a hint: the kernel's unwinder will run for every event */
    NEED_USER_STACK,
    NEED_SESSION, /* one program that runs at a function's entry, and if it likes at its return */
    NEED_PROGRAM_TYPES, /* gives it a `scope`, if it is in a program */
    /* A kernel always has these, but a file may not. */
    NEED_TASK_IDS,
    NEED_TIME,
    NEED_CPU,
    NEED_LIVE_KERNEL, /* its memory, or a task's credentials */
};

/* Shared by the matches of one probe spec, any of which the kernel may refuse. */
struct wildcard {
    const char *spec;
    size_t matches, refused; /* of its attach points */
    size_t unserved;         /* more matches, for which there could be no attach point */
    const char *first_refusal;
    bool is_optional; /* the run goes on even if all are refused */
};

struct attach_point {
    const struct probe *probe;
    const struct probe_type *type;
    const struct provider *provider; /* of a live source */
    void *detail;                    /* the source's own */
    const char *name;                /* as a probe spec that matches only it */
    const char *function;            /* NULL if it is not in one that we know */
    uint64_t address;                /* tells apart attach points that share a name */
    uint64_t offset;  /* from the start of its function, if the probe spec asks for one */
    const void *file; /* and those that share an address too */
    struct wildcard *wildcard;
    bool is_companion; /* it is a further place of a match that has been counted */
    /* If one link covers many attach points. Its cookie's low bits count them from 1. */
    struct attach_point *members;
    size_t member_count;
    /* Another probe's attach point at the same place, whose handler this one's program runs next.
     */
    struct attach_point *next_block;

    enum program_context context;
    enum stack_origin origin;
    bool is_return;
    bool is_session;
    bool is_from_dwarf; /* a line or an inlined function of the kernel */
    bool is_user_entry; /* at the first instruction of a program's function */
    bool is_in_go;
    /* A uretprobe's plain breakpoint, where the stack is as it was at the function's entry. */
    bool is_at_return;
    int duty;         /* of a uretprobe's breakpoint: one of the layouts' DUTY_* */
    uint64_t called;  /* where a uretprobe's function starts; may be 0 if that is `address` */
    uint32_t call_id; /* shared by the breakpoints of one uretprobe on one function */
    bool reads_registers;
    const char *stand_in; /* the mechanism that is used in place of the named one, or NULL */
    struct {
        int type, btf_id, btf_fd;
    } attach; /* what the verifier must be told */
    enum trigger trigger;
    uint64_t period_ns;
    uint64_t sample_period; /* of a live probe that samples: the events or nanoseconds in each */
    bool periods_vary;      /* the samples of its probe spec may stand for different amounts */
    bool reads_period;
    const struct record *record; /* NULL until a handler reads its arguments by name */
    struct type_scope *scope;    /* or NULL */
};

typedef VEC(struct attach_point) attach_point_list;

/* How a word becomes a value of its C type. runtime/compiler/lower/words.c applies it. */
enum {
    FIT_GUESS = 0, /* the type is not known */
    FIT_WIDTH = 3, /* these bits hold the logarithm of a known width */
    FIT_SIGNED = 4,
    FIT_ABSENT = FIT_SIGNED, /* there is no such value, so it reads as 0 */
    FIT_KNOWN = 8,

    FIT_BITS = 4,
    COOKIE_MEMBER_BITS = 24,
};

static inline int fit_of(unsigned width, bool is_signed)
{
    return FIT_KNOWN | (is_signed ? FIT_SIGNED : 0) | __builtin_ctz(width);
}

/* A source locates the first two as it does an argument. */
enum { RETURN_VALUE = -1, SAMPLE_PERIOD = -2, NO_INDEX = -1 };

enum place_kind {
    PLACE_CONSTANT,
    PLACE_CONTEXT,
    PLACE_KERNEL_MEMORY,
    PLACE_USER_MEMORY,
    PLACE_PARAMETER, /* the field of the point's record whose index is `number` */
};

/* Where an argument, a return value or a register lies: a word of the context, or the memory that
 * such a word points to. */
struct place {
    enum place_kind kind;
    int offset;
    unsigned word_size;
    bool may_be_absent; /* and then the next word is 0, where it is otherwise 1 */
    bool needs_copy;    /* the verifier forbids a load there, or would forbid arithmetic on it */
    int64_t number;     /* the constant, or what is added to the word */
    int index_offset, scale; /* a second word that is scaled and added, or NO_INDEX */
    unsigned memory_size;
    int fit;
    int cookie_shift; /* if not 0, each member's fit is at this bit of its cookie */
    bool points_to_user;
    const struct place *of_members; /* one for each, if they may differ; else NULL */
};

#endif
