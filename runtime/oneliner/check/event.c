/* The words that stand for a value: the event's fields and arguments, and C's constants. A plain
 * field needs only its row in builtins.def. */
#include "plugin/format/format.h"
#include "runtime/model/probe_type.h"
#include "runtime/oneliner/check/checker.h"

static const struct expr *read_field_as(struct checker *c, const struct builtin *row,
                                        const char *name, struct type type)
{
    assert(row->kind == BUILTIN_FIELD);
    if (row->is_in_hooks)
        c->clause->needs.reads_event = true;
    else
        c->clause->needs.kernel = true;
    if (row->is_volatile)
        c->volatile_reads++;
    capture_event_field(c, name);
    return expr_new(c, (struct expr){ EXPR_EVENT, type, .text = name });
}

const struct expr *read_event_field(struct checker *c, enum builtin_id field)
{
    const struct builtin *row = &builtins[field];
    return read_field_as(c, row, row->name, result_type(c, row));
}

/* The clause's probe specs, with commas. */
static const char *spec_list(struct checker *c)
{
    struct text list = { .arena = c->arena };
    vec_each (spec, &c->clause->typed->specs)
        text_printf(&list, "%s%s", list.length ? ", " : "", *spec);
    return list.bytes;
}

/* Finding a clause's attach points is slow, so it waits for the first name that is looked up. */
struct clause_scope {
    struct type_scope scope;
    const struct oneliner_request *request;
    const char *specs;
    struct location where;
    bool has_point;
    struct attach_point point;
};

/* NULL if the probe is wrong, which is left for the compiler to find. */
static struct type_scope *scope_of_point(struct type_scope *scope)
{
    struct clause_scope *own = (struct clause_scope *)scope;
    struct kl_error ignored;
    if (!own->has_point)
        own->request->describe_probe(own->request->context, own->specs, NEED_PROGRAM_TYPES,
                                     own->where, &own->point, &ignored);
    own->has_point = true;
    return own->point.scope;
}

static int find_type(struct type_scope *scope, const char *name, const struct ctype **type,
                     struct kl_error *error)
{
    scope = scope_of_point(scope);
    *type = NULL;
    return scope ? scope->find_type(scope, name, type, error) : 0;
}

static bool find_constant(struct type_scope *scope, const char *name, int64_t *value)
{
    scope = scope_of_point(scope);
    return scope && scope->find_constant(scope, name, value);
}

static int find_symbol(struct type_scope *own, const char *name, struct program_symbol *symbol,
                       struct kl_error *error)
{
    struct type_scope *scope = scope_of_point(own);
    *symbol = (struct program_symbol){ 0 };
    return scope ? scope->find_symbol(scope, name, symbol, error) : 0;
}

void give_program_scope(struct checker *c)
{
    const struct probe_type *type = probe_type_of_spec(c->clause->typed->specs.items[0]);
    if (!type || !type->is_in_user_space)
        return;
    struct clause_scope *own = arena_new(c->arena, struct clause_scope);
    own->scope = (struct type_scope){ .find_type = find_type,
                                      .find_constant = find_constant,
                                      .find_symbol = find_symbol };
    own->request = c->request;
    own->specs = spec_list(c);
    own->where = c->clause->syntax->where;
    c->clause->typed->scope = &own->scope;
}

static int argument_fit(struct checker *c, int argument)
{
    const struct oneliner_request *request = c->request;
    struct clause_facts *clause = c->clause;
    size_t index = (size_t)argument - (size_t)RETURN_VALUE;
    if (index >= ARRAY_LENGTH(clause->fits))
        return FIT_GUESS;
    uint64_t bit = UINT64_C(1) << index;
    if (!(clause->fitted_arguments & bit)) {
        clause->fitted_arguments |= bit;
        clause->fits[index] =
            (uint8_t)request->argument_fit(request->context, spec_list(c), argument);
    }
    return clause->fits[index];
}

/* An argument is signed unless its type says otherwise, so that `retval < 0` finds errors. */
static struct type argument_type(struct checker *c, int argument)
{
    int fit = argument_fit(c, argument);
    if (fit == fit_of(8, false))
        return UNSIGNED_TYPE;
    struct type type = SIGNED_TYPE;
    type.may_be_untyped = fit == FIT_GUESS;
    type.is_nonnegative = fit != FIT_GUESS && !(fit & FIT_SIGNED);
    return type;
}

