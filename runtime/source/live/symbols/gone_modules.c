#include "runtime/source/live/symbols/gone_modules.h"

#include "runtime/base/clock.h"
#include "runtime/model/layouts.h"

#include <stdlib.h>

struct key {
    uint64_t address, changes;
};

void gone_modules_open(struct gone_modules *gone, const struct backend *backend)
{
    *gone = (struct gone_modules){ .backend = backend, .by_address.arena = backend->arena };
}

static void note_epoch(struct gone_modules *gone, uint64_t changes, uint64_t time)
{
    vec_each (epoch, &gone->epochs) {
        if (epoch->changes != changes)
            continue;
        if (time < epoch->since)
            epoch->since = time;
        return;
    }
    vec_push(gone->backend->arena, &gone->epochs, (struct module_epoch){ changes, time });
}

static int take_name(void *context, const uint8_t *key, const uint8_t *value,
                     struct kl_error *error)
{
    (void)error;
    struct gone_modules *gone = context;
    struct arena *arena = gone->backend->arena;
    struct key own;
    uint64_t time;
    char text[MODULE_NAME_SIZE - MODULE_NAME_TEXT + 1] = "";
    memcpy(&own, key, sizeof own);
    memcpy(&time, value + MODULE_NAME_TIME, sizeof time);
    memcpy(text, value + MODULE_NAME_TEXT, sizeof text - 1);
    if (time)
        note_epoch(gone, own.changes, time);

    const char *offset = strstr(text, "+0x"), *module = strstr(text, " [");
    if (!offset || !module || !strchr(module, ']') ||
        table_get(&gone->by_address, &own, sizeof own))
        return 0;
    struct kl_frame frame = { .addr = own.address,
                              .symbol = arena_strndup(arena, text, (size_t)(offset - text)),
                              .module = arena_strndup(arena, module + 2, strcspn(module + 2, " ]")),
                              .offset = strtoull(offset + 1, NULL, 16) };
    *table_slot(&gone->by_address, &own, sizeof own) = arena_copy(arena, &frame, sizeof frame);
    return 0;
}

static void read_names(struct gone_modules *gone)
{
    struct arena scratch = { .escape = gone->backend->arena->escape };
    struct kl_error ignored;
    gone->read_at = clock_ns(CLOCK_MONOTONIC);
    backend_map_each(gone->backend, &scratch, backend_map_named(gone->backend, MODULE_NAMES_MAP),
                     take_name, gone, &ignored);
    arena_free(&scratch);
}

static const struct kl_frame *find(const struct gone_modules *gone, uint64_t address,
                                   uint64_t changes)
{
    struct key key = { address, changes };
    return table_get(&gone->by_address, &key, sizeof key);
}

/* A return address is asked about by the byte before it, and the handler's key is the address. */
bool gone_modules_name(struct gone_modules *gone, uint64_t address, uint64_t time,
                       struct kl_frame *frame)
{
    if (!gone->backend || !gone->backend->image ||
        backend_map_named(gone->backend, MODULE_NAMES_MAP) < 0)
        return false;
    if (time >= gone->read_at)
        read_names(gone);
    const struct module_epoch *latest = NULL;
    vec_each (epoch, &gone->epochs)
        if (epoch->since <= time && (!latest || epoch->since > latest->since))
            latest = epoch;
    if (!latest)
        return false;

    const struct kl_frame *next = find(gone, address + 1, latest->changes);
    const struct kl_frame *found =
        next && next->offset ? next : find(gone, address, latest->changes);
    if (!found)
        return false;
    *frame = *found;
    frame->offset -= found->addr - address;
    frame->addr = address;
    return true;
}
