#include "base/beacon.h"
#include "base/host.h"
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

static struct sockaddr_un name_of(uint64_t id)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "btlofi-%016" PRIx64, id);
    return name;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int beacon_light(uint64_t id)
{
    struct sockaddr_un name = name_of(id);
    int beacon = new_socket();
    if (beacon >= 0 && (bind(beacon, (struct sockaddr *)&name, sizeof name) < 0 || listen(beacon, 0) < 0))
        close_descriptor(&beacon);
    return beacon;
}

void beacon_put_out(int *beacon)
{
    if (*beacon >= 0)
        shutdown(*beacon, SHUT_RD);
    close_descriptor(beacon);
}

/* The first look fills the backlog, so later ones get EAGAIN and leave nothing behind. */
bool beacon_is_out(uint64_t id)
{
    struct sockaddr_un name = name_of(id);
    int cancellation = cancellation_hold(), looker = new_socket();
    bool is_out = looker >= 0 && connect(looker, (struct sockaddr *)&name, sizeof name) < 0 && errno == ECONNREFUSED;
    close_descriptor(&looker);
    cancellation_resume(cancellation);
    return is_out;
}
