/* The command lines of bpftrace and ply, for a link that has one of their names. */
#include "runtime/base/text.h"
#include "runtime/frontends/common/options.h"

#include <getopt.h>
#include <unistd.h>

/* What another tracer's option does here, if it is none of ours. */
enum {
    NO_EFFECT = OPTION_COUNT,
    REFUSED,
    QUIET,
    VERBOSE,
    NO_WARNINGS,
    SELF_TEST,
    DUMP,
    FORMAT,
    DIRECTORIES
};

struct foreign_option { /* NOLINT(clang-analyzer-optin.performance.Padding): in the order of a row
                         */
    char letter;        /* or 0 */
    const char *name;   /* or NULL */
    const char *value;
    int action;
    const char *note; /* for the help; of a refused one, what to do instead */
};

static const struct foreign_option bpftrace_options[] = {
    { 'e', NULL, "TEXT", OPTION_TEXT, "run that program" },
    { 'l', "list", NULL, OPTION_LIST, "list the probes that match a pattern" },
    { 'v', "verbose", NULL, VERBOSE, "with -l: their arguments too" },
    { 'p', "pid", "PID", OPTION_PID, "trace only that process" },
    { 'c', "cmd", "COMMAND", OPTION_COMMAND, "trace while it runs" },
    { 'o', "output", "FILE", OPTION_OUTPUT, "write there" },
    { 'f', NULL, "text|json", FORMAT, "the output's format" },
    { 'q', "quiet", NULL, QUIET, "do not count the attached probes" },
    { 0, "no-warnings", NULL, NO_WARNINGS, "leave out warnings, but not losses" },
    { 0, "unsafe", NULL, OPTION_UNSAFE, "allow system(), signal() and override()" },
    { 0, "debuginfo", "DIRS", DIRECTORIES, "look for debug files there" },
    { 0, "dry-run", NULL, OPTION_DRY_RUN, "compile and pass the verifier, and stop" },
    { 0, "info", NULL, SELF_TEST, "try each probe type on this kernel" },
    { 'h', "help", NULL, OPTION_HELP, "print this" },
    { 'V', "version", NULL, OPTION_VERSION, "print the version" },
    { 'B', NULL, "MODE", NO_EFFECT, "no effect: output is written within 10 ms" },
    { 'k', "warnings", NULL, NO_EFFECT, "no effect: failed reads are always counted" },
    { 'I', NULL, "DIR", NO_EFFECT, "no effect: types come from BTF" },
    { 0, "include", "FILE", NO_EFFECT, "no effect: types come from BTF" },
    { 0, "dwarf-pid", "PID", NO_EFFECT, "no effect: every process is unwound" },
    { 0, "usdt-file-activation", NULL, NO_EFFECT, "no effect: semaphores are always set" },
    { 'd', "debug", "STAGE", REFUSED, "kprobe-lua --emit prints the compiler's stages" },
    { 0, "emit-elf", "FILE", REFUSED, "kprobe-lua --emit bpf prints the instructions" },
    { 0, "emit-llvm", "FILE", REFUSED, "kprobe-lua --emit ir prints the compiler's own form" },
    { 0, "verify-llvm-ir", NULL, REFUSED, "leave it out: there is no LLVM here" },
    { 0, "no-feature", "NAMES", REFUSED, "leave it out" },
    { 0, "traceable-functions", "FILE", REFUSED, "leave it out: the kernel lists them" },
    { 0, "probe-filter", "REGEX", REFUSED, "kprobe-lua --exclude leaves probes out" },
    { 0, "mode", "MODE", REFUSED, "use bpftrace itself for that" },
    { 0, "test", NULL, REFUSED, "use bpftrace itself for that" },
    { 0, "bench", NULL, REFUSED, "use bpftrace itself for that" },
    { 0, "fmt", NULL, REFUSED, "use bpftrace itself for that" },
    { 0 },
};

static const struct foreign_option ply_options[] = {
    { 'c', "command", "COMMAND", OPTION_COMMAND, "trace while it runs" },
    { 'e', "dry-run", NULL, OPTION_DRY_RUN, "compile and pass the verifier, and stop" },
    { 'S', "dump", NULL, DUMP, "print the BPF instructions, and stop" },
    { 'T', "self-test", NULL, SELF_TEST, "try each probe type on this kernel" },
    { 'h', "help", NULL, OPTION_HELP, "print this" },
    { 'v', "version", NULL, OPTION_VERSION, "print the version" },
    { 'k', "keep-going", NULL, NO_EFFECT, "no effect: a loss is counted, and ends no run" },
    { 'u', "unbuffer", NULL, NO_EFFECT, "no effect: output is written within 10 ms" },
    { 'd', "debug", NULL, REFUSED, "kprobe-lua --emit prints the compiler's stages" },
    { 0 },
};

static const struct {
    const char *name, *version, *usage;
    const struct foreign_option *options;
} tracers[] = {
    [KL_DIALECT_BPFTRACE] = { "bpftrace", "v0.27.0",
                              "FILE | - | -e TEXT [ARG...] [-- --NAME=VALUE...]",
                              bpftrace_options },
    [KL_DIALECT_PLY] = { "ply", "2.4.0", "FILE | TEXT", ply_options },
};

