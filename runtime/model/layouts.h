/* C's view of layouts.def. */
#ifndef MODEL_LAYOUTS_H
#define MODEL_LAYOUTS_H

#define STACK_HASH_MULTIPLIER 0x9e3779b97f4a7c15

#define STACKS_MAP "stacks"                 /* stack records, by id */
#define STACKS_RESERVE_MAP "stacks.reserve" /* the records that STACKS_MAP could not allocate */
#define STACK_COUNTS_MAP "stack_counts"
#define RECENT_STACKS_MAP "recent_stacks" /* a cache of the ids that are known to be stored */
#define USER_RULES_MAP "user_rules"
#define MODULE_NAMES_MAP "module_names"
#define REMAPS_MAP "remaps" /* how often the tracer has seen a process's code replaced */
#define WALKS_MAP "walks"   /* a ring buffer of the walks that the tracer is to see */
#define USER_ENDINGS_MAP "user_endings"
#define INTERPRETERS_MAP "interpreters"       /* by pid */
#define ANY_INTERPRETER_MAP "any_interpreter" /* not 0 once a process has had one */
#define RETURN_MISSES_MAP "return_misses"     /* the returns that uretprobes did not see */

enum {
#define CONSTANT(name, value) name = (value),
#define EXPORT(name)
#define EXPORT_STRING(name)
#include "runtime/model/layouts.def"
#undef CONSTANT
#undef EXPORT
#undef EXPORT_STRING
};

struct lua_State;

/* Lets Lua require `kprobe.layouts`. */
void layouts_preload(struct lua_State *L);

#endif
