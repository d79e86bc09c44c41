/* The names that the program's bindings have in Lua. */
#include "runtime/base/table.h"
#include "runtime/oneliner/write/writer.h"

#include <ctype.h>
#include <stdlib.h>

/* A placeholder is a binding's index between two of these. A string literal has it only escaped. */
#define MARK "\1"

bool is_lua_keyword(const char *name)
{
    static const char *const keywords[] = {
        "and",      "break",  "do",   "else", "elseif", "end",   "false", "for",
        "function", "goto",   "if",   "in",   "local",  "nil",   "not",   "or",
        "repeat",   "return", "then", "true", "until",  "while", NULL,
    };
    return is_listed(name, keywords);
}

const char *placeholder_of(struct writer *w, const struct binding *binding)
{
    const char **placeholder = &w->placeholders[binding->index];
    w->bindings[binding->index] = binding;
    if (!*placeholder)
        *placeholder = arena_printf(w->arena, MARK "%zu" MARK, binding->index);
    return *placeholder;
}

/* NULL unless the function at hand has the binding from its caller. */
static struct input *input_for(struct writer *w, const struct binding *binding)
{
    struct macro_function *function = w->function;
    if (!function)
        return NULL;
    vec_each (local, &function->locals)
        if (*local == binding)
            return NULL;
    vec_each (input, &function->inputs)
        if (input->given == binding)
            return input;
    const struct binding *name = binding;
    vec_each (formal, &function->facts->formals)
        if (formal->given == binding)
            name = formal->own;
    if (name == binding && !binding->is_local)
        return NULL;
    w->is_exposed[binding->index] |= name == binding;
    vec_push(w->arena, &function->inputs, (struct input){ .name = name, .given = binding });
    return &function->inputs.items[function->inputs.count - 1];
}

const char *name_of(struct writer *w, const struct binding *binding)
{
    const struct input *input = input_for(w, binding);
    return placeholder_of(w, input ? input->name : binding);
}

const char *name_to_declare(struct writer *w, const struct binding *variable)
{
    if (w->function)
        vec_push(w->arena, &w->function->locals, variable);
    /* A block that is a macro's argument has its caller's variables. */
    w->is_exposed[variable->index] |=
        w->is_in_inlined_macro || variable->scope != (w->function ? w->function->facts->scope : 0);
    return placeholder_of(w, variable);
}

const char *name_to_assign(struct writer *w, const struct binding *variable)
{
    struct input *input = input_for(w, variable);
    if (input)
        input->is_assigned = true;
    return name_of(w, variable);
}

const char *declarer_of(const struct binding *binding)
{
    return binding->is_in_table ? "" : "local ";
}

bool any_in_table(const binding_list *bindings)
{
    vec_each (binding, bindings)
        if ((*binding)->is_in_table)
            return true;
    return false;
}

static const char *end_of_string(const char *quote)
{
    const char *at = quote + 1;
    while (*at != '"') {
        assert(*at);
        at += *at == '\\' ? 2 : 1;
    }
    return at + 1;
}

/* Takes globals and the writer's own locals, but no field and nothing in a string. */
static void take_words(struct table *taken, const char *line)
{
    for (const char *at = line, *end; *at; at = end) {
        end = at + 1;
        if (*at == '"') {
            end = end_of_string(at);
        } else if (is_word_character(*at)) {
            while (is_word_character(*end))
                end++;
            bool is_field = at != line && (at[-1] == '.' || at[-1] == ':');
            if (!is_field && !isdigit((unsigned char)*at))
                *table_slot(taken, at, (size_t)(end - at)) = taken;
        }
    }
}

bool lines_use_word(struct writer *w, const line_list *lines, const char *word)
{
    struct table words = { .arena = w->arena };
    vec_each (line, lines)
        take_words(&words, line->text);
    return table_get(&words, word, strlen(word)) != NULL;
}

/* Variables of one name lie in different blocks, or hide each other as they do in Lua. Those of
 * different macros mostly lie in different functions. */
