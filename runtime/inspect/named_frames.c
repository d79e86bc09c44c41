#include "runtime/inspect/named_frames.h"

#include "plugin/format/format.h"
#include "runtime/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct written_frame {
    struct kl_frame frame;
    uint64_t size; /* of its function; 0 if the text does not say */
    size_t length; /* of its text */
};

static const char *take_number(const char *at, uint64_t *number)
{
    char *end;
    *number = strtoull(at, &end, starts_with(at, "0x") ? 16 : 10);
    return isdigit((unsigned char)*at) && !strspn(end, WORD_CHARACTERS) ? end : NULL;
}

/* A module's build id may follow its name. */
static const char *take_module(struct arena *arena, const char *at, const char **module)
{
    if (!starts_with(at, " ["))
        return at;
    const char *name = at + strlen(" [");
    size_t length = strspn(name, WORD_CHARACTERS);
    const char *end = name + length + strspn(name + length, " 0123456789abcdef");
    if (!length || *end != ']')
        return at;
    *module = arena_strndup(arena, name, length);
    return end + 1;
}

static bool parse(struct arena *arena, const char *start, struct written_frame *written)
{
    size_t length = strspn(start, WORD_CHARACTERS ".");
    const char *at = start + length;
    if (isdigit((unsigned char)*start) || *at != '+' ||
        !(at = take_number(at + 1, &written->frame.offset)))
        return false;
    if (*at == '/' && !(at = take_number(at + 1, &written->size)))
        return false;
    written->frame.symbol = arena_strndup(arena, start, length);
    written->length = (size_t)(take_module(arena, at, &written->frame.module) - start);
    return true;
}

/* An oops shows where it happened on a line of its own, and on arm64 again in the stack. Every
 * other frame is a return address, which lies after its call. */
static bool is_interrupted(struct named_frames *frames, const char *line, const char *text,
                           const char *after)
{
    static const char *const labels[] = { "RIP: ",  "EIP: ", "pc : ", "PC is at ", "NIP ",
                                          "PSW : ", "ERA: ", "epc ",  "WARNING: ", NULL };
    for (const char *const *label = labels; *label; label++)
        if (memmem(line, (size_t)(after - line), *label, strlen(*label)))
            frames->interrupted = arena_strdup(frames->arena, text);
    return same_or_both_null(frames->interrupted, text) || starts_with(after, " (P)");
}

static struct symbol_file *find_file(struct named_frames *frames, const char *module)
{
    struct symbol_set *files = symbolizer_files(frames->symbolizer);
    for (int tries = 0; tries < 2; tries++) {
        vec_each (file, &files->files)
            if ((*file)->origin->is_elf && same_string((*file)->origin->module, module) &&
                lines_open(&(*file)->lines, (*file)->fd, (*file)->path))
                return *file;
        if (tries > 0 || table_get(&frames->explained, module, strlen(module) + 1))
            break;
        if (*module)
            symbol_set_find_ko(files, &(struct boot_module){ .name = module });
        else
            symbolizer_search_elf(frames->symbolizer, NULL);
    }
    return NULL;
}

static bool is_first_notice(struct named_frames *frames, const char *module)
{
    void **slot = table_slot(&frames->explained, module, strlen(module) + 1);
    bool is_first = !*slot;
    *slot = frames;
    return is_first;
}

/* A module's sections lie otherwise in its file than in memory, so its sizes may differ by padding.
 */
static bool has_size(const struct symbol_file *file, uint64_t start,
                     const struct written_frame *written)
{
    enum { PADDING = 64 };
    uint64_t size = symtab_function_size(file->table, start),
             slack = written->frame.module ? PADDING : 0;
    if (!size)
        return true;
    if (!written->size)
        return written->frame.offset <= size;
    return size <= written->size + slack && written->size <= size + slack;
}

