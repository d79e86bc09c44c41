/* Each architecture's constants: this machine's column against its C compiler, and others against
 * the numbers of their ABIs. */
#include "runtime/types/macros.h"

#include "runtime/types/ctype.h"
#include "tests/unit/tap.h"

#include <errno.h>
#include <inttypes.h>
#include <kprobe-lua/system.h>

static const char *const macro_names[] = {
#define MACRO(name, ...) #name,
#include "runtime/types/arch_macros.def"
};

static struct kernel_types *types_for(struct arena *arena, const char *arch, unsigned word_size)
{
    struct kernel_types *types = arena_new(arena, struct kernel_types);
    types->arena = types->named.arena = types->constants.arena = arena;
    types->arch = arch;
    types->word_size = word_size;
    types->lacks_btf = "a perf.data file";
    return types;
}

static const char *constant(struct arena *arena, const char *arch, const char *name)
{
    struct kl_error error = { 0 };
    int64_t value;
    if (ctype_constant(types_for(arena, arch, 8), name, &value, &error))
        return arena_printf(arena, "%s; %s", error.message, error.hint);
    return arena_printf(arena, "%" PRId64, value);
}

static const char *syscall_name(const char *arch, int64_t number)
{
    const char *name = macros_syscall_name(arch, number);
    return name ? name : "none";
}

static const char *size_of(struct arena *arena, const char *arch, unsigned word_size,
                           const char *spelling)
{
    struct kl_error error = { 0 };
    const struct ctype *type = ctype_parse(types_for(arena, arch, word_size), spelling, &error);
    return type ? arena_printf(arena, "%u", type->size) : "no type";
}

static void test_this_machine(struct arena *arena, const char *arch)
{
    enum { PAST_ALL_NUMBERS = 6000, FEWEST_SYSCALLS = 250, LAST_ERRNO = 133 };
    struct text wrong = { .arena = arena };
    for (size_t i = 0; i < ARRAY_LENGTH(macro_names); i++) {
        const char *name = macro_names[i];
        if (!same_string(constant(arena, arch, name), constant(arena, NULL, name)))
            text_printf(&wrong, "%s ", name);
    }
    /* Either may have calls that are newer than the other's headers. */
    int agreed = 0;
    for (int number = 0; number < PAST_ALL_NUMBERS; number++) {
        const char *listed = macros_syscall_name(arch, number);
        const char *native = macros_syscall_name(NULL, number);
        if (listed && native && same_string(listed, native))
            agreed++;
        else if (listed && native)
            text_printf(&wrong, "%s ", native);
    }
    if (agreed < FEWEST_SYSCALLS)
        text_printf(&wrong, "only %d system calls ", agreed);
    for (int number = 0; number <= LAST_ERRNO; number++) {
        const char *listed = macros_strerror(arch, arena, number);
        if (!starts_with(listed, "Unknown") && !same_string(listed, strerror(number)))
            text_printf(&wrong, "errno %d ", number);
    }
    if (macros_int64_alignment(arch) != macros_int64_alignment(NULL))
        text_add(&wrong, "alignment");
    tap_equal("this machine's column is what its C compiler gives", text_string(&wrong), "");
}

static void test_every_arch_has_a_column(struct arena *arena)
{
    struct text missing = { .arena = arena };
    int64_t value;
    size_t count = 0;
    for (const struct kl_arch *arch; (arch = kl_arch_at(count)); count++)
        if (macros_find(arch->name, "O_DIRECT", &value) != MACRO_FOUND)
            text_printf(&missing, "%s ", arch->name);
    tap_equal("every architecture has a column", count ? text_string(&missing) : "none listed", "");
}

static void tests(struct arena *arena)
{
    if (macros_find(NATIVE_ARCH, "O_DIRECT", &(int64_t){ 0 }) == MACRO_FOUND)
        test_this_machine(arena, NATIVE_ARCH);
    else
        tap_skip("this machine's column", "the test does not know this architecture");
    test_every_arch_has_a_column(arena);

    tap_equal("arm64's O_DIRECTORY", constant(arena, "arm64", "O_DIRECTORY"), "16384");
    tap_equal("x86-64's O_DIRECTORY", constant(arena, "x86_64", "O_DIRECTORY"), "65536");
    tap_equal("mips64's SOCK_STREAM", constant(arena, "mips64", "SOCK_STREAM"), "2");
    tap_equal("sparc64's SIGUSR1", constant(arena, "sparc64", "SIGUSR1"), "30");
    tap_equal("a negative constant", constant(arena, "s390x", "AT_FDCWD"), "-100");
    tap_equal("arm64's call 63", syscall_name("arm64", 63), "read");
    tap_equal("x86-64's call 63", syscall_name("x86_64", 63), "uname");
    tap_equal("mips64's call 5000", syscall_name("mips64", 5000), "read");
    tap_equal("an empty column matches no number", syscall_name("arm64", INT16_MIN), "none");
    tap_equal("mips's errno 89", macros_strerror("mips", arena, 89), strerror(ENOSYS));
    tap_equal("an errno of no one", macros_strerror("arm", arena, 512), "Unknown error 512");
    tap_equal("i386 packs 64-bit members", size_of(arena, "i386", 4, "struct { int a; u64 b; }"),
              "12");
    tap_equal("arm does not", size_of(arena, "arm", 4, "struct { int a; u64 b; }"), "16");

    tap_equal("an unknown architecture has the universal constants",
              constant(arena, "alpha", "ENOENT"), "2");
    tap_equal("and no others", constant(arena, "alpha", "EAGAIN"),
              "`EAGAIN` differs between architectures, and is not known for alpha; "
              "write its number");
    tap_equal("nor system calls", syscall_name("alpha", 3), "none");
    tap_equal("nor errnos", macros_strerror("alpha", arena, 11), "Unknown error 11");
}

int main(void)
{
    return tap_run(tests);
}
