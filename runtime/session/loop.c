#include "runtime/session/loop.h"

#include "runtime/base/lua_fields.h"
#include "runtime/kernel/kernel.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { MILLISECOND = 1000000, SECOND = 1000 * MILLISECOND };
enum { EVENTS_IN_A_TURN = 4096, MESSAGE_BYTES_IN_A_TURN = 256 << 10 };
enum { MOST_DESCRIPTORS = MOST_SOURCE_DESCRIPTORS + 1 };

static const struct program *program_of(const struct event_loop *loop)
{
    return &loop->results->view.script->program;
}

static const struct image *image_of(const struct event_loop *loop)
{
    return loop->source->backend->image;
}

static uint64_t now_of(const struct event_loop *loop)
{
    return loop->source->target->now(loop->source);
}

int loop_open(struct event_loop *loop, struct results *results, struct kl_error *error)
{
    struct source *source = results->view.source;
    *loop = (struct event_loop){ .source = source, .results = results, .watcher = -1 };
    loop->alarm = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (loop->alarm < 0)
        return kernel_refusal(error, errno, "start a timer");
    loop->handlers_can_exit = backend_map_named(source->backend, EXIT_MAP) >= 0;
    loop->timers = schedule_list(source->arena, program_of(loop), image_of(loop), AT_INTERVALS);
    loop->signal_blocks = schedule_list(source->arena, program_of(loop), image_of(loop), AT_SIGNAL);
    return 0;
}

void loop_close(struct event_loop *loop)
{
    watchdog_stop(&loop->watchdog);
    if (loop->source && loop->alarm >= 0)
        close(loop->alarm);
    if (loop->source && loop->watcher >= 0)
        close(loop->watcher);
}

/* By exit(), or by an error in the script. */
static bool script_has_ended(struct event_loop *loop)
{
    struct lua_view *view = &loop->results->view;
    if (view->exit_status < 0 && loop->handlers_can_exit)
        view->exit_status = backend_exit_status(loop->source->backend);
    return view->exit_status >= 0 || loop->results->failure.fault;
}

static void set_clock(struct event_loop *loop, uint64_t time)
{
    if (loop->source->run->set_clock)
        loop->source->run->set_clock(loop->source, time);
}

static void run_program(struct event_loop *loop, size_t program)
{
    struct backend *backend = loop->source->backend;
    struct kl_error error;
    if (backend->ops->run(backend, program, &error))
        results_fail(loop->results, &error);
}

/* Only a function that names a parameter gets the time, so that `every(5, exit)` means what it
 * says. Gives how many values were pushed. */
static int push_time(struct event_loop *loop, lua_State *L)
{
    lua_Debug function;
    lua_pushvalue(L, -1);
    lua_getinfo(L, ">u", &function);
    if (!function.nparams)
        return 0;
    uint64_t now = now_of(loop);
    lua_createtable(L, 0, 2);
    set_integer_field(L, "nsecs", (lua_Integer)now);
    set_integer_field(L, "elapsed", (lua_Integer)(now - loop->start_time));
    return 1;
}

static void run_hook(struct event_loop *loop, const struct hook *hook)
{
    lua_State *L = loop->results->view.script->L;
    struct kl_error error;
    messages_consume(loop->results, ONE_RINGFUL);
    lua_rawgeti(L, LUA_REGISTRYINDEX, hook->function);
    if (view_call(&loop->results->view, push_time(loop, L), &error))
        results_fail(loop->results, &error);
}

static void run_timer(struct event_loop *loop, const struct timer *timer)
{
    if (timer->hook)
        run_hook(loop, timer->hook);
    else
        run_program(loop, timer->program);
}

static void run_begin(struct event_loop *loop)
{
    timer_list blocks =
        schedule_list(loop->source->arena, program_of(loop), image_of(loop), AT_BEGIN);
    vec_each (block, &blocks)
        if (!script_has_ended(loop))
            run_timer(loop, block);
}

