/* What the built-in formats know beyond struct kl_document, which cannot grow. */
#ifndef FORMAT_DOCUMENT_H
#define FORMAT_DOCUMENT_H

#include <kprobe-lua/result.h>
#include <stdio.h>

/* What is not known is NULL or 0. */
struct run_facts {
    const char *command, *host;
    uint64_t date_ns; /* of its start, since 1970 */
    uint64_t duration_ns;
    uint64_t period_ns; /* between two samples */
};

/* Every document that a format gets is the first member of one of these. */
struct whole_document {
    struct kl_document base;
    struct run_facts run;
    uint64_t top; /* 0 for the default */
    bool sorts_by_key, is_normalized;
    FILE *spans; /* Chrome's trace events, each with a comma after it; or NULL */
};

/* The kind of a table that has the prints of a histogram. Its key is their millisecond, and the
 * text of the row's own key. */
#define SERIES_KIND "series"

#endif
