/* Options match only by their whole names, so adding one can never change an old command line. */
#include "runtime/frontends/options.h"

#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* A value with | in it lists the choices, in the order of the enum that it sets. */
static const struct option {
    const char *name, *alias, *value, *help;
} options[OPTION_COUNT] = {
    [OPTION_TEXT] = { "-e", NULL, "TEXT", "the program, as a one-liner" },
    [OPTION_LANGUAGE] = { "--lang", NULL, "lua|bpftrace|ply",
                          "the program's language, whatever its name" },
    [OPTION_LIBRARY] = { "-r", NULL, "FILE.lua", "load Lua first, such as reducers; repeatable" },
    [OPTION_ON] = { "--on", NULL, "PROBE", "the probe for bare statements (profile:hz:99)" },
    [OPTION_COMMAND] = { "-c", NULL, "'COMMAND'",
                         "trace everything while it runs; its pid is cpid" },
    [OPTION_PID] = { "-p", NULL, "PID", "trace only that process, until it ends" },
    [OPTION_CGROUP] = { "--cgroup", NULL, "PATH", "trace only that cgroup and those below it" },
    [OPTION_DURATION] = { "--duration", NULL, "TIME", "stop after that long: 500ms, 10s, 2m" },
    [OPTION_FORMAT] = { "-f", NULL, "FORMAT",
                        "text, json, folded, flamegraph, pprof or prometheus" },
    [OPTION_OUTPUT] = { "-o", NULL, "FILE", "write there; its ending picks the format" },
    [OPTION_EVERY] = { "--every", NULL, "TIME", "rewrite that file at this period" },
    [OPTION_INPUT] = { "-i", NULL, "FILE",
                       "read a perf.data file, or - for a pipe; needs no root" },
    [OPTION_RECORD] = { "--record", NULL, "FILE", "also save a recording, for `report`" },
    [OPTION_DIFF] = { "--diff", NULL, "BASE", "report how the recordings differ from that one" },
    [OPTION_SYMBOLS] = { "--symbols", NULL, "FILE",
                         "kallsyms, System.map, vmlinux or a .ko; repeatable" },
    [OPTION_LINES] = { "--lines", NULL, NULL, "add file:line and inlined frames, from DWARF" },
    [OPTION_REFERENCE] = { "--ref", NULL, "_stext=0xADDR",
                           "where that symbol was when the kernel ran" },
    [OPTION_OFFSET] = { "--offset", NULL, "0xN", "or the KASLR offset itself" },
    [OPTION_SHOW_OFFSET] = { "--show-offset", NULL, NULL,
                             "make `symbolize` print only that offset" },
    [OPTION_RAW_STACKS] = { "--raw-stacks", NULL, NULL, "show stacks as the kernel gave them" },
    [OPTION_UNWINDER] = { "--unwinder", NULL, "auto|kernel|check",
                          "cached where exact; the kernel's; both, compared" },
    [OPTION_MAX_KEYS] = { "--max-keys", NULL, "N", "rows in each map (131072, or what fits)" },
    [OPTION_MAX_MEMORY] = { "--max-memory", NULL, "SIZE", "kernel memory for each map (64M)" },
    [OPTION_STRICT] = { "--strict", NULL, NULL, "exit with status 3 if anything was lost" },
    [OPTION_EMIT] = { "--emit", NULL, "lua|ir|bpf", "print that stage, and stop" },
    [OPTION_DRY_RUN] = { "--dry-run", NULL, NULL, "compile and pass the verifier, and stop" },
    [OPTION_LIST] = { "-l", NULL, NULL, "list the probes that match PATTERN" },
    [OPTION_LIST_VERBOSE] = { "-lv", NULL, NULL, "the same, with their arguments and types" },
    [OPTION_PLUGIN] = { "--plugin", NULL, "FILE.so", "load a C plugin; repeatable" },
    [OPTION_HELP] = { "--help", "-h", NULL, "print this" },
    [OPTION_VERSION] = { "--version", "-V", NULL, "print the version" },
};

