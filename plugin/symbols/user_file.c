#include "plugin/symbols/user_file.h"

#include "plugin/symbols/plt.h"
#include "runtime/base/search.h"
#include "runtime/base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct user_symbol {
    const struct elf_symbol *symbol;
    const char *name;                   /* NULL until it has been demangled */
    const struct user_symbol *namesake; /* the one that got that name before it */
};

int user_file_try(const char *path, uint64_t inode, struct stat *status)
{
    int fd = regular_file_open(0, path, status);
    if (fd < 0 || !inode || status->st_ino == inode)
        return fd;
    close(fd);
    return -1;
}

/* The best of several names for one address comes last. */
static int by_address(const void *left, const void *right)
{
    const struct elf_symbol *a = ((const struct user_symbol *)left)->symbol,
                            *b = ((const struct user_symbol *)right)->symbol;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    if (!a->size != !b->size)
        return a->size ? 1 : -1;
    size_t a_underscores = strspn(a->name, "_"), b_underscores = strspn(b->name, "_");
    if (a_underscores != b_underscores)
        return a_underscores < b_underscores ? 1 : -1;
    if (a->is_weak != b->is_weak)
        return b->is_weak ? 1 : -1;
    size_t a_length = strlen(a->name), b_length = strlen(b->name);
    if (a_length != b_length)
        return a_length < b_length ? 1 : -1;
    return strcmp(b->name, a->name);
}

bool user_file_is_unchanged(const struct user_file *file)
{
    struct stat now;
    return !fstat(file->fd, &now) && now.st_size == file->status.st_size &&
           !memcmp(&now.st_mtim, &file->status.st_mtim, sizeof now.st_mtim);
}

static void sort_symbols(struct arena *arena, const elf_symbol_list *symbols,
                         user_symbol_list *sorted)
{
    vec_reserve(arena, sorted, symbols->count);
    vec_each (symbol, symbols)
        vec_push(arena, sorted, (struct user_symbol){ .symbol = symbol });
    if (sorted->count)
        qsort(sorted->items, sorted->count, sizeof *sorted->items, by_address);
}

/* Without the program, its debug file can stand in for it. */
static bool open_elf(struct user_file *file, struct arena *arena)
{
    struct kl_error ignored;
    if (file->fd >= 0 && user_file_is_unchanged(file))
        return !elf_file_adopt(&file->elf, arena, fcntl(file->fd, F_DUPFD_CLOEXEC, 0), file->path,
                               &ignored);
    return file->search && file->build_id &&
           debug_search_build(file->search, file->build_id, &file->elf);
}

void user_file_read(struct user_file *file, struct table *names)
{
    struct arena *arena = names->arena;
    if (file->was_read)
        return;
    file->was_read = true;
    file->by_name.arena = file->lines.arena = arena;
    if (!open_elf(file, arena))
        return;
    /* Copies of one build at one path, as containers have them, then give equal frames. */
    if (file->elf.build_id) {
        file->build_id = table_intern(names, file->build_id ? file->build_id : file->elf.build_id);
        file->path = table_intern(names, file->path);
    }
    if (file->search)
        debug_info_load(&file->debug, &file->elf, file->search, file->pid);
    sort_symbols(arena, &file->elf.symbols, &file->symbols);
    plt_find(&file->elf, &file->plt_start, &file->plt_end);
}

/* A stripped file lists few of its functions, so only a size shows where one ends. */
static struct user_symbol *find_symbol(const user_symbol_list *symbols, uint64_t address)
{
    size_t low;
    COUNT_LEADING(low, symbols->count, symbols->items[middle].symbol->address <= address);
    struct user_symbol *found = low ? &symbols->items[low - 1] : NULL;
    if (found && address != found->symbol->address &&
        address - found->symbol->address >= found->symbol->size)
        return NULL;
    return found;
}

const struct elf_symbol *user_file_symbol_at(const struct user_file *file, uint64_t linked)
{
    const struct user_symbol *found = find_symbol(&file->symbols, linked);
    if (!found)
        found = find_symbol(&file->stubs, linked);
    return found ? found->symbol : NULL;
}

/* For what is read only when it is needed. */
static bool can_still_be_read(const struct user_file *file)
{
    return file->fd < 0 || user_file_is_unchanged(file);
}

static struct user_symbol *find_stub(struct user_file *file, struct arena *arena, uint64_t address)
{
    if (address >= file->plt_start && address < file->plt_end && can_still_be_read(file)) {
        elf_symbol_list stubs = { 0 };
        file->plt_end = 0;
        plt_read(&file->elf, arena, &stubs);
        sort_symbols(arena, &stubs, &file->stubs);
    }
    return find_symbol(&file->stubs, address);
}

