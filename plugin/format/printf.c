#include "plugin/format/printf.h"

#include "plugin/format/format.h"

#include <stdlib.h>
#include <string.h>

enum { WIDEST = 9999, STAR = -2 };

static const char *read_number(const char *at, int *number)
{
    if (*at == '*') {
        *number = STAR;
        return at + 1;
    }
    for (*number = 0; *at >= '0' && *at <= '9' && *number <= WIDEST; at++)
        *number = *number * 10 + *at - '0';
    return at;
}

struct printf_conversion printf_next(const char *format)
{
    struct printf_conversion next = { .start = strchr(format, '%'), .precision = -1, .size = 8 };
    while (next.start && next.start[1] == '%')
        next.start = strchr(next.start + 2, '%');
    if (!next.start)
        return next;

    const char *at = next.start + 1;
    /* The format is read again for each message, so the usual conversions take a short cut. */
    if (*at == 'd' || *at == 's' || *at == 'u') {
        next.letter = *at;
        next.end = at + 1;
        return next;
    }
    for (size_t i = 0; i < sizeof next.flags - 1 && *at && strchr("-+ #0", *at); i++)
        next.flags[i] = *at++;
    at = read_number(at, &next.width);
    if (*at == '.')
        at = read_number(at + 1, &next.precision);
    next.stars = (next.width == STAR) + (next.precision == STAR);
    if (at[0] == 'h')
        next.size = at[1] == 'h' ? 1 : 2;
    next.is_long = strspn(at, "lzjtL") > 0;
    at += strspn(at, "hlzjtL");
    if (*at && strchr("diuxXocsprfFeEgG", *at) && next.width <= WIDEST && next.precision <= WIDEST)
        next.letter = *at;
    if (*at == 'r' && (at[1] == 'x' || at[1] == 'h'))
        next.variant = *++at;
    if (next.letter == 'p' && at[1] == 'S') {
        next.letter = 's';
        next.variant = *++at;
    }
    next.end = *at ? at + 1 : at;
    return next;
}

static bool takes_float(char letter)
{
    return strchr("fFeEgG", letter);
}

static bool is_integer(const struct kl_value *value)
{
    if (value->kind == KL_VALUE_FLOAT)
        return value->number > -0x1p63 && value->number < 0x1p63 &&
               value->number == (double)(int64_t)value->number;
    return value->kind == KL_VALUE_SIGNED || value->kind == KL_VALUE_UNSIGNED ||
           value->kind == KL_VALUE_ADDRESS;
}

const char *printf_check(const char *format, const struct kl_value *values, size_t count,
                         char problem[160])
{
    size_t used = 0;
    for (struct printf_conversion next; (next = printf_next(format)).start;
         format = next.end, used++) {
        int length = next.end - next.start > 20 ? 20 : (int)(next.end - next.start);
        for (int star = 0; star < next.stars; star++, used++) {
            if (used < count && !is_integer(&values[used])) {
                snprintf(problem, 160,
                         "the `*` in `%.*s` needs an integer as value %zu of printf\nit comes "
                         "before the value to print",
                         length, next.start, used + 1);
                return problem;
            }
        }
        enum kl_value_kind kind = used < count ? values[used].kind : KL_VALUE_SIGNED;
        bool is_whole = used >= count || is_integer(&values[used]);
        if (!next.letter)
            snprintf(
                problem, 160,
                "`%.*s` is no conversion of printf\nit has %%d %%u %%x %%o %%c %%s %%p %%r %%f, "
                "and %%%% for the sign itself",
                length, next.start);
        else if (next.letter == 'r' && used < count && kind != KL_VALUE_STRING)
            snprintf(problem, 160, "`%.*s` needs bytes as value %zu of printf\nbuf() reads them",
                     length, next.start, used + 1);
        else if (next.letter != 's' && next.letter != 'r' && !is_whole &&
                 !(takes_float(next.letter) && kind == KL_VALUE_FLOAT))
            snprintf(problem, 160, "`%.*s` needs %s as value %zu of printf\n%%s prints any value",
                     length, next.start, takes_float(next.letter) ? "a number" : "an integer",
                     used + 1);
        else
            continue;
        return problem;
    }
    if (used == count && count <= MOST_PRINTF_VALUES)
        return NULL;
    snprintf(problem, 160,
             "printf's format takes %zu value%s, and gets %zu\ngive one for each conversion, and "
             "at most %d",
             used, used == 1 ? "" : "s", count, MOST_PRINTF_VALUES);
    return problem;
}

static void write_literal(FILE *out, const char *from, const char *to)
{
    for (; from < to; from += *from == '%' ? strlen("%%") : 1)
        putc_unlocked(*from, out);
}

