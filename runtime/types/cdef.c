/* Parses C's type names and declarations, and lays structs out as the kernel's compiler does. */
#include "runtime/types/cdef.h"

#include "runtime/types/macros.h"

#include <bpf/btf.h>
#include <ctype.h>

enum { LARGEST_TYPE = 1 << 30 };

static struct ctype *type_new(struct cparser *p, struct ctype type)
{
    return arena_copy(p->types->arena, &type, sizeof type);
}

static unsigned scalar_alignment(const struct cparser *p, unsigned size)
{
    bool is_wider_than_word = size == 8 && p->types->word_size < 8;
    return is_wider_than_word ? macros_int64_alignment(p->types->arch) : size;
}

static const struct ctype *integer(struct cparser *p, const char *spelling, unsigned size,
                                   bool is_signed)
{
    return type_new(p, (struct ctype){ .kind = CTYPE_INTEGER,
                                       .spelling = spelling,
                                       .size = size,
                                       .alignment = scalar_alignment(p, size),
                                       .is_signed = is_signed,
                                       .is_char = same_string(spelling, "char") });
}

static const struct ctype *floating_point(struct cparser *p, const char *spelling, unsigned size)
{
    return type_new(p, (struct ctype){ .kind = CTYPE_OPAQUE,
                                       .spelling = spelling,
                                       .size = size,
                                       .alignment = scalar_alignment(p, size) });
}

static const struct ctype *complete(struct cparser *p, const struct ctype *type)
{
    if (!(type = ctype_resolve(p->types, type, p->error)))
        longjmp(p->failed, 1);
    if (type->kind == CTYPE_VOID)
        cparser_fail(p, "only a pointer can be to it", "`void` has no size");
    return type;
}

static unsigned alignment_of(const struct ctype *type)
{
    int alignment = type->btf ? btf__align_of(type->btf, type->id) : (int)type->alignment;
    return alignment > 0 ? (unsigned)alignment : 1;
}

static void define(struct cparser *p, const char *name, const struct ctype *type)
{
    *table_slot(&p->types->named, name, strlen(name)) = (void *)type;
}

static void define_constant(struct cparser *p, const char *name, struct cconstant constant)
{
    void *copy = arena_copy(p->types->arena, &constant, sizeof constant);
    *table_slot(&p->types->constants, name, strlen(name)) = copy;
}

static const char *need_name(struct cparser *p)
{
    const char *name = cparser_name(p);
    if (!name)
        cparser_fail(p, "write it as in C", "expected a name, but found `%s`", p->token);
    return name;
}

/* True if one of the qualifiers was `__user`. */
static bool skip_qualifiers(struct cparser *p)
{
    static const char *const ignored[] = { "const",   "volatile", "restrict", "__rcu",
                                           "__iomem", "__percpu", "__user",   NULL };
    bool is_user = false;
    for (; is_listed(p->token, ignored); cparser_advance(p))
        is_user |= same_string(p->token, "__user");
    return is_user;
}

static bool accept_packed(struct cparser *p)
{
    if (!cparser_accept(p, "__attribute__"))
        return cparser_accept(p, "__packed");
    cparser_expect(p, "(");
    cparser_expect(p, "(");
    if (!cparser_accept(p, "packed") && !cparser_accept(p, "__packed__"))
        cparser_fail(p, "only `packed` is known; add padding as fields",
                     "the attribute `%s` is not supported", p->token);
    cparser_expect(p, ")");
    cparser_expect(p, ")");
    return true;
}

