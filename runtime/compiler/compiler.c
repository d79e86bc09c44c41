/* Compiles every attach point, in rounds, until one round learns nothing new. Each lesson only
 * widens a shape or sets a flag, so the rounds end. */
#include "runtime/compiler/compiler.h"

#include "runtime/compiler/bpf/backend.h"
#include "runtime/compiler/eval/verdicts.h"
#include "runtime/compiler/lower/handler.h"
#include "runtime/compiler/lower/objects.h"

/* A wildcard's matches mostly get the same code, and there can be thousands. */
static bool is_like_previous(const struct compiler *cc, const struct attach_point *point)
{
    const struct attach_point *previous = point > cc->job->points->items ? point - 1 : NULL;
    return previous && !cc->read_point && point->function && point->wildcard &&
           previous->wildcard == point->wildcard && previous->context == point->context &&
           previous->duty == point->duty;
}

static int compile_point(struct compiler *cc, struct attach_point *point, struct point_needs *needs)
{
    if (is_like_previous(cc, point)) {
        if (!cc->must_repeat) {
            vec_push(cc->job->arena, &cc->image->programs,
                     cc->image->programs.items[cc->image->programs.count - 1]);
            cc->image->programs.items[cc->image->programs.count - 1].point = point;
        }
        return 0;
    }
    cc->read_point = false;
    arena_free(cc->job->handler_scratch);
    size_t unshaped_before = cc->read_unshaped.count;
    if (setjmp(cc->failed)) {
        /* A map without a shape reads as nil for now, which may be all that is wrong. */
        lua_settop(cc->L, cc->constants);
        if (cc->read_unshaped.count == unshaped_before || cc->error->fault != KL_FAULT_MISTAKE)
            return -1;
        *cc->error = (struct kl_error){ 0 };
        cc->must_repeat = cc->read_point = true;
        return 0;
    }
    const struct bpf_function *entry = function_for_point(cc, point, needs);
    if (cc->must_repeat)
        return 0;
    struct image_program program = { .point = point };
    if (link_program(cc->job->arena, entry, cc->job->keep_ir, &program, cc->error))
        return -1;
    vec_push(cc->job->arena, &cc->image->programs, program);
    return 0;
}

/* A map that was read before any store showed its shape gave only nil. If no store has shown it
 * since, it holds integers. */
static void settle_unshaped_reads(struct compiler *cc)
{
    cc->must_repeat |= cc->read_unshaped.count > 0;
    vec_each (map, &cc->read_unshaped)
        if ((*map)->reducer || (*map)->value)
            return;
    vec_each (map, &cc->read_unshaped) {
        (*map)->value = repr_integer(STYLE_OPEN);
        (*map)->is_assumed = true;
    }
}

static int compile_round(struct compiler *cc, struct point_needs *needs)
{
    const struct compilation *job = cc->job;
    cc->must_repeat = false;
    *cc->image = (struct image){ 0 };
    cc->bpf_maps = cc->subprograms = cc->verdicts_by_op = (struct table){ .arena = job->scratch };
    cc->read_unshaped.count = cc->verdicts.count = 0;
    for (size_t i = 0; i < job->points->count; i++)
        if (compile_point(cc, &job->points->items[i], &needs[i]))
            return -1;
    settle_unshaped_reads(cc);
    verdicts_warn(cc);
    return 0;
}

int compile_program(const struct compilation *job, struct image *image, struct kl_error *error)
{
    struct compiler cc = { .lowering = &objects_lowering,
                           .job = job,
                           .L = job->L,
                           .error = error,
                           .image = image,
                           .probe_count = job->program->probes.count,
                           .protos.arena = job->scratch,
                           .adding_stores.arena = job->scratch };
    struct point_needs *needs = arena_array(job->scratch, struct point_needs, job->points->count);
    vec_each (point, job->points)
        cc.has_return_probes |= point->is_return && !point->type->is_in_user_space;
    lua_newtable(job->L);
    cc.constants = lua_gettop(job->L);

    int status;
    do
        status = compile_round(&cc, needs);
    while (!status && cc.must_repeat && !compiler_has_new_probes(&cc));
    lua_settop(job->L, cc.constants - 1);
    return status;
}
