/* Output formats, on values that a live test cannot easily produce. */
#include "plugin/registry.h"
#include "plugin/stack/internal.h"
#include "tests/unit/tap.h"

#include <math.h>

static const char *written(struct arena *arena, const char *format, struct kl_value value)
{
    enum { ROOM = 1024 };
    char *text = arena_array(arena, char, ROOM);
    FILE *out = fmemopen(text, ROOM - 1, "w");
    registry_format(format)->write_table(
        out,
        &(struct kl_table){ "", 0, &(struct kl_row){ .value = value }, 1, .is_comparison = false });
    fclose(out);

    bool is_text = same_string(format, "text");
    text[strlen(text) - strlen(is_text ? "\n\n" : "}]}\n")] = '\0';
    return is_text ? text + strlen("@: ") : strstr(text, "\"value\":") + strlen("\"value\":");
}

#define STRING(literal, is_cut)                                                                    \
    {                                                                                              \
        .kind = KL_VALUE_STRING, .string = { literal, sizeof(literal) - 1, is_cut }                \
    }
static const struct symbolizer symbolizer;
#define STACK(...)                                                                                 \
    {                                                                                              \
        .kind = KL_VALUE_STACK,                                                                    \
        .stack =                                                                                   \
            &(&(struct owned_stack){ .stack = { __VA_ARGS__ }, .symbolizer = &symbolizer })->stack \
    }

static void tests(struct arena *arena)
{
    const struct kl_frame frames[] = {
        { .addr = 0x1010, .symbol = "probe", .module = "driver", .offset = 16 }, { .addr = 0x2000 }
    };
    const struct kl_value pair[] = { STRING("a, b", false),
                                     { .kind = KL_VALUE_FLOAT, .number = 0.1 } };
    const struct {
        const char *title;
        struct kl_value value;
        const char *text, *json;
    } cases[] = {
        { "control characters", STRING("\"\n\033[2J", false), "\"\\n\\x1b[2J",
          "\"\\\"\\n\\u001b[2J\"" },
        { "UTF-8", STRING("caf\xc3\xa9", false), "caf\xc3\xa9", "\"caf\xc3\xa9\"" },
        { "a terminal control in UTF-8", STRING("\xc2\x9b", false), "\\xc2\\x9b", "\"\\u009b\"" },
        { "a stray byte", STRING("\xff", false), "\\xff", "\"\\\\xff\"" },
        { "text that looks like a stray byte", STRING("\\xff", false), "\\\\xff",
          "\"\\\\x5cxff\"" },
        { "a surrogate", STRING("\xed\xa0\x80", false), "\\xed\\xa0\\x80",
          "\"\\\\xed\\\\xa0\\\\x80\"" },
        { "a cut string", STRING("ab", true), "ab\\...", "\"ab\\\\...\"" },
        { "2^53",
          { .kind = KL_VALUE_SIGNED, .integer = INT64_C(1) << 53 },
          "9007199254740992",
          "9007199254740992" },
        { "beyond -2^53",
          { .kind = KL_VALUE_SIGNED, .integer = -(INT64_C(1) << 53) - 1 },
          "-9007199254740993",
          "\"-9007199254740993\"" },
        { "the largest unsigned",
          { .kind = KL_VALUE_UNSIGNED, .integer = -1 },
          "18446744073709551615",
          "\"18446744073709551615\"" },
        { "infinity", { .kind = KL_VALUE_FLOAT, .number = INFINITY }, "inf", "null" },
        { "a separator in a list",
          { .kind = KL_VALUE_LIST, .group = { pair, NULL, 2 } },
          "(a\\x2c b, 0.1)",
          "[\"a, b\",0.1]" },
        { "a cut stack with a module", STACK(.frames = frames, .depth = 2, .truncated = true),
          "\n    probe+16 [driver]\n    0x2000\n    <truncated>\n",
          "{\"stack\":[{\"addr\":\"0x1010\",\"symbol\":\"probe\",\"offset\":16,\"module\":"
          "\"driver\"},{\"addr\":\"0x2000\"}],\"truncated\":true}" },
        { "a failed stack", STACK(.error = "EFAULT", .reason = "why"), "\n    <no stack: why>\n",
          "{\"stack\":[],\"error\":\"EFAULT\"}" },
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        tap_equal(arena_printf(arena, "%s as text", cases[i].title),
                  written(arena, "text", cases[i].value), cases[i].text);
        tap_equal(arena_printf(arena, "%s as JSON", cases[i].title),
                  written(arena, "json", cases[i].value), cases[i].json);
    }
}

int main(void)
{
    return tap_run(tests);
}
