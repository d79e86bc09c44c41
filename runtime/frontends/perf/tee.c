/* Each of the two reads ahead to sort the samples, and they take turns on one thread. So neither
 * may hold the other up, and what only one has read waits in a file. */
#include "runtime/frontends/perf/tee.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum { PERF, PLUGIN, READERS, INPUT = READERS };

static struct {
    FILE *backlog;
    off_t length, sent[READERS];
    int input, pipes[READERS][2];
    pthread_t thread;
    bool is_running;
    char path[32];
} copy;

/* False at the end of the input. */
static bool take_input(void)
{
    /* A pipe still refers to the pages that were last sent to it. */
    enum { KEPT = 4 << 20 };
    static char bytes[64 << 10];
    ssize_t size = read(copy.input, bytes, sizeof bytes);
    if (size <= 0)
        return false;
    if (pwrite(fileno(copy.backlog), bytes, (size_t)size, copy.length) != size) {
        fputs("kprobe-lua: the rest of the pipe is not read, because /tmp is full\n", stderr);
        return false;
    }
    copy.length += size;
    off_t done = copy.sent[PERF] < copy.sent[PLUGIN] ? copy.sent[PERF] : copy.sent[PLUGIN];
    if (done > KEPT)
        fallocate(fileno(copy.backlog), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, done - KEPT);
    return true;
}

static void *pump(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (bool has_ended = false; copy.pipes[PERF][1] >= 0 || copy.pipes[PLUGIN][1] >= 0;) {
        struct pollfd watched[] = {
            [PERF] = { -1, POLLOUT, 0 }, [PLUGIN] = { -1, POLLOUT, 0 }, [INPUT] = { -1, POLLIN, 0 }
        };
        for (int i = 0; i < READERS; i++) {
            if (copy.sent[i] < copy.length)
                watched[i].fd = copy.pipes[i][1];
            else if (!has_ended)
                watched[INPUT].fd = copy.input;
        }
        poll(watched, READERS + 1, -1);
        if (watched[INPUT].revents)
            has_ended = !take_input();
        for (int i = 0; i < READERS; i++) {
            int *out = &copy.pipes[i][1];
            bool is_closed = watched[i].revents &&
                             sendfile(*out, fileno(copy.backlog), &copy.sent[i],
                                      (size_t)(copy.length - copy.sent[i])) < 0 &&
                             errno != EAGAIN;
            if (*out >= 0 && (is_closed || (has_ended && copy.sent[i] == copy.length))) {
                close(*out);
                *out = -1;
            }
        }
    }
    return unused;
}

/* perf has read the pipe's header before it starts a plugin. */
char *tee_start(void)
{
    const uint64_t magic = UINT64_C(0x32454c4946524550), header[2] = { magic, sizeof header };
    if (!(copy.backlog = tmpfile()) || (copy.input = dup(STDIN_FILENO)) < 0)
        return NULL;
    for (int i = 0; i < READERS; i++)
        if (pipe2(copy.pipes[i], O_CLOEXEC) || fcntl(copy.pipes[i][1], F_SETFL, O_NONBLOCK))
            return NULL;
    if (write(copy.pipes[PLUGIN][1], header, sizeof header) < 0 ||
        dup2(copy.pipes[PERF][0], STDIN_FILENO) < 0 ||
        (errno = pthread_create(&copy.thread, NULL, pump, NULL)))
        return NULL;
    copy.is_running = true;
    snprintf(copy.path, sizeof copy.path, "/dev/fd/%d", copy.pipes[PLUGIN][0]);
    return copy.path;
}

void tee_stop(void)
{
    if (!copy.is_running)
        return;
    pthread_cancel(copy.thread);
    pthread_join(copy.thread, NULL);
    fclose(copy.backlog);
    memset(&copy, 0, sizeof copy);
}
