/* The symbol files of a kernel, moved to where one boot of it ran. */
#ifndef PLUGIN_SYMBOLS_SYMBOL_SET_H
#define PLUGIN_SYMBOLS_SYMBOL_SET_H

#include "plugin/symbols/lines.h"
#include "plugin/symbols/symtab.h"

/* In these two, what is not known is 0 or NULL. */
struct boot_module {
    const char *name, *path, *build_id;
    uint64_t start, size; /* from its .text on */
    bool was_searched;    /* for in the debug directories */
};

struct boot {
    const char *release, *build_id;
    const char *reference; /* a symbol, which ran at the next address */
    uint64_t reference_address;
    uint64_t text_size;
    const char *kallsyms; /* the path of a copy that came with the recording, or NULL */
    bool knows_offset;    /* which then serves in place of the reference */
    uint64_t offset;
    VEC(struct boot_module *) modules;
};

/* For messages. */
static inline const char *boot_name(const struct boot *boot)
{
    return boot->release ? boot->release : "that kernel";
}

struct symbol_file {
    const char *path;
    int fd; /* of its plain content */
    struct symtab *table;
    const struct kl_symbol_origin *origin;
    struct lines lines;
    bool is_unmoved; /* its addresses are surely the linker's */
    bool was_found;  /* and not given by the user */
    bool fits;       /* the boot */
    uint64_t slide;  /* from its addresses to the boot's */
};

struct symbol_set {
    struct arena *arena;
    const struct notices *notices;
    VEC(struct symbol_file *) files;
    struct boot *boot;
    struct debug_search *search; /* for --symbols DIR and --debuginfod; may be NULL */
    bool knows_slides;           /* or else they are all taken as 0 */
};

/* symbol_set.c */
int symbol_set_add(struct symbol_set *set, const char *path, struct kl_error *error);
/* The same, taking over a descriptor of its plain content. `module` names a .ko whose path does
 * not, or is NULL. */
int symbol_set_adopt(struct symbol_set *set, int fd, const char *path, const char *module,
                     struct kl_error *error);
void symbol_set_drop_last(struct symbol_set *set);
void symbol_set_close(struct symbol_set *set);
/* The first file that fits and has the core kernel or that module. NULL if there is none. */
struct symbol_file *symbol_set_core(const struct symbol_set *set, bool must_be_elf);
struct symbol_file *symbol_set_ko(const struct symbol_set *set, const char *module);
/* NULL if the boot has none of that name. */
struct boot_module *boot_module_named(const struct boot *boot, const char *name);

/* lookup.c */

/* Of the function that a frame is in. 0 if it is not known. */
uint64_t symbol_set_function_size(const struct symbol_set *set, const struct kl_frame *frame);
/* Only code has names. A frame in a module without symbols still gets the module. */
struct kl_frame symbol_set_name(struct symbol_set *set, uint64_t address);
struct kl_frame symbol_set_name_in(struct symbol_set *set, struct boot_module *module,
                                   uint64_t address);
/* Of a core kernel symbol; 0 if there is none. */
uint64_t symbol_set_address(const struct symbol_set *set, const char *name);
/* Appends what lines_expand gives, or only the frame. False if its file has no lines. */
bool symbol_set_lines(struct symbol_set *set, struct kl_frame frame, frame_list *frames);

/* relocate.c. Refuses the files of another kernel. It can be called again, for another boot. */
int symbol_set_relocate(struct symbol_set *set, struct boot *boot, struct kl_error *error);
/* Of the files that have the core kernel, the one nearest to the linker's addresses. May be NULL.
 */
const struct symbol_file *symbol_set_least_moved(const struct symbol_set *set);
/* The KASLR offset. False unless both the boot's addresses and the linker's are known. */
bool symbol_set_offset(const struct symbol_set *set, uint64_t *offset);

/* search.c */
/* Fills in the release and the build id of this machine's kernel. */
void boot_describe_running(struct arena *arena, struct boot *boot);
/* These add a file of the boot's own build, if this machine or a server has one. */
void symbol_set_find_running_kallsyms(struct symbol_set *set);
void symbol_set_find_vmlinux(struct symbol_set *set);
void symbol_set_find_kallsyms(struct symbol_set *set);
void symbol_set_find_ko(struct symbol_set *set, struct boot_module *module);

#endif
