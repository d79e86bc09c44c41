/* pprof's profile.proto, in gzip. Each map is a sample type. The parts of a key that are no stacks
 * are labels, and where it has no stack they are also its frames. */
#include "plugin/format/protobuf.h"
#include "plugin/format/writer.h"
#include "runtime/base/compress.h"

#include <math.h>

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_COMMENT,
    PROFILE_DEFAULT_TYPE
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_STRING };
enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_OFFSET,
    MAPPING_FILE,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINED
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };

/* What the addresses of a mapping's locations are. A program lies somewhere else in each process,
 * so its run-time addresses are of no use. */
enum address_kind { AT_RUN_TIME, AS_LINKED, FILE_OFFSETS };

struct mapping {
    uint64_t file, build_id, start, limit;
    enum address_kind kind;
    bool has_lines, lacks_names;
};

struct profile {
    struct writer *w;
    struct text whole;
    struct text outer, inner, sample, list; /* messages that are under way */
    struct table strings, functions, locations, mapping_ids;
    VEC(struct mapping) mappings;
};

/* From 1, in the order of first use. */
static uint64_t id_of(struct table *table, const void *key, size_t size, bool *is_new)
{
    void **slot = table_slot(table, key, size);
    *is_new = !*slot;
    if (*is_new)
        *slot = arena_copy(table->arena, &(uint64_t){ table->count }, sizeof(uint64_t));
    return *(uint64_t *)*slot;
}

static uint64_t string_id(struct profile *p, const char *string)
{
    bool is_new = false;
    uint64_t id = *string ? id_of(&p->strings, string, strlen(string), &is_new) : 0;
    if (is_new)
        proto_bytes(&p->whole, PROFILE_STRING, string, strlen(string));
    return id;
}

static uint64_t name_id(struct profile *p, const char *name)
{
    return name ? string_id(p, writer_name(p->w, name)) : 0;
}

static uint64_t function_id(struct profile *p, uint64_t name, uint64_t file)
{
    bool is_new;
    uint64_t id = id_of(&p->functions, (uint64_t[]){ name, file }, 2 * sizeof id, &is_new);
    if (is_new) {
        proto_number(&p->inner, FUNCTION_ID, id);
        proto_number(&p->inner, FUNCTION_NAME, name);
        proto_number(&p->inner, FUNCTION_FILE, file);
        proto_move(&p->whole, PROFILE_FUNCTION, &p->inner);
    }
    return id;
}

/* A mapping spans the addresses that were seen in it. */
static uint64_t mapping_id(struct profile *p, const struct kl_frame *frame, bool is_in_user_space,
                           enum address_kind kind, uint64_t address)
{
    const char *file = frame->module;
    if (!file)
        file = is_in_user_space ? "[unknown]" : "[kernel.kallsyms]";
    const uint64_t key[] = { name_id(p, file), name_id(p, frame->build_id), kind };
    bool is_new;
    uint64_t id = id_of(&p->mapping_ids, key, sizeof key, &is_new);
    if (is_new)
        vec_push(&p->w->arena, &p->mappings,
                 (struct mapping){ key[0], key[1], .start = address, .kind = kind });
    struct mapping *mapping = &p->mappings.items[id - 1];
    mapping->start = address < mapping->start ? address : mapping->start;
    mapping->limit = address >= mapping->limit ? address + 1 : mapping->limit;
    mapping->has_lines |= frame->file != NULL;
    mapping->lacks_names |= !frame->symbol && kind != AT_RUN_TIME && *file == '/';
    return id;
}

/* pprof looks an address up as it is, so a caller's must lie within its call. */
static void add_address(struct profile *p, const struct kl_stack *stack, size_t index)
{
    const struct kl_frame *frame = &stack->frames[index];
    enum address_kind kind = AT_RUN_TIME;
    uint64_t address = frame->addr;
    struct kl_value linked;
    if (stack->in_user_space && kl_frame_fact(stack, index, "file_addr", &linked)) {
        kind = AS_LINKED;
        address = (uint64_t)linked.integer;
    } else if (stack->in_user_space && frame->module && !frame->symbol) {
        kind = FILE_OFFSETS;
        address = frame->offset;
    }
    if (kind != AT_RUN_TIME && frame->follows_call)
        address--;
    proto_number(&p->outer, LOCATION_MAPPING,
                 mapping_id(p, frame, stack->in_user_space, kind, address));
    proto_number(&p->outer, LOCATION_ADDRESS, address);
}

