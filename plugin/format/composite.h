/* A struct or an array travels through keys, Lua and recordings as one string:
 *
 *     { .pid = 9, .comm = "ls", .ids = [1,2], .next = 0x0, .state = TCP_LISTEN }
 *
 * A name or a word has only letters, digits and `_:|+-.?`. A string has the text format's escapes,
 * and \x22 for a quote. */
#ifndef FORMAT_COMPOSITE_H
#define FORMAT_COMPOSITE_H

#include "runtime/base/text.h"

#include <kprobe-lua/result.h>

#include <stdio.h>

void composite_add_word(struct text *composite, const char *word);
/* A number, a boolean, a string or another composite. */
void composite_add_value(struct text *composite, const struct kl_value *value);
/* `.name = `, after a comma unless it is the first. */
void composite_add_name(struct text *composite, const char *name);
struct kl_value composite_finish(const struct text *composite);

enum composite_part { COMPOSITE_PUNCTUATION, COMPOSITE_NAME, COMPOSITE_WORD, COMPOSITE_STRING };

/* Gets `{`, `}`, `[`, `]` and `,` without blanks, a name without its dot, and a string without its
 * quotes. */
typedef void composite_visitor(FILE *out, enum composite_part part, const char *bytes,
                               size_t length);

/* False, having visited nothing, unless the value is a well-formed composite. */
bool composite_visit(FILE *out, const struct kl_value *value, composite_visitor *visit);

#endif
