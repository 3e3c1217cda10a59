#include "port.h"
#include "check.h"
#include <netinet/in.h>

int reserve_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK(holder >= 0 && setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0);
    CHECK(bind(holder, (void *)&address, size) == 0 && getsockname(holder, (void *)&address, &size) == 0);
    return ntohs(address.sin_port);
}
