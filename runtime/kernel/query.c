/* Asks the kernel for a symbol's address, an address's symbol or its memory, by running a tiny
 * program once. That takes microseconds, where reading /proc/kallsyms takes a twentieth of a
 * second. */
#include "runtime/kernel/kernel.h"

#include <assert.h>
#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>

enum { NAME_SIZE = 128, DESCRIPTION_SIZE = 1024 };

/* The only value of a map, which carries the question in and the answer out. */
struct query {
    uint64_t size, address;
    char bytes[KERNEL_READ_SIZE];
};

#define FROM_BYTES(member)                                                                         \
    ((int)offsetof(struct query, member) - (int)offsetof(struct query, bytes))

static int query_map(struct kernel *kernel)
{
    if (!kernel->query_map)
        kernel->query_map = kernel_own(
            kernel, bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, 4, sizeof(struct query), 1, NULL));
    return kernel->query_map;
}

/* Returns what the program returned, or a negative errno. */
static int ask(struct kernel *kernel, int program, struct query *query)
{
    struct bpf_test_run_opts run = { .sz = sizeof run };
    uint32_t key = 0;
    if (program < 0 || bpf_map_update_elem(kernel->query_map, &key, query, BPF_ANY) ||
        bpf_prog_test_run_opts(program, &run) ||
        bpf_map_lookup_elem(kernel->query_map, &key, query))
        return -EINVAL;
    return (int)run.retval;
}

bool kernel_find_symbol(struct kernel *kernel, const char *name, uint64_t *address)
{
    const struct bpf_insn code[] = {
        INSN_MAP(1, BPF_PSEUDO_MAP_VALUE, query_map(kernel), offsetof(struct query, bytes)),
        INSN_MOVE(2, NAME_SIZE),
        INSN_MOVE(3, 0),
        INSN_MAP(4, BPF_PSEUDO_MAP_VALUE, query_map(kernel), offsetof(struct query, address)),
        INSN_CALL(kallsyms_lookup_name),
        INSN_EXIT,
    };
    if (!kernel->symbol_query)
        kernel->symbol_query = kernel_own(
            kernel, kernel_load_snippet(BPF_PROG_TYPE_SYSCALL, code, ARRAY_LENGTH(code)));

    struct query query = { 0 };
    strncpy(query.bytes, name, NAME_SIZE - 1);
    int status = ask(kernel, kernel->symbol_query, &query);
    *address = status ? 0 : query.address;
    return !status || status == -ENOENT;
}

/* The verifier takes a format only from a map that nothing can change. */
static int load_address_query(struct kernel *kernel)
{
    static const char format[8] = "%pS";
    const uint32_t key = 0;
    struct bpf_map_create_opts options = { .sz = sizeof options, .map_flags = BPF_F_RDONLY_PROG };
    int constant =
        kernel_own(kernel, bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, 4, sizeof format, 1, &options));
    if (constant < 0 || bpf_map_update_elem(constant, &key, format, BPF_ANY) ||
        bpf_map_freeze(constant))
        return -EINVAL;
    const struct bpf_insn code[] = {
        INSN_MAP(1, BPF_PSEUDO_MAP_VALUE, query_map(kernel), offsetof(struct query, bytes)),
        INSN_MOVE(2, DESCRIPTION_SIZE),
        INSN_MAP(3, BPF_PSEUDO_MAP_VALUE, constant, 0),
        INSN_MAP(4, BPF_PSEUDO_MAP_VALUE, query_map(kernel), offsetof(struct query, address)),
        INSN_MOVE(5, sizeof(uint64_t)),
        INSN_CALL(snprintf),
        INSN_EXIT,
    };
    return kernel_own(kernel,
                      kernel_load_snippet(BPF_PROG_TYPE_RAW_TRACEPOINT, code, ARRAY_LENGTH(code)));
}

/* The kernel writes `name+0xOFFSET/0xSIZE [module]`, or only the address. */
static bool describe_address(struct kernel *kernel, struct query *query)
{
    if (!kernel->address_query)
        kernel->address_query = load_address_query(kernel);
    return ask(kernel, kernel->address_query, query) > 0;
}

uint64_t kernel_function_size(struct kernel *kernel, uint64_t address)
{
    struct query query = { .address = address };
    const char *size = describe_address(kernel, &query) ? strstr(query.bytes, "/0x") : NULL;
    return size ? strtoull(size + 1, NULL, 16) : 0;
}

bool kernel_name_address(struct kernel *kernel, uint64_t address, struct kl_frame *frame)
{
    struct query query = { .address = address };
    if (!describe_address(kernel, &query))
        return false;

    *frame = (struct kl_frame){ .addr = address };
    const char *offset = strstr(query.bytes, "+0x"), *module = strstr(query.bytes, " [");
    if (offset) {
        frame->symbol = arena_strndup(kernel->arena, query.bytes, (size_t)(offset - query.bytes));
        frame->offset = strtoull(offset + 1, NULL, 16);
    }
    if (module)
        frame->module = arena_strndup(kernel->arena, module + 2, strcspn(module + 2, " ]"));
    return true;
}

bool kernel_read(struct kernel *kernel, uint64_t address, void *bytes, size_t size)
{
    assert(size <= KERNEL_READ_SIZE);
    const struct bpf_insn code[] = {
        INSN_MAP(1, BPF_PSEUDO_MAP_VALUE, query_map(kernel), offsetof(struct query, bytes)),
        INSN(BPF_LDX | BPF_MEM | BPF_DW, 2, 1, FROM_BYTES(size), 0),
        INSN(BPF_JMP | BPF_JLE | BPF_K, 2, 0, 1, KERNEL_READ_SIZE),
        INSN_MOVE(2, KERNEL_READ_SIZE),
        INSN(BPF_LDX | BPF_MEM | BPF_DW, 3, 1, FROM_BYTES(address), 0),
        INSN_CALL(probe_read_kernel),
        INSN_EXIT,
    };
    if (!kernel->memory_query)
        kernel->memory_query = kernel_own(
            kernel, kernel_load_snippet(BPF_PROG_TYPE_RAW_TRACEPOINT, code, ARRAY_LENGTH(code)));

    struct query query = { .size = size, .address = address };
    int status = ask(kernel, kernel->memory_query, &query);
    memcpy(bytes, query.bytes, size);
    return !status;
}

int kernel_own_frames(struct kernel *kernel, uint64_t frames[2])
{
    const struct bpf_insn code[] = {
        INSN_MAP(2, BPF_PSEUDO_MAP_VALUE, query_map(kernel), offsetof(struct query, bytes)),
        INSN_MOVE(3, 2 * sizeof *frames),
        INSN_MOVE(4, 0),
        INSN_CALL(get_stack),
        INSN_EXIT,
    };
    int program = kernel_own(
        kernel, kernel_load_snippet(BPF_PROG_TYPE_RAW_TRACEPOINT, code, ARRAY_LENGTH(code)));
    struct query query = { 0 };
    int size = ask(kernel, program, &query);
    memcpy(frames, query.bytes, 2 * sizeof *frames);
    if (size == -EFAULT)
        return 0;
    return size < 0 ? size : size / (int)sizeof *frames;
}
