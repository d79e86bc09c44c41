/* Learns what the kernel can do by trying it, because distributions backport freely. */
#include "plugin/arch/arch.h"
#include "runtime/kernel/kernel.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

static int try_loading(enum bpf_prog_type type, const struct bpf_insn *code, size_t count)
{
    int fd = kernel_load_snippet(type, code, count);
    if (fd < 0)
        return fd;
    close(fd);
    return 1;
}

static int try_tracing(struct kernel *kernel)
{
    (void)kernel;
    const struct bpf_insn code[] = { INSN_MOVE(0, 0), INSN_EXIT };
    return try_loading(BPF_PROG_TYPE_RAW_TRACEPOINT, code, ARRAY_LENGTH(code));
}

/* Kernels where this is unsafe refuse it for sampling programs, and only warn for the others. One
 * whose CPUs cannot interrupt themselves finds new rows only once a tick, and fails the burst. */
static int try_growing_maps(struct kernel *kernel)
{
    (void)kernel;
    enum { BURST = 128 };
    struct bpf_map_create_opts options = { .sz = sizeof options, .map_flags = BPF_F_NO_PREALLOC };
    int map = bpf_map_create(BPF_MAP_TYPE_HASH, NULL, 8, 8, BURST, &options);
    if (map < 0)
        return map;
    const struct bpf_insn code[] = { INSN_MAP(1, BPF_PSEUDO_MAP_FD, map, 0), INSN_MOVE(0, 0),
                                     INSN_EXIT };
    int outcome = try_loading(BPF_PROG_TYPE_PERF_EVENT, code, ARRAY_LENGTH(code));
    uint64_t keys[BURST];
    for (size_t i = 0; i < BURST; i++)
        keys[i] = i;
    if (outcome > 0 && bpf_map_update_batch(map, keys, keys, &(__u32){ BURST }, NULL) == -ENOMEM)
        outcome = -EOPNOTSUPP;
    close(map);
    return outcome;
}

static int try_may_goto(struct kernel *kernel)
{
    (void)kernel;
    const struct bpf_insn code[] = { INSN_MOVE(0, 0), INSN(OPCODE_MAY_GOTO, 0, 0, 1, 0),
                                     INSN_MOVE(0, 1), INSN_EXIT };
    return try_loading(BPF_PROG_TYPE_RAW_TRACEPOINT, code, ARRAY_LENGTH(code));
}

/* The cast needs a struct to cast to. Any will do that starts with two 64-bit integers. */
static int try_direct_loads(struct kernel *kernel)
{
    kernel->cast_function = kernel_types_function(&kernel->types, "bpf_rdonly_cast");
    kernel->word_struct = kernel_types_struct(&kernel->types, "timespec64");
    if (kernel->cast_function < 0 || kernel->word_struct < 0)
        return -ENOENT;
    const struct bpf_insn code[] = {
        INSN_MOVE(1, 0),
        INSN_MOVE(2, kernel->word_struct),
        INSN(BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_KFUNC_CALL, 0, kernel->cast_function),
        INSN(BPF_LDX | BPF_MEM | BPF_DW, 0, 0, 0, 0),
        INSN_EXIT,
    };
    return try_loading(BPF_PROG_TYPE_RAW_TRACEPOINT, code, ARRAY_LENGTH(code));
}

/* Only a kernel that has such links gets as far as looking the name up. */
static int try_multi_kprobes(struct kernel *kernel)
{
    /* libbpf passes addresses as longs, which a 32-bit build would get wrong. */
    if (kernel_word_size(kernel) != sizeof(long))
        return -EOPNOTSUPP;
    const struct bpf_insn code[] = { INSN_MOVE(0, 0), INSN_EXIT };
    struct bpf_prog_load_opts load = { .sz = sizeof load,
                                       .expected_attach_type = BPF_TRACE_KPROBE_MULTI };
    int program =
        bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, PROGRAM_LICENSE, code, ARRAY_LENGTH(code), &load);
    if (program < 0)
        return program;
    const char *no_function = " ";
    LIBBPF_OPTS(bpf_link_create_opts, options, .kprobe_multi = { .cnt = 1, .syms = &no_function });
    int link = bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, &options);
    if (link >= 0)
        close(link);
    close(program);
    return link == -ESRCH ? 1 : -EOPNOTSUPP;
}

