/* The symbolizer and its garbage collection, with a made-up kernel and made-up processes. */
#include "plugin/stack/symbolizer.h"

#include "plugin/stack/edit.h"
#include "tests/unit/symbols.h"
#include "tests/unit/tap.h"

enum { CORE = 0x1000, MODULE = 0x8000, DATA = 0x4000, FUNCTION_SIZE = 0x100 };
enum { PARENT = 10, CHILD = 11, OTHER = 12, PROGRAM_SIZE = 0x1000 };

struct fixture {
    struct arena *arena;
    struct symbolizer *symbolizer;
    struct notices notices;
    struct text said;

    /* The made-up kernel. */
    const char *module;
    uint64_t module_since;
    bool has_new_module;
    int queries;

    VEC(const struct kl_stack *) roots;
    const struct raw_stack *unresolved; /* a root that is held as addresses */
    uint32_t running;                   /* the one process that has not ended */
};

static void send_event(struct fixture *f, struct mapping_event event)
{
    mapping_stream_send(symbolizer_events(f->symbolizer), event);
}

static void update(void *context)
{
    struct fixture *f = context;
    if (f->has_new_module)
        send_event(f, (struct mapping_event){ .kind = MAPPING_MODULES_CHANGED });
    f->has_new_module = false;
}

static struct kl_frame name_address(void *context, uint64_t address)
{
    struct fixture *f = context;
    struct kl_frame frame = { .addr = address };
    f->queries++;
    if (address < CORE)
        return frame;
    frame.symbol = arena_printf(f->arena, "f%" PRIx64, address / FUNCTION_SIZE);
    frame.offset = address % FUNCTION_SIZE;
    frame.module = address >= MODULE ? f->module : NULL;
    return frame;
}

static uint64_t find_symbol(void *context, const char *name)
{
    (void)context;
    return same_string(name, "f10") ? CORE : 0;
}

static struct boot_module *describe_module(void *context, const char *name)
{
    struct fixture *f = context;
    struct boot_module module = { .name = name, .build_id = name };
    return arena_copy(f->arena, &module, sizeof module);
}

static struct kl_frame keep_if_code(void *context, struct kl_frame frame)
{
    (void)context;
    bool is_data = frame.addr >= DATA && frame.addr < MODULE;
    return is_data ? (struct kl_frame){ .addr = frame.addr } : frame;
}

static struct kl_frame keep_if_loaded(void *context, struct kl_frame frame, uint64_t time)
{
    const struct fixture *f = context;
    return time >= f->module_since ? frame : (struct kl_frame){ .addr = frame.addr };
}

static bool name_as_captured(void *context, uint64_t time, struct kl_frame *frame)
{
    (void)context, (void)time, (void)frame;
    return false;
}

static const struct symbolizer_ops ops = { .update = update,
                                           .name_address = name_address,
                                           .find_symbol = find_symbol,
                                           .describe_module = describe_module,
                                           .name_as_captured = name_as_captured,
                                           .keep_if_code = keep_if_code,
                                           .keep_if_loaded = keep_if_loaded };

static void say(void *context, const char *line)
{
    text_printf(context, "%s\n", line);
}

static struct fixture *start(struct arena *arena, struct symbolizer_options options)
{
    struct fixture *f = arena_new(arena, struct fixture);
    *f = (struct fixture){
        .arena = arena, .notices = { say, &f->said }, .said.arena = arena, .module = "first"
    };
    f->symbolizer = symbolizer_new(arena, &f->notices, options);
    return f;
}

static struct fixture *start_kernel(struct arena *arena)
{
    struct fixture *f = start(arena, (struct symbolizer_options){ 0 });
    symbolizer_set_target(f->symbolizer,
                          (struct symbolizer_target){ .word_size = 8, .ops = &ops, .context = f });
    return f;
}

static void check(const char *name, bool holds)
{
    tap_equal(name, holds ? "true" : "false", "true");
}

static const char *describe(struct fixture *f, const struct kl_stack *stack)
{
    struct text text = { .arena = f->arena };
    for (size_t i = 0; i < stack->depth; i++) {
        const struct kl_frame *frame = &stack->frames[i];
        text_add(&text, i ? " " : "");
        if (!frame->symbol && frame->module)
            text_printf(&text, "%s:%#" PRIx64, frame->module, frame->offset);
        else
            text_add(&text, frame_text(f->arena, *frame));
    }
    return text_string(&text);
}

static const struct kl_stack *kernel_stack(struct fixture *f, uint64_t time, uint64_t inner,
                                           uint64_t outer)
{
    struct raw_stack raw = { .origin = STACK_FROM_REAL_REGS,
                             .addrs = (uint64_t[]){ inner, outer },
                             .depth = 2,
                             .time = time };
    return symbolizer_resolve(f->symbolizer, &raw);
}

