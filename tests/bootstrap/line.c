#include "line.h"
#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

int dial(int port)
{
    struct sockaddr_in place = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}, {0}};
    int line = MUST(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    QUIETLY_UNTIL(connect(line, (struct sockaddr *)&place, sizeof place) == 0);
    return line;
}

int listen_plainly(int *port)
{
    struct sockaddr_in place = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    int listener = MUST(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    CHECK(bind(listener, (struct sockaddr *)&place, sizeof place) == 0 && listen(listener, 64) == 0);
    CHECK_EQ(getsockname(listener, (struct sockaddr *)&place, &(socklen_t){sizeof place}), 0);
    *port = ntohs(place.sin_port);
    return listener;
}

void say(int line, const void *bytes, size_t size)
{
    CHECK_EQ(send(line, bytes, size, MSG_NOSIGNAL), size);
}

bool is_readable(int line)
{
    return poll(&(struct pollfd){line, POLLIN, 0}, 1, 0) == 1;
}

size_t hear(int line, void *bytes, size_t size)
{
    struct intake intake = {bytes, size};
    UNTIL(stream_take(line, &intake) != -EAGAIN);
    return size - intake.left;
}

void begin_call(struct caller *caller, const struct protocol *protocol, const char *key, int port, const void *request,
                size_t size)
{
    caller_init(caller, protocol, key, request, size);
    caller_begin(caller, dial(port));
}

int finish_call(struct caller *caller)
{
    int status;
    UNTIL((status = caller_advance(caller)) != -EAGAIN);
    close(caller->socket);
    return status;
}

int prove_only(const struct protocol *protocol, const char *key, int port)
{
    struct caller caller;
    begin_call(&caller, protocol, key, port, NULL, 0);
    CHECK_EQ(hear(caller.socket, &caller.challenge, sizeof caller.challenge), sizeof caller.challenge);
    secrets_derive(&caller.secrets, &caller.key, &caller.opening, &caller.challenge);
    say(caller.socket, &caller.secrets.caller_proof, SECRET_SIZE);
    CHECK_EQ(hear(caller.socket, &caller.proof, SECRET_SIZE), SECRET_SIZE);
    CHECK(secret_equals(&caller.proof, &caller.secrets.listener_proof));
    return caller.socket;
}
