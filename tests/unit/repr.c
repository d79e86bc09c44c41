/* Joins, encodes and decodes reprs, with no tracer. */
#include "runtime/results/repr/decode.h"
#include "runtime/results/repr/encode.h"
#include "tests/unit/tap.h"

#include <inttypes.h>
#include <lauxlib.h>
#include <time.h>

static struct arena *arena;
static struct reprs reprs;
static lua_State *L;

enum { SYMBOL_ID = 7, DAY = 86400 };

static const struct kl_stack *find_stack(void *context, uint64_t id, unsigned depth,
                                         enum kl_stack_mode mode, bool *is_symbol)
{
    (void)context;
    static const struct kl_frame frames[] = { { .symbol = "inner" }, { .symbol = "outer" } };
    struct kl_stack stack = { .frames = frames, .depth = depth ? depth : 2, .mode = mode };
    *is_symbol = id == SYMBOL_ID;
    return arena_copy(arena, &stack, sizeof stack);
}

static struct kl_frame find_frame(void *context, uint64_t address)
{
    (void)context;
    return (struct kl_frame){ .addr = address, .symbol = address == 16 ? "schedule" : NULL };
}

static int64_t find_boot_time(void *context)
{
    (void)context;
    return INT64_C(1000000000) * DAY;
}

static const char *find_errno(void *context, struct arena *texts, int number)
{
    (void)context;
    return arena_printf(texts, "errno %d", number);
}

static const struct decoder decoder = { .stack = find_stack,
                                        .kernel_frame = find_frame,
                                        .boot_time = find_boot_time,
                                        .errno_text = find_errno };

static const char *show(struct kl_value value)
{
    struct text group = { .arena = arena };
    switch (value.kind) {
    case KL_VALUE_NIL:
        return "nil";
    case KL_VALUE_BOOLEAN:
        return value.integer ? "true" : "false";
    case KL_VALUE_SIGNED:
        return arena_printf(arena, "%" PRId64, value.integer);
    case KL_VALUE_UNSIGNED:
        return arena_printf(arena, "%" PRIu64, (uint64_t)value.integer);
    case KL_VALUE_ADDRESS:
        return arena_printf(arena, "0x%" PRIx64, (uint64_t)value.integer);
    case KL_VALUE_STRING:
        return arena_printf(arena, "%s%s", value.string.bytes, value.string.cut ? ".." : "");
    case KL_VALUE_STACK:
        return arena_printf(arena, "%zu frames, mode %d", (size_t)value.stack->depth,
                            value.stack->mode);
    default:
        for (size_t i = 0; i < value.group.count; i++) {
            if (value.group.names)
                text_printf(&group, "%s=", value.group.names[i]);
            text_printf(&group, "%s;", show(value.group.items[i]));
        }
        return text_string(&group);
    }
}

static const char *decoded(const struct repr *repr, const void *bytes)
{
    return show(decode_value(&decoder, arena, repr, bytes));
}

static void check(const char *name, bool holds)
{
    tap_equal(name, holds ? "holds" : "fails", "holds");
}

static const struct repr *join(const struct repr *a, const struct repr *b)
{
    return repr_join(&reprs, a, b, NULL);
}

static void push(const char *expression)
{
    lua_settop(L, 0);
    if (luaL_dostring(L, arena_printf(arena, "return %s", expression)))
        abort();
}

static const struct repr *repr_of(const char *expression)
{
    push(expression);
    return repr_of_example(L, &reprs, DEEPEST_TABLE);
}

/* What an integer of `own` prints as, once it is stored as `held`. */
static const char *stored_as(const struct repr *held, const struct repr *own, int64_t number)
{
    return decoded(held, (int64_t[]){ number, own->style_tag });
}

