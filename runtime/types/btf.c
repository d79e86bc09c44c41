#include "runtime/types/btf.h"

#include "runtime/base/text.h"

#include <bpf/btf.h>
#include <errno.h>
#include <glob.h>
#include <unistd.h>

bool kernel_types_exist(void)
{
    return !access(KERNEL_BTF_PATH, R_OK);
}

static bool has_file(struct kernel_types *types)
{
    return types->file.is_borrowed || (!types->lacks_btf && btf_file_open(&types->file));
}

static int check_file(const struct kernel_types *types, const struct btf *btf, const char *path,
                      struct kl_error *error)
{
    enum btf_endianness own =
        __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? BTF_BIG_ENDIAN : BTF_LITTLE_ENDIAN;
    if (!btf || btf__find_by_name_kind(btf, "task_struct", BTF_KIND_STRUCT) < 0) {
        error_usage(error, NOWHERE, "%s holds no kernel's BTF", path);
        return error_hint(
            error,
            "make it from a vmlinux with DWARF: pahole --btf_encode_detached=vmlinux.btf vmlinux");
    }
    if (btf__endianness(btf) == own && btf__pointer_size(btf) == types->word_size)
        return 0;
    error_usage(error, NOWHERE, "%s is of a kernel with another word size or byte order", path);
    return error_hint(error, "give the BTF of the kernel that is traced");
}

int kernel_types_use_file(struct kernel_types *types, const char *path, struct kl_error *error)
{
    if (access(path, R_OK))
        return error_usage(error, NOWHERE, "cannot read %s: %s", path, strerror(errno));
    types->btf = btf__parse(path, NULL);
    types->tried = true;
    if (check_file(types, types->btf, path, error))
        return -1;
    __u32 size;
    const void *bytes = btf__raw_data(types->btf, &size);
    if (!bytes)
        arena_exhausted(types->arena);
    btf_file_borrow(&types->file, arena_copy(types->arena, bytes, size), size);
    return 0;
}

static const struct btf *core_types(struct kernel_types *types)
{
    if (!types->tried && has_file(types) &&
        !(types->btf = btf__new(types->file.bytes, (__u32)types->file.size)) && errno == ENOMEM)
        arena_exhausted(types->arena);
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
    struct module_types *added = &types->modules.items[types->modules.count - 1];
    if (!types->file.is_borrowed && core_types(types))
        added->btf = btf__parse_raw_split(path, types->btf);
    return added->btf;
}

static void list_modules(struct kernel_types *types)
{
    glob_t paths;
    types->has_listed_modules = true;
    if (glob("/sys/kernel/btf/*", 0, NULL, &paths))
        return;
    for (size_t i = 0; i < paths.gl_pathc; i++)
        if (!same_string(paths.gl_pathv[i], KERNEL_BTF_PATH))
            module_types(types, arena_strdup(types->arena, strrchr(paths.gl_pathv[i], '/') + 1));
    globfree(&paths);
}

bool kernel_types_at(struct kernel_types *types, size_t index, const struct btf **btf)
{
    *btf = core_types(types);
    if (!*btf || index == 0)
        return *btf != NULL;
    if (!types->has_listed_modules)
        list_modules(types);
    *btf = index <= types->modules.count ? types->modules.items[index - 1].btf : NULL;
    return index <= types->modules.count;
}

static int find(struct kernel_types *types, const char *name, unsigned kind)
{
    return has_file(types) ? btf_file_find(&types->file, name, kind) : -1;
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

/* A search compares every name, which a wildcard's thousands of matches cannot afford. */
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
    return id >= 0 && core_types(types) ? signature_of(types, types->btf, id, 1) : NULL;
}

int kernel_types_struct(struct kernel_types *types, const char *name)
{
    return find(types, name, BTF_KIND_STRUCT);
}

int kernel_types_size(struct kernel_types *types, const char *structure)
{
    return has_file(types) ? btf_file_size(&types->file, structure) : -1;
}

int kernel_types_offset(struct kernel_types *types, const char *structure, const char *member)
{
    return has_file(types) ? btf_file_offset(&types->file, structure, member) : -1;
}

void kernel_types_release(struct kernel_types *types)
{
    vec_each (module, &types->modules)
        btf__free(module->btf);
    btf__free(types->btf);
    btf_file_close(&types->file);
    types->modules.count = 0;
    types->btf = NULL;
    types->tried = types->has_listed_modules = false;
    types->named = types->found_named = (struct table){ .arena = types->arena };
}
