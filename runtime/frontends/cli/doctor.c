/* kprobe-lua doctor: what works on this kernel, what does not, and the hint. */
#include "runtime/base/text.h"
#include "runtime/frontends/cli/subcommands.h"
#include "runtime/frontends/common/print.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

enum verdict { VERDICT_OK, VERDICT_LIMITED, VERDICT_FAILED };

struct finding {
    bool as_json;
    const char *topic;
    enum verdict verdict;
    const char *hint;
};

__attribute__((format(printf, 2, 3))) static void report(struct finding finding, const char *format,
                                                         ...)
{
    static const char *const verdicts[] = { "ok", "limited", "failed" };
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    const char *hint =
        finding.verdict != VERDICT_OK && finding.hint && *finding.hint ? finding.hint : NULL;
    if (finding.as_json) {
        print_json_string("{\"type\":\"check\",\"name\":", finding.topic);
        print_json_string(",\"status\":", verdicts[finding.verdict]);
        print_json_string(",\"text\":", text);
        print_json_string(",\"cure\":", hint);
        puts("}");
    } else {
        printf("%-20s %-8s %s\n", finding.topic, verdicts[finding.verdict], text);
        if (hint)
            printf("%-20s %-8s hint: %s\n", "", "", hint);
    }
    fflush(stdout);
}

static enum verdict unless(bool is_fine, enum verdict verdict)
{
    return is_fine ? VERDICT_OK : verdict;
}

static void check_architecture(const struct kl_system *system, bool as_json)
{
    const struct kl_arch *arch = system->arch;
    struct finding finding = { as_json, "architecture", unless(arch, VERDICT_LIMITED),
                               "use tracepoints or fentry, whose arguments need no table" };
    if (arch)
        report(finding, "%s, %u-bit; its table was %s", arch->name, 8 * arch->word_size,
               arch->tested_on ? "run on real kernels" : "only read from source");
    else
        report(finding, "%s has no table, so its registers are not known", system->machine);
}

/* Asking for an address gives the library's own reason why it is hidden. */
static void check_symbols(const struct kl_system *system, bool as_json)
{
    struct trial trial = { 0 };
    if (!system->text_start)
        trial_run("BEGIN /kaddr(\"_stext\")/", TRY_COUNTING, &trial);
    report((struct finding){ as_json, "symbols", unless(system->text_start, VERDICT_FAILED),
                             trial.error.hint },
           system->text_start ? "the kernel's addresses are visible"
                              : "the kernel hides its addresses");
}

static void check_kernel(const struct kl_system *system, bool as_json)
{
    const struct kl_fake_regs *fake = system->fake_regs;
    bool unwinds = fake->walk == KL_FAKE_CLEAN || fake->walk == KL_FAKE_DOUBLED;
    report((struct finding){ as_json, "fake regs", unless(unwinds, VERDICT_FAILED),
                             fake->cure ? fake->cure : "use a kprobe" },
           "a tracepoint's stack %s", describe_fake_walk(fake->walk));
    check_symbols(system, as_json);

    struct finding kaslr = { as_json, "KASLR", VERDICT_OK, NULL };
    if (system->knows_kaslr_offset && !system->kaslr_offset)
        report(kaslr, "the kernel is at its default address");
    else if (system->knows_kaslr_offset)
        report(kaslr, "the kernel was moved by 0x%" PRIx64 ", and names allow for that",
               system->kaslr_offset);
    else
        report(kaslr, "the offset is not shown, and names do not need it");

    bool has_sysfs = !access("/sys/devices", F_OK);
    report((struct finding){ as_json, "BTF", unless(system->has_btf, VERDICT_LIMITED),
                             has_sysfs ? "use a kernel with CONFIG_DEBUG_INFO_BTF"
                                       : "mount sysfs on /sys" },
           system->has_btf ? "functions' arguments have names and types"
                           : "there is none, so functions' arguments have no names or types");
    bool can_jit = !access("/proc/sys/net/core/bpf_jit_enable", F_OK);
    report((struct finding){ as_json, "JIT", unless(system->has_jit, VERDICT_LIMITED),
                             can_jit ? "set the sysctl net.core.bpf_jit_enable to 1"
                                     : "use a kernel with CONFIG_BPF_JIT" },
           system->has_jit ? "handlers run as machine code"
                           : "handlers are interpreted, which is slower");
    bool is_narrower = system->arch && system->arch->word_size > sizeof(long);
    report((struct finding){ as_json, "wildcards",
                             unless(system->has_multi_kprobes, VERDICT_LIMITED),
                             is_narrower ? "use a 64-bit kprobe-lua"
                                         : "use a kernel with CONFIG_FPROBE" },
           system->has_multi_kprobes ? "kprobes attach all at once"
                                     : "probes attach one by one, which is slow for hundreds");
}

static void check_unwinder(bool as_json)
{
    struct trial trial;
    trial_run("tracepoint:kmem:kmem_cache_alloc", TRY_BOTH_UNWINDERS, &trial);
    const struct kl_summary *summary = &trial.outcome.summary;
    struct finding finding = { as_json, "unwinder", VERDICT_LIMITED, NULL };
    if (trial.has_failed) {
        finding.verdict = VERDICT_FAILED;
        finding.hint = trial.error.hint;
        report(finding, "%s", trial.error.message);
    } else if (summary->stacks.mismatch) {
        finding.verdict = VERDICT_FAILED;
        finding.hint = "use --unwinder kernel, and please report it";
        report(finding, "the cached unwinder differs from the kernel's");
    } else if (summary->stacks.cached) {
        finding.verdict = VERDICT_OK;
        report(finding, "cached, and it agreed with the kernel's on %" PRIu64 " stacks",
               summary->stacks.cached);
    } else {
        finding.hint = *trial.why_uncached ? trial.why_uncached : "no stack could be compared";
        report(finding, "the kernel's, which is slower");
    }
}

