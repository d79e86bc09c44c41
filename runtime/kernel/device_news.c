/* The kernel's news of devices, which udev also reads. Each starts with `ACTION@PATH`. */
#include "runtime/kernel/kernel.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <sys/socket.h>

/* A busy machine's other news would fill the socket. So only that is kept which has `/mod` at byte
 * 4 or `modu` at 8, or for CPUs starts with `onli`. */
static void keep_only(int socket, enum device_topic topic)
{
    enum { SLASH_MOD = 0x2f6d6f64, MODU = 0x6d6f6475, ONLI = 0x6f6e6c69 };
    bool of_cpus = topic == NEWS_OF_CPUS;
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, of_cpus ? 0 : 4),
        BPF_JUMP(BPF_JMP | BPF_JEQ, of_cpus ? ONLI : SLASH_MOD, 2, of_cpus ? 3 : 0),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 8),
        BPF_JUMP(BPF_JMP | BPF_JEQ, MODU, 0, 1),
        BPF_STMT(BPF_RET, UINT16_MAX),
        BPF_STMT(BPF_RET, 0),
    };
    setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER,
               &(struct sock_fprog){ ARRAY_LENGTH(code), code }, sizeof(struct sock_fprog));
}

int device_news_open(struct kernel *kernel, enum device_topic topic)
{
    struct sockaddr_nl from_kernel = { .nl_family = AF_NETLINK, .nl_groups = 1 };
    int news = kernel_own(kernel, socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
                                         NETLINK_KOBJECT_UEVENT));
    if (news < 0 || bind(news, (struct sockaddr *)&from_kernel, sizeof from_kernel))
        return -1;
    keep_only(news, topic);
    return news;
}

bool device_news_read(int news, char line[DEVICE_NEWS_SIZE])
{
    ssize_t length = news < 0 ? 0 : recv(news, line, DEVICE_NEWS_SIZE - 1, 0);
    line[length < 0 ? 0 : length] = '\0';
    return length > 0 || (length < 0 && errno == ENOBUFS);
}
