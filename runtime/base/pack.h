#ifndef BASE_PACK_H
#define BASE_PACK_H

#include <stdio.h>

/* Writes the bytes in gzip, or as they are where there is no zlib. Gives -1 if memory ran out. */
int pack_gzip(FILE *out, const char *bytes, size_t length);

#endif