/* Their handlers need this function, which came with them. */
static int try_kprobe_sessions(struct kernel *kernel)
{
    bool has_them = kernel_has(kernel, FEATURE_MULTI_KPROBES) && kernel_types_exist() &&
                    kernel_has_jit() &&
                    kernel_types_function(&kernel->types, "bpf_session_is_return") > 0;
    return has_them ? 1 : -EOPNOTSUPP;
}

/* Only a kernel that has such links gets as far as looking at the file. */
static int try_multi_uprobes(struct kernel *kernel)
{
    return kernel_try_uprobes(kernel, 0) == -EBADF ? 1 : -EOPNOTSUPP;
}

/* At first the pid stood for one thread. The change that mended that also refuses a negative one.
 */
static int try_uprobes_by_process(struct kernel *kernel)
{
    if (!kernel_has(kernel, FEATURE_MULTI_UPROBES))
        return -EOPNOTSUPP;
    return kernel_try_uprobes(kernel, -1) == -EINVAL ? 1 : -EOPNOTSUPP;
}

static int try_task_pt_regs(struct kernel *kernel)
{
    (void)kernel;
    const struct bpf_insn code[] = { INSN_CALL(get_current_task_btf),
                                     INSN(BPF_ALU64 | BPF_MOV | BPF_X, 1, 0, 0, 0),
                                     INSN_CALL(task_pt_regs), INSN_MOVE(0, 0), INSN_EXIT };
    return try_loading(BPF_PROG_TYPE_RAW_TRACEPOINT, code, ARRAY_LENGTH(code));
}

/* debugfs has the model in use in parentheses. Where that cannot be read, as in lockdown, it is
 * taken to be the one chosen at boot. */
static bool chose_no_preemption(struct kernel *kernel)
{
    enum { LONGEST_COMMAND_LINE = 1 << 16 };
    char models[SETTING_SIZE];
    if (debugfs_read_line("sched/preempt", models))
        return strstr(models, "(none)") || strstr(models, "(voluntary)");
    struct text words = { .arena = kernel->arena };
    text_read_file(&words, AT_FDCWD, "/proc/cmdline", LONGEST_COMMAND_LINE);
    return strstr(text_string(&words), "preempt=none") ||
           strstr(text_string(&words), "preempt=voluntary");
}

static int try_preemption(struct kernel *kernel)
{
    struct utsname system = { 0 };
    uname(&system);
    if (!strstr(system.version, "PREEMPT") ||
        (strstr(system.version, "PREEMPT_DYNAMIC") && chose_no_preemption(kernel)))
        return -EOPNOTSUPP;
    return 1;
}

bool kernel_has(struct kernel *kernel, enum feature feature)
{
    static int (*const trials[FEATURE_COUNT])(struct kernel *) = {
        [FEATURE_TRACING] = try_tracing,
        [FEATURE_GROWING_MAPS] = try_growing_maps,
        [FEATURE_MAY_GOTO] = try_may_goto,
        [FEATURE_DIRECT_LOADS] = try_direct_loads,
        [FEATURE_MULTI_KPROBES] = try_multi_kprobes,
        [FEATURE_KPROBE_SESSIONS] = try_kprobe_sessions,
        [FEATURE_MULTI_UPROBES] = try_multi_uprobes,
        [FEATURE_UPROBES_BY_PROCESS] = try_uprobes_by_process,
        [FEATURE_TASK_PT_REGS] = try_task_pt_regs,
        [FEATURE_PREEMPTION] = try_preemption,
    };
    if (!kernel->features[feature])
        kernel->features[feature] = trials[feature](kernel);
    return kernel->features[feature] > 0;
}

/* This cannot be tried, so it leans on a feature that came no earlier. */
bool kernel_counts_probe_misses(struct kernel *kernel)
{
    return kernel_has(kernel, FEATURE_MAY_GOTO);
}

/* The setting exists only in the first network namespace, and only in a kernel with a JIT. From any
 * other namespace, a JIT is the likelier. */
bool kernel_has_jit(void)
{
    bool shows_settings = kernel_setting("/proc/sys/net/core/netdev_budget", -1) >= 0;
    return kernel_setting("/proc/sys/net/core/bpf_jit_enable", !shows_settings);
}

/* Until Linux 7.0 only trampolines ran with preemption on. That cannot be tried. */
bool kernel_preempts_handlers(struct kernel *kernel, enum program_context context)
{
    struct utsname system = { 0 };
    uname(&system);
    bool allows_it = context == CONTEXT_TRAMPOLINE || kernel_is_at_least(7, 0) ||
                     strstr(system.version, "PREEMPT_RT");
    return allows_it && kernel_has(kernel, FEATURE_PREEMPTION);
}