/* 0 unless just one function fits. */
static uint64_t find_function(struct named_frames *frames, const struct symbol_file *file,
                              const struct written_frame *written)
{
    const struct kl_frame *frame = &written->frame;
    uint64_t found = 0;
    size_t namesakes = 0, fitting = 0;
    for (uint64_t start = 0; (start = symtab_next_function(file->table, frame->symbol, start));
         namesakes++) {
        if (has_size(file, start, written)) {
            found = start;
            fitting++;
        }
    }
    if (!fitting && written->size && is_first_notice(frames, file->path))
        notices_say(frames->notices,
                    "%s is of another build than the text: it has no `%s` of %#" PRIx64
                    " bytes. Give the right one with --symbols",
                    file->path, frame->symbol, written->size);
    if (fitting > 1 && is_first_notice(frames, frame->symbol))
        notices_say(frames->notices, "`%s` gets no line, because %zu functions have that name",
                    frame->symbol, namesakes);
    return fitting == 1 ? found : 0;
}

static frame_list *find_lines(struct named_frames *frames, const struct written_frame *written)
{
    const char *module = written->frame.module ? written->frame.module : "";
    frame_list *lines = arena_new(frames->arena, frame_list);
    struct symbol_file *file = find_file(frames, module);
    if (!file && is_first_notice(frames, module) && written->size)
        notices_say(frames->notices,
                    "frames in %s get no lines, because no file with its DWARF was found; give its "
                    "%s with --symbols",
                    *module ? module : "the kernel", *module ? ".ko" : "vmlinux");
    uint64_t start = file ? find_function(frames, file, written) : 0;
    if (start && *module)
        lines_expand_by_name(&file->lines, frames->arena, written->frame, lines);
    else if (start)
        lines_expand(&file->lines, frames->arena, written->frame, start + written->frame.offset,
                     lines);
    return lines;
}

static const frame_list *lines_of(struct named_frames *frames, const char *text,
                                  const struct written_frame *written)
{
    size_t key_size = strlen(text) + (written->frame.follows_call ? 1 : 0);
    frame_list *lines = table_get(&frames->lines, text, key_size);
    if (!lines) {
        struct written_frame lasting = *written;
        lasting.frame.symbol = symbolizer_string(frames->symbolizer, written->frame.symbol);
        lasting.frame.module = symbolizer_string(frames->symbolizer, written->frame.module);
        lines = find_lines(frames, &lasting);
        *table_slot(&frames->lines, text, key_size) = lines;
    }
    return lines;
}

static void write_lines(const frame_list *lines, const char *text, FILE *out)
{
    vec_each (frame, lines) {
        if (!frame->is_inlined) {
            fputs(text, out);
            format_write_source_line(out, frame);
            return;
        }
        format_write_frame(out, frame, false);
        fputs(", ", out);
    }
}

static size_t rewrite(struct named_frames *frames, struct arena *scratch, const char *line,
                      const char *at, FILE *out)
{
    struct written_frame written = { 0 };
    if (!parse(scratch, at, &written))
        return 0;
    const char *text = arena_strndup(scratch, at, written.length), *after = at + written.length;
    written.frame.follows_call =
        !is_interrupted(frames, line, text, after) && written.frame.offset > 0;
    const frame_list *lines = lines_of(frames, text, &written);
    const struct kl_frame *own = lines->count ? &lines->items[lines->count - 1] : NULL;
    frames->found++;
    if (!own || !own->file) {
        fputs(text, out);
        return written.length;
    }
    frames->annotated++;
    /* The text may have been through here before. */
    if (*after == ' ' && starts_with(after + 1, own->file))
        fputs(text, out);
    else
        write_lines(lines, text, out);
    return written.length;
}

size_t named_frames_rewrite(struct named_frames *frames, const char *line, const char *at,
                            FILE *out)
{
    if (at[strspn(at, WORD_CHARACTERS ".")] != '+')
        return 0;
    struct arena scratch = { .escape = frames->arena->escape };
    frames->lines.arena = frames->explained.arena = frames->arena;
    size_t length = rewrite(frames, &scratch, line, at, out);
    arena_free(&scratch);
    return length;
}