static void write_any(FILE *out, struct printf_conversion how, struct kl_value value,
                      enum format_escaping escaping)
{
    char *text = NULL;
    size_t length = 0;
    if (value.kind == KL_VALUE_STRING && how.precision >= 0 &&
        value.string.length >= (size_t)how.precision) {
        value.string.length = (size_t)how.precision;
        value.string.cut = false;
    }
    bool is_plain =
        value.kind == KL_VALUE_STRING && !value.string.cut &&
        format_plain_length(value.string.bytes, value.string.length) == value.string.length;
    FILE *measured = how.width && !is_plain ? open_memstream(&text, &length) : NULL;
    if (measured) {
        format_write_value(measured, &value, escaping);
        fclose(measured);
        free(text);
    }
    long spaces = how.width - (long)(is_plain ? value.string.length : length);
    bool is_left = how.width && strchr(how.flags, '-');
    format_write_spaces(out, is_left ? 0 : spaces);
    format_write_value(out, &value, escaping);
    format_write_spaces(out, is_left ? spaces : 0);
}

static void write_bytes(FILE *out, struct printf_conversion how, struct kl_value value)
{
    char *text = malloc(4 * value.string.length + 1), *end = text;
    for (size_t i = 0; text && i < value.string.length; i++) {
        unsigned char byte = (unsigned char)value.string.bytes[i];
        if (how.variant == 'h')
            end += sprintf(end, i ? " %02x" : "%02x", byte);
        else
            end += sprintf(end, how.variant || byte < ' ' || byte > '~' ? "\\x%02x" : "%c", byte);
    }
    value.string.bytes = text ? text : "";
    value.string.length = (size_t)(end - text);
    value.string.cut |= !text;
    write_any(out, how, value, ESCAPE_NOTHING);
    free(text);
}

static void write_number(FILE *out, struct printf_conversion how, const struct kl_value *value)
{
    bool is_signed = how.letter == 'd' || how.letter == 'i', is_left = how.flags[0] == '-';
    bool has_other_flags = how.flags[is_left ? 1 : 0] != '\0';
    if ((is_signed || how.letter == 'u') && !has_other_flags && how.precision < 0 &&
        how.size == 8 && value->kind != KL_VALUE_FLOAT) {
        format_write_integer(out, (uint64_t)value->integer, is_signed,
                             is_left ? -how.width : how.width);
        return;
    }
    char format[24] = "%";
    char *end = stpcpy(format + 1, how.flags);
    if (how.letter == 'p')
        end = stpcpy(end, "#");
    end = stpcpy(end, takes_float(how.letter) ? "*.*" : "*.*ll");
    end[0] = (char)(how.letter == 'p' ? 'x' : how.letter);
    end[1] = '\0';
    if (takes_float(how.letter)) {
        fprintf(out, format, how.width, how.precision,
                value->kind == KL_VALUE_FLOAT ? value->number : (double)value->integer);
        return;
    }
    unsigned unused = 64 - 8 * how.size;
    uint64_t raised =
        (uint64_t)(value->kind == KL_VALUE_FLOAT ? (int64_t)value->number : value->integer)
        << unused;
    fprintf(out, format, how.width, how.precision,
            is_signed ? (long long)raised >> unused : (long long)(raised >> unused));
}

static int clamped(const struct kl_value *value)
{
    int64_t number = value->kind == KL_VALUE_FLOAT ? (int64_t)value->number : value->integer;
    if (number < -WIDEST)
        return -WIDEST;
    return number > WIDEST ? WIDEST : (int)number;
}

/* As in C, a negative width aligns to the left, and a negative precision is none. */
static void fill_stars(struct printf_conversion *how, const struct kl_value *values)
{
    if (how->width == STAR)
        how->width = clamped(values++);
    if (how->precision == STAR)
        how->precision = clamped(values) < 0 ? -1 : clamped(values);
    if (how->width < 0) {
        how->width = -how->width;
        memmove(how->flags + 1, how->flags, sizeof how->flags - 2);
        how->flags[0] = '-';
    }
}

void printf_write(FILE *out, const char *format, const struct kl_value *values, uint32_t escaped,
                  uint32_t cleaned)
{
    for (struct printf_conversion next; (next = printf_next(format)).start;
         format = next.end, values++, escaped >>= 1, cleaned >>= 1) {
        if (next.stars) {
            fill_stars(&next, values);
            values += next.stars;
            escaped >>= next.stars;
            cleaned >>= next.stars;
        }
        enum format_escaping escaping = ESCAPE_NOTHING;
        if (escaped & 1)
            escaping = ESCAPE_ALL;
        else if (cleaned & 1)
            escaping = KEEP_LAYOUT;
        write_literal(out, format, next.start);
        if (next.letter == 'c') {
            char character =
                (char)(values->kind == KL_VALUE_FLOAT ? (int64_t)values->number : values->integer);
            write_any(out, next,
                      (struct kl_value){ KL_VALUE_STRING, .string = { &character, 1, false } },
                      escaping);
        } else if (next.letter == 's') {
            write_any(out, next, *values, escaping);
        } else if (next.letter == 'r') {
            write_bytes(out, next, *values);
        } else if (next.letter == 'p' && !values->integer) {
            write_any(out, next,
                      (struct kl_value){ KL_VALUE_STRING, .string = { "(nil)", 5, false } },
                      ESCAPE_NOTHING);
        } else {
            write_number(out, next, values);
        }
    }
    write_literal(out, format, format + strlen(format));
}
