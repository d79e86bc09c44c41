/* What a program's DWARF says of its functions' arguments, and of its types. The DWARF is another
 * user's, so whatever in it is damaged or too large is treated as missing. */
#ifndef DWARF_READER_H
#define DWARF_READER_H

#include "plugin/symbols/elf_file.h"
#include "runtime/types/ctype.h"

#include <kprobe-lua/arch.h>

struct Dwarf;
struct dw_reader;

struct dw_program {
    struct Dwarf *dwarf;
    const struct elf_file *file;
    const struct kl_arch *arch;
    bool go_uses_registers;
    bool is_kernel; /* so its pointers are not into a user's memory */
};

/* Where a probe lies. Addresses are the file's own. */
struct dw_site {
    uint64_t address;
    bool is_go_entry; /* just after the check of the stack, where all is still as at the entry */
    bool is_return;   /* of the function that starts at `address` */
    uint64_t inlined_die;    /* the offset of the inlined copy that it is in, or 0 */
    const char *source_file; /* if the probe is on a source line, else NULL */
    int source_line;
};

/* NULL without libdw. Memory comes from the arena of `types`. */
struct dw_reader *dw_open(const struct dw_program *program, struct kernel_types *types);
/* Accepts NULL. */
void dw_close(struct dw_reader *reader);

/* The function's parameters and result, and past its entry the local variables in scope. Each field
 * has a `ctype` and a `storage`. NULL if no function is described there. */
const struct record *dw_record_at(struct dw_reader *reader, const struct dw_site *site);
/* Only the result of the function that starts at the address. NULL if it has none. */
const struct field *dw_result_of(struct dw_reader *reader, uint64_t address);

/* These prefer what the units that hold the addresses define. They do as struct type_scope says. */
int dw_find_type(struct dw_reader *reader, const uint64_t *addresses, size_t count,
                 const char *name, const struct ctype **type, struct kl_error *error);
bool dw_find_constant(struct dw_reader *reader, const uint64_t *addresses, size_t count,
                      const char *name, int64_t *value);

#endif
