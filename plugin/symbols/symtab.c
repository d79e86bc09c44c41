#include "plugin/symbols/symtab.h"

#include "runtime/base/error.h"
#include "runtime/base/search.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

/* Symbols have no sizes. Where the next one is not a neighbour, a function gets this much. */
enum { LONE_FUNCTION_SIZE = 4096, LONGEST_PADDING = 64 };

struct entry {
    uint64_t addr;
    const char *text; /* the type letter, then the name. Before it is the size of its padding */
    const char *module;
};

struct entries {
    struct entry *items; /* from realloc, which moves a table this large without copying it */
    size_t count, capacity;
};

struct range {
    uint64_t start, end;
};

struct symtab {
    struct arena *arena;
    FILE *file;
    struct entries core, modules;
    struct range text, init_text;
    uint64_t last_padding;  /* where the padding before a function started */
    VEC(uint64_t) paddings; /* all those of an ELF file, whose symbols come in no order */
    bool has_zero_addresses;
    struct kl_symbol_origin origin;
};

struct symtab *symtab_new(struct arena *arena)
{
    struct symtab *symtab = arena_new(arena, struct symtab);
    symtab->arena = arena;
    return symtab;
}

void symtab_free(struct symtab *symtab)
{
    if (!symtab)
        return;
    if (symtab->file)
        fclose(symtab->file);
    free(symtab->core.items);
    free(symtab->modules.items);
}

/* Mapping symbols, assembler labels and the padding before a function never name a frame. */
static bool is_label(const char *name)
{
    return name[0] == '$' || starts_with(name, ".L") || same_string(name, "L0") ||
           starts_with(name, "__pfx_") || starts_with(name, "__cfi_");
}

static void add_symbol(void *context, const struct kl_symbol *symbol)
{
    struct symtab *symtab = context;
    if (!symbol->addr)
        symtab->has_zero_addresses = true;
    if (starts_with(symbol->name, "__pfx_") || starts_with(symbol->name, "__cfi_")) {
        if (symtab->origin.is_elf)
            vec_push(symtab->arena, &symtab->paddings, symbol->addr);
        else
            symtab->last_padding = symbol->addr;
    }
    if (!symbol->addr || is_label(symbol->name))
        return;

    struct entries *list = symbol->module ? &symtab->modules : &symtab->core;
    if (list->count == list->capacity) {
        size_t capacity = list->capacity ? list->capacity * 2 : 1024;
        struct entry *items = realloc(list->items, capacity * sizeof *items);
        if (!items)
            arena_exhausted(symtab->arena);
        list->items = items;
        list->capacity = capacity;
    }

    size_t length = strlen(symbol->name);
    char *text = arena_array(symtab->arena, char, length + 3);
    uint64_t padding = symbol->addr - symtab->last_padding;
    *text++ = (char)(padding <= LONGEST_PADDING ? padding : 0);
    text[0] = symbol->type;
    memcpy(text + 1, symbol->name, length + 1);

    const char *module = list->count ? list->items[list->count - 1].module : NULL;
    if (symbol->module && !(module && same_string(module, symbol->module)))
        module = arena_strdup(symtab->arena, symbol->module);
    list->items[list->count++] = (struct entry){ symbol->addr, text, module };
}

static int by_address(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    if (a->addr != b->addr)
        return a->addr < b->addr ? -1 : 1;
    return strcmp(a->text + 1, b->text + 1);
}

static void sort_entries(struct entries *list)
{
    for (size_t i = 1; i < list->count; i++) {
        if (list->items[i - 1].addr > list->items[i].addr) {
            qsort(list->items, list->count, sizeof *list->items, by_address);
            return;
        }
    }
}

/* The index of the first entry above the address. */
static size_t find_above(const struct entries *list, uint64_t addr)
{
    size_t low;
    COUNT_LEADING(low, list->count, list->items[middle].addr <= addr);
    return low;
}

