#include "runtime/results/repr/decode.h"
#include "plugin/format/composite.h"
#include "runtime/results/repr/c_value.h"

#include <arpa/inet.h>
#include <assert.h>
#include <inttypes.h>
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

struct kl_value value_ip_address(struct arena *arena, const void *bytes, size_t length)
{
    char *text = arena_array(arena, char, INET6_ADDRSTRLEN);
    inet_ntop(length == 4 ? AF_INET : AF_INET6, bytes, text, INET6_ADDRSTRLEN);
    return text_of(text);
}

struct kl_value value_symbol_offset(const struct decoder *decoder, struct arena *arena,
                                    uint64_t address)
{
    struct kl_frame frame = decoder->kernel_frame(decoder->context, address);
    if (!frame.symbol)
        return name_of(frame);
    struct text text = { .arena = arena };
    uint64_t size = decoder->function_size(decoder->context, &frame);
    text_printf(&text, "%s+0x%" PRIx64, frame.symbol, frame.offset);
    if (size)
        text_printf(&text, "/0x%" PRIx64, size);
    if (frame.module)
        text_printf(&text, " [%s]", frame.module);
    return text_of(text.bytes);
}

/* As in bpftrace, %f is the microseconds. */
struct kl_value value_time(const struct decoder *decoder, struct arena *arena, const char *format,
                           int64_t nsecs)
{
    enum { LONGEST = 256, SECOND = 1000000000 };
    uint64_t wall = (uint64_t)decoder->boot_time(decoder->context) + (uint64_t)nsecs;
    struct text filled = { .arena = arena };
    for (const char *at = format; *at;) {
        size_t length = at[0] == '%' && at[1] ? 2 : 1;
        if (starts_with(at, "%f"))
            text_printf(&filled, "%06u", (unsigned)(wall % SECOND / 1000));
        else
            text_append(&filled, at, length);
        at += length;
    }
    struct tm parts = { 0 };
    char *text = arena_array(arena, char, LONGEST);
    localtime_r(&(time_t){ (time_t)(wall / SECOND) }, &parts);
    return string_of(text, strftime(text, LONGEST, text_string(&filled), &parts), false);
}

static uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static struct kl_value decode_integer(const struct decoder *decoder, struct arena *arena,
                                      const struct repr *repr, uint64_t word)
{
    struct kl_value number = { .kind = KL_VALUE_SIGNED, .integer = (int64_t)word };
    switch (repr->style) {
    case STYLE_KSYM:
        return name_of(decoder->kernel_frame(decoder->context, word));
    case STYLE_KSYM_OFFSET:
        return value_symbol_offset(decoder, arena, word);
    case STYLE_FORMATTED:
        return decoder->format(decoder->script, arena, repr->formatter, &number);
    case STYLE_ERRNO:
        return text_of(decoder->errno_text(decoder->context, arena, (int)word));
    case STYLE_TIME:
        return value_time(decoder, arena, repr->time_format, (int64_t)word);
    case STYLE_UNSIGNED:
        number.kind = KL_VALUE_UNSIGNED;
        return number;
    case STYLE_HEX:
        number.kind = KL_VALUE_ADDRESS;
        return number;
    default:
        return number;
    }
}

static struct kl_value decode_string(struct arena *arena, const struct repr *repr,
                                     const uint8_t *bytes)
{
    size_t length = strnlen((const char *)bytes, repr->size);
    bool is_cut = length + 1 < repr->size && bytes[length + 1] != 0;
    return string_of(arena_strndup(arena, (const char *)bytes, length), length, is_cut);
}

static struct kl_value decode_packed(const struct decoder *decoder, struct arena *arena,
                                     const struct repr *repr, const uint8_t *bytes)
{
    struct text composite = { .arena = arena };
    text_add(&composite, "{");
    for (size_t i = 0; i < repr->field_count; bytes += repr->fields[i++].repr->size) {
        const struct repr *own = repr->fields[i].repr;
        struct kl_value value = decode_value(decoder, arena, own, bytes);
        composite_add_name(&composite, repr->fields[i].name);
        if (own->style == STYLE_FORMATTED && value.kind == KL_VALUE_STRING)
            composite_add_word(&composite, value.string.bytes);
        else
            composite_add_value(&composite, &value);
    }
    text_add(&composite, " }");
    return composite_finish(&composite);
}

