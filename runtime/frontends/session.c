#include "runtime/frontends/session.h"

#include "runtime/frontends/print.h"

enum { STATUS_LOST = 3 };

static void relay_notice(void *context, const char *line)
{
    (void)context;
    print_notice(line);
}

int session_open(struct arguments *arguments, struct kl_tracer **tracer, struct kl_error *error)
{
    *tracer = NULL;
    for (char **plugin = arguments->plugins; *plugin; plugin++)
        if (kl_plugin_load(*plugin, error))
            return -1;
    arguments->options.notice = relay_notice;
    if (kl_tracer_new(&arguments->options, tracer, error))
        return -1;
    for (char **library = arguments->libraries; *library; library++)
        if (kl_tracer_load_file(*tracer, KL_LANGUAGE_LUA, *library, error))
            return -1;
    if (arguments->tool.name)
        return kl_tracer_load_tool(*tracer, &arguments->tool, error);
    if (!arguments->program)
        return 0;
    return (arguments->program_is_text ? kl_tracer_load_text : kl_tracer_load_file)(
        *tracer, arguments->language, arguments->program, error);
}

int session_status(const struct arguments *arguments, const struct kl_outcome *outcome)
{
    if (arguments->is_strict && outcome->anything_lost)
        return STATUS_LOST;
    return outcome->exit_status >= 0 ? outcome->exit_status : outcome->command_status;
}
