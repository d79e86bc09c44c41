/* Expressions, with C's precedence. */
#include "runtime/oneliner/syntax/parser.h"

struct operator_symbol {
    const char *symbol;
    enum node_operator op;
    int power; /* with which a binary operator binds */
};

static const struct operator_symbol unary_operators[] = {
    { "+", OPERATOR_PLUS, 0 },       { "-", OPERATOR_MINUS, 0 },       { "!", OPERATOR_NOT, 0 },
    { "~", OPERATOR_COMPLEMENT, 0 }, { "*", OPERATOR_DEREFERENCE, 0 }, { "&", OPERATOR_ADDRESS, 0 },
    { NULL, OPERATOR_NONE, 0 },
};

static const struct operator_symbol binary_operators[] = {
    { "||", OPERATOR_OR, 1 },
    { "&&", OPERATOR_AND, 2 },
    { "|", OPERATOR_BIT_OR, 3 },
    { "^", OPERATOR_BIT_XOR, 4 },
    { "&", OPERATOR_BIT_AND, 5 },
    { "==", OPERATOR_EQUAL, 6 },
    { "!=", OPERATOR_UNEQUAL, 6 },
    { "<", OPERATOR_LESS, 7 },
    { "<=", OPERATOR_LESS_OR_EQUAL, 7 },
    { ">", OPERATOR_GREATER, 7 },
    { ">=", OPERATOR_GREATER_OR_EQUAL, 7 },
    { "<<", OPERATOR_SHIFT_LEFT, 8 },
    { ">>", OPERATOR_SHIFT_RIGHT, 8 },
    { "+", OPERATOR_ADD, 9 },
    { "-", OPERATOR_SUBTRACT, 9 },
    { "*", OPERATOR_MULTIPLY, 10 },
    { "/", OPERATOR_DIVIDE, 10 },
    { "%", OPERATOR_REMAINDER, 10 },
    { NULL, OPERATOR_NONE, 0 },
};

/* The list's last row if the symbol is not in it. */
static const struct operator_symbol *find_operator(const struct operator_symbol *list,
                                                   const char *symbol)
{
    while (list->symbol && !same_string(list->symbol, symbol))
        list++;
    return list;
}

static const struct operator_symbol *operator_at_hand(const struct parser *p,
                                                      const struct operator_symbol *list)
{
    const struct token *token = &p->lexer.token;
    return find_operator(list, token->kind == TOKEN_SYMBOL ? token->text : "");
}

/* Members and indexes nest to the left without any recursion here. */
static struct node *with_left(struct parser *p, struct node *node, struct node *left)
{
    node->left = left;
    node->height = left->height + 1;
    parser_check_depth(p, node->height);
    return node;
}

struct node *parse_bracketed(struct parser *p)
{
    bool was_in_predicate = p->in_predicate;
    p->in_predicate = false;
    struct node *node = parse_expression(p);
    p->in_predicate = was_in_predicate;
    return node;
}

bool parser_is_at_operand(const struct parser *p)
{
    enum token_kind kind = p->lexer.token.kind;
    return kind == TOKEN_SYMBOL ? parser_is_at(p, "(") : kind != TOKEN_END;
}

/* Whether the next argument of a call may be a type. */
static bool takes_type(const struct node *call)
{
    if (call->items.count == 0)
        return is_call_of(call, "sizeof") || is_call_of(call, "offsetof");
    return call->items.count == 1 &&
           (is_call_of(call, "container_of") || is_call_of(call, "list_entries") ||
            is_call_of(call, "symbolic"));
}

/* Any call may be that of a macro, which can take a type. But `size_t[pid]` is one of ply's maps.
 */
static struct node *parse_type_argument(struct parser *p, const struct node *call)
{
    if (takes_type(call))
        return parse_type(p);
    if (call->kind != NODE_CALL || !parser_is_at_type(p) ||
        (ends_with(p->lexer.token.text, "_t") && !parser_is_before(p, "*")))
        return NULL;
    struct lexer before = p->lexer;
    struct node *type = parser_is_before(p, "[") ? NULL : parse_type(p);
    if (type && (parser_is_at(p, ",") || parser_is_at(p, ")")))
        return type;
    p->lexer = before;
    return NULL;
}

