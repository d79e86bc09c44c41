/* Writes statements and blocks, and the streams that run some of them in user space. */
#include "runtime/oneliner/write/writer.h"

static void write_statement(struct writer *w, const struct stmt *stmt, bool is_last);

void write_statements(struct writer *w, const struct stmt *first, bool is_last)
{
    for (const struct stmt *stmt = first; stmt; stmt = stmt->next)
        write_statement(w, stmt, !stmt->next && is_last);
}

static void write_inner(struct writer *w, const struct stmt *first, bool is_last)
{
    bool had_key = w->has_key;
    w->has_key = false;
    w->indent++;
    write_statements(w, first, is_last);
    w->indent--;
    w->has_key = had_key;
}

void write_block(struct writer *w, const struct stmt *first)
{
    write_inner(w, first, true);
}

static const char *text_of(struct writer *w, const struct expr *expr)
{
    return write_expression(w, expr).text;
}

static void write_declaration(struct writer *w, const struct stmt *stmt)
{
    struct type type = stmt->binding->type;
    bool starts_as_nil =
        type.kind == TYPE_OBJECT || (type.kind == TYPE_POINTER && !w->in_user_space);
    const char *zero = starts_as_nil ? NULL : zero_of(w, type);
    const char *name = name_to_declare(w, stmt->binding);
    if (zero || stmt->binding->is_in_table)
        write_line(w, stmt->where, "%s%s = %s", declarer_of(stmt->binding), name,
                   zero ? zero : "nil");
    else
        write_line(w, stmt->where, "local %s", name);
}

static void write_store(struct writer *w, const struct stmt *stmt)
{
    const char *key = write_key(w, stmt->key);
    if (stmt->evaluates_key_once) {
        write_line(w, stmt->where, "%skey = %s", w->has_key ? "" : "local ", key);
        w->has_key = true;
        key = "key";
    }
    struct code old = write_row(w, stmt->binding, key, SIGNED_TYPE);
    write_line(w, stmt->where, "%s[%s] = %s", name_of(w, stmt->binding), key,
               write_new_value(w, stmt->value, old));
}

static void write_print_map(struct writer *w, const struct stmt *stmt)
{
    struct text options = { .arena = w->arena };
    if (stmt->top)
        list_add(&options, arena_printf(w->arena, "top = %s", text_of(w, stmt->top)));
    if (stmt->divisor)
        list_add(&options, arena_printf(w->arena, "divisor = %s", text_of(w, stmt->divisor)));
    if (options.length)
        write_line(w, stmt->where, "print(%s, { %s })", text_of(w, stmt->value), options.bytes);
    else
        write_line(w, stmt->where, "print(%s)", text_of(w, stmt->value));
}

static bool is_lone_if(const struct stmt *block)
{
    return block && block->kind == STMT_IF && !block->next;
}

static void write_if(struct writer *w, const struct stmt *stmt)
{
    write_line(w, stmt->test_where, "if %s then", text_of(w, stmt->value));
    write_block(w, stmt->body);
    while (is_lone_if(stmt->otherwise)) {
        stmt = stmt->otherwise;
        write_line(w, stmt->test_where, "elseif %s then", text_of(w, stmt->value));
        write_block(w, stmt->body);
    }
    if (stmt->has_else) {
        write_line(w, stmt->else_where, "else");
        write_block(w, stmt->otherwise);
    }
    write_line(w, stmt->where, "end");
}

static void write_loop(struct writer *w, const struct stmt *loop)
{
    if (loop->kind == STMT_WHILE)
        write_line(w, loop->test_where, "while %s do", text_of(w, loop->value));
    else if (loop->kind == STMT_UNROLL)
        write_line(w, loop->where, "for _ = 1, %s do", text_of(w, loop->value));
    else if (loop->kind == STMT_FOR_EACH)
        write_line(w, loop->where, "for %s in %s do", name_to_declare(w, loop->loop_value),
                   text_of(w, loop->value));
    else if (loop->kind == STMT_RANGE)
        write_line(w, loop->where, "for %s = %s, %s do", name_to_declare(w, loop->loop_value),
                   text_of(w, loop->value), text_of(w, loop->key));
    else
        write_line(w, loop->where,
                   w->in_user_space ? "for %s, %s in pairs(%s) do"
                                    : "for _, %s, %s in each_row(%s) do",
                   name_to_declare(w, loop->loop_key), name_to_declare(w, loop->loop_value),
                   name_of(w, loop->binding));
    write_inner(w, loop->body, !loop->has_continue);
    if (loop->has_continue)
        write_line(w, loop->where, "  ::continue::");
    write_line(w, loop->where, "end");
}

static const char *parameter_for(struct writer *w, const struct binding *variable)
{
    if (variable->is_in_table)
        return arena_printf(w->arena, "sent_%zu", variable->index);
    w->is_exposed[variable->index] |= variable->scope != 0;
    return placeholder_of(w, variable);
}

