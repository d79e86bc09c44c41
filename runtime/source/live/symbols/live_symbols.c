/* Asking the kernel for each name is quickest. /proc/kallsyms serves where it cannot be asked, and
 * where so many names are needed that reading them all is cheaper. */
#include "runtime/source/live/symbols/live_symbols.h"

#include "plugin/registry.h"
#include "runtime/source/live/symbols/gone_modules.h"
#include "runtime/source/live/symbols/module_tracker.h"

enum { MOST_QUERIES = 16384 };

/* A part of the kernel's image, between two symbols. */
struct section {
    const char *first, *last;
    uint64_t start, end; /* 0 until they are needed */
};

struct live_symbols {
    struct kernel *kernel;
    struct symbolizer *symbolizer;
    const struct notices *notices;
    struct symtab *kallsyms; /* NULL until it is needed */
    size_t queries;          /* since the modules last changed */
    struct section text, init_text, image;
    struct module_tracker modules;
    struct gone_modules gone;
    bool has_noted_doubt;
    struct mmap_tracker mmaps;
    struct jit_tracker jits;
    struct remaps remaps;
};

/* The file is read late, while our programs are still loaded, so that they and new modules have
 * names. */
static struct kl_frame name_address(void *context, uint64_t address)
{
    struct live_symbols *live = context;
    struct kl_frame frame;
    bool prefers_file = live->queries++ > MOST_QUERIES;
    if (!prefers_file && kernel_name_address(live->kernel, address, &frame))
        return frame;

    struct kl_error error;
    bool is_first = !live->kallsyms, is_unreadable = false;
    if (is_first) {
        live->kallsyms = symtab_new(live->kernel->arena);
        is_unreadable = symtab_read(live->kallsyms, registry_symbol_source("kallsyms"), -1,
                                    "/proc/kallsyms", &error) != 0;
    }
    frame = symtab_name(live->kallsyms, address);
    if (frame.symbol || (prefers_file && kernel_name_address(live->kernel, address, &frame)))
        return frame;
    if (symbolizer_files(live->symbolizer)->files.count)
        return frame;
    if (is_unreadable)
        notices_say(live->notices, "frames have no names: %s", error.message);
    else if (is_first && symtab_is_hidden(live->kallsyms))
        notices_say(live->notices,
                    "frames have no names, because the kernel hides its addresses; %s",
                    kernel_how_to_show_addresses());
    return frame;
}

static uint64_t function_size(void *context, uint64_t start)
{
    struct live_symbols *live = context;
    uint64_t size = kernel_function_size(live->kernel, start);
    return size || !live->kallsyms ? size : symtab_function_size(live->kallsyms, start);
}

static uint64_t find_symbol(void *context, const char *name)
{
    struct live_symbols *live = context;
    return kernel_symbol(live->kernel, name);
}

static struct boot_module *describe_module(void *context, const char *name)
{
    struct live_symbols *live = context;
    return kernel_describe_module(live->kernel, name);
}

/* Also true if the kernel does not say where the section is. */
static bool may_contain(struct live_symbols *live, struct section *section, uint64_t address)
{
    if (!section->start) {
        section->start = kernel_symbol(live->kernel, section->first);
        section->end = kernel_symbol(live->kernel, section->last);
    }
    return !section->start || (address >= section->start && address < section->end);
}

/* The kernel's own lookup also names data, where /proc/kallsyms says which symbols are code. */
static struct kl_frame keep_if_code(void *context, struct kl_frame frame)
{
    struct live_symbols *live = context;
    bool is_from_kallsyms = live->kernel->address_query < 0;
    if (!frame.symbol || frame.module || is_from_kallsyms ||
        may_contain(live, &live->text, frame.addr) ||
        may_contain(live, &live->init_text, frame.addr))
        return frame;
    if (!starts_with(frame.symbol, "bpf_") || may_contain(live, &live->image, frame.addr))
        return (struct kl_frame){ .addr = frame.addr };
    /* The lookup gives a BPF program no module, where /proc/kallsyms has `[bpf]`. */
    frame.module = symbolizer_string(live->symbolizer, "bpf");
    frame.build_id = NULL;
    return frame;
}

static struct kl_frame keep_if_loaded(void *context, struct kl_frame frame, uint64_t time)
{
    struct live_symbols *live = context;
    if (!frame.module || module_tracker_trusts(&live->modules, frame.module, time))
        return frame;
    if (!live->has_noted_doubt && !is_generated_code(frame.module)) {
        live->has_noted_doubt = true;
        notices_say(live->notices,
                    "some addresses in %s stay in hex: modules came and went, so they may "
                    "have been another's; load it before tracing",
                    frame.module);
    }
    return (struct kl_frame){ .addr = frame.addr };
}

