/* Known work for the tests and benchmarks to trace: workload NAME [ARG...]. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* No system call has a number from here on, so the tests can tell these from all others. */
enum { MARKED_CALL = 1000000 };

static void check(int succeeded, const char *what)
{
    if (!succeeded) {
        perror(what);
        exit(1);
    }
}

static long number(const char *text)
{
    return strtol(text, NULL, 0);
}

static double now_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* Nothing else in a process uses openat2, so its stacks have exactly this count. */
static void opens(char **args)
{
    struct open_how how = { .flags = O_RDONLY };
    for (long left = number(args[0]); left; left--)
        close((int)syscall(SYS_openat2, AT_FDCWD, "/dev/null", &how, sizeof how));
}

static void open_paths(char **args)
{
    struct open_how how = { .flags = O_RDONLY };
    for (; *args; args++)
        close((int)syscall(SYS_openat2, AT_FDCWD, *args, &how, sizeof how));
}

/* Each write has the same size, and each lookup fails. */
static void file_calls(char **args)
{
    int sink = open("/dev/null", O_WRONLY);
    for (long left = number(args[0]); left; left--)
        check(write(sink, "1234567", 7) == 7 && faccessat(AT_FDCWD, "/no/such/file", F_OK, 0),
              "files");
}

static void naps(char **args)
{
    for (long left = number(args[0]); left; left--)
        usleep(1000);
}

static void *sleep_on_thread(void *barrier)
{
    pthread_barrier_wait(barrier);
    usleep(500000);
    return NULL;
}

/* They are all asleep at once. */
static void sleepers(char **args)
{
    enum { MOST = 500 };
    pthread_t ids[MOST];
    pthread_attr_t small;
    pthread_barrier_t barrier;
    long count = number(args[0]);
    check(count <= MOST && !pthread_barrier_init(&barrier, NULL, (unsigned)count) &&
              !pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 256 << 10),
          "sleepers");
    for (long i = 0; i < count; i++)
        check(!pthread_create(&ids[i], &small, sleep_on_thread, &barrier), "pthread_create");
    for (long i = 0; i < count; i++)
        pthread_join(ids[i], NULL);
}

static void touch_pages(char **args)
{
    size_t page = (size_t)getpagesize(), size = page * (size_t)number(args[0]);
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(memory != MAP_FAILED, "mmap");
    madvise(memory, size, MADV_NOHUGEPAGE);
    prctl(PR_SET_NAME, "touching");
    for (size_t at = 0; at < size; at += page)
        memory[at] = 1;
    prctl(PR_SET_NAME, "workload");
}

/* Call i has the number MARKED_CALL + i, and the arguments i, -i, 10, 20, 30 and 40. */
static void calls(char **args)
{
    for (long i = 0, count = number(args[0]); i < count; i++)
        syscall(MARKED_CALL + i, i, -i, 10L, 20L, 30L, 40L);
}

static void send_signal(int error_number, void *value)
{
    siginfo_t info = { .si_signo = SIGURG, .si_errno = error_number, .si_code = SI_QUEUE };
    info.si_ptr = value;
    check(!syscall(SYS_rt_sigqueueinfo, getpid(), SIGURG, &info), "rt_sigqueueinfo");
}

/* Signal i, from 1 on, has i as its errno. Unlike a marked call, this works on every
 * architecture. */
static void signals(char **args)
{
    for (int i = 1, count = (int)number(args[0]); i <= count; i++)
        send_signal(i, NULL);
}

static void one_signal(char **args)
{
    send_signal((int)number(args[0]), NULL);
}

/* One signal, whose value points to two of these and whose errno is their size. */
static void specimen(char **args)
{
    (void)args;
    struct specimen {
        signed char tiny;
        unsigned low : 3;
        int middle : 13;
        unsigned long long high : 40;
        union {
            unsigned short halves[2];
            int whole;
        };
        char name[6];
        enum { RED, GREEN = 5, BLUE } colour;
        struct {
            short x, y;
        } points[2][2];
        unsigned char address[16];
        struct specimen *next;
        long long last;
    } two[2] = { { -2, 5, -300, 0xffffffffff, .whole = -1, "", BLUE, .points[1][0].y = -6,
                   .address = { 0x20, 0x01, 0x0d, 0xb8, [15] = 1 }, .next = &two[1] },
                 { .name = "two", .last = -77 } };
    memcpy(two->name, "sixsix", sizeof two->name); /* with no terminator */
    send_signal(sizeof *two, two);
}

static void execute(char **args)
{
    check(!execv(args[0], args), args[0]);
}

static void *call_on_thread(void *args)
{
    calls(args);
    return NULL;
}

static void threads(char **args)
{
    pthread_t ids[2];
    for (int i = 0; i < 2; i++)
        check(!pthread_create(&ids[i], NULL, call_on_thread, args), "pthread_create");
    for (int i = 0; i < 2; i++)
        pthread_join(ids[i], NULL);
}

struct racer {
    char **args;
    pthread_barrier_t *start;
    int turn; /* which of the allowed CPUs is its own */
};

static void *race_on_own_cpu(void *context)
{
    const struct racer *racer = context;
    cpu_set_t allowed, one;
    check(!sched_getaffinity(0, sizeof allowed, &allowed), "sched_getaffinity");
    int skips = racer->turn % CPU_COUNT(&allowed);
    size_t cpu = 0;
    while (!CPU_ISSET(cpu, &allowed) || skips-- > 0)
        cpu++;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    check(!sched_setaffinity(0, sizeof one, &one), "sched_setaffinity");
    pthread_barrier_wait(racer->start);
    calls(racer->args);
    return NULL;
}

