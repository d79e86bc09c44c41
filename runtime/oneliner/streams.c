/* What a handler cannot do, it sends to a stream, whose function does it in user space. */
#include "runtime/oneliner/translator.h"

void need_kernel(struct translator *t, const struct node *node)
{
    t->handler->needs.kernel = true;
    if (t->capture && !t->is_learning)
        translator_fail(t, node->where,
                        "store what the loop needs from the kernel in the map itself",
                        "this needs the kernel, and a map is gone over in user space");
}

void refuse_in_stream(struct translator *t, const struct node *node)
{
    if (t->capture && !t->is_learning)
        translator_fail(
            t, node->where,
            "move the loop to an interval or END block that reads nothing from the kernel",
            "in a probe that runs in the kernel, a `for` over a map can only print");
}

void capture_value(struct translator *t, const struct binding *binding, const char *value)
{
    if (!t->capture || binding->owner == t->capture)
        return;
    vec_each (taken, &t->capture->taken)
        if (*taken == binding)
            return;
    vec_push(t->arena, &t->capture->taken, binding);
    list_add(&t->capture->parameters, binding->lua_name);
    list_add(&t->capture->arguments, value);
}

void capture_event(struct translator *t, const char *field)
{
    const char *entry = arena_printf(t->arena, "%s = e.%s", field, field);
    if (t->capture && !strstr(text_string(&t->capture->event), entry))
        list_add(&t->capture->event, entry);
}

static const char *stream_name(struct translator *t, struct node *node, const char *name)
{
    if (!node->binding)
        node->binding = binding_global(t, name, node->where);
    return node->binding->lua_name;
}

static void add_stream_line(struct translator *t, struct location where, const char *text)
{
    vec_push(t->arena, &t->streams, (struct line){ 0, text, where });
}

const char *declare_stream(struct translator *t, struct node *node, const char *name,
                           const char *function)
{
    name = stream_name(t, node, name);
    add_stream_line(t, node->where,
                    arena_printf(t->arena, "local %s = stream(%s)", name, function));
    return name;
}

void write_in_user_space(struct translator *t, struct node *node, const char *name,
                         void (*write)(struct translator *, struct node *))
{
    t->handler->needs.prefers_user = true;
    if (in_user_space(t)) {
        write(t, node);
        return;
    }
    struct text empty = { .arena = t->arena };
    struct capture *capture = t->capture = arena_new(t->arena, struct capture);
    *capture = (struct capture){ .parameters = empty, .arguments = empty, .event = empty };
    line_list body = { 0 }, *out = t->out;
    int indent = t->indent;
    t->out = &body;
    t->indent = 1;
    write(t, node);
    t->out = out;
    t->indent = indent;
    t->capture = NULL;

    if (capture->event.length) {
        list_add(&capture->parameters, "e");
        list_add(&capture->arguments, arena_printf(t->arena, "{ %s }", capture->event.bytes));
    }
    const char *head = arena_printf(t->arena, "function(%s)", text_string(&capture->parameters));
    if (body.count == 1) {
        name = declare_stream(t, node, name,
                              arena_printf(t->arena, "%s %s end", head, body.items[0].text));
    } else {
        name = stream_name(t, node, name);
        add_stream_line(t, node->where, arena_printf(t->arena, "local %s = stream(%s", name, head));
        vec_each (line, &body)
            vec_push(t->arena, &t->streams, *line);
        add_stream_line(t, node->where, "end)");
    }
    write_line(t, node->where, "%s(%s)", name, text_string(&capture->arguments));
}
