/* Watches modules come and go. A new one can get the addresses of one that has gone, or of
 * another's start-up code, so it names only what was seen after it came. */
#ifndef KERNEL_MODULES_H
#define KERNEL_MODULES_H

#include "runtime/kernel/kernel.h"

struct module_watch {
    struct kernel *kernel; /* NULL until it is started */
    int socket;            /* readable when there is news; negative if there can be none */
    struct table arrivals; /* from a name to the time from which it can be believed */
    uint64_t last_news, last_overflow;
};

void module_watch_start(struct module_watch *watch, struct kernel *kernel);
/* True if there was any news. */
bool module_watch_update(struct module_watch *watch);
/* Whether the module that has an address now also had it at that time. */
bool module_watch_trusts(const struct module_watch *watch, const char *module, uint64_t time);

#endif
