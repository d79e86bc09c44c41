#include "runtime/inspect/symbolize.h"

#include "plugin/format/format.h"
#include "plugin/symbols/build_id.h"
#include "runtime/base/clock.h"
#include "runtime/base/text.h"
#include "runtime/inspect/named_frames.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_DIGITS = 16 };

static const char hex_digits[] = "0123456789abcdefABCDEF";

/* ply prints a failed capture's errno as if it were the stack's id. */
static const struct {
    const char *text, *name, *cause;
} failed_captures[] = {
    { "<STACKID4294967282>", "EFAULT",
      "the kernel had no frames to give: the event came in user mode, or the kernel "
      "makes no fake registers for its tracepoints, as on mips and on riscv before Linux 6.4" },
    { "<STACKID4294967279>", "EEXIST",
      "another stack had the same bucket in the tracer's table, so this one was lost" },
    { "<STACKID4294967284>", "ENOMEM", "the tracer's table of stacks was full" },
};

struct job {
    struct symbolizer *symbolizer;
    struct symbol_set *files;
    const struct symbolize_options *options;
    FILE *out;         /* NULL while the text is read only for its offset */
    bool uses_running; /* the running kernel's kallsyms is among the files */
    bool is_placed;    /* by the options, and so not by the text */
    bool has_offset;   /* from the options or the text */
    uint64_t offset;
    struct named_frames frames;
    bool has_named;
    bool has_guessed; /* names were written before the text could give an offset */
    bool has_explained[ARRAY_LENGTH(failed_captures)];
};

/* Placing the files */

static bool find_running_offset(const struct job *job, uint64_t text_start, uint64_t *offset)
{
    return job->options->running_offset(job->options->context, text_start, offset);
}

/* The offset counts from the linker's addresses, which a kallsyms does not have. `base` is where
 * the kernel would be without KASLR, or 0. */
static int use_offset(struct job *job, uint64_t offset, uint64_t base, struct kl_error *error)
{
    const uint64_t alignment = 2 << 20;
    const struct symbol_file *lowest = symbol_set_least_moved(job->files);
    uint64_t files_offset = 0;
    if (lowest && !lowest->is_unmoved) {
        uint64_t start = symtab_address(lowest->table, "_stext");
        if (base && start) {
            files_offset = (start - base) & -alignment;
        } else if (job->uses_running && !find_running_offset(job, start, &files_offset)) {
            error_refused(error, "an offset cannot be applied to this kernel's kallsyms, whose own "
                                 "is not known");
            return error_hint(error, "give its System.map or vmlinux with --symbols, or use --ref");
        }
    }
    job->has_offset = true;
    job->offset = offset;
    job->files->boot->knows_offset = true;
    job->files->boot->offset = offset - files_offset;
    return symbol_set_relocate(job->files, job->files->boot, error);
}

static bool is_running_build(const struct symbol_set *files, const struct boot *running)
{
    vec_each (file, &files->files) {
        const struct kl_symbol_origin *origin = (*file)->origin;
        if (*origin->module)
            continue;
        if (!running->build_id || !build_ids_match(origin->build_id, running->build_id))
            return false;
    }
    return true;
}

static int place_files(struct job *job, struct kl_error *error)
{
    const struct symbolizer_options *given = symbolizer_options(job->symbolizer);
    struct symbol_set *files = job->files;
    struct boot boot = { 0 };
    uint64_t offset;
    if (job->options->has_boot) {
        symbolizer_search(job->symbolizer);
        job->is_placed = true;
        return 0;
    }
    if (symbolizer_take_programs_for_kernels(job->symbolizer, error))
        return -1;
    boot_describe_running(job->options->arena, &boot);
    job->uses_running = is_running_build(files, &boot);
    if (!job->uses_running)
        boot = (struct boot){ 0 };
    else if (symbol_set_add(files, "/proc/kallsyms", error))
        return -1;
    if (symbolizer_use_boot(job->symbolizer, boot, error))
        return -1;
    if (job->uses_running)
        files->files.items[files->files.count - 1]->was_found = true;
    if (given->lines)
        symbolizer_search_elf(job->symbolizer, NULL);
    /* The search would drop files whose offset is not known, and the text may yet give one. */
    symbolizer_skip_search(job->symbolizer);
    job->is_placed = given->reference || given->has_offset ||
                     (!job->uses_running && symbol_set_offset(files, &offset));
    return given->has_offset ? use_offset(job, given->offset, 0, error) : 0;
}

/* Naming */

static void write_name(struct job *job, struct kl_frame frame, const char *separator)
{
    struct arena arena = { .escape = job->options->arena->escape };
    if (frame.symbol && !job->has_named && !job->files->knows_slides)
        notices_say(job->options->notices,
                    "the KASLR offset is not known, and is taken as 0; if the kernel moved, "
                    "give --ref, --offset, -i or that boot's kallsyms");
    if (frame.symbol)
        job->has_named = true;
    struct kl_stack lines = symbolizer_add_lines(job->symbolizer, &arena,
                                                 (struct kl_stack){ .frames = &frame, .depth = 1 });
    for (size_t i = 0; i < lines.depth; i++) {
        fputs(i ? separator : "", job->out);
        struct frame_style style = { .is_hex = symbolizer_options(job->symbolizer)->hex_offsets };
        if (style.is_hex && frame.symbol)
            style.function_size = symbolizer_function_size(job->symbolizer, &frame);
        format_write_frame_as(job->out, &lines.frames[i], style);
    }
    arena_free(&arena);
}

