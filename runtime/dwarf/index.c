/* Finds functions by address and types by name. A unit is walked only when it is first needed. */
#include "runtime/base/search.h"
#include "runtime/dwarf/internal.h"

#include <stdlib.h>

enum { LONGEST_NAME = 4096, MOST_RANGES = 1 << 22, MOST_RANGES_OF_FUNCTION = 64 };

static enum language language_of(Dwarf_Die *unit)
{
    /* These are newer than some versions of dwarf.h. */
    enum { LANG_CXX_17 = 0x2a, LANG_CXX_20 = 0x2b, LANG_C17 = 0x2c };
    switch (die_number(unit, DW_AT_language, 0)) {
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case LANG_C17:
        return LANGUAGE_C;
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case LANG_CXX_17:
    case LANG_CXX_20:
        return LANGUAGE_CXX;
    case DW_LANG_Rust:
        return LANGUAGE_RUST;
    case DW_LANG_Go:
        return LANGUAGE_GO;
    default:
        return LANGUAGE_OTHER;
    }
}

struct unit *unit_of(struct dw_reader *reader, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    struct unit unit = { 0 };
    if (!libdw.dwarf_diecu(die, &unit.die, NULL, NULL))
        unit.die = *die;
    struct unit *known = table_get(&reader->units, &unit.die.addr, sizeof unit.die.addr);
    if (known)
        return known;
    const char *producer =
        libdw.dwarf_formstring(libdw.dwarf_attr(&unit.die, DW_AT_producer, &attribute));
    bool is_gcc = producer && starts_with(producer, "GNU ");
    unit.language = language_of(&unit.die);
    /* gccgo has a convention of its own. */
    if (is_gcc && unit.language == LANGUAGE_GO)
        unit.language = LANGUAGE_OTHER;
    /* Most other compilers are built on LLVM, and its rules are the more careful. */
    unit.is_llvm = !is_gcc && unit.language != LANGUAGE_GO;
    known = arena_copy(reader->arena, &unit, sizeof unit);
    *table_slot(&reader->units, &unit.die.addr, sizeof unit.die.addr) = known;
    return known;
}

/* The linker leaves the code that it has dropped at address 0. */
static void add_ranges(struct dw_reader *reader, range_list *ranges, Dwarf_Die *die, size_t most)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; most-- && ranges->count < MOST_RANGES &&
                             (next = libdw.dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (start > 1 && start < end)
            vec_push(reader->arena, ranges, (struct code_range){ start, end, *die, ranges->count });
}

/* Of the copies of an inline function, the linker keeps the first, which here comes last. */
static int by_start(const void *left, const void *right)
{
    const struct code_range *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->order < b->order) - (a->order > b->order);
}

static void sort_ranges(range_list *ranges)
{
    if (ranges->count)
        qsort(ranges->items, ranges->count, sizeof *ranges->items, by_start);
}

static struct code_range *range_at(const range_list *ranges, uint64_t address)
{
    size_t low;
    COUNT_LEADING(low, ranges->count, ranges->items[middle].start <= address);
    /* A unit's one range may have those of other units within it. */
    for (size_t tries = 0; low-- && tries < 1024; tries++)
        if (address < ranges->items[low].end)
            return &ranges->items[low];
    return NULL;
}

const char *keyword_of(Dwarf_Die *type)
{
    switch (die_tag(type)) {
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
        return "struct ";
    case DW_TAG_union_type:
        return "union ";
    case DW_TAG_enumeration_type:
        return "enum ";
    case DW_TAG_typedef:
        return "";
    default:
        return NULL;
    }
}

struct walk {
    struct dw_reader *reader;
    struct unit *unit;
    const char *latest; /* entry. A damaged link to a sibling must not lead back over it */
    struct text key;
};

static void define(struct walk *walk, const char *prefix, const char *keyword, const char *name,
                   Dwarf_Die *die)
{
    struct dw_reader *reader = walk->reader;
    struct definition *definition = arena_new(reader->arena, struct definition);
    walk->key.length = 0;
    text_printf(&walk->key, "%s%s%s", prefix, keyword, name);
    void **slot = table_slot(&reader->definitions, walk->key.bytes, walk->key.length);
    *definition = (struct definition){ *die, walk->unit, *slot };
    *slot = definition;
}

/* Gives its whole name. */
static const char *index_type(struct walk *walk, Dwarf_Die *type, const char *scope)
{
    struct dw_reader *reader = walk->reader;
    const char *name = die_name(type), *whole = name, *keyword = keyword_of(type);
    Dwarf_Die declaration;
    if (!name || strnlen(name, LONGEST_NAME) + (scope ? strlen(scope) : 0) >= LONGEST_NAME)
        return scope;
    if (die_follow(type, DW_AT_specification, &declaration))
        whole = table_get(&reader->qualified_names, &declaration.addr, sizeof declaration.addr);
    else if (scope)
        whole = arena_printf(reader->arena, "%s::%s", scope, name);
    whole = whole ? whole : name;
    if (!keyword)
        return whole;
    if (whole != name)
        *table_slot(&reader->qualified_names, &type->addr, sizeof type->addr) = (void *)whole;
    if (die_has(type, DW_AT_declaration) || die_has(type, DW_AT_signature))
        return whole;

    define(walk, "", keyword, whole, type);
    if (strpbrk(name, "<[*( "))
        return whole;
    const char *dot = strrchr(name, '.');
    if (dot || whole != name)
        define(walk, SHORT_NAME_PREFIX, keyword, dot ? dot + 1 : name, type);
    return whole;
}

