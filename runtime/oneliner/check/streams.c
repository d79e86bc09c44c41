/* What a handler cannot do, it sends to a stream, whose function does it in user space. */
#include "runtime/oneliner/check/checker.h"

bool move_loop_to_kernel(struct checker *c)
{
    if (!c->streamed_loop)
        return false;
    c->streamed_loop->loop_computes = c->has_new_type = true;
    return true;
}

void refuse_in_stream(struct checker *c, const struct node *node)
{
    c->effects++;
    if (c->captures && !move_loop_to_kernel(c) && c->is_final)
        check_fail(c, node->where, "do it in a statement of its own",
                   "this would run in user space, where a map is printed");
}

void capture_variable(struct checker *c, const struct variable *variable)
{
    if (!c->captures || variable->owner == c->captures)
        return;
    vec_each (taken, &c->captures->variables)
        if (*taken == variable->value.binding)
            return;
    vec_push(c->arena, &c->captures->variables, variable->value.binding);
}

void capture_event_field(struct checker *c, const char *field)
{
    if (!c->captures)
        return;
    vec_each (taken, &c->captures->event_fields)
        if (same_string(*taken, field))
            return;
    vec_push(c->arena, &c->captures->event_fields, field);
}

/* Only the final pass knows which streams there are, so no other pass names them. */
static const struct binding *name_stream(struct checker *c, const struct node *node,
                                         const char *verb, const char *noun)
{
    if (!c->is_final)
        return NULL;
    return add_global(c, "", arena_printf(c->arena, "%s_%s", verb, noun), node->where);
}

struct stmt check_in_user_space(struct checker *c, const struct node *node, const char *verb,
                                const char *noun, statement_rule *rule)
{
    c->clause->needs.prefers_user = true;
    if (in_user_space(c))
        return rule(c, node);
    struct stmt send = { STMT_SEND, .where = node->where };
    c->captures = arena_new(c->arena, struct captures);
    send.captures = c->captures;
    send.body = stmt_new(c, rule(c, node));
    c->captures = NULL;
    send.binding = name_stream(c, node, verb, noun);
    return send;
}

struct stmt call_in_user_space(struct checker *c, const struct node *node, const char *verb,
                               const char *noun, const struct expr *call)
{
    c->clause->needs.prefers_user = true;
    if (in_user_space(c))
        return stmt_call(node, call);
    return (struct stmt){ STMT_SEND_CALL, node->where, .value = call,
                          .binding = name_stream(c, node, verb, noun) };
}
