/* What the parts of the command line's parser share. */
#ifndef FRONTENDS_OPTIONS_H
#define FRONTENDS_OPTIONS_H

#include "runtime/frontends/common/arguments.h"

enum option_id {
    OPTION_TEXT,
    OPTION_LANGUAGE,
    OPTION_LIBRARY,
    OPTION_CHECK_REDUCER,
    OPTION_AS,
    OPTION_UNSAFE,
    OPTION_ON,
    OPTION_COMMAND,
    OPTION_PID,
    OPTION_CHILDREN,
    OPTION_COMM,
    OPTION_CGROUP,
    OPTION_EXCLUDE,
    OPTION_DURATION,
    OPTION_FORMAT,
    OPTION_OUTPUT,
    OPTION_EVERY,
    OPTION_TOP,
    OPTION_SORT,
    OPTION_INPUT,
    OPTION_RECORD,
    OPTION_DIFF,
    OPTION_NORMALIZE,
    OPTION_SYMBOLS,
    OPTION_DEBUGINFOD,
    OPTION_LINES,
    OPTION_OFFSETS,
    OPTION_BTF,
    OPTION_REFERENCE,
    OPTION_OFFSET,
    OPTION_SHOW_OFFSET,
    OPTION_RAW_STACKS,
    OPTION_UNWINDER,
    OPTION_USER_UNWINDER,
    OPTION_NO_INTERPRETERS,
    OPTION_MAX_DEPTH,
    OPTION_MAX_KEYS,
    OPTION_MAX_MEMORY,
    OPTION_RING_SIZE,
    OPTION_STRICT,
    OPTION_EMIT,
    OPTION_DRY_RUN,
    OPTION_LIST,
    OPTION_LIST_VERBOSE,
    OPTION_PLUGIN,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT
};

#define OPTION_BIT(id) (UINT64_C(1) << (id))

struct parser {
    struct arguments *result;
    size_t library_count, plugin_count, symbol_count, argument_count;
    size_t pid_count, comm_count, cgroup_count, exclude_count;
    bool language_given;
    uint64_t given; /* a bit for each option */
};

/* A value with | in it lists the choices. */
struct command_option {
    const char *name, *alias, *value, *help;
};

/* options.c */
extern const struct command_option command_options[OPTION_COUNT];
const char *option_name(enum option_id id);
int usage_error(struct kl_error *error, const char *hint, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* values.c. The value may be NULL if the option takes none. */
int option_apply(struct parser *parser, enum option_id id, char *value, struct kl_error *error);

/* stand_in.c. KL_DIALECT_OWN unless the command was run by another tracer's name. */
enum kl_dialect stand_in_named(const char *path);
int stand_in_parse(struct parser *parser, int argc, char **argv, struct kl_error *error);

/* tools.c. The first word names the tool. */
int choose_tool(struct arguments *arguments, char **words, struct kl_error *error);

/* tasks.c. Once the options are in, makes sense of the other words. */
int choose_task(struct parser *parser, struct kl_error *error);

#endif
