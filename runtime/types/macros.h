/* What the kernel's headers define as macros, and so is not in its BTF: common constants, errnos
 * and system calls. `arch` is that of a struct kernel_types. */
#ifndef TYPES_MACROS_H
#define TYPES_MACROS_H

#include "runtime/base/arena.h"
#include "runtime/base/suggest.h"

#include <stdint.h>

enum macro_status {
    MACRO_FOUND,
    MACRO_ABSENT,
    MACRO_UNKNOWN_FOR_ARCH, /* its value differs between architectures, and `arch` has no table */
};

enum macro_status macros_find(const char *arch, const char *name, int64_t *value);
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
