/* iter:task, iter:task_file and iter:task_vma. The kernel runs the handler for each of those that
 * there are when tracing starts. */
#include "runtime/source/live/provider/internal.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

static int expand(struct providers *providers, const char *pattern, struct attach_point model,
                  attach_point_list *points, struct kl_error *error)
{
    static const char *const kinds[] = { "task", "task_file", "task_vma", NULL };
    size_t first = points->count;
    for (const char *const *kind = kinds; *kind && kernel_types_exist(); kind++) {
        if (fnmatch(pattern, *kind, 0))
            continue;
        const struct signature *signature = kernel_types_signature(
            &providers->kernel->types, NULL, arena_printf(providers->arena, "bpf_iter_%s", *kind));
        if (!signature)
            continue;
        /* The first parameter is the iterator's own. */
        struct record *record =
            arena_copy(providers->arena, &signature->parameters, sizeof *record);
        record->fields.items++;
        record->fields.count--;
        record->result = NULL;
        model.name = arena_printf(providers->arena, "iter:%s", *kind);
        model.context = CONTEXT_ITERATOR;
        model.record = record;
        model.attach.type = BPF_TRACE_ITER;
        model.attach.btf_id = signature->btf_id;
        vec_push(providers->arena, points, model);
    }
    if (points->count > first)
        return 0;
    error_usage(error, model.probe->where, "this kernel has no iterator `%s`", pattern);
    return error_hint(error, "iter:task and iter:task_file need CONFIG_DEBUG_INFO_BTF, and "
                             "iter:task_vma also Linux 5.12");
}

/* The current task is the tracer, which no script would mean. */
static int provide(struct providers *providers, struct attach_point *point, enum point_need need,
                   struct kl_error *error)
{
    (void)providers;
    if (need == NEED_TASK_IDS)
        return point_lacks(point, "current task",
                           "read the `pid`, `tgid` or `comm` of its argument `task`", error);
    if (need == NEED_STACK || need == NEED_USER_STACK)
        return point_lacks(point, "stack of its own",
                           "kstack() gives the stack of its argument `task`", error);
    return 0;
}

static int locate(struct providers *providers, struct attach_point *point, int argument,
                  struct place *place, struct kl_error *error)
{
    if (argument < 1 || (size_t)argument > point->record->fields.count)
        return point_lacks_argument(point, argument,
                                    "read an iterator's arguments by name, from `args`", error);
    const struct field *field = &point->record->fields.items[argument - 1];
    *place = (struct place){ .kind = PLACE_CONTEXT,
                             .offset = 8 * argument,
                             .word_size = field->kind == FIELD_POINTER
                                              ? kernel_word_size(providers->kernel)
                                              : field->size,
                             .needs_copy = true,
                             .fit = fit_of(field->width, field->is_signed) };
    return 0;
}

static void describe(struct providers *providers, struct attach_point *point, struct text *lines)
{
    (void)providers;
    describe_fields(point->record, lines);
}

static int attach(struct providers *providers, const struct attach_point *point, int program,
                  struct kl_error *error)
{
    int link = kernel_hold(providers->kernel, bpf_link_create(program, 0, BPF_TRACE_ITER, NULL));
    if (link < 0)
        return attach_refusal(providers, point, -link, error);
    vec_push(providers->arena, &providers->iterators, link);
    return 0;
}

/* Our programs write nothing there. The kernel pauses after each million objects. */
int providers_iterate(struct providers *providers, struct kl_error *error)
{
    vec_each (link, &providers->iterators) {
        int iterator = kernel_hold(providers->kernel, bpf_iter_create(*link));
        if (iterator < 0)
            return kernel_refusal(error, -iterator, "start an iterator");
        char unused[8];
        for (ssize_t got; (got = read(iterator, unused, sizeof unused)) != 0;)
            if (got < 0 && errno != EAGAIN && errno != EINTR)
                return kernel_refusal(error, errno, "run an iterator");
    }
    return 0;
}

const struct provider provider_iter = {
    .everything = "*",
    .expand = expand,
    .provide = provide,
    .locate = locate,
    .describe = describe,
    .attach = attach,
};
