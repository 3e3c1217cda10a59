/* A lobby: a listening socket, and the connections that have yet to prove the key and send a whole request. It plays
 * the listener's part in the handshake, for the root and for btl_listen. Nothing here blocks, so a silent, slow or
 * garbled guest delays no other. */
#pragma once
#include "bootstrap/handshake.h"
#include "bootstrap/stream.h"

/* What the lobby is waiting for from a guest. An admitted one stays connected, and awaits its answer. */
enum guest_stage { GUEST_OPENING, GUEST_PROOF, GUEST_HEAD, GUEST_REQUEST, GUEST_ADMITTED };

struct guest {
    int socket;
    enum guest_stage stage;
    uint64_t arrived_at;
    struct intake intake;
    struct opening opening;
    struct secrets secrets;
    struct secret proof;
    struct seal_head head; /* has the request's size */
    void *request;
    struct guest *prev, *next;
};

static inline bool guest_is_proven(const struct guest *guest)
{
    return guest->stage > GUEST_PROOF;
}

struct lobby;

struct lobby_rules {
    const struct protocol *protocol;
    /* Takes a whole, authentic request. With 0 the guest's connection is closed, and with LOBBY_ADMITS it stays. */
    int (*take)(struct lobby *lobby, struct guest *guest);
    /* Answers a guest that `take` or the handshake has refused. The cause is stated: for a guest that is not proven,
     * as a clause whose subject is the guest. */
    void (*turn_away)(struct lobby *lobby, struct guest *guest, int status);
    /* Hears that an admitted guest has hung up. May be NULL if none is ever admitted. */
    void (*forget)(struct lobby *lobby, struct guest *guest);
};

enum { LOBBY_ADMITS = 1 };

/* Guests in the order in which they last got a step further. */
struct room {
    struct guest *guests;
    size_t count;
};

struct lobby {
    const struct lobby_rules *rules;
    struct shared_key key;
    int listener;
    int epoll; /* readable when lobby_serve has work */
    /* Proven guests wait apart, so that no crowd of newcomers can push them out. */
    struct room unproven, proven, admitted;
    size_t most_waiting; /* in each of the first two rooms; beyond that many, the first guest makes way */
};

static inline bool lobby_has_waiting(const struct lobby *lobby)
{
    return lobby->unproven.guests || lobby->proven.guests;
}

/* Takes over `listener`, whatever the result. Call lobby_close in any case. */
int lobby_open(struct lobby *lobby, const struct lobby_rules *rules, const struct shared_key *key, int listener,
               size_t most_waiting);
void lobby_stop_listening(struct lobby *lobby);
void lobby_close(struct lobby *lobby);

/* Accepts and reads what has come, up to a limit. Returns -EMFILE if a guest could not be accepted for lack of a
 * descriptor. */
int lobby_serve(struct lobby *lobby);
/* Drops the guests that arrived before `moment` and are still waiting. */
void lobby_expire(struct lobby *lobby, uint64_t moment);

/* Sends a guest its one answer, sealed. A guest whose opening was refused gets it in clear, and one with another key
 * gets only a proof of zeros. */
int guest_answer(const struct guest *guest, const void *answer, size_t size);
