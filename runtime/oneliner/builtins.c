/* The names that a one-liner can use, in ply's and bpftrace's spellings. */
#include "runtime/base/suggest.h"
#include "runtime/oneliner/translator.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

static const struct type natural = { TYPE_INTEGER, .is_nonnegative = true };
static const struct type word = { TYPE_INTEGER, .is_unsigned = true };
static const struct type string = { .kind = TYPE_STRING };
static const struct type stack = { .kind = TYPE_STACK };

static const struct {
    const char *name, *lua;
    const struct type *type;
} variables[] = {
    { "pid", "e.pid", &natural },       { "tid", "e.tid", &natural },
    { "kpid", "e.tid", &natural },      { "uid", "e.uid", &natural },
    { "gid", "e.gid", &natural },       { "cpu", "e.cpu", &natural },
    { "cgroup", "e.cgroup", &natural }, { "nsecs", "e.nsecs", &natural },
    { "time", "e.nsecs", &natural },    { "elapsed", "e.elapsed", &natural },
    { "cpid", "cpid", &natural },       { "comm", "e.comm", &string },
    { "execname", "e.comm", &string },  { "probe", "e.probe", &string },
    { "stack", "e.stack", &stack },     { "kstack", "e.stack", &stack },
    { "ustack", "e.ustack", &stack },   { "func", "e.func", &string },
};

static bool names_arguments(const struct node *node)
{
    return node->kind == NODE_NAME &&
           (same_string(node->text, "args") || same_string(node->text, "data"));
}

static _Noreturn void unknown(struct translator *t, const struct node *node, const char *what,
                              struct suggestion nearest, const char *otherwise)
{
    translator_fail(t, node->where,
                    nearest.best ? arena_printf(t->arena, "did you mean `%s`?", nearest.best)
                                 : otherwise,
                    "this version has no %s `%s`", what, node->text);
}

/* Signed unless its type says otherwise, so that `retval < 0` finds errors. */
static struct code translate_argument(struct translator *t, const char *name, int argument)
{
    const struct oneliner_request *request = t->request;
    struct clause *clause = t->clause;
    uint64_t bit = argument < 63 ? UINT64_C(1) << (argument - RETURN_VALUE) : 0;
    if (bit & ~clause->typed_arguments) {
        clause->typed_arguments |= bit;
        clause->unsigned_arguments |= bit;
        vec_each (probe, &clause->probes)
            if (!request->is_unsigned_word(request->context, *probe, argument))
                clause->unsigned_arguments &= ~bit;
    }
    struct type type = { TYPE_INTEGER, .is_unsigned = clause->unsigned_arguments & bit };
    return code_new(t, PREC_ATOM, type, "e.%s", name);
}

static struct code translate_register(struct translator *t, const char *name)
{
    return code_new(t, PREC_ATOM, word, "%s", lua_field(t, "e.regs", name));
}

struct code translate_name(struct translator *t, const struct node *node)
{
    const char *name = node->text;
    if (same_string(name, "cpid") && !t->request->has_command)
        translator_fail(t, node->where, "give one with -c or after --",
                        "`cpid` is the pid of a command, and there is none");
    if (starts_with(name, "arg") && name[3] && !name[3 + strspn(name + 3, "0123456789")])
        return translate_argument(t, name,
                                  strlen(name) > strlen("arg99") ? INT_MAX : atoi(name + 3));
    if (same_string(name, "retval"))
        return translate_argument(t, name, RETURN_VALUE);
    if (names_arguments(node) || same_string(name, "regs"))
        translator_fail(t, node->where, arena_printf(t->arena, "write %s->NAME", name),
                        "`%s` needs a field", name);
    if (t->request->is_reducer(t->request->context, name))
        translator_fail(t, node->where, arena_printf(t->arena, "write %s()", name),
                        "the reducer `%s` must be called", name);