static void parse_list(struct parser *p, struct node *node, const char *closing)
{
    if (parser_accept(p, closing))
        return;
    do {
        struct node *type = parse_type_argument(p, node);
        vec_push(p->arena, &node->items, type ? type : parse_bracketed(p));
    } while (parser_accept(p, ","));
    parser_expect(p, closing);
}

/* `name = value`, in a record. */
static struct node *parse_field(struct parser *p, const struct node *record)
{
    if (p->lexer.token.kind != TOKEN_NAME)
        parser_unexpected(p, "a field's name", "for example: (size = 8, name = comm)");
    struct node *field = node_take(p, NODE_FIELD);
    vec_each (other, &record->items)
        if (same_string((*other)->label, field->text))
            parser_fail(p, field->where, NULL, "this record has two fields called `%s`",
                        field->text);
    parser_expect(p, "=");
    struct node *value = parse_bracketed(p);
    value->label = field->text;
    return value;
}

/* A tuple, a record, or a value in brackets. */
static struct node *parse_brackets(struct parser *p)
{
    enum { MOST_PARTS = 256 };
    struct node *tuple = node_take(p, NODE_TUPLE);
    bool is_record = p->lexer.token.kind == TOKEN_NAME && parser_is_before(p, "="), has_comma;
    do {
        if (tuple->items.count == MOST_PARTS)
            parser_fail(p, tuple->where, "use a map", "this tuple has too many parts");
        vec_push(p->arena, &tuple->items, is_record ? parse_field(p, tuple) : parse_bracketed(p));
        has_comma = parser_accept(p, ",");
    } while (has_comma && !parser_is_at(p, ")"));
    parser_expect(p, ")");
    return tuple->items.count == 1 && !has_comma && !is_record ? tuple->items.items[0] : tuple;
}

/* A block or an `if`, for its value. */
static struct node *parse_compound(struct parser *p)
{
    bool was_in_predicate = p->in_predicate;
    p->in_predicate = false;
    struct node *node = parser_is_at(p, "if") ? parse_if(p) : parse_block(p);
    p->in_predicate = was_in_predicate;
    return node;
}

static void note_bare_map(struct parser *p, struct node *name)
{
    name->kind = NODE_MAP;
    name->is_bare = true;
    vec_each (known, &p->syntax->bare_maps)
        if (same_string(*known, name->text))
            return;
    if (p->syntax->bare_maps.count < MOST_NAMES)
        vec_push(p->arena, &p->syntax->bare_maps, name->text);
}

static void parse_after_name(struct parser *p, struct node *name)
{
    /* Any other word before a `[` is one of ply's maps, so this list cannot grow. */
    static const char *const strings[] = { "comm", "execname", "func", "probe", NULL };
    if (parser_accept(p, "(")) {
        name->kind = NODE_CALL;
        parse_list(p, name, ")");
        if (is_call_of(name, "getopt"))
            vec_push(p->arena, &p->syntax->options, name);
    } else if (same_string(name->text, "sizeof")) {
        name->kind = NODE_CALL;
        vec_push(p->arena, &name->items, parse_unary(p));
    } else if (parser_is_at(p, "[") && !is_listed(name->text, strings) &&
               !is_formal(p, name->text)) {
        note_bare_map(p, name);
    }
}

struct node *parse_primary(struct parser *p)
{
    static const enum node_kind kinds[] = {
        [TOKEN_NUMBER] = NODE_NUMBER,     [TOKEN_STRING] = NODE_STRING,
        [TOKEN_NAME] = NODE_NAME,         [TOKEN_MAP] = NODE_MAP,
        [TOKEN_VARIABLE] = NODE_VARIABLE, [TOKEN_PARAMETER] = NODE_PARAMETER,
        [TOKEN_FRACTION] = NODE_FRACTION
    };
    enum token_kind kind = p->lexer.token.kind;
    if (parser_is_at(p, "{") || parser_is_at(p, "if"))
        return parse_compound(p);
    if (!parser_is_at_operand(p))
        parser_unexpected(p, "a value", NULL);
    if (kind == TOKEN_SYMBOL)
        return parse_brackets(p);

