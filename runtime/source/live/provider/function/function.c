/* The four providers, and their spec: [MODULE:]FUNCTION[+OFFSET], an address, a frame of an oops,
 * or FILE:LINE. */
#include "runtime/source/live/provider/function/function.h"

#include <inttypes.h>
#include <stdlib.h>

struct request {
    const char *module, *name;
    uint64_t offset;
    uint64_t size; /* of the function, if the spec is a frame of an oops; else 0 */
};

static int parse_address(struct providers *providers, const struct attach_point *model,
                         struct request *request, struct kl_error *error)
{
    char *end;
    struct kl_frame frame = function_name_address(providers, strtoull(request->name, &end, 16));
    if (!*end && !frame.symbol && kernel_hides_addresses(providers->kernel))
        return kernel_lacks_symbol(providers->kernel, request->name, error);
    if (*end || !frame.symbol) {
        error_usage(error, model->probe->where, "no kernel function lies at %s", request->name);
        return error_hint(error, "the kernel moves on each boot; name the function instead");
    }
    *request = (struct request){ frame.module, frame.symbol, request->offset + frame.offset, 0 };
    return 0;
}

/* Cuts what follows the offset off `vfs_write+0xf8/0x440 [module]`. */
static void take_rest_of_frame(char *name, struct request *request)
{
    char *size = strstr(name, "/0x"), *end;
    request->size = size && strchr(name, '+') ? strtoull(size + 1, &end, 16) : 0;
    if (!request->size || (*end && !(starts_with(end, " [") && ends_with(end, "]"))))
        return;
    if (*end) {
        end += strlen(" [");
        end[strcspn(end, " ]")] = '\0';
        request->module = end;
    }
    *size = '\0';
}

static int parse(struct providers *providers, const char *pattern, const struct attach_point *model,
                 struct request *request, struct kl_error *error)
{
    const char *type = model->type->name;
    char *name = arena_strdup(providers->arena, pattern);
    request->module = strchr(name, ':') ? strsep(&name, ":") : NULL;
    request->name = name;
    take_rest_of_frame(name, request);
    if (take_offset(name, &request->offset, model->probe->where, error))
        return -1;
    if (!*name || strpbrk(name, ": /") || (request->module && !*request->module)) {
        error_usage(error, model->probe->where, "`%s:%s` does not name a function", type, pattern);
        return error_hint(error, "write it as %s:vfs_read, or %s:MODULE:FUNCTION", type, type);
    }
    if (starts_with(name, "0x") && parse_address(providers, model, request, error))
        return -1;
    if (request->offset && (!is_named_kprobe(model) || model->is_return || has_wildcard(name))) {
        error_usage(error, model->probe->where, "`%s:%s` cannot have an offset", type, pattern);
        return error_hint(error, "only a kprobe on one function can");
    }
    return 0;
}

static const char *full_name(struct arena *arena, const struct attach_point *model,
                             const struct request *request, const struct function *function)
{
    /* Attach points with the same name and address would be taken for one. */
    bool needs_module = function->has_namesake && !function->address;
    const char *module =
        request->module || model->probe->is_query || needs_module ? function->module : NULL;
    const char *offset = request->offset ? arena_printf(arena, "+%" PRIu64, request->offset) : "";
    if (module)
        return arena_printf(arena, "%s:%s:%s%s", model->type->name, module, function->name, offset);
    return arena_printf(arena, "%s:%s%s", model->type->name, function->name, offset);
}

/* The kernel would put the probe in whichever function lies there. */
static int check_offset(struct providers *providers, const struct attach_point *point,
                        uint64_t offset, struct kl_error *error)
{
    if (!offset || !point->address || point->is_from_dwarf)
        return 0;
    struct kl_frame frame = function_name_address(providers, point->address + offset);
    if (frame.symbol && frame.offset == offset)
        return 0;
    error_usage(error, point->probe->where, "%s lies past the end of `%s`", point->name,
                point->function);
    return error_hint(error, "give an offset in bytes, as `objdump -d vmlinux` shows it");
}

