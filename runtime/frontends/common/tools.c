/* `kprobe-lua tool`. A tool's first comment is its help: a line that says what it does, and a line
 * for each option (`name=default`) and each word (`NAME`, or `NAME...` for any number) that it
 * takes. */
#include "runtime/frontends/common/options.h"

#include <string.h>
#include <unistd.h>

static const char *next_comment(const char *line)
{
    line = strchr(line, '\n') + 1;
    return strncmp(line, "--", 2) == 0 ? line : NULL;
}

static void print_comment(const char *line)
{
    line += line[2] == ' ' ? 3 : 2;
    printf("%.*s\n", (int)strcspn(line, "\n"), line);
}

void tools_print_help(const struct kl_tool *tool)
{
    for (const char *line = tool->source; line; line = next_comment(line))
        print_comment(line);
    printf("\nThe options of kprobe-lua apply too, and --emit lua prints its script.\n");
}

void tools_list(void)
{
    struct kl_tool tool;
    for (size_t i = 0; kl_tool_at(i, &tool); i++) {
        printf("%-12s", tool.name);
        print_comment(tool.source);
    }
}

static bool takes_option(const struct kl_tool *tool, const char *word)
{
    for (const char *line = tool->source; line; line = next_comment(line))
        if (strncmp(line + strlen("-- "), word, strcspn(word, "=") + 1) == 0)
            return true;
    return false;
}

/* A word's name is in capitals. So is an abbreviation that starts a sentence, but that is short. */
static bool describes_word(const char *line)
{
    enum { LONGEST_ABBREVIATION = 3 };
    return strspn(line + strlen("-- "), "ABCDEFGHIJKLMNOPQRSTUVWXYZ") > LONGEST_ABBREVIATION;
}

static size_t count_words(const struct kl_tool *tool)
{
    size_t count = 0;
    for (const char *line = tool->source; line; line = next_comment(line)) {
        if (!describes_word(line))
            continue;
        if (!strncmp(line + strspn(line, "- ABCDEFGHIJKLMNOPQRSTUVWXYZ"), "...", strlen("...")))
            return SIZE_MAX;
        count++;
    }
    return count;
}

int choose_tool(struct arguments *arguments, char **words, struct kl_error *error)
{
    struct kl_tool *tool = &arguments->tool;
    size_t i = 0;
    while (kl_tool_at(i, tool) && strcmp(tool->name, *words) != 0)
        i++;
    if (!tool->name)
        return usage_error(error, "kprobe-lua tool lists them", "there is no tool `%s`", *words);
    size_t most_words = count_words(tool), given_words = 0;
    for (char **word = words + 1; *word; word++) {
        bool is_option = strchr(*word, '=') != NULL;
        if (!is_option)
            given_words++;
        if (is_option ? !takes_option(tool, *word) : given_words > most_words)
            return usage_error(error, "its --help says what it takes",
                               "the tool `%s` has no use for `%s`", tool->name, *word);
    }
    struct kl_options *options = &arguments->options;
    if (!strcmp(tool->name, "profile") && !options->format && !options->output_path &&
        isatty(STDOUT_FILENO))
        options->format = "top";
    options->arguments = words + 1;
    return 0;
}