static void give_paddings(struct symtab *symtab, const struct entries *list)
{
    vec_each (start, &symtab->paddings) {
        size_t next = find_above(list, *start);
        if (next < list->count && list->items[next].addr - *start <= LONGEST_PADDING)
            ((char *)list->items[next].text)[-1] = (char)(list->items[next].addr - *start);
    }
}

int symtab_read(struct symtab *symtab, const struct kl_symbol_source *source, int fd,
                const char *path, struct kl_error *error)
{
    enum { BUFFER_SIZE = 64 * 1024 };
    char *buffer = arena_array(symtab->arena, char, BUFFER_SIZE);
    fd = fd < 0 ? open(path, O_RDONLY | O_CLOEXEC) : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0 || !(symtab->file = fdopen(fd, "r")))
        return error_refused(error, "cannot read %s: %s", path, strerror(errno));
    setvbuf(symtab->file, buffer, _IOFBF, BUFFER_SIZE);
    int status = source->read(symtab->file, path, &symtab->origin, add_symbol, symtab, error);
    fclose(symtab->file);
    symtab->file = NULL;

    sort_entries(&symtab->core);
    sort_entries(&symtab->modules);
    give_paddings(symtab, symtab->core.count ? &symtab->core : &symtab->modules);
    symtab->text =
        (struct range){ symtab_address(symtab, "_stext"), symtab_address(symtab, "_etext") };
    symtab->init_text = (struct range){ symtab_address(symtab, "_sinittext"),
                                        symtab_address(symtab, "_einittext") };
    return status;
}

const struct kl_symbol_origin *symtab_origin(const struct symtab *symtab)
{
    return &symtab->origin;
}

uint64_t symtab_text_size(const struct symtab *symtab)
{
    return symtab->text.start && symtab->text.end ? symtab->text.end - symtab->text.start : 0;
}

bool symtab_is_hidden(const struct symtab *symtab)
{
    return symtab->has_zero_addresses && !symtab->core.count;
}

uint64_t symtab_address(const struct symtab *symtab, const char *name)
{
    vec_each (entry, &symtab->core)
        if (entry->text[1] == name[0] && same_string(entry->text + 1, name))
            return entry->addr;
    return 0;
}

static bool is_code(const struct entry *entry)
{
    return strchr("tTwW", entry->text[0]) != NULL;
}

uint64_t symtab_next_function(const struct symtab *symtab, const char *name, uint64_t after)
{
    vec_each (entry, symtab->core.count ? &symtab->core : &symtab->modules)
        if (entry->addr > after && entry->text[1] == name[0] && is_code(entry) &&
            same_string(entry->text + 1, name))
            return entry->addr;
    return 0;
}

static uint64_t first_code(const struct entries *list, const char *module)
{
    vec_each (entry, list)
        if (is_code(entry) && (!module || same_string(entry->module, module)))
            return entry->addr;
    return 0;
}

uint64_t symtab_core_start(const struct symtab *symtab)
{
    return first_code(&symtab->core, NULL);
}

uint64_t symtab_module_start(const struct symtab *symtab, const char *module)
{
    return first_code(&symtab->modules, module);
}

static bool is_section_marker(const char *name)
{
    static const char *const bounds[] = { "_text",      "_stext",     "_etext",
                                          "_sinittext", "_einittext", NULL };
    return is_listed(name, bounds) || starts_with(name, "__start_") ||
           starts_with(name, "__stop_") || starts_with(name, "__end_") ||
           (starts_with(name, "__") && (ends_with(name, "_start") || ends_with(name, "_end")));
}

/* Among aliases the lowest wins, and of equals the one listed first, as in the kernel. */
static size_t alias_penalty(const struct entry *entry)
{
    enum { WEAK = 1 << 10, SECTION_MARKER = 1 << 11, DATA = 1 << 12 };
    const char *name = entry->text + 1;
    size_t penalty = strspn(name, "_");
    if (entry->text[0] == 'w' || entry->text[0] == 'W')
        penalty |= WEAK;
    if (is_section_marker(name))
        penalty |= SECTION_MARKER;
    if (!is_code(entry))
        penalty |= DATA;
    return penalty;
}

