/* Finds types, members and constants by name: a script's own first, then the probed program's,
 * the kernel's, and each module's. */
#include "runtime/types/ctype.h"

#include "runtime/base/suggest.h"
#include "runtime/base/text.h"
#include "runtime/types/macros.h"

#include <bpf/btf.h>
#include <stdio.h>

static struct ctype *ctype_new(struct kernel_types *types, struct ctype type)
{
    return arena_copy(types->arena, &type, sizeof type);
}

const struct ctype *ctype_named(struct kernel_types *types, const char *name)
{
    return ctype_new(types, (struct ctype){ .kind = CTYPE_NAMED, .spelling = name });
}

const struct ctype *ctype_pointer(struct kernel_types *types, const struct ctype *target,
                                  bool to_user)
{
    return ctype_new(
        types, (struct ctype){ .kind = CTYPE_POINTER,
                               .spelling = arena_printf(types->arena, "%s *", target->spelling),
                               .size = types->word_size,
                               .alignment = types->word_size,
                               .points_to_user = to_user,
                               .target = target });
}

const struct ctype *ctype_array(struct kernel_types *types, const struct ctype *element,
                                unsigned count)
{
    return ctype_new(types, (struct ctype){ .kind = CTYPE_ARRAY,
                                            .spelling = arena_printf(types->arena, "%s[%u]",
                                                                     element->spelling, count),
                                            .size = count * element->size,
                                            .alignment = element->alignment,
                                            .count = count,
                                            .target = element });
}

static const struct ctype *innermost(const struct ctype *type)
{
    while (type->kind == CTYPE_POINTER || type->kind == CTYPE_ARRAY)
        type = type->target;
    return type;
}

bool ctype_is_programs(const struct ctype *type)
{
    return innermost(type)->source;
}

bool ctype_is_kernels(const struct ctype *type)
{
    type = innermost(type);
    return type->btf || (type->kind == CTYPE_NAMED && !type->source);
}

static const char *without_keyword(const char *spelling)
{
    bool has_keyword = starts_with(spelling, "struct ") || starts_with(spelling, "union ");
    return has_keyword ? strchr(spelling, ' ') + 1 : spelling;
}

/* A program may mean several things by one name, and something else than C or the kernel does. */
static bool same_in_program(const struct ctype *a, const struct ctype *b)
{
    if (a->kind == CTYPE_NAMED || b->kind == CTYPE_NAMED)
        return a->source == b->source &&
               same_string(without_keyword(a->spelling), without_keyword(b->spelling));
    if (a->kind != b->kind || a->size != b->size)
        return false;
    switch (a->kind) {
    case CTYPE_INTEGER:
        return a->is_signed == b->is_signed;
    case CTYPE_POINTER:
    case CTYPE_ARRAY:
        return a->is_reference == b->is_reference && same_in_program(a->target, b->target);
    case CTYPE_STRUCT:
        return a->source && b->source && a->id == b->id &&
               same_string(without_keyword(a->spelling), without_keyword(b->spelling));
    default:
        return true;
    }
}

bool ctype_same(const struct ctype *a, const struct ctype *b)
{
    if (a == b)
        return true;
    if (!a || !b)
        return false;
    if (ctype_is_programs(a) || ctype_is_programs(b))
        return same_in_program(a, b);
    if (a->btf && a->btf == b->btf && a->id == b->id)
        return true;
    if (!same_string(a->spelling, b->spelling))
        return false;
    bool is_anonymous = ends_with(a->spelling, " ");
    return a->kind == CTYPE_NAMED || b->kind == CTYPE_NAMED ||
           (a->size == b->size && !is_anonymous);
}

static bool is_tagged_user(const struct btf *btf, unsigned id)
{
    for (const struct btf_type *type; (type = btf__type_by_id(btf, id)) && btf_is_mod(type);
         id = type->type)
        if (btf_is_type_tag(type) && same_string(btf__name_by_offset(btf, type->name_off), "user"))
            return true;
    return false;
}