static void test_integer_joins(void)
{
    const struct {
        const struct repr *repr;
        int64_t number;
        const char *text;
    } samples[] = {
        { repr_of_number(16), 16, "16" },
        { repr_of_number(-1), -1, "-1" },
        { repr_integer(STYLE_UNSIGNED), -1, "18446744073709551615" },
        { repr_integer(STYLE_HEX), 16, "0x10" },
        { repr_integer(STYLE_KSYM), 16, "schedule" },
        { repr_integer(STYLE_ERRNO), 2, "errno 2" },
        { repr_time(&reprs, "%d %S.%f"), 1500000000, "02 01.500000" },
        { repr_time(&reprs, "%Y"), 0, "1970" },
    };
    const size_t count = ARRAY_LENGTH(samples);
    struct text wrong = { .arena = arena };
    bool commutes = true, absorbs = true;
    for (size_t i = 0; i < count * count * count; i++) {
        size_t own = i % count;
        const struct repr *a = samples[own].repr, *b = samples[i / count % count].repr;
        const struct repr *all = join(join(a, b), samples[i / count / count].repr);
        const char *text = stored_as(all, a, samples[own].number);
        if (!same_string(text, samples[own].text))
            text_printf(&wrong, "%s for %s\n", text, samples[own].text);
        commutes = commutes && join(a, b) == join(b, a);
        absorbs = absorbs && join(all, a) == all;
    }
    tap_equal("each integer prints as itself in any join of three", text_string(&wrong), "");
    check("a join does not depend on its order", commutes);
    check("joining again changes nothing, so the compiler's rounds end", absorbs);

    const struct repr *hex = repr_integer(STYLE_HEX), *u64 = repr_integer(STYLE_UNSIGNED);
    const struct repr *errno_text = repr_integer(STYLE_ERRNO);
    check("a natural number needs no tag beside an unsigned one",
          join(repr_of_number(5), u64) == u64);
    check("nor does 0 beside an address", join(repr_of_number(0), hex) == hex);
    tap_equal("0 is not an errno",
              stored_as(join(repr_of_number(0), errno_text), repr_of_number(0), 0), "0");
    check("an open style takes the other",
          join(repr_without_style(&reprs, hex), errno_text) == errno_text);
}

static void test_other_joins(void)
{
    const struct repr *names = repr_stack(&reprs, KL_STACK_NAMES, 0),
                      *raw = repr_stack(&reprs, KL_STACK_RAW, 0);
    check("equal reprs are one object",
          repr_of("{ b = 'x', a = 1, 2 }") == repr_of("{ 3, a = 4, b = 'y' }"));
    check("strings take the larger size",
          join(repr_string(&reprs, 8), repr_string(&reprs, 24))->size == 24);
    check("a string and bytes do not join",
          !join(repr_string(&reprs, 16), repr_bytes(&reprs, STYLE_BUFFER, 16)));
    check("nor two kinds of address",
          !join(repr_bytes(&reprs, STYLE_IP, 16), repr_bytes(&reprs, STYLE_MAC, 16)));
    check("nor stacks of two modes", !join(names, raw));
    check("nor stacks of two depths", !join(names, repr_stack(&reprs, KL_STACK_NAMES, 3)));
    check("a stack that is only looked up joins any mode",
          join(repr_without_style(&reprs, names), raw) == raw);
    check("tables join field by field",
          join(repr_of("{ a = 1, b = 'long enough' }"), repr_of("{ a = -1, b = '' }")) ==
              repr_of("{ a = -1, b = 'long enough' }"));
    check("tables with other fields do not join",
          !join(repr_of("{ a = 1 }"), repr_of("{ b = 1 }")));
    check("nil joins a value that may be nil",
          join(repr_optional(&reprs, NULL), repr_optional(&reprs, raw)) ==
              repr_optional(&reprs, raw));

    struct repr_conflict conflict;
    const char *found = "they joined";
    if (!repr_join(&reprs, repr_of("{ a = 1, t = { n = 1 } }"),
                   repr_of("{ a = 1, t = { n = 'x' } }"), &conflict))
        found = arena_printf(arena, "%s: %s, %s", conflict.field->name,
                             repr_type_name(conflict.first), repr_type_name(conflict.second));
    tap_equal("a failed join names the innermost field", found, "n: an integer, a string");
}

/* The value after encoding and decoding, or why it cannot be encoded. */
static const char *round_trip(const struct repr *repr, const char *expression)
{
    uint8_t *bytes = arena_array(arena, uint8_t, repr->size);
    push(expression);
    const char *problem = encode_value(L, repr, bytes);
    return problem ? problem : decoded(repr, bytes);
}

