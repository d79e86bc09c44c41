/* A table of functions, by their own share of a map and by that with their callees. */
#include "plugin/format/format.h"
#include "plugin/format/writer.h"
#include "runtime/base/table.h"
#include "runtime/base/text.h"

#include <math.h>
#include <stdlib.h>

enum { DEFAULT_FUNCTIONS = 20 };
enum { AFTER, BEFORE, SIDES };

struct function {
    const char *name;
    long double own[SIDES], total[SIDES];
    const struct kl_row *last_row; /* so that a recursion counts once */
};

struct ranking {
    struct writer *w;
    struct table by_name;
    VEC(struct function *) functions;
    long double whole[SIDES];
};

static void credit(struct ranking *r, const char *name, const struct kl_row *row,
                   const long double weights[SIDES], bool is_own)
{
    struct arena *arena = &r->w->arena;
    void **slot = table_slot(&r->by_name, name, strlen(name));
    if (!*slot) {
        *slot = arena_copy(arena, &(struct function){ .name = arena_strdup(arena, name) },
                           sizeof(struct function));
        vec_push(arena, &r->functions, *slot);
    }
    struct function *function = *slot;
    for (int side = 0; side < SIDES; side++) {
        function->own[side] += is_own ? weights[side] : 0;
        function->total[side] += function->last_row != row ? weights[side] : 0;
    }
    function->last_row = row;
}

static const char *function_name(struct writer *w, const struct kl_stack *stack, size_t index)
{
    const char *name = writer_frame_name(w, stack, index);
    if (stack->in_user_space || stack->frames[index].module)
        return name;
    /* That name is still at the start of the writer's memory. */
    fseek(w->memory, (long)strlen(name), SEEK_SET);
    fputs(" [kernel]", w->memory);
    return writer_take(w);
}

/* A row without any frame stands for itself. */
static void add_row(struct ranking *r, const struct kl_table *table, const struct kl_row *row,
                    const long double weights[SIDES])
{
    const struct kl_stack *stacks[KL_MOST_KEY_PARTS];
    size_t count = writer_key_stacks(table, row, stacks);
    bool is_innermost = true;
    for (size_t at = count; at--;)
        for (size_t i = 0; i < stacks[at]->depth; i++, is_innermost = false)
            credit(r, function_name(r->w, stacks[at], i), row, weights, is_innermost);
    if (!is_innermost)
        return;
    const char *note = count ? writer_stack_note(r->w, stacks[0]) : NULL;
    if (!count)
        format_write_row_name(r->w->memory, table, row);
    else if (!note)
        note = "<empty>";
    credit(r, note ? note : writer_take(r->w), row, weights, true);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct function *const *)a)->name, (*(struct function *const *)b)->name);
}

/* Without a comparison, all is change. */
static int by_change(const void *left, const void *right)
{
    const struct function *a = *(struct function *const *)left,
                          *b = *(struct function *const *)right;
    long double lead =
        fabsl(b->own[AFTER] - b->own[BEFORE]) - fabsl(a->own[AFTER] - a->own[BEFORE]);
    if (lead == 0)
        lead =
            fabsl(b->total[AFTER] - b->total[BEFORE]) - fabsl(a->total[AFTER] - a->total[BEFORE]);
    return lead == 0 ? by_name(left, right) : (lead > 0) - (lead < 0);
}

static double percent(const struct ranking *r, const long double amounts[SIDES], int side)
{
    return r->whole[side] > 0 ? (double)(100 * amounts[side] / r->whole[side]) : 0;
}

static const char *label_of(const struct function *function, double change, double total_change)
{
    const double least_shown = 0.005;
    if (function->total[BEFORE] == 0 || function->total[AFTER] == 0)
        return function->total[AFTER] == 0 ? "gone" : "new";
    change = fabs(change) < least_shown ? total_change : change;
    if (fabs(change) < least_shown)
        return "same";
    return change > 0 ? "more" : "less";
}