/* The length of a leading 0x. */
static size_t count_prefix(const char *text)
{
    return starts_with(text, "0x") || starts_with(text, "0X") ? 2 : 0;
}

static int name_addresses(struct job *job, char *const *addresses, struct kl_error *error)
{
    for (char *const *address = addresses; *address; address++) {
        const char *digits = *address + count_prefix(*address);
        if (!*digits || digits[strspn(digits, hex_digits)] || strlen(digits) > MOST_DIGITS) {
            error_usage(error, NOWHERE, "`%s` is not an address", *address);
            return error_hint(error, "write it in hex, or send a text to standard input");
        }
    }
    for (; *addresses; addresses++) {
        write_name(job, symbol_set_name(job->files, strtoull(*addresses, NULL, 16)), "\n");
        fputc('\n', job->out);
    }
    return 0;
}

/* Rewriting a text */

/* Gives the length of what it replaced, or 0. */
static size_t explain_failed_capture(struct job *job, const char *text)
{
    for (size_t i = 0; i < ARRAY_LENGTH(failed_captures); i++) {
        if (!starts_with(text, failed_captures[i].text))
            continue;
        fprintf(job->out, "<no stack: %s>", failed_captures[i].name);
        if (!job->has_explained[i])
            notices_say(job->options->notices, "<no stack: %s> most likely means that %s",
                        failed_captures[i].name, failed_captures[i].cause);
        job->has_explained[i] = true;
        return strlen(failed_captures[i].text);
    }
    return 0;
}

static bool looks_like_address(const char *word, size_t length)
{
    size_t prefix = count_prefix(word), digits = length - prefix;
    if (!digits || digits > MOST_DIGITS || strspn(word + prefix, hex_digits) != digits)
        return false;
    if (prefix)
        return true;
    bool has_letter = strspn(word, "0123456789") < length;
    if (has_letter)
        return digits >= 8;
    /* Decimal digits alone are more likely a count or a time, unless they fill a kernel pointer. */
    return digits == 16 || (digits == 8 && *word >= '8');
}

static bool name_word(struct job *job, const char *word, size_t length)
{
    if (!looks_like_address(word, length))
        return false;
    struct kl_frame frame = symbol_set_name(job->files, strtoull(word, NULL, 16));
    if (!frame.symbol)
        return false;
    write_name(job, frame, ", ");
    return true;
}

static size_t count_word(const char *text, const char *end)
{
    const char *at = text;
    while (at < end && (isalnum((unsigned char)*at) || *at == '_'))
        at++;
    return (size_t)(at - text);
}

static void rewrite(struct job *job, const char *text, const char *end)
{
    for (const char *at = text, *line = text; at < end;) {
        size_t length = count_word(at, end);
        size_t frame_length = length ? named_frames_rewrite(&job->frames, line, at, job->out) : 0;
        bool is_replaced = frame_length > 0;
        if (*at == '\n')
            line = at + 1;
        if (frame_length) {
            length = frame_length;
        } else if (length) {
            /* A number after + or / is an offset or a size, and one after a dot a fraction. */
            bool is_part = at > text && (at[-1] == '+' || at[-1] == '/' || at[-1] == '.');
            is_replaced = !is_part && name_word(job, at, length);
        } else if (*at == '<' && (length = explain_failed_capture(job, at))) {
            is_replaced = true;
        } else {
            length = 1;
        }
        if (!is_replaced)
            fwrite_unlocked(at, 1, length, job->out);
        at += length;
    }
}

/* A panic says the offset in its last lines. */
static bool parse_offset_line(const char *line, size_t length, uint64_t *offset, uint64_t *base)
{
    static const char *const starts[] = { "Kernel Offset: ", "Kernel relocated by " };
    for (size_t i = 0; i < ARRAY_LENGTH(starts); i++) {
        const char *found = memmem(line, length, starts[i], strlen(starts[i]));
        if (!found)
            continue;
        const char *value = found + strlen(starts[i]);
        *offset = *base = 0;
        if (starts_with(value, "disabled"))
            return true;
        if (!count_prefix(value))
            continue;
        char *end;
        *offset = strtoull(value, &end, 16);
        if (starts_with(end, " from "))
            *base = strtoull(end + strlen(" from "), NULL, 16);
        return true;
    }
    return false;
}

/* Text is held back, since an offset may yet come for it. */
struct held_text {
    struct text text;
    size_t written, scanned;
    uint64_t since; /* when the oldest part came */
};

static void write_held(struct job *job, struct held_text *held, size_t end)
{
    if (job->out)
        rewrite(job, held->text.bytes + held->written, held->text.bytes + end);
    held->written = end;
}