static void test_encoding(void)
{
    const char *table = "{ n = -3, s = 'text', t = { true, false } }";
    const struct repr *hex = repr_integer(STYLE_HEX);
    tap_equal("a table comes back", round_trip(repr_of(table), table),
              "n=-3;s=text;t=true;false;;");
    tap_equal("an integer takes the one style of its place", round_trip(hex, "255"), "0xff");
    tap_equal("and is plain in a mixed place", round_trip(join(hex, repr_of("-1")), "255"), "255");
    tap_equal("a fraction is refused", round_trip(hex, "0.5"),
              "a value of another type than its handlers use");
    tap_equal("a string needs room for its terminator",
              round_trip(repr_string(&reprs, 8), "'12345678'"),
              "a string that is longer than its handlers use, or holds a zero byte");
    tap_equal("an extra field is refused", round_trip(repr_of("{ a = 1 }"), "{ a = 1, b = 2 }"),
              "a table with other fields than its handlers use");
    tap_equal("a label is refused", round_trip(repr_integer(STYLE_KSYM), "1"),
              "a stack, or a value that only says how to print");
}

static const char *decoded_bytes(enum repr_style style, uint64_t header, const char *data)
{
    uint64_t words[] = { header, 0 };
    memcpy(&words[1], data, header / 2);
    return decoded(repr_bytes(&reprs, style, sizeof words), words);
}

static void note_id(void *ids, uint64_t id)
{
    text_printf(ids, "%" PRIu64 ";", id);
}

static void test_decoding(void)
{
    const struct repr *stack = repr_stack(&reprs, KL_STACK_PERF, 1),
                      *maybe = repr_optional(&reprs, stack);
    tap_equal("a cut string", decoded(repr_string(&reprs, 8), "abc\0\1\0\0"), "abc..");
    tap_equal("cut bytes", decoded_bytes(STYLE_BUFFER, 2 * 2 + 1, "ab"), "ab..");
    tap_equal("an IP address", decoded_bytes(STYLE_IP, 8, "\12\0\0\1"), "10.0.0.1");
    tap_equal("an Ethernet address", decoded_bytes(STYLE_MAC, 12, "\1\2\3\4\5\377"),
              "01:02:03:04:05:FF");
    tap_equal("an address without a symbol", stored_as(repr_integer(STYLE_KSYM), stack, 17),
              "0x11");
    tap_equal("a stack has its depth and mode", decoded(maybe, (uint64_t[]){ TAG_PAYLOAD, 1 }),
              "1 frames, mode 1");
    tap_equal("usym's stack is its name", decoded(stack, (uint64_t[]){ SYMBOL_ID }), "inner");
    tap_equal("an absent value", decoded(maybe, (uint64_t[]){ TAG_NIL, 1 }), "nil");

    struct repr_field fields[] = {
        { "a", 0, repr_string(&reprs, 16) }, { "b", 0, maybe }, { "c", 0, maybe }, { "d", 0, stack }
    };
    const uint64_t words[] = { 1, 2, TAG_NIL, 3, TAG_PAYLOAD, 4, 5 };
    struct text ids = { .arena = arena };
    repr_each_stack_id(repr_table(&reprs, fields, ARRAY_LENGTH(fields)), (const uint8_t *)words,
                       note_id, &ids);
    tap_equal("the stack ids that are present are visited", text_string(&ids), "4;5;");
}

static void test_keys(void)
{
    const struct repr *mixed = join(repr_integer(STYLE_HEX), repr_of("-1"));
    struct map map = { .key_length = 3,
                       .key = { mixed, repr_string(&reprs, 8), mixed },
                       .value = repr_of("1") };
    uint64_t key[3] = { 0 }, rows[2][3] = { { 0 } };
    struct kl_value parts[3];
    check("a key's style tags are in its row",
          map_key_size(&map) == sizeof key && map_row_size(&map) == sizeof rows[0]);
    push("{ 16, 'a', 17 }");
    check("a key is encoded", !encode_key(L, 1, &map, (uint8_t *)key));
    encode_key_styles(&map, "--x", (uint8_t *)rows[1]);
    decode_key(&decoder, arena, &map, (const uint8_t *)key, (const uint8_t *)rows, 2, parts);
    tap_equal("each part prints as the CPU that saw it says",
              show((struct kl_value){ .kind = KL_VALUE_LIST, .group = { parts, NULL, 3 } }),
              "16;a;0x11;");
}

static void run_tests(struct arena *given)
{
    arena = reprs.interned.arena = given;
    L = luaL_newstate();
    setenv("TZ", "UTC", 1);
    tzset();
    test_integer_joins();
    test_other_joins();
    test_encoding();
    test_decoding();
    test_keys();
    lua_close(L);
}

int main(void)
{
    return tap_run(run_tests);
}
