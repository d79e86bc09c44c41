#include "runtime/inspect/annotate.h"

#include "plugin/stack/places.h"
#include "runtime/inspect/listing.h"
#include "runtime/results/recording/recording.h"
#include "runtime/results/rows/order.h"
#include "runtime/source/perf/reader/perf.h"

struct weighed_stack {
    const struct kl_stack *stack;
    int64_t weight;
};

/* The stacks of the kernel, or those of programs. */
struct counted_space {
    const char *map;       /* whose rows are counted; NULL until one has such stacks */
    const char *other_map; /* that has some too, or NULL */
    VEC(struct weighed_stack) stacks;
};

struct user_function {
    struct user_file *file;
    const struct elf_symbol *symbol;
};

struct annotation {
    struct arena *arena;
    const struct notices *notices;
    struct symbolizer *symbolizer;
    bool wants_lines;
    FILE *out;

    /* The run that counts the stacks of a perf.data file. */
    struct kl_options replay_options;
    struct session replay;

    const char *symbol;
    struct counted_space kernel, user;
    VEC(struct user_function) user_functions;
    struct symbol_file *file;
    const char *module;   /* NULL in the core kernel */
    VEC(uint64_t) starts; /* of each function of that name, as the file has them */
};

/* The stacks */

static void take_stacks(struct annotation *a, const struct kl_table *table, bool in_user_space)
{
    struct counted_space *space = in_user_space ? &a->user : &a->kernel;
    size_t before = space->stacks.count;
    for (const struct kl_row *row = table->rows; row < table->rows + table->row_count; row++) {
        const struct kl_value *part = row->key, *end = part + table->key_length;
        while (part < end && (part->kind != KL_VALUE_STACK ||
                              part->stack->in_user_space != in_user_space || !part->stack->depth))
            part++;
        if (part < end && value_is_number(&row->weight))
            vec_push(a->arena, &space->stacks,
                     (struct weighed_stack){ part->stack, row->weight.kind == KL_VALUE_FLOAT
                                                              ? (int64_t)row->weight.number
                                                              : row->weight.integer });
    }
    if (space->stacks.count > before && space->map) {
        space->stacks.count = before;
        space->other_map = arena_strdup(a->arena, table->name);
    } else if (space->stacks.count > before) {
        space->map = arena_strdup(a->arena, table->name);
    }
}

static void take_table(void *context, const struct kl_table *table)
{
    take_stacks(context, table, false);
    take_stacks(context, table, true);
}

static int count_samples(struct annotation *a, struct session_setting setting, const char *path,
                         struct kl_error *error)
{
    struct kl_outcome outcome = { 0 };
    a->replay_options = (struct kl_options){ .raw_stacks = setting.options->raw_stacks,
                                             .input = path,
                                             .max_keys = MAX_ROWS,
                                             .table = take_table,
                                             .context = a };
    setting.options = &a->replay_options;
    if (session_open(&a->replay, &setting, error) ||
        session_load_text(&a->replay, KL_LANGUAGE_ONELINER,
                          "@[stack, ustack] = sum(periods_vary ? period : 1)", error))
        return -1;
    return session_run(&a->replay, &outcome, error);
}

static int count_recorded(struct annotation *a, struct session *session, const char *path,
                          struct kl_error *error)
{
    struct kl_outcome outcome = { 0 };
    session->results.printer.sink = (struct table_sink){ take_table, a };
    if (session_open_script(session, error))
        return -1;
    return report_print(&session->results.view, (char *[]){ (char *)path, NULL }, NULL,
                        &(struct counters){ 0 }, &(struct run_facts){ 0 }, &outcome, error);
}

/* An inlined frame would count its instruction twice, so the stacks get no lines. */
static int gather_stacks(struct annotation *a, struct session *session,
                         const struct session_setting *setting, const char *path,
                         struct kl_error *error)
{
    symbolizer_want_lines(a->symbolizer, false);
    int status = is_perf_file(path) || same_string(path, "-")
                     ? count_samples(a, *setting, path, error)
                     : count_recorded(a, session, path, error);
    symbolizer_want_lines(a->symbolizer, a->wants_lines);
    return status;
}

/* A function of the kernel */

