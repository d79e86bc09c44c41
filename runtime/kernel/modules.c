#include "runtime/kernel/modules.h"

#include "runtime/base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <unistd.h>

static const char added[] = "add@/module/", removed[] = "remove@/module/";

/* A busy machine's other device events would fill the socket. These are the words at 4 and 8. */
static void keep_only_modules(int socket)
{
    enum { SLASH_MOD = 0x2f6d6f64, MODU = 0x6d6f6475 };
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 4), BPF_JUMP(BPF_JMP | BPF_JEQ, SLASH_MOD, 2, 0),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 8), BPF_JUMP(BPF_JMP | BPF_JEQ, MODU, 0, 1),
        BPF_STMT(BPF_RET, UINT16_MAX),         BPF_STMT(BPF_RET, 0),
    };
    setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER,
               &(struct sock_fprog){ ARRAY_LENGTH(code), code }, sizeof(struct sock_fprog));
}

void module_watch_start(struct module_watch *watch, struct kernel *kernel)
{
    struct sockaddr_nl from_kernel = { .nl_family = AF_NETLINK, .nl_groups = 1 };
    *watch =
        (struct module_watch){ .kernel = kernel, .socket = -1, .arrivals.arena = kernel->arena };
    if (access("/proc/modules", F_OK))
        return;
    watch->socket = kernel_own(kernel, socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
                                              NETLINK_KOBJECT_UEVENT));
    if (watch->socket >= 0 &&
        bind(watch->socket, (struct sockaddr *)&from_kernel, sizeof from_kernel))
        watch->socket = -1;
    if (watch->socket >= 0)
        keep_only_modules(watch->socket);
}

bool module_watch_update(struct module_watch *watch)
{
    char news[256] = "";
    uint64_t before = watch->last_news;
    while (watch->kernel && watch->socket >= 0) {
        bool has_overflowed = recv(watch->socket, news, sizeof news - 1, 0) < 0;
        if (has_overflowed && errno != ENOBUFS)
            break;
        uint64_t now = clock_ns(CLOCK_MONOTONIC), since = watch->last_news ? now : 0;
        const char *name = news + strlen(added);
        if (has_overflowed)
            watch->last_overflow = now;
        else if (starts_with(news, added))
            *table_slot(&watch->arrivals, name, strlen(name)) =
                arena_copy(watch->kernel->arena, &since, sizeof since);
        else if (!starts_with(news, removed))
            continue;
        watch->last_news = now;
    }
    return watch->last_news != before;
}

/* The kernel tells of a module only once it has started. */
static bool is_starting(const struct module_watch *watch, const char *module)
{
    struct arena arena = { .escape = watch->kernel->arena->escape };
    struct text state = { .arena = &arena };
    text_read_file(&state, AT_FDCWD, arena_printf(&arena, "/sys/module/%s/initstate", module), 64);
    bool is_coming = starts_with(text_string(&state), "coming");
    arena_free(&arena);
    return is_coming;
}

bool module_watch_trusts(const struct module_watch *watch, const char *module, uint64_t time)
{
    if (!watch->last_news)
        return true;
    if (is_generated_code(module))
        return time > watch->last_news;
    const uint64_t *since = table_get(&watch->arrivals, module, strlen(module));
    return time >= watch->last_overflow && (!since || time >= *since) &&
           !is_starting(watch, module);
}
