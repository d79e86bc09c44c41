/* bpftrace's `config` block. */
#include "runtime/base/suggest.h"
#include "runtime/oneliner/translator.h"

#include <ctype.h>

static uint64_t number_of(struct translator *t, const struct node *setting, uint64_t least,
                          uint64_t most)
{
    const struct node *value = setting->right;
    bool is_word = value->kind == NODE_NAME &&
                   is_listed(value->text, (const char *[]){ "true", "false", NULL });
    uint64_t number = is_word ? *value->text == 't' : value->number;
    if ((!is_word && value->kind != NODE_NUMBER) || number < least || number > most)
        translator_fail(t, value->where, NULL, "`%s` is a number from %llu to %llu", setting->text,
                        (unsigned long long)least, (unsigned long long)most);
    return number;
}

/* NULL for the first choice, which is the default. */
static const char *word_of(struct translator *t, const struct node *setting,
                           const char *const choices[4])
{
    const struct node *value = setting->right;
    if (!is_listed(value->text, choices))
        translator_fail(t, value->where, NULL, "`%s` is %s, %s or %s", setting->text, choices[0],
                        choices[1], choices[2]);
    return same_string(value->text, choices[0]) ? NULL : value->text;
}

static const char *plain_name(struct translator *t, const char *spelling)
{
    char *name = arena_strdup(t->arena, spelling);
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return name + (starts_with(name, "bpftrace_") ? strlen("bpftrace_") : 0);
}

static void read_setting(struct translator *t, const struct node *setting)
{
    enum { LONGEST_STRING = 2000 };
    /* The first five have a meaning here. The rest tune what only bpftrace has. */
    static const char *const known[] = { "max_map_keys",
                                         "max_strlen",
                                         "stack_mode",
                                         "missing_probes",
                                         "print_maps_on_exit",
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
                                         "str_trunc_trailer",
                                         "symbol_source",
                                         NULL };
    struct settings *settings = &t->settings;
    struct suggestion nearest = { .wanted = plain_name(t, setting->text) };
    const char *name = nearest.wanted;
    if (same_string(name, "max_map_keys")) {
        settings->max_keys = number_of(t, setting, 1, MAX_ROWS);
    } else if (same_string(name, "max_strlen")) {
        /* It counts the terminator. */
        uint64_t length = number_of(t, setting, 2, INT32_MAX) - 1;
        settings->max_string = length < LONGEST_STRING ? length : LONGEST_STRING;
    } else if (same_string(name, "stack_mode")) {
        settings->stack_mode =
            word_of(t, setting, (const char *[]){ "bpftrace", "perf", "raw", NULL });
    } else if (same_string(name, "missing_probes")) {
        settings->missing_probes =
            word_of(t, setting, (const char *[]){ "warn", "error", "ignore", NULL });
    } else if (same_string(name, "print_maps_on_exit")) {
        settings->hides_maps = !number_of(t, setting, 0, 1);
    } else if (!is_listed(name, known)) {
        for (const char *const *each = known; *each; each++)
            suggestion_offer(&nearest, *each);
        translator_fail(t, setting->where, did_you_mean(t, nearest.best, "take it out"),
                        "there is no setting `%s`", setting->text);
    }
}

void settings_read(struct translator *t)
{
    vec_each (setting, &t->syntax.settings)
        read_setting(t, *setting);
}
