/* Finds where a source line starts to run.
 *
 * As in a debugger, that is its first statement in each function and in each inlined copy. Where
 * gcc marks statements, it is each duplicate of that too, so that an unrolled loop counts right. */
#include "runtime/base/search.h"
#include "runtime/base/suggest.h"
#include "runtime/base/text.h"
#include "runtime/source/live/provider/user/sites.h"

struct search {
    struct scopes *scopes;
    struct position wanted;
    struct table files; /* whether each is the wanted one, by the address of its name */
    struct suggestion nearest_file;
    struct table owners;
    struct line_matches matches;
};

/* The rows of the wanted line in one function. */
struct rows {
    const struct scope_of_code *function; /* NULL in assembly */
    VEC(const struct statement *) list;
};

bool same_position(struct position a, struct position b)
{
    return a.line == b.line && a.column == b.column &&
           (!a.file || !b.file || same_string(a.file, b.file));
}

size_t statements_before(const struct source_unit *unit, uint64_t address)
{
    size_t low;
    COUNT_LEADING(low, unit->statements.count, unit->statements.items[middle].address < address);
    return low;
}

bool statements_are_of_macro(const struct source_unit *unit, const struct scope_of_code *function,
                             struct position position)
{
    const struct statement *rows = unit->statements.items;
    vec_each (range, &function->ranges) {
        size_t end = statements_before(unit, range->end);
        for (size_t i = statements_before(unit, range->start); i + 1 < end; i++)
            if (same_position(rows[i].position, position) &&
                same_position(rows[i + 1].position, position))
                return true;
    }
    return false;
}

void sites_add(struct table *owners, const struct source_unit *unit, struct site site,
               site_list *sites)
{
    struct owner {
        const struct source_unit *unit;
        uint32_t count;
    };
    void **slot = table_slot(owners, &site.address, sizeof site.address);
    if (!*slot)
        *slot = arena_copy(owners->arena, &(struct owner){ unit, 0 }, sizeof(struct owner));
    struct owner *owner = *slot;
    if (owner->unit != unit)
        return;
    site.repeat = owner->count++;
    vec_push(owners->arena, sites, site);
}

/* Files */

/* Without `.` and `..`, and with a slash before each part. */
static const char *plain_path(struct arena *arena, const char *path)
{
    struct text plain = { .arena = arena };
    text_add(&plain, "");
    for (char *rest = arena_strdup(arena, path), *part; (part = strsep(&rest, "/"));) {
        if (same_string(part, "..") && plain.length) {
            plain.length = (size_t)(strrchr(plain.bytes, '/') - plain.bytes);
            plain.bytes[plain.length] = '\0';
        } else if (*part && !same_string(part, ".") && !same_string(part, "..")) {
            text_printf(&plain, "/%s", part);
        }
    }
    return text_string(&plain);
}

static bool is_wanted_file(struct search *search, const struct source_unit *unit, const char *file)
{
    static bool answers[] = { false, true };
    struct arena *arena = search->scopes->arena;
    const bool *known = table_get(&search->files, &file, sizeof file);
    if (known)
        return *known;
    const char *path = plain_path(arena, *file == '/' || !unit->directory
                                             ? file
                                             : arena_printf(arena, "%s/%s", unit->directory, file));
    bool is_wanted = ends_with(path, search->wanted.file);
    if (*path)
        suggestion_offer(&search->nearest_file, strrchr(path, '/') + 1);
    *table_slot(&search->files, &file, sizeof file) = &answers[is_wanted];
    return is_wanted;
}

/* Rows */

/* Of the scopes around a row, the line is in the one whose function is declared last before it.
 * That need not be the innermost, since optimised code interleaves. */
static const struct scope_of_code *scope_of_row(const struct scope_of_code *function,
                                                const struct statement *row)
{
    const struct scope_of_code *best = function;
    int best_line = 0;
    for (size_t i = 0; function && i <= function->copies.count; i++) {
        const struct scope_of_code *scope = i ? function->copies.items[i - 1] : function;
        if (!scope_holds_address(scope, row->address) && scope->entry != row->address)
            continue;
        struct position declared = source_function_position(scope->function);
        if ((!declared.file || same_string(declared.file, row->position.file)) &&
            declared.line <= row->position.line && declared.line >= best_line) {
            best = scope;
            best_line = declared.line;
        }
    }
    return best;
}

