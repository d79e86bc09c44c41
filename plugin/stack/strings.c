/* The symbolizer keeps one copy of each name. */
#include "plugin/stack/internal.h"

const char *symbolizer_string(struct symbolizer *symbolizer, const char *string)
{
    return table_intern(&symbolizer->strings, string);
}
