/* A lobby: a listening socket, and the connections that have yet to send a whole request. The root and btl_listen each
 * have one. Nothing here blocks, so a silent, slow or garbled guest delays no other. */
#pragma once
#include "base/params.h"
#include "base/util.h"

struct guest {
    int socket;
    bool is_admitted; /* it stays connected, and awaits its answer */
    uint64_t arrived_at;
    size_t received, wanted;
    void *request;
    struct guest *prev, *next;
};

struct lobby;

struct lobby_rules {
    size_t head_size;
    /* Checks a request's head, and returns how many bytes follow, which is at least one. */
    int (*measure)(struct lobby *lobby, const void *head);
    /* Takes a whole request. With 0 the guest's connection is closed, and with LOBBY_ADMITS it stays. */
    int (*take)(struct lobby *lobby, struct guest *guest);
    /* Answers a guest for whom one of those two gave an error, whose cause is stated. */
    void (*turn_away)(struct lobby *lobby, struct guest *guest, int status);
    /* Hears that an admitted guest has hung up. May be NULL if none is ever admitted. */
    void (*forget)(struct lobby *lobby, struct guest *guest);
};

enum { LOBBY_ADMITS = 1 };

struct lobby {
    const struct lobby_rules *rules;
    int listener;
    int epoll;                          /* readable when lobby_serve has work */
    struct guest *waiting, *admitted;   /* each the oldest first */
    size_t waiting_count, most_waiting; /* beyond that many, the oldest makes way */
};

/* Takes over `listener`, whatever the result. Call lobby_close in any case. */
int lobby_open(struct lobby *lobby, const struct lobby_rules *rules, int listener, size_t most_waiting);
void lobby_stop_listening(struct lobby *lobby);
void lobby_close(struct lobby *lobby);

/* Accepts and reads what has come, up to a limit. Returns -EMFILE if a guest could not be accepted for lack of a
 * descriptor. */
int lobby_serve(struct lobby *lobby);
/* Drops the guests that arrived before `moment` and are still waiting. */
void lobby_expire(struct lobby *lobby, uint64_t moment);

/* Sends a guest a short answer, which a fresh connection always has room for. */
int guest_answer(const struct guest *guest, const void *answer, size_t size);

/* Compares a key from the network with ours in constant time, so that timing tells nothing of it. */
bool lobby_key_matches(const char *ours, const char theirs[PARAM_TEXT_SIZE]);
