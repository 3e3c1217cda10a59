#include "bootstrap/lobby.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/host.h"
#include "base/table.h"
#include <sodium.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>

enum { EVENTS_PER_CALL = 64, GOES_ON = LOBBY_ADMITS + 1 };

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

int lobby_open(struct lobby *lobby, const struct lobby_rules *rules, const struct shared_key *key, int listener,
               size_t most_waiting)
{
    *lobby = (struct lobby){rules, *key, listener, epoll_create1(EPOLL_CLOEXEC), .most_waiting = most_waiting};
    return lobby->epoll < 0 || watch(lobby, listener, NULL) < 0 ? fail_errno("listening") : 0;
}

static struct room *room_of(struct lobby *lobby, const struct guest *guest)
{
    if (guest->stage == GUEST_ADMITTED)
        return &lobby->admitted;
    return guest_is_proven(guest) ? &lobby->proven : &lobby->unproven;
}

static void leave(struct room *room, struct guest *guest)
{
    DL_DELETE(room->guests, guest);
    room->count--;
}

static void drop(struct lobby *lobby, struct room *room, struct guest *guest)
{
    leave(room, guest);
    hang_up(lobby, &guest->socket);
    sodium_memzero(&guest->secrets, sizeof guest->secrets);
    free(guest->request);
    free(guest);
}

static void enter(struct lobby *lobby, struct guest *guest)
{
    struct room *room = room_of(lobby, guest);
    if (room != &lobby->admitted && room->guests && room->count >= lobby->most_waiting)
        drop(lobby, room, room->guests);
    DL_APPEND(room->guests, guest);
    room->count++;
}

static void expire_room(struct lobby *lobby, struct room *room, uint64_t moment)
{
    for (struct guest *guest = room->guests, *following; guest && room->guests; guest = following) {
        following = guest->next;
        if (guest->arrived_at < moment)
            drop(lobby, room, guest);
    }
}

void lobby_expire(struct lobby *lobby, uint64_t moment)
{
    expire_room(lobby, &lobby->unproven, moment);
    expire_room(lobby, &lobby->proven, moment);
}

void lobby_stop_listening(struct lobby *lobby)
{
    hang_up(lobby, &lobby->listener);
}

void lobby_close(struct lobby *lobby)
{
    lobby_stop_listening(lobby);
    lobby_expire(lobby, NEVER);
    expire_room(lobby, &lobby->admitted, NEVER);
    close_descriptor(&lobby->epoll);
    sodium_memzero(&lobby->key, sizeof lobby->key);
}

int guest_answer(const struct guest *guest, const void *answer, size_t size)
{
    static const struct secret no_proof;
    char unread[8192]; /* closing with unread input resets the connection, and can lose the answer */
    recv(guest->socket, unread, sizeof unread, MSG_DONTWAIT);
    if (guest_is_proven(guest))
        return send_sealed(guest->socket, &guest->secrets.answer_key, answer, size);
    return guest->stage == GUEST_OPENING ? stream_write(guest->socket, answer, size, 0)
                                         : stream_write(guest->socket, &no_proof, sizeof no_proof, 0);
}

static int expect(struct lobby *lobby, struct guest *guest, enum guest_stage stage, void *bytes, size_t size)
{
    leave(room_of(lobby, guest), guest);
    guest->stage = stage;
    guest->intake = (struct intake){bytes, size};
    enter(lobby, guest);
    return GOES_ON;
}

/* Here and below a failed write is ignored, because the next read then fails too. */
static int take_opening(struct lobby *lobby, struct guest *guest)
{
    struct challenge challenge = {.magic = lobby->rules->protocol->magic, .key_source = lobby->key.source};
    int status = opening_check(&guest->opening, lobby->rules->protocol);
    if (status < 0)
        return status;
    secret_draw(&challenge.nonce);
    secrets_derive(&guest->secrets, &lobby->key, &guest->opening, &challenge);
    stream_write(guest->socket, &challenge, sizeof challenge, 0);
    return expect(lobby, guest, GUEST_PROOF, &guest->proof, sizeof guest->proof);
}

static int take_proof(struct lobby *lobby, struct guest *guest)
{
    if (!secret_equals(&guest->proof, &guest->secrets.caller_proof))
        return fail(-EACCES,
                    lobby->key.source == KEY_NONE ? "has a key, and %s has none" : "has another key than %s, or none",
                    lobby->rules->protocol->listener);
    stream_write(guest->socket, &guest->secrets.listener_proof, sizeof(struct secret), 0);
    return expect(lobby, guest, GUEST_HEAD, &guest->head, sizeof guest->head);
}

static int fail_as_changed(const struct lobby *lobby)
{
    return fail(-EPROTO, "a request to %s was changed on its way", lobby->rules->protocol->listener);
}

static int take_head(struct lobby *lobby, struct guest *guest)
{
    size_t size = guest->head.size;
    if (size == 0 || size > LARGEST_SEALED)
        return fail_as_changed(lobby);
    return (guest->request = malloc(size)) ? expect(lobby, guest, GUEST_REQUEST, guest->request, size) : fail_memory();
}

static int take_part(struct lobby *lobby, struct guest *guest)
{
    switch (guest->stage) {
    case GUEST_OPENING:
        return take_opening(lobby, guest);
    case GUEST_PROOF:
        return take_proof(lobby, guest);
    case GUEST_HEAD:
        return take_head(lobby, guest);
    default:
        return unseal(&guest->secrets.request_key, guest->request, guest->head.size, guest->head.tag)
                   ? lobby->rules->take(lobby, guest)
                   : fail_as_changed(lobby);
    }
}

/* An admitted guest has no more to say, so anything from it ends its stay. */
static void read_from(struct lobby *lobby, struct guest *guest)
{
    int verdict = GOES_ON;
    if (guest->stage == GUEST_ADMITTED) {
        lobby->rules->forget(lobby, guest);
        verdict = 0;
    }
    while (verdict == GOES_ON) {
        int status = stream_take(guest->socket, &guest->intake);
        if (status == -EAGAIN)
            return;
        verdict = status < 0 ? 0 : take_part(lobby, guest);
    }
    if (verdict < 0)
        lobby->rules->turn_away(lobby, guest, verdict);
    if (verdict == LOBBY_ADMITS)
        expect(lobby, guest, GUEST_ADMITTED, NULL, 0);
    else
        drop(lobby, room_of(lobby, guest), guest);
}

static int free_a_descriptor(struct lobby *lobby)
{
    struct room *room = lobby->unproven.guests ? &lobby->unproven : &lobby->proven;
    if (!room->guests)
        return -EMFILE;
    drop(lobby, room, room->guests);
    return 0;
}

static int accept_guest(struct lobby *lobby)
{
    int socket = accept4(lobby->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0)
        return errno == EMFILE || errno == ENFILE ? free_a_descriptor(lobby) : 0;
    struct guest *guest = malloc(sizeof *guest);
    if (!guest || watch(lobby, socket, guest) < 0) {
        close_descriptor(&socket);
        free(guest);
        return 0;
    }
    *guest =
        (struct guest){socket, GUEST_OPENING, clock_now(), .intake = {(char *)&guest->opening, sizeof guest->opening}};
    enter(lobby, guest);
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
