/* Takes what handlers send, and prints it or hands it to the script. */
#include "plugin/format/printf.h"
#include "runtime/results/results.h"

#include <errno.h>

static int update_in_user_space(struct results *results, const struct message *message,
                                const struct kl_value *values, struct kl_error *error)
{
    lua_State *L = results->view.script->L;
    struct text kinds = { .arena = &results->messages.arena };
    size_t length = message->map->key_length;
    view_push_step(&results->view, "update", message->map);
    convert_to_lua(
        L, &(struct kl_value){ .kind = KL_VALUE_LIST, .group = { values, NULL, length } }, &kinds);
    lua_pushstring(L, text_string(&kinds));
    for (size_t i = length; i < message->values.count; i++)
        convert_to_lua(L, &values[i], NULL);
    return view_call(&results->view, 3 + (int)(message->values.count - length), error);
}

static int deliver(struct results *results, const struct message *message,
                   const struct kl_value *values, struct kl_error *error)
{
    if (message->complaint)
        return printer_complain(&results->printer, message->complaint == COMPLAINT_ERROR,
                                message->where, message->format, values, error);
    if (message->format)
        return printer_message(&results->printer, message->format, values, message->from_event, 0,
                               error);
    if (message->map)
        return update_in_user_space(results, message, values, error);
    lua_rawgeti(results->view.script->L, LUA_REGISTRYINDEX, message->stream->function);
    for (size_t i = 0; i < message->values.count; i++)
        convert_to_lua(results->view.script->L, &values[i], NULL);
    return view_call(&results->view, (int)message->values.count, error);
}

/* After a function of the script has failed, the others' messages are still delivered. */
static int on_message(void *context, void *record, size_t size)
{
    enum { MOST_GARBAGE = 64 << 10, RECORD_HEADER = 8 };
    struct results *results = context;
    struct messages *messages = &results->messages;
    struct kl_value values[MAX_KEY_PARTS + MOST_PRINTF_VALUES];
    const struct message *message =
        &results->view.source->backend->image->messages.items[*(const uint64_t *)record];
    const uint8_t *bytes = (const uint8_t *)record + sizeof(uint64_t);
    if (messages->arena.total > MOST_GARBAGE)
        arena_free(&messages->arena);
    for (size_t i = 0; i < message->values.count; i++) {
        const struct repr *repr = message->values.items[i];
        values[i] = decode_value(&results->view.decoder, &messages->arena, repr, bytes);
        bytes += repr->size;
    }

    struct kl_error error;
    if (deliver(results, message, values, &error)) {
        if (starts_with(error.file, EMBEDDED_PREFIX))
            error_place(&error, message->where);
        results_fail(results, &error);
        messages->undelivered++;
    }
    messages->have_come = true;
    messages->consumed += size + RECORD_HEADER;
    return messages->consumed >= messages->budget ? -EAGAIN : 0;
}

int messages_open(struct results *results, struct kl_error *error)
{
    struct backend *backend = results->view.source->backend;
    int map = backend_map_named(backend, MESSAGES_MAP);
    if (map < 0)
        return 0;
    if (backend->ops->open_messages(backend, map, on_message, results, error))
        return -1;
    results->messages.are_sent = true;
    return 0;
}

void messages_deliver(struct results *results, size_t budget)
{
    struct backend *backend = results->view.source->backend;
    results->messages.consumed = 0;
    if (!results->messages.are_sent)
        return;
    if (budget == ONE_RINGFUL)
        budget = backend->image->bpf_maps.items[backend_map_named(backend, MESSAGES_MAP)].entries;
    results->messages.budget = budget;
    backend->ops->deliver_messages(backend);
}

size_t messages_consume(struct results *results, size_t budget)
{
    struct kl_error error;
    messages_deliver(results, budget);
    if (output_flush(&results->printer.output, &error))
        results_fail(results, &error);
    return results->messages.consumed;
}
