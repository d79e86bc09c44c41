/* Blocks, and the functions that macros become.
 *
 * The checker has typed each call of a macro by itself. Here its body is written with a parameter
 * for whatever it has from the caller, and the calls that give the same Lua share one function. */
#include "runtime/model/builtins.h"
#include "runtime/oneliner/write/writer.h"

static bool passes_typed_pointer(const struct writer *w, struct type type)
{
    return type.kind == TYPE_POINTER && !w->in_user_space;
}

static const struct passed *find_passed(const struct macro_function *function,
                                        const struct expr *expr)
{
    for (const struct passed *passed = expr->passed; function && passed; passed = passed->outer)
        vec_each (formal, &function->facts->formals)
            if (formal->own == passed->formal)
                return passed;
    return NULL;
}

bool write_parameter(struct writer *w, const struct expr *expr, struct code *code)
{
    const struct passed *passed = find_passed(w->function, expr);
    if (!passed)
        return false;
    bool is_known = false;
    vec_each (input, &w->function->inputs)
        is_known |= input->name == passed->formal;
    if (!is_known) {
        struct expr *argument = arena_copy(w->arena, expr, sizeof *expr);
        argument->passed = passed->outer;
        vec_push(w->arena, &w->function->inputs,
                 (struct input){ .name = passed->formal, .argument = argument });
    }
    const char *name = placeholder_of(w, passed->formal);
    *code = passes_typed_pointer(w, expr->type) ? code_pointer(w, name) : code_atom(name);
    return true;
}

static const char *write_handed_over(struct writer *w, const struct expr *value)
{
    struct code code = write_expression(w, value);
    if (!passes_typed_pointer(w, value->type))
        return code.text;
    return code.pointer ? code.pointer : code_cast(w, code, value->type);
}

/* The macro's own parameters come first, in their order. */
static void sort_inputs(struct macro_function *function)
{
    size_t sorted = 0;
    vec_each (formal, &function->facts->formals) {
        for (size_t i = sorted; i < function->inputs.count; i++) {
            struct input input = function->inputs.items[i];
            if (input.name != formal->own)
                continue;
            function->inputs.items[i] = function->inputs.items[sorted];
            function->inputs.items[sorted++] = input;
            break;
        }
    }
}

/* It returns its value, if any, and then the variables that it assigns to. */
static line_list write_function_body(struct writer *w, struct macro_function *function,
                                     const struct stmt *body, const struct expr *value,
                                     struct location where)
{
    struct writer outer = *w;
    line_list lines = { 0 };
    struct text results = { .arena = w->arena };
    w->function = function;
    w->is_in_inlined_macro = w->has_key = false;
    w->out = &lines;
    w->indent = 1;
    write_statements(w, body, false);
    if (value)
        list_add(&results, write_handed_over(w, value));
    sort_inputs(function);
    vec_each (input, &function->inputs)
        if (input->is_assigned)
            list_add(&results, placeholder_of(w, input->name));
    if (results.length)
        write_line(w, where, "return %s", results.bytes);
    w->function = outer.function;
    w->is_in_inlined_macro = outer.is_in_inlined_macro;
    w->has_key = outer.has_key;
    w->out = outer.out;
    w->indent = outer.indent;
    return lines;
}

static bool is_taken(const struct writer *w, const char *name)
{
    static const char *const used[] = {
        "e",       "key", "old",  "value",        "math",        "pairs",         "assert",
        "require", "_",   "_ENV", DIALECT_MODULE, GLOBALS_TABLE, VARIABLES_TABLE, NULL
    };
    vec_each (other, &w->functions)
        if (same_string(other->name, name))
            return true;
    return is_lua_keyword(name) || is_listed(name, used) || builtin_lua_global(name);
}

/* Gives its name. */
static const char *declare_function(struct writer *w, const char *macro, const char *parameters,
                                    const line_list *body, struct location where)
{
    struct text text = { .arena = w->arena };
    append_canonical(w, &text, parameters);
    vec_each (line, body) {
        text_printf(&text, "\n%d ", line->indent);
        append_canonical(w, &text, line->text);
    }
    vec_each (other, &w->functions)
        if (same_string(other->macro, macro) && same_string(other->text, text_string(&text)))
            return other->name;

    const char *name = macro;
    for (int number = 2; is_taken(w, name); number++)
        name = arena_printf(w->arena, "%s_%d", macro, number);
    vec_push(w->arena, &w->functions, (struct written_function){ macro, text_string(&text), name });
    vec_push(w->arena, &w->streams,
             (struct line){ 0, arena_printf(w->arena, "local function %s(%s)", name, parameters),
                            where });
    vec_each (line, body)
        vec_push(w->arena, &w->streams, *line);
    vec_push(w->arena, &w->streams, (struct line){ 0, "end", where });
    vec_push(w->arena, &w->streams, (struct line){ 0, "", where });
    return name;
}