void arguments_print_help(FILE *out)
{
    enum { HELP_COLUMN = 32 };
    fputs(
        "Usage: kprobe-lua [OPTION...] PROGRAM [ARG...] [-- COMMAND...]\n"
        "       kprobe-lua -l|-lv [PATTERN]\n"
        "       kprobe-lua tool [NAME ARG...]      list or run the shipped scripts\n"
        "       kprobe-lua report FILE...          print, merge or compare recordings\n"
        "       kprobe-lua symbolize [ADDR...]     name kernel addresses, or those in a text\n"
        "       kprobe-lua annotate SYMBOL FILE    disassemble a function, with its counts\n"
        "       kprobe-lua doctor                  try each probe type on this kernel\n"
        "       kprobe-lua arch [NAME]             print an architecture's conventions\n\n"
        "Trace the Linux kernel with a Lua script, or a one-liner as in ply and bpftrace.\n"
        "With -- COMMAND, run it and trace only it and its descendants.\n\n"
        "  kprobe-lua '@[stack]=count()' -- make\n"
        "  kprobe-lua tool profile -o cpu.html -- make\n"
        "  kprobe-lua 'tracepoint:kmem:kmalloc { @[comm]=sum(args->bytes_alloc) }' --duration 5s\n"
        "  kprobe-lua script.lua -o results.json -p 1234\n"
        "  kprobe-lua -i perf.data --symbols System.map '@[stack]=count()'\n\n",
        out);
    for (const struct option *option = options; option < options + OPTION_COUNT; option++) {
        int width =
            fprintf(out, "  %s%s%s %s", option->alias ? option->alias : "",
                    option->alias ? ", " : "", option->name, option->value ? option->value : "");
        fprintf(out, "%*s%s\n", HELP_COLUMN - width, "", option->help);
    }
}

const char *option_name(enum option_id id)
{
    return options[id].name;
}

int mistake(struct kl_error *error, const char *hint, const char *format, ...)
{
    *error = (struct kl_error){ .fault = KL_FAULT_MISTAKE };
    va_list args;
    va_start(args, format);
    vsnprintf(error->message, sizeof error->message, format, args);
    va_end(args);
    snprintf(error->hint, sizeof error->hint, "%s", hint);
    return -1;
}

struct unit {
    const char *suffix;
    double factor;
};

static const struct unit plain[] = { { "", 1 }, { NULL, 0 } };
static const struct unit times[] = { { "", 1e9 }, { "s", 1e9 },  { "ms", 1e6 },   { "us", 1e3 },
                                     { "ns", 1 }, { "m", 60e9 }, { "h", 3600e9 }, { NULL, 0 } };
static const struct unit sizes[] = { { "", 1 },       { "K", 0x1p10 }, { "k", 0x1p10 },
                                     { "M", 0x1p20 }, { "G", 0x1p30 }, { NULL, 0 } };

/* 0 unless it is a positive amount, in one of the units, that 63 bits can hold. */
static uint64_t parse_amount(const char *text, const struct unit *units)
{
    char *end;
    size_t digits = strspn(text, units == plain ? "0123456789" : "0123456789.");
    double number = strtod(text, &end);
    for (; digits && end == text + digits && units->suffix; units++)
        if (!strcmp(end, units->suffix) && number * units->factor < 0x1p63)
            return (uint64_t)(number * units->factor);
    return 0;
}