const struct expr *with_stack_mode(struct checker *c, const struct expr *stack, const char *mode)
{
    if (!mode || format_stack_mode(mode) == KL_STACK_NAMES)
        return stack;
    return expr_call(c, BUILTIN_stack_mode, STACK_TYPE, stack, expr_string(c, mode));
}

const struct expr *read_register(struct checker *c, const char *name, const struct node *node)
{
    need_kernel(c, node);
    return expr_new(c, (struct expr){ EXPR_REGISTER, UNSIGNED_TYPE, .text = name });
}

static unsigned width_in_ply(enum builtin_id field)
{
    static const unsigned char widths[BUILTIN_COUNT] = {
        [EVENT_pid] = 5, [EVENT_tid] = 5, [EVENT_uid] = 4, [EVENT_gid] = 4, [EVENT_cpu] = 2
    };
    return widths[field];
}

static const struct expr *check_field(struct checker *c, const struct builtin *row,
                                      const struct node *node)
{
    const char *name = node->text;
    if (row->id == EVENT_arg)
        return read_field_as(c, row, name, argument_type(c, builtin_number(row, name)));
    if (row->id == EVENT_retval)
        return read_field_as(c, row, row->name, argument_type(c, RETURN_VALUE));
    if (row->id == EVENT_probe && is_as_bpftrace(c) && c->clause->typed->hooks.count == 1 &&
        c->clause->typed->hooks.items[0].trigger != AT_INTERVALS)
        return expr_string(c,
                           c->clause->typed->hooks.items[0].trigger == AT_BEGIN ? "begin" : "end");
    if (row->id == EVENT_args) {
        struct type all = { TYPE_LABEL, .maker = builtins[BUILTIN_deref].name };
        need_memory(c, node);
        return expr_call(c, BUILTIN_deref, all, read_field_as(c, row, row->name, all), NULL);
    }
    if (row->result == RESULT_RECORD)
        check_fail(c, node->where, arena_printf(c->arena, "write %s->NAME", name),
                   "`%s` needs a field", name);
    /* A pointer cannot be sent to a stream's function. */
    if (row->result == RESULT_POINTER)
        need_kernel(c, node);
    struct type type = result_type(c, row);
    type.is_wall_time = row->id == EVENT_nsecs && same_string(name, "walltime");
    type.is_time = is_as_ply(c) && same_string(name, "time");
    type.width = is_as_ply(c) ? width_in_ply(row->id) : 0;
    const struct expr *field = read_field_as(c, row, row->is_numbered ? name : row->name, type);
    if (row->result == RESULT_STACK)
        return with_stack_mode(c, field, c->program->settings.stack_mode);
    return field;
}

static const struct expr *check_global(struct checker *c, const struct builtin *row,
                                       const struct node *node)
{
    if (row->id == BUILTIN_has_cpid)
        return expr_flag(c, c->request->has_command);
    if (row->id == BUILTIN_cpid && !c->request->has_command && is_as_bpftrace(c))
        return expr_number(c, 0);
    if (row->id == BUILTIN_cpid && !c->request->has_command)
        check_fail(c, node->where, "give one with -c or after --",
                   "`cpid` is the pid of a command, and there is none");
    return expr_new(c, (struct expr){ EXPR_GLOBAL, result_type(c, row), .text = row->name });
}

static const char *nearest_value_name(const char *name)
{
    struct suggestion nearest = { .wanted = name };
    builtins_each (row)
        if (row->kind == BUILTIN_FIELD || row->kind == BUILTIN_VARIABLE)
            offer_builtin(&nearest, row);
    suggestion_offer(&nearest, "true");
    suggestion_offer(&nearest, "false");
    return nearest.best;
}

static bool is_stack_argument(const char *name)
{
    return *name == 's' && builtin_number(&builtins[EVENT_arg], name + 1) >= 0;
}

/* The error holds what the search for a constant found. */
static _Noreturn void refuse_name(struct checker *c, const struct node *node)
{
    const char *name = node->text;
    if (same_string(name, "ctx") || is_stack_argument(name))
        check_fail(c, node->where, "use `args`, or read the stack at reg(\"sp\")",
                   "`%s` is not supported", name);
    if (c->request->is_reducer(c->request->context, name))
        check_fail(c, node->where, arena_printf(c->arena, "write %s()", name),
                   "the reducer `%s` must be called", name);
    const char *nearest = nearest_value_name(name);
    bool is_upper_case = name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")] == '\0';
    if (!nearest && is_upper_case)
        check_pass_on(c, node->where);
    check_fail(
        c, node->where,
        did_you_mean(c, nearest,
                     "maps start with @ and variables with $, and strings take double quotes"),
        "there is no builtin `%s`", name);
}

