/* Options match only by their whole names, so adding one can never change an old command line. */
#include "runtime/frontends/common/options.h"

#include <assert.h>
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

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
        const struct command_option *option = &command_options[id];
        const char *name = !is_long && option->alias ? option->alias : option->name;
        if (strlen(name) != length || strncmp(word, name, length) != 0)
            continue;
        if (value && !option->value)
            return usage_error(error, "", "%s takes no value", name);
        if (!value && option->value && !(value = *++*words))
            return usage_error(error, "", "%s needs a value: %s %s", name, name, option->value);
        return option_apply(parser, (enum option_id)id, value ? value : word, error);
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
    arguments->options.dialect = arguments->stands_in_for =
        argc > 0 ? stand_in_named(*argv) : KL_DIALECT_OWN;
    if (arguments->stands_in_for)
        return stand_in_parse(&parser, argc, argv, error);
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
