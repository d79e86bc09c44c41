/* One fuzzing target for each parser. libFuzzer and the replay of the corpus both call them. */
#ifndef FUZZ_TARGETS_H
#define FUZZ_TARGETS_H

#include "runtime/base/error.h"
#include "runtime/base/text.h"

struct fuzz_input {
    struct arena *arena;
    const char *text; /* with a zero after it */
    size_t size;
    const char *path; /* of a file with the same bytes */
    bool goes_deep;   /* a whole run follows the parser, which takes a hundred times as long */
};

struct fuzz_target {
    const char *name;
    int (*run)(const struct fuzz_input *input, struct kl_error *error);
};

/* It ends in one without a name. */
extern const struct fuzz_target fuzz_targets[];

/* Whether the input was accepted. Aborts on a refusal that says nothing, or blames the memory. */
bool fuzz_feed(const struct fuzz_target *target, const void *bytes, size_t size, bool goes_deep);

#endif
