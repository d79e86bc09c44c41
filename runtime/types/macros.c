/* This machine's values come from its C library, and every other architecture's from
 * arch_macros.def. The tables hold no pointers, so a start neither relocates nor touches them. */
#include "runtime/types/macros.h"

#include "runtime/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/if_ether.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { NONE = INT16_MIN }; /* in a column that has no value */

static const char arch_names[][16] = {
#define ARCH(name) #name,
#include "runtime/types/arch_macros.def"
};

enum { OTHER_ARCH = ARRAY_LENGTH(arch_names), COLUMNS };

static const int16_t int64_alignments[COLUMNS] = {
#define INT64_ALIGNMENT(...) __VA_ARGS__
#include "runtime/types/arch_macros.def"
};

static const struct libc_macro {
    char name[16];
    int32_t native, columns[COLUMNS];
} libc_macros[] = {
#define MACRO(name, ...) { #name, name, { __VA_ARGS__ } },
#include "runtime/types/arch_macros.def"
};

static const struct errno_row {
    char name[16];
    int16_t native, columns[COLUMNS];
} errnos[] = {
#define ERRNO(name, ...) { #name, name, { __VA_ARGS__ } },
#include "runtime/types/arch_macros.def"
};

/* In the form of native_syscall_names. */
static const char syscall_names[] =
#define SYSCALL(name, ...) #name "\0"
#include "runtime/types/arch_macros.def"
    ;

static const int16_t syscall_numbers[][COLUMNS] = {
#define SYSCALL(name, ...) { __VA_ARGS__ },
#include "runtime/types/arch_macros.def"
};

static const char universal_names[] =
#define UNIVERSAL(name, value) #name "\0"
#include "runtime/types/arch_macros.def"
    ;

static const int64_t universal_values[] = {
#define UNIVERSAL(name, value) value,
#include "runtime/types/arch_macros.def"
};

static const char varying_names[] =
#define VARYING(name, ...) #name "\0"
#include "runtime/types/arch_macros.def"
    ;

static const int64_t varying_values[][COLUMNS] = {
#define VARYING(name, ...) { __VA_ARGS__ },
#include "runtime/types/arch_macros.def"
};

/* These are internal to the kernel, and the same on every architecture. */
static const struct kernel_macro {
    char name[24];
    int32_t value;
} kernel_macros[] = {
    { "NULL", 0 },
    { "TASK_RUNNING", 0 },
    { "TASK_INTERRUPTIBLE", 1 },
    { "TASK_UNINTERRUPTIBLE", 2 },
    { "TASK_COMM_LEN", 16 },
    { "PF_EXITING", 0x4 },
    { "PF_KTHREAD", 0x200000 },
    { "MINORBITS", 20 },
    { "MINORMASK", 0xfffff },
    { "MAX_ERRNO", 4095 },
    { "FMODE_READ", 1 },
    { "FMODE_WRITE", 2 },
    { "NSEC_PER_USEC", 1000 },
    { "NSEC_PER_MSEC", 1000000 },
    { "NSEC_PER_SEC", 1000000000 },
};

/* The errnos that the kernel keeps to itself. */
static const struct kernel_macro kernel_errnos[] = {
    { "ERESTARTSYS", 512 },
    { "ERESTARTNOINTR", 513 },
    { "ERESTARTNOHAND", 514 },
    { "ENOIOCTLCMD", 515 },
    { "ERESTART_RESTARTBLOCK", 516 },
    { "EPROBE_DEFER", 517 },
    { "EOPENSTALE", 518 },
    { "ENOPARAM", 519 },
    { "EBADHANDLE", 521 },
    { "ENOTSYNC", 522 },
    { "EBADCOOKIE", 523 },
    { "ENOTSUPP", 524 },
    { "ETOOSMALL", 525 },
    { "ESERVERFAULT", 526 },
    { "EBADTYPE", 527 },
    { "EJUKEBOX", 528 },
    { "EIOCBQUEUED", 529 },
    { "ERECALLCONFLICT", 530 },
    { "ENOGRACE", 531 },
};

