#include "plugin/format/composite.h"

#include "plugin/format/format.h"

#include <ctype.h>
#include <inttypes.h>

static bool is_in_name(char c)
{
    return isalnum((unsigned char)c) || (c && strchr("_:|+-.?", c));
}

void composite_add_word(struct text *composite, const char *word)
{
    for (; *word; word++)
        text_append(composite, is_in_name(*word) ? word : "?", 1);
}

static void add_string(struct text *composite, const struct kl_value *value)
{
    const char *bytes = value->string.bytes;
    text_add(composite, "\"");
    for (size_t at = 0, size; at < value->string.length; at += size) {
        uint32_t c;
        size = format_decode_utf8(bytes + at, value->string.length - at, &c);
        if (size && !format_is_control(c) && c != '"' && c != '\\') {
            text_append(composite, bytes + at, size);
        } else {
            text_printf(composite, "\\x%02x", (unsigned char)bytes[at]);
            size = 1;
        }
    }
    text_add(composite, value->string.cut ? "\\...\"" : "\"");
}

void composite_add_value(struct text *composite, const struct kl_value *value)
{
    if (value->kind == KL_VALUE_SIGNED)
        text_printf(composite, "%" PRId64, value->integer);
    else if (value->kind == KL_VALUE_UNSIGNED)
        text_printf(composite, "%" PRIu64, (uint64_t)value->integer);
    else if (value->kind == KL_VALUE_ADDRESS)
        text_printf(composite, "0x%" PRIx64, (uint64_t)value->integer);
    else if (value->kind == KL_VALUE_BOOLEAN)
        text_add(composite, value->integer ? "true" : "false");
    else if (value->kind != KL_VALUE_STRING)
        text_add(composite, "?");
    else if (value->string.is_composite)
        text_append(composite, value->string.bytes, value->string.length);
    else
        add_string(composite, value);
}

void composite_add_name(struct text *composite, const char *name)
{
    text_add(composite, composite->bytes[composite->length - 1] == '{' ? " ." : ", .");
    composite_add_word(composite, name);
    text_add(composite, " = ");
}

struct kl_value composite_finish(const struct text *composite)
{
    return (struct kl_value){ KL_VALUE_STRING, .string = { composite->bytes, composite->length,
                                                           .is_composite = true } };
}

struct walk {
    const char *at, *end;
    FILE *out;
    composite_visitor *visit; /* NULL while the text is only checked */
};

static void give(struct walk *walk, enum composite_part part, const char *bytes, size_t length)
{
    if (walk->visit)
        walk->visit(walk->out, part, bytes, length);
}

static bool skip(struct walk *walk, const char *text)
{
    size_t length = strlen(text);
    if ((size_t)(walk->end - walk->at) < length || memcmp(walk->at, text, length) != 0)
        return false;
    walk->at += length;
    return true;
}

static bool take_punctuation(struct walk *walk, const char *text)
{
    if (!skip(walk, text))
        return false;
    give(walk, COMPOSITE_PUNCTUATION, text + strspn(text, " "), 1);
    return true;
}

static bool take_word(struct walk *walk, enum composite_part part)
{
    const char *start = walk->at;
    while (walk->at < walk->end && is_in_name(*walk->at))
        walk->at++;
    give(walk, part, start, (size_t)(walk->at - start));
    return walk->at > start;
}

static bool take_string(struct walk *walk)
{
    const char *start = walk->at;
    for (size_t size; walk->at < walk->end && *walk->at != '"'; walk->at += size) {
        uint32_t c;
        size = format_decode_utf8(walk->at, (size_t)(walk->end - walk->at), &c);
        if (!size || format_is_control(c))
            return false;
    }
    give(walk, COMPOSITE_STRING, start, (size_t)(walk->at - start));
    return skip(walk, "\"");
}

static bool take_value(struct walk *walk, int depth);

static bool take_members(struct walk *walk, int depth)
{
    if (take_punctuation(walk, " }"))
        return true;
    do {
        if (!skip(walk, " .") || !take_word(walk, COMPOSITE_NAME) || !skip(walk, " = ") ||
            !take_value(walk, depth))
            return false;
    } while (take_punctuation(walk, ","));
    return take_punctuation(walk, " }");
}

static bool take_elements(struct walk *walk, int depth)
{
    if (take_punctuation(walk, "]"))
        return true;
    do {
        if (!take_value(walk, depth))
            return false;
    } while (take_punctuation(walk, ","));
    return take_punctuation(walk, "]");
}

static bool take_value(struct walk *walk, int depth)
{
    enum { DEEPEST = 64 };
    if (depth > DEEPEST)
        return false;
    if (take_punctuation(walk, "{"))
        return take_members(walk, depth + 1);
    if (take_punctuation(walk, "["))
        return take_elements(walk, depth + 1);
    return skip(walk, "\"") ? take_string(walk) : take_word(walk, COMPOSITE_WORD);
}

/* A recording may say of any string that it is a composite. */
bool composite_visit(FILE *out, const struct kl_value *value, composite_visitor *visit)
{
    if (!value->string.is_composite)
        return false;
    const char *start = value->string.bytes, *end = start + value->string.length;
    struct walk check = { start, end, NULL, NULL };
    if (!take_value(&check, 0) || check.at != end)
        return false;
    return !visit || take_value(&(struct walk){ start, end, out, visit }, 0);
}