static void write_own_variables_table(struct writer *w, const struct stmt *send)
{
    write_line(w, send->where, "  local " VARIABLES_TABLE " = {}");
    vec_each (variable, &send->captures->variables)
        if ((*variable)->is_in_table)
            write_line(w, send->where, "  %s = %s", name_of(w, *variable),
                       parameter_for(w, *variable));
}

static void declare_stream(struct writer *w, const struct stmt *send, const char *parameters)
{
    line_list *out = w->out, body = { 0 };
    int indent = w->indent;
    struct macro_function *function = w->function;
    assert(!w->in_user_space);
    w->function = NULL;
    w->in_user_space = true;
    w->indent = 0;
    w->out = &body;
    if (w->has_variables_table)
        write_own_variables_table(w, send);
    write_block(w, send->body);

    const char *name =
        arena_printf(w->arena, "%s%s", declarer_of(send->binding), name_of(w, send->binding));
    w->out = &w->streams;
    if (body.count == 1 && !strchr(body.items[0].text, '\n')) {
        write_line(w, send->where, "%s = stream(function(%s) %s end)", name, parameters,
                   body.items[0].text);
    } else {
        write_line(w, send->where, "%s = stream(function(%s)", name, parameters);
        write_lines(w, &body);
        write_line(w, send->where, "end)");
    }
    w->out = out;
    w->indent = indent;
    w->function = function;
    w->in_user_space = false;
}

/* The stream's function gets an `e` of its own, with the fields that it reads. */
static void write_send(struct writer *w, const struct stmt *send)
{
    struct text parameters = { .arena = w->arena }, arguments = { .arena = w->arena };
    vec_each (variable, &send->captures->variables) {
        list_add(&parameters, parameter_for(w, *variable));
        list_add(&arguments, write_variable(w, *variable).text);
    }
    struct text fields = { .arena = w->arena };
    vec_each (field, &send->captures->event_fields)
        list_add(&fields, arena_printf(w->arena, "%s = e.%s", *field, *field));
    if (fields.length) {
        list_add(&parameters, "e");
        list_add(&arguments, arena_printf(w->arena, "{ %s }", fields.bytes));
    }
    declare_stream(w, send, text_string(&parameters));
    write_line(w, send->where, "%s(%s)", name_of(w, send->binding), text_string(&arguments));
}

static void write_send_call(struct writer *w, const struct stmt *send)
{
    const char *name = name_of(w, send->binding);
    const char *declaration = arena_printf(w->arena, "%s%s = stream(%s)",
                                           declarer_of(send->binding), name, send->value->text);
    vec_push(w->arena, &w->streams, (struct line){ .text = declaration, .where = send->where });
    write_line(w, send->where, "%s(%s)", name, write_arguments(w, send->value));
}

static void write_statement(struct writer *w, const struct stmt *stmt, bool is_last)
{
    switch (stmt->kind) {
    case STMT_NOTHING:
        break;
    case STMT_CALL:
        write_line(w, stmt->where, "%s", text_of(w, stmt->value));
        break;
    case STMT_DECLARE:
        write_declaration(w, stmt);
        break;
    case STMT_ASSIGN:
        if (stmt->declares)
            name_to_declare(w, stmt->binding);
        write_line(w, stmt->where, "%s%s", stmt->declares ? declarer_of(stmt->binding) : "",
                   write_assignment(w, stmt->binding, stmt->value));
        break;
    case STMT_BLOCK:
        write_block_statement(w, stmt, is_last);
        break;
    case STMT_DISCARD:
        write_line(w, stmt->where, "do local _ = %s end", text_of(w, stmt->value));
        break;
    case STMT_STORE:
        write_store(w, stmt);
        break;
    case STMT_DELETE:
        write_line(w, stmt->where, "%s[%s] = nil", name_of(w, stmt->binding),
                   write_key(w, stmt->key));
        break;
    case STMT_PRINT_MAP:
        write_print_map(w, stmt);
        break;
    case STMT_IF:
        write_if(w, stmt);
        break;
    case STMT_WHILE:
    case STMT_UNROLL:
    case STMT_FOR:
    case STMT_FOR_EACH:
    case STMT_RANGE:
        write_loop(w, stmt);
        break;
    case STMT_RETURN:
        /* Lua's `return` must end its block. */
        write_line(w, stmt->where, "%s", is_last ? "return" : "do return end");
        break;
    case STMT_BREAK:
        write_line(w, stmt->where, "break");
        break;
    case STMT_CONTINUE:
        write_line(w, stmt->where, "goto continue");
        break;
    case STMT_SEND:
        write_send(w, stmt);
        break;
    case STMT_SEND_CALL:
        write_send_call(w, stmt);
        break;
    }
}
