/* Gives each target its corpus. Files named good-* must be accepted, and bad-* refused. */
#include "tests/fuzz/targets.h"
#include "tests/unit/tap.h"

#include <fcntl.h>
#include <glob.h>

static void replay(struct arena *arena, const struct fuzz_target *target, const char *path)
{
    const char *name = strrchr(path, '/') + 1;
    struct text file = { .arena = arena };
    bool is_accepted = !text_read_file(&file, AT_FDCWD, path, 1 << 20) &&
                       fuzz_feed(target, text_string(&file), file.length, true);
    tap_equal(arena_printf(arena, "%s: %s", target->name, name), is_accepted ? "good" : "bad",
              arena_strndup(arena, name, strcspn(name, "-")));
}

static void replay_all(struct arena *arena)
{
    for (const struct fuzz_target *target = fuzz_targets; target->name; target++) {
        glob_t files;
        /* An empty folder gives the pattern itself, which fails. */
        glob(arena_printf(arena, "%s/tests/fuzz/corpus/%s/*", getenv("SOURCE_DIR"), target->name),
             GLOB_NOCHECK, NULL, &files);
        for (size_t i = 0; i < files.gl_pathc; i++)
            replay(arena, target, files.gl_pathv[i]);
        globfree(&files);
    }
}

int main(void)
{
    return tap_run(replay_all);
}
