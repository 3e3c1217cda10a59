#include "bootstrap/lobby.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/host.h"
#include "base/table.h"
#include "bootstrap/stream.h"
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>

enum { EVENTS_PER_CALL = 64 };

static int watch(const struct lobby *lobby, int socket, struct guest *guest)
{
    return epoll_ctl(lobby->epoll, EPOLL_CTL_ADD, socket, &(struct epoll_event){.events = EPOLLIN, .data.ptr = guest});
}

/* A forked child may hold a copy of the socket, so closing alone would not take it out of the epoll. */
static void hang_up(const struct lobby *lobby, int *socket)
{
    if (*socket >= 0)
        epoll_ctl(lobby->epoll, EPOLL_CTL_DEL, *socket, NULL);
    close_descriptor(socket);
}

int lobby_open(struct lobby *lobby, const struct lobby_rules *rules, int listener, size_t most_waiting)
{
    *lobby = (struct lobby){rules, listener, epoll_create1(EPOLL_CLOEXEC), .most_waiting = most_waiting};
    return lobby->epoll < 0 || watch(lobby, listener, NULL) < 0 ? fail_errno("listening") : 0;
}

static void unlist(struct lobby *lobby, struct guest *guest)
{
    struct guest **list = guest->is_admitted ? &lobby->admitted : &lobby->waiting;
    lobby->waiting_count -= !guest->is_admitted;
    DL_DELETE(*list, guest);
}

static void free_guest(struct lobby *lobby, struct guest *guest)
{
    hang_up(lobby, &guest->socket);
    free(guest->request);
    free(guest);
}

static void drop(struct lobby *lobby, struct guest *guest)
{
    unlist(lobby, guest);
    free_guest(lobby, guest);
}

static void drop_longest_waiting(struct lobby *lobby)
{
    struct guest *guest = lobby->waiting;
    DL_DELETE(lobby->waiting, guest);
    lobby->waiting_count--;
    free_guest(lobby, guest);
}

void lobby_stop_listening(struct lobby *lobby)
{
    hang_up(lobby, &lobby->listener);
}

void lobby_close(struct lobby *lobby)
{
    struct guest *guest, *following;
    lobby_stop_listening(lobby);
    lobby_expire(lobby, NEVER);
    DL_FOREACH_SAFE(lobby->admitted, guest, following)
        drop(lobby, guest);
    close_descriptor(&lobby->epoll);
}

void lobby_expire(struct lobby *lobby, uint64_t moment)
{
    for (struct guest *guest = lobby->waiting, *following; guest && guest->arrived_at < moment; guest = following) {
        following = guest->next;
        drop(lobby, guest);
    }
}

int guest_answer(const struct guest *guest, const void *answer, size_t size)
{
    char unread[8192]; /* closing with unread input resets the connection, and can lose the answer */
    recv(guest->socket, unread, sizeof unread, MSG_DONTWAIT);
    return stream_write(guest->socket, answer, size, 0);
}

/* Makes room for the part of the request that follows its head. */
static int expect_body(struct lobby *lobby, struct guest *guest)
{
    int size = lobby->rules->measure(lobby, guest->request);
    void *request = size < 0 ? NULL : realloc(guest->request, guest->wanted + (size_t)size);
    if (!request)
        return size < 0 ? size : fail_memory();
    guest->request = request;
    guest->wanted += (size_t)size;
    return 0;
}

static void decide(struct lobby *lobby, struct guest *guest, int verdict)
{
    if (verdict < 0)
        lobby->rules->turn_away(lobby, guest, verdict);
    if (verdict != LOBBY_ADMITS) {
        drop(lobby, guest);
        return;
    }
    unlist(lobby, guest);
    guest->is_admitted = true;
    DL_APPEND(lobby->admitted, guest);
}

/* An admitted guest has no more to say, so anything from it ends its stay. */
static void read_from(struct lobby *lobby, struct guest *guest)
{
    if (guest->is_admitted)
        lobby->rules->forget(lobby, guest);
    while (!guest->is_admitted) {
        ssize_t count = recv(guest->socket, (char *)guest->request + guest->received, guest->wanted - guest->received,
                             MSG_DONTWAIT);
        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (count <= 0)
            break;
        if ((guest->received += (size_t)count) < guest->wanted)
            continue;
        bool is_whole = guest->wanted > lobby->rules->head_size;
        int verdict = is_whole ? lobby->rules->take(lobby, guest) : expect_body(lobby, guest);
        if (is_whole || verdict < 0) {
            decide(lobby, guest, verdict);
            return;
        }
    }
    drop(lobby, guest);
}

static int accept_guest(struct lobby *lobby)
{
    int socket = accept4(lobby->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    bool lacks_descriptor = socket < 0 && (errno == EMFILE || errno == ENFILE);
    if (lacks_descriptor && !lobby->waiting)
        return -EMFILE;
    if (lacks_descriptor || (socket >= 0 && lobby->waiting && lobby->waiting_count >= lobby->most_waiting))
        drop_longest_waiting(lobby);
    struct guest *guest = socket < 0 ? NULL : malloc(sizeof *guest);
    void *request = guest ? malloc(lobby->rules->head_size) : NULL;
    if (!request || watch(lobby, socket, guest) < 0) {
        close_descriptor(&socket);
        free(request);
        free(guest);
        return 0;
    }
    *guest = (struct guest){socket, .arrived_at = clock_now(), .wanted = lobby->rules->head_size, .request = request};
    DL_APPEND(lobby->waiting, guest);
    lobby->waiting_count++;
    read_from(lobby, guest);
    return 0;
}

/* Events are taken one at a time, because each may drop the guest of another. */
int lobby_serve(struct lobby *lobby)
{
    struct epoll_event event;
    int status = 0;
    for (int i = 0; i < EVENTS_PER_CALL && status == 0 && epoll_wait(lobby->epoll, &event, 1, 0) == 1; i++)
        if (event.data.ptr)
            read_from(lobby, event.data.ptr);
        else
            status = accept_guest(lobby);
    return status;
}

bool lobby_key_matches(const char *ours, const char theirs[PARAM_TEXT_SIZE])
{
    size_t length = strlen(ours);
    unsigned difference = 0;
    for (size_t i = 0; i < PARAM_TEXT_SIZE; i++)
        difference |= (unsigned char)(theirs[i] ^ (i < length ? ours[i] : 0));
    return difference == 0;
}