static const struct kl_stack *user_stack(struct fixture *f, uint32_t pid, uint64_t time,
                                         uint64_t address)
{
    struct raw_stack raw = {
        .origin = STACK_IN_USER_SPACE, .addrs = &address, .depth = 1, .pid = pid, .time = time
    };
    return symbolizer_resolve(f->symbolizer, &raw);
}

static void map_program(struct fixture *f, uint32_t pid, uint64_t time, const char *path,
                        uint64_t address)
{
    send_event(f, (struct mapping_event){
                      .kind = MAPPING_MMAP,
                      .time = time,
                      .pid = pid,
                      .start = address,
                      .size = PROGRAM_SIZE,
                      .file = symbolizer_recorded_file(f->symbolizer, path, NULL, 0) });
}

static void test_kernel(struct arena *arena)
{
    struct fixture *f = start_kernel(arena);
    const struct kl_stack *stack = kernel_stack(f, 1, CORE + 1, MODULE + 2);
    tap_equal("the target names a kernel stack", describe(f, stack), "f10+1 f80+2@first");
    tap_equal("a module's frame has the module's build id", stack->frames[1].build_id, "first");
    check("equal stacks are one object", kernel_stack(f, 2, CORE + 1, MODULE + 2) == stack);
    check("each address is asked for once", f->queries == 2);
    check("other stacks are other objects", kernel_stack(f, 2, CORE + 2, MODULE + 2) != stack);
    check("the target finds symbols", symbolizer_find_symbol(f->symbolizer, "f10") == CORE);
    tap_equal("data has no name in a stack", describe(f, kernel_stack(f, 1, DATA + 8, CORE + 1)),
              "0x4008 f10+1");
    tap_equal("data has a name alone",
              frame_text(arena, symbolizer_name_address(f->symbolizer, DATA + 8)), "f40+8");

    const struct kl_stack *top = symbolizer_top(f->symbolizer, stack, 1);
    tap_equal("the top of a stack", describe(f, top), "f10+1");
    check("equal tops are one object",
          symbolizer_top(f->symbolizer, kernel_stack(f, 1, CORE + 1, CORE + 9), 1) == top);
    const struct kl_stack *raw = symbolizer_in_mode(f->symbolizer, stack, KL_STACK_RAW);
    check("a mode makes another object, and can be undone",
          raw != stack && symbolizer_in_mode(f->symbolizer, raw, KL_STACK_NAMES) == stack);

    f->module = "second";
    f->module_since = 5;
    f->has_new_module = true;
    tap_equal("a new module names its addresses",
              describe(f, kernel_stack(f, 6, CORE + 1, MODULE + 2)), "f10+1 f80+2@second");
    tap_equal("a new module does not name what was seen before it came",
              describe(f, kernel_stack(f, 4, CORE + 1, MODULE + 2)), "f10+1 0x8002");
    symbolizer_close(f->symbolizer);
}

static void test_files(struct arena *arena)
{
    int fd = memfd_create("symbols", 0);
    dprintf(fd, "c1000000 T _stext\nc1000100 T work\nc1000200 T _etext\n");
    char *paths[] = { arena_printf(arena, "/proc/self/fd/%d", fd), NULL };
    struct fixture *f = start(arena, (struct symbolizer_options){ .symbols = paths });
    struct symbolizer *symbolizer = f->symbolizer;
    struct boot boot = { .reference = "_stext", .reference_address = 0xc3000000 };
    struct kl_error error;
    symbolizer_set_target(symbolizer,
                          (struct symbolizer_target){ .word_size = 4, .spans_boots = true });
    check("a file of symbols is moved to a boot",
          !symbolizer_open(symbolizer, &error) && !symbolizer_use_boot(symbolizer, boot, &error));
    const struct kl_stack *stack = kernel_stack(f, 0, 0xc3000104, 0xc3000008);
    tap_equal("files name a stack", describe(f, stack), "work+4 _stext+8");
    tap_equal("a 32-bit pointer may be sign-extended",
              frame_text(arena, symbolizer_name_address(symbolizer, 0xffffffffc3000104)), "work+4");

    boot.reference_address = 0xc5000000;
    symbolizer_use_boot(symbolizer, boot, &error);
    check("stacks of two boots are merged", kernel_stack(f, 0, 0xc5000104, 0xc5000008) == stack);
    const struct kl_frame unnamed = { .addr = 0xc5000108 };
    struct kl_stack restored =
        symbolizer_restore(symbolizer, arena, (struct kl_stack){ .frames = &unnamed, .depth = 1 },
                           STACK_FROM_REAL_REGS, false);
    tap_equal("files name a recorded stack", describe(f, &restored), "work+8");

    struct mapping_event code = {
        .kind = MAPPING_CODE_LOAD, .start = 0x500, .size = 0x10, .name = "prog", .module = "bpf"
    };
    send_event(f, code);
    tap_equal("generated code has a name",
              frame_text(arena, symbolizer_name_address(symbolizer, 0x504)), "prog+4@bpf");
    code.kind = MAPPING_CODE_UNLOAD;
    send_event(f, code);
    tap_equal("unloaded code has none",
              frame_text(arena, symbolizer_name_address(symbolizer, 0x504)), "0x504");
    tap_equal("there was nothing to warn of", text_string(&f->said), "");
    symbolizer_close(symbolizer);
    close(fd);
}