/* A handler's exit() is noted at once, so that it comes before a later hook's. */
static void run_end(struct event_loop *loop)
{
    timer_list blocks =
        schedule_list(loop->source->arena, program_of(loop), image_of(loop), AT_END);
    script_has_ended(loop);
    vec_each (block, &blocks) {
        run_timer(loop, block);
        script_has_ended(loop);
    }
}

/* END is a reason to wait, but not to bpftrace, nor after an iterator, which has done its work at
 * once. */
static bool has_work_after_begin(const struct event_loop *loop)
{
    bool skips_wait = loop->source->options->dialect == KL_DIALECT_BPFTRACE;
    vec_each (program, &image_of(loop)->programs)
        if (program->point->context == CONTEXT_ITERATOR)
            skips_wait = true;
    vec_each (program, &image_of(loop)->programs)
        if (program->point->trigger != AT_BEGIN && program->point->context != CONTEXT_ITERATOR &&
            !program->point->probe->is_internal &&
            !(skips_wait && program->point->trigger == AT_END))
            return true;
    vec_each (hook, &program_of(loop)->hooks)
        if (hook->trigger != AT_BEGIN && !(skips_wait && hook->trigger == AT_END))
            return true;
    return false;
}

/* Whether the loop will write or run Lua while tracing, either of which can take any time. */
static bool can_be_held_up(const struct event_loop *loop)
{
    vec_each (timer, &loop->timers)
        if (timer->hook)
            return true;
    return loop->results->messages.are_sent || loop->next_rewrite ||
           loop->results->printer.output.file;
}

static int begin(struct event_loop *loop, uint64_t time, struct kl_error *error)
{
    struct source *source = loop->source;
    loop->has_begun = true;
    loop->last_look = loop->start_time = loop->results->document.start_time = time;
    set_clock(loop, time);
    if (backend_start_clock(source->backend, time, error) || results_announce(loop->results, error))
        return -1;
    run_begin(loop);
    if (script_has_ended(loop))
        return 0;

    loop->results->view.is_tracing = loop->results->view.has_traced = true;
    if (backend_switch(source->backend, true, error))
        return -1;
    uint64_t now = now_of(loop);
    vec_each (timer, &loop->timers)
        timer->due = now + timer->period;
    if (source->options->duration_ns)
        loop->end_time = now + source->options->duration_ns;
    if (source->options->every_ns)
        loop->next_rewrite = now + source->options->every_ns;
    if (source->options->print_descriptor)
        source->print_requests = source->options->print_descriptor(source->options->context);
    if (can_be_held_up(loop))
        watchdog_start(&loop->watchdog, source, loop->end_time);
    return source->run->release ? source->run->release(source, has_work_after_begin(loop), error)
                                : 0;
}

/* The first time after `now` that lies a whole number of periods after `due`. */
static uint64_t next_period(uint64_t due, uint64_t period, uint64_t now)
{
    return due + ((now - due) / period + 1) * period;
}

static struct timer *first_timer(const struct event_loop *loop)
{
    struct timer *first = NULL;
    vec_each (timer, &loop->timers)
        if (!first || timer->due < first->due)
            first = timer;
    return first;
}

/* A program makes up for periods that passed while the tracer was busy. A hook runs once for them
 * all. A clock that is set is never late, so on that both run for each period. */
static void fire_timers(struct event_loop *loop, uint64_t until)
{
    struct source *source = loop->source;
    for (uint64_t fired = 0;; fired++) {
        struct timer *timer = first_timer(loop);
        if (!timer || timer->due > until || script_has_ended(loop) ||
            (source->run->is_interrupted && source->run->is_interrupted(source)))
            return;
        set_clock(loop, timer->due);
        if (fired >= source->most_periods_at_once)
            timer->due = until + timer->period;
        else if (timer->hook)
            timer->due = next_period(timer->due, timer->period, now_of(loop));
        else
            timer->due += timer->period;

        run_timer(loop, timer);
        messages_deliver(loop->results, MESSAGE_BYTES_IN_A_TURN);
    }
}

