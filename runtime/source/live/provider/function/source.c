/* Source lines and inlined functions, from the DWARF of vmlinux. */
#include "plugin/stack/symbolizer.h"
#include "runtime/source/live/provider/function/function.h"
#include "runtime/source/live/provider/user/sites.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>

struct kernel_source {
    const struct symbol_file *file; /* NULL if there is no vmlinux with DWARF */
    struct elf_file elf;
    struct Dwarf *dwarf;
    struct scopes *scopes;
    struct dw_reader *reader;
};

int function_know_boot(struct providers *providers)
{
    struct kl_error ignored;
    struct boot boot = { 0 };
    if (symbolizer_boot(providers->symbolizer)->reference)
        return 0;
    boot_describe_running(providers->arena, &boot);
    kernel_describe_place(providers->kernel, &boot);
    return symbolizer_use_boot(providers->symbolizer, boot, &ignored);
}

static struct kernel_source *open_source(struct providers *providers)
{
    struct kl_error ignored;
    if (providers->kernel_source)
        return providers->kernel_source;
    struct kernel_source *source = providers->kernel_source =
        arena_new(providers->arena, struct kernel_source);
    source->elf.fd = -1;
    if (function_know_boot(providers))
        return source;
    symbolizer_search_elf(providers->symbolizer, NULL);
    const struct symbol_file *file = symbol_set_core(symbolizer_files(providers->symbolizer), true);
    if (!file ||
        elf_file_adopt(&source->elf, providers->arena, fcntl(file->fd, F_DUPFD_CLOEXEC, 0),
                       file->path, &ignored) ||
        !(source->dwarf = lines_begin_dwarf(source->elf.elf)))
        return source;
    source->scopes = scopes_open(providers->arena, &source->elf, source->dwarf);
    source->file = file;
    return source;
}

void kernel_source_close(struct kernel_source *source)
{
    if (!source)
        return;
    dw_close(source->reader);
    lines_end_dwarf(source->dwarf);
    elf_file_close(&source->elf);
}

/* The kernel has freed its start-up code, so a site there is left out. */
static void add_site(struct providers *providers, const struct site *site, kernel_site_list *sites)
{
    const struct symbol_file *file = providers->kernel_source->file;
    uint64_t start = symtab_address(file->table, "_stext");
    if (site->address - start >= symtab_text_size(file->table) || site->repeat > 0)
        return;
    struct kl_frame frame = symtab_name_in_core(file->table, site->address);
    struct kernel_site found = {
        .function = { frame.symbol, .address = site->address - frame.offset + file->slide,
                      .has_namesake = true },
        .offset = frame.offset,
        .inlined = site->inlined_die ? site->function : NULL,
        .in_dwarf = { .address = site->address, .inlined_die = site->inlined_die },
    };
    if (site->kind == SITE_LINE) {
        found.in_dwarf.source_file = site->position.file;
        found.in_dwarf.source_line = site->position.line;
    }
    if (frame.symbol)
        vec_push(providers->arena, sites, found);
}

bool is_source_line(const char *pattern)
{
    const char *line = strrchr(pattern, ':');
    return !fnmatch("*.[chS]:[0-9]*", pattern, 0) && !line[1 + strspn(line + 1, "0123456789")];
}

static int no_statement(const struct line_matches *matches, struct position wanted,
                        struct location where, struct kl_error *error)
{
    if (!matches->has_file) {
        error_usage(error, where, "no code of vmlinux is from %s", wanted.file);
        if (matches->similar_file)
            return error_hint(error, "did you mean `%s`?", matches->similar_file);
        return error_hint(error, "for a module, probe FUNCTION+OFFSET, as an oops writes it");
    }
    error_usage(error, where, "no statement of the running kernel starts at %s:%d", wanted.file,
                wanted.line);
    return error_hint(error, "the nearest line that has one is %d",
                      matches->line_after ? matches->line_after : matches->line_before);
}

int source_find_line(struct providers *providers, const char *pattern, struct location where,
                     kernel_site_list *sites, struct kl_error *error)
{
    const char *colon = strrchr(pattern, ':');
    long line = strtol(colon + 1, NULL, 10);
    struct position wanted = { arena_strndup(providers->arena, pattern, (size_t)(colon - pattern)),
                               line < INT32_MAX ? (int)line : INT32_MAX, 0 };
    struct kernel_source *source = open_source(providers);
    if (!source->file) {
        error_usage(error, where, "%s needs this kernel's vmlinux with DWARF, and none was found",
                    pattern);
        return error_hint(error, "install its debug package, or give the file with --symbols");
    }
    struct line_matches matches = statements_find(source->scopes, wanted);
    vec_each (site, &matches.sites)
        add_site(providers, site, sites);
    return sites->count ? 0 : no_statement(&matches, wanted, where, error);
}

void source_find_inlined(struct providers *providers, const char *name, kernel_site_list *sites)
{
    struct kernel_source *source = open_source(providers);
    struct pattern pattern = pattern_parse(providers->arena, name);
    site_list copies = { 0 };
    if (source->file)
        inlined_find(source->scopes, &pattern, EXACT_MATCH, false, &copies);
    vec_each (copy, &copies)
        add_site(providers, copy, sites);
}

int source_provide_variables(struct providers *providers, struct attach_point *point,
                             struct kl_error *error)
{
    struct kernel_source *source = providers->kernel_source;
    const struct kl_arch *arch = providers->kernel->arch;
    if (!source->reader && arch)
        source->reader =
            dw_open(&(struct dw_program){ source->dwarf, &source->elf, arch, .is_kernel = true },
                    &providers->kernel->types);
    struct attach_point *each = point->members ? point->members : point;
    for (size_t i = 0; i < (point->members ? point->member_count : 1); i++) {
        const struct function_probe *probe = each[i].detail;
        if (!each[i].record && source->reader && probe->site)
            each[i].record = dw_record_at(source->reader, &probe->site->in_dwarf);
        if (!each[i].record)
            return point_lacks(point, "named variables", "read a register by name", error);
    }
    point->record = each->record;
    return 0;
}
