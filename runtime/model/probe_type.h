/* The types of probe, such as `kprobe` and `interval`: what is true of each on every source. */
#ifndef MODEL_PROBE_TYPE_H
#define MODEL_PROBE_TYPE_H

#include <stdbool.h>

/* What makes a handler or a hook run. The tracer itself runs all but those on events. */
enum trigger { ON_EVENT, AT_BEGIN, AT_END, AT_INTERVALS, AT_SIGNAL };

/* A source lists what serves each type by this number. */
enum probe_type_id {
    PROBE_TRACEPOINT,
    PROBE_RAWTRACEPOINT,
    PROBE_KPROBE,
    PROBE_KRETPROBE,
    PROBE_FENTRY,
    PROBE_FEXIT,
    PROBE_UPROBE,
    PROBE_URETPROBE,
    PROBE_USDT,
    PROBE_ITER,
    PROBE_PROFILE,
    PROBE_SOFTWARE,
    PROBE_HARDWARE,
    PROBE_WATCHPOINT,
    PROBE_INTERVAL,
    PROBE_SELF,
    PROBE_BEGIN,
    PROBE_END,
    PROBE_SAMPLE,
    PROBE_TYPE_COUNT
};

struct probe_type {
    const char *name;
    const char *aliases[3]; /* ending in NULL */
    enum probe_type_id id;
    enum trigger trigger;
    bool stands_alone;     /* its name is a whole probe spec */
    bool takes_path;       /* a file's path follows the name, so a slash there is no separator */
    bool takes_group;      /* GROUP:EVENT follows the name, which ply writes as GROUP/EVENT */
    bool is_in_user_space; /* it fires in a program, and not in the kernel */
    bool is_timer;         /* a period follows the name */
    bool is_return;        /* it fires when a function returns */
};

extern const struct probe_type probe_types[PROBE_TYPE_COUNT];

/* By its name or an alias. NULL if there is none. */
const struct probe_type *probe_type_named(const char *name);
/* By what comes before the first colon of a probe spec. NULL if there is none. */
const struct probe_type *probe_type_of_spec(const char *spec);

#endif
