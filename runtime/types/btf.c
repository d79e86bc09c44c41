#include "runtime/types/btf.h"

#include "runtime/base/text.h"

#include <bpf/btf.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const char btf_path[] = "/sys/kernel/btf/vmlinux";

/* sysfs hands out a page per read, so mapping the file is far quicker where that is allowed. */
static struct btf *parse_btf(void)
{
    int fd = open(btf_path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct stat status;
    size_t size = fstat(fd, &status) ? 0 : (size_t)status.st_size;
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (data == MAP_FAILED)
        return btf__parse_raw(btf_path);
    struct btf *btf = btf__new(data, (__u32)size);
    munmap(data, size);
    return btf;
}

bool kernel_types_exist(void)
{
    return !access(btf_path, R_OK);
}

static const struct btf *core_types(struct kernel_types *types)
{
    if (!types->tried && !types->is_of_file)
        types->btf = parse_btf();
    types->tried = true;
    return types->btf;
}

static const struct btf *module_types(struct kernel_types *types, const char *name)
{
    vec_each (module, &types->modules)
        if (same_string(module->name, name))
            return module->btf;
    const char *path = arena_printf(types->arena, "/sys/kernel/btf/%s", name);
    vec_push(types->arena, &types->modules, (struct module_types){ name, NULL });
    return types->modules.items[types->modules.count - 1].btf =
               core_types(types) ? btf__parse_raw_split(path, types->btf) : NULL;
}

static void list_modules(struct kernel_types *types)
{
    glob_t paths;
    types->has_listed_modules = true;
    if (glob("/sys/kernel/btf/*", 0, NULL, &paths))
        return;
    for (size_t i = 0; i < paths.gl_pathc; i++)
        if (!same_string(paths.gl_pathv[i], btf_path))
            module_types(types, arena_strdup(types->arena, strrchr(paths.gl_pathv[i], '/') + 1));
    globfree(&paths);
}

bool kernel_types_at(struct kernel_types *types, size_t index, const struct btf **btf)
{
    if (!(*btf = core_types(types)) || !index)
        return *btf;
    if (!types->has_listed_modules)
        list_modules(types);
    *btf = index <= types->modules.count ? types->modules.items[index - 1].btf : NULL;
    return index <= types->modules.count;
}

static int find(struct kernel_types *types, const char *name, unsigned kind)
{
    int id = core_types(types) ? btf__find_by_name_kind(types->btf, name, kind) : -1;
    return id > 0 ? id : -1;
}

static void index_functions(struct kernel_types *types)
{
    types->functions.arena = types->arena;
    for (__u32 id = btf__type_cnt(types->btf); --id;) {
        const struct btf_type *type = btf__type_by_id(types->btf, id);
        const char *name =
            btf_is_func(type) ? btf__name_by_offset(types->btf, type->name_off) : NULL;
        if (name)
            *table_slot(&types->functions, name, strlen(name)) =
                arena_copy(types->arena, &id, sizeof id);
    }
}

/* libbpf compares every name, which a wildcard's thousands of matches cannot afford. */
int kernel_types_function(struct kernel_types *types, const char *name)
{
    enum { MOST_SEARCHES = 16 };
    if (++types->searches <= MOST_SEARCHES || !core_types(types))
        return find(types, name, BTF_KIND_FUNC);
    if (!types->functions.count)
        index_functions(types);
    const int *id = table_get(&types->functions, name, strlen(name));
    return id ? *id : -1;
}

/* A module's own types follow the kernel's, which may have a function of the same name. */
static int find_in_module(const struct kernel_types *types, const struct btf *btf, const char *name)
{
    for (__u32 id = btf__type_cnt(types->btf); id < btf__type_cnt(btf); id++) {
        const struct btf_type *type = btf__type_by_id(btf, id);
        if (btf_is_func(type) && same_string(btf__name_by_offset(btf, type->name_off), name))
            return (int)id;
    }
    return -1;
}

/* Of a function, or of a typedef for a pointer to one. */
static const struct signature *signature_of(struct kernel_types *types, const struct btf *btf,
                                            int id, unsigned skipped)
{
    const struct btf_type *type = id < 0 ? NULL : btf__type_by_id(btf, (__u32)id);
    while (type && (btf_is_func(type) || btf_is_typedef(type) || btf_is_ptr(type)))
        type = btf__type_by_id(btf, type->type);
    if (!type || !btf_is_func_proto(type))
        return NULL;
    struct signature *signature = arena_new(types->arena, struct signature);
    signature->btf_id = id;
    signature_read(types->arena, btf, type, skipped, types->word_size, signature);
    return signature;
}

const struct signature *kernel_types_signature(struct kernel_types *types, const char *module,
                                               const char *function)
{
    const struct btf *btf = module ? module_types(types, module) : core_types(types);
    if (!btf)
        return NULL;
    int id = module ? find_in_module(types, btf, function) : kernel_types_function(types, function);
    return signature_of(types, btf, id, 0);
}

/* The first parameter is the tracer's own. */
const struct signature *kernel_types_tracepoint(struct kernel_types *types, const char *event)
{
    int id = find(types, arena_printf(types->arena, "btf_trace_%s", event), BTF_KIND_TYPEDEF);
    return signature_of(types, types->btf, id, 1);
}

int kernel_types_struct(struct kernel_types *types, const char *name)
{
    return find(types, name, BTF_KIND_STRUCT);
}

static int member_offset(const struct btf *btf, const struct btf_type *type, const char *wanted)
{
    for (unsigned i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
        const struct btf_member *member = &btf_members(type)[i];
        const char *name = btf__name_by_offset(btf, member->name_off);
        int offset = (int)(btf_member_bit_offset(type, i) / 8);
        if (name && same_string(name, wanted))
            return offset;
        /* Randomised layouts wrap their members in an anonymous struct. */
        int inner =
            member->name_off ? -1 : member_offset(btf, btf__type_by_id(btf, member->type), wanted);
        if (inner >= 0)
            return offset + inner;
    }
    return -1;
}

int kernel_types_offset(struct kernel_types *types, const char *structure, const char *member)
{
    int id = kernel_types_struct(types, structure);
    return id < 0 ? -1 : member_offset(types->btf, btf__type_by_id(types->btf, (__u32)id), member);
}

void kernel_types_release(struct kernel_types *types)
{
    vec_each (module, &types->modules)
        btf__free(module->btf);
    btf__free(types->btf);
    types->modules.count = 0;
    types->btf = NULL;
    types->tried = types->has_listed_modules = false;
    types->named = (struct table){ .arena = types->arena };
}
