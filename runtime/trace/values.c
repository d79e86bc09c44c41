/* Result values: from the bytes of a row or a message, and their order. */
#include "runtime/base/clock.h"
#include "runtime/trace/trace.h"

#include <arpa/inet.h>
#include <math.h>
#include <time.h>

static struct kl_value string_of(const char *bytes, size_t length, bool is_cut)
{
    return (struct kl_value){ .kind = KL_VALUE_STRING, .string = { bytes, length, is_cut } };
}

static struct kl_value text_of(const char *text)
{
    return string_of(text, strlen(text), false);
}

static struct kl_value name_of(struct kl_frame frame)
{
    if (!frame.symbol)
        return (struct kl_value){ .kind = KL_VALUE_ADDRESS, .integer = (int64_t)frame.addr };
    return text_of(frame.symbol);
}

/* `usym` is stored as a stack of one frame. */
static struct kl_value value_of_stack(struct kl_tracer *tracer, const struct known_stack *known,
                                      struct shape shape)
{
    if (known->origin == STACK_OF_SYMBOL && known->stack.depth)
        return name_of(known->stack.frames[0]);
    return (struct kl_value){
        .kind = KL_VALUE_STACK,
        .stack = stacks_in_mode(tracer, stacks_top(tracer, &known->stack, shape.depth), shape.style)
    };
}

struct kl_value value_ip_address(struct arena *arena, const void *bytes, size_t length)
{
    char *text = arena_array(arena, char, INET6_ADDRSTRLEN);
    inet_ntop(length == 4 ? AF_INET : AF_INET6, bytes, text, INET6_ADDRSTRLEN);
    return text_of(text);
}

static int64_t find_boot_time(struct kl_tracer *tracer)
{
    const struct perf_file *file = tracer->kernel.file;
    if (!file)
        return (int64_t)(clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC));
    if (!file->boot_time)
        tracer_notice(tracer,
                      "%s has no wall clock, so its times count from 1970; record with `perf "
                      "record -k monotonic`",
                      file->path);
    return file->boot_time ? file->boot_time : 1;
}

/* The clocks' difference is taken once, so that one moment always reads the same. As in bpftrace,
 * %f is the microseconds. */
struct kl_value value_time(struct kl_tracer *tracer, struct arena *arena, const char *format,
                           int64_t nsecs)
{
    enum { LONGEST = 256, SECOND = 1000000000 };
    if (!tracer->boot_time)
        tracer->boot_time = find_boot_time(tracer);
    uint64_t wall = (uint64_t)tracer->boot_time + (uint64_t)nsecs;
    struct text filled = { .arena = arena };
    for (const char *at = format; *at; at += 1 + (at[0] == '%' && at[1])) {
        if (starts_with(at, "%f"))
            text_printf(&filled, "%06u", (unsigned)(wall % SECOND / 1000));
        else
            text_append(&filled, at, 1 + (at[0] == '%' && at[1]));
    }
    struct tm parts = { 0 };
    char *text = arena_array(arena, char, LONGEST);
    localtime_r(&(time_t){ (time_t)(wall / SECOND) }, &parts);
    return string_of(text, strftime(text, LONGEST, text_string(&filled), &parts), false);
}

static struct kl_value decode_string(struct arena *arena, struct shape shape, const uint8_t *bytes,
                                     uint64_t first_word)
{
    size_t length = shape.style ? first_word / 2 : strnlen((const char *)bytes, shape.size);
    if (shape.style == STYLE_IP)
        return value_ip_address(arena, bytes + 8, length);
    if (shape.style == STYLE_MAC)
        return text_of(arena_printf(arena, "%02X:%02X:%02X:%02X:%02X:%02X", bytes[8], bytes[9],
                                    bytes[10], bytes[11], bytes[12], bytes[13]));
    if (shape.style)
        return string_of(arena_strndup(arena, (const char *)bytes + 8, length), length,
                         first_word & 1);
    return string_of(arena_strndup(arena, (const char *)bytes, length), length,
                     length + 1 < shape.size && bytes[length + 1]);
}

