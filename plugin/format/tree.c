#include "plugin/format/tree.h"
#include "runtime/base/text.h"

struct builder {
    struct writer *w;
    struct tree tree;
    struct table names, children;
    bool names_maps;
};

static size_t descend(struct builder *b, size_t parent, const char *name, enum step_kind kind,
                      bool is_inlined)
{
    name = table_intern(&b->names, *name ? name : "<empty>");
    const uintptr_t identity[] = { parent, (uintptr_t)name, kind, is_inlined };
    void **slot = table_slot(&b->children, identity, sizeof identity);
    if (!*slot) {
        *slot = arena_copy(&b->w->arena, &b->tree.steps.count, sizeof(size_t));
        vec_push(&b->w->arena, &b->tree.steps,
                 (struct step){ name, kind, is_inlined, .parent = parent });
    }
    return *(size_t *)*slot;
}

static enum step_kind kind_of(const struct kl_stack *stack, const struct kl_frame *frame)
{
    if (stack->in_user_space)
        return STEP_USER;
    return frame->module ? STEP_MODULE : STEP_KERNEL;
}

static size_t descend_stack(struct builder *b, size_t at, const struct kl_stack *stack)
{
    const char *note = writer_stack_note(b->w, stack);
    at = note ? descend(b, at, note, STEP_NOTE, false) : at;
    for (size_t i = stack->depth; i--;) {
        const struct kl_frame *frame = &stack->frames[i];
        at = descend(b, at, writer_frame_name(b->w, stack, i), kind_of(stack, frame),
                     frame->is_inlined);
    }
    return at;
}

static size_t descend_row(struct builder *b, const struct kl_table *table, const char *map,
                          const struct kl_row *row)
{
    const struct kl_stack *stacks[KL_MOST_KEY_PARTS];
    size_t at = b->names_maps ? descend(b, 0, map, STEP_KEY, false) : 0;
    for (size_t i = 0; i < table->key_length; i++)
        if (row->key[i].kind != KL_VALUE_STACK)
            at = descend(b, at, writer_value(b->w, &row->key[i]), STEP_KEY, false);
    for (size_t i = 0, count = writer_key_stacks(table, row, stacks); i < count; i++)
        at = descend_stack(b, at, stacks[i]);
    return at ? at : descend(b, 0, map, STEP_KEY, false);
}

static void add_table(struct builder *b, const struct kl_table *table)
{
    const char *map = arena_printf(&b->w->arena, "@%s", writer_name(b->w, table->name));
    size_t left_out = 0;
    for (const struct kl_row *row = table->rows; row < table->rows + table->row_count; row++) {
        long double weight, base;
        if (!writer_weights_of(table, row, &weight, &base)) {
            left_out++;
            continue;
        }
        size_t end = descend_row(b, table, map, row);
        b->tree.steps.items[end].weight += weight;
        b->tree.steps.items[end].base += base;
    }
    b->tree.is_comparison |= table->is_comparison;
    writer_leave_out(b->w, table, left_out, "whose weight is negative or no number");
}

struct tree tree_build(struct writer *w, bool (*takes)(const struct kl_table *table))
{
    const struct kl_document *document = w->document;
    struct builder b = { .w = w, .names.arena = &w->arena, .children.arena = &w->arena };
    VEC(const struct kl_table *) tables = { 0 };
    size_t filled = 0;
    for (const struct kl_table *table = document->tables;
         table < document->tables + document->table_count; table++) {
        if (takes && !takes(table))
            continue;
        vec_push(&w->arena, &tables, table);
        const char *unit = writer_unit_of(table->name);
        if (table->row_count)
            b.tree.unit = !filled++ || same_or_both_null(b.tree.unit, unit) ? unit : NULL;
    }
    b.names_maps = filled > 1;
    vec_push(&w->arena, &b.tree.steps, (struct step){ .name = "all", .kind = STEP_KEY });
    vec_each (table, &tables)
        add_table(&b, *table);
    return b.tree;
}
