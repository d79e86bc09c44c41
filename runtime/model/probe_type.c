#include "runtime/model/probe_type.h"

#include "runtime/base/text.h"

#include <strings.h>

#define TYPE(type_id, ...) [type_id] = { .id = type_id, __VA_ARGS__ }

const struct probe_type probe_types[PROBE_TYPE_COUNT] = {
    TYPE(PROBE_TRACEPOINT, .name = "tracepoint", .aliases = { "t" }, .takes_group = true),
    TYPE(PROBE_RAWTRACEPOINT, .name = "rawtracepoint", .aliases = { "rt" }),
    TYPE(PROBE_KPROBE, .name = "kprobe", .aliases = { "k" }),
    TYPE(PROBE_KRETPROBE, .name = "kretprobe", .aliases = { "kr" }, .is_return = true),
    TYPE(PROBE_FENTRY, .name = "fentry", .aliases = { "f", "kfunc" }),
    TYPE(PROBE_FEXIT, .name = "fexit", .aliases = { "fr", "kretfunc" }, .is_return = true),
    TYPE(PROBE_UPROBE, .name = "uprobe", .aliases = { "u" }, .takes_path = true,
         .is_in_user_space = true),
    TYPE(PROBE_URETPROBE, .name = "uretprobe", .aliases = { "ur" }, .takes_path = true,
         .is_in_user_space = true, .is_return = true),
    TYPE(PROBE_USDT, .name = "usdt", .aliases = { "U" }, .takes_path = true,
         .is_in_user_space = true),
    TYPE(PROBE_ITER, .name = "iter", .aliases = { "it" }),
    TYPE(PROBE_PROFILE, .name = "profile", .aliases = { "p" }, .is_timer = true),
    TYPE(PROBE_SOFTWARE, .name = "software", .aliases = { "s" }),
    TYPE(PROBE_HARDWARE, .name = "hardware", .aliases = { "h" }),
    TYPE(PROBE_WATCHPOINT, .name = "watchpoint", .aliases = { "w" }),
    TYPE(PROBE_SELF, .name = "self", .trigger = AT_SIGNAL),
    TYPE(PROBE_INTERVAL, .name = "interval", .aliases = { "i" }, .trigger = AT_INTERVALS,
         .is_timer = true),
    TYPE(PROBE_BEGIN, .name = "BEGIN", .trigger = AT_BEGIN, .stands_alone = true),
    TYPE(PROBE_END, .name = "END", .trigger = AT_END, .stands_alone = true),
    TYPE(PROBE_SAMPLE, .name = "sample", .stands_alone = true),
};

const struct probe_type *probe_type_named(const char *name)
{
    for (const struct probe_type *type = probe_types; type < probe_types + PROBE_TYPE_COUNT; type++)
        if (!strcasecmp(name, type->name) || is_listed(name, type->aliases))
            return type;
    return NULL;
}

const struct probe_type *probe_type_of_spec(const char *spec)
{
    char name[32] = "";
    size_t length = strcspn(spec, ":");
    if (length >= sizeof name)
        return NULL;
    memcpy(name, spec, length);
    return probe_type_named(name);
}