static void note_function(void *context, const struct kl_symbol *symbol)
{
    struct annotation *a = context;
    if (same_string(symbol->name, a->symbol))
        vec_push(a->arena, &a->starts, symbol->addr);
}

static bool try_file(struct annotation *a, struct symbol_file *file)
{
    if (!file || !file->fits || !file->origin->is_elf)
        return false;
    symtab_each_function(file->table, note_function, a);
    a->file = file;
    a->module = *file->origin->module ? file->origin->module : NULL;
    return a->starts.count;
}

static int find_kernel_function(struct annotation *a, struct kl_error *error)
{
    struct symbol_set *set = symbolizer_files(a->symbolizer);
    const char *module = NULL;
    symbolizer_search(a->symbolizer);
    vec_each (each, &a->kernel.stacks)
        for (size_t i = 0; i < each->stack->depth; i++)
            if (same_or_both_null(each->stack->frames[i].symbol, a->symbol) &&
                each->stack->frames[i].module)
                module = each->stack->frames[i].module;
    symbolizer_search_elf(a->symbolizer, module);
    if (module && try_file(a, symbol_set_ko(set, module)))
        return 0;
    for (size_t i = 0; !module && i < set->files.count; i++)
        if (try_file(a, set->files.items[i]))
            return 0;

    if (a->file) {
        error_usage(error, NOWHERE, "%s has no function `%s`", a->file->path, a->symbol);
        return error_hint(error, "give it as a stack shows it, without the offset; for a module's, "
                                 "add its .ko with --symbols");
    }
    error_refused(error, "the code of `%s` is in %s, which was not found", a->symbol,
                  module ? arena_printf(a->arena, "%s.ko", module) : "vmlinux");
    return error_hint(error,
                      "install the debug package of %s, or give the file with --symbols; "
                      "a program's function must be on one of the stacks",
                      boot_name(set->boot));
}

static void count_kernel_frames(struct annotation *a, const struct listed_function *function,
                                struct listing *listing)
{
    for (size_t i = 0; i < a->kernel.stacks.count; i++) {
        const struct weighed_stack *each = &a->kernel.stacks.items[i];
        for (size_t depth = 0; depth < each->stack->depth; depth++) {
            const struct kl_frame *frame = &each->stack->frames[depth];
            uint64_t offset =
                a->module ? frame->offset : frame->addr - a->file->slide - function->start;
            if (frame->follows_call)
                offset--;
            bool is_inside = a->module ? same_or_both_null(frame->symbol, a->symbol)
                                       : offset < function->end - function->start;
            if (is_inside && same_or_both_null(frame->module, a->module))
                listing_count(listing, frame, offset, i, each->weight);
        }
    }
}

static int print_kernel_functions(struct annotation *a, struct kl_error *error)
{
    for (size_t i = 0; i < (a->module ? 1 : a->starts.count); i++) {
        struct listing listing = { .arena = a->arena };
        struct listed_function function = { .name = a->symbol,
                                            .path = a->file->path,
                                            .fd = a->file->fd,
                                            .machine = a->file->origin->elf_machine };
        if (!a->module) {
            function.start = a->starts.items[i];
            function.end = symtab_function_end(a->file->table, function.start);
        }
        if (listing_read(&listing, &function, a->wants_lines, error))
            return -1;
        count_kernel_frames(a, &function, &listing);
        listing_print(&listing, a->symbol, a->out);
    }
    return 0;
}

/* A function of a program */

/* The symbol is NULL if the frame has another name, or no code that can be read. */
static struct user_function function_of_frame(struct annotation *a, const struct kl_frame *frame,
                                              uint64_t *offset)
{
    struct user_function function = { 0 };
    if (!same_or_both_null(frame->symbol, a->symbol) || !frame->module || frame->lacks_offset)
        return function;
    function.file = symbolizer_file_of(a->symbolizer, frame);
    struct frame_place place = symbolizer_place(a->symbolizer, frame);
    uint64_t code = frame->follows_call ? place.address - 1 : place.address;
    if (place.has_address && !function.file->elf.lacks_code)
        function.symbol = user_file_symbol_at(function.file, code);
    if (function.symbol)
        *offset = code - function.symbol->address;
    return function;
}

static void note_user_function(struct annotation *a, struct user_function function)
{
    vec_each (known, &a->user_functions)
        if (known->symbol == function.symbol)
            return;
    vec_push(a->arena, &a->user_functions, function);
}