static const char *name_of(struct user_file *file, struct table *names, struct user_symbol *symbol)
{
    if (symbol->name)
        return symbol->name;
    symbol->name = table_intern(names, demangle(names->arena, symbol->symbol->name));
    void **last = table_slot(&file->by_name, &symbol->name, sizeof symbol->name);
    symbol->namesake = *last;
    *last = symbol;
    return symbol->name;
}

bool user_file_name_linked(struct user_file *file, struct table *names, uint64_t linked,
                           struct kl_frame *frame)
{
    user_file_read(file, names);
    struct user_symbol *found = find_symbol(&file->symbols, linked);
    if (!found && !(found = find_stub(file, names->arena, linked)))
        return false;
    frame->symbol = name_of(file, names, found);
    frame->offset = linked - found->symbol->address;
    return true;
}

struct kl_frame user_file_name(struct user_file *file, struct table *names, uint64_t address,
                               uint64_t offset)
{
    uint64_t linked;
    user_file_read(file, names);
    struct kl_frame frame = {
        .addr = address, .module = file->path, .offset = offset, .build_id = file->build_id
    };
    if (elf_file_address(&file->elf, offset, &linked))
        user_file_name_linked(file, names, linked, &frame);
    return frame;
}

/* Lines */

static void find_lines(struct user_file *file, struct kl_frame frame, uint64_t linked,
                       frame_list *lines)
{
    struct arena *arena = file->lines.arena;
    bool is_readable = can_still_be_read(file);
    const struct go_table *go = is_readable ? debug_info_go(&file->debug) : NULL;
    if (go && go_table_expand(go, arena, frame, linked, lines))
        return;
    struct Dwarf *dwarf = is_readable ? debug_info_dwarf(&file->debug) : NULL;
    if (dwarf)
        lines_expand_dwarf(dwarf, arena, frame, linked, lines);
    else
        vec_push(arena, lines, frame);
}

void user_file_lines_linked(struct user_file *file, struct arena *arena, struct kl_frame frame,
                            uint64_t linked, frame_list *frames)
{
    const uint64_t key[] = { linked, frame.follows_call, (uintptr_t)frame.symbol };
    frame_list *lines = table_get(&file->lines, key, sizeof key);
    if (!lines) {
        lines = arena_new(file->lines.arena, frame_list);
        find_lines(file, frame, linked, lines);
        *table_slot(&file->lines, key, sizeof key) = lines;
    }
    vec_each (line, lines) {
        line->addr = frame.addr;
        vec_push(arena, frames, *line);
    }
}

void user_file_lines(struct user_file *file, struct arena *arena, struct kl_frame frame,
                     uint64_t offset, frame_list *frames)
{
    uint64_t linked;
    if (elf_file_address(&file->elf, offset, &linked))
        user_file_lines_linked(file, arena, frame, linked, frames);
    else
        vec_push(arena, frames, frame);
}

/* From a frame back to its address */

void user_file_learn_names(struct user_file *file, struct table *names)
{
    if (file->has_learned_names)
        return;
    file->has_learned_names = true;
    vec_each (symbol, &file->symbols)
        name_of(file, names, symbol);
}

/* Several functions can have one name. A file is mapped by whole pages, which tells most apart. */
static bool find_by_name(const struct user_file *file, const struct kl_frame *frame,
                         uint64_t *address)
{
    bool is_found = false;
    const struct user_symbol *each =
        table_get(&file->by_name, &frame->symbol, sizeof frame->symbol);
    for (; each; each = each->namesake) {
        uint64_t candidate = each->symbol->address + frame->offset;
        if ((frame->addr - candidate) % SMALLEST_USER_PAGE)
            continue;
        if (is_found && candidate != *address)
            return false;
        *address = candidate;
        is_found = true;
    }
    return is_found;
}

bool user_file_address_of(const struct user_file *file, const struct kl_frame *frame,
                          uint64_t *address)
{
    if (frame->symbol)
        return find_by_name(file, frame, address);
    /* A call can be the last instruction of its segment. */
    uint64_t back = frame->follows_call ? 1 : 0;
    if (!elf_file_address(&file->elf, frame->offset - back, address))
        return false;
    *address += back;
    return true;
}

void user_file_close(struct user_file *file)
{
    debug_info_close(&file->debug);
    elf_file_close(&file->elf);
    if (file->fd >= 0)
        close(file->fd);
}
