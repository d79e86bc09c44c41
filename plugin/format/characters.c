/* How characters and numbers are written in every format. */
#include "plugin/format/format.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Of a character of several bytes, from its first; 0 if no character starts so. */
static size_t sequence_length(unsigned char lead)
{
    if (lead < 0xc0 || lead >= 0xf8)
        return 0;
    if (lead < 0xe0)
        return 2;
    return lead < 0xf0 ? 3 : 4;
}

size_t format_decode_utf8(const char *bytes, size_t length, uint32_t *character)
{
    static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    unsigned char lead = (unsigned char)bytes[0];
    *character = lead;
    if (lead < 0x80)
        return 1;

    size_t size = sequence_length(lead);
    if (!size || size > length)
        return 0;
    uint32_t code = lead & (0x7fu >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    if (code < smallest[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return 0;
    *character = code;
    return size;
}

bool format_is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

void format_write_spaces(FILE *out, long count)
{
    for (; count > 0; count--)
        putc_unlocked(' ', out);
}

void format_write_integer(FILE *out, uint64_t number, bool is_signed, int width)
{
    char backwards[21];
    int length = 0;
    bool is_negative = is_signed && (int64_t)number < 0;
    for (number = is_negative ? 0 - number : number; number || !length; number /= 10)
        backwards[length++] = (char)('0' + number % 10);
    if (is_negative)
        backwards[length++] = '-';
    format_write_spaces(out, width - length);
    for (int i = length; i--;)
        putc_unlocked(backwards[i], out);
    format_write_spaces(out, -width - length);
}

void format_write_float(FILE *out, double number)
{
    char digits[40];
    for (int precision = 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, number);
        if (strtod(digits, NULL) == number)
            break;
    }
    /* A script can call os.setlocale. */
    char *comma = strchr(digits, ',');
    if (comma)
        *comma = '.';
    fputs(digits, out);
}

void format_write_date(FILE *out, uint64_t time_ns)
{
    struct tm parts = { 0 };
    char text[32];
    gmtime_r(&(time_t){ (time_t)(time_ns / 1000000000) }, &parts);
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &parts);
    fprintf(out, "%s.%03uZ", text, (unsigned)(time_ns / 1000000 % 1000));
}
