/* How the two ends of a TCP connection prove a shared key to each other. lobby.c plays the listener's part and caller.c
 * the caller's, for the root and for services alike. docs/wire.md has the sequence.
 *
 * The caller proves first, so that calling gains a stranger nothing with which to test guesses offline. The request and
 * the answer are sealed, so that a stranger who relays a true handshake can neither read nor change them. */
#pragma once
#include "base/util.h"
#include <btl/connect.h>
#include <btl/endpoint.h>

enum {
    SECRET_SIZE = 32,
    TAG_SIZE = 16,
    /* Every release reads up to this many bytes before it looks at the version, so no opening may be shorter. */
    OPENING_SIZE = 276,
    LARGEST_SEALED = 256 + BTL_MAX_ADDRESS_SIZE + BTL_MAX_CONNECT_DATA,
};

/* What tells the root's handshake from a service's. */
struct protocol {
    uint32_t magic;
    size_t cause_at;      /* where the text begins in an answer that refuses an opening */
    const char *listener; /* what errors call the listener */
    const char *impostor; /* the error's text when something else listens */
};

struct secret {
    uint8_t bytes[SECRET_SIZE];
};

enum key_source { KEY_NONE, KEY_GIVEN, KEY_FILE };

struct shared_key {
    struct secret hash;
    enum key_source source;
};

/* Every version keeps the first three fields, so that a listener can say who speaks another. */
struct opening {
    uint32_t magic, version;
    uint32_t rank; /* only for the text of a refusal; 0 at a service */
    struct secret nonce;
    uint8_t padding[OPENING_SIZE - 12 - SECRET_SIZE];
};

/* With a status other than 0 these bytes are not a challenge, but the start of an answer that refuses the opening. */
struct challenge {
    uint32_t magic;
    int32_t status;
    uint32_t key_source; /* the listener's */
    struct secret nonce;
};

/* The secrets of one connection. Each depends on the key and on both nonces, and is used once. */
struct secrets {
    struct secret caller_proof, listener_proof, request_key, answer_key;
};

/* The sealed bytes follow. */
struct seal_head {
    uint32_t size;
    uint8_t tag[TAG_SIZE];
};

void secret_draw(struct secret *secret);
/* Takes the same time wherever the two differ. */
bool secret_equals(const struct secret *first, const struct secret *second);

/* An empty or NULL `text` is the key of those who have none. */
void shared_key_init(struct shared_key *key, const char *text);

/* The cause that this states is a clause whose subject is the caller. */
int opening_check(const struct opening *opening, const struct protocol *protocol);
void secrets_derive(struct secrets *secrets, const struct shared_key *key, const struct opening *opening,
                    const struct challenge *challenge);

/* These encrypt and authenticate in place, and the reverse. A key may seal only one text. */
void seal(const struct secret *key, void *bytes, size_t size, uint8_t tag[TAG_SIZE]);
bool unseal(const struct secret *key, void *bytes, size_t size, const uint8_t tag[TAG_SIZE]);

/* Sends a head and up to LARGEST_SEALED bytes, which a fresh connection always has room for. */
int send_sealed(int socket, const struct secret *key, const void *bytes, size_t size);
