/* The table of options, and the help that it makes. */
#include "runtime/frontends/common/options.h"

#include <stdarg.h>

const struct command_option command_options[OPTION_COUNT] = {
    [OPTION_TEXT] = { "-e", NULL, "TEXT", "the program, as a one-liner" },
    [OPTION_LANGUAGE] = { "--lang", NULL, "lua|bpftrace|ply",
                          "the program's language, whatever its name" },
    [OPTION_LIBRARY] = { "-r", NULL, "FILE.lua", "load Lua first, such as reducers; repeatable" },
    [OPTION_CHECK_REDUCER] = { "--check-reducer", NULL, "NAME",
                               "try whether its merge order matters, and stop" },
    [OPTION_TOP] = { "--top", NULL, "N", "print only each map's largest rows" },
    [OPTION_SORT] = { "--sort", NULL, "key|value", "the order of the rows (value)" },
    [OPTION_NORMALIZE] = { "--normalize", NULL, NULL, "with --diff: compare shares, by function" },
    [OPTION_AS] = { "--as", NULL, "bpftrace|ply", "follow that tracer's rules and layouts" },
    [OPTION_UNSAFE] = { "--unsafe", NULL, NULL, "allow system(), signal() and override()" },
    [OPTION_ON] = { "--on", NULL, "PROBE", "the probe for bare statements (profile:hz:99)" },
    [OPTION_COMMAND] = { "-c", NULL, "'COMMAND'",
                         "trace everything while it runs; its pid is cpid" },
    [OPTION_PID] = { "-p", NULL, "PID", "trace only that process or thread; a list too" },
    [OPTION_CHILDREN] = { "--children", NULL, NULL,
                          "with -p: also descendants, present and future" },
    [OPTION_COMM] = { "--comm", NULL, "NAME", "trace only processes of that name; repeatable" },
    [OPTION_CGROUP] = { "--cgroup", NULL, "PATH", "trace only that cgroup and below; repeatable" },
    [OPTION_EXCLUDE] = { "--exclude", NULL, "PATTERN",
                         "leave those out of each wildcard; repeatable" },
    [OPTION_DURATION] = { "--duration", NULL, "TIME", "stop after that long: 500ms, 10s, 2m" },
    [OPTION_FORMAT] = { "-f", NULL, "FORMAT",
                        "text, json, top, flamegraph, folded, pprof, prometheus or timeline" },
    [OPTION_OUTPUT] = { "-o", NULL, "FILE", "write there; its extension picks the format" },
    [OPTION_EVERY] = { "--every", NULL, "TIME", "show the results so far at this period" },
    [OPTION_INPUT] = { "-i", NULL, "FILE",
                       "read a perf.data file, or - for a pipe; needs no root" },
    [OPTION_RECORD] = { "--record", NULL, "FILE", "also save a recording, for `report`" },
    [OPTION_DIFF] = { "--diff", NULL, "BASE", "report how the recordings differ from that one" },
    [OPTION_SYMBOLS] = { "--symbols", NULL, "PATH",
                         "kallsyms, ELF files or a directory; repeatable" },
    [OPTION_DEBUGINFOD] = { "--debuginfod", NULL, NULL,
                            "download debug files from $DEBUGINFOD_URLS" },
    [OPTION_LINES] = { "--lines", NULL, NULL, "add file:line and inlined frames, from DWARF" },
    [OPTION_OFFSETS] = { "--offsets", NULL, "decimal|hex", "with hex, frames read as in an oops" },
    [OPTION_BTF] = { "--btf", NULL, "FILE", "the kernel's types, if it has no BTF of its own" },
    [OPTION_REFERENCE] = { "--ref", NULL, "_stext=0xADDR",
                           "where that symbol was when the kernel ran" },
    [OPTION_OFFSET] = { "--offset", NULL, "0xN", "or the KASLR offset itself" },
    [OPTION_SHOW_OFFSET] = { "--show-offset", NULL, NULL,
                             "make `symbolize` print only that offset" },
    [OPTION_RAW_STACKS] = { "--raw-stacks", NULL, NULL, "show stacks as the kernel gave them" },
    [OPTION_UNWINDER] = { "--unwinder", NULL, "auto|kernel|check",
                          "cached where exact; the kernel's; both, compared" },
    [OPTION_USER_UNWINDER] = { "--user-unwinder", NULL, "auto|fp|check",
                               "from CFI; by frame pointers; CFI, verified" },
    [OPTION_NO_INTERPRETERS] = { "--no-interpreters", NULL, NULL,
                                 "leave Python's frames out of user stacks" },
    [OPTION_MAX_DEPTH] = { "--max-depth", NULL, "N", "frames in a user stack (256, at most 1024)" },
    [OPTION_MAX_KEYS] = { "--max-keys", NULL, "N", "rows in each map (131072, or what fits)" },
    [OPTION_MAX_MEMORY] = { "--max-memory", NULL, "SIZE", "kernel memory for each map (64M)" },
    [OPTION_RING_SIZE] = { "--ring-size", NULL, "SIZE", "kernel memory for messages (8M)" },
    [OPTION_STRICT] = { "--strict", NULL, NULL, "exit with status 3 if anything was lost" },
    [OPTION_EMIT] = { "--emit", NULL, "lua|ir|bpf", "print that stage, and stop" },
    [OPTION_DRY_RUN] = { "--dry-run", NULL, NULL, "compile and pass the verifier, and stop" },
    [OPTION_LIST] = { "-l", NULL, NULL, "list the probes that match PATTERN" },
    [OPTION_LIST_VERBOSE] = { "-lv", NULL, NULL, "with their arguments; or a type: 'struct file'" },
    [OPTION_PLUGIN] = { "--plugin", NULL, "FILE.so", "load a C plugin; repeatable" },
    [OPTION_HELP] = { "--help", "-h", NULL, "print this" },
    [OPTION_VERSION] = { "--version", "-V", NULL, "print the version" },
};

