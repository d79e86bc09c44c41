/* Which build the running kernel and its modules are, and where they lie. */
#include "plugin/symbols/build_id.h"
#include "runtime/kernel/kernel.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/utsname.h>

static const char *read_build_id(struct kernel *kernel, const char *path)
{
    char id[BUILD_ID_SIZE];
    return *build_id_of_notes(path, id) ? arena_strdup(kernel->arena, id) : NULL;
}

void kernel_describe_build(struct kernel *kernel, struct boot *boot)
{
    struct utsname system = { 0 };
    uname(&system);
    boot->release = arena_strdup(kernel->arena, system.release);
    boot->build_id = read_build_id(kernel, "/sys/kernel/notes");
}

void kernel_describe_place(struct kernel *kernel, struct boot *boot)
{
    uint64_t start = kernel_symbol(kernel, "_stext"), end = kernel_symbol(kernel, "_etext");
    boot->reference = "_stext";
    boot->reference_address = start;
    boot->text_size = start && end ? end - start : 0;
}

struct boot_module *kernel_describe_module(struct kernel *kernel, const char *name)
{
    struct arena *arena = kernel->arena;
    struct boot_module *module = arena_new(arena, struct boot_module);
    struct text start = { .arena = arena };
    text_read_file(&start, AT_FDCWD, arena_printf(arena, "/sys/module/%s/sections/.text", name),
                   64);
    module->name = name;
    module->start = strtoull(text_string(&start), NULL, 16);
    module->build_id =
        read_build_id(kernel, arena_printf(arena, "/sys/module/%s/notes/.note.gnu.build-id", name));
    return module;
}