    struct suggestion nearest = { .wanted = name };
    for (size_t i = 0; i < ARRAY_LENGTH(variables); i++) {
        if (same_string(name, variables[i].name))
            return code_new(t, PREC_ATOM, *variables[i].type, "%s", variables[i].lua);
        suggestion_offer(&nearest, variables[i].name);
    }
    suggestion_offer(&nearest, "args");
    suggestion_offer(&nearest, "retval");
    unknown(t, node, "builtin", nearest,
            "maps start with @ and variables with $, and strings take double quotes");
}

/* As in bpftrace, a number stands for itself, and a missing argument for 0. */
struct code translate_parameter(struct translator *t, const struct node *node)
{
    char *end;
    unsigned long position = strtoul(node->text, &end, 10);
    if (*end || !position)
        translator_fail(t, node->where, "the program's arguments are $1, $2 and so on",
                        "`$%s` is not a variable's name", node->text);
    char *const *argument = t->request->arguments;
    while (argument && *argument && --position)
        argument++;
    const char *text = argument && *argument ? *argument : "0", *digits = text + (*text == '-');

    errno = 0;
    uint64_t number = strtoull(digits, &end, 0);
    if (!isdigit((unsigned char)*digits) || *end || errno)
        return code_new(t, PREC_ATOM, string, "%s", lua_string(t, text));
    struct code code = translate_number(t, number, digits);
    return digits == text
               ? code
               : code_new(t, PREC_UNARY, (struct type){ .kind = TYPE_INTEGER }, "-%s", code.text);
}

static void check_count(struct translator *t, const struct node *call, size_t least, size_t most)
{
    if (call->items.count < least || call->items.count > most)
        translator_fail(t, call->where, NULL,
                        least == most ? "`%s` takes %zu argument%s"
                                      : "`%s` takes %zu%s or 2 arguments",
                        call->text, least, least == most && least != 1 ? "s" : "");
}

static struct code call_str(struct translator *t, const struct node *call)
{
    check_count(t, call, 1, 2);
    const struct node *argument = call->items.items[0];
    struct code source = translate_operand(t, argument);
    bool is_parameter =
        argument->kind == NODE_VARIABLE && isdigit((unsigned char)argument->text[0]);
    if (is_parameter && source.type.kind != TYPE_STRING)
        return code_new(t, PREC_ATOM, string, "%s", lua_string(t, source.text));
    if (source.type.kind == TYPE_STRING && call->items.count == 1)
        return source;

    source = translate_integer(t, argument);
    const char *address = source.pointer ? source.pointer : source.text;
    if (call->items.count == 1)
        return code_new(t, PREC_ATOM, string, "str(%s)", address);
    return code_new(t, PREC_ATOM, string, "str(%s, %s)", address,
                    translate_integer(t, call->items.items[1]).text);
}

static struct code call_ksym(struct translator *t, const struct node *call)
{
    check_count(t, call, 1, 1);
    struct code address = translate_integer(t, call->items.items[0]);
    struct code code =
        code_new(t, PREC_ATOM, word, "ksym(%s)", address.pointer ? address.pointer : address.text);
    code.prints_unsigned = true;
    return code;
}

static struct code call_usym(struct translator *t, const struct node *call)
{
    check_count(t, call, 1, 1);
    struct code address = translate_integer(t, call->items.items[0]);
    return code_new(t, PREC_ATOM, stack, "usym(%s)",
                    address.pointer ? address.pointer : address.text);
}

static struct code call_stack(struct translator *t, const struct node *call)
{
    struct code whole = translate_name(t, call);
    if (!call->items.count)
        return whole;
    check_count(t, call, 1, 1);
    return code_new(t, PREC_ATOM, stack, "top(%s, %s)", whole.text,
                    translate_integer(t, call->items.items[0]).text);
}

static struct code call_reg(struct translator *t, const struct node *call)
{
    check_count(t, call, 1, 1);
    const struct node *name = call->items.items[0];
    if (name->kind != NODE_STRING)
        translator_fail(t, name->where, "for example: reg(\"sp\")",
                        "`reg` takes a register's name in quotes");

    return translate_register(t, name->text);
}