/* Does what is due by the time of the source's step, and then dispatches its event. */
static int take_step(struct event_loop *loop, enum source_step step, uint64_t time,
                     struct kl_error *error)
{
    if (step == SOURCE_FAILED)
        return -1;
    if (step == SOURCE_CANCELLED) {
        loop->is_over = true;
        return 0;
    }
    if (!loop->has_begun && begin(loop, time, error))
        return -1;
    bool is_time_up = loop->end_time && time >= loop->end_time;
    if (loop->timers.count)
        fire_timers(loop, is_time_up ? loop->end_time : time);
    if (is_time_up)
        set_clock(loop, loop->end_time);
    if (step == SOURCE_EVENT && !is_time_up && !script_has_ended(loop)) {
        loop->source->run->dispatch(loop->source);
        messages_deliver(loop->results, SIZE_MAX);
    }
    loop->is_over = step == SOURCE_ENDED || is_time_up || script_has_ended(loop);
    return 0;
}

/* A disk that is full for a while must not end a run of months. */
static void rewrite_if_due(struct event_loop *loop, uint64_t now)
{
    struct kl_error error;
    if (!loop->next_rewrite || now < loop->next_rewrite)
        return;
    loop->next_rewrite = next_period(loop->next_rewrite, loop->source->options->every_ns, now);
    bool fails = document_rewrite(loop->results, &error) != 0;
    if (fails && error.fault == KL_FAULT_MISTAKE)
        results_fail(loop->results, &error);
    else if (fails && !loop->rewrite_fails)
        notices_say(loop->source->notices, "%s; it is tried again each period", error.message);
    loop->rewrite_fails = fails;
}

void loop_print_if_asked(struct event_loop *loop)
{
    struct kl_error error;
    eventfd_t requests;
    if (!loop->has_begun || loop->source->print_requests < 0 ||
        eventfd_read(loop->source->print_requests, &requests))
        return;
    watchdog_start(&loop->watchdog, loop->source, loop->end_time);
    vec_each (block, &loop->signal_blocks)
        if (!script_has_ended(loop))
            run_timer(loop, block);
    if (loop->signal_blocks.count || !results_print_so_far(loop->results, &error))
        return;
    if (error.fault == KL_FAULT_MISTAKE)
        results_fail(loop->results, &error);
    else
        notices_say(loop->source->notices, "%s; tracing goes on", error.message);
}

/* Handlers wake nobody, so their messages and their exit() are looked for in turns: the sooner, the
 * more messages the last turn had. */
static uint64_t longest_sleep(const struct event_loop *loop, size_t message_bytes)
{
    if (!loop->results->messages.are_sent && !loop->handlers_can_exit)
        return SECOND;
    if (!message_bytes)
        return 10 * (uint64_t)MILLISECOND;
    return message_bytes < MESSAGE_BYTES_IN_A_TURN ? MILLISECOND : 0;
}

/* Shortens the sleep so that it ends by the deadline, unless that is 0. */
static uint64_t sleep_until(uint64_t sleep, uint64_t now, uint64_t deadline)
{
    if (!deadline || deadline >= now + sleep)
        return sleep;
    return deadline > now ? deadline - now : 0;
}

/* Does what a run needs between events. Gives how long it may then sleep. */
static uint64_t idle(struct event_loop *loop, uint64_t time)
{
    struct kl_error error;
    rewrite_if_due(loop, time);
    loop_print_if_asked(loop);
    if (time >= loop->last_look + SECOND) {
        loop->last_look = time;
        losses_say_if_full(loop->results);
    }
    if (results_collect_stacks(loop->results, &error))
        results_fail(loop->results, &error);
    uint64_t sleep = longest_sleep(loop, messages_consume(loop->results, MESSAGE_BYTES_IN_A_TURN));
    loop->is_over = script_has_ended(loop);

    const struct timer *timer = first_timer(loop);
    uint64_t now = now_of(loop);
    sleep = sleep_until(sleep, now, timer ? timer->due : 0);
    sleep = sleep_until(sleep, now, loop->next_rewrite);
    return sleep_until(sleep, now, loop->end_time);
}

/* What ends a wait, besides the alarm. Gives how many there are. */
static size_t list_descriptors(const struct source *source, int fds[MOST_DESCRIPTORS])
{
    size_t count = source->run->descriptors ? source->run->descriptors(source, fds) : 0;
    if (source->print_requests >= 0)
        fds[count++] = source->print_requests;
    return count;
}