const struct ctype *ctype_from_btf(struct kernel_types *types, const struct btf *btf, unsigned id)
{
    const struct btf_type *from = btf__type_by_id(btf, id);
    const char *typedef_name = NULL;
    while (btf_is_mod(from) || btf_is_typedef(from)) {
        if (btf_is_typedef(from) && !typedef_name)
            typedef_name = btf__name_by_offset(btf, from->name_off);
        id = from->type;
        from = btf__type_by_id(btf, id);
    }
    if (btf_is_ptr(from))
        return ctype_pointer(types, ctype_from_btf(types, btf, from->type),
                             is_tagged_user(btf, from->type));

    struct ctype type = { .kind = CTYPE_OPAQUE,
                          .spelling = signature_spell(types->arena, btf, id),
                          .typedef_name = typedef_name,
                          .btf = btf,
                          .id = id };
    if (!id || btf_is_fwd(from)) {
        type.kind = id ? CTYPE_NAMED : CTYPE_VOID;
    } else if (btf_is_array(from)) {
        type.kind = CTYPE_ARRAY;
        type.target = ctype_from_btf(types, btf, btf_array(from)->type);
        type.count = btf_array(from)->nelems;
        type.size = type.count * type.target->size;
    } else if (!btf_is_func_proto(from)) {
        type.size = from->size;
        if (btf_is_composite(from))
            type.kind = CTYPE_STRUCT;
        else if (!btf_is_float(from) && from->size <= 8)
            type.kind = CTYPE_INTEGER;
        if (btf_is_int(from))
            type.is_signed = btf_int_encoding(from) & BTF_INT_SIGNED;
        else if (btf_is_any_enum(from))
            type.is_signed = btf_kflag(from);
        type.is_char = same_string(type.spelling, "char");
    }
    return ctype_new(types, type);
}

struct search {
    struct suggestion nearest;
    unsigned kind; /* of BTF; 0 for a constant */
    const struct btf *btf;
    unsigned id;
    int64_t value;
};

static bool is_wanted(struct search *search, const struct btf *btf, __u32 name_offset,
                      bool suggests)
{
    const char *name = btf__name_by_offset(btf, name_offset);
    if (suggests && *name)
        suggestion_offer(&search->nearest, name);
    return !suggests && same_string(name, search->nearest.wanted);
}

struct cenumerator btf_enumerator(const struct btf *btf, const struct btf_type *type,
                                  unsigned index)
{
    if (btf_is_enum64(type)) {
        const struct btf_enum64 *wide = &btf_enum64(type)[index];
        return (struct cenumerator){ btf__name_by_offset(btf, wide->name_off),
                                     (int64_t)btf_enum64_value(wide) };
    }
    /* Before Linux 6.0 no enum is marked as signed, and small negative values are common. */
    const struct btf_enum *narrow = &btf_enum(type)[index];
    bool is_signed = btf_kflag(type) || (narrow->val < 0 && narrow->val > -4096);
    return (struct cenumerator){ btf__name_by_offset(btf, narrow->name_off),
                                 is_signed ? narrow->val : (int64_t)(uint32_t)narrow->val };
}

static bool search_in(struct search *search, const struct btf *btf, bool suggests)
{
    const struct btf *base = btf ? btf__base_btf(btf) : NULL;
    for (__u32 id = base ? btf__type_cnt(base) : 1; btf && id < btf__type_cnt(btf); id++) {
        const struct btf_type *type = btf__type_by_id(btf, id);
        unsigned kind = btf_is_enum64(type) ? BTF_KIND_ENUM : btf_kind(type);
        search->btf = btf;
        search->id = id;
        if (search->kind && kind == search->kind &&
            is_wanted(search, btf, type->name_off, suggests))
            return true;
        for (unsigned i = 0; !search->kind && kind == BTF_KIND_ENUM && i < btf_vlen(type); i++) {
            __u32 name =
                btf_is_enum64(type) ? btf_enum64(type)[i].name_off : btf_enum(type)[i].name_off;
            if (is_wanted(search, btf, name, suggests)) {
                search->value = btf_enumerator(btf, type, i).value;
                return true;
            }
        }
    }
    return false;
}

static int search_kernel(struct kernel_types *types, struct search *search, const char *what,
                         const char *name, struct kl_error *error)
{
    const struct btf *btf;
    for (size_t i = 0; kernel_types_at(types, i, &btf); i++)
        if (search_in(search, btf, false))
            return 0;
    error_usage(error, NOWHERE, "there is no %s `%s`", what, name);
    bool has_btf = kernel_types_at(types, 0, &btf);
    if (has_btf) {
        search_in(search, btf, true);
        if (!search->kind)
            macros_offer(&search->nearest);
    }
    if (search->nearest.best)
        return error_hint(error, "did you mean `%s`?", search->nearest.best);
    if (types->undeclared_hint && !has_btf)
        return error_hint(error, "%s has no BTF, so define it before the probes",
                          types->lacks_btf ? types->lacks_btf : "this kernel");
    if (types->undeclared_hint)
        return error_hint(error, "%s", types->undeclared_hint);
    if (!has_btf)
        return error_hint(error, "%s has no BTF, so declare it with cdef[[ ... ]]",
                          types->lacks_btf ? types->lacks_btf : "this kernel");
    return error_hint(
        error, "declare it with cdef[[ ... ]]; BTF has no macros, and only loaded modules' types");
}

