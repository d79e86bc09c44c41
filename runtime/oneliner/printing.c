/* The statements that print. */
#include "plugin/format/printf.h"
#include "runtime/oneliner/translator.h"

#include <ctype.h>

static bool is_of_characters(struct type type)
{
    return type.kind == TYPE_POINTER && type.target && type.target->is_char;
}

static bool has_control_character(const struct node *node)
{
    for (const char *c = node->kind == NODE_STRING ? node->text : ""; *c; c++)
        if (iscntrl((unsigned char)*c))
            return true;
    return false;
}

/* Lua's printf takes every integer as 64 bits, where C's takes a narrower one as an `int`. */
static const char *converted(struct translator *t, struct printf_conversion how,
                             const struct node *node)
{
    struct code code = translate_operand(t, node);
    /* In user space, printf escapes those in every value. */
    t->handler->needs.prefers_kernel |= has_control_character(node);
    if (how.letter == 's' && is_of_characters(code.type))
        return translate_string(t, node).text;
    if (how.letter == 's' || how.end[-1] == 'v' || code.type.kind == TYPE_OBJECT)
        return code_printable(t, code, node).text;
    bool is_long = memchr(how.start, 'l', (size_t)(how.end - how.start));
    if (code.type.kind == TYPE_INTEGER && code.type.size <= 4 && !is_long && how.letter &&
        strchr("diuxXo", how.letter))
        return code_narrow(t, code, 4, strchr("di", how.letter)).text;
    return code.pointer ? code.pointer : code.text;
}

/* ply's %v prints any value, as Lua's %s does. */
void write_printf(struct translator *t, struct node *call)
{
    char *format = arena_strdup(t->arena, literal_argument(t, call, 0, "printf(\"%s\\n\", comm)"));
    struct text values = { .arena = t->arena };
    const char *rest = format;
    for (size_t i = 1; i < call->items.count; i++) {
        struct printf_conversion next = printf_next(rest);
        if (!next.start)
            next = printf_next("%s");
        else
            rest = next.end;
        text_printf(&values, ", %s", converted(t, next, argument_of(call, i)));
        if (next.end[-1] == 'v')
            format[next.end - 1 - format] = 's';
    }
    const struct node *first = argument_of(call, 0);
    write_line(t, call->where, "printf(%s%s)",
               same_string(format, first->text) ? translate_operand(t, first).text
                                                : code_string(t, format).text,
               text_string(&values));
}

static void add_printed(struct translator *t, const struct node *node, struct text *format,
                        struct text *values)
{
    if (node->kind == NODE_STRING && !node->macro) {
        for (const char *c = node->text; *c; c++)
            text_printf(format, *c == '%' ? "%%%%" : "%c", *c);
        return;
    }
    struct code code = translate_operand(t, node);
    bool is_number = code.type.kind == TYPE_INTEGER && !code.type.is_wall_time;
    text_add(format, is_number ? (is_wide_unsigned(code.type) ? "%u" : "%d")
                     : same_or_both_null(code.type.maker, "buf") ? "%r"
                                                                 : "%s");
    text_printf(values, ", %s", is_number ? code.text : code_printable(t, code, node).text);
    t->handler->needs.prefers_kernel |= has_control_character(node);
}

/* ply's print takes several. */
static void print_values(struct translator *t, const struct node *call)
{
    struct text format = { .arena = t->arena }, values = { .arena = t->arena };
    for (size_t i = 0; i < call->items.count; i++) {
        text_add(&format, i ? ", " : "");
        add_printed(t, argument_of(call, i), &format, &values);
    }
    text_add(&format, "\n");
    write_line(t, call->where, "printf(%s%s)", code_string(t, format.bytes).text,
               text_string(&values));
}

static bool is_drained(struct translator *t, const struct node *call)
{
    return call->partner && map_is_reduced(map_named(t, argument_of(call, 0)));
}

static void print_map(struct translator *t, struct node *call)
{
    static const char *const names[] = { NULL, "top", "divisor" };
    const char *map = map_argument(t, call, argument_of(call, 0))->lua_name;
    struct text options = { .arena = t->arena };
    check_argument_count(t, call, 1, ARRAY_LENGTH(names));
    for (size_t i = 1; i < call->items.count && i < ARRAY_LENGTH(names); i++) {
        struct code number = translate_integer(t, argument_of(call, i));
        if (!number.is_constant || number.number)
            list_add(&options, arena_printf(t->arena, "%s = %s", names[i], number.text));
    }
    if (is_drained(t, call))
        map = arena_printf(t->arena, "%s(%s)",
                           is_call_of(call->partner, "clear") ? "drain" : "zero", map);
    write_line(t, call->where, options.length ? "print(%s, { %s })" : "print(%s)", map,
               options.bytes);
}

