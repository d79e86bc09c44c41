/* A document's rows as one tree of calls, for the formats that draw or fold it. A row's path is its
 * map if there are several, the parts of its key that are no stacks, and then its stacks. */
#ifndef FORMAT_TREE_H
#define FORMAT_TREE_H

#include "plugin/format/writer.h"

/* flamegraph.html knows these by their numbers. */
enum step_kind { STEP_KEY, STEP_USER, STEP_KERNEL, STEP_MODULE, STEP_NOTE };

struct step {
    const char *name; /* as the text format writes it; equal names are one string */
    enum step_kind kind;
    bool is_inlined;
    size_t parent;            /* which comes earlier */
    long double weight, base; /* of the rows that end here; `base` is a comparison's old one */
};

struct tree {
    VEC(struct step) steps; /* the first is the root */
    bool is_comparison;
    const char *unit; /* that all its maps have, or NULL */
};

/* Of the tables that pass the test, which may be NULL. */
struct tree tree_build(struct writer *w, bool (*takes)(const struct kl_table *table));

#endif
