#include "tests/fuzz/targets.h"

#include "plugin/arch/arch.h"
#include "plugin/unwind/unwinder.h"
#include "runtime/dwarf/reader.h"
#include "runtime/oneliner/oneliner.h"
#include "runtime/source/live/provider/user/sites.h"
#include "runtime/source/perf/reader/perf.h"

#include <kprobe-lua/tracer.h>
#include <lauxlib.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static const struct notices unheard;

static void require(bool holds, const char *otherwise)
{
    if (holds)
        return;
    fprintf(stderr, "%s\n", otherwise);
    abort();
}

static void check_refusal(int status, const struct kl_error *error)
{
    require(!status || (error->fault && error->message[0]), "a refusal has no message");
    require(!status || !same_string(error->message, "out of memory"), error->message);
}

/* Without a program, it reports the recording. */
static int run_tracer(struct kl_options options, const char *program, const char *recording,
                      struct kl_error *error)
{
    struct kl_tracer *tracer;
    struct kl_outcome outcome;
    options.size = sizeof options;
    options.output_path = "/dev/null";
    int status = kl_tracer_new(&options, &tracer, error);
    if (!status && program)
        status = kl_tracer_load_text(tracer, KL_LANGUAGE_ONELINER, program, error) ||
                 kl_tracer_run(tracer, &outcome, error);
    else if (!status)
        status =
            kl_tracer_report(tracer, (char *[]){ (char *)recording, NULL }, NULL, &outcome, error);
    kl_tracer_free(tracer);
    check_refusal(status, error);
    return status;
}

static const char *any_format(const struct fuzz_input *input)
{
    static const char *const formats[] = { "text",  "json",       "folded",
                                           "pprof", "prometheus", "flamegraph" };
    return formats[input->size % ARRAY_LENGTH(formats)];
}

/* The kernel's types are slow to parse and to search, so only deep inputs get them, and share them.
 */
static struct kernel_types fresh_types(const struct fuzz_input *input)
{
    struct arena *arena = input->arena;
    static struct kernel_types shared;
    if (!shared.tried)
        kernel_types_at(&shared, 0, &(const struct btf *){ NULL });
    return (struct kernel_types){ .arena = arena,
                                  .word_size = 8,
                                  .lacks_btf = input->goes_deep ? NULL : "this target",
                                  .file = shared.file,
                                  .btf = input->goes_deep ? shared.btf : NULL,
                                  .tried = true,
                                  .has_listed_modules = true,
                                  .named.arena = arena,
                                  .constants.arena = arena };
}

static bool is_reducer(void *context, const char *name)
{
    (void)context;
    return is_listed(name, (const char *const[]){ "count", "sum", "min", "max", "avg", "stats",
                                                  "hist", "lhist", "quantize", NULL });
}

static int describe_probe(void *arena, const char *spelling, enum point_need need,
                          struct location where, struct attach_point *point, struct kl_error *error)
{
    static const char format[] = "ID: 1\nformat:\n"
                                 "\tfield:int fd;\toffset:8;\tsize:4;\tsigned:1;\n"
                                 "\tfield:char comm[16];\toffset:16;\tsize:16;\tsigned:0;\n"
                                 "\tfield:const char * filename;\toffset:32;\tsize:8;\tsigned:0;\n"
                                 "\tfield:__data_loc char[] name;\toffset:40;\tsize:4;\tsigned:0;\n"
                                 "\tfield:u64 count;\toffset:48;\tsize:8;\tsigned:0;\n";
    struct record *record = arena_new(arena, struct record);
    struct probe *probe = arena_new(arena, struct probe);
    probe->where = where;
    *point = (struct attach_point){ .name = spelling, .probe = probe, .context = CONTEXT_RECORD };
    if (starts_with(spelling, "BEGIN") || starts_with(spelling, "END") || *spelling == 'i')
        point->context = CONTEXT_NONE;
    point->trigger = *spelling == 'B' ? AT_BEGIN : *spelling == 'E' ? AT_END : point->trigger;
    point->period_ns = *spelling == 'i' ? 1000000000 : 0;
    point->record = need == NEED_NOTHING ? NULL : record;
    return record_parse(arena, format, false, record, error);
}

static int argument_fit(void *context, const char *spelling, int argument)
{
    (void)context;
    (void)spelling;
    return argument % 2 ? fit_of(8, false) : FIT_GUESS;
}