/* u8, __s32, uint16_t, __be16 and their kin need no BTF. */
static const struct ctype *fixed_width(struct cparser *p, const char *name)
{
    static const struct {
        const char *prefix, *suffix;
        bool is_signed;
    } families[] = { { "uint", "_t", false }, { "int", "_t", true }, { "u", "", false },
                     { "s", "", true },       { "be", "", false },   { "le", "", false } };
    if (same_string(name, "size_t") || same_string(name, "uintptr_t"))
        return integer(p, name, p->types->word_size, false);
    if (same_string(name, "ssize_t") || same_string(name, "intptr_t"))
        return integer(p, name, p->types->word_size, true);
    if (same_string(name, "bool") || same_string(name, "_Bool"))
        return integer(p, name, 1, false);

    const char *rest = starts_with(name, "__") ? name + 2 : name;
    for (size_t i = 0; i < ARRAY_LENGTH(families); i++) {
        const char *prefix = families[i].prefix, *suffix = families[i].suffix;
        for (unsigned size = 1; size <= 8 && starts_with(rest, prefix); size *= 2)
            if (same_string(rest,
                            arena_printf(p->types->arena, "%s%u%s", prefix, 8 * size, suffix)))
                return integer(p, name, size, families[i].is_signed);
    }
    return NULL;
}

static const struct ctype *parse_integer(struct cparser *p)
{
    static const char *const words[] = {
        "unsigned", "signed", "char", "short", "int", "long", NULL
    };
    struct text spelling = { .arena = p->types->arena };
    for (; is_listed(p->token, words); cparser_advance(p))
        text_printf(&spelling, "%s%s", spelling.length ? " " : "", p->token);
    const char *name = spelling.bytes, *first_long = name ? strstr(name, "long") : NULL;
    if (!name)
        return NULL;
    unsigned size = 4;
    if (strstr(name, "char"))
        size = 1;
    else if (strstr(name, "short"))
        size = 2;
    else if (first_long)
        size = strstr(first_long + 1, "long") ? 8 : p->types->word_size;
    return integer(p, name, size, !strstr(name, "unsigned"));
}

static const struct ctype *type_named(struct cparser *p, const char *name)
{
    const struct ctype *type = NULL;
    if (p->scope && !table_get(&p->types->named, name, strlen(name))) {
        p->scope->was_asked = true;
        if (p->scope->find_type(p->scope, name, &type, p->error))
            longjmp(p->failed, 1);
    }
    return type ? type : ctype_named(p->types, name);
}

static const struct ctype *parse_base(struct cparser *p, bool *is_user);

static const struct ctype *parse_dimensions(struct cparser *p, const struct ctype *element)
{
    if (!cparser_accept(p, "["))
        return element;
    int64_t count = same_string(p->token, "]") ? 0 : cparser_number(p, false);
    cparser_expect(p, "]");
    cparser_nest(p, 1);
    element = complete(p, parse_dimensions(p, element));
    cparser_nest(p, -1);
    if (count < 0 || count > LARGEST_TYPE || count * element->size > LARGEST_TYPE)
        cparser_fail(p, "a type can take at most 1 GiB", "an array cannot have %lld elements",
                     (long long)count);
    return type_new(p, (struct ctype){ .kind = CTYPE_ARRAY,
                                       .spelling = arena_printf(p->types->arena, "%s[%u]",
                                                                element->spelling, (unsigned)count),
                                       .size = (unsigned)count * element->size,
                                       .alignment = alignment_of(element),
                                       .count = (unsigned)count,
                                       .target = element });
}

/* The name is NULL if there is none. A pointer to a function becomes a pointer to void. */
static const struct ctype *parse_declarator(struct cparser *p, const struct ctype *type,
                                            bool is_user, const char **name)
{
    int stars = 0;
    for (; cparser_accept(p, "*"); is_user = skip_qualifiers(p), stars++) {
        cparser_nest(p, 1);
        type = ctype_pointer(p->types, type, is_user);
    }
    cparser_nest(p, -stars);
    if (!cparser_accept(p, "(")) {
        *name = cparser_name(p);
        return parse_dimensions(p, type);
    }
    cparser_expect(p, "*");
    *name = cparser_name(p);
    cparser_expect(p, ")");
    cparser_expect(p, "(");
    for (int open = 1; open && *p->token; cparser_advance(p)) {
        if (*p->token == '(')
            open++;
        else if (*p->token == ')')
            open--;
    }
    return ctype_pointer(
        p->types, type_new(p, (struct ctype){ .kind = CTYPE_VOID, .spelling = "void" }), false);
}

