/* The rules for the statements that print, and for those that empty a map after its print. */
#include "plugin/format/printf.h"
#include "runtime/oneliner/check/checker.h"

#include <ctype.h>

/* An argument list whose first item, the format, is filled in last. */
static expr_list after_format(struct checker *c)
{
    expr_list arguments = { 0 };
    vec_push(c->arena, &arguments, NULL);
    return arguments;
}

static const struct expr *call_with_format(struct checker *c, enum builtin_id function,
                                           const struct expr *format, expr_list arguments)
{
    arguments.items[0] = format;
    return expr_call_list(c, builtins[function].name, NOTHING_TYPE, arguments);
}

static struct stmt printf_of_one(struct checker *c, const struct node *call, const char *format,
                                 const struct expr *value)
{
    return stmt_call(call,
                     expr_call(c, BUILTIN_printf, NOTHING_TYPE, expr_string(c, format), value));
}

/* In user space, printf escapes the control characters of every value, even of a literal. */
static const struct expr *check_printed(struct checker *c, const struct node *node)
{
    if (node->kind == NODE_STRING)
        for (const char *at = node->text; *at; at++)
            if (iscntrl((unsigned char)*at))
                c->clause->needs.prefers_kernel = true;
    return check_operand(c, node);
}

static bool is_ply_conversion(struct printf_conversion conversion)
{
    return conversion.end[-1] == 'v';
}

static bool is_gfp_conversion(struct printf_conversion conversion)
{
    return conversion.letter == 'g' && *conversion.end == 'r';
}

/* What lies in memory is read, and all else is left unmarked. */
static const struct expr *as_copy(struct checker *c, const struct expr *value,
                                  const struct node *node)
{
    if (value->type.kind == TYPE_OBJECT || value->type.is_wall_time)
        return as_printable(c, value, node);
    if (value->type.kind != TYPE_TUPLE)
        return value;
    expr_list parts = { 0 };
    bool has_changed = false;
    for (size_t i = 0; i < value->type.part_count; i++) {
        const struct expr *part = expr_part(c, value, i);
        vec_push(c->arena, &parts, as_copy(c, part, node));
        has_changed |= parts.items[i] != part;
    }
    if (has_changed)
        check_can_split(c, value, node);
    return has_changed ? expr_tuple_like(c, value->type, parts) : value;
}

static const struct expr *call_dialect(struct checker *c, const char *maker,
                                       const struct expr *value)
{
    expr_list arguments = { 0 };
    vec_push(c->arena, &arguments, value);
    return expr_call_list(c, dialect_function(c, maker, layout_of(c, value->type)), STRING_TYPE,
                          arguments);
}

/* For a call whose arguments the handler sends, but which is no reason to leave the kernel. */
static struct stmt send_call(struct checker *c, const struct node *node, const char *noun,
                             const struct expr *call)
{
    bool prefers_user = c->clause->needs.prefers_user;
    struct stmt send = call_in_user_space(c, node, "print", noun, call);
    c->clause->needs.prefers_user = prefers_user;
    return send;
}

/* bpftrace's JSON says which function a text came from. */
static struct stmt print_text(struct checker *c, const struct node *call, const char *format,
                              const struct expr *text)
{
    if (!is_as_bpftrace(c))
        return printf_of_one(c, call, format, text);
    expr_list arguments = { 0 };
    vec_push(c->arena, &arguments, text);
    return send_call(
        c, call, call->text,
        expr_call_list(c, dialect_function(c, "sayer", call->text), NOTHING_TYPE, arguments));
}

