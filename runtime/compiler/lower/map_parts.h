/* The intrinsics with which lua/kprobe/builtins/rows.lua takes a map apart. */
#ifndef COMPILER_LOWER_MAP_PARTS_H
#define COMPILER_LOWER_MAP_PARTS_H

#include "runtime/compiler/eval/eval.h"

/* NULL if it is none of these. */
call_body *map_parts_find_body(const char *name);

#endif
