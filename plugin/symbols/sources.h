/* The built-in symbol sources. */
#ifndef PLUGIN_SYMBOLS_SOURCES_H
#define PLUGIN_SYMBOLS_SOURCES_H

#include <kprobe-lua/plugin.h>

extern const struct kl_symbol_source symbols_kallsyms, symbols_kernel_elf;

/* Also those of a .ko that have no lasting address, which its symbol source leaves out. */
typedef void ko_function_visitor(void *context, const char *name, const char *section);
int ko_each_function(const char *path, ko_function_visitor *visit, void *context,
                     struct kl_error *error);

#endif
