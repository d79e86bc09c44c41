#include "runtime/base/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

bool library_load(const char *file, const char *const *names, void *pointers)
{
    errno = 0;
    void *library = CAN_LOAD_LIBRARIES ? dlopen(file, RTLD_LAZY | RTLD_LOCAL) : NULL;
    for (size_t i = 0; library && names[i]; i++) {
        void *function = dlsym(library, names[i]);
        if (!function)
            return false;
        memcpy((char *)pointers + i * sizeof function, &function, sizeof function);
    }
    return library;
}

int library_missing(struct kl_error *error, const char *purpose, const char *package)
{
    if (errno == ENOMEM)
        return error_out_of_memory(error);
    error_refused(error, "%s needs %s, which this build or this machine lacks", purpose, package);
    if (!CAN_LOAD_LIBRARIES)
        return error_hint(error, "a static binary cannot load it; do this with a usual build");
    return error_hint(error, "install %s-dev, and build kprobe-lua again", package);
}