static struct code call_reducer(struct translator *t, const struct node *call)
{
    struct text arguments = { .arena = t->arena };
    vec_each (argument, &call->items)
        text_printf(&arguments, "%s%s", arguments.length ? ", " : "",
                    translate_operand(t, *argument).text);
    return code_new(t, PREC_ATOM, (struct type){ .kind = TYPE_REDUCTION }, "%s(%s)", call->text,
                    text_string(&arguments));
}

struct code translate_call(struct translator *t, const struct node *call)
{
    static const char *const known[] = { "count", "sum",    "hist",   "printf", "exit", "str",
                                         "ksym",  "kstack", "ustack", "usym",   "reg",  "delete" };
    if (t->request->is_reducer(t->request->context, call->text))
        return call_reducer(t, call);
    if (same_string(call->text, "str") || same_string(call->text, "dyn"))
        return call_str(t, call);
    if (same_string(call->text, "ksym"))
        return call_ksym(t, call);
    if (same_string(call->text, "reg"))
        return call_reg(t, call);
    if (same_string(call->text, "usym"))
        return call_usym(t, call);
    if (same_string(call->text, "kstack") || same_string(call->text, "ustack"))
        return call_stack(t, call);
    struct suggestion nearest = { .wanted = call->text };
    for (size_t i = 0; i < ARRAY_LENGTH(known); i++)
        if (!same_string(known[i], call->text))
            suggestion_offer(&nearest, known[i]);
    unknown(t, call, "function", nearest,
            "the reducers are count, sum, min, max, avg, stats, stddev, hist, lhist, quantiles and "
            "distinct, and -r FILE.lua adds your own");
}

static const struct field *find_argument(struct translator *t, const struct node *node)
{
    if (node->kind != NODE_FIELD || !names_arguments(node->left))
        translator_fail(
            t, node->where,
            "only arguments and registers have fields: args->NAME, args->NAME[i], regs->NAME",
            "this cannot be %s", node->kind == NODE_FIELD ? "asked for a field" : "indexed");
    const struct oneliner_request *request = t->request;
    if (!t->clause->site.record &&
        request->describe_probe(request->context, t->clause->probes.items[0], t->clause->where,
                                &t->clause->site, t->error)) {
        if (!t->error->line && t->error->fault == KL_FAULT_MISTAKE)
            error_place(t->error, node->left->where);
        longjmp(t->failed, 1);
    }
    const struct field *field = record_field(t->clause->site.record, t->clause->site.name,
                                             node->text, node->where, t->error);
    if (!field)
        longjmp(t->failed, 1);
    return field;
}

struct code translate_access(struct translator *t, const struct node *node)
{
    bool is_element = node->kind == NODE_INDEX;
    if (!is_element && node->left->kind == NODE_NAME && same_string(node->left->text, "regs"))
        return translate_register(t, node->text);
    const struct field *field = find_argument(t, is_element ? node->left : node);
    if (is_element != (field->kind == FIELD_ARRAY))
        translator_fail(
            t, node->where,
            is_element ? "leave out the index"
                       : arena_printf(t->arena, "read one element: args->%s[0]", field->name),
            "`%s` is %s array of integers", field->declaration, is_element ? "not an" : "an");

    const char *lua = lua_field(t, "e.args", field->name);
    if (is_element)
        lua = arena_printf(t->arena, "%s[%s]", lua, translate_integer(t, node->right).text);
    if (field->kind == FIELD_POINTER) {
        struct code code = code_new(t, PREC_ATOM, word, "addr(%s)", lua);
        code.pointer = lua;
        return code;
    }
    bool is_integer = field->kind == FIELD_INTEGER || field->kind == FIELD_ARRAY || field->position;
    struct type integer = { TYPE_INTEGER, !field->is_signed && field->width == 8,
                            !field->is_signed && field->width < 8 };
    struct code code = code_new(t, PREC_ATOM, is_integer ? integer : string, "%s", lua);
    code.prints_unsigned = true;
    return code;
}
