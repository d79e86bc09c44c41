/* What a handler sends to user space: printf's values, a stream's, or those of a reducer that runs
 * there. exit() is a word of its own, so that a full ring cannot drop it. */
#include "runtime/compiler/lower/messages.h"
#include "plugin/format/printf.h"
#include "runtime/compiler/eval/bpf_maps.h"
#include "runtime/compiler/eval/call_arguments.h"
#include "runtime/compiler/eval/errors.h"
#include "runtime/compiler/eval/tables.h"
#include "runtime/compiler/eval/traps.h"
#include "runtime/compiler/lower/fit.h"
#include "runtime/compiler/lower/marshal.h"
#include "runtime/compiler/lower/words.h"

enum { MESSAGE_HEADER = 8, LARGEST_MESSAGE = 32000 };

/* The tracer empties the ring often, which costs less than waking it for each message. */
static struct state *send(struct eval *ev, struct state *s, struct message message,
                          const struct value *values)
{
    unsigned size = MESSAGE_HEADER;
    vec_each (repr, &message.values)
        size += (*repr)->size;
    if (size > LARGEST_MESSAGE)
        eval_fail(ev, "read shorter strings: str(p, 64)",
                  "these values take %u bytes, and a message holds %d", size, LARGEST_MESSAGE);
    message.where = ev->b.where;
    vec_push(ev->cc->job->arena, &ev->cc->image->messages, message);

    int ring = bpf_map_for(ev, &ev->cc->image->messages,
                           (struct bpf_map_spec){ .name = MESSAGES_MAP,
                                                  .type = BPF_MAP_TYPE_RINGBUF,
                                                  .entries = MESSAGES_SIZE });
    struct builder *b = at(ev, s);
    struct ir_inst *zero = build_const(b, 0);
    struct ir_inst *to = build_helper(b, ringbuf_reserve, IR_WRITES, IR_PTR, build_map_ref(b, ring),
                                      build_const(b, size), zero);
    struct ir_block *full = build_if(b, IR_NE, to, zero);
    build_write(b, IR_STORE, to, 0, 8, build_const(b, (int64_t)ev->cc->image->messages.count - 1));
    int offset = MESSAGE_HEADER;
    for (size_t i = 0; i < message.values.count; i++) {
        marshal_write(ev, s, to, offset, message.values.items[i], values[i]);
        offset += (int)message.values.items[i]->size;
    }
    build_helper(b, ringbuf_submit, IR_WRITES, IR_VOID, to, build_const(b, BPF_RB_NO_WAKEUP));

    struct ir_block *sent = s->block;
    s->block = full;
    eval_count_loss(ev, s, LOSS_STREAM, NULL);
    build_join(at(ev, s), sent);
    return s;
}

static void add_values(struct eval *ev, struct state *s, struct message *message,
                       const struct value *values, int count)
{
    if (count > MOST_PRINTF_VALUES)
        eval_fail(ev, "send them as a table", "at most %d values can be sent at once",
                  MOST_PRINTF_VALUES);
    for (int i = 0; i < count; i++) {
        eval_check_bare_field(ev, "send", values[i]);
        vec_push(ev->cc->job->arena, &message->values, fit_message(ev, s, values[i]));
        bool is_time = values[i].kind == V_INT && values[i].repr->style == STYLE_TIME;
        if (!value_is_known(values[i]) && !is_time)
            message->from_event |= UINT32_C(1) << i;
    }
}

struct state *message_stream(struct eval *ev, struct state *s, const struct stream *stream,
                             const struct call *call)
{
    struct message message = { .stream = stream };
    add_values(ev, s, &message, call->args, call->count);
    return send(ev, s, message, call->args);
}

struct state *message_update(struct eval *ev, struct state *s, const struct map *map,
                             const struct value *key, const struct reduction *reduction)
{
    struct message message = { .map = map };
    size_t count = (size_t)reduction->reducer->values;
    struct value *values = arena_array(ev->arena, struct value, map->key_length + count);
    memcpy(values, key, map->key_length * sizeof *values);
    memcpy(values + map->key_length, reduction->arguments, count * sizeof *values);
    for (size_t i = 0; i < map->key_length; i++)
        vec_push(ev->cc->job->arena, &message.values, map->key[i]);
    add_values(ev, s, &message, reduction->arguments, (int)count);
    return send(ev, s, message, values);
}