static const struct expr *check_converted(struct checker *c, struct printf_conversion conversion,
                                          const struct node *node)
{
    const struct expr *value = check_printed(c, node);
    struct type type = value->type;
    char letter = conversion.letter;
    if (conversion.variant == 'S')
        return keep_pointer(c, value);
    if (is_gfp_conversion(conversion))
        return expr_call(c, BUILTIN_symbolic, STRING_TYPE, value, expr_string(c, "gfp_t"));
    if (letter == 's' && type.kind == TYPE_POINTER && type.target && type.target->is_char)
        return as_string(c, value, node);
    if (is_as_bpftrace(c) && letter == 's' &&
        (type.is_flag || type.enumeration || type.kind == TYPE_TUPLE || type.kind == TYPE_OBJECT))
        return call_dialect(c, "speller", type_is_number(type) ? value : as_copy(c, value, node));
    if (is_as_bpftrace(c) && letter == 's' && same_or_both_null(type.maker, "buf"))
        return call_dialect(c, "speller", value);
    if (is_as_ply(c) && is_ply_conversion(conversion) && type.kind != TYPE_STACK)
        return call_dialect(c, "speller", as_copy(c, value, node));
    if (letter == 's' || is_ply_conversion(conversion) || type.kind == TYPE_OBJECT)
        return as_printable(c, value, node);
    /* Lua's printf takes every integer as 64 bits, where C's takes a narrower one as an `int`. */
    bool takes_int = letter && strchr("diuxXo", letter) && !conversion.is_long;
    bool is_signed = letter == 'd' || letter == 'i';
    if (takes_int && is_as_bpftrace(c) && conversion.size == 8 && type_is_number(type))
        return as_integer_type(c, value, 4, is_signed);
    if (takes_int && type.kind == TYPE_INTEGER && type.size <= 4 &&
        !(is_signed && type.may_overflow))
        return as_integer_type(c, value, 4, is_signed);
    return keep_pointer(c, value);
}

/* ply's %v prints any value, as Lua's %s does. */
struct stmt rule_printf(struct checker *c, const struct node *call)
{
    char *format = arena_strdup(c->arena, literal_argument(c, call, 0, "printf(\"%s\\n\", comm)"));
    expr_list arguments = after_format(c);
    const char *rest = format;
    for (size_t i = 1; i < call->items.count; i++) {
        struct printf_conversion next = printf_next(rest);
        /* The compiler refuses a value that has no conversion. */
        if (!next.start)
            next = printf_next("%s");
        else
            rest = next.end;
        for (int star = 0; star < next.stars && i + 1 < call->items.count; star++)
            vec_push(c->arena, &arguments, check_integer(c, argument_of(call, i++)));
        vec_push(c->arena, &arguments, check_converted(c, next, argument_of(call, i)));
        if (is_ply_conversion(next) || is_gfp_conversion(next))
            format[next.end - 1 - format] = 's';
        if (is_gfp_conversion(next))
            memmove(format + (next.end - format), next.end + 1, strlen(next.end));
    }
    const struct node *first = argument_of(call, 0);
    bool is_as_written = first->kind == NODE_STRING && same_string(format, first->text);
    const struct expr *literal = is_as_written ? check_literal(c, first) : expr_string(c, format);
    return stmt_call(call, call_with_format(c, lookup_function(c, call)->id, literal, arguments));
}

static void add_printed(struct checker *c, const struct node *node, struct text *format,
                        expr_list *arguments)
{
    if (node->kind == NODE_STRING && !node->macro) {
        for (const char *at = node->text; *at; at++) {
            if (*at == '%')
                text_add(format, "%");
            text_append(format, at, 1);
        }
        return;
    }
    const struct expr *value = check_printed(c, node);
    /* `%d` would say that an untyped argument is an `int`. */
    if (value->type.kind == TYPE_INTEGER && !value->type.is_wall_time &&
        !value->type.may_be_untyped) {
        text_add(format, type_is_wide_unsigned(value->type) ? "%u" : "%d");
    } else {
        text_add(format, same_or_both_null(value->type.maker, "buf") ? "%r" : "%s");
        value = as_printable(c, value, node);
    }
    vec_push(c->arena, arguments, value);
}

static struct stmt print_in_dialect(struct checker *c, const struct node *call)
{
    expr_list values = { 0 };
    vec_each (item, &call->items)
        vec_push(c->arena, &values, as_copy(c, check_operand(c, *item), *item));
    const struct expr *value = values.count == 1 ? values.items[0] : expr_tuple(c, values);
    const char *maker = fold_string(value) ? "literal_printer" : "printer";
    return send_call(c, call, "value",
                     call_dialect(c, values.count == 1 ? maker : "list_printer", value));
}