static bool is_in_the_way(const struct writer *w, const struct binding *a, const struct binding *b)
{
    if (a->scope != b->scope)
        return w->is_exposed[a->index] || w->is_exposed[b->index];
    return !same_string(a->name, b->name) || !same_string(a->prefix, b->prefix) || !*a->prefix;
}

static bool is_used_by_neighbour(struct writer *w, const binding_list *neighbours,
                                 const struct binding *binding, const char *name)
{
    vec_each (other, neighbours)
        if (same_or_both_null(w->names[(*other)->index], name) && is_in_the_way(w, *other, binding))
            return true;
    return false;
}

static void choose_name(struct writer *w, const struct binding *binding, const struct table *taken,
                        const binding_list *neighbours)
{
    const char *stem = binding->name;
    if (!*stem || isdigit((unsigned char)*stem))
        stem = arena_printf(w->arena, "m%s", stem);
    /* A table has no blocks to keep namesakes apart. */
    if (binding->is_in_table) {
        const char *table = same_string(binding->prefix, "$") ? VARIABLES_TABLE : GLOBALS_TABLE;
        w->names[binding->index] = arena_printf(w->arena, "%s.%s_%zu", table, stem, binding->index);
        return;
    }
    const char *name = stem;
    for (int tries = 1; is_lua_keyword(name) || table_get(taken, name, strlen(name)) ||
                        is_used_by_neighbour(w, neighbours, binding, name);
         tries++)
        name = tries == 1 ? arena_printf(w->arena, "%s_", stem)
                          : arena_printf(w->arena, "%s_%d", stem, tries);
    w->names[binding->index] = name;
}

static void choose_local_names(struct writer *w, const struct table *taken,
                               const binding_list *variables)
{
    vec_each (variable, variables)
        if (w->placeholders[(*variable)->index])
            choose_name(w, *variable, taken, variables);
}

void choose_names(struct writer *w, const line_list *lines)
{
    struct table taken = { .arena = w->arena };
    take_words(&taken, "map e _ _ENV");
    if (w->program->dialect != KL_DIALECT_OWN)
        take_words(&taken, DIALECT_MODULE " require");
    if (any_in_table(&w->program->globals))
        take_words(&taken, GLOBALS_TABLE);
    vec_each (line, lines)
        take_words(&taken, line->text);
    vec_each (global, &w->program->globals) {
        choose_name(w, *global, &taken, &(binding_list){ 0 });
        take_words(&taken, w->names[(*global)->index]);
    }
    vec_each (clause, &w->program->clauses)
        choose_local_names(w, &taken, &clause->variables);
}

static void append_replacing(struct writer *w, struct text *to, const char *line,
                             void (*replace)(struct writer *, struct text *, size_t index))
{
    for (const char *mark; (mark = strstr(line, MARK));) {
        char *end;
        size_t index = strtoul(mark + 1, &end, 10);
        assert(starts_with(end, MARK) && index < w->program->binding_count);
        text_append(to, line, (size_t)(mark - line));
        replace(w, to, index);
        line = end + 1;
    }
    text_add(to, line);
}

static void add_name(struct writer *w, struct text *to, size_t index)
{
    assert(w->names[index]);
    text_add(to, w->names[index]);
}

void append_with_names(struct writer *w, struct text *to, const char *line)
{
    append_replacing(w, to, line, add_name);
}

/* Two variables of one name are told apart by whether they are the macro's own. */
static void add_canonical_name(struct writer *w, struct text *to, size_t index)
{
    const struct binding *binding = w->bindings[index];
    if (!binding->is_local || w->is_exposed[index])
        text_printf(to, MARK "%zu" MARK, index);
    else
        text_printf(to, MARK "%s%s" MARK, binding->prefix, binding->name);
}

void append_canonical(struct writer *w, struct text *to, const char *line)
{
    append_replacing(w, to, line, add_canonical_name);
}