/* Until the struct is laid out, a bitfield of no bits has this offset. */
enum { ALIGNS_NEXT = 1 };

static void parse_members(struct cparser *p, struct ctype *record)
{
    while (!cparser_accept(p, "}")) {
        bool is_user;
        const struct ctype *base = parse_base(p, &is_user);
        do {
            struct cmember member = { 0 };
            member.type = complete(p, parse_declarator(p, base, is_user, &member.name));
            member.name = member.name ? member.name : "";
            if (cparser_accept(p, ":")) {
                int64_t bits = cparser_number(p, false);
                if (member.type->kind != CTYPE_INTEGER || bits < 0 ||
                    bits > 8 * (int64_t)member.type->size)
                    cparser_fail(p, "a bitfield is part of an integer",
                                 "`%s` cannot have %lld bits", member.name, (long long)bits);
                member.bits = (unsigned)bits;
                member.bit_offset = bits ? 0 : ALIGNS_NEXT;
            }
            vec_push(p->types->arena, &record->members, member);
        } while (cparser_accept(p, ","));
        cparser_expect(p, ";");
    }
}

static uint64_t align(uint64_t bits, unsigned bytes)
{
    return (bits + 8 * bytes - 1) / (8 * bytes) * (8 * bytes);
}

static void lay_out(struct cparser *p, struct ctype *record, bool is_union, bool is_packed)
{
    uint64_t next = 0, end = 0;
    record->alignment = 1;
    vec_each (member, &record->members) {
        bool only_aligns = member->bit_offset == ALIGNS_NEXT;
        unsigned alignment = is_packed && !only_aligns ? 1 : alignment_of(member->type);
        unsigned unit = 8 * member->type->size;
        next = is_union ? 0 : next;
        if (!member->bits || (!is_packed && next / unit != (next + member->bits - 1) / unit))
            next = align(next, alignment);
        member->bit_offset = next;
        next += member->bits || only_aligns ? member->bits : 8 * (uint64_t)member->type->size;
        end = next > end ? next : end;
        if (alignment > record->alignment && (*member->name || member->type->kind != CTYPE_INTEGER))
            record->alignment = alignment;
    }
    if (end / 8 > LARGEST_TYPE)
        cparser_fail(p, "a type can take at most 1 GiB", "`%s` is too large", record->spelling);
    record->size = (unsigned)(align(end, record->alignment) / 8);
}

static void parse_enumerators(struct cparser *p, struct ctype *type)
{
    *type = *integer(p, type->spelling, 4, false);
    for (int64_t value = 0; !cparser_accept(p, "}"); value = (int64_t)((uint64_t)value + 1)) {
        const char *name = need_name(p);
        value = cparser_accept(p, "=") ? cparser_number(p, false) : value;
        define_constant(p, name, (struct cconstant){ value, type });
        vec_push(p->types->arena, &type->enumerators, (struct cenumerator){ name, value });
        type->is_signed |= value < 0;
        if (value > UINT32_MAX || value < INT32_MIN) {
            type->size = 8;
            type->alignment = scalar_alignment(p, 8);
        }
        if (!same_string(p->token, "}"))
            cparser_expect(p, ",");
    }
}

static const struct ctype *parse_tagged(struct cparser *p)
{
    const char *keyword = cparser_name(p);
    bool is_packed = accept_packed(p);
    const char *tag = cparser_name(p),
               *name = arena_printf(p->types->arena, "%s %s", keyword, tag ? tag : "");
    if (tag && !same_string(p->token, "{"))
        return type_named(p, name);

    struct ctype *type = type_new(p, (struct ctype){ .kind = CTYPE_STRUCT, .spelling = name });
    cparser_expect(p, "{");
    cparser_nest(p, 1);
    if (same_string(keyword, "enum")) {
        parse_enumerators(p, type);
    } else {
        parse_members(p, type);
        lay_out(p, type, same_string(keyword, "union"), accept_packed(p) || is_packed);
    }
    cparser_nest(p, -1);
    if (tag)
        define(p, name, type);
    return type;
}