#define MACRO(macro, ...)                                                                          \
    _Static_assert(sizeof #macro <= sizeof libc_macros->name, #macro " is too long");
#include "runtime/types/arch_macros.def"

static size_t column_of(const char *arch)
{
    for (size_t i = 0; i < ARRAY_LENGTH(arch_names); i++)
        if (same_string(arch, arch_names[i]))
            return i;
    return OTHER_ARCH;
}

enum macro_status macros_find(const char *arch, const char *name, int64_t *value)
{
    for (size_t i = 0; i < ARRAY_LENGTH(kernel_macros); i++) {
        if (same_string(name, kernel_macros[i].name)) {
            *value = kernel_macros[i].value;
            return MACRO_FOUND;
        }
    }
    for (size_t i = 0; i < ARRAY_LENGTH(libc_macros); i++) {
        const struct libc_macro *macro = &libc_macros[i];
        if (same_string(name, macro->name)) {
            *value = arch ? macro->columns[column_of(arch)] : macro->native;
            return *value == NONE ? MACRO_UNKNOWN_FOR_ARCH : MACRO_FOUND;
        }
    }
    for (size_t i = 0; i < ARRAY_LENGTH(kernel_errnos); i++) {
        if (same_string(name, kernel_errnos[i].name)) {
            *value = kernel_errnos[i].value;
            return MACRO_FOUND;
        }
    }
    return MACRO_ABSENT;
}

/* Its place in a list of names in the form of native_syscall_names, or -1. */
static int find_name(const char *names, const char *wanted)
{
    for (int i = 0; *names; i++, names += strlen(names) + 1)
        if (same_string(names, wanted))
            return i;
    return -1;
}

enum macro_status macros_find_other(const char *arch, const char *name, int64_t *value)
{
    size_t column = column_of(arch ? arch : NATIVE_ARCH);
    const struct errno_row *row = errnos;
    while (row < errnos + ARRAY_LENGTH(errnos) && !same_string(row->name, name))
        row++;
    const char *call = starts_with(name, "SYS_") ? name + strlen("SYS_") : "";
    if (starts_with(name, "__NR_"))
        call = name + strlen("__NR_");

    int place = find_name(universal_names, name);
    if (place >= 0) {
        *value = universal_values[place];
        return MACRO_FOUND;
    }
    if (row < errnos + ARRAY_LENGTH(errnos))
        *value = arch ? row->columns[column] : row->native;
    else if ((place = find_name(varying_names, name)) >= 0)
        *value = varying_values[place][column];
    else if ((place = find_name(syscall_names, call)) >= 0)
        *value = syscall_numbers[place][column];
    else
        return MACRO_ABSENT;
    return *value == NONE ? MACRO_UNKNOWN_FOR_ARCH : MACRO_FOUND;
}

void macros_offer(struct suggestion *nearest)
{
    for (size_t i = 0; i < ARRAY_LENGTH(kernel_macros); i++)
        suggestion_offer(nearest, kernel_macros[i].name);
    for (size_t i = 0; i < ARRAY_LENGTH(libc_macros); i++)
        suggestion_offer(nearest, libc_macros[i].name);
    for (size_t i = 0; i < ARRAY_LENGTH(errnos); i++)
        suggestion_offer(nearest, errnos[i].name);
    for (const char *name = universal_names; *name; name += strlen(name) + 1)
        suggestion_offer(nearest, name);
    for (const char *name = varying_names; *name; name += strlen(name) + 1)
        suggestion_offer(nearest, name);
}

const char *macros_syscall_name(const char *arch, int64_t number)
{
    if (number < 0)
        return NULL;
    size_t column = arch ? column_of(arch) : OTHER_ARCH;
    const char *name = arch ? syscall_names : native_syscall_names;
    for (size_t i = 0; *name; i++, name += strlen(name) + 1) {
        int candidate = arch ? syscall_numbers[i][column] : native_syscall_numbers[i];
        if (candidate == number)
            return name;
    }
    return NULL;
}

const char *macros_errno_name(const char *arch, int number)
{
    for (size_t i = 0; i < ARRAY_LENGTH(kernel_errnos); i++)
        if (kernel_errnos[i].value == number)
            return kernel_errnos[i].name;
    for (size_t i = 0; number > 0 && i < ARRAY_LENGTH(errnos); i++)
        if ((arch ? errnos[i].columns[column_of(arch)] : errnos[i].native) == number)
            return errnos[i].name;
    return NULL;
}

const char *macros_strerror(const char *arch, struct arena *arena, int number)
{
    if (!arch || number == 0)
        return arena_strdup(arena, strerror(number));
    size_t column = column_of(arch);
    for (size_t i = 0; number > 0 && i < ARRAY_LENGTH(errnos); i++)
        if (errnos[i].columns[column] == number)
            return arena_strdup(arena, strerror(errnos[i].native));
    return arena_printf(arena, "Unknown error %d", number);
}

unsigned macros_int64_alignment(const char *arch)
{
    struct pair {
        char first;
        int64_t second;
    };
    if (!arch)
        return offsetof(struct pair, second);
    int alignment = int64_alignments[column_of(arch)];
    return alignment == NONE ? sizeof(int64_t) : (unsigned)alignment;
}
