#include "runtime/source/live/provider/user/arguments.h"

#include "plugin/arch/arch.h"
#include "plugin/symbols/lines.h"
#include "runtime/base/library.h"
#include "runtime/dwarf/reader.h"

static const struct user_probe *probe_of(const struct attach_point *point)
{
    return point->detail;
}

/* A point that is no group is its own only member. */
static struct attach_point *members_of(struct attach_point *point, size_t *count)
{
    *count = point->members ? point->member_count : 1;
    return point->members ? point->members : point;
}

/* NULL if the binary has no DWARF that can be used. */
static struct dw_reader *reader_of(struct providers *providers, struct binary *binary)
{
    struct kernel *kernel = providers->kernel;
    if (binary->reader || !kernel->arch || binary->elf.word_size != kernel->arch->word_size)
        return binary->reader;
    struct dw_program program = { binary_dwarf(providers, binary), &binary->elf, kernel->arch,
                                  .go_uses_registers =
                                      binary->elf.is_go && go_uses_registers(providers, binary) };
    binary->reader = dw_open(&program, &kernel->types);
    return binary->reader;
}

/* A uretprobe's breakpoints lie elsewhere than its function's start. */
static uint64_t address_in_function(const struct attach_point *point)
{
    return point->called ? point->called : point->address;
}

/* NULL if DWARF does not describe the function. */
static const struct record *record_of(struct providers *providers, const struct attach_point *point)
{
    const struct user_probe *probe = probe_of(point);
    struct dw_reader *reader = reader_of(providers, probe->binary);
    struct dw_site site = { .address = address_in_function(point),
                            .is_go_entry = point->is_in_go && point->is_user_entry,
                            .is_return = point->is_return,
                            .inlined_die = probe->inlined_die,
                            .source_file = probe->source_file,
                            .source_line = probe->source_line };
    return reader ? dw_record_at(reader, &site) : NULL;
}

static int lacks_dwarf(struct providers *providers, const struct attach_point *point,
                       struct kl_error *error)
{
    struct binary *binary = probe_of(point)->binary;
    if (breakpoint_check_convention(providers, point, error))
        return -1;
    if ((binary->elf.has_lines || binary->debug.separate.has_lines) && lines_check(error))
        return library_missing(error, "`args` in a program", "libdw");
    if (!binary->reader)
        return point_lacks(point, "named arguments",
                           "its file has no DWARF: build it with -g, install its debug file, or "
                           "read arg0, arg1 and so on",
                           error);
    return point_lacks(point, "named arguments",
                       "its file's DWARF does not describe this code: build it with -g and "
                       "without -gsplit-dwarf, or read arg0, arg1 and so on",
                       error);
}

static int provide_records(struct providers *providers, struct attach_point *point,
                           struct kl_error *error)
{
    size_t count;
    struct attach_point *members = members_of(point, &count);
    for (size_t i = 0; i < count; i++)
        if (!members[i].record && !(members[i].record = record_of(providers, &members[i])))
            return lacks_dwarf(providers, &members[i], error);
    point->record = members->record;
    return 0;
}

/* The types of the file that an attach point is in. */
struct program_scope {
    struct type_scope scope;
    struct providers *providers;
    struct binary *binary;
    VEC(uint64_t) addresses;
};

static int find_type(struct type_scope *scope, const char *name, const struct ctype **type,
                     struct kl_error *error)
{
    struct program_scope *own = (struct program_scope *)scope;
    struct dw_reader *reader = reader_of(own->providers, own->binary);
    *type = NULL;
    if (!reader)
        return 0;
    return dw_find_type(reader, own->addresses.items, own->addresses.count, name, type, error);
}

static bool find_constant(struct type_scope *scope, const char *name, int64_t *value)
{
    struct program_scope *own = (struct program_scope *)scope;
    struct dw_reader *reader = reader_of(own->providers, own->binary);
    return reader &&
           dw_find_constant(reader, own->addresses.items, own->addresses.count, name, value);
}

