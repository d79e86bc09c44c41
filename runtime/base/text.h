/* A growing string in an arena, and small string tests. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "runtime/base/arena.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct text {
    struct arena *arena;
    char *bytes; /* NULL until something is appended, then always terminated */
    size_t length, capacity;
};

void text_append(struct text *text, const char *bytes, size_t length);
void text_add(struct text *text, const char *string);
void text_printf(struct text *text, const char *format, ...) PRINTF_LIKE(2);
void text_vprintf(struct text *text, const char *format, va_list args)
    __attribute__((format(printf, 2, 0)));
/* Appends a whole file. Returns 0 or an errno, which is EFBIG past `limit` bytes. */
int text_read_file(struct text *text, int directory, const char *path, size_t limit);
int text_read_descriptor(struct text *text, int fd, size_t limit);

static inline const char *text_string(const struct text *text)
{
    return text->bytes ? text->bytes : "";
}

static inline bool same_string(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *string, const char *suffix)
{
    size_t length = strlen(string), tail = strlen(suffix);
    return length >= tail && same_string(string + length - tail, suffix);
}

static inline size_t byte_order_mark_length(const char *text)
{
    return starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
}

static inline bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static inline bool has_wildcard(const char *pattern)
{
    return strpbrk(pattern, "*?[") != NULL;
}

/* Two digits for each byte, and a terminator. */
char *spell_hex(char *to, const void *bytes, size_t count);
/* "1 event", or "2 events". */
const char *count_with_noun(struct arena *arena, uint64_t count, const char *noun);
/* For a path or a name that is another user's to choose, and must not reach a terminal as it is. */
const char *text_printable(struct arena *arena, const char *string);
const char *base_name(const char *path);
/* Either may be NULL. */
bool same_or_both_null(const char *a, const char *b);
/* The list ends in NULL, or is NULL. */
bool is_listed(const char *string, const char *const *list);

#endif