static void add_line(struct profile *p, uint64_t function, uint64_t line)
{
    proto_number(&p->inner, LINE_FUNCTION, function);
    proto_number(&p->inner, LINE_NUMBER, line);
    proto_move(&p->outer, LOCATION_LINE, &p->inner);
}

/* All but its id is in `outer`, and that is its identity. */
static void add_location(struct profile *p)
{
    bool is_new;
    uint64_t id = id_of(&p->locations, text_string(&p->outer), p->outer.length, &is_new);
    proto_number(&p->outer, LOCATION_ID, id);
    if (is_new)
        proto_move(&p->whole, PROFILE_LOCATION, &p->outer);
    p->outer.length = 0;
    proto_varint(&p->list, id);
}

static void add_word_as_frame(struct profile *p, const char *word)
{
    add_line(p, function_id(p, string_id(p, *word ? word : "<empty>"), 0), 0);
    add_location(p);
}

/* A location is one address, with the functions that are inlined there. */
static void add_stack(struct profile *p, const struct kl_stack *stack)
{
    for (const struct kl_frame *frame = stack->frames; frame < stack->frames + stack->depth;
         frame++) {
        size_t index = (size_t)(frame - stack->frames);
        uint64_t name = string_id(p, writer_frame_name(p->w, stack, index));
        add_line(p, function_id(p, name, name_id(p, frame->file)), frame->file ? frame->line : 0);
        if (frame->is_inlined && frame + 1 < stack->frames + stack->depth)
            continue;
        add_address(p, stack, index);
        add_location(p);
    }
    const char *note = writer_stack_note(p->w, stack);
    if (note)
        add_word_as_frame(p, note);
}

static void add_key(struct profile *p, const struct kl_table *table, const struct kl_row *row)
{
    const struct kl_stack *stacks[KL_MOST_KEY_PARTS];
    size_t count = writer_key_stacks(table, row, stacks);
    for (size_t i = count; i--;)
        add_stack(p, stacks[i]);
    for (size_t i = table->key_length; i--;) {
        if (row->key[i].kind == KL_VALUE_STACK)
            continue;
        uint64_t text = string_id(p, writer_value(p->w, &row->key[i]));
        if (!count)
            add_word_as_frame(p, writer_value(p->w, &row->key[i]));
        proto_number(&p->outer, LABEL_KEY, string_id(p, table->labels[i]));
        proto_number(&p->outer, LABEL_STRING, text);
        proto_move(&p->sample, SAMPLE_LABEL, &p->outer);
    }
    if (!p->list.length)
        add_word_as_frame(p, arena_printf(&p->w->arena, "@%s", writer_name(p->w, table->name)));
    proto_move(&p->sample, SAMPLE_LOCATIONS, &p->list);
}

static void add_table(struct profile *p, const struct kl_table *table)
{
    const struct kl_document *document = p->w->document;
    size_t left_out = 0;
    for (const struct kl_row *row = table->rows; row < table->rows + table->row_count; row++) {
        long double weight;
        if (!writer_number_of(&row->weight, &weight) || weight <= -0x1p63L || weight >= 0x1p63L) {
            left_out++;
            continue;
        }
        add_key(p, table, row);
        for (size_t i = 0; i < document->table_count; i++)
            proto_varint(&p->list, &document->tables[i] == table ? (uint64_t)llroundl(weight) : 0);
        proto_move(&p->sample, SAMPLE_VALUES, &p->list);
        proto_move(&p->whole, PROFILE_SAMPLE, &p->sample);
    }
    writer_leave_out(p->w, table, left_out, "whose weight is too large or no number");
}