static void write_change(const struct ranking *r, const struct function *function)
{
    bool as_shares = r->w->whole->is_normalized;
    double own[SIDES], total[SIDES];
    for (int side = 0; side < SIDES; side++) {
        own[side] = as_shares ? percent(r, function->own, side) : (double)function->own[side];
        total[side] = as_shares ? percent(r, function->total, side) : (double)function->total[side];
    }
    double change = own[AFTER] - own[BEFORE], total_change = total[AFTER] - total[BEFORE];
    fprintf(r->w->out,
            as_shares ? "%10.2f%% %10.2f%% %+11.2f %+13.2f" : "%11.0f %11.0f %+11.0f %+13.0f",
            own[BEFORE], own[AFTER], change, total_change);
    fprintf(r->w->out, "  %-4s  %s\n", label_of(function, change, total_change), function->name);
}

static void write_heading(const struct ranking *r, const struct kl_table *table)
{
    struct writer *w = r->w;
    const char *unit = writer_unit_of(table->name);
    fprintf(w->out, "@%s: ", writer_name(w, table->name));
    if (table->is_comparison && w->whole->is_normalized)
        fprintf(w->out, "shares of each side, whose changes are in points\n");
    else if (table->is_comparison)
        fprintf(w->out, "%.0Lf before, %.0Lf after\n", r->whole[BEFORE], r->whole[AFTER]);
    else if (w->document->duration_ns)
        fprintf(w->out, "%.0Lf %s, over %.1f s\n", r->whole[AFTER],
                same_string(unit, "count") ? "in all" : unit,
                (double)w->document->duration_ns / 1e9);
    else
        fprintf(w->out, "%.0Lf %s\n", r->whole[AFTER],
                same_string(unit, "count") ? "in all" : unit);
    fputs(table->is_comparison
              ? " own before   own after      change  with callees        function\n"
              : "    own              with callees         function\n",
          w->out);
}

static void write_ranking(struct writer *w, const struct kl_table *table)
{
    struct ranking r = { w, .by_name.arena = &w->arena };
    size_t left_out = 0;
    for (const struct kl_row *row = table->rows; row < table->rows + table->row_count; row++) {
        long double weights[SIDES];
        if (!writer_weights_of(table, row, &weights[AFTER], &weights[BEFORE])) {
            left_out++;
            continue;
        }
        r.whole[AFTER] += weights[AFTER];
        r.whole[BEFORE] += weights[BEFORE];
        add_row(&r, table, row, weights);
    }
    writer_leave_out(w, table, left_out, "whose weight is negative or no number");
    if (!r.functions.count)
        return;

    size_t shown = w->whole->top ? (size_t)w->whole->top : DEFAULT_FUNCTIONS;
    shown = shown < r.functions.count ? shown : r.functions.count;
    qsort(r.functions.items, r.functions.count, sizeof *r.functions.items, by_change);
    if (w->whole->sorts_by_key)
        qsort(r.functions.items, shown, sizeof *r.functions.items, by_name);
    write_heading(&r, table);
    for (size_t i = 0; i < shown; i++) {
        const struct function *function = r.functions.items[i];
        if (table->is_comparison)
            write_change(&r, function);
        else
            fprintf(w->out, "%6.1f%% %11.0Lf  %6.1f%% %11.0Lf  %s\n",
                    percent(&r, function->own, AFTER), function->own[AFTER],
                    percent(&r, function->total, AFTER), function->total[AFTER], function->name);
    }
    if (shown < r.functions.count)
        fprintf(w->out, "and %zu more; --top N shows them, and -o FILE.html the stacks\n",
                r.functions.count - shown);
    fputc('\n', w->out);
}

/* A map without stacks has no functions. */
static void write_top(struct writer *w)
{
    const struct kl_stack *stacks[KL_MOST_KEY_PARTS];
    for (size_t i = 0; i < w->document->table_count; i++) {
        struct kl_table table = w->document->tables[i];
        if (table.row_count &&
            (table.is_comparison ? table.rows->weight.kind != KL_VALUE_NIL
                                 : writer_key_stacks(&table, table.rows, stacks) > 0)) {
            write_ranking(w, &table);
            continue;
        }
        if (w->whole->top && w->whole->top < table.row_count) {
            table.rows += table.row_count - w->whole->top;
            table.row_count = (size_t)w->whole->top;
        }
        format_text.write_table(w->out, &table);
    }
}

static int write_document(FILE *out, const struct kl_document *document)
{
    return writer_run(out, document, write_top);
}

const struct kl_format format_top = { "top", .write_document = write_document };
