/* Options match only by their whole names, so adding one can never change an old command line. */
#include "runtime/frontends/common/options.h"

#include <assert.h>
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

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
        choices += length;
        choices += strspn(choices, "|");
    }
    return -1;
}

static int set_amount(const struct option *option, const char *value, const struct unit *units,
                      uint64_t *amount, struct kl_error *error)
{
    *amount = parse_amount(value, units);
    if (*amount)
        return 0;
    const char *hint = "give a whole number above zero";
    if (units == times)
        hint = "give a time such as 500ms, 10s or 2m";
    else if (units == sizes)
        hint = "give a size such as 512K, 64M or 1G";
    return usage_error(error, hint, "%s cannot be `%s`", option->name, value);
}

/* Blanks divide them too, as `pidof` and `pgrep` print them. */
static int add_pids(struct parser *parser, const char *value, struct kl_error *error)
{
    const char *rest = value + strspn(value, " \n");
    do {
        char *end;
        unsigned long long id = strtoull(rest, &end, 10);
        if (!isdigit((unsigned char)*rest) || !id || id > INT_MAX)
            return usage_error(error, "give a whole number above zero, or several with commas",
                               "-p cannot be `%s`", value);
        parser->result->pids[parser->pid_count++] = (pid_t)id;
        rest = end + strspn(end, ", \n");
    } while (*rest);
    return 0;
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
        return usage_error(
            error,
            "write --ref _stext=0xffffffff9a000000, from that boot's /proc/kallsyms as "
            "root reads it",
            "--ref cannot be `%s`", value);
    *equals = '\0';
    run->reference = value;
    return 0;
}

/* What an option without a value sets. */
static bool *flag_of(struct arguments *result, enum option_id id)
{
    bool *const flags[OPTION_COUNT] = {
        [OPTION_CHILDREN] = &result->options.children,
        [OPTION_DEBUGINFOD] = &result->options.debuginfod,
        [OPTION_LINES] = &result->options.lines,
        [OPTION_RAW_STACKS] = &result->options.raw_stacks,
        [OPTION_NO_INTERPRETERS] = &result->options.no_interpreters,
        [OPTION_SHOW_OFFSET] = &result->shows_offset,
        [OPTION_STRICT] = &result->is_strict,
        [OPTION_HELP] = &result->wants_help,
        [OPTION_VERSION] = &result->wants_version,
    };
    assert(flags[id]);
    return flags[id];
}