/* Gives a frame of that name whose code was not found, or NULL. */
static const struct kl_frame *find_user_functions(struct annotation *a)
{
    const struct kl_frame *lost = NULL;
    vec_each (each, &a->user.stacks) {
        for (size_t i = 0; i < each->stack->depth; i++) {
            const struct kl_frame *frame = &each->stack->frames[i];
            uint64_t offset;
            struct user_function function = function_of_frame(a, frame, &offset);
            if (function.symbol)
                note_user_function(a, function);
            else if (same_or_both_null(frame->symbol, a->symbol) && frame->module)
                lost = frame;
        }
    }
    return lost;
}

static int print_user_function(struct annotation *a, struct user_function function,
                               struct kl_error *error)
{
    const struct elf_file *elf = &function.file->elf;
    struct listing listing = { .arena = a->arena };
    struct listed_function listed = { .name = a->symbol,
                                      .path = function.file->path,
                                      .fd = elf->fd,
                                      .machine = (unsigned)elf->machine,
                                      .start = function.symbol->address,
                                      .end = function.symbol->address + function.symbol->size };
    if (listing_read(&listing, &listed, a->wants_lines, error))
        return -1;
    for (size_t i = 0; i < a->user.stacks.count; i++) {
        const struct weighed_stack *each = &a->user.stacks.items[i];
        for (size_t depth = 0; depth < each->stack->depth; depth++) {
            const struct kl_frame *frame = &each->stack->frames[depth];
            uint64_t offset = 0;
            if (function_of_frame(a, frame, &offset).symbol == function.symbol)
                listing_count(&listing, frame, offset, i, each->weight);
        }
    }
    listing_print(&listing, arena_printf(a->arena, "%s [%s]", a->symbol, listed.path), a->out);
    return 0;
}

static int refuse_lost_code(const struct kl_frame *frame, struct kl_error *error)
{
    if (frame->module[0] == '[' && !frame->build_id) {
        error_refused(error, "`%s` is %s code, which is in no file", frame->symbol, frame->module);
        return error_hint(error, "--lines shows where its samples are");
    }
    error_refused(error, "the code of `%s` is in %s, and that build was not found", frame->symbol,
                  frame->module);
    return error_hint(error, "give a copy of the file with --symbols");
}

static bool is_on_kernel_stack(const struct annotation *a)
{
    vec_each (each, &a->kernel.stacks)
        for (size_t i = 0; i < each->stack->depth; i++)
            if (same_or_both_null(each->stack->frames[i].symbol, a->symbol))
                return true;
    return false;
}

int inspect_annotate(struct annotation **annotation, struct session *session,
                     const struct session_setting *setting, const char *symbol, const char *path,
                     struct kl_error *error)
{
    struct printer *printer = &session->results.printer;
    struct annotation *a = *annotation = arena_new(setting->arena, struct annotation);
    a->arena = setting->arena;
    a->notices = setting->notices;
    a->symbolizer = setting->symbolizer;
    a->wants_lines = setting->options->lines;
    a->symbol = symbol;
    if (gather_stacks(a, session, setting, path, error))
        return -1;
    const struct kl_frame *lost = is_on_kernel_stack(a) ? NULL : find_user_functions(a);
    bool is_in_program = a->user_functions.count > 0;
    if (lost && !is_in_program)
        return refuse_lost_code(lost, error);
    if ((!is_in_program && find_kernel_function(a, error)) || printer_open_output(printer, error))
        return -1;
    a->out = printer->output.file;

    const struct counted_space *space = is_in_program ? &a->user : &a->kernel;
    if (!space->map)
        notices_say(a->notices, "%s has no kernel stacks to count", path);
    if (space->other_map)
        notices_say(a->notices, "the counts are those of @%s, and not of @%s", space->map,
                    space->other_map);
    vec_each (function, &a->user_functions)
        if (print_user_function(a, *function, error))
            return -1;
    if (!is_in_program && print_kernel_functions(a, error))
        return -1;
    return output_commit(&printer->output, error);
}

void annotation_close(struct annotation *annotation)
{
    if (!annotation)
        return;
    session_close_script(&annotation->replay);
    session_close(&annotation->replay);
}