/* Adds to `assigned` the caller's variables that take the further results. */
static const char *write_call(struct writer *w, const struct expansion_facts *facts,
                              const struct stmt *body, const struct expr *value,
                              struct text *assigned)
{
    struct macro_function function = { .facts = facts };
    line_list lines = write_function_body(w, &function, body, value, facts->where);
    struct text parameters = { .arena = w->arena }, arguments = { .arena = w->arena };
    if (lines_use_word(w, &lines, "e")) {
        list_add(&parameters, "e");
        list_add(&arguments, "e");
    }
    vec_each (input, &function.inputs) {
        list_add(&parameters, placeholder_of(w, input->name));
        list_add(&arguments,
                 input->given ? name_of(w, input->given) : write_handed_over(w, input->argument));
        if (input->is_assigned)
            list_add(assigned, name_to_assign(w, input->given));
    }
    return arena_printf(
        w->arena, "%s(%s)",
        declare_function(w, facts->name, text_string(&parameters), &lines, facts->where),
        text_string(&arguments));
}

/* A script has 200 locals, and MOST_LOCALS of them may be maps. */
static bool becomes_function(const struct writer *w, const struct expansion_facts *facts)
{
    enum { MOST_FUNCTIONS = 25 };
    return facts && !facts->jumps_out && !w->has_variables_table &&
           w->functions.count < MOST_FUNCTIONS;
}

static const char *write_inlined_value(struct writer *w, const struct expr *block)
{
    line_list lines = { 0 }, *out = w->out;
    int indent = w->indent;
    bool had_key = w->has_key;
    w->out = &lines;
    w->indent = 1;
    w->has_key = false;
    write_statements(w, block->body, false);
    write_line(w, NOWHERE, "return %s", write_handed_over(w, block->left));
    w->out = out;
    w->indent = indent;
    w->has_key = had_key;

    struct text text = { .arena = w->arena };
    text_add(&text, "(function()");
    vec_each (line, &lines) {
        for (const char *at = line->text; at; at = strchr(at, '\n') ? strchr(at, '\n') + 1 : NULL)
            text_printf(&text, "\n%*s%.*s", 2 * line->indent, "", (int)strcspn(at, "\n"), at);
    }
    text_add(&text, "\nend)()");
    return text.bytes;
}

struct code write_value_block(struct writer *w, const struct expr *block)
{
    const char *text;
    if (becomes_function(w, block->expansion)) {
        struct text assigned = { .arena = w->arena };
        text = write_call(w, block->expansion, block->body, block->left, &assigned);
        if (assigned.length)
            text = arena_printf(w->arena,
                                "(function() local value; value, %s = %s; return value end)()",
                                assigned.bytes, text);
    } else {
        bool was_inlined = w->is_in_inlined_macro;
        w->is_in_inlined_macro |= block->expansion != NULL;
        text = write_inlined_value(w, block);
        w->is_in_inlined_macro = was_inlined;
    }
    return passes_typed_pointer(w, block->type) ? code_pointer(w, text) : code_atom(text);
}

static bool declares_any(const struct stmt *stmt)
{
    for (; stmt; stmt = stmt->next)
        if (stmt->kind == STMT_DECLARE || stmt->declares)
            return true;
    return false;
}

void write_block_statement(struct writer *w, const struct stmt *block, bool is_last)
{
    if (becomes_function(w, block->expansion)) {
        struct text assigned = { .arena = w->arena };
        const char *call = write_call(w, block->expansion, block->body, NULL, &assigned);
        write_line(w, block->where, "%s%s%s", text_string(&assigned), assigned.length ? " = " : "",
                   call);
        return;
    }
    bool was_inlined = w->is_in_inlined_macro;
    w->is_in_inlined_macro |= block->expansion != NULL;
    if (declares_any(block->body)) {
        write_line(w, block->where, "do");
        write_block(w, block->body);
        write_line(w, block->where, "end");
    } else {
        write_statements(w, block->body, is_last);
    }
    w->is_in_inlined_macro = was_inlined;
}
