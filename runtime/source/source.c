/* What every source does in the same way. */
#include "runtime/source/source.h"

#include "runtime/model/layouts.h"

#include <errno.h>

void source_init(struct source *source, const struct source_setting *setting)
{
    *source = (struct source){ .arena = setting->arena,
                               .options = setting->options,
                               .notices = setting->notices,
                               .symbolizer = setting->symbolizer,
                               .stop = -1,
                               .print_requests = -1 };
}

/* The kernel goes by the ids in its own BTF, so no file can replace that. */
int source_use_btf_file(struct source *source, struct kl_error *error)
{
    const char *path = source->options->btf_path;
    if (!path || source->types->file.is_borrowed)
        return 0;
    if (source->types->lacks_btf || !kernel_types_exist())
        return kernel_types_use_file(source->types, path, error);
    notices_say(source->notices, "this kernel has BTF of its own, so %s is not read", path);
    return 0;
}

void source_listen_for_stop(struct source *source)
{
    if (source->stop < 0 && source->options->stop_descriptor)
        source->stop = source->options->stop_descriptor(source->options->context);
}

const struct kl_stack *source_failed_stack(struct source *source, uint64_t id)
{
    struct raw_stack raw = { .error = (int)id };
    if (id >> STACK_ID_BIT)
        raw.error = ENOMEM; /* there was no room for its frames */
    else if (!id)
        raw.error = EINVAL;
    return symbolizer_resolve(source->symbolizer, &raw);
}

size_t source_max_depth(const struct source *source)
{
    return source->options->max_depth ? source->options->max_depth : KL_DEFAULT_MAX_DEPTH;
}
