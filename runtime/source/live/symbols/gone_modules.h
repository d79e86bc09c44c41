/* The names that frames in modules had when they were captured, which
 * lua/kprobe/unwind/module_names.lua keeps. They serve once a module has gone, or its init function
 * has. */
#ifndef SOURCE_LIVE_GONE_MODULES_H
#define SOURCE_LIVE_GONE_MODULES_H

#include "runtime/backend/backend.h"

/* It starts as zeros. */
struct gone_modules {
    const struct backend *backend; /* NULL until its maps exist */
    struct table by_address;
    uint64_t read_at; /* on the monotonic clock */
    VEC(struct module_epoch {
        uint64_t changes;
        uint64_t since;
    })
    epochs;
};

void gone_modules_open(struct gone_modules *gone, const struct backend *backend);
/* What the address meant at that time. False if that is not known, or it was in no module. */
bool gone_modules_name(struct gone_modules *gone, uint64_t address, uint64_t time,
                       struct kl_frame *frame);

#endif