static void index_children(struct walk *walk, Dwarf_Die *parent, const char *scope, int depth)
{
    struct dw_reader *reader = walk->reader;
    Dwarf_Die imported;
    die_each_child(child, parent)
    {
        if ((const char *)child.addr <= walk->latest)
            return;
        walk->latest = child.addr;
        int tag = die_tag(&child);
        const char *inner = NULL;
        if (tag == DW_TAG_namespace || keyword_of(&child))
            inner = index_type(walk, &child, scope);
        else if (tag == DW_TAG_subprogram)
            add_ranges(reader, &walk->unit->functions, &child, MOST_RANGES_OF_FUNCTION);
        else if (tag == DW_TAG_enumerator && die_name(&child))
            define(walk, ENUMERATOR_PREFIX, "", die_name(&child), &child);
        else if (tag == DW_TAG_imported_unit && die_follow(&child, DW_AT_import, &imported))
            vec_push(reader->arena, &walk->unit->imports, unit_of(reader, &imported));
        else if (tag != DW_TAG_lexical_block && tag != DW_TAG_module)
            continue;
        if (depth < DEEPEST_DIE &&
            !(tag == DW_TAG_subprogram && die_has(&child, DW_AT_declaration)))
            index_children(walk, &child, walk->unit->language == LANGUAGE_C ? NULL : inner,
                           depth + 1);
    }
}

static void index_unit(struct dw_reader *reader, struct unit *unit)
{
    struct walk walk = { reader, unit, unit->die.addr, { .arena = reader->arena } };
    if (unit->is_indexed)
        return;
    unit->is_indexed = true;
    index_children(&walk, &unit->die, NULL, 0);
    sort_ranges(&unit->functions);
}

/* Asking for a skeleton's split unit would have libdw open a path that the file names. */
static bool next_unit(const struct dw_reader *reader, Dwarf_CU **unit, Dwarf_Die *die)
{
    while (!libdw.dwarf_get_units(reader->program.dwarf, *unit, unit, NULL, NULL, die, NULL))
        if (die->addr)
            return true;
    return false;
}

static struct unit *unit_at(struct dw_reader *reader, uint64_t address)
{
    if (!reader->has_listed_units) {
        Dwarf_Die die;
        reader->has_listed_units = true;
        for (Dwarf_CU *unit = NULL; next_unit(reader, &unit, &die);)
            add_ranges(reader, &reader->unit_ranges, &die, MOST_RANGES);
        sort_ranges(&reader->unit_ranges);
    }
    struct code_range *range = range_at(&reader->unit_ranges, address);
    return range ? unit_of(reader, &range->die) : NULL;
}

bool function_at(struct dw_reader *reader, uint64_t address, Dwarf_Die *function)
{
    struct unit *unit = unit_at(reader, address);
    if (!unit)
        return false;
    index_unit(reader, unit);
    struct code_range *range = range_at(&unit->functions, address);
    if (range)
        *function = range->die;
    return range;
}

const char *qualified_name(struct dw_reader *reader, Dwarf_Die *type)
{
    struct unit *unit = unit_of(reader, type);
    if (unit->language != LANGUAGE_C && unit->language != LANGUAGE_GO)
        index_unit(reader, unit);
    const char *name = table_get(&reader->qualified_names, &type->addr, sizeof type->addr);
    name = name ? name : die_name(type);
    return name && strnlen(name, LONGEST_NAME) < LONGEST_NAME ? name : NULL;
}

static void mark_unit(struct dw_reader *reader, struct unit *unit, int depth)
{
    if (!unit || unit->mark == reader->mark || depth > DEEPEST_DIE)
        return;
    unit->mark = reader->mark;
    index_unit(reader, unit);
    vec_each (imported, &unit->imports)
        mark_unit(reader, *imported, depth + 1);
}

void prefer_units(struct dw_reader *reader, const uint64_t *addresses, size_t count)
{
    reader->mark++;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Die function;
        mark_unit(reader, unit_at(reader, addresses[i]), 0);
        /* After link-time optimisation, the types are in the unit of the function's source. */
        if (function_at(reader, addresses[i], &function)) {
            function = die_origin(function);
            mark_unit(reader, unit_of(reader, &function), 0);
        }
    }
}

/* No unit is preferred afterwards. */
void index_all_units(struct dw_reader *reader)
{
    Dwarf_Die die;
    reader->mark++;
    for (Dwarf_CU *unit = NULL; !reader->has_indexed_all && next_unit(reader, &unit, &die);)
        mark_unit(reader, unit_of(reader, &die), 0);
    reader->has_indexed_all = true;
    reader->mark++;
}