static void note_pid(void *context, const struct mapping_event *event)
{
    text_printf(context, "%" PRIu32 " ", event->pid);
}

static void test_processes(struct arena *arena)
{
    struct fixture *f = start(arena, (struct symbolizer_options){ 0 });
    struct text heard = { .arena = arena };
    struct mapping_listener listener = { .hear = note_pid, .context = &heard };
    mapping_stream_listen(symbolizer_events(f->symbolizer), &listener);
    map_program(f, PARENT, 10, "/shell", 0x10000);
    send_event(f, (struct mapping_event){ MAPPING_FORK, 20, CHILD, .parent = PARENT });
    send_event(f, (struct mapping_event){ MAPPING_EXEC, 30, .pid = CHILD });
    map_program(f, CHILD, 40, "/tool", 0x10000);
    send_event(f, (struct mapping_event){ MAPPING_EXIT, 50, .pid = CHILD });
    map_program(f, OTHER, 60, "/shell", 0x70000);

    tap_equal("another listener hears each event", text_string(&heard), "10 11 11 11 11 12 ");
    tap_equal("nothing is mapped before its time", describe(f, user_stack(f, PARENT, 5, 0x10008)),
              "0x10008");
    tap_equal("a child has its parent's mappings", describe(f, user_stack(f, CHILD, 25, 0x10008)),
              "/shell:0x8");
    tap_equal("an exec drops them", describe(f, user_stack(f, CHILD, 35, 0x10008)), "0x10008");
    tap_equal("mappings outlast an exit", describe(f, user_stack(f, CHILD, 55, 0x10008)),
              "/tool:0x8");
    check("one place in a program is one stack, wherever it was mapped",
          user_stack(f, PARENT, 70, 0x10008) == user_stack(f, OTHER, 70, 0x70008));
    symbolizer_close(f->symbolizer);
}

static void mark(void *context)
{
    struct fixture *f = context;
    vec_each (root, &f->roots)
        *root = symbolizer_keep(f->symbolizer, *root);
    if (f->unresolved)
        vec_push(f->arena, &f->roots, symbolizer_resolve(f->symbolizer, f->unresolved));
    f->unresolved = NULL;
}

static bool is_running(void *context, uint32_t pid)
{
    const struct fixture *f = context;
    return pid == f->running;
}

static void collect(struct fixture *f, uint64_t now)
{
    symbolizer_collect(f->symbolizer, now, (struct symbolizer_roots){ mark, is_running, f });
}

static void test_collecting_stacks(struct arena *arena)
{
    enum { GARBAGE = 5000 };
    struct fixture *f = start_kernel(arena);
    const struct kl_stack *held = kernel_stack(f, 1, CORE + 1, CORE + 2);
    stack_notes(held)->id = 7;
    stack_notes(held)->recorded_as = 8;
    stack_notes(kernel_stack(f, 1, CORE + 3, CORE + 4))->id = 9;
    vec_push(arena, &f->roots, held);
    vec_push(arena, &f->roots, held);
    for (uint64_t i = 0; i < GARBAGE; i++)
        kernel_stack(f, 1, MODULE + i, CORE + 1);
    size_t before = symbolizer_bytes(f->symbolizer);

    collect(f, 2);
    size_t after = symbolizer_bytes(f->symbolizer);
    held = f->roots.items[0];
    check("a collection frees the stacks that are not marked", after < before / 10);
    check("collections are counted", symbolizer_collections(f->symbolizer) == 1);
    tap_equal("a marked stack keeps its frames", describe(f, held), "f10+1 f10+2");
    check("a marked stack keeps its notes", stack_notes(held)->id == 7 &&
                                                stack_notes(held)->recorded_as == 8 &&
                                                stack_notes(held)->origin == STACK_FROM_REAL_REGS);
    check("a stack that is marked twice stays one object", f->roots.items[1] == held);
    check("a marked stack is found again", kernel_stack(f, 3, CORE + 1, CORE + 2) == held);
    check("a freed stack comes back as new",
          !stack_notes(kernel_stack(f, 3, CORE + 3, CORE + 4))->id);

    for (uint64_t round = 0; round < 10; round++) {
        for (uint64_t i = 0; i < GARBAGE; i++)
            kernel_stack(f, 4, MODULE + i, CORE + 1 + round);
        collect(f, 5 + round);
    }
    check("memory does not grow from one collection to the next",
          symbolizer_bytes(f->symbolizer) == after);
    symbolizer_close(f->symbolizer);
}

