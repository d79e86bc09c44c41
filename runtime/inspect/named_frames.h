/* Gives source lines to the frames in a text that have names already: `vfs_write+0xf8/0x440
 * [module]` as the kernel writes one, or `vfs_write+248 [module]` as we do. */
#ifndef INSPECT_NAMED_FRAMES_H
#define INSPECT_NAMED_FRAMES_H

#include "plugin/stack/symbolizer.h"

#include <stdio.h>

/* Set the first three. */
struct named_frames {
    struct arena *arena;
    struct symbolizer *symbolizer;
    const struct notices *notices;
    size_t found, annotated;
    struct table lines;      /* by a frame's text */
    struct table explained;  /* the files that a notice was about */
    const char *interrupted; /* the last frame that was an instruction's own address */
};

/* If a frame starts at `at`, writes it with its lines and gives its length. Otherwise gives 0. The
 * line of text starts at `line`, and something other than a frame's character follows its end. */
size_t named_frames_rewrite(struct named_frames *frames, const char *line, const char *at,
                            FILE *out);

#endif