/* The size in an oops tells namesakes apart, and shows an oops of another build. */
static int keep_those_of_size(struct providers *providers, const struct request *request,
                              struct location where, function_list *functions,
                              struct kl_error *error)
{
    size_t kept = 0;
    uint64_t size = 0;
    vec_each (function, functions) {
        size = function->address ? kernel_function_size(providers->kernel, function->address) : 0;
        if (!size || size == request->size)
            functions->items[kept++] = *function;
    }
    functions->count = kept;
    if (kept)
        return 0;
    error_usage(error, where, "`%s` has %#" PRIx64 " bytes in this kernel, and not %#" PRIx64,
                request->name, size, request->size);
    return error_hint(error, "that frame is of another build, so its offset means nothing here");
}

struct matches {
    function_list functions;
    name_list *clones;
    const char *note;
};

static int find_functions(struct providers *providers, const struct request *request,
                          const struct attach_point *model, struct matches *matches,
                          struct kl_error *error)
{
    struct location where = model->probe->where;
    function_list *functions = &matches->functions;
    if (module_is_awaited(providers, request->module)) {
        matches->note =
            arena_printf(providers->arena, "the module %s is not loaded", request->module);
        return functions_find_awaited(providers, request->module, request->name, where, functions,
                                      error);
    }
    if (functions_find(providers, request->module, request->name, where, functions, matches->clones,
                       error))
        return -1;
    if (!has_wildcard(request->name) && !same_string(functions->items->name, request->name))
        matches->note =
            arena_printf(providers->arena, "`%s` exists only as the compiler's copy `%s`",
                         request->name, functions->items->name);
    /* Its developer will load it again. */
    if (names_one_module(request->module) && is_named_kprobe(model) &&
        !has_wildcard(request->name) && functions->count == 1 &&
        kernel_module_is_out_of_tree(providers->kernel, request->module))
        functions->items->follows_loads = true;
    return request->size ? keep_those_of_size(providers, request, where, functions, error) : 0;
}

static void add_point(struct providers *providers, struct attach_point point,
                      struct function_probe detail, struct wildcard *unserved,
                      attach_point_list *points, struct kl_error *error)
{
    point.address = detail.function.address;
    point.offset = detail.offset;
    point.detail = arena_copy(providers->arena, &detail, sizeof detail);
    if (check_offset(providers, &point, detail.offset, error) ||
        function_choose_mechanism(providers, &point, error))
        wildcard_refuse(providers, unserved, error);
    else
        vec_push(providers->arena, points, point);
}

static int expand_sites(struct providers *providers, const char *pattern, struct attach_point model,
                        const kernel_site_list *sites, attach_point_list *points,
                        struct kl_error *error)
{
    if (!is_named_kprobe(&model) || model.is_return) {
        error_usage(error, model.probe->where, "`%s` is %s, which only a kprobe can be on", pattern,
                    is_source_line(pattern) ? "a line" : "inlined everywhere");
        return error_hint(error, "write kprobe:%s", pattern);
    }
    struct wildcard unserved = { 0 };
    size_t first = points->count;
    model.name = arena_printf(providers->arena, "%s:%s", model.type->name, pattern);
    model.is_from_dwarf = true;
    vec_each (site, sites) {
        struct function_probe detail = { .function = site->function,
                                         .offset = site->offset,
                                         .site = site,
                                         .spec = model.name,
                                         .clones = arena_new(providers->arena, name_list) };
        model.function = site->inlined ? site->inlined : site->function.name;
        model.file = site;
        add_point(providers, model, detail, &unserved, points, error);
    }
    if (points->count == first)
        return -1;
    if (sites->count > 1)
        share_wildcard(providers, pattern, &unserved, points, first);
    return 0;
}

/* Searching all of vmlinux takes seconds, and a list may well name a function that is missing. */
static bool may_be_inlined(const struct request *request, const struct probe *probe)
{
    return !request->module && !request->offset && !has_wildcard(request->name) &&
           probe->specs.count == 1 && probe->missing != MISSING_IGNORE;
}