    struct node *node = node_take(p, kinds[kind]);
    if (node->kind == NODE_VARIABLE)
        node->number = p->syntax->variable_mentions++;
    if (node->kind == NODE_NAME)
        parse_after_name(p, node);
    if (node->kind == NODE_MAP && parser_accept(p, "["))
        parse_list(p, node, "]");
    if (node->kind == NODE_STRING && p->lexer.token.kind == TOKEN_STRING) {
        struct text joined = { .arena = p->arena };
        for (text_add(&joined, node->text); p->lexer.token.kind == TOKEN_STRING; lexer_advance(p))
            text_add(&joined, p->lexer.token.text);
        *node = (struct node){ NODE_STRING, node->where, .text = text_string(&joined) };
    }
    return node;
}

static bool is_at_step(const struct parser *p)
{
    return parser_is_at(p, "++") || parser_is_at(p, "--");
}

/* `x++` is `x += 1`. */
static struct node *complete_assignment(struct parser *p, struct node *node, struct node *target)
{
    if (target->kind == NODE_PARAMETER)
        parser_fail(p, target->where, "copy it to a $variable",
                    "$%s is an argument of the program, and cannot change", target->text);
    if (target->kind != NODE_MAP && target->kind != NODE_VARIABLE)
        parser_fail(p, target->where, "for example: @[comm] = count()",
                    "only a @map or a $variable can be assigned to");
    node->left = target;
    if (ends_with(node->text, "=")) {
        node->right = parse_expression(p);
    } else {
        node->is_step = true;
        node->right =
            node_copy(p, (struct node){ NODE_NUMBER, node->where, .text = "1", .number = 1 });
    }
    node->text = arena_strndup(p->arena, node->text, strlen(node->text) - 1);
    node->op = find_operator(binary_operators, node->text)->op;
    node->where = target->where;
    return node;
}

struct node *parse_assignment(struct parser *p, struct node *target)
{
    return complete_assignment(p, node_take(p, NODE_ASSIGN), target);
}

static struct node *parse_postfix(struct parser *p)
{
    struct node *node = parse_primary(p);
    for (;;) {
        if (parser_accept(p, "->") || parser_accept(p, ".")) {
            enum token_kind kind = p->lexer.token.kind;
            if (kind != TOKEN_NAME && kind != TOKEN_NUMBER)
                parser_unexpected(p, "a field's name", NULL);
            node = with_left(p, node_take(p, kind == TOKEN_NAME ? NODE_FIELD : NODE_PART), node);
        } else if (parser_is_at(p, "[")) {
            node = with_left(p, node_take(p, NODE_INDEX), node);
            node->right = parse_bracketed(p);
            parser_expect(p, "]");
        } else if (is_at_step(p)) {
            node = parse_assignment(p, node);
            node->gives_old = true;
        } else {
            return node;
        }
    }
}

/* NULL, having taken nothing, if there is none. */
static struct node *parse_cast(struct parser *p)
{
    if (!parser_is_at(p, "("))
        return NULL;
    struct lexer before = p->lexer;
    struct node *cast = node_take(p, NODE_CAST);
    cast->right = parse_type(p);
    if (cast->right && parser_accept(p, ")"))
        return cast;
    p->lexer = before;
    return NULL;
}

