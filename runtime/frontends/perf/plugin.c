/* kprobe-lua.so, for `perf script --dlfilter`. perf chooses the samples. It hands a plugin no
 * formats, mappings or architecture, so those are read from the same file. */
#include "runtime/frontends/common/print.h"
#include "runtime/frontends/common/setup.h"
#include "runtime/frontends/perf/tee.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

/* The starts of perf's two structures, which only ever grow at their ends. */
struct dlfilter_sample {
    uint32_t size, latencies;
    uint64_t ip;
    uint32_t pid, tid;
    uint64_t time;
};

EXPORTED struct {
    void *resolvers[2];
    char **(*args)(void *context, int *count);
    void *others[125];
} perf_dlfilter_fns;

EXPORTED int start(void **data, void *context);
EXPORTED int filter_event(void *data, const struct dlfilter_sample *sample, void *context);
EXPORTED int stop(void *data, void *context);
EXPORTED const char *filter_description(const char **long_description);

static struct {
    char *command_line; /* perf's own words, each with its terminator */
    char **words;       /* as kprobe-lua would get them */
    struct arguments arguments;
    struct kl_tracer *tracer;
} plugin;

/* NULL unless the word is that option. */
static char *value_of(char *word, const char *end, const char *letter, const char *name)
{
    size_t length = strlen(name);
    char *next = word + strlen(word) + 1;
    if (!strcmp(word, name) || (letter && !strcmp(word, letter)))
        return next < end ? next : NULL;
    if (letter && !strncmp(word, letter, 2))
        return word + 2;
    return !strncmp(word, name, length) && word[length] == '=' ? word + length + 1 : NULL;
}

/* perf's -i, -k and --kallsyms hold for us too. Gives the number of words, or -1. */
static int gather_words(char **given, int given_count)
{
    FILE *file = fopen("/proc/self/cmdline", "re");
    size_t room = 0;
    ssize_t size = file ? getdelim(&plugin.command_line, &room, EOF, file) : -1;
    if (file)
        fclose(file);
    if (size < 0 ||
        !(plugin.words = calloc((size_t)size + (size_t)given_count + 4, sizeof(char *))))
        return -1;

    int count = 0;
    plugin.words[count++] = "kprobe-lua";
    char *input = NULL, *value;
    for (char *word = plugin.command_line, *end = word + size; word < end;
         word += strlen(word) + 1) {
        if (!strcmp(word, "--dlarg") && word + strlen(word) + 1 < end) {
            word += strlen(word) + 1;
        } else if ((value = value_of(word, end, "-i", "--input"))) {
            input = value;
        } else if ((value = value_of(word, end, "-k", "--vmlinux")) ||
                   (value = value_of(word, end, NULL, "--kallsyms"))) {
            plugin.words[count++] = "--symbols";
            plugin.words[count++] = value;
        }
    }
    struct stat status;
    bool is_piped = !fstat(STDIN_FILENO, &status) && S_ISFIFO(status.st_mode);
    if (!input)
        input = is_piped ? "-" : "perf.data";
    if (!strcmp(input, "-") && !(input = tee_start()))
        return -1;
    plugin.words[count++] = "-i";
    plugin.words[count++] = input;
    for (int i = 0; i < given_count; i++)
        plugin.words[count++] = given[i];
    return count;
}

static void clean_up(void)
{
    kl_tracer_free(plugin.tracer);
    tee_stop();
    arguments_free(&plugin.arguments);
    free(plugin.words);
    free(plugin.command_line);
    memset(&plugin, 0, sizeof plugin);
}

/* perf has no way to be given an exit status. */
static _Noreturn void leave(int status)
{
    clean_up();
    exit(status);
}

int start(void **data, void *context)
{
    int given_count = 0;
    char **given = perf_dlfilter_fns.args(context, &given_count);
    int count = gather_words(given, given_count);
    struct kl_error error = { .fault = KL_FAULT_REFUSED };
    *data = NULL;
    if (count < 0)
        snprintf(error.message, sizeof error.message, "cannot read along with perf: %s",
                 strerror(errno));
    if (!given_count)
        error = (struct kl_error){ KL_FAULT_MISTAKE, .message = "no program was given",
                                   .hint = "add one: --dlarg '@[stack]=count()'" };
    if (count < 0 || !given_count ||
        arguments_parse(count, plugin.words, &plugin.arguments, &error))
        leave(print_error(&error));
    if (plugin.arguments.wants_help || plugin.arguments.wants_version ||
        plugin.arguments.task != TASK_TRACE)
        leave(print_error(&(struct kl_error){ KL_FAULT_MISTAKE,
                                              .message = "the plugin only runs programs",
                                              .hint = "use the command kprobe-lua for that" }));
    if (setup_tracer(&plugin.arguments, &plugin.tracer, &error) ||
        kl_tracer_open_feed(plugin.tracer, &error))
        leave(print_error(&error));
    return 0;
}

/* Every sample is dropped, so that only the program's results are printed. */
int filter_event(void *data, const struct dlfilter_sample *sample, void *context)
{
    (void)data, (void)context;
    struct kl_error error;
    if (kl_tracer_feed(plugin.tracer, &(struct kl_sample){ sample->time, sample->ip, sample->tid },
                       &error))
        leave(print_error(&error));
    return 1;
}

int stop(void *data, void *context)
{
    (void)data, (void)context;
    struct kl_outcome outcome;
    struct kl_error error;
    if (!plugin.tracer)
        return 0;
    int status = kl_tracer_close_feed(plugin.tracer, &outcome, &error)
                     ? print_error(&error)
                     : setup_exit_status(&plugin.arguments, &outcome);
    if (status)
        leave(status);
    clean_up();
    return 0;
}

const char *filter_description(const char **long_description)
{
    *long_description = "Give the one-liner or the script with --dlarg, and each of kprobe-lua's "
                        "options with another.";
    return "Run a kprobe-lua program over the samples";
}
