/* The command line of kprobe-lua. */
#ifndef FRONTENDS_ARGUMENTS_H
#define FRONTENDS_ARGUMENTS_H

#include <kprobe-lua/tracer.h>

enum task {
    TASK_TRACE,
    TASK_LIST,
    TASK_ARCH,
    TASK_DOCTOR,
    TASK_REPORT,
    TASK_SYMBOLIZE,
    TASK_ANNOTATE,
    TASK_LIST_TOOLS
};

struct arguments {
    enum task task;
    char **subjects;  /* the words after a subcommand or -l, ending in NULL */
    const char *base; /* of --diff */
    bool is_verbose, as_json, shows_offset;
    struct kl_options options;
    const char *program;
    bool program_is_text;
    char check[128];     /* the program of --check-reducer */
    struct kl_tool tool; /* in its place, if that has a name */
    enum kl_language language;
    char **libraries; /* these lists end in NULL */
    char **plugins;
    char **symbols;
    char **comms, **cgroups, **excludes;
    char **program_arguments;
    pid_t *pids;                   /* ends in 0 */
    enum kl_dialect stands_in_for; /* by the name that the command was run by */
    bool is_strict, wants_help, wants_version;
};

/* Returns 0, or -1 with the error filled in. Either way the result must be freed. */
int arguments_parse(int argc, char **argv, struct arguments *arguments, struct kl_error *error);
void arguments_free(struct arguments *arguments);
void arguments_print_help(FILE *out);

/* stand_in.c */
void stand_in_print_help(enum kl_dialect dialect);
void stand_in_print_version(enum kl_dialect dialect);

/* tools.c */
void tools_list(void);
void tools_print_help(const struct kl_tool *tool);

#endif
