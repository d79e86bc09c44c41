#include "plugin/format/scribe.h"

#include <math.h>
#include <stdlib.h>

static int run_guarded(struct scribe *s, void (*write)(struct scribe *))
{
    if (!s->memory || setjmp(s->out_of_memory))
        return -1;
    write(s);
    return 0;
}

int scribe_run(FILE *out, const struct kl_document *document, void (*write)(struct scribe *))
{
    struct scribe s = { .out = out, .document = document };
    s.arena.escape = &s.out_of_memory;
    s.memory = open_memstream(&s.bytes, &s.length);
    int status = run_guarded(&s, write);
    if (s.memory)
        fclose(s.memory);
    free(s.bytes);
    arena_free(&s.arena);
    return status;
}

const char *scribe_take(struct scribe *s)
{
    if (fputc('\0', s->memory) == EOF || fflush(s->memory))
        arena_exhausted(&s->arena);
    rewind(s->memory);
    return s->bytes;
}

const char *scribe_value(struct scribe *s, const struct kl_value *value)
{
    format_write_value(s->memory, value, ESCAPE_ALL);
    return scribe_take(s);
}

const char *scribe_name(struct scribe *s, const char *name)
{
    return scribe_value(
        s, &(struct kl_value){ KL_VALUE_STRING, .string = { name, strlen(name), false } });
}

void scribe_leave_out(struct scribe *s, const struct kl_table *table, size_t rows,
                      const char *reason)
{
    if (rows && s->document->notice)
        s->document->notice(
            s->document->context,
            arena_printf(&s->arena, "this format leaves out %zu row%s of @%s, %s; -f json has all",
                         rows, rows == 1 ? "" : "s", table->name, reason));
}

bool number_of(const struct kl_value *value, long double *number)
{
    *number = value->kind == KL_VALUE_FLOAT      ? value->number
              : value->kind == KL_VALUE_UNSIGNED ? (long double)(uint64_t)value->integer
                                                 : (long double)value->integer;
    return (value->kind == KL_VALUE_SIGNED || value->kind == KL_VALUE_UNSIGNED ||
            value->kind == KL_VALUE_FLOAT) &&
           isfinite(*number);
}

void write_number(FILE *out, long double number)
{
    if (number > -0x1p63L && number < 0x1p63L && number == (long double)(long long)number)
        fprintf(out, "%lld", (long long)number);
    else if (number >= 0x1p63L || number <= -0x1p63L)
        fprintf(out, "%.0Lf", number);
    else
        format_write_float(out, (double)number);
}

size_t key_stacks(const struct kl_table *table, const struct kl_row *row,
                  const struct kl_stack **stacks)
{
    size_t count = 0, of_user = 0;
    for (int in_user_space = 1; in_user_space >= 0; in_user_space--, of_user = count) {
        for (size_t i = 0; i < table->key_length && count < KL_MOST_KEY_PARTS; i++) {
            const struct kl_stack *stack =
                row->key[i].kind == KL_VALUE_STACK ? row->key[i].stack : NULL;
            if (stack && stack->in_user_space == in_user_space && !(stack->user && of_user))
                stacks[count++] = stack;
        }
    }
    return count;
}

const char *stack_note(struct scribe *s, const struct kl_stack *stack)
{
    if (!stack->error)
        return stack->user ? "<user>" : stack->truncated ? "<truncated>" : NULL;
    fprintf(s->memory, "<no stack: %s>", stack->reason);
    return scribe_take(s);
}

const char *frame_name(struct scribe *s, const struct kl_frame *frame, bool is_in_user_space)
{
    struct kl_frame bare = { frame->addr, frame->symbol, frame->module, .lacks_offset = true };
    /* A stripped program would otherwise have a frame for each of its instructions. */
    if (!frame->symbol && frame->module && is_in_user_space) {
        const char *slash = strrchr(frame->module, '/');
        bare.symbol = arena_printf(&s->arena, frame->module[0] == '[' ? "%s" : "[%s]",
                                   slash ? slash + 1 : frame->module);
    }
    format_write_frame(s->memory, &bare, is_in_user_space);
    return scribe_take(s);
}
