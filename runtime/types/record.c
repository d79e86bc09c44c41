#include "runtime/types/record.h"

#include "runtime/base/suggest.h"
#include "runtime/base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

/* Every system call argument claims to be an unsigned word, so its C type has to say what it is. */
static void narrow_by_type(struct field *field, const char *type)
{
    static const char *const signed_word[] = { "long",  "off_t", "loff_t",    "ssize_t",
                                               "__s64", "s64",   "long long", NULL };
    static const char *const signed_32[] = { "int",       "__s32",        "s32",     "pid_t",
                                             "clockid_t", "key_t",        "timer_t", "mqd_t",
                                             "rwf_t",     "key_serial_t", NULL };
    static const char *const unsigned_32[] = { "unsigned", "unsigned int", "u32",
                                               "__u32",    "uint32_t",     "uid_t",
                                               "gid_t",    "qid_t",        NULL };
    static const char *const unsigned_16[] = { "umode_t", "unsigned short", "old_uid_t",
                                               "old_gid_t", NULL };
    if (starts_with(type, "const "))
        type += strlen("const ");

    field->is_signed = is_listed(type, signed_word) || is_listed(type, signed_32);
    if (is_listed(type, signed_32) || is_listed(type, unsigned_32) || starts_with(type, "enum "))
        field->width = 4;
    else if (is_listed(type, unsigned_16))
        field->width = 2;
    else if (same_string(type, "unsigned char"))
        field->width = 1;
    if (field->width > field->size)
        field->width = field->size;
}

static bool is_integer_size(unsigned size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

static enum field_kind classify(struct field *field, char *type, const char *bounds)
{
    field->place = FIELD_IN_PLACE;
    if (starts_with(type, "__data_loc "))
        field->place = FIELD_DATA_LOC;
    else if (starts_with(type, "__rel_loc "))
        field->place = FIELD_REL_LOC;
    if (field->place != FIELD_IN_PLACE) {
        if (!ends_with(type, "[]") || field->size != 4 || field->offset % 4)
            return FIELD_OPAQUE;
        type[strlen(type) - 2] = '\0';
        field->type = type = strchr(type, ' ') + 1;
        bounds = "]";
    }
    if (!field->size)
        return FIELD_OPAQUE;
    if (bounds && (same_string(type, "char") || same_string(type, "const char")))
        return FIELD_STRING;
    if (bounds) {
        char *end;
        unsigned long count = strtoul(bounds, &end, 10);
        if (!count || *end != ']')
            return FIELD_ARRAY;
        if (field->size % count)
            return FIELD_OPAQUE;
        field->count = (unsigned)count;
        field->size = field->width = field->size / field->count;
    }
    if (!is_integer_size(field->size) || field->offset % field->size)
        return FIELD_OPAQUE;
    if (bounds)
        return FIELD_ARRAY;
    return strchr(type, '*') ? FIELD_POINTER : FIELD_INTEGER;
}

static bool read_attribute(const char *line, const char *name, unsigned *value)
{
    const char *at = strstr(line, name);
    if (!at || !isdigit((unsigned char)at[strlen(name)]))
        return false;
    unsigned long number = strtoul(at + strlen(name), NULL, 10);
    *value = (unsigned)number;
    return number <= 0xffff;
}

/* The line reads `TYPE NAME[N]; offset:8; size:4; signed:1;`, and is cut up in place. */
static bool parse_field(struct arena *arena, char *line, bool is_syscall, struct field *field)
{
    char *end = strchr(line, ';');
    unsigned is_signed = 0;
    if (!end || end == line || !read_attribute(end, "offset:", &field->offset) ||
        !read_attribute(end, "size:", &field->size))
        return false;
    read_attribute(end, "signed:", &is_signed);
    *end = '\0';
    field->declaration = arena_strdup(arena, line);
    field->is_signed = is_signed;
    field->width = field->size;

    char *bounds = end[-1] == ']' ? strrchr(line, '[') : NULL;
    if (bounds) {
        end = bounds++;
        *end = '\0';
    }
    char *name = end;
    while (name > line && (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
        name--;
    if (name == end || name == line)
        return false;
    field->name = arena_strdup(arena, name);
    while (name > line && name[-1] == ' ')
        name--;
    *name = '\0';

    field->type = line;
    field->kind = classify(field, line, bounds);
    field->is_user_pointer = is_syscall && field->kind == FIELD_POINTER;
    if (is_syscall && field->kind == FIELD_INTEGER)
        narrow_by_type(field, line);
    return true;
}

int record_parse(struct arena *arena, const char *format, bool is_syscall, struct record *record,
                 struct kl_error *error)
{
    *record = (struct record){ 0 };
    char *rest = arena_strdup(arena, format);
    const char *print_format = strstr(format, "\nprint fmt: ");
    if (print_format)
        record->print_format = arena_strdup(arena, print_format + strlen("\nprint fmt: "));
    for (char *line; (line = strsep(&rest, "\n")) && !starts_with(line, "print fmt:");) {
        line += strspn(line, " \t");
        struct field field = { 0 };
        if (starts_with(line, "ID: "))
            read_attribute(line, "ID: ", &record->id);
        if (!starts_with(line, "field:"))
            continue;
        if (!parse_field(arena, line + strlen("field:"), is_syscall, &field))
            return error_refused(error, "cannot understand `%s` in the tracepoint's format", line);
        /* The kernel overwrites the common header before a BPF program sees the record. */
        if (!starts_with(field.name, "common_"))
            vec_push(arena, &record->fields, field);
    }
    return record->id ? 0 : error_refused(error, "the tracepoint's format has no ID");
}

const struct field *record_field(const struct record *record, const char *probe, const char *name,
                                 struct location where, struct kl_error *error)
{
    struct suggestion nearest = { .wanted = name };
    char all[400] = "";
    vec_each (field, &record->fields) {
        if (same_string(field->name, name))
            return field;
        suggestion_offer(&nearest, field->name);
        size_t used = strlen(all);
        snprintf(all + used, sizeof all - used, "%s%s", used ? ", " : "", field->name);
    }
    error_usage(error, where, "%s has no argument `%s`", probe, name);
    if (nearest.best)
        error_hint(error, "did you mean `%s`?", nearest.best);
    else if (*all)
        error_hint(error, "it has %s", all);
    return NULL;
}