static const struct expr *check_constant(struct checker *c, const struct node *node)
{
    int64_t value;
    bool is_programs = ctype_program_constant(c->request->types, node->text, &value);
    if (!is_programs && !lookup_constant(c, node->text, &value))
        refuse_name(c, node);
    struct expr constant = number_literal((uint64_t)value);
    if (value < 0)
        constant.type = SIGNED_TYPE;
    constant.type.enumeration = is_programs ? NULL : ctype_enum_of(c->request->types, node->text);
    if (!is_programs && !same_string(node->text, "NULL")) {
        constant.kind = EXPR_C_CONSTANT;
        constant.text = node->text;
    }
    return expr_new(c, constant);
}

const struct expr *check_name(struct checker *c, const struct node *node)
{
    const struct builtin *row = lookup_value(c, node->text);
    if (row && row->kind == BUILTIN_FIELD)
        return check_field(c, row, node);
    if (row)
        return check_global(c, row, node);
    if (is_boolean_word(node->text))
        return expr_flag(c, same_string(node->text, "true"));
    return check_constant(c, node);
}

static const struct attach_point *point_with_record(struct checker *c, const struct node *node)
{
    const struct oneliner_request *request = c->request;
    struct clause_facts *clause = c->clause;
    need_kernel(c, node);
    if (!clause->point.record &&
        request->describe_probe(request->context, spec_list(c), NEED_RECORD, clause->syntax->where,
                                &clause->point, c->error))
        check_pass_on(c, node->where);
    return &clause->point;
}

/* NULL if the type is not known. */
static const struct ctype *field_ctype(struct checker *c, const struct field *field)
{
    struct kernel_types *types = c->request->types;
    struct kl_error ignored;
    if (field->btf)
        return ctype_from_btf(types, field->btf, field->type_id);
    const struct ctype *type = ctype_parse(types, field->type, &ignored);
    return type && starts_with(type->spelling, "enum ") ? ctype_resolve(types, type, &ignored)
                                                        : type;
}

static const struct ctype *field_target(struct checker *c, const struct field *field)
{
    const struct ctype *type = field_ctype(c, field);
    return type && type->kind == CTYPE_POINTER ? type->target : NULL;
}

static struct type field_type(struct checker *c, const struct field *field)
{
    unsigned size = field->place == FIELD_IN_PLACE ? (unsigned)field_size(field) : 0;
    switch (field->kind) {
    case FIELD_POINTER:
        return pointer_type(field_target(c, field), field->is_user_pointer);
    case FIELD_STRING:
        return (struct type){ TYPE_STRING, .size = size };
    case FIELD_ARRAY:
        return (struct type){ TYPE_OBJECT, size, .array = field };
    case FIELD_STRUCT:
        return (struct type){ TYPE_OBJECT, field->size,
                              .target =
                                  ctype_from_btf(c->request->types, field->btf, field->type_id) };
    default: {
        struct type type = integer_type(field->width, field->is_signed);
        const struct ctype *own = is_as_bpftrace(c) ? field_ctype(c, field) : NULL;
        type.enumeration =
            own && starts_with(own->spelling, "enum ") && own->kind == CTYPE_INTEGER ? own : NULL;
        return type;
    }
    }
}

static const struct expr *read_typed_field(struct checker *c, enum expr_kind kind, const char *name,
                                           const struct field *field)
{
    struct type type = field_type(c, field);
    bool is_parameter = field->position > 0;
    if (!type_is_number(type) || (type.kind == TYPE_INTEGER && is_parameter))
        c->volatile_reads++;
    return expr_new(c, (struct expr){ kind, type, .text = name, .has_c_type = true });
}

/* The Lua is the same for all matches of the probe, so one type must hold the values of each. */
static bool join_matches(struct type *joined, struct type other)
{
    if (joined->kind != other.kind)
        return false;
    if (other.kind == TYPE_INTEGER) {
        if (joined->size != other.size || joined->is_unsigned != other.is_unsigned) {
            bool is_wide = type_is_wide_unsigned(*joined) || type_is_wide_unsigned(other);
            *joined = integer_type(8, !is_wide || !joined->is_unsigned || !other.is_unsigned);
        }
        return true;
    }
    if (ctype_same(joined->target, other.target))
        return true;
    joined->target = NULL;
    joined->has_many_targets = true;
    return other.kind == TYPE_POINTER;
}