static const struct ctype *parse_base(struct cparser *p, bool *is_user)
{
    static const char *const keywords[] = { "struct", "union", "enum", NULL };
    *is_user = skip_qualifiers(p);
    const struct ctype *type = is_listed(p->token, keywords) ? parse_tagged(p) : parse_integer(p);
    const char *name = type ? NULL : need_name(p);
    if (name && same_string(name, "void"))
        type = type_new(p, (struct ctype){ .kind = CTYPE_VOID, .spelling = name });
    else if (name && same_string(name, "float"))
        type = floating_point(p, name, 4);
    else if (name && same_string(name, "double"))
        type = floating_point(p, name, 8);
    else if (name && !(type = fixed_width(p, name)))
        type = type_named(p, name);
    *is_user |= skip_qualifiers(p);
    return type;
}

static void parse_declaration(struct cparser *p)
{
    if (cparser_accept(p, "#")) {
        if (!cparser_accept(p, "define"))
            cparser_fail(p, "the kernel's types come from BTF, without headers",
                         "only #define is known, and not #%s", p->token);
        const char *name = need_name(p);
        define_constant(p, name, (struct cconstant){ cparser_number(p, true), NULL });
        return;
    }
    bool is_user, is_typedef = cparser_accept(p, "typedef");
    const struct ctype *base = parse_base(p, &is_user);
    for (bool has_more = is_typedef; has_more; has_more = cparser_accept(p, ",")) {
        const char *name;
        const struct ctype *type = parse_declarator(p, base, is_user, &name);
        /* Looking up another typedef now keeps names from forming a cycle. */
        type = type->kind == CTYPE_NAMED && !strchr(type->spelling, ' ') ? complete(p, type) : type;
        define(p, name ? name : need_name(p), type);
    }
    if (*p->token)
        cparser_expect(p, ";");
}

const struct ctype *ctype_parse(struct kernel_types *types, const char *spelling,
                                struct kl_error *error)
{
    struct cparser parser = {
        .types = types, .error = error, .at = spelling, .scope = types->scope
    };
    struct cparser *p = &parser;
    if (setjmp(p->failed))
        return NULL;
    bool is_user;
    const char *name;
    cparser_advance(p);
    const struct ctype *base = parse_base(p, &is_user),
                       *type = parse_declarator(p, base, is_user, &name);
    if (name || *p->token)
        cparser_fail(p, "write it as \"struct file *\" or \"u32\"", "`%s` is not a type", spelling);
    return type;
}

bool ctype_is_hidden(struct kernel_types *types, const struct ctype *type)
{
    struct kl_error ignored;
    if (!types->scope && !ctype_is_programs(type))
        return false;
    /* A program's names may hold anything, even a declaration or a quote. */
    for (const char *at = type->spelling; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_: *", *at))
            return true;
    const struct ctype *parsed = ctype_parse(types, type->spelling, &ignored);
    return !parsed || !ctype_same(parsed, type);
}

const char *ctype_alias(struct kernel_types *types, const struct ctype *type)
{
    const char *name = arena_printf(types->arena, "__type_%zu", types->named.count);
    *table_slot(&types->named, name, strlen(name)) = (void *)type;
    return name;
}

int ctype_define(struct kernel_types *types, const char *declarations, int *line,
                 struct kl_error *error)
{
    struct cparser *p = arena_new(types->arena, struct cparser);
    *p = (struct cparser){ .types = types, .error = error, .at = declarations, .line = 1 };
    types->has_own_types = true;
    if (setjmp(p->failed)) {
        *line = p->token_line;
        return -1;
    }
    for (cparser_advance(p); *p->token;)
        parse_declaration(p);
    return 0;
}
