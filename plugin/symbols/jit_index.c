/* Functions overlap, and come between lookups, so they cannot be kept sorted. One of up to 2^N
 * bytes has the size class N, and lies in the bucket of that class and of its start's bits above N.
 * It can then cover only addresses of its own bucket and the next. A bucket is in the order of
 * time. */
#include "plugin/symbols/jit_index.h"

#include "runtime/base/search.h"
#include "runtime/base/text.h"

/* Functions of one bucket are so large that nearly all overlap, and a search soon ends. These bound
 * it in a file that was made to keep us busy. */
enum { MOST_STEPS = 256, MOST_BUCKETS = 16 };
enum { SMALLEST_CLASS = 4, LARGEST_CLASS = 32 };

typedef VEC(struct jit_function *) bucket;

static unsigned class_of(uint64_t size)
{
    unsigned size_class = SMALLEST_CLASS;
    while (size > UINT64_C(1) << size_class)
        size_class++;
    return size_class;
}

static const bucket *find_bucket(const struct jit_index *index, unsigned size_class, uint64_t place)
{
    const uint64_t key[] = { size_class, place };
    return table_get(&index->buckets, key, sizeof key);
}

static bool has_class(const struct jit_index *index, unsigned size_class)
{
    return index->size_classes >> size_class & 1;
}

static bool overlaps(const struct jit_function *function, uint64_t start, uint64_t size)
{
    return function->size &&
           (start - function->start < function->size || function->start - start < size);
}

static size_t count_until(const bucket *functions, uint64_t time)
{
    size_t low;
    COUNT_LEADING(low, functions->count, functions->items[middle]->since <= time);
    return low;
}

/* Among the first `count`. */
static const struct jit_function *last_overlapping(const bucket *functions, size_t count,
                                                   uint64_t start, uint64_t size)
{
    for (size_t steps = 0; count && steps < MOST_STEPS; steps++)
        if (overlaps(functions->items[--count], start, size))
            return functions->items[count];
    return NULL;
}

static const struct jit_function *search_bucket(const bucket *functions, uint64_t address,
                                                uint64_t time)
{
    size_t count = count_until(functions, time);
    const struct jit_function *found = last_overlapping(functions, count, address, 1);
    for (size_t i = count; !found && i < functions->count && i < count + MOST_STEPS; i++) {
        const struct jit_function *later = functions->items[i];
        if (overlaps(later, address, 1))
            found = last_overlapping(functions, count_until(functions, later->since), address, 1);
    }
    return found;
}

static bool is_better(const struct jit_function *a, const struct jit_function *b, uint64_t time)
{
    if (a->since == b->since)
        return a->number > b->number;
    if (a->since <= time && b->since <= time)
        return a->since > b->since;
    return a->since < b->since;
}

const struct jit_function *jit_index_find(const struct jit_index *index, uint64_t address,
                                          uint64_t time)
{
    const struct jit_function *best = NULL;
    for (unsigned size_class = SMALLEST_CLASS; size_class <= LARGEST_CLASS; size_class++) {
        for (unsigned back = 0; has_class(index, size_class) && back < 2; back++) {
            const bucket *functions =
                find_bucket(index, size_class, (address >> size_class) - back);
            const struct jit_function *found =
                functions ? search_bucket(functions, address, time) : NULL;
            if (found && (!best || is_better(found, best, time)))
                best = found;
        }
    }
    return best;
}

static bool is_taken(const struct jit_index *index, uint64_t start, uint64_t size)
{
    for (unsigned size_class = SMALLEST_CLASS; size_class <= LARGEST_CLASS; size_class++) {
        uint64_t first = (start >> size_class) - 1;
        uint64_t count = ((start + size - 1) >> size_class) - first + 1;
        for (uint64_t i = 0; has_class(index, size_class) && i < count && i < MOST_BUCKETS; i++) {
            const bucket *functions = find_bucket(index, size_class, first + i);
            if (functions && last_overlapping(functions, functions->count, start, size))
                return true;
        }
    }
    return false;
}

bool jit_index_has(const struct jit_index *index, const struct jit_function *function)
{
    const struct jit_function *old = jit_index_find(index, function->start, UINT64_MAX);
    return old && old->start == function->start && old->size == function->size &&
           same_string(old->name, function->name);
}

struct jit_function *jit_index_add(struct jit_index *index, struct jit_function function)
{
    struct arena *arena = index->buckets.arena;
    if (!function.size || function.size > UINT64_C(1) << LARGEST_CLASS ||
        function.start + function.size < function.start)
        return NULL;
    index->has_reuse = index->has_reuse || is_taken(index, function.start, function.size);
    unsigned size_class = class_of(function.size);
    const uint64_t key[] = { size_class, function.start >> size_class };
    void **slot = table_slot(&index->buckets, key, sizeof key);
    bucket *functions = *slot = *slot ? *slot : arena_new(arena, bucket);
    if (functions->count && functions->items[functions->count - 1]->since > function.since)
        function.since = functions->items[functions->count - 1]->since;
    function.name = arena_strdup(arena, function.name);
    function.number = index->count++;
    vec_push(arena, functions, arena_copy(arena, &function, sizeof function));
    if (!index->times.count || index->times.items[index->times.count - 1] < function.since)
        vec_push(arena, &index->times, function.since);
    index->size_classes |= UINT64_C(1) << size_class;
    index->has_python |= jit_function_is_python(&function);
    return functions->items[functions->count - 1];
}

size_t jit_index_epoch(const struct jit_index *index, uint64_t time)
{
    size_t low;
    COUNT_LEADING(low, index->times.count, index->times.items[middle] <= time);
    return low;
}

const struct jit_line *jit_function_line(const struct jit_function *function, uint64_t address)
{
    size_t low;
    COUNT_LEADING(low, function->line_count,
                  function->lines[middle].offset <= address - function->start);
    return low ? &function->lines[low - 1] : NULL;
}

bool jit_function_is_python(const struct jit_function *function)
{
    return starts_with(function->name, "py::");
}