/* The best name of the last address at or below `addr`, and the entry after its aliases. */
static const struct entry *search(const struct entries *list, uint64_t addr,
                                  const struct entry **next)
{
    size_t low = find_above(list, addr);
    if (!low)
        return NULL;
    *next = low < list->count ? &list->items[low] : NULL;

    const struct entry *best = &list->items[--low];
    while (low-- && list->items[low].addr == best->addr)
        if (alias_penalty(&list->items[low]) <= alias_penalty(best))
            best = &list->items[low];
    return is_code(best) ? best : NULL;
}

static bool is_within(struct range range, uint64_t addr)
{
    return addr >= range.start && addr < range.end;
}

static const struct entry *find_in_core(const struct symtab *symtab, uint64_t addr)
{
    const struct entry *next, *entry = search(&symtab->core, addr, &next);
    if (!entry)
        return NULL;
    if (symtab->text.end)
        return is_within(symtab->text, addr) || is_within(symtab->init_text, addr) ? entry : NULL;
    return next || addr - entry->addr < LONE_FUNCTION_SIZE ? entry : NULL;
}

/* BPF programs and trampolines share a made-up module name, but not an allocation. */
bool is_generated_code(const char *module)
{
    return same_string(module, "bpf") || starts_with(module, "__builtin__");
}

static const struct entry *find_in_modules(const struct symtab *symtab, uint64_t addr)
{
    const struct entry *next, *entry = search(&symtab->modules, addr, &next);
    if (!entry)
        return NULL;
    bool has_neighbour = next && is_code(next) && same_string(next->module, entry->module) &&
                         !is_generated_code(entry->module);
    return has_neighbour || addr - entry->addr < LONE_FUNCTION_SIZE ? entry : NULL;
}

void symtab_each_function(const struct symtab *symtab, kl_symbol_sink *sink, void *context)
{
    const struct entries *lists[] = { &symtab->core, &symtab->modules };
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++) {
        vec_each (entry, lists[i]) {
            bool is_live = entry->module
                               ? !is_generated_code(entry->module)
                               : !symtab->text.end || is_within(symtab->text, entry->addr);
            if (is_live && is_code(entry) && !is_section_marker(entry->text + 1))
                sink(context, &(struct kl_symbol){ entry->addr, entry->text[0], entry->text + 1,
                                                   entry->module });
        }
    }
}

static struct kl_frame frame_in(const struct entry *entry, uint64_t addr)
{
    if (!entry)
        return (struct kl_frame){ .addr = addr };
    return (struct kl_frame){ .addr = addr,
                              .symbol = entry->text + 1,
                              .module = entry->module,
                              .offset = addr - entry->addr };
}

uint64_t symtab_function_size(const struct symtab *symtab, uint64_t start)
{
    const struct entry *next = NULL, *entry = search(&symtab->core, start, &next);
    if (!entry || entry->addr != start)
        entry = search(&symtab->modules, start, &next);
    if (!entry || entry->addr != start || !next ||
        !same_or_both_null(next->module, entry->module) || (entry->module && !is_code(next)))
        return 0;
    return next->addr - (uint64_t)next->text[-1] - start;
}

uint64_t symtab_function_end(const struct symtab *symtab, uint64_t start)
{
    const struct entry *next = NULL;
    search(&symtab->core, start, &next);
    return next ? next->addr : start + LONE_FUNCTION_SIZE;
}

struct kl_frame symtab_name_in_core(const struct symtab *symtab, uint64_t addr)
{
    return frame_in(find_in_core(symtab, addr), addr);
}

struct kl_frame symtab_name(const struct symtab *symtab, uint64_t addr)
{
    const struct entry *entry = find_in_modules(symtab, addr);
    const struct entry *core = find_in_core(symtab, addr);
    return frame_in(!entry || (core && core->addr > entry->addr) ? core : entry, addr);
}
