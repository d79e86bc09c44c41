/* Answers a few questions straight from the kernel's BTF file. libbpf would first copy, check and
 * index all of it, which takes longer than the rest of a one-liner's start. */
#ifndef TYPES_BTF_SCAN_H
#define TYPES_BTF_SCAN_H

#include <stdbool.h>
#include <stddef.h>

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"

struct btf_file {
    void *bytes; /* NULL if there is none, or it has not been opened */
    size_t size;
    bool is_borrowed; /* its bytes are not ours to unmap */
    /* Where every so many types start, in words. */
    unsigned marks[2048], mark_count, spacing;
};

/* Does nothing if it is open. */
bool btf_file_open(struct btf_file *file);
/* In place of the kernel's file. libbpf has checked the bytes. */
void btf_file_borrow(struct btf_file *file, void *bytes, size_t size);
void btf_file_close(struct btf_file *file);
/* Each gives -1 if there is no such thing. */
int btf_file_find(const struct btf_file *file, const char *name, unsigned kind);
int btf_file_size(const struct btf_file *file, const char *structure);
int btf_file_offset(const struct btf_file *file, const char *structure, const char *member);

#endif
