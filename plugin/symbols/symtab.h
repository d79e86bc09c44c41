/* A kernel's symbols, from any source, searchable by address and by name. */
#ifndef PLUGIN_SYMBOLS_SYMTAB_H
#define PLUGIN_SYMBOLS_SYMTAB_H

#include "runtime/base/arena.h"

#include <kprobe-lua/plugin.h>

struct symtab;

struct symtab *symtab_new(struct arena *arena);
/* From the descriptor, which stays open, or if that is -1 from the path. */
int symtab_read(struct symtab *symtab, const struct kl_symbol_source *source, int fd,
                const char *path, struct kl_error *error);
/* Accepts NULL. Names that were handed out stay valid, as they are in the arena. */
void symtab_free(struct symtab *symtab);

const struct kl_symbol_origin *symtab_origin(const struct symtab *symtab);
/* These give 0 if the table cannot tell. A NULL module stands for any. */
uint64_t symtab_text_size(const struct symtab *symtab);
uint64_t symtab_core_start(const struct symtab *symtab);
uint64_t symtab_module_start(const struct symtab *symtab, const char *module);
/* True if the source listed symbols but showed every address as zero. */
bool symtab_is_hidden(const struct symtab *symtab);
/* Of a core kernel symbol; 0 if there is none. */
uint64_t symtab_address(const struct symtab *symtab, const char *name);
/* Of the next function of that name, in a kernel's file or a module's, above `after`. 0 if there is
 * none. */
uint64_t symtab_next_function(const struct symtab *symtab, const char *name, uint64_t after);
struct kl_frame symtab_name(const struct symtab *symtab, uint64_t addr);
struct kl_frame symtab_name_in_core(const struct symtab *symtab, uint64_t addr);
/* As the kernel's %pS gives it, for the function at that address. 0 if it is not known. */
uint64_t symtab_function_size(const struct symtab *symtab, uint64_t start);
uint64_t symtab_function_end(const struct symtab *symtab, uint64_t start);
bool is_generated_code(const char *module);
/* The functions that are still in memory and were not made at run time. Their names stay valid. */
void symtab_each_function(const struct symtab *symtab, kl_symbol_sink *sink, void *context);

#endif