/* Two threads make the same calls at the same time, on two CPUs if there are two. */
static void race(char **args)
{
    pthread_barrier_t start;
    pthread_t other;
    struct racer racers[] = { { args, &start, 0 }, { args, &start, 1 } };
    check(!pthread_barrier_init(&start, NULL, 2) &&
              !pthread_create(&other, NULL, race_on_own_cpu, &racers[1]),
          "race");
    race_on_own_cpu(&racers[0]);
    pthread_join(other, NULL);
}

/* Each CPU that we may use makes one call, with the next number. */
static void each_cpu(char **args)
{
    (void)args;
    cpu_set_t allowed, one;
    check(!sched_getaffinity(0, sizeof allowed, &allowed), "sched_getaffinity");
    long made = 0;
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        if (CPU_ISSET(cpu, &allowed) && !sched_setaffinity(0, sizeof one, &one))
            syscall(MARKED_CALL + made++);
    }
}

static void rename_self(char **args)
{
    for (; *args; args++)
        prctl(PR_SET_NAME, *args);
}

static void named(char **args)
{
    for (; *args; args++) {
        prctl(PR_SET_NAME, *args);
        syscall(MARKED_CALL);
    }
}

static void spin(char **args)
{
    double end = now_ns(CLOCK_THREAD_CPUTIME_ID) + (double)number(args[0]) * 1e6;
    while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 100000; i++)
            ;
}

static void talk_over_loopback(void)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    struct sockaddr *name = (struct sockaddr *)&address;
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    check(!bind(listener, name, size) && !listen(listener, 1) &&
              !getsockname(listener, name, &size),
          "listen");
    check(!connect(client, name, size), "connect");
    int server = accept(listener, NULL, NULL);
    char bytes[512] = "";
    for (int i = 0; i < 10; i++)
        check(write(client, bytes, sizeof bytes) > 0 && read(server, bytes, sizeof bytes) > 0,
              "talk");
    close(client);
    close(server);
    close(listener);
}

static void use_memory_and_fork(void)
{
    enum { SIZE = 16 * 4096 };
    char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(memory != MAP_FAILED, "mmap");
    memset(memory, 1, SIZE);
    mprotect(memory, SIZE / 2, PROT_READ);
    pid_t child = fork();
    if (!child)
        _exit(0);
    check(child > 0 && waitpid(child, NULL, 0) == child, "fork");
    munmap(memory, SIZE);
}

static void use_files(void)
{
    static const char *const paths[] = { "/proc/self/status", "/proc/self/maps", "/proc/meminfo" };
    char bytes[4096] = "", name[] = "workload.XXXXXX";
    int file = mkstemp(name);
    check(file >= 0 && write(file, bytes, sizeof bytes) > 0 && !unlink(name) && !close(file),
          "file");
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        file = open(paths[i], O_RDONLY);
        check(file >= 0 && read(file, bytes, sizeof bytes) > 0 && !close(file), paths[i]);
    }
}

static void varied(char **args)
{
    for (long left = number(args[0]); left; left--) {
        talk_over_loopback();
        use_memory_and_fork();
        use_files();
    }
}

/* Its address escapes, so the compiler keeps the allocation. */
static void *volatile last_block;

static __attribute__((noinline)) void keep_blocks(void)
{
    void *aligned = NULL;
    last_block = malloc(100);
    last_block = calloc(10, 20);
    last_block = malloc(1);
    last_block = realloc(last_block, 300);
    check(!realloc(last_block, (size_t)number("-4096")), "realloc");
    check(!posix_memalign(&aligned, 64, 400), "posix_memalign");
    last_block = aligned;
}

/* Each round keeps 1,000 bytes in four blocks, and frees a fifth. */
static void leak(char **args)
{
    for (long left = number(args[0]); left; left--) {
        keep_blocks();
        last_block = malloc(5000);
        free(last_block);
    }
}

static void *wait_for_lock(void *lock)
{
    check(!pthread_mutex_lock(lock) && !pthread_mutex_unlock(lock), "lock");
    return NULL;
}

/* Prints a lock's address, and holds it for some milliseconds while another thread wants it. */
static void contend(char **args)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_t other;
    fprintf(stderr, "%p\n", (void *)&lock);
    check(!pthread_mutex_lock(&lock) && !pthread_create(&other, NULL, wait_for_lock, &lock),
          "contend");
    usleep(1000 * (unsigned)number(args[0]));
    pthread_mutex_unlock(&lock);
    pthread_join(other, NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(char **args);
        int arguments;
    } workloads[] = {
        { "opens", opens, 1 },       { "open", open_paths, 1 },   { "calls", calls, 1 },
        { "threads", threads, 1 },   { "each-cpu", each_cpu, 0 }, { "named", named, 1 },
        { "spin", spin, 1 },         { "varied", varied, 1 },     { "files", file_calls, 1 },
        { "naps", naps, 1 },         { "touch", touch_pages, 1 }, { "sleepers", sleepers, 1 },
        { "signals", signals, 1 },   { "specimen", specimen, 0 }, { "rename", rename_self, 1 },
        { "signal", one_signal, 1 }, { "exec", execute, 1 },      { "race", race, 1 },
        { "leak", leak, 1 },         { "contend", contend, 1 },
    };
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++) {
        if (argc >= 2 + workloads[i].arguments && !strcmp(argv[1], workloads[i].name)) {
            workloads[i].run(argv + 2);
            return 0;
        }
    }
    fputs("workload: no such workload, or too few arguments\n", stderr);
    return 2;
}