static struct kl_value decode_bytes(const struct decoder *decoder, struct arena *arena,
                                    const struct repr *repr, const uint8_t *bytes)
{
    uint64_t header = word_at(bytes);
    size_t length = header / 2;
    const uint8_t *data = bytes + REPR_WORD;
    assert(length <= repr->size - REPR_WORD);
    if (repr->style == STYLE_COPY)
        return decode_c_value(arena, repr->ctype, data);
    if (repr->style == STYLE_PACKED)
        return decode_packed(decoder, arena, repr, data);
    if (repr->style == STYLE_FORMATTED) {
        struct kl_value held = decode_value(decoder, arena, repr->fields->repr, data);
        return decoder->format(decoder->script, arena, repr->formatter, &held);
    }
    if (repr->style == STYLE_IP)
        return value_ip_address(arena, data, length);
    if (repr->style == STYLE_MAC)
        return text_of(arena_printf(arena, "%02X:%02X:%02X:%02X:%02X:%02X", data[0], data[1],
                                    data[2], data[3], data[4], data[5]));
    return string_of(arena_strndup(arena, (const char *)data, length), length, header % 2 == 1);
}

static struct kl_value decode_stack(const struct decoder *decoder, const struct repr *repr,
                                    uint64_t id)
{
    bool is_symbol = false;
    const struct kl_stack *stack =
        decoder->stack(decoder->context, id, repr->depth, repr->mode, &is_symbol);
    if (is_symbol)
        return name_of(stack->frames[0]);
    return (struct kl_value){ .kind = KL_VALUE_STACK, .stack = stack };
}

/* Numbered fields come first. A table of only 1 to n is a list. */
static struct kl_value decode_table(const struct decoder *decoder, struct arena *arena,
                                    const struct repr *repr, const uint8_t *bytes)
{
    struct kl_value *items = arena_array(arena, struct kl_value, repr->field_count);
    const char **names = arena_array(arena, const char *, repr->field_count);
    bool is_list = true;
    for (size_t i = 0; i < repr->field_count; i++) {
        const struct repr_field *field = &repr->fields[i];
        items[i] = decode_value(decoder, arena, field->repr, bytes);
        names[i] = field->name ? field->name : arena_printf(arena, "%lld", (long long)field->index);
        if (field->name || field->index != (int64_t)i + 1)
            is_list = false;
        bytes += field->repr->size;
    }
    if (is_list)
        return (struct kl_value){ .kind = KL_VALUE_LIST,
                                  .group = { items, NULL, repr->field_count } };
    return (struct kl_value){ .kind = KL_VALUE_RECORD,
                              .group = { items, names, repr->field_count } };
}

static struct kl_value decode_tag(uint64_t tag)
{
    if (tag == TAG_NIL)
        return (struct kl_value){ .kind = KL_VALUE_NIL };
    return (struct kl_value){ .kind = KL_VALUE_BOOLEAN, .integer = tag == TAG_TRUE ? 1 : 0 };
}

struct kl_value decode_value(const struct decoder *decoder, struct arena *arena,
                             const struct repr *repr, const uint8_t *bytes)
{
    switch (repr->kind) {
    case REPR_INTEGER:
        return decode_integer(decoder, arena, repr, word_at(bytes));
    case REPR_MIXED:
        return decode_integer(decoder, arena, repr_variant(repr, word_at(bytes + REPR_WORD)),
                              word_at(bytes));
    case REPR_STRING:
        return decode_string(arena, repr, bytes);
    case REPR_BYTES:
        return decode_bytes(decoder, arena, repr, bytes);
    case REPR_STACK:
        return decode_stack(decoder, repr, word_at(bytes));
    case REPR_TABLE:
        return decode_table(decoder, arena, repr, bytes);
    case REPR_OPTIONAL:
        if (word_at(bytes) == TAG_PAYLOAD)
            return decode_value(decoder, arena, repr->fields->repr, bytes + REPR_WORD);
        break;
    case REPR_BOOLEAN:
        break;
    }
    return decode_tag(word_at(bytes));
}

/* A CPU that never saw the key has zeros, which read as plain. */
static uint64_t find_style_tag(const struct map *map, const uint8_t *rows, int row_count,
                               unsigned offset)
{
    for (int i = 0; i < row_count; i++) {
        uint64_t style_tag = word_at(rows + (size_t)i * map_row_size(map) + offset);
        if (style_tag != PLAIN_STYLE_TAG)
            return style_tag;
    }
    return PLAIN_STYLE_TAG;
}

void decode_key(const struct decoder *decoder, struct arena *arena, const struct map *map,
                const uint8_t *key, const uint8_t *rows, int row_count, struct kl_value *parts)
{
    unsigned style_offset = map_key_styles_offset(map);
    for (size_t i = 0; i < map->key_length; i++) {
        const struct repr *repr = map->key[i];
        if (repr->kind == REPR_MIXED) {
            repr = repr_variant(repr, find_style_tag(map, rows, row_count, style_offset));
            style_offset += REPR_WORD;
        }
        parts[i] = decode_value(decoder, arena, repr, key);
        key += repr->size;
    }
}
