/* A handle on the running kernel. It owns every descriptor, so freeing it, or dying, leaves nothing
 * behind in the kernel. */
#ifndef KERNEL_H
#define KERNEL_H

#include "plugin/symbols/symbol_set.h"
#include "plugin/symbols/symtab.h"
#include "runtime/base/text.h"
#include "runtime/model/image.h"
#include "runtime/types/btf.h"

#include <kprobe-lua/result.h>
#include <sys/types.h>

enum feature {
    FEATURE_TRACING,      /* we may load tracing programs at all */
    FEATURE_GROWING_MAPS, /* tracing programs may use maps that are not preallocated */
    FEATURE_MAY_GOTO,
    FEATURE_DIRECT_LOADS,
    FEATURE_MULTI_KPROBES,   /* one link for many functions */
    FEATURE_KPROBE_SESSIONS, /* the same, for both their entries and their returns */
    FEATURE_MULTI_UPROBES,
    FEATURE_UPROBES_BY_PROCESS, /* such a link's pid stands for all of that process's threads */
    FEATURE_TASK_PT_REGS,       /* the helper that finds the registers of user space */
    FEATURE_PREEMPTION,         /* a task can lose the CPU anywhere in the kernel */
    FEATURE_COUNT,
};

typedef VEC(int) descriptor_list;
typedef VEC(int) cpu_list;
typedef VEC(const char *) name_list;

struct kernel {
    struct arena *arena;
    const struct kl_arch *arch; /* NULL if it has no table */
    char machine[65];           /* what uname calls it */
    struct kernel_types types;

    descriptor_list descriptors, image_descriptors;
    descriptor_list slow_descriptors; /* the image's that may be closed after our exit */
    name_list kprobe_events;          /* that the image has defined in tracefs */
    void (*remove_kprobes)(struct kernel *kernel); /* NULL until one of those is defined */
    bool lingers;                                  /* the slow descriptors will be */
    struct file_limit {
        uint64_t soft;     /* 0 until it is read */
        uint64_t original; /* 0 unless it was raised */
    } file_limit;

    /* These are found on first use. */
    cpu_list cpus;
    struct symtab *symbols;
    const struct kl_fake_regs *fake_regs;
    int tracefs, query_map, symbol_query, address_query, memory_query; /* or negative errnos */
    int features[FEATURE_COUNT];    /* 1, a negative errno, or 0 until it is tried */
    int cast_function, word_struct; /* BTF ids, for FEATURE_DIRECT_LOADS */
};

#define INSN(opcode, dst, src, offset, immediate)                                                  \
    ((struct bpf_insn){ .code = (opcode),                                                          \
                        .dst_reg = (dst),                                                          \
                        .src_reg = (src),                                                          \
                        .off = (offset),                                                           \
                        .imm = (immediate) })
#define INSN_MOVE(dst, immediate) INSN(BPF_ALU64 | BPF_MOV | BPF_K, dst, 0, 0, immediate)
#define INSN_CALL(helper) INSN(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##helper)
#define INSN_EXIT INSN(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)
/* Two instructions. The kind is BPF_PSEUDO_MAP_FD or BPF_PSEUDO_MAP_VALUE. */
#define INSN_MAP(dst, kind, fd, offset)                                                            \
    INSN(OPCODE_LOAD_WIDE, dst, kind, 0, fd), INSN(0, 0, 0, 0, offset)

/* The helpers that read kernel memory and stacks are offered only under a GPL-compatible licence.
 */
#define PROGRAM_LICENSE "Dual MIT/GPL"

/* kernel.c */
void kernel_open(struct kernel *kernel, struct arena *arena);
void kernel_close(struct kernel *kernel);
/* Takes over a new descriptor and returns it. Given a negative number, returns -errno. */
int kernel_own(struct kernel *kernel, int fd);
/* The same for an image's BPF maps, programs and links, which kernel_drop_image closes. */
int kernel_hold(struct kernel *kernel, int fd);
/* Gives a descriptor or a negative number. It may run on another thread, so it must not allocate.
 */