static void report_probe(const char *type, const struct trial *trial, bool as_json)
{
    struct finding finding = { as_json, type, unless(trial->events, VERDICT_FAILED),
                               trial->error.hint };
    if (trial->has_failed) {
        report(finding, "%s", trial->error.message);
    } else if (!trial->events) {
        finding.hint = "use another type of probe";
        report(finding, "it attached, but never fired");
    } else {
        char through[64] = "";
        if (trial->outcome.stand_in)
            snprintf(through, sizeof through, ", through %s", trial->outcome.stand_in);
        report(finding, "fired %" PRIu64 " time%s%s", trial->events, trial->events == 1 ? "" : "s",
               through);
    }
}

/* A compiler may keep the tracepoint's own inline function, or split off a part. */
static bool begins_as_expected(const char *stack, const char *expected)
{
    const char *past_inline = starts_with(stack, "trace_") ? stack + strlen("trace_") : stack;
    return starts_with(stack, expected) ||
           starts_with(past_inline + strspn(past_inline, "_"), expected);
}

/* A reason for a missing stack ends in its hint. */
static void report_stack(const char *type, struct trial *trial, const char *expected, bool as_json)
{
    char topic[32], *hint = strstr(trial->stack_error, "; ");
    snprintf(topic, sizeof topic, "%s stack", type);
    struct finding finding = { as_json, topic, VERDICT_FAILED, trial->error.hint };
    if (trial->has_failed) {
        report(finding, "%s", trial->error.message);
    } else if (*trial->stack && !begins_as_expected(trial->stack, expected)) {
        finding.hint = "take it from another type of probe, and please report it";
        report(finding, "it begins with %s, and not with %s", trial->stack, expected);
    } else if (*trial->stack) {
        finding.verdict = VERDICT_OK;
        report(finding, "%s, ...", trial->stack);
    } else {
        if (hint)
            *hint = '\0';
        finding.hint = hint ? hint + 2 : "take it from another type of probe";
        report(finding, "%s",
               *trial->stack_error ? trial->stack_error : "no kernel frames were seen");
    }
}

/* `expected` is how its stack must begin, or NULL if it has none in the kernel. */
static void check_probe(const char *probe, const char *expected, bool as_json)
{
    bool has_stack = expected != NULL;
    char type[16];
    snprintf(type, sizeof type, "%.*s", (int)strcspn(probe, ":"), probe);
    struct trial with_stack, plain;
    if (has_stack)
        trial_run(probe, TRY_STACKS, &with_stack);
    if (has_stack && !with_stack.has_failed)
        plain = with_stack;
    else
        trial_run(probe, TRY_COUNTING, &plain);
    report_probe(type, &plain, as_json);
    if (has_stack && plain.events)
        report_stack(type, &with_stack, expected, as_json);
}

/* Some compilers inline ksys_write. A kretprobe shows that, since it starts at the very address
 * that the function returns to. */
static void find_caller(char *caller, size_t size)
{
    struct trial trial;
    trial_run("kretprobe:vfs_write", TRY_STACKS, &trial);
    trial.stack[strcspn(trial.stack, ",")] = '\0';
    bool is_sure = !trial.has_failed && !trial.outcome.stand_in && strstr(trial.stack, "sys_write");
    snprintf(caller, size, "%s", is_sure ? trial.stack : "ksys_write");
}

static void check_probes(bool as_json)
{
    char call[sizeof "vfs_write, " + sizeof(struct trial){ 0 }.stack] = "vfs_write, ";
    char *caller = call + strlen(call);
    find_caller(caller, sizeof call - strlen(call));
    const struct {
        const char *probe, *expected;
    } in_kernel[] = {
        { "tracepoint:kmem:kmem_cache_alloc", "kmem_cache_alloc" },
        { "rawtracepoint:kmem_cache_alloc", "kmem_cache_alloc" },
        { "kprobe:vfs_write", call },
        { "kretprobe:vfs_write", caller },
        { "fentry:vfs_write", call },
        { "fexit:vfs_write", call },
        { "profile:hz:997", "" },
        { "hardware:cpu-cycles:100000", "" },
    };
    static const char *const elsewhere[] = {
        "software:page-faults:1", "usdt::kprobe_lua:doctor", "interval:ms:10", "BEGIN", "END", NULL
    };
    for (size_t i = 0; i < ARRAY_LENGTH(in_kernel); i++)
        check_probe(in_kernel[i].probe, in_kernel[i].expected, as_json);
    for (int is_return = 0; is_return <= 1; is_return++) {
        char probe[64];
        snprintf(probe, sizeof probe, "%s::0x%" PRIxPTR, is_return ? "uretprobe" : "uprobe",
                 trial_landmark());
        check_probe(probe, NULL, as_json);
    }
    for (const char *const *probe = elsewhere; *probe; probe++)
        check_probe(*probe, NULL, as_json);
}

int run_doctor(const struct kl_system *system, bool as_json)
{
    check_architecture(system, as_json);
    if (system->refusal.fault)
        return print_error(&system->refusal);
    check_kernel(system, as_json);
    check_unwinder(as_json);
    check_probes(as_json);
    return 0;
}
