/* What MPI_Init must leave alone: signal handlers, and in a job on one host libfabric and the NICs. */
#include "cases.h"
#include <arpa/inet.h>
#include <dlfcn.h>
#include <signal.h>
#include <string.h>

static struct sigaction handlers[NSIG];

void note_signal_handlers(void)
{
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &handlers[number]);
}

void test_signals(void)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction now = {0};
        sigaction(number, NULL, &now);
        REQUIRE(now.sa_handler == handlers[number].sa_handler, "the handler for \"%s\" has changed", strsignal(number));
    }
}

void test_no_libfabric(void)
{
    REQUIRE(!dlopen("libfabric.so.1", RTLD_LAZY | RTLD_NOLOAD), "libfabric is loaded");
}

void test_no_port(void)
{
    enum { DESCRIPTORS = 1024 };
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++) {
        union {
            struct sockaddr any;
            struct sockaddr_in v4;
            struct sockaddr_in6 v6;
        } name = {0};
        if (getsockname(descriptor, &name.any, &(socklen_t){sizeof name}) < 0)
            continue;
        bool is_open = (name.any.sa_family == AF_INET && name.v4.sin_addr.s_addr != htonl(INADDR_LOOPBACK)) ||
                       (name.any.sa_family == AF_INET6 && !IN6_IS_ADDR_LOOPBACK(&name.v6.sin6_addr));
        REQUIRE(!is_open, "port %d is open beyond loopback", ntohs(name.v4.sin_port));
    }
}
