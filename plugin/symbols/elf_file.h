/* A program or a library: its symbols, and the markers of its USDT probes. */
#ifndef PLUGIN_SYMBOLS_ELF_FILE_H
#define PLUGIN_SYMBOLS_ELF_FILE_H

#include "runtime/base/error.h"

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

struct elf_symbol {
    const char *name;
    uint64_t address, size;
    unsigned local_entry; /* from the address to where calls within the file arrive */
    bool is_function;
    bool is_indirect; /* its code only chooses the function that will be called */
    bool is_thumb, is_weak;
};

struct elf_marker {
    const char *group, *name;
    const char *arguments; /* as the assembler wrote them */
    uint64_t address;
    uint64_t semaphore; /* 0 if there is none */
};

struct elf_file {
    const char *path;
    int fd;
    Elf *elf;
    int machine;
    unsigned word_size;
    bool is_go, has_lines;
    const char *debug_link; /* the name of its separate debug file, or NULL */
    VEC(struct elf_symbol) symbols;
    VEC(struct elf_marker) markers;
};

/* The file must be closed, even after an error. Its names are valid until then. */
int elf_file_open(struct elf_file *file, struct arena *arena, const char *path,
                  struct kl_error *error);
/* The same, taking over a descriptor. */
int elf_file_adopt(struct elf_file *file, struct arena *arena, int fd, const char *path,
                   struct kl_error *error);
void elf_file_close(struct elf_file *file);
bool is_elf_file(const char *path);

/* Where an address lies in the file; 0 if nowhere, or if it must be code and is not. */
uint64_t elf_file_offset(const struct elf_file *file, uint64_t address, bool must_be_code);
/* And the other way. */
bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *address);
/* NULL if no symbol covers the address. */
const struct elf_symbol *elf_file_function_at(const struct elf_file *file, uint64_t address);

#endif
