/* The kprobe-lua command. */
#include "runtime/frontends/cli/subcommands.h"
#include "runtime/frontends/common/print.h"
#include "runtime/frontends/common/setup.h"
#include "runtime/frontends/common/signals.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum { STATUS_CLOSED_PIPE = 128 + SIGPIPE, STATUS_TERMINATED = 128 + SIGTERM };

static void announce_start(void *context)
{
    const struct kl_options *options = context;
    if (!options->command && !options->command_line && !options->dialect && isatty(STDERR_FILENO))
        print_notice("tracing; Ctrl-C stops and prints the results");
}

static void show_progress(void *context, uint64_t position, uint64_t size)
{
    (void)context;
    print_progress(position, size);
}

static int do_task(struct kl_tracer *tracer, const struct arguments *arguments,
                   struct kl_outcome *outcome, struct kl_error *error)
{
    char **subjects = arguments->subjects;
    switch (arguments->task) {
    case TASK_LIST:
        return kl_tracer_list(tracer, *subjects ? *subjects : "*", arguments->is_verbose, error);
    case TASK_REPORT:
        return kl_tracer_report(tracer, subjects, arguments->base, outcome, error);
    case TASK_SYMBOLIZE:
        return kl_tracer_symbolize(
            tracer, &(struct kl_symbolize){ subjects, STDIN_FILENO, arguments->shows_offset },
            error);
    case TASK_ANNOTATE:
        return kl_tracer_annotate(tracer, subjects[0], subjects[1], error);
    default:
        return kl_tracer_run(tracer, outcome, error);
    }
}

static int run(struct arguments *arguments)
{
    if (arguments->task == TASK_TRACE) {
        signals_defer_prints();
        arguments->options.stop_descriptor = signals_catch;
        arguments->options.print_descriptor = signals_catch_prints;
        arguments->options.detaches_in_background = true;
        arguments->options.started = announce_start;
        arguments->options.progress = isatty(STDERR_FILENO) ? show_progress : NULL;
        arguments->options.context = &arguments->options;
    }

    if (arguments->task == TASK_REPORT || arguments->task == TASK_ANNOTATE)
        guard_json_memory();

    struct kl_tracer *tracer;
    struct kl_outcome outcome = { .exit_status = -1 };
    struct kl_error error;
    int status;
    if (setup_tracer(arguments, &tracer, &error) || do_task(tracer, arguments, &outcome, &error))
        status = signals_saw_closed_pipe() && error.fault != KL_FAULT_MISTAKE ? STATUS_CLOSED_PIPE
                                                                              : print_error(&error);
    else
        status = setup_exit_status(arguments, &outcome);
    kl_tracer_free(tracer);
    if (!signals_dropped_output())
        return status;
    print_notice("the rest of the output was dropped, because its reader took none after SIGTERM");
    return STATUS_TERMINATED;
}

static int examine(struct arguments *arguments)
{
    struct kl_tracer *tracer;
    struct kl_system system;
    struct kl_error error;
    int status;
    if (setup_tracer(arguments, &tracer, &error) || kl_tracer_examine(tracer, &system, &error))
        status = print_error(&error);
    else if (arguments->task == TASK_DOCTOR)
        status = run_doctor(&system, arguments->as_json);
    else
        status = show_arch(&system, *arguments->subjects, arguments->as_json);
    kl_tracer_free(tracer);
    return print_finish(status);
}

/* Otherwise a BPF object could take a standard descriptor's number, and be written to. */
static void fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
            return;
}

int main(int argc, char **argv)
{
    fill_standard_descriptors();
    static char buffer[64 << 10];
    setvbuf(stdout, buffer, isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF, sizeof buffer);
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    /* If this was inherited as ignored, the command's status would be thrown away. */
    signal(SIGCHLD, SIG_DFL);

    struct arguments arguments;
    struct kl_error error;
    int status = 0;
    if (arguments_parse(argc, argv, &arguments, &error))
        status = print_error(&error);
    else if (arguments.task == TASK_LIST_TOOLS)
        tools_list();
    else if (arguments.wants_help && arguments.tool.name)
        tools_print_help(&arguments.tool);
    else if (arguments.wants_help && arguments.stands_in_for)
        stand_in_print_help(arguments.stands_in_for);
    else if (arguments.wants_version && arguments.stands_in_for)
        stand_in_print_version(arguments.stands_in_for);
    else if (arguments.wants_help)
        arguments_print_help(stdout);
    else if (arguments.wants_version)
        puts(PACKAGE_STRING);
    else if (arguments.task == TASK_ARCH || arguments.task == TASK_DOCTOR)
        status = examine(&arguments);
    else
        status = run(&arguments);
    arguments_free(&arguments);
    return status;
}
