/* A program that embeds the tracer: it runs a command, and names its most frequent system call.
 *
 *     cc busiest.c $(pkg-config --cflags --libs kprobe-lua) -o busiest
 *     sudo ./busiest ls / */
#include <inttypes.h>
#include <kprobe-lua/tracer.h>

#define PROGRAM "rawtracepoint:sys_enter { @[arg1] = count() }"

/* Rows come ascending. */
static void take_table(void *context, const struct kl_table *table)
{
    (void)context;
    if (!table->row_count)
        return;
    const struct kl_row *last = &table->rows[table->row_count - 1];
    printf("call %" PRId64 " was made %" PRId64 " times\n", last->key[0].integer,
           last->value.integer);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: busiest COMMAND...\n", stderr);
        return KL_FAULT_MISTAKE;
    }
    struct kl_options options = { .size = sizeof options,
                                  .command = argv + 1,
                                  .table = take_table };
    struct kl_tracer *tracer;
    struct kl_outcome outcome;
    struct kl_error error;
    bool failed = kl_tracer_new(&options, &tracer, &error) ||
                  kl_tracer_load_text(tracer, KL_LANGUAGE_ONELINER, PROGRAM, &error) ||
                  kl_tracer_run(tracer, &outcome, &error);
    kl_tracer_free(tracer);
    if (failed)
        fprintf(stderr, "busiest: %s\n%s\n", error.message, error.hint);
    return failed ? (int)error.fault : 0;
}