/* NULL unless the statement is such a call on a whole map. */
static struct binding *map_given_to(struct translator *t, const struct node *node,
                                    const char *function)
{
    const struct node *first = is_call_of(node, function) ? optional_argument(node, 0) : NULL;
    return first && !first->items.count ? map_named(t, first) : NULL;
}

static void write_for_map(struct translator *t, struct node *call,
                          void (*write)(struct translator *, struct node *))
{
    const struct binding *map = map_argument(t, call, argument_of(call, 0));
    write_in_user_space(
        t, call, arena_printf(t->arena, "%s_%s", call->text, *map->name ? map->name : "m"), write);
}

void write_print(struct translator *t, struct node *call)
{
    if (map_given_to(t, call, "print"))
        write_for_map(t, call, print_map);
    else
        print_values(t, call);
}

static void empty_map(struct translator *t, struct node *call)
{
    write_line(t, call->where, "%s(%s)", call->text, map_named(t, argument_of(call, 0))->lua_name);
}

void write_emptying(struct translator *t, struct node *call)
{
    if (!is_drained(t, call))
        write_for_map(t, call, empty_map);
}

static bool mentions_map(const struct node *node, const char *name)
{
    if (!node)
        return false;
    vec_each (item, &node->items)
        if (mentions_map(*item, name))
            return true;
    return (node->kind == NODE_MAP && same_string(node->text, name)) ||
           (node->kind == NODE_NAME && same_string(node->text, name)) || node->kind == NODE_JUMP ||
           is_call_of(node, "exit") || mentions_map(node->condition, name) ||
           mentions_map(node->left, name) || mentions_map(node->right, name);
}

/* Updates that come between a print and a clear would be in neither, so the two become one step. */
void find_drains(struct translator *t, const struct node *block)
{
    enum { FURTHEST = 100 };
    struct node *const *statements = block->items.items;
    for (size_t i = 0; i < block->items.count && !handler_runs_after_tracing(t->handler); i++) {
        struct binding *map = map_given_to(t, statements[i], "print");
        size_t next = i + 1;
        while (map && next < block->items.count && next < i + FURTHEST &&
               !mentions_map(statements[next], map->name))
            next++;
        if (!map || next == block->items.count ||
            (map_given_to(t, statements[next], "clear") != map &&
             map_given_to(t, statements[next], "zero") != map))
            continue;
        statements[i]->partner = statements[next];
        statements[next]->partner = statements[i];
        map->learnt.use.is_drained = true;
    }
}

void write_time(struct translator *t, struct node *call)
{
    const char *format =
        call->items.count ? literal_argument(t, call, 0, "time(\"%H:%M:%S\\n\")") : "%H:%M:%S\n";
    write_line(t, call->where, "printf(\"%%s\", strftime(%s, %s))", code_string(t, format).text,
               event_field(t, "nsecs", NATURAL_TYPE).text);
}

void write_join(struct translator *t, struct node *call)
{
    const struct node *list = argument_of(call, 0), *separator = optional_argument(call, 1);
    const char *pointer = any_pointer(t, translate_integer(t, list), list);
    write_line(t, call->where,
               separator ? "printf(\"%%s\\n\", join(%s, %s))" : "printf(\"%%s\\n\", join(%s))",
               pointer, separator ? translate_string(t, separator).text : NULL);
}

/* Its path is made by Lua's string.format, which has neither lengths nor %u. */
void write_cat(struct translator *t, struct node *call)
{
    const char *rest = literal_argument(t, call, 0, "cat(\"/proc/%d/maps\", pid)");
    struct text format = { .arena = t->arena }, values = { .arena = t->arena };
    size_t count = 1;
    for (struct printf_conversion next; (next = printf_next(rest)).start;
         rest = next.end, count++) {
        if (!next.letter || !strchr("diuxXos", next.letter) || count == call->items.count)
            translator_fail(t, call->where, "for example: cat(\"/proc/%d/maps\", pid)",
                            "the path needs a value for each conversion, which is %%d, %%x or %%s");
        text_append(&format, rest,
                    (size_t)(next.start - rest) + strcspn(next.start, "hlzjtLdiuxXos"));
        text_printf(&format, "%c", next.letter == 'u' ? 'd' : next.letter);
        const struct node *node = argument_of(call, count);
        text_printf(&values, ", %s",
                    (next.letter == 's' ? translate_operand : translate_integer)(t, node).text);
    }
    check_argument_count(t, call, count, count);
    text_add(&format, rest);
    t->handler->needs.prefers_user = true;
    write_line(t, call->where, "%s(%s%s)",
               in_user_space(t) ? "cat" : declare_stream(t, call, "show_file", "cat"),
               code_string(t, format.bytes).text, text_string(&values));
}