static int find_symbol(struct type_scope *scope, const char *name, struct program_symbol *found,
                       struct kl_error *error)
{
    const struct elf_file *elf = &((struct program_scope *)scope)->binary->elf;
    GElf_Ehdr header;
    vec_each (symbol, &elf->symbols) {
        if (!same_string(symbol->name, name) || !gelf_getehdr(elf->elf, &header))
            continue;
        *found = (struct program_symbol){ symbol->address, symbol->size, header.e_type != ET_EXEC };
        return 0;
    }
    error_usage(error, NOWHERE, "%s has no symbol `%s`", elf->path, name);
    return error_hint(error, "`nm` and `nm -D` list those that it has");
}

static struct type_scope *scope_of(struct providers *providers, struct attach_point *point)
{
    size_t count;
    const struct attach_point *members = members_of(point, &count);
    struct program_scope *own = arena_new(providers->arena, struct program_scope);
    own->scope = (struct type_scope){ .find_type = find_type,
                                      .find_constant = find_constant,
                                      .find_symbol = find_symbol };
    own->providers = providers;
    own->binary = probe_of(point)->binary;
    for (size_t i = 0; i < count; i++)
        if (probe_of(&members[i])->binary == own->binary)
            vec_push(providers->arena, &own->addresses, address_in_function(&members[i]));
    return &own->scope;
}

int arguments_provide(struct providers *providers, struct attach_point *point, enum point_need need,
                      struct kl_error *error)
{
    if (need == NEED_PROGRAM_TYPES && !point->scope)
        point->scope = scope_of(providers, point);
    if (need == NEED_RECORD && !point->record && !probe_of(point)->marker)
        return provide_records(providers, point, error);
    return 0;
}

void arguments_describe(struct providers *providers, struct attach_point *point, struct text *lines)
{
    const struct record *record = record_of(providers, point);
    if (record && !point->is_return)
        describe_fields(record, lines);
    if (record && record->result)
        text_printf(lines, "    %s\n", record->result->declaration);
}

static bool is_scalar(const struct ctype *type)
{
    return type->kind == CTYPE_INTEGER || (type->kind == CTYPE_POINTER && !type->is_reference);
}

/* One match of a wildcard that lacks the value is no error, and reads it as 0. */
static int absent(const struct attach_point *point, const char *what, const char *hint,
                  struct place *place, struct kl_error *error)
{
    *place = (struct place){ .kind = PLACE_CONSTANT, .fit = FIT_ABSENT };
    return point->wildcard ? 0 : point_lacks(point, what, hint, error);
}

/* gcc drops a result that no caller uses, and DWARF does not say so. */
static void warn_of_clone(struct providers *providers, const struct attach_point *point)
{
    const struct user_probe *probe = probe_of(point);
    if (point->probe->is_query || (!probe->is_clone && !strstr(point->function, ".isra")))
        return;
    const struct elf_symbol *symbol =
        elf_file_function_at(&probe->binary->elf, address_in_function(point));
    if (symbol && strstr(symbol->name, ".isra"))
        hazards_warn(providers, point, "clone",
                     arena_printf(providers->arena,
                                  "%s is on `%s`, from which the compiler drops the result if no "
                                  "caller uses it; `retval` then means nothing",
                                  point->name, symbol->name));
}

/* `retval` is the result's first word. A pointer stays signed, so that `retval < 0` finds
 * MAP_FAILED. */
static int fit_result(struct providers *providers, const struct attach_point *point,
                      struct place *place, struct kl_error *error)
{
    struct dw_reader *reader = reader_of(providers, probe_of(point)->binary);
    const struct field *result = reader ? dw_result_of(reader, address_in_function(point)) : NULL;
    warn_of_clone(providers, point);
    if (!result)
        return 0;
    const struct ctype *type = result->ctype;
    const struct storage_piece *first = result->storage->pieces.items;
    if (point->is_in_go && type->kind == CTYPE_STRUCT && type->members.count)
        type = type->members.items->type;
    if (first && first->kind == PIECE_FLOAT && type->kind == CTYPE_OPAQUE)
        return absent(point, "`retval` that can be read",
                      "it returns a float, in a register that BPF cannot see", place, error);