typedef int descriptor_opener(void *context, size_t index);
/* Calls `open` for each index, two at a time, and holds the descriptors among the results. */
void kernel_hold_many(struct kernel *kernel, size_t count, descriptor_opener *open, void *context,
                      int *results);
void kernel_drop_image(struct kernel *kernel);
/* The size of the kernel's pointers. */
unsigned kernel_word_size(const struct kernel *kernel);
/* Loads a program written out by hand. Returns a descriptor for the caller to close, or -errno. */
int kernel_load_snippet(enum bpf_prog_type type, const struct bpf_insn *code, size_t count);
/* The number in a file of /proc or /sys, or `otherwise`. */
long kernel_setting(const char *path, long otherwise);
/* Only for what cannot be tried. */
bool kernel_is_at_least(long major, long minor);

/* refusals.c */
enum { KERNEL_ENOTSUPP = 524 }; /* an errno of the kernel's own, which leaks out */
/* "cannot WHAT: cause", with a hint. */
int kernel_refusal(struct kl_error *error, int problem, const char *what);
/* The same for a BPF map or program. */
int kernel_refusal_to_create(struct kl_error *error, int problem, const char *what);
int kernel_check_privileges(struct kernel *kernel, struct kl_error *error);
/* Each of these fills in the error and gives true, if that is so. */
bool blame_privileges(struct kl_error *error);
bool blame_lockdown(struct kl_error *error, const char *what);
bool blame_sysfs(struct kl_error *error, const char *what);
/* This one gives only the hint. */
bool blame_old_kernel(struct kl_error *error);
/* Without a descriptor to spare, anything can seem to be missing. Then this replaces the error. */
void blame_descriptors(struct kl_error *error);
/* In the first user namespace, which is the one that counts for tracing. */
bool holds_capability(int capability);
/* A hint for when the kernel hides its addresses. */
const char *kernel_how_to_show_addresses(void);

/* modules.c */
enum module_state { MODULE_LOADED, MODULE_BUILT_IN, MODULE_INSTALLED, MODULE_UNKNOWN };
bool kernel_has_modules(void);
enum module_state kernel_module_state(struct kernel *kernel, const char *module);
/* Whether it was built outside the kernel's tree, and is loaded. */
bool kernel_module_is_out_of_tree(struct kernel *kernel, const char *module);
/* The module that exports the symbol, if it is installed but not loaded. Else NULL. */
const char *kernel_unloaded_exporter(struct kernel *kernel, const char *symbol);
int hint_to_load_module(struct kl_error *error, const char *module);

/* mounts.c */
/* Returns a descriptor for the caller to close, or -errno. */
int mount_detached(const char *type);
enum { SETTING_SIZE = 128 };
/* A file's first line. False if it cannot be read. */
bool debugfs_read_line(const char *path, char line[SETTING_SIZE]);
bool securityfs_read_line(const char *path, char line[SETTING_SIZE]);

/* cpus.c */
#define POSSIBLE_CPUS "/sys/devices/system/cpu/possible"
/* The numbers of all CPUs, offline ones too, in the order of a per-CPU map's values. Empty if they
 * cannot be read. */
const cpu_list *kernel_cpus(struct kernel *kernel);
/* Of a list such as `0-3,8`. */
cpu_list cpu_list_parse(struct arena *arena, const char *listing);

/* linger.c. Hands the descriptors to a child. Gives a descriptor to close after them, or -1. */
int linger_with(descriptor_list *slow);

/* file_limit.c. The limit on open files is the process's, so it is raised only for a run that would
 * otherwise fail, and put back afterwards. `open_files` is about how many there will be. */
void file_limit_allow(struct file_limit *limit, uint64_t open_files);
void file_limit_restore(struct file_limit *limit);

/* uprobes.c */
enum { ATTACH_UPROBE_MULTI = 48, ATTACH_KPROBE_SESSION = 56 };
struct uprobe_link {
    const char *path;
    const unsigned long *offsets, *semaphores;
    const uint64_t *cookies;
    uint32_t count;
    bool is_return;
    pid_t pid;       /* 0 for every process */
    bool may_linger; /* see linger.c */
};
/* Gives 0 or an errno. The link is the image's. */
int kernel_hold_uprobes(struct kernel *kernel, int program, const struct uprobe_link *link);
/* The negative errno for a link in a directory. */
int kernel_try_uprobes(struct kernel *kernel, pid_t pid);

