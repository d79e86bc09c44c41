/* Strings at run time. Each is padded with zeros and never changes, so it compares and hashes as
 * whole words. */
#include "runtime/compiler/eval/strings.h"
#include "runtime/compiler/eval/buffers.h"
#include "runtime/compiler/eval/errors.h"
#include "runtime/compiler/eval/traps.h"

#include <assert.h>

struct value string_value(struct eval *ev, int buffer, unsigned size)
{
    return (struct value){ .kind = V_STRING,
                           .may = MAY_PAYLOAD,
                           .buffer = buffer,
                           .repr = repr_string(eval_reprs(ev), size) };
}

/* What buf(), macaddr() or ntop() gives. */
static bool is_bytes(struct value text)
{
    return text.kind == V_STRING && text.repr->kind == REPR_BYTES;
}

static bool have_same_style(struct value x, struct value y)
{
    if (is_bytes(x) && is_bytes(y))
        return x.repr->style == y.repr->style && x.repr->ctype == y.repr->ctype;
    return !is_bytes(x) && !is_bytes(y);
}

unsigned string_size(struct value text)
{
    return text.kind == V_STRING ? text.repr->size
                                 : (unsigned)round_up(text.constant->length + 1, 8);
}

static struct ir_inst *string_word(struct eval *ev, struct state *s, struct value text,
                                   unsigned offset)
{
    int64_t word = 0;
    if (!value_is_text(text) || offset >= string_size(text))
        return build_const(&ev->b, 0);
    if (text.kind == V_STRING)
        return build_load(at(ev, s), buffer_pointer(ev, s, text.buffer), (int)offset, 8);
    size_t left = text.constant->length - offset;
    memcpy(&word, text.constant->string + offset, left < sizeof word ? left : sizeof word);
    return build_const(&ev->b, word);
}

static bool holds_nul(struct value v)
{
    return value_is_lua(v, LUA_TSTRING) && strlen(v.constant->string) != v.constant->length;
}

void string_write(struct eval *ev, struct state *s, struct ir_inst *to, int offset, unsigned size,
                  struct value v)
{
    assert(size % REPR_WORD == 0);
    if (holds_nul(v))
        eval_fail(ev, "end the string before it",
                  "a handler cannot keep a string that holds a zero byte");
    for (unsigned done = 0; done < size; done += 8) {
        struct ir_inst *word = string_word(ev, s, v, done);
        build_write(at(ev, s), IR_STORE, to, offset + (int)done, 8, word);
    }
}

void string_require(struct eval *ev, struct state *s, struct value *v, const char *action)
{
    if (!value_is_text(*v) || value_is_copy(*v))
        eval_misuse(ev, action, *v);
    if (is_bytes(*v))
        eval_fail(ev, "it can only be stored, sent or tested for equality",
                  "cannot %s what buf() or ntop() gives", action);
    eval_require(ev, s, v, action);
}

struct words {
    struct value text;
    struct ir_inst *ends; /* the top bit of each zero byte in the word before */
};

/* The only byte after a terminator that is not zero is the mark of a cut, which this leaves out. */
static struct ir_inst *next_word(struct eval *ev, struct state *s, struct words *words,
                                 unsigned offset)
{
    const int64_t low_bits = 0x7f7f7f7f7f7f7f7f;
    struct ir_inst *word = string_word(ev, s, words->text, offset);
    struct builder *b = at(ev, s);
    if (words->text.kind != V_STRING || is_bytes(words->text))
        return word;
    struct ir_inst *carried =
        build_op_imm(b, IR_ADD, build_op_imm(b, IR_AND, word, low_bits), low_bits);
    struct ir_inst *ends = build_op_imm(
        b, IR_XOR, build_op_imm(b, IR_OR, build_op(b, IR_OR, carried, word), low_bits), -1);
    struct ir_inst *marks =
        IS_BIG_ENDIAN ? build_op_imm(b, IR_SHR, ends, 15) : build_op_imm(b, IR_SHL, ends, 1);
    if (words->ends)
        marks = build_op(b, IR_OR, marks,
                         IS_BIG_ENDIAN
                             ? build_op_imm(b, IR_SHR, build_op_imm(b, IR_SHL, words->ends, 56), 7)
                             : build_op_imm(b, IR_SHR, words->ends, 63));
    words->ends = ends;
    return build_op(b, IR_AND, word, build_op_imm(b, IR_XOR, marks, -1));
}