static bool name_as_captured(void *context, uint64_t time, struct kl_frame *frame)
{
    struct live_symbols *live = context;
    bool is_sure = frame->symbol && (!frame->module || !live->modules.last_change);
    return !is_sure && gone_modules_name(&live->gone, frame->addr, time, frame);
}

static void update(void *context)
{
    live_symbols_update(context);
}

static const struct symbolizer_ops ops = { .update = update,
                                           .name_address = name_address,
                                           .function_size = function_size,
                                           .find_symbol = find_symbol,
                                           .describe_module = describe_module,
                                           .name_as_captured = name_as_captured,
                                           .keep_if_code = keep_if_code,
                                           .keep_if_loaded = keep_if_loaded };

struct live_symbols *live_symbols_new(struct kernel *kernel, struct symbolizer *symbolizer,
                                      const struct notices *notices)
{
    struct live_symbols *live = arena_new(kernel->arena, struct live_symbols);
    *live = (struct live_symbols){
        .kernel = kernel,
        .symbolizer = symbolizer,
        .notices = notices,
        .text = { .first = "_stext", .last = "_etext" },
        .init_text = { .first = "_sinittext", .last = "_einittext" },
        .image = { .first = "_stext", .last = "_end" },
        .modules.socket = -1,
        .mmaps = { .kernel = kernel,
                   .symbolizer = symbolizer,
                   .notices = notices,
                   .jits = &live->jits,
                   .epoll = -1 },
        .jits = { .arena = kernel->arena,
                  .symbolizer = symbolizer,
                  .remaps = &live->remaps,
                  .inotify = -1 },
    };
    symbolizer_set_target(symbolizer,
                          (struct symbolizer_target){ .arch = kernel->arch,
                                                      .word_size = kernel_word_size(kernel),
                                                      .ops = &ops,
                                                      .context = live });
    return live;
}

void live_symbols_close(struct live_symbols *live)
{
    if (!live)
        return;
    mmap_tracker_close(&live->mmaps);
    jit_tracker_close(&live->jits);
    remaps_close(&live->remaps);
    symtab_free(live->kallsyms);
}

int live_symbols_use_boot(struct live_symbols *live, bool needs_place, struct kl_error *error)
{
    const struct symbol_set *given = symbolizer_files(live->symbolizer);
    struct arena *arena = live->kernel->arena;
    struct boot boot = { 0 };
    boot_describe_running(arena, &boot);
    if (needs_place || given->files.count || symbolizer_options(live->symbolizer)->lines)
        kernel_describe_place(live->kernel, &boot);
    vec_each (file, &given->files) {
        const char *module = (*file)->origin->module;
        if (*module)
            vec_push(arena, &boot.modules, kernel_describe_module(live->kernel, module));
    }
    return symbolizer_use_boot(live->symbolizer, boot, error);
}

void live_symbols_watch_modules(struct live_symbols *live)
{
    module_tracker_start(&live->modules, live->kernel);
}

void live_symbols_use_backend(struct live_symbols *live, const struct backend *backend)
{
    gone_modules_open(&live->gone, backend);
}

void live_symbols_track_mmaps(struct live_symbols *live, const struct tracked *tracked)
{
    if (!live->mmaps.is_running)
        mmap_tracker_start(&live->mmaps, tracked);
}

bool live_symbols_tracks_all(const struct live_symbols *live)
{
    return live->mmaps.tracks_all;
}

int live_symbols_share_remaps(struct live_symbols *live, int map, struct kl_error *error)
{
    int problem = remaps_open(&live->remaps, live->symbolizer, map);
    return problem ? kernel_refusal(error, problem, "map the memory for user stacks") : 0;
}

void live_symbols_add_cpu(struct live_symbols *live, int cpu)
{
    mmap_tracker_add_cpu(&live->mmaps, cpu);
}

int live_symbols_module_descriptor(const struct live_symbols *live)
{
    return live->modules.socket;
}

int live_symbols_mmap_descriptor(const struct live_symbols *live)
{
    return live->mmaps.epoll;
}

void live_symbols_update(struct live_symbols *live)
{
    mmap_tracker_update(&live->mmaps);
    if (!module_tracker_update(&live->modules))
        return;
    symtab_free(live->kallsyms);
    live->kallsyms = NULL;
    live->queries = 0;
    mapping_stream_send(symbolizer_events(live->symbolizer),
                        (struct mapping_event){ .kind = MAPPING_MODULES_CHANGED,
                                                .time = live->modules.last_change });
}