/* uevents.c */
enum uevent_topic { UEVENTS_OF_MODULES, UEVENTS_OF_CPUS };
enum { UEVENT_SIZE = 256 };
/* Gives a socket, or -1 if the kernel sends us none. */
int uevents_open(struct kernel *kernel, enum uevent_topic topic);
/* False if there are no more for now. An empty line means that some were lost. */
bool uevents_read(int socket, char line[UEVENT_SIZE]);

/* features.c. Each feature is tried once. */
bool kernel_has(struct kernel *kernel, enum feature feature);
/* Whether it counts the events of kprobes, and of tracepoints with a record, that it skips. */
bool kernel_counts_probe_misses(struct kernel *kernel);
/* Of x86-64, arm64 and riscv. False on any other architecture. */
bool kernel_walks_by_frame_pointer(struct kernel *kernel);
bool kernel_has_jit(void);
/* Whether another task can take the CPU from a running handler. True if that is not known. */
bool kernel_preempts_handlers(struct kernel *kernel, enum program_context context);

/* query.c */
/* False if the kernel cannot be asked this way. A symbol that does not exist has the address 0. */
bool kernel_find_symbol(struct kernel *kernel, const char *name, uint64_t *address);
/* False if the kernel cannot be asked this way. An address outside every symbol gets no name. */
bool kernel_name_address(struct kernel *kernel, uint64_t address, struct kl_frame *frame);
/* 0 if the kernel cannot be asked this way, or has no symbol there. */
uint64_t kernel_function_size(struct kernel *kernel, uint64_t address);
enum { KERNEL_READ_SIZE = 3072 }; /* the most at once */
bool kernel_read(struct kernel *kernel, uint64_t address, void *bytes, size_t size);

/* The top of a stack that is taken from fake registers. Returns its depth, or a negative errno. */
int kernel_own_frames(struct kernel *kernel, uint64_t frames[2]);

/* symbols.c */
/* All symbols, as they were when first asked for. Empty if they cannot be read. */
const struct symtab *kernel_symbols(struct kernel *kernel);
/* 0 if there is no such symbol, or it is hidden. */
uint64_t kernel_symbol(struct kernel *kernel, const char *name);
bool kernel_hides_addresses(struct kernel *kernel);
/* Says why kernel_symbol gave 0. */
int kernel_lacks_symbol(struct kernel *kernel, const char *name, struct kl_error *error);

/* boot.c. What is hidden or missing stays NULL. */
/* Where the text lies. This may have to read all symbols. */
void kernel_describe_place(struct kernel *kernel, struct boot *boot);
struct boot_module *kernel_describe_module(struct kernel *kernel, const char *name);
/* False if it is not known. `text_start` is _stext, or 0 if that is hidden. */
bool kernel_kaslr_offset(struct kernel *kernel, uint64_t text_start, uint64_t *offset);

/* fake_regs.c */
const struct kl_fake_regs *kernel_fake_regs(struct kernel *kernel);
/* The error of every stack that would start from fake registers, or 0 if they can be unwound. */
int kernel_fake_regs_failure(struct kernel *kernel);

/* tracefs.c. These return 0 or an errno. */
int tracefs_read(struct kernel *kernel, const char *path, struct text *text);
int tracefs_find(struct kernel *kernel, const char *path);
/* The directories in a directory, sorted. */
int tracefs_list(struct kernel *kernel, const char *path, name_list *names);
/* One line, added to a file. */
int tracefs_append(struct kernel *kernel, const char *path, const char *line);
int tracefs_refusal(struct kl_error *error, int problem);

/* kprobe_events.c */

/* Defines an event in tracefs, at `MODULE:FUNCTION+OFFSET`, until the image is dropped. Gives 0 or
 * an errno. */
int kernel_define_kprobe(struct kernel *kernel, const char *place, bool is_return, unsigned *id);

#endif
