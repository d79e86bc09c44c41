/* A program's clauses, by recursive descent. */
#include "runtime/oneliner/syntax/parser.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>

static bool accept_all(struct parser *p)
{
    if (!lexer_at_spec(p) || !parser_is_at(p, "all"))
        return false;
    p->lexer.at += strlen(":");
    lexer_advance(p);
    return true;
}

/* bpftrace lets `name=` stand before a probe, and makes no use of it. */
static void skip_probe_name(struct parser *p)
{
    struct lexer before = p->lexer;
    if (p->lexer.token.kind != TOKEN_NAME || *p->lexer.at != '=')
        return;
    lexer_advance(p);
    if (!parser_accept(p, "=") || !lexer_at_spec(p))
        p->lexer = before;
}

static void parse_probes(struct parser *p, struct clause *clause)
{
    do {
        struct location where = p->lexer.token.where;
        skip_probe_name(p);
        bool sees_all_tasks = accept_all(p);
        if (clause->specs.count && sees_all_tasks != clause->sees_all_tasks)
            parser_fail(p, where,
                        "write it before each of them, or give this one a block of its own",
                        "only some of these probes have `all:`");
        clause->sees_all_tasks = sees_all_tasks;
        if (!lexer_at_spec(p))
            parser_unexpected(p, "a probe", "for example: tracepoint:kmem:kmalloc");
        vec_push(p->arena, &clause->specs, lexer_take_spec(p));
    } while (parser_accept(p, ",") && !parser_is_at(p, "{") && !parser_is_at(p, "/"));
}

static void parse_clause(struct parser *p, struct clause *clause)
{
    if (parser_accept(p, "/")) {
        p->in_predicate = true;
        clause->predicate = parse_expression(p);
        p->in_predicate = false;
        parser_expect(p, "/");
    } else if (clause->specs.count && parser_accept(p, "if")) {
        clause->predicate = parse_expression(p);
    }
    clause->body = parse_block(p);
}

/* bpftrace runs these only in modes of their own. */
static bool is_test(const struct clause *clause)
{
    return clause->specs.count == 1 && (starts_with(clause->specs.items[0], "test:") ||
                                        starts_with(clause->specs.items[0], "bench:"));
}

static void parse_file(struct parser *p, struct clause *bare);

static void import_file(struct parser *p, struct location where, const char *path,
                        struct clause *bare)
{
    enum { LARGEST = 16 << 20, MOST_IMPORTS = 64 };
    struct text source = { .arena = p->arena };
    char real[PATH_MAX];
    if (!ends_with(path, ".bt"))
        parser_fail(p, where, "types come from BTF, and C is not compiled",
                    "only .bt files and their directories can be imported, and not %s", path);
    int problem = realpath(path, real) ? text_read_file(&source, AT_FDCWD, real, LARGEST) : errno;
    if (problem)
        parser_fail(p, where, "a path starts at the directory of the file that imports it",
                    "cannot read %s: %s", path, strerror(problem));
    vec_each (earlier, &p->imports)
        if (same_string(*earlier, real))
            return;
    if (p->imports.count == MOST_IMPORTS)
        parser_fail(p, where, NULL, "a program can import at most %d files", MOST_IMPORTS);
    vec_push(p->arena, &p->imports, arena_strdup(p->arena, real));

    const char *start = text_string(&source), *importer = p->file;
    if (strlen(start) != source.length)
        parser_fail(p, where, "save it as UTF-8", "%s is not a text file: it holds a zero byte",
                    path);
    start += byte_order_mark_length(start);
    if (starts_with(start, "#!"))
        start += strcspn(start, "\r\n");
    struct lexer resume = p->lexer;
    p->file = path;
    p->lexer =
        (struct lexer){ .at = start, .line_start = start, .line = 1, .macros = resume.macros };
    parse_file(p, bare);
    resume.macros = p->lexer.macros;
    p->lexer = resume;
    p->file = importer;
}

/* Of a file, or of each .bt file in a directory. */
static bool parse_import(struct parser *p, struct clause *bare)
{
    if (!parser_accept(p, "import"))
        return false;
    const struct token name = p->lexer.token;
    if (name.kind != TOKEN_STRING)
        parser_unexpected(p, "a file's name", "for example: import \"helpers.bt\";");
    int directory_length = *name.text == '/' ? 0 : (int)(base_name(p->file) - p->file);
    const char *path = arena_printf(p->arena, "%.*s%s", directory_length, p->file, name.text);
    VEC(const char *) paths = { 0 };
    glob_t found;
    if (!has_wildcard(path) && !glob(arena_printf(p->arena, "%s/*.bt", path), 0, NULL, &found)) {
        for (size_t i = 0; i < found.gl_pathc; i++)
            vec_push(p->arena, &paths, arena_strdup(p->arena, found.gl_pathv[i]));
        globfree(&found);
    } else {
        vec_push(p->arena, &paths, path);
    }
    vec_each (each, &paths)
        import_file(p, name.where, *each, bare);
    lexer_advance(p);
    return true;
}

/* Statements outside any probe gather into `bare`. */
static void parse_file(struct parser *p, struct clause *bare)
{
    for (lexer_advance(p); p->lexer.token.kind != TOKEN_END;) {
        struct clause clause = { .where = p->lexer.token.where };
        if (parser_accept(p, ";") || parse_definition(p) || parse_config(p) ||
            parse_map_declaration(p) || parse_macro(p) || parse_import(p, bare))
            continue;
        if (parser_is_at(p, "fn"))
            parser_fail(p, clause.where, "write a macro", "`fn` is not supported");
        skip_probe_name(p);
        if (lexer_at_spec(p))
            parse_probes(p, &clause);
        if (clause.specs.count || parser_is_at(p, "/") || parser_is_at(p, "{")) {
            parse_clause(p, &clause);
            if (!is_test(&clause))
                vec_push(p->arena, &p->syntax->clauses, clause);
            continue;
        }
        if (!bare->body)
            *bare = (struct clause){ .where = clause.where, .body = node_here(p, NODE_BLOCK) };
        vec_push(p->arena, &bare->body->items, parse_statement(p));
    }
}

static void parse_program(struct parser *p)
{
    struct clause bare = { 0 };
    char real[PATH_MAX];
    if (realpath(p->file, real))
        vec_push(p->arena, &p->imports, arena_strdup(p->arena, real));
    parse_file(p, &bare);
    if (bare.body)
        vec_push(p->arena, &p->syntax->clauses, bare);
    if (!p->syntax->clauses.count)
        parser_unexpected(p, "a probe or a statement", "for example: @[stack] = count()");
    vec_each (clause, &p->syntax->clauses)
        expand_macros(p, clause);
}

int syntax_parse(struct arena *arena, const char *file, const char *source, char *const *arguments,
                 struct syntax *syntax, struct kl_error *error)
{
    struct parser parser = {
        .arena = arena,
        .file = file,
        .arguments = arguments,
        .syntax = syntax,
        .error = error,
        .lexer = { .at = source, .line_start = source, .line = 1 },
    };
    *syntax = (struct syntax){ 0 };
    if (setjmp(parser.failed))
        return -1;
    parse_program(&parser);
    return 0;
}
