/* Lists the probes that match a pattern. */
#include "runtime/source/source.h"
#include "runtime/types/ctype.h"

#include <stdlib.h>

void describe_fields(const struct record *record, struct text *lines)
{
    vec_each (field, &record->fields)
        text_printf(lines, "    %s\n", field->declaration);
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct attach_point *)left)->name,
                  ((const struct attach_point *)right)->name);
}

static bool names_type(const char *pattern)
{
    return starts_with(pattern, "struct ") || starts_with(pattern, "union ") ||
           starts_with(pattern, "enum ");
}

static int list_type(struct source *source, const char *spelling, bool is_verbose,
                     struct text *lines, struct kl_error *error)
{
    const struct ctype *type = ctype_parse(source->types, spelling, error);
    if (!type || !(type = ctype_read_whole(source->types, type, error)))
        return -1;
    if (is_verbose)
        ctype_write_declaration(type, lines);
    else
        text_printf(lines, "%s\n", type->spelling);
    return 0;
}

int source_list(struct source *source, const char *pattern, bool is_verbose, struct text *lines,
                struct kl_error *error)
{
    attach_point_list points = { 0 };
    if (names_type(pattern))
        return list_type(source, pattern, is_verbose, lines, error);
    if (source->points->list(source, pattern, &points, error))
        return -1;

    if (points.count)
        qsort(points.items, points.count, sizeof *points.items, by_name);
    vec_each (point, &points) {
        if (point > points.items && same_string(point[-1].name, point->name))
            continue;
        text_printf(lines, "%s\n", point->name);
        if (is_verbose && point->trigger == ON_EVENT)
            source->points->describe(source, point, lines);
    }
    return 0;
}
