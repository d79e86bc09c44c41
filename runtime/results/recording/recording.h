/* A recording is JSON, one object a line. docs/recordings.md gives the format. */
#ifndef RESULTS_RECORDING_H
#define RESULTS_RECORDING_H

#include "plugin/format/document.h"
#include "runtime/results/lua/view.h"

enum { RECORDING_VERSION = 1, DEEPEST_VALUE = 64 };

struct recorder;

/* write.c. From then on, each map that is printed is also recorded. The recorder must be closed,
 * even after an error. */
int recorder_open(struct recorder **recorder, struct lua_view *view, const char *path,
                  struct kl_error *error);
int recorder_commit(struct recorder *recorder, const struct counters *counters,
                    struct run_facts run, bool is_incomplete, struct kl_error *error);
/* Accepts NULL. */
void recorder_close(struct recorder *recorder);

/* report.c. Prints the maps of the recordings, merged, or with `base` how they differ from that
 * one's. Adds up their counters and durations. */
int report_print(struct lua_view *view, char *const *paths, const char *base,
                 struct counters *counters, struct run_facts *run, struct kl_outcome *outcome,
                 struct kl_error *error);
/* What a document of them is called. */
const char *report_title(struct arena *arena, char *const *paths, const char *base);

#endif