const struct ctype *ctype_resolve(struct kernel_types *types, const struct ctype *type,
                                  struct kl_error *error)
{
    static const struct {
        const char *prefix;
        unsigned kind;
    } tags[] = { { "struct ", BTF_KIND_STRUCT },
                 { "union ", BTF_KIND_UNION },
                 { "enum ", BTF_KIND_ENUM },
                 { "", BTF_KIND_TYPEDEF } };
    if (type->kind != CTYPE_NAMED)
        return type;
    if (type->source)
        return type->source->define(type, error);
    const char *name = type->spelling;
    const struct ctype *known = table_get(&types->named, name, strlen(name));
    if (!known)
        known = table_get(&types->found_named, name, strlen(name));
    if (!known) {
        size_t tag = 0;
        while (!starts_with(name, tags[tag].prefix))
            tag++;
        struct search search = { .nearest.wanted = name + strlen(tags[tag].prefix),
                                 .kind = tags[tag].kind };
        if (search_kernel(types, &search, "type", name, error))
            return NULL;
        known = ctype_from_btf(types, search.btf, search.id);
        types->found_named.arena = types->arena;
        *table_slot(&types->found_named, name, strlen(name)) = (void *)known;
    }
    /* A typedef may name a struct that is defined later. Nothing else is left unresolved. */
    return strchr(name, ' ') ? known : ctype_resolve(types, known, error);
}

static bool is_in_per_cpu_section(const struct btf *btf, unsigned variable)
{
    int id = btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC);
    const struct btf_type *section = id < 0 ? NULL : btf__type_by_id(btf, (__u32)id);
    for (unsigned i = 0; section && i < btf_vlen(section); i++)
        if (btf_var_secinfos(section)[i].type == variable)
            return true;
    return false;
}

const struct ctype *ctype_of_variable(struct kernel_types *types, const char *name,
                                      bool *is_per_cpu)
{
    struct search search = { .nearest.wanted = name, .kind = BTF_KIND_VAR };
    const struct btf *btf;
    for (size_t i = 0; kernel_types_at(types, i, &btf); i++) {
        if (!search_in(&search, btf, false))
            continue;
        *is_per_cpu = is_in_per_cpu_section(btf, search.id);
        return ctype_from_btf(types, btf, btf__type_by_id(btf, search.id)->type);
    }
    return NULL;
}

bool ctype_program_constant(struct kernel_types *types, const char *name, int64_t *value)
{
    struct type_scope *scope = types->scope;
    if (!scope || table_get(&types->constants, name, strlen(name)) ||
        macros_find(types->arch, name, value) == MACRO_FOUND)
        return false;
    scope->was_asked = true;
    return scope->find_constant(scope, name, value);
}

static const struct cconstant *known_constant(const struct kernel_types *types, const char *name)
{
    const struct cconstant *known = table_get(&types->constants, name, strlen(name));
    return known ? known : table_get(&types->found_constants, name, strlen(name));
}

const struct ctype *ctype_enum_of(const struct kernel_types *types, const char *name)
{
    const struct cconstant *known = known_constant(types, name);
    return known ? known->enumeration : NULL;
}

int ctype_constant(struct kernel_types *types, const char *name, int64_t *value,
                   struct kl_error *error)
{
    if (ctype_program_constant(types, name, value))
        return 0;
    const struct cconstant *known = known_constant(types, name);
    if (known) {
        *value = known->value;
        return 0;
    }
    struct search search = { .nearest.wanted = name };
    struct cconstant found = { 0 };
    struct kl_error absence = { 0 };
    enum macro_status status = macros_find(types->arch, name, &found.value);
    if (status == MACRO_ABSENT && !search_kernel(types, &search, "constant", name, &absence)) {
        found = (struct cconstant){ search.value, ctype_from_btf(types, search.btf, search.id) };
    } else if (status == MACRO_ABSENT &&
               (status = macros_find_other(types->arch, name, &found.value)) == MACRO_ABSENT) {
        *error = absence;
        return -1;
    }
    if (status == MACRO_UNKNOWN_FOR_ARCH) {
        error_usage(error, NOWHERE, "`%s` differs between architectures, and is not known for %s",
                    name, types->arch ? types->arch : NATIVE_ARCH);
        return error_hint(error, "write its number");
    }
    *value = found.value;
    types->found_constants.arena = types->arena;
    *table_slot(&types->found_constants, name, strlen(name)) =
        arena_copy(types->arena, &found, sizeof found);
    return 0;
}

