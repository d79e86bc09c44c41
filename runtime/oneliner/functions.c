/* The functions that a one-liner can call, and those that it cannot. */
#include "runtime/base/suggest.h"
#include "runtime/oneliner/translator.h"

#include <errno.h>
#include <sys/stat.h>

const char *literal_argument(struct translator *t, const struct node *call, size_t index,
                             const char *example)
{
    const struct node *node = argument_of(call, index);
    if (is_call_of(node, "str") && node->items.count == 1)
        node = argument_of(node, 0);
    const char *text = node->kind == NODE_PARAMETER
                           ? syntax_argument(t->request->arguments, node->number)
                       : node->kind == NODE_STRING ? node->text
                                                   : NULL;
    if (!text)
        translator_fail(t, node->where, arena_printf(t->arena, "for example: %s", example),
                        "`%s` takes a string in quotes here", call->text);
    return text;
}

static struct code call_kaddr(struct translator *t, const struct node *call)
{
    return code_new(t, PREC_ATOM, UNSIGNED_TYPE, "kaddr(%s)",
                    code_string(t, literal_argument(t, call, 0, "kaddr(\"avenrun\")")).text);
}

/* A cgroup's id is the inode number of its folder. */
static struct code call_cgroupid(struct translator *t, const struct node *call)
{
    const char *path = literal_argument(t, call, 0, "cgroupid(\"/sys/fs/cgroup/system.slice\")");
    struct stat status;
    if (stat(path, &status))
        translator_fail(t, call->where, "give a folder of the cgroup2 file system",
                        "cannot find the cgroup %s: %s", path, strerror(errno));
    return code_number(t, status.st_ino, "");
}

static struct code call_bswap(struct translator *t, const struct node *call)
{
    struct code number = translate_integer(t, argument_of(call, 0));
    unsigned size = number.type.size;
    return code_new(t, PREC_ATOM, integer_type(size, false),
                    size == 8 ? "bswap(%s)" : "bswap(%s, %u)", number.text, size);
}

static void write_exit(struct translator *t, struct node *call)
{
    const struct node *status = optional_argument(call, 0);
    write_line(t, call->where, "exit(%s)", status ? translate_integer(t, status).text : "");
}

enum { MANY = 200 };

static const struct function {
    const char *name;
    size_t least, most;
    struct code (*translate)(struct translator *t, const struct node *call);
    void (*write)(struct translator *t, struct node *call); /* if it is a statement */
} functions[] = {
    { "str", 1, 2, call_str, NULL },
    { "dyn", 1, 2, call_str, NULL },
    { "buf", 1, 2, call_buf, NULL },
    { "mem", 1, 2, call_buf, NULL },
    { "strcmp", 2, 2, call_strcmp, NULL },
    { "strncmp", 3, 3, call_strncmp, NULL },
    { "strcontains", 2, 2, call_strcontains, NULL },
    { "ksym", 1, 1, call_label, NULL },
    { "sym", 1, 1, call_label, NULL },
    { "usym", 1, 1, call_label, NULL },
    { "strerror", 1, 1, call_label, NULL },
    { "ntop", 1, 2, call_ntop, NULL },
    { "macaddr", 1, 1, call_macaddr, NULL },
    { "strftime", 2, 2, call_strftime, NULL },
    { "kstack", 0, 2, call_stack, NULL },
    { "ustack", 0, 2, call_stack, NULL },
    { "reg", 1, 1, call_reg, NULL },
    { "nsecs", 0, 1, call_nsecs, NULL },
    { "kaddr", 1, 1, call_kaddr, NULL },
    { "cgroupid", 1, 1, call_cgroupid, NULL },
    { "bswap", 1, 1, call_bswap, NULL },
    { "sizeof", 1, 1, call_sizeof, NULL },
    { "offsetof", 2, 2, call_offsetof, NULL },
    { "kptr", 1, 1, call_space, NULL },
    { "uptr", 1, 1, call_space, NULL },
    { "has_key", 2, MANY, call_has_key, NULL },
    { "len", 1, 1, call_len, NULL },
    { "printf", 1, MANY, NULL, write_printf },
    { "print", 1, MANY, NULL, write_print },
    { "time", 0, 1, NULL, write_time },
    { "join", 1, 2, NULL, write_join },
    { "cat", 1, MANY, NULL, write_cat },
    { "exit", 0, 1, NULL, write_exit },
    { "clear", 1, 1, NULL, write_emptying },
    { "zero", 1, 1, NULL, write_emptying },
    { "delete", 1, MANY, NULL, write_delete },
};

