/* The one event loop. It takes a source's events in turns, and between them runs BEGIN, the
 * intervals and END by the source's clock, and delivers the handlers' messages. */
#ifndef SESSION_LOOP_H
#define SESSION_LOOP_H

#include "runtime/results/results.h"
#include "runtime/session/schedule.h"
#include "runtime/session/watchdog.h"

struct event_loop {
    struct source *source; /* NULL until it is opened */
    struct results *results;
    timer_list signal_blocks; /* which take the place of printing on SIGUSR1 */
    timer_list timers;
    uint64_t start_time;
    uint64_t last_look;              /* for maps that are full */
    uint64_t end_time, next_rewrite; /* 0 without --duration, and without --every */
    bool handlers_can_exit, has_begun, is_over, rewrite_fails;
    struct watchdog watchdog;

    int alarm;   /* a timerfd that is readable when the next turn is due */
    int watcher; /* an epoll descriptor for all that the loop waits for; -1 until it is asked for */
};

/* Once the backend has the image. The loop must be closed, even after an error. */
int loop_open(struct event_loop *loop, struct results *results, struct kl_error *error);
/* Does what is due, without waiting. Afterwards `is_over` may be set. */
int loop_turn(struct event_loop *loop, struct kl_error *error);
/* Waits until a turn is due, or for that many milliseconds; -1 is for ever. */
int loop_wait(struct event_loop *loop, int timeout_ms, struct kl_error *error);
/* Gives a descriptor that is readable when a turn is due, or -1. */
int loop_descriptor(struct event_loop *loop, struct kl_error *error);
/* In place of a turn, for a source that is fed: runs the handlers of that sample. */
int loop_feed(struct event_loop *loop, const struct kl_sample *sample, struct kl_error *error);
/* Prints the maps, if the caller has asked for that. No Lua may be running. */
void loop_print_if_asked(struct event_loop *loop);
/* Stops the handlers and the source, and runs END. */
int loop_end(struct event_loop *loop, struct kl_outcome *outcome, struct kl_error *error);
void loop_close(struct event_loop *loop);

#endif
