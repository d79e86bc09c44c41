/* What the translator is given, and what it can ask about the source of events. */
#ifndef ONELINER_REQUEST_H
#define ONELINER_REQUEST_H

#include "runtime/model/program.h"
#include "runtime/types/ctype.h"

#include <kprobe-lua/tracer.h>

#define DEFAULT_PROBE "profile:hz:99"

struct oneliner_request {
    const char *source;
    const char *file;
    const char *default_probe; /* as the user gave it, or NULL */
    /* For statements outside any probe, if the user gave none. NULL stands for DEFAULT_PROBE. */
    const char *source_default_probe;
    char *const *arguments; /* $1, $2 and so on; ends in NULL, or is NULL */
    char *const *options;   /* the arguments that getopt() takes, in the same form */
    enum kl_dialect dialect;
    bool has_command, is_unsafe;
    bool has_separate_spaces;   /* one address can be in both the kernel's and the user's memory */
    struct kernel_types *types; /* which gain the program's own definitions */

    void *context;
    bool (*is_reducer)(void *context, const char *name);
    bool (*is_shipped_reducer)(void *context, const char *name); /* and not a user's of that name */
    /* Fills in a probe spec's first attach point, with its record if that is needed. */
    int (*describe_probe)(void *context, const char *spec, enum point_need need,
                          struct location where, struct attach_point *point,
                          struct kl_error *error);
    /* The fit of that argument, or of RETURN_VALUE. FIT_GUESS unless all matches have the same. */
    int (*argument_fit)(void *context, const char *spec, int argument);
};

#endif
