/* The reading of one recording, among those of a report. */
#ifndef RESULTS_RECORDING_READING_H
#define RESULTS_RECORDING_READING_H

#include "runtime/results/recording/recording.h"

/* The kernel, a module or a program, as one file has it. */
struct recorded_image {
    const char *module, *build_id;
    bool is_in_user_space;
};

struct reading {
    struct lua_view *view;
    const char *path;
    int fd; /* -1 while it is not open */
    bool is_base;
    struct table *builds; /* by image, over all files; NULL if there is only one */
    struct boot boot;
    const struct kl_arch *arch;
    bool has_raw_stacks;
    VEC(struct recorded_image) images;
    frame_list frames;
    VEC(const struct kl_stack *) stacks;
    struct counters counters;
    struct run_facts run;
    bool is_incomplete;
    bool has_no_maps; /* it is no recording, and no other tracer's output either */
};

/* read.c. lua/kprobe/report.lua must be on top of Lua's stack. A scan, which comes first, notes
 * only the boot and the images. */
int recording_read(struct reading *reading, bool scans, struct kl_error *error);

/* printed.c */
int printed_read(struct reading *reading, FILE *file, struct kl_error *error);

/* builds.c */
void reading_note_build(struct reading *reading, const struct recorded_image *image);
/* Names the stack again if there are symbols for that, and makes it the same as in other boots. */
const struct kl_stack *reading_adopt_stack(struct reading *reading, struct kl_stack stack,
                                           enum stack_origin origin);

#endif
