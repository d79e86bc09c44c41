/* C types, whether they come from the kernel's BTF, a program's DWARF or a script's `cdef`. */
#ifndef TYPES_CTYPE_H
#define TYPES_CTYPE_H

#include "runtime/base/text.h"
#include "runtime/types/btf.h"

#include <stdint.h>

enum ctype_kind {
    CTYPE_VOID,
    CTYPE_INTEGER, /* and enums */
    CTYPE_POINTER,
    CTYPE_ARRAY,
    CTYPE_STRUCT, /* and unions */
    CTYPE_NAMED,  /* not looked up yet, because that may mean parsing BTF */
    CTYPE_OPAQUE, /* floats, functions and 128-bit integers */
};

struct cmember {
    const char *name; /* empty for an anonymous struct or union */
    const struct ctype *type;
    uint64_t bit_offset;
    unsigned bits; /* 0 unless it is a bitfield */
    bool is_base;  /* its members are also those of the struct that has it */
};

struct cconstant {
    int64_t value;
    const struct ctype *enumeration; /* NULL for a macro */
};

struct cenumerator {
    const char *name;
    int64_t value;
};

/* A struct of Go or Rust whose first two members are a pointer and a length. */
enum sequence { SEQUENCE_NONE, SEQUENCE_STRING, SEQUENCE_SLICE };

/* Reads a program's types as far as they are needed. */
struct type_source {
    /* Of a CTYPE_NAMED. NULL with the error filled in. */
    const struct ctype *(*define)(const struct ctype *type, struct kl_error *error);
    void (*read_members)(const struct ctype *type);
};

struct program_symbol {
    uint64_t address, size; /* as its file has them */
    bool is_movable;        /* the file can be loaded anywhere */
};

/* In a probe on a program, that program's names come after a script's own and before the kernel's.
 */
struct type_scope {
    /* The type is NULL if there is none. That is no error, but an ambiguous name is. */
    int (*find_type)(struct type_scope *scope, const char *name, const struct ctype **type,
                     struct kl_error *error);
    bool (*find_constant)(struct type_scope *scope, const char *name, int64_t *value);
    int (*find_symbol)(struct type_scope *scope, const char *name, struct program_symbol *symbol,
                       struct kl_error *error);
    bool was_asked;
};

struct ctype {
    enum ctype_kind kind;
    const char *spelling;
    const char *typedef_name; /* by which BTF came to it, or NULL */
    unsigned size, alignment;
    bool is_signed, is_char;
    bool points_to_user;
    bool is_reference; /* to an integer or a pointer, and it reads as that */
    enum sequence sequence;
    unsigned count; /* of an array; 0 if it is flexible */
    const struct ctype *target;
    /* A struct's members are in one of these. */
    VEC(struct cmember) members;
    VEC(struct cenumerator) enumerators; /* of an enum; see ctype_read_whole */
    const struct btf *btf;
    unsigned id;                      /* in the BTF. For a program's struct, a hash of its layout */
    const struct type_source *source; /* of a program's type, else NULL */
    void *origin;                     /* the source's own */
};

/* ctype.c. Functions that can fail return NULL or -1, with a usage error that has no place. */
const struct ctype *ctype_from_btf(struct kernel_types *types, const struct btf *btf, unsigned id);
const struct ctype *ctype_named(struct kernel_types *types, const char *name);
const struct ctype *ctype_pointer(struct kernel_types *types, const struct ctype *target,
                                  bool to_user);
const struct ctype *ctype_array(struct kernel_types *types, const struct ctype *element,
                                unsigned count);
const struct ctype *ctype_resolve(struct kernel_types *types, const struct ctype *type,
                                  struct kl_error *error);
/* Also looks inside anonymous members. */
int ctype_member(struct kernel_types *types, const struct ctype *type, const char *name,
                 struct cmember *member, struct kl_error *error);
/* Of a constant that ctype_constant() has found. NULL for a macro. */
const struct ctype *ctype_enum_of(const struct kernel_types *types, const char *name);
/* An enum's value, a `#define` of a cdef, or a common macro. */
int ctype_constant(struct kernel_types *types, const char *name, int64_t *value,
                   struct kl_error *error);
/* The same if the probed program defines it, and nothing hides that. */
bool ctype_program_constant(struct kernel_types *types, const char *name, int64_t *value);
/* The type of one of the kernel's variables. NULL, without an error, unless BTF has it. */
const struct ctype *ctype_of_variable(struct kernel_types *types, const char *name,
                                      bool *is_per_cpu);
/* Whether it, or what it points to, is from BTF. */
bool ctype_is_kernels(const struct ctype *type);
bool ctype_is_programs(const struct ctype *type);
/* Either may be NULL. */
bool ctype_same(const struct ctype *a, const struct ctype *b);

/* whole.c */

/* Fills in the members and enumerators of a type, and of all that it holds by value. They last for
 * the whole run. */
const struct ctype *ctype_read_whole(struct kernel_types *types, const struct ctype *type,
                                     struct kl_error *error);
/* These take a type that was read whole. Two whose values print alike have the same hash. */
uint32_t ctype_layout_hash(const struct ctype *type);
/* False for a byte of padding. */
bool ctype_has_member_at(const struct ctype *type, uint64_t offset);
/* As C declares it, with the offset and size of each member. */
void ctype_write_declaration(const struct ctype *type, struct text *lines);
/* Within the directory. */
struct cenumerator btf_enumerator(const struct btf *btf, const struct btf_type *type,
                                  unsigned index);

/* cdef.c */
const struct ctype *ctype_parse(struct kernel_types *types, const char *spelling,
                                struct kl_error *error);
/* Whether ctype_parse, in the scope at hand, would take the type's spelling for another type. */
bool ctype_is_hidden(struct kernel_types *types, const struct ctype *type);
/* A new name for the type, which means it in every scope. */
const char *ctype_alias(struct kernel_types *types, const struct ctype *type);
/* `line` is where in the declarations an error is. */
int ctype_define(struct kernel_types *types, const char *declarations, int *line,
                 struct kl_error *error);

#endif
