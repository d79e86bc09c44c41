/* vmlinux, and a module's .ko. */
#include "plugin/symbols/build_id.h"
#include "plugin/symbols/sources.h"
#include "runtime/base/decompress.h"
#include "runtime/base/error.h"
#include "runtime/base/text.h"

#include <gelf.h>
#include <unistd.h>

struct reader {
    Elf *elf;
    GElf_Ehdr header;
    size_t section_names;
    struct kl_symbol_origin *origin;
    /* Where each of a module's sections is loaded; 0 where that cannot be known. */
    uint64_t starts[4096];
};

static const char *section_name(const struct reader *r, Elf_Scn *section, GElf_Shdr *header)
{
    const char *name = gelf_getshdr(section, header)
                           ? elf_strptr(r->elf, r->section_names, header->sh_name)
                           : NULL;
    if (!name)
        *header = (GElf_Shdr){ 0 };
    return name ? name : "";
}

/* The kernel puts the code sections one after another, but for the ones that it frees after
 * loading. It sizes the tables of far calls only then, which moves whatever follows them. */
static void lay_out_module(struct reader *r)
{
    uint64_t next = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(r->elf, section));) {
        const char *name = section_name(r, section, &header);
        next = same_string(name, ".text") ? KL_MODULE_START : next;
        if (!next || !(header.sh_flags & SHF_EXECINSTR) || starts_with(name, ".init"))
            continue;
        if (strstr(name, "plt") || strstr(name, "trampoline") || starts_with(name, ".got") ||
            starts_with(name, ".stubs") || elf_ndxscn(section) >= ARRAY_LENGTH(r->starts))
            return;
        uint64_t alignment = header.sh_addralign ? header.sh_addralign : 1;
        next = r->starts[elf_ndxscn(section)] = (next + alignment - 1) / alignment * alignment;
        next += header.sh_size;
    }
}

/* A debug file has no .modinfo, so there the file's name must do. */
static void name_module(struct reader *r, const char *path)
{
    char *name = r->origin->module;
    const char *base = base_name(path);
    snprintf(name, sizeof r->origin->module, "%.*s", (int)strcspn(base, "."), base);
    for (char *dash; (dash = strchr(name, '-'));)
        *dash = '_';

    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(r->elf, section));) {
        Elf_Data *data = same_string(section_name(r, section, &header), ".modinfo")
                             ? elf_getdata(section, NULL)
                             : NULL;
        if (!data || !data->d_buf)
            continue;
        const char *at = data->d_buf, *end = at + data->d_size;
        for (; at < end && memchr(at, '\0', (size_t)(end - at)); at += strlen(at) + 1)
            if (starts_with(at, "name="))
                snprintf(name, sizeof r->origin->module, "%s", at + strlen("name="));
    }
}

/* False for what has no place in memory. */
static bool describe(const struct reader *r, const GElf_Sym *entry, struct kl_symbol *symbol)
{
    GElf_Shdr section;
    int type = GELF_ST_TYPE(entry->st_info), binding = GELF_ST_BIND(entry->st_info);
    if (!symbol->name || !*symbol->name || type > STT_FUNC || entry->st_shndx == SHN_UNDEF ||
        entry->st_shndx >= SHN_LORESERVE ||
        !gelf_getshdr(elf_getscn(r->elf, entry->st_shndx), &section))
        return false;
    bool is_thumb = r->header.e_machine == EM_ARM && type == STT_FUNC && entry->st_value & 1;
    symbol->addr = is_thumb ? entry->st_value - 1 : entry->st_value;
    if (section.sh_flags & SHF_EXECINSTR)
        symbol->type = binding == STB_WEAK ? 'W' : 'T';
    else
        symbol->type = 'D';
    if (r->header.e_type != ET_REL)
        return true;
    uint64_t start = entry->st_shndx < ARRAY_LENGTH(r->starts) ? r->starts[entry->st_shndx] : 0;
    symbol->addr += start;
    symbol->module = r->origin->module;
    return start != 0;
}

/* NULL if there is none. */
static Elf_Data *find_symbols(const struct reader *r, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(r->elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == SHT_SYMTAB)
            return elf_getdata(section, NULL);
    return NULL;
}

static void read_symbols(const struct reader *r, kl_symbol_sink *sink, void *context)
{
    GElf_Shdr header = { 0 };
    GElf_Sym entry;
    Elf_Data *data = find_symbols(r, &header);
    for (int i = 0; gelf_getsym(data, i, &entry); i++) {
        struct kl_symbol symbol = { .name = elf_strptr(r->elf, header.sh_link, entry.st_name) };
        if (describe(r, &entry, &symbol))
            sink(context, &symbol);
    }
}

int ko_each_function(const char *path, ko_function_visitor *visit, void *context,
                     struct kl_error *error)
{
    int fd = decompress_file(path, error);
    if (fd < 0)
        return -1;
    struct reader r = { .elf = elf_begin(fd, ELF_C_READ, NULL) };
    GElf_Shdr header = { 0 }, section;
    GElf_Sym entry;
    Elf_Data *data = elf_getshdrstrndx(r.elf, &r.section_names) ? NULL : find_symbols(&r, &header);
    for (int i = 0; gelf_getsym(data, i, &entry); i++) {
        const char *name = elf_strptr(r.elf, header.sh_link, entry.st_name);
        if (name && GELF_ST_TYPE(entry.st_info) == STT_FUNC && entry.st_shndx != SHN_UNDEF)
            visit(context, name, section_name(&r, elf_getscn(r.elf, entry.st_shndx), &section));
    }
    elf_end(r.elf);
    close(fd);
    return 0;
}

static int read_kernel_elf(FILE *file, const char *path, struct kl_symbol_origin *origin,
                           kl_symbol_sink *sink, void *context, struct kl_error *error)
{
    origin->is_elf = true;
    build_id_of_elf(fileno(file), origin->build_id);
    struct reader r = { .elf = elf_begin(fileno(file), ELF_C_READ, NULL), .origin = origin };
    if (!gelf_getehdr(r.elf, &r.header) || elf_getshdrstrndx(r.elf, &r.section_names) ||
        !elf_nextscn(r.elf, NULL)) {
        elf_end(r.elf);
        error_refused(error, "%s is a cut or damaged ELF file", path);
        return error_hint(error, "copy it again");
    }
    origin->elf_machine = r.header.e_machine;
    if (r.header.e_type == ET_REL) {
        name_module(&r, path);
        lay_out_module(&r);
    }
    read_symbols(&r, sink, context);
    elf_end(r.elf);
    return 0;
}

static bool is_elf(const char *head, size_t length)
{
    return length >= SELFMAG && !memcmp(head, ELFMAG, SELFMAG);
}

const struct kl_symbol_source symbols_kernel_elf = { "elf", is_elf, read_kernel_elf };
