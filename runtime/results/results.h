/* What comes of a run: messages as they arrive, and then the maps, the losses and the summary. */
#ifndef RESULTS_H
#define RESULTS_H

#include "plugin/format/document.h"
#include "runtime/results/lua/view.h"

struct messages {
    bool are_sent; /* by some handler */
    bool have_come;
    struct arena arena;
    size_t consumed, budget; /* in bytes */
    uint64_t undelivered;    /* because the script's function failed */
};

struct document {
    int gather;        /* a registry reference to what lua/kprobe/document.lua returns, or 0 */
    const char *title; /* NULL to say what was traced */
    const char *program_name; /* for that, if there is nothing better; or NULL */
    struct run_facts run;     /* of a report's recordings */
    uint64_t start_time;      /* on the source's clock; 0 if it is not known */
};

struct results {
    struct printer printer;
    struct lua_view view;
    struct messages messages;
    struct document document;
    struct recorder *recorder; /* NULL without --record */
    struct counters counters;  /* zeros until the run has ended */

    struct kl_error failure; /* the first one that came while tracing */
    bool are_incomplete;     /* so no file is replaced */
};

/* Ends the tracing, but lets the results be printed. */
static inline void results_fail(struct results *results, const struct kl_error *error)
{
    if (!results->failure.fault)
        results->failure = *error;
}

/* results.c */
/* The script need not be open before view_open. */
void results_init(struct results *results, struct source *source, struct script *script);
/* Starts the messages and the recording, once the backend has the image. */
int results_start(struct results *results, struct kl_error *error);
/* Lets the source free the stacks that no result holds. No Lua may be running. */
int results_collect_stacks(struct results *results, struct kl_error *error);
/* While tracing: prints the named maps as they are, where a reader can see them at once. */
int results_print_so_far(struct results *results, struct kl_error *error);
/* Once all probes are attached. */
int results_announce(struct results *results, struct kl_error *error);
/* Prints the named maps and the losses, and then does as results_finish. */
int results_print(struct results *results, struct kl_outcome *outcome, struct kl_error *error);
/* Writes the summary, puts the files in place, and gives the run's first failure. */
int results_finish(struct results *results, struct kl_outcome *outcome, struct kl_error *error);
void results_close(struct results *results);

/* messages.c */

#define ONE_RINGFUL SIZE_MAX /* as a budget: all that can have been sent until now */
int messages_open(struct results *results, struct kl_error *error);
/* Delivers up to about that many bytes of them. */
void messages_deliver(struct results *results, size_t budget);
/* The same, and flushes the output. Gives how many bytes there were. */
size_t messages_consume(struct results *results, size_t budget);

/* document.c */
/* Has the script's prints added up, if the printer writes a document. */
int document_open(struct results *results, struct kl_error *error);
/* Before compiling: has the handlers gather what the format needs. */
int document_prepare(struct results *results, struct kl_error *error);
int document_write(struct results *results, FILE *out, const struct counters *counters,
                   bool is_last, struct kl_error *error);
/* Its texts lie in the printer's `document_arena`. */
struct run_facts document_run_facts(struct results *results);
/* Replaces the output file with what there is so far. */
int document_rewrite(struct results *results, struct kl_error *error);

/* activity.c. After losses_report: says why a run has no results. */
void activity_report(struct results *results);

/* losses.c */
/* Says nothing, and leaves the stacks uncounted. */
struct counters losses_so_far(struct results *results, struct arena *arena);
/* While tracing: gives a notice for each map that has filled up since the last call. */
void losses_say_if_full(struct results *results);
/* Fills in `counters`, and gives a notice for each count that is not zero. */
void losses_report(struct results *results);

#endif