/* Lua's limits on a function's size are for the run to explain. */
static void check_is_lua(const struct text *lua)
{
    lua_State *L = luaL_newstate();
    bool parses = !luaL_loadbufferx(L, text_string(lua), lua->length, "=translation", "t");
    const char *problem = parses ? "" : lua_tostring(L, -1);
    require(parses || strstr(problem, "limit") || strstr(problem, "overflow") ||
                strstr(problem, "too many"),
            problem);
    lua_close(L);
}

static int read_oneliner(const struct fuzz_input *input, struct kl_error *error)
{
    static char *const arguments[] = { "15", "text", NULL };
    struct kernel_types types = fresh_types(input);
    struct oneliner_request request = { .source = input->text,
                                        .file = "input",
                                        .arguments = arguments,
                                        .has_command = true,
                                        .types = &types,
                                        .context = input->arena,
                                        .is_reducer = is_reducer,
                                        .is_shipped_reducer = is_reducer,
                                        .describe_probe = describe_probe,
                                        .argument_fit = argument_fit };
    struct translation translation;
    if (oneliner_translate(input->arena, &request, &translation, error))
        return -1;
    check_is_lua(&translation.lua);
    /* This goal attaches nothing, and runs no hook. */
    if (input->goes_deep)
        run_tracer((struct kl_options){ .goal = KL_GOAL_EMIT_BPF, .arguments = arguments },
                   input->text, NULL, error);
    return 0;
}

static int read_cdef(const struct fuzz_input *input, struct kl_error *error)
{
    struct kernel_types types = fresh_types(input);
    struct cmember member;
    int64_t value;
    int line;
    check_refusal(!ctype_parse(&types, input->text, error), error);
    if (ctype_define(&types, input->text, &line, error))
        return -1;
    const struct ctype *type = ctype_parse(&types, "struct s", error);
    if (type && (type = ctype_resolve(&types, type, error)))
        check_refusal(ctype_member(&types, type, "b", &member, error), error);
    check_refusal(ctype_constant(&types, "A", &value, error), error);
    return 0;
}

static int read_format(const struct fuzz_input *input, struct kl_error *error)
{
    struct record record = { 0 };
    if (record_parse(input->arena, input->text, input->size % 2, &record, error))
        return -1;
    check_refusal(!record_field(&record, "probe", "bytes_req", NOWHERE, error), error);
    vec_each (field, &record.fields)
        require(record_field(&record, "probe", field->name, NOWHERE, error), "a field is lost");
    return 0;
}

static int read_symbols(const struct fuzz_input *input, struct kl_error *error)
{
    struct boot boot = { .reference = "_stext", .reference_address = 0xffffffff98000000 };
    struct symbol_set set = { .arena = input->arena, .notices = &unheard, .boot = &boot };
    int status =
        symbol_set_add(&set, input->path, error) || symbol_set_relocate(&set, &boot, error);
    for (int shift = 0; !status && shift < 64; shift += 4) {
        struct kl_frame frame =
            symbol_set_name(&set, boot.reference_address + (UINT64_C(1) << shift));
        frame_list frames = { 0 };
        symbol_set_lines(&set, frame, &frames);
        if (frame.symbol)
            symbol_set_address(&set, frame.symbol);
    }
    symbol_set_close(&set);
    return status;
}

static int read_perf_data(const struct fuzz_input *input, struct kl_error *error)
{
    struct perf_file file = { .arena = input->arena, .notices = &unheard, .path = input->path };
    struct perf_record record;
    int status = perf_open(&file, error) ? -1 : 1;
    while (status > 0)
        status = perf_next(&file, &record, error);
    perf_close(&file);
    if (!status && input->goes_deep)
        run_tracer((struct kl_options){ .input = input->path, .format = any_format(input) },
                   input->size % 5 ? "@[comm, kstack, ustack] = count()"
                                   : "t:kmem:kmem_cache_alloc { @[cpu] = hist(args.bytes_req) }",
                   NULL, error);
    return status;
}

static int read_recording(const struct fuzz_input *input, struct kl_error *error)
{
    return run_tracer((struct kl_options){ .format = any_format(input) }, NULL, input->path, error);
}

/* Walks from addresses all over the file, on a stack whose words point into it and into the file.
 */
