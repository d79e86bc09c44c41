/* For LD_PRELOAD: FAIL_COUNT allocations fail, from number FAIL_FROM on. If that is 0, none fails
 * and they are counted. */
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *old, size_t size) __asm__("__libc_realloc");

static long first, length;
static atomic_long made;

static long number(const char *name)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

/* The traced command is spared. */
__attribute__((constructor)) static void start(void)
{
    first = number("FAIL_FROM");
    length = number("FAIL_COUNT");
    unsetenv("LD_PRELOAD");
}

__attribute__((destructor)) static void finish(void)
{
    if (!first)
        fprintf(stderr, "%ld allocations\n", made);
}

static bool fails(void)
{
    long place = ++made - first;
    if (!first || place < 0 || place >= length)
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return fails() ? NULL : real_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return fails() ? NULL : real_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    return fails() ? NULL : real_realloc(ptr, size);
}
