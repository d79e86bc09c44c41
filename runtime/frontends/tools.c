/* `kprobe-lua tool`. A tool's first comment is its help: a line that says what it does, and a line
 * for each option (`name=default`) and each word (`NAME`) that it takes. */
#include "runtime/frontends/options.h"

#include <string.h>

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
        printf("%-10s", tool.name);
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

static size_t count_words(const struct kl_tool *tool)
{
    size_t count = 0;
    for (const char *line = tool->source; line; line = next_comment(line))
        count += strspn(line + strlen("-- "), "ABCDEFGHIJKLMNOPQRSTUVWXYZ") > strlen("TCP");
    return count;
}

int choose_tool(struct arguments *arguments, char **words, struct kl_error *error)
{
    struct kl_tool *tool = &arguments->tool;
    size_t i = 0;
    while (kl_tool_at(i, tool) && strcmp(tool->name, *words) != 0)
        i++;
    if (!tool->name)
        return mistake(error, "kprobe-lua tool lists them", "there is no tool `%s`", *words);
    size_t room = count_words(tool);
    for (char **word = words + 1; *word; word++)
        if (strchr(*word, '=') ? !takes_option(tool, *word) : !room--)
            return mistake(error, "its --help says what it takes",
                           "the tool `%s` has no use for `%s`", tool->name, *word);
    arguments->options.arguments = words + 1;
    return 0;
}
