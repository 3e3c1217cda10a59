/* The port on which a TCP provider listens. */
#include "context/context.h"
#include "link/fabric/fabric.h"
#include "support/harness.h"
#include <unistd.h>

/* A peer that dies as it connects leaves such a connection. */
RANKS_TEST(fabric_listener, closes_a_connection_that_ends_with_nothing_said, .ranks = 1, .with_fabric = true)
{
    int listener = fabric_port_of(me.context->worker.ports.of[LINK_FABRIC])->connections.socket;
    union ip ip = {.v6 = {0}};
    if (listener < 0)
        SKIP("only on tcp is the listener ours");
    CHECK_EQ(getsockname(listener, &ip.any, &(socklen_t){sizeof ip}), 0);
    int before = count_entries("/proc/self/fd"), caller = socket(ip.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK_EQ(connect(caller, &ip.any, ip_size(&ip)), 0);
    UNTIL(count_entries("/proc/self/fd") == before + 2);
    close(caller);
    /* Any read that finds nothing leaves this errno behind. */
    for (note_place(HERE); count_entries("/proc/self/fd") > before; step(me.context))
        errno = EAGAIN;
}