static void add_mappings(struct profile *p)
{
    /* pprof complains of a profile without one. */
    if (!p->mappings.count)
        mapping_id(p, &(struct kl_frame){ 0 }, false, AT_RUN_TIME, 0);
    for (size_t i = 0; i < p->mappings.count; i++) {
        const struct mapping *mapping = &p->mappings.items[i];
        proto_number(&p->outer, MAPPING_ID, i + 1);
        /* pprof takes the addresses of a mapping that spans all memory for the linker's. Only so
         * can it use a debug file, which does not say where the program had its segments. */
        proto_number(&p->outer, MAPPING_START, mapping->kind == AS_LINKED ? 0 : mapping->start);
        proto_number(&p->outer, MAPPING_LIMIT,
                     mapping->kind == AS_LINKED ? UINT64_MAX : mapping->limit);
        proto_number(&p->outer, MAPPING_OFFSET, mapping->kind == FILE_OFFSETS ? mapping->start : 0);
        proto_number(&p->outer, MAPPING_FILE, mapping->file);
        proto_number(&p->outer, MAPPING_BUILD_ID, mapping->build_id);
        /* With any of these set, pprof does not look for the file to name its addresses. */
        if (mapping->lacks_names) {
            proto_move(&p->whole, PROFILE_MAPPING, &p->outer);
            continue;
        }
        proto_number(&p->outer, MAPPING_HAS_FUNCTIONS, true);
        proto_number(&p->outer, MAPPING_HAS_FILES, mapping->has_lines);
        proto_number(&p->outer, MAPPING_HAS_LINES, mapping->has_lines);
        proto_number(&p->outer, MAPPING_HAS_INLINED, mapping->has_lines);
        proto_move(&p->whole, PROFILE_MAPPING, &p->outer);
    }
}

static uint64_t add_type(struct profile *p, const char *map)
{
    uint64_t name = name_id(p, *map ? map : "samples");
    proto_number(&p->outer, TYPE_NAME, name);
    proto_number(&p->outer, TYPE_UNIT, string_id(p, writer_unit_of(map)));
    proto_move(&p->whole, PROFILE_SAMPLE_TYPE, &p->outer);
    return name;
}

static void write_profile(struct writer *w)
{
    const struct kl_document *document = w->document;
    const struct text text = { .arena = &w->arena };
    const struct table table = { .arena = &w->arena };
    struct profile p = {
        w, text, text, text, text, text, table, table, table, .mapping_ids = table
    };
    proto_bytes(&p.whole, PROFILE_STRING, "", 0);
    proto_number(&p.whole, PROFILE_DEFAULT_TYPE,
                 add_type(&p, document->table_count ? document->tables[0].name : ""));
    for (size_t i = 1; i < document->table_count; i++)
        add_type(&p, document->tables[i].name);
    for (size_t i = 0; i < document->table_count; i++)
        add_table(&p, &document->tables[i]);
    add_mappings(&p);
    proto_number(&p.whole, PROFILE_DURATION, document->duration_ns);
    proto_number(&p.whole, PROFILE_TIME, w->whole->run.date_ns);
    if (w->whole->run.period_ns) {
        proto_number(&p.outer, TYPE_NAME, string_id(&p, "cpu"));
        proto_number(&p.outer, TYPE_UNIT, string_id(&p, "nanoseconds"));
        proto_move(&p.whole, PROFILE_PERIOD_TYPE, &p.outer);
        proto_number(&p.whole, PROFILE_PERIOD, w->whole->run.period_ns);
    }
    proto_number(&p.whole, PROFILE_COMMENT, name_id(&p, document->title));
    if (compress_gzip(w->out, p.whole.bytes, p.whole.length))
        arena_exhausted(&w->arena);
}

static int write_document(FILE *out, const struct kl_document *document)
{
    return writer_run(out, document, write_profile);
}

const struct kl_format format_pprof = { "pprof", ".pb.gz", .write_document = write_document,
                                        .is_binary = true };
