/* What each option sets, and the reading of its value. */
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

static int set_amount(const struct command_option *option, const char *value,
                      const struct unit *units, uint64_t *amount, struct kl_error *error)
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
        [OPTION_UNSAFE] = &result->options.is_unsafe,
        [OPTION_NORMALIZE] = &result->options.normalizes,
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

int option_apply(struct parser *parser, enum option_id id, char *value, struct kl_error *error)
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
    const struct command_option *option = &command_options[id];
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
    case OPTION_CHECK_REDUCER:
        if (result->program || strlen(value) > 64 ||
            value[strspn(value, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")])
            return usage_error(error,
                               "write kprobe-lua -r FILE.lua --check-reducer NAME [PARAMETER...]",
                               "--check-reducer takes a reducer's name, in place of a program");
        snprintf(result->check, sizeof result->check,
                 "require \"kprobe.check_reducer\"(\"%s\", arg)", value);
        result->program = result->check;
        result->program_is_text = parser->language_given = true;
        break;
    case OPTION_TOP:
        return set_amount(option, value, plain, &run->top, error);
    case OPTION_SORT:
        run->sorts_by_key = choice == 0;
        break;
    case OPTION_AS:
        run->dialect = choice ? KL_DIALECT_PLY : KL_DIALECT_BPFTRACE;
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