static bool walk_file(const struct unwind_arch *arch, struct user_file *file, size_t size)
{
    enum { CODE = 0x10000000, STACK = 0x70000000, WORDS = 256, WALKS = 256, DEPTH = 16 };
    uint64_t stack[WORDS], frames[DEPTH];
    for (size_t i = 0; i < WORDS; i++)
        stack[i] = i % 2 ? CODE + i * 37 % size : STACK + (i + 8) * UNWIND_WORD;
    struct unwind_request request = {
        .mappings = &(struct mapping){ .start = CODE, .end = CODE + size, .file = file },
        .memory = &(struct unwind_memory){ STACK, sizeof stack, stack },
        .memory_count = 1,
        .registers.known = UINT32_MAX,
    };
    for (size_t i = 0; i < UNWIND_REGISTERS; i++)
        request.registers.values[i] = STACK + 8 * UNWIND_WORD;
    struct unwinder *unwinder = unwinder_new(arch);
    bool has_cfi = false;
    for (size_t offset = 0; offset < size; offset += size / WALKS + 1) {
        request.registers.pc = CODE + offset;
        struct unwind_result result = unwind_walk(unwinder, &request, frames, DEPTH);
        require(result.depth >= 1 && result.depth <= DEPTH && result.ending, "a walk has no end");
        has_cfi |= unwind_rule_unpack(unwinder_rule(unwinder, file, offset)).kind == UNWIND_FROM_SP;
    }
    unwinder_release(unwinder, file);
    require(!unwinder_bytes(unwinder), "a file that was released still takes memory");
    unwinder_free(unwinder);
    return has_cfi;
}

static int read_cfi(const struct fuzz_input *input, struct kl_error *error)
{
    static const struct kl_arch *const arches[] = { &arch_x86_64, &arch_arm64, &arch_riscv64 };
    struct user_file file = { .path = input->size % 2 ? "[vdso]" : input->path };
    const struct unwind_arch *arch = unwind_arch_of(arches[0]);
    /* A big-endian machine unwinds nothing. */
    if (!arch)
        return 0;
    if (input->size < sizeof(Elf64_Ehdr))
        return error_refused(error, "it is too short for an ELF file");
    for (size_t i = 1; i < ARRAY_LENGTH(arches); i++)
        if ((uint8_t)input->text[offsetof(Elf64_Ehdr, e_machine)] ==
            unwind_arch_of(arches[i])->elf_machine)
            arch = unwind_arch_of(arches[i]);
    file.fd = user_file_try(input->path, 0, &file.status);
    bool has_cfi = walk_file(arch, &file, input->size);
    user_file_close(&file);
    return has_cfi ? 0 : error_refused(error, "no code has a rule");
}

static void refuse(void *error, const char *line)
{
    error_refused(error, "%s", line);
}

/* Names addresses all over a program, with their lines. A notice counts as a refusal. */
static int read_program(const struct fuzz_input *input, struct kl_error *error)
{
    enum { MOST_ADDRESSES = 2048 };
    struct debug_search search = { .arena = input->arena,
                                   .notices = &(struct notices){ refuse, error } };
    struct table names = { .arena = input->arena };
    struct user_file file = { .path = input->path, .search = &search };
    bool has_names = false;
    file.fd = user_file_try(input->path, 0, &file.status);
    is_file_of_program(file.fd, input->arena);
    for (size_t offset = 0; offset < input->size; offset += input->size / MOST_ADDRESSES + 1) {
        frame_list frames = { 0 };
        uint64_t address;
        struct kl_frame frame = user_file_name(&file, &names, offset, offset);
        user_file_address_of(&file, &frame, &address);
        if (!frame.symbol)
            continue;
        has_names = true;
        user_file_lines(&file, input->arena, frame, offset, &frames);
        require(frames.count && frames.items[frames.count - 1].symbol == frame.symbol,
                "lines took the place of a frame");
        vec_each (each, &frames) {
            table_intern(&names, each->symbol);
            table_intern(&names, each->file);
        }
    }
    user_file_close(&file);
    debug_search_close(&search);
    if (!has_names && !error->fault)
        error_refused(error, "no code has a name");
    return error->fault ? -1 : 0;
}

static void touch_type(struct kernel_types *types, const struct ctype *type, int depth)
{
    enum { DEEPEST = 3, MOST_MEMBERS = 8 };
    struct kl_error ignored;
    type = type && depth < DEEPEST ? ctype_resolve(types, type, &ignored) : NULL;
    if (!type)
        return;
    touch_type(types, type->target, depth + 1);
    for (size_t i = 0; i < type->members.count && i < MOST_MEMBERS; i++)
        touch_type(types, type->members.items[i].type, depth + 1);
}

/* Gives how many variables there are. */
static size_t read_site(struct dw_reader *reader, struct kernel_types *types, struct dw_site site)
{
    const struct record *record = dw_record_at(reader, &site);
    if (!record)
        return 0;
    vec_each (field, &record->fields)
        touch_type(types, field->ctype, 0);
    return record->fields.count;
}

