/* bpftrace's `config` block. */
#include "runtime/oneliner/check/checker.h"

#include <ctype.h>
#include <stdlib.h>

static uint64_t number_of(struct checker *c, const struct node *setting, uint64_t least,
                          uint64_t most)
{
    const struct node *value = setting->right;
    bool is_word = value->kind == NODE_NAME && is_boolean_word(value->text);
    uint64_t number = value->number;
    if (is_word)
        number = same_string(value->text, "true") ? 1 : 0;
    if ((!is_word && value->kind != NODE_NUMBER) || number < least || number > most)
        check_fail(c, value->where, NULL, "`%s` is a number from %llu to %llu", setting->text,
                   (unsigned long long)least, (unsigned long long)most);
    return number;
}

/* NULL for the first choice, which is the default. */
static const char *word_of(struct checker *c, const struct node *setting,
                           const char *const choices[4])
{
    const struct node *value = setting->right;
    if (!is_listed(value->text, choices))
        check_fail(c, value->where, NULL, "`%s` is %s, %s or %s", setting->text, choices[0],
                   choices[1], choices[2]);
    return same_string(value->text, choices[0]) ? NULL : value->text;
}

static const char *plain_name(struct checker *c, const char *spelling)
{
    char *name = arena_strdup(c->arena, spelling);
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return starts_with(name, "bpftrace_") ? name + strlen("bpftrace_") : name;
}

static void read_setting(struct checker *c, const struct node *setting)
{
    /* The first six have a meaning here. The rest tune what only bpftrace has. */
    static const char *const known[] = { "max_map_keys",
                                         "max_strlen",
                                         "stack_mode",
                                         "missing_probes",
                                         "print_maps_on_exit",
                                         "str_trunc_trailer",
                                         "license",
                                         "show_debug_info",
                                         "cache_user_symbols",
                                         "cpp_demangle",
                                         "lazy_symbolication",
                                         "log_size",
                                         "max_bpf_progs",
                                         "max_cat_bytes",
                                         "max_probes",
                                         "max_type_res_iterations",
                                         "on_stack_limit",
                                         "perf_rb_pages",
                                         "symbol_source",
                                         NULL };
    struct settings *settings = &c->program->settings;
    struct suggestion nearest = { .wanted = plain_name(c, setting->text) };
    const char *name = nearest.wanted;
    if (same_string(name, "max_map_keys")) {
        settings->max_keys = number_of(c, setting, 1, MAX_ROWS);
    } else if (same_string(name, "max_strlen")) {
        /* The setting counts the terminator. */
        uint64_t length = number_of(c, setting, 2, INT32_MAX) - 1;
        settings->max_string = length < LONGEST_READ ? length : LONGEST_READ;
    } else if (same_string(name, "stack_mode")) {
        /* Raw frames come nearest, and a recording has the build ids. */
        settings->stack_mode =
            same_string(setting->right->text, "build_id")
                ? "raw"
                : word_of(c, setting, (const char *[]){ "bpftrace", "perf", "raw", NULL });
    } else if (same_string(name, "missing_probes")) {
        settings->missing_probes =
            word_of(c, setting, (const char *[]){ "warn", "error", "ignore", NULL });
    } else if (same_string(name, "print_maps_on_exit")) {
        settings->hides_maps = number_of(c, setting, 0, 1) == 0;
        settings->where = setting->where;
    } else if (same_string(name, "str_trunc_trailer")) {
        settings->cut_mark = setting->right->text;
    } else if (!is_listed(name, known) && !starts_with(name, "unstable_")) {
        for (const char *const *each = known; *each; each++)
            suggestion_offer(&nearest, *each);
        check_fail(c, setting->where, did_you_mean(c, nearest.best, "take it out"),
                   "there is no setting `%s`", setting->text);
    }
}

/* As in bpftrace, these come before the program's own. */
static void read_environment(struct checker *c)
{
    static const char *const names[] = {
        "BPFTRACE_MAX_MAP_KEYS",   "BPFTRACE_MAX_STRLEN",         "BPFTRACE_STACK_MODE",
        "BPFTRACE_MISSING_PROBES", "BPFTRACE_PRINT_MAPS_ON_EXIT", "BPFTRACE_STR_TRUNC_TRAILER"
    };
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        char *text = getenv(names[i]), *end;
        if (!text)
            continue;
        struct node value = { NODE_NAME, .text = text, .number = strtoull(text, &end, 0) };
        if (*text && !*end)
            value.kind = NODE_NUMBER;
        read_setting(c, &(struct node){ NODE_NAME, c->syntax->clauses.items[0].where, names[i],
                                        .right = &value });
    }
}

static const char *const map_kinds[] = { "hash", "lruhash", "percpuhash", "percpulruhash", NULL };

static void check_declaration(struct checker *c, const struct node *call)
{
    const struct node *rows = optional_argument(call, 0);
    if (call->kind != NODE_CALL || !is_listed(call->text, map_kinds) || call->items.count != 1 ||
        rows->kind != NODE_NUMBER)
        check_fail(c, call->where, "for example: let @start = lruhash(1000);",
                   "a map is declared as a hash, lruhash, percpuhash or percpulruhash, with its "
                   "number of rows");
    if (!rows->number || rows->number > MAX_ROWS)
        check_fail(c, rows->where, NULL, "a map has from 1 to %d rows", MAX_ROWS);
}

void check_settings(struct checker *c)
{
    enum { BPFTRACE_STRING = 1023 };
    if (is_as_bpftrace(c))
        c->program->settings =
            (struct settings){ .max_string = BPFTRACE_STRING, .missing_probes = "error" };
    vec_each (setting, &c->syntax->settings)
        read_setting(c, *setting);
    if (is_as_bpftrace(c))
        read_environment(c);
    vec_each (declaration, &c->syntax->map_declarations)
        check_declaration(c, (*declaration)->right);
}

/* Whether a map is per CPU follows from what it holds. */
void apply_declaration(struct checker *c, struct binding *map)
{
    vec_each (declaration, &c->syntax->map_declarations) {
        if (!*map->prefix || !same_string((*declaration)->left->text, map->name))
            continue;
        map->max_keys = argument_of((*declaration)->right, 0)->number;
        map->evicts = strstr((*declaration)->right->text, "lru") != NULL;
    }
}

const struct expr *check_setting(struct checker *c, const struct node *node)
{
    const struct settings *settings = &c->program->settings;
    if ((node->left->kind != NODE_NAME && node->left->kind != NODE_CALL) ||
        !same_string(node->left->text, "config"))
        return NULL;
    if (same_string(node->text, "max_strlen"))
        return expr_number(c, (settings->max_string ? settings->max_string : MAX_STRING) + 1);
    if (same_string(node->text, "print_maps_on_exit"))
        return expr_flag(c, !settings->hides_maps);
    if (!same_string(node->text, "max_map_keys") || !settings->max_keys)
        check_fail(c, node->where,
                   "max_strlen and print_maps_on_exit can, and so can max_map_keys if it is set",
                   "the setting `%s` cannot be read", node->text);
    return expr_number(c, settings->max_keys);
}
