/* Runs the three stages: text to a syntax tree, that to a typed tree, and that to Lua. */
#include "runtime/oneliner/oneliner.h"

#include "runtime/oneliner/check/check.h"
#include "runtime/oneliner/syntax/syntax.h"

static bool is_option(const struct syntax *syntax, const char *argument)
{
    const char *value;
    vec_each (call, &syntax->options)
        if ((*call)->items.count &&
            syntax_names_option(argument, argument_of(*call, 0)->text, &value))
            return true;
    return false;
}

static int refuse_option(struct arena *arena, const struct syntax *syntax, const char *argument,
                         struct kl_error *error)
{
    struct text known = { .arena = arena };
    vec_each (call, &syntax->options) {
        const struct node *name = optional_argument(*call, 0),
                          *purpose = optional_argument(*call, 2);
        text_printf(&known, "%s--%s", known.length ? ", " : "it has ", name ? name->text : "");
        if (purpose)
            text_printf(&known, " (%s)", purpose->text);
    }
    error_usage(error, NOWHERE, "the program has no option `%s`", argument);
    return error_hint(error, "%s", known.length ? known.bytes : "it calls getopt() for none");
}

/* Parses the program, and moves the arguments that it takes by name out of $1, $2 and so on. */
static int parse(struct arena *arena, struct oneliner_request *request, struct syntax *syntax,
                 struct kl_error *error)
{
    if (syntax_parse(arena, request->file, request->source, request->arguments, syntax, error))
        return -1;
    VEC(char *) positional = { 0 }, named = { 0 };
    for (char *const *argument = request->arguments; argument && *argument; argument++) {
        if (is_option(syntax, *argument))
            vec_push(arena, &named, *argument);
        else if (request->dialect == KL_DIALECT_BPFTRACE && starts_with(*argument, "--"))
            return refuse_option(arena, syntax, *argument, error);
        else
            vec_push(arena, &positional, *argument);
    }
    if (!named.count)
        return 0;
    vec_push(arena, &positional, NULL);
    vec_push(arena, &named, NULL);
    request->arguments = positional.items;
    request->options = named.items;
    return syntax_parse(arena, request->file, request->source, request->arguments, syntax, error);
}

int oneliner_translate(struct arena *arena, const struct oneliner_request *given,
                       struct translation *translation, struct kl_error *error)
{
    struct oneliner_request *request = arena_copy(arena, given, sizeof *given);
    *translation = (struct translation){ request->file, request->source, .lua.arena = arena };
    struct syntax syntax;
    if (parse(arena, request, &syntax, error))
        return -1;
    struct typed_program program;
    if (check_program(arena, request, &syntax, &program, error))
        return -1;
    translation->warnings = program.warnings;
    write_program(arena, &program, &translation->lua, &translation->places);
    return 0;
}
