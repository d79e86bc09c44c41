/* The benchmarks' instruments: meter NAME [ARG...]. Times are seconds on the monotonic clock. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

enum { BATCH = 200, DEPTH = 24 };

/* Makes a batch of the cheapest system calls, below that many frames of about 112 bytes. */
static __attribute__((noinline)) int descend(int depth)
{
    volatile char locals[96];
    locals[0] = 0;
    if (depth > 1)
        return descend(depth - 1) + locals[0];
    for (int i = 0; i < BATCH; i++)
        getpgid(0);
    return locals[0];
}

static void run_batch(char request)
{
    if (request != 'o')
        descend(request == 'd' ? DEPTH : 1);
    for (int i = 0; request == 'o' && i < BATCH; i++)
        close(open("/dev/null", O_RDONLY));
}

static double time_batch(char request)
{
    double start = now();
    run_batch(request);
    return now() - start;
}

#define MEASURED "measured %.1f ns for each of %ld opens\n"

/* The fastest of args[0] batches. */
static int time_opens(char **args)
{
    double fastest = 1e18;
    long batches = strtol(args[0], NULL, 10);
    for (long i = 0; i < batches; i++) {
        double taken = time_batch('o');
        fastest = taken < fastest ? taken : fastest;
    }
    return fprintf(stderr, MEASURED, fastest * 1e9 / BATCH, batches * BATCH) < 0;
}

/* The subject keeps one pid for every tracer to filter on. For each byte from the FIFO args[0] it
 * works a while, and gives its fastest batch through the FIFO args[1]. An `o` makes it open a file,
 * and anything else makes the cheapest of system calls: a `d` from deep in its stack. */
static int serve(char **args)
{
    for (char request;;) {
        int requests = open(args[0], O_RDONLY);
        if (requests < 0 || read(requests, &request, 1) < 0 || close(requests))
            return 0;
        double fastest = 1e18;
        long opened = 0;
        for (double end = now() + (request == 'f' ? 2 : 0.5); now() < end; opened += BATCH) {
            double taken = time_batch(request);
            fastest = taken < fastest ? taken : fastest;
        }
        int answers = open(args[1], O_WRONLY);
        dprintf(answers, MEASURED, fastest * 1e9 / BATCH, opened);
        close(answers);
    }
}

static int ask(char **args)
{
    char answer[128];
    int requests = open(args[0], O_WRONLY);
    if (write(requests, args[2], 1) != 1 || close(requests))
        return 1;
    ssize_t length = read(open(args[1], O_RDONLY), answer, sizeof answer);
    return length <= 0 || write(STDERR_FILENO, answer, (size_t)length) <= 0;
}

/* The memory is the most that the command, or any one process that it waited for, had resident. */
static int time_command(char **args)
{
    struct rusage usage;
    int status;
    double start = now();
    pid_t child = fork();
    if (!child)
        _exit(execvp(args[0], args));
    if (wait4(child, &status, 0, &usage) < 0)
        return 1;
    fprintf(stderr, "took %f s and %ld KiB\n", now() - start, usage.ru_maxrss);
    return status != 0;
}

/* Signal i, from 1 on, has i as its errno. */
static int send_signals(char **args)
{
    siginfo_t info = { .si_signo = SIGURG, .si_code = SI_QUEUE };
    for (long count = strtol(args[0], NULL, 10); info.si_errno++ < count;)
        syscall(SYS_rt_sigqueueinfo, getpid(), SIGURG, &info);
    return fprintf(stderr, "until %f\n", now()) < 0;
}

/* Counts the lines that start with the character args[0], and notes when the first and the last
 * came. */
static int tally(char **args)
{
    static char block[1 << 16];
    double first = 0, last = 0;
    long lines = 0;
    char previous = '\n';
    for (ssize_t length; (length = read(STDIN_FILENO, block, sizeof block)) > 0;) {
        long before = lines;
        lines += previous == '\n' && *block == *args[0];
        for (const char *at = block; (at = memchr(at, '\n', (size_t)(block + length - 1 - at)));)
            lines += *++at == *args[0];
        previous = block[length - 1];
        last = lines > before ? now() : last;
        first = before ? first : last;
    }
    return printf("%ld lines from %f to %f\n", lines, first, last) < 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(char **args);
        int arguments;
    } instruments[] = { { "serve", serve, 2 },         { "ask", ask, 3 },
                        { "opens", time_opens, 1 },    { "time", time_command, 1 },
                        { "signal", send_signals, 1 }, { "tally", tally, 1 } };
    for (size_t i = 0; i < sizeof instruments / sizeof *instruments; i++)
        if (argc >= 2 + instruments[i].arguments && !strcmp(argv[1], instruments[i].name))
            return instruments[i].run(argv + 2);
    fputs("meter: no such instrument, or too few arguments\n", stderr);
    return 2;
}