/* Of a program's argument, or without a name of its result. NULL if a match has no result. */
static const struct expr *read_variable(struct checker *c, const char *name,
                                        const struct node *node)
{
    const struct attach_point *point = &c->clause->point;
    struct type joined = { 0 };
    for (size_t i = 0; i < point->member_count; i++) {
        const struct attach_point *match = &point->members[i];
        const struct field *field =
            name ? record_field(match->record, match->name, name, node->where, c->error)
                 : match->record->result;
        if (!field && name)
            check_pass_on(c, node->where);
        if (!field)
            return NULL;
        if (field->ctype->kind == CTYPE_OPAQUE)
            check_fail(c, node->where,
                       "integers, pointers, and the structs and arrays that hold them can be read",
                       "a handler cannot read `%s`", field->declaration);
        struct type type = type_of_value(c, field->ctype, match->type->is_in_user_space, node);
        if (i == 0)
            joined = type;
        else if (!join_matches(&joined, type))
            check_fail(c, node->where, "give each type a probe of its own",
                       "`%s` has one type in %s, and another in %s", field->name, point->name,
                       match->name);
    }
    need_memory(c, node);
    struct expr read = { name ? EXPR_ARGUMENT : EXPR_EVENT, joined,
                         .text = name ? name : builtins[EVENT_ret].name, .has_c_type = true };
    c->volatile_reads++;
    return with_text_read(c, expr_new(c, read));
}

/* Whether DWARF describes all matches of the clause's probe. */
static bool has_dwarf(struct checker *c)
{
    struct kl_error ignored;
    struct clause_facts *clause = c->clause;
    if (!clause->point.record)
        c->request->describe_probe(c->request->context, spec_list(c), NEED_RECORD,
                                   clause->syntax->where, &clause->point, &ignored);
    return clause->point.record;
}

static bool names_field(const struct checker *c, const struct node *node, enum builtin_id field)
{
    return node->kind == NODE_NAME && lookup_value(c, node->text) == &builtins[field];
}

const struct expr *check_typed_result(struct checker *c, const struct node *node)
{
    if (!names_field(c, node, EVENT_retval))
        return NULL;
    if (c->clause->typed->scope)
        return has_dwarf(c) ? read_variable(c, NULL, node) : NULL;
    const struct field *result = point_with_record(c, node)->record->result;
    return result ? read_typed_field(c, EXPR_EVENT, builtins[EVENT_ret].name, result) : NULL;
}

const struct expr *check_sequence_result(struct checker *c, const struct node *node)
{
    if (!names_field(c, node, EVENT_retval) || !c->clause->typed->scope || !has_dwarf(c))
        return NULL;
    const struct field *result = c->clause->point.record->result;
    return result && result->ctype->sequence != SEQUENCE_NONE ? read_variable(c, NULL, node) : NULL;
}

/* bpftrace's name for an iterator's arguments. */
static bool is_context_of_iterator(const struct checker *c, const struct node *node)
{
    return node->kind == NODE_NAME && same_string(node->text, "ctx") &&
           probe_type_of_spec(c->clause->typed->specs.items[0]) == &probe_types[PROBE_ITER];
}

const struct expr *check_record_field(struct checker *c, const struct node *node)
{
    if (names_field(c, node->left, EVENT_regs))
        return read_register(c, node->text, node);
    if (!names_field(c, node->left, EVENT_args) && !is_context_of_iterator(c, node->left))
        return NULL;
    const struct attach_point *point = point_with_record(c, node->left);
    if (point->record->is_from_dwarf)
        return read_variable(c, node->text, node);
    /* The kernel writes its own data over a record's first fields. */
    if (same_string(node->text, "common_pid"))
        return read_event_field(c, EVENT_tid);
    if (same_string(node->text, "common_type"))
        return expr_number(c, point->record->id);
    const struct field *field =
        record_field(point->record, point->name, node->text, node->where, c->error);
    if (!field)
        check_pass_on(c, node->where);
    return read_typed_field(c, EXPR_ARGUMENT, field->name, field);
}