/* ply's print takes several values. */
static struct stmt print_values(struct checker *c, const struct node *call)
{
    struct text format = { .arena = c->arena };
    expr_list arguments = after_format(c);
    if (c->request->dialect != KL_DIALECT_OWN)
        return print_in_dialect(c, call);
    for (size_t i = 0; i < call->items.count; i++) {
        if (i > 0)
            text_add(&format, ", ");
        add_printed(c, argument_of(call, i), &format, &arguments);
    }
    text_add(&format, "\n");
    const struct expr *literal = expr_string(c, format.bytes);
    return stmt_call(call, call_with_format(c, BUILTIN_printf, literal, arguments));
}

/* Whether the print and the clear or zero of the statement at hand are one step. */
static bool is_drained(struct checker *c, const struct node *call)
{
    return c->partner && map_is_reduced(map_named(c, argument_of(call, 0)));
}

static const struct expr *whole_map(struct checker *c, const struct node *call)
{
    const struct map_facts *map = map_argument(c, call, argument_of(call, 0));
    return expr_new(c, (struct expr){ EXPR_MAP, NOTHING_TYPE, .binding = map->value.binding });
}

/* NULL if the argument is left out, or is 0, which means the same. */
static const struct expr *print_option(struct checker *c, const struct node *call, size_t index)
{
    if (index >= call->items.count)
        return NULL;
    const struct expr *number = check_integer(c, argument_of(call, index));
    return number->is_constant && number->number == 0 ? NULL : number;
}

static struct stmt print_map(struct checker *c, const struct node *call)
{
    struct stmt print = { STMT_PRINT_MAP, call->where, .value = whole_map(c, call) };
    check_argument_count(c, call, 1, 3);
    map_named(c, argument_of(call, 0))->learnt_use.is_printed = true;
    print.top = print_option(c, call, 1);
    print.divisor = print_option(c, call, 2);
    if (is_drained(c, call)) {
        enum builtin_id taker = is_call_of(c->partner, "clear") ? BUILTIN_drain : BUILTIN_zero;
        print.value = expr_call(c, taker, NOTHING_TYPE, print.value, NULL);
    }
    return print;
}

/* NULL unless the statement is a call of that function on a whole map. */
static struct map_facts *map_given_to(struct checker *c, const struct node *node,
                                      const char *function)
{
    const struct node *first = is_call_of(node, function) ? optional_argument(node, 0) : NULL;
    return first && !first->items.count ? map_named(c, first) : NULL;
}

static struct stmt check_on_map(struct checker *c, const struct node *call, statement_rule *rule)
{
    const char *name = map_argument(c, call, argument_of(call, 0))->value.binding->name;
    return check_in_user_space(c, call, call->text, *name ? name : "m", rule);
}

struct stmt rule_print(struct checker *c, const struct node *call)
{
    if (map_given_to(c, call, "print"))
        return check_on_map(c, call, print_map);
    return print_values(c, call);
}

static struct stmt empty_map(struct checker *c, const struct node *call)
{
    enum builtin_id function = is_call_of(call, "clear") ? BUILTIN_clear : BUILTIN_zero;
    return stmt_call(call, expr_call(c, function, NOTHING_TYPE, whole_map(c, call), NULL));
}

struct stmt rule_clear_or_zero(struct checker *c, const struct node *call)
{
    if (is_drained(c, call))
        return (struct stmt){ STMT_NOTHING, .where = call->where };
    return check_on_map(c, call, empty_map);
}

/* Whether the node names the map, or may keep what follows from running. */
static bool uses_map_or_leaves(const struct node *node, const char *name)
{
    if (!node)
        return false;
    if (node->kind == NODE_RETURN || node->kind == NODE_BREAK || node->kind == NODE_CONTINUE ||
        is_call_of(node, "exit"))
        return true;
    if ((node->kind == NODE_MAP || node->kind == NODE_NAME) && same_string(node->text, name))
        return true;
    vec_each (item, &node->items)
        if (uses_map_or_leaves(*item, name))
            return true;
    return uses_map_or_leaves(node->condition, name) || uses_map_or_leaves(node->left, name) ||
           uses_map_or_leaves(node->right, name);
}

