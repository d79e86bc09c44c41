/* libFuzzer's entry point. FUZZ_TARGET names the target. */
#include "runtime/base/table.h"
#include "tests/fuzz/targets.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    enum { ONE_DEEP_IN = 32 };
    const char *name = getenv("FUZZ_TARGET");
    const struct fuzz_target *target = fuzz_targets;
    while (target->name && !same_or_both_null(target->name, name))
        target++;
    if (!target->name)
        abort();
    fuzz_feed(target, bytes, size, hash_bytes(bytes, size) % ONE_DEEP_IN == 0);
    return 0;
}