/* The source's descriptors can grow in number during a run. */
static void watch_source(struct event_loop *loop)
{
    int fds[MOST_DESCRIPTORS];
    size_t count = list_descriptors(loop->source, fds);
    for (size_t i = 0; i < count; i++)
        epoll_ctl(loop->watcher, EPOLL_CTL_ADD, fds[i], &(struct epoll_event){ .events = EPOLLIN });
}

static int set_alarm(struct event_loop *loop, uint64_t sleep, struct kl_error *error)
{
    /* A time of zero would turn the timer off. */
    uint64_t delay = sleep ? sleep : 1;
    struct itimerspec once = { .it_value = { (time_t)(delay / SECOND), (long)(delay % SECOND) } };
    if (loop->watcher >= 0)
        watch_source(loop);
    return timerfd_settime(loop->alarm, 0, &once, NULL)
               ? kernel_refusal(error, errno, "set a timer")
               : 0;
}

int loop_turn(struct event_loop *loop, struct kl_error *error)
{
    enum source_step step = SOURCE_EVENT;
    uint64_t time = 0;
    bool had_begun = loop->has_begun;
    for (int i = 0; i < EVENTS_IN_A_TURN && step == SOURCE_EVENT && !loop->is_over; i++) {
        step = loop->source->run->next(loop->source, &time, error);
        if (take_step(loop, step, time, error))
            return -1;
    }
    /* After BEGIN the source is asked again at once: it may have nothing to wait for. */
    uint64_t sleep = step == SOURCE_IDLE && had_begun && !loop->is_over ? idle(loop, time) : 0;
    return set_alarm(loop, loop->is_over ? 0 : sleep, error);
}

int loop_wait(struct event_loop *loop, int timeout_ms, struct kl_error *error)
{
    int fds[MOST_DESCRIPTORS];
    struct pollfd watched[MOST_DESCRIPTORS + 1] = { { .fd = loop->alarm, .events = POLLIN } };
    size_t count = list_descriptors(loop->source, fds);
    for (size_t i = 0; i < count; i++)
        watched[i + 1] = (struct pollfd){ .fd = fds[i], .events = POLLIN };
    if (poll(watched, count + 1, timeout_ms) < 0 && errno != EINTR)
        return kernel_refusal(error, errno, "wait");
    return 0;
}

int loop_descriptor(struct event_loop *loop, struct kl_error *error)
{
    if (loop->watcher >= 0)
        return loop->watcher;
    loop->watcher = epoll_create1(EPOLL_CLOEXEC);
    if (loop->watcher < 0 || epoll_ctl(loop->watcher, EPOLL_CTL_ADD, loop->alarm,
                                       &(struct epoll_event){ .events = EPOLLIN }))
        return kernel_refusal(error, errno, "make a descriptor to wait on");
    watch_source(loop);
    return loop->watcher;
}

int loop_feed(struct event_loop *loop, const struct kl_sample *sample, struct kl_error *error)
{
    uint64_t time = 0;
    assert(loop->source->run->seek);
    if (loop->is_over)
        return 0;
    enum source_step step = loop->source->run->seek(loop->source, sample, &time, error);
    return step == SOURCE_IDLE ? 0 : take_step(loop, step, time, error);
}

int loop_end(struct event_loop *loop, struct kl_outcome *outcome, struct kl_error *error)
{
    struct source *source = loop->source;
    struct lua_view *view = &loop->results->view;
    if (view->is_tracing && backend_switch(source->backend, false, error))
        return -1;
    watchdog_stop(&loop->watchdog);
    source->run->stop(source, !loop->is_over, outcome);
    printer_show_progress(view->printer, 0, 0);
    if (view->is_tracing && image_of(loop)->programs.count)
        source->backend->ops->wait_for_handlers(source->backend);
    view->is_tracing = false;
    loop->is_over = true;
    if (loop->has_begun) {
        set_clock(loop, now_of(loop));
        run_end(loop);
    }
    return 0;
}