static int scan_lines(struct job *job, struct held_text *held, bool takes_partial_line,
                      struct kl_error *error)
{
    while (held->scanned < held->text.length) {
        const char *line = held->text.bytes + held->scanned;
        size_t left = held->text.length - held->scanned;
        const char *newline = memchr(line, '\n', left);
        uint64_t offset, base;
        if (!newline && !takes_partial_line)
            break;
        size_t length = newline ? (size_t)(newline + 1 - line) : left;
        held->scanned += length;
        if (!parse_offset_line(line, length, &offset, &base))
            continue;
        if (!job->is_placed && job->has_guessed && !job->has_offset)
            notices_say(job->options->notices,
                        "the offset %#" PRIx64
                        " came late, so names above may be wrong; give it with --offset",
                        offset);
        if (!job->is_placed && use_offset(job, offset, base, error))
            return -1;
        /* The line's own addresses are where the kernel might have been, and get no names. */
        write_held(job, held, held->scanned - length);
        if (job->out)
            fwrite(line, 1, length, job->out);
        held->written = held->scanned;
    }
    return 0;
}

/* If the files can give names without an offset, text is held only while more keeps coming, and not
 * for long. */
static bool keeps_holding(const struct job *job, const struct held_text *held, int fd)
{
    enum { IDLE_MILLISECONDS = 100, LONGEST_NS = 1000000000 };
    if (job->is_placed)
        return false;
    if (!job->files->knows_slides)
        return true;
    return clock_ns(CLOCK_MONOTONIC) - held->since < LONGEST_NS &&
           poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, IDLE_MILLISECONDS) != 0;
}

static int read_text(struct job *job, struct kl_error *error)
{
    enum { MOST_HELD = 32 << 20 };
    const struct symbolize_options *options = job->options;
    int fd = options->request->text;
    struct held_text held = { .text.arena = options->arena };
    char block[1 << 16];
    for (bool is_at_end = false; !is_at_end;) {
        ssize_t got = read(fd, block, sizeof block);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return error_refused(error, "cannot read the text: %s", strerror(errno));
        is_at_end = got == 0;
        if (!held.scanned)
            held.since = clock_ns(CLOCK_MONOTONIC);
        text_append(&held.text, block, (size_t)got);
        bool is_full = held.text.length > MOST_HELD;
        if (scan_lines(job, &held, is_at_end || (is_full && !held.scanned), error))
            return -1;
        if (!is_at_end && !is_full && keeps_holding(job, &held, fd))
            continue;
        write_held(job, &held, held.scanned);
        job->has_guessed = job->has_named;
        held.text.length -= held.written;
        memmove(held.text.bytes, held.text.bytes + held.written, held.text.length + 1);
        held.written = held.scanned = 0;
        if (options->flush(options->context, error))
            return -1;
    }
    return 0;
}

/* Showing the offset */

static bool find_offset(struct job *job)
{
    const struct symbol_file *lowest = symbol_set_least_moved(job->files);
    if (job->has_offset)
        return true;
    if (!lowest || !lowest->was_found || lowest->is_unmoved)
        return symbol_set_offset(job->files, &job->offset);
    if (!same_string(lowest->path, "/proc/kallsyms") ||
        !find_running_offset(job, symtab_address(lowest->table, "_stext"), &job->offset))
        return false;
    job->offset += lowest->slide;
    return true;
}

static int show_offset(struct job *job, FILE *out, struct kl_error *error)
{
    bool needs_text = !job->is_placed && !job->uses_running && !isatty(job->options->request->text);
    if (needs_text && read_text(job, error))
        return -1;
    if (!find_offset(job)) {
        error_usage(error, NOWHERE,
                    "the KASLR offset needs both the linker's addresses and the boot's");
        return error_hint(error, "give a System.map or vmlinux with --symbols, and then --ref, -i, "
                                 "a second --symbols, or a text with a `Kernel Offset:` line");
    }
    fprintf(out, "0x%" PRIx64 "\n", job->offset);
    return 0;
}

int inspect_symbolize(struct symbolizer *symbolizer, FILE *out,
                      const struct symbolize_options *options, struct kl_error *error)
{
    const struct kl_symbolize *request = options->request;
    struct job job = { .symbolizer = symbolizer,
                       .files = symbolizer_files(symbolizer),
                       .options = options,
                       .frames = { options->arena, symbolizer, .notices = options->notices } };
    if (place_files(&job, error))
        return -1;
    if (request->shows_offset)
        return show_offset(&job, out, error);
    job.out = out;
    if (request->addresses && *request->addresses)
        return name_addresses(&job, request->addresses, error);
    if (read_text(&job, error))
        return -1;
    if (!job.has_named && !job.frames.annotated)
        notices_say(
            options->notices, "nothing was named: %s",
            job.frames.found
                ? "the text's frames have names, and their lines need the kernel's vmlinux with "
                  "DWARF"
                : "the text has no frame, and no address of a function that the symbols list");
    return 0;
}