/* The bytes of a word that lie within a constant and its terminator. */
static int64_t within_constant(const struct constant *constant, unsigned offset)
{
    int64_t mask = 0;
    size_t left = constant->length + 1 - offset;
    memset(&mask, 0xff, left < sizeof mask ? left : sizeof mask);
    return mask;
}

/* Each ends within its own size, so the shorter size decides. */
struct ir_inst *string_difference(struct eval *ev, struct state *s, struct value x, struct value y)
{
    if (x.kind == V_CONST && y.kind != V_CONST)
        return string_difference(ev, s, y, x);
    struct builder *b = at(ev, s);
    struct words left = { x, NULL }, right = { y, NULL };
    bool always_differ = holds_nul(y) || !have_same_style(x, y);
    struct ir_inst *difference = build_const(b, always_differ ? 1 : 0);
    for (unsigned done = 0; done < string_size(x) && done < string_size(y); done += 8) {
        struct ir_inst *word = y.kind == V_CONST
                                   ? build_op_imm(b, IR_AND, string_word(ev, s, x, done),
                                                  within_constant(y.constant, done))
                                   : next_word(ev, s, &left, done);
        difference = build_op(b, IR_OR, difference,
                              build_op(b, IR_XOR, word, next_word(ev, s, &right, done)));
    }
    return difference;
}

struct ir_inst *string_stored_difference(struct eval *ev, struct state *s, struct value x,
                                         struct value y)
{
    struct builder *b = at(ev, s);
    struct ir_inst *difference = build_const(b, 0);
    for (unsigned done = 0; done < string_size(x) || done < string_size(y); done += 8) {
        struct ir_inst *left = string_word(ev, s, x, done), *right = string_word(ev, s, y, done);
        difference = build_op(b, IR_OR, difference, build_op(b, IR_XOR, left, right));
    }
    return difference;
}

static struct ir_inst *first_byte_highest(struct builder *b, struct ir_inst *word)
{
    static const int64_t masks[] = { 0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0x00000000ffffffff };
    for (int i = 0; i < 3 && !IS_BIG_ENDIAN; i++) {
        struct ir_inst *raised =
            build_op_imm(b, IR_SHL, build_op_imm(b, IR_AND, word, masks[i]), 8 << i);
        word = build_op(b, IR_OR, raised,
                        build_op_imm(b, IR_AND, build_op_imm(b, IR_SHR, word, 8 << i), masks[i]));
    }
    return word;
}

/* Without a branch, so that the verifier has one path: this keeps the first words that differ. */
struct ir_inst *string_precedes(struct eval *ev, struct state *s, struct value x, struct value y)
{
    struct builder *b = at(ev, s);
    struct words left = { x, NULL }, right = { y, NULL };
    struct ir_inst *first = build_const(b, 0), *second = first;
    if (holds_nul(x) || holds_nul(y))
        eval_fail(ev, "end the string before it",
                  "a handler cannot order a string that holds a zero byte");
    for (unsigned done = 0; done < string_size(x) && done < string_size(y); done += 8) {
        struct ir_inst *undecided =
            build_op_imm(b, IR_ADD, build_nonzero(b, build_op(b, IR_XOR, first, second)), -1);
        struct ir_inst *decided = build_op_imm(b, IR_XOR, undecided, -1);
        struct ir_inst *own = build_op(b, IR_AND, next_word(ev, s, &left, done), undecided);
        first = build_op(b, IR_OR, build_op(b, IR_AND, first, decided), own);
        own = build_op(b, IR_AND, next_word(ev, s, &right, done), undecided);
        second = build_op(b, IR_OR, build_op(b, IR_AND, second, decided), own);
    }
    first = first_byte_highest(b, first);
    second = first_byte_highest(b, second);
    return build_select(b, IR_ULT, first, second, build_const(b, 1), build_const(b, 0));
}