static enum kl_value_kind printed_kind(struct value v)
{
    if (v.kind == V_POINTER || (v.kind == V_INT && !value_may_be_label(v)))
        return KL_VALUE_SIGNED;
    return value_is_text(v) ? KL_VALUE_STRING : KL_VALUE_RECORD;
}

struct state *message_printf(struct eval *ev, struct state *s, const struct call *call)
{
    struct value format = call_argument(call, 0);
    if (format.may != MAY_PAYLOAD || !value_is_lua(format, LUA_TSTRING))
        eval_fail(ev, "write printf(\"%s\\n\", text)",
                  "in a handler, printf's format must be a constant string");
    struct message message = { .format =
                                   arena_strdup(ev->cc->job->arena, format.constant->string) };
    if (!same_string(call->name, "printf"))
        message.complaint = same_string(call->name, "errorf") ? COMPLAINT_ERROR : COMPLAINT_WARNING;
    int count = call->count - 1;
    struct value *values = arena_copy(ev->arena, call->args + 1, (size_t)count * sizeof *values);
    struct kl_value *kinds = arena_array(ev->arena, struct kl_value, (size_t)count);

    const char *rest = message.format;
    for (int i = 0; i < count; i++) {
        struct printf_conversion next = printf_next(rest);
        rest = next.start ? next.end : rest;
        for (int star = 0; star < next.stars && i + 1 < count; star++, i++) {
            values[i] = value_of(V_INT, eval_integer(ev, s, values[i], "pad to"), NULL);
            kinds[i].kind = KL_VALUE_SIGNED;
        }
        if (table_metafield(ev, s, values[i], "__tostring").may != MAY_NIL)
            eval_fail(ev, "print its fields, or tostring() of a constant table",
                      "in a handler, printf cannot call `__tostring`");
        if (values[i].kind == V_POINTER && !(values[i].may & MAY_BOOLEAN))
            values[i].may = MAY_PAYLOAD;
        if (next.variant == 'S' && values[i].kind == V_POINTER)
            values[i] = value_styled(values[i].ir, STYLE_KSYM_OFFSET);
        else if (next.variant == 'S')
            values[i] = value_styled(word_without_guess(eval_integer(ev, s, values[i], "name")),
                                     STYLE_KSYM_OFFSET);
        if (next.letter && next.letter != 's' &&
            !eval_require(ev, s, &values[i],
                          next.letter == 'r' ? "print as bytes" : "print as a number"))
            return NULL;
        if (values[i].kind == V_INT)
            values[i].ir = word_for_printf(ev, s, values[i].ir, next);
        kinds[i].kind = printed_kind(values[i]);
    }
    char problem[160];
    if (printf_check(message.format, kinds, (size_t)count, problem))
        eval_fail(ev, strchr(problem, '\n') + 1, "%.*s", (int)strcspn(problem, "\n"), problem);
    add_values(ev, s, &message, values, count);
    return send(ev, s, message, values);
}

struct state *message_exit(struct eval *ev, struct state *s, const struct call *call)
{
    struct ir_inst *status = call->count ? call_integer(ev, s, call, 0) : build_const(&ev->b, 0);
    struct builder *b = at(ev, s);
    if (ev->point && ev->point->trigger == ON_EVENT)
        ev->cc->image->events_can_exit = true;
    build_write(b, IR_STORE, bpf_map_data(ev, SWITCH_MAP, SWITCH_SIZE, 0), SWITCH_ON, 8,
                build_const(b, 0));
    build_write(b, IR_STORE, bpf_map_data(ev, EXIT_MAP, 8, 0), 0, 8,
                build_op_imm(b, IR_ADD, build_op_imm(b, IR_AND, status, 255), 1));
    eval_exit(ev, s);
    return NULL;
}
