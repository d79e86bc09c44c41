/* Probes on the kernel's functions. kprobe, kretprobe, fentry and fexit each name a mechanism, and
 * the other one stands in where that cannot work. */
#ifndef PROVIDER_FUNCTION_H
#define PROVIDER_FUNCTION_H

#include "runtime/dwarf/reader.h"
#include "runtime/source/live/provider/internal.h"

struct function {
    const char *name;
    const char *module; /* NULL in the core kernel */
    uint64_t address;   /* 0 if it is hidden */
    bool has_namesake;  /* anywhere in the kernel */
    bool follows_loads; /* of its module, which may not be loaded now */
    bool has_twin;      /* a namesake in the same module, which only its address tells apart */
};

typedef VEC(struct function) function_list;

enum mechanism { MECHANISM_KPROBE, MECHANISM_TRAMPOLINE, MECHANISM_MULTI };

/* A provider's variant. */
struct function_variant {
    enum mechanism named;        /* by its probe type */
    enum probe_type_id stand_in; /* the type that names the other mechanism */
};

static inline const struct function_variant *variant_of(const struct attach_point *point)
{
    return point->provider->variant;
}

/* These two go by what the script wrote, whichever mechanism serves it. */
static inline bool is_named_kprobe(const struct attach_point *point)
{
    return variant_of(point)->named == MECHANISM_KPROBE;
}

static inline bool is_named_kretprobe(const struct attach_point *point)
{
    return is_named_kprobe(point) && point->is_return;
}

/* An attach point's detail. */
struct function_probe {
    struct function function;
    uint64_t offset;
    const struct kernel_site *site; /* if DWARF gave it, else NULL */
    const char *note;               /* for the user, on what was matched; or NULL */
    enum mechanism mechanism;
    const char *spec; /* as it was written, which refusals are remembered by */
    const struct signature *signature;
    bool has_asked_signature;
    name_list *clones;        /* of the spec's functions, which it does not match */
    const char *why_stand_in; /* the named mechanism's refusal, or NULL */
    uint64_t cookie;          /* of a member */
    descriptor_list links;
};

/* Of the attach point, or of a group's first member. */
static inline const struct function_probe *first_probe_of(const struct attach_point *point)
{
    return point->members ? point->members[0].detail : point->detail;
}

static inline bool names_one_module(const char *module)
{
    return module && !has_wildcard(module) && !same_string(module, "vmlinux");
}

/* search.c. `module` is NULL for any. */
int functions_find(struct providers *providers, const char *module, const char *pattern,
                   struct location where, function_list *found, name_list *clones,
                   struct kl_error *error);

struct kl_frame function_name_address(struct providers *providers, uint64_t address);

/* unloaded.c */

/* Whether probes on that module must wait for it, because it is not loaded. */
bool module_is_awaited(struct providers *providers, const char *module);
/* As functions_find, for such a module. */
int functions_find_awaited(struct providers *providers, const char *module, const char *pattern,
                           struct location where, function_list *found, struct kl_error *error);

/* source.c */

/* A place in vmlinux that a source line or an inlined function stands for. */
struct kernel_site {
    struct function function;
    uint64_t offset;
    const char *inlined; /* the function that it is in, if that is not `function` */
    struct dw_site in_dwarf;
};
typedef VEC(struct kernel_site) kernel_site_list;

/* Tells the symbolizer which build is running, so that it can look for files. Gives 0 or -1. */
int function_know_boot(struct providers *providers);
/* Whether the pattern reads FILE:LINE. */
bool is_source_line(const char *pattern);
int source_find_line(struct providers *providers, const char *pattern, struct location where,
                     kernel_site_list *sites, struct kl_error *error);
/* Finds none if there is no vmlinux with DWARF. */
void source_find_inlined(struct providers *providers, const char *name, kernel_site_list *sites);
int source_provide_variables(struct providers *providers, struct attach_point *point,
                             struct kl_error *error);

/* missing.c. `wanted` may have wildcards. `elsewhere` is a match in another module, or NULL. */
int function_is_missing(struct providers *providers, const struct function *wanted,
                        const struct function *elsewhere, struct location where,
                        struct kl_error *error);

/* clones.c */
/* Asks the kernel for the names that GCC gives. */
bool function_has_clone(struct providers *providers, const char *name);
/* The function of which the symbol is a copy, or NULL. */
const char *function_cloned_as(struct arena *arena, const char *symbol);
void function_warn_of_clones(struct providers *providers, const struct attach_point *point,
                             struct image *image);

/* switches.c */
bool ftrace_is_off(struct providers *providers);
int function_check_switches(struct providers *providers, const struct attach_point *point,
                            enum mechanism mechanism, struct kl_error *error);

/* mechanism.c */
/* Sets up the attach point for the first mechanism that can serve it. */
int function_choose_mechanism(struct providers *providers, struct attach_point *point,
                              struct kl_error *error);
bool function_merge(struct providers *providers, struct attach_point *group);
void function_rule_out(struct providers *providers, const struct attach_point *point,
                       const struct kl_error *error);
int function_provide(struct providers *providers, struct attach_point *point, enum point_need need,
                     struct kl_error *error);

/* values.c */
/* NULL if BTF does not have it. */
const struct signature *function_signature(struct providers *providers,
                                           const struct attach_point *point);
/* For a function without a signature. */
const char *function_why_untyped(struct providers *providers, const struct attach_point *point);
int function_locate(struct providers *providers, struct attach_point *point, int argument,
                    struct place *place, struct kl_error *error);
void function_describe(struct providers *providers, struct attach_point *point, struct text *lines);

/* kprobe.c */
/* False also if the kernel does not tell. */
bool kprobe_name_is_unique(struct providers *providers, const char *name);
int kprobe_prepare(struct providers *providers, struct attach_point *point, struct kl_error *error);
int kprobe_attach(struct providers *providers, const struct attach_point *point, int program,
                  struct kl_error *error);
int kprobe_attach_group(struct providers *providers, const struct attach_point *group, int program,
                        struct kl_error *error);
uint64_t kprobe_misses(const struct attach_point *point);

/* trampoline.c */
int trampoline_prepare(struct providers *providers, struct attach_point *point,
                       struct kl_error *error);
bool trampoline_blame(const struct attach_point *point, int problem, struct kl_error *error);
int trampoline_attach(struct providers *providers, const struct attach_point *point, int program,
                      struct kl_error *error);

#endif
