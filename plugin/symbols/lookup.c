/* Answers from a kernel's files of symbols. A module's file is searched for when it is first
 * needed. */
#include "plugin/symbols/symbol_set.h"
#include "runtime/base/text.h"

/* A module's size counts its data too, so it can seem to reach into the next one. */
static struct boot_module *module_at(const struct boot *boot, uint64_t address)
{
    struct boot_module *nearest = NULL;
    vec_each (module, &boot->modules)
        if (address - (*module)->start < (*module)->size &&
            (!nearest || (*module)->start >= nearest->start))
            nearest = *module;
    return nearest;
}

/* Each boot loads a module somewhere else, but always at the same place within a page. */
static struct kl_frame name_in_module(const struct symbol_file *file,
                                      const struct boot_module *module, uint64_t address)
{
    const uint64_t page = ~UINT64_C(0xfff);
    uint64_t listed = file->fits ? symtab_module_start(file->table, module->name) : 0;
    uint64_t slide = file->origin->is_elf ? module->start - KL_MODULE_START
                                          : (module->start & page) - (listed & page);
    struct kl_frame frame = symtab_name(file->table, address - slide);
    frame.addr = address;
    return listed && same_or_both_null(frame.module, module->name) ? frame : (struct kl_frame){ 0 };
}

struct kl_frame symbol_set_name_in(struct symbol_set *set, struct boot_module *module,
                                   uint64_t address)
{
    struct kl_frame frame = { 0 };
    for (size_t i = 0; !frame.symbol && module->start; i++) {
        if (i == set->files.count)
            symbol_set_find_ko(set, module);
        if (i == set->files.count)
            break;
        frame = name_in_module(set->files.items[i], module, address);
    }
    if (frame.symbol)
        return frame;
    return (struct kl_frame){ .addr = address,
                              .module = module->name,
                              .offset = address - module->start };
}

struct kl_frame symbol_set_name(struct symbol_set *set, uint64_t address)
{
    struct boot_module *module = module_at(set->boot, address);
    vec_each (each, &set->files) {
        const struct symbol_file *file = *each;
        if (!file->fits || *file->origin->module)
            continue;
        /* Only the boot's own kallsyms can place what the boot does not list. */
        bool lists_all = !file->slide && !module;
        uint64_t listed = address - file->slide;
        struct kl_frame frame =
            lists_all ? symtab_name(file->table, listed) : symtab_name_in_core(file->table, listed);
        frame.addr = address;
        if (frame.symbol)
            return frame;
    }
    return module ? symbol_set_name_in(set, module, address) : (struct kl_frame){ .addr = address };
}

uint64_t symbol_set_function_size(const struct symbol_set *set, const struct kl_frame *frame)
{
    vec_each (file, &set->files) {
        uint64_t start = frame->addr - frame->offset - (*file)->slide;
        struct kl_frame listed = symtab_name((*file)->table, start);
        if ((*file)->fits && same_or_both_null(listed.symbol, frame->symbol))
            return symtab_function_size((*file)->table, start);
    }
    return 0;
}

uint64_t symbol_set_address(const struct symbol_set *set, const char *name)
{
    vec_each (file, &set->files) {
        uint64_t address = (*file)->fits ? symtab_address((*file)->table, name) : 0;
        /* Variables of each CPU are listed near zero, and do not move. */
        if (address)
            return address < symtab_core_start((*file)->table) ? address : address + (*file)->slide;
    }
    return 0;
}

bool symbol_set_lines(struct symbol_set *set, struct kl_frame frame, frame_list *frames)
{
    struct boot_module *module = frame.module ? boot_module_named(set->boot, frame.module) : NULL;
    if (module && !symbol_set_ko(set, module->name))
        symbol_set_find_ko(set, module);
    struct symbol_file *file =
        frame.module ? symbol_set_ko(set, frame.module) : symbol_set_core(set, true);
    bool has_lines = file && lines_open(&file->lines, file->fd, file->path);
    if (!has_lines || !frame.symbol)
        vec_push(set->arena, frames, frame);
    else if (frame.module)
        lines_expand_by_name(&file->lines, set->arena, frame, frames);
    else
        lines_expand(&file->lines, set->arena, frame, frame.addr - file->slide, frames);
    return has_lines;
}