struct member_search {
    struct kernel_types *types;
    struct suggestion nearest;
    int fuel; /* a program's damaged struct may hold itself */
    bool is_ambiguous;
};

static bool find_member(struct member_search *search, const struct ctype *type,
                        struct cmember *member, int depth);

static bool find_within(struct member_search *search, const struct cmember *holder,
                        struct cmember *member, int depth)
{
    enum { DEEPEST = 64 };
    struct kl_error ignored;
    const struct ctype *type = holder->type;
    if (holder->is_base)
        type = ctype_resolve(search->types, type, &ignored);
    if (!type || depth == DEEPEST || !find_member(search, type, member, depth + 1))
        return false;
    member->bit_offset += holder->bit_offset;
    return true;
}

static bool find_inherited(struct member_search *search, const struct ctype *type,
                           struct cmember *member, int depth)
{
    bool is_found = false;
    struct cmember inherited;
    vec_each (base, &type->members) {
        if (!base->is_base || !find_within(search, base, &inherited, depth))
            continue;
        search->is_ambiguous |= is_found;
        is_found = true;
        *member = inherited;
    }
    return is_found;
}

static bool find_member(struct member_search *search, const struct ctype *type,
                        struct cmember *member, int depth)
{
    if (type->kind != CTYPE_STRUCT)
        return false;
    if (type->source)
        type->source->read_members(type);
    const struct btf_type *from = type->btf ? btf__type_by_id(type->btf, type->id) : NULL;
    size_t count = from ? btf_vlen(from) : type->members.count;
    if (type->source && (search->fuel -= (int)count + 1) < 0) {
        search->fuel = 0;
        return false;
    }
    for (unsigned i = 0; i < count; i++) {
        struct cmember own = from ? (struct cmember){ .name = btf__name_by_offset(
                                                          type->btf, btf_members(from)[i].name_off),
                                                      .bit_offset = btf_member_bit_offset(from, i),
                                                      .bits = btf_member_bitfield_size(from, i) }
                                  : type->members.items[i];
        if (*own.name && !same_string(own.name, search->nearest.wanted)) {
            suggestion_offer(&search->nearest, own.name);
            continue;
        }
        if (from)
            own.type = ctype_from_btf(search->types, type->btf, btf_members(from)[i].type);
        if (*own.name) {
            *member = own;
            return true;
        }
        if (!own.is_base && find_within(search, &own, member, depth))
            return true;
    }
    return find_inherited(search, type, member, depth);
}

static int hint_at_members(const struct ctype *type, struct kl_error *error)
{
    char all[300] = "";
    vec_each (member, &type->members) {
        size_t used = strlen(all);
        if (*member->name)
            snprintf(all + used, sizeof all - used, "%s%s", used ? ", " : "", member->name);
    }
    return *all ? error_hint(error, "it has %s", all) : -1;
}

/* The C library and the kernel each have their names for some fields of the structs that they
 * share.
 */
static bool find_in_kernels_twin(struct member_search *search, const struct ctype *type,
                                 struct cmember *member)
{
    struct kl_error ignored;
    if (!type->source || !starts_with(type->spelling, "struct "))
        return false;
    const struct ctype *twin =
        ctype_resolve(search->types, ctype_named(search->types, type->spelling), &ignored);
    return twin && twin->btf && twin->size == type->size && find_member(search, twin, member, 0);
}

int ctype_member(struct kernel_types *types, const struct ctype *type, const char *name,
                 struct cmember *member, struct kl_error *error)
{
    struct member_search search = { .types = types, .nearest.wanted = name, .fuel = 1 << 18 };
    bool is_found = find_member(&search, type, member, 0);
    struct suggestion nearest = search.nearest;
    if (search.is_ambiguous) {
        error_usage(error, NOWHERE, "`%s` inherits more than one `%s`", type->spelling, name);
        return error_hint(error, "put the name of its base before it, as in p.Base.%s", name);
    }
    if (is_found || find_in_kernels_twin(&search, type, member))
        return 0;
    error_usage(error, NOWHERE, "`%s` has no field `%s`", type->spelling, name);
    if (!nearest.best && type->source && type->kind == CTYPE_STRUCT)
        return hint_at_members(type, error);
    if (nearest.best)
        return error_hint(error, "did you mean `%s`?", nearest.best);
    return error_hint(
        error,
        type->kind == CTYPE_STRUCT
            ? "`bpftool btf dump file /sys/kernel/btf/vmlinux format c` shows the kernel's types"
            : "only a struct or a union has fields; cast() gives a pointer another type");
}