struct node *parse_unary(struct parser *p)
{
    parser_check_depth(p, ++p->depth);
    enum node_operator op = operator_at_hand(p, unary_operators)->op;
    struct node *node = parse_cast(p);
    if (node) {
        with_left(p, node, parse_unary(p));
    } else if (op != OPERATOR_NONE) {
        node = node_take(p, NODE_UNARY);
        node->op = op;
        with_left(p, node, parse_unary(p));
    } else if (parser_is_at(p, "comptime") && !parser_is_before(p, "[")) {
        node = node_take(p, NODE_COMPTIME);
        with_left(p, node, parse_unary(p));
    } else if (is_at_step(p)) {
        node = node_take(p, NODE_ASSIGN);
        complete_assignment(p, node, parse_primary(p));
    } else {
        node = parse_postfix(p);
    }
    p->depth--;
    return node;
}

/* The Lua for any other operator may be a call or need brackets, and so nests. */
static bool stays_flat(enum node_operator op)
{
    switch (op) {
    case OPERATOR_ADD:
    case OPERATOR_SUBTRACT:
    case OPERATOR_MULTIPLY:
    case OPERATOR_BIT_AND:
    case OPERATOR_BIT_OR:
    case OPERATOR_BIT_XOR:
    case OPERATOR_AND:
    case OPERATOR_OR:
        return true;
    default:
        return false;
    }
}

static struct node *parse_binary(struct parser *p, int weakest)
{
    struct node *node = parse_unary(p);
    int chain_power = 0;
    for (;;) {
        const struct operator_symbol *found = operator_at_hand(p, binary_operators);
        if (found->power < weakest)
            return node;
        if (found->op == OPERATOR_DIVIDE && p->in_predicate && lexer_at_predicate_end(p))
            return node;
        if (found->power != chain_power) {
            node = with_left(p, node_here(p, NODE_CHAIN), node);
            node->op = found->op;
            chain_power = found->power;
        } else if (!stays_flat(found->op)) {
            parser_check_depth(p, ++node->height);
        }
        struct node *operation = node_take(p, NODE_OPERATION);
        operation->op = found->op;
        operation->right = parse_binary(p, found->power + 1);
        node->where = operation->where;
        vec_push(p->arena, &node->items, operation);
    }
}

/* At the `?`. Takes the `:` too. */
static struct node *parse_arm(struct parser *p, struct node *condition)
{
    struct node *arm = node_take(p, NODE_CHOICE);
    arm->condition = condition;
    arm->left = parse_bracketed(p);
    parser_expect(p, ":");
    return arm;
}

static struct node *mention_first(struct parser *p, const struct node *choice)
{
    return node_copy(p, (struct node){ NODE_VARIABLE, choice->where, "first",
                                       p->syntax->variable_mentions++, .scope = choice->scope });
}

/* At the `?` of `a ?: b`, which is `{ let $first = a; $first ? $first : b }`. */
static struct node *parse_first_true(struct parser *p, struct node *first)
{
    struct node *choice = node_take(p, NODE_CHOICE);
    parser_expect(p, ":");
    choice->scope = ++p->scopes;
    choice->condition = mention_first(p, choice);
    choice->left = mention_first(p, choice);
    parser_check_depth(p, p->depth += 2);
    choice->right = parse_expression(p);
    p->depth -= 2;
    struct node *block = block_of(
        p, node_copy(p, (struct node){ NODE_LET, choice->where, .left = mention_first(p, choice),
                                       .right = first }));
    vec_push(p->arena, &block->items, choice);
    block->ends_in_value = true;
    return block;
}

struct node *parse_expression(struct parser *p)
{
    struct node *condition = parse_binary(p, 1);
    if (!parser_is_at(p, "?"))
        return condition;
    if (parser_is_before(p, ":"))
        return parse_first_true(p, condition);
    parser_check_depth(p, ++p->depth);
    struct node *node = parse_arm(p, condition);
    node->right = parse_binary(p, 1);
    while (parser_is_at(p, "?")) {
        if (parser_is_before(p, ":")) {
            node->right = parse_first_true(p, node->right);
            break;
        }
        struct node *arm = parse_arm(p, node->right);
        vec_push(p->arena, &node->items, arm);
        node->right = parse_binary(p, 1);
    }
    p->depth--;
    return node;
}
