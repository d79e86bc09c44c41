/* Connects a symbolizer to the running kernel: answers its questions, and sends it mapping events.
 */
#ifndef SOURCE_LIVE_SYMBOLS_H
#define SOURCE_LIVE_SYMBOLS_H

#include "runtime/backend/backend.h"
#include "runtime/source/live/symbols/mmap_tracker.h"

struct live_symbols;

/* Makes the running kernel the symbolizer's target. It lives in the kernel's arena, and makes no
 * system call yet. */
struct live_symbols *live_symbols_new(struct kernel *kernel, struct symbolizer *symbolizer,
                                      const struct notices *notices);
/* Accepts NULL. */
void live_symbols_close(struct live_symbols *live);
/* Gives the symbolizer the running boot. Finding where its text lies may take reading all symbols,
 * so that is done only if the symbolizer needs it, or the caller `needs_place`. */
int live_symbols_use_boot(struct live_symbols *live, bool needs_place, struct kl_error *error);

/* Starts the module tracker. */
void live_symbols_watch_modules(struct live_symbols *live);
/* Once it has the image's maps. */
void live_symbols_use_backend(struct live_symbols *live, const struct backend *backend);
/* Starts the mmap tracker, unless it is running. */
void live_symbols_track_mmaps(struct live_symbols *live, const struct tracked *tracked);
/* Whether that follows every process. */
bool live_symbols_tracks_all(const struct live_symbols *live);
/* Takes the descriptor of REMAPS_MAP. */
int live_symbols_share_remaps(struct live_symbols *live, int map, struct kl_error *error);
/* For a CPU that has come online. */
void live_symbols_add_cpu(struct live_symbols *live, int cpu);

/* Each is readable when there is work for live_symbols_update, and -1 until it is started. */
int live_symbols_module_descriptor(const struct live_symbols *live);
int live_symbols_mmap_descriptor(const struct live_symbols *live);
/* Sends the mapping events that have happened until now. */
void live_symbols_update(struct live_symbols *live);

#endif
