/* The symbolizer's state, and how mapping events change it. */
#include "plugin/stack/internal.h"
#include "runtime/base/text.h"

static void clear_names(struct symbolizer *symbolizer)
{
    symbolizer->frames_by_address = (struct table){ .arena = symbolizer->arena };
}

static void unload_code(struct symbolizer *symbolizer, uint64_t start)
{
    vec_each (code, &symbolizer->generated)
        if (code->start == start)
            *code = symbolizer->generated.items[--symbolizer->generated.count];
}

/* Some compilers map their code twice, from a file in memory. The names in brackets are of what the
 * kernel maps. */
static bool holds_generated_code(const char *name)
{
    static const char *const prefixes[] = { "//anon",    "[anon",     "[heap]", "/memfd:",
                                            "/dev/zero", "/dev/shm/", "/SYSV",  "/anon_hugepage" };
    for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++)
        if (starts_with(name, prefixes[i]))
            return true;
    return !*name;
}

static void take_mmap(struct processes *processes, const struct mapping_event *event)
{
    const char *name = event->name ? event->name : "";
    processes_map(processes, event->pid,
                  (struct mapping){ .start = event->start,
                                    .end = event->start + event->size,
                                    .offset = event->offset,
                                    .since = event->time,
                                    .file = event->file });
    if (event->file && is_jitdump_path(event->file->path))
        jit_use_dump(processes_need_jit(processes, event->pid), event->file->fd);
    else if (holds_generated_code(name))
        processes_need_jit(processes, event->pid);
}

static void hear(void *context, const struct mapping_event *event)
{
    struct symbolizer *symbolizer = context;
    switch (event->kind) {
    case MAPPING_MMAP:
        take_mmap(&symbolizer->processes, event);
        break;
    case MAPPING_FORK:
        processes_fork(&symbolizer->processes, event->parent, event->pid, event->time);
        break;
    case MAPPING_EXEC:
        if (event->follows_loss)
            processes_unmap_all(&symbolizer->processes, event->pid, event->time);
        else
            processes_exec(&symbolizer->processes, event->pid, event->time);
        break;
    case MAPPING_EXIT:
        /* A process's stacks are mostly named after it has ended, so its mappings stay. */
        break;
    case MAPPING_MODULES_CHANGED:
        symbolizer->boot.modules.count = 0;
        clear_names(symbolizer);
        break;
    case MAPPING_CODE_LOAD:
        unload_code(symbolizer, event->start);
        vec_push(symbolizer->arena, &symbolizer->generated,
                 (struct loaded_code){ event->start, event->size,
                                       symbolizer_string(symbolizer, event->name),
                                       symbolizer_string(symbolizer, event->module) });
        break;
    case MAPPING_CODE_UNLOAD:
        unload_code(symbolizer, event->start);
        break;
    }
}

struct symbolizer *symbolizer_new(struct arena *arena, const struct notices *notices,
                                  struct symbolizer_options options)
{
    struct symbolizer *symbolizer = arena_new(arena, struct symbolizer);
    *symbolizer = (struct symbolizer){
        .arena = arena,
        .notices = notices,
        .options = options,
        .function_size = symbolizer_function_size,
        .strings.arena = arena,
        .listener = { .hear = hear, .context = symbolizer },
        .files = { .arena = arena,
                   .notices = notices,
                   .boot = &symbolizer->boot,
                   .search = &symbolizer->debug_search },
        .frames_by_address.arena = arena,
        .lines_by_frame.arena = arena,
        .debug_search = { .arena = arena, .notices = notices },
        .places.arena = arena,
        .cuts.arena = arena,
        .cache = { .memory.escape = arena->escape, .by_frames.arena = &symbolizer->cache.memory },
        .scratch.escape = arena->escape,
    };
    processes_open(&symbolizer->processes, arena, notices);
    symbolizer->processes.jits.wants_lines = options.lines;
    mapping_stream_listen(&symbolizer->events, &symbolizer->listener);
    return symbolizer;
}

int symbolizer_open(struct symbolizer *symbolizer, struct kl_error *error)
{
    if (symbolizer->options.lines && lines_check(error))
        return -1;
    return symbolizer_open_files(symbolizer, error);
}

void symbolizer_close(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    unwinder_free(symbolizer->unwinder);
    processes_close(&symbolizer->processes);
    symbol_set_close(&symbolizer->files);
    debug_search_close(&symbolizer->debug_search);
    arena_free(&symbolizer->cache.memory);
    arena_free(&symbolizer->cache.old_memory);
    arena_free(&symbolizer->scratch);
}

void symbolizer_set_target(struct symbolizer *symbolizer, struct symbolizer_target target)
{
    symbolizer->target = target;
    clear_names(symbolizer);
}

int symbolizer_use_boot(struct symbolizer *symbolizer, struct boot boot, struct kl_error *error)
{
    const struct symbolizer_options *options = &symbolizer->options;
    if (options->reference) {
        boot.reference = options->reference;
        boot.reference_address = options->reference_address;
    }
    if (options->has_offset) {
        boot.knows_offset = true;
        boot.offset = options->offset;
    }
    symbolizer->boot = boot;
    symbolizer->has_searched = false;
    symbolizer->lines_by_frame = (struct table){ .arena = symbolizer->arena };
    clear_names(symbolizer);
    return symbol_set_relocate(&symbolizer->files, &symbolizer->boot, error);
}

void symbolizer_set_options(struct symbolizer *symbolizer, struct symbolizer_options options)
{
    symbolizer->options = options;
    symbolizer->processes.jits.wants_lines = options.lines;
}

void symbolizer_want_lines(struct symbolizer *symbolizer, bool lines)
{
    symbolizer->options.lines = lines;
}

const struct symbolizer_options *symbolizer_options(const struct symbolizer *symbolizer)
{
    return &symbolizer->options;
}

const struct boot *symbolizer_boot(const struct symbolizer *symbolizer)
{
    return &symbolizer->boot;
}

struct symbol_set *symbolizer_files(struct symbolizer *symbolizer)
{
    return &symbolizer->files;
}

struct processes *symbolizer_processes(struct symbolizer *symbolizer)
{
    return &symbolizer->processes;
}

struct mapping_stream *symbolizer_events(struct symbolizer *symbolizer)
{
    return &symbolizer->events;
}
