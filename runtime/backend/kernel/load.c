/* Loads an image's programs. */
#include "runtime/backend/kernel/backend.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>

enum { LOG_SIZE = 16 << 20 };

/* The verifier checks a subprogram on its own only if BTF calls it global. It takes no more from
 * the types than the number of integer parameters, so one of each serves every program. */
static bool add_subprogram_types(struct kernel_backend *backend, struct btf *btf)
{
    int word = btf__add_int(btf, "word", 8, BTF_INT_SIGNED);
    for (int count = 0; count <= MOST_PARAMETERS; count++) {
        int prototype = word < 0 ? word : btf__add_func_proto(btf, word);
        for (int i = 0; i < count; i++)
            if (btf__add_func_param(btf, (char[]){ (char)('a' + i), '\0' }, word))
                return false;
        int id = btf__add_func(btf, "kprobe_lua", BTF_FUNC_GLOBAL, prototype);
        backend->objects.global_types[count] = id;
        if (id > 0 && !count)
            id = backend->objects.static_type =
                btf__add_func(btf, "kprobe_lua", BTF_FUNC_STATIC, prototype);
        if (id < 0)
            return false;
    }
    return true;
}

static int describe_subprograms(struct kernel_backend *backend)
{
    struct btf *btf = btf__new_empty();
    __u32 size;
    const void *bytes =
        btf && add_subprogram_types(backend, btf) ? btf__raw_data(btf, &size) : NULL;
    int fd = bytes ? bpf_btf_load(bytes, size, NULL) : -ENOMEM;
    btf__free(btf);
    return backend->objects.subprogram_types = fd < 0 ? fd : kernel_hold(backend->kernel, fd);
}

static struct bpf_insn *relocate(const struct kernel_backend *backend,
                                 const struct image_program *program)
{
    struct bpf_insn *code =
        arena_copy(backend->kernel->arena, program->code.items, program->code.count * sizeof *code);
    for (size_t i = 0; i < program->code.count; i++)
        if (code[i].code == OPCODE_LOAD_WIDE && code[i].src_reg &&
            code[i].src_reg != BPF_PSEUDO_FUNC)
            code[i].imm = backend->objects.maps[code[i].imm];
    return code;
}

static void list_subprograms(const struct kernel_backend *backend,
                             const struct image_program *program,
                             struct bpf_prog_load_opts *options)
{
    struct bpf_func_info *infos =
        arena_array(backend->kernel->arena, struct bpf_func_info, program->functions.count);
    vec_each (function, &program->functions) {
        int type = function->is_global ? backend->objects.global_types[function->parameters]
                                       : backend->objects.static_type;
        infos[options->func_info_cnt++] =
            (struct bpf_func_info){ (__u32)function->start, (__u32)type };
    }
    options->prog_btf_fd = (__u32)backend->objects.subprogram_types;
    options->func_info = infos;
    options->func_info_rec_size = sizeof *infos;
}

struct request {
    const struct image_program *program;
    const struct bpf_insn *code; /* NULL if it takes the descriptor of the program before it */
    struct bpf_prog_load_opts options;
};

static struct request make_request(const struct kernel_backend *backend,
                                   const struct image_program *program)
{
    const struct attach_point *point = program->point;
    struct request request = {
        .program = program,
        .code = relocate(backend, program),
        .options = { .sz = sizeof request.options,
                     .expected_attach_type = (enum bpf_attach_type)point->attach.type,
                     .attach_btf_id = (__u32)point->attach.btf_id,
                     .attach_btf_obj_fd = (__u32)point->attach.btf_fd },
    };
    if (program->functions.count > 1)
        list_subprograms(backend, program, &request.options);
    return request;
}

static int load(void *requests, size_t index)
{
    static const enum bpf_prog_type kinds[] = {
        [CONTEXT_RAW_ARGUMENTS] = BPF_PROG_TYPE_RAW_TRACEPOINT,
        [CONTEXT_RECORD] = BPF_PROG_TYPE_TRACEPOINT,
        [CONTEXT_SAMPLE] = BPF_PROG_TYPE_PERF_EVENT,
        [CONTEXT_REGISTERS] = BPF_PROG_TYPE_KPROBE,
        [CONTEXT_TRAMPOLINE] = BPF_PROG_TYPE_TRACING,
        [CONTEXT_ITERATOR] = BPF_PROG_TYPE_TRACING,
        [CONTEXT_NONE] = BPF_PROG_TYPE_RAW_TRACEPOINT,
    };
    struct request *request = (struct request *)requests + index;
    const struct image_program *program = request->program;
    if (!request->code)
        return -1;
    return bpf_prog_load(kinds[program->point->context], "kprobe_lua", PROGRAM_LICENSE,
                         request->code, program->code.count, &request->options);
}

/* Other kinds of program may not run inside themselves, so sharing one would skip more events. */
static bool shares_previous(const struct kernel_backend *backend, size_t index)
{
    const struct image_program *program = &backend->base.image->programs.items[index];
    return index && program->point->context == CONTEXT_REGISTERS &&
           program[-1].code.items == program->code.items;
}

int kernel_backend_load_programs(struct kernel_backend *backend, struct kl_error *error)
{
    const struct image *image = backend->base.image;
    size_t count = image->programs.count;
    struct request *requests = arena_array(backend->kernel->arena, struct request, count);
    for (size_t i = 0; i < count; i++) {
        const struct image_program *program = &image->programs.items[i];
        if (program->functions.count > 1 && !backend->objects.subprogram_types &&
            describe_subprograms(backend) < 0)
            return kernel_refusal_to_create(error, -backend->objects.subprogram_types,
                                            "describe the program's functions");
        if (!shares_previous(backend, i))
            requests[i] = make_request(backend, program);
    }
    kernel_hold_many(backend->kernel, count, load, requests, backend->objects.programs);
    for (size_t i = 0; i < count; i++)
        if (!requests[i].code)
            backend->objects.programs[i] = backend->objects.programs[i - 1];
    return 0;
}

int kernel_backend_check_program(struct kernel_backend *backend, size_t index, int *problem,
                                 struct kl_error *error)
{
    const struct image_program *program = &backend->base.image->programs.items[index];
    int *fd = &backend->objects.programs[index];
    if (*fd >= 0)
        return 0;
    *problem = -*fd;
    if (*problem == EPERM || *problem == EMFILE || *problem == ENFILE)
        return kernel_refusal_to_create(error, *problem, "load the program");

    /* Logging slows the verifier, so only a refusal is worth the second try. */
    if (!backend->log)
        backend->log = arena_array(backend->kernel->arena, char, LOG_SIZE);
    backend->log[0] = '\0';
    struct request request = make_request(backend, program);
    request.options.log_buf = backend->log;
    request.options.log_size = LOG_SIZE;
    request.options.log_level = 1;
    *fd = kernel_hold(backend->kernel, load(&request, 0));
    return *fd < 0 ? verifier_explain(program, *problem, backend->log, error) : 0;
}