/* As probes do on each function, on each inlined copy, and on a line. */
static int read_dwarf(const struct fuzz_input *input, struct kl_error *error)
{
    enum { MOST_SITES = 32 };
    struct debug_search search = { .arena = input->arena, .notices = &unheard };
    struct kernel_types types = fresh_types(input);
    struct debug_info debug = { 0 };
    struct elf_file elf;
    site_list sites = { 0 };
    size_t variables = 0;
    if (elf_file_open(&elf, input->arena, input->path, error)) {
        elf_file_close(&elf);
        return -1;
    }
    debug_info_load(&debug, &elf, &search, 0);
    struct dw_program program = { debug_info_dwarf(&debug), &elf, &arch_x86_64, true, false };
    struct dw_reader *reader = dw_open(&program, &types);
    struct scopes *scopes = scopes_open(input->arena, &elf, program.dwarf);
    struct pattern all = pattern_parse(input->arena, "*");
    inlined_find(scopes, &all, WILDCARD_MATCH, false, &sites);
    struct line_matches lines =
        statements_find(scopes, (struct position){ "signatures.cc", 14, 0 });
    vec_each (site, &lines.sites)
        vec_push(input->arena, &sites, *site);
    vec_each (symbol, &elf.symbols)
        if (symbol->is_function)
            vec_push(input->arena, &sites, (struct site){ .address = symbol->address });
    for (size_t i = 0; reader && i < sites.count && i < MOST_SITES; i++) {
        const struct site *site = &sites.items[i];
        struct dw_site place = { .address = site->address,
                                 .inlined_die = site->inlined_die,
                                 .source_file = site->position.file,
                                 .source_line = site->position.line };
        variables += read_site(reader, &types, place);
        read_site(reader, &types, (struct dw_site){ .address = site->address, .is_return = true });
    }
    if (reader) {
        const struct ctype *type;
        dw_find_type(reader, NULL, 0, "struct request", &type, &(struct kl_error){ 0 });
        dw_find_constant(reader, NULL, 0, "POST", &(int64_t){ 0 });
    }
    dw_close(reader);
    debug_info_close(&debug);
    elf_file_close(&elf);
    debug_search_close(&search);
    return variables ? 0 : error_refused(error, "no function has a variable");
}

/* Each file is read in two parts, as it would be while it grows. */
static int read_jit_file(const struct fuzz_input *input, struct kl_error *error)
{
    struct stat status;
    struct jit_file file = { .fd = user_file_try(input->path, 0, &status),
                             .index.buckets.arena = input->arena };
    struct perf_map map = { .file = file };
    struct jitdump dump = { .file = file };
    bool is_dump = starts_with(input->text, "DTiJ") || starts_with(input->text, "JiTD");
    for (uint64_t part = 1; part <= 2; part++) {
        struct jit_reading reading = { input->size * part / 2, part, UINT64_MAX, true };
        if (is_dump)
            jitdump_read(&dump, reading);
        else
            perf_map_read(&map, reading);
    }
    close(file.fd);
    file = is_dump ? dump.file : map.file;
    table_each (entry, &file.index.buckets) {
        const uint64_t *class_and_place = entry->key;
        uint64_t address = (class_and_place[1] << class_and_place[0]) + 15;
        const struct jit_function *function = jit_index_find(&file.index, address, 1);
        require(!function || address - function->start < function->size, "a wrong function");
        if (function)
            jit_function_line(function, address);
    }
    return file.problem ? error_refused(error, "%s", file.problem) : 0;
}

const struct fuzz_target fuzz_targets[] = {
    { "jit", read_jit_file },
    { "dwarf", read_dwarf },
    { "program", read_program },
    { "oneliner", read_oneliner },
    { "cdef", read_cdef },
    { "format", read_format },
    { "symbols", read_symbols },
    { "perf", read_perf_data },
    { "recording", read_recording },
    { "cfi", read_cfi },
    { NULL, NULL },
};

bool fuzz_feed(const struct fuzz_target *target, const void *bytes, size_t size, bool goes_deep)
{
    static jmp_buf unset; /* so a failed allocation aborts */
    struct arena arena = { .escape = &unset };
    struct kl_error error = { 0 };
    int file = memfd_create("input", MFD_CLOEXEC);
    require(file >= 0 && write(file, bytes, size) == (ssize_t)size, "cannot keep the input");
    struct fuzz_input input = { &arena, arena_strndup(&arena, bytes, size), size,
                                arena_printf(&arena, "/proc/self/fd/%d", file), goes_deep };
    int status = target->run(&input, &error);
    check_refusal(status, &error);
    arena_free(&arena);
    close(file);
    return !status;
}
