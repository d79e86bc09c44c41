/* Tells a program from a subcommand, and checks that the options and words suit it. */
#include "runtime/frontends/common/options.h"

#include <limits.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define BIT(name) OPTION_BIT(OPTION_##name)
#define SCOPE (BIT(PID) | BIT(CHILDREN) | BIT(COMM) | BIT(CGROUP) | BIT(EXCLUDE))
#define NAMING                                                                                     \
    (BIT(SYMBOLS) | BIT(DEBUGINFOD) | BIT(LINES) | BIT(REFERENCE) | BIT(OFFSET) | BIT(OFFSETS) |   \
     BIT(OUTPUT))

static const struct task_rules {
    const char *name;
    uint64_t options;
    int least_words, most_words;
    const char *usage;
} tasks[] = {
    [TASK_TRACE] = { "a program", ~(BIT(DIFF) | BIT(NORMALIZE) | BIT(SHOW_OFFSET)), 0, INT_MAX,
                     NULL },
    [TASK_LIST] = { "-l",
                    BIT(LIST) | BIT(LIST_VERBOSE) | SCOPE | BIT(OUTPUT) | BIT(INPUT) |
                        BIT(SYMBOLS) | BIT(DEBUGINFOD) | BIT(BTF),
                    0, 1, "quote the pattern, so that the shell leaves it alone" },
    [TASK_ARCH] = { "arch", BIT(FORMAT), 0, 1, "leave it out" },
    [TASK_DOCTOR] = { "doctor", BIT(FORMAT), 0, 0, "leave it out" },
    [TASK_REPORT] = { "report",
                      NAMING | BIT(TOP) | BIT(SORT) | BIT(NORMALIZE) | BIT(FORMAT) | BIT(LIBRARY) |
                          BIT(DIFF) | BIT(STRICT) | BIT(NO_INTERPRETERS),
                      1, INT_MAX,
                      "write kprobe-lua report FILE..., with files that --record made" },
    [TASK_SYMBOLIZE] = { "symbolize", NAMING | BIT(INPUT) | BIT(SHOW_OFFSET), 0, INT_MAX,
                         "leave it out" },
    [TASK_ANNOTATE] = { "annotate", NAMING | BIT(LIBRARY) | BIT(RAW_STACKS), 2, 2,
                        "write kprobe-lua annotate SYMBOL FILE, with a recording or a perf.data "
                        "file" },
    [TASK_LIST_TOOLS] = { "tool", BIT(HELP), 0, 0, "name a tool first" },
};

static int check_options(const struct parser *parser, struct kl_error *error)
{
    enum task task = parser->result->task;
    for (int id = 0; id < OPTION_COUNT; id++)
        if (parser->given & ~(tasks[task].options | BIT(PLUGIN)) & OPTION_BIT(id))
            return usage_error(error, "leave it out",
                               task ? "%s has no meaning for `%s`" : "%s has no meaning for %s",
                               option_name((enum option_id)id), tasks[task].name);
    return 0;
}

static int check_task(struct parser *parser, char **words, struct kl_error *error)
{
    struct arguments *result = parser->result;
    const struct task_rules *task = &tasks[result->task];
    int count = 0;
    if (check_options(parser, error))
        return -1;
    while (words[count] && count < task->most_words)
        count++;
    if (words[count] || result->options.command)
        return usage_error(error, task->usage, "`%s` has no use for `%s`", task->name,
                           words[count] ? words[count] : "--");
    if (count < task->least_words)
        return usage_error(error, task->usage, "`%s` needs a file", task->name);
    result->subjects = words;

    const char *format = result->options.format;
    result->as_json = format && !strcmp(format, "json");
    if (format && !result->as_json && strcmp(format, "text") != 0 && result->task != TASK_REPORT)
        return usage_error(error, "it has text and json", "`%s` has no format `%s`", task->name,
                           format);
    return 0;
}

static int find_subcommand(struct parser *parser, char **words, struct kl_error *error)
{
    for (size_t task = TASK_ARCH; task < sizeof tasks / sizeof *tasks; task++) {
        parser->result->task = (enum task)task;
        if (!strcmp(*words, tasks[task].name))
            return check_task(parser, words + 1, error);
    }
    return usage_error(
        error,
        "it has tool, report, symbolize, annotate, arch and doctor; write a script of that "
        "name as ./NAME",
        "this version has no subcommand `%s`", *words);
}

static bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && !strcasecmp(dot, extension);
}

int choose_task(struct parser *parser, struct kl_error *error)
{
    struct arguments *result = parser->result;
    char **rest = result->program_arguments;
    if (result->task == TASK_LIST)
        return check_task(parser, rest, error);
    if (!result->program && *rest && !strcmp(*rest, "tool") && rest[1]) {
        if (result->options.default_probe || parser->language_given)
            return usage_error(error, "leave it out",
                               "a tool is a Lua script, so --on and --lang have no meaning for it");
        return choose_tool(result, rest + 1, error) ? -1 : check_options(parser, error);
    }
    if (!result->program) {
        if (!*rest)
            return usage_error(error,
                               "try kprobe-lua '@[stack]=count()' -- ls, or kprobe-lua --help",
                               "no program was given");
        if (**rest && !(*rest)[strspn(*rest, "abcdefghijklmnopqrstuvwxyz")])
            return find_subcommand(parser, rest, error);
        result->program = *rest++;
        result->program_is_text = strpbrk(result->program, "{@(") && access(result->program, F_OK);
    }
    result->options.arguments = rest;
    if (!parser->language_given &&
        (result->program_is_text || has_extension(result->program, ".bt") ||
         has_extension(result->program, ".ply")))
        result->language = KL_LANGUAGE_ONELINER;
    if (result->options.default_probe && result->language == KL_LANGUAGE_LUA)
        return usage_error(error, "a Lua script names its probes itself", "--on is for one-liners");
    return check_options(parser, error);
}
