/* The part of kprobe.internal with which builtins ask about types, and say how a value prints. */
#ifndef COMPILER_LOWER_LABELS_H
#define COMPILER_LOWER_LABELS_H

#include "runtime/compiler/eval/eval.h"

/* NULL if it has no such function. */
call_body *labels_find_body(const char *name);

#endif