static void add_row(struct search *search, const struct source_unit *unit, const struct rows *rows,
                    const struct statement *row)
{
    const struct scope_of_code *scope = scope_of_row(rows->function, row);
    struct site site = { .kind = SITE_LINE, .address = row->address, .position = row->position };
    if (scope != rows->function) {
        site.inlined_die = scope->die_offset;
        site.function = source_function_name(search->scopes->arena, scope->function);
    }
    sites_add(&search->owners, unit, site, &search->matches.sites);
}

static void add_first_in_each_scope(struct search *search, const struct source_unit *unit,
                                    const struct rows *rows)
{
    struct table seen = { .arena = search->scopes->arena };
    vec_each (row, &rows->list) {
        const void *scope = scope_of_row(rows->function, *row);
        void **slot = table_slot(&seen, &scope, sizeof scope);
        if (!*slot)
            add_row(search, unit, rows, *row);
        *slot = &seen;
    }
}

static void add_rows(struct search *search, const struct source_unit *unit, const struct rows *rows)
{
    const struct statement *first = rows->list.items[0];
    vec_each (row, &rows->list)
        if ((*row)->position.column < first->position.column)
            first = *row;
    if (!rows->function || !unit->marks_statements || !first->position.column ||
        statements_are_of_macro(unit, rows->function, first->position)) {
        add_first_in_each_scope(search, unit, rows);
        return;
    }
    /* A function's cold part may start with another row for the function's first line. */
    bool is_first_line = false;
    vec_each (row, &rows->list)
        is_first_line |= (*row)->address == rows->function->entry &&
                         (*row)->position.column == first->position.column &&
                         *row == &unit->statements.items[statements_before(unit, (*row)->address)];
    vec_each (row, &rows->list)
        if ((*row)->position.column == first->position.column &&
            (!is_first_line || (*row)->address == rows->function->entry))
            add_row(search, unit, rows, *row);
}

static void note_neighbour(struct line_matches *matches, int wanted, int line)
{
    if (line < wanted && line > matches->line_before)
        matches->line_before = line;
    if (line > wanted && (!matches->line_after || line < matches->line_after))
        matches->line_after = line;
}

static void search_unit(struct search *search, struct source_unit *unit)
{
    struct arena *arena = search->scopes->arena;
    struct position wanted = search->wanted;
    VEC(struct rows) by_function = { 0 };
    scopes_read_statements(search->scopes, unit);
    vec_each (row, &unit->statements) {
        if (!is_wanted_file(search, unit, row->position.file))
            continue;
        search->matches.has_file = true;
        note_neighbour(&search->matches, wanted.line, row->position.line);
        if (row->position.line != wanted.line ||
            (wanted.column && row->position.column != wanted.column))
            continue;
        /* A row outside all functions is of one that the linker has discarded. */
        const struct scope_of_code *function =
            scopes_function_at(search->scopes, unit, row->address);
        if (!function && (unit->functions.count || !source_unit_holds(unit, row->address) ||
                          !elf_file_offset(search->scopes->elf, row->address, true)))
            continue;
        size_t i = by_function.count;
        while (i && by_function.items[i - 1].function != function)
            i--;
        if (!i)
            vec_push(arena, &by_function, (struct rows){ .function = function });
        vec_push(arena, &by_function.items[i ? i - 1 : by_function.count - 1].list, row);
    }
    vec_each (rows, &by_function)
        add_rows(search, unit, rows);
}

struct line_matches statements_find(struct scopes *scopes, struct position wanted)
{
    struct arena *arena = scopes->arena;
    const char *slash = strrchr(wanted.file, '/');
    struct search search = { .scopes = scopes,
                             .wanted = wanted,
                             .files.arena = arena,
                             .nearest_file.wanted = slash ? slash + 1 : wanted.file,
                             .owners.arena = arena };
    search.wanted.file = plain_path(arena, wanted.file);
    if (*search.wanted.file)
        vec_each (unit, &scopes->units)
            search_unit(&search, unit);
    search.matches.similar_file = search.nearest_file.best;
    return search.matches;
}