    int64_t offset;
    if (point->is_in_go && first && first->kind == PIECE_MEMORY && !first->offset) {
        *place = place_of_register(providers->kernel, arch_register(providers->kernel->arch, "sp"));
        term_is_offset_from(first->term, (unsigned)place->offset, &offset);
        place->kind = PLACE_USER_MEMORY;
        place->number = offset;
        place->points_to_user = true;
    }
    if (is_scalar(type) && type->size <= place->word_size)
        place->fit = fit_of(type->size, type->is_signed || type->kind == CTYPE_POINTER);
    return 0;
}

static int locate_in_call(struct providers *providers, const struct attach_point *point,
                          int argument, struct place *place, struct kl_error *error)
{
    if (breakpoint_check_convention(providers, point, error) ||
        place_in_call(providers->kernel, point, argument, true, place, error))
        return -1;
    if (point->is_in_go &&
        go_place_in_call(providers, point, address_in_function(point), argument, place, error))
        return -1;
    bool was_absent = place->fit == FIT_ABSENT;
    if (argument == RETURN_VALUE && fit_result(providers, point, place, error))
        return -1;
    if (!was_absent || place->fit != FIT_ABSENT)
        return 0;
    return absent(point, argument == RETURN_VALUE ? "`retval`" : "such argument",
                  "it takes its values on the stack, and Go's table does not list this one; read "
                  "it from reg(\"sp\")",
                  place, error);
}

/* There is no call to look at in an inlined copy or on a source line, and a clone's is another. */
static bool is_without_convention(const struct attach_point *point)
{
    const struct user_probe *probe = probe_of(point);
    return !point->is_return &&
           (probe->inlined_die || probe->is_clone || (probe->source_file && !point->is_user_entry));
}

/* argN is then the parameter of that number, if a call would have had it in that register. */
static int check_parameter(const struct attach_point *point, int argument, struct kl_error *error)
{
    int number = 0;
    vec_each (field, &point->record->fields) {
        if (field->parameter != ++number || !is_scalar(field->ctype))
            break;
        if (number <= argument)
            continue;
        if (storage_covers(field->storage, 0, field->ctype->size))
            return 0;
        error_usage(error, NOWHERE, "arg%d, which is `%s`, is optimised out at %s", argument,
                    field->name, point->name);
        return error_hint(error, "build the program with -O0, or probe a caller");
    }
    return point_lacks_argument(point, argument,
                                "the calling convention does not hold there; -lv lists what "
                                "args.NAME can read",
                                error);
}

static int locate_parameter(struct providers *providers, struct attach_point *point, int argument,
                            struct place *place, struct kl_error *error)
{
    size_t count;
    const struct attach_point *members = members_of(point, &count);
    if (provide_records(providers, point, error)) {
        error_usage(error, NOWHERE,
                    "the calling convention does not hold at %s, and DWARF does "
                    "not say where arg%d is",
                    point->name, argument);
        return error_hint(error, "build the program with -g, or read a register by name");
    }
    for (size_t i = 0; i < count; i++)
        if (check_parameter(&members[i], argument, error))
            return -1;
    const struct ctype *type = point->record->fields.items[argument].ctype;
    *place = (struct place){ .kind = PLACE_PARAMETER,
                             .number = argument,
                             .fit = fit_of(type->size, type->is_signed || type->size == 8) };
    return 0;
}

int arguments_locate(struct providers *providers, struct attach_point *point, int argument,
                     struct place *place, struct kl_error *error)
{
    size_t count;
    const struct attach_point *members = members_of(point, &count);
    for (size_t i = 0; i < count; i++)
        if (is_without_convention(&members[i]))
            return locate_parameter(providers, point, argument, place, error);
    if (count == 1 || (argument != RETURN_VALUE && !probe_of(point)->binary->elf.is_go))
        return locate_in_call(providers, members, argument, place, error);

    struct place *each = arena_array(providers->arena, struct place, count);
    for (size_t i = 0; i < count; i++)
        if (locate_in_call(providers, &members[i], argument, &each[i], error))
            return -1;
    *place = each[0];
    place->of_members = each;
    return 0;
}