#define ONLY_WATCHES "kprobe-lua only watches, and changes nothing that it traces"

static const struct {
    const char *name, *hint;
} refused[] = {
    { "system", "a Lua script can run a command from a hook or a stream: see --emit lua" },
    { "override", ONLY_WATCHES },
    { "signal", ONLY_WATCHES },
    { "unwatch", "there are no watchpoints" },
    { "skboutput", "buf() reads a packet's bytes" },
    { "debugf", "use printf()" },
    { "path", "str($file->f_path.dentry->d_name.name) is a file's name" },
    { "pton", "compare with ntop() of an integer, or with the integer" },
    { "uaddr", "take the address from an argument of a uprobe" },
    { "percpu_kaddr",
      "add the CPU's entry of kaddr(\"__per_cpu_offset\") to the variable's kaddr()" },
    { "cgroup_path", "`cgroup` is the id, and `find /sys/fs/cgroup -inum ID` gives its path" },
};

void check_argument_count(struct translator *t, const struct node *call, size_t least, size_t most)
{
    size_t count = call->items.count, wanted = count < least ? least : most;
    if (count < least || count > most)
        translator_fail(t, call->where, NULL, "`%s` takes %s%zu argument%s, and gets %zu",
                        call->text,
                        least == most   ? ""
                        : count < least ? "at least "
                                        : "at most ",
                        wanted, wanted == 1 ? "" : "s", count);
}

static const struct function *find_function(struct translator *t, const struct node *call)
{
    static const char *const reducers[] = { "count",    "sum",   "min",       "max",
                                            "avg",      "stats", "stddev",    "hist",
                                            "quantize", "lhist", "quantiles", "distinct" };
    struct suggestion nearest = { .wanted = call->text };
    for (size_t i = 0; i < ARRAY_LENGTH(functions); i++) {
        if (same_string(call->text, functions[i].name)) {
            check_argument_count(t, call, functions[i].least, functions[i].most);
            return &functions[i];
        }
    }
    for (size_t i = 0; i < ARRAY_LENGTH(refused); i++)
        if (same_string(call->text, refused[i].name))
            translator_fail(t, call->where, refused[i].hint, "`%s` is not supported", call->text);
    for (size_t i = 0; i < ARRAY_LENGTH(reducers); i++)
        suggestion_offer(&nearest, reducers[i]);
    for (size_t i = 0; i < ARRAY_LENGTH(functions); i++)
        suggestion_offer(&nearest, functions[i].name);
    translator_fail(t, call->where,
                    did_you_mean(t, nearest.best, "-r FILE.lua adds a reducer of your own"),
                    "there is no function `%s`", call->text);
}

bool is_reducer_call(const struct translator *t, const struct node *node)
{
    return node->kind == NODE_CALL && t->request->is_reducer(t->request->context, node->text);
}

static struct code call_reducer(struct translator *t, const struct node *call)
{
    struct text arguments = { .arena = t->arena };
    vec_each (argument, &call->items)
        list_add(&arguments, translate_operand(t, *argument).text);
    return code_new(t, PREC_ATOM, (struct type){ TYPE_REDUCTION, .maker = call->text }, "%s(%s)",
                    call->text, text_string(&arguments));
}

struct code translate_call(struct translator *t, const struct node *call)
{
    if (is_reducer_call(t, call))
        return call_reducer(t, call);
    const struct function *function = find_function(t, call);
    if (!function->translate)
        translator_fail(t, call->where, "write it as a statement of its own", "`%s` gives no value",
                        call->text);
    return function->translate(t, call);
}

void write_call(struct translator *t, struct node *call)
{
    const struct function *function = is_reducer_call(t, call) ? NULL : find_function(t, call);
    if (function && function->write) {
        function->write(t, call);
        return;
    }
    translate_operand(t, call);
    translator_fail(t, call->where, "assign it to a @map or a $variable",
                    "the result of `%s` is not used", call->text);
}
