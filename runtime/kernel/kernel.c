#include "runtime/kernel/kernel.h"

#include "plugin/registry.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/personality.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Under a 32-bit personality, uname names the machine that the kernel pretends to be. */
static void identify(struct kernel *kernel)
{
    const unsigned long query = 0xffffffff;
    int persona = personality(query);
    bool pretends = persona != -1 && (persona & PER_MASK) == PER_LINUX32;
    struct utsname system = { 0 };
    if (pretends)
        personality(PER_LINUX);
    uname(&system);
    if (pretends)
        personality((unsigned long)persona);
    snprintf(kernel->machine, sizeof kernel->machine, "%s", system.machine);
    kernel->arch = registry_arch(kernel->machine);
}

unsigned kernel_word_size(const struct kernel *kernel)
{
    return kernel->arch ? kernel->arch->word_size : sizeof(long);
}

void kernel_open(struct kernel *kernel, struct arena *arena)
{
    *kernel = (struct kernel){ .arena = arena };
    identify(kernel);
    kernel->types = (struct kernel_types){ .arena = arena,
                                           .word_size = kernel_word_size(kernel),
                                           .named.arena = arena,
                                           .constants.arena = arena };
    vec_reserve(arena, &kernel->descriptors, 1);
    vec_reserve(arena, &kernel->image_descriptors, 1);
}

static void close_all(descriptor_list *list)
{
    while (list->count)
        close(list->items[--list->count]);
}

void kernel_drop_image(struct kernel *kernel)
{
    int lingerer = kernel->lingers ? linger_with(&kernel->slow_descriptors) : -1;
    close_all(&kernel->image_descriptors);
    if (kernel->remove_kprobes)
        kernel->remove_kprobes(kernel);
    kernel->slow_descriptors.count = 0;
    if (lingerer >= 0)
        close(lingerer);
}

void kernel_close(struct kernel *kernel)
{
    kernel_drop_image(kernel);
    close_all(&kernel->descriptors);
    file_limit_restore(&kernel->file_limit);
    kernel_types_release(&kernel->types);
    symtab_free(kernel->symbols);
}

/* There is always room for one more, so running out of memory cannot lose a descriptor. */
static int keep(struct kernel *kernel, descriptor_list *list, int fd)
{
    if (fd < 0)
        return -errno;
    list->items[list->count++] = fd;
    vec_reserve(kernel->arena, list, list->count + 1);
    file_limit_allow(&kernel->file_limit, (uint64_t)fd);
    return fd;
}

int kernel_own(struct kernel *kernel, int fd)
{
    return keep(kernel, &kernel->descriptors, fd);
}

int kernel_hold(struct kernel *kernel, int fd)
{
    return keep(kernel, &kernel->image_descriptors, fd);
}

int kernel_load_snippet(enum bpf_prog_type type, const struct bpf_insn *code, size_t count)
{
    struct bpf_prog_load_opts options = { .sz = sizeof options };
    if (type == BPF_PROG_TYPE_SYSCALL)
        options.prog_flags = BPF_F_SLEEPABLE;
    return bpf_prog_load(type, NULL, PROGRAM_LICENSE, code, count, &options);
}

bool kernel_is_at_least(long major, long minor)
{
    struct utsname system;
    char *rest;
    if (uname(&system))
        return false;
    long own_major = strtol(system.release, &rest, 10);
    return own_major > major ||
           (own_major == major && *rest && strtol(rest + 1, NULL, 10) >= minor);
}

long kernel_setting(const char *path, long otherwise)
{
    char line[32];
    FILE *file = fopen(path, "re");
    if (!file)
        return otherwise;
    long value = fgets(line, sizeof line, file) ? strtol(line, NULL, 10) : otherwise;
    fclose(file);
    return value;
}
