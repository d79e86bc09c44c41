/* Decides which files the symbolizer looks for on this machine, and which of them it can use. */
#include "plugin/stack/internal.h"
#include "runtime/base/decompress.h"

#include <fcntl.h>

static int open_given(struct symbolizer *symbolizer, const char *path, struct kl_error *error)
{
    struct stat status;
    bool is_directory = !stat(path, &status) && S_ISDIR(status.st_mode);
    int fd = is_directory ? -1 : decompress_file(path, error);
    if (!is_directory && fd < 0)
        return -1;
    if (!is_directory && !is_file_of_program(fd, symbolizer->arena))
        return symbol_set_adopt(&symbolizer->files, fd, path, NULL, error);
    given_add(&symbolizer->debug_search.given, symbolizer->arena, path, fd);
    return 0;
}

int symbolizer_open_files(struct symbolizer *symbolizer, struct kl_error *error)
{
    const struct symbolizer_options *options = &symbolizer->options;
    if (options->debuginfod && debuginfod_open(&symbolizer->debug_search.servers, error))
        return -1;
    for (char *const *path = options->symbols; path && *path; path++)
        if (open_given(symbolizer, *path, error))
            return -1;
    symbolizer->has_given_kernel = symbolizer->files.files.count > 0;
    return 0;
}

int symbolizer_take_programs_for_kernels(struct symbolizer *symbolizer, struct kl_error *error)
{
    vec_each (each, &symbolizer->debug_search.given) {
        struct given_file *given = *each;
        if (given->fd < 0 || given->is_used)
            continue;
        given->is_used = true;
        if (symbol_set_adopt(&symbolizer->files, fcntl(given->fd, F_DUPFD_CLOEXEC, 0), given->path,
                             NULL, error))
            return -1;
    }
    return 0;
}

bool symbolizer_has_given_kernel(const struct symbolizer *symbolizer)
{
    return symbolizer->has_given_kernel;
}

/* Adds the file that `find` finds, unless that cannot be moved to the boot. */
static void add_found(struct symbol_set *files, void (*find)(struct symbol_set *files))
{
    struct kl_error error;
    size_t count = files->files.count;
    find(files);
    if (files->files.count == count)
        return;
    files->files.items[count]->was_found = true;
    if (!symbol_set_relocate(files, files->boot, &error))
        return;
    notices_say(files->notices, "%s", error.message);
    symbol_set_drop_last(files);
    symbol_set_relocate(files, files->boot, &error);
}

static bool has_hidden_file(const struct symbol_set *files)
{
    vec_each (file, &files->files)
        if (symtab_is_hidden((*file)->table))
            return true;
    return false;
}

/* The linker's addresses would give wrong names to a kernel that moved by an unknown offset. */
static void drop_unplaced(struct symbol_set *files, const struct kl_arch *arch)
{
    const struct symbol_file *core = symbol_set_core(files, false);
    if (!core || files->knows_slides || (arch && !arch->has_kaslr))
        return;
    notices_say(files->notices,
                "%s is not used, because the kernel hid where it ran; lower the sysctl "
                "kernel.kptr_restrict, or give --offset",
                core->path);
    vec_each (file, &files->files)
        if (symtab_core_start((*file)->table))
            (*file)->fits = false;
}

static void search_for_names(struct symbol_set *files, bool wants_lines)
{
    if (!symbol_set_core(files, false) && !files->boot->kallsyms)
        add_found(files, symbol_set_find_running_kallsyms);
    if (!symbol_set_core(files, false))
        add_found(files, symbol_set_find_kallsyms);
    if (!symbol_set_core(files, wants_lines))
        add_found(files, symbol_set_find_vmlinux);
    if (!symbol_set_core(files, false) && !has_hidden_file(files))
        notices_say(files->notices,
                    "kernel frames have no names, because this machine has no symbols for %s; "
                    "give its kallsyms, System.map or vmlinux with --symbols",
                    boot_name(files->boot));
}

void symbolizer_search(struct symbolizer *symbolizer)
{
    if (symbolizer->has_searched)
        return;
    symbolizer->has_searched = true;
    if (symbolizer->target.needs_symbol_files)
        search_for_names(&symbolizer->files, symbolizer->options.lines);
    else if (symbolizer->options.lines)
        symbolizer_search_elf(symbolizer, NULL);
    drop_unplaced(&symbolizer->files, symbolizer->target.arch);
}

bool symbolizer_seek_kernel(struct symbolizer *symbolizer, bool has_names)
{
    const struct debug_search *search = &symbolizer->debug_search;
    if (symbolizer->has_given_kernel)
        return true;
    if (has_names || (!search->given.count && !search->servers.client))
        return false;
    if (!symbolizer->has_searched) {
        symbolizer->has_searched = true;
        symbolizer_search_elf(symbolizer, NULL);
        drop_unplaced(&symbolizer->files, symbolizer->target.arch);
    }
    return true;
}

void symbolizer_skip_search(struct symbolizer *symbolizer)
{
    symbolizer->has_searched = true;
}

void symbolizer_search_elf(struct symbolizer *symbolizer, const char *module)
{
    struct symbol_set *files = &symbolizer->files;
    if (!module && !symbol_set_core(files, true))
        add_found(files, symbol_set_find_vmlinux);
    if (!module || symbol_set_ko(files, module))
        return;
    struct boot_module *loaded = symbolizer_module(symbolizer, module);
    if (loaded)
        symbol_set_find_ko(files, loaded);
}

struct boot_module *symbolizer_module(struct symbolizer *symbolizer, const char *name)
{
    const struct symbolizer_target *target = &symbolizer->target;
    struct boot_module *module = boot_module_named(&symbolizer->boot, name);
    if (module || !target->ops || is_generated_code(name))
        return module;
    module = target->ops->describe_module(target->context, name);
    vec_push(symbolizer->arena, &symbolizer->boot.modules, module);
    return module;
}

struct debug_search *symbolizer_debug_search(struct symbolizer *symbolizer)
{
    return &symbolizer->debug_search;
}

/* The path may hold another program by now, or the event may come from another machine. */
struct user_file *symbolizer_recorded_file(struct symbolizer *symbolizer, const char *path,
                                           const char *build_id, uint64_t inode)
{
    path = table_intern(&symbolizer->strings, path);
    build_id = table_intern(&symbolizer->strings, build_id);
    const uint64_t identity[] = { (uintptr_t)path, (uintptr_t)build_id, inode };
    struct user_file *file = processes_file(&symbolizer->processes, identity, sizeof identity);
    if (file->path)
        return file;
    file->path = path;
    file->build_id = build_id;
    file->search = &symbolizer->debug_search;
    if (!build_id) {
        file->fd = inode ? user_file_try(path, inode, &file->status) : -1;
        return file;
    }
    file->fd = debug_search_program(file->search, path, build_id, &file->status);
    return file;
}
