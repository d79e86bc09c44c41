/* The built-in symbol sources. */
#ifndef PLUGIN_SYMBOLS_SOURCES_H
#define PLUGIN_SYMBOLS_SOURCES_H

#include <kprobe-lua/plugin.h>

extern const struct kl_symbol_source symbols_kallsyms, symbols_kernel_elf;

#endif
