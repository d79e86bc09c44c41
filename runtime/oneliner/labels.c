/* The functions whose results become text only when they are printed. */
#include "runtime/oneliner/translator.h"

#include <sys/socket.h>

static struct code label_of(struct translator *t, const char *maker, const char *arguments)
{
    return code_new(t, PREC_ATOM, (struct type){ TYPE_LABEL, .maker = maker }, "%s(%s)", maker,
                    arguments);
}

/* ksym, usym and strerror. A process's addresses mean something only in its own events. */
struct code call_label(struct translator *t, const struct node *call)
{
    struct code number = translate_integer(t, argument_of(call, 0));
    if (is_call_of(call, "usym"))
        need_kernel(t, call);
    return label_of(t, is_call_of(call, "sym") ? "ksym" : call->text,
                    number.pointer ? number.pointer : number.text);
}

static const char *bytes_of(struct translator *t, struct code address, unsigned size,
                            const struct node *node)
{
    const char *pointer = any_pointer(t, address, node);
    if (address.type.kind == TYPE_OBJECT && address.type.size == size)
        return pointer;
    return arena_printf(
        t->arena, size == 4 ? "cast(\"u32 *\", %s)" : "cast(\"struct { u8 bytes[16]; } *\", %s)",
        pointer);
}

struct code call_ntop(struct translator *t, const struct node *call)
{
    const struct node *node = argument_of(call, call->items.count - 1);
    struct code address = translate_operand(t, node);
    unsigned size = address.type.size;
    if (address.type.kind == TYPE_INTEGER)
        return label_of(t, "ntop", address.text);
    if (size != 4 && size != 16)
        translator_fail(t, node->where, NULL,
                        "an IP address is an integer, or an array of 4 or 16 bytes");
    struct code whole = label_of(t, "ntop", bytes_of(t, address, size, node));
    if (call->items.count == 1 || size == 4 || address.type.array)
        return whole;

    struct code family = translate_integer(t, argument_of(call, 0));
    struct code start = label_of(t, "ntop", bytes_of(t, address, 4, node));
    if (family.is_constant)
        return family.number == AF_INET ? start : whole;
    return code_new(t, PREC_OR, whole.type, "%s == const.AF_INET and %s or %s",
                    code_within(t, family, PREC_BOR), start.text, whole.text);
}

struct code call_macaddr(struct translator *t, const struct node *call)
{
    const struct node *node = argument_of(call, 0);
    return label_of(t, "macaddr", any_pointer(t, translate_operand(t, node), node));
}

struct code call_strftime(struct translator *t, const struct node *call)
{
    literal_argument(t, call, 0, "strftime(\"%H:%M:%S\", nsecs)");
    const char *format = translate_operand(t, argument_of(call, 0)).text;
    return label_of(
        t, "strftime",
        arena_printf(t->arena, "%s, %s", format, translate_integer(t, argument_of(call, 1)).text));
}
