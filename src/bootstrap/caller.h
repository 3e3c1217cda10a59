/* The caller's side of the handshake: one request to a lobby, and its answer. Nothing here blocks. */
#pragma once
#include "bootstrap/handshake.h"
#include "bootstrap/stream.h"

/* What a caller is waiting for. */
enum caller_stage { CALLER_STATUS, CALLER_REFUSAL, CALLER_CHALLENGE, CALLER_PROOF, CALLER_HEAD, CALLER_ANSWER };

struct caller {
    /* These last from one connection to the next. */
    const struct protocol *protocol;
    struct shared_key key;
    /* May change `key` once the challenge has come. May be NULL. */
    int (*choose_key)(struct caller *caller);
    uint32_t rank;
    const void *request; /* it leaves only when the listener has proved the key */
    size_t request_size;

    int socket;
    enum caller_stage stage;
    struct intake intake;
    struct opening opening;
    struct challenge challenge;
    struct secrets secrets;
    struct secret proof;
    struct seal_head head; /* has the answer's size */
    _Alignas(8) char answer[LARGEST_SEALED];
};

/* `key` may be NULL. `request` stays in use. */
void caller_init(struct caller *caller, const struct protocol *protocol, const char *key, const void *request,
                 size_t size);

/* Sends the opening on a connected socket, which stays the owner's to close. */
void caller_begin(struct caller *caller, int socket);

/* Takes what has come, and reads nothing beyond the answer. Returns 0 when `answer` is whole and authentic. Returns
 * -EAGAIN until the socket is readable again, and -ECONNRESET if the listener has hung up; neither states a cause.
 * Other errors are -EACCES if the keys differ, -EPROTO, and those of `choose_key`. */
int caller_advance(struct caller *caller);