static int expand(struct providers *providers, const char *pattern, struct attach_point model,
                  attach_point_list *points, struct kl_error *error)
{
    struct request request;
    struct matches matches = { .clones = arena_new(providers->arena, name_list) };
    kernel_site_list sites = { 0 };
    if (is_source_line(pattern)) {
        if (source_find_line(providers, pattern, model.probe->where, &sites, error))
            return -1;
        return expand_sites(providers, pattern, model, &sites, points, error);
    }
    if (parse(providers, pattern, &model, &request, error))
        return -1;
    if (find_functions(providers, &request, &model, &matches, error)) {
        if (may_be_inlined(&request, model.probe))
            source_find_inlined(providers, request.name, &sites);
        return sites.count ? expand_sites(providers, pattern, model, &sites, points, error) : -1;
    }

    const char *spec = arena_printf(providers->arena, "%s:%s", model.type->name, pattern);
    struct wildcard unserved = { 0 };
    size_t first = points->count;
    vec_each (function, &matches.functions) {
        struct function_probe detail = { .function = *function,
                                         .offset = request.offset,
                                         .spec = spec,
                                         .clones = matches.clones,
                                         .note = matches.note };
        if (model.probe->only &&
            !table_get(model.probe->only, function->name, strlen(function->name)))
            continue;
        model.name = full_name(providers->arena, &model, &request, function);
        model.function = function->name;
        add_point(providers, model, detail, &unserved, points, error);
    }
    if (points->count == first && !unserved.refused)
        return error_usage(error, model.probe->where, "`only` leaves out every match of %s", spec);
    if (points->count == first)
        return -1;
    if (matches.functions.count > 1 || has_wildcard(pattern))
        share_wildcard(providers, pattern, &unserved, points, first);
    return 0;
}

static void warn(struct providers *providers, const struct attach_point *point, struct image *image)
{
    const struct function_probe *probe = first_probe_of(point);
    const char *hint = probe->function.follows_loads
                           ? "its probes start when it is, unless dmesg then shows a refusal"
                           : "that is probed, but its arguments may differ";
    if (probe->note)
        warnings_add(providers->arena, &image->warnings,
                     (struct warning){ point->probe->where, probe->note, hint });
    if (!point->probe->only)
        function_warn_of_clones(providers, point, image);
}

static int attach(struct providers *providers, const struct attach_point *point, int program,
                  struct kl_error *error)
{
    if (point->context == CONTEXT_TRAMPOLINE)
        return trampoline_attach(providers, point, program, error);
    return point->members ? kprobe_attach_group(providers, point, program, error)
                          : kprobe_attach(providers, point, program, error);
}

static const struct signature *signature(struct providers *providers,
                                         const struct attach_point *point, const char **module)
{
    *module = first_probe_of(point)->function.module;
    return function_signature(providers, point);
}

#define FUNCTION_PROVIDER(listed, named, stand_in)                                                 \
    {                                                                                              \
        .everything = listed, .variant = &(const struct function_variant){ named, stand_in },      \
        .expand = expand, .merge = function_merge, .provide = function_provide,                    \
        .locate = function_locate, .describe = function_describe, .attach = attach,                \
        .blame_mechanism = trampoline_blame, .rule_out = function_rule_out, .warn = warn,          \
        .signature = signature, .count_misses = kprobe_misses                                      \
    }

const struct provider provider_kprobe = FUNCTION_PROVIDER("*", MECHANISM_KPROBE, PROBE_FENTRY);
const struct provider provider_kretprobe = FUNCTION_PROVIDER(NULL, MECHANISM_KPROBE, PROBE_FEXIT);
const struct provider provider_fentry = FUNCTION_PROVIDER("*", MECHANISM_TRAMPOLINE, PROBE_KPROBE);
const struct provider provider_fexit =
    FUNCTION_PROVIDER(NULL, MECHANISM_TRAMPOLINE, PROBE_KRETPROBE);
