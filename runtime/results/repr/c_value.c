#include "runtime/results/repr/c_value.h"

#include "plugin/format/composite.h"

enum { IS_BIG_ENDIAN = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ };

/* A bitfield's bits count from the end at which the machine's byte order starts. */
static uint64_t read_bits(const uint8_t *bytes, uint64_t first, unsigned count)
{
    uint64_t number = 0;
    for (unsigned i = 0; i < count; i++) {
        uint64_t at = first + i;
        uint64_t bit = bytes[at / 8] >> (IS_BIG_ENDIAN ? 7 - at % 8 : at % 8) & 1;
        number |= bit << (IS_BIG_ENDIAN ? count - 1 - i : i);
    }
    return number;
}

static void add_scalar(struct text *out, const struct ctype *type, uint64_t word, unsigned bits)
{
    uint64_t mask = bits < 64 ? (UINT64_C(1) << bits) - 1 : UINT64_MAX;
    vec_each (enumerator, &type->enumerators) {
        if (((uint64_t)enumerator->value & mask) == word &&
            (type->is_signed || enumerator->value < 0 || (uint64_t)enumerator->value == word)) {
            composite_add_word(out, enumerator->name);
            return;
        }
    }
    struct kl_value value = { KL_VALUE_UNSIGNED, .integer = (int64_t)word };
    if (type->kind == CTYPE_POINTER) {
        value.kind = KL_VALUE_ADDRESS;
    } else if (word <= 1 &&
               (same_string(type->spelling, "_Bool") || same_string(type->spelling, "bool"))) {
        value.kind = KL_VALUE_BOOLEAN;
    } else if (type->is_signed) {
        value.kind = KL_VALUE_SIGNED;
        value.integer = (int64_t)(word >> (bits - 1) ? word | ~mask : word);
    }
    composite_add_value(out, &value);
}

static void add_opaque(struct text *out, const struct ctype *type, const uint8_t *bytes)
{
    float narrow;
    double wide;
    if (same_string(type->spelling, "float") && type->size == sizeof narrow) {
        memcpy(&narrow, bytes, sizeof narrow);
        composite_add_word(out, arena_printf(out->arena, "%.9g", (double)narrow));
    } else if (same_string(type->spelling, "double") && type->size == sizeof wide) {
        memcpy(&wide, bytes, sizeof wide);
        composite_add_word(out, arena_printf(out->arena, "%.17g", wide));
    } else {
        text_add(out, "0x");
        for (unsigned i = 0; i < type->size; i++)
            text_printf(out, "%02x", bytes[IS_BIG_ENDIAN ? i : type->size - 1 - i]);
    }
}

static void add_value(struct text *out, const struct ctype *type, const uint8_t *bytes);

/* The members of an anonymous struct or union read as those of its holder. */
static void add_members(struct text *out, const struct ctype *type, const uint8_t *bytes)
{
    vec_each (member, &type->members) {
        uint64_t bits = member->bits ? member->bits : 8 * (uint64_t)member->type->size;
        const uint8_t *start = bytes + member->bit_offset / 8;
        /* A program's DWARF may be damaged. */
        if (member->bit_offset > 8 * (uint64_t)type->size ||
            bits > 8 * (uint64_t)type->size - member->bit_offset)
            continue;
        if (!*member->name) {
            add_members(out, member->type, start);
            continue;
        }
        composite_add_name(out, member->name);
        if (member->bits)
            add_scalar(out, member->type, read_bits(bytes, member->bit_offset, member->bits),
                       member->bits);
        else
            add_value(out, member->type, start);
    }
}

static void add_elements(struct text *out, const struct ctype *type, const uint8_t *bytes)
{
    const struct ctype *element = type->target;
    if (element->is_char) {
        const char *text = (const char *)bytes;
        composite_add_value(
            out,
            &(struct kl_value){ KL_VALUE_STRING, .string = { text, strnlen(text, type->size) } });
        return;
    }
    text_add(out, "[");
    for (size_t i = 0; element->size && i < type->size / element->size; i++) {
        text_add(out, i ? "," : "");
        add_value(out, element, bytes + i * element->size);
    }
    text_add(out, "]");
}

static void add_value(struct text *out, const struct ctype *type, const uint8_t *bytes)
{
    if (type->kind == CTYPE_STRUCT) {
        text_add(out, "{");
        add_members(out, type, bytes);
        text_add(out, " }");
    } else if (type->kind == CTYPE_ARRAY) {
        add_elements(out, type, bytes);
    } else if (type->kind == CTYPE_INTEGER || type->kind == CTYPE_POINTER) {
        add_scalar(out, type, read_bits(bytes, 0, 8 * type->size), 8 * type->size);
    } else {
        add_opaque(out, type, bytes);
    }
}

struct kl_value decode_c_value(struct arena *arena, const struct ctype *type, const uint8_t *bytes)
{
    struct text composite = { .arena = arena };
    add_value(&composite, type, bytes);
    return composite_finish(&composite);
}