void arguments_print_help(FILE *out)
{
    enum { HELP_COLUMN = 32 };
    fputs(
        "Usage: kprobe-lua [OPTION...] PROGRAM [ARG...] [-- COMMAND...]\n"
        "       kprobe-lua -l|-lv [PATTERN]\n"
        "       kprobe-lua tool [NAME ARG...]      list or run the shipped scripts\n"
        "       kprobe-lua report FILE...          print, merge or compare recordings\n"
        "       kprobe-lua symbolize [ADDR...]     name kernel addresses, or those in a text\n"
        "       kprobe-lua annotate SYMBOL FILE    disassemble a function, with its counts\n"
        "       kprobe-lua doctor                  try each probe type on this kernel\n"
        "       kprobe-lua arch [NAME]             print an architecture's conventions\n\n"
        "Trace the Linux kernel with a Lua script, or a one-liner as in ply and bpftrace.\n"
        "With -- COMMAND, run it and trace only it and its descendants.\n\n"
        "  kprobe-lua '@[stack]=count()' -- make\n"
        "  kprobe-lua tool profile -o cpu.html -- make\n"
        "  kprobe-lua 'tracepoint:kmem:kmalloc { @[comm]=sum(args->bytes_alloc) }' --duration 5s\n"
        "  kprobe-lua script.lua -o results.json -p 1234\n"
        "  kprobe-lua -i perf.data --symbols System.map '@[stack]=count()'\n\n",
        out);
    for (const struct command_option *option = command_options;
         option < command_options + OPTION_COUNT; option++) {
        int width = option->alias ? fprintf(out, "  %s, ", option->alias) : fprintf(out, "  ");
        width += fprintf(out, "%s %s", option->name, option->value ? option->value : "");
        fprintf(out, "%*s%s\n", HELP_COLUMN - width, "", option->help);
    }
}

const char *option_name(enum option_id id)
{
    return command_options[id].name;
}

int usage_error(struct kl_error *error, const char *hint, const char *format, ...)
{
    *error = (struct kl_error){ .fault = KL_FAULT_MISTAKE };
    va_list args;
    va_start(args, format);
    vsnprintf(error->message, sizeof error->message, format, args);
    va_end(args);
    snprintf(error->hint, sizeof error->hint, "%s", hint);
    return -1;
}