static int apply(struct parser *parser, enum option_id id, char *value, struct kl_error *error)
{
    /* In the order of the options' choices. */
    static const enum kl_goal stages[] = { KL_GOAL_EMIT_LUA, KL_GOAL_EMIT_IR, KL_GOAL_EMIT_BPF };
    static const enum kl_unwinder unwinders[] = { KL_UNWINDER_AUTO, KL_UNWINDER_KERNEL,
                                                  KL_UNWINDER_CHECK };
    static const enum kl_user_unwinder user_unwinders[] = { KL_USER_UNWINDER_AUTO,
                                                            KL_USER_UNWINDER_FP,
                                                            KL_USER_UNWINDER_CHECK };
    struct arguments *result = parser->result;
    struct kl_options *run = &result->options;
    const struct option *option = &command_options[id];
    int choice =
        option->value && strchr(option->value, '|') ? parse_choice(value, option->value) : 0;
    if (choice < 0)
        return usage_error(error, "", "%s takes %s, not `%s`", option->name, option->value, value);

    parser->given |= OPTION_BIT(id);
    switch (id) {
    case OPTION_TEXT:
        if (result->program)
            return usage_error(error, "put all probes in one program", "-e can be given only once");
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
        return add_pids(parser, value, error);
    case OPTION_COMM:
        result->comms[parser->comm_count++] = value;
        break;
    case OPTION_CGROUP:
        result->cgroups[parser->cgroup_count++] = value;
        break;
    case OPTION_EXCLUDE:
        result->excludes[parser->exclude_count++] = value;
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
            return usage_error(error, "read each with --record, and merge those with `report`",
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
                   : usage_error(error, "write it in hex, as --offset 0x17000000",
                                 "--offset cannot be `%s`", value);
    case OPTION_UNWINDER:
        run->unwinder = unwinders[choice];
        break;
    case OPTION_USER_UNWINDER:
        run->user_unwinder = user_unwinders[choice];
        break;
    case OPTION_MAX_DEPTH:
        return set_amount(option, value, plain, &run->max_depth, error);
    case OPTION_MAX_KEYS:
        return set_amount(option, value, plain, &run->max_keys, error);
    case OPTION_MAX_MEMORY:
        return set_amount(option, value, sizes, &run->max_memory, error);
    case OPTION_RING_SIZE:
        return set_amount(option, value, sizes, &run->ring_size, error);
    case OPTION_BTF:
        run->btf_path = value;
        break;
    case OPTION_OFFSETS:
        run->hex_offsets = choice != 0;
        break;
    case OPTION_EMIT:
        run->goal = stages[choice];
        break;
    case OPTION_DRY_RUN:
        run->goal = KL_GOAL_VERIFY;
        break;
    default:
        *flag_of(result, id) = true;
    }
    return 0;
}

/* Takes one option, in the form `--name value`, `--name=value`, `-x value` or `-xvalue`. */
static int parse_option(struct parser *parser, char ***words, struct kl_error *error)
{
    char *word = **words;
    bool is_long = word[1] == '-';
    size_t length = strlen("-x");
    if (is_long)
        length = strcspn(word, "=");
    else if (!strcmp(word, "-lv"))
        length = strlen(word);
    char *value = NULL;
    if (word[length])
        value = is_long ? word + length + strlen("=") : word + length;
    for (int id = 0; id < OPTION_COUNT; id++) {
        const struct option *option = &command_options[id];
        const char *name = !is_long && option->alias ? option->alias : option->name;
        if (strlen(name) != length || strncmp(word, name, length) != 0)
            continue;
        if (value && !option->value)
            return usage_error(error, "", "%s takes no value", name);
        if (!value && option->value && !(value = *++*words))
            return usage_error(error, "", "%s needs a value: %s %s", name, name, option->value);
        return apply(parser, (enum option_id)id, value ? value : word, error);
    }
    return usage_error(error, "kprobe-lua --help lists the options", "there is no option `%s`",
                       word);
}

/* Each list has room for all that the command line could put in it. */
static bool make_lists(int argc, char **argv, struct arguments *arguments)
{
    char ***lists[] = { &arguments->libraries,        &arguments->plugins,
                        &arguments->symbols,          &arguments->comms,
                        &arguments->cgroups,          &arguments->excludes,
                        &arguments->program_arguments };
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        if (!(*lists[i] = calloc((size_t)argc + 1, sizeof(char *))))
            return false;
    size_t characters = 0;
    for (int i = 0; i < argc; i++)
        characters += strlen(argv[i]);
    arguments->pids = calloc(characters + 1, sizeof(pid_t));

    arguments->options.symbols = arguments->symbols;
    arguments->options.comms = arguments->comms;
    arguments->options.cgroups = arguments->cgroups;
    arguments->options.excludes = arguments->excludes;
    arguments->options.pids = arguments->pids;
    return arguments->pids != NULL;
}

int arguments_parse(int argc, char **argv, struct arguments *arguments, struct kl_error *error)
{
    *arguments = (struct arguments){ .options.size = sizeof arguments->options };
    if (!make_lists(argc, argv, arguments)) {
        *error = (struct kl_error){ .fault = KL_FAULT_REFUSED, .message = "out of memory" };
        return -1;
    }

    struct parser parser = { .result = arguments };
    for (char **word = argv + (argc > 0); *word && !arguments->options.command; word++) {
        bool is_option = (*word)[0] == '-' && (*word)[1] && !isdigit((unsigned char)(*word)[1]);
        if (!strcmp(*word, "--") && !word[1])
            return usage_error(error, "for example: -- ls /", "no command follows `--`");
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
    free(arguments->comms);
    free(arguments->cgroups);
    free(arguments->excludes);
    free(arguments->pids);
    free(arguments->program_arguments);
}
