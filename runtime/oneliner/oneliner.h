/* Translates the language of ply and bpftrace into the Lua that a person would have written. */
#ifndef ONELINER_H
#define ONELINER_H

#include "runtime/base/text.h"
#include "runtime/oneliner/check/request.h"
#include "runtime/oneliner/write/write.h"

struct translation {
    const char *file, *source;
    struct text lua;
    location_list places; /* in the source, for each line of Lua */
    warning_list warnings;
};

int oneliner_translate(struct arena *arena, const struct oneliner_request *given,
                       struct translation *translation, struct kl_error *error);

/* Where a line of the translation's Lua came from. Any other location is returned as it is. */
struct location translation_locate(const struct translation *translation, struct location where);
/* If the error is in this one-liner or in its Lua, places it in the one-liner and quotes that line.
 * Any other error is left as it is. A translation that failed can quote its own error. */
void translation_place_error(const struct translation *translation, struct kl_error *error);

#endif
