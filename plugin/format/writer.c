#include "plugin/format/writer.h"

#include "plugin/format/language.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static int run_guarded(struct writer *w, void (*write)(struct writer *))
{
    if (!w->memory || setjmp(w->out_of_memory))
        return -1;
    write(w);
    return 0;
}

int writer_run(FILE *out, const struct kl_document *document, void (*write)(struct writer *))
{
    struct writer w = { .out = out,
                        .document = document,
                        .whole = (const struct whole_document *)document };
    w.arena.escape = &w.out_of_memory;
    w.memory = open_memstream(&w.bytes, &w.length);
    int status = run_guarded(&w, write);
    if (w.memory)
        fclose(w.memory);
    free(w.bytes);
    arena_free(&w.arena);
    return status;
}

const char *writer_take(struct writer *w)
{
    if (fputc('\0', w->memory) == EOF || fflush(w->memory))
        arena_exhausted(&w->arena);
    rewind(w->memory);
    return w->bytes;
}

const char *writer_value(struct writer *w, const struct kl_value *value)
{
    format_write_value(w->memory, value, ESCAPE_ALL);
    return writer_take(w);
}

const char *writer_name(struct writer *w, const char *name)
{
    return writer_value(
        w, &(struct kl_value){ KL_VALUE_STRING, .string = { name, strlen(name), false } });
}

void writer_leave_out(struct writer *w, const struct kl_table *table, size_t rows,
                      const char *reason)
{
    if (rows && w->document->notice)
        w->document->notice(
            w->document->context,
            arena_printf(&w->arena, "this format leaves out %zu row%s of @%s, %s; -f json has all",
                         rows, rows == 1 ? "" : "s", table->name, reason));
}

bool writer_number_of(const struct kl_value *value, long double *number)
{
    switch (value->kind) {
    case KL_VALUE_SIGNED:
        *number = (long double)value->integer;
        return true;
    case KL_VALUE_UNSIGNED:
        *number = (long double)(uint64_t)value->integer;
        return true;
    case KL_VALUE_FLOAT:
        *number = value->number;
        return isfinite(*number);
    default:
        *number = 0;
        return false;
    }
}

bool writer_weights_of(const struct kl_table *table, const struct kl_row *row, long double *weight,
                       long double *base)
{
    *base = 0;
    if (!writer_number_of(&row->weight, weight) ||
        (table->is_comparison && !writer_number_of(&row->base_weight, base)))
        return false;
    *weight = table->is_comparison && row->value.kind == KL_VALUE_NIL ? 0 : *weight + *base;
    return *base >= 0 && *weight >= 0;
}

void format_write_number(FILE *out, long double number)
{
    if (number > -0x1p63L && number < 0x1p63L && number == (long double)(long long)number)
        fprintf(out, "%lld", (long long)number);
    else if (number >= 0x1p63L || number <= -0x1p63L)
        fprintf(out, "%.0Lf", number);
    else
        format_write_float(out, (double)number);
}

static const struct kl_stack *stack_in(const struct kl_value *value)
{
    return value->kind == KL_VALUE_STACK ? value->stack : NULL;
}

size_t writer_key_stacks(const struct kl_table *table, const struct kl_row *row,
                         const struct kl_stack **stacks)
{
    size_t count = 0;
    for (size_t i = 0; i < table->key_length && count < KL_MOST_KEY_PARTS; i++) {
        const struct kl_stack *stack = stack_in(&row->key[i]);
        if (stack && stack->in_user_space)
            stacks[count++] = stack;
    }
    bool has_user_frames = count > 0;
    for (size_t i = 0; i < table->key_length && count < KL_MOST_KEY_PARTS; i++) {
        const struct kl_stack *stack = stack_in(&row->key[i]);
        if (stack && !stack->in_user_space && !(stack->user && has_user_frames))
            stacks[count++] = stack;
    }
    return count;
}

const char *writer_stack_note(struct writer *w, const struct kl_stack *stack)
{
    if (stack->error) {
        fprintf(w->memory, "<no stack: %s>", stack->reason);
        return writer_take(w);
    }
    if (stack->user)
        return "<user>";
    return stack->truncated ? "<truncated>" : NULL;
}

/* `[file+0xSTART]`, or `[file]` where nothing shows the start of its function. */
static const char *stripped_name(struct writer *w, const struct kl_stack *stack, size_t index)
{
    const char *path = stack->frames[index].module, *name = base_name(path);
    struct kl_value start;
    if (*path == '[' && ends_with(path, "]"))
        name = arena_strndup(&w->arena, path + 1, strlen(path) - 2);
    if (!kl_frame_fact(stack, index, "function_addr", &start))
        return arena_printf(&w->arena, "[%s]", name);
    return arena_printf(&w->arena, "[%s+0x%" PRIx64 "]", name, (uint64_t)start.integer);
}

const char *writer_frame_name(struct writer *w, const struct kl_stack *stack, size_t index)
{
    const struct kl_frame *frame = &stack->frames[index];
    struct kl_frame bare = { frame->addr, frame->symbol, frame->module, .lacks_offset = true };
    /* A stripped program would otherwise have a frame for each of its instructions. */
    if (!frame->symbol && frame->module && stack->in_user_space)
        bare.symbol = stripped_name(w, stack, index);
    /* Every file has a <module> and its <lambda>s. */
    if (frame_is_interpreted(frame) && frame->symbol[0] == '<') {
        bare.symbol = arena_printf(&w->arena, "%s (%s)", frame->symbol, base_name(frame->file));
    }
    format_write_frame(w->memory, &bare, stack->in_user_space);
    return writer_take(w);
}

const char *writer_unit_of(const char *map)
{
    if (ends_with(map, "bytes"))
        return "bytes";
    if (ends_with(map, "nsecs"))
        return "nanoseconds";
    if (ends_with(map, "usecs"))
        return "microseconds";
    return "count";
}

const struct kl_value *writer_field_of(const struct kl_value *record, const char *name)
{
    for (size_t i = 0; record->kind == KL_VALUE_RECORD && i < record->group.count; i++)
        if (same_string(record->group.names[i], name) &&
            record->group.items[i].kind == KL_VALUE_SIGNED)
            return &record->group.items[i];
    return NULL;
}

bool writer_read_bucket(const struct kl_value *list, size_t index, struct bucket *bucket)
{
    if (index >= list->group.count)
        return false;
    const struct kl_value *item = &list->group.items[index];
    const struct kl_value *low = writer_field_of(item, "min"), *high = writer_field_of(item, "max");
    const struct kl_value *count = writer_field_of(item, "count");
    if (!low || !high || !count)
        return false;
    *bucket = (struct bucket){ low->integer, high->integer, count->integer };
    return true;
}

bool writer_is_histogram(const struct kl_value *value)
{
    struct bucket bucket;
    size_t count = 0;
    while (value->kind == KL_VALUE_LIST && writer_read_bucket(value, count, &bucket))
        count++;
    return value->kind == KL_VALUE_LIST && count == value->group.count;
}