enum kl_dialect stand_in_named(const char *path)
{
    for (enum kl_dialect dialect = KL_DIALECT_BPFTRACE; dialect <= KL_DIALECT_PLY; dialect++)
        if (same_string(base_name(path), tracers[dialect].name))
            return dialect;
    return KL_DIALECT_OWN;
}

void stand_in_print_version(enum kl_dialect dialect)
{
    printf("%s %s (" PACKAGE_STRING ")\n", tracers[dialect].name, tracers[dialect].version);
}

void stand_in_print_help(enum kl_dialect dialect)
{
    enum { HELP_COLUMN = 28 };
    printf("Usage: %s [OPTION...] %s\n\nThis is kprobe-lua, in place of %s.\n\n",
           tracers[dialect].name, tracers[dialect].usage, tracers[dialect].name);
    for (const struct foreign_option *option = tracers[dialect].options; option->note; option++) {
        if (option->action == REFUSED)
            continue;
        int width = option->letter ? printf("  -%c%s", option->letter, option->name ? ", " : "")
                                   : printf("  ");
        width += printf("%s%s %s", option->name ? "--" : "", option->name ? option->name : "",
                        option->value ? option->value : "");
        printf("%*s%s\n", HELP_COLUMN - width, "", option->note);
    }
}

/* The list of --symbols has room for one path for each word. */
static int add_directories(struct parser *parser, char *paths, struct kl_error *error)
{
    if (strchr(paths, ':'))
        return usage_error(error, "give --debuginfo once for each",
                           "--debuginfo takes one directory here");
    return option_apply(parser, OPTION_SYMBOLS, paths, error);
}

static int apply(struct parser *parser, const struct foreign_option *option, char *value,
                 struct kl_error *error)
{
    struct arguments *result = parser->result;
    switch (option->action) {
    case NO_EFFECT:
        return 0;
    case REFUSED:
        return usage_error(error, option->note, "kprobe-lua does not have %s's option --%s",
                           tracers[result->stands_in_for].name, option->name);
    case QUIET:
        result->options.is_quiet = true;
        return 0;
    case VERBOSE:
        result->is_verbose = true;
        return 0;
    case NO_WARNINGS:
        result->options.no_warnings = true;
        return 0;
    case SELF_TEST:
        result->task = TASK_DOCTOR;
        return 0;
    case DUMP:
        return option_apply(parser, OPTION_EMIT, "bpf", error);
    case FORMAT:
        if (!same_string(value, "text") && !same_string(value, "json"))
            return usage_error(error, "kprobe-lua --as bpftrace has more",
                               "-f takes text or json, not `%s`", value);
        return option_apply(parser, OPTION_FORMAT, value, error);
    case DIRECTORIES:
        return add_directories(parser, value, error);
    default:
        return option_apply(parser, (enum option_id)option->action, value, error);
    }
}

/* getopt_long gives the letter, or past all letters the option's place. */
static int code_of(const struct foreign_option *options, const struct foreign_option *option)
{
    return option->letter ? option->letter : 256 + (int)(option - options);
}

static int parse_options(struct parser *parser, int argc, char **argv, struct kl_error *error)
{
    const struct foreign_option *options = tracers[parser->result->stands_in_for].options, *option;
    struct option names[ARRAY_LENGTH(bpftrace_options)] = { 0 }, *name = names;
    char letters[2 * ARRAY_LENGTH(bpftrace_options)] = ":", *letter = letters + 1;
    for (option = options; option->note; option++) {
        if (option->name)
            *name++ =
                (struct option){ option->name, option->value ? required_argument : no_argument,
                                 NULL, code_of(options, option) };
        if (option->letter)
            letter += sprintf(letter, option->value ? "%c:" : "%c", option->letter);
    }
    for (int code; (code = getopt_long(argc, argv, letters, names, NULL)) != -1;) {
        for (option = options; option->note && code_of(options, option) != code;)
            option++;
        if (code == ':')
            return usage_error(error, "--help lists the options", "%s needs a value",
                               argv[optind - 1]);
        if (!option->note && optopt > 0 && optopt < 256)
            return usage_error(error, "--help lists the options", "there is no option `-%c`",
                               optopt);
        if (!option->note)
            return usage_error(error, "--help lists the options", "there is no option `%s`",
                               argv[optind - 1]);
        if (apply(parser, option, optarg, error))
            return -1;
    }
    return 0;
}

int stand_in_parse(struct parser *parser, int argc, char **argv, struct kl_error *error)
{
    struct arguments *result = parser->result;
    result->options.format = "text";
    result->language = KL_LANGUAGE_ONELINER;
    if (parse_options(parser, argc, argv, error))
        return -1;
    char **words = result->subjects = argv + optind;
    if (result->task == TASK_LIST && (result->program || (*words && ends_with(*words, ".bt"))))
        return usage_error(error, "give it a pattern; --dry-run checks a program",
                           "-l cannot list a program's probes here");
    if (result->task != TASK_TRACE || result->wants_help || result->wants_version)
        return 0;
    if (!result->program && !*words)
        return usage_error(error, "--help says how to give one", "no program was given");
    if (!result->program) {
        result->program = same_string(*words, "-") ? "/dev/stdin" : *words;
        result->program_is_text =
            result->stands_in_for == KL_DIALECT_PLY && access(result->program, F_OK);
        words++;
    }
    result->options.arguments = words;
    return 0;
}