/* -1 if it is none of them. */
static int parse_choice(const char *text, const char *choices)
{
    for (int index = 0; *choices; index++) {
        size_t length = strcspn(choices, "|");
        if (strlen(text) == length && !strncmp(text, choices, length))
            return index;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

static int set_amount(const struct option *option, const char *value, const struct unit *units,
                      uint64_t *amount, struct kl_error *error)
{
    *amount = parse_amount(value, units);
    if (*amount && (option != &options[OPTION_PID] || *amount <= INT_MAX))
        return 0;
    const char *hint = units == times   ? "give a time such as 500ms, 10s or 2m"
                       : units == sizes ? "give a size such as 512K, 64M or 1G"
                                        : "give a whole number above zero";
    return mistake(error, hint, "%s cannot be `%s`", option->name, value);
}

static bool parse_hex(const char *text, uint64_t *number)
{
    const char *digits = text + (strncasecmp(text, "0x", 2) != 0 ? 0 : 2);
    *number = strtoull(digits, NULL, 16);
    return *digits && strlen(digits) <= 16 && !digits[strspn(digits, "0123456789abcdefABCDEF")];
}

static int set_reference(struct kl_options *run, char *value, struct kl_error *error)
{
    char *equals = strchr(value, '=');
    if (!equals || equals == value || !parse_hex(equals + 1, &run->reference_address) ||
        !run->reference_address)
        return mistake(error,
                       "write --ref _stext=0xffffffff9a000000, from that boot's /proc/kallsyms as "
                       "root reads it",
                       "--ref cannot be `%s`", value);
    *equals = '\0';
    run->reference = value;
    return 0;
}

static int apply(struct parser *parser, enum option_id id, char *value, struct kl_error *error)
{
    struct arguments *result = parser->result;
    struct kl_options *run = &result->options;
    const struct option *option = &options[id];
    int choice =
        option->value && strchr(option->value, '|') ? parse_choice(value, option->value) : 0;
    if (choice < 0)
        return mistake(error, "", "%s takes %s, not `%s`", option->name, option->value, value);

    uint64_t pid;
    parser->given |= OPTION_BIT(id);
    switch (id) {
    case OPTION_TEXT:
        if (result->program)
            return mistake(error, "put all probes in one program", "-e can be given only once");
        result->program = value;
        result->program_is_text = true;
        break;
    case OPTION_LANGUAGE:
        result->language = choice ? KL_LANGUAGE_ONELINER : KL_LANGUAGE_LUA;
        parser->language_given = true;
        break;
    case OPTION_LIBRARY:
        result->libraries[parser->library_count++] = value;
        break;
    case OPTION_PLUGIN:
        result->plugins[parser->plugin_count++] = value;
        break;
    case OPTION_ON:
        run->default_probe = value;
        break;
    case OPTION_COMMAND:
        run->command_line = value;
        break;
    case OPTION_PID:
        if (set_amount(option, value, plain, &pid, error))
            return -1;
        run->pid = (pid_t)pid;
        break;
    case OPTION_CGROUP:
        run->cgroup = value;
        break;
    case OPTION_LIST:
    case OPTION_LIST_VERBOSE:
        result->task = TASK_LIST;
        result->is_verbose |= id == OPTION_LIST_VERBOSE;
        break;
    case OPTION_DURATION:
        return set_amount(option, value, times, &run->duration_ns, error);
    case OPTION_EVERY:
        return set_amount(option, value, times, &run->every_ns, error);
    case OPTION_FORMAT:
        run->format = value;
        break;
    case OPTION_OUTPUT:
        run->output_path = strcmp(value, "-") != 0 ? value : NULL;
        break;
    case OPTION_INPUT:
        if (run->input)
            return mistake(error, "read each with --record, and merge those with `report`",
                           "-i can be given only once");
        run->input = value;
        break;
    case OPTION_RECORD:
        run->record_path = value;
        break;
    case OPTION_DIFF:
        result->base = value;
        break;
    case OPTION_SYMBOLS:
        result->symbols[parser->symbol_count++] = value;
        break;
    case OPTION_REFERENCE:
        return set_reference(run, value, error);
    case OPTION_OFFSET:
        run->has_offset = true;
        return parse_hex(value, &run->offset)
                   ? 0
                   : mistake(error, "write it in hex, as --offset 0x17000000",
                             "--offset cannot be `%s`", value);
    case OPTION_UNWINDER:
        run->unwinder = (enum kl_unwinder)choice;
        break;
    case OPTION_MAX_KEYS:
        return set_amount(option, value, plain, &run->max_keys, error);
    case OPTION_MAX_MEMORY:
        return set_amount(option, value, sizes, &run->max_memory, error);
    case OPTION_EMIT:
    case OPTION_DRY_RUN:
        run->goal =
            id == OPTION_DRY_RUN ? KL_GOAL_VERIFY : (enum kl_goal)(KL_GOAL_EMIT_LUA + choice);
        break;
    default:
        run->lines |= id == OPTION_LINES;
        result->shows_offset |= id == OPTION_SHOW_OFFSET;
        run->raw_stacks |= id == OPTION_RAW_STACKS;
        result->is_strict |= id == OPTION_STRICT;
        result->wants_help |= id == OPTION_HELP;
        result->wants_version |= id == OPTION_VERSION;
    }
    return 0;
}

/* Takes one option, in the form `--name value`, `--name=value`, `-x value` or `-xvalue`. */
static int parse_option(struct parser *parser, char ***words, struct kl_error *error)
{
    char *word = **words;
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word, "=") : !strcmp(word, "-lv") ? strlen(word) : 2;
    char *value = word[length] ? word + length + is_long : NULL;
    for (int id = 0; id < OPTION_COUNT; id++) {
        const struct option *option = &options[id];
        const char *name = !is_long && option->alias ? option->alias : option->name;
        if (strlen(name) != length || strncmp(word, name, length) != 0)
            continue;
        if (value && !option->value)
            return mistake(error, "", "%s takes no value", name);
        if (!value && option->value && !(value = *++*words))
            return mistake(error, "", "%s needs a value: %s %s", name, name, option->value);
        return apply(parser, (enum option_id)id, value ? value : word, error);
    }
    return mistake(error, "kprobe-lua --help lists the options", "there is no option `%s`", word);
}

int arguments_parse(int argc, char **argv, struct arguments *arguments, struct kl_error *error)
{
    *arguments =
        (struct arguments){ .options.size = sizeof arguments->options,
                            .libraries = calloc((size_t)argc + 1, sizeof(char *)),
                            .plugins = calloc((size_t)argc + 1, sizeof(char *)),
                            .symbols = calloc((size_t)argc + 1, sizeof(char *)),
                            .program_arguments = calloc((size_t)argc + 1, sizeof(char *)) };
    arguments->options.symbols = arguments->symbols;
    if (!arguments->libraries || !arguments->plugins || !arguments->symbols ||
        !arguments->program_arguments) {
        *error = (struct kl_error){ .fault = KL_FAULT_REFUSED, .message = "out of memory" };
        return -1;
    }

    struct parser parser = { .result = arguments };
    for (char **word = argv + (argc > 0); *word && !arguments->options.command; word++) {
        bool is_option = (*word)[0] == '-' && (*word)[1] && !isdigit((unsigned char)(*word)[1]);
        if (!strcmp(*word, "--") && !word[1])
            return mistake(error, "for example: -- ls /", "no command follows `--`");
        if (!strcmp(*word, "--"))
            arguments->options.command = word + 1;
        else if (!is_option)
            arguments->program_arguments[parser.argument_count++] = *word;
        else if (parse_option(&parser, &word, error))
            return -1;
    }
    const char *first = arguments->program_arguments[0];
    bool is_about_tools = first && !strcmp(first, "tool");
    return (arguments->wants_help && !is_about_tools) || arguments->wants_version
               ? 0
               : choose_task(&parser, error);
}

void arguments_free(struct arguments *arguments)
{
    free(arguments->libraries);
    free(arguments->plugins);
    free(arguments->symbols);
    free(arguments->program_arguments);
}
