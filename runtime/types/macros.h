/* What the kernel's headers define as macros, and so is not in its BTF: common constants, errnos
 * and system calls. `arch` is that of a struct kernel_types. */
#ifndef TYPES_MACROS_H
#define TYPES_MACROS_H

#include "runtime/base/arena.h"
#include "runtime/base/suggest.h"

#include <stdint.h>

/* This machine's, as plugin/arch names it. */
#if defined __x86_64__ && defined __LP64__
#define NATIVE_ARCH "x86_64"
#elif defined __i386__
#define NATIVE_ARCH "i386"
#elif defined __aarch64__
#define NATIVE_ARCH "arm64"
#elif defined __arm__
#define NATIVE_ARCH "arm"
#elif defined __riscv && defined __LP64__
#define NATIVE_ARCH "riscv64"
#elif defined __powerpc64__
#define NATIVE_ARCH "powerpc64"
#elif defined __s390x__
#define NATIVE_ARCH "s390x"
#elif defined __sparc__ && defined __LP64__
#define NATIVE_ARCH "sparc64"
#elif defined __loongarch_lp64
#define NATIVE_ARCH "loongarch64"
#elif defined __mips64 && defined __LP64__
#define NATIVE_ARCH "mips64"
#else
#define NATIVE_ARCH "this architecture"
#endif

enum macro_status {
    MACRO_FOUND,
    MACRO_ABSENT,
    MACRO_UNKNOWN_FOR_ARCH, /* its value differs between architectures, and `arch` has no table */
};

enum macro_status macros_find(const char *arch, const char *name, int64_t *value);
/* All the other macros of the headers. The kernel's enums and a program's come before these. */
enum macro_status macros_find_other(const char *arch, const char *name, int64_t *value);
void macros_offer(struct suggestion *nearest);
/* NULL if it is not known. */
const char *macros_syscall_name(const char *arch, int64_t number);
/* Such as "ENOENT", with the codes that stay inside the kernel. NULL if it is not known. */
const char *macros_errno_name(const char *arch, int number);
/* As strerror, for an errno as `arch` numbers it. The text is in `arena`. */
const char *macros_strerror(const char *arch, struct arena *arena, int number);
/* Of a 64-bit member of a struct, in bytes. */
unsigned macros_int64_alignment(const char *arch);

/* The system calls of the C library's headers, which the build lists in syscalls.c. Each name ends
 * in a zero byte, and an empty one ends the list. */
extern const char native_syscall_names[];
extern const int native_syscall_numbers[];

#endif
