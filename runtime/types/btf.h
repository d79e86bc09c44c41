/* The traced kernel's types. Parsing them is slow, so it waits for the first question. */
#ifndef TYPES_BTF_H
#define TYPES_BTF_H

#include "runtime/base/table.h"
#include "runtime/types/btf_scan.h"
#include "runtime/types/record.h"

struct btf;
struct btf_type;

struct kernel_types {
    struct arena *arena;
    /* The architecture whose constants apply, as a struct kl_arch names it. Any other name is one
     * whose constants are not known. NULL is this machine, whose C library has them. */
    const char *arch;
    unsigned word_size;
    bool is_swapped; /* its byte order is not this machine's, and its integers come converted */
    struct btf_file file;
    struct btf *btf;
    bool tried;
    const char
        *lacks_btf; /* what to call a target that never has any; NULL for the running kernel */
    VEC(struct module_types {
        const char *name;
        struct btf *btf; /* NULL if it has none */
    })
    modules;
    bool has_listed_modules;
    size_t searches;
    struct table functions;                    /* by name, once there have been many searches */
    struct table named, constants;             /* a script's own */
    struct table found_named, found_constants; /* the kernel's that were asked for */
    struct type_scope *scope;                  /* of the probe that is being compiled, or NULL */
    const char *undeclared_hint;               /* if not NULL, it replaces the hint to use cdef */
    bool has_own_types; /* which refer to the kernel's BTF, so that must stay loaded */
};

struct signature {
    struct record parameters;
    struct field result;
    bool has_result, is_variadic;
    int words; /* that the parameters fill */
    int btf_id;
};

/* Whether the running kernel has BTF of its own. */
bool kernel_types_exist(void);
/* Takes the types from a BTF file or a vmlinux, for a kernel that has none. */
int kernel_types_use_file(struct kernel_types *types, const char *path, struct kl_error *error);

/* Each returns -1 if the kernel has no BTF or no such thing. */
int kernel_types_function(struct kernel_types *types, const char *name);
int kernel_types_struct(struct kernel_types *types, const char *name);
int kernel_types_size(struct kernel_types *types, const char *structure);
int kernel_types_offset(struct kernel_types *types, const char *structure, const char *member);

/* Each returns NULL if the kernel has no BTF or no such thing. `module` is NULL for the core
 * kernel. */
const struct signature *kernel_types_signature(struct kernel_types *types, const char *module,
                                               const char *function);
const struct signature *kernel_types_tracepoint(struct kernel_types *types, const char *event);

/* The kernel's at index 0, and then each module's, which may be NULL. False past the end. */
bool kernel_types_at(struct kernel_types *types, size_t index, const struct btf **btf);

/* A later question parses them again. */
void kernel_types_release(struct kernel_types *types);

/* signature.c */

/* The parameter that starts at that word of a call, from 0. NULL if none does. */
const struct field *signature_field(const struct signature *signature, int word);
/* The rest is for this directory. */
const char *signature_spell(struct arena *arena, const struct btf *btf, unsigned id);
/* Leaves out the first `skipped` parameters. */
void signature_read(struct arena *arena, const struct btf *btf, const struct btf_type *prototype,
                    unsigned skipped, unsigned word_size, struct signature *signature);

#endif