static void test_collecting_processes(struct arena *arena)
{
    struct fixture *f = start(arena, (struct symbolizer_options){ 0 });
    f->running = PARENT;
    map_program(f, PARENT, 10, "/shell", 0x10000);
    map_program(f, CHILD, 10, "/tool", 0x10000);
    collect(f, 20);
    tap_equal("an ended process survives one collection",
              describe(f, user_stack(f, CHILD, 15, 0x10008)), "/tool:0x8");

    f->unresolved = &(struct raw_stack){ .origin = STACK_IN_USER_SPACE,
                                         .addrs = (uint64_t[]){ 0x10010 },
                                         .depth = 1,
                                         .pid = CHILD,
                                         .time = 15 };
    collect(f, 30);
    tap_equal("its stacks can be resolved while the next one marks", describe(f, f->roots.items[0]),
              "/tool:0x10");
    tap_equal("then its mappings are gone", describe(f, user_stack(f, CHILD, 15, 0x10008)),
              "0x10008");
    collect(f, 40);
    tap_equal("a running process keeps its mappings",
              describe(f, user_stack(f, PARENT, 45, 0x10008)), "/shell:0x8");
    symbolizer_close(f->symbolizer);
}

static const struct kl_stack *edit_stack(struct fixture *f, const struct kl_stack *original,
                                         const struct kl_frame *frames, size_t depth)
{
    struct stack_edit edit = { .symbolizer = f->symbolizer,
                               .arena = f->arena,
                               .original = original };
    for (size_t i = 0; i < depth; i++)
        stack_edit_add(&edit, &frames[i]);
    return symbolizer_intern(f->symbolizer, stack_edit_finish(&edit), STACK_FROM_REAL_REGS);
}

static const struct kl_stack *rename_first(struct fixture *f, const struct kl_stack *stack,
                                           uint32_t line)
{
    struct kl_frame frames[] = { stack->frames[0], stack->frames[1] };
    frames[0].symbol = arena_strdup(f->arena, "renamed");
    frames[0].file = "a.lua";
    frames[0].line = line;
    return edit_stack(f, stack, frames, 2);
}

static void test_editing(struct arena *arena)
{
    struct fixture *f = start_kernel(arena);
    const struct kl_stack *a = kernel_stack(f, 1, CORE + 1, CORE + 8);
    const struct kl_stack *b = kernel_stack(f, 1, CORE + 2, CORE + 8);
    check("an edit that changes nothing gives the same stack", edit_stack(f, a, a->frames, 2) == a);
    check("dropping the outer frames gives the top",
          edit_stack(f, a, a->frames, 1) == symbolizer_top(f->symbolizer, a, 1));
    check("stacks are merged when what differed is dropped",
          edit_stack(f, a, a->frames + 1, 1) == edit_stack(f, b, b->frames + 1, 1));
    const struct kl_stack *renamed = rename_first(f, a, 1);
    check("only a renamed frame is edited",
          frame_is_edited(&renamed->frames[0]) && renamed->frames[1].addr == CORE + 8);
    check("stacks are merged when what differed is renamed", rename_first(f, b, 1) == renamed);
    check("edited frames of two lines stay apart", rename_first(f, a, 2) != renamed);

    const struct kl_frame with_inlined[] = {
        { .addr = CORE + 1, .symbol = "inner", .is_inlined = true, .lacks_offset = true },
        a->frames[0],
    };
    const struct kl_stack *inlined =
        symbolizer_intern(f->symbolizer, (struct kl_stack){ .frames = with_inlined, .depth = 2 },
                          STACK_FROM_REAL_REGS);
    check("an inlined frame can be dropped",
          edit_stack(f, inlined, with_inlined + 1, 1)->depth == 1);
    check("an inlined frame whose caller is dropped stands alone",
          !edit_stack(f, inlined, with_inlined, 1)->frames[0].is_inlined);

    struct kl_stack restored =
        symbolizer_restore(f->symbolizer, arena, *renamed, STACK_FROM_REAL_REGS, false);
    check("a recorded, edited frame keeps its line without --lines", restored.frames[0].file);
    vec_push(arena, &f->roots, renamed);
    collect(f, 2);
    check("an edited stack is found again after a collection",
          rename_first(f, kernel_stack(f, 3, CORE + 3, CORE + 8), 1) == f->roots.items[0]);
    symbolizer_close(f->symbolizer);
}

static void run(struct arena *arena)
{
    test_kernel(arena);
    test_files(arena);
    test_processes(arena);
    test_collecting_stacks(arena);
    test_collecting_processes(arena);
    test_editing(arena);
}

int main(void)
{
    return tap_run(run);
}