/* The index of the statement that empties the map after its print, or 0. */
static size_t find_emptying(struct checker *c, const struct node *block, size_t print,
                            const struct map_facts *map)
{
    enum { FURTHEST = 100 };
    for (size_t i = print + 1; i < block->items.count && i <= print + FURTHEST; i++) {
        const struct node *statement = block->items.items[i];
        if (!uses_map_or_leaves(statement, map->value.binding->name))
            continue;
        bool empties =
            map_given_to(c, statement, "clear") == map || map_given_to(c, statement, "zero") == map;
        return empties ? i : 0;
    }
    return 0;
}

/* Updates that come between a print and a clear would be in neither, so the two become one step. */
const struct node **find_drains(struct checker *c, const struct node *block)
{
    if (runs_after_tracing(c))
        return NULL;
    const struct node **partners = NULL;
    for (size_t print = 0; print < block->items.count; print++) {
        struct map_facts *map = map_given_to(c, block->items.items[print], "print");
        size_t emptying = map ? find_emptying(c, block, print, map) : 0;
        if (emptying == 0)
            continue;
        if (!partners)
            partners = arena_array(c->arena, const struct node *, block->items.count);
        partners[print] = block->items.items[emptying];
        partners[emptying] = block->items.items[print];
        map->learnt_use.is_drained = true;
    }
    return partners;
}

struct stmt rule_time(struct checker *c, const struct node *call)
{
    const char *format = "%H:%M:%S\n";
    if (call->items.count)
        format = literal_argument(c, call, 0, "time(\"%H:%M:%S\\n\")");
    const struct expr *now = read_event_field(c, EVENT_nsecs);
    struct type type = result_type(c, &builtins[BUILTIN_strftime]);
    return print_text(c, call, "%s",
                      expr_call(c, BUILTIN_strftime, type, expr_string(c, format), now));
}

struct stmt rule_join(struct checker *c, const struct node *call)
{
    const struct node *list = argument_of(call, 0), *second = optional_argument(call, 1);
    const struct expr *pointer = as_readable(c, check_integer(c, list), list);
    const struct expr *separator = second ? check_string(c, second) : NULL;
    return print_text(c, call, "%s\n", expr_call(c, BUILTIN_join, STRING_TYPE, pointer, separator));
}

/* The text is made by Lua's string.format, which has neither lengths nor %u. A literal string is
 * the program's own text, so it goes into the format. */
static const struct expr *call_with_lua_format(struct checker *c, enum builtin_id function,
                                               const struct node *call, const char *example)
{
    const char *rest = literal_argument(c, call, 0, example);
    struct text format = { .arena = c->arena };
    expr_list arguments = after_format(c);
    size_t used = 1;
    for (struct printf_conversion next; (next = printf_next(rest)).start; rest = next.end) {
        const struct node *node = optional_argument(call, used++);
        if (!node || !next.letter || !strchr("diuxXos", next.letter) || next.stars)
            check_fail(c, call->where, for_example(c, example),
                       "the %s needs a value for each conversion, which is %%d, %%x or %%s",
                       function == BUILTIN_cat ? "path" : "command");
        if (function == BUILTIN_system && node->kind == NODE_STRING && !strchr(node->text, '%')) {
            text_append(&format, rest, (size_t)(next.start - rest));
            text_add(&format, node->text);
            continue;
        }
        const char *length_or_letter = next.start + strcspn(next.start, "hlzjtLdiuxXos");
        text_append(&format, rest, (size_t)(length_or_letter - rest));
        text_printf(&format, "%c", next.letter == 'u' ? 'd' : next.letter);
        vec_push(c->arena, &arguments,
                 next.letter == 's' ? check_operand(c, node) : check_integer(c, node));
    }
    check_argument_count(c, call, used, used);
    text_add(&format, rest);
    return call_with_format(c, function, expr_string(c, format.bytes), arguments);
}

struct stmt rule_cat(struct checker *c, const struct node *call)
{
    return call_in_user_space(
        c, call, "show", "file",
        call_with_lua_format(c, BUILTIN_cat, call, "cat(\"/proc/%d/maps\", pid)"));
}

struct stmt rule_system(struct checker *c, const struct node *call)
{
    return call_in_user_space(
        c, call, "run", "command",
        call_with_lua_format(c, BUILTIN_system, call, "system(\"ps -p %d\", pid)"));
}