/* Numbered fields come first. A table of only 1 to n is a list. */
static struct kl_value decode_table(struct kl_tracer *tracer, struct arena *arena,
                                    struct shape shape, const uint8_t *bytes)
{
    struct kl_value *items = arena_array(arena, struct kl_value, shape.field_count);
    const char **names = arena_array(arena, const char *, shape.field_count);
    bool is_list = true;
    for (size_t i = 0; i < shape.field_count; bytes += shape.fields[i++].shape.size) {
        const struct shape_field *field = &shape.fields[i];
        items[i] = value_decode(tracer, arena, field->shape, bytes);
        names[i] = field->name ? field->name : arena_printf(arena, "%lld", (long long)field->index);
        is_list &= !field->name && field->index == (int64_t)i + 1;
    }
    return (struct kl_value){ .kind = is_list ? KL_VALUE_LIST : KL_VALUE_RECORD,
                              .group = { items, is_list ? NULL : names, shape.field_count } };
}

struct kl_value value_decode(struct kl_tracer *tracer, struct arena *arena, struct shape shape,
                             const uint8_t *bytes)
{
    enum { TAG_NIL = 2, TAG_PAYLOAD = 3 };
    static const enum kl_value_kind styles[] = { [STYLE_SIGNED] = KL_VALUE_SIGNED,
                                                 [STYLE_UNSIGNED] = KL_VALUE_UNSIGNED,
                                                 [STYLE_HEX] = KL_VALUE_ADDRESS };
    if (shape.kind == SHAPE_TABLE)
        return decode_table(tracer, arena, shape, bytes);
    int64_t word;
    memcpy(&word, bytes, sizeof word);
    if (shape.kind == SHAPE_STRING)
        return decode_string(arena, shape, bytes, (uint64_t)word);
    if (shape.kind == SHAPE_OPTIONAL && word == TAG_PAYLOAD)
        return value_decode(tracer, arena, shape.fields->shape, bytes + sizeof word);
    if (shape.kind == SHAPE_OPTIONAL || shape.kind == SHAPE_BOOLEAN)
        return (struct kl_value){ .kind = word == TAG_NIL ? KL_VALUE_NIL : KL_VALUE_BOOLEAN,
                                  .integer = word & 1 };
    if (shape.kind == SHAPE_STACK)
        return value_of_stack(tracer, stack_table_get(tracer, (uint64_t)word), shape);
    if (shape.style == STYLE_KSYM)
        return name_of(names_find_address(tracer, (uint64_t)word));
    if (shape.style == STYLE_ERRNO)
        return text_of(arena_strdup(arena, strerror((int)word)));
    if (shape.style >= STYLE_TIME)
        return value_time(tracer, arena,
                          tracer->script.program.time_formats.items[shape.style - STYLE_TIME],
                          word);
    return (struct kl_value){ .kind = styles[shape.style], .integer = word };
}

bool value_is_number(const struct kl_value *value)
{
    return value->kind >= KL_VALUE_SIGNED && value->kind <= KL_VALUE_FLOAT;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* A long double holds every 64-bit integer wherever it is wider than a double. */
static long double as_number(const struct kl_value *value)
{
    if (value->kind == KL_VALUE_FLOAT)
        return isnan(value->number) ? -INFINITY : value->number;
    return value->kind == KL_VALUE_SIGNED ? (long double)value->integer
                                          : (long double)(uint64_t)value->integer;
}

static int compare_stacks(const struct kl_stack *a, const struct kl_stack *b)
{
    for (size_t i = 0; i < a->depth && i < b->depth; i++)
        if (a->frames[i].addr != b->frames[i].addr)
            return ORDER(a->frames[i].addr, b->frames[i].addr);
    return ORDER(a->depth, b->depth);
}

int value_compare(const struct kl_value *a, const struct kl_value *b)
{
    bool are_numbers = value_is_number(a) && value_is_number(b);
    if (are_numbers && (a->kind != b->kind || a->kind == KL_VALUE_FLOAT))
        return ORDER(as_number(a), as_number(b));
    if (a->kind != b->kind)
        return ORDER(a->kind, b->kind);
    switch (a->kind) {
    case KL_VALUE_BOOLEAN:
    case KL_VALUE_SIGNED:
        return ORDER(a->integer, b->integer);
    case KL_VALUE_UNSIGNED:
    case KL_VALUE_ADDRESS:
        return ORDER((uint64_t)a->integer, (uint64_t)b->integer);
    case KL_VALUE_STRING:
        return strcmp(a->string.bytes, b->string.bytes);
    case KL_VALUE_STACK:
        return compare_stacks(a->stack, b->stack);
    default:
        return 0;
    }
}
