/* What a file tells about an address in its code. */
#include "runtime/source/live/provider/user/code.h"

#include "plugin/unwind/code.h"
#include "plugin/unwind/summary.h"
#include "runtime/base/search.h"
#include "runtime/source/live/provider/user/dynamic.h"

#include <stdlib.h>
#include <unistd.h>

enum { LONGEST_SPAN = 16 << 20, LONGEST_GUESSED_SPAN = 64 << 10, CFI_FUEL = 64 << 20 };

struct call_frames {
    struct reader reader;
    struct code_file file; /* without `is_elf`, it tells nothing */
};

/* Of the symbols at one address, the longest comes last. */
static int by_address(const void *a, const void *b)
{
    const struct elf_symbol *x = *(const struct elf_symbol *const *)a;
    const struct elf_symbol *y = *(const struct elf_symbol *const *)b;
    if (x->address != y->address)
        return x->address < y->address ? -1 : 1;
    return (x->size > y->size) - (x->size < y->size);
}

void machine_code_open(struct code *code, struct arena *arena, const struct elf_file *elf,
                       const struct kl_arch *arch)
{
    *code = (struct code){ .arena = arena, .elf = elf, .bodies.arena = arena };
    code->frames = arena_new(arena, struct call_frames);
    code->why_unreadable = decoder_open(&code->decoder, elf->machine, elf->word_size);
    vec_each (symbol, &elf->symbols)
        if (symbol->is_function)
            vec_push(arena, &code->functions, symbol);
    if (code->functions.count)
        qsort(code->functions.items, code->functions.count, sizeof(struct elf_symbol *),
              by_address);

    const struct unwind_arch *unwinding = arch ? unwind_arch_of(arch) : NULL;
    struct user_file file = { .fd = elf->fd };
    code->frames->reader.fuel = CFI_FUEL;
    if (unwinding && !fstat(elf->fd, &file.status))
        code_open(&code->frames->file, &code->frames->reader, unwinding, &file, 1);
}

void machine_code_close(struct code *code)
{
    decoder_close(&code->decoder);
    if (!code->frames)
        return;
    code_close(&code->frames->file, &code->frames->reader);
    reader_close(&code->frames->reader);
}

size_t code_read(struct code *code, uint64_t address, void *bytes, size_t size)
{
    uint64_t offset = elf_file_offset(code->elf, address, false);
    ssize_t count = offset ? pread(code->elf->fd, bytes, size, (off_t)offset) : 0;
    return count < 0 ? 0 : (size_t)count;
}

static bool find_fde(struct code *code, uint64_t address, struct fde *fde)
{
    code->frames->reader.fuel = CFI_FUEL;
    return code->frames->file.is_elf &&
           section_find(&code->frames->file.eh_frame, &code->frames->reader, address, fde) ==
               FDE_FOUND;
}

static size_t count_functions_up_to(const struct code *code, uint64_t address)
{
    size_t low;
    COUNT_LEADING(low, code->functions.count, code->functions.items[middle]->address <= address);
    return low;
}

struct span code_span_at(struct code *code, uint64_t address)
{
    size_t next = count_functions_up_to(code, address);
    const struct elf_symbol *symbol = next ? code->functions.items[next - 1] : NULL;
    struct fde fde;
    if (symbol && address - symbol->address < symbol->size && symbol->size <= LONGEST_SPAN)
        return (struct span){ symbol->address, symbol->address + symbol->size, true, symbol };
    if (find_fde(code, address, &fde) && fde.end - fde.start <= LONGEST_SPAN)
        return (struct span){ fde.start, fde.end, true,
                              symbol && symbol->address == fde.start ? symbol : NULL };

    struct span span = { .start = address };
    if (symbol && !symbol->size && address - symbol->address < LONGEST_GUESSED_SPAN)
        span = (struct span){ .start = symbol->address, .symbol = symbol };
    span.end = span.start + LONGEST_GUESSED_SPAN;
    if (next < code->functions.count && code->functions.items[next]->address < span.end)
        span.end = code->functions.items[next]->address;
    return span;
}

struct unwind_rule code_rule_at(struct code *code, uint64_t address)
{
    struct fde fde;
    struct cfi_program program;
    if (!find_fde(code, address, &fde) ||
        !program_run(&program, &code->frames->reader, &fde, address))
        return (struct unwind_rule){ .kind = UNWIND_UNKNOWN };
    return unwind_rule_unpack(summarize_row(code->frames->file.arch, &program));
}

enum frame_state code_frame_at(struct code *code, uint64_t address)
{
    struct unwind_rule rule = code_rule_at(code, address);
    if (rule.kind == UNWIND_UNKNOWN || rule.kind == UNWIND_COMPLEX || rule.kind == UNWIND_PLT)
        return FRAME_UNKNOWN;
    if (rule.kind == UNWIND_FROM_SP && rule.cfa == code->frames->file.arch->at_entry.cfa)
        return FRAME_AS_AT_ENTRY;
    return FRAME_BUILT;
}

/* A stub in the PLT does nothing but jump through its slot. */
static uint64_t slot_of_stub(struct code *code, uint64_t address)
{
    enum { LONGEST_STUB = 24 };
    uint8_t bytes[LONGEST_STUB];
    struct instruction instruction = { 0 };
    struct span span = code_span_at(code, address);
    if (span.symbol && span.symbol->address == address)
        return 0;
    size_t size = code_read(code, address, bytes, sizeof bytes);
    bool computes_slot = code->elf->machine != EM_X86_64;
    struct decoder decoder = code->decoder;
    for (size_t at = 0; decoder_read(&decoder, address + at, bytes + at, size - at, &instruction);
         at += instruction.size)
        if (instruction.flow != FLOW_PADDING && !(computes_slot && instruction.flow == FLOW_NEXT))
            break;
    return instruction.flow == FLOW_JUMP && !instruction.is_indexed ? instruction.slot : 0;
}

const char *code_import_of(struct code *code, const struct instruction *instruction)
{
    uint64_t slot =
        instruction->target ? slot_of_stub(code, instruction->target) : instruction->slot;
    if (!slot || instruction->is_indexed)
        return NULL;
    if (!code->slots.arena) {
        code->slots.arena = code->arena;
        dynamic_read_slots(code->elf->elf, &code->slots);
    }
    return table_get(&code->slots, &slot, sizeof slot);
}
